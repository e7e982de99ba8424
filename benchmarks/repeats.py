"""The section of docs/validation.md on what repeats: importance and χ². `validate.py` runs it."""

import numpy as np
from common import markdown
from population import GRIDS
from scipy.optimize import differential_evolution

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.fitting.prepare import prepare
from dwarfscope.methods.forest.recipes import DefaultRecipe
from dwarfscope.readers.examples import benchmarks

NAMES = ("teff", "logg", "mh")
WHOLE, TRIMMED = (0.9, 2.4), ((1.0, 2.4), (0.9, 2.3))


def problem_of(name, grid, **options):
    settings = dwarfscope.Settings(grids=grid, **dwarfscope.example(name).options, **options)
    target = prepare([dwarfscope.example(name).spectrum()], settings)
    return target.problem(target.models[0])


def importance(grid, span, seed):
    recipe = DefaultRecipe(problem_of("HN Peg B", grid, range=span))
    return recipe.importance(finish(recipe._train(np.random.default_rng(seed))))


def correlation(first, second, name):
    shared = np.isin(first["wavelength"], second["wavelength"])
    return np.corrcoef(first[name][shared], second[name])[0, 1]


def importance_row(grid):
    first, second = (importance(grid, WHOLE, seed) for seed in (10, 11))
    trimmed = [importance(grid, span, 12) for span in TRIMMED]
    again = [correlation(first, second, name) for name in NAMES]
    least = [min(correlation(first, other, name) for other in trimmed) for name in NAMES]
    title = problem_of("HN Peg B", grid).model.title
    return [title, *(f"{value:.2f}" for value in (*again, *least))]


def searched(likelihood):
    """The least reduced χ² that a slow global search finds."""

    def chi2(columns):
        return np.minimum(likelihood.least_squares(columns.T.copy()).chi2, 1e15)

    limits = list(zip(likelihood.low, likelihood.high, strict=True))
    options = {"vectorized": True, "updating": "deferred", "polish": False, "popsize": 40}
    return (
        differential_evolution(chi2, limits, seed=0, tol=1e-4, **options).fun / likelihood.freedom
    )


def chi2_row(grid):
    spreads, excesses = [], []
    for name in benchmarks().index:
        example, options = dwarfscope.example(name), {"grids": grid, "methods": "mcmc"}
        fits = (
            dwarfscope.fit(example.spectrum(), seed=seed, **example.options, **options)
            for seed in range(10)
        )
        chi2 = [dwarfscope.summarize(fit)["fits"][0]["chi2_reduced"] for fit in fits]
        spreads.append(max(chi2) / min(chi2) - 1)
        excesses.append(chi2[0] / searched(dwarfscope.Likelihood(problem_of(name, grid))) - 1)
    return [f"{max(spreads):.1%}", f"{max(*excesses, 0):.1%}"]


def section():
    headings = ["Grid", "Teff", "log g", "[M/H]", "Trimmed: Teff", "log g", "[M/H]"]
    headings += ["χ² between seeds", "χ² above a global search"]
    return f"""## Importance and χ² repeat

The first three columns are the correlation of the forest's importance between two trainings on
0.9-2.4 µm. The next three are the lesser correlation when 0.1 µm is trimmed from either end. The
ridge of the importance was chosen on these grids, with other seeds. The last two columns are the
worst of the eleven benchmarks: the range of MCMC's χ² over ten seeds, and its excess over that of
differential evolution.

{markdown(headings, [importance_row(grid) + chi2_row(grid) for grid in GRIDS])}"""
