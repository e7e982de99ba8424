"""Spectral type, by comparison with the M0-T9 SpeX standards."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope.readers.examples import examples
from dwarfscope.spectra import resample
from dwarfscope.spectra.noise import SIGNIFICANT, significance
from dwarfscope.spectra.scaling import USUAL_MISFIT, misfit, scaled_to
from dwarfscope.spectra.schema import usable
from dwarfscope_assets import ROOT

TYPES = [f"{letter}{digit}" for letter in "MLT" for digit in range(10)]
UNLIKE_ANY_STANDARD = 0.25  # the misfit above which a type means little
TYPING_RANGE = (0.9, 1.4)
_EDGES = np.exp(np.arange(np.log(0.9), np.log(2.36), 1 / 200))
WAVELENGTH = np.sqrt(_EDGES[1:] * _EDGES[:-1])
_STANDARD_POWER = 120.0
_FLOOR = 0.02  # of the local flux: no standard matches better than this
_SHARP = 1000  # λ/pixel; a spectrum that is sampled more finely is smoothed to the standards
_ENOUGH_OF_THE_RANGE = 0.6  # to type by it alone; this much holds a water band and a peak
_MIN_BINS = 30


@dataclass(frozen=True)
class Classification:
    """The best standard, and the comparison on `WAVELENGTH` (NaN where there are no data)."""

    number: float  # 0 is M0, 10 is L0, 20 is T0; between standards by a parabola
    in_typing_range: bool
    flux: Array
    error: Array
    standard: Array
    chi2: Array  # reduced, for each standard
    used: Array
    misfit: float  # of the standard that best matches the whole spectrum
    allowed: tuple[int, int]  # the earliest and the latest type that the noise allows, at 1σ

    @property
    def name(self) -> str:
        """The type, such as ``L5``."""
        return TYPES[int(self.chi2.argmin())]

    @property
    def bibcode(self) -> str:
        """Where the standard's spectrum is from."""
        return examples()[f"{self.name} standard"].bibcode

    @property
    def span(self) -> list[str]:
        """The names of the `allowed` types."""
        return [TYPES[number] for number in self.allowed]


def binned(wavelength: Array, flux: Array, error: Array) -> tuple[Array, Array]:
    """Flux and error on `WAVELENGTH` at the standards' resolution; NaN where there are no data."""
    low, high = _EDGES[:-1], _EDGES[1:]
    mean, noise, covered = resample.rebin(wavelength, flux, error, low, high)
    good = covered > resample.FILLED
    sampling = np.median(wavelength[1:] / np.diff(wavelength))
    if sampling > _SHARP and good.sum() > 1:
        fwhm = resample.extra_fwhm(WAVELENGTH[good], sampling / 2, _STANDARD_POWER)
        mean[good] = resample.degrading(wavelength, low[good], high[good], fwhm) @ flux
    return np.where(good, mean, np.nan), np.where(good, noise, np.nan)


@cache
def standards() -> Array:
    """`binned_standards`, as it is bundled: reading thirty files would delay every command."""
    return np.load(ROOT / "spectra" / "standards.npy")


def binned_standards() -> Array:
    """The standards on (type, `WAVELENGTH`), with gaps bridged."""
    rows = []
    for name in TYPES:
        flux = binned(*usable(examples()[f"{name} standard"].spectrum())[:3])[0]
        good = np.isfinite(flux)
        rows.append(np.interp(WAVELENGTH, WAVELENGTH[good], flux[good] / flux[good].max()))
    return np.array(rows)


def closest(flux: Array, error: Array, spectra: Array) -> tuple[Array, float]:
    """Which of some spectra on `WAVELENGTH` misses a `binned` one least, scaled; and its misfit."""
    good = np.isfinite(flux)
    flux, error, level = flux[good], error[good], resample.envelope(WAVELENGTH[good], flux[good])
    scaled = scaled_to(flux, spectra[:, good], 1 / (error**2 + (USUAL_MISFIT * level) ** 2))
    misfits = misfit(flux, error, scaled, level)
    best = misfits.argmin()
    return spectra[best] * scaled[best].sum() / spectra[best, good].sum(), float(misfits[best])


def _is_enough(flux: Array, error: Array) -> bool:
    good = np.isfinite(flux)
    if np.sum(flux > 0) < _MIN_BINS:
        return False
    return significance(flux[good], error[good]) >= SIGNIFICANT


def _allowed(chi2: Array, models: Array, weight: Array, error: Array) -> tuple[int, int]:
    """The range of the standards whose χ² lies within its own noise of the least.

    No standard is the true spectrum, so this asks which would be nearest without the noise.
    """
    noise = 2 * np.linalg.norm((models - models[chi2.argmin()]) * weight * error, axis=1)
    within = np.flatnonzero(chi2 - chi2.min() <= noise)
    return int(within[0]), int(within[-1])


def _preference(pair: tuple[Array, Array]) -> tuple[int, float]:
    """Orders binned spectra for typing: by coverage, above all of the typing range; then by S/N."""
    flux, error = pair
    coverage = np.isfinite(flux) @ (1 + 10 * (TYPING_RANGE[1] >= WAVELENGTH))
    return coverage, float(np.nanmedian(flux / error))


def classify(spectra: Sequence[tuple[Array, Array, Array]]) -> Classification | None:
    """Type the spectrum (wavelength, flux, error) that best covers 0.9-1.4 µm.

    Where none does, whatever lies within 0.9-2.36 µm is used; None if that is too little,
    or only noise.
    """
    window = TYPING_RANGE[1] >= WAVELENGTH
    pairs = [binned(*spectrum) for spectrum in spectra]
    pairs = [pair for pair in pairs if _is_enough(*pair)]
    if not pairs:
        return None
    flux, error = max(pairs, key=_preference)
    good = np.isfinite(flux)
    in_range = bool(good[window].mean() > _ENOUGH_OF_THE_RANGE)
    used = good & window if in_range else good
    level = np.full(len(flux), np.nan)
    level[good] = resample.envelope(WAVELENGTH[good], flux[good])
    weight = 1 / (error**2 + (_FLOOR * level) ** 2)
    models = scaled_to(flux[used], standards()[:, used], weight[used])
    chi2 = (flux[used] - models) ** 2 @ weight[used]
    number = best = int(chi2.argmin())
    if 0 < best < len(TYPES) - 1:
        before, here, after = chi2[best - 1 : best + 2]
        number = best + 0.5 * (before - after) / (before - 2 * here + after + 1e-300)
    standard = standards()[best] * models[best].sum() / standards()[best, used].sum()
    return Classification(
        number=float(number),
        in_typing_range=in_range,
        flux=flux,
        error=error,
        standard=standard,
        chi2=chi2 / (used.sum() - 1),
        used=used,
        misfit=closest(flux, error, standards())[1],
        allowed=_allowed(chi2, models, weight[used], error[used]),
    )
