"""One tab's triage: takes in files, folders, tables and results, and keeps its sheet up to date."""

import json
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from dwarfscope._util.errors import InputError, parsing
from dwarfscope._util.progress import Steps
from dwarfscope._util.storage import writing
from dwarfscope.fitting.settings import Settings
from dwarfscope.readers.files import load_bytes
from dwarfscope.triage import output
from dwarfscope.triage.recognise import is_results, is_run_record, is_table_of_targets
from dwarfscope.triage.refined import has_refined_result
from dwarfscope.triage.rows import Row
from dwarfscope.triage.targets import Candidate, checksum_of, find_targets, from_bytes, options_of
from dwarfscope_app.visitor import matching, worksheet
from dwarfscope_app.visitor.allowance import Allowance, Share
from dwarfscope_app.visitor.form import fields_of
from dwarfscope_app.visitor.triage_queue import Queue, entry_of, in_place_of
from dwarfscope_app.visitor.triage_report import Report, counted
from dwarfscope_app.visitor.worksheet import MAX_ROWS, Worksheet

_SOUGHT = 20  # of a result's files, to find their folder
_DROPPED_TABLE = (
    "This is a table of targets, and a browser does not send the files that it lists. Type its "
    "path if it is on this computer, or run dwarfscope triage on it and drop the result here."
)


def _run_of(results: Path, rows: Sequence[Row]) -> tuple[Path, int]:
    """The folder that a result's paths are relative to, and the number of spectra in its run.

    The folder is also found if it has moved together with the result.
    """
    here = results.resolve().parent
    if not (path := output.record_path(results)).exists():
        return here, 0
    with parsing(path.name, "Delete it, or run the triage again."):
        record = json.loads(path.read_text())
        root, spectra = Path(record["root"]), int(record.get("spectra", 0))
    places = [root, here, *(here.joinpath(*root.parts[-n:]) for n in range(1, len(root.parts)))]
    files = [row.get("file", "") for row in rows[:_SOUGHT]]
    return max(places, key=lambda place: sum((place / file).is_file() for file in files)), spectra


def _is_on_disk(row: Row) -> bool:
    root = Path(row.get("root", ""))
    return root.is_absolute() and (root / row.get("file", "")).is_file()


def _location(new: Row, old: Row) -> Row:
    """Where the file of two matched rows is: as the incoming one says, if it is there."""
    if new.get("checksum") != old.get("checksum") or not (new.get("root") or old.get("root")):
        return {}
    source = new if _is_on_disk(new) or not old.get("root") else old
    return {"root": source["root"], "file": source.get("file", "")}


def _upload_id(name: str, size: int) -> str:
    return f"upload {size} {name}"


class Desk:
    """A row finds its file by content, or in its own folder: never by its name alone.

    The ``take_`` methods note what they did in `report`. A row that they would make poorer is
    left as it is, unless its id is in their ``replace``.
    """

    def __init__(self, allowance: Allowance, user: str = "") -> None:
        self.sheet, self._allowance = Worksheet(user=user), allowance
        self.queue, self.report = Queue(self._held), Report()
        self._files: dict[str, tuple[bytes, Share]] = {}  # by checksum, and by the id of its row
        self._expected: set[str] = set()  # uploads that the browser has announced
        self._cached: tuple[str, list[Row]] = ("", [])

    @property
    def waiting(self) -> list[Candidate]:
        """The spectra that this tab is about to fit."""
        return self.queue.waiting

    def rows(self) -> list[Row]:
        """The sheet as it is now. It is the same list for as long as the sheet is unchanged."""
        if (revision := self.sheet.revision()) != self._cached[0]:
            self._cached = revision, self.sheet.table()
        return self._cached[1]

    def _held(self, row: Row) -> bytes | None:
        held = self._files.get(row.get("checksum") or row["id"])
        return held[0] if held else None

    def can_fit(self, entry: Row, *, may_read_disk: bool) -> bool:
        """Whether this tab holds the file of an entry of the queue, or knows where to look."""
        return self._held(entry) is not None or (may_read_disk and "root" in entry)

    def file_of(self, row: Row, *, may_read_disk: bool) -> bytes:
        """The very file that a row was made from."""
        file, checksum = row.get("file", ""), row.get("checksum")
        if (held := self._held(row)) is not None:
            return held
        if not (may_read_disk and row.get("root")):
            raise InputError(
                f"The page does not have {file}. Drop that file here, then open its row."
            )
        data = load_bytes(Path(row["root"]) / file)
        if checksum and checksum_of(data) != checksum:
            raise InputError(f"{file} has changed since its row was made. Refit the row.")
        return data

    def _protect(self, rows: Sequence[Row], again: Callable[..., None]) -> None:
        if rows:
            self.report.protected += rows
            self.report.retries.append(partial(again, replace={row["id"] for row in rows}))

    def expect(self, files: Sequence[tuple[str, int]]) -> None:
        """Record the names and sizes of dropped files, in case their upload is interrupted."""
        entries = [{"id": _upload_id(name, size), "name": name} for name, size in files[:MAX_ROWS]]
        self._expected |= {entry["id"] for entry in entries}
        self.sheet.change_queue(entries)

    def take_files(self, files: Sequence[tuple[str, bytes]]) -> None:
        """Take dropped files by name. A spectrum is held, and queued unless it has a row."""
        targets = []
        for name, data in files:
            try:
                if is_results(data):
                    self.take_results(data)
                elif is_table_of_targets(data):
                    raise InputError(_DROPPED_TABLE)
                elif not is_run_record(data):
                    targets.append(self._hold(name, data))
                else:
                    self.report.notes.append(f"Skipped {name}, the record of a triage run.")
            except InputError as error:
                self.report.refusals.append(f"{name}: {error}")
        uploads = [_upload_id(name, len(data)) for name, data in files]
        self._queue_spectra(targets, uploads)
        self._expected -= set(uploads)

    def _hold(self, name: str, data: bytes) -> Candidate:
        target = from_bytes(name, data)
        held = self._files.get(target.checksum) or (data, self._allowance.take(len(data)))
        self._files[target.checksum] = self._files[target.id] = held
        return target

    def _queue_spectra(self, targets: Sequence[Candidate], uploads: Sequence[str] = ()) -> None:
        """Queue files that come without a table, and so have no values to correct a row with."""
        rows, entries = self.rows(), list(map(entry_of, targets))
        known = {key for row in rows for key in (row["id"], matching.by_content(row)) if key}
        if uploads:  # the file of an opened result may have been renamed since
            known |= {row["checksum"] for row in rows if row.get("opened") and "checksum" in row}
        interrupted = {matching.by_content(entry) or "": entry for entry in self.unfinished()}
        failed = matching.match(entries, [row for row in rows if row.get("status") != "ok"])
        queued = []
        for entry in entries:
            if (earlier := interrupted.get(matching.by_content(entry))) and uploads:
                queued.append(earlier)
            elif known & {entry["id"], entry["checksum"], matching.by_content(entry)}:
                self.report.known.append(entry)
            elif old := failed.get(entry["id"]):  # the file has been mended
                queued.append(in_place_of(old) | {"checksum": entry["checksum"]})
            else:
                queued.append(entry)
        self.queue.add(self.sheet, queued, uploads)

    def take_results(self, data: bytes, path: Path | None = None) -> None:
        """Add the rows of a table of results, which is at ``path`` if that is known."""
        rows, place = output.read_rows(data, MAX_ROWS), {}
        if path:
            root, spectra = _run_of(path, rows)
            place = {"root": str(root)}
            if spectra > len(rows):
                self.report.notes.append(
                    f"{path.name} lacks {counted(spectra - len(rows))} of its run. Run the same "
                    "command again to add them."
                )
        self.take_rows([row | place | {"opened": True} for row in rows])

    def take_rows(self, rows: Sequence[Row], replace: Collection[str] = ()) -> None:
        """Add finished rows. Their marks and notes are taken even where their results are not."""
        present = {row["id"]: row for row in self.rows()}
        rows = [row | {"id": worksheet.distinct_id(row, present.get(row["id"]))} for row in rows]
        matches = matching.match(rows, list(present.values()))
        written, replacing, repeated, protected, opened = [], {}, [], [], 0
        for row in rows:
            old = matches.get(row["id"])
            if old is None:
                written.append(row)
                opened += 1
            elif old["id"] in replace or matching.improves(row, old):
                written.append(row | _location(row, old))
                replacing[row["id"]] = old["id"]
                opened += 1
            else:
                if matching.adds_nothing(row, old):
                    repeated.append(old)
                else:
                    protected.append(row)
                marks = {"mark": row.get("mark", ""), "note": row.get("note", "")}
                location = _location(row, old)
                if any(marks.values()) or not location.items() <= old.items():
                    written.append(old | location | marks)
        self.sheet.add(written, replacing)
        self.report.opened += opened
        self.report.known += repeated
        self._protect([matches[row["id"]] for row in protected], partial(self.take_rows, protected))

    def take_path(self, path: Path) -> None:
        """Take a folder, a table, a spectrum, a result or a sheet's file of this computer."""
        if path.is_file() and worksheet.is_sheet(path):
            self.take_rows(worksheet.read_sheet(path))
        elif path.is_file() and is_results(data := load_bytes(path)):
            self.take_results(data, path)
        else:
            _, targets, notes = find_targets(path)
            self.report.notes += notes
            if path.is_dir() or targets[0].file == path.resolve().name:
                self._queue_spectra(targets)
            else:
                self._take_table(targets)

    def _take_table(self, targets: Sequence[Candidate], replace: Collection[str] = ()) -> None:
        entries = list(map(entry_of, targets))
        matches = matching.match(entries, self.rows())
        queued, renamed, protected = [], [], []
        for target, entry in zip(targets, entries, strict=True):
            old = matches.get(target.id)
            if old is None:
                queued.append(entry)
            elif old["id"] == target.id:
                self.report.known.append(old)
            elif matching.only_renames(target, old):
                new = {"id": target.id, "name": target.name, "mark": "", "note": ""}
                renamed.append(old | _location(entry, old) | new)
            elif matching.would_lose(target, old) and not (old["id"] in replace or target.refusal):
                protected.append(old)
            else:
                if reading := old.get("refined", {}).get("reading"):  # the file still needs it
                    fields = fields_of(options_of(target.values))
                    entry["refined"] = {"fields": fields, "reading": reading}
                queued.append(in_place_of(old, entry))
        if renamed:
            self.sheet.add(renamed, {row["id"]: matches[row["id"]]["id"] for row in renamed})
            self.report.renamed += len(renamed)
        self.queue.add(self.sheet, queued)
        self._protect(protected, partial(self._take_table, targets))

    def take_handed_over(self) -> None:
        """Add the sheets that the server's owner has moved into a logged-in user's folder."""
        for path in sorted(self.sheet.path.parent.glob("*.sqlite")):
            if path != self.sheet.path:
                self.take_rows(worksheet.read_sheet(path))
                with writing(path):
                    path.replace(path.with_suffix(".added"))

    def take_again(
        self, rows: Sequence[Row], *, may_read_disk: bool, replace: Collection[str] = ()
    ) -> None:
        """Queue some rows' spectra with those rows' values, or raise if a file is missing."""
        for row in rows:
            if self._held(row) is None and not (may_read_disk and _is_on_disk(row)):
                raise InputError(
                    f"The page does not have {row.get('file')}. Drop that file here, then refit."
                )
        refined = [row for row in rows if has_refined_result(row) and row["id"] not in replace]
        ids = {row["id"] for row in refined}
        self.queue.add(self.sheet, [in_place_of(row) for row in rows if row["id"] not in ids])
        self._protect(refined, partial(self.take_again, refined, may_read_disk=may_read_disk))

    def unfinished(self) -> list[Row]:
        """The entries of the sheet's queue that this tab is not about to fit."""
        in_hand = self._expected | {target.id for target in self.waiting}
        return [entry for entry in self.sheet.queued() if entry["id"] not in in_hand]

    def take_unfinished(self, *, may_read_disk: bool) -> None:
        """Queue what an interrupted batch left, as far as this tab has the files."""
        entries = [e for e in self.unfinished() if self.can_fit(e, may_read_disk=may_read_disk)]
        self.queue.add(self.sheet, entries)

    def forget_unfinished(self) -> None:
        """Give up what an interrupted batch left."""
        self.sheet.change_queue(removed=[entry["id"] for entry in self.unfinished()])

    def fit_waiting(self, settings: Settings) -> Steps[int]:
        """Fit what is waiting or arrives meanwhile. A state with a detail means new rows."""

        def count(rows: list[Row]) -> None:
            self.report.fitted += sum(row["status"] == "ok" for row in rows)
            self.report.failed += [row for row in rows if row["status"] != "ok"]

        return self.queue.fit(self.sheet, settings, count)
