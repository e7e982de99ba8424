"""Run one method on one grid, and collect its `Result`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from dwarfscope.constants import Array
from dwarfscope.diagnostics import flags
from dwarfscope.errors import InputError
from dwarfscope.grids.scattered import Scattered
from dwarfscope.inference.forest import Forest, PaperRecipe, Recipe
from dwarfscope.inference.likelihood import Likelihood, log_prior
from dwarfscope.inference.mcmc import Chain, sample
from dwarfscope.inference.model import Model, wants
from dwarfscope.inference.paper_chain import sample_as_in_paper
from dwarfscope.inference.result import Result, collect
from dwarfscope.progress import Steps
from dwarfscope.storage import digest

FOREST_DRAWS = 200


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """Random numbers for one purpose, whatever else the fit does before or after."""
    return np.random.default_rng([seed, int(digest(*purpose)[:12], 16)])


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Indices in proportion to the weights, evenly spread and then shuffled."""
    marks = (np.arange(count) + rng.uniform()) / count * weights.sum()
    return rng.permutation(np.searchsorted(np.cumsum(weights), marks).clip(0, len(weights) - 1))


def with_priors(
    likelihood: Likelihood, points: Array, weights: Array, radius: Array | None = None
) -> Array:
    """Weights of draws from the flat prior, times the user's priors and radius limit."""
    settings = likelihood.settings
    if not (settings.priors or settings.mass or wants(settings, "radius_rjup")):
        return weights
    values = likelihood.solve(points, radius=radius).values
    log_p = np.zeros(len(points)) + log_prior(settings, values, likelihood.observation.flux_error)
    if (
        "radius_rjup" in settings.bounds
    ):  # a soft wall, as the draws are too few to hit a narrow limit
        log_p -= (
            0.5
            * (
                (
                    values["radius_rjup"]
                    - values["radius_rjup"].clip(*settings.bounds["radius_rjup"])
                )
                / 0.02
            )
            ** 2
        )
    return weights * np.exp(log_p - log_p.max())


def from_forest(
    model: Model, recipe: Recipe, forest: Forest, rows: Array, weights: Array
) -> Result:
    """The posterior of the training rows that share the spectrum's leaves."""
    rng = generator(model.settings.seed, model.subset.name, "rfr")
    likelihood = Likelihood(model, plain=True)
    points = model.complete(forest.points[rows], rng)[:, likelihood.free]
    radius = forest.radius[rows] if isinstance(recipe, PaperRecipe) and recipe.absolute else None
    weights = with_priors(likelihood, points, weights, radius)
    chosen = resample(weights, FOREST_DRAWS * (1 if radius is None else 5), rng)
    result = collect(
        likelihood,
        "rfr",
        points[chosen][None],
        rng,
        radius=None if radius is None else radius[chosen],
    )
    result.ess_min = float(weights.sum() ** 2 / (weights**2).sum())
    return result


def importance(recipe: Recipe, forest: Forest) -> xr.Dataset:
    """A forest's importance per parameter and jointly, against wavelength."""
    shares = {name: ("bin", share) for name, share in recipe.importance(forest).items()}
    return xr.Dataset(shares, coords={"wavelength": ("bin", recipe.wavelength)})


def by_mcmc(
    model: Model, guesses: Array | None = None, only: Sequence[int] | None = None
) -> Steps[Result]:
    """MCMC in the settings' recipe. Progress states carry the draws so far, by name."""
    if isinstance(model.space, Scattered):
        raise InputError(
            f"{model.subset.title} is a table of simulations, which cannot be interpolated for "
            "MCMC. Use the rfr or npe method."
        )
    method = "binary" if model.own else "mcmc"
    rng = generator(model.settings.seed, model.subset.name, method, only)
    if model.settings.recipe == "paper":
        likelihood = Likelihood(model, plain=True)
        steps = sample_as_in_paper(likelihood, rng)
    else:
        likelihood = Likelihood(model, only=only)
        steps = sample(likelihood, np.empty((0, 0)) if guesses is None else guesses, rng)
    while True:
        try:
            state = next(steps)
        except StopIteration as stop:
            chain: Chain = stop.value
            break
        if state.detail is not None:
            columns = np.moveaxis(state.detail.points, 2, 0)
            state = replace(state, detail=dict(zip(likelihood.names, columns, strict=True)))
        yield state
    result = collect(likelihood, method, chain.points, rng, best_point=chain.best)
    result.ess_min, result.rhat_max, result.converged = chain.ess, chain.rhat, chain.converged
    if chain.modes is not None:
        correlation = flags.correlation_length(result)
        result.about |= {
            "log_posterior": chain.peak,
            "correlation_length": correlation,
        }
        result.flags += flags.rival(likelihood, chain, correlation)
    return result
