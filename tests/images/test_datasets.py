import collections

import numpy as np
import pytest

from semai_jax.errors import InputError
from semai_jax.images.crops import CropStream
from semai_jax.images.datasets import list_pictures, pictures_to_score, split_pictures


def make_files(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def names(paths):
    return [path.name for path in paths]


def test_listing_takes_any_case_and_depth_but_no_hidden_files(tmp_path):
    make_files(tmp_path, "b.JPG", "a.png", "in/c.Jpeg", "._a.png", ".cache/d.png", "notes.txt")
    (tmp_path / "in" / "loop").symlink_to(tmp_path)
    assert names(list_pictures(tmp_path)) == ["a.png", "b.JPG", "c.Jpeg"]


def test_no_test_picture_nor_its_copy_is_trained_on(tmp_path):
    make_files(tmp_path, *(f"{number}.png" for number in range(30)))
    train, test = split_pictures(str(tmp_path))
    assert (len(train), len(test)) == (27, 3) and not set(train) & set(test)

    make_files(tmp_path, "test/x.png")
    (tmp_path / "copy.png").write_text("test/x.png")
    train, test = split_pictures(str(tmp_path), str(tmp_path / "test"))
    assert names(test) == ["x.png"] and len(train) == 30


@pytest.mark.parametrize("listing", ["a\nb\n", "\ufeffa\r\n\r\nb \r\n", "a  1\nb -1"])
def test_voc_follows_its_lists(tmp_path, listing):
    root = tmp_path / "VOCdevkit" / "VOC2012"
    make_files(root, *(f"JPEGImages/{name}.jpg" for name in "abcd"), "ImageSets/Main/val.txt")
    (root / "ImageSets/Main/train.txt").write_bytes(listing.encode())
    (root / "ImageSets/Main/val.txt").write_text("c\n")
    for folder in (tmp_path, root):
        assert list(map(names, split_pictures(str(folder)))) == [["a.jpg", "b.jpg"], ["c.jpg"]]
        assert names(pictures_to_score(folder)) == ["c.jpg"]


def test_folders_that_cannot_be_used(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        split_pictures(str(tmp_path / "missing"))
    with pytest.raises(InputError, match="no pictures"):
        split_pictures(str(tmp_path))
    make_files(tmp_path, "only.png")
    with pytest.raises(InputError, match="no picture left to train on"):
        split_pictures(str(tmp_path))


def numbered_stream(count, memory, loads):
    def load(number):
        loads[number] += 1
        rows, columns = np.indices((20, 5 + number % 30))
        return np.dstack([np.full_like(rows, number), rows, columns]).astype(np.uint8)

    return CropStream(
        range(count), load, size=8, batch_size=16, mean_bytes=1200, memory=memory, seed=3
    )


def test_a_batch_depends_on_the_step_alone():
    first, second = (numbered_stream(50, 12_000, collections.Counter()) for _ in range(2))
    batches = [first.batch(step) for step in range(9)]
    np.testing.assert_array_equal(second.batch(8, slice(4, 12)), batches[8][4:12])
    assert batches[0].shape == (16, 8, 8, 3) and (batches[0] != batches[1]).any()


def test_a_set_larger_than_memory_is_all_seen_and_decoded_about_once_a_pass():
    loads = collections.Counter()
    stream = numbered_stream(200, 20 * 1200, loads)
    seen = np.concatenate([stream.batch(step)[:, 0, 0, 0] for step in range(400)])
    assert np.bincount(seen).min() > 10
    assert 200 <= loads.total() < 220
    assert stream._decoded.cache_info().currsize <= 20
