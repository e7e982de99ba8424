"""The eleven companions and the L0-T8 sequence, computed live."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from dwarfscope.diagnostics import benchmarks
from dwarfscope_app import ui
from dwarfscope_app.plots import benchmarks as plots
from dwarfscope_app.sidebar import grid_titles
from dwarfscope_app.state import State
from dwarfscope_app.views.base import View, select


class BenchmarksView(View):
    """It opens on the expected and published values; ours are added as they are computed."""

    name = "Benchmarks"
    depends = ("library_version",)
    fields = ("grid1", "grid2", "grid3")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.which = self.choice(
            select(
                "Objects",
                {"Eleven companions": "companions", "L0-T8 sequence": "sequence"},
                width=200,
            ),
            "objects",
        )
        self.recipe = self.choice(
            select("Recipe", {"Default": "default", "Paper 1": "paper"}, width=130), "benchmarked"
        )
        for widget in (self.which, self.recipe):
            widget.param.watch(self.invalidate, "value")
        self.controls.objects = [
            ui.row(self.which, self.recipe, self.job_button("Fit them all", self._run))
        ]
        self._tables: dict[tuple[str, ...], pd.DataFrame] = {}

    def _key(self) -> tuple[str, ...]:
        return (
            self.which.value,
            self.recipe.value * (self.which.value == "companions"),
            *self.state.form.usable_seats(),
        )

    def draw(self) -> Sequence[Any]:
        """The chosen set of objects, on the seated grids."""
        table = self._tables.get(self._key(), benchmarks.published().iloc[:0])
        titles = {name: grid_titles()[name] for name in self.state.form.usable_seats()}
        self.recipe.disabled = self.which.value == "sequence"
        if self.which.value == "sequence":
            return [
                ui.heading("The forest's Teff along the spectral sequence", "sequence"),
                ui.figure(plots.sequence(table, titles)),
            ]
        return [
            ui.heading("Adopted temperatures", "benchmarks adopted"),
            ui.figure(plots.adopted(table)),
            ui.heading(
                "Each grid's own values (Figure 10 of Lueber & Burgasser 2025)", "benchmarks"
            ),
            ui.Html(plots.KEY),
            ui.figure(plots.companions(table, titles)),
        ]

    def _watch(self, key: tuple[str, ...], details: list[Any]) -> None:
        for table in [detail for detail in details if isinstance(detail, pd.DataFrame)][-1:]:
            self._tables[key] = table
            self.invalidate()

    async def _run(self, event: object) -> None:
        which, recipe, *grids = key = self._key()
        steps = (
            benchmarks.companions(grids, recipe)
            if which == "companions"
            else benchmarks.sequence(grids)
        )
        await self.state.runner.run(steps, partial(self._watch, key))
