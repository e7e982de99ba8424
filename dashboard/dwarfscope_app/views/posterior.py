"""The corner plot, filling in live; traces; and the models of a selection."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import param
import xarray as xr
from bokeh.models import ColumnDataSource

from dwarfscope import synthetic
from dwarfscope._util.constants import Array
from dwarfscope._util.quantities import estimate, is_nuisance
from dwarfscope.fitting.nodes import about
from dwarfscope.report import results
from dwarfscope.report.folding import folded
from dwarfscope_app import plots
from dwarfscope_app.plots import spectra
from dwarfscope_app.plots.live import LiveCorner, Traces
from dwarfscope_app.plots.overlays import (
    ADOPTED,
    ALONE,
    GRIDS,
    IN_ATMOSPHERE,
    Overlay,
    layer_of,
    overlays,
)
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.plots.posterior import MAX_PARAMETERS, Layer, varying
from dwarfscope_app.views.base import View
from dwarfscope_app.views.checks import measure_coverage
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.results import layers_table
from dwarfscope_app.widgets.sidebar import grid_title

_SELECTED_MODELS = 25
_CHAINS = ("mcmc", "binary")


def _results_on(fit: xr.DataTree | None, grid: str) -> list[xr.DataTree]:
    return [r for r in results.fit_nodes(fit) if about(r)["grid"] == grid] if fit else []


def _models(result: xr.DataTree, index: Array, unit: float) -> dict[str, Any]:
    if not len(index):
        return {"xs": [], "ys": []}
    draws = synthetic.chosen_draws(result, index[:_SELECTED_MODELS])
    wavelength, flux = synthetic.draw_spectra(result, draws)
    lines = list((flux / unit).astype(np.float32))
    return {"xs": [wavelength.astype(np.float32) for _ in lines], "ys": lines}


class PosteriorView(View):
    """While MCMC runs this follows the grid being sampled; afterwards, what is chosen."""

    title = "Posterior"
    corner: LiveCorner

    def build(self) -> Sequence[Any]:
        self.shown = ui.select("Show", {"": ""}, width=410)
        pn.bind(self._choose, self.shown, watch=True)
        self.zoom = self.choice(ui.switch("Zoom to MCMC"), "zoom")
        self.unfolded = self.unfolding_switch()
        self.caption = ui.Html(min_height=22, css_classes=["caption"])
        label = "Measure coverage (50 spectra each)"
        self.measure = self.job_button(label, self._measure, primary=False)
        self._streaming: object = None  # the grid, parameters and layers of the live plot
        return [ui.wrapped(self.shown, self.zoom, self.unfolded, self.stale_mark()), self.caption]

    def _choose(self, key: str) -> None:
        if not self._drawing:  # the visitor did, and not a new fit
            self.remember(overlay=key)

    @param.depends("state.live", watch=True)
    def _stream(self) -> None:
        live = self.state.live
        if live is not None and live.method in _CHAINS and self.in_sight:
            with self.drawing():
                self._show_live(live.grid, live.live)
        elif self._streaming:
            self.invalidate()

    def _show_live(self, grid: str, draws: dict[str, Array]) -> None:
        draws = {name: values for name, values in draws.items() if not is_nuisance(name)}
        chain = Layer("MCMC", grid_colour(grid), draws)
        earlier = [] if self.zoom.value else _results_on(self.state.fit, grid)
        layers = [*(layer_of(r) for r in earlier if about(r)["method"] == "rfr"), chain]
        if not (names := varying([chain])[:MAX_PARAMETERS]):
            return
        if self._streaming == (shape := (grid, names, len(layers))):
            self.corner.update(layers)
        else:
            self._streaming = shape
            self.corner, self.traces = (
                LiveCorner(names, layers, contours=False),
                Traces(names, chain.colour),
            )
            self.content.objects = [self._side_by_side()]
        self.traces.update(draws)
        self.caption.show(f"Sampling {grid_title(grid)}…")

    def _side_by_side(self) -> Any:
        corner = ui.share(450, ui.figure(self.corner.figure), grow=4)
        return ui.wrapped(corner, ui.share(230, ui.figure(self.traces.figure)))

    @param.depends("state.fit", "state.coverages", "shown.value", "zoom.value", "unfolded.value")
    def draw(self) -> Sequence[Any]:
        """The finished posteriors of the chosen overlay."""
        fit, self._streaming = self.state.fit, None
        self.caption.show("")
        self.shown.visible, self.unfolded.visible = fit is not None, False
        if fit is None:
            return [ui.empty("Press Fit, and the corner plot fills in here while MCMC runs.")]
        known = {each.key: each for each in overlays(fit, unfolded=self.unfolded.value)}
        if (reason := results.voided(fit)) and ADOPTED not in known:
            return [ui.empty(reason)]
        asked = self.state.choices.get("overlay")
        ui.offer(self.shown, {each.title: key for key, each in known.items()}, asked)
        overlay = known[self.shown.value]
        by_method, every = overlay.key not in (GRIDS, ALONE, IN_ATMOSPHERE), overlay.results
        self.unfolded.visible = overlay.key == GRIDS and bool(folded(fit))
        chains = [result for result in every if about(result)["method"] in _CHAINS]
        self.zoom.visible = by_method and 0 < len(chains) < len(every)
        if self.zoom.visible and self.zoom.value:
            overlay = Overlay(overlay.key, overlay.title, chains[-1:], [layer_of(chains[-1])])
        self.corner = LiveCorner(overlay.names, overlay.shown, overlay.labels)
        labels = {name: overlay.labels[name] for name in overlay.names}
        table = ui.Html(layers_table(overlay.shown, labels), css_classes=["layers"])
        if overlay.key == ADOPTED:
            return [ui.figure(self.corner.figure), ui.Html(ui.why("adopted corner")), table]
        traced = chains[0 if overlay.key == GRIDS else -1] if chains else None
        return [
            *self._with_traces(traced, overlay),
            table,
            ui.heading("The models of the selected draws"),
            self._selection_plot(results.fit_of(every[0]), overlay.results),
            *(self._methods(every) if by_method else []),
        ]

    def _methods(self, every: list[xr.DataTree]) -> list[Any]:
        headings = ["Method", "Seconds", "Width in Teff (K)", "68% coverage of Teff"]
        return [
            ui.heading("The methods side by side", "methods"),
            ui.Html(ui.table(headings, map(self._method_row, every)), css_classes=["methods"]),
            *([] if results.is_retrieved(about(every[0])) else [ui.row(self.measure)]),
        ]

    def _with_traces(self, chain: xr.DataTree | None, overlay: Overlay) -> list[Any]:
        if chain is None:
            return [ui.figure(self.corner.figure), ui.Html(ui.why("corner"))]
        facts = about(chain)
        shown = zip(overlay.results, overlay.layers, strict=True)
        colour = next(layer.colour for result, layer in shown if result is chain)
        self.traces = Traces(self.corner.names, colour)
        self.traces.update(results.draws_of(chain))
        test = f"R-hat {facts['rhat_max']:.3f}" if facts["rhat_max"] else "Geweke's test"
        outcome = "Converged" if facts["converged"] else "Not converged"
        whose = f"{facts['method_title']} on {facts['title']}"
        self.caption.show(f"{outcome}: {test}, ESS {facts['ess_min']:,.0f}, for {whose}")
        whys = ui.Html(ui.why("corner")), ui.Html(ui.why("traces"), max_width=300)
        return [self._side_by_side(), ui.row(*whys)]

    def _selection_plot(self, fit: xr.DataTree, shown: list[xr.DataTree]) -> Any:
        title = "Drag a box in the corner plot to draw those models here"
        plot = plots.to_bokeh(spectra.fit_data(fit, height=280, title=title))
        unit = spectra.scale_of(fit)[1].unit

        def show(result: xr.DataTree, lines: ColumnDataSource, index: Array) -> None:
            work = partial(_models, result, index, unit)
            self.compute(lines.name, work, partial(setattr, lines, "data"))

        for result, layer in zip(shown, self.corner.layers, strict=False):
            lines = ColumnDataSource({"xs": [], "ys": []}, name=f"selected {layer.label}")
            plot.multi_line(
                "xs", "ys", source=lines, color=layer.colour, alpha=0.4, level="underlay"
            )
            self.corner.on_select(layer, partial(show, result, lines))
        return ui.figure(plot)

    def _method_row(self, result: xr.DataTree) -> list[str]:
        facts, draws, width, covered = about(result), results.draws_of(result), "", "not measured"
        if "teff" in draws:
            teff = estimate(draws["teff"])
            width = f"{teff['high'] - teff['low']:.1f}"
        recipe = results.settings_of(self.state.fit).recipe
        known = self.state.coverages.get((facts["grid"], facts["method"], recipe))
        if known is not None and "teff" in known["parameter"]:
            share = known["coverage"].sel(parameter="teff", level=0.68).item()
            covered = f"{share:.0%} of {known.attrs['trials']}"
        return [facts["method_title"], f"{facts['seconds']:.2f}", width, covered]

    async def _measure(self, event: object) -> None:
        settings, grid = results.settings_of(self.state.fit), self.shown.value
        for method in map(str, settings.methods):
            if not await measure_coverage(self.state, grid, method, settings.recipe, 50):
                return
