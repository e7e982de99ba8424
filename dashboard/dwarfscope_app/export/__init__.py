"""What people take away from a fit: tables, figures, a report, commands and references."""

from collections.abc import Callable
from functools import partial

import xarray as xr

from dwarfscope.errors import unknown
from dwarfscope.results import fit_bytes
from dwarfscope_app.export import bibtex, figures, repeat, report, tables

PRODUCTS: dict[str, Callable[[xr.DataTree], str | bytes]] = {
    "fit.nc": fit_bytes,
    "report.html": report.html,
    "table.csv": tables.csv_table,
    "table.tex": tables.latex_table,
    **{f"spectrum.{form}": partial(figures.spectrum, form=form) for form in ("svg", "pdf")},
    **{f"corner.{form}": partial(figures.corner, form=form) for form in ("svg", "pdf")},
    "repeat.txt": lambda fit: f"{repeat.command(fit)}\n\n{repeat.python(fit)}\n",
    "references.bib": bibtex.references,
}


def render(fit: xr.DataTree, product: str) -> bytes:
    """The file of one product, such as ``table.tex``."""
    if product not in PRODUCTS:
        raise unknown("export", product, PRODUCTS)
    content = PRODUCTS[product](fit)
    return content.encode() if isinstance(content, str) else content
