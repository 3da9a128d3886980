"""What a channel does to a strand, and how that is estimated from counted events.

At each base of the strand a read is in one of four states, and one of five events follows. The
rates depend on the state, since errors come in bursts, and on five bases of the strand.
"""

import dataclasses
import functools

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.consensus.lanes import Floats

Counts = NDArray[np.float64]

CALM, NOISY, DELETED, INSERTED = range(STATES := 4)
MATCH_CALM, MATCH_NOISY, SUBSTITUTE, DELETE, INSERT = range(EVENTS := 5)
_STATE_AFTER = [CALM, NOISY, NOISY, DELETED, INSERTED]  # Each event.

# A table has a row for each context. Its columns are each state's events, then which base a
# substitution gives, then which base an insertion starts with.
SUBSTITUTES = STATES * EVENTS
INSERTS = SUBSTITUTES + 4
COLUMNS = INSERTS + 4

WINDOW = 5
CONTEXTS = 4**WINDOW
FIRST, LAST = CONTEXTS, CONTEXTS + 4  # The strand's ends, where trimming errs: a row for each base.
ROWS = CONTEXTS + 8
QUALITIES = 64

# Where estimation starts, and what it falls back on: 3% errors, in mild bursts.
_PRIOR = np.array(
    [
        [0.976, 0.0, 0.008, 0.008, 0.008],
        [0.45, 0.40, 0.05, 0.05, 0.05],
        [0.40, 0.35, 0.05, 0.20, 0.0],
        [0.40, 0.35, 0.05, 0.0, 0.20],
    ]
)
_PRIOR_EVENTS = 20.0
# A search that expects too few errors loses its way, and never learns better.
_NOISY_START = [0.79, 0.0, 0.07, 0.07, 0.07]
_MAX_ERROR_RATE = 0.9
# The outcomes of each kind of error, and of a match, as fitted to searches at 25-33% errors. A
# deletion counts for less than one, since several deletions often give the same read.
_WAYS = np.array([2.0, 0.35, 5.0, 1.0])


@dataclasses.dataclass(frozen=True, eq=False)
class ErrorModel:
    """A channel's error rates. `consensus.fit_error_model` makes one from reads alone."""

    # [ROWS, COLUMNS] by the base and the four before it, which is all that a search knows.
    causal: Floats
    # [kinds, ROWS, COLUMNS] by the base and two on each side, for each kind of read. Reads of the
    # two strands err in different places.
    centred: Floats
    shares: Floats  # [kinds] of the reads.
    # [3, QUALITIES] how much likelier a substitution, deletion or insertion is at each quality.
    quality_odds: Floats

    @functools.cached_property
    def _errors(self) -> Counts:
        """The shares of a long read's events that are substitutions, deletions and insertions."""
        rates = _split(self.causal.astype(float))[0].mean(axis=0)
        moves = rates @ np.eye(STATES)[_STATE_AFTER]
        return np.linalg.matrix_power(moves, 64)[CALM] @ rates[:, SUBSTITUTE:]

    @property
    def error_rate(self) -> float:
        return float(self._errors.sum())

    @property
    def perplexity(self) -> float:
        """In effect, how many ways a read has of going on from a known base."""
        shares = np.append(self._errors, 1 - self.error_rate)
        return float(np.exp(shares @ np.log(_WAYS / shares)))


def prior_model(quality_counts: Counts, *, noisy: bool = False) -> ErrorModel:
    """The model before any alignment, given how often each quality occurs."""
    counts = np.zeros((ROWS, COLUMNS))
    if noisy:
        counts[:, CALM * EVENTS : NOISY * EVENTS] = _NOISY_START
    at_quality = np.zeros((EVENTS, QUALITIES))
    centred = estimate_table(counts, ahead=2)[None]
    odds = estimate_quality_odds(at_quality, quality_counts)
    return ErrorModel(estimate_table(counts, ahead=0), centred, np.ones(1, np.float32), odds)


def estimate_table(counts: Counts, ahead: int, pooled: Floats | None = None) -> Floats:
    """Turns [ROWS, COLUMNS] counts into rates.

    Args:
      counts: of events in each context.
      ahead: how many bases past its own a context holds.
      pooled: rates from more reads than these, to depart from only as far as the counts show.
    """
    events, outcomes = _split(counts)
    if pooled is None:
        overall = events.sum(axis=0) + _PRIOR_EVENTS * _PRIOR
        usual = overall[None] / overall.sum(axis=1, keepdims=True)
        usual_outcomes = _uniform_outcomes(ahead)
    else:
        usual, usual_outcomes = _split(pooled.astype(float))

    observed = [events[..., SUBSTITUTE:], outcomes]
    expected = [
        events.sum(axis=2, keepdims=True) * usual[..., SUBSTITUTE:],
        outcomes.sum(axis=2, keepdims=True) * usual_outcomes,
    ]
    factors = _context_factors(
        *(np.hstack([part.reshape(ROWS, -1) for part in parts]) for parts in (observed, expected)),
        ahead=ahead,
    )
    errors = factors[:, : 3 * STATES].reshape(ROWS, STATES, 3) * usual[..., SUBSTITUTE:]
    errors /= np.maximum(errors.sum(axis=2, keepdims=True) / _MAX_ERROR_RATE, 1)
    matches = usual[..., :SUBSTITUTE] / usual[..., :SUBSTITUTE].sum(axis=2, keepdims=True)
    rates = np.concatenate([matches * (1 - errors.sum(axis=2, keepdims=True)), errors], axis=2)
    profiles = factors[:, 3 * STATES :].reshape(ROWS, 2, 4) * usual_outcomes
    profiles /= profiles.sum(axis=2, keepdims=True)
    return np.hstack([rates.reshape(ROWS, -1), profiles.reshape(ROWS, -1)]).astype(np.float32)


def _split(table: Counts) -> tuple[Counts, Counts]:
    """[ROWS, STATES, EVENTS] events, and [ROWS, 2, 4] bases substituted and inserted."""
    events, outcomes = table[:, :SUBSTITUTES], table[:, SUBSTITUTES:]
    return events.reshape(ROWS, STATES, -1), outcomes.reshape(ROWS, 2, 4)


@functools.cache
def _uniform_outcomes(ahead: int) -> Counts:
    """[ROWS, 2, 4]: a substitution gives any other base, and an insertion any base."""
    own = np.concatenate([np.arange(CONTEXTS) >> 2 * ahead, np.arange(ROWS - CONTEXTS)]) & 3
    return np.stack([(own[:, None] != np.arange(4)) / 3, np.full((ROWS, 4), 0.25)], axis=1)


def _context_factors(observed: Counts, expected: Counts, *, ahead: int) -> Counts:
    """How much each context raises each column's rate, as a product over ever longer words."""
    own = WINDOW - 1 - ahead
    factors = np.ones_like(expected)
    inner = slice(CONTEXTS)
    for size in range(1, WINDOW + 1):
        for start in range(max(own - size + 1, 0), min(own, WINDOW - size) + 1):
            shape = (4**start, 4**size, -1, observed.shape[1])
            seen, due = (
                np.einsum("awbc->wc", part.reshape(shape))
                for part in (observed[inner], expected[inner] * factors[inner])
            )
            factors[inner].reshape(shape)[...] *= _shrunk_ratios(seen, due)[:, None]
    for end in (slice(FIRST, FIRST + 4), slice(LAST, LAST + 4)):
        factors[end] = (observed[end].sum(axis=0) + 2) / (expected[end].sum(axis=0) + 2)
    return factors


def _shrunk_ratios(seen: Counts, due: Counts) -> Counts:
    """seen / due, drawn towards 1 as far as Poisson noise explains each column's spread.

    So a channel whose errors ignore their context gets no context effects from chance.
    """
    weight = (due**2).sum(axis=0)
    excess = ((seen - due) ** 2 - seen).sum(axis=0) - np.sqrt(2 * weight)
    variance = np.clip(excess / (weight + 1), 0, 2)
    return (1 + variance * seen) / (1 + variance * due)


def estimate_quality_odds(counts: Counts, quality_counts: Counts) -> Floats:
    """Calibrates qualities on [EVENTS, QUALITIES] counts, starting from what Phred scores claim."""
    claimed = np.maximum(10 ** (-np.arange(QUALITIES) / 10), 1e-3)
    known = quality_counts[1:] + 1e-9
    claimed /= claimed[1:] @ known / known.sum()
    claimed[0] = 1
    # Qualities say most about substitutions. Errors of synthesis do not show in them at all.
    prior = np.stack([0.7 * claimed + 0.3, 0.3 * claimed + 0.7, 0.5 * claimed + 0.5])
    matches = counts[:SUBSTITUTE].sum(axis=0)
    errors = counts[SUBSTITUTE:]
    due = errors.sum(axis=1, keepdims=True) * matches / (matches.sum() + 1)
    return (prior * (errors + 3) / (due * prior + 3)).astype(np.float32)
