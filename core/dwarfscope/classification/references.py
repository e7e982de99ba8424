"""Spectra of known kind, and how far a spectrum lies from each."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from dwarfscope._util.constants import Array
from dwarfscope.classification.classify import WAVELENGTH
from dwarfscope.spectra import resample
from dwarfscope_assets import ROOT

# The families of standards, by class of gravity or metallicity.
FIELD, YOUNG, METAL_POOR = ("FLD-G",), ("INT-G", "VL-G"), ("d/sd", "sd", "esd")
_TELLURIC = ((1.34, 1.43), (1.79, 1.96))  # what is left of the air's water looks like a dwarf's
_BANDS = ((0.9, 1.39), (1.41, 1.89), (1.91, 2.36))
_FEWEST_IN_A_BAND = 10
_FLOOR = 0.05  # of the local flux, so that the least noisy bins do not decide alone


@dataclass(frozen=True)
class References:
    """A table with each one's ``family``, ``name`` and type ``number``; F_λ on `WAVELENGTH`."""

    table: pd.DataFrame
    flux: Array

    @cached_property
    def entries(self) -> list[dict[Any, Any]]:
        """The rows of the table."""
        return self.table.to_dict("records")

    def rows(self, *families: str) -> Array:
        """Where some families are."""
        return np.flatnonzero([entry["family"] in families for entry in self.entries])


@cache
def references() -> References:
    """The bundled standards; and other subdwarfs, giants, galaxies and white dwarfs."""
    table = pd.read_csv(ROOT / "references" / "index.csv")
    return References(table, np.load(ROOT / "references" / "spectra.npy").astype(float))


@cache
def _within(spans: tuple[tuple[float, float], ...]) -> Array:
    return np.any([(low < WAVELENGTH) & (high > WAVELENGTH) for low, high in spans], axis=0)


def clear_of_tellurics(wavelength: Array) -> Array:
    """Which wavelengths (µm) lie outside the deep bands of the air's water."""
    return ~np.any([(low < wavelength) & (wavelength < high) for low, high in _TELLURIC], axis=0)


class Comparison:
    """A spectrum on `WAVELENGTH`. Distances from it are mean squares, over the local flux."""

    def __init__(self, flux: Array, error: Array, window: Array | bool = True) -> None:
        self._given = flux, error
        self.used = np.isfinite(flux) & window
        if (clear := self.used & ~_within(_TELLURIC)).sum() >= _FEWEST_IN_A_BAND:
            self.used = clear
        self._position = np.log(WAVELENGTH[self.used])
        self._level = resample.envelope(WAVELENGTH[self.used], flux[self.used])
        self._flux = flux[self.used] / self._level
        variance = (error[self.used] / self._level) ** 2
        self._weight = 1 / (variance + _FLOOR**2)
        self._weight /= self._weight.sum()
        self.noise = float(variance @ self._weight)  # the distance of a perfect match
        self.chance = float(np.sqrt(2) * np.linalg.norm(variance * self._weight))  # and its σ
        self.span = float(np.ptp(self._position))  # in ln λ

    def distances(self, spectra: Array, degree: int = 0) -> Array:
        """From each of some spectra (spectrum, wavelength), times its best polynomial in ln λ."""
        powers = (self._position - self._position.mean()) ** np.arange(degree + 1)[:, None]
        spectra = spectra[:, self.used] * (self._level.mean() / self._level)
        pairs = (powers[:, None] * powers).reshape(-1, len(self._flux))
        normal = (spectra**2 @ (pairs * self._weight).T).reshape(-1, degree + 1, degree + 1)
        pull = spectra @ (powers * self._weight * self._flux).T
        explained = (np.linalg.solve(normal, pull[..., None])[..., 0] * pull).sum(axis=1)
        return np.maximum(self._flux**2 @ self._weight - explained, 0)

    def by_band(self, spectra: Array) -> Array:
        """`distances` with J, H and K each scaled alone, so that colour plays no part."""
        windows = [_within((band,)) & self.used for band in _BANDS]
        windows = [own for own in windows if own.sum() >= _FEWEST_IN_A_BAND] or [self.used]
        return np.mean([Comparison(*self._given, own).distances(spectra) for own in windows], 0)
