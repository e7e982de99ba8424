"""Bring the data to the pixels that some models share, at a resolution that they all have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import median_filter

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.errors import InputError
from dwarfscope._util.notes import Note, Notes
from dwarfscope.grids.schema import sampled_power
from dwarfscope.models.base import ForwardModel
from dwarfscope.spectra import resample
from dwarfscope.spectra.clean import MIN_POINTS
from dwarfscope.spectra.observation import FINER, Observation, Part, blur, pixel_widths
from dwarfscope.spectra.passband import MIN_COVERAGE
from dwarfscope.spectra.resample import FILLED

_SHARPEST = 4.0  # times what its pixels hold: no instrument is so undersampled
_NEARLY_ALL = 0.97  # of a spectrum: losing a few pixels at its ends is not worth a note


def _match_spectrum(part: Part, models: Sequence[ForwardModel]) -> Part:
    """Bin a spectrum where it is finer than the coarsest grid, and smooth it where sharper."""
    wavelength, flux, error = part.wavelength, part.flux, part.error
    spacing = [np.interp(wavelength, m.wavelength, pixel_widths(m.wavelength)) for m in models]
    coarsest = int(np.argmax([np.median(width) for width in spacing]))
    want = np.min([np.interp(wavelength, m.wavelength, m.power) for m in models], axis=0)
    ratio = median_filter(spacing[coarsest] / pixel_widths(wavelength), size=9, mode="mirror")
    # Unstated resolving power is the grid's where the pixels are alike, or else two pixels.
    sampled = sampled_power(wavelength)
    alike = (ratio < FINER) & (ratio > 1 / FINER) & (want < _SHARPEST * sampled)
    guess = np.where(alike, want, sampled)
    have = np.where(part.power > 0, part.power, guess)
    fwhm, power = blur(wavelength, have, want), np.minimum(have, want)
    fine = ratio >= FINER
    if fine.sum() < MIN_POINTS:
        fine[:] = False
    rest = ~fine
    if fwhm[rest].any() and rest.sum() > 1:  # errors stay: smoothing adds no information
        flux = flux.copy()
        flux[rest] = resample.smoothing(wavelength[rest], fwhm[rest]) @ flux[rest]
    columns = np.array([wavelength, flux, error, power])[:, rest]
    if fine.any():
        centre = models[coarsest].wavelength
        low, high = resample.pixel_edges(centre)
        _, sigma, covered = resample.rebin(wavelength[fine], flux[fine], error[fine], low, high)
        centre, low, high, sigma = (x[covered > FILLED] for x in (centre, low, high, sigma))
        if len(centre) > 1:
            width = np.interp(centre, wavelength, fwhm)
            binned = resample.degrading(wavelength[fine], low, high, width) @ flux[fine]
            columns = np.c_[columns, [centre, binned, sigma, np.interp(centre, wavelength, power)]]
    wavelength, flux, error, power = columns[:, np.unique(columns[0], return_index=True)[1]]
    return replace(part, wavelength=wavelength, flux=flux, error=error, power=power)


def _inside(part: Part, span: Span) -> Array:
    """Which of a part's pixels or bands lie within some wavelengths."""
    low, high = span
    if not part.bands:
        return (part.wavelength >= low) & (part.wavelength <= high)
    ends = np.linspace(low, max(high, low * 1.001), 50)
    return np.array([band.weights(ends)[1] >= MIN_COVERAGE for band in part.bands])


def covered(part: Part, span: Span) -> Part | None:
    """What lies within some wavelengths, unless that is too little to fit."""
    inside = _inside(part, span)
    return part.take(inside) if inside.sum() >= (1 if part.bands else MIN_POINTS) else None


def _shared_span(models: Sequence[ForwardModel]) -> Span:
    return max(m.wavelength[0] for m in models), min(m.wavelength[-1] for m in models)


def own_pixels(
    parts: Sequence[Part], models: Sequence[ForwardModel], common: list[Part]
) -> Iterator[tuple[ForwardModel, list[Part]]]:
    """Each model that can take far more pixels than `match` gave as ``common``, with those."""
    span, enough = _shared_span(models), FINER * sum(len(part.flux) for part in common)
    inside = [each for part in parts if (each := covered(part, span))]
    if len(models) == 1 or len(inside) != len(common) or sum(len(p.flux) for p in inside) < enough:
        return
    for model in models:
        own = [part if part.bands else _match_spectrum(part, [model]) for part in inside]
        if sum(len(part.flux) for part in own) >= enough:
            yield model, own


def match(parts: Sequence[Part], models: Sequence[ForwardModel]) -> tuple[list[Part], Notes]:
    """The data that every grid covers, at a common resolution; and notes on what changed."""
    low, high = _shared_span(models)
    kept, notes = [], Notes()
    note = partial(Note, span=(low, high), whose="opacities" if models[0].is_free_form else "grids")
    for part in parts:
        inside = _inside(part, (low, high))
        if part.bands:
            if not inside.all():
                notes.append(note("bands_beyond", bands=[b.name for b in part.take(~inside).bands]))
            if inside.any():
                kept.append(part.take(inside))
            continue
        matched = _match_spectrum(part.take(inside), models) if inside.sum() >= MIN_POINTS else None
        if matched is None or len(matched.flux) < MIN_POINTS // 2:
            notes.append(note("spectrum_beyond", spectrum=part.name))
            continue
        kept.append(matched)
        if inside.mean() < _NEARLY_ALL:
            whole, used = (w[[0, -1]].tolist() for w in (part.wavelength, matched.wavelength))
            notes.append(note("spectrum_cut", spectrum=part.name, whole=whole, used=used))
        if (after := len(matched.flux)) < (before := int(inside.sum())):
            notes.append(note("spectrum_binned", spectrum=part.name, before=before, after=after))
    if not any(np.any(p.flux > 0 if p.limit is None else ~p.limit) for p in kept):
        raise InputError(
            f"The grids share {low:.2f}-{high:.2f} µm, and too few data with positive flux lie "
            "there. Widen the range, or fit the grids one at a time."
        )
    return kept, notes


def blank(model: ForwardModel, span: Span | None, snr: float, absolute: bool = True) -> Observation:
    """A flat spectrum on a grid's own pixels, to stand for data in simulations."""
    low, high = span or (0, np.inf)
    inside = (model.wavelength >= low) & (model.wavelength <= high)
    if inside.sum() < MIN_POINTS:
        raise InputError(
            f"{model.title} covers {model.wavelength[0]:.2f}-{model.wavelength[-1]:.2f} µm. "
            "Choose a range within that."
        )
    flat = np.ones(inside.sum())
    part = Part(
        "simulated", model.wavelength[inside], flat, flat / snr, model.power[inside], absolute
    )
    return Observation([part], absolute)
