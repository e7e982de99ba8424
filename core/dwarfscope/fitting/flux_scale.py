"""Put spectra on an absolute scale, from a magnitude and a parallax."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope._util.notes import Note, Notes
from dwarfscope._util.quantities import Normal
from dwarfscope.calibration.sample import CalibrationSet
from dwarfscope.fitting.settings import Settings
from dwarfscope.photometry.filters import get_filter
from dwarfscope.photometry.points import ASSUMED_ERROR_MAG, Photometry
from dwarfscope.spectra.clean import MIN_POINTS
from dwarfscope.spectra.observation import Part
from dwarfscope.spectra.passband import MIN_COVERAGE, Filter
from dwarfscope.spectra.resample import FILLED
from dwarfscope.spectra.schema import excluding, selected, usable

OWN_CALIBRATION_ERROR = 0.05  # assumed for a file's own flux scale
ASSUMED_PARALLAX_ERROR = 0.05  # of a parallax that is given without one
_ANCHOR_SIGMAS = 3  # scaling by a weaker band would multiply the spectrum by noise
_TEMPLATES = 8  # real dwarfs that supply the excluded part of a band; their scatter is its error
_WORTH_A_NOTE = 0.05  # of a band


@dataclass
class FluxScale:
    """Calibrated spectra, and the fractional error that all their fluxes share."""

    spectra: list[xr.Dataset]
    absolute: bool
    to_ten_pc: float
    error: float
    notes: Notes = field(default_factory=list)
    assumptions: Notes = field(default_factory=list)  # what stood in for a missing value
    anchored: Sequence[int] = ()  # the spectra that were scaled to the magnitude
    log_distance: Normal | None = None  # in pc, if a parallax moved the fluxes; ``error`` holds its


def band_flux(spectrum: xr.Dataset, band: Filter) -> tuple[float, float]:
    """The band-averaged F_λ of a spectrum and its error; NaN if the band is not covered."""
    wavelength, flux, error, _ = usable(spectrum)
    if len(wavelength) < MIN_POINTS:
        return np.nan, np.nan
    everywhere = spectrum.variables["wavelength"].values
    everywhere = everywhere[(everywhere >= wavelength[0]) & (everywhere <= wavelength[-1])]
    spanned = band.weights(np.linspace(wavelength[0], wavelength[-1], 200))[1]
    if spanned < MIN_COVERAGE or band.weights(wavelength)[1] < FILLED:
        return np.nan, np.nan
    # Gaps are bridged, so that bright and faint parts of the band keep their weights.
    bridged = np.union1d(everywhere, band.wavelength.clip(wavelength[0], wavelength[-1]))
    mean = band.weights(bridged)[0] @ np.interp(bridged, wavelength, flux)
    return float(mean), float(np.linalg.norm(band.weights(wavelength)[0] * error))


def _completed_band_flux(
    spectrum: xr.Dataset, band: Filter, sample: CalibrationSet
) -> tuple[float, float]:
    """`band_flux` where part of the band is excluded: the most similar real dwarfs supply that.

    Beyond those dwarfs' wavelengths, the gap is bridged by a straight line.
    """
    part = Part("", *usable(spectrum), calibrated=False)
    band_weights, in_set = band.weights(sample.wavelength)
    if len(part.flux) < MIN_POINTS or in_set < MIN_COVERAGE:
        return band_flux(spectrum, band)
    if not len(templates := sample.nearest(part, _TEMPLATES)):
        return band_flux(spectrum, band)
    weights, covered = band.weights(part.wavelength)
    on_pixels = np.array([np.interp(part.wavelength, sample.wavelength, row) for row in templates])
    estimates = templates @ band_weights + covered * (part.flux - on_pixels) @ weights
    noise = covered * np.linalg.norm(weights * part.error)
    return float(estimates.mean()), float(np.hypot(noise, estimates.std(ddof=1)))


def _flux_of_fitted_pixels(
    spectrum: xr.Dataset, band: Filter, settings: Settings, sample: CalibrationSet, notes: Notes
) -> tuple[float, float]:
    """`band_flux` without the pixels that the range and the exclusions leave out."""
    whole, kept = band_flux(spectrum, band), excluding(spectrum, settings.range, settings.exclude)
    if np.isnan(whole[0]) or kept is spectrum:
        return whole
    wavelength = usable(spectrum)[0]
    is_excluded = ~selected(wavelength, settings.range, settings.exclude)
    if not (share := band.weights(wavelength)[0] @ is_excluded):
        return band_flux(kept, band)
    if share > _WORTH_A_NOTE:
        name = spectrum.attrs["name"]
        notes.append(Note("band_excluded", share=share, band=band.name, spectrum=name))
    return _completed_band_flux(kept, band, sample)


def _rescaled(spectrum: xr.Dataset, factor: float, scale: str) -> xr.Dataset:
    result = spectrum.copy(deep=True)
    for name in ("flux", "error"):
        result.variables[name].values *= factor
    return result.assign_attrs(scale=scale)


def _distance(settings: Settings, assumptions: Notes) -> tuple[float, float]:
    """The factor that takes a flux to 10 pc, and its fractional variance."""
    if not settings.parallax:
        return 1.0, 0.0
    value, error = settings.parallax
    if not error:
        error = ASSUMED_PARALLAX_ERROR * value
        assumptions.append(Note("parallax_error_assumed", error=ASSUMED_PARALLAX_ERROR))
    return (100 / value) ** 2, (2 * error / value) ** 2


def _anchors(
    spectra: Sequence[xr.Dataset],
    magnitude: Photometry,
    settings: Settings,
    sample: CalibrationSet,
    notes: Notes,
) -> dict[int, tuple[float, float]]:
    """The flux and error in the magnitude's band, of each spectrum that is detected there."""
    if not spectra:
        raise InputError("A magnitude scales a spectrum. Without one, give it as photometry.")
    band = get_filter(magnitude.filter, settings.filters)
    measured = [
        _flux_of_fitted_pixels(spectrum, band, settings, sample, notes) for spectrum in spectra
    ]
    if all(np.isnan(flux) for flux, _ in measured):
        raise InputError(
            f"The spectrum has no flux across {magnitude.filter} (near {band.centre:.2f} µm), "
            "so that magnitude cannot scale it. Give a magnitude in a band that it covers and "
            "that is not excluded, or give this one as photometry."
        )
    return {i: pair for i, pair in enumerate(measured) if pair[0] > _ANCHOR_SIGMAS * pair[1]}


def flux_scale(
    spectra: Sequence[xr.Dataset], settings: Settings, sample: CalibrationSet
) -> FluxScale:
    """Scale to the magnitude, then move whatever has a physical flux to 10 pc."""
    spectra, notes, assumptions = list(spectra), Notes(), Notes()
    to_ten_pc, variance = _distance(settings, assumptions)
    log_distance = Normal(1 + np.log10(to_ten_pc) / 2, variance**0.5 / (2 * np.log(10)))
    magnitude = settings.abs_mag or settings.mag
    given = [point for point in (magnitude, *settings.photometry) if point]
    if lacking := [point.filter for point in given if point.lacks_error]:
        assumptions.append(Note("magnitude_error_assumed", bands=lacking, error=ASSUMED_ERROR_MAG))
    if in_ab := [point.filter for point in given if point.unit == "ab"]:
        notes.append(Note("ab_magnitudes", bands=list(dict.fromkeys(in_ab))))
    anchors = _anchors(spectra, magnitude, settings, sample, notes) if magnitude else {}
    if magnitude and not anchors:
        assumptions.append(Note("not_detected_in_band", band=magnitude.filter))
    is_absolute = bool(settings.abs_mag and anchors)
    if magnitude and anchors:
        target, error = magnitude.flux(settings.filters)
        own = (error / target) ** 2 + min(noise / flux for flux, noise in anchors.values()) ** 2
        variance = own if is_absolute else own + variance
        if is_absolute and not settings.parallax:
            # The anchors' own flux scales, if they have any, tell the distance of the others.
            own_flux = [anchors[i][0] for i in anchors if spectra[i].attrs["scale"] == "apparent"]
            to_ten_pc = target / float(np.mean(own_flux)) if own_flux else np.nan
        elif is_absolute:
            assumptions.append(Note("parallax_not_applied"))
        for i, (flux, _) in anchors.items():
            scale = "absolute" if is_absolute else "apparent"
            spectra[i] = _rescaled(spectra[i], target / flux, scale)
    elif any(s.attrs["scale"] == "apparent" for s in spectra):
        variance += OWN_CALIBRATION_ERROR**2
        is_alone = not settings.photometry
        notes.append(Note("scale_error_assumed", error=OWN_CALIBRATION_ERROR, alone=is_alone))
    if settings.parallax or is_absolute:
        moved = (to_ten_pc, "absolute") if np.isfinite(to_ten_pc) else (1.0, "relative")
        spectra = [_rescaled(s, *moved) if s.attrs["scale"] == "apparent" else s for s in spectra]
    absolute = any(s.attrs["scale"] == "absolute" for s in spectra)
    if settings.photometry and absolute and not settings.parallax:
        raise InputError("Photometry beside an absolute magnitude needs the parallax too. Add it.")
    absolute = absolute or bool(settings.photometry and settings.parallax)
    if not absolute:
        notes.append(Note("shape_only", missing="magnitude" if settings.parallax else "distance"))
    found = FluxScale(spectra, absolute, to_ten_pc, float(np.sqrt(variance)), notes, assumptions)
    found.anchored = list(anchors)
    found.log_distance = log_distance if settings.parallax and not is_absolute else None
    return found
