"""The spectrum as an xarray Dataset."""

import json
from collections.abc import Sequence
from typing import Any, Literal, get_args

import astropy.units as u
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dwarfscope._util.constants import FLUX_UNIT, Array
from dwarfscope._util.errors import InputError, parsing, unknown
from dwarfscope.spectra import instruments, units
from dwarfscope.spectra.clean import Pixels, clean
from dwarfscope.spectra.table import check_points

Scale = Literal["relative", "apparent", "absolute"]


def as_dataset(pixels: Pixels, scale: Scale, name: str, facts: dict[str, Any]) -> xr.Dataset:
    """Clean pixels as a spectrum; ``facts`` are what `inspect` reports."""
    unit = {"units": "relative F_lambda" if scale == "relative" else FLUX_UNIT}
    return xr.Dataset(
        {
            "flux": ("wavelength", pixels.flux, unit),
            "error": ("wavelength", pixels.error, unit),
            "mask": ("wavelength", pixels.mask),
            "resolving_power": ("wavelength", pixels.power),
        },
        coords={"wavelength": ("wavelength", pixels.wavelength, {"units": "um"})},
        attrs={"name": name, "scale": scale, "reading": json.dumps(facts)},
    )


def _per_pixel(values: Any, size: int) -> Array:
    """One float per pixel, from one value or as many; masked values are NaN."""
    numbers = np.array(np.broadcast_to(np.asarray(values, float), size))
    return (
        np.where(getattr(values, "mask", False), np.nan, numbers) if np.ma.isMA(values) else numbers
    )


def _f_lambda(values: Any, micron: Array) -> Array:
    numbers = _per_pixel(values, len(micron))
    if isinstance(unit := getattr(values, "unit", None), u.UnitBase) and unit != u.one:
        return numbers * units.flux_factor(unit.to_string(), micron)
    return numbers


def make_spectrum(
    wavelength: ArrayLike,
    flux: ArrayLike,
    error: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    resolving_power: ArrayLike | str = np.nan,
    scale: Scale = "relative",
    name: str = "spectrum",
    keep_spikes: bool = False,
) -> xr.Dataset:
    """Build a spectrum from arrays, which are sorted and cleaned as a file's columns are.

    Parameters
    ----------
    wavelength
        In µm, unless it is an astropy quantity; (pixel,).
    flux, error
        F_λ, in erg/s/cm²/µm unless ``scale`` is relative or they are astropy quantities.
        Without errors, the noise is estimated.
    mask
        True where a pixel must not be used.
    resolving_power
        λ/FWHM: one value, one per pixel, or an instrument's name; NaN where unknown.
    scale
        ``relative``, ``apparent`` (at Earth) or ``absolute`` (at 10 pc).
    keep_spikes
        Whether to use the pixels that would be masked as isolated spikes.
    """
    if scale not in get_args(Scale):
        raise unknown("scale", scale, get_args(Scale))
    remedy = "Give numbers, with as many of each as there are wavelengths."
    with parsing("the arrays", remedy), np.errstate(all="ignore"):
        size = np.size(wavelength)
        check_points(size)
        label = str(getattr(wavelength, "unit", None) or "um")
        micron = units.to_micron(_per_pixel(wavelength, size), label)
        if isinstance(resolving_power, str):
            resolving_power = instruments.resolving_power(resolving_power, micron)
        pixels = clean(
            micron,
            _f_lambda(flux, micron),
            None if error is None else _f_lambda(error, micron),
            _per_pixel(False if mask is None else mask, size) != 0,
            _per_pixel(resolving_power, size),
            keep_spikes=keep_spikes,
        )
    if not units.PLAUSIBLE_UM[0] < (middle := np.median(pixels.wavelength)) < units.PLAUSIBLE_UM[1]:
        raise InputError(f"The wavelengths lie near {middle:.4g} µm. Give them in µm.")
    return as_dataset(pixels, scale, name, pixels.facts())


def inspect(spectrum: xr.Dataset) -> dict[str, Any]:
    """How a spectrum was read, as ``dwarfscope inspect --json`` prints it. Wavelengths are µm."""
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
        "warnings": [],
        "spikes_um": [],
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


def excluding(
    spectrum: xr.Dataset, span: tuple[float, float] | None, exclude: Sequence[tuple[float, float]]
) -> xr.Dataset:
    """The spectrum with the pixels outside ``span``, and those in excluded ranges, masked."""
    if span is None and not exclude:
        return spectrum
    keep = selected(spectrum.variables["wavelength"].values, span, exclude)
    return spectrum.assign(mask=spectrum["mask"] | ~keep)
