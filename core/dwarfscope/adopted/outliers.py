"""Which of some measurements disagree with the rest, under a likelihood with heavy tails."""

import numpy as np
from scipy.special import softmax

from dwarfscope._util.constants import Array

_WRONG, _ANY_MISS = 0.02, 6.0  # the chance that a band is wrong, and its range then, in ln flux
_LOOSER = {1.0: 0.9, 2.0: 0.07, 4.0: 0.03}  # the chances that every band misses by so much more
_OFFSETS = (0.0, 0.25, 0.5, 0.75, 1.0)  # quantiles of a model's residuals, tried as its scale


def discordant(residuals: Array, sigma: Array, is_suspect: Array) -> tuple[Array, Array]:
    """The probability that each measurement is wrong, and how far it then misses.

    Parameters
    ----------
    residuals
        The logarithm of each measurement over each prediction, on (model, measurement). Every
        model has a free scale.
    sigma
        How far a sound measurement misses, on (measurement,).
    is_suspect
        Which measurements could be wrong.
    """
    misses = residuals - np.quantile(residuals, _OFFSETS, axis=1)[..., None]
    widths = np.multiply.outer(list(_LOOSER), sigma)[:, None, None]
    sound = np.exp(-0.5 * (misses / widths) ** 2) / (np.sqrt(2 * np.pi) * widths)
    either = sound + np.where(is_suspect, _WRONG / _ANY_MISS, 1e-300)
    log_chances = np.log(list(_LOOSER.values()))[:, None, None]
    shares = softmax(np.log(either).sum(axis=-1) + log_chances)[..., None] * (1 - sound / either)
    wrong = shares.sum(axis=(0, 1, 2))
    return wrong * is_suspect, (shares * misses).sum(axis=(0, 1, 2)) / (wrong + 1e-300)
