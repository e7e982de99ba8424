"""Coverage, training losses and the L-C2ST."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from bokeh.layouts import row
from bokeh.models import LayoutDOM
from bokeh.plotting import figure

from dwarfscope.constants import Array
from dwarfscope.parameters import symbol
from dwarfscope_app.palette import ACCENT, GREY, OTHERS
from dwarfscope_app.plots.style import add_legend, canvas, ink
from dwarfscope_app.wording import METHODS

_DASHES = ("solid", "dashed", "dotted")


def coverage(calibration: xr.Dataset) -> figure:
    """Coverage against the stated level; the band is what chance allows (2σ) a sound method."""
    facts, level = calibration.attrs, calibration["level"].values
    title = (
        f"{METHODS[facts['method']]} on {facts['title']}, {facts['recipe']} recipe, "
        f"{facts['trials']} spectra"
    )
    plot = canvas(
        "Stated probability of the interval",
        "Share that holds the truth",
        height=350,
        title=title,
        x_range=(0, 1),
        y_range=(0, 1),
    )
    chance = 2 * np.sqrt(level * (1 - level) / facts["trials"])
    plot.varea(level, level - chance, level + chance, color=GREY, alpha=0.25)
    items = []
    for i, name in enumerate(calibration["parameter"].values.tolist()[:8]):
        line = plot.line(
            level,
            calibration["coverage"].values[i],
            color=OTHERS[i % len(OTHERS)],
            line_dash=_DASHES[i // len(OTHERS)],
            line_width=2,
        )
        items.append((symbol(name), [line]))
    add_legend(plot, items)
    return plot


def losses(curves: Mapping[str, Array]) -> figure:
    """The loss on the training and the validation simulations, by epoch."""
    plot = canvas("Epoch", "Loss (nats)", height=280, name="losses")
    items = []
    for name, colour in (("training", GREY), ("validation", ACCENT)):
        values = np.asarray(curves[name])
        epoch = np.arange(1, len(values) + 1)
        items.append(
            (
                name.capitalize(),
                [
                    plot.line(epoch, values, color=colour, line_width=2),
                    plot.scatter(epoch, values, color=colour),
                ],
            )
        )
    add_legend(plot, items)
    return plot


def lc2st(test: xr.Dataset) -> LayoutDOM:
    """The statistic against its null distribution, and the pp-plot."""
    null, statistic = test["null"].values, test.attrs["statistic"]
    left = canvas(
        "L-C2ST statistic",
        "Null trials",
        height=280,
        title=f"p = {test.attrs['p_value']:.2f}",
        tools=False,
    )
    counts, edges = np.histogram(null, 15, (0, 1.05 * max(null.max(), statistic) or 1))
    bars = left.quad(left=edges[:-1], right=edges[1:], bottom=0, top=counts, color=GREY, alpha=0.6)
    own = left.line([statistic] * 2, [0, counts.max()], color=ACCENT, line_width=3)
    add_legend(left, [("If the posterior is right", [bars]), ("This spectrum", [own])])
    right = canvas(
        "Classifier's probability of a true draw",
        "Cumulative share",
        height=280,
        title="pp-plot",
        tools=False,
    )
    level = test["level"].values
    band = right.varea(
        level, test["cdf_low"].values, test["cdf_high"].values, color=GREY, alpha=0.35
    )
    right.line([0, 0.5, 0.5, 1], [0, 0, 1, 1], color=ink(), line_dash="dashed")
    add_legend(
        right,
        [
            ("95% of null trials", [band]),
            ("This spectrum", [right.line(level, test["cdf"].values, color=ACCENT, line_width=2)]),
        ],
    )
    return row(left, right, sizing_mode="stretch_width")
