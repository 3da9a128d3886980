"""A sequencing run's raw reads -> entries, whatever their primers and their state.

Reads with one of the shipped primer pairs go to that pair's group, which has a search of its own.
All the others go to one general search. At the end the general search takes the groups in, so that
reads with no primers can serve them too.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding import decode
from semai_jax.pool.decoding.causes import Cause, Evidence, cause_of_failure
from semai_jax.pool.decoding.decode import Decoded
from semai_jax.pool.decoding.groups import Groups
from semai_jax.pool.decoding.ledger import Ledger, UnreadablePool
from semai_jax.pool.decoding.search import FAIR_SHARE, Search
from semai_jax.pool.decoding.traces import Trace
from semai_jax.pool.primers import Primers
from semai_jax.pool.reads.tally import RunTally


class DecodedRun(NamedTuple):
    decoded: Decoded
    reads: int
    reads_with_primers: int  # A read of several oligos counts once for each.
    primers: list[Primers]  # The pairs that were found, as on the written strand if that is known.
    cause: Cause | None  # Why not everything came back.
    traces: list[Trace]  # Pools that are only carry-over. They are in none of the fields above.


def decode_run(
    batches: Iterable[Reads], hints: Sequence[Primers] = (), tally: RunTally | None = None
) -> DecodedRun:
    """Finds every pool among raw reads, and recovers all that it can of each.

    Args:
      batches: from `read_batches`.
      hints: primers that may be there, in either order and on either strand.
      tally: what `read_batches` fills in.
    """
    search = Search(Ledger(), decode.FIRST_BACKLOG)
    groups = Groups(search)
    hints = [hint for hint in hints if not groups.take_hint(hint)]
    for batch in batches:
        for hint in hints:
            search.take_hint(hint, batch)
        hints = []
        search.reads += len(batch)
        # Other primers get their turn before a doubtful match with a shipped pair counts.
        rest = groups.take(batch, only_sure=True) if groups else batch
        search.add_strays(groups.take(search.take(rest)))
    tally = tally or RunTally()
    mates = tally.mate_lengths if tally.pairs_joined > tally.pairs / 4 else None
    groups.finish(mates)
    return _result(search, groups, mates)


def _result(search: Search, groups: Groups, mates: tuple[int, int] | None) -> DecodedRun:
    ledger = search.ledger
    decoded = decode.result(ledger, search.undecoded(), groups.primers_of_pools())
    decoded.unreadable.extend(groups.unopened())
    pools = [pool.report for pool in decoded.pools]
    if ledger.is_settled and not ledger.refused:
        # Short pieces with an error cannot be traced, and would pass for another pool's.
        untraced = max(pool.partial_share * (0.1 + pool.error_rate) for pool in pools)
        if count := search.of_other_pools(FAIR_SHARE + untraced):
            reason = (
                f"about {count:,.0f} reads look like another pool's, which did not open; "
                "they may be too few, or in a code that is not ours"
            )
            decoded.unreadable.append(UnreadablePool(None, reason))
    cause = None
    lacks_oligos = ledger.heads.unopened or any(pool.more_oligos_needed for pool in pools)
    # A block with just enough oligos is not confirmed, but lacks none.
    if not ledger.is_settled and (lacks_oligos or not pools):
        evidence = Evidence(
            reads=search.reads,
            reads_with_primers=search.reads_with_primers,
            pools=pools,
            sample=search.unexplained_sample(),
            primers=search.commonest_primers,
            mates=mates,
            has_head=bool(ledger.heads.unopened),
        )
        cause = cause_of_failure(evidence)
    return DecodedRun(
        decoded=decoded,
        reads=search.reads,
        reads_with_primers=search.reads_with_primers,
        primers=[*groups.found_primers(), *search.found_primers()],
        cause=cause,
        traces=groups.traces,
    )
