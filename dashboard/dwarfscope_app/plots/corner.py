"""A corner plot drawn as one figure, so that it redraws quickly while a chain runs."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from bokeh.models import BasicTicker, BoxSelectTool, ColumnDataSource, Range1d
from bokeh.plotting import figure
from bokeh.transform import dodge

from dwarfscope.constants import Array
from dwarfscope.parameters import label
from dwarfscope.results import fit_nodes
from dwarfscope.tree import about
from dwarfscope_app.layers import MAX_PARAMETERS, Layer, layers_of, plottable, span_of
from dwarfscope_app.palette import GREY
from dwarfscope_app.plots.style import add_legend, canvas, ink

_POINTS = 450
_BINS = 28
_CELL = 0.94  # of the distance between cells


def _ticks(low: float, high: float) -> tuple[Array, list[str]]:
    """Two or three round values well inside a range."""
    width = high - low
    power = np.floor(np.log10(width / 4))
    step = next(s for s in np.array([1, 2, 3, 4, 5, 10]) * 10**power if s >= width / 3.2)
    values = np.arange(np.ceil((low + 0.07 * width) / step), (high - 0.07 * width) / step) * step
    digits = max(0, -int(np.floor(np.log10(step) + 1e-9)))
    return values, [f"{value + 0:.{digits}f}" for value in values]


class Corner:
    """A corner plot of fixed parameters and layers, whose draws can be replaced."""

    def __init__(self, names: Sequence[str], layers: Sequence[Layer], *, height: int = 560) -> None:
        self.names, self.labels, size = list(names), [layer.label for layer in layers], len(names)
        plot = self.figure = canvas(
            "",
            "",
            height=height,
            tools=True,
            x_range=Range1d(-0.13 * size, size),
            y_range=Range1d(-0.1 * size, size),
            name="corner",
        )
        plot.axis.visible = plot.grid.visible = False
        cells = np.array([(col, size - 1 - row) for row in range(size) for col in range(row + 1)])
        plot.quad(
            left=cells[:, 0],
            right=cells[:, 0] + _CELL,
            bottom=cells[:, 1],
            top=cells[:, 1] + _CELL,
            fill_color=GREY,
            fill_alpha=0.06,
            line_color=GREY,
            line_alpha=0.5,
        )
        text = {
            "text_color": ink(),
            "text_font_size": "12px" if size < 7 else "10px",
            "text_align": "center",
        }
        middles, titles = np.arange(size) + _CELL / 2, [label(name) for name in names]
        plot.text(x=middles, y=0, text=titles, y_offset=22, text_baseline="top", **text)
        plot.text(
            x=0,
            y=middles[::-1][1:],
            text=titles[1:],
            x_offset=-46,
            angle=np.pi / 2,
            text_baseline="bottom",
            **text,
        )
        self._x_ticks, self._y_ticks = (ColumnDataSource({"at": [], "text": []}) for _ in range(2))
        text |= {"text_font_size": "11px" if size < 7 else "9px"}
        plot.text(
            x="at", y=0, text="text", y_offset=4, text_baseline="top", source=self._x_ticks, **text
        )
        plot.text(
            x=0,
            y="at",
            text="text",
            x_offset=-4,
            text_baseline="middle",
            source=self._y_ticks,
            **text | {"text_align": "right"},
        )
        self.points = [
            ColumnDataSource({f"p{i}": [] for i in range(size)}, name=f"corner {layer.label}")
            for layer in layers
        ]
        self._outlines = [ColumnDataSource({"xs": [], "ys": []}) for _ in layers]
        self.shown: list[Array] = [
            np.empty(0, int) for _ in layers
        ]  # which draws each layer's points are
        items, scatters = [], []
        for layer, points, outline in zip(layers, self.points, self._outlines, strict=True):
            dots = {
                "size": 4 if layer.method == "rfr" else 3,
                "color": layer.colour,
                "alpha": 0.4,
                "line_color": None,
                "nonselection_alpha": 0.08,
            }
            drawn = [
                plot.scatter(
                    x=dodge(f"p{col}", col),
                    y=dodge(f"p{row}", size - 1 - row),
                    source=points,
                    **dots,
                )
                for row in range(size)
                for col in range(row)
            ]
            scatters += drawn
            patch = plot.patches(
                "xs", "ys", source=outline, color=layer.colour, fill_alpha=0.25, line_width=1.5
            )
            items.append((layer.label, [patch, *drawn]))
        select = BoxSelectTool(renderers=scatters)
        plot.add_tools(select)
        plot.toolbar.active_drag = select
        add_legend(plot, items, "center", orientation="vertical", location="top_right", spacing=2)
        self.update(layers)

    def update(self, layers: Sequence[Layer]) -> None:
        """Show new draws of the same layers."""
        size, spans = len(self.names), [span_of(layers, name) for name in self.names]
        ticks = [
            (i, (v - low) / (high - low) * _CELL, t)
            for i, (low, high) in enumerate(spans)
            for v, t in zip(*_ticks(low, high), strict=True)
        ]
        self._x_ticks.data = {
            "at": [i + at for i, at, _ in ticks],
            "text": [t for _, _, t in ticks],
        }
        self._y_ticks.data = {
            "at": [size - 1 - i + at for i, at, _ in ticks if i],
            "text": [t for i, _, t in ticks if i],
        }
        for k, layer in enumerate(layers):
            count = next(iter(layer.draws.values())).size if layer.draws else 0
            self.shown[k] = np.random.default_rng(0).permutation(count)[:_POINTS]
            columns, xs, ys = {}, [], []
            for i, (name, (low, high)) in enumerate(zip(self.names, spans, strict=True)):
                values = (
                    layer.draws[name].ravel() if name in layer.draws else np.full(count, np.nan)
                )
                place = (values - low) / (high - low)
                columns[f"p{i}"] = np.where((place >= 0) & (place <= 1), place * _CELL, np.nan)[
                    self.shown[k]
                ].astype(np.float32)
                counts, edges = np.histogram(place[np.isfinite(place)], _BINS, (0, 1))
                if counts.any():
                    xs.append(i + np.repeat(edges, 2) * _CELL)
                    ys.append(
                        size
                        - 1
                        - i
                        + np.r_[0, np.repeat(counts / counts.max(), 2), 0] * 0.9 * _CELL
                    )
            self.points[k].data, self._outlines[k].data = columns, {"xs": xs, "ys": ys}


def corner(fit: xr.DataTree, grid: str | None = None) -> figure:
    """The corner plot of one grid, by default the best, with every method overlaid."""
    best = next(r for r in fit_nodes(fit, ranked=True) if grid in (None, about(r)["grid"]))
    layers = layers_of(fit, about(best)["grid"])
    return Corner(plottable(layers, about(best)["tied"])[:MAX_PARAMETERS], layers).figure


class Traces:
    """Some walkers' paths through each parameter, as one figure."""

    _WALKERS = 12

    def __init__(self, names: Sequence[str], colour: str, *, height: int = 560) -> None:
        self.names, size = list(names), len(names)
        plot = self.figure = canvas(
            "Stored draw", "", height=height, tools=False, y_range=Range1d(0, size), name="traces"
        )
        plot.yaxis.visible = plot.ygrid.visible = False
        plot.xaxis.ticker, plot.x_range.range_padding = BasicTicker(desired_num_ticks=4), 0
        self._paths, self._captions = (
            ColumnDataSource({"xs": [], "ys": []}),
            ColumnDataSource({"y": [], "text": []}),
        )
        plot.multi_line("xs", "ys", source=self._paths, color=colour, alpha=0.45)
        plot.text(
            x=0,
            y="y",
            text="text",
            source=self._captions,
            text_color=ink(),
            text_font_size="12px",
            x_offset=2,
        )

    def update(self, draws: dict[str, Array]) -> None:
        """Show new draws on (chain, draw)."""
        xs, ys, captions = [], [], []
        for i, name in enumerate(self.names):
            paths = draws[name][: self._WALKERS] if name in draws else np.zeros((0, 1))
            low, high = (paths.min(), paths.max()) if paths.size else (0, 0)
            steps = np.arange(paths.shape[1])[:: paths.shape[1] // 500 + 1]
            xs += [steps.astype(np.int32)] * len(paths)
            ys += list(
                (
                    len(self.names)
                    - 1
                    - i
                    + 0.04
                    + 0.72 * (paths[:, steps] - low) / (high - low or 1)
                ).astype(np.float32)
            )
            captions.append(f"{label(name)}: {low:.4g} to {high:.4g}" if paths.size else "")
        self._paths.data = {"xs": xs, "ys": ys}
        self._captions.data = {
            "y": len(self.names) - 0.22 - np.arange(len(self.names)),
            "text": captions,
        }
