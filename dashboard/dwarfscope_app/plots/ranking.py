"""Where in the spectrum one grid gains on the others."""

from collections.abc import Callable, Sequence

import holoviews as hv
import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array
from dwarfscope.fitting.nodes import about
from dwarfscope.report.results import leaf, observed_of
from dwarfscope_app.plots import curves
from dwarfscope_app.plots.marks import axes, line, padded, tiled
from dwarfscope_app.plots.palette import GREY, grid_colour
from dwarfscope_app.plots.style import WAVELENGTH

_POINTS = 600
Score = Callable[[xr.DataTree], tuple[Array, Array]]  # wavelengths, and what a result earns at each


def _log_likelihood(result: xr.DataTree) -> tuple[Array, Array]:
    node = leaf(result, "likelihood")
    return node["wavelength"].values, node["log_likelihood"].values


def _closeness(result: xr.DataTree) -> tuple[Array, Array]:
    """Each point's part of the reduced χ², with its sign turned so that more is better."""
    data, best = observed_of(result), leaf(result, "prediction")["best"].values
    squares = ((data["flux"].values - best) / data["error"].values) ** 2 * ~data["limit"].values
    return data["wavelength"].values, -about(result)["chi2_reduced"] * squares / squares.sum()


def _running_total(wavelength: Array, amounts: Array, at: Array) -> Array:
    order = np.argsort(wavelength)
    return np.interp(at, wavelength[order], np.cumsum(amounts[order]), left=0)


def _panel(results: Sequence[xr.DataTree], score: Score, title: str, y: str) -> hv.Overlay:
    first, *others = map(score, results)
    at = np.geomspace(first[0].min() / 1.01, first[0].max() * 1.01, _POINTS)
    gains = [_running_total(*first, at) - _running_total(*other, at) for other in others]
    marks = [line(at[[0, -1]], 0, GREY, width=1, dash="dashed")]
    for facts, gain in zip(map(about, results[1:]), gains, strict=True):
        text, name = f"on {facts['title']}: {gain[-1]:+,.1f}", f"{y} on {facts['grid']}"
        marks.append(line(at, gain, grid_colour(facts["grid"]), text, width=2, name=name))
    log = "x" if at[-1] / at[0] > curves.WIDE else ""
    sides = WAVELENGTH, y, (at[0], at[-1]), padded(0, *gains)
    return axes(marks, *sides, height=290, title=title, log=log, widths=(340, None))


def gains(results: Sequence[xr.DataTree]) -> hv.Layout:
    """The running total of what the first result's grid gains on each other, from blue to red.

    One panel has the log likelihood, which drives the evidence, and the other the reduced χ².
    """
    first = about(results[0])["title"]
    panels = [_panel(results, _closeness, f"Where {first} is closer", "Gain in reduced χ²")]
    if all("likelihood" in result.children for result in results):  # an older fit has none
        title = f"Where {first} is more probable"
        panels.insert(0, _panel(results, _log_likelihood, title, "Gain in ln likelihood"))
    return tiled(panels, 2)
