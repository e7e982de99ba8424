"""The benchmarks and the L0-T8 sequence, against what is expected and what was published."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from dwarfscope._util.constants import Span
from dwarfscope._util.quantities import label
from dwarfscope.checks.benchmarks import COMPARED, SEQUENCE, expected, published
from dwarfscope.classification.classify import TYPES
from dwarfscope.classification.relations import FILIPPAZZO_SCATTER, type_relation
from dwarfscope_app.plots.marks import areas, axes, bars, between, boxes, dots, line, padded, tiled
from dwarfscope_app.plots.palette import ACCENT, GREY, grid_colour
from dwarfscope_app.plots.style import ink

KEY = "Grey bars: expected. ● MCMC. □ RFR. × The paper's own values, where it used that grid."
# The axes hold at least these, so that they seldom move while results arrive.
_RANGES = {"teff": (500, 2600), "logg": (4.2, 6.1), "radius_rjup": (0.3, 3.3), "mh": (-0.7, 0.7)}
_METHODS = {"mcmc": (-0.2, "circle"), "rfr": (0.2, "square")}  # each one's offset and marker


def _places(rows: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    return np.array([list(names).index(name) for name in rows["name"]], float)


def _estimates(
    x: np.ndarray | float, rows: pd.DataFrame, colour: str, text: str, marker: str
) -> list[Any]:
    if rows.empty:
        return []
    return [
        bars(x, rows["low"], rows["high"], colour, text),
        dots(x, rows["median"], colour, text, marker=marker, size=7),
    ]


def _holding(least: Span, *tables: pd.DataFrame) -> Span:
    """An axis range, widened to hold every estimate of some tables with its error bar."""
    values = [table[["low", "median", "high"]].to_numpy(float) for table in tables]
    low, high = padded(*values, np.mean(least), share=0.04)
    return min(least[0], low), max(least[1], high)


def _by_name(marks: list[Any], names: Sequence[str], y: str, ylim: Span, **options: Any) -> Any:
    options = {"x": "", "tools": False, "xticks": dict(enumerate(names)), **options}
    return axes(marks, y=y, xlim=(-0.7, len(names) - 0.3), ylim=ylim, **options)


def _companion_marks(table: pd.DataFrame, grid: str, parameter: str) -> list[Any]:
    truth = expected(parameter)
    x, low, high = np.arange(len(truth)), truth.eval("value - error"), truth.eval("value + error")
    marks = [boxes(x - 0.45, low, x + 0.45, high, GREY, alpha=0.6)]
    ours, paper = (t[(t.grid == grid) & (t.parameter == parameter)] for t in (table, published()))
    for method, (shift, marker) in _METHODS.items():
        rows = ours[ours["method"] == method]
        marks += _estimates(_places(rows, truth.index) + shift, rows, grid_colour(grid), "", marker)
    if not paper.empty:
        x = _places(paper, truth.index) + [_METHODS[method][0] for method in paper["method"]]
        marks.append(dots(x, paper["median"], ink(), marker="x", size=7))
    return marks


def companions(table: pd.DataFrame, grid: str, title: str) -> hv.Layout:
    """One grid's column of Lueber & Burgasser's (2025) Figure 10. `KEY` explains the marks."""
    plots, names = [], list(expected("teff").index)
    for parameter in COMPARED:
        options: dict[str, Any] = {"height": 170, "margin": 66}
        if parameter == COMPARED[0]:
            options |= {"height": 190, "title": title}
        if parameter == COMPARED[-1]:
            options |= {"height": 250, "slant": 90}
        else:
            options["xticks"] = {}
        marks = _companion_marks(table, grid, parameter)
        # Every grid's results count, so that the grids' columns have the same axes.
        shown = table[table["method"].isin(list(_METHODS))], published()
        ylim = _holding(_RANGES[parameter], *(t[t["parameter"] == parameter] for t in shown))
        plots.append(_by_name(marks, names, label(parameter), ylim, **options))
    return tiled(plots, 1)


def one_object(
    table: pd.DataFrame,
    titles: Mapping[str, str],
    parameters: Sequence[str],
    expected: Mapping[str, tuple[float, float]],
    folded: Collection[str] = (),
) -> hv.Layout:
    """A panel for each parameter of one object, with RFR beside MCMC on each grid.

    Grey bands are the ``expected`` values. The ``folded`` grids do not set the axes.
    """
    table, plots = table[table["method"].isin([*_METHODS, "adopted"])], []
    of_grids = table[(table["method"] != "adopted") & ~table["grid"].isin(list(folded))]
    for parameter in (name for name in parameters if name in set(of_grids["parameter"])):
        rows, marks, ends = table[table["parameter"] == parameter], [], []
        if parameter in expected:
            value, error = expected[parameter]
            ends = [value - error, value + error]
            marks.append(boxes(-1, ends[0], len(titles) + 1, ends[1], GREY, alpha=0.35))
            marks.append(line([-1, len(titles) + 1], value, GREY, width=1))
        for place, grid in enumerate(titles):
            for method, (shift, marker) in _METHODS.items():
                own = rows[(rows["grid"] == grid) & (rows["method"] == method)]
                marks += _estimates(place + shift, own, grid_colour(grid), "", marker)
        marks += _estimates(len(titles), rows[rows["method"] == "adopted"], ink(), "", "circle")
        shown = rows[~rows["grid"].isin(list(folded))][["low", "high"]].to_numpy(float)
        look: dict[str, Any] = {"height": 270, "slant": 35, "widths": (220, 330)}
        names = [*titles.values(), "Adopted"]
        plots.append(_by_name(marks, names, label(parameter), padded(shown, ends), **look))
    return tiled(plots, len(plots))


def adopted(table: pd.DataFrame) -> hv.Overlay:
    """The adopted Teff of each benchmark less its evolutionary value."""
    truth, title = expected("teff"), "Not yet computed"
    rows = table[(table["method"] == "adopted") & (table["parameter"] == "teff")].copy()
    for name in ("median", "low", "high"):
        rows[name] -= rows["name"].map(truth["value"])
    if len(rows):
        title = f"{np.sqrt((rows['median'] ** 2).mean()):.0f} K RMS over {len(rows)} benchmarks"
    x = np.arange(len(truth))
    marks = [boxes(x - 0.4, -truth["error"], x + 0.4, truth["error"], GREY, alpha=0.5)]
    marks += _estimates(_places(rows, truth.index), rows, ACCENT, "", "circle")
    y, ylim = "Adopted − expected Teff (K)", _holding((-260, 260), rows)
    return _by_name(marks, list(truth.index), y, ylim, height=290, title=title, slant=40)


def sequence(table: pd.DataFrame, titles: Mapping[str, str]) -> hv.Overlay:
    """The forest's Teff for each standard, against the relation of Filippazzo et al. (2015)."""
    x = np.linspace(-0.5, len(SEQUENCE) - 0.5, 100)
    teff = type_relation(x + TYPES.index(SEQUENCE[0]))
    band = between(x, teff - FILIPPAZZO_SCATTER, teff + FILIPPAZZO_SCATTER)
    marks = [areas([band], GREY, "Relation", 0.3)]
    for i, (grid, title) in enumerate(titles.items()):
        rows = table[(table["grid"] == grid) & (table["parameter"] == "teff")]
        x = _places(rows, [f"{name} standard" for name in SEQUENCE]) + 0.2 * (i - 1)
        marks += _estimates(x, rows, grid_colour(grid), title, "circle")
    ylim = _holding(
        (400, 2700), table[table["grid"].isin(list(titles)) & (table.parameter == "teff")]
    )
    return _by_name(marks, SEQUENCE, label("teff"), ylim, x="Spectral type", height=360)
