"""One visitor's triage table with its marks, kept on disk so that a reload loses nothing."""

import json
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from dwarfscope.errors import InputError
from dwarfscope.storage import atomic, home
from dwarfscope.triage.rows import Row

MAX_ROWS = 50_000
MAX_NOTE = 500


class Worksheet:
    """Rows by id. The token, which goes in the visitor's URL, is the only way to them."""

    def __init__(self, token: str = "") -> None:
        self.token = token if re.fullmatch(r"[0-9a-f]{32}", token) else secrets.token_hex(16)
        self.rows: dict[str, Row] = self._load("rows")
        self.marks: dict[str, dict[str, str]] = self._load("marks")

    def _path(self, part: str) -> Path:
        return home() / "triage" / f"{self.token}-{part}.json"

    def _load(self, part: str) -> dict[str, Row]:
        return json.loads(self._path(part).read_text()) if self._path(part).exists() else {}

    def _store(self, part: str) -> None:
        self._path(part).parent.mkdir(parents=True, exist_ok=True)
        with atomic(self._path(part)) as scratch:
            scratch.write_text(json.dumps(getattr(self, part)))

    def add(self, rows: Iterable[Row]) -> None:
        """Add rows, or replace those of the same id; marks that they bring are kept."""
        new = {row["id"]: dict(row) for row in rows}
        if len(self.rows.keys() | new.keys()) > MAX_ROWS:
            raise InputError(
                f"The page holds up to {MAX_ROWS:,} rows. Split the table, or start a new sheet."
            )
        for key, row in new.items():
            brought = {name: row.pop(name) for name in ("mark", "note") if name in row}
            if brought:
                self.marks[key] = brought | self.marks.get(key, {})
        self.rows |= new
        self._store("rows")
        self._store("marks")

    def mark(self, ids: Iterable[str], **values: str) -> None:
        """Set the ``mark`` or the ``note`` of some rows."""
        self.marks = self._load("marks")  # the same sheet may be open in another tab
        for key in ids:
            self.marks.setdefault(key, {}).update(
                {name: text[:MAX_NOTE] for name, text in values.items()}
            )
        self._store("marks")

    def table(self) -> list[Row]:
        """The rows with their marks."""
        return [
            {**row, "mark": "", "note": "", **self.marks.get(key, {})}
            for key, row in self.rows.items()
        ]
