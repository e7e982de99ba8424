"""Heavy work runs off the event loop, in a queue that all visitors share."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import panel as pn
import param

from dwarfscope.errors import InputError
from dwarfscope.progress import Progress, Steps

T = TypeVar("T")
SLOTS = 2  # jobs that run at once, so that one long training does not hold up a class
MAX_WAITING = 40
_SLICE_SECONDS = 0.15
_LINE: list["Runner"] = []  # touched only on the event loop
_log = logging.getLogger(__name__)


def _advance(steps: Steps[T], stop: threading.Event) -> tuple[list[Progress], list[T]]:
    """Run for a short while: the states that passed, and the result if the job ended."""
    states: list[Progress] = []
    until = time.monotonic() + _SLICE_SECONDS
    try:
        while not states or (time.monotonic() < until and not stop.is_set()):
            states.append(next(steps))
    except StopIteration as end:
        return states, [end.value]
    return states, []


class Runner(param.Parameterized):
    """One visitor's job, and the line of text that tells them what is going on."""

    busy = param.Boolean(False)
    fraction = param.Number(0.0)
    message = param.String("")
    failed = param.Boolean(False)

    def __init__(self) -> None:
        super().__init__()
        self._stop = threading.Event()
        self._closed = False
        self.ready = asyncio.Event()  # clear while the browser is still loading the page
        self.ready.set()

    def say(self, message: str, *, failed: bool = False) -> None:
        """Tell the visitor something."""
        self.param.update(message=message, failed=failed)

    def cancel(self) -> None:
        """Stop the job, whether it is running or waiting."""
        self._stop.set()

    def close(self) -> None:
        """The tab has gone: stop the job and start no other."""
        self._closed = True
        self.ready.set()
        self.cancel()

    async def run(
        self, steps: Steps[T], watch: Callable[[list[Any]], None] = lambda details: None
    ) -> T | None:
        """The job's result, or None if it was refused, cancelled or failed, which is then said.

        ``watch`` gets the details of the progress states since it was last called.
        """
        await self.ready.wait()
        if self.busy or self._closed:
            return None
        if len(_LINE) >= SLOTS + MAX_WAITING:
            self.say("The server's queue is full. Try again in a minute.", failed=True)
            return None
        self._stop.clear()
        self.param.update(busy=True, fraction=0.0, message="Starting…", failed=False)
        _LINE.append(self)
        try:
            return await self._drive(steps, watch)
        except InputError as error:
            self.say(str(error), failed=True)
        except Exception as error:
            _log.exception("A job failed")
            self.say(
                f"dwarfscope hit a fault ({type(error).__name__}); the server's log has the "
                "details.",
                failed=True,
            )
        finally:
            _LINE.remove(self)
            self.param.update(busy=False, fraction=0.0)
        return None

    async def _drive(self, steps: Steps[T], watch: Callable[[list[Any]], None]) -> T | None:
        while (place := _LINE.index(self) - SLOTS + 1) > 0 and not self._stop.is_set():
            self.message = f"Waiting for the server: you are number {place} in line."
            await asyncio.sleep(0.1)
        start = time.monotonic()
        try:
            while not self._stop.is_set():
                states, result = await asyncio.to_thread(_advance, steps, self._stop)
                with pn.io.hold():
                    if details := [state.detail for state in states if state.detail is not None]:
                        watch(details)
                    if result:
                        self.message = f"Done in {time.monotonic() - start:.1f} s."
                        return result[0]
                    last = states[-1]
                    self.param.update(
                        message=last.message[:1].upper() + last.message[1:], fraction=last.fraction
                    )
        finally:
            if not steps.gi_running:  # type: ignore[attr-defined]
                steps.close()
        self.message = "Cancelled."
        return None
