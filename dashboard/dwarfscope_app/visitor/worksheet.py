"""A triage sheet: rows, marks, notes and the spectra still to be fitted, in one SQLite file."""

import json
import re
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dwarfscope._util.errors import InputError, parsing
from dwarfscope._util.storage import digest, home, writing
from dwarfscope.triage.rows import Row
from dwarfscope_app.visitor import sheet_events

FORMAT_VERSION = 3  # 1 was a pair of JSON files, and 2 had only the table of rows
MAX_ROWS = 50_000
MAX_NOTE = 500
MAX_BYTES = 80_000_000  # of one sheet; a full one of real rows takes about half of this
MAX_TOTAL_BYTES = 2_000_000_000  # of all sheets
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS rows (
    id TEXT PRIMARY KEY, result BLOB NOT NULL, mark TEXT NOT NULL, note TEXT NOT NULL)""",
    "CREATE TABLE IF NOT EXISTS queue (id TEXT PRIMARY KEY, entry BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS revision (token TEXT NOT NULL)",
)
# A row that comes again brings its newer result, but never replaces a mark or a note.
_ADD = """INSERT INTO rows VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
    result = excluded.result,
    mark = CASE mark WHEN '' THEN excluded.mark ELSE mark END,
    note = joined_notes(note, excluded.note)"""
_FULL = "Split the table, or export this sheet and empty it."
_BETWEEN_NOTES = "; "


def is_key(text: str) -> bool:
    """Whether text has the form of the key by which a browser finds its sheet."""
    return re.fullmatch(r"[0-9a-f]{32}", text) is not None


def _folder() -> Path:
    return home() / "triage"


def _select(path: Path, query: str, *values: str, since: int = 2) -> list[Any]:
    """The answer to a query; nothing if the sheet is older than the format ``since``."""
    if not path.exists():
        return []
    address = f"{path.resolve().as_uri()}?mode=rw"
    with (
        parsing("the sheet", "Use another copy of it."),
        closing(sqlite3.connect(address, timeout=20, uri=True)) as db,
    ):
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise InputError("This sheet was saved by a newer dwarfscope. Upgrade to open it.")
        return db.execute(query, values).fetchall() if version >= since else []


def _rows(path: Path, clause: str = "ORDER BY rowid", *values: str) -> list[Row]:
    return [
        json.loads(result) | {"id": key, "mark": mark, "note": note}
        for key, result, mark, note in _select(path, f"SELECT * FROM rows {clause}", *values)
    ]


def _encoded(row: Row) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode(errors="surrogatepass")


def _joined_notes(old: str, new: str) -> str:
    """A row's notes, followed by those of ``new`` that it does not have yet."""
    if not (old and new):
        return old or new
    present = old.split(_BETWEEN_NOTES)
    added = [note for note in new.split(_BETWEEN_NOTES) if note not in present]
    return _BETWEEN_NOTES.join([old, *added])


def first_format_path(key: str) -> Path | None:
    """The rows of the JSON sheet that an address from release 0.1 names, if there is one."""
    path = _folder() / f"{key}-rows.json"
    return path if is_key(key) and path.exists() else None


def is_sheet(path: Path) -> bool:
    """Whether a file is named as a sheet is, in any format."""
    return path.name.endswith((".sqlite", "-rows.json"))


def read_sheet(path: Path) -> list[Row]:
    """The rows, marks and notes of a sheet's file, in any format. The file is left as it is."""
    with parsing("the sheet", "Use another copy of it."):
        if path.suffix != ".json":
            return _rows(path)
        beside = path.with_name(path.name.replace("-rows.json", "-marks.json"))
        marks = json.loads(beside.read_text()) if beside.exists() else {}
        return [row | marks.get(key, {}) for key, row in json.loads(path.read_text()).items()]


def distinct_id(row: Row, same_id: Row | None) -> str:
    """A row's id, given the sheet's row of that id.

    Results of format 1 have no checksum, and share an id if two files' names and sizes agree.
    """
    if same_id and "checksum" not in row and same_id.get("thumbnail") != row.get("thumbnail"):
        return "r" + digest(row["id"], row.get("thumbnail"))[:15]
    return str(row["id"])


class Worksheet:
    """The sheet of the logged-in ``user``, or else of the browser that holds ``key``.

    Nothing is kept in memory, and each change is one transaction, so tabs can share a sheet.
    Users' sheets are in a folder of their own, which no key can name.
    """

    def __init__(self, key: str = "", *, user: str = "") -> None:
        self.key = key if is_key(key) else secrets.token_hex(16)
        self.path = _folder() / f"{self.key}.sqlite"
        if user:
            readable = re.sub(r"[^A-Za-z0-9]", "_", user[:40])
            self.path = _folder() / "users" / f"{readable}-{digest(user)[:16]}" / "sheet.sqlite"

    @contextmanager
    def _changing(self, *, rows: bool = True) -> Iterator[sqlite3.Connection]:
        """One transaction, which upgrades an older file. ``rows`` is whether it changes them."""
        self.make_folder()
        self.revision()  # refuses a sheet of a newer format
        try:
            with closing(sqlite3.connect(self.path, timeout=20)) as db, db:
                db.create_function("joined_notes", 2, _joined_notes)
                db.execute("PRAGMA auto_vacuum = FULL")
                page = db.execute("PRAGMA page_size").fetchone()[0]
                db.execute(f"PRAGMA max_page_count = {MAX_BYTES // page}")
                db.execute("BEGIN IMMEDIATE")
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                if rows:
                    db.execute("DELETE FROM revision")
                    db.execute("INSERT INTO revision VALUES (?)", (secrets.token_hex(8),))
                yield db
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise InputError(
                    f"The disk is full, or the sheet would pass its limit of {MAX_BYTES // 10**6} "
                    f"MB. {_FULL}"
                ) from error
            raise InputError(f"The sheet could not be saved ({error}). Try again.") from error
        sheet_events.announce(self.path)

    def make_folder(self) -> None:
        """Create the folder of the sheet's file."""
        with writing(self.path.parent):
            self.path.parent.mkdir(parents=True, exist_ok=True)

    def _check_room(self) -> None:
        sheets = _folder().rglob("*.sqlite")
        if sum(path.stat().st_size for path in sheets if path.exists()) > MAX_TOTAL_BYTES:
            raise InputError(
                f"The server's sheets have reached their limit of {MAX_TOTAL_BYTES // 10**9} GB. "
                "Its owner can delete old ones."
            )

    def revision(self) -> str:
        """A token that changes whenever a row, a mark or a note does."""
        tokens = _select(self.path, "SELECT token FROM revision", since=3)
        return f"{self.path} {self.path.exists()} {tokens}"

    def table(self) -> list[Row]:
        """The rows with their marks and notes, in the order in which they came."""
        return read_sheet(self.path)

    def get(self, ids: Sequence[str]) -> dict[str, Row]:
        """Those of a few rows that the sheet has, by id."""
        clause = f"WHERE id IN ({', '.join('?' * len(ids))})"
        return {row["id"]: row for row in _rows(self.path, clause, *ids)}

    def add(self, rows: Iterable[Row], replacing: Mapping[str, str] | None = None) -> None:
        """Add rows, or replace those of the same id, and take them off the queue; all or none.

        ``replacing`` gives, by a new row's id, the old row whose place, mark and note it takes.
        """
        self._check_room()
        with self._changing() as db:
            for row in rows:
                key = row["id"]
                if old := (replacing or {}).get(key):
                    db.execute("UPDATE OR IGNORE rows SET id = ? WHERE id = ?", (key, old))
                db.execute("DELETE FROM queue WHERE id = ?", (key,))
                if "checksum" not in row:
                    same_id = db.execute("SELECT result FROM rows WHERE id = ?", (key,)).fetchone()
                    key = distinct_id(row, same_id and json.loads(same_id[0]))
                result = {k: v for k, v in row.items() if k not in ("id", "mark", "note")}
                db.execute(_ADD, (key, _encoded(result), row.get("mark", ""), row.get("note", "")))
            if db.execute("SELECT count(*) FROM rows").fetchone()[0] > MAX_ROWS:
                raise InputError(f"A sheet holds up to {MAX_ROWS:,} rows. {_FULL}")

    def mark(self, ids: Iterable[str], mark: str | None, note: str = "") -> None:
        """Set the mark of some rows, unless it is None, and add a note to the notes they have."""
        with self._changing() as db:
            for key in ids:
                old = db.execute("SELECT mark, note FROM rows WHERE id = ?", (key,)).fetchone()
                if old is None:
                    raise InputError("A ticked row has just been corrected or removed. Try again.")
                notes = _joined_notes(old[1], note)
                if notes != old[1] and len(notes) > MAX_NOTE:
                    raise InputError(
                        f"A row's notes hold up to {MAX_NOTE} characters in all. Shorten this one, "
                        "or clear the earlier ones."
                    )
                values = old[0] if mark is None else mark, notes, key
                db.execute("UPDATE rows SET mark = ?, note = ? WHERE id = ?", values)

    def clear_notes(self, seen: Mapping[str, str]) -> None:
        """Delete the notes of some rows, given by id as the user saw them; all or none."""
        with self._changing() as db:
            clear = "UPDATE rows SET note = '' WHERE id = ? AND note = ?"
            if db.executemany(clear, seen.items()).rowcount < len(seen):
                raise InputError("A note has just changed in another tab, so none was cleared.")

    def remove(self, ids: Iterable[str]) -> None:
        """Delete some rows."""
        with self._changing() as db:
            db.executemany("DELETE FROM rows WHERE id = ?", [(key,) for key in ids])

    def queued(self) -> list[Row]:
        """The spectra that were to be fitted and have no result yet, in order."""
        entries = _select(self.path, "SELECT entry FROM queue ORDER BY rowid", since=3)
        return [json.loads(entry) for (entry,) in entries]

    def change_queue(self, added: Sequence[Row] = (), removed: Sequence[str] = ()) -> None:
        """Take some ids off the queue, and add some entries to it."""
        if added:
            self._check_room()
        if added or removed:
            with self._changing(rows=False) as db:
                db.executemany("DELETE FROM queue WHERE id = ?", [(key,) for key in removed])
                entries = [(entry["id"], _encoded(entry)) for entry in added]
                db.executemany("INSERT OR REPLACE INTO queue VALUES (?, ?)", entries)
