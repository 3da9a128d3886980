import functools

import jax
import numpy as np
import pytest

from semai_jax.semantic.sam import Label, encoder, load_sam, normalise

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def reference(tiny_sam_config, tmp_path_factory):
    """transformers' own model with every parameter random, and the folder that it saved."""
    from transformers import SamConfig, SamModel

    torch.manual_seed(0)
    model = SamModel(SamConfig.from_dict(tiny_sam_config)).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        parameter.normal_(float("norm" in name and "weight" in name), 0.2)
    folder = tmp_path_factory.mktemp("reference")
    model.save_pretrained(folder)
    return model, str(folder)


def picture(size):
    return np.random.default_rng(0).normal(size=(size, size, 3)).astype(np.float32)


def channels_first(array):
    return torch.tensor(array).permute(2, 0, 1)[None]


@pytest.mark.parametrize("box", [False, True])
def test_masks_and_qualities_match_transformers(reference, box):
    model, folder = reference
    points = np.array([[10, 40], [50, 7], [4, 6], [60, 44]], np.float32)
    ending = [Label.BOX_TOP_LEFT, Label.BOX_BOTTOM_RIGHT] if box else [Label.PADDING]
    labels = np.array([Label.INSIDE, Label.OUTSIDE, *ending])
    sam, variables = load_sam(folder)
    ours = (points[: len(labels)] + 0.5) / 64
    logits, quality = jax.jit(sam.apply)(variables, picture(64), ours, labels)

    for several, masks in ((False, slice(1)), (True, slice(1, None))):
        expected = model(
            pixel_values=channels_first(picture(64)),
            input_points=torch.tensor(points[None, None, :2]),
            input_labels=torch.tensor(labels[None, None, :2]),
            input_boxes=torch.tensor(points[2:].reshape(1, 1, 4)) if box else None,
            multimask_output=several,
        )
        assert expected.pred_masks.std() > 0.05
        np.testing.assert_allclose(logits[masks], expected.pred_masks[0, 0], atol=1e-4)
        np.testing.assert_allclose(quality[masks], expected.iou_scores[0, 0], atol=1e-4)


def test_a_smaller_input_matches_transformers_with_resampled_positions(
    reference, monkeypatch, take_branch
):
    model, folder = reference
    vision = model.vision_encoder
    positions = torch.nn.functional.interpolate(
        vision.pos_embed.permute(0, 3, 1, 2), (6, 6), mode="bilinear"
    )
    monkeypatch.setattr(vision, "pos_embed", torch.nn.Parameter(positions.permute(0, 2, 3, 1)))
    monkeypatch.setattr(vision.patch_embed, "image_size", (48, 48))
    expected = model.get_image_embeddings(channels_first(picture(48)))[0].permute(1, 2, 0)

    monkeypatch.setattr(encoder, "_SCORES_ON_A_CPU", 450)  # Batches attention as at full size.
    sam, variables = load_sam(folder)
    for platform in ("cpu", "default"):
        take_branch(platform)
        embedding = jax.jit(functools.partial(sam.apply, method="embed"))(variables, picture(48))
        np.testing.assert_allclose(embedding, expected, atol=1e-4)


def test_pixels_are_normalised_with_imagenet_statistics():
    from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    pixels = np.array([[0, 128, 255], [255, 3, 77]], np.uint8)
    expected = (pixels / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
    np.testing.assert_allclose(normalise(pixels), expected, atol=1e-5)
