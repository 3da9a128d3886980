"""What `store` says that it wrote."""

import collections
import dataclasses
from pathlib import Path

from semai_jax.archive import direct
from semai_jax.archive.contents import StoredFile, table
from semai_jax.archive.groups import StoredGroup
from semai_jax.archive.photos import StoredPhoto
from semai_jax.defaults import DEFAULT_RATE


@dataclasses.dataclass(frozen=True)
class StoreReport:
    out: Path
    pool: str  # This and `primers` are the first group's.
    files: list[StoredFile]
    oligos: int
    oligo_length: int
    nucleotides: int  # Between the primers.
    nucleotides_with_primers: int
    bits_per_nucleotide: float  # Of the bytes in the pool, after the codecs.
    primers: str
    groups: list[StoredGroup]  # One for each pool of the order.
    primer_table: Path | None
    note: str
    photos: list[StoredPhoto]  # The files that are lossy copies.
    rate: float | None  # The nucleotides per pixel of the pictures that loss was allowed for.
    psnr: float | None  # The means of the lossy copies.
    ssim: float | None
    worst_psnr: float | None
    lossy_oligos: int | None  # If pictures dominate an exact pool, about what `--rate 0.25` takes.
    decoder: Path | None  # The frozen copy of a trained codec.

    def __str__(self) -> str:
        sections = [table(self.files), self._loss(), self._order()]
        if self.decoder:
            sections.append(f"Keep {self.decoder} with the pool: it is what opens the photos.")
        return "\n\n".join(sections)

    def _loss(self) -> str:
        if not self.photos:
            lines = ["Every file will return bit for bit."]
            if self.lossy_oligos:
                lines.append(
                    f"With --rate {DEFAULT_RATE}, lossy copies of the pictures would take about "
                    f"{self.lossy_oligos:,} oligos instead."
                )
            return "\n".join(lines)
        lines = [
            f"At {self.rate:.4g} nucleotides per pixel, these will return as lossy copies:",
            *map(str, self.photos),
        ]
        if any(file.codec == direct.NAME for file in self.files):
            lines.append(
                "That is with every strand read well: no code protects a direct picture, and it "
                "fades as strands are lost.\nOrder every line. The description's are repeated, so "
                "that single noisy reads can open it."
            )
        if len(self.photos) > 1:
            worst = min(self.photos, key=lambda photo: photo.psnr)
            lines.append(f"Worst: {worst.name}, PSNR {worst.psnr:.2f} dB")
        if left_out := collections.Counter(what for p in self.photos for what in p.left_out):
            counts = ", ".join(f"{what} ({count})" for what, count in left_out.most_common())
            lines.append(f"Left out of the copies: {counts}. --exact keeps a file whole.")
        if len(self.files) > len(self.photos):
            lines.append("The other files will return bit for bit, with any location in them.")
        return "\n".join(lines)

    def _order(self) -> str:
        lines = [
            f"Wrote {self.oligos:,} oligos of {self.oligo_length} nt to {self.out}: "
            f"{self.nucleotides:,} nt between the primers, "
            f"at {self.bits_per_nucleotide:.3f} bits each."
        ]
        first, last = self.groups[0], self.groups[-1]
        if len(self.groups) == 1:
            lines += [
                f"Primers on the written strand: {first.primers}",
                f"To order for PCR, 5' to 3': forward {first.forward_primer}, "
                f"reverse {first.reverse_primer}",
            ]
        else:
            lines.append("The primers to order for PCR, 5' to 3':")
            lines.append(f"Pair  {'Forward':22}{'Reverse':22}{'Oligos':>9}  Group")
            lines += [
                f"{g.pair:4}  {g.forward_primer:22}{g.reverse_primer:22}{g.oligos:9,}  {g.name}"
                for g in self.groups
            ]
        if self.primer_table:
            lines.append(
                f"{self.primer_table} lists the primers. A later order for the same tube needs "
                f"pairs after number {last.pair} (--first-pair)."
            )
        return "\n".join(lines)
