"""Real versus predicted, where a click on a point shows its spectrum."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from bokeh.events import Tap
from bokeh.models import ColumnDataSource

from dwarfscope._util.quantities import quantity
from dwarfscope.report.results import leaf
from dwarfscope.report.sentences import with_unit
from dwarfscope_app import plots
from dwarfscope_app.plots import style
from dwarfscope_app.plots.forest import tested_spectrum
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.widgets import ui


def _values(test: xr.Dataset, key: str) -> str:
    said = []
    for name, value in test[key].to_series().head(5).items():
        symbol, unit = quantity(str(name))
        said.append(with_unit(f"{symbol} {value:z.{0 if unit == 'K' else 2}f}", unit))
    return ", ".join(said)


class Predictions:
    """The panels of one test of a forest, over the spectrum of the point that was last clicked."""

    def __init__(self, tested: xr.DataTree) -> None:
        self._grid, self._dark = tested.attrs["grid"], style.MEDIUM.get().dark
        self._tables = [tested.to_dataset()]
        if "dwarfs" in tested.children:
            dwarfs = leaf(tested, "dwarfs").drop_vars("parameter")
            self._tables.append(dwarfs.rename(known="parameter", dwarf="test"))
        self._panels = plots.to_bokeh(plots.real_versus_predicted(tested))
        self._rings: dict[str, ColumnDataSource] = {}
        for name in tested.dataset["parameter"].values.tolist():
            if figure := self._panels.select_one({"name": f"predicted {name} by {self._grid}"}):
                ring = self._rings[name] = ColumnDataSource({"x": [], "y": []})
                look: dict[str, Any] = {"fill_color": None, "line_color": "#D0021B"}
                figure.scatter("x", "y", source=ring, size=13, line_width=2, **look)
                figure.on_event(Tap, partial(self._tapped, name))

    def laid_out(self) -> list[Any]:
        """The panels, and the place for a spectrum."""
        self._spectrum = ui.column(margin=0)
        return [ui.figure(self._panels), self._spectrum]

    def nearest(self, name: str, real: float, predicted: float) -> xr.Dataset:
        """The test or the dwarf whose point in one panel is nearest a place."""
        candidates = []
        for table in (table for table in self._tables if name in table["parameter"]):
            points = table.sel(parameter=name)
            distance = np.hypot(
                points["real"].values - real, points["predicted"].values - predicted
            )
            candidates.append((distance.min(), table.isel(test=distance.argmin())))
        return min(candidates, key=lambda pair: pair[0])[1]

    def _tapped(self, name: str, event: Tap) -> None:
        test = self.nearest(name, event.x or 0, event.y or 0)
        for each, ring in self._rings.items():
            point = test.isel(parameter=test["parameter"].values == each)
            ring.data = {"x": point["real"].values, "y": point["predicted"].values}
        whose = test["name"].item() if "name" in test.coords else "A model"
        title = f"{whose}: {_values(test, 'real')}\nPredicted: {_values(test, 'predicted')}"
        with style.for_page(self._dark):
            plot = tested_spectrum(test, title, grid_colour(self._grid))
            self._spectrum.objects = [ui.figure(plots.to_bokeh(plot))]
