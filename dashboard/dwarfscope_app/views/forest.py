"""What the forests of a fit look at, and how well such forests predict."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import param
import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope._util.storage import digest
from dwarfscope.checks.evaluate import Trial, evaluate
from dwarfscope.fitting.nodes import about
from dwarfscope.grids.library import load_grid
from dwarfscope.report import results
from dwarfscope_app import plots
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.views.base import View
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.sidebar import grid_title

_FIRST_ONLY = "These tests have the wavelengths and S/N of the first spectrum alone."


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


def like_the_fit(fit: xr.DataTree, grid: str) -> Steps[xr.DataTree]:
    """Evaluate a forest with the fit's recipe and limits, at its first spectrum's range and S/N."""
    settings, spectrum = results.settings_of(fit), _first_spectrum(fit)
    if spectrum is None:
        raise InputError("Forests are tested on spectra, and this fit has only photometry.")
    own = load_grid(grid).attrs["parameters"].split()
    trial = Trial(
        recipe=settings.recipe,
        limits={name: span for name, span in settings.bounds.items() if name in own},
        range=(float(spectrum[0][0]), float(spectrum[0][-1])),
        snr=float(np.median(spectrum[1] / spectrum[2]).clip(1, 1000).round()),
        exclude=settings.exclude,
        absolute=about(results.leaf(fit, "observed"))["absolute"],
    )
    return (yield from evaluate(grid, None, trial))


def _each_tested(fit: xr.DataTree, grids: Sequence[str]) -> Steps[None]:
    """After each grid, a state carries its name and its test, or why it has none."""
    for i, grid in enumerate(grids):
        share, title = (i / len(grids), (i + 1) / len(grids)), f"testing on {grid_title(grid)}"
        try:
            tested: xr.DataTree | str = yield from within(
                like_the_fit(fit, grid), *share, f"{title}: "
            )
        except InputError as error:
            tested = str(error)
        yield Progress(title, share[1], (grid, tested))


class ForestView(View):
    """A test needs a second forest, without some nodes; each is grown on first sight."""

    title = "Forest"

    def build(self) -> Sequence[Any]:
        self.again = self.job_button("Test the forests", self._test, primary=False)
        self._tests: dict[str, xr.DataTree | str] = {}  # by grid; or why there is none
        self._inputs, self._begun = "", False  # of the fit that they are for
        self._places: dict[str, Any] = {}
        self.mark = self.stale_mark()
        return []

    def _forests(self) -> dict[str, xr.DataTree]:
        fit = self.state.fit
        found = results.fit_nodes(fit) if fit and not results.voided(fit) else []
        return {about(result)["grid"]: result for result in found if "importance" in result}

    @param.depends("state.fit")
    def draw(self) -> Sequence[Any]:
        """Every grid's importance on one plot, then each one's real versus predicted."""
        fit, forests = self.state.fit, self._forests()
        if not forests:
            how = "Press Fit, with RFR among the methods, to see what the forests look at."
            return [ui.empty((fit and results.voided(fit)) or how)]
        inputs = digest(fit.attrs["settings"], results.leaf(fit, "observed")["flux"].values)
        if inputs != self._inputs:
            self._tests, self._inputs, self._begun = {}, inputs, False
        shares = [
            (grid_title(grid), grid_colour(grid), results.leaf(result, "importance"))
            for grid, result in forests.items()
        ]
        spectrum = _first_spectrum(fit)
        is_joint = len(about(results.leaf(fit, "observed"))["parts"]) > 1
        self._places = {grid: ui.column(margin=0, min_height=190) for grid in forests}
        tested = []
        for grid, place in self._places.items():
            self._show_test(grid)
            tested += [ui.Html(ui.tag("b", ui.dot(grid_colour(grid), grid_title(grid)))), place]
        self.again.visible = not forests.keys() <= self._tests.keys()
        return [
            ui.row(ui.heading("Feature importance", "importance"), self.mark),
            self.figure(plots.importance(shares, spectrum and spectrum[:2])),
            ui.row(ui.heading("Real versus predicted", "predicted"), self.again),
            *([ui.Html(ui.tag("p", _FIRST_ONLY, style="muted"))] if spectrum and is_joint else []),
            *tested,
        ]

    def _show_test(self, grid: str) -> None:
        place = self._places[grid]
        tested = self._tests.get(grid, "A forest is tested here on models that it has not seen.")
        if isinstance(tested, str):
            place.objects = [ui.empty(tested)]
        else:
            self.fill(place, grid, partial(plots.real_versus_predicted, tested))

    def refresh(self) -> None:
        """Redraw, and begin the tests if they are due."""
        super().refresh()
        self._start()

    @param.depends("state.runner.busy", watch=True)
    def _start(self) -> None:
        if self.in_sight and not (self.state.runner.busy or self._begun) and self._forests():
            self._begun = True
            pn.state.execute(self._test)

    async def _test(self, event: object = None) -> None:
        inputs, grids = self._inputs, [grid for grid in self._forests() if grid not in self._tests]

        def watch(found: list[tuple[str, xr.DataTree | str]]) -> None:
            for grid, tested in found if inputs == self._inputs else ():
                self._tests[grid] = tested
                self._show_test(grid)
            self.again.visible = not self._places.keys() <= self._tests.keys()

        if grids:
            await self.state.runner.run(_each_tested(self.state.fit, grids), watch)
