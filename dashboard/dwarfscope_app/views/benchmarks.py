"""RFR beside MCMC and the expected values: for this object, eleven companions and the standards."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import param

from dwarfscope._util.quantities import symbol
from dwarfscope.checks import benchmarks
from dwarfscope.fitting.settings import OPTIONS
from dwarfscope.report import results
from dwarfscope.report.summary import summarize
from dwarfscope_app import wording
from dwarfscope_app.plots import benchmarks as plots
from dwarfscope_app.plots.marks import Plot
from dwarfscope_app.views.base import View
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.benchmark_tables import (
    CHI2,
    companions_table,
    object_table,
    sequence_table,
)
from dwarfscope_app.widgets.results import folded_lines
from dwarfscope_app.widgets.sidebar import grid_titles


class BenchmarksView(View):
    """It opens on the expected and published values; ours are added as they are computed."""

    title = "Benchmarks"

    def build(self) -> Sequence[Any]:
        objects = {"Eleven companions": "companions", "L0-T8 sequence": "sequence"}
        objects["The fitted object"] = "fitted"
        recipes = {title: name for name, title in OPTIONS["recipe"].choices.items()}
        self.which = self.choice(ui.select("Objects", objects, width=200), "objects")
        self.recipe = self.choice(ui.select("Recipe", recipes, width=130), "benchmarked")
        names = {symbol(name): name for name in benchmarks.COMPARED} | {CHI2: CHI2}
        self.parameter = self.choice(ui.select("Parameter", names, width=140), "tabulated")
        self.parameter.param.watch(self._show_table, "value")
        self.numbers = ui.Html(css_classes=["benchmark-table"])
        self._tables: dict[tuple[str, ...], pd.DataFrame] = {}
        # These keep their plots while the next are drawn, so that the view does not blink.
        self.places: dict[str, Any] = defaultdict(lambda: ui.column(margin=0))
        self.start, self.mark = self.job_button("Fit them all", self._run), self.stale_mark()
        return [ui.wrapped(self.which, self.recipe, self.start)]

    def _key(self) -> tuple[str, ...]:
        recipe = self.recipe.value if self.which.value == "companions" else ""
        return self.which.value, recipe, *self.state.form.usable_seats()

    def _plot(self, name: str, define: Callable[..., Plot], *arguments: Any) -> Any:
        self.fill(self.places[name], name, partial(define, *arguments))
        return self.places[name]

    def _shown(self) -> tuple[pd.DataFrame, dict[str, str]]:
        """The results so far for the present choices, and the title of each selected grid."""
        table = self._tables.get(self._key(), benchmarks.published().iloc[:0])
        return table, {name: grid_titles()[name] for name in self.state.form.usable_seats()}

    def _show_table(self, *events: object) -> None:
        if self.which.value == "sequence":
            self.numbers.show(sequence_table(*self._shown()))
        elif self.which.value == "companions":
            self.numbers.show(companions_table(*self._shown(), self.parameter.value))

    @param.depends("state.finished", watch=True)
    def _follow_the_fit(self) -> None:
        if self.which.value == "fitted":
            self.invalidate()

    def _expected(self, name: str) -> dict[str, tuple[float, float]]:
        """A benchmark's values from its luminosity and age, or a mystery object's true ones."""
        if mystery := self.state.mystery:
            return {n: (v, 0.0) for n, v in mystery.truth.items() if not isinstance(v, str)}
        return benchmarks.expected_of(self.state.example) or benchmarks.expected_of(name)

    def _fitted_object(self) -> list[Any]:
        fit = self.state.finished
        if fit is None or results.voided(fit):
            how = "Press Fit, and each grid's RFR and MCMC are set side by side here."
            return [ui.empty(results.voided(fit) if fit else how)]
        summary = summarize(fit)
        entries = [
            e for e in summary["fits"] if e["method"] in ("rfr", "mcmc") and not e["retrieved"]
        ]
        if not entries:
            return [
                ui.empty("This fit has no RFR or MCMC on a grid. Fit again with those methods.")
            ]
        table = benchmarks.estimates(summary["name"], summary)
        titles = {entry["grid"]: entry["title"] for entry in entries}
        names = [n for n in wording.parameter_names(entries) if n in set(table["parameter"])]
        names = [name for name in names if name not in wording.DERIVED]
        shown = table, titles, names, self._expected(summary["name"])
        self.numbers.show(object_table(*shown))
        return [
            ui.row(ui.heading(f"RFR beside MCMC for {summary['name']}", "one object"), self.mark),
            ui.Html("● MCMC. □ RFR." + " Grey bands: expected." * bool(shown[-1])),
            self._plot("fitted", plots.one_object, *shown, summary["folded"]),
            ui.heading("The values, with their 68% intervals"),
            self.numbers,
            ui.Html(folded_lines(summary)),
        ]

    @param.depends(
        "state.library_version",
        "which.value",
        "recipe.value",
        "state.form.grid1",
        "state.form.grid2",
        "state.form.grid3",
    )
    def draw(self) -> Sequence[Any]:
        """The chosen set of objects, on the selected grids."""
        self.start.visible = self.recipe.visible = self.which.value != "fitted"
        if self.which.value == "fitted":
            return self._fitted_object()
        table, titles = self._shown()
        self._show_table()
        self.recipe.disabled = self.which.value == "sequence"
        if self.which.value == "sequence":
            return [
                ui.heading("The forest's Teff along the spectral sequence", "sequence"),
                self._plot("sequence", plots.sequence, table, titles),
                ui.heading("The temperatures, in K"),
                self.numbers,
            ]
        columns = [self._plot(f"of {g}", plots.companions, table, g, titles[g]) for g in titles]
        return [
            ui.heading("Adopted temperatures", "benchmarks adopted"),
            self._plot("adopted", plots.adopted, table),
            ui.heading(
                "Each grid's own values (Figure 10 of Lueber & Burgasser 2025)", "benchmarks"
            ),
            ui.Html(plots.KEY),
            ui.wrapped(*(ui.share(290, each) for each in columns)),
            ui.row(ui.heading("The values, with their 68% intervals"), self.parameter),
            self.numbers,
        ]

    def _watch(self, key: tuple[str, ...], details: list[Any]) -> None:
        """Add each result to the first plot. The grids' own take longer than a fit, and wait."""
        for table in [detail for detail in details if isinstance(detail, pd.DataFrame)][-1:]:
            self._tables[key] = table
            if key == self._key() and key[0] == "companions" and self.in_sight:
                self._plot("adopted", plots.adopted, table)
                self._show_table()
            else:
                self.invalidate()

    async def _run(self, event: object) -> None:
        which, recipe, *grids = key = self._key()
        steps = (
            benchmarks.companions(grids, recipe)
            if which == "companions"
            else benchmarks.sequence(grids)
        )
        await self.state.runner.run(steps, partial(self._watch, key))
        self.invalidate()
