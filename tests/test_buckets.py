import pytest

from semai_jax import buckets
from semai_jax.errors import InputError


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_the_copy_of_a_buckets_folder_follows_it(bucket):
    bucket.pipe({"/b/data/a.png": b"a", "/b/data/deep/b.png": b"b", "/b/other": b"c"})
    assert contents(buckets.on_disk("bucket://b/data")) == {"a.png": b"a", "deep/b.png": b"b"}
    bucket.rm("/b/data/deep/b.png")
    bucket.pipe("/b/data/a.png", b"longer")
    assert contents(buckets.on_disk("bucket://b/data/")) == {"a.png": b"longer"}
    with pytest.raises(InputError, match="no folder bucket://b/typo"):
        buckets.on_disk("bucket://b/typo")
    with pytest.raises(InputError, match="no known kind of bucket"):
        buckets.on_disk("unknown://b/data")


def test_a_codec_trains_on_pictures_in_a_bucket(bucket, tiny_config, photograph):
    import semai_jax
    from semai_jax.images.io import Picture, to_png

    for number in range(3):
        bucket.pipe(f"/b/photos/{number}.png", to_png(Picture(photograph[number : number + 20])))
    config = tiny_config()
    config.data.path = "bucket://b/photos"
    assert len(semai_jax.train_and_evaluate(config, "bucket://b/run").pictures) == 1
    assert len(semai_jax.evaluate("bucket://b/run", "bucket://b/photos").pictures) == 3
    assert b"bucket://b/photos" in bucket.cat("/b/run/config.json")


@pytest.mark.parametrize("marker", ["{}", "{}/"])  # As newer and older gcsfs lists it.
def test_a_folder_made_in_the_console_lists_itself(bucket, monkeypatch, marker):
    plain = bucket.ls
    monkeypatch.setattr(bucket, "ls", lambda path, **_: [marker.format(path), *plain(path, False)])
    bucket.pipe({"/b/set/a.png": b"a", "/b/set/deep/b.png": b"b", "/b/set/deep/deep/c.png": b"c"})
    expected = {"a.png": b"a", "deep/b.png": b"b", "deep/deep/c.png": b"c"}
    assert contents(buckets.on_disk("bucket://b/set")) == expected


def test_listings_are_never_stale(bucket, monkeypatch):
    plain = bucket.ls

    def remembering(path, **_):
        """As gcsfs does."""
        names = bucket.dircache.get(path) or plain(path, False)
        bucket.dircache[path] = names
        return names

    monkeypatch.setattr(bucket, "ls", remembering)
    monkeypatch.setattr(buckets.fsspec_backend, "fs", lambda _: bucket)
    bucket.pipe("/b/set/0", b"")
    bucket.ls("bucket://b/set")
    folder = buckets.open_path("bucket://b/set")
    for number in (1, 2):
        bucket.pipe(f"/b/set/{number}", b"")
        assert len(list(folder.iterdir())) == number + 1
