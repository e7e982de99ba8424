"""Lessons, and a mystery object."""

import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any

from dwarfscope_app.views.base import View
from dwarfscope_app.visitor.address import MYSTERY_SNRS
from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.widgets import ui


class LearnView(View):
    """Each button sets the page up and starts what is needed."""

    title = "Learn"

    def build(self) -> Sequence[Any]:
        self.grid = self.grid_select("Simulate from", "mystery", "diamondback")
        levels = {str(n): n for n in MYSTERY_SNRS}
        self.snr, rows = self.choice(ui.select("S/N", levels, 20, 100), "snr"), []
        for i, (key, lesson) in enumerate(LESSONS.items(), 1):
            text = ui.tag("h2", f"{i}. {lesson.title}"), ui.tag("p", lesson.text, style="muted")
            start = self.job_button(f"Start lesson {i}", partial(self._start, key))
            rows.append(
                ui.wrapped(ui.share(400, ui.Html(ui.tag("div", *text, style="box"))), start)
            )
        task = (
            "A simulated spectrum at 10 pc, of a companion whose age is roughly known. Match it by "
            "hand in Explore, then compare your guess and a fit with the true parameters."
        )
        return [
            *rows,
            ui.heading("A mystery object"),
            ui.Html(ui.tag("p", task, style="muted")),
            ui.wrapped(self.grid, self.snr, self.job_button("New mystery object", self._mystery)),
        ]

    async def _start(self, key: str, event: object) -> None:
        await self.state.start_lesson(key)

    async def _mystery(self, event: object) -> None:
        if await self.state.load_mystery(self.grid.value, self.snr.value, secrets.randbits(32)):
            self.state.view = "Explore"
