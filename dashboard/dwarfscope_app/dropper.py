"""A drop area for files. Panel's own takes most of a second per file, too slow for triage."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import panel as pn
import param

from dwarfscope_app.ui import STATIC, WIDE


class Dropper(pn.custom.JSComponent):
    """Hands each whole file to ``receive`` and keeps none. The server checks sizes too."""

    prompt = param.String()
    multiple = param.Boolean(False)
    limit = param.Integer()
    _esm = (STATIC / "dropper.js").read_text()
    _stylesheets: ClassVar[list[str]] = [(STATIC / "dropper.css").read_text()]

    def __init__(
        self,
        kind: str,
        receive: Callable[[str, bytes], Any],
        refuse: Callable[[str], None],
        **options: Any,
    ) -> None:
        super().__init__(
            **{"height": 48, "margin": 4, "css_classes": [f"{kind}-drop"], **WIDE, **options}
        )
        self._receive, self._refuse = receive, refuse
        self._data = bytearray()

    def _handle_msg(self, message: dict[str, Any]) -> None:
        name = str(message["name"])[:200]
        if not message.get("start"):
            self._data = bytearray()
        if message.get("several"):
            self._refuse(
                "Drop one file here. Add more instruments in the Data view, or many objects in "
                "Triage."
            )
        elif max(message["size"], len(self._data)) > self.limit:
            self._data = bytearray()
            self._refuse(
                f"{name} is larger than the limit of {self.limit // 10**6} MB. Trim or bin it "
                "first."
            )
        elif message["start"] == len(self._data):
            self._data += message["data"]
            if len(self._data) == message["size"]:
                deliver, self._data = partial(self._receive, name, bytes(self._data)), bytearray()
                pn.state.execute(deliver) if inspect.iscoroutinefunction(deliver) else deliver()
