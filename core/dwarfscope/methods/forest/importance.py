"""How much of a forest's knowledge of each parameter comes from each wavelength."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array
from dwarfscope.methods.forest.linear import local_slopes
from dwarfscope.spectra.molecules import BANDS

# Neighbouring bins carry the same information. This variance, in ln flux, shares it among them.
_RIDGE = 0.03
_WIDEST_BIN = 1.011  # the ratio of its ends; a wider step between two is a gap


def responses(clean: Array, targets: Array) -> Array:
    """How each parameter changes the features of models without errors.

    Parameters
    ----------
    clean
        Each bin's log flux less their mean, and then that mean, on (row, feature).
    targets
        The parameters, on (row, parameter).

    Returns
    -------
    The slopes on (range of Teff, feature, parameter). The bins' are about their median, so that a
    parameter which deepens one band leaves the others at zero.
    """
    slopes = local_slopes(targets, clean, targets[:, 0], 1e-9).swapaxes(1, 2)
    slopes[:, :-1] -= np.median(slopes[:, :-1], axis=1, keepdims=True)
    return slopes


def contributions(features: Array, answers: Array, response: Array, teff: Array) -> Array:
    """How far each bin moves the answers toward a change in a parameter, on (parameter, bin).

    It is the product of the `responses` of the bin to the parameter, and of the trees' ``answers``
    (row, parameter) to the bin. What the overall brightness tells is shared among all the bins.
    """
    product = local_slopes(features, answers, teff, _RIDGE) * response
    helpful = np.maximum(product, 0).mean(axis=0)
    return (helpful[:-1] + helpful[-1] / (len(helpful) - 1)).T


def shares(amounts: Array, names: Sequence[str], wavelength: Array) -> xr.Dataset:
    """Each parameter's share of importance on (bin,), and the ``joint`` share of them all.

    ``amounts`` is on (group of trees, parameter, bin). The coordinate ``by_group`` keeps the shares
    that each group found alone, whose scatter is the uncertainty.
    """
    amounts = np.concatenate([amounts, amounts.sum(axis=1, keepdims=True)], axis=1) + 1e-300
    by_group, names = amounts / amounts.sum(axis=2, keepdims=True), [*names, "joint"]
    means = zip(names, by_group.mean(axis=0), strict=True)
    return xr.Dataset(
        {name: ("bin", share) for name, share in means},
        {
            "wavelength": ("bin", wavelength),
            "by_group": (("group", "target", "bin"), by_group),
            "target_name": ("target", names),
        },
    )


def _by_group(importance: xr.Dataset, name: str) -> Array:
    """A parameter's shares on (group, bin). A fit of format 1 or 2 has only their mean."""
    if "by_group" not in importance.coords:
        return importance[name].values[None]
    return importance["by_group"].values[:, list(importance["target_name"].values).index(name)]


def _standard_error(by_group: Array) -> Array:
    return by_group.std(axis=0) / np.sqrt(len(by_group) - 1 or np.nan)


def error_of(importance: xr.Dataset, name: str) -> Array:
    """The standard error of a parameter's share in each bin; NaN if it is not known."""
    return _standard_error(_by_group(importance, name))


def _inside(wavelength: Array, molecule: str) -> Array:
    """The part of each bin that lies in a molecule's bands."""
    steps = np.abs(np.diff(np.log(wavelength)))
    half = np.minimum(np.r_[steps, steps[-1]], np.log(_WIDEST_BIN)) / 2 + 1e-9
    spans = np.log([band[1:] for band in BANDS if band[0] == molecule])
    starts, ends = ((spans.T[..., None] - np.log(wavelength)) / half).clip(-1, 1)
    return (ends - starts).sum(axis=0) / 2


def band_importance(importance: xr.Dataset) -> xr.Dataset:
    """The share of a forest's importance that lies in the bands of each molecule.

    Parameters
    ----------
    importance
        The node of that name in a result of the forest.

    Returns
    -------
    The ``share`` and its standard ``error`` on (parameter, molecule), and the share of the
    ``bins`` that each molecule's bands hold. The last molecule is ``elsewhere``.
    """
    wavelength, names = importance["wavelength"].values, list(map(str, importance.data_vars))
    inside = {molecule: _inside(wavelength, molecule) for molecule, _, _ in BANDS}
    inside = {molecule: part for molecule, part in inside.items() if part.any()}
    inside["elsewhere"] = np.ones(len(wavelength)) - sum(inside.values())
    parts = np.array(list(inside.values())).T
    sums = np.stack([_by_group(importance, name) @ parts for name in names], axis=1)
    return xr.Dataset(
        {
            "share": (("parameter", "molecule"), sums.mean(axis=0)),
            "error": (("parameter", "molecule"), _standard_error(sums)),
            "bins": ("molecule", parts.mean(axis=0)),
        },
        {"parameter": names, "molecule": list(inside)},
    )
