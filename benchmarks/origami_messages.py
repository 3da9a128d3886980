"""How many read-outs a message in origami needs, through `origami.store` and `origami.retrieve`.

python benchmarks/origami_messages.py tables [--seeds 200]
python benchmarks/origami_messages.py failures [--seeds 200]

Each seed has a random message of its own. Seeds under 1,000 were used in development.
"""

import argparse
import collections
import logging
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semai_jax import origami
from semai_jax.origami.messages.orientations import orientations
from semai_jax.origami.messages.tables import read_table, spell


class Case(NamedTuple):
    readouts: int
    size: int = 40
    grid: tuple[int, int] = (6, 8)
    missed: float = 0.3
    false: float = 0.07
    junk: int = 0  # Further read-outs of nothing, 10% to 70% lit.
    foreign: int = 0  # Further read-outs of another message of the same size.


SMALL = {"size": 100, "grid": (4, 6), "missed": 0.02, "false": 0.01}
CASES = {
    "tables": [
        *map(Case, (250, 150, 125, 100)),
        Case(250, junk=250),
        Case(250, foreign=150),
        Case(250, missed=0.4, false=0.1),
        Case(300, **SMALL),
    ],
    "failures": [
        *map(Case, (50, 70, 85)),
        Case(15, missed=0.02, false=0.01),
        Case(200, missed=0.5, false=0.12),
        Case(160, **SMALL),
    ],
}


def store(message, grid, folder):
    (folder / "message").write_bytes(message)
    origami.store(folder / "message", grid=grid, out=folder / "patterns.csv", force=True)
    return folder / "patterns.csv"


def outcome(message, sources, grid, folder):
    (out := folder / "back").unlink(missing_ok=True)
    origami.retrieve(sources, grid=grid, out=out)
    if not out.exists():
        return "nothing"
    return "right" if out.read_bytes() == message else "wrong"


def read_out(table, count, case, random):
    """Each is of a random pattern, in a random orientation."""
    patterns, turns = read_table(table) > 0.5, orientations(case.grid)
    drawn = patterns.reshape(len(patterns), -1)[random.integers(len(patterns), size=count)]
    turned = np.take_along_axis(drawn, turns[random.integers(len(turns), size=count)], 1)
    return random.random(turned.shape) < np.where(turned, 1 - case.missed, case.false)


def through_a_table(case, seed, folder):
    random = np.random.default_rng(seed)
    message = random.bytes(case.size)
    rows = [read_out(store(message, case.grid, folder), case.readouts, case, random)]
    if case.foreign:
        other = store(random.bytes(case.size), case.grid, folder)
        rows.append(read_out(other, case.foreign, case, random))
    shares = random.uniform(0.1, 0.7, (case.junk, 1))
    rows.append(random.random((case.junk, rows[0].shape[1])) < shares)
    readouts = random.permutation(np.concatenate(rows)).reshape(-1, *case.grid)
    (folder / "readouts.csv").write_text("\n".join(["bits", *map(spell, readouts)]))
    return outcome(message, folder / "readouts.csv", case.grid, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=[*CASES])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES[args.what]:
            start = time.process_time()
            tally = collections.Counter(through_a_table(case, s, Path(scratch)) for s in seeds)
            print(
                f"{case}: {tally['right']} right, {tally['nothing']} nothing, {tally['wrong']} "
                f"wrong; {(time.process_time() - start) / len(seeds):.2f} CPU s a seed",
                flush=True,
            )


if __name__ == "__main__":
    main()
