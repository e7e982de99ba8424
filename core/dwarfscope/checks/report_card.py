"""A grid's report card: how it does on the calibration sample's dwarfs, each left out in turn."""

from functools import partial

import numpy as np
import xarray as xr
from scipy.special import ndtri

from dwarfscope._util.cache import CACHE, Arrays, code_digest
from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, steadily
from dwarfscope._util.storage import digest
from dwarfscope.calibration.sample import POWER, CalibrationSet, bundled_sample
from dwarfscope.checks.coverage import LEVELS
from dwarfscope.fitting.prepare import prepare
from dwarfscope.fitting.settings import Settings
from dwarfscope.methods.evidence import weigh
from dwarfscope.models.errors.residuals import FEWEST_DWARFS, Residuals, residuals_of
from dwarfscope.models.grid import whole_grid
from dwarfscope.spectra.schema import make_spectrum

JUDGED = ("teff", "logg")
LEAST_LOGG_ERROR = 0.1  # the reference's own errors leave out those of the tracks
_GROUPS = {"M": (0, 10), "L0-4": (10, 15), "L5-9": (15, 20), "T0-4": (20, 25), "T5-9": (25, 30)}


def sigmas(real: Array, error: Array, low: Array, median: Array, high: Array) -> Array:
    """How far estimates miss, in units of their error on that side and the reference's together."""
    own = np.where(median > real, median - low, high - median)
    return np.abs(median - real) / np.hypot(own, error)


def _posteriors(grid: str, known: CalibrationSet, rows: Array) -> Steps[Arrays]:
    """The 16th, 50th and 84th percentiles, on (level, parameter, dwarf)."""
    found = []
    for done, row in enumerate(rows):
        yield (state := Progress(f"dwarf {done + 1} of {len(rows)}", done / len(rows)))
        seen = np.isfinite(known.error[row])
        columns = known.wavelength[seen], known.flux[row, seen], known.error[row, seen]
        spectrum = make_spectrum(*columns, resolving_power=POWER)
        target = prepare([spectrum], Settings(grids=(grid,)), sample=known)
        (model,) = target.models
        values = model.values((yield from steadily(weigh(target.problem(model)), state)).points)
        found.append([np.percentile(values.get(name, np.nan), [16, 50, 84]) for name in JUDGED])
    return {"percentiles": np.transpose(found)}


def _mean_residuals(residuals: Residuals, types: Array) -> xr.DataArray:
    groups = {name: (types >= a - 0.5) & (types < b - 0.5) for name, (a, b) in _GROUPS.items()}
    means = {name: residuals.shape[own].mean(axis=0) for name, own in groups.items() if own.any()}
    coordinates = {"group": list(means), "wavelength": residuals.wavelength}
    return xr.DataArray(list(means.values()), coordinates)


def report_card(grid: str) -> Steps[xr.Dataset]:
    """An installed grid's posteriors for the dwarfs in its range of Teff, by shape alone.

    The result holds ``real``, its ``error``, ``low``, ``median`` and ``high`` on (parameter,
    dwarf); ``coverage`` on (parameter, level); and the mean ``residual``, as a share of the local
    flux, on (group of types, wavelength).
    """
    yield Progress("comparing the grid with real dwarfs")
    model, sample = whole_grid(grid), bundled_sample()
    if (residuals := residuals_of(model, sample)) is None:
        raise InputError(
            f"Fewer than {FEWEST_DWARFS} calibration dwarfs lie on {model.title}, so "
            "it has no report card. Its error is fitted to each spectrum instead."
        )
    key = "card-" + digest(code_digest("models", "methods"), model.key, sample.key)
    found = yield from CACHE.obtain(key, partial(_posteriors, grid, sample, residuals.dwarf))
    table, (low, median, high) = sample.table.iloc[residuals.dwarf], found["percentiles"]
    real = table[list(JUDGED)].to_numpy(float).T
    error = np.array([table["teff_err"], table["logg_err"].clip(LEAST_LOGG_ERROR)], float)
    inside = sigmas(real, error, low, median, high)[..., None] <= ndtri(0.5 + LEVELS / 2)
    values = {"real": real, "error": error, "low": low, "median": median, "high": high}
    card = xr.Dataset(
        {name: (("parameter", "dwarf"), each) for name, each in values.items()},
        {"parameter": list(JUDGED), "level": LEVELS},
        {"grid": grid, "title": model.title, "trials": len(table)},
    )
    return card.assign(
        young=("dwarf", sample.young[residuals.dwarf]),
        coverage=(("parameter", "level"), inside.mean(axis=1)),
        residual=_mean_residuals(residuals, table["type"].to_numpy()),
    ).sel(parameter=[name for name in JUDGED if name in model.names])
