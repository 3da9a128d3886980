"""The subject's mean IoU against people's masks, beside simpler ways to choose it.

python benchmarks/subjects_quality.py TRAIN TEST [WEIGHTS]   # folders with images/ and masks/
"""

import argparse
import collections

import numpy as np

from semai_jax.semantic import SubjectFinder
from semai_jax.semantic.datasets import background, list_pairs
from semai_jax.semantic.masks import iou, read_mask, rescale


def ellipse(shape, radius):
    """Centred, with axes of `radius` times half the picture's sides."""
    y, x = np.ix_(*(np.linspace(-1, 1, side) for side in shape))
    return x**2 + y**2 <= radius**2


def best_radius(pairs):
    masks = [read_mask(pair.mask)[::4, ::4] for pair in pairs]
    radii = np.arange(0.4, 1, 0.05)
    return max(radii, key=lambda radius: sum(iou(ellipse(m.shape, radius), m) for m in masks))


def centre_segment(segmenter, embedding, shape):
    """The reading of the centre point that SAM itself rates highest."""
    logits, quality = segmenter.prompt(embedding.astype(np.float32), np.array([[0.5, 0.5]]))
    return rescale(logits[quality.argmax()], *shape) > 0


def best_choice(logits, subject):
    """The union of segments with the highest IoU, by hill climbing from each single segment."""
    masks = np.array([rescale(segment, *subject.shape).ravel() > 0 for segment in logits])
    # Pixels that lie in the same segments count as one weighted region.
    packed = np.ascontiguousarray(np.packbits(masks, axis=0).T)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, firsts, regions = np.unique(keys, return_index=True, return_inverse=True)
    members = masks[:, firsts].astype(np.float32)
    inside, outside = (np.bincount(regions, part.ravel()) for part in (subject, ~subject))
    flips, best = np.eye(len(masks), dtype=bool), 0.0
    for choice in flips:
        reached = -1.0
        while True:
            options = np.vstack([choice, choice ^ flips])
            covered = options @ members > 0
            overlaps = covered @ inside / (covered @ outside + inside.sum())
            if overlaps.max() <= reached + 1e-9:
                break
            choice, reached = options[overlaps.argmax()], overlaps.max()
        best = max(best, reached)
    return best


def main(train, test, weights):
    finder = SubjectFinder.load(weights)
    radius = best_radius(list_pairs(train, "train"))
    scores, unclear = collections.defaultdict(list), collections.defaultdict(list)
    for pair in list_pairs(test, "val"):
        pixels, subject, _ = labelled = pair.read()
        segments, mask, whole = finder.knowledge(pixels), finder(pixels), np.ones_like(subject)
        centre = centre_segment(finder.knowledge.segmenter, segments.embedding, subject.shape)
        scores["the whole picture"].append(iou(whole, subject))
        scores["a centred ellipse"].append(iou(ellipse(subject.shape, radius), subject))
        scores["SAM's segment at the centre"].append(iou(centre, subject))
        scores["ASI"].append(iou(whole if mask is None else mask, subject))
        scores["the best choice of segments"].append(best_choice(segments.logits, subject))
        unclear["pictures"].append(mask is None)
        if crop := background(labelled):
            unclear["crops of their backgrounds"].append(finder(crop.pixels) is None)

    print(f"{'IoU':28} mean  +/-    median  under 0.5")
    for name, values in scores.items():
        error = np.std(values, ddof=1) / np.sqrt(len(values))
        poor = np.count_nonzero(np.less(values, 0.5))
        print(f"{name:28} {np.mean(values):.3f} {error:.3f}  {np.median(values):.3f}   {poor}")
    for name, flags in unclear.items():
        print(f"No clear subject in {sum(flags)} of {len(flags)} {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("weights", nargs="?", default="asi")
    main(**vars(parser.parse_args()))
