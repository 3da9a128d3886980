"""A file, or a pair of files, as one read for each fragment."""

import collections
import itertools
import logging
from collections.abc import Iterable, Iterator

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.pool.reads.evidence import SAMPLE, has_one_length, mate_score, spot_layout
from semai_jax.pool.reads.layout import MAX_INDEX_LENGTH
from semai_jax.pool.reads.mates import MAX_MATE, merge_mates
from semai_jax.pool.reads.pairing import Pairs, match, pair_one, pair_two
from semai_jax.pool.reads.records import Records
from semai_jax.pool.reads.sources import Source
from semai_jax.pool.reads.tally import RunTally

_log = logging.getLogger(__name__)

# Reads that may be first mates are held back this far, in case their second mates follow them.
LOOKAHEAD_BASES = 1 << 25
_PROBES = 1024  # Names at a file's start that are watched for.
_INDEX_SHARE = 0.15  # Of a file's reads, if a fragment has up to five.


def fragments(group: tuple[Source, ...], tally: RunTally) -> Iterator[Reads]:
    if len(group) == 2:
        first, second = group
        return _merged(pair_two(first.batches(tally), second.batches(tally)), tally)
    return _one_file(group[0], tally)


def _one_file(source: Source, tally: RunTally) -> Iterator[Reads]:
    head, batches = source.head, source.batches(tally)
    if not head:
        yield from (batch.reads for batch in batches)
        return
    one_length = has_one_length(head.reads)
    if (one_length or source.accession) and (layout := spot_layout(head[: 5 * SAMPLE].reads)):
        yield from (_merged_spots(batch.reads, layout, tally) for batch in batches)
        return

    paired, index_lengths = False, []
    if head.keys.any() and np.median(head.reads.lengths) <= MAX_MATE:
        held: collections.deque[Records] = collections.deque()
        sample = head[:_PROBES] if _names_recur(head[:_PROBES]) else None
        if sample is None:
            may_be_firsts = one_length or source.accession or head.marks.any()
            sample = _look_ahead(source, batches, held, LOOKAHEAD_BASES if may_be_firsts else 0)
        if sample is not None:
            index_lengths = _index_lengths(sample)
            paired = _holds_mates(source, _without(sample, index_lengths))
        batches = itertools.chain((held.popleft() for _ in range(len(held))), batches)
    batches = (_without(batch, index_lengths) for batch in batches)
    if paired:
        yield from _merged(pair_one(batches), tally)
    else:
        yield from _unpaired(source, batches)


def _names_recur(records: Records) -> bool:
    return len(np.unique(records.keys)) < 0.9 * len(records)


def _look_ahead(
    source: Source, batches: Iterator[Records], held: collections.deque[Records], limit: int
) -> Records | None:
    """Moves batches to `held`. Returns some records to judge by, if second mates may be coming."""
    probes = source.head[:_PROBES]
    keys = np.sort(probes.keys)
    found, bases, count, seconds = [], 0, 0, False
    for batch in batches:
        held.append(batch)
        known = keys[np.searchsorted(keys, batch.keys) % len(keys)] == batch.keys
        count += int(known.sum())
        found.append((batch, np.flatnonzero(known)))
        seconds |= bool((batch.marks != probes.marks[0]).any())
        bases += len(batch.reads.bases)
        if bases > max(limit, len(source.head.reads.bases) - 1):
            break
    late = Records.concatenate([])
    if limit and bases > limit:
        late = source.late_records()
        late = late.take(np.flatnonzero((late.marks > 1) | np.isin(late.keys, keys)))
    if count == len(probes) and not seconds and not late:
        return None
    others = [batch.take(np.flatnonzero(batch.marks > 1)[:1]) for batch in held]
    return Records.concatenate([*(batch.take(known) for batch, known in found), *others, late])


def _index_lengths(sample: Records) -> list[int]:
    """The lengths of index reads, in a file that has them among the reads of the same names."""
    counts = np.bincount(sample.reads.lengths)
    if counts[MAX_INDEX_LENGTH + 1 :].sum() < _INDEX_SHARE * len(sample) or not _names_recur(
        sample
    ):
        return []
    return np.flatnonzero(counts[: MAX_INDEX_LENGTH + 1] > _INDEX_SHARE * len(sample)).tolist()


def _without(records: Records, lengths: list[int]) -> Records:
    if not lengths:
        return records
    return records.take(np.flatnonzero(~np.isin(records.reads.lengths, lengths)))


def _holds_mates(source: Source, sample: Records) -> bool:
    first, second = (places[:SAMPLE] for places in match(sample))
    if sample.marks.any() and not source.suffixed:
        declared = bool((sample.marks == 1).any() and (sample.marks > 1).any())
    elif np.median(np.unique(sample.keys, return_counts=True)[1]) > 2:
        return False  # These names are those of oligos, and the reads are their copies.
    else:
        declared = source.accession is not None and bool(len(first) or (sample.marks > 1).any())
    reads = sample.reads
    return mate_score(reads.take(first), reads.take(second), declared=declared) > 0


def _unpaired(source: Source, batches: Iterable[Records]) -> Iterator[Reads]:
    only_firsts, late = (source.head.marks == 1).all() and not source.suffixed, 0
    for batch in batches:
        late += int(only_firsts and np.count_nonzero(batch.marks > 1))
        yield batch.reads
    if late:
        _log.warning(
            "%s: %d second mates were not paired with the first mates above them; "
            "to have them merged, give the two in separate files",
            source.name,
            late,
        )


def _merged(pairs: Pairs, tally: RunTally) -> Iterator[Reads]:
    for first, second in pairs:
        if second is None:
            tally.lone_mates += len(first)
            yield first
        elif first:
            merged = merge_mates(first, second)
            tally.add_pairs(len(first), merged.joined_lengths)
            yield merged.reads


def _merged_spots(spots: Reads, layout: tuple[int, int], tally: RunTally) -> Reads:
    """Splits and merges an archive's records that hold both mates, end to end.

    Mates that were trimmed of adapters are equally long, so a spot of another length is halved.
    It is left as it is if its halves do not overlap.
    """
    starts, stops = spots.offsets[:-1], spots.offsets[1:]
    whole = spots.lengths == sum(layout)
    joints = starts + np.where(whole, layout[0], spots.lengths // 2)
    forward = np.zeros(len(spots), bool)
    merged = merge_mates(spots.cut(starts, joints, forward), spots.cut(joints, stops, forward))
    split = whole | merged.overlapped
    tally.add_pairs(int(split.sum()), merged.joined_lengths[whole[~merged.overlapped]])
    if split.all():
        return merged.reads
    both = Reads.concatenate([merged.reads, spots])
    return both.take(np.arange(len(spots)) + len(spots) * ~split)
