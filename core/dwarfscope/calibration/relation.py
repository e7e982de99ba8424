"""The empirical relation: Teff, bolometric flux and youth from a spectrum's shape, with no model.

Each is a Gaussian-process regression on the calibration sample. An error is how far dwarfs of like
Teff are missed when they are left out, over the same wavelengths.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dwarfscope._util.constants import SIGMA_SB, Array
from dwarfscope._util.quantities import Normal
from dwarfscope.calibration.sample import CalibrationMatch, CalibrationSet
from dwarfscope.grids.schema import sampled_power
from dwarfscope.spectra import resample
from dwarfscope.spectra.observation import Part

_EDGES = np.exp(np.arange(-5, 44) / 50)  # 0.90-2.36 µm, in bins of 2%
_COVERED = 0.9  # of a bin
_FEWEST_BINS = 7  # most of one of the J, H and K bands
_MOST_NOISE = 0.1  # of the mean flux, per bin; more would hide which dwarfs are alike
_QUIET, _SHARP = 0.008, 80.0  # the noise per bin and the resolving power of a usual prism spectrum
_CONTINUUM_BINS = 2.0  # σ of the smoothing that leaves out the detail
_LIKE_TEFF, _FAR = 0.09, 0.02  # in log Teff, and the weight of the rest: whose misses count
_MOST_DWARFS = 0.9  # beyond the isolation of this share of them, the errors are an extrapolation
_OF_YOUTH = 0.1  # the variance of what young dwarfs have in common, relative to the whole
FREEDOM = 4  # of the Student's t that the misses in Teff follow


class Prediction(NamedTuple):
    """What the shape of one spectrum says."""

    log_teff: Normal  # if the dwarf is old
    if_young: float  # what is added to that if it is young: such a dwarf is cooler at one type
    log_flux: Normal  # bolometric, in the spectrum's unit times µm
    youth: float  # about 0 for an old dwarf, and 1 for a young one
    # From 0 to 1: how far the absence of signs of youth counts. That is less for a short spectrum,
    # and for one whose shape is further from the dwarfs than they are apart.
    reliability: float


@dataclass(frozen=True)
class _Regression:
    """Of some ``values``, with the ``inverse`` of their covariance and each one's own ``noise``."""

    values: Array
    inverse: Array
    noise: Array

    @classmethod
    def of(cls, values: Array, kernel: Array, noise: Array) -> "_Regression":
        return cls(values, np.linalg.inv(kernel + np.diag(noise)), noise)

    def keeping(self, kept: Array) -> "_Regression":
        """The same without at most one dwarf, whose row need not be inverted away anew."""
        if kept.all():
            return self
        column = self.inverse[kept.argmin()]
        inverse = self.inverse - np.outer(column, column / column[kept.argmin()])
        return _Regression(self.values[kept], inverse[kept][:, kept], self.noise[kept])

    def mean(self, near: Array) -> float:
        """The value of a spectrum whose kernel with each dwarf is ``near``."""
        return float(self.values.mean() + near @ self.inverse @ (self.values - self.values.mean()))

    @property
    def sigmas(self) -> Array:
        """The regression's own error for a new spectrum like each dwarf's, without that dwarf."""
        return np.sqrt(1 / np.diag(self.inverse) - self.noise + self.noise.min())

    def misses(self) -> Array:
        """How far each dwarf is missed when it is left out, in units of `sigmas`."""
        pull = self.inverse @ (self.values - self.values.mean())
        return pull / np.diag(self.inverse) / self.sigmas

    def error(self, near: Array, weight: Array) -> tuple[float, float]:
        """The 68% error of `mean`, by the dwarfs with some ``weight``; and the strangeness."""
        quantile = partial(np.quantile, weights=weight, method="inverted_cdf")
        sigma = np.sqrt(2 + self.noise.min() - near @ self.inverse @ near)
        strangeness = max(float(sigma / quantile(self.sigmas, _MOST_DWARFS)), 1)
        return float(strangeness * sigma * quantile(np.abs(self.misses()), 0.68)), strangeness


def _features(flux: Array, detail_weight: float) -> Array:
    """The root of the normalised flux, which gives faint bands a say; and its detail again."""
    shape = np.sqrt(np.maximum(flux / flux.mean(axis=-1, keepdims=True), 0) / flux.shape[-1])
    detail = shape - gaussian_filter1d(shape, _CONTINUUM_BINS)
    return np.hstack([shape, detail_weight * detail])


def _kernels(first: Array, second: Array, sample: CalibrationSet) -> tuple[Array, Array]:
    """Between two sets of features: a rough kernel, and the smooth one that suits youth."""
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    squares = np.maximum(squares, 0)
    smooth = np.exp(-squares / sample.tuned.relation.youth_length**2)
    return np.exp(-np.sqrt(squares)) + 1, smooth + 1


@lru_cache(maxsize=24)
def _trained(
    sample: CalibrationSet, bins: tuple[int, ...], detail_weight: float
) -> tuple[Array, Array, list[_Regression]]:
    """The dwarfs that cover some bins, their features, and the regressions of a `Prediction`."""
    chosen = np.array(bins)
    matrix = resample.binning(sample.wavelength, _EDGES[chosen], _EDGES[chosen + 1])[0]
    rows = np.flatnonzero((matrix @ np.isfinite(sample.error).T).mean(axis=0) > resample.FILLED)
    flux, teff = (matrix @ sample.flux[rows].T).T, sample.teff[rows]
    features = _features(flux, detail_weight)
    rough, smooth = _kernels(features, features, sample)
    noise, young = np.full(len(rows), sample.tuned.relation.scatter**2), sample.young[rows] * 1.0
    correction = np.log10(SIGMA_SB * teff**4.0 / (flux @ np.diff(_EDGES)[chosen]))
    by_age = rough * (1 + _OF_YOUTH * np.outer(young, young))
    # A hidden companion or a wrong age spoils a dwarf's Teff, so one that is far off counts less.
    misses = np.abs(_Regression.of(np.log10(teff), by_age, noise).misses())
    doubt = np.maximum((FREEDOM + (misses / np.quantile(misses, 0.68)) ** 2) / (FREEDOM + 1), 1)
    regressions = [
        _Regression.of(np.log10(teff), by_age, noise * doubt),
        _Regression.of(correction, rough, noise),
        _Regression.of(young, smooth, noise),
    ]
    return rows, features, regressions


def _clarity(part: Part, flux: Array, error: Array) -> float:
    """1, 1/2, 1/4 or 1/8: how well a spectrum shows detail, which noise and blurring both spoil."""
    inside = (part.wavelength > _EDGES[0]) & (part.wavelength < _EDGES[-1])
    power = np.fmin(part.power, sampled_power(part.wavelength))[inside]
    worse = max(np.median(error) / flux.mean() / _QUIET, (_SHARP / np.quantile(power, 0.25)) ** 2)
    return float(0.5 ** np.rint(np.log2(worse)).clip(0, 3))


def predict(part: Part, match: CalibrationMatch) -> Prediction | None:
    """What the other dwarfs of the sample say of a spectrum; None if it is short or noisy."""
    flux, error, covered = resample.rebin(
        part.wavelength, part.flux, part.error, _EDGES[:-1], _EDGES[1:]
    )
    bins = np.flatnonzero(covered > _COVERED)
    if len(bins) < _FEWEST_BINS or np.median(error[bins]) > _MOST_NOISE * flux[bins].mean():
        return None
    detail_weight = match.sample.tuned.relation.detail * _clarity(part, flux[bins], error[bins])
    rows, features, regressions = _trained(match.sample, tuple(bins.tolist()), detail_weight)
    kept = rows != match.member
    teff, correction, youth = (regression.keeping(kept) for regression in regressions)
    (near,), (smooth,) = _kernels(
        _features(flux[bins][None], detail_weight), features[kept], match.sample
    )
    weight = np.exp(-0.5 * ((teff.values - teff.mean(near)) / _LIKE_TEFF) ** 2) + _FAR
    log_flux = np.log10(flux[bins] @ np.diff(_EDGES)[bins]) + correction.mean(near)
    teff_error, strangeness = teff.error(near, weight)
    return Prediction(
        Normal(teff.mean(near), teff_error),
        teff.mean(near * (1 + _OF_YOUTH * youth.values)) - teff.mean(near),
        Normal(log_flux, correction.error(near, weight)[0]),
        youth.mean(smooth),
        np.sqrt(len(bins) / len(covered)) / strangeness**4,
    )
