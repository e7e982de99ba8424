"""Read a spectrum from a file of any supported form."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError, clipped, parsing
from dwarfscope.readers import files, header, workbook
from dwarfscope.readers.columns import choose, named
from dwarfscope.readers.conventions import convention_of
from dwarfscope.readers.described import read_described, read_votable
from dwarfscope.readers.fits import read_fits
from dwarfscope.readers.meaning import Reading
from dwarfscope.readers.objects import check_one_object
from dwarfscope.readers.text import read_text
from dwarfscope.spectra import instruments
from dwarfscope.spectra.clean import clean
from dwarfscope.spectra.schema import Scale, as_dataset
from dwarfscope.spectra.table import RawTable, check_points

_HEADER_LINES = 1000  # allowed for, when a text's points are judged from its lines


def read_table(data: bytes, extension: int | None = None) -> RawTable:
    """The columns of a file, whose form is recognised from its content."""
    data = files.unpacked(data)
    with parsing("the file"), files.quiet_astropy(), np.errstate(all="ignore"):
        if files.is_fits(data):
            return read_fits(data, extension)
        if files.is_votable(data):
            return read_votable(data).numbers()
        if workbook.is_workbook(data):
            remedy = "Choose one by its number (--extension)."
            table, notes = workbook.read_sheet(data, read_text, extension, remedy)
            return replace(table, form="Excel workbook", notes=table.notes + notes)
        check_points(files.count_lines(data) - _HEADER_LINES)
        text = files.decode(data)
        described = read_described(text)
        return described.numbers() if described else read_text(text)


def _reading(table: RawTable, wanted: Sequence[str]) -> Reading:
    flux = named(table.columns, wanted[1]).name if len(wanted) > 1 else ""
    convention = convention_of(table, flux)
    roles = choose(table.columns, wanted, convention.spectrum, table.matrices)
    check_points(len(roles.flux.values))
    check_one_object(table.columns, roles.wavelength.values)
    reading = Reading(table, roles, convention, table.notes + roles.notes)
    if table.integrations > 1:
        reading.notes.append(f"The file's {table.integrations:,} integrations were averaged.")
    if unused := reading.unused():
        reading.notes.append(f"Not used: {clipped(', '.join(unused), 400)}.")
    return reading


def read_spectrum(
    source: str | Path | bytes,
    *,
    name: str | None = None,
    columns: str | Sequence[str | int] | None = None,
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
    snr: float | None = None,
    resolving_power: float | str | None = None,
    extension: int | None = None,
    flags: str | None = None,
    keep_spikes: bool = False,
) -> xr.Dataset:
    """Read a spectrum from a path or from a file's bytes.

    Every option overrides what the file says. ``columns`` names, or numbers from 1, the
    wavelength, flux and error. ``flux_unit`` may also be ``f_lambda`` or ``f_nu`` for a
    relative spectrum. ``snr`` replaces the errors. ``resolving_power`` is λ/FWHM or an
    instrument's name. ``flags`` says whether a set flag marks a ``bad`` or a ``good`` pixel,
    or is to be ignored (``ignore``). ``extension`` is a FITS extension, or a workbook's sheet from
    1. Isolated spikes are masked unless ``keep_spikes`` is true. `dwarfscope.inspect` reports how
    the file was read.

    The Dataset has ``flux`` and ``error`` (F_λ: erg/s/cm²/µm, or relative), ``mask`` and
    ``resolving_power`` on ``wavelength``, in µm in vacuum.
    """
    if snr is not None and not 0 < snr < 1e6:
        raise InputError(f"An S/N of {snr:g} is not usable. Give a positive number.")
    wanted = columns.split(",") if isinstance(columns, str) else columns or ()
    chosen = [str(column).strip() for column in wanted]
    options = {
        "columns": chosen or None,
        "wavelength_unit": wavelength_unit,
        "flux_unit": flux_unit,
        "snr": snr,
        "resolving_power": resolving_power,
        "extension": extension,
        "flags": flags,
        "keep_spikes": keep_spikes or None,
    }
    table = read_table(files.load_bytes(source), extension)
    with np.errstate(all="ignore"):
        reading = _reading(table, chosen)
        wavelength, wavelength_unit = reading.wavelengths(wavelength_unit)
        power = reading.resolving_power(wavelength)
        if resolving_power is not None:
            power = instruments.resolving_power(resolving_power, wavelength)
        pixels = clean(
            wavelength,
            reading.roles.flux.values,
            reading.errors(wavelength, trust_units=flux_unit is None),
            reading.flagged(flags),
            power,
            snr=snr,
            keep_spikes=keep_spikes,
        )
        factor, meaning = reading.flux_meaning(pixels, flux_unit)
        correlated = reading.correlated_pixels()
    pixels.flux, pixels.error = pixels.flux * factor, pixels.error * factor
    roles, known = reading.roles, reading.convention.name
    titles = {c: c.name or str(i + 1) for i, c in enumerate(table.columns)}
    used = roles.wavelength, roles.flux, roles.error
    facts = {
        "form": f"{table.form} ({known})" if known else table.form,
        "object": table.stated("OBJECT"),
        "header": header.stated(table, reading.convention.frame),
        "available_columns": list(titles.values()),
        "columns": [titles.get(column, column.name) for column in used if column],
        "wavelength_unit": wavelength_unit,
        **pixels.facts(),
        **meaning,
        "correlated_pixels": correlated,
        "options": {key: value for key, value in options.items() if value is not None},
    }
    facts["notes"] = reading.notes + table.warnings + facts["notes"]
    facts["warnings"] = table.warnings + facts["warnings"]
    scale: Scale = "apparent" if meaning["calibrated"] else "relative"
    name = name or ("spectrum" if isinstance(source, bytes) else Path(source).name)
    return as_dataset(pixels, scale, name, facts)
