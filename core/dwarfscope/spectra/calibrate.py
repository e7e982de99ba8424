"""Put spectra on an absolute scale, from a magnitude and a parallax."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from dwarfscope.errors import InputError
from dwarfscope.settings import Settings
from dwarfscope.spectra.filters import MIN_COVERAGE, Filter, get_filter
from dwarfscope.spectra.schema import usable

OWN_CALIBRATION_ERROR = 0.05  # assumed for a file's own flux scale


@dataclass
class Calibration:
    """Calibrated spectra, and the fractional error that all their fluxes share."""

    spectra: list[xr.Dataset]
    absolute: bool
    to_ten_pc: float
    error: float
    notes: list[str] = field(default_factory=list)


def band_flux(spectrum: xr.Dataset, band: Filter) -> tuple[float, float]:
    """The band-averaged F_λ of a spectrum and its error; NaN if the band is not covered."""
    wavelength, flux, error, _ = usable(spectrum)
    everywhere = spectrum.variables["wavelength"].values
    everywhere = everywhere[(everywhere >= wavelength[0]) & (everywhere <= wavelength[-1])]
    spanned = band.weights(np.linspace(wavelength[0], wavelength[-1], 200))[1]
    if spanned < MIN_COVERAGE or band.weights(wavelength)[1] < 0.6:
        return np.nan, np.nan
    # Gaps are bridged, so that bright and faint parts of the band keep their weights.
    bridged = np.union1d(everywhere, band.wavelength.clip(wavelength[0], wavelength[-1]))
    mean = band.weights(bridged)[0] @ np.interp(bridged, wavelength, flux)
    return float(mean), float(np.linalg.norm(band.weights(wavelength)[0] * error))


def _rescaled(spectrum: xr.Dataset, factor: float, scale: str) -> xr.Dataset:
    result = spectrum.copy(deep=True)
    for name in ("flux", "error"):
        result.variables[name].values *= factor
    return result.assign_attrs(scale=scale)


def calibrate(spectra: Sequence[xr.Dataset], settings: Settings) -> Calibration:
    """Scale to the magnitude, then move whatever has a physical flux to 10 pc."""
    spectra, notes = list(spectra), []
    to_ten_pc, variance = 1.0, 0.0
    if settings.parallax:
        value, error = settings.parallax
        to_ten_pc, variance = (100 / value) ** 2, (2 * error / value) ** 2
    magnitude = settings.abs_mag or settings.mag
    if magnitude:
        if not spectra:
            raise InputError("A magnitude scales a spectrum. Without one, give it as photometry.")
        band = get_filter(magnitude.filter, settings.filters)
        measured = [band_flux(spectrum, band) for spectrum in spectra]
        anchors = [i for i, (flux, _) in enumerate(measured) if flux > 0]
        if not anchors:
            raise InputError(
                f"The spectrum has no flux across {magnitude.filter} (near {band.centre:.2f} µm), "
                "so that magnitude cannot scale it. Give a magnitude in a band that it covers."
            )
        target, error = magnitude.flux(settings.filters)
        own = (error / target) ** 2 + min(measured[i][1] / measured[i][0] for i in anchors) ** 2
        variance = own if settings.abs_mag else own + variance
        first = spectra[anchors[0]]
        if settings.abs_mag and not settings.parallax:
            # The anchor's own flux scale, if it has one, tells the distance of the others.
            implied = target / measured[anchors[0]][0]
            to_ten_pc = implied if first.attrs["scale"] == "apparent" else np.nan
        for i in anchors:
            scale = "absolute" if settings.abs_mag else "apparent"
            spectra[i] = _rescaled(spectra[i], target / measured[i][0], scale)
    elif settings.parallax and any(s.attrs["scale"] == "apparent" for s in spectra):
        variance += OWN_CALIBRATION_ERROR**2
        notes.append(
            f"The flux scale has an assumed error of {OWN_CALIBRATION_ERROR:.0%}."
            + " It is the file's own: if light was lost at a slit, give a magnitude."
            * (not settings.photometry)
        )
    if settings.parallax or settings.abs_mag:
        moved = (to_ten_pc, "absolute") if np.isfinite(to_ten_pc) else (1.0, "relative")
        spectra = [_rescaled(s, *moved) if s.attrs["scale"] == "apparent" else s for s in spectra]
    absolute = any(s.attrs["scale"] == "absolute" for s in spectra)
    if settings.photometry and absolute and not settings.parallax:
        raise InputError("Photometry beside an absolute magnitude needs the parallax too. Add it.")
    absolute = absolute or bool(settings.photometry and settings.parallax)
    if not absolute:
        lacking = "magnitude" if settings.parallax else "distance"
        notes.append(f"With no {lacking}, only the shape is fitted, and there is no radius.")
    return Calibration(spectra, absolute, to_ten_pc, float(np.sqrt(variance)), notes)
