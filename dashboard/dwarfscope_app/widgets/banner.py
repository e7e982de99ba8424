"""The instructions of a lesson or of the mystery object, which stand above every view."""

from typing import Any

import panel as pn
import param

from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.visitor.state import State
from dwarfscope_app.widgets import ui

_MYSTERY_TASK = (
    "In the Explore view, move the sliders until the model matches the spectrum and the reduced "
    "χ² is near 1. Then reveal the answer, to compare your guess and a fit with the truth."
)


class Banner(pn.viewable.Viewer):
    """It is hidden unless a lesson is open or a mystery object is still to be guessed."""

    state = param.ClassSelector(class_=State)

    def __init__(self, state: State) -> None:
        super().__init__(state=state)
        look: dict[str, Any] = {"size": "small", "margin": (3, 4), "width": 140}
        self.text = ui.Html()
        self.again = ui.following(ui.button("Start again", self._restart, **look), state.runner)
        self.leave = ui.button("Leave the lesson", lambda event: state.leave_lesson(), **look)
        self.reveal = ui.button("Reveal the answer", self._reveal, primary=True, **look)
        ui.following(self.reveal, state.runner)
        buttons = pn.Column(self.again, self.leave, self.reveal, align="center")
        self._panel = ui.wrapped(ui.share(400, self.text), buttons, margin=(0, 4))
        self._show()

    def __panel__(self) -> pn.Row:
        return self._panel

    @param.depends("state.view", "state.mystery", "state.lesson", "state.finished", watch=True)
    def _show(self) -> None:
        lesson, is_guessing = LESSONS.get(self.state.lesson), self.state.is_guessing
        title, text = "Mystery object. ", _MYSTERY_TASK
        if lesson:
            title, text = f"Lesson: {lesson.title}. ", lesson.text
            if lesson.view != self.state.view:
                text += f" The results are in the {lesson.view} view."
        with pn.io.hold():
            self.again.visible = self.leave.visible = bool(lesson)
            self.reveal.visible = is_guessing
            self._panel.visible = bool(lesson) or is_guessing
            said = ui.tag("div", ui.tag("b", title), text, style="box small")
            self.text.show(said if self._panel.visible else "")

    async def _restart(self, event: object) -> None:
        if self.state.lesson:
            await self.state.start_lesson(self.state.lesson)

    async def _reveal(self, event: object) -> None:
        self.state.view = "Fit"
        await self.state.run_fit()
