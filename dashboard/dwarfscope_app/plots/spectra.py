"""Spectra, with models, residuals, masks and the molecular bands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.errors import clipped
from dwarfscope.fitting.nodes import about
from dwarfscope.readers import header
from dwarfscope.report.folding import shown_nodes
from dwarfscope.report.results import leaf, name_of, observed_of, settings_of
from dwarfscope.spectra.molecules import BANDS
from dwarfscope.spectra.schema import inspect, usable
from dwarfscope_app.plots import curves
from dwarfscope_app.plots.curves import Scale
from dwarfscope_app.plots.marks import (
    areas,
    axes,
    bars,
    between,
    boxes,
    dots,
    joined,
    line,
    tiled,
    words,
)
from dwarfscope_app.plots.palette import GREY, INSTRUMENTS, grid_colour
from dwarfscope_app.plots.style import WAVELENGTH, ink

_MARGIN = 64  # room for the flux's ticks and label, so that the residuals line up beneath
_LEGEND_ROW = 20  # pixels
_OVERHANG = 1.01  # by which a band may pass the end of a plot
_NARROW = 1.07  # ratio of a band's ends; on a wide plot the name of a narrower one would not fit


def _reach(wavelength: Array) -> Span:
    low, high = wavelength.min(), wavelength.max()
    margin = (high / low) ** 0.01 * (1.08 if len(wavelength) < 50 else 1)
    return float(low / margin), float(high * margin)


def bands_within(reach: Span) -> list[tuple[str, float, float]]:
    """The molecular bands whose names fit on a plot of some wavelengths."""
    least = _NARROW if reach[1] / reach[0] > curves.WIDE else 1
    low, high = reach[0] / _OVERHANG, reach[1] * _OVERHANG
    return [band for band in BANDS if low <= band[1] < band[2] / least and band[2] <= high]


def molecules(reach: Span, level: float) -> list[Any]:
    """The `bands_within` some wavelengths, as bars at a level, named above and below by turns."""
    if not (shown := bands_within(reach)):
        return []
    names, starts, ends = zip(*shown, strict=True)
    middles = np.sqrt(np.multiply(starts, ends))
    marks = [line(joined(list(zip(starts, ends, strict=True))), level, GREY, width=2)]
    marks.append(words(middles[::2], level, names[::2], base="bottom"))
    if len(shown) > 1:
        marks.append(words(middles[1::2], level, names[1::2], base="top"))
    return marks


def spectral_axes(
    marks: Sequence[Any],
    wavelength: Array,
    scale: Scale,
    masks: Sequence[Span] = (),
    x: str = WAVELENGTH,
    **options: Any,
) -> hv.Overlay:
    """Marks on axes for spectra, with the molecular bands along the top and masks in grey."""
    reach = _reach(wavelength)
    level = scale.high - 0.08 * (scale.high - scale.low)
    if scale.logarithmic:
        level = scale.high * (scale.low / scale.high) ** 0.08
    marks = [*marks, *molecules(reach, level)]
    if masks:
        left, right = np.clip(masks, reach[0] / 2, reach[1] * 2).T
        marks.append(boxes(left, scale.low, right, scale.high, GREY, name="masks"))
    options["log"] = "xy" if scale.logarithmic else ""
    return axes(marks, x, scale.label, reach, (scale.low, scale.high), margin=_MARGIN, **options)


def _band(table: Array, scale: Scale, colour: str, label: str) -> hv.Polygons:
    """The band of a table of wavelength, low and high."""
    floor = scale.low if scale.logarithmic else -np.inf
    outlines = [between(x, *np.maximum(ends, floor)) for x, *ends in curves.runs(table)]
    return areas(outlines, colour, label)


def _shortened(name: str) -> str:
    """A file's name without its middle, since one object's files often differ only at the end."""
    return name if len(name) <= 32 else f"{name[:11]}…{name[-20:]}"


def spectrum(
    spectra: xr.Dataset | Sequence[xr.Dataset], masks: Sequence[Span] = (), *, height: int = 380
) -> hv.Overlay:
    """Spectra as they were read, with errors, spikes, masked pixels and masked ranges (µm)."""
    spectra = [spectra] if isinstance(spectra, xr.Dataset) else spectra
    kinds = {each.attrs["scale"] for each in spectra}
    kind = kinds.pop() if len(kinds) == 1 else "relative"
    tables = [np.array(usable(each)[:3]) for each in spectra]
    if kind == "relative":
        for table in tables:
            table[1:] /= np.abs(np.percentile(table[1], 95))
    wavelength, flux, _ = np.hstack(tables)
    scale, marks = curves.scale_of(wavelength, flux, kind), []
    for i, (each, (x, flux, error)) in enumerate(zip(spectra, tables, strict=True)):
        colour = INSTRUMENTS[(i - 1) % len(INSTRUMENTS)] if i else ink()
        if len(spectra) == 1:
            name = (header.name_of(each) or each.attrs["name"])[:48]
        else:
            name = f"{i + 1}. {_shortened(each.attrs['name'])}"
        x, flux, error = curves.thinned(x, flux / scale.unit, error / scale.unit)
        marks.append(_band(np.array([x, flux - error, flux + error]), scale, colour, name))
        marks.append(line(x, flux, colour, name))
        spikes = inspect(each).get("spikes_um", [])
        if len(bad := np.setdiff1d(each["wavelength"].values[each["mask"].values], spikes)):
            few, level = bad[:: len(bad) // 1000 + 1], max(scale.low * 1.3, 0)
            marks.append(dots(few, level, "#D55E00", f"{len(bad):,} masked", marker="x", size=5))
        if spikes:
            text = f"{len(spikes):,} {'spike' if len(spikes) == 1 else 'spikes'}, masked"
            place = np.array(spikes[:1000]), 0.96 * scale.high
            marks.append(dots(*place, "#D55E00", text, marker="inverted_triangle", size=10))
    height += _LEGEND_ROW * ((len(spectra) - 1) // 2)
    return spectral_axes(marks, wavelength, scale, masks, height=height)


def _data(
    data: xr.Dataset, factor: Array | float, scale: Scale, colour: str, label: str
) -> list[Any]:
    """Spectra as lines, bands as dots with bars, and limits as triangles."""
    x, source, band, limit = (data[k].values for k in ("wavelength", "source", "is_band", "limit"))
    flux, error = (data[key].values * factor for key in ("flux", "error"))
    marks = []
    if not band.all():
        across, up = curves.by_source(source[~band], x[~band], flux[~band])
        marks.append(line(across, up, colour, label))
    if (seen := band & ~limit).any():
        low = np.maximum(flux - error, scale.low)
        marks.append(bars(x[seen], low[seen], (flux + error)[seen], colour, label))
        marks.append(dots(x[seen], flux[seen], colour, label))
    if limit.any():
        marks.append(dots(x[limit], flux[limit], colour, "Upper limit", marker="inverted_triangle"))
    return marks


def _sharpest(fit: xr.DataTree) -> xr.Dataset:
    """The data on the most pixels that any result was fitted on."""
    return max(
        map(observed_of, shown_nodes(fit, ranked=True)), key=lambda data: data.sizes["pixel"]
    )


def scale_of(fit: xr.DataTree) -> tuple[Array, Scale]:
    """Every wavelength of a fit's data, fitted or not, and a scale that suits them."""
    observed = _sharpest(fit)
    wavelength, flux = observed["wavelength"].values, (observed["flux"] * observed["factor"]).values
    if "unfitted" in fit.children:
        rest = leaf(fit, "unfitted")
        wavelength, flux = np.r_[wavelength, rest["wavelength"]], np.r_[flux, rest["flux"]]
    has_bands = bool(observed["is_band"].any())
    scale = curves.scale_of(wavelength, flux, about(observed)["scale"], bands=has_bands)
    models = [
        leaf(result, "prediction")["median"].values * observed_of(result)["factor"].values
        for result in shown_nodes(fit, ranked=True)
    ]
    peak = np.nanmax(np.concatenate(models)) / scale.unit  # kept below the bands' names
    return wavelength, replace(scale, high=float(np.clip(1.2 * peak, scale.high, 1.4 * scale.high)))


def fit_data(fit: xr.DataTree, under: Sequence[Any] = (), **options: Any) -> hv.Overlay:
    """A fit's data over some marks, with what was not fitted in grey."""
    observed, (wavelength, scale) = _sharpest(fit), scale_of(fit)
    name = clipped(name_of(fit, "Data"), 28)
    marks = [*under, *_data(observed, observed["factor"].values / scale.unit, scale, ink(), name)]
    if "unfitted" in fit.children:
        marks += _data(leaf(fit, "unfitted"), 1 / scale.unit, scale, GREY, "Not fitted")
    return spectral_axes(marks, wavelength, scale, settings_of(fit).exclude, **options)


def fit_spectrum(
    fit: xr.DataTree,
    results: Sequence[xr.DataTree] | None = None,
    *,
    labels: Sequence[str] = (),
    colours: Sequence[str] = (),
    best: bool = False,
    height: int = 330,
) -> hv.Layout:
    """The data with each result's median model and the first's 68% band, over the residuals.

    By default the results are the most thorough of each grid that is not folded away, and σ
    includes the model's error. With ``best`` each curve is the one that its χ² belongs to, and σ is
    the file's error alone, as in χ².
    """
    results = shown_nodes(fit, ranked=True) if results is None else results
    everywhere, scale = scale_of(fit)
    reach, above, below, largest = _reach(everywhere), [], list[Any](), []
    for i, result in enumerate(results):
        facts, model, observed = about(result), leaf(result, "prediction"), observed_of(result)
        x, source, band = (observed[key].values for key in ("wavelength", "source", "is_band"))
        factor, seen = observed["factor"].values / scale.unit, band & ~observed["limit"].values
        colour = colours[i] if colours else grid_colour(facts["grid"])
        label = labels[i] if labels else facts["title"]
        label += f", reduced χ² = {facts['chi2_reduced']:,.1f}" if best else ""
        keys = "predictive_low", "predictive_high", "best" if best else "median"
        low, high, median = (model[key].values * factor for key in keys)
        sigma = observed["error"].values if best else model["sigma"].values
        residual = (observed["flux"].values - model[keys[-1]].values) / sigma
        largest.append(np.percentile(np.abs(residual), 97))
        is_faded = i > 0 and any(flag["code"] == "poor_fit" for flag in facts["flags"])
        if not band.all():
            table = curves.by_source(*(v[~band] for v in (source, x, low, high, median, residual)))
            alpha = 0.55 if is_faded else 1
            above.append(line(table[0], table[3], colour, label, width=1.6, alpha=alpha))
            below.insert(0, line(table[0], table[4], colour, width=1.1, alpha=alpha))
            # The grids' bands are so wide that they would hide each other.
            if not best and (i == 0 or labels):
                above.append(_band(table[:3], scale, colour, label))
        if band.any():
            above.append(dots(x[band], median[band], colour, label, marker="square", size=9))
            below.insert(0, dots(x[seen], residual[seen], colour, marker="square", size=9))
    extent = 1.15 * max(largest[0], 3.5)
    below.insert(0, boxes(reach[0], -1, reach[1], 1, GREY))
    options: dict[str, Any] = {"height": 150, "tools": False, "margin": _MARGIN}
    options["log"] = "x" if scale.logarithmic else ""
    residuals = axes(below, WAVELENGTH, "Residual (σ)", reach, (-extent, extent), **options)
    return tiled([fit_data(fit, above, x="", height=height), residuals], 1)
