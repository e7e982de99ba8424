"""Models against models: train a forest on one grid, and test it on models it has never seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.constants import JUPITER_DILUTION, Array, Span
from dwarfscope._util.errors import InputError, unknown
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope._util.quantities import symbol
from dwarfscope._util.random import log_uniform
from dwarfscope.calibration.sample import CalibrationMatch, bundled_sample
from dwarfscope.checks.predictions import Predictor
from dwarfscope.fitting.settings import Settings
from dwarfscope.grids.choose import NEAR_INFRARED, grid_for
from dwarfscope.grids.library import LIBRARY
from dwarfscope.methods.forest.recipes import DefaultRecipe, Recipe
from dwarfscope.methods.published.forest import (
    FEWEST_NODES,
    PAPER_F_RANGE,
    PaperRecipe,
    enlarged,
    split_rows,
)
from dwarfscope.methods.simulator import RADIUS_PRIOR
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.grid import GridModel, model_of
from dwarfscope.models.matching import blank, match
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.observation import Observation
from dwarfscope.spectra.schema import selected

ENLARGEMENT_STEP = 0.05  # in log g, as in Lueber et al. (2023)
_SHARED = ("teff", "logg", "mh", "co", "alpha", "logkzz", "fsed")
_MAX_TESTS = 2000


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The set-up of a test. ``noise_like`` gives each pixel the δF/F of a real spectrum."""

    recipe: str = "default"
    error_model: str = "empirical"  # of `calibrate`; `evaluate` sets models against models
    snr: float | None = 50.0
    range: Span | None = None
    exclude: tuple[Span, ...] = ()
    limits: Mapping[str, Span] = field(default_factory=dict)
    enlarge: bool = False
    noise_like: tuple[Array, Array] | None = None  # wavelength and δF/F
    absolute: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        Settings(recipe=self.recipe, range=self.range, limits=self.limits, seed=self.seed)
        if self.snr is not None and not 0 < self.snr < 1e6:
            raise InputError(f"An S/N of {self.snr:g} is not usable. Give a positive number.")
        if self.enlarge and self.recipe != "paper":
            raise InputError(
                "Enlargement belongs to the paper recipe; the default one already interpolates."
            )


def limited(
    name: str, span: Span | None, limits: Mapping[str, Span], others: Sequence[str] = ()
) -> GridModel:
    """A grid within limits, each of which must name one of its parameters or of ``others``."""
    grid = grid_for(name, span)
    known = [*grid.attrs["parameters"].split(), *others]
    for parameter in limits:
        if parameter not in known:
            raise unknown("parameter in this grid", parameter, dict.fromkeys(known))
    model = model_of(LIBRARY.subset(grid, limits, {}))
    if len(model.nodes) < FEWEST_NODES:
        raise InputError(
            f"{model.title} has fewer than {FEWEST_NODES} models within the limits. Widen them."
        )
    return model


def usual_span(models: Sequence[ForwardModel], span: Span | None) -> Span | None:
    """The range asked for; or else 0.9-2.39 µm, unless the grids lie elsewhere."""
    reach = all(s.wavelength[0] < 1.5 < s.wavelength[-1] for s in models)
    return span or (NEAR_INFRARED if reach else None)


def overlapping(train: str, test: str, trial: Trial) -> tuple[GridModel, GridModel]:
    """Two grids, cut to the ranges of Teff and log g that both have."""
    both = [
        n for name in (train, test) for n in grid_for(name, trial.range).attrs["parameters"].split()
    ]
    pair = [limited(name, trial.range, trial.limits, both) for name in (train, test)]
    limits, titles = dict(trial.limits), " and ".join(sorted(model.title for model in pair))
    for name in _SHARED:
        if all(name in model.names and name not in model.categories for model in pair):
            first, second = (model.parameters[name] for model in pair)
            limits[name] = float(max(first.low, second.low)), float(min(first.high, second.high))
            if limits[name][0] >= limits[name][1]:
                raise InputError(f"{titles} share no range of {symbol(name)}. Choose another pair.")
    try:
        return limited(train, trial.range, limits, both), limited(test, trial.range, limits, both)
    except InputError:  # at limits that no one asked for
        raise InputError(
            f"{titles} overlap too little: one has under {FEWEST_NODES} models in the ranges that "
            "they share. Choose another pair."
        ) from None


def _observation(models: Sequence[GridModel], trial: Trial) -> tuple[Observation, Array | None]:
    """Pixels that the grids share, and the δF/F of each."""
    part = blank(models[0], usual_span(models, trial.range), 1, trial.absolute).parts[0]
    part = match([part.take(selected(part.wavelength, None, trial.exclude))], models)[0][0]
    noise = None if trial.snr is None else np.full(len(part.flux), 1 / trial.snr)
    if trial.noise_like is not None:
        noise = np.interp(part.wavelength, *trial.noise_like).clip(1e-4, 1)
    error = part.flux * (1e-4 if noise is None else noise)
    return Observation([replace(part, error=error)], trial.absolute), noise


def evaluate(
    grid: str, test_grid: str | None = None, trial: Trial | None = None
) -> Steps[xr.DataTree]:
    """Train on one grid; test on the fifth of its nodes that were kept out, or on another grid.

    The result holds the variables of `Predictor.table`, the trees' ``depth``, and an
    ``importance`` node.
    """
    trial = trial or Trial()
    yield Progress("preparing the grids")
    other, step = test_grid not in (None, grid), ENLARGEMENT_STEP * trial.enlarge
    if other:
        train, test = overlapping(grid, str(test_grid), trial)
    else:
        train = test = limited(grid, trial.range, trial.limits)
    observation, noise = _observation([train, test], trial)
    points = enlarged(test, step)
    points = points if other else points[split_rows(len(points))[1]]
    if len(points) < 2:
        raise InputError(
            f"{test.title} has too few models within the limits to test on. Widen them."
        )
    learned = train if other or trial.recipe == "paper" else train.without(points)
    recipe: Recipe
    if trial.recipe == "paper":
        recipe = PaperRecipe(train, observation, noise=noise, enlarge=step, split=not other)
    else:
        recipe = DefaultRecipe(
            Problem(learned, observation, CalibrationMatch(bundled_sample()), error_model="none")
        )
    forest = yield from within(recipe.train(), 0, 0.95)
    rng = np.random.default_rng(trial.seed)
    points = points[rng.permutation(len(points))[:_MAX_TESTS]]
    real = dict(zip(test.names, points.T, strict=True))
    if "radius_rjup" in real:
        radius = real["radius_rjup"]
    elif trial.recipe == "paper":  # each forest is tested on the radii that it was trained on
        radius = np.sqrt(rng.uniform(*PAPER_F_RANGE, len(points)))
    else:
        radius = log_uniform(RADIUS_PRIOR, len(points), rng)
    flux = test.bind(observation)(points)[0]
    flux = flux * (radius**2 * JUPITER_DILUTION)[:, None]
    if noise is not None:
        flux *= 1 + noise * rng.normal(size=flux.shape)
    real |= {"radius_rjup": radius} if trial.absolute else {}
    real = {name: values for name, values in real.items() if name not in test.categories}
    table = Predictor(recipe, forest, learned).table(real, recipe.sampled(observation, flux))
    table["depth"] = "tree", forest.trees.depths
    table.attrs = {
        "train": train.title,
        "test": test.title,
        "grid": grid,
        "train_seconds": forest.seconds,
    }
    return xr.DataTree.from_dict({"/": table, "importance": recipe.importance(forest)})


def report(evaluation: xr.DataTree) -> dict[str, Any]:
    """The numbers that ``dwarfscope evaluate --json`` prints."""
    names = evaluation.dataset["parameter"].values.tolist()
    return {
        "r2": dict(zip(names, evaluation.dataset["r2"].values.tolist(), strict=True)),
        "n_test": evaluation.sizes["test"],
        "train_seconds": evaluation.attrs["train_seconds"],
        "mean_tree_depth": float(evaluation.dataset["depth"].values.mean()),
    }
