"""A grid's report card, coverage on simulated spectra, and the checks of the neural posterior."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import param
import xarray as xr

from dwarfscope._util.quantities import symbol
from dwarfscope.checks.coverage import calibrate, report
from dwarfscope.checks.evaluate import Trial
from dwarfscope.checks.lc2st import check_result
from dwarfscope.checks.report_card import report_card
from dwarfscope.fitting.nodes import about
from dwarfscope.methods.registry import METHODS
from dwarfscope.report import results
from dwarfscope_app import plots
from dwarfscope_app.plots import report_card as report_card_plots
from dwarfscope_app.views.base import View
from dwarfscope_app.visitor.state import State
from dwarfscope_app.widgets import ui


async def measure_coverage(state: State, grid: str, method: str, recipe: str, trials: int) -> bool:
    """Run `calibrate` and keep its result; False if it did not finish."""
    found = await state.runner.run(calibrate(grid, method, trials, Trial(recipe=recipe)))
    if found is not None:
        state.coverages = state.coverages | {(grid, method, recipe): found}
    return found is not None


class ChecksView(View):
    """Whether the methods' error bars hold where the truth is known."""

    title = "Checks"

    def build(self) -> Sequence[Any]:
        methods = {m.title: f"{m.name},default" for m in METHODS.values() if not m.missing()}
        methods["Paper's chain"] = "mcmc,paper"
        counts = {str(n): n for n in (20, 50, 100, 300, 1000)}
        self.grid = self.grid_select("Grid", "checked", self.state.form.usable_seats()[0])
        self.method = self.choice(ui.select("Method", methods, "mcmc,default"), "method")
        self.trials = self.choice(ui.select("Spectra", counts, 50, 110), "trials")
        self.losses, self._epochs = ui.column(), -1
        self.test_button = self.job_button("Run the L-C2ST", self._test, primary=False)
        self._tested: tuple[object, xr.Dataset | None] = (None, None)
        self.card, self.mark = ui.column(margin=0), self.stale_mark()
        return [
            ui.heading("Report card: a grid on real dwarfs", "report card"),
            ui.wrapped(self.grid, self.job_button("Make the report card", self._make_card)),
            self.card,
            ui.heading("Coverage on simulations of that grid", "coverage"),
            ui.wrapped(self.method, self.trials, self.job_button("Measure", self._measure)),
        ]

    def _card(self) -> list[Any]:
        if (card := self.state.cards.get(self.grid.value)) is None:
            return [ui.empty("It fits each calibration dwarf in the grid's range, in seconds.")]
        return [
            self.later(name, partial(getattr(report_card_plots, name), card), 330)
            for name in ("scores", "residuals")
        ]

    @param.depends("state.live", watch=True)
    def _stream(self) -> None:
        live = self.state.live
        is_training = live is not None and live.method == "npe" and self.in_sight
        if is_training and len(live.live["training"]) != self._epochs:
            self._epochs = len(live.live["training"])
            self.fill(self.losses, "losses", partial(plots.losses, live.live))

    def _networks(self) -> list[xr.DataTree]:
        fits = results.fits_within(self.state.fit) if self.state.fit else []
        found = [result for fit in fits for result in results.fit_nodes(fit)]
        return [result for result in found if about(result)["method"] == "npe"]

    @param.depends("state.coverages", "state.cards", "state.fit", "grid.value")
    def draw(self) -> Sequence[Any]:
        """The card; every coverage measured so far, newest first; then NPE's own checks."""
        self.card.objects, shown = self._card(), []
        for calibration in reversed(self.state.coverages.values()):
            shares = report(calibration)["coverage"]
            rows = [
                (symbol(name), f"{share:.0%}", f"{shares['0.95'][name]:.0%}")
                for name, share in shares["0.68"].items()
            ]
            numbers = ui.Html(ui.table(["Holds the truth", "68% interval", "95% interval"], rows))
            plot = ui.share(420, self.figure(plots.coverage(calibration)), grow=4)
            shown.append(ui.wrapped(plot, ui.share(280, numbers, align="center")))
        shown = shown or [
            ui.empty(
                "Press Measure to fit simulated spectra and see how often the intervals hold the "
                "truth."
            )
        ]
        shown.append(ui.heading("Neural posterior: training", "losses"))
        if not (networks := self._networks()):
            how = "Choose NPE under Advanced settings and press Fit; the loss curve grows here."
            how = METHODS["npe"].missing() or how
            self.losses.objects, self._epochs = [ui.empty(how)], -1
            return [*shown, self.losses]
        self.fill(self.losses, "losses", partial(plots.losses, results.leaf(networks[0], "losses")))
        tested = self._tested[1] if self._tested[0] is self.state.fit else None
        return [
            *shown,
            self.losses,
            ui.row(ui.heading("Neural posterior: what it predicts", "spectrum"), self.mark),
            self.figure(plots.fit_spectrum(results.fit_of(networks[0]), networks)),
            ui.heading(
                "Neural posterior: is it right for this spectrum, on "
                f"{about(networks[0])['title']}?",
                "lc2st",
            ),
            self.test_button if tested is None else self.figure(plots.lc2st(tested)),
        ]

    async def _make_card(self, event: object) -> None:
        if (card := await self.state.runner.run(report_card(self.grid.value))) is not None:
            self.state.cards = self.state.cards | {card.attrs["grid"]: card}

    async def _measure(self, event: object) -> None:
        method, recipe = self.method.value.split(",")
        await measure_coverage(self.state, self.grid.value, method, recipe, self.trials.value)

    async def _test(self, event: object) -> None:
        fit = self.state.fit
        self._tested = fit, await self.state.runner.run(check_result(fit, self._networks()[0]))
        self.invalidate()
