"""Each kind of importable source, as a stream of models."""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from dwarfscope._util.cells import is_blank, is_number, plain_typography
from dwarfscope._util.constants import FLUX_UNIT, JUPITER_DILUTION, Array
from dwarfscope._util.errors import InputError, parsing
from dwarfscope.grids import archive
from dwarfscope.grids.formats import FORMATS, Format, read_model, tidy
from dwarfscope.grids.library import families
from dwarfscope.grids.ucdmcmc import read_ucdmcmc
from dwarfscope.readers.columns import choose
from dwarfscope.readers.headings import FILE
from dwarfscope.readers.read import read_table
from dwarfscope.readers.records import read_records
from dwarfscope.spectra import units

INDEX = "index.csv"
_UCDMCMC = re.compile(r"models_.+_([^_]+)\.h5")
_ALIASES = {
    "feh": "mh",
    "m_h": "mh",
    "c_o": "co",
    "log_g": "logg",
    "t_eff": "teff",
    "fe_h": "mh",
    "metallicity": "mh",
    "temperature": "teff",
    "teff_k": "teff",
    "log_kzz": "logkzz",
    "f_sed": "fsed",
}
_CHUNK_VALUES = 2_000_000
_MAX_MODELS = 1_000_000


@dataclass
class Models:
    """Some models on one sampling: surface F_λ in erg/s/cm²/µm on (model, wavelength)."""

    nodes: pd.DataFrame
    wavelength: Array
    flux: Array
    fraction: float  # of the source that has been read
    power: Array | None = None  # set if they are already at an instrument's resolution
    attrs: dict[str, str] = field(default_factory=dict)


@dataclass
class Source:
    """A path to import. ``dropped`` collects the files that could not be read."""

    path: Path
    flux_unit: str | None = None
    wavelength_unit: str | None = None
    dropped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ignored: int = 0

    def models(self) -> Iterator[Models]:
        """The models, in the format that the source's structure or file names show."""
        with parsing(str(self.path), "Check that it is complete."):
            if self.path.is_file() and h5py.is_hdf5(self.path) and not _format_of(self.path.name):
                with h5py.File(self.path) as file:
                    keys = set(file)
                if "grid" in keys:
                    yield from self._formosa()
                    return
                if "flux" in keys:
                    yield from self._simulations()
                    return
            yield from self._files()

    def _files(self) -> Iterator[Models]:
        """Publishers' files if any file's name is a publisher's; or else the generic form."""
        chosen: Format | None = None
        own_index = self.path.name == INDEX or (self.path / INDEX).is_file()
        for member in () if own_index else archive.members(self.path):
            if found := _UCDMCMC.fullmatch(member.name):
                yield self._ucdmcmc(member, found[1])
                return
            form = _format_of(member.name)
            if form and chosen and form.family != chosen.family:
                raise InputError(
                    f"{member.name} is of another grid than the files before it. Import one grid "
                    "at a time."
                )
            if form is None:
                self.ignored += 1
                continue
            chosen = form
            try:
                with parsing("it", ""):
                    wavelength, flux = read_model(member.read(), form)
            except InputError as error:
                self.dropped.append(f"{member.name}: {error}".strip())
                continue
            attrs = {"discrete": form.discrete, **families().get(form.family, {})}
            yield Models(
                pd.DataFrame([form.parameters(member.name)]),
                wavelength,
                flux[None],
                member.fraction,
                attrs=attrs,
            )
        if chosen is None:
            self.ignored = 0
            yield from self._indexed(self.path.parent if self.path.name == INDEX else self.path)

    def _ucdmcmc(self, member: archive.Member, sampling: str) -> Models:
        models = io.BytesIO(member.read())
        if sum(bool(_UCDMCMC.fullmatch(m.name)) for m in archive.members(self.path)) > 1:
            raise InputError(
                "There are several ucdmcmc grids here. Give the path of one models_*.h5 file."
            )
        if (waves := archive.find(self.path, f"wave_{sampling}.csv")) is None:
            raise InputError(
                f"{member.name} holds no wavelengths. Put wave_{sampling}.csv beside it."
            )
        wavelength, power, (nodes, flux), attrs = read_ucdmcmc(models, waves, sampling)
        return Models(nodes, wavelength, flux, 1, power, attrs)

    def _index(self, data: bytes) -> tuple[list[tuple[str, ...]], pd.DataFrame]:
        """The path and the parameters of each model that an index lists."""
        table = read_records(
            data,
            lambda keys: any(re.fullmatch(FILE, key) for key in keys),
            "a column called file, and one for each parameter",
            max_rows=_MAX_MODELS,
        )
        file = table.find("file|filename", FILE)
        columns = {
            i: _parameter_name(name)
            for i, name in enumerate(table.names)
            if i != file and name and not all(is_blank(row.cells[i]) for row in table.rows)
        }
        numeric = {i for i in columns if _is_numeric([row.cells[i] for row in table.rows])}
        nodes, paths = [], []
        for row in table.rows:
            try:
                if row.fault:
                    raise InputError(row.fault)
                nodes.append(
                    [
                        table.number(row, i) if i in numeric else row.cells[i] or None
                        for i in columns
                    ]
                )
                paths.append(PurePosixPath(row.text(file).replace("\\", "/")).parts)
            except InputError as error:
                self.dropped.append(f"line {row.line} of {INDEX}: {error}")
        self.notes += table.notes
        index = pd.DataFrame(nodes, columns=list(columns.values()))
        return paths, index.astype({columns[i]: float for i in numeric})

    def _indexed(self, root: Path) -> Iterator[Models]:
        if (file := archive.find(root, INDEX)) is None:
            raise InputError(
                f"No file in {root} has the name of a known model format, and there is no {INDEX}. "
                "docs/grids.md describes the formats and the generic form."
            )
        paths, index = self._index(file.read())
        waiting = dict(zip(paths, range(len(paths)), strict=True))
        for member in archive.members(root):
            parts = member.path.parts
            row = next(
                (waiting.pop(parts[i:]) for i in range(len(parts)) if parts[i:] in waiting), None
            )
            if row is not None:
                try:
                    wavelength, flux = self._generic(member.read())
                except InputError as error:
                    self.dropped.append(f"{member.name}: {error}")
                    continue
                yield Models(index.iloc[[row]], wavelength, flux[None], member.fraction)
        self.dropped += [f"{'/'.join(path)}: the file is missing" for path in waiting]

    def _generic(self, data: bytes) -> tuple[Array, Array]:
        table = read_table(data)
        roles = choose(table.columns)
        unit = self.wavelength_unit or roles.wavelength.unit or table.wavelength_unit
        unit = unit or units.infer_wavelength_unit(
            *tidy(roles.wavelength.values, roles.flux.values)
        )
        wavelength, flux = tidy(units.to_micron(roles.wavelength.values, unit), roles.flux.values)
        if not (label := self.flux_unit or roles.flux.unit or table.flux_unit):
            raise InputError("it states no flux unit; give one with --flux-unit")
        return wavelength, flux * units.flux_factor(label, wavelength)

    def _formosa(self) -> Iterator[Models]:
        with xr.open_dataset(self.path, engine="h5netcdf") as file:
            keys = np.atleast_1d(file.attrs["key"]).tolist()
            names = [_parameter_name(name) for name in np.atleast_1d(file.attrs["par"])]
            order = np.argsort(file["wavelength"].values)
            wavelength = file["wavelength"].values[order]
            power = (
                np.broadcast_to(file.attrs["res"], order.shape)[order]
                if "res" in file.attrs
                else None
            )
            factor = units.flux_factor(self.flux_unit or "W/m2/um", wavelength)
            # One line along the last parameter at a time: single models read slowly.
            lines = list(itertools.product(*(range(file.sizes[key]) for key in keys[:-1])))
            for i, place in enumerate(lines):
                line = (
                    file["grid"]
                    .isel(dict(zip(keys, place, strict=False)))
                    .transpose(keys[-1], "wavelength")
                )
                nodes = pd.DataFrame(
                    {
                        name: np.broadcast_to(line[key].values, len(line))
                        for name, key in zip(names, keys, strict=True)
                    }
                )
                flux = line.values[:, order] * factor
                if (there := np.isfinite(flux).any(axis=1)).any():
                    yield Models(nodes[there], wavelength, flux[there], i / len(lines), power)

    def _simulations(self) -> Iterator[Models]:
        with h5py.File(self.path) as file:
            flux, rows = file["flux"], len(file["flux"])
            if (
                "wavelength" not in file
                or flux.ndim != 2
                or flux.shape[1] != len(file["wavelength"])
            ):
                raise InputError(
                    "A table of simulations needs wavelength, and flux on (row, wavelength)."
                )
            stated = [_text(file[name].attrs.get("units", "")) for name in ("wavelength", "flux")]
            if not (self.flux_unit or stated[1]):
                raise InputError(
                    "The flux has no units attribute. Add one, or give --flux-unit, such as "
                    f"{FLUX_UNIT}."
                )
            wavelength = units.to_micron(
                file["wavelength"][:], self.wavelength_unit or stated[0] or "um"
            )
            wavelength, order = np.unique(wavelength, return_index=True)
            factor = units.flux_factor(self.flux_unit or stated[1], wavelength)
            columns = {
                _parameter_name(name): item
                for name, item in file.items()
                if getattr(item, "shape", None) == (rows,)
                and item.dtype.kind in "fiu"
                and name not in ("wavelength", "row", "model")
                and item.attrs.get("CLASS") != b"DIMENSION_SCALE"
            }
            if not columns:
                raise InputError(
                    "The table has no parameters. Add one array, a value per row, for each."
                )
            power = (
                np.broadcast_to(file.attrs["resolving_power"], order.shape)
                if "resolving_power" in file.attrs
                else None
            )
            size = max(_CHUNK_VALUES // len(wavelength), 1)
            for start in range(0, rows, size):
                nodes = pd.DataFrame(
                    {name: item[start : start + size] for name, item in columns.items()},
                    dtype=float,
                )
                chunk = flux[start : start + size][:, order] * factor
                if "radius_rjup" in nodes:  # then the flux is that at 10 pc
                    chunk /= nodes[["radius_rjup"]].to_numpy() ** 2 * JUPITER_DILUTION
                yield Models(nodes, wavelength, chunk, start / rows, power, {"scattered": "yes"})


def _is_numeric(cells: list[str]) -> bool:
    filled = [cell for cell in cells if not is_blank(cell)]
    return sum(is_number(plain_typography(cell)) for cell in filled) > len(filled) / 2


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _parameter_name(title: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<!log)\(.*\)", "", str(title)).lower()).strip("_")
    return _ALIASES.get(name, name)


def _format_of(file_name: str) -> Format | None:
    return next((form for form in FORMATS.values() if re.fullmatch(form.pattern, file_name)), None)
