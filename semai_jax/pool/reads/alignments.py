"""Parsing BAM, SAM and CRAM with pysam, back to the reads as they were sequenced."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import IO

import numpy as np
import pysam

from semai_jax.dna.ragged import Reads, offsets_of
from semai_jax.errors import InputError, first_line
from semai_jax.pool.reads.records import Records
from semai_jax.pool.reads.sequences import Parsed
from semai_jax.pool.reads.text import CutOff

# htslib would otherwise ask a server on the internet for an aligned CRAM file's reference.
_ALIGNED_CRAM = "is an aligned CRAM file; convert it with `samtools fastq` and its reference"
_REPEATED = pysam.FSECONDARY | pysam.FSUPPLEMENTARY  # Another record has the same read.
_MARKS = {pysam.FREAD1: "/1", pysam.FREAD2: "/2"}
_MAX_FAILURES = 100  # In a row, after which the file is taken to have broken off.


def alignment_records(name: str, file: IO[bytes], size: int) -> Iterator[Parsed]:
    """Yields about `size` bytes of bases and qualities at a time."""
    pysam.set_verbosity(0)
    try:
        # pysam warns of a file with no end marker.
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as unended:
            alignments = pysam.AlignmentFile(file, check_sq=False, ignore_truncation=True)
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is damaged: {first_line(error)}") from error
    try:
        if alignments.is_cram and alignments.nreferences:
            raise InputError(f"{name} {_ALIGNED_CRAM}")
        yield from _batches(alignments, size)
    finally:
        with contextlib.suppress(OSError):  # Closing repeats an error that was met in reading.
            alignments.close()
    if unended:
        raise CutOff


def _batches(alignments: pysam.AlignmentFile, size: int) -> Iterator[Parsed]:
    segments: list[pysam.AlignedSegment] = []
    held = bad = failures = 0
    complaint = "a record could not be parsed"
    while failures < _MAX_FAILURES:
        try:
            segment = next(alignments)
        except StopIteration:
            break
        except OSError:
            # SAM goes on at its next line, but nothing marks where a binary record starts.
            failures += 1 if alignments.is_sam else _MAX_FAILURES
            bad += alignments.is_sam
            continue
        failures = 0
        if not segment.flag & _REPEATED:
            segments.append(segment)
            held += 2 * segment.query_length + 64
        if held >= size:
            yield Parsed(_records(segments), bad, complaint)
            segments, held, bad = [], 0, 0
    yield Parsed(_records(segments), bad, complaint)
    if failures >= _MAX_FAILURES:
        raise CutOff


def _records(segments: list[pysam.AlignedSegment]) -> Records:
    reads = Reads.from_texts(segment.query_sequence or "" for segment in segments)
    scores = bytearray()
    for segment in segments:
        known = segment.query_qualities
        scores += bytes(segment.query_length) if known is None else bytes(known)
    reads = Reads(reads.bases, reads.offsets, np.frombuffer(scores, np.uint8))
    flipped = np.array([segment.is_reverse for segment in segments], bool)
    ends = pysam.FREAD1 | pysam.FREAD2
    names = [f"{s.query_name}{_MARKS.get(s.flag & ends, '')}\n".encode() for s in segments]
    return Records.named(
        reads.cut(reads.offsets[:-1], reads.offsets[1:], flipped),
        np.frombuffer(b"".join(names), np.uint8),
        offsets_of([len(name) for name in names])[:-1],
    )
