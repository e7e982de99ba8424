"""Runs one tab's triage batches, and says what came of them and what an interruption left."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

import panel as pn

from dwarfscope._util.errors import InputError
from dwarfscope_app.visitor import sheet_events
from dwarfscope_app.visitor.form import SEATS
from dwarfscope_app.visitor.state import State
from dwarfscope_app.visitor.triage_desk import Desk
from dwarfscope_app.visitor.triage_report import Report, counted, named
from dwarfscope_app.widgets.notice import Notice

MASKS = ("range", "exclude", "limits")
_USED = (*SEATS, *MASKS, "seed")  # of the sidebar's fields
_CONTINUE, _FORGET = "Continue", "Forget them"


class Batches:
    """``reload`` is called whenever the sheet may have changed."""

    def __init__(self, state: State, desk: Desk, reload: Callable[..., None]) -> None:
        self._state, self._desk, self._reload = state, desk, reload
        self._arrived: list[tuple[str, bytes]] = []
        self._receiving, self._is_fitting = asyncio.Lock(), False
        self.question = Notice({"Replace": self._replace, "Do not replace": self._do_not_replace})
        self.interrupted = Notice({_CONTINUE: self._continue, _FORGET: self._forget})
        state.form.param.watch(self._resume, list(_USED))
        state.runner.param.watch(self._resume, "busy")

    async def start(self, take: Callable[[], None]) -> None:
        """Have the desk take something in, fit what that has queued, and say what came of it."""
        self._new_report()
        if await self._call(take):
            await self._finish()

    async def expect(self, files: Sequence[tuple[str, int]]) -> None:
        """The browser is about to send files of these names and sizes."""
        self._new_report()
        await self._call(partial(self._desk.expect, files))

    async def receive(self, name: str, data: bytes) -> None:
        """Take a dropped file, together with any others that arrive in the meantime."""
        self._arrived.append((name, data))
        async with self._receiving:
            files, self._arrived = self._arrived, []
            if not files:  # an earlier call has taken this one too
                return
            await self._call(partial(self._desk.take_files, files))
        await self._finish()

    def _new_report(self) -> None:
        if not self._is_fitting:
            self._desk.report = Report()

    async def _call(self, function: Callable[[], None]) -> bool:
        try:
            await self._state.runner.call(function)
        except InputError as error:
            self._desk.report.refusals.append(str(error))
            self._tell()
            return False
        self._reload()
        return True

    def _resume(self, *events: object) -> None:
        if not self._state.runner.busy and self._desk.waiting:
            pn.state.execute(self._fit)

    async def _finish(self) -> None:
        if self._desk.waiting or self._is_fitting:  # the end of the batch will give the report
            self.question.show(self._desk.report.question())
            await self._fit()
        else:
            self._tell()

    async def _fit(self) -> None:
        """Fit what is waiting. While one of the fields that are used is at fault, it waits on."""
        runner, desk = self._state.runner, self._desk
        await runner.ready.wait()
        if runner.busy or not desk.waiting:
            return
        try:
            settings = self._state.form.only(*_USED).settings({})
        except InputError as error:
            self._state.refuse(f"The spectra wait until this is mended. {error}")
            return
        self._is_fitting = True
        if not await runner.run(desk.fit_waiting(settings), self._reload):
            desk.waiting.clear()  # cancelled or refused; the sheet still lists them
        self._is_fitting = False
        if failed := desk.queue.unchanged:
            desk.report.refusals.append(
                f"{len(failed):,} could not be fitted again, and kept the results that they had. "
                f"{failed[0]['name']}: {failed[0]['message']}"
            )
            desk.queue.unchanged = []
        self._tell(runner.message, failed=runner.failed)
        self._reload()

    def _tell(self, first: str = "", *, failed: bool = False) -> None:
        report = self._desk.report
        if text := f"{first} {report.summary()}".strip():
            self._state.runner.say(text, failed=failed or bool(report.refusals))
        self.question.show(report.question())

    async def _replace(self, event: object) -> None:
        report = self._desk.report
        retries, report.retries, report.protected = report.retries, [], []
        self.question.show("")

        def retry_all() -> None:
            for retry in retries:
                retry()

        await self.start(retry_all)

    def _do_not_replace(self, event: object) -> None:
        self._desk.report.retries, self._desk.report.protected = [], []
        self.question.show("")

    async def _continue(self, event: object) -> None:
        await self.start(partial(self._desk.take_unfinished, may_read_disk=self._state.owner))

    async def _forget(self, event: object) -> None:
        await self.start(self._desk.forget_unfinished)

    def describe_unfinished(self) -> tuple[str, list[str]]:
        """The text of the notice of an interrupted batch, and the buttons that do not apply."""
        desk = self._desk
        if self._is_fitting:
            return "", []
        if sheet_events.is_being_fitted(desk.sheet.path):
            return "A batch is being fitted in another tab.", [_CONTINUE, _FORGET]
        if not (left := desk.unfinished()):
            return "", []
        absent = sum(not desk.can_fit(entry, may_read_disk=self._state.owner) for entry in left)
        text = (
            f"A batch was interrupted with {counted(len(left), 'spectrum', 'spectra')} left to "
            f"fit: {named(left)}."
        )
        if absent < len(left):
            text += " Continue fits them with the sidebar's grids, masks and limits."
        if absent:
            text += (
                " Dropped files are not kept, so drop the batch again. Files that already have "
                "rows are skipped."
            )
        return text, [_CONTINUE] if absent == len(left) else []

    def show_unfinished(self, description: tuple[str, list[str]]) -> None:
        """Show what `describe_unfinished` gave."""
        self.interrupted.show(*description)
