"""The nodes of a fit that hold more than they are given: units, common scales and bands."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.constants import FLUX_UNIT, Array
from dwarfscope._util.quantities import KNOWN, Quantity, is_nuisance, quantity
from dwarfscope.spectra.observation import Part

FORMAT_VERSION = 3
_AXES = {"wavelength": "um", "pressure": "bar"}
_MARGIN = 1.005  # of a fitted end: the half pixel beyond it was fitted too
_FEW_LEFT = 0.02  # of a spectrum: its last few pixels, beyond the grids' ends


def facts(**values: Any) -> dict[str, str]:
    """Facts as one JSON attribute, in which NaN is null."""
    return {"about": json.dumps(json.loads(json.dumps(values), parse_constant=lambda _: None))}


def about(node: xr.DataTree | xr.Dataset) -> dict[str, Any]:
    """The facts stored with a node of a fit."""
    return json.loads(node.attrs["about"])


def with_units(dataset: xr.Dataset, unit: str = "", names: Sequence[str] = ()) -> xr.Dataset:
    """Give a node's axes their units, and the variables in ``names`` this one."""
    for name, own in (_AXES | dict.fromkeys(names, unit)).items():
        if name in dataset.variables:
            dataset.variables[name].attrs["units"] = own
    return dataset


def with_labels(draws: xr.Dataset, own: Mapping[str, Quantity] = KNOWN) -> xr.Dataset:
    """Give each parameter its symbol, unit and role: from ``own``, or else the usual ones."""
    for name in map(str, draws.data_vars):
        symbol, unit = own.get(name) or quantity(name)
        attrs = {"long_name": symbol, "role": "nuisance" if is_nuisance(name) else "object"}
        draws.variables[name].attrs.update(attrs | {"units": unit} if unit else attrs)
    return draws


def observed(fitted: xr.Dataset, scales: Sequence[float]) -> xr.Dataset:
    """The fitted points, with the ``factor`` that puts relative spectra on the others' scale.

    ``scales`` are those by which the best result matches each part.
    """
    known, source = about(fitted), fitted["source"].values
    calibrated = [part["calibrated"] for part in known["parts"]]
    scale = "apparent" if any(calibrated) else "relative"
    factor = scales[int(np.argmax(calibrated))] / np.array(scales)
    is_band = np.array([bool(part["bands"]) for part in known["parts"]])
    node = fitted.assign(factor=("pixel", factor[source]), is_band=("pixel", is_band[source]))
    node.attrs = facts(**known, scale="absolute" if known["absolute"] else scale)
    unit = FLUX_UNIT if any(calibrated) else "1"
    return with_units(node.set_coords("wavelength"), unit, ("flux", "error"))


def _beyond(part: Part, used: Array) -> Part:
    """What lies beyond the wavelengths that were fitted, unless that is only a few end pixels."""
    if part.bands or not len(used):
        return part.take(~np.isin(part.wavelength, used))
    left = (part.wavelength < used[0] / _MARGIN) | (part.wavelength > used[-1] * _MARGIN)
    return part.take(left & (left.mean() > _FEW_LEFT))


def unfitted(
    parts: Sequence[Part], fitted: xr.Dataset, masked: Sequence[Part] = ()
) -> xr.Dataset | None:
    """The data beyond the models, and the ``masked``, on the common scale; None if none."""
    names, pieces = [part["name"] for part in about(fitted)["parts"]], []
    for index, part in enumerate([*parts, *masked]):
        own = fitted["source"].values == (names.index(part.name) if part.name in names else -1)
        rest = part if part in masked else _beyond(part, fitted["wavelength"].values[own])
        if (own.any() or part.calibrated) and (count := len(rest.flux)):
            factor = fitted["factor"].values[own][0] if own.any() else 1.0
            limit = np.zeros(count, bool) if rest.limit is None else rest.limit
            labels = np.full(count, index), np.full(count, bool(part.bands)), limit
            pieces.append((rest.wavelength, rest.flux * factor, rest.error * factor, *labels))
    if not pieces:
        return None
    keys = "wavelength", "flux", "error", "source", "is_band", "limit"
    columns = zip(keys, zip(*pieces, strict=True), strict=True)
    node = xr.Dataset({key: ("pixel", np.concatenate(column)) for key, column in columns})
    return with_units(node.set_coords("wavelength"), fitted["flux"].attrs["units"], keys[1:3])


def prediction(curves: Mapping[str, Array], fitted: xr.Dataset) -> xr.Dataset:
    """A result's curves at the fitted wavelengths, with the band that should hold 68% of new data.

    That band is the posterior's own, widened by any fitted model error.
    """
    low, median, high, sigma = (curves[key] for key in ("low", "median", "high", "sigma"))
    model_error = np.sqrt(np.maximum(sigma**2 - fitted["error"].values ** 2, 0))
    variables = {
        **{name: ("pixel", curve) for name, curve in curves.items()},
        "predictive_low": ("pixel", median - np.hypot(median - low, model_error)),
        "predictive_high": ("pixel", median + np.hypot(high - median, model_error)),
    }
    node = xr.Dataset(variables, {"wavelength": fitted.variables["wavelength"]})
    return with_units(node, fitted["flux"].attrs["units"], list(map(str, variables)))
