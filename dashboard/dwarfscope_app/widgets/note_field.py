"""The field in which a note for triage rows is typed."""

from typing import Any

import panel_material_ui as pmui

from dwarfscope_app.visitor.worksheet import MAX_NOTE


class NoteField:
    """Keeps its text until that has been saved."""

    def __init__(self, **look: Any) -> None:
        self.widget = pmui.TextInput(
            label="Note to add",
            placeholder="Enter adds it to ticked rows",
            max_length=MAX_NOTE,
            **look,
        )
        self.refused = ""  # a note that was entered for no row, which a mark must not take along
        self._saved: str | None = None
        self.widget.param.watch(self._clear_if_saved, "value")

    @property
    def text(self) -> str:
        """What the field holds."""
        return str(self.widget.value_input or "").strip()

    async def saved(self, text: str) -> None:
        """Empty the field, unless something else has been typed in it since."""
        self._saved, self.refused = text, ""
        await self._clear_if_saved()

    async def _clear_if_saved(self, *events: object) -> None:
        # The browser reports Enter before the field's value, which would undo an earlier clearing.
        if self.widget.value.strip() == self._saved == self.text:
            self.widget.value, self._saved = "", None
