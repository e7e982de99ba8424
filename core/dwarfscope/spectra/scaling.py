"""Scale models to data, and measure how far they then miss."""

import numpy as np

from dwarfscope._util.constants import Array

USUAL_MISFIT = 0.15  # of the local flux; points with less noise than this count alike
SCALING_FLOOR = 0.05  # of the local flux: added to the errors wherever a model is scaled to data


def best_scale(flux: Array, models: Array, weight: Array) -> tuple[Array, Array]:
    """The least-squares scale factor of each model (Cushing et al. 2008).

    Parameters
    ----------
    flux, weight
        The data and their inverse variance, on (..., point).
    models
        On (..., model, point). Leading axes broadcast against those of the data.

    Returns
    -------
    scale, variance
        The factor that takes each model to the data, and its variance, on (..., model).
    """
    variance = 1 / ((np.square(models) @ weight[..., None])[..., 0] + 1e-30)
    return (models @ (weight * flux)[..., None])[..., 0] * variance, variance


def scaled_to(flux: Array, models: Array, weight: Array) -> Array:
    """Each model, on (model, point), times its `best_scale`."""
    return models * best_scale(flux, models, weight)[0][..., None]


def misfit(flux: Array, error: Array, model: Array, reference: Array) -> Array:
    """The RMS residual beyond the noise, as a fraction of the local flux; model is (..., pixel)."""
    noise = (error / reference) ** 2
    weight = (noise + USUAL_MISFIT**2) ** -2
    excess = ((flux - model) / reference) ** 2 - noise
    chance = np.sqrt(2 * np.sum((noise * weight) ** 2))  # what noise alone adds to the sum, at 1σ
    return np.sqrt(np.maximum((excess @ weight - 2 * chance) / weight.sum(), 0))
