"""Seeded random numbers."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.storage import digest


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """Random numbers for one purpose, whatever else the fit does before or after."""
    return np.random.default_rng([seed, int(digest(*purpose)[:12], 16)])


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Indices in proportion to the weights, evenly spread and then shuffled."""
    marks = (np.arange(count) + rng.uniform()) / count * weights.sum()
    return rng.permutation(np.searchsorted(np.cumsum(weights), marks).clip(0, len(weights) - 1))


def log_uniform(span: Span, shape: int | tuple[int, int], rng: np.random.Generator) -> Array:
    """Draws that are uniform in the logarithm."""
    return np.exp(rng.uniform(np.log(span[0]), np.log(span[1]), shape))


def truncated_normal(
    mean: Array, sigma: float, low: float, high: float, quantile: Array | float
) -> tuple[Array, Array]:
    """A quantile of a normal distribution about each mean, within limits; and its log share there.

    It is exact far into the tails, and many times quicker than `scipy.stats.truncnorm`.
    """
    side = np.where(low + high > 2 * mean, -1, 1)  # each interval is mirrored to the lower tail
    ends = side * (np.array([[low], [high]]) - mean) / sigma
    below, above = log_ndtr(ends.min(axis=0)), log_ndtr(ends.max(axis=0))
    log_share = above + np.log(-np.expm1(below - above) + 1e-300)
    deviate = ndtri_exp(np.logaddexp(below, log_share + np.log(quantile)).clip(None, -1e-300))
    return (mean + side * sigma * deviate).clip(low, high), log_share
