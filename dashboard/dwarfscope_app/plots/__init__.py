"""HoloViews objects from xarray objects. They need no dashboard: a notebook shows them."""

from dwarfscope_app.plots.atmosphere import abundances, temperature_structure
from dwarfscope_app.plots.checks import coverage, lc2st, losses
from dwarfscope_app.plots.forest import importance, real_versus_predicted
from dwarfscope_app.plots.overlays import corner
from dwarfscope_app.plots.physics import spectral_type, tracks
from dwarfscope_app.plots.ranking import gains
from dwarfscope_app.plots.render import to_bokeh, to_matplotlib
from dwarfscope_app.plots.spectra import fit_spectrum, spectrum

__all__ = [
    "abundances",
    "corner",
    "coverage",
    "fit_spectrum",
    "gains",
    "importance",
    "lc2st",
    "losses",
    "real_versus_predicted",
    "spectral_type",
    "spectrum",
    "temperature_structure",
    "to_bokeh",
    "to_matplotlib",
    "tracks",
]
