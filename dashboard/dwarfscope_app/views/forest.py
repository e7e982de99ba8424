"""What the forests of a fit look at, and how well such forests predict."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui
import param
import xarray as xr
from bokeh.events import SelectionGeometry
from bokeh.models import BoxSelectTool

from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope._util.quantities import Quantity
from dwarfscope._util.storage import digest
from dwarfscope.checks.evaluate import Trial, evaluate
from dwarfscope.checks.omission import without_range
from dwarfscope.checks.predictions import forest_predictions
from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.settings import OPTIONS
from dwarfscope.grids.library import load_grid
from dwarfscope.report import results
from dwarfscope.report.folding import folded, shown_nodes
from dwarfscope_app import plots, wording
from dwarfscope_app.plots.forest import with_and_without
from dwarfscope_app.plots.marks import Plot
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.plots.posterior import Layer, varying
from dwarfscope_app.views.base import View
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.importance import bands_table
from dwarfscope_app.widgets.predictions import Predictions
from dwarfscope_app.widgets.results import layers_table
from dwarfscope_app.widgets.sidebar import grid_title

_WITH_ERRORS = (
    "These are the forests used in this fit. Coloured dots are simulated spectra with the same "
    "errors as the training set, and small dots are real dwarfs. Click one to see its spectrum."
)
_NOISE_FREE = (
    "These are other forests, trained and tested on models without any error, at the wavelengths "
    "of the first spectrum. Click a point to see its spectrum."
)
_HOW_TO_OMIT = "Drag across the plot, or type a range, to see the posterior without it."
_RETRAINED = "This fit's own forest was of another version, so this one was trained anew."
_Test = tuple[str, bool]  # a grid, and whether its test is free of noise


def _first_spectrum(fit: xr.DataTree) -> tuple[Any, Any, Any] | None:
    observed = results.leaf(fit, "observed")
    own = observed["source"].values == 0
    if about(observed)["parts"][0]["bands"]:
        return None
    return (
        observed["wavelength"].values[own],
        observed["flux"].values[own],
        observed["error"].values[own],
    )


def noise_free(fit: xr.DataTree, grid: str) -> Steps[xr.DataTree]:
    """Models against models as in the papers, with a fit's recipe, limits and wavelengths."""
    settings, spectrum = results.settings_of(fit), _first_spectrum(fit)
    if spectrum is None:
        raise InputError("That test is made on spectra, and this fit has only photometry.")
    own = load_grid(grid).attrs["parameters"].split()
    trial = Trial(
        recipe=settings.recipe,
        limits={name: span for name, span in settings.bounds.items() if name in own},
        range=(float(spectrum[0][0]), float(spectrum[0][-1])),
        snr=None,
        exclude=settings.exclude,
        absolute=about(results.leaf(fit, "observed"))["absolute"],
    )
    return (yield from evaluate(grid, None, trial))


def _each_tested(fit: xr.DataTree, tests: Sequence[_Test]) -> Steps[None]:
    """After each test, a state carries which it was and its result, or why it has none."""
    for i, (grid, is_noise_free) in enumerate(tests):
        share, title = (i / len(tests), (i + 1) / len(tests)), f"testing on {grid_title(grid)}"
        result = results.node(fit, f"fits/{grid}/rfr")
        steps = noise_free(fit, grid) if is_noise_free else forest_predictions(result)
        try:
            tested: xr.DataTree | str = yield from within(steps, *share, f"{title}: ")
        except InputError as error:
            tested = str(error)
        yield Progress(title, share[1], (tests[i], tested))


def _layer(result: xr.DataTree, ending: str = "") -> Layer:
    facts = about(result)
    return Layer(facts["title"] + ending, grid_colour(facts["grid"]), results.draws_of(result))


class ForestView(View):
    """The forests are tested on first sight, and trained again when a range is left out."""

    title = "Forest"

    def build(self) -> Sequence[Any]:
        self.again = self.job_button("Test the forests", self._test, primary=False)
        self.unfolded = self.unfolding_switch()
        self.noise_free = self.choice(ui.switch("Noise-free, as in the papers"), "noise_free")
        self.range = pmui.TextInput(
            label="Leave out (µm)", placeholder="1.1:1.35", size="small", width=150, margin=(8, 4)
        )
        self.range.param.watch(self._leave_out, "value")
        self.without = ui.column(margin=0)
        self._tests: dict[_Test, xr.DataTree | str] = {}  # or why there is none
        self._inputs, self._begun = "", set[_Test]()  # of the fit that they are for
        self._places: dict[str, Any] = {}
        self.mark = self.stale_mark()
        return []

    def _forests(self) -> dict[str, xr.DataTree]:
        fit = self.state.fit
        is_void = fit is None or results.voided(fit)
        shown = [] if is_void else shown_nodes(fit, unfolded=self.unfolded.value)
        return {about(result)["grid"]: result for result in shown if "importance" in result}

    @param.depends("state.fit", "unfolded.value", "noise_free.value")
    def draw(self) -> Sequence[Any]:
        """Every grid's importance on one plot, then each one's real versus predicted."""
        fit, forests = self.state.fit, self._forests()
        if not forests:
            how = "Press Fit, with RFR among the methods, to see what the forests look at."
            return [ui.empty((fit and results.voided(fit)) or how)]
        inputs = digest(fit.attrs["settings"], results.leaf(fit, "observed")["flux"].values)
        if inputs != self._inputs:
            self._tests, self._inputs, self._begun, self.range.value = {}, inputs, set(), ""
        shares = [
            (grid_title(grid), grid_colour(grid), results.leaf(result, "importance"))
            for grid, result in forests.items()
        ]
        self._places = {grid: ui.column(margin=0, min_height=220) for grid in forests}
        tested = []
        for grid, place in self._places.items():
            self._show_test(grid)
            tested += [ui.Html(ui.tag("b", ui.dot(grid_colour(grid), grid_title(grid)))), place]
        self.again.visible, self.unfolded.visible = bool(self._due()), bool(folded(fit))
        caption = _NOISE_FREE if self.noise_free.value else _WITH_ERRORS
        return [
            ui.wrapped(
                ui.share(220, ui.heading("Feature importance", "importance")),
                self.unfolded,
                self.mark,
            ),
            self._selectable(plots.importance(shares, (each := _first_spectrum(fit)) and each[:2])),
            ui.wrapped(self.range, ui.share(250, ui.Html(_HOW_TO_OMIT), align="center")),
            self.without,
            ui.heading("Importance by molecular band", "bands"),
            ui.Html(bands_table(shares), css_classes=["bands"]),
            ui.wrapped(
                ui.share(220, ui.heading("Real versus predicted", "predicted")),
                self.again,
                self.noise_free,
            ),
            ui.Html(ui.tag("p", caption, style="muted")),
            *tested,
        ]

    def _selectable(self, plot: Plot) -> Any:
        """A plot on which dragging chooses the range to leave out."""
        figure, tool = plots.to_bokeh(plot), BoxSelectTool(dimensions="width", persistent=True)
        tool.renderers = []  # it selects wavelengths, and no points
        figure.add_tools(tool)
        figure.toolbar.active_drag = tool
        figure.on_event(SelectionGeometry, self._selected)
        return ui.figure(figure)

    def _selected(self, event: SelectionGeometry) -> None:
        if event.final and event.geometry:
            self.range.value = "{x0:.3f}:{x1:.3f}".format(**event.geometry)

    async def _leave_out(self, event: object = None) -> None:
        fit, forests, inputs = self.state.fit, self._forests(), self._inputs
        self.without.objects = []
        if not (forests and self.range.value.strip()):
            return
        try:
            span = OPTIONS["range"].read(self.range.value)
            steps = without_range(fit, span)
        except InputError as error:
            self.state.refuse(error)
            return
        if self.state.runner.busy:
            self.range.value = ""
            self.state.refuse("Let the present job finish, and then choose the range again.")
        elif (again := await self.state.runner.run(steps)) and inputs == self._inputs:
            ending = f", without {span[0]:g}-{span[1]:g} µm"
            pairs = [
                (_layer(result), _layer(results.node(again, f"fits/{grid}/rfr"), ending))
                for grid, result in forests.items()
            ]
            self._show_without(pairs, results.labels_of(*forests.values()))

    def _show_without(self, pairs: list[tuple[Layer, Layer]], labels: dict[str, Quantity]) -> None:
        layers = [layer for pair in pairs for layer in pair]
        names = [name for name in varying(layers) if name not in wording.DERIVED]
        with self.drawing():
            self.without.objects = [
                ui.heading("The posterior without that range", "without"),
                self.figure(with_and_without(pairs, names)),
                ui.Html(
                    layers_table(layers, {n: labels[n] for n in names}), css_classes=["without"]
                ),
            ]

    def _show_test(self, grid: str) -> None:
        place = self._places[grid]
        tested = self._tests.get((grid, self.noise_free.value), "The forest is tested here.")
        if isinstance(tested, str):
            place.objects = [ui.empty(tested)]
            return
        said = [ui.Html(ui.tag("p", _RETRAINED, style="muted"))] * bool(
            tested.attrs.get("retrained")
        )

        def show(predictions: Predictions) -> None:
            place.objects = [*said, *predictions.laid_out()]

        self.compute(grid, partial(Predictions, tested), show)

    def _due(self) -> list[_Test]:
        tests = ((grid, self.noise_free.value) for grid in self._forests())
        return [test for test in tests if test not in self._tests]

    def refresh(self) -> None:
        """Redraw, and begin the tests if they are due."""
        super().refresh()
        self._start()

    @param.depends("state.runner.busy", watch=True)
    def _start(self) -> None:
        """Each test begins by itself once; after Cancel it takes the button."""
        due = set(self._due()) if self.in_sight and not self.state.runner.busy else set()
        if due - self._begun:
            self._begun |= due
            pn.state.execute(self._test)

    async def _test(self, event: object = None) -> None:
        inputs, due = self._inputs, self._due()

        def watch(done: list[tuple[_Test, xr.DataTree | str]]) -> None:
            for test, tested in done if inputs == self._inputs else ():
                self._tests[test] = tested
                if test[0] in self._places:
                    self._show_test(test[0])
            self.again.visible = bool(self._due())

        if due:
            await self.state.runner.run(_each_tested(self.state.fit, due), watch)
