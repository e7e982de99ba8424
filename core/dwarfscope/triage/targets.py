"""The spectra to triage: the files of a folder, or the rows of a table."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.storage import digest
from dwarfscope.fitting.settings import Settings
from dwarfscope.photometry.points import Photometry
from dwarfscope.readers.files import load_bytes
from dwarfscope.readers.read import read_spectrum
from dwarfscope.triage.recognise import (
    EXTENSION,
    is_results,
    is_run_record,
    is_table_of_targets,
    lists_files,
)
from dwarfscope.triage.table import Entry, read_entries


@dataclass(frozen=True, slots=True)
class Candidate:
    """One spectrum. ``data`` holds the file's bytes once read, or ``refusal`` why it was not."""

    id: str
    file: str
    name: str
    checksum: str  # of the file's content; empty if it cannot be read
    values: dict[str, float] = field(default_factory=dict)  # the `NUMBERS` of its row
    notes: tuple[str, ...] = ()
    root: Path = Path()  # the folder that ``file`` is relative to
    data: bytes | None = None
    refusal: str = ""
    reading: dict[str, Any] = field(default_factory=dict)  # options of `read_spectrum`
    options: dict[str, Any] = field(default_factory=dict)  # of `Settings`, beyond its numbers'
    occurrence: int = 1  # counts the rows of a table that list the same file

    @property
    def is_named(self) -> bool:
        """Whether it has a name other than its file's."""
        return self.name != PurePosixPath(self.file).name

    def id_under(self, name: str) -> str:
        """The id that this target would have if its table gave it another name."""
        entry = Entry(self.file, name, self.values, lookup=self.options.get("name", ""))
        return _identity(entry, self.checksum, self.occurrence)

    def loaded(self) -> "Candidate":
        """The target with its bytes, so that a worker needs no access to the file."""
        if self.data is not None or self.refusal:
            return self
        try:
            return replace(self, data=load_bytes(self.root / self.file))
        except InputError as error:
            return replace(self, refusal=str(error))


def options_of(values: dict[str, Any]) -> dict[str, Any]:
    """The options of `Settings` that the numbers of a target, or of its result, give."""
    options: dict[str, Any] = {}
    if "j_2mass" in values:
        options["mag"] = Photometry("2MASS.J", values["j_2mass"], values.get("j_2mass_err", 0))
    if "parallax_mas" in values:
        options["parallax"] = values["parallax_mas"], values.get("parallax_err_mas", 0)
    if "age_min_gyr" in values or "age_max_gyr" in values:
        high = values.get("age_max_gyr")
        low = values.get("age_min_gyr") or min(0.01, (high or 1) / 2)
        options["age"] = low, max(low, 10) if high is None else high
    return options


def values_of(settings: Settings) -> dict[str, float]:
    """The numbers of a target that some settings give: `options_of` undone, as far as it can be."""
    values: dict[str, float] = {}
    if (mag := settings.mag) and (mag.filter, mag.unit) == ("2MASS.J", "vega"):
        values |= {"j_2mass": mag.value, "j_2mass_err": mag.error}
    if settings.parallax:
        values["parallax_mas"], values["parallax_err_mas"] = settings.parallax
    if settings.age:
        values["age_min_gyr"], values["age_max_gyr"] = settings.age
    return values


def lacks_values(new: Mapping[str, Any], old: Mapping[str, Any]) -> bool:
    """Whether ``old`` has a J magnitude, a parallax or an age that ``new`` does not."""
    quantities = [{"j_2mass"}, {"parallax_mas"}, {"age_min_gyr", "age_max_gyr"}]
    return any(names & old.keys() and not names & new.keys() for names in quantities)


def checksum_of(data: bytes) -> str:
    """What tells a file from another of the same name."""
    return f"c{zlib.crc32(data):08x}"  # the letter keeps it text in a spreadsheet


def _identity(entry: Entry, checksum: str, occurrence: int) -> str:
    content = int(checksum[1:], 16) if re.fullmatch("c[0-9a-f]{8}", checksum) else -1
    values = entry.values | ({"lookup": entry.lookup} if entry.lookup else {})
    return "r" + digest(entry.file, entry.name, values, content, occurrence)[:15]


def from_bytes(name: str, data: bytes) -> Candidate:
    """The target of an uploaded file."""
    checksum = checksum_of(data)
    return Candidate(_identity(Entry(name, name), checksum, 1), name, name, checksum, data=data)


def has_given_name(row: Mapping[str, Any]) -> bool:
    """Whether a result's name may have come from a table, and not from its file or header."""
    file = row.get("file", "")
    unnamed = Entry(file, PurePosixPath(file).name)
    if row.get("name", unnamed.name) == unnamed.name:
        return False
    return row.get("id") != _identity(unnamed, row.get("checksum", ""), 1)


class Listing(NamedTuple):
    """The targets of a folder, a table or one spectrum's file."""

    root: Path  # the folder that their paths are relative to
    targets: list[Candidate]
    notes: list[str]


def _content_at(path: Path) -> bytes | None:
    try:
        return load_bytes(path)
    except (InputError, ValueError):
        return None


def _in_folder(root: Path, skip: Iterable[Path]) -> list[Entry]:
    skipped = {path.resolve() for path in skip}
    paths = (p.relative_to(root) for p in root.rglob("*") if not p.is_dir() and p not in skipped)
    shown = (p for p in sorted(paths) if not any(part.startswith(".") for part in p.parts))
    return [Entry(path.as_posix(), path.name) for path in shown]


def _in_table(path: Path, data: bytes) -> list[Entry]:
    """The rows of a table of targets. A line of prose may have the words of its header."""
    entries = read_entries(data)
    files = [entry.file for entry in entries]
    is_file = (re.search(EXTENSION, name) or _content_at(path.parent / name) for name in files)
    if files and not (any(is_file) or any(entry.values for entry in entries)):
        raise InputError("Its column of files names no file. Check the header line.")
    return entries


def _in_file(path: Path) -> list[Entry]:
    """The rows of a table of targets, or the one entry of a spectrum's file."""
    data = load_bytes(path)
    if lists_files(data):
        return _in_table(path, data)
    try:
        read_spectrum(data)
    except InputError as as_spectrum:
        try:
            return _in_table(path, data)
        except InputError as as_table:
            raise InputError(
                f"{path.name} cannot be read. If it is a table of targets: {as_table} "
                f"If it is a spectrum: {as_spectrum}"
            ) from None
    return [Entry(path.name, path.name)]


def find_targets(source: Path, skip: Iterable[Path] = ()) -> Listing:
    """List the targets of a path. A folder's own results and tables of targets are left out."""
    is_folder = source.is_dir()
    root = source.resolve() if is_folder else source.resolve().parent
    entries = _in_folder(root, skip) if is_folder else _in_file(source.resolve())
    checksums, tables = {}, []
    for file in dict.fromkeys(entry.file for entry in entries):
        data = _content_at(root / file)
        if is_folder and data and (is_results(data) or is_table_of_targets(data)):
            tables.append(file)
        elif not (is_folder and data and is_run_record(data)):
            checksums[file] = "" if data is None else checksum_of(data)
    targets, seen = [], Counter[str]()
    for entry in entries:
        if (checksum := checksums.get(entry.file)) is None:
            continue
        seen[entry.file] += 1
        targets.append(
            Candidate(
                _identity(entry, checksum, seen[entry.file]),
                entry.file,
                entry.name,
                checksum,
                entry.values,
                entry.notes,
                root,
                refusal=entry.refusal,
                options={"name": entry.lookup, "lookup": True} if entry.lookup else {},
                occurrence=seen[entry.file],
            )
        )
    if not targets:
        raise InputError(
            f"{source} holds no spectra. Give a folder of them, or a table with a file column."
        )
    note = f"Skipped tables of targets or results: {clipped(', '.join(tables), 200)}."
    return Listing(root, targets, [note] if tables else [])
