"""Whether an object's data agree with each other: each band with the rest, and spectra in pairs."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope.adopted.luminosity import CENTRES, anchored, observed, on_bins, scale_votes
from dwarfscope.adopted.outliers import discordant
from dwarfscope.calibration.sample import Tuned, binned
from dwarfscope.classification.references import clear_of_tellurics
from dwarfscope.models.base import ForwardModel
from dwarfscope.spectra.observation import Part, local_level
from dwarfscope.spectra.passband import MIN_COVERAGE
from dwarfscope.spectra.scaling import SCALING_FLOOR, misfit, scaled_to

_EDGES = np.exp(np.arange(np.log(0.9), np.log(30), 1 / 50))  # below this, spectra differ anyway
_FEWEST_SHARED = 5  # bins
_MODELS = 150  # of each grid
_PIECE = 20  # bins of a spectrum that count as one band
_BLACKBODY_UM = 7.0  # beyond this, a dwarf's flux is within a factor of two of a blackbody's
_NEAR_INFRARED = (1.1, 2.5)
_WORTH_NAMING = 0.4  # a probability; of two bands that disagree, each has a half


def spectra_conflicts(parts: Sequence[Part], tuned: Tuned) -> Iterator[Note]:
    """A flag for each two spectra whose shapes differ where they overlap."""
    spectra = sorted((p for p in parts if not p.bands and p.has_signal), key=lambda p: p.name)
    centres = np.sqrt(_EDGES[1:] * _EDGES[:-1])
    on_edges = {part: np.array(binned(part, _EDGES)) for part in spectra if len(spectra) > 1}
    for pair in itertools.combinations(spectra, 2):
        both = np.array([on_edges[part] for part in pair])
        shared = np.isfinite(both[:, 1]).all(axis=0) & clear_of_tellurics(centres)
        if shared.sum() >= _FEWEST_SHARED and (both[:, 0, shared].sum(axis=1) > 0).all():
            both = both[..., shared] / both[:, :1, shared].mean(axis=-1, keepdims=True)
            (first, second), error = both[:, 0], np.hypot(*both[:, 1])
            level = local_level(centres[shared], (first + second) / 2, error)
            second = scaled_to(first, second[None], 1 / (error**2 + (SCALING_FLOOR * level) ** 2))
            if (miss := float(misfit(first, error, second[0], level))) > tuned.conflicts.spectra:
                yield Note("spectra_conflict", first=pair[0].name, second=pair[1].name, misfit=miss)


def _predictions(models: Sequence[ForwardModel], weights: Array) -> Array:
    """The flux of some models through bands on (band, `CENTRES`); NaN for a band that they lack."""
    found = []
    for model in models:
        nodes = model.nodes[:: len(model.nodes) // _MODELS + 1]
        flux, planck, inside = on_bins(model.wavelength, model.spectra(nodes), model.teff(nodes))
        is_known = weights @ (inside | (CENTRES > _BLACKBODY_UM)) > MIN_COVERAGE
        through = np.where(inside, flux, planck) @ weights.T
        found.append(np.where(is_known, through, np.nan)[(through > 0).all(axis=1)])
    return np.vstack(found)


def _against_models(
    parts: Sequence[Part],
    is_judged: Array,
    models: Sequence[ForwardModel],
    prior: float,
    tuned: Tuned,
) -> tuple[Array, Array]:
    """`discordant` for each band, by the models that fit the other bands and the spectra."""
    *spectra, photometry = anchored(parts, prior, tuned.conflicts.from_spectrum)[0]
    seen, count = observed(spectra), len(photometry.bands)
    bins = np.flatnonzero(seen.covered > MIN_COVERAGE)
    pieces = np.arange(len(bins) // _PIECE)[:, None] == np.arange(len(bins)) // _PIECE
    weights = np.zeros((count + len(pieces), len(CENTRES)))
    weights[:count] = [band.weights(CENTRES)[0] for band in photometry.bands]
    weights[count:, bins] = pieces / _PIECE
    flux = np.r_[photometry.flux * photometry.is_detected, weights[count:] @ seen.flux]
    error = np.r_[photometry.error, np.linalg.norm(weights[count:] * seen.error, axis=1)]
    predicted, centres = _predictions(models, weights), weights @ CENTRES
    is_near = (_NEAR_INFRARED[0] < centres) & (centres < _NEAR_INFRARED[1])
    tolerance = np.where(is_near, tuned.conflicts.near_infrared, tuned.conflicts.elsewhere)
    result, is_suspect = np.zeros((2, len(flux))), np.r_[is_judged, np.zeros(len(pieces), bool)]
    used = (flux > 0) & np.isfinite(predicted).all(axis=0)
    if used.sum() > 2 and len(predicted):
        sigma = np.hypot(error[used] / flux[used], tolerance[used])
        result[:, used] = discordant(
            np.log(flux / predicted, where=used, out=0 * predicted)[:, used],
            sigma,
            is_suspect[used],
        )
    return result[0, :count], result[1, :count]


def _widened(photometry: Part, wrong: Array, miss: Array) -> tuple[Part, list[Note]]:
    """Photometry whose errors reach the other data's prediction, as far as each band is wrong."""
    error = np.hypot(photometry.error, wrong * photometry.flux * np.expm1(np.abs(miss).clip(0, 5)))
    flags = [
        Note("band_conflict", band=band.name, factor=np.exp(miss[i]))
        for i, band in enumerate(photometry.bands)
        if wrong[i] > _WORTH_NAMING
    ]
    return replace(photometry, error=error), flags


def weigh_bands(
    parts: Sequence[Part], models: Sequence[ForwardModel], prior: float, tuned: Tuned
) -> tuple[list[Part], list[Note]]:
    """The data with a wider error on any band that disagrees with the rest, and flags for those.

    A band is compared with a spectrum that covers it, and otherwise with the models.
    """
    *spectra, photometry = parts
    if not photometry.bands:
        return list(parts), []
    flags, (wrong, miss) = [], np.zeros((2, len(photometry.bands)))
    is_covered = np.zeros(len(photometry.bands), bool)
    for spectrum in (part for part in spectra if part.has_signal):
        index, logs, sigma = scale_votes(spectrum, photometry, prior, tuned.conflicts.from_spectrum)
        if len(index):
            found = discordant(logs[None], sigma, np.ones(len(index), bool))
            for i, chance, by in zip(index, *found, strict=True):
                if i < 0 and chance > _WORTH_NAMING:
                    flags.append(Note("band_conflict", spectrum=spectrum.name, factor=np.exp(by)))
                elif i >= 0 and not is_covered[i]:
                    wrong[i], miss[i], is_covered[i] = chance, by, True
    photometry, named = _widened(photometry, wrong, miss)
    models = [model for model in models if model.interpolates and "teff" in model.parameters]
    if models and not is_covered.all():
        found = _against_models([*spectra, photometry], ~is_covered, models, prior, tuned)
        photometry, more = _widened(photometry, *found)
        named += more
    return [*spectra, photometry], flags + named
