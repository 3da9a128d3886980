"""Clustering and consensus from file to file, for reads of any pool, ours or not."""

import dataclasses
import logging
import re
from collections.abc import Iterator

import numpy as np

from semai_jax.dna.bases import to_text
from semai_jax.dna.consensus import best_sequences
from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.errors import InputError
from semai_jax.files import PathLike, as_paths, output_file, refuse_overwrite
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.primers import PrimersLike, primers_or_default
from semai_jax.pool.reads import read_batches
from semai_jax.pool.reads.formats import LETTERS, text_lines
from semai_jax.pool.trim import trim

_log = logging.getLogger(__name__)

_MIN_PRIMED = 0.05  # The share of reads with the default primers that shows them to be in use.
_RULE = re.compile(rb"=+")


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
    force: bool = False,
) -> ClusterReport:
    """Writes one label a read, or a pair of mates: equal for copies of an oligo, -1 for none.

    Args:
      reads: files that `read_batches` takes.
      out: the file of labels.
      primers: reads without them get -1. If none are given and the default ones are not found,
        whole reads are compared, on either strand.
      force: overwrite `out`.
    """
    flanks = primers_or_default(primers)
    refuse_overwrite(out, force=force, inputs=reads)
    whole = Reads.concatenate(Reads(batch.bases, batch.offsets) for batch in read_batches(reads))
    used: str | None = str(flanks)
    inserts, source, _ = trim(whole, flanks)
    labels = np.full(len(whole), -1)
    if primers is None and len(source) < _MIN_PRIMED * len(whole):
        _log.info("the default primers are not in these reads; comparing whole reads")
        labels, used = label_reads(whole, either_strand=True), None
    elif len(source) == 0:
        raise InputError(
            f"no read holds the primers {used}; give both as they appear on the written strand"
        )
    else:
        del whole
        labels[source] = label_reads(inserts)
    with output_file(out, force=force) as path, path.open("w") as file:
        for start in range(0, len(labels), 1 << 16):
            file.writelines(f"{label}\n" for label in labels[start : start + (1 << 16)].tolist())
    unlabelled, count = int((labels < 0).sum()), int(labels.max()) + 1
    return ClusterReport(len(labels), unlabelled, count, used)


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
    groups = read_clusters(clusters)
    sequences = best_sequences(groups, length)
    usual = int(np.median(groups.lengths))
    if abs(usual - length) > max(length // 10, 3):
        raise InputError(
            f"the reads in {clusters} have about {usual} bases, far from the length given, "
            f"{length}; correct the length, or trim their primers"
        )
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
                line = line.translate(None, b" \t")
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
