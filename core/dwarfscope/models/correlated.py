"""The likelihood of a spectrum's shape under the empirical error model."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy.special import log_ndtr

from dwarfscope._util.constants import Array, Span
from dwarfscope.calibration.sample import CalibrationMatch
from dwarfscope.models.bins import Binned, fitted_points
from dwarfscope.models.errors.amplitudes import OneAmplitude, shares
from dwarfscope.models.errors.empirical import FITTED_RANGE, error_of
from dwarfscope.models.errors.residuals import FEWEST_DWARFS
from dwarfscope.spectra.scaling import SCALING_FLOOR, best_scale

_FITTED_STEP = 0.1  # a hundred bins tell its logarithm to about this
_LIKELIEST = 0.1  # of the nodes: those that show how the parameters change this spectrum
_NEAREST = 40  # nodes, from which a search for the least χ² may start
_LIKE_TEFF = 0.2  # in ln Teff
_POLISH, _TRIALS = (0.8, 0.4, 0.2), 60  # in steps of the parameters, and at each
_TINY = np.float32(1e-30)


@cache
def _steps(dimensions: int) -> Array:
    """The directions in which a point is polished, on (round, trial, parameter)."""
    return np.random.default_rng(0).normal(size=(len(_POLISH), _TRIALS, dimensions))


class Correlated:
    """Compares models with the binned data of some parts, under measured and fitted errors.

    The covariance is noise + measured + a² × fitted, and the amplitude a is summed out.

    Parameters
    ----------
    span, prior
        The limits of log10 a, and the mean and width of its normal prior.
    """

    def __init__(
        self,
        binned: Binned,
        parts: Sequence[int],
        *,
        match: CalibrationMatch,
        span: Span = FITTED_RANGE,
        prior: Span = (0.0, np.inf),
    ) -> None:
        bins = self.bins = binned.bins
        self._binned, self._match = binned, match
        used, self._limits = fitted_points(bins, parts)
        self.used = used
        self._flux = bins.flux.astype(np.float32)
        in_group = (bins.group[:, None] == np.arange(bins.group.max() + 1)) * used[:, None]
        self._scaling = (in_group / (bins.variance + SCALING_FLOOR**2)[:, None]).astype(np.float32)

        self.error = error_of(binned.model, bins.plain, match.sample).without_member(match.member)
        weights, inflation = self.error.like(match)
        self.level = float(self.error.level(weights))
        self.measured_share = float(self.error.measured[used].mean())
        known = np.diag(bins.variance) + inflation * self.error.covariance(weights)
        flux, misfit = self._misfit(binned.flux.copy(), binned.valid)
        order = np.argsort(misfit)
        self.closest = self._polished(binned.nodes[order[0]])  # of all points, by least squares
        chi2 = np.square(flux - self._flux) @ (used / bins.variance)
        self.nearest_nodes = binned.nodes[np.where(binned.valid, chi2, np.inf).argsort()[:_NEAREST]]
        count = round((span[1] - span[0]) / _FITTED_STEP) + 1
        self._log_amplitudes = np.linspace(*span, count)
        log_prior = -0.5 * ((self._log_amplitudes - prior[0]) / prior[1]) ** 2
        self._log_prior = (log_prior - np.logaddexp.reduce(log_prior))[:, None].astype(np.float32)
        share = self.error.fitted_share(bins.flux, self.measured_share == 1)
        count = min(max(int(_LIKELIEST * len(flux)), 10), max(binned.valid.sum(), 1))
        likeliest = flux[order[:count]]
        self._compare = self.error.log_likelihood(
            known, share, used, likeliest, self._log_amplitudes
        )

    def measured_at(self, teff: float) -> float:
        """The share of the bins whose error is measured; less if few dwarfs have this Teff."""
        others = self._match.sample.teff[self.error.dwarf]
        alike = np.sum(np.abs(np.log(others / teff)) < _LIKE_TEFF)
        return self.measured_share * min(alike / FEWEST_DWARFS, 1)

    def _misfit(self, flux: Array, valid: Array) -> tuple[Array, Array]:
        """Models scaled to the data, and how far each is from them; infinitely if there is none."""
        flux = self._to_data(flux)[0]
        misfit = np.square(flux - self._flux) @ self._scaling.sum(axis=1)
        return flux, np.where(valid, misfit, np.inf)

    def _polished(self, point: Array) -> Array:
        """The closest to the data of ever nearer points around one."""
        model = self._binned.model
        for reach, steps in zip(_POLISH, _steps(len(point)), strict=True):
            trials = (point + reach * model.step * steps).clip(model.low, model.high)
            trials[0] = point
            point = trials[self._misfit(*self._binned.predict(trials))[1].argmin()]
        return point

    def _to_data(self, flux: Array) -> tuple[Array, Array]:
        """Models, changed in place to their least-squares scales; and those, on (point, group)."""
        scales = np.maximum(best_scale(self._flux, flux, self._scaling.T)[0].T, _TINY)
        flux *= scales if scales.shape[1] == 1 else scales[:, self.bins.group]
        return flux, scales

    def _scaled(self, points: Array, factors: Array | None) -> tuple[Array, Array, Array]:
        """Models at their least-squares scales, those scales, and which points have a model."""
        flux, valid = self._binned.predict(points)
        if factors is not None:
            flux *= factors[:, self.bins.source]
        return *self._to_data(flux), valid

    def chi2(self, points: Array) -> Array:
        """Of each point's scaled model, with only the noise of the bins."""
        flux = self._scaled(points, None)[0]
        return np.square(flux - self._flux) @ (self.used / self.bins.variance)

    def _by_amplitude(self, flux: Array) -> Array:
        """The log likelihood on (amplitude, point)."""
        return self._log_prior + self._compare(flux - self._flux)

    def by_bin(self, points: Array) -> Array:
        """The log likelihood of each bin given those blueward of it, as a mean over some points.

        They sum to the log likelihood at the likeliest amplitude of the fitted term.
        """
        assert isinstance(self._compare, OneAmplitude)
        flux = self._scaled(points, None)[0]
        amplitude = self._log_amplitudes[self._by_amplitude(flux).mean(axis=1).argmax()]
        return self._compare.by_bin(flux - self._flux, amplitude, self.bins.wavelength)

    def _scale_variance(self, flux: Array) -> Array:
        """Of the logarithm of the first group's scale: the model's, and the noise's."""
        weight = self._scaling[:, 0]
        weights = np.array([weight**2 * self.bins.variance, weight], np.float32)
        noise, signal = (weights @ np.square(flux).T).astype(float)
        return self.level**2 + np.minimum(noise / (signal**2 + _TINY), 1)

    def log_likelihood(
        self, points: Array, factors: Array | None, log_scale: Array | None
    ) -> tuple[Array, Array]:
        """The log likelihood of each point, and which have a model.

        ``factors`` multiply each part, on (point, part). ``log_scale`` is the first group's true
        scale, if that is a parameter.
        """
        flux, scales, valid = self._scaled(points, factors)
        each = self._by_amplitude(flux)
        peak = each.max(axis=0)
        total = peak.astype(float) + np.log(shares(each, peak).sum(axis=0))
        if self._limits.any():
            margin = (self._flux - flux)[:, self._limits] / self.bins.variance[self._limits] ** 0.5
            total += log_ndtr(margin).sum(axis=1)
        if log_scale is not None:
            variance = self._scale_variance(flux)
            total -= 0.5 * ((log_scale - np.log(scales[:, 0])) ** 2 / variance + np.log(variance))
        return total, valid

    def nuisances(
        self, points: Array, factors: Array | None, which: Array, rng: np.random.Generator | None
    ) -> tuple[Array, Array]:
        """The first group's true scale and log10 a: draws, or without rng medians.

        ``which`` says at which of the points each is wanted.
        """
        flux, scales, _ = self._scaled(points, factors)
        mark, (within, error) = np.full(len(which), 0.5), np.zeros((2, len(which)))
        if rng is not None:
            mark, within = rng.uniform(size=len(which)), rng.uniform(-0.5, 0.5, len(which))
            error = np.sqrt(self._scale_variance(flux))[which] * rng.normal(size=len(which))
        each = self._by_amplitude(flux)
        so_far = np.tri(len(each), dtype=np.float32) @ shares(each, each.max(axis=0))
        below = (so_far[:-1] / so_far[-1])[:, which] < mark.astype(np.float32)
        amplitude = self._log_amplitudes[below.sum(axis=0)] + within * _FITTED_STEP
        return scales[which, 0] * np.exp(error), amplitude.clip(*self._log_amplitudes[[0, -1]])

    @cached_property
    def _on_points(self) -> tuple[Array, Array]:
        """At the data's own points: the measured variance, and the fitted term's for a = 1."""
        data, match = self.bins.data, self._match
        error = error_of(self._binned.model, data, match.sample).without_member(match.member)
        share = error.fitted_share(data.flux / data.reference, self.measured_share == 1)
        return error.like(match)[0] @ error.shapes**2, share**2

    def variance(self, log_amplitude: Array) -> Array:
        """The model's variance at each of the data's own points, on (draw, point)."""
        measured, fitted = self._on_points
        return measured + np.outer(100**log_amplitude, fitted)
