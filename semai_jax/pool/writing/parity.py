"""How much parity a stream needs for a given loss, and what loss a given parity withstands."""

import bisect
import functools
import math

from semai_jax.pool.format import description as spec
from semai_jax.pool.format import erasure
from semai_jax.pool.format.description import Stream

# The chance that a stream fails when each oligo is lost with its stated probability. A fifth of the
# 1% promised, so that a hundred trials show the promise kept.
_RISK = 0.002


def binomial_tail(trials: int, chance: float, count: int) -> float:
    """The probability of `count` or more events."""
    if count > trials or chance == 0:
        return float(count <= 0)
    term = math.exp(
        math.lgamma(trials + 1)
        - math.lgamma(count + 1)
        - math.lgamma(trials - count + 1)
        + count * math.log(chance)
        + (trials - count) * math.log1p(-chance)
    )
    total = 0.0
    while term > 1e-9 * total:
        total += term
        term *= (trials - count) / (count + 1) * chance / (1 - chance)
        count += 1
    return total


@functools.lru_cache(maxsize=4096)
def smallest_stream(size: int, loss: int, room: int, pass_rate: float) -> Stream:
    """Tries each word size: small words fill an oligo better, and large ones allow large blocks."""
    options: list[Stream] = []
    for word_bits in sorted(erasure.POLYNOMIALS, reverse=True):
        words = room // word_bits
        symbols = max(1, -(-8 * size // (words * word_bits)))
        blocks = math.ceil(symbols / (1 - loss / 1000) / pass_rate / 2**word_bits)
        while not options or blocks <= min(8 * options[0].blocks, spec.MAX_BLOCKS, symbols):
            needed = -(-symbols // blocks)
            written = oligos_to_write(needed, loss, blocks)
            span = span_for(written, pass_rate)
            if span <= 2**word_bits:
                options.append(Stream(loss, word_bits, words, blocks, needed, written, span))
                break
            blocks += 1 + blocks // 100
    return min(options, key=lambda stream: stream.oligos)


@functools.lru_cache(maxsize=4096)
def oligos_to_write(needed: int, loss_permille: int, blocks: int) -> int:
    """The fewest oligos for a block of which `needed` must remain."""
    loss = loss_permille / 1000
    written = int(needed / (1 - loss) + 2 * math.sqrt(needed * loss) / (1 - loss))
    while binomial_tail(written, loss, written - needed + 1) > _RISK / blocks:
        written += 1
    return written


def span_for(written: int, pass_rate: float) -> int:
    """Enough addresses that, nearly always, `written` of them pass the screen."""
    return math.ceil((written + 4 * math.sqrt(written * (1 - pass_rate)) + 2) / pass_rate)


def strongest_stream(size: int, oligos: int, room: int, pass_rate: float) -> Stream | None:
    """The code for `size` bytes that withstands the most loss in at most this many oligos."""
    options = []
    for word_bits in erasure.POLYNOMIALS:
        words = room // word_bits
        symbols = max(1, -(-8 * size // (words * word_bits)))
        blocks = math.ceil(oligos / pass_rate / 2**word_bits)
        while span_for(oligos // blocks, pass_rate) > 2**word_bits:
            blocks += 1 + blocks // 100
        needed, written = -(-symbols // blocks), oligos // blocks
        if blocks <= spec.MAX_BLOCKS and needed <= written:
            stream = Stream(0, word_bits, words, blocks, needed, 0, 0)
            options.append(with_oligos(stream, written, pass_rate))
    return max(options, key=lambda stream: (stream.loss_permille, -stream.blocks), default=None)


def with_oligos(stream: Stream, written: int, pass_rate: float) -> Stream:
    """The stream with this many oligos in each block, and the loss that it then withstands."""

    def fails(loss_permille: int) -> bool:
        loss = loss_permille / 1000
        if written * (1 - loss) < stream.needed:  # The tail's first terms would underflow.
            return True
        return binomial_tail(written, loss, written - stream.needed + 1) > _RISK / stream.blocks

    loss_permille = bisect.bisect_left(range(1000), True, key=fails) - 1
    return stream._replace(
        loss_permille=loss_permille, written=written, span=span_for(written, pass_rate)
    )
