"""From columns of numbers to usable pixels, counting what is set aside."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope.spectra.content import is_fill
from dwarfscope.spectra.noise import estimate_noise
from dwarfscope.spectra.spikes import find_spikes

_LEAST_WITH_ERRORS = 0.3  # of the pixels; a column with fewer is a placeholder
MIN_POINTS = 10
_UNUSUAL_ERROR = 10.0  # times the median
_DETECTED = 5.0  # σ; a line that is this strong is kept, whatever its error
_SPIKE = "that are isolated spikes"
_MOST_LISTED = 5


@dataclass
class Pixels:
    """Pixels in the file's own flux unit."""

    wavelength: Array
    flux: Array
    error: Array
    power: Array
    mask: Array
    spike: Array  # those that are masked as isolated spikes
    has_uncertainty: bool = True
    as_read: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def take(self, index: Array) -> None:
        """Keep, or reorder, the given pixels."""
        for name in ("wavelength", "flux", "error", "power", "mask", "spike"):
            setattr(self, name, getattr(self, name)[index])

    def count(self, reason: str, number: int | np.integer) -> None:
        """Record how many pixels had a fault."""
        if number:
            self.counts[reason] = int(number)

    def set_aside(self, reason: str, bad: Array) -> None:
        """Mask pixels, counting each under its first fault only."""
        self.count(reason, np.count_nonzero(bad & ~self.mask))
        self.mask = self.mask | bad

    def facts(self) -> dict[str, Any]:
        """What `dwarfscope.inspect` reports of the cleaning."""
        spikes = self.wavelength[self.spike].tolist()
        warnings = [_about_spikes(spikes)] if spikes else []
        counted = [f"{n:,} points {why}." for why, n in self.counts.items() if why != _SPIKE]
        return {
            "has_uncertainty": self.has_uncertainty,
            **self.as_read,
            "resolving_power": float(np.nanmedian(self.power)) if (self.power > 0).any() else None,
            "cleaning": self.counts,
            "spikes_um": spikes,
            "notes": self.notes + counted + warnings,
            "warnings": warnings,
        }


def _about_spikes(wavelengths: list[float]) -> str:
    places = ", ".join(f"{wavelength:.4f}" for wavelength in wavelengths[:_MOST_LISTED])
    if len(wavelengths) == 1:
        return f"1 pixel was masked as an isolated spike, at {places} µm (--keep-spikes keeps it)."
    more = " and elsewhere" if len(wavelengths) > _MOST_LISTED else ""
    return (
        f"{len(wavelengths):,} pixels were masked as isolated spikes, at {places} µm{more} "
        "(--keep-spikes keeps them)."
    )


def clean(
    wavelength: Array,
    flux: Array,
    error: Array | None,
    bad: Array,
    power: Array,
    *,
    snr: float | None = None,
    keep_spikes: bool = False,
) -> Pixels:
    """Sort the pixels, mask the unusable ones and make sure that the rest have errors."""
    given = np.full(len(flux), np.nan) if error is None else error
    pixels = Pixels(wavelength, flux, given, power, bad, np.zeros(len(flux), bool))
    finite = np.isfinite(wavelength) & (wavelength > 0) & (np.abs(flux) < 1e100)
    pixels.count("without a finite wavelength and flux", np.count_nonzero(~finite))
    filled = finite & is_fill(flux)
    pixels.count("with a fill value such as -99", np.count_nonzero(filled))
    pixels.take(finite & ~filled)
    _require(len(pixels.flux), pixels)
    backward = np.count_nonzero(np.diff(pixels.wavelength) < 0)
    if backward > len(pixels.flux) / 2:
        pixels.notes.append("The wavelengths descend; they were put in ascending order.")
    elif backward:
        pixels.notes.append(f"The wavelengths step back {backward:,} times; they were sorted.")
    pixels.take(np.argsort(pixels.wavelength, kind="stable"))
    pixels.count("flagged as bad", np.count_nonzero(pixels.mask))
    pixels.as_read = {"n_points": len(pixels.flux), "median_flux": float(np.median(pixels.flux))}
    pixels.set_aside("with zero flux (a gap)", pixels.flux == 0)
    _require(np.count_nonzero(~pixels.mask), pixels)
    _settle_errors(pixels, snr)
    _merge_repeats(pixels)
    if not keep_spikes:
        good = ~pixels.mask
        pixels.spike[good] = find_spikes(
            pixels.wavelength[good], pixels.flux[good], pixels.error[good]
        )
        pixels.set_aside(_SPIKE, pixels.spike)
    _require(np.count_nonzero(~pixels.mask), pixels)
    return pixels


def _require(count: int | np.integer, pixels: Pixels) -> None:
    if count < MIN_POINTS:
        faults = "".join(f"; {number:,} {reason}" for reason, number in pixels.counts.items())
        raise InputError(
            f"Only {count} points are usable{faults}. A spectrum needs at least {MIN_POINTS}. "
            "Check the file, the choice of columns (--columns) and its flags (--flags)."
        )


def _is_blank(pixels: Pixels) -> Array:
    """Pixels that tell nothing, as in a telluric band. Binning would spread their noise."""
    is_usual = pixels.error < _UNUSUAL_ERROR * np.median(pixels.error[~pixels.mask])
    brightest = np.percentile(np.abs(pixels.flux[is_usual & ~pixels.mask]), 99)
    return ~is_usual & (pixels.error > np.maximum(brightest, pixels.flux / _DETECTED))


def _settle_errors(pixels: Pixels, snr: float | None) -> None:
    good = ~pixels.mask
    flux = pixels.flux[good]
    positive = (pixels.error > 1e-100) & (pixels.error < 1e100)
    pixels.has_uncertainty = bool(np.mean(positive[good]) > _LEAST_WITH_ERRORS)
    if snr is not None:
        pixels.error[good] = np.maximum(np.abs(flux), 0.1 * np.median(np.abs(flux))) / snr
        pixels.notes.append(f"The errors were set to give S/N = {snr:g}, as asked.")
        return
    if pixels.has_uncertainty:
        pixels.set_aside("with a zero, negative or missing error", ~positive)
        pixels.set_aside("with an error above the whole spectrum's flux", _is_blank(pixels))
        return
    pixels.error = np.full(len(good), np.nan)
    pixels.error[good] = estimate_noise(flux)
    pixels.notes.append("The file has no usable errors; the noise was estimated from the spectrum.")


def _merge_repeats(pixels: Pixels) -> None:
    """Average pixels that share a wavelength, by inverse variance."""
    is_new = np.r_[True, np.diff(pixels.wavelength) > 1e-10 * pixels.wavelength[1:]]
    if is_new.all():
        return
    pixels.count("merged with another at the same wavelength", np.count_nonzero(~is_new))
    first = np.flatnonzero(is_new)
    weight = np.where(pixels.mask, 0, np.where(pixels.mask, 1, pixels.error) ** -2.0)
    total, weighted = np.add.reduceat(weight, first), np.add.reduceat(weight * pixels.flux, first)
    pixels.take(first)
    pixels.mask = total == 0
    total = np.where(pixels.mask, np.nan, total)
    pixels.flux = np.where(pixels.mask, pixels.flux, weighted / total)
    pixels.error = total**-0.5
