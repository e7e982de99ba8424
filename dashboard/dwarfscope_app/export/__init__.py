"""What people take away from a fit: tables, figures, a report, commands and references."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import file_digest
from pathlib import Path

import xarray as xr

from dwarfscope._util.errors import unknown
from dwarfscope._util.storage import atomic, check_replaceable, home
from dwarfscope.report.results import check_finished
from dwarfscope.saved.fitfile import fit_bytes, is_fit_file
from dwarfscope_app.export import bibtex, figures, latex, repeat, report, tables

PRODUCTS: dict[str, Callable[[xr.DataTree], str | bytes]] = {
    "fit.nc": fit_bytes,
    "report.html": report.html,
    "table.csv": tables.csv_table,
    "table.tex": latex.of_fit,
    **{
        f"{name}.{form}": partial(figures.printed, name, form)
        for name in figures.PLOTS
        for form in ("svg", "pdf")
    },
    "repeat.txt": lambda fit: f"{repeat.command(fit)}\n\n{repeat.python(fit)}\n",
    "references.bib": bibtex.references,
}
OF_ANY_FIT = [name for name in PRODUCTS if Path(name).stem not in figures.OF_SOME_FITS]


def render(fit: xr.DataTree, product: str) -> bytes:
    """The file of one product, such as ``table.tex``."""
    if product not in PRODUCTS:
        raise unknown("export", product, PRODUCTS)
    check_finished(fit)
    content = PRODUCTS[product](fit)
    return content.encode() if isinstance(content, str) else content


def _receipt(path: Path, product: str) -> Path:
    """The empty file whose existence shows that dwarfscope exported exactly this content."""
    with path.open("rb") as file:
        return home() / "exported" / f"{file_digest(file, 'sha256').hexdigest()[:32]}-{product}"


def save(fit: xr.DataTree, product: str, path: Path) -> None:
    """Write a product. It replaces only an earlier one of its kind that nobody has edited."""
    content = render(fit, product)

    def is_unedited(path: Path) -> bool:
        if product == "fit.nc":
            return is_fit_file(path)
        is_same = path.stat().st_size == len(content) and path.read_bytes() == content
        return is_same or _receipt(path, product).exists()

    check_replaceable(path, is_unedited, f"a {product} as dwarfscope wrote it, without edits")
    with atomic(path) as scratch:
        scratch.write_bytes(content)
    with suppress(OSError):  # without a receipt, the file is only never replaced
        (receipt := _receipt(path, product)).parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
