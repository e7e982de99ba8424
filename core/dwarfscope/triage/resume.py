"""Decide which rows of an earlier run stay in its results file, and which are fitted again."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.storage import atomic
from dwarfscope._util.textsafe import from_cell, to_cell
from dwarfscope.triage.output import record_path, to_csv
from dwarfscope.triage.rows import COLUMNS, Row
from dwarfscope.triage.targets import Candidate, checksum_of, has_given_name, lacks_values

_OTHER = "Give another output file, or --overwrite to replace it."


@dataclass
class Earlier:
    """What an earlier run left in the results file."""

    text: str = to_csv([])  # the header and the rows that stay
    done: set[str] = field(default_factory=set)  # ids of the targets that are not to be fitted
    failed: int = 0  # rows that stay and had failed
    notes: list[str] = field(default_factory=list)


def _read_record(output: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(record_path(output).read_text()))
    except (OSError, ValueError):
        return {}


def _write_record(output: Path, record: dict[str, Any]) -> None:
    with atomic(record_path(output)) as scratch:
        scratch.write_text(json.dumps(record, indent=1))


def _check_resumable(output: Path, before: dict[str, Any], record: dict[str, Any]) -> None:
    if not before:
        raise InputError(f"{output} exists and is not a triage run that can be resumed. {_OTHER}")
    if before.get("version") != record["version"]:
        raise InputError(f"{output} was made by another version of dwarfscope. {_OTHER}")
    if changed := [key for key in ("settings", "grids") if before.get(key) != record[key]]:
        raise InputError(f"{output} was made with other {' and '.join(changed)}. {_OTHER}")


def _whole_lines(output: Path, targets: Sequence[Candidate]) -> str:
    """The file's text, without a last row that a crash cut short."""
    header = ",".join(COLUMNS)
    text, end, last = output.read_bytes().decode(errors="surrogateescape").rpartition("\n")
    text = text + end or header + "\n"
    if not text.startswith(header + "\n"):
        raise InputError(f"The columns of {output} have been edited. Give another output file.")
    if not (end and last):
        return text
    cells = next(csv.reader([last]))
    is_whole = any(target.id == cells[-1] for target in targets)
    is_ours = any(to_cell(target.file).startswith(cells[0]) for target in targets)
    return text if is_ours and not is_whole else f"{text}{last}\n"


def _would_lose(row: Row, target: Candidate, lookup: bool) -> bool:
    """Whether fitting a target would give less than the row of the same file has."""
    if row.get("status") != "ok":
        return False
    if target.refusal or not target.checksum:
        return True
    if row.get("id") == replace(target, checksum=row.get("checksum", "")).id_under(target.name):
        return False  # only the file's content has changed
    if has_given_name(row) and not target.is_named:
        return True
    return not (lookup or target.options) and lacks_values(target.values, row)


def _some(rows: Sequence[Row]) -> str:
    return clipped(", ".join(row["file"] for row in rows[:100]), 200)


def _sort_rows(
    output: Path, targets: Sequence[Candidate], *, lookup: bool, is_edited: bool, has_moved: bool
) -> Earlier:
    """What stays of the results file. ``has_moved`` is whether the input is in another folder."""
    earlier = Earlier(_whole_lines(output, targets))
    lines = list(csv.reader(io.StringIO(earlier.text, newline="")))
    rows = [
        {name: from_cell(cell) for name, cell in zip(COLUMNS, cells, strict=False) if cell}
        for cells in lines
    ]
    earlier.done = {target.id for target in targets} & {row.get("id") for row in rows}
    unfitted = defaultdict[str, list[Candidate]](list)
    for target in targets:
        if target.id not in earlier.done:
            unfitted[target.file].append(target)
    staying, absent, outdated = [], [], []
    for cells, row in zip(lines, rows, strict=True):
        is_result = row.get("status") in ("ok", "failed") and "file" in row
        if is_result and row.get("id") not in earlier.done:
            if has_moved and row["status"] == "ok":
                raise InputError(
                    f"{output} was made from another folder, and its row for {row['file']} does "
                    f"not match this input. {_OTHER}"
                )
            successor = unfitted[row["file"]].pop(0) if unfitted[row["file"]] else None
            if successor is None and (is_edited or row["status"] == "ok"):
                absent.append(row)
            elif successor and (is_edited or _would_lose(row, successor, lookup)):
                outdated.append(row)
                earlier.done.add(successor.id)
            else:
                continue
        staying.append(cells)
        earlier.failed += row.get("status") == "failed"
    if len(staying) < len(lines):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(staying)
        earlier.text = text.getvalue()
    if absent:
        earlier.notes.append(f"Kept the rows of files no longer in the input: {_some(absent)}.")
    if outdated:
        reason = (
            f"{output} has been edited"
            if is_edited
            else "the input now lacks the file, or a name or value that the row has"
        )
        earlier.notes.append(
            f"These rows are out of date, but were kept because {reason}: {_some(outdated)}. "
            "To fit them again, give another output file."
        )
    return earlier


@contextmanager
def resumed(
    output: Path, record: dict[str, Any], targets: Sequence[Candidate], overwrite: bool
) -> Iterator[Earlier]:
    """Make the results file ready for more rows, and yield what it has already.

    On leaving, the file's checksum goes into its record, so that the next run can tell whether
    the user has edited it. No row of an edited file is ever replaced.
    """
    before, earlier, is_edited = _read_record(output), Earlier(), False
    if output.exists() and output.stat().st_size:
        is_edited = before.get("checksum") not in (None, checksum_of(output.read_bytes()))
        if overwrite and is_edited:
            raise InputError(
                f"{output} has been edited since dwarfscope wrote it, so not even --overwrite "
                "replaces it. Choose another name, or delete it."
            )
        if not overwrite:
            _check_resumable(output, before, record)
            earlier = _sort_rows(
                output,
                targets,
                lookup=bool(record["settings"].get("lookup")),
                is_edited=is_edited,
                has_moved=before.get("root") != record["root"],
            )
    if is_edited:
        record = record | {"checksum": before["checksum"]}
    # The table is emptied before the record changes, so old rows never stand under new settings.
    with atomic(output) as scratch:
        scratch.write_bytes(earlier.text.encode(errors="surrogateescape"))
    _write_record(output, record)
    try:
        yield earlier
    finally:
        if not is_edited:
            with suppress(InputError, OSError):  # a full disk has been reported already
                _write_record(output, record | {"checksum": checksum_of(output.read_bytes())})
