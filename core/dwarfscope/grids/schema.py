"""The grid file: netCDF on (model, wavelength), written a block of models at a time."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import xarray as xr

from dwarfscope._util.constants import FLUX_UNIT, Array
from dwarfscope._util.errors import InputError, parsing
from dwarfscope._util.hdf5 import check_heaps, output
from dwarfscope._util.quantities import KNOWN, check_name
from dwarfscope.grids.screen import corrupt, flux_share
from dwarfscope.spectra.resample import pixel_edges

FORMAT_VERSION = 1
Block = tuple[pd.DataFrame, Array]  # parameters, and surface F_λ on (model, wavelength)
_BLOCK_VALUES = 2_000_000
_MOST_CHECKSUMS = 256


@dataclass
class Report:
    """What was written, and which models were left out and why."""

    kept: int = 0
    dropped: list[str] = field(default_factory=list)
    flux_check: float = np.nan  # median ∫F dλ / σT⁴ over the range of the files
    notes: list[str] = field(default_factory=list)


def nodes_of(grid: xr.Dataset) -> pd.DataFrame:
    """The parameters of each model."""
    return pd.DataFrame({name: grid[name].values for name in grid.attrs["parameters"].split()})


def open_grid(path: Path) -> xr.Dataset:
    """Open a grid file; the flux is read when it is first used."""
    with _reading(path):
        check_heaps(path)
        grid = xr.open_dataset(path, engine="h5netcdf", cache=False)
        if grid.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(f"The grid {path.parent.name} needs a newer dwarfscope. Upgrade it.")
        for name in ("resolving_power", *grid.attrs["parameters"].split()):
            grid.variables[name].load()
        if not (grid.attrs["checksum"] and (np.diff(grid["wavelength"].values) > 0).all()):
            raise ValueError("it is damaged")
    return grid


def _reading(path: Path) -> AbstractContextManager[None]:
    remedy = "Fetch the grid again, or remove it and add it again."
    return parsing(f"the grid file {path.parent.name}/{path.name}", remedy)


def _checksums(grid: xr.Dataset, widths: Sequence[type]) -> list[str]:
    """The checksum that `GridWriter` gave these models, for each width a parameter may have had."""
    totals = [
        hashlib.sha256(
            grid["wavelength"].values.tobytes() + grid["resolving_power"].values.tobytes()
        )
    ]
    for name in grid.attrs["parameters"].split():
        values = grid[name].values
        forms = [values.astype(object)]
        if values.dtype.kind == "f":
            forms = [values.astype(w) for w in widths if (values.astype(w) == values).all()]
        pairs = [(total.copy(), form) for total in totals for form in forms][:_MOST_CHECKSUMS]
        for total, form in pairs:
            total.update(name.encode() + pd.util.hash_array(form).tobytes())
        totals = [total for total, _ in pairs]
    flux, size = grid.variables["flux"], max(_BLOCK_VALUES // grid.sizes["wavelength"], 1)
    for start in range(0, len(flux), size):
        block = flux[start : start + size].values.tobytes()
        for total in totals:
            total.update(block)
    return [total.hexdigest()[:24] for total in totals]


def check_whole(grid: xr.Dataset, path: Path) -> None:
    """Read every model, and refuse a grid that is not as it was written."""
    # A source's single-precision parameters are hashed as such, though stored in double.
    attempts: list[list[type]] = [[np.float64]]
    if "scattered" not in grid.attrs:
        attempts.append([np.float64, np.float32])
    with _reading(path):
        if not any(grid.attrs["checksum"] in _checksums(grid, widths) for widths in attempts):
            raise ValueError("it is damaged: its models are not those that were saved")


def sampled_power(wavelength: Array) -> Array:
    """The resolving power of two pixels: the most that a sampling can hold."""
    low, high = pixel_edges(wavelength)
    return wavelength / (2 * (high - low))


def _blocks(spool: IO[bytes], models: int, pixels: int) -> Iterator[tuple[slice, Array]]:
    spool.seek(0)
    size = max(_BLOCK_VALUES // pixels, 1)
    for start in range(0, models, size):
        flux = np.frombuffer(spool.read(4 * size * pixels), np.float32).reshape(-1, pixels)
        yield slice(start, start + len(flux)), flux


def _tidy(nodes: pd.DataFrame) -> pd.DataFrame:
    for name in nodes:
        check_name(name)
        numeric = pd.api.types.is_numeric_dtype(nodes[name])
        nodes[name] = nodes[name] + 0.0 if numeric else nodes[name].fillna("none").astype(str)
    return nodes[[*(n for n in KNOWN if n in nodes), *(n for n in nodes if n not in KNOWN)]]


class GridWriter:
    """Spools models to disk as they come, then screens them and writes the grid.

    The grid keeps the wavelengths that nearly all its models cover.
    """

    def __init__(self, path: Path, wavelength: Array, power: Array) -> None:
        self.path, self.wavelength, self.power = path, wavelength, power
        self._tables: list[pd.DataFrame] = []
        self._present = np.zeros(len(wavelength))

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile(dir=self.path.parent)
        return self

    def __exit__(self, *error: object) -> None:
        self._spool.close()

    def add(self, nodes: pd.DataFrame, flux: Array) -> None:
        """Append models: their parameters, and surface F_λ on (model, wavelength)."""
        self._tables.append(nodes)
        self._present += np.isfinite(flux).sum(axis=0)
        self._spool.write(np.ascontiguousarray(flux, np.float32).tobytes())

    def finish(self, attrs: Mapping[str, str]) -> Report:
        """Write the file."""
        nodes = _tidy(pd.concat(self._tables, ignore_index=True))
        self._tables.clear()
        columns = self._present >= 0.9 * len(nodes)
        if columns.sum() < 3:
            raise InputError("The models have no flux in this wavelength range. Choose another.")
        report, keep = _screen(nodes, self.wavelength, columns, self._spool, "scattered" in attrs)
        wavelength, power = self.wavelength[columns], self.power[columns]
        checksum = hashlib.sha256(wavelength.tobytes() + power.tobytes())
        with output(self.path) as stream, h5netcdf.File(stream, "w") as file:
            file.dimensions = {"model": report.kept, "wavelength": len(wavelength)}
            file.create_variable("wavelength", ("wavelength",), data=wavelength).attrs["units"] = (
                "um"
            )
            file.create_variable("resolving_power", ("wavelength",), data=power)
            for name in nodes:
                values = nodes[name].to_numpy()[keep]
                kind = h5py.string_dtype() if values.dtype == object else float
                file.create_variable(name, ("model",), dtype=kind, data=values)
                checksum.update(name.encode() + pd.util.hash_array(values).tobytes())
            chunks = min(report.kept, max(200_000 // len(wavelength), 1)), len(wavelength)
            packing = (
                {}
                if "scattered" in attrs
                else {"compression": "gzip", "shuffle": True, "chunks": chunks}
            )
            out = file.create_variable("flux", ("model", "wavelength"), np.float32, **packing)
            out.attrs.update(units=FLUX_UNIT, coordinates=" ".join(nodes))
            written = 0
            for rows, flux in _blocks(self._spool, len(nodes), len(columns)):
                kept = flux[keep[rows]][:, columns]
                out[written : written + len(kept)] = kept
                written += len(kept)
                checksum.update(kept.tobytes())
            file.attrs.update(attrs, format_version=FORMAT_VERSION, parameters=" ".join(nodes))
            file.attrs["checksum"] = checksum.hexdigest()[:24]
        return report


def write_grid(
    path: Path, wavelength: Array, power: Array, block: Block, attrs: Mapping[str, str]
) -> Report:
    """Screen and write models that are all in memory."""
    with GridWriter(path, wavelength, power) as writer:
        writer.add(*block)
        return writer.finish(attrs)


def _screen(
    nodes: pd.DataFrame, wavelength: Array, columns: Array, spool: IO[bytes], scattered: bool
) -> tuple[Report, Array]:
    if "teff" not in nodes and not scattered:
        raise InputError("The models have no teff parameter. Add that column to the index.")
    teff = nodes["teff"].to_numpy() if "teff" in nodes else np.full(len(nodes), np.nan)
    share, whole = np.empty(len(nodes)), np.empty(len(nodes), bool)
    for rows, flux in _blocks(spool, len(nodes), len(wavelength)):
        flux = flux[:, columns]
        whole[rows] = np.isfinite(flux).all(axis=1) & (flux > 0).any(axis=1)
        share[rows] = flux_share(wavelength[columns], flux, teff[rows])
    reasons = np.where(whole, "", "it lacks flux at some wavelengths").astype(object)
    reasons[nodes.isna().any(axis=1).to_numpy()] = "a parameter is missing"
    if not scattered:
        fine = np.flatnonzero(reasons == "")
        for i in fine[corrupt(nodes.iloc[fine], share[fine])]:
            reasons[i] = f"it emits {share[i]:.3g} of σT⁴ here, unlike any sound model near it"
        fine = np.flatnonzero(reasons == "")
        reasons[fine[nodes.iloc[fine].duplicated().to_numpy()]] = "it repeats another's parameters"
    keep = reasons == ""
    dropped = [
        ", ".join(f"{name}={value}" for name, value in nodes.iloc[i].items()) + f": {reasons[i]}"
        for i in np.flatnonzero(~keep)[:1000]
    ]
    if not keep.any():
        raise InputError(
            f"Every model was dropped, such as {dropped[0]}. The flux must be that at the "
            "surface; check its unit (--flux-unit)."
        )
    return Report(int(keep.sum()), dropped, float(np.median(share[keep]))), keep
