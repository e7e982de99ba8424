"""What a model predicts: simulated spectra, and the spectra and magnitudes of a fit's draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.constants import C_KMS, JUPITER_DILUTION, Array, Span
from dwarfscope._util.errors import InputError, unknown
from dwarfscope._util.progress import finish
from dwarfscope._util.quantities import OFFSET, Estimate, estimate
from dwarfscope._util.random import log_uniform
from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.prepare import with_effects
from dwarfscope.fitting.settings import Settings
from dwarfscope.grids.choose import NEAR_INFRARED
from dwarfscope.grids.library import LIBRARY, load_grid
from dwarfscope.models.atmosphere import CLOUD, atmosphere, names_atmosphere
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.effects import Moved
from dwarfscope.models.grid import model_of, whole_grid
from dwarfscope.opacities import library as opacities
from dwarfscope.photometry.filter_names import system_of
from dwarfscope.photometry.filters import Curves, get_filter
from dwarfscope.physics import tracks
from dwarfscope.report.results import (
    fit_nodes,
    fit_of,
    is_retrieved,
    leaf,
    observed_of,
    settings_of,
    voided,
    withheld,
)
from dwarfscope.spectra.passband import MIN_COVERAGE
from dwarfscope.spectra.resample import interpolation
from dwarfscope.spectra.schema import make_spectrum, selected

Values = Mapping[str, Array | float | str]
_MOST_DRAWS = 0.9  # must lie within a sampling, for its magnitudes to be the fit's
_MYSTERY_AGES = (0.05, 10.0)  # Gyr
_DWARFS_LOG_LBOL = (-7.0, -2.8)  # from the coldest Y dwarfs to the late M dwarfs


def points_of(model: ForwardModel, values: Values) -> Array:
    """A model's points from values by name. A companion shares what it is not given."""
    columns = []
    for parameter in model.free:
        name = parameter.name
        given = values.get(name, values.get(name.removesuffix("_b"), parameter.value))
        if given is None:
            needed = ", ".join(model.core.names)
            raise InputError(f"{model.title} needs a value for each of: {needed}.")
        column = np.ravel(given)
        if (labels := model.categories.get(name)) is not None:
            if not np.isin(column, labels).all():
                raise unknown(name, str(column[0]), map(str, labels))
            column = (column[:, None] == labels).argmax(axis=1)
        columns.append(column.astype(float))
    return np.column_stack(np.broadcast_arrays(*columns))


def _at_ten_pc(model: ForwardModel, values: Values) -> Array:
    radius = np.ravel(values.get("radius_rjup", 1)).astype(float)[:, None]
    return model.spectra(points_of(model, values)) * (radius**2 * JUPITER_DILUTION)


def simulate(
    grid: str | ForwardModel,
    *,
    snr: float = 50.0,
    range: Span | None = None,
    sampling: str | None = None,
    seed: int = 0,
    **values: float | str,
) -> xr.Dataset:
    """A noisy spectrum of a model at 10 pc, such as ``simulate("sand", teff=1500, logg=5, ...)``.

    ``snr`` is per pixel, and ``range`` in µm. Besides the model's own parameters it takes
    ``radius_rjup``, ``av``, ``shift_kms``, ``vsini_kms``, and a cooler companion's ``teff_b``,
    ``logg_b``, … and ``radius_ratio``.
    """
    if isinstance(grid, str) and names_atmosphere(grid):
        grid = finish(atmosphere(cloud=CLOUD.name in values))
    elif isinstance(grid, str):
        grid = whole_grid(grid, range, sampling)
    model = with_effects(grid, Settings(extinction="av" in values), binary="teff_b" in values)
    if vsini := float(values.get("vsini_kms", 0)):
        model = Moved(model, 0, vsini)
    keep = selected(model.wavelength, range)
    flux = _at_ten_pc(model, values)[0, keep]
    if not (len(flux) and np.isfinite(flux).all() and snr > 0):
        raise InputError(
            f"{model.title} has no model there. See its coverage with: dwarfscope grids list"
        )
    noisy = flux * (1 + np.random.default_rng(seed).normal(size=len(flux)) / snr)
    return make_spectrum(
        model.wavelength[keep] * np.exp(float(values.get("shift_kms", 0)) / C_KMS),
        noisy,
        flux / snr,
        resolving_power=model.power[keep],
        scale="absolute",
        name=f"simulated from {model.title}",
    )


def check_same_model(result: xr.DataTree) -> None:
    """Refuse to go on from a result whose model is not at hand as it was."""
    facts = about(result)
    if about(fit_of(result))["effects"] or not (facts["sampling"] or is_retrieved(facts)):
        raise InputError(
            "This fit was made with a model or an effect written in Python, which its file does "
            "not hold. Pass the draws to your own function."
        )
    if is_retrieved(facts):
        if opacities.installed().key != facts["checksum"]:
            raise InputError(
                "The opacities have changed since this fit was made, so they no longer give its "
                "models. Install them as they were, or fit again."
            )
    elif load_grid(facts["grid"], facts["sampling"]).attrs["checksum"] != facts["checksum"]:
        raise InputError(
            f"The grid {facts['grid']} has changed since this fit was made, so it no longer gives "
            "the fit's models. Install the grid as it was, or fit again."
        )


def chosen_draws(
    result: xr.DataTree, index: Array | None = None, count: int = 200
) -> dict[str, Array]:
    """Some of a result's draws by name: those at ``index``, or ``count`` spread through it.

    An atmosphere's are without its opacities' error, and so give the spectra that were fitted.
    """
    draws = {str(name): v.values.ravel() for name, v in leaf(result, "posterior").data_vars.items()}
    size = len(next(iter(draws.values())))
    index = np.linspace(0, size - 1, min(count, size)).astype(int) if index is None else index
    for name in [name for name in draws if OFFSET + name in draws]:
        draws[name] = draws[name] - draws[OFFSET + name]
    return {name: values[index] for name, values in draws.items()}


def _core(facts: Mapping[str, Any], settings: Settings, sampling: str | None) -> ForwardModel:
    if is_retrieved(facts):
        return finish(atmosphere(cloud=settings.cloud))
    grid = load_grid(facts["grid"], sampling or facts["sampling"])
    return model_of(LIBRARY.subset(grid, settings.bounds, settings.categories))


def draw_spectra(
    result: xr.DataTree, draws: Values, sampling: str | None = None
) -> tuple[Array, Array]:
    """A grid's wavelengths, and draws' spectra (draw, wavelength) on the fitted data's scale."""
    check_same_model(result)
    settings, observed = settings_of(fit_of(result)), observed_of(result)
    core = _core(about(result), settings, sampling)
    model = with_effects(core, settings, binary="radius_ratio" in draws)
    flux = _at_ten_pc(model, draws)
    if not ("radius_rjup" in draws and about(observed)["absolute"]):
        anchor = np.argmax([part["calibrated"] for part in about(observed)["parts"]])
        own = observed["source"].values == anchor
        seen = (interpolation(model.wavelength, observed["wavelength"].values[own]) @ flux.T).T
        median = leaf(result, "prediction")["median"].values[own]
        flux *= (seen @ median / (seen**2).sum(axis=1))[:, None]
    return model.wavelength, flux


def why_no_magnitudes(fit: xr.DataTree, result: xr.DataTree | None = None) -> str:
    """Why a result (by default the best) does not describe the object; empty if it may."""
    if reason := voided(fit):
        return f"There are no magnitudes to predict. {reason}"
    facts = about(fit_nodes(fit, ranked=True)[0] if result is None else result)
    code = about(leaf(fit, "adopted")).get("withheld_code")
    # Too few wavelengths for a temperature still give magnitudes, and an atmosphere may fit
    # where no grid does.
    if code in (None, "unsupported") or (code == "unmatched" and is_retrieved(facts)):
        return ""
    return f"There are no magnitudes to predict. {withheld(fit)}"


def synthetic_magnitudes(
    fit: xr.DataTree,
    filters: Sequence[str],
    *,
    result: xr.DataTree | None = None,
    system: str | None = None,
    curves: Curves | None = None,
) -> dict[str, Estimate | None]:
    """Magnitudes that a result (by default the best) predicts; None where no sampling reaches.

    They are apparent if the fit had a parallax or an apparent flux, and absolute if it had only
    an absolute magnitude. For a relative spectrum only their differences mean anything.
    ``system`` is ``vega`` or ``ab``; by default, that of each filter's own survey.
    """
    if reason := why_no_magnitudes(fit, result):
        raise InputError(reason)
    result = fit_nodes(fit, ranked=True)[0] if result is None else result
    settings, facts = settings_of(fit), about(result)
    if system not in (None, "vega", "ab"):
        raise unknown("magnitude system", str(system), ("vega", "ab"))
    check_same_model(result)
    modulus = 0.0
    if settings.parallax and about(leaf(fit, "observed"))["absolute"]:
        modulus = 5 * np.log10(100 / settings.parallax[0])
    bands = {name: get_filter(name, {**settings.filters, **(curves or {})}) for name in filters}
    found: dict[str, Estimate | None] = dict.fromkeys(filters)
    grids = [] if is_retrieved(facts) else LIBRARY.samplings(facts["grid"])
    others = [grid.attrs["sampling"] for grid in grids]
    for sampling in dict.fromkeys([facts["sampling"], *others]):
        if all(found.values()):
            break
        try:
            wavelength, flux = draw_spectra(result, chosen_draws(result), sampling)
        except InputError:  # this sampling lacks the fitted part of the grid
            continue
        known = np.isfinite(flux).all(axis=1)
        for name, band in bands.items():
            weights, covered = band.weights(wavelength)
            if found[name] is None and covered >= MIN_COVERAGE and known.mean() > _MOST_DRAWS:
                zero = band.zero_point(system or system_of(name))
                found[name] = estimate(modulus - 2.5 * np.log10(flux[known] @ weights / zero))
    return found


def mystery(grid: str, snr: float, seed: int) -> tuple[xr.Dataset, dict[str, float | str]]:
    """A simulated object that lies on the evolutionary tracks and in the grid, and its truth.

    The truth holds the grid's parameters, ``radius_rjup``, ``log_lbol`` and ``age_gyr``.
    """
    model, rng = whole_grid(grid), np.random.default_rng(seed)
    points = model.draw(3000, rng)
    ages = log_uniform(_MYSTERY_AGES, len(points), rng)
    log_lbol = rng.uniform(*_DWARFS_LOG_LBOL, len(points))
    mass, radius, *_ = tracks.evolve(log_lbol, ages, tracks.TRACKS[0], rng)
    teff = tracks.effective_temperature(log_lbol, radius)
    evolved = {"teff": teff, "logg": tracks.log_gravity(mass, radius)}
    for name in {"teff", "logg"} & set(model.names):
        points[:, model.names.index(name)] = np.nan_to_num(evolved[name])
    if not len(able := np.flatnonzero(model.contains(points) & np.isfinite(teff))):
        raise InputError(f"{grid} has no model on the evolutionary tracks. Choose another grid.")
    values = model.values(points[able[:1]]) | {"radius_rjup": radius[able[:1]]}
    truth = {name: v[0].item() for name, v in values.items() if name not in model.fixed}
    spectrum = simulate(model, snr=snr, range=NEAR_INFRARED, seed=seed, **truth)
    truth |= {"log_lbol": log_lbol[able[0]].item(), "age_gyr": ages[able[0]].item()}
    return spectrum.assign_attrs(name="Mystery object"), truth
