"""The calibration set: real dwarfs whose Teff and gravity follow from luminosity and age."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from dwarfscope._util.constants import Array
from dwarfscope._util.storage import digest
from dwarfscope.physics.classify import scaled_to
from dwarfscope.physics.kinds import Identity
from dwarfscope.spectra import resample
from dwarfscope.spectra.observation import Part, local_level
from dwarfscope_assets import ROOT

# 0.66-2.53 µm. Wider bins would blur the residuals at the edges of bands, and that biases Teff.
EDGES = np.exp(np.arange(-126, 279) / 300)
WAVELENGTH = np.sqrt(EDGES[1:] * EDGES[:-1])
POWER = 120.0  # of the SpeX prism
YOUNG_GYR = 0.3  # a dwarf that cannot be older than this has a low gravity
FOLDS = 3  # an estimator that is trained beforehand leaves out a third of the set at a time
SCALING_FLOOR = 0.05  # of the local flux: added to the errors wherever a model is scaled to data
_SAME_SPECTRUM = 0.012  # RMS difference; 99% of the set are further than this from any other
_FEWEST_BINS = 24  # to be compared at all


@dataclass(frozen=True)
class Dwarfs:
    """The set's table, and its surface F_λ in erg/s/cm²/µm on (dwarf, `WAVELENGTH`).

    Where a dwarf has no data, its flux is interpolated and its error is infinite.
    """

    table: pd.DataFrame
    flux: Array
    error: Array
    reference: Array  # the local level of the flux
    key: str  # changes with the set

    @cached_property
    def type(self) -> Array:
        """Each dwarf's type: 0 is M0, 10 is L0, 20 is T0."""
        return self.table["type"].to_numpy(float)

    @cached_property
    def teff(self) -> Array:
        """Each dwarf's Teff in K."""
        return self.table["teff"].to_numpy(float)

    @cached_property
    def squares(self) -> Array:
        """Of the flux, which every spectrum is compared with."""
        return self.flux**2

    @cached_property
    def young(self) -> Array:
        """Which dwarfs are young."""
        return self.table["age_max_gyr"].to_numpy() <= YOUNG_GYR


@dataclass(frozen=True)
class Kin:
    """How an object stands to the set."""

    type_number: float = np.nan  # 0 is M0, 10 is L0, 20 is T0
    misfit: float = 0.0  # of the nearest field standard
    member: int | None = None  # the dwarf whose spectrum this is, which must not judge it
    is_young: bool = False  # by its spectrum

    @property
    def fold(self) -> int | None:
        """The part of the set that an estimator for this object must not have been trained on."""
        return None if self.member is None else self.member % FOLDS


def binned(part: Part) -> tuple[Array, Array]:
    """A spectrum's flux and error on the set's bins; the error is infinite where it has none."""
    flux, error, covered = resample.rebin(
        part.wavelength, part.flux, part.error, EDGES[:-1], EDGES[1:]
    )
    return flux, np.where(covered > resample.FILLED, error, np.inf)


@cache
def dwarfs() -> Dwarfs:
    """The bundled set."""
    flux, error = np.load(ROOT / "dwarfs" / "spectra.npy").astype(float)
    reference = local_level(WAVELENGTH, flux, error)
    table = pd.read_csv(ROOT / "dwarfs" / "index.csv")
    return Dwarfs(table, flux, error, reference, digest(flux, table[["teff", "logg"]].to_numpy()))


def _differences(part: Part) -> Array:
    """The RMS difference in shape between a spectrum and each dwarf, over the local flux."""
    (flux, error), known = binned(part), dwarfs()
    level = np.interp(WAVELENGTH, part.wavelength, part.reference)
    weight = 1 / ((error / level) ** 2 + _SAME_SPECTRUM**2)
    if np.count_nonzero(weight) < _FEWEST_BINS:
        return np.full(len(known.flux), np.inf)
    weight /= weight.sum() * level**2
    explained = (known.flux @ (weight * flux)) ** 2 / (known.squares @ weight)
    return np.sqrt(np.maximum(flux**2 @ weight - explained, 0))


def kin_of(parts: Sequence[Part], identity: Identity | None) -> Kin:
    """An object's type and youth, and which of the set it is, however it was cut or scaled."""
    spectra = [part for part in parts if not part.bands]
    if not spectra:
        return Kin()
    difference = np.min([_differences(part) for part in spectra], axis=0)
    member = int(difference.argmin()) if difference.min() < _SAME_SPECTRUM else None
    if identity is None:
        return Kin(member=member)
    return Kin(identity.number, identity.as_field.misfit, member, identity.kind == "young")


def nearest_dwarfs(part: Part, count: int) -> Array:
    """The dwarfs most like a spectrum in shape, each scaled to it, on (dwarf, `WAVELENGTH`).

    There are none if the spectrum has too little within the wavelengths of the set.
    """
    difference = _differences(part)
    nearest = np.argsort(difference)[: count if np.isfinite(difference).all() else 0]
    (flux, error), templates = binned(part), dwarfs().flux[nearest]
    level = np.interp(WAVELENGTH, part.wavelength, part.reference)
    weight = 1 / (error**2 + (SCALING_FLOOR * level) ** 2)
    return scaled_to(flux, templates, weight)
