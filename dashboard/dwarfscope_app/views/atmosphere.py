"""A free retrieval: its numbers beside the grids', its spectrum, and its structure in depth."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import param
import xarray as xr

from dwarfscope.opacities import library
from dwarfscope.report import results
from dwarfscope.report.summary import summarize
from dwarfscope_app import plots, wording
from dwarfscope_app.answer import atmosphere_doubts
from dwarfscope_app.plots.marks import Plot
from dwarfscope_app.plots.overlays import alone, layer_of
from dwarfscope_app.views.base import View
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.fetching import fetch_opacities
from dwarfscope_app.widgets.results import atmosphere_figures

_INVITATION = (
    "Retrieve temperatures and abundances from radiative transfer, with no grid. It is for "
    "cloud-free T and Y dwarfs, and takes a minute or two. The Posterior view shows it live."
)
_LACKING = (
    "An atmosphere needs opacities. The starter set is approximate, and is built from an 8 MB "
    "download."
)


def _spectrum(own: xr.DataTree) -> Plot:
    every = results.fit_nodes(own)
    layers = list(map(layer_of, every))
    labels, colours = [layer.label for layer in layers], [layer.colour for layer in layers]
    return plots.fit_spectrum(own, every, labels=labels, colours=colours)


def _each_alone(own: xr.DataTree) -> Plot:
    labels, colours, nodes = zip(*alone(own), strict=True)
    return plots.fit_spectrum(own, nodes, labels=labels, colours=colours)


class AtmosphereView(View):
    """Its button is Fit, with the atmosphere switched on."""

    title = "Atmosphere"

    def build(self) -> Sequence[Any]:
        form = self.state.form
        self.start = self.job_button("Retrieve the atmosphere", self._retrieve)
        self.fetch = self.job_button("Fetch the starter opacities", self._fetch)
        cloud = ui.linked(ui.switch("Grey cloud"), form, "cloud")
        separate = ui.linked(ui.switch("Each instrument alone too"), form, "separate")
        self.controls = ui.wrapped(self.start, cloud, separate, self.stale_mark())
        return [self.controls]

    async def _retrieve(self, event: object) -> None:
        self.state.form.atmosphere = True
        await self.state.run_fit()

    async def _fetch(self, event: object) -> None:
        await fetch_opacities(self.state)

    @param.depends("state.fit", "state.library_version")
    def draw(self) -> Sequence[Any]:
        """What was retrieved, or what it takes."""
        fit, is_ready = self.state.fit, library.is_ready()
        self.controls.visible = is_ready
        if fit is not None and (own := results.atmosphere_of(fit)) is not None:
            return self._retrieved(fit, own)
        if not is_ready and self.state.owner:
            return [ui.empty(_LACKING), ui.row(self.fetch)]
        if not is_ready:
            return [ui.empty(f"{_LACKING} Only this server's owner can fetch it.")]
        return [ui.empty((fit and results.no_atmosphere(fit)) or _INVITATION)]

    def _retrieved(self, fit: xr.DataTree, own: xr.DataTree) -> list[Any]:
        summary = summarize(fit)
        flags = ui.tag("div", *map(ui.doubt, atmosphere_doubts(summary)), style="worries")
        head = ui.tag("div", atmosphere_figures(summary), flags, style="box verdict")
        table = ui.table(*wording.atmosphere_table(summary)) + ui.notes(
            summary["atmosphere"]["notes"]
        )
        depths = [
            ui.share(400, ui.heading(heading, key), self.later(key, partial(plot, own), 400))
            for heading, key, plot in (
                ("Temperature and pressure", "structure", plots.temperature_structure),
                ("Abundances against equilibrium", "equilibrium", plots.abundances),
            )
        ]
        shown = [
            ui.Html(head, css_classes=["retrieved"]),
            self.later("spectrum", partial(_spectrum, own), 480),
            ui.wrapped(*depths),
            ui.heading("Beside the grids", "retrieval"),
            ui.Html(table, css_classes=["beside"]),
        ]
        if alone(own):
            shown.append(ui.heading("What each instrument alone predicts", "separate"))
            shown.append(self.later("alone", partial(_each_alone, own), 480))
        return shown
