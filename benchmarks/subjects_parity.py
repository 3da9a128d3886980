"""Our SAM beside transformers' SamModel, on real weights at 1024 pixels in float32.

python benchmarks/subjects_parity.py [MODEL]   # needs torch
"""

import argparse

import jax
import numpy as np
import torch
from skimage import data
from transformers import SamModel

from semai_jax.semantic.masks import iou
from semai_jax.semantic.sam import Label, cell_centres, load_sam, normalise
from semai_jax.semantic.segments import squeeze

SIZE = 1024


def theirs(model, picture, points):
    network = SamModel.from_pretrained(model).eval()
    with torch.inference_mode():
        output = network(
            pixel_values=torch.tensor(picture).permute(2, 0, 1)[None],
            input_points=torch.tensor(points * SIZE - 0.5)[None, :, None],
        )
    return output.pred_masks[0].numpy(), output.iou_scores[0].numpy()


def ours(model, picture, points):
    sam, variables = load_sam(model)
    labels = np.array([Label.INSIDE, Label.PADDING])
    answer = jax.jit(jax.vmap(sam.apply, in_axes=(None, None, 0, None)))
    logits, quality = jax.device_get(answer(variables, picture, np.stack([points] * 2, 1), labels))
    return logits[:, 1:], quality[:, 1:]


def main(model):
    picture = np.asarray(normalise(squeeze(data.astronaut(), SIZE)))
    points = cell_centres(4).reshape(-1, 2)
    expected, expected_quality = theirs(model, picture, points)
    logits, quality = ours(model, picture, points)
    pairs = zip(np.concatenate(logits) > 0, np.concatenate(expected) > 0, strict=True)
    overlaps = [iou(*pair) for pair in pairs]
    print(f"{model}, {len(overlaps)} masks, with logits up to {np.abs(expected).max():.0f}")
    print(f"largest difference in a logit    {np.abs(logits - expected).max():.1e}")
    print(f"largest difference in a quality  {np.abs(quality - expected_quality).max():.1e}")
    print(f"mask IoU, lowest and mean        {min(overlaps):.5f}  {np.mean(overlaps):.5f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="facebook/sam-vit-base")
    main(**vars(parser.parse_args()))
