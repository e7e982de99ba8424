"""What a retrieved atmosphere says: its bulk values, its limits, and where its light comes from."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import xarray as xr

from dwarfscope._util.constants import L_SUN, R_JUP, SIGMA_SB, Array
from dwarfscope._util.gases import VMR, formula
from dwarfscope._util.notes import Note
from dwarfscope._util.quantities import OFFSET
from dwarfscope._util.random import truncated_normal
from dwarfscope.methods.result import Result
from dwarfscope.models.atmosphere import NO_LOG_VMR, Atmosphere
from dwarfscope.models.problem import Problem
from dwarfscope.physics import chemistry, column
from dwarfscope.physics.derived import composition, temperature_profile
from dwarfscope.physics.tracks import mass_mjup

# The starter set's own error, as retrievals of published models show it (docs/validation.md).
LOGG_ERROR, GAS_ERROR, TEFF_ERROR = 0.75, 0.12, 0.025  # dex, dex, and in ln Teff
_SLIDE = 0.5  # dex of every abundance, and of every pressure, for each dex of gravity
_MAIN_GASES = {"h2o", "ch4"}
LIMIT_LEVEL = 95  # percent
# A gas is undetected if this percentile of its draws is so many dex below its limit, or is so near
# the least that a model can have.
_LOW_TAIL, _LONG_TAIL, _NEARLY_NONE = 2.5, 2.0, NO_LOG_VMR + 0.7
_MOST_BEYOND = 0.1  # of the light, that may come from conditions that a table lacks
WARMEST_K = 1400.0  # about T0; warmer dwarfs have thick clouds, and gases that no set here has
_CLEAR_BELOW_K = 1100.0  # about T4


def _is_held(problem: Problem, name: str) -> bool:
    """Whether a prior has already been applied to a parameter."""
    return name in problem.priors or (bool(problem.mass) and name in ("logg", "radius_rjup"))


def _widened(result: Result, model: Atmosphere, draws: Mapping[str, Array]) -> dict[str, Array]:
    """The draws that approximate opacities leave in doubt, each moved by its own error.

    A change of gravity slides the abundances and the photosphere with it, and one of Teff changes
    the radius, so that the spectrum and the luminosity stay nearly as they were.
    """
    problem, rough = result.problem, model.opacities.approximate
    rng, size = problem.generator("opacities", problem.only), len(draws["logg"])

    def moved(name: str, by: Array | float, sigma: float) -> Array:
        if _is_held(problem, name):
            return draws[name]
        own = model.parameters[name]
        return truncated_normal(draws[name] + by, sigma, own.low, own.high, rng.random(size))[0]

    found, slide = {}, np.zeros(size)
    if _MAIN_GASES & set(rough):
        found["logg"] = moved("logg", 0, LOGG_ERROR)
        slide = _SLIDE * (found["logg"] - draws["logg"])
        if _is_held(problem, "logg") or "logg" in problem.bounds:  # the gases take up its error
            slide = _SLIDE * LOGG_ERROR * rng.normal(size=size)
        cooling = np.sqrt(draws["t_node_3"] * draws["t_node_4"])  # over a dex of pressure, at 1 bar
        found["t_1bar"] = moved("t_1bar", draws["t_1bar"] * (cooling**slide - 1), 1.0)
        if not (problem.constrains_radius or problem.mass):
            warmer = np.exp(TEFF_ERROR * rng.normal(size=size))
            found["teff"] = draws["teff"] * warmer
            if "radius_rjup" in draws:
                found["radius_rjup"] = draws["radius_rjup"] / warmer**2
    for gas in model.opacities.gases if rough else ():
        found[VMR + gas] = moved(VMR + gas, slide, GAS_ERROR if gas in rough else 1e-3)
    return found


def _undetected(draws: Mapping[str, Array]) -> list[str]:
    """The gases whose draws trail off toward none at all."""
    gases = (name for name in draws if name.startswith(VMR))
    tails = {name: np.percentile(draws[name], [_LOW_TAIL, LIMIT_LEVEL]) for name in gases}
    varying = ((name, low, high) for name, (low, high) in tails.items() if high > low)
    return [name for name, low, high in varying if low < max(high - _LONG_TAIL, _NEARLY_NONE)]


def _bulk(draws: Mapping[str, Array]) -> dict[str, Array]:
    """The luminosity and the mass, if there is a radius."""
    if (radius := draws.get("radius_rjup")) is None:
        return {}
    luminosity = 4 * np.pi * (radius * R_JUP) ** 2 * SIGMA_SB * draws["teff"] ** 4
    return {"log_lbol": np.log10(luminosity / L_SUN), "mass_mjup": mass_mjup(draws["logg"], radius)}


def _contributions(problem: Problem, model: Atmosphere, point: Array) -> Array:
    """The share of each fitted data set's points that each layer lights, on (part, layer)."""
    data, shares = problem.observation, model.contributions(point)
    at_points = data.operator(model.wavelength, model.power) @ shares.T
    return np.array([at_points[data.source == part].mean(axis=0) for part in problem.parts])


def _beyond(model: Atmosphere, point: Array, light: Array) -> Iterator[Note]:
    """The table, if there is any, that most of the light comes from beyond."""
    temperature = column.temperatures(model.temperature_nodes(point[None])[0], column.LAYER_BAR)
    shares = {}
    for table in model.opacities.tables:
        pairs = (table.axes.temperature, temperature), (table.axes.pressure, column.LAYER_BAR)
        outside = np.any([(own < known[0]) | (own > known[-1]) for known, own in pairs], axis=0)
        shares[table.gas] = float(light[outside].sum())
    if shares[gas := max(shares, key=shares.__getitem__)] > _MOST_BEYOND:
        yield Note("beyond_tables", gas=formula(gas), share=shares[gas])


def _kind_flags(model: Atmosphere, teff: float) -> Iterator[Note]:
    if teff > WARMEST_K:
        yield Note("not_cloud_free", hot=True)
    elif teff > _CLEAR_BELOW_K and not model.has_cloud:
        yield Note("not_cloud_free")
    if model.opacities.approximate:
        yield Note("approximate", gases=", ".join(map(formula, model.opacities.approximate)))


def _structure(profile: xr.Dataset, light: Array, parts: tuple[int, ...]) -> xr.Dataset:
    """The band of T(P), with what is to be drawn on it."""
    pressure = profile["pressure"].values
    balance = chemistry.equilibrium(pressure, profile["median"].values)
    clouds, layers = chemistry.condensation(pressure), np.log(column.LAYER_BAR)
    per_dex = light / np.diff(np.log10(column.LEVEL_BAR))
    shares = [np.interp(np.log(pressure), layers, own) for own in per_dex]
    return profile.assign(
        contribution=(("part", "pressure"), shares),
        equilibrium=(("gas", "pressure"), list(balance.values())),
        condensation=(("cloud", "pressure"), list(clouds.values())),
    ).assign_coords(part=list(parts), gas=list(balance), cloud=list(clouds))


def complete(result: Result, model: Atmosphere) -> None:
    """Add to an atmosphere's result what follows from it, its opacities' error, and its flags."""
    shape = result.draws["logg"].shape
    draws = {name: values.ravel() for name, values in result.draws.items()}
    draws["teff"] = model.teff(np.column_stack([draws[name] for name in model.names]))
    undetected, wider = _undetected(draws), _widened(result, model, draws)
    offsets = {OFFSET + name: values - draws[name] for name, values in wider.items()}
    draws |= wider
    draws |= _bulk(draws)
    if not {VMR + gas for gas in _MAIN_GASES} & set(undetected):
        draws |= composition({n: v for n, v in draws.items() if n not in undetected})
    nodes = model.temperature_nodes(np.column_stack([draws[name] for name in model.names]))
    profile = temperature_profile(draws | {"t_bottom": nodes[:, -1]})
    assert profile is not None
    leading = {name: draws[name] for name in ("teff", "logg", "radius_rjup") if name in draws}
    result.draws = {name: own.reshape(shape) for name, own in (leading | draws | offsets).items()}
    point = model.most_central(result.model.members(result.points)[0])
    light = _contributions(result.problem, model, point)
    result.extras["temperature_profile"] = partial(_structure, profile, light, result.problem.parts)
    result.flags += _kind_flags(model, result.median("teff"))
    result.flags += _beyond(model, point, light.mean(axis=0))
    result.about["upper_limits"] = {n: np.percentile(draws[n], LIMIT_LEVEL) for n in undetected}
    result.about["opacities"] = {table.gas: table.source for table in model.opacities.tables}
    result.about["references"] = (*result.about["references"], *model.references)
