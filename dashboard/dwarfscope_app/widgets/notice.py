"""A message with buttons, which stays on the page until it is dealt with."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import panel as pn

from dwarfscope_app.widgets import ui


class Notice(pn.viewable.Viewer):
    """``actions`` are the buttons' handlers, by label."""

    def __init__(self, actions: Mapping[str, Callable[[Any], Any]]) -> None:
        super().__init__()
        self.text, self._pane = "", ui.Html(align="center")
        self.buttons = {
            label: ui.button(label, action, size="small") for label, action in actions.items()
        }
        self._row = ui.wrapped(ui.share(360, self._pane), *self.buttons.values(), visible=False)

    def __panel__(self) -> pn.Row:
        return self._row

    def show(self, text: str, without: Collection[str] = ()) -> None:
        """Show a text, and all buttons but some. An empty text hides the notice."""
        self.text = text
        self._pane.show(ui.tag("div", text, style="box small"))
        for label, button in self.buttons.items():
            button.visible = label not in without
        self._row.visible = bool(text)
