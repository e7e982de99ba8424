"""From a row of triage into Fit, and back with the result."""

from functools import partial
from pathlib import Path

from dwarfscope._util.errors import InputError
from dwarfscope.report.results import settings_of
from dwarfscope.triage.refined import refined
from dwarfscope.triage.rows import Row
from dwarfscope.triage.table import NUMBERS
from dwarfscope.triage.targets import options_of
from dwarfscope_app.visitor.form import OF_THE_OBJECT, fields_of, spelled
from dwarfscope_app.visitor.matching import by_content
from dwarfscope_app.visitor.source import Source
from dwarfscope_app.visitor.state import State
from dwarfscope_app.visitor.triage_desk import Desk
from dwarfscope_app.visitor.worksheet import Worksheet

_INPUTS = ("checksum", "refined", *NUMBERS)


async def open_row(state: State, desk: Desk, row: Row) -> None:
    """Load a row's spectrum with its numbers, or as it was last refined; or an InputError."""
    before = row.get("refined") or {"fields": fields_of(options_of(row)), "reading": {}}
    data = await state.runner.call(partial(desk.file_of, row, may_read_disk=state.owner))
    source = Source(Path(row.get("file", "")).name, data, before["reading"])
    if await state.read(source, row=(desk.sheet, row), **before["fields"]):
        state.view = "Fit"
    elif state.unread:  # the Data view is where its reading can be corrected
        state.view = "Data"


def _present(sheet: Worksheet, row: Row) -> Row:
    """A row as the sheet has it now, even if a corrected table has given it another id."""
    if same_id := sheet.get([row["id"]]):
        return same_id[row["id"]]
    same_file = [other for other in sheet.table() if by_content(other) == by_content(row)]
    if len(same_file) != 1 or not row.get("checksum"):
        raise InputError("Its row has since been corrected or removed. Open it from Triage again.")
    return same_file[0]


async def send_back(state: State) -> None:
    """Put the finished fit in the row that the object was opened from; or an InputError."""
    (sheet, row), fit, sources = state.row, state.finished, state.finished_from[0]
    fields = {k: v for k, v in spelled(settings_of(fit)).items() if k in OF_THE_OBJECT}
    how = {"refined": {"fields": fields, "reading": sources[0].options}}
    if state.stale:
        raise InputError("The inputs have changed since this fit. Press Fit first.")

    present = await state.runner.call(_present, sheet, row)
    is_changed = any(present.get(name) != row.get(name) for name in _INPUTS)
    if not is_changed:
        await state.runner.call(sheet.add, [refined(present, fit) | how])
        present = await state.runner.call(_present, sheet, present)
    if state.row and state.row[1] is row:  # no other object has been loaded meanwhile
        state.row = sheet, present
    if is_changed:
        raise InputError(
            "This row has been refined or given other values since you opened it. Press the "
            "button again to replace those with this fit."
        )
    state.runner.say(f"The triage row of {present.get('name', '')} now has this fit.")
