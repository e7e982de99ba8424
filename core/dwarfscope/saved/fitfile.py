"""A fit's file: written whole, and checked when it is opened."""

import hashlib
import io
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from dwarfscope._util import hdf5
from dwarfscope._util.errors import InputError, parsing
from dwarfscope._util.storage import atomic
from dwarfscope.fitting.nodes import FORMAT_VERSION
from dwarfscope.report.results import check_finished
from dwarfscope.report.summary import summarize
from dwarfscope.saved.migrations import migrated

_MAX_BYTES = 1_000_000_000
_CHECKSUM = "content_checksum"
_NEVER_ZERO = ("teff", "logg", "radius_rjup", "mass_mjup", "log_lbol", "wavelength", "sigma")


def _checksum(fit: xr.DataTree) -> str:
    """A hash of every value and text, whichever types a netCDF library reads them back as."""
    total = hashlib.sha256()
    for node in sorted(fit.subtree, key=lambda node: node.path):
        texts = {key: text for key, text in node.attrs.items() if isinstance(text, str) and text}
        total.update(repr((node.path, sorted(texts.items()))).encode())
        for name, variable in sorted(node.to_dataset(inherit=False).variables.items()):
            values = variable.values
            if values.dtype.kind in "fiub":
                numbers = values.astype("<f8")
                content = np.where(np.isnan(numbers), np.nan, numbers).astype("<f8").tobytes()
            else:
                content = "\n".join(map(str, values.ravel())).encode()
            total.update(str(name).encode() + content)
    return total.hexdigest()


def fit_bytes(fit: xr.DataTree) -> bytes:
    """The bytes of a fit's file."""
    check_finished(fit)
    sealed = fit.copy()
    sealed.attrs = {**fit.attrs, _CHECKSUM: _checksum(fit)}
    return bytes(sealed.to_netcdf(engine="h5netcdf"))


def save_fit(fit: xr.DataTree, path: str | Path) -> None:
    """Write a fit as netCDF. An existing file is replaced only by a complete one."""
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(fit_bytes(fit))


def is_fit_file(path: Path) -> bool:
    """Whether a file is a saved fit; an OSError or a ValueError if it is not sound netCDF."""
    hdf5.check_heaps(path)
    with h5py.File(path) as file:
        return "settings" in file.attrs and "dwarfscope_version" in file.attrs


def _is_sound(fit: xr.DataTree) -> bool:
    """Whether a fit is as it was saved. One without a checksum is searched for lost blocks."""
    if (saved := fit.attrs.pop(_CHECKSUM, None)) is not None:
        return bool(saved == _checksum(fit))
    for node in fit.subtree:
        for name, variable in node.to_dataset(inherit=False).variables.items():
            is_data = name in _NEVER_ZERO or (node.name == "observed" and name == "error")
            if is_data and node.name != "importance" and (variable.values == 0).any():
                return False
    return True


def _opened(source: Path | bytes, max_bytes: int) -> xr.DataTree:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
        try:
            hdf5.check_heaps(source)
            with h5py.File(stream) as file:
                hdf5.check_self_contained(file, max_bytes)
                if "settings" not in file.attrs:
                    raise ValueError("it is some other netCDF file")
            stream.seek(0)
            as_stored: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}
            with xr.open_datatree(stream, engine="h5netcdf", **as_stored) as opened:
                return opened.load()
        except (OSError, KeyError, RuntimeError) as error:  # HDF5's own words help no one
            raise ValueError("it is damaged, cut short, or no netCDF file") from error


def load_fit(source: str | Path | bytes, *, max_bytes: int = _MAX_BYTES) -> xr.DataTree:
    """Open a fit from a path or from its bytes, unless it unpacks to over ``max_bytes``."""
    with parsing("a saved fit", "Give a whole copy of a fit that dwarfscope saved."):
        fit = _opened(source if isinstance(source, bytes) else Path(source), max_bytes)
        if fit.attrs["format_version"] > FORMAT_VERSION:
            raise InputError("This fit was saved by a newer dwarfscope. Upgrade to open it.")
        if not _is_sound(fit):
            raise InputError(
                "The saved fit is damaged: its numbers are not those that were saved. Use another "
                "copy, or fit again."
            )
        summarize(fit := migrated(fit))
    return fit
