"""The spectra that one tab is to fit. The sheet has a copy of the list, which outlasts the tab."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope._util.storage import digest
from dwarfscope.fitting.settings import OPTIONS, Settings
from dwarfscope.triage.refined import has_refined_result
from dwarfscope.triage.rows import Row, triage_batch
from dwarfscope.triage.table import NUMBERS
from dwarfscope.triage.targets import Candidate, checksum_of
from dwarfscope_app.visitor import sheet_events
from dwarfscope_app.visitor.form import Form
from dwarfscope_app.visitor.worksheet import MAX_ROWS, Worksheet

_BATCH = 8
_NOT_IN_TRIAGE = ("shift", "vsini", "binary", "atmosphere", "cloud")
_INPUTS = ("id", "file", "name", "checksum", "root", "refined", *NUMBERS)


def entry_of(target: Candidate) -> Row:
    """A target as an entry of the queue, which can be stored as JSON."""
    names = "id", "file", "name", "checksum", "notes", "refusal", "options"
    entry = {name: getattr(target, name) for name in names} | target.values
    return entry | {"root": str(target.root)} if target.root.is_absolute() else entry


def _refinement_of(row: Row) -> str:
    """A token that changes when a row is refined."""
    return digest(row.get("refined"), has_refined_result(row) and row.get("teff"))


def in_place_of(old: Row, entry: Row | None = None) -> Row:
    """An entry whose result is to replace a row; by default, that row's own inputs."""
    entry = entry or {name: old[name] for name in _INPUTS if name in old}
    return entry | {"replaces": old["id"], "refinement_seen": _refinement_of(old)}


def _target_of(entry: Row, data: bytes | None) -> Candidate:
    """An entry's target, with the reading and the object's values of any refinement."""
    file = entry.get("file", "")
    target = Candidate(
        entry["id"],
        file,
        str(entry.get("name", file)),
        entry.get("checksum", ""),
        {name: entry[name] for name in NUMBERS if name in entry},
        tuple(entry.get("notes", ())),
        Path(entry.get("root", "")),
        data,
        entry.get("refusal", ""),
        options=entry.get("options", {}),
    )
    if not (refined := entry.get("refined")):
        return target
    settings = Form(**refined["fields"]).settings({})
    names = [name for name, option in OPTIONS.items() if option.of_object]
    typed = {name: getattr(settings, name) for name in names if name not in _NOT_IN_TRIAGE}
    options = target.options | {name: value for name, value in typed.items() if value}
    return replace(target, reading=refined["reading"], options=options)


class Queue:
    """Targets in order of arrival. ``data_of`` gives the bytes of an entry's file, if held."""

    def __init__(self, data_of: Callable[[Row], bytes | None]) -> None:
        self.waiting: list[Candidate] = []
        self.unchanged: list[Row] = []  # failures that left their rows as they were
        self._entries: dict[str, Row] = {}
        self._data_of = data_of

    def add(self, sheet: Worksheet, entries: Sequence[Row], instead_of: Sequence[str] = ()) -> None:
        """Queue some entries, and take the ids ``instead_of`` off the sheet's list."""
        queued = {target.id for target in self.waiting}
        new = {entry["id"]: entry for entry in entries if entry["id"] not in queued}
        if len(self.waiting) + len(new) > MAX_ROWS:
            raise InputError(f"The page takes up to {MAX_ROWS:,} spectra. Use: dwarfscope triage")
        targets = [_target_of(entry, self._data_of(entry)) for entry in new.values()]
        sheet.change_queue(list(new.values()), instead_of)
        self._entries |= new
        self.waiting += targets

    def fit(
        self, sheet: Worksheet, settings: Settings, stored: Callable[[list[Row]], None]
    ) -> Steps[int]:
        """Fit what is waiting or arrives meanwhile, and pass each batch's rows to ``stored``."""
        done = 0
        with sheet_events.fitting(sheet.path):
            while self.waiting:
                batch = [target.loaded() for target in self.waiting[:_BATCH]]
                total = done + len(self.waiting)
                steps = triage_batch(batch, settings)
                rows = yield from within(steps, done / total, (done + len(batch)) / total)
                stored(rows := self._store(sheet, batch, rows))
                del self.waiting[: len(batch)]
                done += len(batch)
                yield Progress(f"{done} of {done + len(self.waiting)} spectra", done / total, rows)
        return done

    def _store(
        self, sheet: Worksheet, batch: Sequence[Candidate], rows: Sequence[Row]
    ) -> list[Row]:
        """Put results on the sheet, but not over a row that is better or has been removed."""
        entries = [self._entries[target.id] for target in batch]
        replacing = {entry["id"]: entry.get("replaces") or entry["id"] for entry in entries}
        present = sheet.get(list(replacing.values()))
        new, passed_over = [], []
        for row, target, entry in zip(rows, batch, entries, strict=True):
            old = present.get(replacing[target.id], {})
            is_removed = "replaces" in entry and not old
            if is_removed or _refinement_of(old) != entry.get(
                "refinement_seen", _refinement_of({})
            ):
                self.unchanged.append(row | {"message": "Its row was changed in the meantime."})
                passed_over.append(target.id)
            elif row["status"] != "ok" and old.get("status") == "ok":
                self.unchanged.append(row)
                passed_over.append(target.id)
            else:
                checksum = "" if target.data is None else checksum_of(target.data)
                inputs = {name: entry[name] for name in ("root", "refined") if name in entry}
                new.append(row | inputs | {"checksum": checksum})
        sheet.add(new, replacing)
        sheet.change_queue(removed=passed_over)
        return new
