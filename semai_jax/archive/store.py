"""Files -> a pool that can be ordered."""

import contextlib
import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from semai_jax.archive.contents import StoredFile, stored_files, table
from semai_jax.archive.packing import PhotoOptions, pack
from semai_jax.archive.photos import StoredPhoto
from semai_jax.archive.sources import gather
from semai_jax.errors import InputError
from semai_jax.files import PathLike, Paths, output_file
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.primers import PrimersLike, primers_or_default
from semai_jax.pool.trim import trim
from semai_jax.pool.writing.encode import Pool, encode
from semai_jax.pool.writing.order_files import write_oligos
from semai_jax.pool.writing.plan import (
    DEFAULT_LOSS,
    DEFAULT_OLIGO_LENGTH,
    Entry,
    Layout,
    check_loss,
)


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
            sections.append(f"Keep {self.decoder}: `retrieve --codec` needs it to open the photos.")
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
    options = PhotoOptions(rate, psnr, keep, mask, preview)
    codec = None if codec is None else os.fspath(codec)
    options.check(codec)
    check_loss(loss)
    sources = gather(files)

    with contextlib.ExitStack() as outputs:
        scratch = outputs.enter_context(output_file(out, force=force))
        packed = pack(sources, codec, options, layout, loss, out, outputs, force)
        pool = encode(packed.entries, layout)
        _verify(pool, packed.entries)
        write_oligos(pool, scratch)
        decoder = packed.model.freeze(Path(out)) if packed.model else None

    stored = stored_files(pool.identity, pool.description)
    nucleotides = len(pool.oligos) * layout.insert_length
    return StoreReport(
        Path(out),
        pool_name(pool.identity),
        stored,
        len(pool.oligos),
        oligo_length,
        nucleotides,
        pool.oligos.size,
        8 * sum(file.bytes for file in stored) / nucleotides,
        str(layout.primers),
        packed.photos,
        packed.rate,
        fmean(photo.psnr for photo in packed.photos) if packed.photos else None,
        fmean(photo.ssim for photo in packed.photos) if packed.photos else None,
        decoder,
    )


def _verify(pool: Pool, entries: Sequence[Entry]) -> None:
    """DNA cannot be rewritten, so the oligos take the way back that their reads will."""
    decoded = decode((trim(batch, pool.primers).inserts for batch in pool.batches()), noisy=False)
    back = [part.data for found in decoded.pools for entry in found.entries for part in entry.parts]
    if back != [part.data for entry in entries for part in entry.parts]:
        raise InputError("the pool did not read back, so it was not written; try other primers")
