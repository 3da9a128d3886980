"""How many read-outs a message in origami needs, through `origami.store` and `origami.retrieve`.

python benchmarks/origami_messages.py tables [--seeds 200]
python benchmarks/origami_messages.py failures [--seeds 200]
python benchmarks/origami_messages.py hinges --bases MICROGRAPH... --seeds 20
python benchmarks/origami_messages.py field --seeds 20

Each seed has a random message of its own. Seeds under 1,000 were used in development. The last
two compose and read pictures once, with the most copies, and then retrieve from random shares of
those read-outs. Copies are means: each structure carries a random pattern.
"""

import argparse
import collections
import json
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
PICTURES = {"hinges": ((4, 6), (2, 2.5, 3, 4, 5)), "field": ((6, 8), (2, 2.5, 3, 4))}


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


def read_in_pictures(messages, grid, copies, bases, seed, folder):
    """For each message, what the reader sees: on crops of the bases, or else in one field."""
    drawn, random = [], np.random.default_rng(seed)
    for message in messages:
        table = store(message, grid, folder)
        count = round(copies * len(read_table(table)))
        flawless = Case(count, grid=grid, missed=0, false=0)
        drawn += map(spell, read_out(table, count, flawless, random).reshape(-1, *grid))
    (folder / "drawn.csv").write_text("\n".join(["bits", *drawn]))
    origami.compose(
        bases,
        count=len(drawn) if bases else len(messages),
        field=None if bases else count,
        patterns=folder / "drawn.csv",
        out=folder / "pictures",
        seed=seed,
        force=True,
    )
    images = origami.read(folder / "pictures", grid=grid).images
    each = len(images) // len(messages)
    return [
        [part.sites for image in images[at : at + each] for part in image.structures if part.sites]
        for at in range(0, len(images), each)
    ]


def through_pictures(grid, copies, bases, seeds, folder):
    start, most = time.process_time(), max(copies)
    tallies, exact = {count: collections.Counter() for count in copies}, []
    for batch in (
        seeds[::2],
        seeds[1::2],
    ):  # An even seed gives a field dark dots, and an odd bright.
        messages = [np.random.default_rng(seed).bytes(100) for seed in batch]
        seen = read_in_pictures(messages, grid, most, bases, batch[0], folder)
        for seed, message, sites in zip(batch, messages, seen, strict=True):
            patterns = read_table(store(message, grid, folder)) > 0.5
            forms = patterns.reshape(len(patterns), -1)[:, orientations(grid)]
            known = set(map(bytes, np.concatenate(forms)))
            right = sum(bytes(one.ravel()) in known for one in np.array(sites) > 0.5)
            exact.append(right / round(most * len(patterns)))
            shuffled = np.random.default_rng(seed).permutation(sites).tolist()
            for count in copies:
                share = shuffled[: round(len(shuffled) * count / most)]
                report = json.dumps({"structures": [{"sites": one} for one in share]})
                (folder / "read.json").write_text(report)
                tallies[count][outcome(message, folder / "read.json", grid, folder)] += 1
    print(f"100 bytes in {len(patterns)} patterns; {np.mean(exact):.1%} of structures read exactly")
    for count, tally in tallies.items():
        print(f"{count} copies, or {count * len(patterns):.0f} structures: {summary(tally)}")
    print(f"{time.process_time() - start:.0f} CPU s")


def summary(tally):
    return f"{tally['right']} right, {tally['nothing']} nothing, {tally['wrong']} wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=[*CASES, *PICTURES])
    parser.add_argument("--bases", nargs="+", default=[], help="with YOLO boxes beside them")
    parser.add_argument("--copies", nargs="+", type=float)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    args = parser.parse_args()
    if (args.what == "hinges") != bool(args.bases):
        parser.error("--bases goes with hinges")
    logging.disable(logging.WARNING)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if args.what in PICTURES:
            grid, copies = PICTURES[args.what]
            through_pictures(grid, args.copies or copies, args.bases, seeds, folder)
        for case in CASES.get(args.what, []):
            start = time.process_time()
            tally = collections.Counter(through_a_table(case, seed, folder) for seed in seeds)
            seconds = (time.process_time() - start) / len(seeds)
            print(f"{case}: {summary(tally)}; {seconds:.2f} CPU s a seed", flush=True)


if __name__ == "__main__":
    main()
