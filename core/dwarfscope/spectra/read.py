"""Read a spectrum from a file of any supported form."""

import gzip
import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope.constants import Array
from dwarfscope.errors import InputError, parsing
from dwarfscope.spectra import instruments, units
from dwarfscope.spectra.clean import Pixels, clean, flagged
from dwarfscope.spectra.columns import Roles, choose
from dwarfscope.spectra.fits import read_fits
from dwarfscope.spectra.schema import make_spectrum
from dwarfscope.spectra.table import MAX_BYTES, Column, RawTable, check_points
from dwarfscope.spectra.tables import read_described, read_votable
from dwarfscope.spectra.text import decode, read_text

_OTHER_FORMS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet workbook",
    b"\xd0\xcf\x11\xe0": "a spreadsheet workbook",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 or netCDF file, such as a saved fit or a grid",
}
_BRIGHTEST_JY = 100.0  # no cool dwarf comes near
_BRIGHT_JY = 0.4  # above the brightest brown dwarfs


def load_bytes(path: Path) -> bytes:
    """A file's bytes, within the size limit."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Give the file itself.")
        _check_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path} ({error.strerror}). Check the path.") from error


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"The file is larger than the limit of {MAX_BYTES // 10**6} MB (after decompression). "
            "Trim or bin it first."
        )


def read_table(data: bytes, extension: int | None = None) -> RawTable:
    """The columns of a file, whose form is recognised from its content."""
    with parsing("the file"), warnings.catch_warnings(action="ignore"):
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        _check_size(len(data))
        if not data.strip():
            raise InputError("The file is empty. Choose the file with the spectrum.")
        for magic, form in _OTHER_FORMS.items():
            if data.startswith(magic):
                raise InputError(f"This is {form}. Save the spectrum as CSV, text or FITS.")
        if data.startswith(b"SIMPLE  ="):
            return read_fits(data, extension)
        if re.search(rb"<(?:\w+:)?VOTABLE", data[:4000]):
            return read_votable(data)
        text = decode(data)
        return read_described(text) or read_text(text)


def read_spectrum(
    source: str | Path | bytes,
    *,
    name: str | None = None,
    columns: Sequence[str] | None = None,
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
    snr: float | None = None,
    resolving_power: float | str | None = None,
    extension: int | None = None,
) -> xr.Dataset:
    """Read a spectrum from a path or from a file's bytes.

    Every option overrides what the file says. ``columns`` names, or numbers from 1, the
    wavelength, flux and error. ``flux_unit`` may also be ``f_lambda`` or ``f_nu`` for a
    relative spectrum. ``snr`` replaces the errors. ``resolving_power`` is λ/FWHM or an
    instrument's name. `dwarfscope.inspect` reports how the file was read.
    """
    if snr is not None and not 0 < snr < 1e6:
        raise InputError(f"An S/N of {snr:g} is not usable. Give a positive number.")
    data = source if isinstance(source, bytes) else load_bytes(Path(source))
    name = name or ("spectrum" if isinstance(source, bytes) else Path(source).name)
    options = {
        "columns": columns and list(columns),
        "wavelength_unit": wavelength_unit,
        "flux_unit": flux_unit,
    }
    options |= {"snr": snr, "resolving_power": resolving_power, "extension": extension}  # type: ignore[dict-item]
    table = read_table(data, extension)
    with np.errstate(all="ignore"):
        roles = choose(table.columns, columns)
        check_points(len(roles.flux.values))
        notes = table.notes + _untangle(roles)
        wavelength, wavelength_unit = _wavelengths(roles, table, wavelength_unit, notes)
        pixels = clean(
            wavelength,
            roles.flux.values,
            _errors(roles, wavelength, flux_unit is None),
            flagged(roles.quality) if roles.quality else np.zeros(len(wavelength), bool),
            roles.resolution.values
            if roles.resolution
            else np.full(len(wavelength), table.resolving_power),
            snr,
        )
        factor, meaning = _flux_meaning(pixels, roles.flux, table, flux_unit, notes)
    if resolving_power is not None:
        pixels.power = instruments.resolving_power(resolving_power, pixels.wavelength)
    titles = {id(c): c.name or str(i + 1) for i, c in enumerate(table.columns)}
    reading = meaning | {
        "form": table.form,
        "object": table.object_name,
        "available_columns": list(titles.values()),
        "columns": [titles[id(c)] for c in (roles.wavelength, roles.flux, roles.error) if c],
        "wavelength_unit": wavelength_unit,
        "has_uncertainty": pixels.has_uncertainty,
        **pixels.as_read,
        "resolving_power": float(np.nanmedian(pixels.power)) if (pixels.power > 0).any() else None,
        "cleaning": pixels.counts,
        "options": {key: value for key, value in options.items() if value is not None},
        "notes": notes
        + pixels.notes
        + [f"{n:,} points {why}." for why, n in pixels.counts.items()],
    }
    return make_spectrum(
        pixels.wavelength,
        pixels.flux * factor,
        pixels.error * factor,
        mask=pixels.mask,
        resolving_power=pixels.power,
        scale="apparent" if meaning["calibrated"] else "relative",
        name=name,
        reading=reading,
    )


def _untangle(roles: Roles) -> list[str]:
    """Notes on columns chosen by position, after putting the error second if it came first."""
    if not roles.by_position:
        return []
    if roles.error is not None and roles.error_role == "error":
        first, second = (np.nanmedian(np.abs(c.values)) for c in (roles.flux, roles.error))
        if second > 2 * first and not (roles.flux.values < 0).mean() > 0.05:
            if 2 < second < 2000:
                raise InputError(
                    "The columns have no names, and the last two could be flux and S/N, or error "
                    "and flux. Add a header line, or give their order (--columns)."
                )
            roles.flux, roles.error = roles.error, roles.flux
            return [
                "The flux column has no name; the larger of two was taken as flux, the other as "
                "error."
            ]
    return ["The flux column has no name that says so; it was chosen by position."]


def _wavelengths(
    roles: Roles, table: RawTable, asked: str | None, notes: list[str]
) -> tuple[Array, str]:
    values, label = roles.wavelength.values, asked or roles.wavelength.unit or table.wavelength_unit
    if log := re.match(r"(?i)(log|ln)(?:10)?", roles.wavelength.name) or re.match(
        r"(?i)(log|ln)(?:10)?", label
    ):
        values = np.exp(values) if log[1].lower() == "ln" else 10**values
        label = re.sub(r"(?i)^(?:log|ln)(?:10)?", "", label)
        notes.append("The wavelength column is a logarithm.")
    if label.lower().startswith("pix"):
        raise InputError("The wavelengths are in pixels. Apply the wavelength calibration first.")
    known = np.isfinite(values) & (values > 0) & np.isfinite(roles.flux.values)
    if not known.any():
        raise InputError("No row has both a wavelength and a flux. Check the columns (--columns).")
    if not label and units.is_spectral(units.parse_unit(roles.wavelength.name)):
        label = roles.wavelength.name if len(roles.wavelength.name) > 1 else ""
    if not label or re.fullmatch(r"(?i)vac(uum)?|air|obs(erved)?|-+|none|unknown", label):
        if re.search(r"(?i)freq|number", roles.wavelength.name):
            raise InputError(
                f"The column '{roles.wavelength.name}' has no unit. Give one such as cm-1 or Hz "
                "(--wavelength-unit)."
            )
        label = units.infer_wavelength_unit(values[known], roles.flux.values[known])
        notes.append(f"No wavelength unit is stated; only {label} is plausible.")
    micron = units.to_micron(values, label)
    middle = np.median(micron[known])
    if not units.PLAUSIBLE_UM[0] < middle < units.PLAUSIBLE_UM[1] / 10:
        raise InputError(
            f"Read as {label}, the wavelengths lie near {middle:.4g} µm, which is not plausible. "
            "Give the right unit (--wavelength-unit)."
        )
    inside = (micron > units.PLAUSIBLE_UM[0]) & (micron < units.PLAUSIBLE_UM[1])
    return np.where(inside, micron, np.nan), label


def _errors(roles: Roles, wavelength: Array, trust_units: bool) -> Array | None:
    """One-sigma errors in the unit of the flux column."""
    if roles.error is None:
        return None
    values = roles.error.values.copy()
    if roles.error_role != "error":
        forms = {
            "ivar": values**-0.5,
            "variance": values**0.5,
            "snr": abs(roles.flux.values / values),
        }
        return forms[roles.error_role]
    if roles.error.unit == "%":
        return values * np.abs(roles.flux.values) / 100
    kinds = [units.flux_kind(column.unit) for column in (roles.error, roles.flux)]
    if trust_units and all(kind and kind[1] for kind in kinds):
        values *= units.flux_factor(roles.error.unit, wavelength)
        values /= units.flux_factor(roles.flux.unit, wavelength)
    return values


def _flux_meaning(
    pixels: Pixels, column: Column, table: RawTable, asked: str | None, notes: list[str]
) -> tuple[Array, dict[str, Any]]:
    """The factor that takes the flux to F_λ, and what was decided about its unit."""
    label = asked or column.unit or table.flux_unit
    kind = units.flux_kind(label)
    if kind is None and (asked or re.search(r"(?i)jy|erg|w\W*m|mag|phot|hz", label)):
        raise InputError(
            f"The flux unit '{label}' is not understood. Give one such as Jy, W/m2/um or "
            "erg/s/cm2/A, or f_lambda or f_nu for a relative spectrum (--flux-unit)."
        )
    stated = units.shape_named(label) or (kind and units.parse_unit(label) is not None and kind[0])
    stated = stated or (not asked and units.shape_named(column.name))
    shape, to_cgs = stated or "f_lambda", kind[1] if kind else None
    good = ~pixels.mask
    if to_cgs is not None:
        flux, factor = pixels.flux[good], to_cgs * units.to_f_lambda(shape, pixels.wavelength)
        jansky = units.peak_jansky(pixels.wavelength[good], flux * factor[good])
        near_one = not asked and 0.4 < np.percentile(flux, 95) < 2.5
        exactly_one = not asked and np.isclose([flux.max(), np.median(flux)], 1, rtol=1e-6).any()
        if jansky < (_BRIGHT_JY if near_one else _BRIGHTEST_JY) and not exactly_one:
            return factor, {
                "flux_unit": label,
                "flux_shape": shape,
                "flux_stated": True,
                "calibrated": True,
            }
        if near_one and jansky >= _BRIGHT_JY:
            shape, stated = "f_lambda", False
        notes.append(
            f"The flux is labelled {label}, but its values look normalised. It was taken as "
            f"relative {_SPOKEN[shape]}, and gives no radius without a magnitude."
        )
    elif not stated:
        notes.append("No physical flux unit is stated; the flux was taken as relative F_λ.")
    factor = units.to_f_lambda(shape, pixels.wavelength)
    meaning = {
        "flux_unit": None,
        "flux_shape": shape,
        "flux_stated": bool(stated),
        "calibrated": False,
    }
    return factor / np.median(factor), meaning


_SPOKEN = {"f_lambda": "F_λ", "f_nu": "F_ν", "lambda_f_lambda": "λF_λ"}
