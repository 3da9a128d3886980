"""Plots for a page, as SVG that can be read on a telephone."""

import io
import re
import zlib
from collections.abc import Callable

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from semai_jax.pages import Html, escaped

# Okabe and Ito's colours, which people with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#8b96a1"

_STYLE = {
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "semai",  # The same plot gives the same bytes.
    "text.parse_math": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def plot(about: str, draw: Callable[[Axes], object], height: float = 2.9) -> Html:
    """Calls `draw` on new axes. `about` is what a screen reader says, and `height` is in inches."""
    text = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(4.4, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(text, format="svg", metadata=_NO_METADATA)
    drawing = text.getvalue().partition("<svg")[2]
    # Within HTML the namespaces are implied, and ids must differ from those of the other plots.
    drawing = re.sub(r' xmlns(:\w+)?="[^"]*"', "", drawing)
    drawing = re.sub(r'( id="|href="#|url\(#)', rf"\1p{zlib.crc32(about.encode()):x}", drawing)
    drawing = re.sub(r"font-family: [^\"]*?sans-serif", "font-family: inherit", drawing)
    return Html(f'<svg role="img" aria-label="{escaped(about)}"{drawing}')
