"""Tables of photometry: a row for each band, or one catalogue row with a column for each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from dwarfscope._util import cells
from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.measurement import Measurement, read_measurement
from dwarfscope.photometry import filter_names
from dwarfscope.photometry.filters import Curves
from dwarfscope.photometry.points import MAGNITUDES, Photometry, measured, unit_of
from dwarfscope.readers import headings, objects
from dwarfscope.readers.files import load_bytes
from dwarfscope.readers.records import Record, Records, key_of, read_records
from dwarfscope.spectra import units

MAX_BYTES = 1_000_000
MAX_ROWS = 2000  # VizieR lists one measurement once for each catalogue that repeats it
_MOST_NOTES = 12
_FILTER = r"(?:sed|phot|photometric)?(?:filter|band|passband|bandpass)s?(?:name|id)?"
_INSTRUMENT = r"instrument|inst|camera"
_SURVEY = rf"{_INSTRUMENT}|survey|telescope|facility|catalog(?:ue)?"
_EDGE = r"(?:w|wl|wlen|wave(?:length)?|lambda)(?:{0})|(?:{0})(?:wl|wave\w*|lambda)"
_EDGES = _EDGE.format("lo|low|lower|min"), _EDGE.format("hi|high|up|upper|max")
_FLUX_WITH_EDGES = "W/m2/um"  # petitRADTRANS's tables state no unit
_MAGNITUDE = (
    r"(?:app|apparent|obs|observed)?(?:ab|vega)?mag(?:nitude)?s?(?:ab|vega)?|phot(?:ometry)?"
    r"|(?:aper)?total(?:ab|vega)mag"  # of JWST's source catalogues
)
_FLUX = r"(?:sed|obs|observed)?(?:flux(?:es|density)?|fnu|flam|flambda)"
_UNIT = r"(?:mag|flux|phot)?(?:units?|system|sys)"
_LIMIT = r"(?:is)?(?:upper|lower|up|u)?(?:limit|lim)s?(?:flag)?|(?:is)?(?:upper|ul)|l(?:mag|flux)"
_DETECTED = r"(?:is)?detect(?:ed|ion)"
_YES = re.compile(r"(?i)y|yes|t|true|x|1(?:[.,]0*)?")
_NO = re.compile(r"(?i)n|no|f|false|0(?:[.,]0*)?|det(?:ect(?:ed|ion))?|=")
_SAYS_LIMIT = re.compile(
    r"(?i)(?:\d ?(?:σ|sigma) )?(?:upper(?:[ _-]?lim(?:it)?)?|ul|limit|non-?detection)"
)
_NO_ERROR = 9.0  # 9.999 and 99 are catalogues' marks for none
_FILL_FLUXES = (-99.0, -999.0, -9999.0)
# Headings of one catalogue row that do not spell out their filter, with its place in ph_qual.
_CATALOGUE_BANDS = {
    **{
        f"2MASS.{name}": headings.two_mass(key)
        for name, key in (("J", "j"), ("H", "h"), ("Ks", "ks?"))
    },
    **{f"WISE.W{i}": rf"w{i}(?:mpro|mag)?" for i in range(1, 5)},
    **{f"Gaia.{band}": rf"phot{band.lower()}meanmag" for band in ("G", "BP", "RP")},
    **{f"PS1.{band}": rf"{band}meanpsfmag" for band in "grizy"},
}
_BY_QUALITY_LETTER = {
    3: ("2MASS.J", "2MASS.H", "2MASS.Ks"),
    4: tuple(f"WISE.W{i}" for i in range(1, 5)),
}


class PhotometryTable(tuple[Photometry, ...]):
    """The bands of a table, with ``notes`` on whatever was set aside or assumed."""

    notes: tuple[str, ...]

    def __new__(cls, points: Iterable[Photometry], notes: Iterable[str] = ()) -> Self:
        table = super().__new__(cls, points)
        table.notes = tuple(notes)
        return table

    def with_curves(self, curves: Curves) -> "PhotometryTable":
        """The bands that have a curve, bundled or among the user's; the rest become notes."""
        kept, flat, notes = [], [], []
        for point in self:
            plain = filter_names.without_edges(point.filter)
            names = (point.filter, plain, plain.rpartition(".")[2])  # with or without instrument
            if of_user := next((name for name in names if name in curves), None):
                kept.append(replace(point, filter=of_user))
            elif plain != point.filter:
                kept.append(point)
                flat.append(plain)
            elif filter_names.is_certain(point.filter):
                kept.append(replace(point, filter=filter_names.resolve(point.filter)))
            elif options := filter_names.meanings(point.filter):
                notes.append(f"{point.filter} was set aside. Which is it: {', '.join(options)}?")
            else:
                notes.append(f"{clipped(point.filter)} was set aside: no curve has that name.")
        if flat:
            listed = clipped(", ".join(flat), 400)
            notes.append(f"These bands have no curve, and are flat between their edges: {listed}.")
        if not kept:
            raise InputError(f"No band of the table can be used. {' '.join(_few(notes))}")
        return PhotometryTable(dict.fromkeys(kept), [*self.notes, *_few(notes)])


def _few(notes: list[str]) -> list[str]:
    notes = list(dict.fromkeys(notes))
    more = (
        [f"There are {len(notes) - _MOST_NOTES} more such notes."]
        if len(notes) > _MOST_NOTES
        else []
    )
    return notes[:_MOST_NOTES] + more


@dataclass(frozen=True)
class _Quantity:
    """A column of magnitudes or fluxes, with the columns that qualify it."""

    value: int
    error: int | None
    unit: str
    is_flux: bool

    def read(self, table: Records, row: Record, unit: str) -> Measurement | None:
        """The row's measurement, or None if it has none. ``unit`` is the row's own."""
        text = cells.plain_typography(row.text(self.value)).strip()
        if cells.is_blank(text):
            return None
        mark = table.decimal_mark(self.value)
        found = Measurement(cells.to_number(text, mark), 0, "", "")
        if not cells.is_number(text.strip("\"'=")):
            if (typed := read_measurement(text, mark)) is None:
                raise InputError(f"'{clipped(text)}' is not a measurement.")
            found = typed
        own_is_flux = bool(units.flux_kind(unit))
        fits_column = own_is_flux == self.is_flux or not (self.unit or self.is_flux)
        unit = unit_of(found.unit) or (unit if fits_column else "") or self.unit
        if self.is_flux and unit in ("", "vega", "ab"):
            raise InputError("The flux has no unit. Add a unit column, or write 'flux (mJy)'.")
        is_magnitude = unit in ("", "vega", "ab")
        if found.value in _FILL_FLUXES or (
            is_magnitude and not MAGNITUDES[0] < found.value < MAGNITUDES[1]
        ):
            return None
        error = found.error or self._error(table, row, found.value, unit)
        return found._replace(error=0 if is_magnitude and error > _NO_ERROR else error, unit=unit)

    def _error(self, table: Records, row: Record, value: float, unit: str) -> float:
        if self.error is None or _SAYS_LIMIT.fullmatch(row.text(self.error)):
            return 0.0
        error, own = max(table.number(row, self.error) or 0, 0), table.units[self.error]
        kinds = units.flux_kind(own), units.flux_kind(unit)
        if own == "%":
            return error / 100 * (abs(value) if kinds[1] else 1.0857)
        if kinds[0] and kinds[1] and kinds[0][0] == kinds[1][0] and kinds[0][1] and kinds[1][1]:
            return error * kinds[0][1] / kinds[1][1]
        if own == "mmag":
            return error / 1000
        if unit_of(own) not in ("", unit) and own != unit:
            raise InputError(f"Its error is in {clipped(own)}, and its value is not.")
        return error


def _quantities(table: Records) -> list[_Quantity]:
    """Magnitudes first. An error that does not say whose it is belongs to the column before it."""
    places = {p: table.find(p) for p in (_MAGNITUDE, _FLUX, "values?")}
    found = {pattern: place for pattern, place in places.items() if place is not None}
    plain = [
        i for i, name in enumerate(table.names) if re.fullmatch(headings.ANY_ERROR, key_of(name))
    ]
    quantities = []
    for pattern, place in found.items():
        following = min(
            (other for other in found.values() if other > place), default=len(table.names)
        )
        own = [i for i in plain if place < i < following or len(found) == 1]
        key = key_of(table.names[place])
        error = table.find(
            headings.error_of(key),
            headings.error_of(pattern, "ab|vega"),
            "sedeflux" if pattern == _FLUX else "-",
        )
        system = re.findall(r"^ab|ab(?=mag|$)|vega", key)
        in_key = {"sedflux": "Jy"}.get(key) or "".join(system[:1])
        unit = unit_of(table.units[place]) or in_key
        is_flux = pattern == _FLUX or bool(units.flux_kind(unit))
        quantities.append(
            _Quantity(place, next(iter(own), None) if error is None else error, unit, is_flux)
        )
    return quantities


class _Rows:
    """A table with one row for each band."""

    def __init__(self, table: Records) -> None:
        self.table, self.quantities = table, _quantities(table)
        self.filter = table.find(_FILTER, "name")
        self.unit, self.limit, self.detected, self.quality = map(
            table.find, (_UNIT, _LIMIT, _DETECTED, headings.QUALITY)
        )
        keys = enumerate(map(key_of, table.names))
        self.surveys = {place: key for place, key in keys if re.fullmatch(_SURVEY, key)}
        self.edges = [place for place in map(table.find, _EDGES) if place is not None]
        self.used = {self.filter, self.unit, self.limit, self.detected, self.quality}
        self.used |= {*self.surveys, *self.edges}
        self.notes: list[str] = []
        is_unstated = [q.is_flux and not q.unit for q in self.quantities] == [True]
        if len(self.edges) == 2 and is_unstated and self.unit is None:
            self.quantities = [replace(self.quantities[0], unit=_FLUX_WITH_EDGES)]
            self.notes.append(
                f"No flux unit is stated; it was taken as {_FLUX_WITH_EDGES}, as in petitRADTRANS."
            )

    def _name(self, row: Record, unit: str) -> str:
        name = cells.plain_typography(row.text(self.filter)).strip()
        surveys = {row.text(place): key for place, key in self.surveys.items()}
        for survey in (*surveys, unit):  # a "system" may be 2MASS or MKO
            if not filter_names.is_certain(name) and filter_names.is_certain(f"{survey} {name}"):
                return filter_names.resolve(f"{survey} {name}")
        for survey, key in surveys.items():
            is_instrument = re.fullmatch(_INSTRUMENT, key) is not None
            if filter_names.is_of_another(name, survey, is_instrument=is_instrument):
                name = f"{survey}.{name}"
        return name if filter_names.is_certain(name) else self._with_edges(name, row)

    def _with_edges(self, name: str, row: Record) -> str:
        """The name of a band that has no curve here, with its edges if the row gives them."""
        edges = [self.table.number(row, place) for place in self.edges]
        if len(edges) < 2 or None in edges:
            return name
        label = self.table.units[self.edges[0]]
        values = np.array(edges, float)
        low, high = np.sort(units.to_micron(values, label or "um"))
        return filter_names.with_edges(name, low, high)

    def _is_limit(self, row: Record, name: str, is_flux: bool) -> bool:
        flag = row.text(self.limit)
        in_words = [i for i, cell in enumerate(row.cells) if _SAYS_LIMIT.fullmatch(cell)]
        self.used.update(in_words)
        said = _YES.fullmatch(flag) or flag.upper() in ("<", ">", "U", "L")
        if not (said or in_words or _NO.fullmatch(flag) or cells.is_blank(flag)):
            raise InputError(f"'{clipped(flag)}' does not say whether it is a limit.")
        is_lower = flag == ">" or "lower" in (self.table.names[self.limit or 0]).lower()
        if said and is_lower and is_flux:
            raise InputError("It is a lower limit on the flux, which cannot be fitted.")
        undetected = _NO.fullmatch(row.text(self.detected))
        return bool(said or in_words or undetected or _is_marked_u(row.text(self.quality), name))

    def point(self, row: Record) -> Photometry:
        """One row's band, or an InputError that says why it has none."""
        if row.fault:
            raise InputError(row.fault)
        unit = unit_of(row.text(self.unit))
        name = self._name(row, unit)
        if name != row.text(self.filter) and filter_names.is_certain(
            f"{unit} {row.text(self.filter)}"
        ):
            unit = ""
        for quantity in self.quantities:
            if found := quantity.read(self.table, row, "" if cells.is_blank(unit) else unit):
                self.used |= {quantity.value, quantity.error}
                point = measured(name, *found) if found.sign else None
                is_flux = found.unit not in ("", "vega", "ab")
                limit = self._is_limit(row, name, is_flux)
                return point or Photometry(name, *found[:3], upper_limit=limit)
        raise InputError(f"{clipped(name) or 'It'} has no value.")


def _is_marked_u(letters: str, name: str) -> bool:
    """Whether 2MASS's or WISE's quality letters, one or one for each band, mark an upper limit."""
    bands = _BY_QUALITY_LETTER.get(len(letters), ())
    own = filter_names.meanings(name)[:1]
    if own and own[0] in bands:
        letters = letters[bands.index(own[0])]
    return letters.upper() == "U"


def _catalogue_columns(keys: list[str]) -> Iterator[tuple[int, str, str]]:
    """The place, filter and pattern of each heading that names a band, such as ``W1mag``."""
    for place, key in enumerate(keys):
        named = (name for name, pattern in _CATALOGUE_BANDS.items() if re.fullmatch(pattern, key))
        if name := next(named, None):
            yield place, name, _CATALOGUE_BANDS[name]
        elif not key.isdigit() and filter_names.is_certain(key):
            yield place, filter_names.resolve(key), re.escape(key.removesuffix("mag")) + "(?:mag)?"


def _error_of(band: str) -> str:
    """The heading of a band's error. WISE's for ``w1mpro`` is ``w1sigmpro``."""
    return headings.error_of(band, "mpro")


def _from_catalogue_row(table: Records) -> PhotometryTable:
    if len(table.rows) > 1:
        raise InputError(
            f"The table has a column for each band and {len(table.rows)} rows, so it is of several "
            "objects. Keep the row of one."
        )
    row, keys = table.rows[0], list(map(key_of, table.names))
    qualities = [i for i, key in enumerate(keys) if re.fullmatch(headings.QUALITY, key)]
    points, notes, used = [], [], set[int | None](qualities)
    for place, name, pattern in _catalogue_columns(keys):
        error = table.find(_error_of(pattern))
        sign = table.find(f"l(?:{pattern})")
        unit = unit_of(table.units[place])
        quantity = _Quantity(place, error, unit, bool(units.flux_kind(unit)))
        used |= {place, error, sign}
        try:
            if (found := quantity.read(table, row, "")) is None:
                raise InputError("It has no value.")
            limit = row.text(sign) in ("<", ">") or any(
                _is_marked_u(row.cells[i], name) for i in qualities
            )
            points.append(
                measured(name, *found) if found.sign else Photometry(name, *found[:3], limit)
            )
        except InputError as fault:
            notes.append(f"{table.names[place]} was set aside. {fault}")
            continue
        if name.startswith("2MASS") and "mass" not in keys[place] and keys[place][1:] != "m":
            notes.append(f"{table.names[place]} was read as {name}.")
    return PhotometryTable(points, notes + table.unused(used))


def _from_rows(table: Records) -> PhotometryTable:
    if (place := table.find(r"(?:object|target|star)(?:name|id)?")) is not None:
        names = list(dict.fromkeys(filter(None, (row.cells[place] for row in table.rows))))
        if len(names) > 1:
            raise objects.several_objects(names, objects.SAVE_ONE)
    rows, points, notes = _Rows(table), [], []
    for row in table.rows:
        try:
            points.append(rows.point(row))
        except InputError as fault:
            notes.append(f"The photometry on line {row.line} was set aside. {fault}")
    if len(set(points)) < len(points):
        notes.append(f"{len(points) - len(set(points))} rows repeat others, and count once.")
    return PhotometryTable(
        dict.fromkeys(points), rows.notes + _few(notes) + table.unused(rows.used)
    )


def _has_band_rows(keys: list[str]) -> bool:
    def has(*patterns: str) -> bool:
        return all(any(re.fullmatch(pattern, key) for key in keys) for pattern in patterns)

    return has(f"{_MAGNITUDE}|{_FLUX}|values?") and (has(_FILTER) or has("name", *_EDGES))


def _is_header(keys: list[str]) -> bool:
    """A row of data names a band too, but not two, nor a band and its error."""
    bands = [pattern for _, _, pattern in _catalogue_columns(keys)]
    errors = [key for key in keys for band in bands[:1] if re.fullmatch(_error_of(band), key)]
    is_catalogue = len(bands) + len(errors) > 1 and not any(map(str.isdigit, keys))
    return _has_band_rows(keys) or is_catalogue


def read_photometry(source: str | Path | bytes) -> PhotometryTable:
    """The bands of a table, from a path or a file's bytes. See docs/tables.md for its forms.

    A row that cannot be used is set aside, and ``notes`` of the result say why.
    """
    table = read_records(
        load_bytes(source, MAX_BYTES),
        _is_header,
        "a filter, and a magnitude or a flux",
        max_rows=MAX_ROWS,
        max_bytes=MAX_BYTES,
        headerless=("filter", "mag", "error", "unit"),
    )
    if not table.rows:
        raise InputError("The table of photometry has no rows. Add one for each band.")
    by_rows = _has_band_rows(list(map(key_of, table.names)))
    found = _from_rows(table) if by_rows else _from_catalogue_row(table)
    if not found:
        raise InputError(
            "No band of the table can be used; it needs a filter, a magnitude or a flux, and an "
            f"error. {' '.join(found.notes[:2])}"
        )
    return PhotometryTable(found, [*table.notes, *found.notes])
