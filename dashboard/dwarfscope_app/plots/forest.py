"""What a forest gets right, and what it looks at."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.palettes import Cividis256
from scipy.ndimage import gaussian_filter1d

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.quantities import label, symbol
from dwarfscope.methods.forest.importance import error_of
from dwarfscope.report.results import leaf
from dwarfscope_app.plots import curves
from dwarfscope_app.plots.marks import (
    areas,
    axes,
    between,
    boxes,
    dots,
    joined,
    line,
    padded,
    tiled,
    words,
)
from dwarfscope_app.plots.palette import GREY, grid_colour
from dwarfscope_app.plots.posterior import Layer
from dwarfscope_app.plots.spectra import bands_within, molecules, spectral_axes
from dwarfscope_app.plots.style import WAVELENGTH, ink

_MAX_PANELS = 9
_IN_A_ROW = 5  # panels
_FEW_POINTS = 30
_DENSITY_BINS = 80
_ROW = 66  # pixels
_LIGHT = 0.55  # of the colour scale; above this a cell needs dark text


def _scores(tests: xr.Dataset, dwarfs: xr.Dataset | None, has_dwarfs: bool) -> str:
    """R² of the models, and on a second line, which every panel then has, that of real dwarfs."""
    second = " " if dwarfs is None else f"Real dwarfs: {_cell_text(dwarfs['r2'].item())}"
    return f"R² = {tests['r2'].item():.3f}" + f"\n{second}" * has_dwarfs


def real_versus_predicted(tested: xr.DataTree) -> hv.Layout:
    """One panel per parameter of what `evaluate` or `forest_predictions` returns, with its R².

    Any real dwarfs are drawn over the models.
    """
    plots, colour = [], grid_colour(tested.attrs["grid"])
    has_dwarfs = "dwarfs" in tested.children
    for name in tested.dataset["parameter"].values.tolist()[:_MAX_PANELS]:
        tests, dwarfs = tested.dataset.sel(parameter=name), None
        ends = padded(tests["real"], tests["predicted"])
        marks = [dots(tests["real"], tests["predicted"], colour, size=5, alpha=0.5)]
        if has_dwarfs and name in leaf(tested, "dwarfs")["known"].values:
            dwarfs = leaf(tested, "dwarfs").sel(known=name)
            ends = padded(*(each[key] for each in (tests, dwarfs) for key in ("real", "predicted")))
            points = dwarfs["real"], dwarfs["predicted"]
            marks.append(dots(*points, ink(), size=3.5, alpha=0.7, name=f"dwarfs {name}"))
        marks.append(line(ends, ends, GREY, width=1, dash="dashed"))
        look: dict[str, Any] = {"title": f"{label(name)}\n{_scores(tests, dwarfs, has_dwarfs)}"}
        look |= {"widths": (180, 300), "name": f"predicted {name} by {tested.attrs['grid']}"}
        sides = "Real", "Predicted", ends, ends
        plots.append(axes(marks, *sides, height=225, tools=False, small=True, **look))
    return tiled(plots, _IN_A_ROW)


def tested_spectrum(test: xr.Dataset, title: str, colour: str) -> hv.Overlay:
    """One spectrum of `real_versus_predicted`, and the model that the forest answered with."""
    test = test.sortby("wavelength")
    wavelength, flux, model = curves.thinned(
        *(test[k].values for k in ("wavelength", "flux", "model"))
    )
    marks = [
        line(wavelength, flux, ink(), "Test spectrum", name="tested spectrum"),
        line(wavelength, model, colour, "Model at the predicted parameters", width=1.8),
    ]
    scale = curves.scale_of(test["wavelength"].values, test["flux"].values, "relative")
    return spectral_axes(
        marks,
        test["wavelength"].values,
        replace(scale, high=1.3 * scale.high),
        height=260,
        title=title,
    )


def _density(draws: Array, span: Span) -> tuple[Array, Array]:
    counts, edges = np.histogram(draws, _DENSITY_BINS, span, density=True)
    width = 0.4 * draws.std() / (edges[1] - edges[0])  # Scott's rule, for a few hundred draws
    return (edges[1:] + edges[:-1]) / 2, gaussian_filter1d(counts, max(width, 1), mode="constant")


def with_and_without(pairs: Sequence[tuple[Layer, Layer]], names: Sequence[str]) -> hv.Layout:
    """Each parameter's posterior from all the data, shaded, and without some, as a line."""
    plots = []
    for name in names[:_IN_A_ROW]:
        having = [pair for pair in pairs if all(name in layer.draws for layer in pair)]
        span = padded(*(layer.draws[name] for pair in having for layer in pair), share=0.1)
        marks, heights = [], []
        for whole, part in having:
            (x, before), (_, after) = (_density(each.draws[name], span) for each in (whole, part))
            marks.append(areas([between(x, 0, before)], whole.colour, alpha=0.25))
            marks.append(line(x, after, part.colour, width=2))
            heights += [before.max(), after.max()]
        look: dict[str, Any] = {"height": 170, "tools": False, "small": True, "widths": (160, 320)}
        plots.append(axes(marks, label(name), None, span, (0, 1.1 * max(heights)), **look))
    return tiled(plots, _IN_A_ROW)


def importance(
    forests: Sequence[tuple[str, str, xr.Dataset]], backdrop: tuple[Array, Array] | None = None
) -> hv.Overlay:
    """A row for each parameter and a line for each forest, under the molecular bands.

    Each line has a band of its standard error. A forest is its label, its colour and its
    ``importance``; ``backdrop`` is a wavelength and a flux.
    """
    everything = dict.fromkeys(str(name) for _, _, shares in forests for name in shares.data_vars)
    names = ["joint", *reversed([name for name in everything if name != "joint"][:_MAX_PANELS])]
    every = np.concatenate([shares["wavelength"].values for _, _, shares in forests])
    reach, rows = (every.min() * 0.97, every.max() * 1.025), len(names)
    peaks = {n: max(s[n].values.max() for _, _, s in forests if n in s) or 1 for n in names}
    titles = ["Joint", *map(symbol, names[1:]), *([] if backdrop is None else ["Data"])]
    starts, ends = np.reshape([band[1:] for band in bands_within(reach)], (-1, 2)).T
    top = len(titles) + 0.3
    marks = [boxes(starts, 0, ends, top, GREY, alpha=0.12)]
    if backdrop is not None:
        wavelength, flux = curves.thinned(*backdrop)
        height = rows + 0.8 * (flux / np.nanpercentile(flux, 99)).clip(0, 1.05)
        marks.append(line(wavelength, height, ink(), width=1))
    for text, colour, shares in forests:
        order, outlines, lines = np.argsort(shares["wavelength"].values), [], []
        for row, name in ((row, name) for row, name in enumerate(names) if name in shares):
            columns = shares[name].values, np.nan_to_num(error_of(shares, name))
            height, error = 0.85 * np.array(columns)[:, order] / peaks[name]
            ends = row + np.maximum(height - error, 0), row + height + error
            table = curves.thinned(shares["wavelength"].values[order], row + height, *ends)
            lines.append(table[:2])
            outlines += [between(x, low, high) for x, _, low, high in curves.runs(table)]
        across, up = (joined(column) for column in zip(*lines, strict=True))
        marks.append(areas(outlines, colour, text, alpha=0.3))
        marks.append(line(across, up, colour, text, width=1.5, name=f"importance {text}"))
        if len(order) < _FEW_POINTS:  # bands of photometry may lie too far apart for a line
            marks.append(dots(across, up, colour, text, size=5))
    return axes(
        [*marks, *molecules(reach, top)],
        WAVELENGTH,
        "Importance (each row to its peak)",
        reach,
        (0, top + 0.3),
        height=110 + _ROW * len(titles),
        yticks={i + 0.4: title for i, title in enumerate(titles)},
        log="x" if reach[1] / reach[0] > curves.WIDE else "",
        name="importance",
    )


def depths(evaluations: Sequence[xr.DataTree]) -> hv.Overlay:
    """How deep the trees of each forest grew."""
    marks, every, tallest = [], [], 0.0
    for evaluation in evaluations:
        every.append(own := evaluation.dataset["depth"].values)
        depth, counts = np.unique(own, return_counts=True)
        look = (
            grid_colour(evaluation.attrs["grid"]),
            f"{evaluation.attrs['train']}: {own.mean():.1f}",
        )
        marks.append(boxes(depth - 0.42, 0, depth + 0.42, counts / len(own), *look, alpha=0.55))
        tallest = max(tallest, counts.max() / len(own))
    extent = (min(map(min, every)) - 1, max(map(max, every)) + 1), (0, 1.5 * tallest)
    labels = "Tree depth (splits); the legend has the mean", "Share of trees"
    return axes(marks, *labels, *extent, height=260, legend="inside", tools=False)


def _cell_text(r2: float) -> str:
    if np.isnan(r2):
        return "–"
    return f"{r2:.2f}" if r2 > -9.99 else "< −10"


def r2_matrix(
    titles: Mapping[str, str], parameter: str, r2: Mapping[tuple[str, str], float]
) -> hv.Overlay:
    """R² for each pair (train, test) so far; NaN marks a pair that cannot be compared."""
    y, x = np.transpose([[list(titles).index(name) for name in pair] for pair in r2])
    values = np.array(list(r2.values()))
    level = np.nan_to_num(values).clip(0, 1)
    fills = np.where(np.isnan(values), GREY, np.take(Cividis256, (255 * level).astype(int)))
    marks = [boxes(x - 0.48, y - 0.47, x + 0.48, y + 0.47, fills.tolist(), alpha=1, name="cells")]
    for own, colour in ((level > _LIGHT, "black"), (level <= _LIGHT, "white")):
        if own.any():
            marks.append(words(x[own], y[own], list(map(_cell_text, values[own])), colour, size=13))
    ticks = {float(i): title for i, title in enumerate(titles.values())}
    ends = -0.5, len(titles) - 0.5
    return axes(
        marks,
        "Tested on",
        "Trained on",
        ends,
        ends[::-1],
        height=150 + 38 * len(titles),
        title=f"R² for {symbol(parameter)}",
        xticks=ticks,
        yticks=ticks,
        slant=35,
        tools=False,
        name="matrix",
    )


def overlay(spectra: Mapping[str, tuple[str, Array, Array]], title: str) -> hv.Overlay:
    """Grids at equal parameters: for each name, its title, wavelength and surface flux."""
    marks = [line(x, y / 1e7, grid_colour(n), own, width=1.6) for n, (own, x, y) in spectra.items()]
    _, wavelengths, fluxes = zip(*spectra.values(), strict=True)
    extent = padded(*wavelengths, share=0.02), padded(0, *(flux / 1e7 for flux in fluxes))
    return axes(
        marks, WAVELENGTH, "Surface F_λ (10⁷ erg/s/cm²/µm)", *extent, height=260, title=title
    )
