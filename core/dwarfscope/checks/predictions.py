"""Real versus predicted: a forest's answers for spectra whose parameters are known."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array
from dwarfscope._util.progress import Progress, Steps
from dwarfscope.calibration.sample import FOLDS, POWER
from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import prepare
from dwarfscope.methods.forest.recipes import Forest, Recipe
from dwarfscope.methods.forest_method import recipe_for
from dwarfscope.methods.published.forest import PaperRecipe
from dwarfscope.methods.simulator import RADIUS_PRIOR
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.problem import Problem
from dwarfscope.report import results
from dwarfscope.spectra.scaling import best_scale
from dwarfscope.synthetic import check_same_model

_TESTS = 500
_BATCHES = 20  # so that the training models are never all in memory
_AS_SHARP = 2.0  # times the sample's resolving power: sharper data show what its spectra lack
Posteriors = list[tuple[Array, Array]]  # for each spectrum, training rows and their weights


def r_squared(real: Array, predicted: Array) -> float:
    """The coefficient of determination (Lueber & Burgasser 2025, equation 8)."""
    return float(1 - np.sum((real - predicted) ** 2) / np.sum((real - real.mean()) ** 2))


class Predictor:
    """A trained forest, with the model that it learned."""

    def __init__(self, recipe: Recipe, forest: Forest, model: ForwardModel) -> None:
        self.recipe, self.forest, self.model = recipe, forest, model
        self._spectra = model.bind(recipe.sampling)

    def _radius(self, posteriors: Posteriors, flux: Array) -> Array:
        forest = self.forest
        if isinstance(self.recipe, PaperRecipe):
            return np.sqrt([weights @ forest.radius[rows] ** 2 for rows, weights in posteriors])
        # As in a fit, it scales the posterior's models to the data. A cold model's flux falls so
        # steeply with Teff that they are averaged in the logarithm.
        batches = np.array_split(forest.points, _BATCHES)
        levels = np.log(np.concatenate([self._spectra(each)[0].mean(axis=1) for each in batches]))
        level = np.exp([weights @ levels[rows] for rows, weights in posteriors])
        radius = np.sqrt(np.abs(flux.mean(axis=1)) / level)
        return radius.clip(*RADIUS_PRIOR)  # as every other prediction lies in the trained range

    def table(
        self, real: Mapping[str, Array], flux: Array, folds: Array | None = None
    ) -> xr.Dataset:
        """The mean of each spectrum's posterior, beside its real parameters.

        Parameters
        ----------
        real
            The known parameters by name. A category, or one that does not vary, is left out.
        flux
            On (test, point) of the recipe's sampling.
        folds
            For real dwarfs, the part of the calibration sample that each belongs to.

        Returns
        -------
        ``real`` and ``predicted`` on (parameter, test), and ``r2``; and on (test, point), the
        ``flux`` over its peak and the ``model`` of the predicted parameters, scaled to it.
        """
        forest, features = self.forest, self.recipe.features(flux)
        if folds is None:
            posteriors = forest.neighbours(features)
        else:
            by_fold = [forest.neighbours(features, fold) for fold in range(FOLDS)]
            posteriors = [by_fold[fold][test] for test, fold in enumerate(folds)]
        means = np.array([weights @ forest.points[rows] for rows, weights in posteriors])
        predicted = {"radius_rjup": self._radius(posteriors, flux)}
        predicted |= dict(zip(self.recipe.names, means.T, strict=True))
        numeric = predicted.keys() - self.model.categories.keys()
        names = [name for name in real if name in numeric and np.ptp(real[name]) > 0]
        models, exists = self._spectra(means)
        flux, models = (each / each.max(axis=1, keepdims=True) for each in (flux, models))
        models *= best_scale(flux, models[:, None], np.ones_like(flux))[0]

        def on_tests(values: Mapping[str, Array]) -> tuple[tuple[str, str], Array]:
            return ("parameter", "test"), np.reshape([values[n] for n in names], (-1, len(flux)))

        return xr.Dataset(
            {
                "real": on_tests(real),
                "predicted": on_tests(predicted),
                "r2": ("parameter", [r_squared(real[n], predicted[n]) for n in names]),
                "flux": (("test", "point"), flux.astype(np.float32)),
                "model": (("test", "point"), np.where(exists[:, None], models, np.nan)),
            },
            {"parameter": names, "wavelength": ("point", self.recipe.sampling.wavelength)},
        )


def _real_dwarfs(predictor: Predictor, problem: Problem) -> xr.Dataset | None:
    """The answers for the calibration dwarfs on the grid; None if the data are unlike theirs."""
    sample, sampling, model = problem.match.sample, predictor.recipe.sampling, predictor.model
    wavelength, table = sampling.wavelength, sample.table
    powers = [np.median(part.power) for part in problem.observation.parts if not part.bands]
    power = min(max(powers, default=0), len(wavelength) / np.ptp(np.log(wavelength)))
    is_covered = sample.edges[0] < wavelength.min() and wavelength.max() < sample.edges[-1]
    for name in {"teff", "logg"} & set(model.names):
        table = table[table[name].between(model.parameters[name].low, model.parameters[name].high)]
    if not is_covered or power > _AS_SHARP * POWER or "teff" not in model.names or len(table) < 2:
        return None
    rows, radius = table.index.to_numpy(), table["radius_rjup"].to_numpy()
    operator = sampling.operator(sample.wavelength, np.full(len(sample.wavelength), POWER))
    flux = (operator @ sample.flux[rows].T).T * radius[:, None] ** 2
    known = ["teff", "logg", *(["radius_rjup"] if problem.observation.absolute else [])]
    real = {name: table[name].to_numpy(float) for name in known}
    found = predictor.table(real, flux, rows % FOLDS if problem.is_empirical else None)
    return found.assign_coords(name=("test", table["name"].to_numpy(str)))


def forest_predictions(result: xr.DataTree) -> Steps[xr.DataTree]:
    """Test the forest that gave a result, on new spectra with the errors that it was trained on.

    Returns
    -------
    The variables of `Predictor.table`. The node ``dwarfs`` has the same for the real dwarfs of the
    calibration sample, each judged by trees that never saw it, if their spectra cover the data.
    The attribute ``retrained`` says that the result came from another version's forest.
    """
    yield Progress("preparing the data")
    check_same_model(result)
    fit, facts = results.fit_of(result), about(result)
    target = prepare(results.spectra_of(fit), results.settings_for_grids(fit))
    core = next(model for model in target.models if model.name == facts["grid"])
    problem = yield from Run(target).own(target.problem(core))
    recipe = recipe_for(problem)
    predictor = Predictor(recipe, (yield from recipe.train()), problem.model.learnable)
    points, radius, flux = recipe.tests(_TESTS, problem.generator("predictions"))
    real = dict(zip(recipe.names, points.T, strict=True))
    real |= {"radius_rjup": radius} if problem.observation.absolute else {}
    table = predictor.table(real, flux)
    table.attrs = {"grid": core.name, "retrained": recipe.key != facts.get("forest")}
    tested = xr.DataTree(table)
    if (dwarfs := _real_dwarfs(predictor, problem)) is not None:
        # A child shares its parent's dimensions, so these take other names.
        tested["dwarfs"] = dwarfs.rename(test="dwarf", parameter="known")
    return tested
