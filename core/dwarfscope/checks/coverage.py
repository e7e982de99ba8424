"""Coverage: how often a method's intervals hold the truth, on simulated spectra."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.constants import JUPITER_DILUTION, Array
from dwarfscope._util.errors import InputError, unknown
from dwarfscope._util.progress import Progress, Steps, steadily, within
from dwarfscope.calibration.sample import CalibrationMatch, bundled_sample
from dwarfscope.checks.evaluate import Trial, limited, usual_span
from dwarfscope.classification.kinds import identity_of
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import Target
from dwarfscope.fitting.settings import Settings
from dwarfscope.methods import registry
from dwarfscope.methods.base import Method
from dwarfscope.methods.published.forest import PAPER_F_RANGE
from dwarfscope.models.atmosphere import atmosphere, names_atmosphere
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.bins import Bins
from dwarfscope.models.errors.empirical import error_of
from dwarfscope.models.errors.independent import FileError
from dwarfscope.models.matching import blank
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.observation import Observation, local_level

MAX_TRIALS = 10_000
LEVELS = np.round(np.linspace(0, 1, 101), 2)
Scores = dict[str, tuple[float, float]]  # the truth's quantile, and the width of the 68% interval


def _score(
    truth: Mapping[str, Array],
    draws: Mapping[str, Array],
    skip: Mapping[str, object],
    rng: np.random.Generator,
) -> Scores:
    scores = {}
    for name in (n for n in truth if n in draws and n not in skip):
        values, real = draws[name].ravel(), truth[name]
        below, equal = np.mean(values < real), np.mean(values == real)
        scores[name] = (
            below + rng.uniform() * equal,
            float(np.diff(np.percentile(values, [16, 84]))[0]),
        )
    return scores


def _by_fitting(template: Target, snr: float, trials: int) -> Steps[list[Scores]]:
    """Fit spectra drawn from the prior, with any empirical error, and noise of a fixed share."""
    (model,), (part,) = template.models, template.data
    rng, scores = np.random.default_rng(template.settings.seed), []
    predict, bins = model.bind(template.observation), Bins(template.observation)
    sample = template.match.sample
    error, bin_of_pixel = error_of(model, bins.plain, sample), bins.matrix.argmax(axis=0)

    def reference(flux: Array) -> Array:
        return local_level(part.wavelength, flux, 0 * flux)

    for trial, point in enumerate(model.draw(trials, rng)):
        yield (state := Progress(f"spectrum {trial + 1} of {trials}", trial / trials))
        truth = dict(zip(model.names, point, strict=True))
        radius = truth.setdefault("radius_rjup", np.sqrt(rng.uniform(*PAPER_F_RANGE)))
        flux = predict(point[None])[0].astype(float) * radius**2 * JUPITER_DILUTION
        seen = replace(part, flux=flux[0], error=flux[0] / snr)
        if template.problem(model).is_empirical:
            teff = np.array([truth.get("teff", np.nan)])
            flux = error.sample(flux, teff, reference, rng, bin_of_pixel)
        noise = FileError(Observation([seen]), [0])
        flux = noise.sample(flux / seen.reference, np.empty((1, 0)), rng) * seen.reference
        parts = [replace(seen, flux=flux[0])]
        settings = replace(template.settings, seed=int(rng.integers(2**32)))
        identity = identity_of(parts, CalibrationMatch(sample))
        target = replace(
            template,
            settings=settings,
            data=parts,
            identity=identity,
            observation=Observation(parts, True),
        )
        results = yield from steadily(Run(target).steps(), state)
        scores.append(_score(truth, results[-1].draws, model.categories, rng))
    return scores


def _coverage(scores: list[Scores], model: ForwardModel, method: Method, recipe: str) -> xr.Dataset:
    names = [name for name in scores[0] if any(score[name][1] > 0 for score in scores)]
    table = np.array([[score[name] for score in scores] for name in names])
    quantile, width = table[..., 0], table[..., 1]
    inside = np.abs(quantile[..., None] - 0.5) <= LEVELS / 2
    return xr.Dataset(
        {
            "coverage": (("parameter", "level"), inside.mean(axis=1)),
            "width": ("parameter", np.median(width, axis=1)),
        },
        coords={"parameter": names, "level": LEVELS},
        attrs={
            "grid": model.name,
            "title": model.title,
            "method": method.name,
            "method_title": method.title,
            "recipe": recipe,
            "trials": len(scores),
        },
    )


def network_coverage(problem: Problem, trials: int) -> Steps[xr.Dataset]:
    """`calibrate` for a problem's own network, on fresh draws of its simulator with all errors."""
    (method,) = registry.chosen(["npe"])
    from dwarfscope.methods.npe.estimator import Estimator

    estimator = Estimator(problem)
    model, rng = estimator.model, np.random.default_rng([problem.seed, 1])
    yield from within(estimator.train(), 0, 0.9)
    points, features = estimator.fresh(trials, rng)
    scores = []
    for start in range(0, len(points), 20):
        yield Progress(f"spectrum {start + 1} of {len(points)}", 0.9 + 0.1 * start / len(points))
        draws = estimator.sample(features[start : start + 20], 1000, rng)
        for truth, own in zip(points[start:], draws, strict=False):
            real, found = (dict(zip(model.names, each, strict=True)) for each in (truth, own.T))
            scores.append(_score(real, found, model.categories, rng))
    return _coverage(scores, model, method, problem.recipe)


def _model(name: str, trial: Trial) -> Steps[ForwardModel]:
    if not names_atmosphere(name):
        return limited(name, trial.range, trial.limits)
    model = yield from atmosphere()
    for parameter in trial.limits.keys() - set(model.names):
        raise unknown("parameter of the atmosphere", parameter, model.names)
    return model.within(trial.limits)


def calibrate(
    grid: str, method: str | Method, trials: int = 100, trial: Trial | None = None
) -> Steps[xr.Dataset]:
    """The share of simulations whose truth lies in the central interval, on (parameter, level)."""
    trial = trial or Trial()
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"Give from 2 to {MAX_TRIALS:,} trials.")
    (checked,) = registry.chosen([method])
    model, snr = (yield from _model(grid, trial)), trial.snr or 50.0
    has_forest = method == "mcmc" and trial.recipe == "default" and not model.is_free_form
    shared = {name: getattr(trial, name) for name in ("recipe", "error_model", "limits", "seed")}
    settings = Settings(methods=("rfr", method) if has_forest else (method,), **shared)
    flat = blank(
        model, trial.range if model.is_free_form else usual_span([model], trial.range), snr
    )
    template = Target(
        [], settings, flat.parts, flat, [model], None, CalibrationMatch(bundled_sample())
    )
    if refusal := checked.refusal(template.problem(model)):
        raise InputError(refusal)
    if method == "npe":
        return (yield from network_coverage(template.problem(model), trials))
    scores = yield from _by_fitting(template, snr, trials)
    return _coverage(scores, model, checked, trial.recipe)


def report(calibration: xr.Dataset) -> dict[str, Any]:
    """The numbers that ``dwarfscope calibrate --json`` prints."""
    return {
        "coverage": {
            str(level): calibration["coverage"].sel(level=level).to_series().to_dict()
            for level in (0.68, 0.95)
        },
        "median_width": calibration["width"].to_series().to_dict(),
        "trials": calibration.attrs["trials"],
    }
