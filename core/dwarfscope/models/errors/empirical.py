"""A model's error as a Gaussian process: measured on real dwarfs, above some floors.

All is in shares of the local flux. docs/methods.md gives the equation.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.random import truncated_normal
from dwarfscope.calibration.sample import FOLDS, CalibrationMatch, CalibrationSet
from dwarfscope.classification.classify import UNLIKE_ANY_STANDARD
from dwarfscope.models.base import ForwardModel, Sampling
from dwarfscope.models.errors.amplitudes import ByWindow, OneAmplitude
from dwarfscope.models.errors.kernels import bumps, correlation, fitted_correlation, fitted_curves
from dwarfscope.models.errors.residuals import residuals_of

Function = Callable[[Array], Array]
FITTED_RANGE = (-2.5, -0.3)  # log10 of the fitted term
NEARLY_ALL = 0.9  # of the points
_SLACK = 1.02  # in wavelength: a spectrum's last few pixels are like the sample's last bin
_ROUNDS = 3  # each brings the local flux about three times nearer
_TEFF_AT_ONE_TYPE = 0.08  # its scatter, in ln Teff
_OPTICAL_UM = 0.9
_IN_DEEP_BANDS = 0.2  # of the local flux: what an error is a share of where there is no light
# A free atmosphere errs more at some wavelengths than at others. Windows that each end at 1.5 times
# their start, from 1 µm, hold one or two peaks each. Their errors differ by this many dex.
_WINDOW, _WINDOW_SCATTER = 1.5, 0.2


def _mixed(curves: Array, spread: Array, rng: np.random.Generator) -> Array:
    """Sums of some curves, with normal amounts of a ``spread`` on (sum, curve) or (sum, 1)."""
    amounts = rng.standard_normal((len(spread), len(curves)), np.float32)
    amounts *= spread
    return amounts @ curves.astype(np.float32)


@dataclass(frozen=True)
class EmpiricalError:
    """The error at some points. Only a grid has floors, and only some points are ``measured``."""

    calibration: CalibrationSet
    wavelength: Array
    measured: Array
    dwarf: Array  # rows of the calibration sample
    shapes: Array  # their residuals, on (dwarf, point)
    levels: Array
    has_floors: bool

    @property
    def is_measured(self) -> bool:
        """Whether nearly all the points are."""
        return bool(self.measured.mean() >= NEARLY_ALL)

    def _keeping(self, kept: Array) -> Self:
        return replace(
            self, dwarf=self.dwarf[kept], shapes=self.shapes[kept], levels=self.levels[kept]
        )

    def without_member(self, member: int | None) -> Self:
        """The error as the other dwarfs measure it."""
        return self if member is None else self._keeping(self.dwarf != member)

    def without_fold(self, fold: int | None) -> Self:
        """The error as the other parts of the sample measure it."""
        return self._keeping(self.dwarf % FOLDS != fold)

    def _weights(self, type_number: Array | float, is_young: Array | bool) -> tuple[Array, Array]:
        """The weight of each dwarf for objects of some types, and the factor on their variance."""
        sample, tuned = self.calibration, self.calibration.tuned.error_model
        apart = (sample.type - type_number) / tuned.type_width
        near = np.exp(-0.5 * np.fmax(apart**2, 0))  # NaN, for no type, is near every dwarf
        near = near * np.where(sample.young & is_young, tuned.also_young, 1)
        count = near.sum(axis=-1) ** 2 / ((near**2).sum(axis=-1) + 1e-300)
        weight = ((near + tuned.far) * np.where(sample.young, tuned.young, 1))[..., self.dwarf]
        inflation = 1 + tuned.enough_dwarfs / np.maximum(count, tuned.fewest_near)
        return weight / weight.sum(axis=-1, keepdims=True), inflation

    def like(self, match: CalibrationMatch) -> tuple[Array, float]:
        """The weight of each dwarf for an object, and the inflation, which no grid changes.

        The less the object is like any standard, the less do dwarfs of its type say about it.
        """
        weights, inflation = self._weights(match.type_number, match.is_young)
        return weights, float(inflation) * (1 + min(match.misfit / UNLIKE_ANY_STANDARD, 1) ** 2)

    def _floors(self) -> tuple[Array, list[tuple[Array, float]]]:
        """The white part on (point,); and each smooth part's size on (point,), and its length."""
        tuned = self.calibration.tuned.error_model
        everywhere = np.full(len(self.wavelength), float(self.has_floors))
        optical = tuned.optical * everywhere * (self.wavelength < _OPTICAL_UM)
        smooth = [(tuned.smooth * everywhere, tuned.smooth_length), (optical, tuned.optical_length)]
        return np.hypot(tuned.white * everywhere, optical), smooth

    def covariance(self, weights: Array) -> Array:
        """On (point, point), for points that are `Bins`."""
        white, smooth = self._floors()
        total = (self.shapes.T * weights) @ self.shapes + np.diag(white**2)
        for size, length in smooth:
            total += np.outer(size, size) * correlation(self.wavelength, length)
        return total

    def level(self, weights: Array) -> Array:
        """The RMS error of the logarithm of the model's scale."""
        if not len(self.dwarf):
            usual = self.calibration.tuned.error_model.usual_level
            return np.full(weights.shape[:-1], usual * self.has_floors)
        return np.sqrt(weights @ self.levels**2)

    def fitted_share(self, flux: Array, is_all_measured: bool) -> Array:
        """The fitted term's size at each point, for data over their reference of ``flux``."""
        less = self.calibration.tuned.error_model.where_measured
        return np.where(self.measured & (not is_all_measured), less, 1)

    def log_likelihood(
        self, known: Array, share: Array, used: Array, likeliest: Array, log_amplitudes: Array
    ) -> Function:
        """The function from residuals (model, point) to their log likelihood (amplitude, model).

        Parameters
        ----------
        known, share
            The covariance of the noise and the measured error, and the `fitted_share`.
        used
            Which points are fitted.
        likeliest
            Some models that fit well. Where nothing is measured, a grid also errs in ways that
            pass for other parameters, so the fitted term gains the ways in which they differ.
        log_amplitudes
            The values of log10 of the fitted term.
        """
        fitted = fitted_correlation(self.wavelength) * np.outer(share, share)
        if not self.measured.all():
            changes = (likeliest - likeliest.mean(axis=0)).astype(float)
            size = np.sqrt((changes[:, used] ** 2).mean(axis=1).sum() + 1e-12)
            changes *= self.calibration.tuned.error_model.hidden / size * ~self.measured
            fitted = fitted + changes.T @ changes
        return OneAmplitude(known, fitted, used, log_amplitudes)

    def _draw(self, teff: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Errors on (model, point), and in ln flux, as for a real dwarf of about each Teff."""
        sample, ones = self.calibration, np.ones((len(teff), 1), np.float32)
        order = np.argsort(sample.teff)
        nearby = teff * np.exp(_TEFF_AT_ONE_TYPE * rng.normal(size=len(teff)))
        which = order[np.searchsorted(sample.teff[order], nearby).clip(0, len(order) - 1)]
        which[np.isnan(teff)] = -1
        types, young = np.append(sample.type, np.nan), np.append(sample.young, False)
        weights, inflation = self._weights(types[:, None], young[:, None])
        white, smooth = self._floors()
        floors = np.vstack([size * bumps(self.wavelength, length) for size, length in smooth])
        error = _mixed(self.shapes, np.sqrt(weights).astype(np.float32)[which], rng)
        error += _mixed(floors, ones, rng)
        error += white.astype(np.float32) * rng.standard_normal(error.shape, np.float32)
        error *= np.sqrt(inflation).astype(np.float32)[which, None]
        if not self.measured.all():  # there, it is of any size that a fit could find
            size = 10 ** rng.uniform(*FITTED_RANGE, ones.shape)
            error += _mixed(fitted_curves(self.wavelength) * ~self.measured, size, rng)
        return error, self.level(weights)[which] * rng.normal(size=len(teff))

    def sample(
        self,
        flux: Array,
        teff: Array,
        reference: Function,
        rng: np.random.Generator,
        columns: Array | slice = slice(None),
    ) -> Array:
        """Model fluxes on (model, pixel) with errors like those of real dwarfs.

        Parameters
        ----------
        teff
            Of each model, in K; NaN if it has none.
        reference
            Gives the local level of fluxes. An error is a share of that of the sum.
        columns
            The point that each pixel belongs to, if the pixels are finer than the points.
        """
        error, level = self._draw(teff, rng)
        total = flux
        for _ in range(_ROUNDS):
            total = reference(total) * error[:, columns]
            total += flux
        return total * np.exp(level)[:, None].astype(np.float32)


class FreeFormError(EmpiricalError):
    """For a free atmosphere, whose error follows the flux and has its own size in each window."""

    def _windows(self) -> Array:
        """Which points lie in each window that has any, on (window, point)."""
        number = np.floor(np.log(self.wavelength) / np.log(_WINDOW))
        return number == np.unique(number)[:, None]

    def fitted_share(self, flux: Array, is_all_measured: bool) -> Array:
        return np.hypot(flux, _IN_DEEP_BANDS)  # its opacities err alike in peaks and bands

    def log_likelihood(
        self, known: Array, share: Array, used: Array, likeliest: Array, log_amplitudes: Array
    ) -> Function:
        fitted = fitted_correlation(self.wavelength) * np.outer(share, share)
        windows = [window for window in self._windows() & used if window.any()]
        each = [OneAmplitude(known, fitted, window, log_amplitudes) for window in windows]
        return ByWindow(each, log_amplitudes, _WINDOW_SCATTER)

    def sample(
        self,
        flux: Array,
        teff: Array,
        reference: Function,
        rng: np.random.Generator,
        columns: Array | slice = slice(None),
    ) -> Array:
        usual = rng.uniform(*FITTED_RANGE, len(flux))
        error = np.zeros((len(flux), len(self.wavelength)), np.float32)
        for window in self._windows():
            size = truncated_normal(usual, _WINDOW_SCATTER, *FITTED_RANGE, rng.random(len(flux)))[0]
            error[:, window] = _mixed(
                fitted_curves(self.wavelength[window]), 10 ** size[:, None], rng
            )
        return flux + np.hypot(flux, _IN_DEEP_BANDS * reference(flux)) * error[:, columns]


def error_of(model: ForwardModel, points: Sampling, sample: CalibrationSet) -> EmpiricalError:
    """The error of a model at some points, as far as a calibration sample measures it."""
    wavelength, found = points.wavelength, residuals_of(model, sample)
    measured = np.zeros(len(wavelength), bool)
    if found is not None:
        low, high = found.wavelength[0] / _SLACK, found.wavelength[-1] * _SLACK
        measured = (wavelength > low) & (wavelength < high)
    if found is None or not measured.any():
        kind = FreeFormError if model.core.is_free_form else EmpiricalError
        none = np.empty(0, int), np.empty((0, len(wavelength))), np.empty(0)
        return kind(sample, wavelength, measured, *none, model.core.interpolates)
    shapes = (points.operator(found.wavelength, found.power) @ found.shape.T).T * measured
    return EmpiricalError(sample, wavelength, measured, found.dwarf, shapes, found.level, True)
