"""Match incoming results and targets to a sheet's rows, and tell what a change would lose."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePosixPath

from dwarfscope.triage.refined import has_refined_result
from dwarfscope.triage.rows import COLUMNS, Row
from dwarfscope.triage.table import NUMBERS
from dwarfscope.triage.targets import Candidate, has_given_name, lacks_values

_RESULT = [name for name in COLUMNS if name not in ("id", "file", "name", "checksum")]


def file_name(row: Row) -> str:
    """The name of a row's file, without its folders."""
    return str(row.get("file", "")).rpartition("/")[2]


def _path(row: Row) -> PurePosixPath | None:
    return PurePosixPath(row["root"], row.get("file", "")) if row.get("root") else None


def by_content(row: Row) -> Hashable:
    """A key of the file's name and content; None if the content is not known."""
    return (file_name(row), row["checksum"]) if row.get("checksum") else None


def _by_id(row: Row) -> Hashable:
    return row["id"]


def _by_content_and_name(row: Row) -> Hashable:
    return (row["checksum"], row.get("name")) if row.get("checksum") and _is_named(row) else None


def _by_path_and_name(row: Row) -> Hashable:
    """A path alone is not enough, since a file that is overwritten may hold another object."""
    return (_path(row), row["name"]) if row.get("root") and _is_named(row) else None


def _by_path_without_result(row: Row) -> Hashable:
    return _path(row) if row.get("status") != "ok" else None


def _is_named(row: Row) -> bool:
    return bool(row.get("name")) and row["name"] != file_name(row)


def match(incoming: Sequence[Row], rows: Sequence[Row]) -> dict[str, Row]:
    """By the id of each incoming row, the sheet's row of the same target. None is used twice."""
    ways: list[tuple[Callable[[Row], Hashable], Callable[[Row], Hashable]]] = [
        (_by_id, _by_id),
        (_by_content_and_name, _by_content_and_name),
        (by_content, by_content),
        (_by_path_and_name, _by_path_and_name),
        (_path, _by_path_without_result),
    ]
    matches: dict[str, Row] = {}
    for key_of_new, key_of_old in ways:
        incoming = [row for row in incoming if row["id"] not in matches]
        taken = {row["id"] for row in matches.values()}
        free = defaultdict[Hashable, deque[Row]](deque)
        for row in rows if incoming else ():
            if row["id"] not in taken and (key := key_of_old(row)):
                free[key].append(row)
        for row in incoming if free else ():
            if candidates := free.get(key_of_new(row)):
                matches[row["id"]] = candidates.popleft()
    return matches


def _agree(new: Row, old: Row, columns: Sequence[str]) -> bool:
    """Whether some columns are equal, to the six digits that a results file holds."""
    for column in columns:
        a, b = new.get(column) or None, old.get(column) or None
        if a != b:
            are_numbers = isinstance(a, float | int) and isinstance(b, float | int)
            if not (are_numbers and math.isclose(a, b, rel_tol=1e-5)):  # type: ignore[arg-type]
                return False
    return True


def is_refined(row: Row) -> bool:
    """Whether a row has a result, or values typed for it, from the Fit view."""
    return "refined" in row or has_refined_result(row)


def adds_nothing(new: Row, old: Row) -> bool:
    """Whether an incoming result only repeats the sheet's."""
    same_name = new.get("name") == old.get("name") or not has_given_name(new)
    return same_name and _agree(new, old, _RESULT) and ("refined" in old or "refined" not in new)


def improves(new: Row, old: Row) -> bool:
    """Whether an incoming result has all that the sheet's row has, and something more."""
    if is_refined(old) or not _agree(new, old, [name for name in NUMBERS if name in old]):
        return False
    if new.get("name") != old.get("name") and has_given_name(old):
        return False
    if old.get("status") != "ok":
        return True
    gains_name = has_given_name(new) and not has_given_name(old)
    return new.get("status") == "ok" and (gains_name or lacks_values(old, new) or is_refined(new))


def only_renames(target: Candidate, old: Row) -> bool:
    """Whether a table's row differs in nothing but its name from the one that gave ``old``."""
    names = old.get("name", ""), file_name(old)
    return target.is_named and old["id"] in map(target.id_under, names)


def would_lose(target: Candidate, old: Row) -> bool:
    """Whether fitting a table's row in place of ``old`` would lose a refinement, value or name."""
    loses_values = not target.options and lacks_values(target.values, old)
    return is_refined(old) or loses_values or (has_given_name(old) and not target.is_named)
