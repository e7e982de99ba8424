"""Smooth random errors along a spectrum: their correlation, and curves from which to draw them."""

import numpy as np

from dwarfscope._util.constants import Array

_FITTED_LENGTHS = (0.007, 0.03, 0.15)  # in ln λ: of a line, a band and a peak


def bumps(wavelength: Array, length: float) -> Array:
    """Curves on (curve, wavelength). A normal mix has unit variance and this correlation length."""
    position, width = np.log(wavelength), length / np.sqrt(2)
    knots = np.arange(position.min() - 2 * width, position.max() + 3 * width, width)
    curves = np.exp(-0.5 * ((position - knots[:, None]) / width) ** 2)
    return curves / np.linalg.norm(curves, axis=0)


def fitted_curves(wavelength: Array) -> Array:
    """`bumps` of the fitted term, which has three lengths."""
    curves = np.vstack([bumps(wavelength, length) for length in _FITTED_LENGTHS])
    return curves / np.sqrt(len(_FITTED_LENGTHS))


def correlation(wavelength: Array, length: float) -> Array:
    """The covariance of a normal mix of `bumps`, on (wavelength, wavelength)."""
    position = np.log(wavelength) / length
    return np.exp(-0.5 * np.minimum(np.square(position[:, None] - position), 100))


def fitted_correlation(wavelength: Array) -> Array:
    """The same for `fitted_curves`."""
    return np.mean([correlation(wavelength, length) for length in _FITTED_LENGTHS], axis=0)
