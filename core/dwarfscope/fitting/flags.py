"""Reasons to doubt a fit, whatever its method. `dwarfscope.report` puts them in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope.classification.classify import classify
from dwarfscope.fitting.prepare import Target
from dwarfscope.methods.result import Result
from dwarfscope.models.errors.empirical import NEARLY_ALL
from dwarfscope.physics.tracks import SMALLEST_RADIUS, largest_radius
from dwarfscope.spectra.observation import Part
from dwarfscope.spectra.scaling import misfit, scaled_to
from dwarfscope.spectra.schema import inspect

# The codes, worst first: those about the data as a whole, and those about one grid's fit.
OF_THE_DATA = (
    *("no_signal", "not_a_dwarf", "unmatched", "unjoined", "unsupported", "off_tracks", "f_nu"),
    *("spectra_conflict", "band_conflict", "underluminous", "overluminous", "conflict"),
    *("no_fit", "odd"),
)
OF_A_GRID = (
    *("calibration", "poor_fit", "not_converged", "not_a_posterior", "outside_simulations"),
    *("not_cloud_free", "few_draws", "radius", "beyond_tables", "approximate", "prior", "rival"),
    *("unmeasured", "edge", "gap"),
)
POOR_MISFIT = 0.25  # the best grid misses an ordinary dwarf by under half of this
_POOR_CHI2 = 2.0  # below this the noise explains the misfit
_GOOD_MISFIT = 0.065  # a spectrum that fits this well as F_λ need not be tried as F_ν
_FAR_BETTER = 0.7  # ratio of misfits
_USUAL_RADIUS = 1.0  # Jupiter radii: a posterior that reaches it needs no impossible one
_SLIVER_OF_RANGE, _SLIVER_OF_STEP = 0.04, 0.25  # the lesser is how near an edge "at" it is
_EDGE_SHARE = 0.4  # of the draws within a sliver of the edge: the median is about there
_MOST_BRIDGED = 0.2  # of the model; less than this changes it little
_PRIOR_SIGMAS = 3
_CALIBRATION_SIGMAS = 1.5  # spectra share an offset between them, so each shows only a part of it
_UNUSUAL_ERROR = 0.04  # of the local flux: twice the floors


def _edges(result: Result) -> Iterator[Note]:
    """Parameters whose draws press on the end of the grid, on a hole, or on a limit."""
    core = result.model.core
    axes = np.flatnonzero([p.high > p.low and not p.categories for p in core.free])
    if not len(axes):
        return
    sliver = np.minimum(_SLIVER_OF_RANGE * (core.high - core.low), _SLIVER_OF_STEP * core.step)
    moves = np.concatenate([sign * np.diag(sliver)[axes] for sign in (-1, 1)])
    for points, member in zip(result.model.members(result.points[:60]), ("", "_b"), strict=False):
        moved = (points + moves[:, None]).reshape(-1, len(core.names))
        outside = ~core.contains(moved).reshape(2, len(axes), -1)
        below, above = outside.mean(axis=2)
        for place in np.flatnonzero(np.maximum(below, above) > _EDGE_SHARE):
            i, is_upper = axes[place], above[place] > below[place]
            name, own = core.names[i], points[:, i]
            end = core.high[i] if is_upper else core.low[i]
            rim = np.median(own[outside[int(is_upper), place]])  # of the draws that press
            bound = float(end if abs(end - rim) <= sliver[i] else rim)
            limited = any(np.isclose(bound, limit) for limit in result.problem.bounds.get(name, ()))
            yield Note(
                "edge",
                parameter=name + member,
                value=float(np.median(own)),
                limited=limited,
                of_prior=core.is_free_form,
                side="upper" if is_upper else "lower",
                bound=bound,
            )


def _calibrations(result: Result) -> Iterator[Note]:
    """The spectra whose flux scale is far from the others'."""
    for i, part in enumerate(result.problem.observation.parts):
        name = f"calibration_{i + 1}"
        offset = abs(result.median(name, 1) - 1)
        is_free = name not in result.problem.bounds
        if is_free and offset > _CALIBRATION_SIGMAS * result.problem.calibration_prior:
            yield Note("calibration", spectrum=part.name, factor=result.median(name))


def _unmeasured(result: Result, target: Target) -> Iterator[Note]:
    """Why the calibration sample says too little about this result, if it does."""
    if not result.problem.is_empirical or any(f["code"] == "approximate" for f in result.flags):
        return
    share = result.problem.correlated.measured_share
    fitted = 10 ** result.median("log_model_error")
    if not share:
        yield Note("unmeasured", fitted=fitted)
    elif target.identity and target.identity.is_metal_poor:
        yield Note("unmeasured", fitted=fitted, subdwarf=True)
    elif result.problem.correlated.measured_at(result.median("teff")) < share:
        yield Note("unmeasured", fitted=fitted, temperature=True)
    elif share < NEARLY_ALL:
        yield Note("unmeasured", fitted=fitted, wavelengths=1 - share)
    elif fitted > _UNUSUAL_ERROR:
        yield Note("unmeasured", fitted=fitted, kind=True)


def is_poor(result: Result) -> bool:
    """Whether the best model misses the data by far more than models usually do."""
    return result.own_spectra and result.misfit > POOR_MISFIT and result.chi2_reduced > _POOR_CHI2


def of_result(result: Result, target: Target) -> list[Note]:
    """The flags of one model's fit."""
    found, model = list(_edges(result)), result.model
    if (share := model.core.bridged(model.members(result.points)[0])) > _MOST_BRIDGED:
        found.append(Note("gap", share=share))
    radius, teff = result.median("radius_rjup"), result.median("teff")
    high = np.percentile(result.draws.get("radius_rjup", radius), 84)
    if radius < SMALLEST_RADIUS and high < _USUAL_RADIUS:
        found.append(Note("radius", value=radius))
    elif radius > _USUAL_RADIUS and radius > (most := float(largest_radius(teff, target.youngest))):
        found.append(Note("radius", value=radius, most=most))
    for name, (mean, sigma) in result.problem.priors.items():
        if (distance := abs(result.median(name) - mean) / sigma) > _PRIOR_SIGMAS:
            found.append(Note("prior", parameter=name, sigmas=distance))
    if is_poor(result):
        found.append(Note("poor_fit", misfit=result.misfit))
    return [*found, *_calibrations(result), *_unmeasured(result, target)]


def oddity(target: Target, least_misfit: float) -> float:
    """The least misfit of any grid or standard, over what is usual: near 1 for an ordinary dwarf.

    The usual misfit grows with the depth of the spectrum's own features, so a smooth galaxy
    stands out at a misfit that is normal for a T dwarf.
    """
    data, tuned = target.observation, target.match.sample.tuned.oddity
    contrast = misfit(data.flux, data.error, data.reference, data.reference)
    return float(least_misfit / (tuned.when_smooth + tuned.per_contrast * contrast))


def _least_misfit(part: Part, models: Array, tilt: Array) -> float:
    """The misfit of the best model (over the part's reference) or standard, each times ``tilt``."""
    seen, error = ((x / part.reference).astype(np.float32) for x in (part.flux, part.error))
    scaled = scaled_to(seen, models * tilt.astype(np.float32), 1 / (error**2 + 0.01))
    standard = classify([(part.wavelength, part.flux / tilt, part.error / tilt)])
    least = misfit(seen, error, scaled, np.ones_like(seen)).min(initial=np.inf)
    return float(min(least, standard.misfit if standard else np.inf))


def _f_nu(target: Target, ranked: Sequence[Result]) -> Iterator[Note]:
    """The spectra with no stated unit that fit far better when read as F_ν."""
    data = target.observation
    unstated = {s.attrs["name"] for s in target.spectra if not inspect(s).get("flux_stated", True)}
    for index, part in enumerate(data.parts):
        if part.name in unstated:
            problems = [
                r.problem if r.problem.observation is data else replace(r.problem, observation=data)
                for r in ranked
            ]
            spectra = [problem.spectra(problem.sample_of_nodes(300)) for problem in problems]
            models = np.vstack([flux[valid] for flux, valid in spectra])[:, data.source == index]
            as_lambda, as_nu = (_least_misfit(part, models, part.wavelength**n) for n in (0, 2))
            if as_nu < _FAR_BETTER * as_lambda:
                yield Note("f_nu", spectrum=part.name)


def of_data(
    target: Target, ranked: Sequence[Result], least_misfit: float, odd: float
) -> list[Note]:
    """The flags of the data as a whole, given their `oddity`."""
    found = [*target.conflicts, *([Note("no_fit")] if all(map(is_poor, ranked)) else [])]
    if least_misfit > _GOOD_MISFIT:
        found += _f_nu(target, ranked)
    if odd > target.match.sample.tuned.oddity.odd:
        found.append(Note("odd", oddity=odd))
    return found


def codes_of(flags: Sequence[Note]) -> str:
    """Some flags as one cell of a table."""
    return " ".join(dict.fromkeys(flag["code"] for flag in flags))
