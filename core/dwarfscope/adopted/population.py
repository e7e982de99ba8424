"""The prior: a mass function and a birth rate, with their shares of pairs and metal-poor dwarfs.

Objects are placed by luminosity and age, which is what data constrain, and the tracks give each its
mass. The density of masses per dex of luminosity carries the mass function over.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Self

import numpy as np

from dwarfscope._util.constants import Array, Span
from dwarfscope.calibration.sample import YOUNG_GYR, Tuned
from dwarfscope.physics.tracks import TRACKS, evolve

# Each class of metallicity: its share of dwarfs, its [M/H], its ages in Gyr, and its tracks.
CLASSES = {
    "solar": (0.96, 0.0, (0.0, 10.0), TRACKS[0]),
    "d/sd": (0.025, -0.6, (2.0, 12.0), "sandee-0.6"),
    "sd": (0.01, -1.1, (5.0, 13.0), "sandee-1.1"),
    "esd": (0.005, -1.75, (5.0, 13.0), "sandee-1.75"),
}
SHARES, METALLICITIES, _AGES, _TRACKS = map(np.array, zip(*CLASSES.values(), strict=True))
MASS_SLOPE = -0.6  # dN/dM, as in Kirkpatrick et al. (2021)
PAIRS = 0.1  # the share that are unresolved pairs; a companion adds up to as much light again
VERY_YOUNG_GYR = 0.04
STEP = 0.1  # of the cells, in dex of luminosity
USUAL_PAIR = 0.2  # dex that a companion adds
_SAMPLE_AGE = 5.0  # Gyr: the middle of the range that the sample assumes for an old dwarf
_LOG_LBOL = np.arange(-8, 0, STEP)
_AGE_EDGES = np.concatenate(
    [
        np.geomspace(0.001, VERY_YOUNG_GYR, 8, endpoint=False),
        np.geomspace(VERY_YOUNG_GYR, YOUNG_GYR, 6, endpoint=False),
        np.geomspace(YOUNG_GYR, 2, 6, endpoint=False),
        [2, 3, 4, 5, 7, 10, 12, 13, 14.001],
    ]
)


@dataclass(frozen=True)
class Objects:
    """Possible objects as the tracks have them. Of a pair, the values are the brighter one's."""

    log_lbol: Array
    age: Array  # Gyr
    metallicity: Array  # the place in `CLASSES`
    log_pair: Array  # dex of light that a companion adds; zero for a single dwarf
    mass: Array  # Jupiter masses; NaN off the tracks
    radius: Array  # Jupiter radii
    masses_per_dex: Array
    tracks: Array  # the place in `tracks.TITLES`

    def take(self, index: Array) -> Self:
        """Some of them."""
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    def log_prior(self, tuned: Tuned, has_age: bool) -> Array:
        """The log density in log L and ln age. An age that is given makes the birth rate even."""
        first, last = _AGES[self.metallicity].T
        excess = tuned.population.very_young_excess, tuned.population.young_excess
        rate = np.select([self.age < VERY_YOUNG_GYR, self.age < YOUNG_GYR], excess, 1.0)
        rate *= (first <= self.age) & (self.age <= last)
        if has_age:
            rate = np.where(self.metallicity == 0, 1.0, rate)
        shares = SHARES[self.metallicity] * np.where(self.log_pair > 0, PAIRS, 1 - PAIRS)
        density = shares * rate / (last - first) * self.age * self.mass**MASS_SLOPE
        with np.errstate(divide="ignore"):
            return np.log(density * self.masses_per_dex)


def placed(
    log_lbol: Array,
    age: Array,
    metallicity: Array,
    log_pair: Array,
    tracks: str | None,
    rng: np.random.Generator,
) -> Objects:
    """Objects on the named ``tracks``, or else on those of each one's metallicity."""
    found = np.empty((4, len(age)))
    for place in np.unique(metallicity):
        chosen = metallicity == place
        found[:, chosen] = evolve(log_lbol[chosen], age[chosen], tracks or _TRACKS[place], rng)
    return Objects(log_lbol, age, metallicity, log_pair, *found)


@cache
def _centres(tracks: str | None) -> Objects:
    """A single dwarf and a pair at the centre of each cell of luminosity, age and metallicity."""
    axes = _LOG_LBOL, np.sqrt(_AGE_EDGES[1:] * _AGE_EDGES[:-1]), np.arange(len(CLASSES))
    log_lbol, age, metallicity = (axis.ravel() for axis in np.meshgrid(*axes))
    kept = age > _AGES[metallicity, 0]
    singles = log_lbol[kept], age[kept], metallicity[kept], np.zeros(kept.sum())
    objects = placed(*singles, tracks, np.random.default_rng(0))
    objects = objects.take(np.tile(np.flatnonzero(np.isfinite(objects.mass)), 2))
    objects.log_pair[len(objects.age) // 2 :] = USUAL_PAIR
    return objects


@cache
def _old_radii() -> Array:
    ages = np.full(len(_LOG_LBOL), _SAMPLE_AGE)
    found = np.array([_LOG_LBOL, evolve(_LOG_LBOL, ages, TRACKS[0], np.random.default_rng(0))[1]])
    return found[:, np.isfinite(found[1])]


def log_inflation(objects: Objects) -> Array:
    """Dex by which each object is larger than the calibration sample's old dwarfs of its L."""
    return np.log10(objects.radius / np.interp(objects.log_lbol, *_old_radii()))


class Cells:
    """The population in small cells, within any range of ages.

    Attributes
    ----------
    centres
        One object for each cell.
    log_prior
        Each cell's probability, roughly and up to a constant.
    """

    def __init__(self, tuned: Tuned, age: Span | None, tracks: str | None) -> None:
        self._tuned, self._has_age, self._tracks = tuned, age is not None, tracks
        centres, (first, last) = _centres(tracks), age or (0, np.inf)
        upper = np.searchsorted(_AGE_EDGES, centres.age)
        ends = _AGE_EDGES[[upper - 1, upper]]
        log_prior = centres.log_prior(tuned, self._has_age)
        kept = np.isfinite(log_prior) & (ends[0] <= last) & (ends[1] > first)
        self.centres, self._log_ages = centres.take(kept), np.log(ends[:, kept].clip(first, last))
        self._log_size = np.log(self._log_ages[1] - self._log_ages[0] + 1e-9)
        self.log_prior = log_prior[kept] + self._log_size

    def draw(self, cells: Array, rng: np.random.Generator) -> tuple[Objects, Array]:
        """One object from anywhere in each of some cells, and its exact `log_prior`."""
        centres, (earliest, latest) = self.centres.take(cells), self._log_ages[:, cells]
        along, older, light = rng.random((3, len(cells)))
        log_pair = np.log10(1 + light) * (centres.log_pair > 0)
        log_lbol = centres.log_lbol + centres.log_pair + STEP * (along - 0.5) - log_pair
        age = np.exp(earliest + older * (latest - earliest))
        objects = placed(log_lbol, age, centres.metallicity, log_pair, self._tracks, rng)
        return objects, objects.log_prior(self._tuned, self._has_age) + self._log_size[cells]
