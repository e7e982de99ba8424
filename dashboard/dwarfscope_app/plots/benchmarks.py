"""The benchmarks and the L0-T8 sequence, against what is expected and what was published."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from bokeh.models import FixedTicker, LayoutDOM, Range1d
from bokeh.plotting import figure

from dwarfscope.diagnostics.benchmarks import COMPARED, SEQUENCE, expected, published
from dwarfscope.parameters import label
from dwarfscope.physics.adopted import FILIPPAZZO_SCATTER, type_relation
from dwarfscope.spectra.classify import TYPES
from dwarfscope_app.palette import ACCENT, GREY, grid_colour
from dwarfscope_app.plots.forest import tiled
from dwarfscope_app.plots.style import add_legend, canvas, ink

_RANGES = {"teff": (500, 2600), "logg": (4.2, 6.1), "radius_rjup": (0.3, 3.3), "mh": (-0.7, 0.7)}


def _points(
    plot: figure,
    rows: pd.DataFrame,
    place: Mapping[str, float],
    shift: float,
    colour: str,
    marker: str,
    *,
    hollow: bool = False,
) -> list[object]:
    x = rows["name"].map(place).to_numpy(float) + shift
    bars = plot.segment(
        x0=x, x1=x, y0=rows["low"].to_numpy(float), y1=rows["high"].to_numpy(float), color=colour
    )
    return [
        plot.scatter(
            x,
            rows["median"].to_numpy(float),
            marker=marker,
            size=7,
            color=colour,
            fill_alpha=0 if hollow else 1,
        ),
        bars,
    ]


def _name_axis(plot: figure, names: list[str], angle: float = 0) -> None:
    plot.xaxis[0].update(
        ticker=FixedTicker(ticks=list(range(len(names)))),
        major_label_overrides=dict(enumerate(names)),
        major_label_orientation=angle,
    )
    plot.x_range = Range1d(-0.7, len(names) - 0.3)
    plot.xgrid.visible = False


KEY = "Grey bars: expected. ● MCMC. □ RFR. × The paper's own values, where it used that grid."


def companions(table: pd.DataFrame, titles: Mapping[str, str]) -> LayoutDOM:
    """Paper 1's Figure 10: parameters down, grids across. `KEY` explains the marks."""
    plots = []
    for parameter in COMPARED:
        truth, last = expected(parameter), parameter == COMPARED[-1]
        place = {name: i for i, name in enumerate(truth.index)}
        for i, (grid, title) in enumerate(titles.items()):
            first = parameter == COMPARED[0]
            plot = canvas(
                "",
                label(parameter) * (i == 0),
                height=170 + 70 * last + 20 * first,
                title=title * first,
                tools=False,
                y_range=_RANGES[parameter],
                min_border_left=58 if i == 0 else 40,
            )
            _name_axis(plot, [name * last for name in place], 1.0)
            x = np.arange(len(truth))
            plot.quad(
                left=x - 0.45,
                right=x + 0.45,
                bottom=truth["value"] - truth["error"],
                top=truth["value"] + truth["error"],
                color=GREY,
                alpha=0.6,
            )
            ours, theirs = (
                t[(t["grid"] == grid) & (t["parameter"] == parameter)] for t in (table, published())
            )
            for method, shift, marker in (("mcmc", -0.2, "circle"), ("rfr", 0.2, "square")):
                _points(
                    plot,
                    ours[ours["method"] == method],
                    place,
                    shift,
                    grid_colour(grid),
                    marker,
                    hollow=method == "rfr",
                )
                paper = theirs[theirs["method"] == method]
                plot.scatter(
                    paper["name"].map(place).to_numpy(float) + shift,
                    paper["median"].to_numpy(),
                    marker="x",
                    size=7,
                    color=ink(),
                )
            plots.append(plot)
    return tiled(plots, len(titles))


def adopted(table: pd.DataFrame) -> figure:
    """The adopted Teff of each benchmark less its evolutionary value."""
    truth = expected("teff")
    rows = table[(table["method"] == "adopted") & (table["parameter"] == "teff")].copy()
    for name in ("median", "low", "high"):
        rows[name] = rows[name] - rows["name"].map(truth["value"])
    title = (
        f"{np.sqrt((rows['median'] ** 2).mean()):.0f} K RMS over {len(rows)} benchmarks"
        if len(rows)
        else "Not yet computed"
    )
    plot = canvas(
        "", "Adopted − expected Teff (K)", height=250, title=title, tools=False, y_range=(-260, 260)
    )
    _name_axis(plot, list(truth.index))
    x = np.arange(len(truth))
    plot.quad(
        left=x - 0.4,
        right=x + 0.4,
        bottom=-truth["error"],
        top=truth["error"],
        color=GREY,
        alpha=0.5,
    )
    _points(plot, rows, {name: i for i, name in enumerate(truth.index)}, 0, ACCENT, "circle")
    return plot


def sequence(table: pd.DataFrame, titles: Mapping[str, str]) -> figure:
    """The forest's Teff for each standard, against the relation of Filippazzo et al. (2015)."""
    plot = canvas("Spectral type", label("teff"), height=360, y_range=(400, 2700))
    _name_axis(plot, SEQUENCE)
    x = np.linspace(-0.5, len(SEQUENCE) - 0.5, 100)
    teff = type_relation(x + TYPES.index(SEQUENCE[0]))
    items = [
        (
            "Filippazzo et al. (2015)",
            [
                plot.varea(
                    x, teff - FILIPPAZZO_SCATTER, teff + FILIPPAZZO_SCATTER, color=GREY, alpha=0.3
                )
            ],
        )
    ]
    place = {f"{name} standard": i for i, name in enumerate(SEQUENCE)}
    for i, (grid, title) in enumerate(titles.items()):
        rows = table[(table["grid"] == grid) & (table["parameter"] == "teff")]
        items.append(
            (title, _points(plot, rows, place, 0.2 * (i - 1), grid_colour(grid), "circle"))
        )
    add_legend(plot, items)
    return plot
