"""Many reads of different lengths in a few flat arrays, and their grouping into clusters."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semai_jax.dna.bases import COMPLEMENT, PAD, Bases, from_text, to_text
from semai_jax.dna.kernels import kernel

Indices = NDArray[np.int64]

_UNCHANGED = np.arange(256, dtype=np.uint8)


def offsets_of(lengths: ArrayLike) -> Indices:
    """[n] lengths -> [n + 1] bounds."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def counted_out(counts: Indices) -> tuple[Indices, Indices]:
    """Each index, as often as its count, and which of those times it is: 0, 1, 2 and so on."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - offsets_of(counts)[owners]


@dataclasses.dataclass(frozen=True, eq=False)
class Reads:
    """Read i is `bases[offsets[i]:offsets[i + 1]]`."""

    bases: Bases  # [total] 1-4, or 5 for N.
    offsets: Indices  # [num_reads + 1], from 0 to total.
    qualities: NDArray[np.uint8] | None = None  # [total] Phred scores, 0 where unknown.

    @classmethod
    def from_texts(cls, texts: Iterable[str | bytes]) -> Reads:
        lines = [text.encode() if isinstance(text, str) else text for text in texts]
        return cls(from_text(b"".join(lines)), offsets_of([len(line) for line in lines]))

    @classmethod
    def from_dense(cls, reads: ArrayLike) -> Reads:
        """From [num_reads, length] bases, padded with 0."""
        dense = np.asarray(reads, np.uint8)
        present = dense != PAD
        return cls(dense[present], offsets_of(present.sum(axis=1)))

    @classmethod
    def concatenate(cls, batches: Iterable[Reads]) -> Reads:
        """Joins batches. Given a generator, it never holds the reads twice."""
        bases, qualities = bytearray(), bytearray()
        lengths = [np.zeros(0, np.int64)]
        for batch in batches:
            if batch.qualities is not None:
                qualities += bytes(len(bases) - len(qualities))
                qualities += batch.qualities.data
            bases += batch.bases.data
            lengths.append(batch.lengths)
        if qualities:
            qualities += bytes(len(bases) - len(qualities))
        return cls(
            np.frombuffer(bases, np.uint8),
            offsets_of(np.concatenate(lengths)),
            np.frombuffer(qualities, np.uint8) if qualities else None,
        )

    @classmethod
    def joined(cls, *columns: Reads) -> Reads:
        """Read i is the i-th reads of all the columns, end to end."""
        order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
        pieces = cls.concatenate(columns).take(order)
        return cls(pieces.bases, pieces.offsets[:: len(columns)].copy(), pieces.qualities)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Bases:
        index = range(len(self))[index]
        return self.bases[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    @property
    def qualities_or_empty(self) -> NDArray[np.uint8]:
        """One type either way, so that a compiled function is compiled once."""
        return np.zeros(0, np.uint8) if self.qualities is None else self.qualities

    def texts(self) -> list[str]:
        letters = to_text(self.bases)
        bounds = self.offsets.tolist()
        return [letters[bounds[i] : bounds[i + 1]] for i in range(len(self))]

    def take(self, indices: ArrayLike, flipped: NDArray[np.bool_] | None = None) -> Reads:
        """Copies the reads with these indices, in this order, and turns those `flipped`."""
        chosen = np.asarray(indices, np.int64)
        starts, stops = self.offsets[:-1][chosen], self.offsets[1:][chosen]
        return self.cut(starts, stops, np.zeros(len(chosen), bool) if flipped is None else flipped)

    def spans(self, rows: Indices, starts: Indices | int, stops: Indices | int) -> Reads:
        """Copies a stretch of each of these reads, counted from the read's own start."""
        origins = self.offsets[rows]
        return self.cut(origins + starts, origins + stops, np.zeros(len(rows), bool))

    def sample(self, count: int) -> Reads:
        """The same reads each time, from all over."""
        if len(self) <= count:
            return self
        return self.take(np.random.default_rng(0).choice(len(self), count, replace=False))

    def where(self, kept: NDArray[np.bool_]) -> Reads:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def other_strand(self) -> Reads:
        return self.take(np.arange(len(self)), np.ones(len(self), bool))

    def both_strands(self) -> Reads:
        """These reads, and then their reverse complements."""
        return Reads.concatenate([self, self.other_strand()])

    def cut(self, starts: Indices, stops: Indices, flipped: NDArray[np.bool_]) -> Reads:
        """Copies spans of `bases` as new reads, reverse-complementing those that are `flipped`."""
        offsets = offsets_of(stops - starts)

        def copy(values: NDArray[np.uint8], opposite: NDArray[np.uint8]) -> NDArray[np.uint8]:
            spans = np.empty(offsets[-1], np.uint8)
            _copy_spans(values, starts, flipped, opposite, offsets, spans)
            return spans

        qualities = None if self.qualities is None else copy(self.qualities, _UNCHANGED)
        return Reads(copy(self.bases, COMPLEMENT), offsets, qualities)


@dataclasses.dataclass(frozen=True, eq=False)
class Clusters:
    """Cluster c is the reads numbered `members[offsets[c]:offsets[c + 1]]`. No base is copied."""

    reads: Reads
    members: Indices
    offsets: Indices  # [num_clusters + 1]

    @classmethod
    def from_labels(cls, reads: Reads, labels: ArrayLike) -> Clusters:
        """Cluster c gets the reads labelled c. Reads labelled -1 are left out."""
        labels = np.asarray(labels, np.int64)
        sizes = np.bincount(labels + 1, minlength=1)
        return cls(reads, np.argsort(labels, kind="stable")[sizes[0] :], offsets_of(sizes[1:]))

    @classmethod
    def from_sizes(cls, reads: Reads, sizes: ArrayLike) -> Clusters:
        """For reads that are already in the order of their clusters."""
        return cls(reads, np.arange(len(reads)), offsets_of(sizes))

    @classmethod
    def from_texts(cls, clusters: Sequence[Sequence[str | bytes]]) -> Clusters:
        reads = Reads.from_texts(read for cluster in clusters for read in cluster)
        return cls.from_sizes(reads, [len(cluster) for cluster in clusters])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Reads:
        index = range(len(self))[index]
        return self.reads.take(self.members[self.offsets[index] : self.offsets[index + 1]])

    @property
    def sizes(self) -> Indices:
        return np.diff(self.offsets)

    @property
    def lengths(self) -> Indices:
        """The length of each read in `members`."""
        return self.reads.offsets[self.members + 1] - self.reads.offsets[self.members]

    @property
    def owners(self) -> Indices:
        """The cluster of each read in `members`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def mean_lengths(self) -> NDArray[np.float64]:
        return np.diff(offsets_of(self.lengths)[self.offsets]) / np.maximum(self.sizes, 1)

    def take(self, indices: ArrayLike) -> Clusters:
        """The clusters with these indices, in this order."""
        chosen = np.asarray(indices, np.int64)
        starts = self.offsets[:-1][chosen]
        sizes = self.offsets[1:][chosen] - starts
        offsets = offsets_of(sizes)
        places = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
        return Clusters(self.reads, self.members[places], offsets)


@kernel
def _copy_spans(
    values: NDArray[np.uint8],
    starts: Indices,
    flipped: NDArray[np.bool_],
    opposite: NDArray[np.uint8],
    offsets: Indices,
    spans: NDArray[np.uint8],
) -> None:
    for i in range(len(starts)):
        target = spans[offsets[i] : offsets[i + 1]]
        source = values[starts[i] : starts[i] + len(target)]
        if flipped[i]:
            for j in range(len(target)):
                target[j] = opposite[source[np.uint64(len(target) - 1 - j)]]
        else:
            for j in range(len(target)):
                target[j] = source[j]
