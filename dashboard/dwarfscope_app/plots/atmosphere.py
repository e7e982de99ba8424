"""A retrieved atmosphere in depth: its temperatures, and its gases against equilibrium."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.errors import clipped
from dwarfscope._util.gases import VMR, formula
from dwarfscope._util.quantities import estimate
from dwarfscope.fitting.nodes import about
from dwarfscope.report.results import draws_of, fit_nodes, leaf, retrieved_in
from dwarfscope_app.plots.marks import areas, axes, between, boxes, dots, line, words
from dwarfscope_app.plots.overlays import alone
from dwarfscope_app.plots.palette import GREY, INSTRUMENTS, method_colour
from dwarfscope_app.plots.style import ink

PRESSURES = (1e3, 1e-4)  # bar, from the bottom of a plot to its top
PRESSURE_TICKS = {10.0**power: f"{10.0**power:g}" for power in range(-4, 4)}
_HEIGHT = 400
_HOTTEST = 2400.0  # K
_LOG_VMR = (-11.0, -1.5)
_GASES = ("#4477AA", "#EE6677", "#228833", "#CC9A1F", "#AA3377")
_LIGHT_WIDTH = 0.25  # of the plot, for the highest peak of the contribution


def _in_depth(marks: Sequence[Any], x: str, span: Span) -> hv.Overlay:
    options: dict[str, Any] = {"log": "y", "yticks": PRESSURE_TICKS, "height": _HEIGHT}
    return axes(marks, x, "Pressure (bar)", span, PRESSURES, **options)


def _photosphere(profile: xr.Dataset) -> Array:
    """The pressures between which 68% of the light arises, over all the fitted points."""
    light = profile["contribution"].values.mean(axis=0).cumsum()
    return np.exp(np.interp([0.16, 0.84], light / light[-1], np.log(profile["pressure"].values)))


def _clouds(profile: xr.Dataset, hottest: float) -> list[Any]:
    """The condensation curves, named by turns at two heights."""
    pressure, curves = profile["pressure"].values, profile["condensation"].values
    levels = np.resize([2.5e-4, 1e-3], len(curves))
    places = np.array(
        [np.interp(at, pressure, own) for at, own in zip(levels, curves, strict=True)]
    )
    shown = places < 0.92 * hottest
    names = [f" {name}" for name in profile["cloud"].values[shown]]
    marks = [line(curve, pressure, GREY, width=1, dash="dashed") for curve in curves[shown]]
    return [*marks, words(places[shown], levels[shown], names, align="left")]


def temperature_structure(fit: xr.DataTree) -> hv.Overlay:
    """Each method's 68% band of T(P), over the condensation curves.

    At the right is where each data set's light comes from. Any that was fitted alone has its line.
    """
    own = retrieved_in(fit)
    best = leaf(fit_nodes(own, ranked=True)[0], "temperature_profile")
    pressure, light = best["pressure"].values, best["contribution"].values
    hottest = min(1.1 * float(best["high"].max()), _HOTTEST)
    marks, parts = _clouds(best, hottest), about(leaf(own, "observed"))["parts"]
    for index, shares in zip(best["part"].values, light / light.max(), strict=True):
        outline = between(pressure, hottest * (1 - _LIGHT_WIDTH * shares), hottest)[::-1]
        label = f"{index + 1}. {clipped(parts[index]['name'], 14)}" if len(parts) > 1 else "Light"
        marks.append(areas([outline], INSTRUMENTS[index % len(INSTRUMENTS)], label, 0.35))
    for _, colour, result in alone(own):
        marks.append(line(leaf(result, "temperature_profile")["median"], pressure, colour))
    for result in reversed(fit_nodes(own)):
        facts, profile = about(result), leaf(result, "temperature_profile")
        colour, label = method_colour(facts["grid"], facts["method"]), facts["method_title"]
        outline = between(pressure, profile["low"], profile["high"])[::-1]
        marks += [areas([outline], colour, label, 0.25)]
        marks += [line(profile["median"], pressure, colour, label, width=2)]
    return _in_depth(marks, "Temperature (K)", (0, hottest))


def abundances(fit: xr.DataTree) -> hv.Overlay:
    """The retrieved abundances against those of a solar gas in equilibrium, which are dashed.

    A band holds 68%, and an upper limit has crosses. Most of the light is from the grey pressures.
    """
    result = fit_nodes(retrieved_in(fit), ranked=True)[0]
    profile, draws = leaf(result, "temperature_profile"), draws_of(result)
    pressure, limits = profile["pressure"].values, about(result)["upper_limits"]
    top, bottom = _photosphere(profile)
    marks = [boxes(_LOG_VMR[0], top, _LOG_VMR[1], bottom, ink(), alpha=0.1)]
    for gas, colour, curve in zip(
        profile["gas"].values, _GASES, profile["equilibrium"], strict=True
    ):
        name, label = VMR + gas, formula(gas)
        marks.append(line(curve, pressure, colour, dash="dashed", width=1.6))
        if name in limits:
            marks.append(line(limits[name], PRESSURES, colour, f"{label} <", width=1))
            marks.append(dots(limits[name], np.geomspace(3e-4, 300, 7), colour, marker="x"))
        elif name in draws:
            value = estimate(draws[name])
            band = value["low"], min(PRESSURES), value["high"], max(PRESSURES)
            marks.append(boxes(*band, colour, alpha=0.13))
            marks.append(line(value["median"], PRESSURES, colour, label, width=2))
    return _in_depth(marks, "log volume mixing ratio", _LOG_VMR)
