"""The factors on possible objects, each named for what is known."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dwarfscope._util.constants import Array, Span
from dwarfscope.adopted.gaussian import FORMS, POSITIVE, Gaussian
from dwarfscope.adopted.knowledge import Knowledge
from dwarfscope.adopted.population import (
    CLASSES,
    PAIRS,
    USUAL_PAIR,
    VERY_YOUNG_GYR,
    Cells,
    Objects,
    log_inflation,
)
from dwarfscope.calibration.relation import FREEDOM
from dwarfscope.calibration.sample import YOUNG_GYR, Tuned
from dwarfscope.physics.tracks import effective_temperature

Factor = Callable[[Objects, Gaussian], Array]  # a log weight, which is at most zero
_ONE_SIGMA = 1.13  # 68% of a Student's t of `FREEDOM` lies within this
_SUREST = 6.0  # the greatest log likelihood ratio that the gravity or the evidence of a pair has
# The calibration sample takes its hidden pairs for single dwarfs, in which L rises as Teff⁵.
HIDDEN_PAIRS = PAIRS * USUAL_PAIR / 5  # dex by which that raises its Teff
_YOUNG_INFLATION = 0.13  # dex in radius, of the sample's young L dwarfs over its old ones
_ONLY_ONE = 0.1
_PRECISE = 0.1  # a fractional error below which a normal prior is as well one in the logarithm
_ANY_DISTANCE = 3.0  # dex, over which a wrong parallax could lie
_LOG_TEFF = np.arange(2, 3.8, 0.01)
# The ages over which a spectrum turns from very young to young, and from young to old.
_TURNS = np.log([VERY_YOUNG_GYR / 2, VERY_YOUNG_GYR * 2, YOUNG_GYR / 1.5, YOUNG_GYR * 1.5])


class Case(NamedTuple):
    """One way in which the tracks or the parallax may be wrong. These give them heavy tails."""

    chance: float
    track_error: float = 1.0  # times the usual
    has_distance: bool = True


USUAL, POOR_TRACKS, WRONG_DISTANCE = Case(0.94), Case(0.05, 4.0), Case(0.01, has_distance=False)


def _is_precise(name: str, prior: Span) -> bool:
    return name not in POSITIVE or prior[1] < _PRECISE * prior[0]


def measure(state: Gaussian, known: Knowledge, case: Case, rng: np.random.Generator | None) -> None:
    """Apply the brightness, and the user's precise values and limits.

    Without ``rng``, an object takes its median within a limit, and not a draw.
    """
    state.log_weight += np.log(case.chance)
    if known.log_flux:
        state.observe("log_flux", *known.log_flux)
    if known.log_distance and case.has_distance:
        state.observe("distance_pc", *known.log_distance)
    elif known.log_distance:
        state.log_weight -= np.log(_ANY_DISTANCE)
    for name, (mean, sigma) in known.priors.items():
        if name in FORMS and _is_precise(name, (mean, sigma)):
            in_log = (np.log10(mean), sigma / mean / np.log(10)) if name in POSITIVE else None
            state.observe(name, *in_log or (mean, sigma))
    for name in (name for name in FORMS if name in known.bounds):
        ends = np.clip(known.bounds[name], 1e-12 if name in POSITIVE else -1e12, 1e12)
        low, high = np.log10(ends) if name in POSITIVE else ends
        if high - low < 1e-9:
            state.observe(name, low, 0)
        else:
            state.limit(name, low, high, rng.random(len(state.log_weight)) if rng else 0.5)


def _shape(known: Knowledge, objects: Objects, state: Gaussian) -> Array:
    """The estimates rest on the same dwarfs, so their logarithms are averaged, and not summed.

    There is a small chance that only one of them is of this object.
    """
    # A brown dwarf goes on shrinking after it has ceased to look young.
    young = (log_inflation(objects) / _YOUNG_INFLATION).clip(0, 1)
    young = np.maximum(young, np.interp(np.log(objects.age), _TURNS[2:], (1, 0)))
    values, errors, if_young = np.transpose(known.log_teff)[..., None]
    sigmas = (state.log_teff_on_tracks() + HIDDEN_PAIRS - values - if_young * young) / errors
    each = -(FREEDOM + 1) / 2 * np.log1p((_ONE_SIGMA * sigmas) ** 2 / FREEDOM)
    if len(each) == 1:
        return each[0]
    return np.log(
        (1 - _ONLY_ONE) * np.exp(each.mean(axis=0)) + _ONLY_ONE * np.exp(each).mean(axis=0)
    )


def _gravity(known: Knowledge, tuned: Tuned, objects: Objects, state: Gaussian) -> Array:
    lines = np.array([tuned.gravity.very_young, tuned.gravity.young, tuned.gravity.young, (0, 0)])
    ratios = lines @ (1, known.youth)
    ratios[ratios < 0] *= known.reliability  # what resembles no known dwarf is not thereby old
    return np.interp(np.log(objects.age), _TURNS, np.maximum(ratios - ratios.max(), -_SUREST))


def _metallicity(known: Knowledge, tuned: Tuned, objects: Objects, state: Gaussian) -> Array:
    chances = np.array(tuned.metallicity.classed_as)[:, list(CLASSES).index(str(known.classed_as))]
    return np.log(chances / chances.max())[objects.metallicity]


def _pair(known: Knowledge, objects: Objects, state: Gaussian) -> Array:
    """Twins look like one dwarf, so a spectrum tells little against a pair."""
    log_odds = np.clip(known.log_pair_odds, -1, _SUREST)
    return log_odds * (objects.log_pair > 0) - max(log_odds, 0)


def _broad_prior(name: str, mean: float, sigma: float, objects: Objects, state: Gaussian) -> Array:
    return -0.5 * ((10 ** state.mean(name) - mean) / sigma) ** 2


def broad_factors(known: Knowledge, tuned: Tuned) -> Iterator[tuple[str, Factor]]:
    """The name and the function of each factor that is broad beside the tracks' error."""
    if known.log_teff:
        yield "shape", partial(_shape, known)
    if np.isfinite(known.youth):
        yield "gravity", partial(_gravity, known, tuned)
    if known.classed_as:
        yield "metallicity", partial(_metallicity, known, tuned)
    if known.log_pair_odds:
        yield "pair", partial(_pair, known)
    for name, prior in known.priors.items():
        if not _is_precise(name, prior):
            yield name, partial(_broad_prior, name, *prior)


def teff_prior(cells: Cells) -> Factor:
    """The log density of the population in log Teff.

    An estimate from the shape holds a prior on Teff already, that of the dwarfs which people
    observe. So this one is divided out, and the population tells only what goes with each Teff.
    """
    log_teff = np.log10(effective_temperature(cells.centres.log_lbol, cells.centres.radius))
    counts = np.histogram(log_teff, _LOG_TEFF, weights=np.exp(cells.log_prior))[0]
    density = gaussian_filter1d(counts, 2.0)
    log_density = np.log(np.maximum(density / density.max(), 0.01))
    centres = (_LOG_TEFF[1:] + _LOG_TEFF[:-1]) / 2
    return lambda objects, state: np.interp(state.log_teff_on_tracks(), centres, log_density)
