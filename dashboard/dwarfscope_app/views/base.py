"""What every view shares: it is redrawn when its inputs change, but only while in sight."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ClassVar, TypeVar

import panel as pn
import panel_material_ui as pmui
import param

from dwarfscope._util.errors import InputError
from dwarfscope_app import plots
from dwarfscope_app.plots import style
from dwarfscope_app.plots.marks import Plot
from dwarfscope_app.visitor.state import State
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.sidebar import grid_titles

T = TypeVar("T")
_Request = tuple[Callable[[], Any], Callable[[Any], object], Callable[[InputError], object]]
_MANY_POINTS = 100_000  # these take about 50 ms to draw


def mark_of(state: State) -> str:
    """The badge of a fit that is stale or unfinished."""
    text = "Stale: inputs changed. Press Fit." if state.stale else ""
    if state.fit is not state.finished and not state.stale:
        text = "Unfinished: a fit is running."
    return ui.tag("span", text, style="stale") if text else ""


def _allowed(widget: Any, text: str) -> Any:
    """The value that some text names, if a control can take it; otherwise the one that it has."""
    if isinstance(widget, pmui.TextInput):
        return text
    if isinstance(widget, pmui.FloatSlider):
        with suppress(ValueError):
            return float(text) if widget.start <= float(text) <= widget.end else widget.value
        return widget.value
    values = widget.options.values() if hasattr(widget, "options") else (True, False)
    return {str(value): value for value in values}.get(text, widget.value)


class View(pn.viewable.Viewer):
    """A subclass makes its controls in `build`, and says in `draw` what stands below them.

    `draw` declares with ``param.depends`` what it is to be called again for: parameters of the
    state, or the values of the view's own controls.
    """

    title: ClassVar[str]
    state = param.ClassSelector(class_=State)

    def __init__(self, state: State) -> None:
        super().__init__(state=state)
        self.content, self._dirty, self._drawing = ui.column(), True, False
        self._requests: dict[str, _Request] = {}
        classes = [f"view-{self.title.lower()}"]
        self._panel = ui.column(ui.column(*self.build()), self.content, css_classes=classes)
        watched: dict[Any, list[str]] = {state: ["dark"]}
        if hasattr(self.draw, "_dinfo"):  # without a declaration, param would assume everything
            for each in self.param.method_dependencies("draw"):
                watched.setdefault(each.inst, []).append(each.name)
        for holder, names in watched.items():  # together, so that one change is one redraw
            holder.param.watch(self.invalidate, names)

    def __panel__(self) -> pn.Column:
        return self._panel

    @property
    def in_sight(self) -> bool:
        """Whether this is the open view."""
        return bool(self.state.view == self.title)

    def build(self) -> Sequence[Any]:
        """Make the view's widgets, and return those that stand at its top."""
        return []

    def draw(self) -> Sequence[Any]:
        """What stands below the controls."""
        return []

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Define plots in the visitor's theme, and send all changes to the browser together."""
        with style.for_page(self.state.dark), pn.io.hold():
            yield

    def invalidate(self, *events: object) -> None:
        """Note that what is shown is out of date. What `draw` itself sets does not count."""
        if not self._drawing:
            self._dirty = True
            if self.in_sight:
                self.refresh()

    def refresh(self) -> None:
        """Redraw, if anything has changed."""
        if self._dirty:
            self._dirty, self._drawing = False, True
            try:
                with self.drawing():
                    if (objects := list(self.draw())) != self.content.objects:
                        self.content.objects = objects
            except InputError as error:
                self.content.objects = [ui.empty(str(error))]
            finally:
                self._drawing = False

    def compute(
        self,
        purpose: str,
        work: Callable[[], T],
        show: Callable[[T], object],
        refused: Callable[[InputError], object] | None = None,
        *,
        can_wait: bool = False,
    ) -> None:
        """Do ``work`` off the event loop, then ``show`` it, unless it has been asked for anew.

        What ``can_wait`` lets other visitors have their answers first.
        """
        is_under_way = purpose in self._requests
        self._requests[purpose] = work, show, refused or self.state.refuse
        if not is_under_way:
            pn.state.execute(partial(self._serve_when_free if can_wait else self._serve, purpose))

    async def _serve_when_free(self, purpose: str) -> None:
        async with self.state.runner.when_free():
            await self._serve(purpose)

    async def _serve(self, purpose: str) -> None:
        request = None
        while request is not self._requests[purpose]:
            work, show, refused = request = self._requests[purpose]
            try:
                with style.for_page(self.state.dark):
                    finish = partial(show, await self.state.runner.call(work))
            except InputError as error:
                finish = partial(refused, error)
        del self._requests[purpose]
        with self.drawing():
            finish()

    def figure(self, plot: Plot) -> Any:
        """A plot, drawn at once."""
        return ui.figure(plots.to_bokeh(plot))

    def later(self, purpose: str, define: Callable[[], Plot], height: int = 300) -> Any:
        """A place of this height for a plot that is drawn off the event loop."""
        place = ui.column(margin=0, min_height=height)
        self.fill(place, purpose, define)
        return place

    def fill(self, place: pn.Column, purpose: str, define: Callable[[], Plot]) -> None:
        """Draw a plot off the event loop, and then put it in a place."""

        def show(model: Any) -> None:
            place.objects = [ui.figure(model)]

        self.compute(purpose, lambda: plots.to_bokeh(define()), show)

    def of_spectra(self, purpose: str, define: Callable[[], Plot]) -> Any:
        """A plot of the loaded spectra: at once, or `later` if they are long."""
        points = sum(spectrum.sizes["wavelength"] for spectrum in self.state.spectra)
        return self.figure(define()) if points < _MANY_POINTS else self.later(purpose, define)

    def stale_mark(self) -> ui.Html:
        """A pane that says when the fit is stale or unfinished; it keeps its height."""
        pane = ui.Html(height=22, width=215, sizing_mode="fixed", align="center")

        def show(*events: object) -> None:
            pane.show(mark_of(self.state))

        show()
        self.state.param.watch(show, ["stale", "fit"])
        return pane

    def remember(self, **choices: Any) -> None:
        """Put some of this view's choices in the address."""
        self.state.choices = self.state.choices | choices

    def choice(self, widget: Any, key: str) -> Any:
        """A control whose value lives in the address, and that a lesson can set."""
        default = widget.value

        def show(before: Mapping[str, Any]) -> None:
            if key in self.state.choices or key in before:  # a lesson takes its choices away again
                wanted = str(self.state.choices.get(key, default))
                if wanted != str(widget.value):
                    widget.value = _allowed(widget, wanted)

        show({})
        self.state.param.watch(lambda event: show(event.old), "choices")
        chosen = "value_throttled" if "value_throttled" in widget.param else "value"
        pn.bind(lambda value: self.remember(**{key: value}), widget.param[chosen], watch=True)
        return widget

    def unfolding_switch(self) -> Any:
        """The switch that brings back the grids that are folded away, in every view at once."""
        return self.choice(ui.switch("Show the folded grids"), "unfolded")

    def grid_select(
        self, label: str, key: str, first: str, also: Mapping[str, str] | None = None
    ) -> Any:
        """A choice of one installed grid, or of some other names by their titles."""

        def options() -> dict[str, str]:
            return {title: name for name, title in grid_titles().items()} | dict(also or {})

        widget = ui.select(label, options(), first)
        library_version = self.state.param.library_version
        pn.bind(lambda _: ui.offer(widget, options(), widget.value), library_version, watch=True)
        self.remember(**{key: self.choice(widget, key).value})  # ``first`` may differ for a link
        return widget

    async def attempt(self, work: Awaitable[object]) -> bool:
        """Wait for some work, and say why if it is refused."""
        try:
            await work
        except InputError as error:
            self.state.refuse(error)
            return False
        return True

    def job_button(self, label: str, action: Callable[[Any], Any], *, primary: bool = True) -> Any:
        """A button that is disabled while this visitor has a job."""
        return ui.following(ui.button(label, action, primary=primary), self.state.runner)
