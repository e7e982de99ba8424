"""What a posterior shows beside its values: conflicts, probabilities, and what is mostly prior.

All of this only reports. Nothing here changes a draw.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope._util.quantities import Estimate, estimate
from dwarfscope.adopted.factors import POOR_TRACKS, WRONG_DISTANCE
from dwarfscope.adopted.knowledge import Knowledge
from dwarfscope.adopted.population import STEP
from dwarfscope.adopted.posterior import Posterior
from dwarfscope.calibration.sample import YOUNG_GYR

_SURPRISING = -3.5  # in log weight: a little over 3σ
_OVERLUMINOUS, _UNDERLUMINOUS = 2.5, -3.5  # σ
_UNCHANGED = 0.3  # the most by which data move the cumulative distribution of a prior that rules
_BIN, _SMOOTHING = 0.01, 2.0  # of masses: in the natural logarithm, and in bins
_DEEP = 0.3  # a valley between two solutions is below this share of the lower peak
_LEAST_SHARE = 0.16  # a solution with less lies outside the 68% interval anyway


def probabilities(posterior: Posterior) -> dict[str, float]:
    """The chances that the object is ``young``, an unresolved ``binary``, and ``metal_poor``."""
    objects = posterior.objects
    return {
        "young": float(np.mean(objects.age < YOUNG_GYR)),
        "binary": float(np.mean(objects.log_pair > 0)),
        "metal_poor": float(np.mean(objects.metallicity > 0)),
    }


def _brightness(posterior: Posterior, known: Knowledge, looks_young: bool) -> Iterator[Note]:
    """How the measured luminosity stands to that of one dwarf of which all else is known."""
    if not (known.log_flux and known.log_distance):
        return
    centres = posterior.cells.centres
    is_single = centres.log_pair == 0
    weights = softmax(posterior.log_weights[posterior.cases.index(WRONG_DISTANCE), is_single])
    levels = np.arange(centres.log_lbol.min(), centres.log_lbol.max() + 2 * STEP, STEP) - STEP / 2
    below = np.r_[0, np.histogram(centres.log_lbol[is_single], levels, weights=weights)[0].cumsum()]
    low, expected, high = np.interp([0.16, 0.5, 0.84], below, levels)
    measured = known.log_flux.value + 2 * (known.log_distance.value - 1)
    error = np.linalg.norm([(high - low) / 2, known.log_flux.error, 2 * known.log_distance.error])
    sigmas = (measured - expected) / error
    code = "overluminous" if sigmas > 0 else "underluminous"
    if posterior.chance(WRONG_DISTANCE) > 0.5:
        yield Note(code, set_aside=True, measured=measured, expected=expected)
    elif sigmas < _UNDERLUMINOUS or (sigmas > _OVERLUMINOUS and (known.age or not looks_young)):
        yield Note(code, age=known.age is not None)


def conflicts(posterior: Posterior, known: Knowledge, looks_young: bool) -> list[Note]:
    """A flag for each factor that the rest of what is known has overruled."""
    flags = list(_brightness(posterior, known, looks_young))
    overruled = [name for name, log in posterior.factors.items() if np.median(log) < _SURPRISING]
    if posterior.chance(POOR_TRACKS) > 0.5:
        overruled.append("tracks")
    if not (known.priors or known.bounds) and (flags or not known.has_brightness):
        overruled = [name for name in overruled if name != "shape"]  # another flag has said so
    return flags + [Note("conflict", parameter=name) for name in overruled]


def mostly_prior(posterior: Posterior, known: Knowledge) -> list[str]:
    """The age, if it is much as the population has it at this luminosity; and what follows it."""
    if known.age:
        return []
    centres, weights = posterior.cells.centres, softmax(posterior.log_weights).sum(axis=0)
    prior = softmax(posterior.cells.log_prior)
    level = np.unique(centres.log_lbol, return_inverse=True)[1]
    prior *= (np.bincount(level, weights) / np.bincount(level, prior))[level]
    change = np.bincount(np.unique(centres.age, return_inverse=True)[1], weights - prior)
    if np.abs(change.cumsum()).max() > _UNCHANGED:
        return []
    log_age, follow = np.log(posterior.values["age_gyr"]), []
    for name in ("radius_rjup", "mass_mjup", "logg"):
        values = posterior.values[name]
        if np.ptp(values) and np.corrcoef(log_age, np.log(values))[0, 1] ** 2 > 0.5:
            follow.append(name)
    return [*follow, "age_gyr"]


def mass_solutions(masses: Array) -> list[Estimate]:
    """Two estimates, each with its ``share``, if a deep valley parts some masses; or else none."""
    logs = np.log(masses)
    edges = np.arange(logs.min() - 10 * _BIN, logs.max() + 10 * _BIN, _BIN)
    counts = np.histogram(logs, edges)[0]
    # A broad sample is smoothed more, or its noise would make valleys.
    width = max(_SMOOTHING, 0.1 * logs.std() / _BIN)
    density, below = gaussian_filter1d(counts.astype(float), width), counts.cumsum() / len(logs)
    valleys = np.flatnonzero((density[1:-1] < density[:-2]) & (density[1:-1] <= density[2:])) + 1
    splits = [
        logs < edges[valley]
        for valley in valleys
        if _LEAST_SHARE <= below[valley] <= 1 - _LEAST_SHARE
        and density[valley] < _DEEP * min(density[:valley].max(), density[valley:].max())
    ]
    if not splits:
        return []
    is_low = max(splits, key=lambda low: logs[~low].min() - logs[low].max())  # the widest gap
    return [estimate(masses[side]) | {"share": float(side.mean())} for side in (is_low, ~is_low)]
