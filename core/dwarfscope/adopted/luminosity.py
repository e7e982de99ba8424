"""Bolometric luminosity: the observed flux, plus the models' where nothing was observed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dwarfscope._util.constants import (
    FIRST_RADIATION,
    L_SUN,
    SECOND_RADIATION,
    SIGMA_SB,
    TEN_PC,
    Array,
)
from dwarfscope.adopted.outliers import discordant
from dwarfscope.spectra import resample
from dwarfscope.spectra.observation import Part

_EDGES = np.exp(np.arange(np.log(0.3), np.log(40), 1 / 100))
CENTRES, _WIDTHS = np.sqrt(_EDGES[1:] * _EDGES[:-1]), np.diff(_EDGES)
LOG_LBOL_AT_TEN_PC = np.log10(4 * np.pi * TEN_PC**2 / L_SUN)  # of 1 erg/s/cm²
_ANCHOR = 8  # bins at each end of a grid to which a blackbody is joined
_COVERED = 0.9  # of a bin or a band, for its mean to be that of the whole
_MOSTLY_UNSEEN = 0.2  # a band stands in for the spectra where they cover less of it than this
_USEFUL = 0.3  # the fractional error at which a band counts for half
_MOST_REPLACED = 0.9  # of the bolometric flux; a blackbody tail that holds more is no guide


@dataclass(frozen=True)
class Observed:
    """Flux and its error in bins of 1%, and the share of each bin that was observed."""

    flux: Array
    error: Array
    covered: Array

    @property
    def widths(self) -> Array:
        """The µm of each bin that were observed."""
        return self.covered * _WIDTHS


def scale_votes(
    spectrum: Part, photometry: Part, prior: float, floor: float
) -> tuple[Array, Array, Array]:
    """What each band that a spectrum covers says of its scale; then its own scale, if it has one.

    Returns
    -------
    index
        The place of each band in ``photometry``, and -1 for the spectrum's own scale.
    log_scale, sigma
        The natural logarithm of each factor, and its error: at least ``floor``, or ``prior``.
    """
    votes: list[tuple[float, float, float]] = []
    for i in np.flatnonzero(photometry.is_detected).tolist():
        weights, covered = photometry.bands[i].weights(spectrum.wavelength)
        if covered > _COVERED and (seen := weights @ spectrum.flux) > 0:
            flux = photometry.flux[i]
            votes.append((i, np.log(flux / seen), np.hypot(photometry.error[i] / flux, floor)))
    if votes and spectrum.calibrated:
        votes.append((-1, 0.0, max(prior, 1e-6)))
    index, log_scale, sigma = np.reshape(votes, (-1, 3)).T
    return index.astype(int), log_scale, sigma


def anchored(parts: Sequence[Part], prior: float, floor: float) -> tuple[list[Part], float]:
    """The data with each spectrum scaled by its `scale_votes`, and the least error of such a scale.

    This needs no model, so a poor fit cannot bias it.
    """
    result, errors = list(parts), []
    for photometry in (part for part in parts if part.bands):
        for i, part in ((i, part) for i, part in enumerate(parts) if not part.bands):
            index, log_scale, sigma = scale_votes(part, photometry, prior, floor)
            if len(index):
                weights = (1 - discordant(log_scale[None], sigma, index < 0)[0]) / sigma**2
                factor = np.exp(np.average(log_scale, weights=weights))
                scaled = {"flux": part.flux * factor, "error": part.error * factor}
                result[i] = replace(part, calibrated=True, **scaled)
                measured = np.sqrt(sigma**2 - floor**2 * (index >= 0))
                errors.append(float(np.linalg.norm(weights * measured) / weights.sum()))
    return result, min(errors, default=0.0)


def observed(parts: Sequence[Part]) -> Observed:
    """Every calibrated spectrum, averaged where they overlap, and bands where there is none."""
    total, variance, covered = np.zeros((3, len(CENTRES)))
    for part in (p for p in parts if p.calibrated and not p.bands):
        flux, error, share = resample.rebin(
            part.wavelength, part.flux, part.error, _EDGES[:-1], _EDGES[1:]
        )
        noise = error / np.interp(CENTRES, part.wavelength, part.reference)
        usual = np.median(noise[share > 0]) if share.any() else 0
        share = share * (noise < max(1, 2 * usual))  # the worst bins would add only noise
        total += share * flux
        variance += (share * error) ** 2
        covered += share
    for part in (p.detections for p in parts if p.bands):
        for i, band in enumerate(part.bands):
            lit = band.wavelength[band.response > band.response.max() / 2]
            own = (lit[0] < CENTRES) & (lit[-1] > CENTRES)
            if own.any() and covered[own].mean() < _MOSTLY_UNSEEN:
                # The models know the flux of a band better than a poor measurement does.
                trust = 1 / (1 + (part.error[i] / (_USEFUL * part.reference[i])) ** 4)
                total[own], covered[own] = trust * part.flux[i], trust
                variance[own] = (trust * part.error[i]) ** 2 * own.sum()
    weight = np.maximum(covered, 1e-9)
    return Observed(total / weight, np.sqrt(variance) / weight, np.minimum(covered, 1))


def on_bins(wavelength: Array, flux: Array, teff: Array) -> tuple[Array, Array, Array]:
    """Model fluxes on (draw, `CENTRES`), a blackbody's at each Teff, and which bins they cover."""
    matrix, covered = resample.binning(wavelength, _EDGES[:-1], _EDGES[1:])
    exponent = np.minimum(SECOND_RADIATION / (CENTRES * teff[:, None]), 600)
    planck = FIRST_RADIATION * CENTRES**-5 / np.expm1(exponent)
    return (matrix @ flux.T).T, planck, covered > _COVERED


def luminosity(
    data: Observed, wavelength: Array, flux: Array, bolometric: Array, foreground: Array | float
) -> Array:
    """The bolometric flux by each of some models, as log L/L☉ at 10 pc; NaN if it is not positive.

    The flux observed within the models' range is divided by the share of the bolometric flux
    that they put there. Flux observed beyond that range replaces their blackbody tail.

    Parameters
    ----------
    flux
        The models' surface F_λ in erg/s/cm²/µm, on (draw, wavelength).
    bolometric
        Their surface flux over all wavelengths in erg/s/cm², on (draw,).
    foreground
        The share of the light that reaches us, on (draw, bin) at `CENTRES`.
    """
    binned, planck, inside = on_bins(wavelength, flux, (bolometric / SIGMA_SB) ** 0.25)
    bins = np.flatnonzero(inside)
    for beyond, anchor in (
        (slice(bins[0]), bins[:_ANCHOR]),
        (slice(bins[-1] + 1, None), bins[-_ANCHOR:]),
    ):
        level = binned[:, anchor].sum(axis=1) / planck[:, anchor].sum(axis=1)
        binned[:, beyond] = planck[:, beyond] * level[:, None]
    share = binned * data.widths / bolometric[:, None]
    seen = np.broadcast_to(data.flux * data.widths / foreground, share.shape)
    replaced = share[:, ~inside].sum(axis=1).clip(0, _MOST_REPLACED)
    with np.errstate(divide="ignore", invalid="ignore"):
        total = seen[:, inside].sum(axis=1) / share[:, inside].sum(axis=1)
        return LOG_LBOL_AT_TEN_PC + np.log10(total * (1 - replaced) + seen[:, ~inside].sum(axis=1))
