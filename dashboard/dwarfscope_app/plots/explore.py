"""The plots that follow Explore's sliders, and so are changed in Bokeh's own terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from bokeh import models
from bokeh.models import ColumnDataSource
from bokeh.palettes import Cividis256

from dwarfscope._util.constants import Array
from dwarfscope._util.quantities import ATMOSPHERE, label, symbol
from dwarfscope.fitting.explore import Explorer, Look
from dwarfscope.physics.column import LEVEL_BAR
from dwarfscope_app.plots import curves, marks
from dwarfscope_app.plots.atmosphere import PRESSURE_TICKS, PRESSURES
from dwarfscope_app.plots.palette import OTHERS, grid_colour
from dwarfscope_app.plots.render import to_bokeh
from dwarfscope_app.plots.spectra import spectral_axes
from dwarfscope_app.plots.style import canvas, ink


class Pin(NamedTuple):
    """A model that stays on the plot, with NaN at each gap."""

    text: str
    wavelength: Array
    flux: Array


def _are_bands(explorer: Explorer) -> tuple[Array, Array]:
    """The data set of each point, and whether it is one of photometry."""
    data = explorer.likelihood and explorer.likelihood.observation
    source = data.source if data else np.zeros(len(explorer.wavelength), int)
    return source, np.array([bool(data and data.parts[i].bands) for i in source.tolist()])


def pin_at(explorer: Explorer, point: Array) -> Pin:
    """The model at a point, scaled to the data as they are now."""
    model, (source, bands) = explorer.model, _are_bands(explorer)
    values = {name: each[0].item() for name, each in model.values(point[None]).items()}
    shown = [
        f"{symbol(name)} {values[name]:{'' if name in model.categories else '.4g'}}"
        for name in model.names[: 9 if model.is_free_form else 4]
    ]
    columns = source, explorer.wavelength, explorer.at(point).flux
    line = curves.by_source(*(each[~bands] for each in columns))
    return Pin(f"{model.title}: {', '.join(shown)}", *line)


class ModelPlot:
    """One model over the data. A slider replaces one column of one source."""

    def __init__(self, explorer: Explorer, first: Look) -> None:
        x, data = explorer.wavelength, explorer.likelihood and explorer.likelihood.observation
        self._x, self._has_data, self._pins = x, bool(data), list[Pin]()
        self._source, self._bands = _are_bands(explorer)
        flux, kind = (data.flux, data.scale) if data else (np.nan_to_num(first.flux), "absolute")
        self._scale = curves.scale_of(x, flux, kind, bands=any(self._bands))
        flux, colour = flux / self._scale.unit, grid_colour(explorer.model.name)
        across, up = self._line(flux)
        shown = [marks.line(across, up, ink())] if data else []
        shown += [
            marks.dots(x[self._bands], flux[self._bands], ink()),
            marks.line(across, up, colour, width=2, name="model"),
            marks.dots(x[self._bands], flux[self._bands], colour, marker="square", name="bands"),
        ]
        plot = self.figure = to_bokeh(spectral_axes(shown, x, self._scale, height=290, title=" "))
        plot.title.update(name="readout", text_font_size="14px")
        self._curve, self._dots = (plot.select_one({"name": name}) for name in ("model", "bands"))
        self._pinned = ColumnDataSource({"xs": [], "ys": [], "colour": []}, name="pins")
        plot.multi_line("xs", "ys", source=self._pinned, color="colour", line_width=1.3)

    def _line(self, flux: Array) -> Array:
        """The wavelength and flux of the spectra, without the bands."""
        columns = self._source, self._x, flux
        return curves.by_source(*(each[~self._bands] for each in columns)).astype(np.float32)

    def show(self, look: Look) -> None:
        """Show another model."""
        flux, text = look.flux / self._scale.unit, f"Reduced χ² = {look.chi2_reduced:.1f}"
        if np.isfinite(look.radius_rjup):
            text += f"     Radius = {look.radius_rjup:.2f} RJup"
        if np.isnan(flux).all():
            text = "The grid has no model here."
        elif not self._has_data:
            text = "One Jupiter radius at 10 pc"
            peaks = [flux.max(), *(np.nanmax(pin.flux) / self._scale.unit for pin in self._pins)]
            self.figure.y_range.end = (5 if self._scale.logarithmic else 1.25) * max(peaks)
        if np.isfinite(look.teff):
            text += f"     Teff = {look.teff:.0f} K"
        self._curve.data["y"], self.figure.title.text = self._line(flux)[1], text
        if self._bands.any():
            self._dots.data["y"] = flux[self._bands]

    def pin(self, pins: Sequence[Pin]) -> None:
        """Show these pins."""
        self._pins = list(pins)
        self._pinned.data = {
            "xs": [pin.wavelength for pin in pins],
            "ys": [pin.flux / self._scale.unit for pin in pins],
            "colour": list(OTHERS[: len(pins)]),
        }


class ProfilePlot:
    """An atmosphere's temperature against pressure."""

    def __init__(self) -> None:
        line = marks.line(LEVEL_BAR, LEVEL_BAR, grid_colour(ATMOSPHERE), width=2, name="profile")
        options: dict[str, Any] = {
            "log": "y",
            "yticks": PRESSURE_TICKS,
            "tools": False,
            "small": True,
        }
        labels = "Temperature (K)", "Pressure (bar)"
        self.figure = to_bokeh(marks.axes([line], *labels, (0, 2800), PRESSURES, **options))
        self._line = self.figure.select_one({"name": "profile"})

    def show(self, look: Look) -> None:
        """Show another atmosphere."""
        self._line.data["x"] = look.temperature


class Chi2Map:
    """Reduced χ² over two parameters, with a marker at the present point."""

    def __init__(self) -> None:
        ranges = {"x_range": models.Range1d(), "y_range": models.Range1d()}
        plot = self.figure = canvas("", "", height=250, name="map", **ranges)
        plot.xaxis[0].ticker.desired_num_ticks = 4  # the map is narrow in a small window
        self._colours = models.LogColorMapper(palette=Cividis256[::-1], nan_color="rgba(0,0,0,0)")
        self._image = ColumnDataSource({key: [] for key in ("image", "x", "y", "dw", "dh")})
        self._marker = ColumnDataSource({"x": [], "y": []})
        self._names: Sequence[str] = ()
        plot.image("image", "x", "y", "dw", "dh", source=self._image, color_mapper=self._colours)
        look = {"size": 12, "fill_color": "white", "line_color": "black", "line_width": 2}
        plot.scatter("x", "y", source=self._marker, **look)
        bar = models.ColorBar(color_mapper=self._colours, title="Reduced χ²", width=12)
        bar.update(major_label_text_color=ink(), title_text_color=ink(), background_fill_alpha=0)
        bar.ticker = models.FixedTicker(ticks=[m * 10**k for k in range(5) for m in (1, 2, 5)])
        bar.formatter, bar.title_text_font_style = models.NumeralTickFormatter(format="0"), "normal"
        plot.add_layout(bar, "right")

    def show(self, chi2: xr.DataArray, names: Sequence[str], place: Sequence[float]) -> None:
        """Show a map on (y, x) of the two named parameters."""
        half = [np.diff(chi2[axis].values)[0] / 2 for axis in "xy"]
        left, right = chi2["x"].values[[0, -1]] + [-half[0], half[0]]
        bottom, top = chi2["y"].values[[0, -1]] + [-half[1], half[1]]
        finite = chi2.values[np.isfinite(chi2.values)] if chi2.notnull().any() else np.ones(1)
        least = finite.min()
        self._colours.update(low=least, high=max(np.percentile(finite, 80), 1.5 * least))
        frame = {"x": [left], "y": [bottom], "dw": [right - left], "dh": [top - bottom]}
        self._image.data = {"image": [chi2.values.astype(np.float32)], **frame}
        self.figure.x_range.update(start=left, end=right)
        self.figure.y_range.update(start=bottom, end=top)
        self.figure.xaxis.axis_label, self.figure.yaxis.axis_label = map(label, names)
        self._marker.data, self._names = {"x": place[:1], "y": place[1:]}, names

    def values_at(self, x: float | None, y: float | None) -> dict[str, float]:
        """The two parameters at a click; nothing if it was on an axis or the colour bar."""
        across, up = self.figure.x_range, self.figure.y_range
        if x is None or y is None or not self._names:
            return {}
        is_inside = across.start <= x <= across.end and up.start <= y <= up.end
        return dict(zip(self._names, (x, y), strict=True)) if is_inside else {}
