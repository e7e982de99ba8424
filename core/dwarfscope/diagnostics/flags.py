"""Reasons to doubt a fit. A flag is ``code: sentence``."""

from collections.abc import Sequence

import numpy as np

from dwarfscope.constants import Array
from dwarfscope.grids.scattered import Scattered
from dwarfscope.inference.likelihood import Likelihood
from dwarfscope.inference.mcmc import Chain
from dwarfscope.inference.model import Model
from dwarfscope.inference.observation import Observation, Part
from dwarfscope.inference.result import Result
from dwarfscope.parameters import symbol, unit
from dwarfscope.physics.tracks import largest_radius
from dwarfscope.spectra.classify import classify, misfit, scaled_to

POOR_MISFIT = 0.25
ODD = 1.5
SMALLEST_RADIUS = 0.7  # Jupiter radii; no track of a brown dwarf goes lower
_FAR_BETTER = 0.7  # ratio of misfits
_EDGE_SHARE = 0.4  # of the draws, within a sliver of the edge
_RIVAL_CHI2 = 4.0  # per independent residual


def code(flag: str) -> str:
    """The part of a flag that programs test."""
    return flag.partition(":")[0]


def _value(name: str, value: float) -> str:
    return f"{value:.0f} K" if unit(name) == "K" else f"{round(value, 2) + 0:g}"


def edges(result: Result) -> list[str]:
    """Parameters whose draws press on the end of the grid, on a hole, or on a limit."""
    model, space, found = result.model, result.model.space, []
    axes = np.array(
        [
            i
            for i, n in enumerate(space.names)
            if n not in space.categories and space.high[i] > space.low[i]
        ],
        int,
    )
    sliver = np.minimum(0.04 * (space.high - space.low), 0.25 * space.step)
    for points, member in zip(model.components(result.theta[:60]), ("", "_b"), strict=False):
        moves = np.concatenate([sign * np.diag(sliver)[axes] for sign in (-1, 1)])
        if not len(moves):
            break
        moved = (points + moves[:, None]).reshape(-1, len(space.names))
        outside = ~space.weights(moved)[1].reshape(2, len(axes), -1)
        for i in axes[(outside.mean(axis=2) > _EDGE_SHARE).any(axis=0)]:
            name, median = space.names[i], float(np.median(points[:, i]))
            limited = (
                np.abs(np.array(model.settings.bounds.get(name, np.inf)) - median).min()
                < 3 * sliver[i]
            )
            where = "the limit that was set" if limited else "the edge of the grid"
            found.append(f"edge: {symbol(name + member)} is at {where} ({_value(name, median)})")
    return found


def gap(result: Result) -> list[str]:
    """Whether the fit leans on models that were interpolated across a hole."""
    space = result.model.space
    if not space.bridges.shape[0]:
        return []
    weights = space.weights(result.model.components(result.theta)[0])[0]
    share = weights.data[weights.indices >= len(space.rows)].sum() / len(result.theta)
    return (
        [f"gap: {share:.0%} of the model is interpolated across a hole in the grid"]
        if share > 0.2
        else []
    )


def radius(result: Result) -> list[str]:
    """Whether the radius is one that no evolutionary track allows."""
    value, teff = result.median("radius_rjup"), result.median("teff")
    if value < SMALLEST_RADIUS:
        return [f"radius: {value:.2f} Jupiter radii is smaller than any brown dwarf"]
    if value > 1 and value > (most := largest_radius(teff, result.model.settings.age)):
        return [
            f"radius: {value:.2f} Jupiter radii is more than the tracks allow at this age "
            f"({most:.2f})"
        ]
    return []


def priors(result: Result) -> list[str]:
    """The priors that the data, or the ends of the grid, pull far away from."""
    return [
        f"prior: {symbol(name)} lies {distance:.0f}σ from its prior"
        for name, (mean, sigma) in result.model.settings.priors.items()
        if (distance := abs(result.median(name) - mean) / sigma) > 3
    ]


def is_poor(result: Result) -> bool:
    """Whether the best model misses the data by far more than models usually do."""
    judged = result.method != "npe" or not isinstance(result.model.space, Scattered)
    return judged and result.misfit > POOR_MISFIT and result.chi2_reduced > 2


def oddity(observation: Observation, least_misfit: float) -> float:
    """The least misfit of any grid or standard, over what is usual: near 1 for an ordinary dwarf.

    The usual misfit grows with the depth of the spectrum's own features, so a smooth galaxy
    stands out at a misfit that is normal for a T dwarf.
    """
    contrast = misfit(
        observation.flux, observation.error, observation.reference, observation.reference
    )
    return float(least_misfit / (0.05 + 0.1 * contrast))


def standard_flags(result: Result) -> list[str]:
    """The flags that need nothing but the result."""
    found = edges(result) + gap(result) + radius(result) + priors(result)
    if is_poor(result):
        found.append(f"poor_fit: the best model misses the flux by {result.misfit:.0%} (RMS)")
    if not result.converged:
        found.append("not_converged: the chain did not pass its convergence test")
    if result.method == "mcmc" and result.model.settings.recipe == "paper":
        found.append("not_a_posterior: the spread of the paper's chain is not a posterior")
    return found


def correlation_length(result: Result) -> float:
    """How many neighbouring residuals count as one: 1 for noise, tens for model error."""
    data = result.model.observation
    residual = ((data.flux - result.band[1]) / result.sigma)[~data.limit]
    power = np.abs(np.fft.rfft(residual, 2 * len(residual))) ** 2
    correlation = np.fft.irfft(power)[: len(residual)]
    correlation /= correlation[0] + 1e-300
    return float(1 + 2 * correlation[1 : np.argmax(np.r_[correlation, 0] < 0.1)].sum())


def rival(likelihood: Likelihood, chain: Chain, correlation: float) -> list[str]:
    """Whether a separate minimum fits nearly as well, given that residuals are correlated."""
    assert chain.modes is not None
    points, log_p = chain.modes.points, chain.modes.log_posterior
    physical = np.flatnonzero(likelihood.free < len(likelihood.model.names))
    for other, level in zip(points[1:], log_p[1:], strict=True):
        apart = (np.abs(other - points[0]) / likelihood.step)[physical]
        if 2 * (chain.peak - level) / correlation > _RIVAL_CHI2 or apart.max(initial=0) < 0.75:
            continue
        between = np.linspace(points[0], other, 9)[1:-1]
        if likelihood.log_posterior(between).min() < level - 2:
            values = likelihood.model.values(likelihood.full(other[None]))
            names = [likelihood.names[i] for i in physical[apart > 0.5]][:3]
            shown = [(n, values[n][0]) for n in names]
            place = ", ".join(
                f"{symbol(n)} = {v if isinstance(v, str) else _value(n, v)}" for n, v in shown
            )
            return [f"rival: another minimum fits nearly as well, at {place}"]
    return []


def _least_misfit(part: Part, models: Array, tilt: Array) -> float:
    """The misfit of the best model (over the part's reference) or standard, each times ``tilt``."""
    seen, error = ((x / part.reference).astype(np.float32) for x in (part.flux, part.error))
    scaled = scaled_to(seen, models * tilt.astype(np.float32), 1 / (error**2 + 0.01))
    standard = classify([(part.wavelength, part.flux / tilt, part.error / tilt)])
    least = misfit(seen, error, scaled, np.ones_like(seen)).min(initial=np.inf)
    return float(min(least, standard.misfit if standard else np.inf))


def f_nu(models: Sequence[Model], unlabelled: Sequence[int]) -> list[str]:
    """Whether a spectrum with no stated unit fits far better when read as F_ν."""
    data, found, rng = models[0].observation, [], np.random.default_rng(0)
    nodes = [m.complete(m.space.points[:: len(m.space.points) // 300 + 1], rng) for m in models]
    spectra = [model.spectra(theta) for model, theta in zip(models, nodes, strict=True)]
    flux = np.vstack([spectrum[valid] for spectrum, valid in spectra])
    for index in unlabelled:
        part, own = data.parts[index], flux[:, data.source == index]
        as_lambda, as_nu = (_least_misfit(part, own, part.wavelength**power) for power in (0, 2))
        if as_nu < _FAR_BETTER * as_lambda:
            found.append(
                f"f_nu: {part.name} fits far better as F_ν; if it is, set the flux unit to f_nu"
            )
    return found
