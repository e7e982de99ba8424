"""The test of Lueber et al. (2023), made live: train on one grid, test on another."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui
import param
import xarray as xr
from bokeh.models import TapTool

from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Steps, within
from dwarfscope._util.quantities import symbol
from dwarfscope.checks import compare
from dwarfscope.checks.evaluate import Trial, evaluate
from dwarfscope.grids.choose import NEAR_INFRARED
from dwarfscope.report import results
from dwarfscope.spectra.schema import usable
from dwarfscope_app import plots
from dwarfscope_app.plots import forest
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.views.base import View
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.explanations import PLOTS
from dwarfscope_app.widgets.predictions import Predictions
from dwarfscope_app.widgets.sidebar import grid_titles

_CUT_UM = 1.2


def _both_ways(train: str, test: str, trial: Trial) -> Steps[list[xr.DataTree]]:
    """The pair as asked, then reversed, for the other grid's importance."""
    found = [(yield from within(evaluate(train, test, trial), 0, 0.5))]
    return (
        found
        if train == test
        else [*found, (yield from within(evaluate(test, train, trial), 0.5, 1))]
    )


def _overlay(first: str, second: str, trial: Trial, teff: float, logg: float) -> Any:
    used, spectra = compare.at_equal_parameters(first, second, trial, teff, logg)
    said = [", ".join(f"{symbol(name)} = {value:g}" for name, value in used.items())]
    said += [
        f"{own} has no model here" for own, _, flux in spectra.values() if np.isnan(flux).all()
    ]
    return forest.overlay(spectra, "; ".join(said))


def _dashes(matrix: compare.Matrix, shown: Mapping[tuple[str, str], float], name: str) -> str:
    """Why each cell without an R² has none."""
    lacking = f"One of the two grids does not vary {symbol(name)} where they overlap."
    found = [matrix[pair] for pair, r2 in shown.items() if np.isnan(r2)]
    reasons = dict.fromkeys(each if isinstance(each, str) else lacking for each in found)
    said = (reason.removesuffix(" Choose another pair.") for reason in reasons)
    return ui.tag("div", "The dashes:", ui.bullets(said), style="muted small") if reasons else ""


class CompareView(View):
    """One pair in depth, and all pairs as a matrix."""

    title = "Compare"

    def build(self) -> Sequence[Any]:
        self._pair: list[xr.DataTree] = []
        self._asked: tuple[Any, ...] = ()
        self._matrix: compare.Matrix = {}
        self._matrix_asked: tuple[Any, ...] = ()
        self.mark = ui.Html(height=22, width=150, sizing_mode="fixed", align="center")
        self.train = self.grid_select("Train on", "train", "diamondback")
        self.test = self.grid_select("Test on", "test", "btsettl")
        forests = {"Default": "default", "Paper": "paper"}
        self.recipe = self.choice(ui.select("Forest", forests, width=120), "forest")
        self.cut = self.choice(ui.switch(f"Cut at {_CUT_UM} µm"), "cut")
        self.enlarge = self.choice(ui.switch("Enlarge in log g (paper's forest)"), "enlarge")
        self.noise = self.choice(ui.switch("Noise at the object's level"), "own_noise")
        shown = {symbol(name): name for name in ("teff", "logg", "mh")}
        self.parameter = self.choice(ui.select("Show", shown, width=120), "scored")
        slider = partial(pmui.FloatSlider, size="small", **ui.WIDE)
        self.teff = slider(label="Teff (K)", start=400, end=2800, step=25, value=1500, format="0")
        self.logg = slider(label="log g (cgs)", start=3.5, end=5.5, step=0.05, value=5)
        self.choice(self.teff, "overlay_teff")
        self.choice(self.logg, "overlay_logg")
        pn.bind(self._show_recipe, self.enlarge, watch=True)
        self._show_recipe(self.enlarge.value)
        self.overlay, self.cells = ui.column(), ui.column()
        self.parameter.param.watch(self._show_matrix, "value")
        for each in (self.teff, self.logg):
            each.param.watch(self._show_overlay, "value_throttled")
        self._begin_lesson()
        start = self.job_button("Compare", self.compare)
        everything = self.job_button("All pairs", self._all_pairs, primary=False)
        return [
            ui.wrapped(self.train, self.test, self.recipe, start, everything, self.mark),
            ui.wrapped(self.cut, self.enlarge, self.noise),
        ]

    def _show_recipe(self, is_enlarged: bool) -> None:
        """Only the paper's forest can be enlarged."""
        recipe = "paper" if is_enlarged else self.recipe.value
        self.recipe.param.update(value=recipe, disabled=is_enlarged)

    @param.depends("state.turns", watch=True)
    def _begin_lesson(self) -> None:
        if self.state.lesson == "gravity":
            pn.state.execute(self.compare)

    def _inputs(self) -> tuple[Any, ...]:
        widgets = self.train, self.test, self.recipe, self.cut, self.enlarge
        return (*(widget.value for widget in widgets), self.noise.value and self.state.sources)

    @param.depends("state.choices", "state.sources", watch=True)
    def _show_stale(self) -> None:
        stale = (self._pair and self._asked != self._inputs()) or (
            self._matrix and self._matrix_asked != self._inputs()[2:]
        )
        self.mark.show(ui.tag("span", "Stale: inputs changed", style="stale") if stale else "")

    def _trial(self) -> Trial:
        like = None
        if self.noise.value:
            if not self.state.sources:
                raise InputError(
                    "Noise at the object's level needs a spectrum. Load one, or switch that off."
                )
            wavelength, flux, error, _ = usable(self.state.spectra[0])
            like = wavelength, error / np.maximum(np.abs(flux), error)
        return Trial(
            recipe="paper" if self.enlarge.value else self.recipe.value,
            range=(_CUT_UM if self.cut.value else NEAR_INFRARED[0], NEAR_INFRARED[1]),
            enlarge=self.enlarge.value,
            noise_like=like,
        )

    async def compare(self, event: object = None) -> None:
        """Evaluate the chosen pair."""
        try:
            asked, trial = self._inputs(), self._trial()
        except InputError as error:
            self.state.refuse(error)
            return
        if found := await self.state.runner.run(
            _both_ways(self.train.value, self.test.value, trial)
        ):
            self._pair, self._asked, self._used = found, asked, trial
            self.invalidate()

    async def _all_pairs(self, event: object) -> None:
        def watch(matrices: list[compare.Matrix]) -> None:
            self._matrix, self._matrix_asked = matrices[-1], asked
            self._show_matrix()

        try:
            asked, trial = self._inputs()[2:], self._trial()
        except InputError as error:
            self.state.refuse(error)
            return
        await self.state.runner.run(compare.r2_matrix(list(grid_titles()), trial), watch)

    def _show_matrix(self, *events: object) -> None:
        titles, name = grid_titles(), self.parameter.value
        known = {
            pair: np.nan if isinstance(r2, str) else r2.get(name, np.nan)
            for pair, r2 in self._matrix.items()
            if set(pair) <= set(titles)
        }
        self._show_stale()
        if not known:
            self.cells.objects = [
                ui.empty(
                    "Press All pairs to fill the matrix: about a second for each pair the "
                    "first time."
                )
            ]
            return
        with self.drawing():
            plot = plots.to_bokeh(forest.r2_matrix(titles, name, known))
        plot.add_tools(TapTool(renderers=plot.renderers[:1]))
        source = plot.select_one({"name": "cells"})
        source.selected.on_change("indices", partial(self._open_cell, list(known)))
        self.cells.objects = [ui.figure(plot), ui.Html(_dashes(self._matrix, known, name))]

    def _open_cell(
        self, pairs: list[tuple[str, str]], attr: str, old: list[int], new: list[int]
    ) -> None:
        if new and self.state.runner.busy:
            self.state.refuse("Let the matrix finish, or press Cancel, before opening a pair.")
        elif new:
            self.train.value, self.test.value = pairs[new[0]]
            pn.state.execute(self.compare)

    def _show_overlay(self, *events: object) -> None:
        asked = self._asked[0], self._asked[1], self._used, self.teff.value, self.logg.value
        self.fill(self.overlay, "overlay", partial(_overlay, *asked))

    def draw(self) -> Sequence[Any]:
        """The pair's real versus predicted and the matrix, then the pair's details."""
        self._show_matrix()
        matrix = [ui.row(ui.heading("All pairs", "matrix"), self.parameter), self.cells]
        if not self._pair:
            return [
                ui.heading("Real versus predicted", "compare"),
                ui.empty("Press Compare to train a forest on one grid and test it on the other."),
                *matrix,
            ]
        self._show_overlay()
        first = self._pair[0].attrs
        shares = [
            (
                f"Trained on {e.attrs['train']}",
                grid_colour(e.attrs["grid"]),
                results.leaf(e, "importance"),
            )
            for e in self._pair
        ]
        return [
            ui.heading(f"Trained on {first['train']}, tested on {first['test']}", "compare"),
            *([ui.Html(ui.tag("p", PLOTS["enlarge"], style="box"))] if self._used.enlarge else []),
            *Predictions(self._pair[0]).laid_out(),
            *matrix,
            ui.heading("Importance side by side", "importance"),
            self.figure(plots.importance(shares)),
            ui.wrapped(
                ui.share(
                    400,
                    ui.heading("At equal parameters", "overlay"),
                    self.overlay,
                    ui.row(self.teff, self.logg),
                ),
                ui.share(
                    330,
                    ui.heading("Tree depths", "depths"),
                    self.figure(forest.depths(self._pair)),
                ),
            ),
        ]
