"""An object's Teff before it is fitted, which is enough to choose grids by."""

from collections.abc import Sequence
from dataclasses import replace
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

_MODELS = 400  # of each grid
_BY_TYPE = 0.1  # beside the relation's scatter: how far grids and types disagree, in ln Teff
_AS_GOOD, _INDISTINCT = 1.5, 0.05  # times the least misfit, and a misfit, that tell nothing


class Guess(NamedTuple):
    """The likeliest Teff in K, NaN if there is none; and the range that could be."""

    teff: float = np.nan
    span: Span = (0.0, np.inf)

    def within(self, limits: Span | None) -> "Guess":
        """What is left of it under the user's limits, which win."""
        if limits is None:
            return self
        low, high = np.clip(self.span, *limits).tolist()
        return Guess(float(np.clip(self.teff, *limits)), (low, high))


def by_type(identity: Identity) -> Guess:
    """From the relation for the object's kind, over the types that the noise allows."""
    teff, scatter = teff_of(identity)
    factor, ends = np.exp(np.hypot(scatter / teff, _BY_TYPE)), [teff]
    if identity.kind == "dwarf" and not identity.is_y:
        ends += [teff_of(replace(identity, number=n))[0] for n in identity.as_field.allowed]
    return Guess(teff, (min(ends) / factor, max(ends) * factor))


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
    could = teff[found <= np.hypot(_AS_GOOD * found.min(), _INDISTINCT)]
    return Guess(float(teff[found.argmin()]), (float(could.min()), float(could.max())))
