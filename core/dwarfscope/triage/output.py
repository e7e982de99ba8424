"""The table of results: how it is written as rows arrive, and read back."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dwarfscope._util.errors import InputError
from dwarfscope._util.storage import check_replaceable, digest, writing
from dwarfscope._util.textsafe import from_cell, to_cell
from dwarfscope.readers.records import read_records
from dwarfscope.triage.rows import COLUMNS, TEXT, Row
from dwarfscope.triage.table import MAX_TARGETS

_FIRST_COLUMNS = ",".join(COLUMNS[:7]).encode()


def _cell(value: object) -> str:
    if isinstance(value, str):
        return to_cell(value)
    return f"{value:.6g}" if isinstance(value, float | int) and math.isfinite(value) else ""


def to_csv(rows: Iterable[Row], columns: Sequence[str] = COLUMNS, *, header: bool = True) -> str:
    """Rows as CSV, one line each."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(columns)
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def read_rows(data: bytes, max_rows: int = MAX_TARGETS) -> list[Row]:
    """The rows of a table of results, even after a spreadsheet has saved it."""
    table = read_records(
        data,
        lambda keys: {"file", "status"} <= set(keys),
        "the columns file and status",
        max_rows=max_rows,
        comments=False,
    )
    known = {name.lower(): i for i, name in enumerate(table.names)}
    known = {name: known[name] for name in (*COLUMNS, "mark", "note") if name in known}
    rows = []
    for record in table.rows:
        try:
            if record.fault:
                raise InputError(record.fault)
            cells = {
                name: from_cell(record.cells[i]) if name in TEXT else table.number(record, i)
                for name, i in known.items()
                if record.cells[i]
            }
        except InputError as error:
            raise InputError(f"Line {record.line}: {error}") from None
        row = {name: value for name, value in cells.items() if value is not None}
        rows.append({"id": "r" + digest(record.line, row.get("file"))[:15], **row})
    return rows


def record_path(output: Path) -> Path:
    """The file beside the output that says how it was made."""
    return output.with_name(output.name + ".json")


def _is_as_written(path: Path) -> bool:
    """Whether a file is a result with no column of the user's, such as marks or notes."""
    with path.open("rb") as file:
        header = file.readline(10_000).rstrip(b"\r\n")
    return header.startswith(_FIRST_COLUMNS) and set(header.decode().split(",")) <= set(COLUMNS)


def _is_record(path: Path) -> bool:
    return {"settings", "grids", "version"} <= set(json.loads(path.read_bytes()))


def check_output(output: Path) -> None:
    """Refuse an output that would take the place of anything but an earlier result."""
    check_replaceable(
        output,
        _is_as_written,
        "a triage result as dwarfscope wrote it, so not even --overwrite replaces it",
    )
    check_replaceable(record_path(output), _is_record, "the record of a triage run")


@contextmanager
def exclusive(output: Path) -> Iterator[None]:
    """Keep a second run off the same output."""
    path = output.with_name(f".{output.name}.lock")
    with writing(output):
        try:
            lock = FileLock(path, timeout=0, thread_local=False).acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing {output}. Wait for it, or give another output."
            ) from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps an open file, and removes it on release
                path.unlink(missing_ok=True)


def append(output: Path, rows: Sequence[Row]) -> None:
    """Add rows, and see that they reach the disk."""
    with writing(output), output.open("a", encoding="utf-8", newline="") as file:
        file.write(to_csv(rows, header=False))
        file.flush()
        os.fsync(file.fileno())
