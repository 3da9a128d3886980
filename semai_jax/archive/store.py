"""Files -> an order for a vendor."""

import contextlib
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from semai_jax.archive import direct
from semai_jax.archive.contents import bits_per_nucleotide, stored_files
from semai_jax.archive.filling import Filled, Filler
from semai_jax.archive.groups import (
    Group,
    StoredGroup,
    make_groups,
    primer_table_path,
    write_primer_table,
)
from semai_jax.archive.packing import Recipe, preview_paths, sort_files
from semai_jax.archive.patterns import Patterns
from semai_jax.archive.photos import Keeper, Photo, find_masks
from semai_jax.archive.sources import Selection
from semai_jax.archive.store_report import StoreReport
from semai_jax.defaults import DEFAULT_LOSS, DEFAULT_OLIGO_LENGTH
from semai_jax.errors import InputError, naming, require
from semai_jax.files import PathLike, Paths, is_stdout, lies_in, output_file, refuse_overwrite
from semai_jax.images.io import Picture, to_png
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.primers import PrimersLike, pair_number
from semai_jax.pool.writing.order_files import order_format
from semai_jax.pool.writing.plan import MAX_OLIGOS

_log = logging.getLogger(__name__)


def store(
    files: Paths,
    out: PathLike,
    *,
    codec: PathLike | None = None,
    rate: float | None = None,
    psnr: float | None = None,
    keep: str = "all",
    exact: Patterns = (),
    exclude: Patterns = (),
    mask: PathLike | None = None,
    preview: PathLike | None = None,
    loss: float = DEFAULT_LOSS,
    oligos: int | None = None,
    oligo_length: int | None = None,
    vendor: str | None = None,
    note: str = "",
    primers: PrimersLike = None,
    separate: bool = False,
    first_pair: int | None = None,
    force: bool = False,
) -> StoreReport:
    """Writes files into a pool of oligos, and reads it back before it reports success.

    Every file returns bit for bit, unless `rate`, `psnr`, `keep` or a picture codec allows loss.

    Args:
      files: files, or folders of them.
      out: FASTA; a name,sequence table if it ends in .csv or .tsv; or the vendor's kind of file.
      codec: "layered", the lossy photo codec; "direct", whose pictures fade as strands are lost;
        "semai", the paper's shipped codec; a trained codec's work directory; or "raw", for exact
        files with no compression and no previews.
      rate: the most nucleotides per pixel for the photos together.
      psnr: instead of a rate, the quality in dB that each photo must reach.
      keep: "all"; "focus", with a coarse background; or "subject", with none.
      exact: names, folders or globs of files that stay exact where loss is allowed.
      exclude: likewise, of files to leave out.
      mask: the subject's mask, or a folder of them. By default, SAM and ASI find the subject.
      preview: a PNG file for the lossy copy that will come back, or a folder for several.
      loss: the share of oligos that may be lost at random, with every file still returning.
      oligos: the size of the order. Lossy photos fill it, whatever the rate, or else parity does.
      oligo_length: in nucleotides, with the primers. By default 280, or the vendor's limit.
      vendor: whose upload file to write.
      note: a text that the pool carries.
      primers: "LEFT,RIGHT" or a pair, both as they appear on the written strand.
      separate: make each of `files` a pool with its own primers, so that PCR can select it.
      first_pair: the first of the shipped primer pairs that `separate` uses; 1 by default.
      force: overwrite the outputs.
    """
    recipe = Recipe(None if codec is None else os.fspath(codec), rate, psnr, keep, loss)
    recipe.check(mask=mask, preview=preview)
    require(oligos is None or 0 < oligos <= MAX_OLIGOS, f"--oligos must be 1 to {MAX_OLIGOS:,}")
    form = order_format(out, vendor)
    if oligo_length is None:
        oligo_length = min(DEFAULT_OLIGO_LENGTH, form.longest or DEFAULT_OLIGO_LENGTH)
    form.check_length(oligo_length)
    excluded = Selection("--exclude", exclude)
    groups = make_groups(
        files,
        excluded,
        oligo_length=oligo_length,
        note=note,
        primers=primers,
        separate=separate,
        first_pair=first_pair,
    )
    excluded.warn_of_unused()
    if excluded.picked:
        _log.info("files and folders that --exclude leaves out: %d", excluded.picked)
    inputs = [source.path for group in groups for source in group.exact]
    tables = [primer_table_path(out)] if separate and _is_file_name(out) else []
    refuse_overwrite(out, *tables, force=force, inputs=inputs)  # Sorting reads every picture.

    model = recipe.load_model()
    groups = list(_with_photos(groups, recipe, Selection("--exact", exact)))
    photos = [photo for group in groups for photo in group.photos]
    require(recipe.allows_loss or not mask, "--mask goes with --keep focus or --keep subject")
    if not photos and (mask or (recipe.codec and recipe.allows_loss)):
        option, names = "--mask" if mask else "--codec", ", ".join(g.name for g in groups[:3])
        raise InputError(f"there is no picture for {option} in {names}")
    masks = find_masks(photos, mask) if mask else {}
    previews = preview_paths(preview, photos) if preview else []
    refuse_overwrite(out, *previews, force=force, inputs=[*inputs, *masks.values()])
    clash = any(lies_in(path, out) for path in previews)
    require(not clash, f"{out} is named for both the pool and the preview")

    with contextlib.ExitStack() as outputs:  # The others appear only if the order does.

        def staged(path: PathLike) -> Path:
            return outputs.enter_context(output_file(path, force=force))

        looks = {p: (path, staged(path)) for p, path in zip(photos, previews, strict=False)}
        staged_tables, order = list(map(staged, tables)), staged(out)  # It is the first to move.

        def show(photo: Photo, picture: Picture) -> None:
            with naming(looks[photo][0]):
                looks[photo][1].write_bytes(to_png(picture))

        filler = Filler(recipe, Keeper(keep, masks), model, show if previews else None)
        filled = filler.fill(groups, oligos)
        form.write([each.pool for each in filled], order)
        for path in staged_tables:
            write_primer_table(list(map(_stored_group, filled)), path)
        beside = Path("pool" if is_stdout(out) else out)
        needs_copy = model and photos and model.hash not in direct.SHIPPED
        decoder = model.freeze(beside) if model and needs_copy else None
    return _report(filled, Path(out), next(iter(tables), None), decoder)


def _is_file_name(out: PathLike) -> bool:
    return not is_stdout(out) and (Path(out).is_file() or not Path(out).exists())


def _with_photos(groups: Sequence[Group], recipe: Recipe, exact: Selection) -> Iterator[Group]:
    for group in groups:
        photos, others = sort_files(group.exact, recipe, exact)
        yield group._replace(exact=others, photos=photos)
    exact.warn_of_unused()


def _stored_group(filled: Filled) -> StoredGroup:
    pool = filled.pool
    forward, reverse = pool.primers.as_ordered
    return StoredGroup(
        name=filled.group.name,
        pool=pool_name(pool.identity),
        oligos=len(pool.oligos),
        pair=pair_number(pool.primers),
        primers=str(pool.primers),
        forward_primer=forward,
        reverse_primer=reverse,
    )


def _report(
    filled: Sequence[Filled], out: Path, primer_table: Path | None, decoder: Path | None
) -> StoreReport:
    groups, layout = list(map(_stored_group, filled)), filled[0].group.layout
    files = [f for each in filled for f in stored_files(each.pool.identity, each.pool.description)]
    scores = [score for each in filled for score in each.scores]
    oligos = sum(group.oligos for group in groups)
    nucleotides = oligos * layout.insert_length
    pixels = sum(photo.pixels for each in filled for photo in each.group.photos)
    lossy_oligos = sum(each.lossy_oligos or len(each.pool.oligos) for each in filled)
    return StoreReport(
        out=out,
        pool=groups[0].pool,
        files=files,
        oligos=oligos,
        oligo_length=layout.oligo_length,
        nucleotides=nucleotides,
        nucleotides_with_primers=oligos * layout.oligo_length,
        bits_per_nucleotide=bits_per_nucleotide(files, nucleotides),
        primers=groups[0].primers,
        groups=groups,
        primer_table=primer_table,
        note=layout.label.note,
        photos=scores,
        rate=sum(each.for_photos for each in filled) / pixels if pixels else None,
        psnr=fmean(score.psnr for score in scores) if scores else None,
        ssim=fmean(score.ssim for score in scores) if scores else None,
        worst_psnr=min((score.psnr for score in scores), default=None),
        lossy_oligos=lossy_oligos if lossy_oligos < 0.9 * oligos else None,
        decoder=decoder,
    )
