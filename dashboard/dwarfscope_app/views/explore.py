"""Sliders through any grid, or the free atmosphere, over the data, with χ² and a χ² map."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui
import param
import xarray as xr
from bokeh.events import Tap

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.option import items
from dwarfscope._util.quantities import ATMOSPHERE, Quantity
from dwarfscope.fitting.explore import Explorer
from dwarfscope.fitting.nodes import about
from dwarfscope.models.parameter import Parameter
from dwarfscope.opacities import library as opacities
from dwarfscope.report import results
from dwarfscope.synthetic import points_of
from dwarfscope_app import wording
from dwarfscope_app.plots.explore import Chi2Map, ModelPlot, Pin, ProfilePlot, pin_at
from dwarfscope_app.plots.palette import OTHERS
from dwarfscope_app.views.base import View
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.fetching import fetch_opacities

_MAX_SLIDERS = 25
_FIELDS = ("range", "exclude", "magnitude", "band", "kind", "parallax", "photometry")
_AXES = ("across", "up")
# The sliders scroll beneath the spectrum, which stops below the tabs and the status line.
_STAYS_IN_SIGHT = """
:host {min-width: 0 !important}
@media (min-height: 600px) {
  :host {position: sticky; top: 74px; z-index: 40;
    background: var(--mui-palette-background-paper)}
}"""


def _slider(parameter: Parameter, value: float) -> Any:
    label = Quantity(parameter.symbol, parameter.unit).label
    if parameter.categories:
        options = {str(text): float(i) for i, text in enumerate(parameter.categories)}
        return ui.select(label, options, value)
    step = 10 ** np.floor(np.log10(parameter.step / 10))
    scale = {"start": parameter.low, "end": parameter.high, "step": step, "value": value}
    look = {"size": "small", "format": "0" if step >= 1 else "0.00", "margin": (2, 14), **ui.WIDE}
    return pmui.FloatSlider(label=label, **scale, **look)


def _spelled(explorer: Explorer, point: Array) -> str:
    """A grid and a point in it, for the address."""
    return ":".join([explorer.model.name, *(f"{value:.6g}" for value in point)])


def _point_of(explorer: Explorer, text: str) -> Array | None:
    """The point that `_spelled` gave, if it is one of this grid."""
    model, (grid, *values) = explorer.model, text.split(":")
    with suppress(ValueError):
        point = np.array(values, float)
        if grid == model.name and len(point) == len(model.names) and np.isfinite(point).all():
            point = np.where([bool(p.categories) for p in model.free], point.round(), point)
            return point.clip(model.low, model.high)
    return None


def _closest(explorer: Explorer, fit: xr.DataTree | None) -> Array:
    """The closest model that a fit's MCMC found, within its limits; or else that of the grid."""
    for each in results.fits_within(fit) if fit else ():
        for facts in map(about, results.fit_nodes(each, ranked=True)):
            is_this = (facts["grid"], facts["method"]) == (explorer.model.name, "mcmc")
            if is_this and set(explorer.model.names) <= set(facts.get("best_parameters", ())):
                return points_of(explorer.model, facts["best_parameters"])[0]
    return explorer.closest()


def _pins_of(texts: Sequence[str], explorer_of: Callable[[str], Explorer]) -> dict[str, Pin]:
    """The curve of each pin that these data and grids allow."""
    pins = {}
    for text in texts[-len(OTHERS) :]:
        with suppress(InputError):
            explorer = explorer_of(text.partition(":")[0])
            if (point := _point_of(explorer, text)) is not None:
                pins[text] = pin_at(explorer, point)
    return pins


class ExploreView(View):
    """The sliders, the map and the buttons all move one `point`, which the plots follow."""

    title = "Explore"
    point = param.List([], doc="The values of the model's free parameters.")

    def build(self) -> Sequence[Any]:
        first, also = self.state.form.usable_seats()[0], {"Free atmosphere": ATMOSPHERE}
        self.grid = self.grid_select("Grid", "explored", first, also)
        self.fetch = self.job_button("Fetch the starter opacities", self._fetch)
        self.explorer: Explorer | None = None
        self._drawn_for: xr.DataTree | None = None  # the fit whose pixels and closest model it has
        self._pins: dict[str, Pin] = {}  # by how the address spells them
        self.key = ui.Html(margin=(0, 64))
        self.to_best = ui.button("Start from the closest model", self._to_best)
        buttons = [
            self.to_best,
            ui.button("Pin this curve", self._pin),
            ui.button("Clear pins", lambda event: self._keep_pins({})),
        ]
        return [ui.wrapped(self.grid, *buttons)]

    async def _fetch(self, event: object) -> None:
        if await fetch_opacities(self.state):
            self.invalidate()

    @param.depends("state.finished", watch=True)
    def _follow_the_fit(self) -> None:
        if self.state.finished is not None and self.state.finished is not self._drawn_for:
            self.invalidate()

    @param.depends(
        "state.sources", "state.turns", "grid.value", *(f"state.form.{name}" for name in _FIELDS)
    )
    def draw(self) -> Sequence[Any]:
        """A notice, until the data have been matched to the grid."""
        self.explorer, state = None, self.state
        grid, spectra, filters = self.grid.value, state.spectra, state.filters
        form = state.form.only(*_FIELDS)
        self.to_best.disabled = state.is_guessing  # it would give a mystery object away
        fit = self._drawn_for = None if state.stale else state.finished
        among = results.grids_of(fit) if fit else ()

        def prepare() -> tuple[Explorer, Array, dict[str, Pin]]:
            settings = form.settings(filters)
            explorer_of = cache(partial(Explorer, spectra=spectra, settings=settings, among=among))
            pins = _pins_of(items(state.choices.get("pins", "")), explorer_of)
            return explorer_of(grid), _closest(explorer_of(grid), fit), pins

        def refused(error: InputError) -> None:
            can_fetch = grid == ATMOSPHERE and state.owner and not opacities.is_ready()
            said = ui.empty(wording.on_the_page(str(error)))
            self.content.objects = [said, ui.row(self.fetch)] if can_fetch else [said]

        self.compute("explorer", prepare, lambda prepared: self._lay_out(*prepared), refused)
        return [ui.empty("Matching the data to the grid…")]

    def _lay_out(self, explorer: Explorer, best: Array, pins: dict[str, Pin]) -> None:
        """The spectrum, then the sliders beside the map."""
        asked = _point_of(explorer, self.state.choices.get("point", ""))
        self._best, self._pins = best, pins
        start = self.state.mystery.starting_point(explorer) if self.state.is_guessing else best
        self.point = (start if asked is None else asked).tolist()
        self.sliders = list(map(_slider, explorer.model.free[:_MAX_SLIDERS], self.point))
        for i, slider in enumerate(self.sliders):
            pn.bind(self._slide, i, slider, watch=True)
            is_dragged = "value_throttled" in slider.param
            slider.param.watch(self._settle, "value_throttled" if is_dragged else "value")
        first = explorer.at(np.array(self.point))
        self.plot = ModelPlot(explorer, first)
        self.profile = None if first.temperature is None else ProfilePlot()
        self.explorer, beside = explorer, self._map_place(explorer)
        self._show_pins()
        self._show_model()
        self._show_map()
        below = ui.wrapped(*self._slider_columns(explorer), beside)
        spectrum = ui.column(ui.figure(self.plot.figure), stylesheets=[_STAYS_IN_SIGHT])
        self.content.objects = [spectrum, self.key, below]
        if asked is not None:
            self._note_guess(explorer)

    def _slider_columns(self, explorer: Explorer) -> list[Any]:
        """One; or for an atmosphere its gases, its temperatures, and the profile that they make."""
        why = ui.Html(ui.why("explore"))
        if self.profile is None:
            return [ui.share(220, *self.sliders, why)]
        split = explorer.model.names.index("t_1bar")
        columns = (
            [*self.sliders[:split], why],
            self.sliders[split:],
            [ui.figure(self.profile.figure)],
        )
        return [ui.share(200, *each) for each in columns]

    def _map_place(self, explorer: Explorer) -> Any:
        smooth = {p.symbol: p.name for p in explorer.model.free if not p.categories}
        self.axes: list[Any] = []
        if explorer.likelihood is None or len(smooth) < 2:
            return ui.share(420, ui.empty("With a spectrum loaded, a map of χ² appears here."))
        if self.state.is_guessing:
            return ui.share(420, ui.empty("A map of χ² appears here once the answer is revealed."))
        unused = list(smooth.values())
        for key in _AXES:
            asked = self.state.choices.get(key)
            unused.remove(chosen := asked if asked in unused else unused[0])
            self.axes.append(ui.select(f"Map {key}", smooth, chosen, 110))
            self.axes[-1].param.watch(self._choose_axis, "value")
        self.map = Chi2Map()
        self.map.figure.on_event(Tap, self._tapped)
        # Beside the map, so that all of it fits below the spectrum in a window 720 pixels high.
        axes = pn.Column(*self.axes, ui.Html(ui.why("map")), width=165)
        return ui.share(420, ui.row(ui.figure(self.map.figure), axes), grow=3)

    def _choose_axis(self, event: param.parameterized.Event) -> None:
        """Choosing the other axis's parameter swaps the two."""
        for axis in self.axes:
            if axis is not event.obj and axis.value == event.new:
                axis.value = event.old
        self.remember(**{key: axis.value for key, axis in zip(_AXES, self.axes, strict=False)})
        self._show_map()

    def _note_guess(self, explorer: Explorer) -> None:
        if self.state.is_guessing:
            self.state.mystery = self.state.mystery.with_guess(explorer, np.array(self.point))

    def _settle(self, *events: object) -> None:
        """The point has come to rest."""
        if self.explorer:
            self.remember(point=_spelled(self.explorer, np.array(self.point)))
            self._note_guess(self.explorer)
            self._show_map()

    def _slide(self, column: int, value: float) -> None:
        self.point = [value if i == column else old for i, old in enumerate(self.point)]

    @param.depends("point", watch=True)
    def _show_model(self) -> None:
        if self.explorer is not None:
            with pn.io.hold():
                self.plot.show(look := self.explorer.at(np.array(self.point)))
                if self.profile:
                    self.profile.show(look)

    def _show_map(self, *events: object) -> None:
        if (explorer := self.explorer) is None or not self.axes:
            return
        names, point = [axis.value for axis in self.axes], np.array(self.point)

        def show(chi2: xr.DataArray) -> None:
            if explorer is self.explorer:
                self.map.show(chi2, names, [point[explorer.model.names.index(n)] for n in names])

        self.compute("map", partial(explorer.chi2_map, point, *names), show)

    def _move(self, explorer: Explorer, point: Array) -> None:
        self.point = point.clip(explorer.model.low, explorer.model.high).tolist()
        for slider, value in zip(self.sliders, self.point, strict=False):
            slider.value = value
        self._settle()

    def _tapped(self, event: Tap) -> None:
        if (explorer := self.explorer) and (values := self.map.values_at(event.x, event.y)):
            point = np.array(self.point)
            for name, value in values.items():
                point[explorer.model.names.index(name)] = value
            self._move(explorer, point)

    def _to_best(self, event: object) -> None:
        if self.explorer:
            self._move(self.explorer, self._best)

    def _pin(self, event: object) -> None:
        explorer, point = self.explorer, np.array(self.point)
        if explorer and np.isfinite(explorer.at(point).flux).all():
            pins = [*self._pins.items(), (_spelled(explorer, point), pin_at(explorer, point))]
            self._keep_pins(dict(pins[-len(OTHERS) :]))

    def _keep_pins(self, pins: dict[str, Pin]) -> None:
        self._pins = pins
        self.remember(pins=",".join(pins))
        if self.explorer:
            self._show_pins()

    def _show_pins(self) -> None:
        self.plot.pin(pins := list(self._pins.values()))
        named = zip(OTHERS, pins, strict=False)
        self.key.show(
            ui.tag("div", *(ui.tag("div", ui.dot(c, p.text)) for c, p in named), style="small")
        )
