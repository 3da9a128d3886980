"""Reads with what their names say: which fragment each is from, and which of its ends."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.kernels import inlined, kernel
from semai_jax.dna.ragged import Indices, Reads

Keys = NDArray[np.uint64]
Marks = NDArray[np.uint8]
Text = NDArray[np.uint8]

# A mark is a mate's number, from 1, or 0 for none. This is added to one that is a mere suffix, as
# in SRR7.5.1, for that may just as well count the reads, as in SRR7.1.
SUFFIX = 8

# Any odd numbers that look random will do. A name's key is the sum of its bytes times these.
_WEIGHTS = np.array([pow(0x9E3779B97F4A7C15, 3 + i * i, 1 << 64) for i in range(256)], np.uint64)
_NEWLINE, _SPACE, _SLASH, _COLON, _R = b"\n /:R"


def _table(members: bytes) -> NDArray[np.bool_]:
    return np.isin(np.arange(256), list(members))


_MATE_OF_BYTE = np.where(_table(b"1234"), np.arange(256) - ord("0"), 0)
_IS_DIGIT, _IS_FILTER_FLAG = _table(b"0123456789"), _table(b"YN")
_IS_SEPARATOR, _IS_UMI = _table(b"._:-#+|"), _table(b"ACGTN+")


@dataclasses.dataclass(frozen=True, eq=False)
class Records:
    reads: Reads
    keys: Keys  # [num_reads] equal for the reads of one fragment; 0 in formats with no names.
    marks: Marks  # [num_reads]

    @classmethod
    def unnamed(cls, reads: Reads) -> Records:
        return cls(reads, np.zeros(len(reads), np.uint64), np.zeros(len(reads), np.uint8))

    @classmethod
    def named(cls, reads: Reads, text: Text, starts: Indices) -> Records:
        """For names that run from `starts` in `text` to the ends of those lines."""
        records = cls.unnamed(reads)
        _parse_names(text, starts, records.keys, records.marks)
        return records

    @classmethod
    def concatenate(cls, batches: Sequence[Records]) -> Records:
        batches = [batch for batch in batches if batch] or [cls.unnamed(Reads.from_texts([]))]
        if len(batches) == 1:
            return batches[0]
        return cls(
            Reads.concatenate(batch.reads for batch in batches),
            np.concatenate([batch.keys for batch in batches]),
            np.concatenate([batch.marks for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, part: slice) -> Records:
        """Consecutive records, which share their memory with these."""
        start, stop, _ = part.indices(len(self))
        offsets, qualities = self.reads.offsets[start : stop + 1], self.reads.qualities
        span = slice(offsets[0], offsets[-1])
        reads = Reads(
            self.reads.bases[span],
            offsets - offsets[0],
            None if qualities is None else qualities[span],
        )
        return Records(reads, self.keys[part], self.marks[part])

    def take(self, indices: Indices) -> Records:
        return Records(self.reads.take(indices), self.keys[indices], self.marks[indices])

    def with_suffixes(self, *, as_marks: bool) -> Records:
        """Settles whether the names' suffixes number the mates, or belong to the names."""
        suffixed = self.marks > SUFFIX
        if as_marks:
            return Records(self.reads, self.keys, self.marks % SUFFIX)
        return Records(self.reads, self.keys + self.marks * suffixed, self.marks * ~suffixed)


@inlined
def _slash_mark(text: Text, at: int) -> int:
    """The number in a /1 that ends a word or is followed by a tag, unlike PacBio's m5/1/ccs."""
    if text[at] != _SLASH or not _MATE_OF_BYTE[text[at + 1]]:
        return 0
    ends_word = text[at + 2] <= _SPACE or _IS_SEPARATOR[text[at + 2]]
    return _MATE_OF_BYTE[text[at + 1]] if ends_word else 0


@inlined
def _comment_mark(text: Text, at: int) -> int:
    """The number in Casava's 1:N:0, or in a /1 that an archive has moved to the comment."""
    while text[at] != _NEWLINE:
        numbered = text[at] <= _SPACE and _MATE_OF_BYTE[text[at + 1]] > 0
        if numbered and text[at + 2] == _COLON and _IS_FILTER_FLAG[text[at + 3]]:
            return _MATE_OF_BYTE[text[at + 1]]
        if _slash_mark(text, at):
            return _slash_mark(text, at)
        at += 1
    return 0


@inlined
def _before_umi(text: Text, start: int, stop: int) -> int:
    """Where a name stops, without a molecular barcode that was appended to it."""
    at = stop
    while at > start and (_IS_UMI[text[at - 1]] or _IS_SEPARATOR[text[at - 1]]):
        at -= 1
    appended = at > start and stop - at > 4 and _IS_DIGIT[text[at - 1]] and _IS_SEPARATOR[text[at]]
    return at if appended else stop


@kernel
def _parse_names(text: Text, starts: Indices, keys: Keys, marks: Marks) -> None:
    for read in range(len(starts)):
        start = stop = starts[read]
        while text[np.uint64(stop)] > _SPACE and not _slash_mark(text, stop):
            stop += 1
        mark = _comment_mark(text, stop)
        stop = _before_umi(text, start, stop)
        if stop - start > 2 and _MATE_OF_BYTE[text[stop - 1]]:
            number = _MATE_OF_BYTE[text[stop - 1]]
            separator = stop - 3 if text[stop - 2] == _R else stop - 2
            if _IS_SEPARATOR[text[separator]] and mark == 0:
                stop, mark = separator, SUFFIX + number
        name = text[start:stop]
        key = _WEIGHTS[-1]
        for i in range(len(name)):
            key += _WEIGHTS[i & 255] * name[i]
        keys[read], marks[read] = key, mark
