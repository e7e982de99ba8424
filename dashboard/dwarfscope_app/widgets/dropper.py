"""A drop area for files. Panel's own takes most of a second per file, too slow for triage."""

import io
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, ClassVar

import panel as pn
import param

from dwarfscope._util.errors import InputError
from dwarfscope_app.visitor.allowance import Share
from dwarfscope_app.visitor.state import State
from dwarfscope_app.widgets.ui import STATIC, WIDE

_LONGEST_NAME = 200


class Dropper(pn.custom.JSComponent):
    """Hands each whole file to ``receive`` and keeps none. The server checks sizes too.

    ``announce`` gets the names and sizes of the files of a drop before they are sent.
    """

    prompt = param.String()
    multiple = param.Boolean(False)
    limit = param.Integer()
    _esm = (STATIC / "dropper.js").read_text()
    _stylesheets: ClassVar[list[str]] = [(STATIC / "dropper.css").read_text()]

    def __init__(
        self,
        kind: str,
        receive: Callable[[str, bytes], Awaitable[None]],
        state: State,
        announce: Callable[[list[tuple[str, int]]], Awaitable[None]] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            **{"height": 48, "margin": 4, "css_classes": [f"{kind}-drop"], **WIDE, **options}
        )
        self._receive, self._state, self._announce = receive, state, announce
        self._data, self._size = io.BytesIO(), 0
        self._share: Share | None = None  # of the file that is arriving

    def _begin(self, name: str, message: dict[str, Any]) -> None:
        self._data, self._size, self._share = io.BytesIO(), int(message["size"]), None
        if message.get("several"):
            raise InputError(
                "Drop one file here. Add more instruments in the Data view, or many objects in "
                "Triage."
            )
        if self._size > self.limit:
            raise InputError(
                f"{name} is larger than the limit of {self.limit // 10**6} MB. Trim or bin it."
            )
        self._share = self._state.allowance.take(self._size)

    def _handle_msg(self, message: dict[str, Any]) -> None:
        if "coming" in message:
            files = [(str(name)[:_LONGEST_NAME], int(size)) for name, size in message["coming"]]
            if self._announce:
                pn.state.execute(partial(self._announce, files))
            return
        name = str(message["name"])[:_LONGEST_NAME]
        try:
            if not message.get("start"):
                self._begin(name, message)
        except InputError as error:
            self._state.refuse(error)
        if self._share is None or message["start"] != self._data.tell():
            return
        self._data.write(message["data"][: self._size - self._data.tell()])
        if self._data.tell() == self._size:
            pn.state.execute(partial(self._deliver, name, self._data.getvalue(), self._share))
            self._data, self._share = io.BytesIO(), None

    async def _deliver(self, name: str, data: bytes, share: Share) -> None:
        """``share`` keeps the bytes counted until they have been dealt with."""
        try:
            await self._receive(name, data)
        except InputError as error:
            self._state.refuse(f"{name}: {error}")
