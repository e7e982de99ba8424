"""The grids at hand: bundled, fetched and imported."""

import contextlib
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr
from cachetools import LRUCache

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError, unknown
from dwarfscope._util.storage import home, scratch_folder, sweep
from dwarfscope.grids.schema import check_whole, open_grid
from dwarfscope.grids.subset import Subset, subset
from dwarfscope_assets import ROOT

# The grids of Lueber & Burgasser (2025), each with a bundled one to stand in until it is fetched.
DEFAULT_GRIDS = (("diamondback",), ("elfowl", "atmo2020pp"), ("sand", "btsettl"))
IMPORTED = "IMPORTED"  # the sampling of a grid that was imported


@cache
def families() -> dict[str, dict[str, str]]:
    """Title, citation and bibcode of each published grid."""
    table = pd.read_csv(ROOT / "families.csv").set_index("name").drop(columns="clouds")
    return {str(name): dict(row) for name, row in table.iterrows()}


@cache
def cloud_free_grids() -> frozenset[str]:
    """The published grids that have no model with clouds."""
    return frozenset(pd.read_csv(ROOT / "families.csv").query("clouds == 'no'")["name"])


class Download(NamedTuple):
    """One sampling that `fetch` can download."""

    grid: str
    sampling: str
    file: str
    git_blob_sha1: str
    wavelength_file: str
    wavelength_git_blob_sha1: str
    coldest_k: float  # NaN if the file has not been seen


@cache
def registry() -> dict[str, list[Download]]:
    """What can be downloaded, by grid."""
    grids = pd.read_csv(ROOT / "registry.csv").groupby("grid", sort=False)
    return {str(name): list(map(Download._make, rows.to_numpy())) for name, rows in grids}


def user_folder(name: str) -> Path:
    """Where the user's files of a grid live."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise InputError(
            f"'{name}' cannot name a grid. Use up to 40 lower-case letters, digits, - and _, "
            "starting with a letter."
        )
    return home() / "grids" / name


def _files() -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for folder in (ROOT / "grids", home() / "grids"):
        for path in sorted(folder.glob("[a-z]*/*.nc")):
            found.setdefault(path.parent.name, []).append(path)
    order = {name: place for place, name in enumerate(families())}
    return dict(sorted(found.items(), key=lambda item: order.get(item[0], len(order))))


def installed() -> list[str]:
    """The names of the grids that can be used now."""
    return list(_files())


@dataclass
class _Opened:
    version: tuple[int, int, int]
    grid: xr.Dataset
    checked: bool = False


_OPENED: dict[Path, _Opened] = {}
_REMEMBERING = threading.Lock()


def _open(path: Path) -> xr.Dataset:
    status = path.stat()
    version = status.st_mtime_ns, status.st_ino, status.st_size
    if path not in _OPENED or _OPENED[path].version != version:
        _close(path)
        grid = open_grid(path)
        grid.attrs.update(name=path.parent.name, sampling=path.stem)
        _OPENED[path] = _Opened(version, grid)
    return _OPENED[path].grid


def _close(path: Path) -> None:
    """Let go of a file: Windows will not delete or replace one that is open."""
    if opened := _OPENED.pop(path, None):
        opened.grid.close()


def checked(grid: xr.Dataset) -> xr.Dataset:
    """The grid, once its file has been compared with its checksum; that is done only once."""
    for path, opened in list(_OPENED.items()):
        if opened.grid is grid and not opened.checked:
            check_whole(grid, path)
            opened.checked = True
    return grid


def caveats(grids: Sequence[xr.Dataset], wavelength: Array) -> list[str]:
    """What is known to be wrong with fetched grids at the wavelengths (µm) that are fitted."""
    fetched = {grid.attrs["name"] for grid in grids if grid.attrs["sampling"] != IMPORTED}
    return [
        caveat
        for name, beyond, caveat in _caveats()
        if name in fetched and wavelength.max() > beyond
    ]


@cache
def _caveats() -> list[list[Any]]:
    return pd.read_csv(ROOT / "caveats.csv").to_numpy().tolist()


class Library:
    """The installed grids. A worker without files is handed a library that holds them."""

    def __init__(self, held: Mapping[str, list[xr.Dataset]] | None = None) -> None:
        self.held = held
        self._subsets = LRUCache[str, Subset](12)

    def names(self) -> list[str]:
        """The grids that can be used."""
        return installed() if self.held is None else list(self.held)

    def samplings(self, name: str) -> list[xr.Dataset]:
        """A grid at each of its samplings."""
        if self.held is not None and name in self.held:
            return self.held[name]
        if paths := _files().get(name):
            return [_open(path) for path in paths]
        if name in registry():
            raise InputError(
                f"The grid {name} is not installed. Run: dwarfscope grids fetch {name}"
            )
        raise unknown("grid", name, self.names())

    def snapshot(self) -> "Library":
        """A library of the grids as they are now, which looks at the disk no more."""
        if self.held is not None:
            return self
        held = {}
        for name, paths in _files().items():
            with contextlib.suppress(InputError):  # a damaged grid is refused when it is asked for
                held[name] = [_open(path) for path in paths]
        return Library(held)

    def subset(
        self, grid: xr.Dataset, bounds: Mapping[str, Any], categories: Mapping[str, str]
    ) -> Subset:
        """`subset`, remembered for the last few grids and limits."""
        own = grid.attrs["parameters"].split()
        limits = sorted(item for item in (*bounds.items(), *categories.items()) if item[0] in own)
        key = repr((grid.attrs["name"], grid.attrs["checksum"], limits))
        # A file that was replaced or damaged still states the same checksum.
        with _REMEMBERING:
            remembered = self._subsets.get(key)
        if remembered is None or remembered.grid is not grid:
            remembered = subset(checked(grid), bounds, categories)
            with _REMEMBERING:
                self._subsets[key] = remembered
        return remembered


LIBRARY = Library()


def load_grid(name: str, sampling: str | None = None) -> xr.Dataset:
    """An installed grid, at the named sampling or else the one with the most models.

    It has surface ``flux`` in erg/s/cm²/µm on (model, wavelength), with wavelengths in µm.
    """
    options = {grid.attrs["sampling"]: grid for grid in LIBRARY.samplings(name)}
    if sampling is not None and sampling not in options:
        raise unknown(f"sampling of {name}", sampling, options)
    fullest = max(options.values(), key=lambda grid: grid.sizes["model"])
    return checked(options[sampling] if sampling else fullest)


def default_grids() -> list[str]:
    """The three grids that are selected by default, if they suit the object."""
    present = installed()
    return [next(name for name in names if name in present) for names in DEFAULT_GRIDS]


def _is_whole(path: Path) -> bool:
    try:
        checked(_open(path))
    except InputError:
        return False
    return True


def fetchable(name: str) -> list[str]:
    """The samplings of a grid that can be downloaded, and are absent or damaged."""
    offered = {row.sampling for row in registry().get(name, [])}
    present = [path for path in _files().get(name, []) if path.stem in offered]
    return sorted(offered - {path.stem for path in present if _is_whole(path)})


def list_grids() -> list[dict[str, Any]]:
    """Every installed or fetchable grid, with its coverage, citation and size."""
    files, rows = _files(), []
    for name in dict.fromkeys([*files, *registry()]):
        paths = files.get(name, [])
        row: dict[str, Any] = {
            "name": name,
            **families().get(name, {"title": name, "citation": "", "bibcode": ""}),
            "installed": bool(paths),
            "bundled": any(ROOT in path.parents for path in paths),
            "removable": any(ROOT not in path.parents for path in paths),
            "size_mb": round(sum(path.stat().st_size for path in paths) / 1e6, 1),
            "fetchable": fetchable(name),
            "samplings": [],
        }
        for path in paths:
            try:
                row["samplings"].append(_coverage(grid := checked(_open(path))))
                row["citation"] = row["citation"] or grid.attrs.get("citation", "")
            except InputError as error:
                row["problem"] = str(error)
        rows.append(row)
    return rows


def _coverage(grid: xr.Dataset) -> dict[str, Any]:
    parameters = {}
    for name in grid.attrs["parameters"].split():
        values = grid[name].values
        numeric = values.dtype.kind == "f"
        parameters[name] = (
            [values.min().item(), values.max().item()] if numeric else sorted(set(map(str, values)))
        )
    return {
        "sampling": grid.attrs["sampling"],
        "models": grid.sizes["model"],
        "wavelength_um": grid["wavelength"].values[[0, -1]].tolist(),
        "parameters": parameters,
    }


@contextmanager
def staging(name: str) -> Iterator[Path]:
    """A scratch folder whose grid files are installed together, and only if all went well."""
    target = user_folder(name)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent) as scratch:
            ready = scratch / name
            ready.mkdir()
            yield ready
            for path in ready.glob("*.nc"):
                target.mkdir(exist_ok=True)
                _close(target / path.name)
                path.replace(target / path.name)
    except OSError as error:
        raise InputError(
            f"Cannot write to {target.parent} ({error.strerror or error}). Make room, or set "
            "DWARFSCOPE_HOME to another folder."
        ) from error


def remove_grid(name: str) -> None:
    """Delete the fetched or imported files of a grid."""
    if name not in installed():
        raise unknown("installed grid", name, installed())
    if not user_folder(name).exists():
        raise InputError(f"{name} is bundled with dwarfscope. Only added grids can be removed.")
    for path in user_folder(name).glob("*.nc"):
        _close(path)
    try:
        shutil.rmtree(user_folder(name))
    except OSError as error:
        raise InputError(
            f"Cannot delete {user_folder(name)} ({error.strerror}). Close whatever is using it."
        ) from error
    sweep(home() / "grids")
