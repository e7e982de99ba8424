"""What a forest gets right, and what it looks at."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from bokeh.layouts import column, row
from bokeh.models import BasicTicker, ColumnDataSource, LayoutDOM, Range1d, Slope, TapTool
from bokeh.palettes import Cividis256
from bokeh.plotting import figure

from dwarfscope.constants import Array
from dwarfscope.parameters import label, symbol
from dwarfscope_app import curves
from dwarfscope_app.palette import GREY, grid_colour
from dwarfscope_app.plots.style import WAVELENGTH, add_legend, canvas, ink

_MAX_PANELS = 9


def tiled(plots: Sequence[figure], across: int) -> LayoutDOM:
    """Figures in rows of equal cells."""
    rows = [
        row(*plots[i : i + across], sizing_mode="stretch_width")
        for i in range(0, len(plots), across)
    ]
    return column(*rows, sizing_mode="stretch_width")


def real_versus_predicted(evaluation: xr.DataTree) -> LayoutDOM:
    """One panel per parameter of what `evaluate` returns, with its R²."""
    plots = []
    for name in evaluation.dataset["parameter"].values.tolist()[:_MAX_PANELS]:
        real, predicted, r2 = (
            evaluation.dataset[key].sel(parameter=name).values
            for key in ("real", "predicted", "r2")
        )
        low, high = min(real.min(), predicted.min()), max(real.max(), predicted.max())
        ends = low - 0.06 * (high - low), high + 0.06 * (high - low)
        plot = canvas(
            f"Real {label(name)}",
            "Predicted",
            height=215,
            title=f"{symbol(name)}: R² = {r2:.3f}",
            tools=False,
            x_range=ends,
            y_range=ends,
        )
        plot.axis.ticker = BasicTicker(desired_num_ticks=3)
        plot.add_layout(Slope(gradient=1, y_intercept=0, line_color=GREY, line_dash="dashed"))
        plot.scatter(
            real,
            predicted,
            size=5,
            alpha=0.5,
            line_color=None,
            color=grid_colour(evaluation.attrs["grid"]),
        )
        plots.append(plot)
    return tiled(plots, 5)


def importance(
    shares: xr.Dataset, colour: str, backdrop: tuple[Array, Array] | None = None, *, title: str = ""
) -> figure:
    """Each parameter's importance in a row of its own, over a spectrum (wavelength, flux)."""
    names = [*[str(name) for name in shares.data_vars if name != "joint"][:_MAX_PANELS], "joint"]
    x = shares["wavelength"].values
    kind = "log" if x.max() / x.min() > 5 else "linear"
    plot = canvas(
        WAVELENGTH,
        "Importance (each row to its peak)",
        height=70 + 72 * len(names),
        title=title,
        y_range=Range1d(0, len(names)),
        x_axis_type=kind,
        x_range=Range1d(x.min() * 0.985, x.max() * 1.01),
    )
    plot.yaxis.major_label_overrides = {
        float(len(names) - i - 0.6): "Joint" if n == "joint" else symbol(n)
        for i, n in enumerate(names)
    }
    plot.yaxis.ticker = list(plot.yaxis.major_label_overrides)
    plot.ygrid.visible = False
    half = np.minimum(np.abs(np.gradient(x)), 0.02 * x) * 0.45
    for i, name in enumerate(names):
        base, share = len(names) - 1 - i, shares[name].values
        if backdrop is not None:
            wavelength, flux = curves.thinned(*backdrop)
            plot.line(
                wavelength,
                base + 0.85 * (flux / np.nanpercentile(flux, 99)).clip(0, 1.05),
                color=GREY,
                alpha=0.8,
            )
        plot.quad(
            left=x - half,
            right=x + half,
            bottom=base,
            top=base + 0.88 * share / (share.max() or 1),
            color=ink() if name == "joint" else colour,
            alpha=0.8,
            line_alpha=0,
        )
    return plot


def depths(evaluations: Mapping[str, xr.DataTree]) -> figure:
    """How deep the trees of each labelled forest grew."""
    plot, items = canvas("Tree depth (splits)", "Share of trees", height=260, tools=False), []
    for name, evaluation in evaluations.items():
        values, counts = np.unique(evaluation.dataset["depth"].values, return_counts=True)
        bars = plot.vbar(
            x=values,
            top=counts / counts.sum(),
            width=0.85,
            alpha=0.55,
            color=grid_colour(evaluation.attrs["grid"]),
        )
        items.append((f"{name}: mean {evaluation.dataset['depth'].values.mean():.1f}", [bars]))
    add_legend(plot, items, orientation="vertical", spacing=0)
    return plot


def r2_matrix(
    titles: Mapping[str, str], parameter: str, r2: Mapping[tuple[str, str], float]
) -> tuple[figure, ColumnDataSource]:
    """R² for each pair (train, test) so far; NaN marks a pair that cannot be compared."""
    names = list(titles.values())
    plot = canvas(
        "Tested on",
        "Trained on",
        height=130 + 38 * len(names),
        title=f"R² for {symbol(parameter)}",
        tools=False,
        x_range=names,
        y_range=names[::-1],
        name="matrix",
    )
    plot.grid.visible = False
    plot.xaxis.major_label_orientation = 0.45 if len(names) > 8 else 0
    values = np.array(list(r2.values()), float)
    level = np.nan_to_num(values).clip(0, 1)
    source = ColumnDataSource(
        {
            "train": [pair[0] for pair in r2],
            "test": [pair[1] for pair in r2],
            "y": [titles[pair[0]] for pair in r2],
            "x": [titles[pair[1]] for pair in r2],
            "text": ["–" if np.isnan(v) else f"{v:.2f}" if v > -9.99 else "< −10" for v in values],
            "fill": [Cividis256[int(255 * v)] for v in level],
            "alpha": np.where(np.isnan(values), 0.12, 1),
            "ink": [
                GREY if np.isnan(v) else "black" if u > 0.55 else "white"
                for v, u in zip(values, level, strict=True)
            ],
        },
        name="matrix cells",
    )
    cells = plot.rect(
        "x", "y", 0.96, 0.94, source=source, fill_color="fill", fill_alpha="alpha", line_color=None
    )
    words = plot.text(
        "x",
        "y",
        "text",
        source=source,
        text_color="ink",
        text_align="center",
        text_baseline="middle",
        text_font_size="13px",
    )
    cells.nonselection_glyph = words.nonselection_glyph = None
    plot.add_tools(TapTool(renderers=[cells]))
    return plot, source


def overlay(spectra: Mapping[str, tuple[str, Array, Array]], title: str) -> figure:
    """Grids at equal parameters: for each name, its title, wavelength and surface flux."""
    plot, items = canvas(WAVELENGTH, "Surface F_λ (10⁷ erg/s/cm²/µm)", height=260, title=title), []
    for name, (shown, wavelength, flux) in spectra.items():
        items.append(
            (shown, [plot.line(wavelength, flux / 1e7, color=grid_colour(name), line_width=1.6)])
        )
    if items:
        add_legend(plot, items)
    return plot
