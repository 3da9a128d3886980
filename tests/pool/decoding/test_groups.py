"""Pools that share a tube: all at once, one after a PCR, and with one short of reads."""

import functools
import random

import numpy as np
import pytest

import semai_jax
from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.pool.decoding import decode, groups
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.decoding.traces import Showing, Trace, find_traces
from semai_jax.pool.primers import DEFAULT, PAIRS, Primers
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part

OWN = Primers("CATGCCTAGGATCGTTACAG", "GACTTGCAGTACCGTAGTCA")


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def contents(primers, size=1500):
    return random.Random(str(primers)).randbytes(size)


@functools.cache
def oligos(primers, size=1500):
    entry = Entry("file", "raw", b"", [Part(contents(primers, size))])
    return Reads.from_dense(encode([entry], Layout(280, primers)).oligos).texts()


def sequenced(molecules, coverage, rate=0.002):
    rng, reads = random.Random(molecules[0]), []
    for text in rng.choices(molecules, k=round(coverage * len(molecules))):
        bases = list(rng.choice([str, flip])(text))
        for place in rng.choices(range(len(bases)), k=int(rate * len(bases) + rng.random())):
            other = rng.choice("ACGT".replace(bases[place], ""))
            bases[place] = rng.choice([other, "", bases[place] + other])
        reads.append("".join(bases))
    return reads


def tube(pairs, coverage, rate=0.002):
    return [read for pair in pairs for read in sequenced(oligos(pair), coverage, rate)]


def decoded(reads, hints=()):
    reads = random.Random(0).sample(reads, len(reads))
    return decode_run(
        (Reads.from_texts(reads[at : at + 500]) for at in range(0, len(reads), 500)), hints
    )


def files(run):
    return {pool.primers: pool.entries[0].parts[0].data for pool in run.decoded.pools}


def assert_gives_only(run, pairs):
    assert files(run) == {pair: contents(pair) for pair in pairs}
    assert (run.decoded.unreadable, run.cause, run.primers) == ([], None, list(pairs))


def test_all_96_groups_return_from_one_run_and_each_read_is_sorted_once(monkeypatch):
    sorted_reads, sort_reads = [], groups.sort_reads
    monkeypatch.setattr(
        groups, "sort_reads", lambda r: sorted_reads.append(len(r)) or sort_reads(r)
    )
    reads = tube(PAIRS, 6)
    run = decoded(reads)
    assert_gives_only(run, PAIRS)
    assert not run.traces
    assert run.reads == run.reads_with_primers == len(reads)
    assert sum(sorted_reads) < 1.05 * len(reads)


def test_noisy_groups_return_beside_other_pools_while_the_reads_stream_past(monkeypatch):
    monkeypatch.setattr(decode, "FIRST_BACKLOG", 4000)
    run = decoded(tube([*PAIRS[:3], DEFAULT, OWN], 20, 0.06))
    back = {pool.entries[0].parts[0].data for pool in run.decoded.pools}
    assert len(run.decoded.pools) == 5
    assert back == set(map(contents, [*PAIRS[:3], DEFAULT, OWN]))
    assert sorted(map(str, run.primers)) == sorted(map(str, [*PAIRS[:3], DEFAULT, OWN]))
    assert not run.decoded.unreadable


def broken(reads):
    rng = random.Random(0)
    cuts = ([0, *sorted(rng.sample(range(280), 3)), None] for _ in reads)
    pieces = [read[c[i] : c[i + 1]] for read, c in zip(reads, cuts, strict=True) for i in range(4)]
    return [piece for piece in pieces if len(piece) > 25]


STATES = {
    "whole": list,
    "single ends": lambda reads: [read[:150] for read in reads],
    "broken": broken,
}


@pytest.mark.parametrize("state", STATES)
def test_carry_over_is_no_failure(state):
    run = decoded(STATES[state](tube(PAIRS[:1], 20) + tube(PAIRS[1:11], 20 * 0.05 / 10)))
    assert_gives_only(run, PAIRS[:1])
    assert sorted(trace.pair for trace in run.traces) == list(range(2, 12))


@pytest.mark.parametrize("state", STATES)
def test_groups_return_in_any_state(state):
    assert_gives_only(decoded(STATES[state](tube(PAIRS[:3], 20))), PAIRS[:3])


def test_a_trace_that_opens_is_named_and_can_be_asked_for():
    reads = tube(PAIRS[:1], 12) + tube(PAIRS[1:2], 0.6)
    run, asked = decoded(reads), decoded(reads, [Primers(*PAIRS[1].as_ordered)])
    assert_gives_only(run, PAIRS[:1])
    assert files(asked) == {PAIRS[0]: contents(PAIRS[0]), PAIRS[1]: None}
    (lacking,) = (pool.report.pool for pool in asked.decoded.pools if pool.primers == PAIRS[1])
    assert run.traces == [Trace(2, str(PAIRS[1]), round(0.6 * len(oligos(PAIRS[1]))), lacking)]
    assert not asked.traces


def test_retrieve_succeeds_and_mentions_the_traces(tmp_path):
    reads, run = tube(PAIRS[:1], 12) + tube(PAIRS[1:3], 0.3), tmp_path / "run.fasta"
    run.write_text("".join(f">read\n{read}\n" for read in reads))
    report = semai_jax.retrieve(run, tmp_path / "back")
    assert report.complete
    assert (tmp_path / "back" / "file").read_bytes() == contents(PAIRS[0])
    assert "traces of 2 other pools were seen" in str(report)
    with pytest.raises(InputError, match=r"no file is named 'other'.*traces of 2 other pools"):
        semai_jax.retrieve(run, list=True, only="other")


def test_a_faint_group_among_well_read_ones_is_a_failure():
    run = decoded(tube(PAIRS[:4], 20, 0.06) + tube(PAIRS[4:5], 0.2, 0.06))
    (unreadable,) = run.decoded.unreadable
    assert "the primers of pair 5" in unreadable.reason
    assert not run.traces


def test_a_small_group_that_lost_oligos_is_a_failure():
    """It has 4% of the reads, as carry-over might, but its oligos are as well read as any."""
    run = decoded(sequenced(oligos(PAIRS[0], 30_000), 6) + sequenced(oligos(PAIRS[1])[:25], 6))
    assert files(run) == {PAIRS[0]: contents(PAIRS[0], 30_000), PAIRS[1]: None}
    assert run.cause.kind == "lost"
    assert not run.traces


def test_a_thin_run_has_no_traces():
    run = decoded(tube(PAIRS[:1], 1) + tube(PAIRS[1:5], 0.3, 0.06))
    assert len(run.decoded.pools) + len(run.decoded.unreadable) == 5
    assert not run.traces


def test_dimers_of_another_pair_are_no_pool():
    run = decoded(tube(PAIRS[:3], 8) + [PAIRS[9].left + PAIRS[9].right] * 200)
    assert_gives_only(run, PAIRS[:3])


@pytest.mark.parametrize("opened", [True, False])
@pytest.mark.parametrize(("share", "is_trace"), [(0.05, True), (0.3, False)])
def test_the_rule_holds_against_the_chance_of_sampling(opened, share, is_trace):
    rng, best = np.random.default_rng(0), Showing(10_000, True, 1000, None)
    for oligo_count in rng.integers(100, 3000, 100).tolist():
        reads = rng.poisson(10 * share * rng.lognormal(-0.045, 0.3, oligo_count))
        sizes = (oligo_count, None) if opened else (None, np.count_nonzero(reads))
        group = Showing(int(reads.sum()), False, *sizes)
        assert find_traces([best, group], []) == [False, is_trace]


def test_a_tiny_pool_that_decodes_from_carry_over_does_not_hide_the_selection():
    selected, tiny = Showing(500, True, 60, None), Showing(7, True, 17, None)
    assert find_traces([selected, tiny, Showing(11, False, 25, None)], []) == [False, False, True]


def test_one_very_deep_group_does_not_make_a_failure_a_trace():
    deep, usual = Showing(20_000, True, 100, None), Showing(1000, True, 100, None)
    assert not any(find_traces([deep, *[usual] * 10, Showing(100, False, 100, None)], []))
