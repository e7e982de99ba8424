"""The look that every figure shares."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from bokeh.models import Legend
from bokeh.plotting import figure

DARK: ContextVar[bool] = ContextVar("dark", default=False)
WAVELENGTH = "Wavelength (µm)"
DARK_PAPER = "#16171D"


def ink() -> str:
    """The colour of data and text on the current theme."""
    return "#E4E6EB" if DARK.get() else "#1F2430"


def restyle(models: Iterable[Any], **properties: Any) -> None:
    """Set properties on each of a figure's axes or grids."""
    for model in models:
        model.update(**properties)


def canvas(
    x: str, y: str, *, height: int = 300, title: str = "", tools: bool = True, **options: Any
) -> figure:
    """An empty figure that fills the width it is given."""
    options = {
        "sizing_mode": "stretch_width",
        "tools": "pan,box_zoom,wheel_zoom,reset,save" * tools,
    } | options
    plot = figure(
        height=height,
        x_axis_label=x,
        y_axis_label=y,
        title=title or None,
        toolbar_location="right" if tools else None,
        **options,
    )
    plot.toolbar.update(logo=None, autohide=True)
    paper = DARK_PAPER if DARK.get() else "white"
    plot.update(background_fill_color=paper, border_fill_color=paper, outline_line_alpha=0)
    restyle(plot.grid, grid_line_color=ink(), grid_line_alpha=0.08)
    restyle(
        plot.axis,
        axis_label_text_font_style="normal",
        axis_label_text_font_size="13px",
        major_label_text_font_size="12px",
        minor_tick_line_alpha=0,
        axis_line_alpha=0.4,
        major_tick_line_alpha=0.4,
        **{
            f"{part}_color": ink()
            for part in ("axis_label_text", "major_label_text", "axis_line", "major_tick_line")
        },
    )
    if title:
        plot.title.update(text_color=ink(), text_font_size="13px", text_font_style="normal")
    return plot


def add_legend(
    plot: figure, items: list[tuple[str, list[Any]]], place: str = "above", **options: Any
) -> None:
    """A legend, by default in one row above the figure, where it hides no data."""
    options = {
        "spacing": 12,
        "orientation": "horizontal",
        "location": "top_left",
        "click_policy": "hide",
    } | options
    legend = Legend(
        items=items,
        label_text_color=ink(),
        label_text_font_size="12px",
        background_fill_alpha=0,
        border_line_alpha=0,
        inactive_fill_alpha=0.3,
        margin=0,
        padding=2,
        **options,
    )
    plot.add_layout(legend, place)
