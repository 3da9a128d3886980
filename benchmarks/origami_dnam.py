"""How many of dNAM's designs the grouping step rebuilds from real read-outs, without seeing them.

python benchmarks/origami_dnam.py FOLDER

FOLDER has designs.txt, with 48 sites a line, and readouts.csv, whose columns `read` and
`nearest_design` have each read-out's sites and the line of its design, from 0 (Dickinson et al.
2021). The designs are not in our format, so only the grouping step applies.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from semai_jax.origami.messages.grouping import group
from semai_jax.origami.messages.orientations import orientations
from semai_jax.origami.messages.tables import read_table

GRID = (6, 8)


def flips(patterns):
    """[count, 4, sites]"""
    return patterns.reshape(len(patterns), -1)[:, orientations(GRID)]


def given_groups(readouts, labels, designs):
    """Each design's read-outs, flipped as it is."""
    forms = flips(readouts)
    best = (forms != designs[labels, None]).sum(2).argmin(1)
    aligned = forms[np.arange(len(forms)), best]
    return [aligned[labels == label] for label in range(len(designs))]


def report(name, wrong):
    print(f"{name}: {(wrong == 0).sum()} of {len(wrong)} exact; wrong sites {wrong.tolist()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20, help="of the sampler")
    args = parser.parse_args()
    readouts = read_table(args.folder / "readouts.csv", GRID)
    designs = read_table(args.folder / "designs.txt", GRID).reshape(-1, GRID[0] * GRID[1]) > 0.5
    with (args.folder / "readouts.csv").open() as file:
        labels = np.array([int(row["nearest_design"]) for row in csv.DictReader(file)])

    members = given_groups(readouts > 0.5, labels, designs)
    print(f"{len(readouts)} read-outs; copies of each design {list(map(len, members))}")
    lit, copies = np.array([m.sum(0) for m in members]), np.array([[len(m)] for m in members])
    missed = (copies - lit)[designs].sum() / (copies * designs).sum()
    false = lit[~designs].sum() / (copies * ~designs).sum()
    print(f"Given the groups and designs: {missed:.1%} missed, {false:.1%} false")
    odds = lit * np.log((1 - missed) / false) + (copies - lit) * np.log(missed / (1 - false))
    for name, votes in (
        ("Majority vote, ties empty", 2 * lit > copies),
        ("Majority vote, ties lit", 2 * lit >= copies),
        ("Vote weighted by the true rates", odds > 0),
    ):
        report(f"{name}, given the groups", (votes != designs).sum(1))

    exact = []
    for seed in range(args.seeds):
        groups = group(readouts, seed)
        largest = flips(groups.lit[: len(designs)] > 0.5)
        wrong = (largest[:, :, None] != designs).sum(3).min((0, 1))
        exact.append(int((wrong == 0).sum()))
        if seed == 0:
            print(f"Grouping: {groups.rates}; copies {groups.copies.tolist()}")
            report(f"Grouping, its {len(designs)} largest groups", wrong)
    print(f"Exact over {args.seeds} seeds: {sorted(exact)}")


if __name__ == "__main__":
    main()
