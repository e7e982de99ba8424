"""What one visitor has loaded, chosen and computed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from dwarfscope import synthetic
from dwarfscope._util.errors import InputError
from dwarfscope.fitting.pipeline import Update, fit_steps
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.spelling import AUTOMATIC
from dwarfscope.readers.examples import example
from dwarfscope.report import results
from dwarfscope.saved.fitfile import load_fit
from dwarfscope_app.visitor.files import Files
from dwarfscope_app.visitor.form import DEFAULTS, Form, fields_of, spelled
from dwarfscope_app.visitor.jobs import is_crowded
from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.visitor.mystery import Mystery, age_range
from dwarfscope_app.visitor.record import MYSTERY, NO_SPECTRUM, OWN_DATA
from dwarfscope_app.visitor.source import Source

FIRST_EXAMPLE = "Gliese 584C"
_HDF5 = b"\x89HDF"
_MAX_FIT_BYTES = 200_000_000  # unpacked; a fit of the most points allowed takes under half of this


def _as_fitted(fit: xr.DataTree) -> Settings:
    """A fit's settings, with the grids that its default seats held."""
    settings = results.settings_of(fit)
    if settings.grids and AUTOMATIC not in settings.grids:
        return settings
    return replace(settings, grids=results.grids_of(fit))


class State(Files):
    """Views read this and call its methods; they hold no science."""

    def __init__(self, *, owner: bool = False, user: str = "") -> None:
        super().__init__()
        self.user = user  # who has logged in; empty on a server without logins
        self.owner = owner
        self.old_sheet: Path | None = None  # that an address from release 0.1 names

    def close(self) -> None:
        """The tab has gone."""
        self.runner.close()
        self.allowance.close()

    def load_example(self, name: str) -> str:
        """Load a bundled spectrum with its magnitude and age; ``none`` empties the page.

        Returns a sentence on what was cleared, or nothing.
        """
        return self._load(name, {})

    def _load(self, name: str, fields: Mapping[str, Any], **record: Any) -> str:
        if name == NO_SPECTRUM:
            return self.replace_object(fields, **record)
        sources = [Source(name, is_example=True).read()]
        fields = {**fields, **fields_of(example(name).options)}
        return self.replace_object(fields, sources=sources, example=name, **record)

    def load_lesson(self, key: str) -> None:
        """Set the page up for a lesson, and put aside what it held until the lesson is left."""
        lesson = LESSONS[key]
        self._load(
            lesson.example,
            DEFAULTS | lesson.fields,
            share=self._share,
            choices=lesson.choices,
            lesson=key,
            before_lesson=self.before_lesson or self.snapshot(),
        )
        self.view = lesson.view

    async def start_lesson(self, key: str) -> None:
        """Load a lesson, and run its fit if it has one."""
        self.load_lesson(key)
        self.runner.say("")
        if LESSONS[key].view not in ("Compare", "Explore"):  # which start their work themselves
            await self.run_fit()

    def leave_lesson(self) -> None:
        """Bring back the object, fit and settings that the page had before the lesson."""
        if self.before_lesson:
            self.restore(self.before_lesson, self._share)
            self.runner.say("The lesson is over. Your object and your settings are back.")

    async def load_mystery(self, grid: str, snr: int, seed: int) -> bool:
        """Load a simulated object, with its grid and its age; False if that was refused."""
        try:
            spectrum, truth = await self.runner.call(synthetic.mystery, grid, snr, seed)
        except InputError as error:
            self.refuse(error)
            return False
        cleared = self.replace_object(
            {"grid1": grid, "age": age_range(float(truth["age_gyr"]), seed)},
            choices={"explored": grid},
            sources=[Source(spectrum.attrs["name"], spectrum=spectrum)],
            example=MYSTERY,
            mystery=Mystery(grid, snr, seed, truth),
        )
        self.runner.say(f"A mystery object is loaded.{cleared}")
        return True

    @property
    def is_guessing(self) -> bool:
        """Whether the object is a mystery object whose parameters have not yet been revealed."""
        return self.mystery is not None and self.finished is None

    async def upload(self, name: str, data: bytes, *, add: bool = False) -> None:
        """Take a dropped file: a spectrum, or a saved fit."""
        if data.startswith(_HDF5) and not add:
            await self._open_fit(name, data)
        else:
            await self.read(Source(name, data), add=add)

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
        record: dict[str, Any] = {"sources": sources, "example": OWN_DATA}
        record["looked_up_as"] = settings.name
        record |= {name: getattr(results.settings_of(fit), name) for name in ("notes", "found")}
        self.replace_object(
            fields, share, finished=fit, finished_from=(sources, settings), **record
        )
        self.runner.say(f"Opened the saved fit {name}.")

    async def run_fit(self) -> None:
        """Fit what is loaded, showing each stage as it ends. Only a whole fit is kept."""
        await self.runner.ready.wait()
        if not await self.apply_corrections():
            remedy = "Nothing was fitted: change or clear this file's corrections in the Data view."
            self.refuse(f"{self.runner.message} {remedy}")
            return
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
