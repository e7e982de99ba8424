"""Spectra made ready to draw: their scale and their thinning."""

import math
from dataclasses import dataclass

import numpy as np

from dwarfscope._util.constants import Array

WIDE = 5  # a ratio of wavelengths beyond which the axes are logarithmic
_MANY = 50  # points, from which a few outliers may be left off the scale
_GAP = 0.03  # in ln λ: wider than any pixel
_DEEPEST = 1e-4  # of a spectrum's peak: a model's bands go far deeper than any data
MAX_POINTS = 2500
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Scale:
    """How fluxes are shown: divided by ``unit``, and over a wide range on logarithmic axes."""

    unit: float
    label: str
    logarithmic: bool
    low: float
    high: float


def scale_of(wavelength: Array, flux: Array, kind: str, *, bands: bool = False) -> Scale:
    """A scale for fluxes of a ``relative``, ``apparent`` or ``absolute`` kind."""
    many = len(flux) > _MANY
    peak = max(float(np.percentile(flux, 99 if many else 100)), 1e-300)
    unit, label = peak, "Relative F_λ"
    if kind != "relative":
        power = math.floor(math.log10(peak))
        where = " at 10 pc" if kind == "absolute" else ""
        unit = 10.0**power
        label = f"F_λ{where} (10{str(power).translate(_SUPERSCRIPT)} erg/s/cm²/µm)"
    if (bands or wavelength.max() / wavelength.min() > WIDE) and (flux > 0).any():
        faintest = float(np.percentile(flux[flux > 0], 2 if many else 0))
        faintest = max(faintest, _DEEPEST * peak * many)
        return Scale(unit, label, True, faintest / 3 / unit, 5 * peak / unit)
    floor = min(-0.05 * peak, 1.2 * np.percentile(flux, 5))  # noise must not look like a signal
    return Scale(unit, label, False, float(floor / unit), 1.32 * peak / unit)


def thinned(wavelength: Array, *columns: Array) -> Array:
    """Wavelength and columns averaged down to what a screen can show, with NaN at each gap."""
    if not len(wavelength):
        return np.empty((1 + len(columns), 0))
    starts = np.arange(0, len(wavelength), math.ceil(len(wavelength) / MAX_POINTS))
    sizes = np.diff(np.r_[starts, len(wavelength)])
    table = np.add.reduceat(np.array([wavelength, *columns], float), starts, axis=1) / sizes
    step = np.diff(np.log(table[0]))
    widest = max(8 * np.median(step), _GAP) if len(step) else _GAP
    return np.insert(table, np.flatnonzero(step > widest) + 1, np.nan, axis=1)


def by_source(source: Array, wavelength: Array, *columns: Array) -> Array:
    """`thinned` for several spectra end to end, with NaN between them."""
    gap = np.full((1 + len(columns), 1), np.nan)
    pieces = [gap[:, :0]]
    for own in (source == each for each in np.unique(source)):
        pieces += [thinned(wavelength[own], *(column[own] for column in columns)), gap]
    return np.hstack(pieces)


def runs(table: Array) -> list[Array]:
    """The stretches of a `thinned` table between its gaps."""
    pieces = np.split(table, np.flatnonzero(np.isnan(table[0])), axis=1)
    whole = [piece[:, np.isfinite(piece[0])] for piece in pieces]
    return [piece for piece in whole if piece.size]
