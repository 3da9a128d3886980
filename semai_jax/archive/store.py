"""Files -> a pool that can be ordered."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from semai_jax.archive import layered, learned, raw
from semai_jax.archive.contents import StoredFile, stored_files, table
from semai_jax.archive.packing import check_options, is_trained, preview_paths, sort_files
from semai_jax.archive.photos import Keeper, Packed, StoredPhoto, find_masks
from semai_jax.archive.sources import gather
from semai_jax.defaults import DEFAULT_LOSS, DEFAULT_OLIGO_LENGTH
from semai_jax.errors import InputError, naming, require
from semai_jax.files import PathLike, Paths, is_stdout, lies_in, output_file, refuse_overwrite
from semai_jax.images.io import to_png
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.primers import PrimersLike, primers_or_default
from semai_jax.pool.trim import trim
from semai_jax.pool.writing.encode import Pool, encode
from semai_jax.pool.writing.order_files import write_oligos
from semai_jax.pool.writing.plan import Entry, Layout, added_nucleotides, check_loss


@dataclasses.dataclass(frozen=True)
class StoreReport:
    out: Path
    pool: str
    files: list[StoredFile]
    oligos: int
    oligo_length: int
    nucleotides: int  # Between the primers.
    nucleotides_with_primers: int
    bits_per_nucleotide: float
    primers: str
    photos: list[StoredPhoto]  # The files whose codec is lossy.
    rate: float | None  # Their nucleotides per pixel, and their mean scores.
    psnr: float | None
    ssim: float | None
    decoder: Path | None  # The frozen copy of a trained codec.

    def __str__(self) -> str:
        sections = [table(self.files)]
        if self.photos:
            lines = [
                "The photo codec is lossy; --codec raw keeps files exactly. "
                f"At {self.rate:.4g} nucleotides per pixel, this will come back:",
                *map(str, self.photos),
            ]
            if len(self.photos) > 1:
                lines.append(f"Mean: PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.4f}")
            sections.append("\n".join(lines))
        sections.append(
            f"Wrote {self.oligos:,} oligos of {self.oligo_length} nt to {self.out}: "
            f"{self.nucleotides:,} nt between the primers, "
            f"at {self.bits_per_nucleotide:.3f} bits each.\n"
            f"Primers: {self.primers}"
        )
        if self.decoder:
            sections.append(f"Keep {self.decoder} with the pool: it is what opens the photos.")
        return "\n\n".join(sections)


def store(
    files: Paths,
    out: PathLike,
    *,
    codec: PathLike | None = None,
    rate: float | None = None,
    psnr: float | None = None,
    keep: str = "all",
    mask: PathLike | None = None,
    preview: PathLike | None = None,
    loss: float = DEFAULT_LOSS,
    oligo_length: int = DEFAULT_OLIGO_LENGTH,
    primers: PrimersLike = None,
    force: bool = False,
) -> StoreReport:
    """Writes files into one pool of oligos, and reads it back before it reports success.

    Args:
      files: files, or folders of them.
      out: FASTA, or a vendor's name,sequence table if it ends in .csv or .tsv.
      codec: "layered", the lossy photo codec; "raw", bit for bit; "semai", the shipped trained
        codec; or a trained codec's work directory. By default, "layered" for the pictures that it
        can hold and "raw" for the rest.
      rate: the most nucleotides per pixel for the photos together; 0.25 by default.
      psnr: instead of a rate, the quality in dB that each photo must reach.
      keep: "all"; "focus", with a coarse background; or "subject", with none.
      mask: the subject's mask, or a folder of them. By default, SAM and ASI find the subject.
      preview: a PNG file for the picture that will come back, or a folder for several.
      loss: the share of oligos that may be lost at random, with every file still returning.
      oligo_length: in nucleotides, with the primers.
      primers: "LEFT,RIGHT" or a pair, both as they appear on the written strand.
      force: overwrite `out` and `preview`.
    """
    layout = Layout(oligo_length, primers_or_default(primers))
    codec = None if codec is None else os.fspath(codec)
    check_options(codec, rate=rate, psnr=psnr, keep=keep, mask=mask, preview=preview)
    check_loss(loss)
    sources = gather(files)
    inputs = [source.path for source in sources]
    refuse_overwrite(out, force=force, inputs=inputs)  # Sorting reads every picture, which is slow.

    model = learned.Model(codec) if is_trained(codec) else None
    photos, others = sort_files(sources, codec, keep)
    masks = find_masks(photos, mask) if mask and photos else {}
    previews = preview_paths(preview, photos) if preview else []
    refuse_overwrite(out, *previews, force=force, inputs=[*inputs, *masks.values()])
    clash = any(lies_in(path, out) for path in previews)
    require(not clash, f"{out} is named for both the pool and the preview")

    exact, keeper = raw.pack(others, loss), Keeper(keep, masks)
    packing: Iterable[Packed] = []
    if photos and model:
        packing = model.pack(photos, keeper, loss)
    elif photos:
        packing = layered.Packer(photos, keeper, exact, layout, loss).pack(rate, psnr)

    with contextlib.ExitStack() as outputs:  # The previews appear only if the pool does.
        staged = [outputs.enter_context(output_file(path, force=force)) for path in previews]
        order = outputs.enter_context(output_file(out, force=force))  # So it is the first to move.
        lossy, scores = _collect(packing, previews, staged)
        pool = encode(exact + lossy, layout)
        _verify(pool, exact + lossy)
        write_oligos(pool, order)
        decoder = model.freeze(Path("pool" if is_stdout(out) else out)) if model and lossy else None

    stored = stored_files(pool.identity, pool.description)
    nucleotides = len(pool.oligos) * layout.insert_length
    for_photos = added_nucleotides(lossy, exact, layout) if photos else 0
    return StoreReport(
        out=Path(out),
        pool=pool_name(pool.identity),
        files=stored,
        oligos=len(pool.oligos),
        oligo_length=oligo_length,
        nucleotides=nucleotides,
        nucleotides_with_primers=pool.oligos.size,
        bits_per_nucleotide=8 * sum(file.bytes for file in stored) / nucleotides,
        primers=str(layout.primers),
        photos=scores,
        rate=for_photos / sum(photo.pixels for photo in photos) if photos else None,
        psnr=fmean(score.psnr for score in scores) if photos else None,
        ssim=fmean(score.ssim for score in scores) if photos else None,
        decoder=decoder,
    )


def _collect(
    packing: Iterable[Packed], previews: Sequence[Path], staged: Sequence[Path]
) -> tuple[list[Entry], list[StoredPhoto]]:
    """Each photo's last entry and score. Its pixels go to its preview, and are not held."""
    entries, scores = {}, {}
    for number, entry, score, decoded in packing:
        entries[number], scores[number] = entry, score
        if previews:
            with naming(previews[number]):
                staged[number].write_bytes(to_png(decoded))
    return [entries[n] for n in sorted(entries)], [scores[n] for n in sorted(scores)]


def _verify(pool: Pool, entries: Sequence[Entry]) -> None:
    """DNA cannot be rewritten, so the oligos take the way back that their reads will."""
    decoded = decode((trim(batch, pool.primers).inserts for batch in pool.batches()), noisy=False)
    back = [part.data for found in decoded.pools for entry in found.entries for part in entry.parts]
    if back != [part.data for entry in entries for part in entry.parts]:
        raise InputError("the pool did not read back, so it was not written; try other primers")
