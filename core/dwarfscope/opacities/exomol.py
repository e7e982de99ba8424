"""Import ExoMolOP's HDF5 tables: k-tables and cross-sections, for petitRADTRANS or TauREx."""

import re
from collections.abc import Iterator
from pathlib import Path

import astropy.units as u
import h5py
import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError, clipped, parsing
from dwarfscope._util.gases import ATOMIC_MASS, atoms_of, formula
from dwarfscope._util.hdf5 import check_heaps, check_self_contained
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope.opacities import library
from dwarfscope.opacities.sampling import BINS_PER_EFOLD, CANDIDATES
from dwarfscope.opacities.table import WAVELENGTH_RANGE, Axes, write_table

MOST_GASES = 14  # each is one more parameter to sample
_SUFFIXES = (".h5", ".hdf5")
_MAX_BYTES, _MOST_CONDITIONS, _MOST_IN_A_ROW = 10**12, 5000, 20_000_000
_COARSEST = 50  # bins per e-fold
_MAIN_ISOTOPES = {1, 7, 12, 14, 16, 19, 23, 24, 27, 28, 31, 32, 35, 39, 40, 48, 51, 52, 56}
_ISOTOPOLOGUE = r"(?:\d+[A-Z][a-z]?\d?-?)+"  # such as 1H2-16O
_HYPHENATED = r"[A-Z][a-z]?\d?(?:-[A-Z][a-z]?\d?)+"  # such as H2-O
# Fe+, and petitRADTRANS's Fe_p, Fe_+ and Fe_m; Kurucz's FeII
_ION = re.compile(r"[\dA-Za-z-]+?(?:_?\+|_[pm]\d?|_?I{2,3}|_?-)(?:[_.].*|-NatAbund.*)?")
_REMEDY = "Give a k-table or cross-sections in ExoMolOP's HDF5 form."


def _text(value: object) -> str:
    first = np.ravel(value)[0]  # type: ignore[call-overload]
    return first.decode() if isinstance(first, bytes) else str(first)


def _gas_in(name: str) -> str:
    """The gas that a name starts with, such as ``CH4_HITEMP`` or ``15N-1H3__BYTe``; or nothing."""
    head, rare = re.split(r"[_.]|-NatAbund", name)[0], ""
    if re.fullmatch(_ISOTOPOLOGUE, head):
        atoms = re.findall(r"(\d+)([A-Z][a-z]?\d?)", head)
        atoms = [("1", "D" + atom[1:]) if mass == "2" else (mass, atom) for mass, atom in atoms]
        rare = "".join(mass for mass, _ in atoms if int(mass) not in _MAIN_ISOTOPES)
        head = "".join(atom for _, atom in atoms)
    elif re.fullmatch(_HYPHENATED, head):
        head = head.replace("-", "")
    # Without their case, caesium and cobalt would be CS and CO.
    if any(symbol.lower() not in ATOMIC_MASS for symbol in re.findall(r"[A-Z][a-z]", head)):
        return ""
    return rare + head.lower() if atoms_of(head.lower()) else ""


def _gas_of(path: Path, file: h5py.File) -> str:
    """The gas that ``mol_name`` states. Often only the file's name tells of a rare isotope."""
    stated = file["mol_name"][()] if "mol_name" in file else file.attrs.get("mol_name", "")
    inside, named = _gas_in(_text(stated)), _gas_in(path.name)
    if _ION.fullmatch(_text(stated)[:200]) or _ION.fullmatch(path.name):
        raise InputError(
            f"{path.name} holds the opacity of an ion, and the atmosphere has only neutral gases. "
            "Leave it out."
        )
    gas = inside or named
    if named and atoms_of(named) == atoms_of(inside):
        gas = max(named, inside, key=lambda name: name[0].isdigit() or "d" in name)
    if not gas:
        raise InputError(
            f"{path.name} holds '{clipped(_text(stated))}', which is no gas that dwarfscope knows. "
            "Leave it out, or start its name with its formula, as in H2O_POKAZATEL.h5."
        )
    return gas


def _factor(values: h5py.Dataset, wanted: str) -> float:
    """What takes an array to a unit, from the one that it states; ExoMolOP's if it states none."""
    stated = _text(values.attrs.get("units", wanted)).replace("kelvin", "K")
    return float(u.Unit(re.sub(r"/molec\w*|[{}]", "", stated)).to(wanted))


def _axis(file: h5py.File, name: str, unit: str) -> Array:
    values = np.asarray(file[name], float) * _factor(file[name], unit)
    steps = np.diff(values)
    if values.ndim != 1 or not (values > 0).all() or not ((steps > 0).all() or (steps < 0).all()):
        raise ValueError(f"its {name} is not one list of positive values in order")
    return values


def _kept_bins(wavelength: Array, count: int) -> tuple[Array, Array]:
    """The rising edges in µm of the bins that are kept, and which of a file's ``count`` they are.

    ``wavelength`` has the edges of a k-table's bins, or the places of cross-sections. Of those,
    only the nearest to each of a model's candidates is kept.
    """
    order, edges = np.arange(count), np.sort(wavelength)
    if wavelength[0] > wavelength[-1]:
        order = order[::-1]
    if len(edges) == count:
        edges = np.r_[edges[0], np.sqrt(edges[1:] * edges[:-1]), edges[-1]]
    low, high = np.clip(edges[[0, -1]], *WAVELENGTH_RANGE)
    if low == high:
        raise ValueError("it has nothing within {:g}-{:g} µm".format(*WAVELENGTH_RANGE))
    first, last = np.searchsorted(edges, low, "right") - 1, np.searchsorted(edges, high)
    finest = BINS_PER_EFOLD * CANDIDATES
    if last - first < _COARSEST * np.log(high / low):
        raise ValueError(f"its resolving power is below {_COARSEST}")
    if last - first <= finest * np.log(high / low):
        return edges[first : last + 1], order[first:last]
    fine = np.exp(np.arange(np.ceil(np.log(low) * finest), np.log(high) * finest) / finest)
    return fine, order[np.searchsorted(edges[1:-1], np.sqrt(fine[1:] * fine[:-1]))]


def _converted(file: h5py.File) -> tuple[Axes, Iterator[Array]]:
    """The axes, and the rows as `write_table` takes them. One row is in memory at a time."""
    if (sigma := file.get("kcoeff", file.get("xsecarr"))) is None:
        raise ValueError("it has neither kcoeff nor xsecarr")
    if np.prod(sigma.shape[:2]) > _MOST_CONDITIONS or np.prod(sigma.shape[2:]) > _MOST_IN_A_ROW:
        raise ValueError("it is larger than any of ExoMolOP's")
    pressure, temperature = _axis(file, "p", "bar"), _axis(file, "t", "K")
    wavelength = 1e4 / _axis(file, "bin_edges" if "bin_edges" in file else "bin_centers", "1/cm")
    weights = np.asarray(file["weights"], float) if sigma.ndim == 4 else np.ones(1)
    expected = len(pressure), len(temperature), len(weights)
    is_whole = len(wavelength) - sigma.shape[2] in (0, 1)
    if (*sigma.shape[:2], *(sigma.shape[3:] or [1])) != expected or not is_whole:
        raise ValueError("its table is not on (pressure, temperature, wavenumber)")
    if min(expected[:2]) < 2:
        raise ValueError("it has only one pressure or temperature")
    edges, bins = _kept_bins(wavelength, sigma.shape[2])
    axes = Axes(np.sort(pressure), np.sort(temperature), edges, weights / weights.sum())
    factor = _factor(sigma, "cm2")
    rows = (
        sigma[p, t][bins].astype(float).reshape(axes.shape[2:]) * factor
        for p in np.argsort(pressure)
        for t in np.argsort(temperature)
    )
    return axes, rows


def _import(path: Path, folder: Path) -> Steps[str]:
    with parsing(path.name, _REMEDY):
        check_heaps(path)
        with h5py.File(path) as file:
            check_self_contained(file, _MAX_BYTES, any_chunks=True)
            (axes, rows), gas = _converted(file), _gas_of(path, file)
            if (target := folder / f"{gas}.h5").exists():
                raise InputError(f"{path.name} is a second table of {formula(gas)}. Import one.")
            yield from write_table(target, axes, rows, path.name)
    return gas


def _tables_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no {path}.")
    files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    tables = [file for file in files if file.suffix.lower() in _SUFFIXES]
    if path.is_dir():  # a folder of petitRADTRANS also holds these
        tables = [file for file in tables if not re.search(r"\.(cia|co)table\.|chem", file.name)]
    if not tables:
        raise InputError(
            f"{path} holds no .h5 file. {_REMEDY} Pickles are not read, as they can run code; "
            "exo_k converts them."
        )
    return tables


def import_opacities(path: str | Path) -> Steps[list[str]]:
    """Install a table, or all those in a folder, or none if one fails; returns their gases."""
    tables, gases = _tables_in(Path(path)), []
    with library.staging(library.IMPORTED) as folder:
        for i, table in enumerate(tables):
            yield Progress(table.name, i / len(tables))
            share = i / len(tables), (i + 1) / len(tables)
            gases.append((yield from within(_import(table, folder), *share, f"{table.name}: ")))
            if len({*gases, *library.gases()}) > MOST_GASES:
                raise InputError(
                    f"An atmosphere takes up to {MOST_GASES} gases, so nothing was imported. Give "
                    "only those that matter, or remove some."
                )
    return gases
