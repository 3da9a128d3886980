"""Web pages that are one file: no script, and nothing fetched.

Every plain string is escaped, so a name from a user's file stays text. Only `Html` is markup.
"""

import html
import re
from collections.abc import Iterable, Sequence

# The browser enforces what the module promises.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# Control codes, marks that reverse the text after them, and a file name's undecodable bytes.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLE = """
body { margin: 0 auto; max-width: 64rem; padding: 1rem 1rem 3rem; color: #1c2530; background: #fff;
  font: 16px/1.5 system-ui, "Segoe UI", Helvetica, Arial, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; line-height: 1.25; margin: .75rem 0; }
h2 { font-size: 1.1rem; margin: 1.75rem 0 .35rem; }
p { margin: .4rem 0; }
ul { margin: .4rem 0; padding-left: 1.1rem; }
li { margin-bottom: .3rem; }
small, figcaption { color: #55616e; font-size: .875rem; }
code, pre { font: .85rem/1.5 ui-monospace, Menlo, Consolas, monospace; }
pre { white-space: pre-wrap; background: #f4f6f8; padding: .75rem; border-radius: 6px; }
table { border-collapse: collapse; margin: .5rem 0; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .3rem 1.25rem .3rem 0;
  border-bottom: 1px solid #dfe4e9; }
th { font-weight: 600; overflow-wrap: normal; }
figure { margin: 0; }
svg { display: block; width: 100%; max-width: 34rem; height: auto; }
summary { cursor: pointer; }
.scroll { overflow-x: auto; }
.scroll td { overflow-wrap: normal; }
.grid { display: grid; gap: 0 2.5rem;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 22rem), 1fr)); }
.good, .fair, .poor { border-left: 6px solid; border-radius: 6px; padding: .6rem 1rem;
  margin: 1rem 0; }
.good { border-color: #1a7f4b; background: #ecf7f0; }
.fair { border-color: #c98500; background: #fdf6e5; }
.poor { border-color: #c0392b; background: #fcefed; }
.good h2, .fair h2, .poor h2 { margin-top: .3rem; font-size: 1.25rem; }
.tiles { display: grid; gap: .6rem; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); }
.tiles div { background: #f4f6f8; border-radius: 6px; padding: .55rem .75rem; }
.tiles b { display: block; font-size: 1.3rem; }
.names { columns: 14rem; list-style: none; padding: 0; font-size: .875rem; }
.names li { margin: 0; break-inside: avoid; }
@media (max-width: 30rem) { table { font-size: .85rem; } th, td { padding-right: .6rem; } }
@media print { section, tr { break-inside: avoid; } }
"""


class Html(str):
    """Markup that is already safe."""


def escaped(*parts: object) -> Html:
    """Joins markup as it is, and anything else as text."""
    return Html("".join(part if isinstance(part, Html) else _text(part) for part in parts))


def _text(value: object) -> str:
    return html.escape(_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", str(value)))


def tag(name: str, *content: object, style: str = "") -> Html:
    """An element. Its `style` is a class: good, fair or poor for a verdict, grid, tiles, names."""
    opening = f'{name} class="{_text(style)}"' if style else name
    return Html(f"<{opening}>{escaped(*content)}</{name}>")


def table(rows: Iterable[Sequence[object]], heading: Sequence[object] = ()) -> Html:
    """On a narrow screen it scrolls by itself."""
    lines = [tag("tr", *(tag("th", cell) for cell in heading))] if heading else []
    lines += [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("div", tag("table", *lines), style="scroll")


def page(title: str, *body: object) -> str:
    """A whole document, which opens with its title. Write it as UTF-8."""
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"{tag('title', title)}\n<style>{_STYLE}</style></head>\n"
        f"{tag('body', tag('h1', title), *body)}</html>\n"
    )
