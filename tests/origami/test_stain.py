"""Dots go on the structure, and not on the stain around it."""

import numpy as np
import pytest
from scipy import ndimage

import semai_jax
from semai_jax import origami
from semai_jax.origami.backgrounds import read_bases
from semai_jax.origami.composer import composed
from semai_jax.origami.masks import find_masks
from semai_jax.origami.micrographs import DotSettings

ARMS, TILE = np.zeros((2, 90, 135), bool)
ARMS[62:67, 35:100] = ARMS[15:67, 35:40] = True
TILE[22:68, 30:105] = True


def stained(structure):
    beyond = ndimage.distance_transform_edt(~structure)
    levels = np.where(structure, 150, 170 - 100 * np.exp(-((beyond / 12) ** 2)))
    noise = np.random.default_rng(0).normal(0, 4, levels.shape)
    return (ndimage.gaussian_filter(levels, 0.8) + noise).astype(np.uint8)


@pytest.mark.parametrize("structure", [ARMS, TILE], ids=["arms", "tile"])
def test_the_structure_is_told_from_its_stain(save, structure):
    (base,) = read_bases([save(stained(structure), "base.png")], boxes=False)
    assert (base.footprint & structure).sum() > 0.8 * (base.footprint | structure).sum()
    assert base.outline.sum() > 1.4 * structure.sum()


def test_dots_line_up_on_arms_that_are_narrower_than_they_are(save):
    images = composed([save(stained(ARMS), "base.png")], DotSettings(), 30, seed=0).head(30)
    assert images.counts.tolist() == list(range(1, 11)) * 3
    near = ndimage.binary_dilation(ARMS)
    mirrored = [near[::down, ::across] for down in (1, -1) for across in (1, -1)]
    for dots, count in zip(images.dots, images.counts, strict=True):
        x, y = dots[:count, :2].round().astype(int).T
        assert any(arms[y, x].all() for arms in mirrored)


def test_a_mask_says_where_the_structure_is(slab, save, tmp_path):
    mask = np.zeros_like(slab)
    mask[20:160, 10:120] = 1
    base, beside = save(slab, "bases/a.png"), save(mask, "bases/a.mask.png")
    apart = save(255 * mask, "masks/a.tif")
    assert find_masks([base, beside]) == {base: beside}
    assert find_masks([base, beside], apart) == find_masks([base], apart.parent) == {base: apart}
    for file in beside, apart:
        (read,) = read_bases([base], False, {base: file})
        assert (read.footprint == (mask[::2, ::2] > 0)).mean() > 0.995

    for given, cause in (
        (save(mask[1:], "short.png"), "is 270x179, and its base is 270x180"),
        (save(0 * mask, "black.png"), "all black"),
        (save(mask, "others/b.png").parent, "no mask named a"),
    ):
        with pytest.raises(semai_jax.InputError, match=cause):
            origami.compose(base.parent, mask=given, count=1, out=tmp_path / "set")
