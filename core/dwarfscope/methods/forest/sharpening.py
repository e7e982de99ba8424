"""What a forest needs when its training spectra carry a grid's real errors."""

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope.models.base import ForwardModel

_PARTS = 8  # of the first parameter's range, within each of which spectra change nearly linearly
_RIDGE = 1e-3  # the variance below which a feature's changes count for nothing


def projection(features: Array, points: Array) -> Array:
    """Weights on (feature, sum) whose sums estimate each parameter, in each part of the range.

    A grid's errors mimic its parameters in any one bin, and a tree asks about one at a time. These
    sums are the combinations of bins that the errors disturb least.
    """
    found = []
    for rows in np.array_split(np.argsort(points[:, 0], kind="stable"), _PARTS):
        x = features[rows].astype(float)
        x -= x.mean(axis=0)
        ridge = _RIDGE * len(rows) * np.eye(x.shape[1])
        found.append(np.linalg.solve(x.T @ x + ridge, x.T @ points[rows]))
    return np.hstack(found)


def narrowing(truth: Array, draws: Array) -> Array:
    """By how much to narrow each parameter's 68% interval, for it to hold 68% of the truths.

    ``truth`` is on (test, parameter) and ``draws`` on (test, draw, parameter). A spectrum's leaves
    hold rows that are merely near it, so they are wider than its posterior.
    """
    low, middle, high = np.percentile(draws, [16, 50, 84], axis=1)
    reach = np.where(truth < middle, middle - low, high - middle)
    return np.minimum(np.percentile(np.abs(truth - middle) / (reach + 1e-9), 68, axis=0), 1)


def narrowed(model: ForwardModel, points: Array, weights: Array, factors: Array) -> Array:
    """Draws moved toward their median; but not the tails, nor a category, nor into a hole."""
    factors = np.where([name in model.categories for name in model.names], 1, factors)
    levels = np.array([0.16, 0.5, 0.84])
    low, middle, high = np.quantile(points, levels, 0, weights=weights, method="inverted_cdf")
    sigmas = np.abs(points - middle) / (
        np.where(points < middle, middle - low, high - middle) + 1e-9
    )
    moved = points + (1 - factors) * (middle - points) * np.clip(2 - sigmas, 0, 1)
    return np.where(model.contains(moved)[:, None], moved, points)
