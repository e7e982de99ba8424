"""An object's Teff before it is fitted, which is enough to choose grids by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array, Span
from dwarfscope.classification.kinds import Identity
from dwarfscope.classification.relations import teff_of
from dwarfscope.grids.choose import shared_span
from dwarfscope.grids.subset import read_rows
from dwarfscope.models.bins import Bins
from dwarfscope.models.matching import covered
from dwarfscope.spectra.observation import Observation, Part
from dwarfscope.spectra.scaling import SCALING_FLOOR, misfit, scaled_to

_T0 = 19.5  # the earliest type that rounds to it
_BY_TYPE = 0.1  # beside the relation's scatter: how far grids and types disagree, in ln Teff
_MODELS = 400  # of each grid


class Guess(NamedTuple):
    """The likeliest Teff in K, NaN if there is none."""

    teff: float = np.nan
    is_cloudy: bool = False  # as an L dwarf is, unless it is metal-poor
    error: float = 0.0  # in ln Teff, if it is known

    def within(self, limits: Span | None) -> "Guess":
        """What is left of it under the user's limits, which win."""
        if limits is None or limits[0] <= self.teff <= limits[1]:
            return self
        return Guess(float(np.clip(self.teff, *limits)))


def by_type(identity: Identity) -> Guess:
    """From the relation for the object's kind."""
    teff, scatter = teff_of(identity)
    if identity.kind == "subdwarf":
        return Guess(teff)
    return Guess(teff, identity.number < _T0, float(np.hypot(scatter / teff, _BY_TYPE)))


def _misfits(bins: Bins, grid: xr.Dataset) -> tuple[Array, Array]:
    """The Teff of some of a grid's models, and how far each misses the data's shape."""
    rows = np.arange(0, grid.sizes["model"], grid.sizes["model"] // _MODELS + 1)
    operator = bins.operator(grid["wavelength"].values, grid["resolving_power"].values)
    models = (operator @ read_rows(grid, rows).T.astype(float)).T + 1e-300
    models /= models.max(axis=1, keepdims=True)
    weight = 1 / (bins.variance + SCALING_FLOOR**2)
    for group in np.unique(bins.group):
        own = bins.group == group
        models[:, own] = scaled_to(bins.flux[own], models[:, own] + 1e-30, weight[own])
    found = misfit(bins.flux, np.sqrt(bins.variance), models, np.ones(len(weight)))
    return grid["teff"].values[rows], found


def by_models(parts: Sequence[Part], grids: Sequence[xr.Dataset]) -> Guess:
    """From the models that come nearest the data, over the wavelengths that the grids share."""
    grids = [grid for grid in grids if "teff" in grid.variables]
    if not grids:
        return Guess()
    span = shared_span(grids)
    shared = (covered(part, span) for part in parts)
    shared_parts = [part for part in shared if part and len(part.detections.flux)]
    if not any(part.has_signal for part in shared_parts):
        return Guess()
    bins = Bins(Observation([part.detections for part in shared_parts]))
    teff, found = np.hstack([_misfits(bins, grid) for grid in grids])
    return Guess(float(teff[found.argmin()]))
