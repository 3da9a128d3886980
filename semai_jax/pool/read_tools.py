"""Clustering and consensus from file to file, for reads of any pool, ours or not."""

import dataclasses
import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, to_text
from semai_jax.dna.consensus import MAX_LENGTH, best_sequences
from semai_jax.dna.edits import edit_distance
from semai_jax.dna.kernels import kernel
from semai_jax.dna.ragged import Clusters, Indices, Reads
from semai_jax.errors import InputError, require, require_choice
from semai_jax.files import PathLike, as_paths, create, output_file, refuse_overwrite
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.primers import PrimersLike, primers_or_default
from semai_jax.pool.reads import read_batches
from semai_jax.pool.reads.folders import files_in
from semai_jax.pool.reads.sequences import LETTERS, U_AS_T
from semai_jax.pool.reads.sources import text_lines
from semai_jax.pool.trim import trim

_log = logging.getLogger(__name__)

_MIN_PRIMED = 0.05  # The share of reads with the default primers that shows them to be in use.
_RULE = re.compile(rb"=+")
_LINES_AT_ONCE, _CLUSTERS_AT_ONCE = 1 << 16, 1 << 10


@dataclasses.dataclass(frozen=True)
class ClusterReport:
    reads: int
    unlabelled: int
    clusters: int
    primers: str | None  # None if whole reads were compared.

    def __str__(self) -> str:
        return (
            f"reads: {self.reads:,}, of which {self.unlabelled:,} have no label\n"
            f"clusters: {self.clusters:,}"
        )


@dataclasses.dataclass(frozen=True)
class ConsensusReport:
    clusters: int
    reads: int
    empty: int  # Clusters with no usable read, whose lines are blank.

    def __str__(self) -> str:
        return (
            f"reads: {self.reads:,}\n"
            f"clusters: {self.clusters:,}, of which {self.empty:,} have no usable read"
        )


def cluster(
    reads: PathLike | list[PathLike],
    out: PathLike,
    *,
    primers: PrimersLike = None,
    write: str = "labels",
    force: bool = False,
) -> ClusterReport:
    """Groups reads by the oligo that they came from.

    Args:
      reads: files or folders that `read_batches` takes.
      out: the file to write, gzipped if it holds clusters and ends in .gz.
      primers: reads without them are in no cluster. If none are given and the default ones are not
        found, whole reads are compared, on either strand.
      write: "labels" for one label a read or pair of mates, which is -1 if it is in no cluster; or
        "clusters" for the trimmed and oriented reads of each cluster, as `consensus` takes them.
      force: overwrite `out`.
    """
    flanks = primers_or_default(primers)
    require_choice("write", write, "labels", "clusters")
    refuse_overwrite(out, force=force, inputs=files_in(reads))
    whole = Reads.concatenate(Reads(batch.bases, batch.offsets) for batch in read_batches(reads))
    used: str | None = str(flanks)
    inserts, source, _ = trim(whole, flanks)
    labels = np.full(len(whole), -1)
    if primers is None and len(source) < _MIN_PRIMED * len(whole):
        _log.info("the default primers are not in these reads; comparing whole reads")
        labels, used = label_reads(whole, either_strand=True), None
        source = np.arange(len(whole))
        inserts = _oriented(whole, labels) if write == "clusters" else whole
    elif len(source) == 0:
        raise InputError(
            f"no read holds the primers {used}; give both as they appear on the written strand"
        )
    else:
        del whole
        labels[source] = label_reads(inserts)
    with output_file(out, force=force) as path:
        if write == "labels":
            _write_labels(labels, path)
        else:
            _write_clusters(Clusters.from_labels(inserts, labels[source]), path)
    return ClusterReport(
        reads=len(labels),
        unlabelled=int((labels < 0).sum()),
        clusters=int(labels.max()) + 1,
        primers=used,
    )


def _oriented(reads: Reads, labels: Indices) -> Reads:
    """Turns each read to the strand of its cluster's first."""
    _, firsts, cluster_of = np.unique(labels, return_index=True, return_inverse=True)
    flipped = np.zeros(len(reads), bool)
    _find_flipped(reads.bases, reads.offsets, firsts[cluster_of], flipped)
    return reads.cut(reads.offsets[:-1], reads.offsets[1:], flipped)


@kernel
def _find_flipped(
    bases: Bases, offsets: Indices, leaders: Indices, flipped: NDArray[np.bool_]
) -> None:
    for read in range(len(leaders)):
        own = bases[offsets[read] : offsets[read + 1]]
        leader = bases[offsets[leaders[read]] : offsets[leaders[read] + 1]]
        length = len(own)
        as_it_is = edit_distance(leader, own, False, length)
        turned = edit_distance(leader, own, True, as_it_is)
        flipped[read] = turned < as_it_is


def _write_labels(labels: Indices, path: Path) -> None:
    with path.open("w") as file:
        for start in range(0, len(labels), _LINES_AT_ONCE):
            some = labels[start : start + _LINES_AT_ONCE].tolist()
            file.writelines(f"{label}\n" for label in some)


def _write_clusters(clusters: Clusters, path: Path) -> None:
    with create(path) as file:
        for start in range(0, len(clusters), _CLUSTERS_AT_ONCE):
            some = clusters.take(np.arange(start, min(start + _CLUSTERS_AT_ONCE, len(clusters))))
            texts = some.reads.take(some.members).texts()
            for first, last in itertools.pairwise(some.offsets.tolist()):
                file.write("\n".join(["====", *texts[first:last], ""]).encode())


def consensus(
    clusters: PathLike, out: PathLike, *, length: int, force: bool = False
) -> ConsensusReport:
    """Writes each cluster's likeliest sequence of `length` bases on a line, blank if it has none.

    Args:
      clusters: a file that `read_clusters` takes.
      out: the file of sequences.
      length: the length of the written sequences, without primers.
      force: overwrite `out`.
    """
    refuse_overwrite(out, force=force, inputs=clusters)
    require(1 <= length <= MAX_LENGTH, f"the length must be 1 to {MAX_LENGTH}, not {length}")
    groups = read_clusters(clusters)
    usual = int(np.median(groups.lengths))
    if abs(usual - length) > max(length // 10, 3):
        raise InputError(
            f"the reads in {clusters} have about {usual} bases, far from the length given, "
            f"{length}; correct the length, or trim their primers"
        )
    sequences = best_sequences(groups, length)
    with output_file(out, force=force) as path, path.open("w") as file:
        file.writelines(f"{to_text(sequence)}\n" for sequence in sequences)
    return ConsensusReport(len(groups), len(groups.reads), int((sequences[:, 0] == 0).sum()))


def read_clusters(path: PathLike) -> Clusters:
    """Reads a file, gzipped or not, where a line of `=` opens each cluster and a line is a read."""
    sizes: list[int] = []

    def batches() -> Iterator[Reads]:
        number = 0
        for lines in text_lines(as_paths(path)[0]):
            texts = []
            for line in lines:
                number += 1
                line = line.translate(U_AS_T, b" \t")
                if not line or line.startswith(b"#"):
                    continue
                if _RULE.fullmatch(line):
                    sizes.append(0)
                elif line.translate(None, LETTERS):
                    found = line[:40].decode(errors="replace")
                    raise InputError(
                        f"{path}, line {number}: expected a read or a line of =, not {found!r}"
                    )
                else:
                    if not sizes:  # The first cluster needs no opening line.
                        sizes.append(0)
                    sizes[-1] += 1
                    texts.append(line)
            yield Reads.from_texts(texts)

    reads = Reads.concatenate(batches())
    if not reads:
        raise InputError(f"no reads in {path}")
    return Clusters.from_sizes(reads, sizes)
