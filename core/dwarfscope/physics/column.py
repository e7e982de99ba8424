"""A plane-parallel column of gas that absorbs and emits, and does not scatter.

Its flux is πB(top) + ∫ 2E₃(τ) d(πB). The integrand is a smooth bump along ln P, so the trapezoid
rule needs few levels. docs/atmosphere.md gives the accuracy.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from dwarfscope._util.constants import BAR, DALTON, FIRST_RADIATION, SECOND_RADIATION, Array

PRESSURE_RANGE_BAR = (1e-6, 1e3)
NODES = 10  # temperatures, evenly spaced in log P as in Vasist et al. (2025)
HELIUM = 0.16  # by number, of the H₂ and He that fill what the absorbers leave
BACKGROUND_MASS = (1 - HELIUM) * 2.016 + HELIUM * 4.003  # daltons
LAYERS = 32
_DEEPEST = 0.65  # the thickness of the deepest layer, over the mean; the high ones matter less
# 2E₃(τ) as two beams, of which one is three times as slanted, so that one exponential gives both.
# They are exact for a source that is quadratic in τ.
COSINE, SHARE = 0.80629, 0.74025
OPAQUE = 28.0  # slant depth; beyond it, products would be subnormal numbers, which are slow
COLDEST = 70.0  # hc/λkT, for the same reason


def _coordinate(step: Array) -> tuple[Array, Array]:
    """The pressure in bar at some steps from the top, and d ln P / d step."""
    top, bottom = np.log(PRESSURE_RANGE_BAR)
    height = 1 - step / LAYERS
    share = _DEEPEST * height + (1 - _DEEPEST) * height**3
    slope = _DEEPEST + 3 * (1 - _DEEPEST) * height**2
    return np.exp(bottom - (bottom - top) * share), (bottom - top) * slope / LAYERS


LEVEL_BAR, _LEVEL_WIDTH = _coordinate(np.arange(LAYERS + 1))
LAYER_BAR, _LAYER_WIDTH = _coordinate(np.arange(LAYERS) + 0.5)
_LEVEL_WIDTH[[0, -1]] /= 2


@cache
def _spline(nodes: int) -> "scipy.interpolate.BSpline":
    places = np.log(np.geomspace(*PRESSURE_RANGE_BAR, nodes))
    return scipy.interpolate.make_interp_spline(places, np.eye(nodes), k=2)


def temperatures(nodes: Array, pressure: Array, derivative: int = 0) -> Array:
    """A quadratic through nodes (..., node from the top), or its slope in ln P."""
    return nodes @ _spline(nodes.shape[-1])(np.log(pressure), derivative).T


def planck(wavelength: Array, temperature: Array) -> Array:
    """πB_λ in erg/s/cm²/µm, for µm and K."""
    ratio = np.minimum(SECOND_RADIATION / (wavelength * temperature), COLDEST)
    return FIRST_RADIATION / wavelength**5 / np.expm1(ratio)


def warming(nodes: Array) -> tuple[Array, Array]:
    """The temperature at each level, and how much its logarithm grows about that level."""
    temperature = temperatures(nodes, LEVEL_BAR)
    return temperature, temperatures(nodes, LEVEL_BAR, 1) * _LEVEL_WIDTH / temperature


@dataclass(frozen=True)
class Columns:
    """Some atmospheres, each a row."""

    nodes: Array  # K, on (column, node) from the top down
    molecules: Array  # above each cm², on (column, layer, absorber)
    cloud_depth: Array  # on (column, level)

    @classmethod
    def of(
        cls, nodes: Array, logg: Array, shares: Array, masses: Array, cloud_bar: Array | None = None
    ) -> "Columns":
        """From the gases' volume mixing ratios on (column, gas), and their masses in daltons.

        The last absorber is the continuum. A grey cloud has the depth (P / ``cloud_bar``)².
        """
        rest = np.maximum(1 - shares.sum(axis=1), 0)
        weight = 10**logg * (shares @ masses + rest * BACKGROUND_MASS) * DALTON
        each = np.outer(BAR / weight, LAYER_BAR * _LAYER_WIDTH)
        cloud = np.outer(np.zeros(len(logg)) if cloud_bar is None else cloud_bar**-2, LEVEL_BAR**2)
        return cls(nodes, each[..., None] * np.c_[shares, rest**2][:, None], cloud)


def transmissions(columns: Columns, sigma: Array) -> Array:
    """The share of the flux from each level that escapes, on (level, column, sample).

    ``sigma`` is in cm² on (layer, absorber, sample), so the columns share their temperatures.
    """
    layers = columns.molecules.swapaxes(0, 1).astype(np.float32) @ sigma
    depth = np.zeros((LAYERS + 1, *layers.shape[1:]), np.float32)
    for level, layer in enumerate(layers, 1):
        depth[level] = depth[level - 1] + layer
    depth[1:-1] += np.diff(layers, axis=0) / 24  # makes the midpoint rule one of fourth order
    depth += columns.cloud_depth.T[..., None].astype(np.float32)
    beam = np.exp(-np.minimum(depth / COSINE, OPAQUE))
    return beam * (SHARE + (1 - SHARE) * beam * beam)


def emission(wavelength: Array, nodes: Array, passed: Array) -> Array:
    """Surface F_λ on (column, sample), from one profile's nodes and its `transmissions`."""
    temperature, growth = (each[:, None] for each in warming(nodes))
    ratio = np.minimum(SECOND_RADIATION / (wavelength * temperature), COLDEST)
    rises = planck(wavelength, temperature) * ratio / -np.expm1(-ratio) * growth
    return planck(wavelength, nodes[0]) + np.einsum("lcs,ls->cs", passed, rises.astype(np.float32))


def contributions(wavelength: Array, nodes: Array, passed: Array) -> Array:
    """The flux that each layer gives, on (layer, sample), from transmissions on (level, sample)."""
    return -np.diff(passed, axis=0) * planck(wavelength, temperatures(nodes, LAYER_BAR)[:, None])
