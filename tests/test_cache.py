import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from semai_jax.cache import Cache
from semai_jax.errors import UsageError

BLOCK = bytes(200_000)


@pytest.fixture(autouse=True)
def one_megabyte(monkeypatch, tmp_path):
    monkeypatch.setenv("SEMAI_CACHE", str(tmp_path))
    monkeypatch.setenv("SEMAI_CACHE_MB", "1")


def fill(cache, names):
    """Adds entries, each used long ago and later than the one before."""
    for name in names:
        cache.fetch(name, lambda: BLOCK)
        os.utime(cache.folder / name, (ord(name), ord(name)))


def names(cache):
    return "".join(sorted(path.name for path in cache.folder.rglob("*") if path.is_file()))


def test_what_was_used_longest_ago_is_dropped():
    cache = Cache("kind")
    fill(cache, "abcd")
    assert Cache("kind").fetch("a", pytest.fail) == BLOCK
    fill(cache, "ef")
    assert names(cache) == "adef"


def test_training_keeps_what_it_uses_until_a_later_run():
    fill(Cache("kind"), "ab")
    training = Cache("kind")
    training.keep_used = True
    fill(training, "bcdefg")
    assert names(training) == "bcdefg"
    fill(Cache("kind"), "h")
    assert names(training) == "efgh"


def test_entries_of_earlier_releases_count_and_are_dropped(tmp_path):
    (tmp_path / "kind/settings").mkdir(parents=True)
    (tmp_path / "kind/settings/z").write_bytes(5 * BLOCK)
    os.utime(tmp_path / "kind/settings/z", (1, 1))
    fill(cache := Cache("kind"), "a")
    assert names(cache) == "a"


def test_writers_that_share_only_the_folder_get_whole_entries():
    def work(seed):
        cache = Cache("kind")
        numbers = [number * seed % 11 for number in range(60)]
        contents = [bytes([number]) * 200_000 for number in numbers]
        return all(
            cache.fetch(str(number), lambda content=content: content) == content
            for number, content in zip(numbers, contents, strict=True)
        )

    with ThreadPoolExecutor(4) as workers:
        assert all(workers.map(work, range(1, 5)))


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "kind").touch()
    assert Cache("kind").fetch("a", lambda: b"found") == b"found"


def test_a_size_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("SEMAI_CACHE_MB", "2GB")
    with pytest.raises(UsageError, match="SEMAI_CACHE_MB"):
        Cache("kind")
