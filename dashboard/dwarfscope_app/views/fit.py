"""The answer, the spectrum with each grid's model, and a card per grid."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import panel as pn
import param
import xarray as xr
from markupsafe import Markup

from dwarfscope._util.errors import InputError
from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.settings import Settings
from dwarfscope.report import results
from dwarfscope.report.folding import shown_nodes
from dwarfscope.report.summary import summarize
from dwarfscope_app import plots, wording
from dwarfscope_app.answer import answer
from dwarfscope_app.plots.marks import Plot
from dwarfscope_app.plots.overlays import alone
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.plots.physics import temperature_profile
from dwarfscope_app.views.base import View, mark_of
from dwarfscope_app.visitor.refinement import send_back
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.fetching import fetch
from dwarfscope_app.widgets.results import cards, folded_lines, head
from dwarfscope_app.widgets.reveal import reveal

T = TypeVar("T")
_SEE_ATMOSPHERE = "The Atmosphere view has the retrieved temperatures and abundances."
_NO_MODELS = "None"
_POSTERIOR = "posterior"
_SPECTRUM_HEIGHT = 480  # pixels, with the residuals


class _Section(NamedTuple):
    heading: str
    explanation: str  # its key
    model: Any  # Bokeh's


def loaded_spectrum(view: View) -> Any:
    """The loaded spectra with the masks as typed so far."""
    state, form = view.state, view.state.form
    if not state.sources:
        return ui.empty(
            "Choose or drop a spectrum in the sidebar, or type photometry in the Data view. A "
            "known luminosity goes in the advanced settings."
        )
    typed = Settings()
    with suppress(InputError):  # which stands beside its field
        typed = form.only("range", "exclude").settings({})
    outside = [(0, typed.range[0]), (typed.range[1], float("inf"))] if typed.range else []
    masks = [*typed.exclude, *outside]
    return view.of_spectra("spectrum", partial(plots.spectrum, state.spectra, masks))


def _drawn(define: Callable[..., Plot], *arguments: Any) -> Any:
    return plots.to_bokeh(define(*arguments))


def _context(fit: xr.DataTree, ranked: list[xr.DataTree]) -> list[_Section]:
    """The plots that only some fits have."""
    found = []
    if len(ranked) > 1:
        found.append(
            _Section("Why the grids rank as they do", "gains", _drawn(plots.gains, ranked))
        )
    if "spectral_type" in fit:
        found.append(_Section("Spectral type", "type", _drawn(plots.spectral_type, fit)))
    if "log_lbol" in results.leaf(fit, "adopted"):
        found.append(_Section("On the evolutionary tracks", "tracks", _drawn(plots.tracks, fit)))
    if separate := alone(fit):
        labels, colours, nodes = zip(*separate, strict=True)
        model = _drawn(partial(plots.fit_spectrum, labels=labels, colours=colours), fit, nodes)
        found.append(_Section("What each instrument alone predicts", "separate", model))
    for result in ranked:
        if "temperature_profile" in result and not results.is_retrieved(about(result)):
            facts, profile = about(result), results.leaf(result, "temperature_profile")
            model = _drawn(temperature_profile, profile, grid_colour(facts["grid"]))
            found.append(_Section(f"Temperature profile, {facts['title']}", "profile", model))
    return found


def _laid_out(summary: dict[str, Any], sections: list[_Section]) -> list[Any]:
    """The ranking; the type beside the tracks; then the indices, and any other plot."""
    above, beside, below = list[Any](), list[Any](), []
    if summary["indices"]:
        table = ui.Html(ui.table(*wording.indices_table(summary)), max_width=420)
        below.append(ui.share(300, ui.heading("Spectral indices", "indices"), table))
    for heading, key, model in sections:
        row = {"gains": above, "type": beside, "tracks": beside}.get(key, below)
        row.append(ui.share(400, ui.heading(heading, key), ui.figure(model)))
    return [*map(ui.wrapped, above), ui.wrapped(*beside), *map(ui.wrapped, below)]


class FitView(View):
    """The first thing that a visitor sees."""

    title = "Fit"

    def build(self) -> Sequence[Any]:
        self.answer, self._said = ui.Html(css_classes=["answer"]), Markup()
        # These stay on the page and only change their content, which is far quicker.
        self.spectrum, self.context = ui.column(margin=0), ui.column(margin=0)
        self.notes, self.cards = ui.Html(), ui.Html()
        self.curves, self.unfolded = (
            ui.select("Models", {_NO_MODELS: ""}, width=290),
            self.unfolding_switch(),
        )
        pn.bind(self._choose_curves, self.curves, watch=True)
        self.methods = ui.button("Set RFR beside MCMC", self._open_methods, variant="text")
        self.controls = ui.wrapped(self.curves, self.unfolded, self.methods)
        self._bare: object = None  # the sources, while the plot is of them alone
        self._wanted: dict[str, list[str]] = {}
        label = "Fetch the wider samplings, and fit again"
        self.fetch = self.job_button(label, self._fetch, primary=False)
        self.send = self.job_button("Put this fit in its triage row", self._send, primary=False)
        return [self.answer]

    @param.depends("state.stale", watch=True)
    def _show_answer(self) -> None:
        self.answer.show(ui.tag("div", mark_of(self.state), self._said, style="box verdict"))

    @param.depends("state.form.range", "state.form.exclude", watch=True)
    def _follow_the_form(self) -> None:
        if self.state.fit is None:  # a fit keeps the masks that it was made with
            self.invalidate()

    @param.depends("state.runner.lengthy", watch=True)
    def _show_the_models_so_far(self) -> None:
        if self.state.runner.lengthy and self.state.fit is not self.state.finished:
            self.invalidate()

    def _show_later(
        self, purpose: str, work: Callable[[], T], place: pn.Column, lay_out: Callable[[T], Any]
    ) -> None:
        """Fill a place with what is drawn of the fit off the loop, if that fit is still shown."""
        fit = self.state.fit

        def show(drawn: T) -> None:
            if self.state.fit is fit:
                place.objects = lay_out(drawn)

        self.compute(purpose, work, show, can_wait=True)

    def _show_spectrum(self, fit: xr.DataTree) -> None:
        """Add the models to the data; but not those that are about to be replaced."""
        if self._drawing and self._bare is not self.state.sources and self.spectrum.objects:
            self.spectrum.objects = []
        if results.is_finished(fit) or self.state.runner.lengthy:
            self._bare = None
            is_best, method = self.curves.value != _POSTERIOR, self.curves.value
            shown = shown_nodes(fit, ranked=not is_best, unfolded=self.unfolded.value)
            shown = [result for result in shown if not is_best or about(result)["method"] == method]
            work = partial(_drawn, partial(plots.fit_spectrum, best=is_best), fit, shown)
            self._show_later("models", work, self.spectrum, lambda model: [ui.figure(model)])

    def _offer_curves(self, fit: xr.DataTree) -> None:
        """Offer the curves that each method's χ² belongs to, the most thorough first."""
        every = [*results.fit_nodes(fit, ranked=True)[:1], *shown_nodes(fit)]
        options = {wording.curve_title(facts): facts["method"] for facts in map(about, every)}
        options["The posterior's median and band"] = _POSTERIOR
        self.curves.disabled = self.methods.disabled = False
        ui.offer(self.curves, options, self.state.choices.get("models"))

    def _choose_curves(self, key: str) -> None:
        if not self._drawing and self.state.fit:  # the visitor did, and not a new fit
            self.remember(models=key)
            self._show_spectrum(self.state.fit)

    def _open_methods(self, event: object) -> None:
        self.remember(objects="fitted")
        self.state.view = "Benchmarks"

    def _invitation(self) -> Markup:
        lead = "Press Fit for this object's temperature, and how far to believe it."
        how = (
            "A random forest and MCMC fit each grid. The adopted values weigh the spectrum's "
            "shape, its brightness and what you know against real dwarfs and evolutionary tracks."
        )
        return ui.tag("p", lead, style="lead") + ui.tag("p", how, style="muted")

    @param.depends("state.fit", "state.sources", "state.row", "unfolded.value")
    def draw(self) -> Sequence[Any]:
        """The spectrum alone, or the whole fit."""
        state = self.state
        if self.context.objects:
            self.context.objects = []
        if (fit := state.fit) is None:
            self._said = self._invitation()
            self._show_answer()
            return self._without_models("")
        found = answer(summary := summarize(fit), fit)
        self._said = head(summary, found) + ui.why("adopted")
        self._show_answer()
        above = [ui.row(self.send)] if state.row and fit is state.finished else []
        if state.mystery and fit is state.finished:
            above.append(ui.Html(reveal(state.mystery, summary)))
        if results.voided(fit):
            shown = self._without_models(ui.notes(found.notes))
            if summary["adopted"]:  # from a luminosity alone
                self._show_context(fit, summary)
            return [*above, *shown]
        self.unfolded.visible = bool(summary["folded"])
        ranked = [about(result)["grid"] for result in self._ranked(fit)]
        heading = ui.tag("h2", wording.posteriors_heading(summary)) + ui.why("cards")
        flags = ui.tag("div", *map(ui.doubt, found.flags), style="flags")
        elsewhere = [_SEE_ATMOSPHERE] if wording.retrieved(summary) else []
        self.notes.show(ui.why("spectrum") + ui.notes([*elsewhere, *found.notes]))
        self.cards.show(heading + cards(summary, ranked) + folded_lines(summary) + flags)
        self.spectrum.min_height = _SPECTRUM_HEIGHT
        self._offer_curves(fit)
        self._show_spectrum(fit)
        if results.is_finished(fit):
            self._show_context(fit, summary)
        return [
            *above,
            self.controls,
            self.spectrum,
            self.notes,
            *self._offer(summary["fetch"]),
            self.cards,
            self.context,
        ]

    def _ranked(self, fit: xr.DataTree) -> list[xr.DataTree]:
        return shown_nodes(fit, ranked=True, unfolded=self.unfolded.value)

    def _show_context(self, fit: xr.DataTree, summary: dict[str, Any]) -> None:
        work = partial(_context, fit, self._ranked(fit))
        self._show_later("context", work, self.context, partial(_laid_out, summary))

    def _without_models(self, notes: str) -> list[Any]:
        self._bare = self.state.sources
        # Room is kept for the residuals, so that the first ranking need not lay the page out anew.
        height = None if self.state.fit else _SPECTRUM_HEIGHT
        self.spectrum.param.update(objects=[loaded_spectrum(self)], min_height=height)
        self.notes.show(notes)
        self.cards.show("")
        self.curves.disabled, self.methods.disabled, self.unfolded.visible = True, True, False
        ui.offer(self.curves, {_NO_MODELS: ""})
        return [self.controls, self.spectrum, self.notes, self.cards, self.context]

    async def _send(self, event: object) -> None:
        if self.state.row and self.state.finished:
            await self.attempt(send_back(self.state))

    def _offer(self, samplings: dict[str, str]) -> list[Any]:
        """A button that fetches the samplings that reach more of the data, and fits again."""
        self._wanted = {name: [sampling] for name, sampling in samplings.items()}
        return [ui.row(self.fetch)] if samplings and self.state.owner else []

    async def _fetch(self, event: object) -> None:
        if await fetch(self.state, self._wanted):
            await self.state.run_fit()
