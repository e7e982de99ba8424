"""HoloViews elements and axes, each styled alike for Bokeh and for Matplotlib.

The two name their options differently, and only this module knows both. Sizes are in pixels.
Marks that share a ``label`` share an entry of the legend. A ``name`` lets the page find a mark's
data, or a figure.
"""

import threading
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import FixedTicker
from numpy.typing import ArrayLike

from dwarfscope._util.constants import Array, Span
from dwarfscope_app.plots.style import MEDIUM, dress, ink

Plot = hv.Overlay | hv.Layout
Options = dict[str, Any]
POINT = 0.72  # of type, per pixel
_MODULES = {"bokeh": "holoviews.plotting.bokeh", "matplotlib": "holoviews.plotting.mpl"}
_MARKERS = {"circle": "o", "square": "s", "x": "X", "inverted_triangle": "v"}
_TOOLS = ["pan", "box_zoom", "wheel_zoom", "reset", "save"]
_MICRONS = {x: f"{x:g}" for x in (0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50)}
_TURNED = {"left": "bottom", "center": "center", "right": "top"}
# For the columns of a printed legend: its share of the width, a letter's width over the type's
# size, and the letters that a handle and its spaces take.
_LEGEND_SHARE, _LETTER_WIDTH, _HANDLE_LETTERS = 0.85, 0.58, 8
_TOOLBAR = 30  # pixels
# Bokeh lays a legend out in one row, however wide. This starts new rows at the frame's edge.
_WRAPPING = """
:host {max-width: 100%}
.bk-grid {display: flex !important; flex-wrap: wrap; width: auto !important; row-gap: 0 !important}
"""
_STYLING = threading.Lock()  # HoloViews numbers all styles from one counter


def _styled(element: Any, both: Options, bokeh: Options, matplotlib: Options) -> Any:
    if isinstance(element, hv.Element) and "colour" not in element.vdims:
        bokeh = bokeh | {"apply_ranges": False}  # `axes` sets the limits, and finding them is slow
    own = {"bokeh": bokeh, "matplotlib": matplotlib}
    with _STYLING:
        for backend in MEDIUM.get().backends:
            import_module(_MODULES[backend])
            element.opts(backend=backend, **both, **own[backend])
    return element


def _named(name: str) -> Options:
    def hook(plot: Any, element: Any) -> None:
        plot.handles["source"].name = name

    return {"hooks": [hook]} if name else {}


def _columns(*values: ArrayLike) -> tuple[Array, ...]:
    return tuple(np.array(column, float).ravel() for column in np.broadcast_arrays(*values))


def line(
    x: ArrayLike,
    y: ArrayLike,
    colour: str,
    label: str = "",
    *,
    width: float = 1.3,
    alpha: float = 1.0,
    dash: str = "solid",
    name: str = "",
) -> hv.Curve:
    """A line, which is broken wherever a value is NaN."""
    return _styled(
        hv.Curve(_columns(x, y), label=label),
        {"color": colour, "alpha": alpha},
        {"line_width": width, "line_dash": dash, **_named(name)},
        {"linewidth": width * POINT, "linestyle": dash},
    )


def joined(pieces: Sequence[ArrayLike]) -> Array:
    """Several lines' values as those of one broken line."""
    return np.concatenate([np.r_[piece, np.nan] for piece in pieces] or [np.empty(0)])


def bars(
    x: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    colour: str,
    label: str = "",
    *,
    alpha: float = 1.0,
) -> hv.Curve:
    """Vertical error bars."""
    x, low, high = _columns(x, low, high)
    return line(
        joined(list(np.c_[x, x])),
        joined(list(np.c_[low, high])),
        colour,
        label,
        width=1,
        alpha=alpha,
    )


def dots(
    x: ArrayLike,
    y: ArrayLike,
    colour: str,
    label: str = "",
    *,
    marker: str = "circle",
    size: float = 8,
    alpha: float = 1.0,
    name: str = "",
) -> hv.Scatter:
    """Points. A ``square`` is hollow, so that it hides no other."""
    bokeh = {"size": size, "marker": marker, "nonselection_alpha": 0.08, **_named(name)}
    matplotlib = {"s": (size * POINT) ** 2, "marker": _MARKERS[marker], "color": colour}
    if marker == "square":
        bokeh |= {"fill_color": None, "line_width": 2}
        matplotlib |= {"color": "none", "edgecolors": colour}
    elif marker == "circle":
        bokeh["line_color"] = None
    element = hv.Scatter(_columns(x, y), label=label)
    return _styled(element, {"alpha": alpha}, {"color": colour, **bokeh}, matplotlib)


def areas(
    outlines: Sequence[tuple[ArrayLike, ArrayLike]],
    colour: str,
    label: str = "",
    alpha: float = 0.2,
) -> hv.Polygons:
    """Filled shapes, each the x and y of its outline."""
    element = hv.Polygons(
        [dict(zip("xy", _columns(*xy), strict=True)) for xy in outlines], label=label
    )
    return _styled(
        element,
        {"color": colour, "alpha": alpha},
        {"line_color": None, "show_legend": True},
        {"facecolor": colour, "linewidth": 0, "show_legend": False},
    )


def between(x: ArrayLike, low: ArrayLike, high: ArrayLike) -> tuple[Array, Array]:
    """The outline of the band between two curves."""
    x, low, high = _columns(x, low, high)
    return np.r_[x, x[::-1]], np.r_[low, high[::-1]]


def boxes(
    left: ArrayLike,
    bottom: ArrayLike,
    right: ArrayLike,
    top: ArrayLike,
    colour: str | Sequence[str],
    label: str = "",
    *,
    alpha: float = 0.2,
    name: str = "",
) -> hv.Rectangles:
    """Filled rectangles, of one colour or each of its own."""
    sides = _columns(left, bottom, right, top)
    if isinstance(colour, str):
        element = hv.Rectangles(sides, label=label)
    else:
        element, colour = hv.Rectangles((*sides, list(colour)), vdims="colour"), "colour"
    bokeh = {"color": colour, "line_color": None, "nonselection_alpha": alpha, **_named(name)}
    matplotlib = {"facecolor": colour, "linewidth": 0, "show_legend": False}
    return _styled(element, {"alpha": alpha}, bokeh | {"show_legend": bool(label)}, matplotlib)


def words(
    x: ArrayLike,
    y: ArrayLike,
    text: Sequence[str],
    colour: str = "",
    *,
    size: float = 11,
    align: str = "center",
    base: str = "center",
    turned: bool = False,
    name: str = "",
) -> hv.Labels:
    """Texts. ``align`` is left, center or right; ``base`` is top, center or bottom."""
    x, y, _ = _columns(x, y, np.zeros(len(text)))
    colour, angle = colour or ink(), 90 if turned else 0
    bokeh = {"text_color": colour, "text_font_size": f"{size}px", "text_align": align}
    bokeh |= {"text_baseline": "middle" if base == "center" else base, **_named(name)}
    matplotlib = {"color": colour, "size": size * POINT, "rotation": angle}
    if turned:  # Matplotlib aligns a text's box after turning it
        align, base = "center", _TURNED[align]
    matplotlib |= {"horizontalalignment": align, "verticalalignment": base}
    element = hv.Labels((x, y, list(text)), vdims="text")
    return _styled(element, {}, bokeh | {"angle": angle}, matplotlib)


def _finish_bokeh(facts: Options, colour: str, dark: bool, plot: Any, element: Any) -> None:
    figure = plot.state
    figure.title = facts["title"] or None
    figure.name = facts["name"] or None
    figure.min_width, figure.max_width = facts["widths"]
    if facts["margin"]:
        figure.update(min_border_left=facts["margin"], min_border_right=_TOOLBAR)
    figure.grid.visible = plot.xaxis is not None
    for axis, ticks in zip((figure.xaxis, figure.yaxis), facts["ticks"], strict=True):
        if ticks is not None:
            axis[0].update(ticker=FixedTicker(ticks=list(ticks)), major_label_overrides=dict(ticks))
        elif facts["small"]:
            axis[0].ticker.desired_num_ticks = 3
    for legend in figure.legend:
        if facts["legend"] == "above":
            legend.update(orientation="horizontal", location="top_left", spacing=12)
            legend.stylesheets = [_WRAPPING]
            figure.center.remove(legend)
            figure.add_layout(legend, "above")
    dress(figure, colour, dark)


def _finish_matplotlib(facts: Options, plot: Any, element: Any) -> None:
    from matplotlib.patches import Patch

    axes = plot.handles["axis"]
    axes.set_title(facts["title"], loc="left")
    axes.set_title("")
    axes.set_ylabel(axes.get_ylabel().replace("F_λ", "$F_\\lambda$"))
    for axis, ticks in zip((axes.xaxis, axes.yaxis), facts["ticks"], strict=True):
        if ticks is not None:
            low, high = sorted(axis.get_view_interval())
            inside = {place: text for place, text in ticks.items() if low <= place <= high}
            axis.set_ticks(list(inside), list(inside.values()))
            axis.set_ticks([], minor=True)
    handles, labels = axes.get_legend_handles_labels()
    entries = {label: handles[labels.index(label)] for label in labels}
    if facts["legend"] == "inside":  # as of a corner plot, whose dots are too faint to stand for it
        entries |= {each.get_label(): each for each in axes.lines if each.get_label() in entries}
    for mark in (mark for mark in element if mark.label and mark.label not in entries):
        look = mark.opts.get("style", "matplotlib").kwargs  # of a filled shape, which has no entry
        entries[mark.label] = Patch(color=look["facecolor"], alpha=look["alpha"])
    if entries:
        legend_of(axes, list(entries.values()), list(entries), above=facts["legend"] == "above")


def legend_of(
    axes: Any,
    handles: Sequence[Any],
    labels: Sequence[str],
    *,
    above: bool,
    size: float = 10,
) -> None:
    """Give Matplotlib's axes a legend, above them or inside."""
    letters = _LEGEND_SHARE * axes.figure.get_figwidth() * 72 / (_LETTER_WIDTH * size)
    across = max(int(letters / (max(map(len, labels)) + _HANDLE_LETTERS)), 1)
    over = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": across, "borderpad": 0}
    place = over if above else {"loc": "upper right"}
    legend = axes.legend(handles, labels, frameon=False, fontsize=size, **place)
    for text in legend.get_texts():  # a name is not mathematics
        text.set_parse_math(False)


def axes(
    marks: Sequence[Any],
    x: str | None,
    y: str | None,
    xlim: Span,
    ylim: Span,
    *,
    height: int = 300,
    title: str = "",
    log: str = "",
    xticks: Mapping[float, str] | None = None,
    yticks: Mapping[float, str] | None = None,
    slant: int = 0,
    legend: str = "above",
    tools: bool = True,
    small: bool = False,
    margin: int | None = None,
    widths: tuple[int, int | None] = (0, None),
    name: str = "",
) -> hv.Overlay:
    """Marks on one pair of axes, as wide as their place.

    ``x`` and ``y`` are the labels, or None for no axis. ``log`` holds the letters of the
    logarithmic axes; such an x axis has ticks for microns unless it is given others.
    ``legend`` is ``above`` or ``inside``. A ``small`` plot has few ticks.
    ``margin`` is the room left of the frame, for plots that must line up. ``widths`` are the least
    and the most on the page, where a row of plots wraps to keep to them.
    """
    if len(marks) == 1:  # Bokeh's renderer gives a lone mark no legend
        marks = [*marks, line([], [], ink())]
    if "x" in log and xticks is None:
        xticks = _MICRONS
    facts: Options = {"title": title, "name": name, "ticks": (xticks, yticks), "legend": legend}
    facts |= {"small": small, "margin": margin, "widths": widths}
    both: Options = {"xlabel": x or "", "ylabel": y or "", "xrotation": slant, "title": ""}
    both |= {"xlim": xlim, "ylim": tuple(sorted(ylim)), "invert_yaxis": bool(ylim[0] > ylim[1])}
    both |= {"logx": "x" in log, "logy": "y" in log, "padding": 0}
    both |= {"xaxis": None if x is None else "bottom", "yaxis": None if y is None else "left"}
    bokeh: Options = {"height": height, "responsive": True}
    bokeh |= {"default_tools": _TOOLS if tools else [], "toolbar": "right" if tools else None}
    bokeh["hooks"] = [partial(_finish_bokeh, facts, ink(), MEDIUM.get().dark)]
    bokeh["active_tools"] = ["pan"] if tools else []
    matplotlib: Options = {"aspect": 700 / height, "fig_inches": 7.5, "show_legend": False}
    matplotlib["hooks"] = [partial(_finish_matplotlib, facts)]
    return _styled(hv.Overlay(list(marks)), both, bokeh, matplotlib)


def tiled(plots: Sequence[hv.Overlay], across: int) -> hv.Layout:
    """Plots in rows. Those of one column share their x axis if there is no other column."""
    layout = hv.Layout(list(plots)).cols(across)
    both = {"shared_axes": False, "title": ""}
    return _styled(layout, both, {"sizing_mode": "stretch_width"}, {"sublabel_format": ""})


def padded(*values: ArrayLike, share: float = 0.06) -> Span:
    """A range a little wider than all of some values."""
    found = np.concatenate([np.ravel(each) for each in values])
    low, high = np.nanmin(found), np.nanmax(found)
    margin = share * (high - low) or 0.01 * abs(high) or 0.01
    return float(low - margin), float(high + margin)
