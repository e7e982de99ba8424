"""What one method finds with one model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope.methods.evidence import Evidence
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.likelihood import Likelihood, Shown, Solution
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.scaling import misfit

_BAND_DRAWS = 200  # enough for the 16th and 84th percentiles of a spectrum


@dataclass(eq=False)
class Result:
    """Draws by name on (chain, draw), the spectra that they predict, and the verdicts on them."""

    problem: Problem
    draws: dict[str, Array]
    points: Array  # a few of the draws, as the model's points
    best: Array  # the spectrum with the least χ² that was met
    band: Array  # the 16th, 50th and 84th percentile spectra
    sigma: Array  # the file's error and the fitted model error together
    chi2_reduced: float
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

    def median(self, name: str, default: float = np.nan) -> float:
        """The median of a parameter, whether it is free or fixed."""
        if name in self.draws:
            return float(np.median(self.draws[name]))
        value = self.model.fixed.get(name)
        return default if value is None else float(value)


def _least(found: Solution | Shown) -> tuple[float, Array]:
    """The least χ² of some draws, and its spectrum."""
    return found.chi2.min(), found.flux[found.chi2.argmin()].copy()


def _closeness(likelihood: Likelihood, candidates: list[tuple[float, Array]]) -> dict[str, Any]:
    """The ``best``, ``chi2_reduced`` and ``misfit`` of a `Result`, from some of `_least`."""
    data, model, used = likelihood.observation, likelihood.model, likelihood.active
    chi2, spectra = map(np.array, zip(*candidates, strict=True))
    spectra = spectra * data.reference
    scales = np.count_nonzero(np.bincount(data.group[used]))
    freedom = used.sum() - np.count_nonzero(model.high > model.low) - scales
    tried = spectra[np.isfinite(chi2) | (chi2 == chi2.min())][:, used]
    misfits = misfit(data.flux[used], data.error[used], tried, data.reference[used])
    return {
        "best": spectra[chi2.argmin()],
        "chi2_reduced": float(chi2.min() / max(freedom, 1)),
        "misfit": float(misfits.min()),
    }


def collect(
    likelihood: Likelihood,
    rows: Array,
    rng: np.random.Generator,
    *,
    radius: Array | None = None,
    best_row: Array | None = None,
) -> Result:
    """A `Result` from draws of the likelihood's parameters, on (chain, draw, parameter)."""
    data, model, flat = likelihood.observation, likelihood.model, np.concatenate(rows)

    def own(chosen: slice | Array) -> tuple[Array, np.random.Generator, Array | None]:
        return flat[chosen], rng, None if radius is None else radius[chosen]

    few = np.linspace(0, len(flat) - 1, min(_BAND_DRAWS, len(flat))).astype(int)
    size = likelihood.batch
    batches = [slice(start, start + size) for start in range(0, len(flat), size)]
    solution = likelihood.solve(*own(few))
    candidates = [_least(solution)]
    if likelihood.correlated:  # its posterior need not hold the model that is closest to the data
        values = [likelihood.values(*own(batch)) for batch in batches]
        closest = likelihood.row_of(likelihood.correlated.closest, flat)
        candidates.append(_least(likelihood.shown(closest[None])))
    else:
        values = []
        for batch in batches:
            values.append((each := likelihood.solve(*own(batch))).values)
            candidates.append(_least(each))
    if best_row is not None:
        candidates.append(_least(likelihood.solve(best_row[None])))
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
        **_closeness(likelihood, candidates),
    )


def collect_numbers(likelihood: Likelihood, rows: Array, rng: np.random.Generator) -> Result:
    """`collect` for a row of a table, from draws on (draw, parameter): it has no band to draw.

    Of the draws, only the one whose χ² is least on the bins is brought to the pixels.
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
        **_closeness(likelihood, list(zip(shown.chi2, shown.flux, strict=True))),
    )
