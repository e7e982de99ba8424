"""The calibration sample: real dwarfs whose Teff and gravity follow from luminosity and age."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from dwarfscope._util.constants import Array
from dwarfscope._util.storage import digest
from dwarfscope.spectra import resample
from dwarfscope.spectra.observation import Part, local_level
from dwarfscope.spectra.scaling import SCALING_FLOOR, best_scale, scaled_to
from dwarfscope_assets import ROOT

# 0.66-2.53 µm. Wider bins would blur the residuals at the edges of bands, and that biases Teff.
BUNDLED_EDGES = np.exp(np.arange(-126, 279) / 300)
POWER = 120.0  # of the SpeX prism
YOUNG_GYR = 0.3  # a dwarf that cannot be older than this has a low gravity
FOLDS = 3  # an estimator that is trained beforehand leaves out a third of the sample at a time
_SAME_SPECTRUM = 0.012  # RMS difference; 99% of the sample are further than this from any other
_FEWEST_BINS = 24  # to be compared at all

Tuned = SimpleNamespace  # the tables of tuned.toml, as attributes


def tuned_from(tables: Mapping[str, Mapping[str, Any]]) -> Tuned:
    """The tuned values of some tables like those of ``tuned.toml``."""
    return Tuned(**{name: Tuned(**values) for name, values in tables.items()})


def binned(part: Part, edges: Array) -> tuple[Array, Array]:
    """A spectrum's flux and error between some edges (µm); the error is infinite without data."""
    flux, error, covered = resample.rebin(
        part.wavelength, part.flux, part.error, edges[:-1], edges[1:]
    )
    return flux, np.where(covered > resample.FILLED, error, np.inf)


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """The dwarfs' spectra and known values, and the constants that were tuned on them.

    Attributes
    ----------
    table
        Each dwarf's ``type``, ``teff``, ``logg`` and range of ages.
    edges
        Of the bins of wavelength, in µm.
    flux, error
        Surface F_λ in erg/s/cm²/µm, on (dwarf, bin). Each dwarf has its own coverage: where it
        has no data, its flux is interpolated and its error is infinite.
    """

    table: pd.DataFrame
    edges: Array
    flux: Array
    error: Array
    tuned: Tuned

    @cached_property
    def wavelength(self) -> Array:
        """The centres of the bins, in µm."""
        return np.sqrt(self.edges[1:] * self.edges[:-1])

    @cached_property
    def reference(self) -> Array:
        """The local level of the flux, on (dwarf, bin)."""
        return local_level(self.wavelength, self.flux, self.error)

    @cached_property
    def key(self) -> str:
        """A digest of everything that a grid's measured error depends on."""
        labels = self.table[["type", "teff", "logg", "age_max_gyr"]].to_numpy()
        return digest(self.edges, self.flux, labels, vars(self.tuned.error_model))

    @cached_property
    def type(self) -> Array:
        """Each dwarf's type: 0 is M0, 10 is L0, 20 is T0."""
        return self.table["type"].to_numpy(float)

    @cached_property
    def teff(self) -> Array:
        """Each dwarf's Teff in K."""
        return self.table["teff"].to_numpy(float)

    @cached_property
    def young(self) -> Array:
        """Which dwarfs are young."""
        return self.table["age_max_gyr"].to_numpy() <= YOUNG_GYR

    def _differences(self, part: Part) -> Array:
        """The RMS difference in shape between a spectrum and each dwarf, over the local flux."""
        flux, error = binned(part, self.edges)
        level = np.interp(self.wavelength, part.wavelength, part.reference)
        weight = 1 / ((error / level) ** 2 + _SAME_SPECTRUM**2)
        if np.count_nonzero(weight) < _FEWEST_BINS:
            return np.full(len(self.flux), np.inf)
        weight /= weight.sum() * level**2
        scale, variance = best_scale(flux, self.flux, weight)
        return np.sqrt(np.maximum(flux**2 @ weight - scale**2 / variance, 0))

    def match(self, parts: Sequence[Part]) -> "CalibrationMatch":
        """Which of the dwarfs some data are of, however they were cut or scaled."""
        differences = [self._differences(part) for part in parts if not part.bands]
        least = np.min([np.full(len(self.flux), np.inf), *differences], axis=0)
        return CalibrationMatch(self, int(least.argmin()) if least.min() < _SAME_SPECTRUM else None)

    def nearest(self, part: Part, count: int) -> Array:
        """The dwarfs most like a spectrum in shape, each scaled to it, on (dwarf, bin).

        There are none if the spectrum has too little within the wavelengths of the sample.
        """
        difference = self._differences(part)
        nearest = np.argsort(difference)[: count if np.isfinite(difference).all() else 0]
        flux, error = binned(part, self.edges)
        level = np.interp(self.wavelength, part.wavelength, part.reference)
        return scaled_to(flux, self.flux[nearest], 1 / (error**2 + (SCALING_FLOOR * level) ** 2))


@dataclass(frozen=True)
class CalibrationMatch:
    """How an object stands to a calibration sample."""

    sample: CalibrationSet
    member: int | None = None  # the dwarf whose spectrum this is, which must not judge it
    type_number: float = np.nan  # 0 is M0, 10 is L0, 20 is T0
    misfit: float = 0.0  # of the nearest field standard
    is_young: bool = False  # by its spectrum

    @property
    def fold(self) -> int | None:
        """The part of the sample that an estimator for this object must not be trained on."""
        return None if self.member is None else self.member % FOLDS


@cache
def bundled_sample() -> CalibrationSet:
    """The sample that ships with dwarfscope."""
    flux, error = np.load(ROOT / "dwarfs" / "spectra.npy").astype(float)
    tuned = tuned_from(tomllib.loads((ROOT / "tuned.toml").read_text(encoding="utf-8")))
    table = pd.read_csv(ROOT / "dwarfs" / "index.csv")
    return CalibrationSet(table, BUNDLED_EDGES, flux, error, tuned)
