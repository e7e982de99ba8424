"""One absorber's file: cross-sections on (pressure, temperature, bin, g), written a row at a time.

Plain cross-sections have one g. A k-table has several, each for a share of its bin.
"""

import hashlib
import math
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.errors import InputError, parsing
from dwarfscope._util.hdf5 import check_heaps, output
from dwarfscope._util.progress import Progress, Steps

FORMAT_VERSION = 1
CONTINUUM = "continuum"  # H₂-H₂ and H₂-He together, for each molecule of the two
WAVELENGTH_RANGE = (0.8, 30.0)  # µm: all but a trace of a T or Y dwarf's light
DEX = 1 / 500  # the unit of the stored logarithms
_LEAST, _MOST = 1e-60, 1e-5  # cm² per molecule
_CHUNK_VALUES = 8192


@dataclass(frozen=True)
class Axes:
    """All rise. The ``edges`` of the bins are in µm, and the ``weights`` of the g add up to 1."""

    pressure: Array  # bar
    temperature: Array  # K
    edges: Array
    weights: Array

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """That of the cross-sections."""
        return len(self.pressure), len(self.temperature), len(self.edges) - 1, len(self.weights)

    @property
    def span(self) -> Span:
        """The wavelengths that are covered."""
        return float(self.edges[0]), float(self.edges[-1])


@dataclass(frozen=True, eq=False)
class Table:
    """An installed absorber. ``source`` says where its numbers come from."""

    path: Path
    axes: Axes
    source: str
    checksum: str

    @property
    def gas(self) -> str:
        """Its name."""
        return self.path.stem

    def at(self, wavelength: Array, quantile: Array) -> Array:
        """Logarithms in units of `DEX` on (pressure, temperature, sample).

        A sample is a wavelength in µm and, for a k-table, a place from 0 to 1 within that bin.
        """
        index = np.searchsorted(self.axes.edges[1:-1], wavelength)
        g = np.searchsorted(self.axes.weights.cumsum()[:-1], quantile)
        with _reading(self.path), h5py.File(self.path) as file:
            return file["log_sigma"][:, :, index.min() : index.max() + 1][
                ..., index - index.min(), g
            ]


def _reading(path: Path) -> AbstractContextManager[None]:
    return parsing(f"the opacities of {path.stem}", "Fetch or import them again.")


def open_table(path: Path) -> Table:
    """The axes of a file. Its cross-sections are checked as they are read."""
    with _reading(path):
        check_heaps(path)
        with h5py.File(path) as file:
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"The opacities of {path.stem} need a newer dwarfscope.")
            axes = Axes(*(file[name][()] for name in Axes.__annotations__))
            return Table(path, axes, file.attrs["source"], file.attrs["checksum"])


def write_table(path: Path, axes: Axes, rows: Iterable[Array], source: str) -> Steps[None]:
    """``rows`` gives cm² per molecule on (bin, g), for each pressure at each temperature."""
    checksum, (*conditions, bins, gs) = hashlib.sha256(), axes.shape
    chunks = 1, 1, min(bins, math.ceil(_CHUNK_VALUES / gs)), gs
    with output(path) as stream, h5py.File(stream, "w") as file:
        for name, values in vars(axes).items():
            file.create_dataset(name, data=values, fletcher32=True)
            checksum.update(values.tobytes())
        out = file.create_dataset("log_sigma", axes.shape, "i2", chunks=chunks, fletcher32=True)
        for place, row in zip(np.ndindex(*conditions), rows, strict=True):
            if not (np.isfinite(row).all() and row.max() < _MOST):
                raise ValueError("some of its values are not cross-sections of one molecule")
            if not place[1]:
                yield Progress(f"{axes.pressure[place[0]]:.2g} bar", place[0] / conditions[0])
            logs = np.rint(np.log10(np.maximum(row, _LEAST)) / DEX).astype("i2")
            out[place] = logs
            checksum.update(logs.tobytes())
        file.attrs.update(format_version=FORMAT_VERSION, source=source)
        file.attrs["checksum"] = checksum.hexdigest()[:24]
