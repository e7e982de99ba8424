"""A table of targets: each one's file, name, J magnitude, parallax and age, or what to look up."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from dwarfscope._util.errors import InputError, clipped
from dwarfscope.fitting.settings import is_useful_parallax
from dwarfscope.photometry.points import LARGEST_ERROR_MAG, MAGNITUDES
from dwarfscope.readers import headings
from dwarfscope.readers.records import Record, Records, key_of, read_records

NUMBERS = (
    "j_2mass",
    "j_2mass_err",
    "parallax_mas",
    "parallax_err_mas",
    "age_min_gyr",
    "age_max_gyr",
)
MAX_TARGETS = 2_000_000
_J = headings.two_mass("j")
_PARALLAX = r"(?:parallax|plx)(?:value)?(?:mas|arcsec)?"
_TO_MAS = {"mas": 1.0, "milliarcsec": 1.0, "arcsec": 1000.0, "": 1.0}
_TO_GYR = {"gyr": 1.0, "myr": 1e-3, "yr": 1e-9}  # an age without a unit could be either


@dataclass(frozen=True, slots=True)
class Entry:
    """One row. ``values`` holds those of the `NUMBERS` that can be used."""

    file: str
    name: str
    values: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    refusal: str = ""
    lookup: str = ""


class _Columns:
    """Where a table has each of the `NUMBERS`, and the factor that takes it to our unit."""

    def __init__(self, table: Records) -> None:
        self.table = table
        self.file = table.find("file|filename", headings.FILE)
        self.name, self.quality = table.find(*headings.NAME), table.find(headings.QUALITY)
        self.lookup = table.find("lookup")
        self.numbers: dict[str, tuple[int, float]] = {}
        self._add("j_2mass", table.find(f"(?=.*mass){_J}", _J), {"": 1.0, "mag": 1.0})
        if "j_2mass" in self.numbers:
            own = headings.error_of(key_of(table.names[self.numbers["j_2mass"][0]]))
            self._add("j_2mass_err", table.find(own, headings.error_of(_J)), {"": 1.0, "mag": 1.0})
        self._add("parallax_mas", table.find(_PARALLAX), _TO_MAS)
        if "parallax_mas" in self.numbers:
            error = table.find(headings.error_of(_PARALLAX, "mas|arcsec"))
            self._add("parallax_err_mas", error, _TO_MAS | {"": self.numbers["parallax_mas"][1]})
        for end, words in (("min", "min|lo|low|lower"), ("max", "max|hi|high|upper")):
            place = table.find(f"(?:age(?:{words})|(?:{words})age)(?:[gm]yr)?")
            self._add(f"age_{end}_gyr", place, _TO_GYR)
        used = [self.file, self.name, self.quality, self.lookup]
        used += [place for place, _ in self.numbers.values()]
        self.notes = table.unused(used)

    def _add(self, name: str, place: int | None, factors: dict[str, float]) -> None:
        if place is not None:
            in_name = re.search(r"(?:(?<!2)mas|arcsec|[gm]yr|)$", key_of(self.table.names[place]))
            unit = key_of(self.table.units[place]) or (in_name[0] if in_name else "")
            if unit in factors:
                self.numbers[name] = place, factors[unit]

    def _j_is_a_limit(self, row: Record) -> bool:
        letters = row.text(self.quality)
        text = row.text(self.numbers["j_2mass"][0])
        return text.startswith(("<", ">")) or (len(letters) in (1, 3) and letters[0] == "U")

    def _values(self, row: Record, notes: list[str]) -> dict[str, float]:
        wanted = dict(self.numbers)
        if "j_2mass" in wanted and self._j_is_a_limit(row):
            del wanted["j_2mass"]
            notes.append("The J magnitude is only a limit, so it was not used.")
        read = {name: (self.table.number(row, at), factor) for name, (at, factor) in wanted.items()}
        values = {name: n * factor for name, (n, factor) in read.items() if n is not None}
        if not 0 < values.get("j_2mass_err", 0) < LARGEST_ERROR_MAG:
            values.pop("j_2mass_err", None)
        if not MAGNITUDES[0] < values.get("j_2mass", 0) < MAGNITUDES[1]:
            notes.append(f"{values.pop('j_2mass'):g} is no J magnitude, so it was not used.")
        if "parallax_mas" in values:
            value, error = values["parallax_mas"], max(values.get("parallax_err_mas", 0), 0)
            if not is_useful_parallax(value, error):
                del values["parallax_mas"]
                notes.append(
                    f"The parallax {value:g} ± {error:g} mas gives no distance, so only the shape "
                    "was fitted."
                )
        elif "parallax_mas" in wanted and not row.text(self.lookup):
            notes.append("There is no parallax, so only the shape was fitted.")
        for value_name, error_name in (NUMBERS[:2], NUMBERS[2:4]):
            if value_name not in values or values.get(error_name, 0) <= 0:
                values.pop(error_name, None)
        return {name: value for name, value in values.items() if value >= 0 or name == "j_2mass"}

    def entry(self, row: Record) -> Entry:
        """One row's target. A row that cannot be read is a target that has failed."""
        file = row.text(self.file)
        file = file if "/" in file else file.replace("\\", "/")
        name, notes = row.text(self.name) or PurePosixPath(file).name, list[str]()
        try:
            if row.fault or not file:
                raise InputError(row.fault or "It names no file.")
            values = self._values(row, notes)
        except InputError as error:
            return Entry(file, name, refusal=f"Line {row.line}: {clipped(str(error), 300)}")
        return Entry(file, name, values, (*notes, *self.notes), lookup=row.text(self.lookup))


def read_table(data: bytes) -> Records:
    """The cells of a table that has a column of files."""
    return read_records(
        data,
        lambda keys: any(re.fullmatch(headings.FILE, key) for key in keys),
        "a column called file",
        max_rows=MAX_TARGETS,
    )


def read_entries(data: bytes) -> list[Entry]:
    """The targets that a table lists."""
    table = read_table(data)
    columns = _Columns(table)
    columns.notes += table.notes
    return [columns.entry(row) for row in table.rows]
