"""Which of a run's files are each other's mates, and which hold only index reads."""

import collections
import logging
import re
from collections.abc import Iterator

import numpy as np

from semai_jax.pool.reads.evidence import SAMPLE, has_one_length, mate_score
from semai_jax.pool.reads.folders import some_names
from semai_jax.pool.reads.sources import Source

_log = logging.getLogger(__name__)

MAX_INDEX_LENGTH = 32  # Of a sample's barcode, with or without a molecule's.

_MAX_RIVALS = 8  # Files with the same read names that one file is compared with.
_INDEX_FILE = re.compile(r"(?<![A-Za-z0-9])I[12](?![A-Za-z0-9])")
_MATE_FILE = re.compile(r"(?<![A-Za-z0-9])R([1-4])(?![A-Za-z0-9])")
_MATE_DIGIT = re.compile(r"(?<![0-9])[1-4](?![0-9])")


def group_sources(sources: list[Source]) -> list[tuple[Source, ...]]:
    """Each file alone, or with the file of its second mates, in the order given."""
    if len(sources) == 1:
        return [(sources[0],)]
    place = {source: number for number, source in enumerate(sources)}
    named = [source for source in sources if source.head.keys.any()]
    candidates = list(dict.fromkeys([*_siblings(named), *_namesakes(named)]))
    indexes = _index_files(named, candidates)
    if indexes:
        _log.info("passed over, as index reads: %s", some_names([s.path for s in indexes]))

    scores = {pair: _score(*pair) for pair in candidates if indexes.isdisjoint(pair)}
    groups: list[tuple[Source, ...]] = []
    taken = set(indexes)
    # The surest first. Siblings are listed first, so they win a tie.
    for pair in sorted(scores, key=lambda pair: -round(scores[pair], 1)):
        if scores[pair] and taken.isdisjoint(pair):
            groups.append(tuple(sorted(pair, key=_mate_number)))
            taken.update(pair)
    # Files that were sorted apart may share no name in their heads, nor be named alike.
    firsts, seconds = ([s for s in named if s not in taken and _mark(s) == mark] for mark in (1, 2))
    if len(firsts) == len(seconds) == 1 and _score(firsts[0], seconds[0]):
        groups.append((firsts[0], seconds[0]))
        taken.update(groups[-1])
    groups += [(source,) for source in sources if source not in taken]
    return sorted(groups, key=lambda group: min(map(place.__getitem__, group)))


def _siblings(sources: list[Source]) -> Iterator[tuple[Source, Source]]:
    """Files whose paths differ only in a digit that could number the mates."""
    families: dict[tuple[str, str], list[Source]] = collections.defaultdict(list)
    for source in sources:
        for digit in _MATE_DIGIT.finditer(source.name):
            family = families[source.name[: digit.start()], source.name[digit.end() :]]
            yield from ((other, source) for other in family)
            family.append(source)


def _namesakes(sources: list[Source]) -> Iterator[tuple[Source, Source]]:
    """Files whose first reads share names."""
    if not sources:
        return
    heads = [np.unique(source.head.keys) for source in sources]
    keys = np.concatenate(heads)
    owners = np.repeat(np.arange(len(sources)), [len(head) for head in heads])
    order = np.argsort(keys, kind="stable")
    keys, owners = keys[order], owners[order]
    for gap in range(1, min(len(sources), _MAX_RIVALS + 1)):
        same = keys[gap:] == keys[:-gap]
        for pair in np.unique(owners[:-gap][same] * len(sources) + owners[gap:][same]).tolist():
            yield sources[pair // len(sources)], sources[pair % len(sources)]


def _index_files(sources: list[Source], candidates: list[tuple[Source, Source]]) -> set[Source]:
    """Files of very short reads that go with longer ones, or that are named as index files."""
    longest = {source: int(source.head.reads.lengths.max()) for source in sources}
    short = {source for source in sources if longest[source] <= MAX_INDEX_LENGTH}
    if len(short) == len(sources):
        return set()
    indexes = {source for source in short if _INDEX_FILE.search(source.path.name)}
    for one, other in candidates:
        if (one in short) != (other in short) and len(_shared(one, other)[0]):
            indexes.add(one if one in short else other)
    return indexes


def _shared(one: Source, other: Source) -> tuple[np.ndarray, np.ndarray]:
    """Where some reads of the same names are in the two heads."""
    ours, theirs = one.head.keys[:SAMPLE], other.head.keys[:SAMPLE]
    if np.array_equal(ours, theirs):
        return np.arange(len(ours)), np.arange(len(ours))
    _, here, there = np.intersect1d(one.head.keys, other.head.keys, return_indices=True)
    return here[:SAMPLE], there[:SAMPLE]


def _mark(source: Source) -> int:
    """The mate's number that all the first reads carry, or 0."""
    marks = source.head.marks
    return int(marks[0]) if (marks == marks[0]).all() else 0


def _number_in_file_name(source: Source) -> int:
    return int(([0, *_MATE_FILE.findall(source.path.name)])[-1])


def _mate_number(source: Source) -> int:
    return _mark(source) or _number_in_file_name(source)


def _score(one: Source, other: Source) -> float:
    if any(source.head.marks.any() and not _mark(source) for source in (one, other)):
        return 0  # It holds both mates itself.
    marks = _mark(one), _mark(other)
    if all(marks) and not (one.suffixed or other.suffixed):
        declared = marks[0] != marks[1]
    else:
        numbers = _number_in_file_name(one), _number_in_file_name(other)
        same_run = one.accession is not None and one.accession == other.accession
        # R1 and R2 may also be two replicates, but a sequencer's mates mostly have one length.
        named_so = all(numbers) and numbers[0] != numbers[1]
        declared = same_run or (
            named_so and all(has_one_length(s.head.reads) for s in (one, other))
        )
    ours, theirs = _shared(one, other)
    if len(ours) == 0:
        return declared / 2
    return mate_score(one.head.reads.take(ours), other.head.reads.take(theirs), declared=declared)
