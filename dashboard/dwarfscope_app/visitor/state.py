"""What one visitor has loaded, chosen and computed."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import param
import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope.fitting import results, synthetic
from dwarfscope.fitting.fitfile import load_fit
from dwarfscope.fitting.pipeline import Update, fit_steps
from dwarfscope.fitting.prepare import check_spectra
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.spelling import AUTOMATIC
from dwarfscope.spectra.examples import example
from dwarfscope_app.visitor.allowance import Allowance, Share
from dwarfscope_app.visitor.form import DEFAULTS, Form, fields_of, spelled
from dwarfscope_app.visitor.jobs import Runner, is_crowded
from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.visitor.source import Source

FIRST_EXAMPLE = "Gliese 584C"
OWN_DATA, NO_SPECTRUM, MYSTERY = "own", "none", "mystery"
CHOICES_OF_THE_OBJECT = ("point", "pins", "overlay")
_HDF5 = b"\x89HDF"
_MAX_FIT_BYTES = 200_000_000  # unpacked; a fit of the most points allowed takes under half of this

Inputs = tuple[list[Source], Settings | None]


class Mystery(NamedTuple):
    """What makes a mystery object, and the parameters that are to be guessed."""

    grid: str
    snr: int
    seed: int
    truth: Mapping[str, float | str]


def _spectra_of(sources: list[Source]) -> list[xr.Dataset]:
    return [source.spectrum for source in sources if source.spectrum is not None]


def _as_fitted(fit: xr.DataTree) -> Settings:
    """A fit's settings, with the grids that its default seats held."""
    settings = results.settings_of(fit)
    if settings.grids and AUTOMATIC not in settings.grids:
        return settings
    return replace(settings, grids=results.grids_of(fit))


class State(param.Parameterized):
    """Views read this and call its methods; they hold no science."""

    form = param.ClassSelector(class_=Form)
    runner = param.ClassSelector(class_=Runner)
    view = param.String("Fit")
    dark = param.Boolean(False)
    filters = param.Dict({})
    faults = param.Dict({}, doc="What is wrong with the form, by field.")
    stale = param.Boolean(False)
    coverages = param.Dict({}, doc="Results of `calibrate`, by grid, method and recipe.")
    cards = param.Dict({}, doc="Results of `report_card`, by grid.")
    library_version = param.Integer(0)
    choices = param.Dict({}, doc="What the views' own controls are set to, for the address.")

    # The object's record. `replace_object` puts all of it back to these defaults.
    example = param.String(NO_SPECTRUM, doc="An example's name, or where else the data are from.")
    sources = param.List([])
    given = param.Dict({}, doc="The fields that came with the object.")
    notes = param.Parameter((), doc="On its tables of photometry.")
    found = param.Dict({}, doc="What a lookup matched.")
    lesson = param.String("")
    mystery = param.Parameter(None)
    row = param.Parameter(None, doc="The sheet and the row of triage that it was opened from.")
    finished = param.Parameter(None, doc="Its last whole fit; only that is saved.")
    finished_from = param.Parameter(([], None), doc="The `Inputs` of that fit.")
    RECORD = (
        *("example", "sources", "given", "notes", "found", "lesson", "mystery", "row"),
        *("finished", "finished_from"),
    )
    # What is under way for it, which a reload does not keep.
    fit = param.Parameter(None, doc="What the views show: while a fit runs, its stages.")
    live = param.Parameter(None, doc="The `Update` of the method that is running.")
    unread = param.Parameter(None, doc="A file that was refused, and whether it was to be added.")
    misread = param.String("", doc="Why the last reading of a file failed.")

    def __init__(self, *, owner: bool = False, user: str = "") -> None:
        super().__init__(form=Form(), runner=Runner())
        self.user = user  # who has logged in; empty on a server without logins
        self.owner, self.allowance = owner, Allowance()
        self.old_sheet: Path | None = None  # that an address from release 0.1 names
        self.turns = 0  # to another object; work that began before one is not the new object's
        self._share: Share | None = None  # of a record that came whole
        self._running: Inputs | None = None  # of this object's fit, while one runs
        self.form.param.watch(self._check_form, list(DEFAULTS))

    @property
    def spectra(self) -> list[xr.Dataset]:
        """The loaded spectra."""
        return _spectra_of(self.sources)

    @property
    def is_own(self) -> bool:
        """Whether the data are the visitor's own files or photometry, which no link carries."""
        return self.example == OWN_DATA or (
            self.example == NO_SPECTRUM and bool(self.form.photometry)
        )

    def settings(self) -> Settings:
        """The settings as they are typed now, or an InputError."""
        return replace(self.form.settings(self.filters, self.notes), found=self.found)

    def refuse(self, error: object) -> None:
        """Say why something could not be done."""
        self.runner.say(str(error), failed=True)

    @param.depends("filters", watch=True)
    def _check_form(self, *events: object) -> None:
        if self.runner.failed:  # a refusal is of what was typed then
            self.runner.say("")
        self.faults = self.form.faults(self.filters)
        self._check_stale()

    @param.depends("sources", watch=True)
    def _check_stale(self) -> None:
        inputs = self.finished_from if self.fit is self.finished else self._running
        self.stale = self.fit is not None and (
            bool(self.faults) or inputs != (self.sources, self.settings())
        )

    def close(self) -> None:
        """The tab has gone."""
        self.runner.close()
        self.allowance.close()

    def replace_object(
        self, fields: Mapping[str, Any], share: Share | None = None, **record: Any
    ) -> str:
        """Turn to another object, which has these fields and this record, and nothing of the last.

        Returns a sentence on what was cleared, or nothing.
        """
        if self._running:
            self.runner.cancel()
        self.turns, self._running, self._share = self.turns + 1, None, share
        names = *self.RECORD, "live", "unread", "misread"
        record = {name: copy(self.param[name].default) for name in names} | record
        choices = {k: v for k, v in self.choices.items() if k not in CHOICES_OF_THE_OBJECT}
        with param.parameterized.batch_call_watchers(self):
            self.param.update(record, fit=record["finished"], given=dict(fields), choices=choices)
            cleared = ", ".join(self.form.turn(fields))
        self._check_stale()
        return f" A new object starts afresh, so these were cleared: {cleared}." if cleared else ""

    def load_example(self, name: str) -> None:
        """Load a bundled spectrum with its magnitude and age; ``none`` empties the page."""
        self._load(name, {})

    def load_lesson(self, key: str) -> None:
        """Load a lesson's object, with its settings in place of the visitor's, and its view."""
        lesson = LESSONS[key]
        self._load(lesson.example, DEFAULTS | lesson.fields, lesson=key)
        self.param.update(choices=self.choices | lesson.choices, view=lesson.view)

    def _load(self, name: str, fields: Mapping[str, Any], **record: Any) -> None:
        if name == NO_SPECTRUM:
            self.replace_object(fields, **record)
            return
        sources, own = [Source(name, is_example=True).read()], fields_of(example(name).options)
        self.replace_object({**fields, **own}, sources=sources, example=name, **record)

    async def load_mystery(self, grid: str, snr: int, seed: int) -> bool:
        """Load a simulated object, and seat its grid; False if that was refused."""
        try:
            spectrum, truth = await self.runner.call(synthetic.mystery, grid, snr, seed)
        except InputError as error:
            self.refuse(error)
            return False
        sources = [Source(spectrum.attrs["name"], spectrum=spectrum)]
        mystery = Mystery(grid, snr, seed, truth)
        self.replace_object({"grid1": grid}, sources=sources, example=MYSTERY, mystery=mystery)
        self.choices = self.choices | {"explored": grid}
        self.runner.say("A mystery object is loaded. Press Fit to reveal it.")
        return True

    def remove(self, gone: Source) -> None:
        """Drop one file. The object's values came with its first, and go with it."""
        kept = [source for source in self.sources if source is not gone]
        if len(kept) == len(self.sources) or (kept and gone is not self.sources[0]):
            self.param.update(sources=kept, unread=None, misread="")
        else:
            cleared = self.replace_object(
                {}, sources=kept, example=OWN_DATA if kept else NO_SPECTRUM
            )
            self.runner.say(f"Removed {gone.name}.{cleared}")

    async def upload(self, name: str, data: bytes, *, add: bool = False) -> None:
        """Take a dropped file: a spectrum, or a saved fit."""
        if data.startswith(_HDF5) and not add:
            await self._open_fit(name, data)
        else:
            await self.read(Source(name, data), add=add)

    def _counted(self, source: Source) -> Source:
        return replace(source, share=self.allowance.take(source.size))

    async def read(
        self, source: Source, *, add: bool = False, instead_of: Source | None = None, **fields: Any
    ) -> bool:
        """Read a source, and only if that works put it in its place."""
        turns = self.turns
        try:
            source = self._counted(await self.runner.call(source.read))
        except InputError as error:
            if instead_of is None and turns == self.turns:
                with suppress(InputError):  # then it has to be dropped again
                    self.unread = self._counted(replace(source, spectrum=None)), add
            self.misread = str(error)
            self.refuse(f"{source.name}: {error}")
            return False
        said = f"Read {source.name}."
        if instead_of is not None:
            sources = [source if old is instead_of else old for old in self.sources]
            self.param.update(sources=sources, misread="")
        elif add:
            try:
                self._add(source, turns)
            except InputError as error:
                self.refuse(f"{source.name}: {error}")
                return False
        else:
            said += self.replace_object(fields, sources=[source], example=OWN_DATA)
        if not self.form.magnitude and not self.form.parallax:
            said += " For a radius, give a magnitude and a parallax."
        self.runner.say(said)
        return True

    def check_same_object(self, turns: int) -> None:
        """Refuse to add to the object if it is not the one that there was after so many turns."""
        if turns != self.turns:
            raise InputError(
                "Another object was loaded meanwhile. If it is that one's, drop it again."
            )

    def _add(self, source: Source, turns: int) -> None:
        self.check_same_object(turns)
        sources = [*self.sources, source]
        check_spectra(_spectra_of(sources))
        self.param.update(sources=sources, example=OWN_DATA, lesson="", unread=None, misread="")

    async def _open_fit(self, name: str, data: bytes) -> None:
        try:
            fit = await self.runner.call(partial(load_fit, data, max_bytes=_MAX_FIT_BYTES))
            settings, share = _as_fitted(fit), self.allowance.take(fit.nbytes)
        except InputError as error:
            self.refuse(f"{name}: {error}")
            return
        sources = [Source(s.attrs["name"], spectrum=s) for s in results.spectra_of(fit)]
        fields, self.filters = spelled(settings), self.filters | dict(settings.filters)
        with suppress(InputError):
            settings = Form(**fields).settings(self.filters)  # as the fields round them
        record = {"sources": sources, "example": OWN_DATA}
        record |= {name: getattr(results.settings_of(fit), name) for name in ("notes", "found")}
        self.replace_object(
            fields, share, finished=fit, finished_from=(sources, settings), **record
        )
        self.runner.say(f"Opened the saved fit {name}.")

    async def run_fit(self) -> None:
        """Fit what is loaded, showing each stage as it ends. Only a whole fit is kept."""
        await self.runner.ready.wait()
        try:
            inputs = self.sources, self.settings()
        except InputError as error:
            self.refuse(error)
            return
        if self.runner.busy:
            return

        def show(fit: xr.DataTree | None) -> None:
            self.param.update(fit=fit, live=None)
            self._check_stale()

        def watch(updates: list[Update]) -> None:
            stages = [update.fit for update in updates if update.fit is not None]
            if stages and self._running and (self.runner.lengthy or not is_crowded()):
                show(stages[-1])
            if updates[-1].fit is None and self._running:
                self.live = updates[-1]

        fit, self._running = None, inputs
        try:
            fit = await self.runner.run(fit_steps(self.spectra, inputs[1]), watch, brief=True)
        finally:
            same_object, self._running = self._running, None
            if same_object and fit is not None:
                self.param.update(finished=fit, finished_from=inputs, fit=fit, live=None)
                self._check_stale()
            elif same_object and (self.fit is not self.finished or self.live is not None):
                show(self.finished)
