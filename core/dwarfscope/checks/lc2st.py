"""The local classifier two-sample test (Linhart et al. 2023): is a posterior right *here*?"""

import warnings

import numpy as np
import xarray as xr
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from dwarfscope._util.constants import Array
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import prepare
from dwarfscope.fitting.retrieval import both_targets
from dwarfscope.methods import registry
from dwarfscope.models.problem import Problem
from dwarfscope.report import results
from dwarfscope.synthetic import check_same_model

NULL_TRIALS = 40
SIMULATIONS = 3000
_LEVELS = np.linspace(0, 1, 101)


def _probabilities(pairs: Array, labels: Array, at: Array, rng: np.random.Generator) -> Array:
    """How likely a newly trained classifier thinks each row of ``at`` is a true pair."""
    classifier = MLPClassifier(
        (48, 48),
        batch_size=min(256, len(pairs) // 2),
        learning_rate_init=0.005,
        max_iter=80,
        early_stopping=True,
        n_iter_no_change=6,
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return classifier.fit(pairs, labels).predict_proba(at)[:, 0]


def lc2st(
    truth: Array,
    data: Array,
    estimated: Array,
    observed: Array,
    at_observed: Array,
    rng: np.random.Generator,
    trials: int = NULL_TRIALS,
) -> Steps[xr.Dataset]:
    """Test an estimated posterior at one observation.

    ``truth`` and ``data`` are simulated pairs; ``estimated`` is one draw of the estimator for
    each row of ``data``; ``at_observed`` are its draws for ``observed``. A small ``p_value``
    rejects the estimator there. The null distribution swaps the two draws of random rows.
    """
    pairs = np.vstack([np.hstack([truth, data]), np.hstack([estimated, data])])
    scaler = StandardScaler().fit(pairs)
    pairs = scaler.transform(pairs).astype(np.float32)
    at = scaler.transform(
        np.hstack([at_observed, np.tile(observed, (len(at_observed), 1))])
    ).astype(np.float32)
    found = []
    for trial in range(trials + 1):
        yield Progress(f"L-C2ST, classifier {trial + 1} of {trials + 1}", trial / (trials + 1))
        swapped = rng.integers(2, size=len(data)) if trial else np.zeros(len(data), int)
        found.append(_probabilities(pairs, np.r_[swapped, 1 - swapped], at, rng))
    statistic = ((np.array(found) - 0.5) ** 2).mean(axis=1)
    cdf = (np.array(found)[..., None] <= _LEVELS).mean(axis=1)
    low, high = np.percentile(cdf[1:], [2.5, 97.5], axis=0)
    return xr.Dataset(
        {
            "null": ("trial", statistic[1:]),
            "cdf": ("level", cdf[0]),
            "cdf_low": ("level", low),
            "cdf_high": ("level", high),
        },
        coords={"level": _LEVELS},
        attrs={
            "statistic": float(statistic[0]),
            "p_value": float(np.mean(statistic >= statistic[0])),
        },
    )


def check_npe(problem: Problem) -> Steps[xr.Dataset]:
    """L-C2ST of the neural posterior at a problem's observation."""
    registry.chosen(["npe"])  # or says what to install
    from dwarfscope.methods.npe.estimator import Estimator

    estimator = Estimator(problem)
    yield from within(estimator.train(), 0, 0.2)
    rng = np.random.default_rng(problem.seed)
    truth, features = estimator.fresh(SIMULATIONS, rng)
    seen = estimator.observe(problem.observation)
    # Parameters are measured from the estimator's own centre in its own widths, which leaves the
    # test unchanged but spares the classifier from having to learn the regression first.
    draws = np.concatenate(
        [estimator.sample(rows, 33, rng) for rows in np.array_split(features, 10)]
    )
    here = estimator.sample(seen, 2000, rng)[0]
    centre, width = draws[:, 1:].mean(axis=1), draws[:, 1:].std(axis=1) + 1e-9
    steps = lc2st(
        (truth - centre) / width,
        estimator.embed(features),
        (draws[:, 0] - centre) / width,
        estimator.embed(seen)[0],
        (here - here.mean(axis=0)) / (here.std(axis=0) + 1e-9),
        rng,
    )
    return (yield from within(steps, 0.2, 1))


def check_result(fit: xr.DataTree, result: xr.DataTree) -> Steps[xr.Dataset]:
    """L-C2ST of the network that gave one of a fit's results, on the pixels that it was given."""
    yield Progress("preparing the data")
    check_same_model(result)
    spectra, settings = results.spectra_of(fit), results.settings_of(fit)
    if results.is_retrieved(about(result)):
        target = (yield from both_targets(spectra, settings))[1]
    else:
        target = prepare(spectra, settings)
    model = next(model for model in target.models if model.name == about(result)["grid"])
    problem = yield from Run(target).own(target.problem(model))
    return (yield from check_npe(problem))
