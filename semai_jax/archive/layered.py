"""The `layered` codec's entries: meeting a rate, a PSNR or a count of oligos, and opening them."""

import dataclasses
import logging
import math
from collections.abc import Callable, Iterator, Sequence

from semai_jax.archive.allocation import Budget, cost
from semai_jax.archive.photo_forms import NAME, Forms, named
from semai_jax.archive.photos import Keeper, Packed, Photo
from semai_jax.archive.restored import Restored
from semai_jax.archive.sharing import Sharing
from semai_jax.archive.sources import Source
from semai_jax.codecs.photo import av1, layered, previews
from semai_jax.codecs.photo.layered import Detail, Preview, from_bytes, to_bytes
from semai_jax.defaults import DEFAULT_RATE
from semai_jax.errors import InputError, UnknownFormError, UsageError, require
from semai_jax.images.io import read_draft, read_header, to_png
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.writing.plan import Entry, Layout
from semai_jax.progress import progress_bar

__all__ = ["NAME", "Packer", "open_stand_in", "stand_in", "unpack"]

_log = logging.getLogger(__name__)

GOOD_PSNR = 35.0  # For pictures that the rate cannot serve.
PREVIEW_MARK = "PREVIEW ONLY: enlarged from a small copy, as the picture itself was not recovered."

_BYTES_PER_NUCLEOTIDE = 0.22  # In a large pool, before parity.
_SMALL_PIXELS = 512**2  # No larger picture is let off the default rate.
_LEAST_STAND_IN = 150  # Bytes. Fewer give only a smear.
_MOST_PIXELS_A_BYTE = 100  # A file with more is no photo, and is slow to decode for its size.


@dataclasses.dataclass
class Packer:
    """Encodes the photos of one pool. Its other entries are not charged to their rate.

    `exact` gives a picture's bit-for-bit entry, which is chosen wherever it is no dearer.
    """

    photos: Sequence[Photo]
    keeper: Keeper
    others: Sequence[Entry]
    layout: Layout
    loss: float
    exact: Callable[[Photo], Entry]

    def pack(
        self, rate: float | None, psnr: float | None, oligos: int | None = None
    ) -> Iterator[Packed]:
        """Yields one photo at a time. One may come again, lossy or exact, and the last counts.

        Args:
          rate: the most nucleotides per pixel. With no limit at all, it is the default.
          psnr: instead of a rate, what each photo is to reach.
          oligos: the most that the whole pool may have. Without a `psnr`, the photos fill them.
        """
        budget = Budget(rate, oligos, sum(p.pixels for p in self.photos), self.others, self.layout)
        done: set[int] = set()
        with progress_bar(name="encoding", total=len(self.photos), unit="photo") as bar:

            def tick(level: int) -> None:
                bar.set_postfix_str(f"trying level {level}")

            forms = {
                number: Forms(number, photo, self.keeper, self.loss, self.exact, tick)
                for number, photo in sorted(enumerate(self.photos), key=lambda pair: pair[1].pixels)
            }
            if psnr:
                packing = self._at_psnr(forms, budget, psnr)
            elif rate or oligos is not None:
                packing = _within(forms, budget, may_refuse=not self.others)
            else:
                packing = self._by_default(forms, dataclasses.replace(budget, rate=DEFAULT_RATE))
            for packed in packing:
                done.add(packed.number)
                bar.update(len(done) - bar.n)
                yield packed

    def _by_default(self, forms: dict[int, Forms], budget: Budget) -> Iterator[Packed]:
        room = budget.room(_blank(forms), 0)
        useful = room / (DEFAULT_RATE * budget.pixels * _BYTES_PER_NUCLEOTIDE * (1 - self.loss))
        if useful < 1 / 3 and budget.pixels <= _SMALL_PIXELS * len(forms):
            yield from map(_good, forms.values())
            _log.warning(
                f"{DEFAULT_RATE} nucleotides per pixel would not cover the pool's fixed cost for "
                f"so few pixels, so this is the smallest pool that gives {GOOD_PSNR:g} dB"
            )
            return
        if useful < 1 / 2:
            _log.info("most of this pool is overhead; --psnr asks for a better picture")
        yield from _within(forms, budget, may_refuse=False)

    def _at_psnr(self, forms: dict[int, Forms], budget: Budget, target: float) -> Iterator[Packed]:
        """Each photo as small as gives the target."""
        entries = []
        for each in forms.values():
            packed, best = each.reaching(target)
            if best >= target:
                packed = each.or_exact(packed)
            else:
                short = f"{named(each)} reaches at most {math.floor(best * 10) / 10} dB"
                if exact := each.exact(math.inf):
                    packed = exact
                    _log.warning("%s as a lossy copy, so it is kept exact", short)
                elif len(forms) > 1 or self.others:
                    _log.warning("%s, and is stored so; --exact keeps it, metadata and all", short)
                else:
                    raise UsageError(f"{short}; lower --psnr, or keep it exactly with --exact")
            entries.append(packed.entry)
            yield packed
        _refuse_too_few(budget, entries, f"at {target:g} dB")


def _within(forms: dict[int, Forms], budget: Budget, may_refuse: bool) -> Iterator[Packed]:
    """The best that the budget allows. Photos that put the rate out of reach are let off it."""
    blank = _blank(forms)
    if budget.allows(blank.values()) and (yield from Sharing(forms, blank, budget, False).run()):
        return
    # Some photo cannot shrink to its share, so each first gets the least that it can take.
    floors = {}
    for number, each in forms.items():
        packed = each.smallest()
        floors[number] = packed.entry
        yield packed
    _refuse_too_few(budget, list(floors.values()), "with the pictures at their coarsest")
    if not budget.allows(floors.values()):
        yield from _with_some_let_off(forms, floors, budget, may_refuse)
        return
    for strict in (False, True):
        if (yield from Sharing(forms, floors, budget, strict).run()):
            return
    yield from (each.smallest() for each in forms.values())


def _with_some_let_off(
    forms: dict[int, Forms], floors: dict[int, Entry], budget: Budget, may_refuse: bool
) -> Iterator[Packed]:
    """Takes the dearest photos out of the rate, until the others can meet it."""
    dearest_last = sorted(forms, key=lambda n: cost(floors[n]) / forms[n].photo.pixels)
    rest = dict(floors)
    let_off: dict[int, Entry] = {}

    def for_the_rest() -> Budget:
        pixels = sum(forms[number].photo.pixels for number in rest)
        return dataclasses.replace(
            budget, pixels=pixels, others=[*budget.others, *let_off.values()]
        )

    while rest and not for_the_rest().allows(rest.values()):
        number = dearest_last.pop()
        let_off[number] = rest.pop(number)
    if may_refuse and not rest:
        least = budget.rate_of(floors.values())
        scale = 10 ** (2 - math.floor(math.log10(least)))
        raise UsageError(
            f"a rate of {budget.rate:g} is too low for the pool's fixed cost and "
            f"{named(*forms.values())} at the coarsest level; "
            f"the minimum is {math.ceil(least * scale) / scale:g} nucleotides per pixel, "
            "or give --psnr instead"
        )
    for number in let_off:
        packed, how = _good(forms[number]), f"stored for {GOOD_PSNR:g} dB"
        entries = floors | let_off | {number: packed.entry}
        if budget.oligos is not None and budget.oligos_of(entries.values()) > budget.oligos:
            packed, how = forms[number].smallest(), "stored at the coarsest level"
        let_off[number] = packed.entry
        _log.warning(
            "%s cannot meet a rate of %g, so it is %s and the pool is over that rate",
            named(forms[number]),
            budget.rate,
            how if packed.score else "kept exact",
        )
        yield packed
    if rest:
        yield from _within({n: forms[n] for n in forms if n in rest}, for_the_rest(), False)


def _good(forms: Forms) -> Packed:
    return forms.or_exact(forms.reaching(GOOD_PSNR)[0])


def _blank(forms: dict[int, Forms]) -> dict[int, Entry]:
    return {number: each.sized(0, 0) for number, each in forms.items()}


def _refuse_too_few(budget: Budget, entries: Sequence[Entry], how: str) -> None:
    if budget.oligos is not None:
        needed = budget.oligos_of(entries)
        message = f"these files need {needed:,} oligos {how}, and --oligos is {budget.oligos:,}"
        require(needed <= budget.oligos, message)


def stand_in(source: Source, budget_bytes: int) -> tuple[bytes, bytes] | None:
    """The settings and preview, within the budget together, for a picture that is stored exactly.

    None if the file is no picture that we can show, or if the budget is too small to be useful.
    """
    path = source.path
    if budget_bytes < _LEAST_STAND_IN or not path.is_file():
        return None
    try:
        header = read_header(path)
        if header.unshowable or header.pixels > _MOST_PIXELS_A_BYTE * path.stat().st_size:
            return None
        picture, (height, width) = read_draft(path, previews.quick_pixels(budget_bytes))
        if not av1.fits(height, width):
            return None
        settings = to_bytes(layered.Facts(height, width, layered.facts_of(picture).taken))
        preview = previews.quick(picture, budget_bytes - len(settings))
    except InputError:  # The file itself is stored all the same.
        return None
    return None if preview is None else (settings, to_bytes(preview))


def open_stand_in(settings: bytes, preview: bytes) -> bytes:
    """A PNG file at the picture's full size, which says that it is only a preview."""
    picture = layered.decode_preview(layered.read_facts(settings), from_bytes(Preview, preview))
    return to_png(picture, comment=PREVIEW_MARK)


def unpack(entry: RecoveredEntry, *, avif: bool = False) -> Restored:
    """A PNG file, and then an AVIF file if it is asked for and the detail came back."""
    if len(entry.parts) != 2:
        raise UnknownFormError
    facts = layered.read_facts(entry.settings)
    preview, detail = (part.data for part in entry.parts)
    if detail is not None:
        layer = from_bytes(Detail, detail)
        picture, unrestored = layered.decode_detail(facts, layer)
        note = "without its restoring network, which this release lacks" if unrestored else ""
        plain = [layered.to_avif(facts, layer)] if avif else []
        return Restored([to_png(picture), *plain], note)
    if preview is not None:
        png = open_stand_in(entry.settings, preview)
        return Restored([png], "PREVIEW ONLY, without the detail", whole=False)
    return Restored([])
