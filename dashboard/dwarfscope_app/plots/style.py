"""The look that every figure shares, on the page and in print."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from bokeh.plotting import figure

WAVELENGTH = "Wavelength (µm)"
DARK_PAPER = "#16171D"


class Medium(NamedTuple):
    """What the plots that are being defined are for."""

    backends: tuple[str, ...] = ("bokeh", "matplotlib")
    dark: bool = False


MEDIUM: ContextVar[Medium] = ContextVar("medium", default=Medium())  # noqa: B039


@contextmanager
def for_page(dark: bool) -> Iterator[None]:
    """Define plots for the page, which spares it Matplotlib's options."""
    token = MEDIUM.set(Medium(("bokeh",), dark))
    try:
        yield
    finally:
        MEDIUM.reset(token)


def ink() -> str:
    """The colour of data and text on the current theme."""
    return "#E4E6EB" if MEDIUM.get().dark else "#1F2430"


def dress(plot: figure, colour: str, dark: bool) -> None:
    """Give a Bokeh figure the page's colours and type."""
    paper = DARK_PAPER if dark else "white"
    plot.update(background_fill_color=paper, border_fill_color=paper, outline_line_width=0)
    plot.output_backend = "canvas"  # HoloViews asks for WebGL, which only slows plots this small
    plot.toolbar.update(logo=None, autohide=True)
    plot.toolbar.active_scroll = None  # the wheel scrolls the page, until its tool is chosen
    if plot.title:
        plot.title.update(text_color=colour, text_font_size="12.5px", text_font_style="normal")
    for grid in plot.grid:
        grid.update(grid_line_color=colour, grid_line_alpha=0.08)
    for axis in plot.axis:
        axis.update(axis_line_color=colour, axis_line_alpha=0.4, minor_tick_line_alpha=0)
        axis.update(major_tick_line_color=colour, major_tick_line_alpha=0.4)
        axis.update(major_label_text_color=colour, major_label_text_font_size="12px")
        axis.update(axis_label_text_color=colour, axis_label_text_font_size="13px")
        axis.axis_label_text_font_style = "normal"
    for legend in plot.legend:
        legend.update(label_text_color=colour, label_text_font_size="12px", click_policy="hide")
        legend.update(background_fill_alpha=0, border_line_alpha=0, inactive_fill_alpha=0.3)
        legend.update(margin=0, padding=2)


def canvas(x: str, y: str, *, tools: str = "", **options: Any) -> figure:
    """An empty Bokeh figure as wide as its place, for what streams or follows a slider."""
    options |= {"x_axis_label": x, "y_axis_label": y, "sizing_mode": "stretch_width"}
    plot = figure(tools=tools, toolbar_location="right" if tools else None, **options)
    dress(plot, ink(), MEDIUM.get().dark)
    return plot
