"""Give a forest's posterior the width that it has on new simulations.

A spectrum's leaves hold rows that are merely near it, so they are wider than its posterior.
"""

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope.models.base import ForwardModel

_RANGES = 4  # of Teff, since a cold spectrum tells far more than a warm one


def narrowing(truth: Array, draws: Array) -> Array:
    """By how much to narrow each parameter's 68% interval, for it to hold 68% of the truths.

    ``truth`` is on (test, parameter) and ``draws`` on (test, draw, parameter). Each row of the
    result is a value of the first parameter, and then the factors that hold around it.
    """
    low, middle, high = np.percentile(draws, [16, 50, 84], axis=1)
    reach = np.where(truth < middle, middle - low, high - middle)
    miss = np.abs(truth - middle) / (reach + 1e-9)
    return np.array(
        [
            np.r_[middle[tests, 0].mean(), np.percentile(miss[tests], 68, axis=0).clip(max=1)]
            for tests in np.array_split(np.argsort(middle[:, 0]), _RANGES)
        ]
    )


def narrowed(model: ForwardModel, points: Array, weights: Array, table: Array) -> Array:
    """Draws moved toward their median; but not the tails, nor a category, nor into a hole.

    ``table`` is the forest's `narrowing`; it has no rows if the draws stay as they are.
    """
    if not len(table):
        return points
    levels = np.array([0.16, 0.5, 0.84])
    low, middle, high = np.quantile(points, levels, 0, weights=weights, method="inverted_cdf")
    factors = np.array([np.interp(middle[0], table[:, 0], column) for column in table.T[1:]])
    factors[[name in model.categories for name in model.names]] = 1
    reach = np.where(points < middle, middle - low, high - middle)
    sigmas = np.abs(points - middle) / (reach + 1e-9)
    moved = points + (1 - factors) * (middle - points) * np.clip(2 - sigmas, 0, 1)
    return np.where(model.contains(moved)[:, None], moved, points)
