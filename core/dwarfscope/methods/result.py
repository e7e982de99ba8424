"""What one method finds with one model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope.methods.closest import closest_row
from dwarfscope.methods.evidence import Evidence
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.likelihood import Likelihood, Shown, Solution
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.scaling import misfit

_BAND_DRAWS = 200  # enough for the 16th and 84th percentiles of a spectrum


class Best(NamedTuple):
    """The one model that a result's χ² belongs to."""

    parameters: dict[str, float | str]
    flux: Array
    chi2_reduced: float  # by the file's own errors
    freedom: int


@dataclass(eq=False)
class Result:
    """Draws by name on (chain, draw), the spectra that they predict, and the verdicts on them."""

    problem: Problem
    draws: dict[str, Array]
    points: Array  # a few of the draws, as the model's points
    find_best: Callable[[], Best]  # called when `best` is first needed
    band: Array  # the 16th, 50th and 84th percentile spectra
    sigma: Array  # the file's error and the fitted model error together
    misfit: float  # the least: RMS residual beyond the noise, over the local flux
    about: dict[str, Any]  # more facts for the fit's file
    ess_min: float = np.nan
    rhat_max: float = np.nan
    converged: bool = True
    own_spectra: bool = True  # False if the spectra are only those of the draws' neighbours
    flags: list[Note] = field(default_factory=list)
    extras: dict[str, Callable[[], xr.Dataset]] = field(default_factory=dict)  # made when stored
    # The pipeline fills these in.
    method: str = ""
    rank: int | None = None
    seconds: float = 0.0
    evidence: Evidence = field(init=False)  # of its model

    @property
    def model(self) -> ForwardModel:
        """The model that was fitted."""
        return self.problem.model

    @cached_property
    def best(self) -> Best:
        """For MCMC the closest model; for another method, that of the medians of its draws."""
        return self.find_best()

    @property
    def chi2_reduced(self) -> float:
        """That of the `best` model."""
        return self.best.chi2_reduced

    def median(self, name: str, default: float = np.nan) -> float:
        """The median of a parameter, whether it is free or fixed."""
        if name in self.draws:
            return float(np.median(self.draws[name]))
        value = self.model.fixed.get(name)
        return default if value is None else float(value)


def _best_at(likelihood: Likelihood, row: Array) -> Best:
    flux, chi2, _ = likelihood.least_squares(row[None])
    values = likelihood.model.values(likelihood.points(row[None]))
    parameters = {name: value[0].item() for name, value in values.items()}
    spectrum, freedom = flux[0] * likelihood.observation.reference, likelihood.freedom
    return Best(parameters, spectrum, float(chi2[0] / freedom), freedom)


def _closest(likelihood: Likelihood, guess: Array) -> Best:
    return _best_at(likelihood, closest_row(likelihood, guess))


def _at_the_medians(likelihood: Likelihood, rows: Array) -> Best:
    """If the medians have no spectrum of their own, as in a hole, the nearest draw stands in."""
    row, model = np.median(rows, axis=0), likelihood.model
    if not (model.continuous and model.contains(likelihood.points(row[None]))[0]):
        row = rows[np.abs((rows - row) / likelihood.step).sum(axis=1).argmin()]
    return _best_at(likelihood, row)


def _least(found: Solution | Shown) -> Array:
    """The spectrum with the least χ² of some, on (pixel,)."""
    return found.flux[found.chi2.argmin()]


def _least_misfit(likelihood: Likelihood, spectra: Array) -> float:
    """The least `misfit` of some scaled spectra, which are over the data's reference."""
    data, used = likelihood.observation, likelihood.active
    tried = (spectra * data.reference)[:, used]
    return float(misfit(data.flux[used], data.error[used], tried, data.reference[used]).min())


def collect(
    likelihood: Likelihood,
    rows: Array,
    rng: np.random.Generator,
    *,
    radius: Array | None = None,
    best_row: Array | None = None,
    seeks_closest: bool = False,
) -> Result:
    """A `Result` from draws of the likelihood's parameters, on (chain, draw, parameter).

    ``best_row`` is the likeliest that a sampler met. The result's χ² is that of the closest model
    if it ``seeks_closest``, and otherwise that of the medians.
    """
    data, model, flat = likelihood.observation, likelihood.model, np.concatenate(rows)

    def own(chosen: slice | Array) -> tuple[Array, np.random.Generator, Array | None]:
        return flat[chosen], rng, None if radius is None else radius[chosen]

    few = np.linspace(0, len(flat) - 1, min(_BAND_DRAWS, len(flat))).round().astype(int)
    size = likelihood.batch
    batches = [slice(start, start + size) for start in range(0, len(flat), size)]
    solution = likelihood.solve(*own(few))
    candidates = [_least(solution)]
    if len(few) == len(flat):
        values = [solution.values]
    elif likelihood.correlated:
        values = [likelihood.values(*own(batch)) for batch in batches]
    else:
        values = [likelihood.solve(*own(batch)).values for batch in batches]
    if likelihood.correlated:  # its posterior need not hold the model that is closest to the data
        closest = likelihood.row_of(likelihood.correlated.closest, flat)
        candidates.append(_least(likelihood.shown(closest[None])))
    if best_row is not None:
        candidates.append(_least(likelihood.solve(best_row[None])))
    find_best = partial(_at_the_medians, likelihood, flat)
    if seeks_closest:
        guess = flat[few[solution.chi2.argmin()]] if best_row is None else best_row
        find_best = partial(_closest, likelihood, guess)
    places = (np.array([0.16, 0.5, 0.84]) * len(few)).astype(int)
    return Result(
        problem=likelihood.problem,
        draws={
            name: np.concatenate([batch[name] for batch in values]).reshape(rows.shape[:2])
            for name in values[0]
            if name not in model.fixed
        },
        points=likelihood.points(flat[few]),
        band=np.sort(solution.flux, axis=0)[places] * data.reference,
        sigma=solution.weight.mean(axis=0) ** -0.5 * data.reference,
        about={"scales": solution.scales},
        find_best=find_best,
        misfit=_least_misfit(likelihood, np.array(candidates)),
    )


def collect_numbers(likelihood: Likelihood, rows: Array, rng: np.random.Generator) -> Result:
    """`collect` for a row of a table, from draws on (draw, parameter): it has no band to draw.

    Its χ² is the closest model's, as MCMC's is. For the misfit, only the draw whose χ² is least
    on the bins is brought to the pixels.
    """
    correlated = likelihood.correlated
    assert correlated is not None
    values, nothing = likelihood.values(rows, rng), np.empty(0)
    least = rows[correlated.chi2(likelihood.points(rows)).argmin()]
    shown = likelihood.shown(np.array([likelihood.row_of(correlated.closest, rows), least]))
    return Result(
        problem=likelihood.problem,
        draws={n: own[None] for n, own in values.items() if n not in likelihood.model.fixed},
        points=likelihood.points(rows),
        band=nothing,
        sigma=nothing,
        about={},
        find_best=partial(_closest, likelihood, least),
        misfit=_least_misfit(likelihood, shown.flux),
    )
