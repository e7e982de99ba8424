"""What a forest's posterior becomes when a range of wavelengths is left out."""

from dataclasses import replace

import xarray as xr

from dwarfscope._util.constants import Span
from dwarfscope._util.progress import Steps
from dwarfscope.fitting.pipeline import fit_steps
from dwarfscope.report import results


def without_range(fit: xr.DataTree, span: Span) -> Steps[xr.DataTree]:
    """The same object fitted again on its grids, by new forests that never see a range in µm."""
    settings = results.settings_for_grids(fit)
    exclude = (*settings.exclude, span)
    settings = replace(settings, exclude=exclude, methods=("rfr",), binary=False, separate=False)
    return fit_steps(results.spectra_of(fit), settings, interim=False)
