"""Thumbnails, and the Teff-type plot that fills as triage's rows arrive."""

import numpy as np
from bokeh.models import BoxSelectTool, ColumnDataSource, FixedTicker, HoverTool, TapTool
from bokeh.plotting import figure
from bokeh.transform import factor_cmap

from dwarfscope._util.quantities import label
from dwarfscope.classification.classify import TYPES
from dwarfscope.classification.relations import type_relation
from dwarfscope.triage.rows import THUMBNAIL_LEVELS
from dwarfscope_app.plots.palette import ACCENT, GREY
from dwarfscope_app.plots.style import canvas


def thumbnail(letters: str) -> str:
    """A row's thumbnail as a small SVG, made of nothing but numbers."""
    points = " ".join(
        f"{2 * i},{26 - max(THUMBNAIL_LEVELS.find(letter), 0)}"
        for i, letter in enumerate(str(letters)[:60])
    )
    return (
        '<svg width="96" height="20" viewBox="0 0 120 27" preserveAspectRatio="none"><polyline '
        f'points="{points}" fill="none" stroke="currentColor"/></svg>'
    )


def teff_against_type() -> tuple[figure, ColumnDataSource]:
    """An empty plot, and the source whose ``x``, ``y``, ``name`` and ``odd`` fill it."""
    title = "Orange: flagged spectra. Line: the field relation.\nSelect dots to tick their rows."
    plot = canvas(
        "Spectral type",
        f"Adopted {label('teff')}",
        height=300,
        title=title,
        x_range=(-1, 31),
        name="triage",
        tools="pan,box_zoom,wheel_zoom,reset,save",
    )
    plot.xaxis[0].update(
        ticker=FixedTicker(ticks=list(range(0, 31, 2))),
        major_label_overrides=dict(enumerate([*TYPES, "Y0"])),
    )
    number = np.linspace(6, 29, 60)
    plot.line(number, type_relation(number), color=GREY)
    source = ColumnDataSource({"x": [], "y": [], "name": [], "odd": []}, name="triage rows")
    colour = factor_cmap("odd", [ACCENT, "#E69F00"], ["ordinary", "flagged"])
    dots = plot.scatter(
        "x", "y", source=source, size=8, color=colour, alpha=0.75, nonselection_alpha=0.15
    )
    box = BoxSelectTool(renderers=[dots])
    plot.add_tools(
        box,
        TapTool(renderers=[dots]),
        HoverTool(renderers=[dots], tooltips=[("Name", "@name"), ("Teff", "@y{0} K")]),
    )
    plot.toolbar.active_drag = box
    return plot, source
