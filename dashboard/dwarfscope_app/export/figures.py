"""The page's plots as vector files."""

import io
from collections.abc import Callable
from functools import partial

import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope.report.results import leaf, retrieved_in
from dwarfscope_app import plots
from dwarfscope_app.plots.marks import Plot
from dwarfscope_app.plots.overlays import ADOPTED, overlays


def _spectrum(fit: xr.DataTree, *, best: bool = False) -> Plot:
    if "observed" not in fit.children:
        raise InputError("This fit has no spectrum or photometry to draw.")
    return plots.fit_spectrum(fit, best=best)


def _spectral_type(fit: xr.DataTree) -> Plot:
    if "spectral_type" not in fit.children:
        raise InputError("This fit has no spectral type to draw.")
    return plots.spectral_type(fit)


def _tracks(fit: xr.DataTree) -> Plot:
    if "age_gyr" not in leaf(fit, "adopted"):
        raise InputError("This fit has no adopted values, and so no place on the tracks.")
    return plots.tracks(fit)


OF_SOME_FITS: dict[str, Callable[[xr.DataTree], Plot]] = {
    "closest": partial(_spectrum, best=True),
    "adopted": lambda fit: plots.corner(fit, ADOPTED),
    "type": _spectral_type,
    "tracks": _tracks,
    "atmosphere": lambda fit: plots.fit_spectrum(retrieved_in(fit)),
    "profile": plots.temperature_structure,
    "abundances": plots.abundances,
}
PLOTS: dict[str, Callable[[xr.DataTree], Plot]] = {
    "spectrum": _spectrum,
    "corner": lambda fit: plots.corner(fit, next((each.key for each in overlays(fit)), None)),
    **OF_SOME_FITS,
}


def printed(name: str, form: str, fit: xr.DataTree) -> bytes:
    """One of the `PLOTS`, as ``svg`` or ``pdf``."""
    stream, plot = io.BytesIO(), PLOTS[name](fit)
    plots.to_matplotlib(plot).savefig(stream, format=form, metadata={"Creator": "dwarfscope"})
    return stream.getvalue()
