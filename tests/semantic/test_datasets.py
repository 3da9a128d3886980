import shutil

import numpy as np
import pytest
from PIL import Image

from semai_jax.errors import InputError
from semai_jax.semantic.datasets import Labelled, background, list_pairs, split_pairs


def test_a_tenth_is_held_out(discs):
    train, test = split_pairs(str(discs))
    assert (len(train), len(test)) == (27, 3)
    assert not set(train) & set(test)
    assert all(pair.picture.stem == pair.mask.stem for pair in train + test)


def test_test_pictures_are_never_trained_on(discs):
    with pytest.raises(InputError, match="no picture left"):
        split_pairs(str(discs), str(discs))


def test_masks_are_matched_by_name_whatever_their_extension(discs, tmp_path):
    folder = shutil.copytree(discs, tmp_path / "set")
    (folder / "masks" / "0.png").rename(folder / "masks" / "0.mask.PNG")
    assert list_pairs(folder, "train")[0].mask.name == "0.mask.PNG"
    (folder / "masks" / "7.png").unlink()
    with pytest.raises(InputError, match=r"7\.png needs one mask"):
        list_pairs(folder, "train")
    with pytest.raises(InputError, match="has no images/ and masks/"):
        list_pairs(tmp_path, "train")


def test_voc_objects_are_subject_and_its_void_is_unknown(tmp_path):
    root = tmp_path / "VOCdevkit" / "VOC2012"
    for folder in ("JPEGImages", "SegmentationClass", "ImageSets/Segmentation"):
        (root / folder).mkdir(parents=True)
    classes = np.tile(np.uint8([0, 255, 1, 8, 255, 0]), (4, 1))
    palette = np.zeros((256, 3), np.uint8)
    palette[[1, 8, 255]] = (128, 0, 0), (64, 0, 0), (224, 224, 192)
    for split, colour in (("train", "red"), ("val", "blue")):
        (root / "ImageSets/Segmentation" / f"{split}.txt").write_text(f"{colour}\n")
        Image.new("RGB", (6, 4), colour).save(root / "JPEGImages" / f"{colour}.jpg")
        mask = Image.fromarray(classes)
        mask.putpalette(palette.tobytes())
        mask.save(root / "SegmentationClass" / f"{colour}.png")

    (train,), (test,) = split_pairs(str(tmp_path))
    assert (train.picture.stem, test.picture.stem) == ("red", "blue")
    _, subject, known = train.read()
    assert subject[0].tolist() == [0, 0, 1, 1, 0, 0]
    assert known[0].tolist() == [1, 0, 1, 1, 0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_background_is_large_and_holds_none_of_the_subject(seed):
    random = np.random.default_rng(seed)
    subject = np.zeros((90, 120), bool)
    subject[random.integers(90, size=9), random.integers(40, size=9)] = True
    labelled = Labelled(np.zeros((90, 120, 3), np.uint8), subject, np.ones_like(subject))
    crop = background(labelled)
    assert not crop.subject.any()
    assert crop.subject.size >= 90 * 78
    subject[::30] = True
    assert background(labelled) is None
