import json
import math

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.ragged import Reads
from semai_jax.pool.planning import coverage
from semai_jax.pool.planning.coverage import COVERAGES, Forecast
from semai_jax.pool.planning.trial import SHIPPED, Outcome, measure, run_trial
from semai_jax.pool.simulation.plain import plain_reads
from semai_jax.pool.simulation.profiles import PROFILES
from semai_jax.pool.simulation.sequencer import sequence
from semai_jax.pool.writing.plan import Entry, Layout, PartSize, plan


@pytest.mark.parametrize(("spread", "dropout"), [(0, 0), (1.3, 0.03)])
def test_the_chances_are_those_of_drawing_every_oligos_reads(monkeypatch, spread, dropout):
    recovered = np.array([0, 0.2, 0.7, 0.85, 1])  # By the count of reads.
    outcomes = [Outcome(depth, 10**8, round(10**8 * recovered[depth])) for depth in (1, 2, 4)]
    monkeypatch.setattr(coverage, "measure", lambda length, profile: outcomes)
    forecast = Forecast(PROFILES["paper"].overridden(spread=spread, dropout=dropout))
    description = plan([Entry("a", "raw", b"", [PartSize(20_000)])], Layout())
    rng = np.random.default_rng(0)

    def share_returning(mean):
        whole = np.ones(3000, bool)
        for stream in description.streams:
            shape = len(whole), stream.blocks, stream.written
            reads = rng.poisson(mean * rng.lognormal(-(spread**2) / 2, spread, shape))
            found = rng.random(shape) < (1 - dropout) * recovered[np.minimum(reads, 4)]
            whole &= (found.sum(axis=2) >= stream.needed).all(axis=1)
        return whole.mean()

    chances = forecast.chances([description])
    middle = np.abs(chances - 0.5).argmin()
    assert share_returning(COVERAGES[middle]) == pytest.approx(chances[middle], abs=0.03)
    least = forecast.least_coverage([description])
    assert share_returning(least) > 0.985 > share_returning(0.85 * least)


def test_a_lone_read_gives_its_oligo_when_it_has_at_most_one_error():
    lone, *_, deepest = measure(160, PROFILES["paper"])
    errors = 160 * 0.01
    assert lone.recovered / lone.tried == pytest.approx((1 + errors) * math.exp(-errors), abs=0.07)
    assert deepest.recovered == deepest.tried


def test_plain_reads_have_the_errors_of_the_sequencers():
    rng, profile = np.random.default_rng(0), PROFILES["paper"].overridden(error_rate=0.1)
    oligo = Reads.from_dense(rng.integers(1, 5, (1, 190)))
    strands = oligo.both_strands().texts()

    def edits(reads):
        nearest = [min((Levenshtein.editops(s, read) for s in strands), key=len) for read in reads]
        kinds = [edit.tag for path in nearest for edit in path]
        return [kinds.count(kind) / len(reads) for kind in ("replace", "insert", "delete")]

    plain = plain_reads(oligo.take(np.zeros(3000, int)), profile, rng).texts()
    (simulated,) = sequence(oligo, np.array([3000]), profile, rng)
    assert edits(plain) == pytest.approx(edits(simulated.texts()), rel=0.04)
    flipped = [Levenshtein.distance(read, strands[1]) < 60 for read in plain]
    assert np.mean(flipped) == pytest.approx(0.5, abs=0.04)


def test_the_shipped_trials_are_those_of_todays_decoder():
    """If the decoder has changed, run scripts/run_trials.py."""
    for row in json.loads(SHIPPED.read_text()):
        profile = PROFILES[row["profile"]]
        shipped, fresh = measure(row["length"], profile), run_trial(row["length"], profile)
        assert list(map(list, shipped)) == row["outcomes"]
        # Another NumPy may draw other reads, so each count may be off by its sampling error.
        for old, new in zip(shipped, fresh, strict=False):
            variance = old.recovered * (1 - old.recovered / old.tried)
            assert abs(new.recovered - old.recovered) <= 4 + 4 * np.sqrt(2 * variance)
