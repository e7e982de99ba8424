"""How a grid differs from the calibration sample's real dwarfs, at their known Teff and gravity."""

import threading
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache, cached

from dwarfscope._util.constants import Array
from dwarfscope.calibration.sample import POWER, CalibrationSet
from dwarfscope.models.base import ForwardModel, Predict
from dwarfscope.spectra import resample
from dwarfscope.spectra.observation import Part, blur
from dwarfscope.spectra.scaling import SCALING_FLOOR, best_scale

FEWEST_DWARFS = 5  # with fewer, nothing counts as measured
_FEWEST_BINS = 60
_SOLAR = {"mh": 0.0, "alpha": 0.0}
_TRIES = 60  # values of the parameters that are not known, such as fsed
_BATCH = 500  # spectra that fit in the processor's cache
_USUAL_LEVELS = 95  # percent; in a cold dwarf, a wrong reference Teff changes the level tenfold


@dataclass(frozen=True)
class Residuals:
    """Each dwarf less its model, after the model is scaled to it."""

    dwarf: Array  # rows of the set
    wavelength: Array  # µm
    power: Array
    shape: Array  # over the local flux, on (dwarf, wavelength)
    level: Array  # the logarithm of that scale


def _candidates(model: ForwardModel, teff: Array, logg: Array) -> Array:
    """Points on (dwarf, try, column), which differ in the parameters that are not known."""
    given = {"teff": teff[:, None], "logg": logg[:, None], **_SOLAR}
    tries = _TRIES if model.parameters.keys() - model.fixed.keys() - given.keys() else 1
    points = np.tile(model.draw(tries, np.random.default_rng(0)), (len(teff), 1, 1))
    for name in given.keys() & set(model.names):
        points[..., model.names.index(name)] = given[name]
    return points.clip(model.low, model.high)


def _closest(predict: Predict, points: Array, real: Array, weight: Array) -> tuple[Array, Array]:
    """For each dwarf, the flux of its best try and the scale of that; zero if none has a model."""
    flux, valid = predict(np.concatenate(points))
    flux, valid = flux.reshape(*points.shape[:2], -1), valid.reshape(points.shape[:2])
    scale, variance = best_scale(real.astype(np.float32), flux, weight.astype(np.float32))
    scale = scale.astype(float) * valid
    best = np.arange(len(flux)), (scale**2 / variance).argmax(axis=1)
    return flux[best], scale[best]


@cached(LRUCache(32), lambda model, known: (model.facts["checksum"], known.key), threading.Lock())
def _measure(limited: ForwardModel, known: CalibrationSet) -> Residuals | None:
    model = limited.unlimited()
    inside = (model.wavelength[0] <= known.wavelength) & (model.wavelength[-1] >= known.wavelength)
    if "teff" not in model.names or inside.sum() < _FEWEST_BINS:
        return None
    wavelength = known.wavelength[inside]
    power = np.minimum(np.interp(wavelength, model.wavelength, model.power), POWER)
    smoothing = resample.smoothing(wavelength, blur(wavelength, np.full(len(power), POWER), power))
    predict = model.bind(Part("", wavelength, power, power, power, True))  # only its bins matter
    span = model.parameters["teff"]
    rows = np.flatnonzero((known.teff >= span.low) & (known.teff <= span.high))
    if len(rows) < FEWEST_DWARFS:
        return None
    points = _candidates(model, known.teff[rows], known.table["logg"].to_numpy()[rows])
    reference = known.reference[rows][:, inside]
    real = (smoothing @ known.flux[rows][:, inside].T).T
    weight = 1 / (known.error[rows][:, inside] ** 2 + (SCALING_FLOOR * reference) ** 2)
    size = _BATCH // points.shape[1]
    batches = (slice(start, start + size) for start in range(0, len(rows), size))
    found = [_closest(predict, points[own], real[own], weight[own]) for own in batches]
    flux, scale = map(np.concatenate, zip(*found, strict=True))
    if (has_model := scale > 0).sum() < FEWEST_DWARFS:
        return None
    shape = (real - scale[:, None] * flux) / reference * (weight > 0)
    dwarf, shape, level = rows[has_model], shape[has_model], np.log(scale[has_model])
    most = np.percentile(np.abs(level), _USUAL_LEVELS)
    return Residuals(dwarf, wavelength, power, np.asfortranarray(shape), level.clip(-most, most))


def residuals_of(model: ForwardModel, sample: CalibrationSet) -> Residuals | None:
    """Those of a model's whole grid; None if it is no grid, or too few of a sample lie on it."""
    return _measure(model.core, sample) if model.core.interpolates else None
