"""Writing a page to a file."""

from pathlib import Path

from semai_jax.errors import require
from semai_jax.files import PathLike, Paths, output_file, refuse_overwrite


def check_page_path(out: PathLike, *, force: bool, inputs: Paths) -> None:
    """Call before slow work. A name with no extension may be a pipe's."""
    is_html = Path(out).suffix.lower() in ("", ".html", ".htm")
    require(is_html, f"{out} would be a web page, so its name must end in .html")
    refuse_overwrite(out, force=force, inputs=inputs)


def write_page(page: str, out: PathLike, *, force: bool) -> None:
    with output_file(out, force=force) as path:
        path.write_text(page, encoding="utf-8")
