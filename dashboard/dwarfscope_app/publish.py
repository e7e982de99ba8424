"""Figures and tables for a paper, from fits."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import xarray as xr

from dwarfscope._util.errors import unknown
from dwarfscope.report.tabulate import as_sample
from dwarfscope_app.export import bibtex, figures, latex
from dwarfscope_app.plots.render import WIDTHS, to_matplotlib

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def figure(fit: xr.DataTree, name: str = "spectrum", *, width: str | float = "column") -> "Figure":
    """One of a fit's figures, to edit and to save.

    Parameters
    ----------
    name
        ``spectrum``, ``corner``, ``type`` or ``tracks``; or of a retrieval, ``atmosphere``,
        ``profile`` or ``abundances``.
    width
        A journal's ``column`` or ``page``, or inches.
    """
    if name not in figures.PLOTS:
        raise unknown("figure", name, figures.PLOTS)
    if isinstance(width, str) and width not in WIDTHS:
        raise unknown("width", width, WIDTHS)
    inches = WIDTHS[width] if isinstance(width, str) else width
    return to_matplotlib(figures.PLOTS[name](as_sample(fit)[0]), inches)


def latex_table(fits: xr.DataTree | Iterable[xr.DataTree]) -> str:
    """A LaTeX table: of one fit, every result; of a list, a row of adopted values for each."""
    sample = as_sample(fits)
    return latex.of_fit(sample[0]) if isinstance(fits, xr.DataTree) else latex.of_sample(sample)


def references(fits: xr.DataTree | Iterable[xr.DataTree]) -> str:
    """BibTeX for the data and the methods that some fits used."""
    return bibtex.references(*as_sample(fits))
