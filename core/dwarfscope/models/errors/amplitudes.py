"""Gaussian likelihoods of residuals whose covariance is known + a² × fitted, for many a at once.

Each takes residuals on (point, bin), and gives the log likelihood on (amplitude, point).
"""

import numpy as np
from scipy import linalg

from dwarfscope._util.constants import Array


def shares(log_values: Array, peak: Array) -> Array:
    """Values over their peak. They are kept from underflowing, which is slow."""
    return np.exp(np.maximum(log_values - peak, -50))


class OneAmplitude:
    """Of the ``used`` bins. Both terms are made diagonal once, so each a costs one product."""

    def __init__(self, known: Array, fitted: Array, used: Array, log_amplitudes: Array) -> None:
        known, fitted = (each[used][:, used] for each in (known, fitted))
        self._known, self._fitted, self._used = known, fitted, used
        stretch, axes = linalg.eigh(fitted, known, check_finite=False)
        self._whiten = np.zeros((len(used), used.sum()), np.float32)
        self._whiten[used] = axes
        precision = 1 / (1 + np.outer(np.maximum(stretch, 0), 100**log_amplitudes))
        self._falls = np.ascontiguousarray(-0.5 * precision.T, np.float32)
        log_determinant = np.linalg.slogdet(known)[1] - np.log(precision).sum(axis=0)
        self._constant = (-0.5 * log_determinant)[:, None].astype(np.float32)

    def __call__(self, residuals: Array) -> Array:
        white = residuals @ self._whiten
        return self._constant + self._falls @ np.square(white, out=white).T

    def by_bin(self, residuals: Array, log_amplitude: float, wavelength: Array) -> Array:
        """The mean log likelihood of each bin given the bluer ones; zero where one is not used."""
        order = np.argsort(wavelength[self._used])
        covariance = self._known + 100**log_amplitude * self._fitted
        lower, bins = np.linalg.cholesky(covariance[order][:, order]), np.flatnonzero(self._used)
        white = linalg.solve_triangular(lower, residuals[:, bins[order]].T, lower=True)
        each = np.zeros(len(wavelength))
        each[bins[order]] = -0.5 * np.square(white).mean(axis=1) - np.log(lower.diagonal())
        return each


class ByWindow:
    """Independent windows of bins, whose own log10 a have a normal ``scatter`` about the one."""

    def __init__(self, windows: list[OneAmplitude], log_amplitudes: Array, scatter: float) -> None:
        self._windows = windows
        nearness = np.exp(-0.5 * ((log_amplitudes[:, None] - log_amplitudes) / scatter) ** 2)
        self._chances = nearness / nearness.sum(axis=1, keepdims=True)

    def __call__(self, residuals: Array) -> Array:
        each = np.array([window(residuals) for window in self._windows], float)
        peak = each.max(axis=1, keepdims=True)
        return (peak + np.log(self._chances @ shares(each, peak))).sum(axis=0)
