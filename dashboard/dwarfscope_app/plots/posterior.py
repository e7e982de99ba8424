"""The corner plot. All its cells are on one pair of axes, so that it draws quickly."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import holoviews as hv
import numpy as np
from contourpy import contour_generator
from scipy.ndimage import gaussian_filter

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.errors import InputError
from dwarfscope._util.quantities import Estimate, Quantity, estimate, quantity
from dwarfscope_app.plots.marks import areas, axes, boxes, dots, joined, line, padded, words
from dwarfscope_app.plots.palette import GREY

MAX_PARAMETERS = 7  # more cells than this are too small to read
_MOST_INSIDE = 4  # entries of a legend that fit in the empty corner
_ONE_LINE = 4  # beyond this many cells, a title takes two lines
_DOTS = 450  # of each layer in each cell
_BINS = 28
_CELL = 0.94  # of the distance between cells
_MOST_TICKS = 4.4
_LEVELS = (0.95, 0.68)
_SPECK = 0.1  # of a cell: a layer narrower than this both ways gets a frame, so that it is found


@dataclass(frozen=True)
class Layer:
    """Draws by name, on (chain, draw). A rough layer may run off the axes, to leave others room."""

    label: str
    colour: str
    draws: Mapping[str, Array]
    is_rough: bool = False
    upper_limits: Mapping[str, float] = field(default_factory=dict)

    def estimate(self, name: str) -> Estimate:
        """That of a parameter's draws, with its upper limit if it is only that."""
        limit = {"upper_limit": self.upper_limits[name]} if name in self.upper_limits else {}
        return estimate(self.draws[name]) | limit

    @property
    def shown(self) -> Array:
        """Which of the draws are dots, in the order in which each cell has them."""
        count = max((values.size for values in self.draws.values()), default=0)
        return np.random.default_rng(0).permutation(count)[:_DOTS]


def varying(layers: Sequence[Layer], tied: Sequence[str] = ()) -> list[str]:
    """The parameters that can have a row and a column."""
    names = (name for layer in layers for name, values in layer.draws.items() if np.ptp(values))
    return [name for name in dict.fromkeys(names) if name not in tied]


def _ticks(low: float, high: float) -> tuple[Array, list[str]]:
    """Two to four round values well inside a range, as shares of it and as text."""
    width = high - low
    power = 10.0 ** math.floor(math.log10(width / _MOST_TICKS))
    step = next(n * power for n in (1, 2, 3, 4, 5, 8, 10) if n * power >= width / _MOST_TICKS)
    values = np.arange(np.ceil((low + 0.07 * width) / step), (high - 0.07 * width) / step) * step
    digits = max(0, -math.floor(math.log10(step) + 1e-9))
    return (values - low) / width, [f"{value:z.{digits}f}" for value in values]


def _contours(x: Array, y: Array) -> list[Array]:
    """The outlines, each on (point, 2), that hold the `_LEVELS` of some draws."""
    ends = [padded(np.percentile(values, [0.5, 99.5]), share=0.25) for values in (x, y)]
    density = gaussian_filter(np.histogram2d(x, y, _BINS, ends)[0], 1.2 if len(x) > 1000 else 2.2)
    ranked = np.sort(density.ravel())[::-1]
    levels = ranked[np.searchsorted(np.cumsum(ranked), np.multiply(_LEVELS, ranked.sum()))]
    across, up = (low + (np.arange(_BINS) + 0.5) * (high - low) / _BINS for low, high in ends)
    tracer: Any = contour_generator(across, up, density.T, line_type="Separate")
    within = [x.min(), y.min()], [x.max(), y.max()]  # smoothing must not cross a grid's edge
    return [np.clip(outline, *within) for level in levels for outline in tracer.lines(level)]


def _span(name: str, layers: Sequence[Layer]) -> Span:
    """An axis that holds every layer, but gives those that are not rough a third of itself."""

    def of(some: Sequence[Layer]) -> Span:
        return padded(*(np.percentile(each.draws[name], [0.5, 99.5]) for each in some), share=0.08)

    layers = [layer for layer in layers if name in layer.draws]
    low, high = of(layers)
    start, end = of([layer for layer in layers if not layer.is_rough] or layers)
    return max(low, start - (end - start)), min(high, end + (end - start))


def _histogram(share: Array) -> tuple[Array, Array]:
    """The outline of some draws' histogram, with bins that suit their own width."""
    low, high = np.clip(np.percentile(share, [0.1, 99.9]), 0, 1)
    count = int(np.clip(2 * _BINS * (high - low), 4, _BINS if share.size > 1000 else _BINS // 2))
    counts, edges = np.histogram(share, count, (low, max(high, low + 1e-3)))
    return np.repeat(edges, 2), np.r_[0, np.repeat(0.9 * counts / max(counts.max(), 1), 2), 0]


class Geometry:
    """Where everything in a corner plot goes. Cell (row, column) starts at x = column."""

    def __init__(self, names: Sequence[str], layers: Sequence[Layer]) -> None:
        self.names, self.size = names, len(names)
        self.pairs = [(row, column) for row in range(self.size) for column in range(row)]
        self.spans = [_span(name, layers) for name in names]

    def _at(self, row: int, column: int, x: Array, y: Array) -> tuple[Array, Array]:
        return column + _CELL * x, self.size - 1 - row + _CELL * y

    def _shares(self, layer: Layer) -> list[Array | None]:
        """Each parameter's draws as shares of its axis; None if the layer lacks it."""
        return [
            (layer.draws[name].ravel() - low) / (high - low) if name in layer.draws else None
            for name, (low, high) in zip(self.names, self.spans, strict=True)
        ]

    def ticks(self, *, upright: bool) -> dict[str, Any]:
        """The x, y and text of the ticks along the bottom, or else up the side."""
        along, texts = [], []
        for i in range(1 if upright else 0, self.size):
            shares, own = _ticks(*self.spans[i])
            x, y = self._at(i, i, shares, shares)
            along += (y if upright else x).tolist()
            texts += own
        beside = np.full(len(along), -0.006 * self.size).tolist()
        return {"x": beside if upright else along, "y": along if upright else beside, "text": texts}

    def dots(self, layer: Layer) -> dict[str, Any]:
        """The x and y of the `Layer.shown` draws, for one cell after another."""
        shown = layer.shown
        shares = [
            np.full(len(shown), np.nan) if s is None else s[shown] for s in self._shares(layer)
        ]
        inside = [np.where((s >= 0) & (s <= 1), s, np.nan) for s in shares]
        cells = [self._at(row, column, inside[column], inside[row]) for row, column in self.pairs]
        x, y = np.hstack([np.empty((2, 0)), *cells]).astype(np.float32)
        return {"x": x, "y": y}

    def _cells(self, layer: Layer) -> Iterator[tuple[int, int, Array, Array]]:
        """The row, the column and the shares of each cell in which a layer varies both ways."""
        shares = self._shares(layer)
        for row, column in self.pairs:
            x, y = shares[column], shares[row]
            if x is not None and y is not None and np.ptp(x) and np.ptp(y):
                yield row, column, x, y

    def histograms(self, layer: Layer) -> dict[str, Any]:
        """The x and y of the diagonal's outlines, as one broken line."""
        shares = enumerate(self._shares(layer))
        return _line([self._at(i, i, *_histogram(own)) for i, own in shares if own is not None])

    def contours(self, layer: Layer) -> list[Any]:
        """The marks of a layer's contours: their lines, their insides, and frames around specks."""
        lines, insides, specks = [], [], []
        for row, column, x, y in self._cells(layer):
            for outline in _contours(x, y):
                held = outline.clip(0, 1)
                lines.append(self._at(row, column, *np.where(held == outline, outline, np.nan).T))
                insides.append(self._at(row, column, *held.T))
            if np.ptp(np.percentile([x, y], [2.5, 97.5], axis=1), axis=0).max() < _SPECK:
                specks.append(self._at(row, column, np.median(x), np.median(y)))
        look: dict[str, Any] = {"colour": layer.colour, "label": layer.label}
        marks = [line(**_line(lines), **look, name=f"contours {layer.label}")]
        if insides and not layer.is_rough:
            marks.insert(0, areas(insides, **look, alpha=0.13))
        if specks and not layer.is_rough:
            x, y = np.transpose(specks)
            marks.append(dots(x, y, **look, marker="square", size=16, name=f"specks {layer.label}"))
        return marks


def _line(pieces: Sequence[tuple[Array, Array]]) -> dict[str, Any]:
    return {"x": joined([x for x, _ in pieces]), "y": joined([y for _, y in pieces])}


def corner_of(
    names: Sequence[str],
    layers: Sequence[Layer],
    labels: Mapping[str, Quantity] | None = None,
    *,
    height: int = 640,
    contours: bool = True,
) -> hv.Overlay:
    """Each layer's histograms, dots, and 68% and 95% contours."""
    if not names:
        raise InputError("No parameter of the object was free in this fit.")
    geometry, size = Geometry(names, layers), len(names)
    left, bottom = np.transpose([(k, size - 1 - i) for i in range(size) for k in range(i + 1)])
    titles = [((labels or {}).get(name) or quantity(name)).label for name in names]
    if size > _ONE_LINE:
        titles = [title.replace(" (", "\n(") for title in titles]
    middles, small = np.arange(size) + _CELL / 2, 11 if size < MAX_PARAMETERS - 1 else 9
    ticks: dict[str, Any] = {"size": small, "align": "right"}
    marks = [
        boxes(left, bottom, left + _CELL, bottom + _CELL, GREY, alpha=0.1),
        words(middles, -0.075 * size, titles, size=small + 1, base="top"),
        words(**geometry.ticks(upright=False), **ticks, turned=True, name="across"),
    ]
    if size > 1:
        marks.append(words(-0.125 * size, middles[-2::-1], titles[1:], size=small + 1, turned=True))
        marks.append(words(**geometry.ticks(upright=True), **ticks, name="up"))
    for layer in layers:
        look: dict[str, Any] = {"colour": layer.colour, "label": layer.label}
        points, steps = geometry.dots(layer) | look, geometry.histograms(layer) | look
        marks.append(dots(**points, size=2.5, alpha=0.25, name=f"corner {layer.label}"))
        marks += geometry.contours(layer) if contours else []
        marks.append(line(**steps, width=1.5, name=f"histograms {layer.label}"))
    xlim, ylim = (-0.17 * size, size), (-0.15 * size, size)
    legend = "inside" if len(layers) <= _MOST_INSIDE else "above"
    return axes(marks, None, None, xlim, ylim, height=height, legend=legend, name="corner")
