"""Evolutionary tracks: radius and mass from luminosity and age. Nothing is extrapolated."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dwarfscope._util.constants import L_SUN, M_JUP, M_SUN, R_JUP, SIGMA_SB, Array, G
from dwarfscope_assets import ROOT

TITLES = {
    "saumon2008": "Saumon & Marley (2008) hybrid",
    "diamondback": "Sonora Diamondback hybrid",
    "bobcat": "Sonora Bobcat",
    "baraffe2015": "Baraffe et al. (2015)",
    "baraffe2003": "Baraffe et al. (2003)",
    "atmo2020": "ATMO 2020",
    "sandee-0.6": "SANDee, [M/H] = -0.6",
    "sandee-1.1": "SANDee, [M/H] = -1.1",
    "sandee-1.75": "SANDee, [M/H] = -1.75",
}
TRACKS = tuple(TITLES)[:5]  # what any first choice falls back on, in this order
_METAL_POOR = tuple(name for name in TITLES if name.startswith("sandee"))
BIBCODES = {
    "saumon2008": "2008ApJ...689.1327S",
    "diamondback": "2024ApJ...975...59M",
    "bobcat": "2021ApJ...920...85M",
    "baraffe2015": "2015A&A...577A..42B",
    "baraffe2003": "2003A&A...402..701B",
    "atmo2020": "2020A&A...637A..38P",
    **dict.fromkeys(_METAL_POOR, "2024ApJ...971...65G"),
}
SMALLEST_RADIUS = 0.7  # Jupiter radii; no track of a brown dwarf goes lower
_TEFF_SLACK, _RADIUS_SLACK = 100.0, 1.1  # about what the sets of tracks differ by
_LEAST_RISE = 0.02  # dex of L between two masses; a flat isochrone would pile them up without end
_LAST_AGE = 10.0  # Gyr: where the tracks of stars end
YOUNGEST_GYR = 0.02  # without a given age, a radius that only a younger dwarf has is too large
_LOG_AGES = np.linspace(-3, np.log10(15), 300)


def mass_mjup(logg: Array, radius_rjup: Array) -> Array:
    """Mass in Jupiter masses, from log g in cgs and the radius in Jupiter radii."""
    return 10**logg * (radius_rjup * R_JUP) ** 2 / G / M_JUP


def log_gravity(mass_mjup: Array, radius_rjup: Array) -> Array:
    """Log g in cgs, from the mass and the radius in Jupiter units."""
    return np.log10(G * mass_mjup * M_JUP / (radius_rjup * R_JUP) ** 2)


def effective_temperature(log_lbol: Array, radius_rjup: Array) -> Array:
    """Teff from L = 4πR²σT⁴."""
    return (10**log_lbol * L_SUN / (4 * np.pi * SIGMA_SB * (radius_rjup * R_JUP) ** 2)) ** 0.25


@dataclass(frozen=True)
class Tracks:
    """One set of tracks on (age, mass), NaN where a track has not begun or has ended."""

    log_mass: Array  # Jupiter masses
    log_lbol: Array
    log_radius: Array

    def isochrones(self, age: Array) -> tuple[Array, Array]:
        """Log luminosity and log radius on (age, mass)."""
        place = np.interp(np.log10(age), _LOG_AGES, np.arange(len(_LOG_AGES)), left=np.nan)
        index = np.nan_to_num(place).astype(int).clip(0, len(_LOG_AGES) - 2)
        part = (place - index)[:, None]
        lbol, radius = (
            t[index] * (1 - part) + t[index + 1] * part for t in (self.log_lbol, self.log_radius)
        )
        return lbol, radius

    @cached_property
    def _segments(self) -> Array:
        """The least and the greatest log L between neighbouring masses, on (2, age, mass)."""
        middle = (self.log_lbol[:, 1:] + self.log_lbol[:, :-1]) / 2
        half = np.maximum(np.abs(np.diff(self.log_lbol)), _LEAST_RISE) / 2
        return np.array([middle - half, middle + half], np.float32)

    def solve(self, log_lbol: Array, age: Array, rng: np.random.Generator) -> Array:
        """Mass and radius in Jupiter units, and the masses per dex of L; NaN off the tracks.

        Each draw takes one of the two nearest isochrones. Deuterium burning gives some
        luminosities several masses; one is drawn, with a prior flat in mass.
        """
        place = np.interp(np.log10(age), _LOG_AGES, np.arange(len(_LOG_AGES)))
        row = (place + rng.random(len(age))).astype(int).clip(0, len(_LOG_AGES) - 1)
        level = np.where(age < 10 ** _LOG_AGES[0], np.nan, log_lbol).astype(np.float32)[:, None]
        low, high = self._segments
        draw, at = np.divmod(
            np.flatnonzero((low[row] <= level) & (level < high[row])), low.shape[1]
        )
        row, found = row[draw], np.full((3, len(age)), np.nan)
        width = high[row, at] - low[row, at]
        weight = np.diff(10**self.log_mass)[at] / width
        part = (log_lbol[draw] - low[row, at]) / width
        part = np.where(self.log_lbol[row, at + 1] < self.log_lbol[row, at], 1 - part, part)
        log_mass = self.log_mass[at] * (1 - part) + self.log_mass[at + 1] * part
        log_radius = self.log_radius[row, at] * (1 - part) + self.log_radius[row, at + 1] * part
        # Of the solutions of one draw, the last that replaces those before it is kept.
        total, so_far = np.bincount(draw, weight, len(age)), np.cumsum(weight)
        so_far -= (np.cumsum(total) - total)[draw]
        kept = rng.random(len(draw)) * so_far < weight * (1 + 1e-6)
        found[:, draw[kept]] = 10 ** log_mass[kept], 10 ** log_radius[kept], total[draw[kept]]
        return found


@cache
def load_tracks(name: str) -> Tracks:
    """A bundled set of tracks."""
    import pandas as pd  # the command's help needs this module's titles, and should not wait

    columns = pd.read_csv(ROOT / "tracks" / f"{name}.csv.gz")
    table = columns.to_records(index=False).view(np.ndarray)
    masses, lbol, radius = [], [], []
    spacing = np.diff(_LOG_AGES)[0]
    for mass in np.unique(table["mass_msun"]):
        track = table[table["mass_msun"] == mass]
        age = np.log10(track["age_gyr"])
        # One step of the lattice is allowed, so that a track's first and last ages are on it.
        on = np.where((age[0] - spacing <= _LOG_AGES) & (age[-1] + spacing >= _LOG_AGES), 1, np.nan)
        masses.append(mass)
        lbol.append(np.interp(_LOG_AGES, age, track["log_lbol"]) * on)
        radius.append(np.interp(_LOG_AGES, age, np.log10(track["radius_rjup"])) * on)
    log_mass = np.log10(np.array(masses) * M_SUN / M_JUP)
    return Tracks(log_mass, np.column_stack(lbol), np.column_stack(radius))


def evolve(log_lbol: Array, age: Array, first: str, rng: np.random.Generator) -> Array:
    """`Tracks.solve`, and the place in `TITLES` of the set that was used, on (4, draw).

    A draw that is off the ``first`` set takes the next set that holds it, or else is NaN. A star
    that is older than every track has the values at which its track ends.
    """
    found = np.full((4, len(age)), np.nan)
    attempts = [(name, age) for name in dict.fromkeys([first, *TRACKS])]
    attempts.append(("baraffe2015", np.where(age > _LAST_AGE, _LAST_AGE, 0)))
    for name, ages in attempts:
        if len(left := np.flatnonzero(np.isnan(found[0]) & (ages > 0))):
            found[:3, left] = load_tracks(name).solve(log_lbol[left], ages[left], rng)
            found[3, left] = list(TITLES).index(name)
    return found


@cache
def _largest(age: float) -> tuple[Array, Array]:
    """Rising Teff, and the largest radius of any model up to there at one age."""
    sets = [np.vstack(load_tracks(name).isochrones(np.array([age]))) for name in TRACKS]
    lbol, radius = np.hstack(sets)
    teff = effective_temperature(lbol, 10**radius)
    order = np.argsort(teff)[: np.isfinite(teff).sum()]
    return teff[order], np.maximum.accumulate(10 ** radius[order])


def largest_radius(teff: Array | float, age: float) -> Array:
    """The largest radius on any track up to this Teff, at an age in Gyr."""
    temperature, radius = _largest(age)
    if not len(radius):
        return np.full(np.shape(teff), np.inf)
    return np.asarray(_RADIUS_SLACK * np.interp(teff + _TEFF_SLACK, temperature, radius))
