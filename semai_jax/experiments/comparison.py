"""Several codecs side by side, against their rate, the errors, or the strands that are lost."""

import dataclasses
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

lazy from matplotlib.figure import Figure

from semai_jax.experiments.routes import Conditions, NoPoolError, Route, about_picture
from semai_jax.experiments.scoring import shown
from semai_jax.experiments.systems import System
from semai_jax.images.io import Pixels
from semai_jax.images.quality import psnr, ssim
from semai_jax.progress import progress_bar

logger = logging.getLogger(__name__)


class Axis(NamedTuple):
    title: str
    values: tuple[float, ...]  # By default.
    setting: str = ""  # Of the conditions.


AXES = {
    "rate": Axis("Nucleotides per pixel", (0.0625, 0.125, 0.25, 0.375, 0.5)),
    "errors": Axis("Errors a base", (0, 0.01, 0.02, 0.04, 0.08, 0.12), "error_rate"),
    "loss": Axis("Share of strands lost", (0, 0.05, 0.15, 0.3, 0.45, 0.6), "dropout"),
}


@dataclasses.dataclass(frozen=True)
class Point:
    value: float  # On the axis, as it was asked for.
    rate: float  # Nucleotides per pixel, as they were spent.
    psnr: float
    ssim: float
    lost: int  # Pictures that did not come back, and are scored as plain grey.


@dataclasses.dataclass(frozen=True)
class Comparison:
    against: str
    pictures: int
    curves: dict[str, list[Point]]  # By the model's name.
    plot: Path | None

    def __str__(self) -> str:
        heading = ["Model", self.against.capitalize(), "Rate spent", "PSNR (dB)", "SSIM", "Lost"]
        rows = [heading] + [
            [name, f"{p.value:g}", f"{p.rate:.4f}", f"{p.psnr:.2f}", f"{p.ssim:.4f}", str(p.lost)]
            for name, points in self.curves.items()
            for p in points
        ]
        first = max(len(row[0]) for row in rows)
        lines = [row[0].ljust(first) + "".join(cell.rjust(12) for cell in row[1:]) for row in rows]
        lines.append(f"\nMeans over {self.pictures} pictures. A lost one is scored as plain grey.")
        return "\n".join(lines + ([f"The plot is {self.plot}"] if self.plot else []))


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Every system gets the same pictures at full size, and meets the same channel."""

    paths: Sequence[Path]
    read: Callable[[Path], Pixels]
    against: str
    values: Sequence[float]
    rate: float  # For the systems that have none of their own, unless it is the axis.
    conditions: Conditions

    def curve(self, system: System) -> list[Point]:
        points = []
        for route, conditions in self._legs(system):
            try:
                points += self._points(system.name, route, conditions)
            except NoPoolError as error:
                logger.warning("%s is left out there, since %s", system.name, error)
        return points

    def check(self, system: System) -> None:
        """Refuses now any conditions that `curve` would meet only after slow work."""
        for route, conditions in self._legs(system):
            for each in conditions.values():
                route.channel(each)

    def _legs(self, system: System) -> Iterator[tuple[Route, dict[float, Conditions]]]:
        """Each way to write the pictures, with the conditions to read them under, by value."""
        if setting := AXES[self.against].setting:
            varied = {value: self.conditions.with_setting(setting, value) for value in self.values}
            yield system.route(self.rate, "tiles", False), varied
            return
        for rate in [system.own_rate] if system.own_rate else self.values:
            yield system.route(rate, "tiles", False), {rate: self.conditions}

    def _points(self, name: str, route: Route, conditions: dict[float, Conditions]) -> list[Point]:
        scores: dict[float, list[tuple[float, float, bool]]] = {value: [] for value in conditions}
        nucleotides = area = 0
        for number, path in enumerate(progress_bar(self.paths, name)):
            pixels = self.read(path)
            with about_picture(path):
                trip = route.send(pixels, number, list(conditions.values()))
            nucleotides += trip.nucleotides
            area += pixels[..., 0].size
            for value, decoded in zip(conditions, trip.decoded, strict=True):
                back = shown(decoded, pixels)
                scores[value].append((psnr(pixels, back), ssim(pixels, back), decoded is None))
        points = []
        for value, each in scores.items():
            psnrs, ssims, lost = zip(*each, strict=True)
            points.append(Point(value, nucleotides / area, fmean(psnrs), fmean(ssims), sum(lost)))
        return points


def draw(comparison: Comparison, path: Path) -> None:
    """Plots PSNR and SSIM, in the format of the path's extension."""
    figure = Figure((10, 3.8), layout="constrained")
    panels = figure.subplots(1, 2)
    along = "rate" if comparison.against == "rate" else "value"
    for panel, measure, title in zip(panels, ("psnr", "ssim"), ("PSNR (dB)", "SSIM"), strict=True):
        lines = [
            panel.plot(*([getattr(p, key) for p in points] for key in (along, measure)), "o-")[0]
            for points in comparison.curves.values()
        ]
        panel.set(xlabel=AXES[comparison.against].title, ylabel=title)
        panel.grid(alpha=0.3)
    names = [name.replace("$", r"\$") for name in comparison.curves]
    figure.legend(lines, names, loc="outside right upper")
    figure.savefig(path, dpi=100)
