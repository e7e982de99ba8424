"""The look that every figure shares."""

from contextvars import ContextVar
from typing import Any

from bokeh.models import Legend
from bokeh.plotting import figure

DARK: ContextVar[bool] = ContextVar("dark", default=False)
WAVELENGTH = "Wavelength (µm)"
FONT = "Roboto, Helvetica, Arial, sans-serif"


def ink() -> str:
    """The colour of data and text on the current theme."""
    return "#E4E6EB" if DARK.get() else "#1F2430"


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
    plot.update(background_fill_alpha=0, border_fill_alpha=0, outline_line_alpha=0)
    plot.grid.update(grid_line_color=ink(), grid_line_alpha=0.08)
    plot.axis.update(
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


def add_legend(plot: figure, items: list[tuple[str, list[Any]]], **options: Any) -> None:
    """A legend in one row above the figure, where it hides no data."""
    options = {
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
        spacing=12,
        **options,
    )
    plot.add_layout(legend, "above")
