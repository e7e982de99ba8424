"""A filter curve from a user's file."""

from pathlib import Path

import numpy as np

from dwarfscope._util.errors import InputError
from dwarfscope.readers.files import load_bytes, unpacked
from dwarfscope.readers.read import read_table
from dwarfscope.spectra import units

MAX_CURVE_BYTES = 10_000_000
_MAX_CURVE_POINTS = 2000


def read_filter(source: str | Path | bytes) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Wavelengths in µm and photon throughputs, from a file's first two columns."""
    table = read_table(unpacked(load_bytes(source, MAX_CURVE_BYTES), MAX_CURVE_BYTES))
    values = np.array([column.values for column in table.columns[:2]])
    values = values[:, np.isfinite(values).all(axis=0) & (values[0] > 0)] if len(values) else values
    if len(values) < 2 or values.shape[1] < 3 or not values[1].max() > 0:
        raise InputError("A filter curve needs two columns, wavelength and throughput, and 3 rows.")
    label = table.columns[0].unit or units.infer_wavelength_unit(values[0], values[0])
    wavelength = units.to_micron(values[0], label)
    order = np.argsort(wavelength)[:: len(wavelength) // _MAX_CURVE_POINTS + 1]
    return tuple(wavelength[order].tolist()), tuple(np.maximum(values[1][order], 0).tolist())
