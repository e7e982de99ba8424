"""What every method offers."""

from abc import ABC, abstractmethod

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope._util.progress import Steps
from dwarfscope._util.random import resample
from dwarfscope.methods.result import Result, collect
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.models.problem import Problem

_WALL = 0.02  # Jupiter radii: a limit is soft, as the draws are too few to hit a narrow one

_FEWEST_DRAWS = 10  # that can give a 68% interval


def _effective(weights: Array) -> float:
    """How many equal draws some weighted ones are worth."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _log_prior(likelihood: Likelihood, rows: Array, radius: Array | None) -> Array:
    problem, total = likelihood.problem, np.zeros(len(rows))
    if problem.normal_priors or problem.mass or problem.constrains_radius:
        values = likelihood.solve(rows, radius=radius).values
        total += problem.log_prior(values)
        if limit := problem.bounds.get("radius_rjup"):
            beyond = values["radius_rjup"] - values["radius_rjup"].clip(*limit)
            total -= 0.5 * (beyond / _WALL) ** 2
    return total


class Method(ABC):
    """A way to find the posterior of one model's parameters. A subclass gives `run`.

    Attributes
    ----------
    name, title
        In options and in the fit's file; and in tables and legends.
    references
        Keys of the bundled bibliography.
    rank
        Of several results with one model, the most thorough stands for it. None never does.
    """

    name: str
    title: str
    references: tuple[str, ...] = ()
    rank: int | None = 1

    def missing(self) -> str:
        """What has to be installed first, as a sentence; empty if nothing."""
        return ""

    def refusal(self, problem: Problem) -> str:
        """Why this method cannot take a problem, as a sentence; empty if it can."""
        return ""

    @abstractmethod
    def run(self, problem: Problem) -> Steps[Result]:
        """Yield `Progress` often, so that the run can be cancelled, and return the result.

        A state's ``detail`` may hold arrays by name, such as the draws so far.
        """

    def conclude(
        self,
        problem: Problem,
        points: Array,
        weights: Array | None = None,
        *,
        count: int | None = None,
        radius: Array | None = None,
    ) -> Result:
        """The result of draws from the posterior under a flat prior; the user's are applied here.

        Parameters
        ----------
        points
            The leading columns of the model's points, on (draw, column).
        weights
            Of each draw; by default equal.
        count
            How many draws to keep; by default as many as there are.
        radius
            Of each draw, in Jupiter radii; by default that of the least-squares scale.
        """
        rng = problem.generator(self.name)
        likelihood = Likelihood(problem, plain=not problem.is_empirical, bare=True)
        rows = problem.model.complete(points, rng)[:, likelihood.free]
        if likelihood.correlated and radius is None and (problem.constrains_radius or problem.mass):
            radius = likelihood.values(rows, rng)["radius_rjup"]  # the prior must meet its error
        log_prior = _log_prior(likelihood, rows, radius)
        before = np.ones(len(rows)) if weights is None else weights
        weights = np.exp(log_prior - log_prior.max()) * before
        chosen = resample(weights, count or len(rows), rng)
        radius = None if radius is None else radius[chosen]
        result = collect(likelihood, rows[chosen][None], rng, radius=radius)
        result.ess_min = _effective(weights)
        if result.ess_min < min(_FEWEST_DRAWS, _effective(before) / 2):
            result.flags.append(Note("few_draws", count=result.ess_min))
        return result
