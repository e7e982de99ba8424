"""What stands around every view: the tabs, the status line, and the browser's address.

They change their own text in the browser. A pane would have the whole page laid out again.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import panel as pn
import param

from dwarfscope._util.storage import digest
from dwarfscope_app import wording
from dwarfscope_app.visitor.access import panel_option
from dwarfscope_app.visitor.jobs import Runner
from dwarfscope_app.widgets.ui import STATIC, WIDE

_STYLE = (STATIC / "frame.css").read_text()


class Tabs(pn.custom.JSComponent):
    """Every view's name, in its group."""

    groups = param.Dict()
    active = param.String()
    _esm = (STATIC / "tabs.js").read_text()
    _stylesheets: ClassVar[list[str]] = [_STYLE]


class Status(pn.custom.JSComponent):
    """A visitor's message, progress and Cancel button. It also says when the server is lost."""

    message = param.String()
    failed = param.Boolean()
    busy = param.Boolean()
    fraction = param.Number()
    _esm = (STATIC / "status.js").read_text()
    _stylesheets: ClassVar[list[str]] = [_STYLE]

    def __init__(self, runner: Runner) -> None:
        super().__init__(margin=(0, 8), css_classes=["status"], **WIDE)
        self._runner = runner
        runner.param.watch(self._show, ["message", "failed", "busy", "fraction"])
        self._show()

    def _show(self, *events: object) -> None:
        shown = {name: getattr(self._runner, name) for name in ("failed", "busy", "fraction")}
        self.param.update(shown, message=wording.on_the_page(self._runner.message))

    def _handle_msg(self, message: object) -> None:
        self._runner.cancel()


class Logout(pn.custom.JSComponent):
    """The name of the user who has logged in, and a button that logs out every tab."""

    user = param.String()
    endpoint = param.String(doc="Panel's address for logging out, relative to the page.")
    is_oauth = param.Boolean()
    _esm = (STATIC / "logout.js").read_text()
    _stylesheets: ClassVar[list[str]] = [_STYLE]

    def __init__(self, user: str) -> None:
        endpoint = panel_option("--logout-endpoint").lstrip("/") or "logout"
        is_oauth = bool(pn.config.oauth_provider)
        super().__init__(user=user, endpoint=endpoint, is_oauth=is_oauth, align="center", **WIDE)


class Address(pn.custom.JSComponent):
    """Writes the browser's address and history, and has the tab remember its page's key."""

    search = param.String()
    entries = param.Integer(doc="Raise it with ``search`` for a new entry of the history.")
    account = param.String(doc="Tells the users of one browser apart, without naming them.")
    page_key = param.String()
    key = param.String(doc="The `page_key`, while the server has something to keep for a reload.")
    recent = param.String(doc="Once shown: the `page_key` of each page reloaded, the latest first.")
    before = param.String(None, doc="Once shown: the key that the tab had at this address, if any.")
    _esm = (STATIC / "address.js").read_text()

    def __init__(self, went_to: Callable[[str], Any], page_key: str, user: str) -> None:
        """``went_to`` gets the view that Back or Forward has led to."""
        super().__init__(page_key=page_key, account=digest(user), width=0, height=0, margin=0)
        self._went_to = went_to

    def _handle_msg(self, view: object) -> None:
        self._went_to(str(view))
