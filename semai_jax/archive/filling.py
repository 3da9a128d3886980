"""Groups of files -> pools that have been read back."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from semai_jax.archive import direct, exact, layered, learned, raw
from semai_jax.archive.groups import Group, share_oligos
from semai_jax.archive.packing import Recipe
from semai_jax.archive.photos import Keeper, Packed, Photo, StoredPhoto
from semai_jax.archive.sources import read_all
from semai_jax.errors import InputError
from semai_jax.images.io import Picture, read_picture
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.trim import trim
from semai_jax.pool.writing.encode import Pool, encode
from semai_jax.pool.writing.plan import Entry, added_nucleotides, plan
lazy from semai_jax.archive.direct_packing import Packer

_log = logging.getLogger(__name__)

_PHOTO_OLIGOS = 10  # For a photo's headers and its coarsest layers, however few its pixels.


class Filled(NamedTuple):
    group: Group
    pool: Pool
    scores: list[StoredPhoto]  # Of the lossy copies.
    for_photos: int  # The nucleotides that the group's photos add to its other files.
    lossy_oligos: int | None  # About what an exact pool of pictures would take at the default rate.


@dataclasses.dataclass(frozen=True)
class Filler:
    recipe: Recipe
    keeper: Keeper
    model: learned.Model | None
    show: Callable[[Photo, Picture], None] | None  # Is given each photo as it will come back.

    def fill(self, groups: Sequence[Group], oligos: int | None) -> list[Filled]:
        """A pool for each group, with this many oligos among them."""
        exacts = [self._exact(group) for group in groups]
        if oligos is None:
            return [self._pool(*pair, None) for pair in zip(groups, exacts, strict=True)]
        # The files come before their previews.
        if sum(map(_oligos, groups, exacts, strict=True)) > oligos:
            exacts = [each._replace(stand_ins=[]) for each in exacts]
        pixels = [sum(photo.pixels for photo in group.photos) for group in groups]
        # A lone pool's photo codec can tell how many oligos the pictures need too.
        if len(groups) == 1 and pixels[0]:
            return [self._pool(groups[0], exacts[0], oligos)]
        shares = share_oligos(oligos, list(map(self._least, groups, exacts, strict=True)), pixels)
        return list(map(self._pool, groups, exacts, shares, strict=True))

    def _least(self, group: Group, kept: exact.Exact) -> int:
        """The oligos that a pool gets before the rest are shared out."""
        if group.photos and (self.recipe.psnr or (self.model and not self.model.is_direct)):
            return len(self._pool(group, kept, None).pool.oligos)
        return _oligos(group, kept) + _PHOTO_OLIGOS * len(group.photos)

    def _exact(self, group: Group) -> exact.Exact:
        if self.recipe.codec == raw.NAME:
            return exact.Exact(raw.pack(group.exact, self.recipe.loss), [])
        return exact.pack(group.exact, group.layout, self.recipe.loss)

    def _pool(self, group: Group, kept: exact.Exact, oligos: int | None) -> Filled:
        others, is_direct = kept.entries + kept.stand_ins, self._is_direct(group)
        if is_direct:
            head_loss = max(direct.HEAD_LOSS, self.recipe.loss)
            group = group._replace(layout=dataclasses.replace(group.layout, head_loss=head_loss))
        try:
            photos = self._photos(group, others, oligos) if group.photos else []
            entries = [photo.entry for photo in photos]
            pool = encode(others + entries, group.layout, None if is_direct else oligos)
        except InputError as error:
            if group.layout.label.group:
                reason = str(error).replace("--oligos is", "its share of --oligos is")
                error.args = (f"in the pool of {group.name}, {reason}",)
            raise
        _verify(pool, others + entries)
        if oligos and len(pool.oligos) < 0.99 * oligos:
            used = f"{len(pool.oligos):,} of the {oligos:,} oligos"
            _log.warning("the direct codec has no parity, and can use only %s", used)
        could_be_lossy = not self.recipe.allows_loss and oligos is None
        return Filled(
            group=group,
            pool=pool,
            scores=[photo.score for photo in photos if photo.score],
            for_photos=added_nucleotides(entries, others, group.layout) if photos else 0,
            lossy_oligos=kept.lossy_oligos if could_be_lossy else None,
        )

    def _is_direct(self, group: Group) -> bool:
        return bool(group.photos and self.model and self.model.is_direct)

    def _photos(self, group: Group, others: list[Entry], oligos: int | None) -> list[Packed]:
        recipe = self.recipe
        if self.model and self.model.is_direct:
            strands = Packer(group.photos, self.keeper, self.model, group.layout)
            return self._collect(group, strands.pack(others, recipe.rate, oligos))
        if self.model:
            return self._collect(group, self.model.pack(group.photos, self.keeper, recipe.loss))

        def exact_entry(photo: Photo) -> Entry:
            files = read_all([photo.source])
            return exact.cheapest(files, group.layout, recipe.loss)[0]

        packer = layered.Packer(
            group.photos, self.keeper, others, group.layout, recipe.loss, exact_entry
        )
        if oligos is not None:  # The tier is paid for, so the photos fill it.
            best = self._collect(group, packer.pack(None, None, oligos))
            if all(photo.psnr >= (recipe.psnr or 0) for photo in best):
                return best
        return self._collect(group, packer.pack(recipe.rate, recipe.psnr, oligos))

    def _collect(self, group: Group, packing: Iterable[Packed]) -> list[Packed]:
        """Each photo's last form. Its pixels are shown, and are not held."""
        last = {}
        for form in packing:
            last[form.number] = form._replace(decoded=None)
            if self.show:
                photo = group.photos[form.number]
                self.show(photo, form.decoded or read_picture(photo.source.path))
        return [last[number] for number in sorted(last)]


def _oligos(group: Group, kept: exact.Exact) -> int:
    return plan(kept.entries + kept.stand_ins, group.layout).oligos


def _verify(pool: Pool, entries: Sequence[Entry]) -> None:
    """DNA cannot be rewritten, so the oligos take the way back that their reads will."""
    decoded = decode((trim(batch, pool.primers).inserts for batch in pool.batches()), noisy=False)
    back = [part.data for found in decoded.pools for entry in found.entries for part in entry.parts]
    if not decoded.pools or back != [part.data for entry in entries for part in entry.parts]:
        raise InputError("the pool did not read back, so it was not written; try other primers")
