import random
from pathlib import PurePosixPath

import pytest

from semai_jax.archive.names import safe_names


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.txt", "12:30 é.tar.gz", ".hidden", "d/e.f"], None),
        (["../../x", "/etc/y", "..", "a\nb\x1b[0m"], ["x", "etc/y", "unnamed", "a_b_[0m"]),
        (["a.txt", "A.TXT", "a.txt", "a-2.txt"], ["a.txt", "A-3.TXT", "a-4.txt", "a-2.txt"]),
        (["a", "a/b"], ["a-2", "a/b"]),
        (["é" * 200 + ".txt"] * 2, ["é" * 125 + ".txt", "é" * 124 + "-2.txt"]),
    ],
)
def test_names(names, expected):
    assert safe_names(names) == (expected or names)


def test_any_names_become_distinct_paths_inside_the_folder():
    rng = random.Random(0)
    pieces = ["/", "..", ".", "a", "A", "\0", "-2", "\udcff", "é" * 150]
    for _ in range(300):
        names = safe_names("".join(rng.choices(pieces, k=rng.randint(0, 6))) for _ in range(12))
        paths = [PurePosixPath(name.casefold()) for name in names]
        assert len(set(paths)) == 12
        assert not set(paths) & {folder for path in paths for folder in path.parents}
        for path in paths:
            assert not path.is_absolute()
            assert all(part != ".." and len(part.encode()) <= 255 for part in path.parts)
