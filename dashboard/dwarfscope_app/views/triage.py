"""Many spectra in a sortable table, linked to a Teff-type plot."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import panel_material_ui as pmui

from dwarfscope.spectra.table import MAX_BYTES
from dwarfscope.triage import output
from dwarfscope.triage.rows import Row
from dwarfscope_app.views.base import View
from dwarfscope_app.visitor.form import DEFAULTS, FIELDS
from dwarfscope_app.visitor.listing import EXPORTED, FILTERS, listed
from dwarfscope_app.visitor.refinement import open_row
from dwarfscope_app.visitor.sheet_events import Subscription
from dwarfscope_app.visitor.triage_desk import Desk
from dwarfscope_app.visitor.triage_report import counted
from dwarfscope_app.visitor.worksheet import Worksheet
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.batches import MASKS, Batches
from dwarfscope_app.widgets.dropper import Dropper
from dwarfscope_app.widgets.keeper import Keeper
from dwarfscope_app.widgets.note_field import NoteField
from dwarfscope_app.widgets.notice import Notice
from dwarfscope_app.widgets.sheet_cells import Drawn, drawn, searched
from dwarfscope_app.widgets.sheet_table import LateRows, SheetTable

_TEXT = ui.FIELD | {"margin": (8, 4, 4, 4)}
_GUEST = "guest"  # Panel's name for everyone who has not logged in, where logins are optional


class _Contents(NamedTuple):
    """The sheet's rows, and those that a filter and a search leave to be shown."""

    rows: list[Row]
    choice: tuple[str, str]
    shown: Drawn


class TriageView(View):
    """Dropped spectra are fitted as they arrive; a table of results opens as it is."""

    title = "Triage"

    def build(self) -> Sequence[Any]:
        state = self.state
        self._user = "" if state.user == _GUEST else state.user
        self.desk, self.sheet = Desk(state.allowance, self._user), SheetTable(self._open_row)
        self.batches = Batches(state, self.desk, self._reload)
        self.keeper = Keeper(offered=self.desk.sheet.key, width=0, height=0, margin=0)
        self.keeper.param.watch(self._open_sheet, "key")
        self.rows: dict[str, Row] = {}
        self._contents: _Contents | None = None  # as last read
        self._on_screen: _Contents | None = None
        self.shown = self.choice(ui.select("Show", {n: n for n in FILTERS}, width=160), "rows")
        self.search, self.note = pmui.TextInput(label="Search", **_TEXT), NoteField(**_TEXT)
        for widget in (self.shown, self.search):
            widget.param.watch(self._reload, "value")
        self.note.widget.param.watch(self._add_note, "enter_pressed")
        fields = ui.row(self.shown, self.search, self.note.widget)
        self.actions = ui.column(fields, self._buttons())
        self.count, self.masks = ui.Html(css_classes=["count"]), ui.Html()
        self.confirm = ui.Confirm("Their marks and notes go too. Export them first to keep them.")
        self.confirm_notes = ui.Confirm("The rows and their marks stay.")
        self.earlier = Notice({"Hide": lambda event: self.earlier.show("")})
        state.form.param.watch(self._show_masks, list(MASKS))
        self._show_masks()
        drop = Dropper(
            "triage",
            self.batches.receive,
            state,
            announce=self.batches.expect,
            prompt="Drop many spectra, or a result of dwarfscope triage",
            limit=MAX_BYTES,
            multiple=True,
            height=40,
        )
        top = ui.wrapped(ui.share(340, drop), self.keeper, LateRows(width=0, height=0, margin=0))
        if state.owner:
            path = pmui.TextInput(label="Or a path on this computer", **ui.FIELD)
            path.param.watch(self._enter_path, "enter_pressed")
            opening = self.job_button("Open", partial(self._open_path, path))
            top.append(ui.share(320, ui.row(path, opening)))
        notices = self.earlier, self.batches.interrupted, self.batches.question
        return [top, self.masks, *notices, self.confirm, self.confirm_notes]

    def _buttons(self) -> Any:
        actions: dict[str, Callable[[Any], Any]] = {
            "Tick all": lambda event: self.sheet.tick(True),
            "Untick": lambda event: self.sheet.tick(False),
            "Keep": partial(self._mark, "keep"),
            "Reject": partial(self._mark, "reject"),
            "Unmark": partial(self._mark, ""),
            "Clear notes…": self._ask_to_clear_notes,
            "Open in Fit": self._open_ticked,
            "Refit": self._refit,
            "Remove…": self._ask_to_remove,
        }
        look: dict[str, Any] = {"size": "small", "margin": 3, "variant": "outlined"}
        look["sx"] = {"minWidth": 0, "px": "7px"}  # so that they fit on one line at 1024 pixels
        export = pmui.FileDownload(
            label="Export", filename="triage.csv", callback=self._export, color="primary", **look
        )
        return ui.wrapped(*(ui.button(text, act, **look) for text, act in actions.items()), export)

    def _show_masks(self, *events: object) -> None:
        form = self.state.form
        said = [
            f"{FIELDS[n].label}: {getattr(form, n)}"
            for n in MASKS
            if getattr(form, n) != DEFAULTS[n]
        ]
        self.masks.show(ui.tag("p", f"New rows get the sidebar's {'; '.join(said)}", style="small"))
        self.masks.visible = bool(said)

    def refresh(self) -> None:
        """Another tab, or the Fit view, may have changed the sheet."""
        super().refresh()
        self._reload()

    def draw(self) -> Sequence[Any]:
        """What stands here until the sheet has been read, and while it is empty."""
        self._on_screen = None
        prompt = (
            "Drop spectra here. Each gets a row with its type, temperature, best grid and oddity."
        )
        return [ui.empty(prompt), ui.Html(ui.why("triage"))]

    async def _open_sheet(self, event: Any) -> None:
        """The browser has sent the key of its sheet, which is used only without a login."""
        if not self._user:
            self.desk.sheet = Worksheet(event.new)
        self._subscription = Subscription(self.desk.sheet.path, self._reload)
        self._reload()
        if self._user:
            await self.batches.start(self.desk.take_handed_over)
            await self.attempt(self._mention_earlier(Worksheet(event.new)))
        if old := self.state.old_sheet:
            await self.batches.start(partial(self.desk.take_path, old))

    async def _mention_earlier(self, of_browser: Worksheet) -> None:
        """Tell a logged-in user of this browser's sheet, but not what is on it."""
        if await self.state.runner.call(of_browser.table):
            await self.state.runner.call(self.desk.sheet.make_folder)
            folder = self.desk.sheet.path.parent.name
            self.earlier.show(
                "This browser has a sheet that belongs to no login. It is not shown, since it may "
                "be someone else's. If it is yours, ask the server's owner to move "
                f"triage/{of_browser.path.name} into triage/users/{folder}/, and reload."
            )

    def _read(self, choice: tuple[str, str]) -> _Contents:
        """Read the sheet, off the event loop. Its cells are made again only if it has changed."""
        rows, last = self.desk.rows(), self._contents
        if last is None or last.rows is not rows or last.choice != choice:
            shown = drawn(searched(listed(rows, choice[0]), choice[1]))
            self._contents = last = _Contents(rows, choice, shown)
        return last

    def _reload(self, *events: object) -> None:
        if self.in_sight:
            self.compute("rows", partial(self._read, self._choice), self._show)
            self.compute(
                "unfinished", self.batches.describe_unfinished, self.batches.show_unfinished
            )

    @property
    def _choice(self) -> tuple[str, str]:
        return self.shown.value, self.search.value

    def _show(self, contents: _Contents) -> None:
        if contents is self._on_screen:
            return
        rows = contents.rows
        self.rows = {row["id"]: row for row in rows}
        if not rows:
            if self._on_screen:
                self.sheet.show(contents.shown)
                self.content.objects = list(self.draw())
            return
        if not self._on_screen:
            below = [self.count, ui.Html(ui.why("triage")), self.sheet.plot()]
            self.content.objects = [self.actions, self.sheet.table, *below]
        self._on_screen = contents
        self.sheet.show(contents.shown)
        failed = sum(row.get("status") != "ok" for row in rows)
        failures = f"; {failed:,} failed" if failed else ""
        keeper = f"The login {self._user}" if self._user else "This browser"
        self.count.show(
            f"{len(contents.shown.frame):,} of {len(rows):,} rows{failures}. A name opens in Fit. "
            f"{keeper} keeps the rows and marks; a link to this page does not share them."
        )

    async def _change(self, function: Callable[..., None], *arguments: Any) -> bool:
        """Change the sheet off the event loop, and show it; False if that was refused."""
        is_done = await self.attempt(self.state.runner.call(function, *arguments))
        self._reload()
        return is_done

    async def _enter_path(self, event: Any) -> None:
        event.obj.value = event.obj.value_input  # the browser reports Enter before the value
        await self._open_path(event.obj, event)

    async def _open_path(self, field: Any, event: object) -> None:
        if self.state.owner and (text := field.value.strip()):
            await self.batches.start(lambda: self.desk.take_path(Path(text).expanduser()))
        else:
            self.state.refuse("Type the path of a folder, a spectrum, a table or a result.")

    def _ticked(self) -> list[str]:
        if not (ids := self.sheet.ticked):
            self.state.refuse("Tick some rows first, or select them in the plot.")
        elif self.state.runner.failed:
            self.state.runner.say("")
        return ids

    async def _add_note(self, event: object) -> None:
        if not (note := self.note.text):
            return
        ids = self.sheet.ticked
        if ids and await self._change(self.desk.sheet.mark, ids, None, note):
            await self.note.saved(note)
            self.state.runner.say(f"Added the note to {counted(len(ids))}.")
            return
        self.note.refused = note
        if not ids:
            self.state.refuse("The note is not saved. Tick its rows, then press Enter in it again.")

    async def _mark(self, mark: str, event: object) -> None:
        ids = self._ticked()
        note = "" if self.note.text == self.note.refused else self.note.text
        if ids and await self._change(self.desk.sheet.mark, ids, mark, note):
            self.sheet.tick(False)
            if note:
                await self.note.saved(note)

    def _ask_to_clear_notes(self, event: object) -> None:
        ids = self._ticked()
        if notes := {key: self.rows[key]["note"] for key in ids if self.rows[key]["note"]}:
            clear = partial(self._change, self.desk.sheet.clear_notes, notes)
            self.confirm_notes.ask(f"Delete the notes of {counted(len(notes))}?", clear)
        elif ids:
            self.state.runner.say("The ticked rows have no notes.")

    async def _refit(self, event: object) -> None:
        if rows := [self.rows[key] for key in self._ticked()]:
            owner = self.state.owner
            await self.batches.start(partial(self.desk.take_again, rows, may_read_disk=owner))

    def _ask_to_remove(self, event: object) -> None:
        if ids := self._ticked():
            remove = partial(self._change, self.desk.sheet.remove, ids)
            self.confirm.ask(f"Delete {counted(len(ids))}?", remove)

    async def _export(self) -> io.BytesIO:
        contents = await self.state.runner.call(self._read, self._choice)
        with self.drawing():
            self._show(contents)
        frame = self.sheet.in_order()

        def write() -> io.BytesIO:
            return io.BytesIO(output.to_csv(frame.to_dict("records"), EXPORTED).encode())

        return await self.state.runner.call(write)

    async def _open_ticked(self, event: object) -> None:
        if ids := self._ticked():
            await self._open_row(ids[0])

    async def _open_row(self, key: str) -> None:
        await self.attempt(open_row(self.state, self.desk, self.rows[key]))
