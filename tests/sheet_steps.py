"""The Triage view driven without a browser, and random steps beside an account of its sheet."""

import asyncio
import csv
import io
import secrets
from dataclasses import dataclass, field

import panel_material_ui as pmui

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.triage.run import triage
from dwarfscope_app.page import Page
from dwarfscope_app.visitor.refinement import send_back
from dwarfscope_app.widgets.dropper import Dropper
from dwarfscope_app.widgets.ui import Html

QUICK = {"grid1": "diamondback", "grid2": "none", "grid3": "none", "methods": "rfr"}
SPECTRA = {f"{t}.fits.gz": dwarfscope.example(f"{t} standard").data for t in ("L3", "L5", "T2")}


async def settled():
    """Wait until the pages have done all that they were asked to."""
    while True:
        for _ in range(5):  # Panel takes a few turns of the loop to start a handler
            await asyncio.sleep(0)
        if not (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
            return
        await asyncio.wait(tasks)


def _in_sight(item):
    """A layout and everything that is visible inside it."""
    if item.visible and getattr(item, "open", True):
        yield item
        for child in getattr(item, "objects", ()):
            yield from _in_sight(child)


class Tab:
    """A page's Triage view, used through its controls. ``key`` is what its browser holds."""

    def __init__(self, page, key):
        self.page, self.state, self.key = page, page.state, key

    @classmethod
    async def opened(cls, key=None, *, owner=True, user=""):
        tab = cls(Page(QUICK, owner=owner, user=user), key or secrets.token_hex(16))
        await tab.show()
        return tab

    async def show(self):
        self.state.view = "Triage"
        self.view = self.page.views["Triage"]
        self.view.keeper.key = self.key
        await settled()

    def _all(self, kind):
        return [item for item in _in_sight(self.view.__panel__()) if isinstance(item, kind)]

    def control(self, label):
        kinds = pmui.Button, pmui.TextInput, pmui.FileDownload
        (control,) = (item for item in self._all(kinds) if item.label == label)
        return control

    @property
    def text(self):
        return " ".join([self.state.runner.message, *(pane.object for pane in self._all(Html))])

    @property
    def rows(self):
        """The rows in the table, by name."""
        return {row["name"]: row for row in self.view.sheet.frame.to_dict("records")}

    async def press(self, label):
        self.control(label).clicks += 1
        await settled()

    async def type(self, label, text, *, enter=True):
        self.control(label).value = text
        if enter:
            self.control(label).param.trigger("enter_pressed")
        await settled()

    async def open_path(self, path):
        await self.type("Or a path on this computer", str(path), enter=False)
        await self.press("Open")

    def send(self, files, *, arriving=None):
        """Send a drop as the browser does; of its files, only the first ``arriving``."""
        (dropper,) = self._all(Dropper)
        dropper._handle_msg({"coming": [[name, len(data)] for name, data in files.items()]})
        for name, data in list(files.items())[:arriving]:
            dropper._handle_msg({"name": name, "size": len(data), "start": 0, "data": data})

    async def drop(self, files):
        self.send(files)
        await settled()

    def tick(self, *names):
        self.view.sheet.table.selection = [list(self.rows).index(name) for name in names]

    async def export(self):
        return (await self.control("Export").callback()).getvalue()

    async def exported(self):
        rows = csv.DictReader(io.StringIO((await self.export()).decode()))
        return {row["name"]: row for row in rows}

    async def refine(self, name, age):
        """Open a row in Fit, give it an age, and put the fit back. Returns the fit's Teff."""
        self.tick(name)
        await self.press("Open in Fit")
        self.state.view = "Grids"  # which draws no plots
        self.state.form.age = age
        await self.state.run_fit()
        await send_back(self.state)
        await self.show()
        return dwarfscope.summarize(self.state.finished)["adopted"]["teff"]["median"]


@dataclass
class Expected:
    """What one row must have. ``teff`` is known once the row has been refined."""

    name: str
    parallax: float
    mark: str = ""
    notes: list[str] = field(default_factory=list)
    teff: float | None = None


class SheetSteps:
    """Random steps in two tabs of one browser. ``account`` holds each file's `Expected` row.

    One tab is the caller's page, given to `start` and, after each reload, to `use`. Only its view
    is changed. The other tab is this class's, and types the paths and makes the refinements.
    """

    STEPS = (
        *("mark_rows", "add_note", "add_note", "clear_notes", "rename_target", "correct_parallax"),
        *("reopen_table", "open_results", "open_folder", "drop_again", "drop_export"),
        *("refine_row", "refit_rows", "remove_row"),
    )

    def __init__(self, rng, folder):
        self.rng, self.folder, self.key, self.count = rng, folder, secrets.token_hex(16), 0
        self.listed = {file: (f"Object {file[:2]}", 90) for file in SPECTRA}  # the table's rows
        self.account = {}

    async def start(self, page):
        for file, data in SPECTRA.items():
            (self.folder / file).write_bytes(data)
        settings = dwarfscope.Settings(grids="diamondback")
        finish(triage(self.folder, self.folder / "out.csv", settings, workers=1))
        self.other = await Tab.opened(self.key)
        self.use(page)
        await self.reopen_table()

    def use(self, page):
        self.first = Tab(page, self.key)

    def close(self):
        self.other.page.close()

    async def _either_tab(self):
        tab = self.rng.choice([self.first, self.other])
        await tab.show()
        return tab

    def _tick_some(self, tab, most=2):
        rows = self.rng.sample(list(self.account.values()), self.rng.randint(1, most))
        tab.tick(*(row.name for row in rows))
        return rows

    def _new(self, word):
        self.count += 1
        return f"{word} {self.count}"

    async def mark_rows(self):
        tab = await self._either_tab()
        label = self.rng.choice(["Keep", "Reject", "Unmark"])
        for row in self._tick_some(tab):
            row.mark = "" if label == "Unmark" else label.lower()
        await tab.press(label)

    async def add_note(self):
        tab, note = await self._either_tab(), self._new("note")
        rows, enter = self._tick_some(tab), self.rng.random() < 0.5
        await tab.type("Note to add", note, enter=enter)
        if not enter:
            await tab.press("Keep")
        for row in rows:
            row.notes.append(note)
            row.mark = row.mark if enter else "keep"

    async def clear_notes(self):
        tab = await self._either_tab()
        rows = self._tick_some(tab)
        await tab.press("Clear notes…")
        if any(row.notes for row in rows):
            await tab.press("Delete")
        for row in rows:
            row.notes = []

    async def reopen_table(self):
        """Open the table of targets, and agree to replace refined rows whose parallax differs."""
        lines = [f"{file},{name},13.4,{plx}\n" for file, (name, plx) in self.listed.items()]
        (self.folder / "list.csv").write_text("".join(["file,name,Jmag,plx\n", *lines]))
        await self.other.open_path(self.folder / "list.csv")
        must_ask = False
        for file, (name, parallax) in self.listed.items():
            row = self.account.setdefault(file, Expected(name, parallax))
            if row.parallax != parallax:
                must_ask, row.teff = row.teff is not None, None
            row.name, row.parallax = name, parallax
        assert ("Replace 1 row" in self.other.text) == must_ask
        if must_ask:
            await self.other.press("Replace")

    async def rename_target(self):
        file = self.rng.choice(list(self.listed))
        self.listed[file] = self._new("Name"), self.listed[file][1]
        await self.reopen_table()

    async def correct_parallax(self):
        file = self.rng.choice(list(self.listed))
        self.listed[file] = self.listed[file][0], self.listed[file][1] + 1
        await self.reopen_table()

    async def open_results(self):
        await self.other.open_path(self.folder / "out.csv")

    async def open_folder(self):
        await self.other.open_path(self.folder)

    async def drop_again(self):
        await (await self._either_tab()).drop(SPECTRA)

    async def drop_export(self):
        tab = await self._either_tab()
        await tab.drop({"triage.csv": await tab.export()})

    async def refine_row(self):
        row = self.rng.choice(list(self.account.values()))
        row.teff = await self.other.refine(row.name, self.rng.choice(["0.1:0.2", "1:2"]))

    async def refit_rows(self):
        self._tick_some(self.other)
        await self.other.press("Refit")

    async def remove_row(self):
        """Remove a row, which the table then brings back without its mark, notes or refinement."""
        tab = await self._either_tab()
        (row,) = self._tick_some(tab, most=1)
        await tab.press("Remove…")
        await tab.press("Delete")
        self.account = {file: kept for file, kept in self.account.items() if kept is not row}
        await self.check()
        await self.reopen_table()

    async def check(self):
        """Every tab that is on Triage shows, and exports, the account's rows and no others."""
        await settled()
        tabs = [self.other]
        if self.first.state.view == "Triage":
            if not hasattr(self.first, "view"):  # a reloaded page, whose browser now sends its key
                await self.first.show()
            tabs.append(self.first)
        for tab in tabs:
            for rows in (tab.rows, await tab.exported()):
                assert sorted(rows) == sorted(row.name for row in self.account.values())
                for file, row in self.account.items():
                    shown = rows[row.name]
                    assert (shown["file"], float(shown["parallax_mas"])) == (file, row.parallax)
                    assert (shown["mark"], shown["note"]) == (row.mark, "; ".join(row.notes))
                    assert shown["message"].startswith("Refined") == (row.teff is not None)
                    assert row.teff is None or abs(float(shown["teff"]) - row.teff) < 0.01
