"""The spectrum as an xarray Dataset."""

import json
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr

from dwarfscope.constants import FLUX_UNIT, Array

Scale = Literal["relative", "apparent", "absolute"]


def make_spectrum(
    wavelength: Array,
    flux: Array,
    error: Array,
    *,
    mask: Array | None = None,
    resolving_power: Array | float = np.nan,
    scale: Scale = "relative",
    name: str = "spectrum",
    reading: dict[str, Any] | None = None,
) -> xr.Dataset:
    """Build a spectrum from arrays.

    Parameters
    ----------
    wavelength
        In µm, ascending.
    flux, error
        F_λ; in erg/s/cm²/µm unless ``scale`` is relative.
    mask
        True where a pixel must not be used.
    resolving_power
        λ/FWHM, one value or one per pixel; NaN where unknown.
    scale
        ``relative``, ``apparent`` (at Earth) or ``absolute`` (at 10 pc).
    reading
        How the file was read, as `inspect` reports it.
    """
    size = len(wavelength)
    units = {"units": "relative F_lambda" if scale == "relative" else FLUX_UNIT}
    return xr.Dataset(
        {
            "flux": ("wavelength", np.asarray(flux, float), units),
            "error": ("wavelength", np.asarray(error, float), units),
            "mask": ("wavelength", np.zeros(size, bool) if mask is None else mask),
            "resolving_power": ("wavelength", np.full(size, resolving_power, float)),
        },
        coords={"wavelength": ("wavelength", np.asarray(wavelength, float), {"units": "um"})},
        attrs={"name": name, "scale": scale, "reading": json.dumps(reading or {})},
    )


def inspect(spectrum: xr.Dataset) -> dict[str, Any]:
    """How a spectrum was read: its form, columns, units, counts and notes."""
    wavelength, flux, error, _ = usable(spectrum)
    return {
        "name": spectrum.attrs["name"],
        "scale": spectrum.attrs["scale"],
        "n_points": spectrum.sizes["wavelength"],
        "n_usable": len(wavelength),
        "wavelength_min_um": float(spectrum["wavelength"].values[0]),
        "wavelength_max_um": float(spectrum["wavelength"].values[-1]),
        "has_uncertainty": True,
        "flux_unit": None if spectrum.attrs["scale"] == "relative" else FLUX_UNIT,
        "median_flux": float(np.median(flux)),
        "median_snr": float(np.median(flux / error)),
        "notes": [],
    } | json.loads(spectrum.attrs["reading"])


def selected(
    wavelength: Array,
    span: tuple[float, float] | None = None,
    exclude: Sequence[tuple[float, float]] = (),
) -> Array:
    """Which wavelengths lie inside ``span`` and outside every excluded range."""
    keep = np.ones(len(wavelength), bool)
    if span is not None:
        keep &= (wavelength >= span[0]) & (wavelength <= span[1])
    for low, high in exclude:
        keep &= (wavelength < low) | (wavelength > high)
    return keep


def usable(
    spectrum: xr.Dataset,
    span: tuple[float, float] | None = None,
    exclude: Sequence[tuple[float, float]] = (),
) -> tuple[Array, Array, Array, Array]:
    """Wavelength, flux, error and resolving power of the unmasked, selected pixels."""
    wavelength, flux, error, power, mask = (
        spectrum.variables[name].values
        for name in ("wavelength", "flux", "error", "resolving_power", "mask")
    )
    keep = ~mask & selected(wavelength, span, exclude)
    return wavelength[keep], flux[keep], error[keep], power[keep]
