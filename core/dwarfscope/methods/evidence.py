"""A model's evidence under the empirical error, by adaptive importance sampling.

It needs no method's draws, so a quick fit and a thorough one rank the grids alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr
from scipy.special import log_ndtr, softmax

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps
from dwarfscope._util.random import resample
from dwarfscope.methods.proposal import Proposal
from dwarfscope.models.correlated import Correlated
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.models.problem import Problem
from dwarfscope.physics.tracks import SMALLEST_RADIUS, YOUNGEST_GYR, largest_radius

LogPosterior = Callable[[Array], Array]
_BATCH = 300
_KEPT = 300
_MOST_ROUNDS = 12
_ENOUGH = 80.0  # effective draws, which give the logarithm of the evidence to about 0.1
_FEWEST, _PER_PARAMETER = 15, 4  # draws that a proposal is fitted to, at the least
_AROUND, _NEAR = 40, 0.5  # draws about the closest model, and their spread in steps
_FAR_HIGHER = 2.0  # in log posterior: such a draw shows that the peak was missed
# A wrong parallax makes every radius impossible. The penalty is capped, so the shape then decides.
_WORST_RADIUS = -20.0
_LEAST_RADIUS_ERROR = 0.03  # about what the sets of tracks differ by


@dataclass(frozen=True)
class Evidence:
    """The logarithm of the evidence, less a constant of the data, and the posterior behind it.

    With a distance, both count only the models whose radius a dwarf can have.
    """

    log: float
    points: Array  # equally likely, on (draw, column)
    measured: float = 0.0  # from 0 to 1: how fully the model's error is measured for these data
    # Gives `Correlated.by_bin` of the points, with each bin's wavelength. An atmosphere has none.
    by_wavelength: Callable[[], xr.Dataset] | None = None


@dataclass(frozen=True)
class _Sample:
    rows: Array
    log_weight: Array
    peak: float  # the greatest log posterior of the rows

    @property
    def log_mean(self) -> float:
        return float(np.logaddexp.reduce(self.log_weight) - np.log(len(self.rows)))


def _log_possible(likelihood: Likelihood, rows: Array, age: float) -> Array:
    """The log probability that each row's radius lies on some evolutionary track."""
    assert likelihood.correlated is not None
    values, error = likelihood.values(rows), likelihood.observation.flux_error
    sigma = np.hypot(np.hypot(likelihood.correlated.level, error) / 2, _LEAST_RADIUS_ERROR)
    radius = np.log(values["radius_rjup"])
    above = radius - np.log(SMALLEST_RADIUS)
    below = np.log(largest_radius(values["teff"], age)) - radius
    return np.maximum(log_ndtr(above / sigma) + log_ndtr(below / sigma), _WORST_RADIUS)


def _enough(log_weight: Array) -> bool:
    return bool(np.square(softmax(log_weight)).sum() <= 1 / _ENOUGH)


def _clipped(log_weight: Array, dimensions: int) -> Array:
    """Weights, of which the greatest are made equal, so that no few decide the next proposal."""
    equal = min(max(_FEWEST, _PER_PARAMETER * dimensions), (np.isfinite(log_weight).sum() + 1) // 2)
    return softmax(np.minimum(log_weight, np.sort(log_weight)[-equal]))


def _adapted(
    likelihood: Likelihood, log_posterior: LogPosterior, sample: _Sample, rng: np.random.Generator
) -> Steps[_Sample]:
    """Draws from proposals that are each fitted to the draws before."""
    low, high, log_prior = likelihood.low, likelihood.high, -np.log(likelihood.model.covered)
    for attempt in range(_MOST_ROUNDS):
        yield Progress("weighing the evidence", attempt / _MOST_ROUNDS)
        proposal = Proposal(low, high, sample.rows, _clipped(sample.log_weight, len(low)), 1, rng)
        rows, density = proposal.draw(_BATCH, rng)
        found = log_posterior(rows)
        if np.isfinite(found).any():
            sample = _Sample(rows, found + log_prior - density, found.max())
        if _enough(sample.log_weight):
            break
    return sample


def _around_closest(likelihood: Likelihood, rows: Array) -> Array:
    """Rows about the model that is closest to the data, with the nuisance values of some."""
    assert likelihood.correlated is not None
    centre, rng = likelihood.row_of(likelihood.correlated.closest, rows), np.random.default_rng(0)
    steps = _NEAR * likelihood.step * rng.normal(size=(_AROUND, len(centre)))
    return (centre + steps).clip(likelihood.low, likelihood.high)


def _sampled(likelihood: Likelihood, age: float | None) -> Steps[tuple[float, Array]]:
    problem, rng = likelihood.problem, likelihood.problem.generator("evidence")

    def log_posterior(rows: Array) -> Array:
        total = likelihood.log_posterior(rows)
        if age is not None and (alive := np.isfinite(total)).any():
            total[alive] += _log_possible(likelihood, rows[alive], age)
        return total

    def start(rows: Array) -> _Sample:
        return _Sample(rows, found := log_posterior(rows), found.max())

    rows = likelihood.starts(problem.model.draw(_BATCH, rng), rng)
    rows += ~likelihood.physical * likelihood.step * rng.normal(size=rows.shape)
    sample = start(rows.clip(likelihood.low, likelihood.high))
    if not np.isfinite(sample.peak):
        raise InputError("No model lies within the limits and priors. Widen them.")
    if problem.model.continuous and likelihood.names:
        sample = yield from _adapted(likelihood, log_posterior, sample, rng)
        # The prior's draws can all miss a narrow peak, and lead to a broad and far lower one.
        near = start(_around_closest(likelihood, sample.rows))
        if near.peak > sample.peak + _FAR_HIGHER:
            again = yield from _adapted(likelihood, log_posterior, near, rng)
            sample = max(sample, again, key=lambda each: each.log_mean)
    return sample.log_mean, sample.rows[resample(softmax(sample.log_weight), _KEPT, rng)]


def importance_sample(
    likelihood: Likelihood, age: float | None = None
) -> Steps[tuple[float, Array]]:
    """The log evidence, and equally likely rows. With an ``age``, the radius must be possible."""
    if not likelihood.has_radius or "teff" not in likelihood.model.parameters:
        age = None
    known, key = likelihood.problem.shared, ("sample", likelihood.problem.parts, age)
    if key not in known:
        known[key] = yield from _sampled(likelihood, age)
    return known[key]


def _by_wavelength(correlated: Correlated, points: Array) -> xr.Dataset:
    wavelength = {"wavelength": ("bin", correlated.bins.wavelength)}
    return xr.Dataset({"log_likelihood": ("bin", correlated.by_bin(points))}, wavelength)


def weigh(problem: Problem, age: float = YOUNGEST_GYR) -> Steps[Evidence]:
    """The evidence of a problem's model, whatever its recipe and error model.

    ``age`` is the least that the object may have, in Gyr, and so sets its largest radius.
    """
    if not problem.is_empirical:
        bounds = {name: span for name, span in problem.bounds.items() if name != "log_model_error"}
        problem = replace(problem, error_model="empirical", recipe="default", bounds=bounds)
    likelihood = Likelihood(problem)
    log, rows = yield from importance_sample(likelihood, age)
    points = likelihood.points(rows)
    teff = np.median(problem.model.values(points).get("teff", np.nan))
    by_wavelength = partial(_by_wavelength, problem.correlated, points)
    return Evidence(log, points, problem.correlated.measured_at(teff), by_wavelength)
