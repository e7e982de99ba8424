"""A sheet's rows as a table and as a plot, which tick the same rows."""

from collections.abc import Awaitable, Callable
from typing import Any

import pandas as pd
import panel as pn
from bokeh.models import NumberFormatter

from dwarfscope_app.plots.triage import teff_against_type
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.sheet_cells import DECIMALS, Drawn

_COLUMNS = {  # with their titles and widths
    "name": ("Name", 140),
    "thumbnail": ("Spectrum", 100),
    "spectral_type": ("Type", 58),
    "kind": ("Kind", 80),
    "teff": ("Teff (K)", 72),
    "distance_pc": ("d (pc)", 58),
    "age_gyr": ("Age (Gyr)", 78),
    "p_young": ("P(young)", 76),
    "best_grid": ("Best grid", 86),
    "oddity": ("Oddity", 64),
    "mark": ("Mark", 56),
    "remarks": ("", 40),
}
_MARKUP = ("name", "thumbnail", "spectral_type", "kind", "remarks")


class LateRows(pn.custom.JSComponent):
    """Shows nothing. Its script makes tables take the rows that arrive while they are built."""

    _esm = (ui.STATIC / "table.js").read_text()


class SheetTable:
    """``opened`` gets the id of a row whose name is clicked."""

    def __init__(self, opened: Callable[[str], Awaitable[None]]) -> None:
        self._opened, self.frame = opened, pd.DataFrame({"id": []})
        self._points: Any = None
        self.table = pn.widgets.Tabulator(
            pd.DataFrame(columns=list(_COLUMNS)),
            titles={name: title for name, (title, _) in _COLUMNS.items()},
            widths={name: width for name, (_, width) in _COLUMNS.items()},
            formatters={
                **{name: {"type": "html"} for name in _MARKUP},
                **{
                    name: NumberFormatter(format=f"{0:.{decimals}f}", nan_format="")
                    for name, decimals in DECIMALS.items()
                },
            },
            sortable={name: name != "thumbnail" for name in _COLUMNS},
            show_index=False,
            disabled=True,
            pagination="remote",
            page_size=10,
            layout="fit_data_fill",
            selectable="checkbox",
            stylesheets=[(ui.STATIC / "table.css").read_text()],
            margin=4,
            **ui.WIDE,
        )
        for column in ("name", "thumbnail"):
            self.table.on_click(self._clicked, column)
        self.table.param.watch(self._selected_in_table, "selection")

    def plot(self) -> Any:
        """A new plot, in the present theme, which follows the rows from now on."""
        plot, self._points = teff_against_type()
        self._points.selected.on_change("indices", self._selected_in_plot)
        return ui.figure(plot)

    @property
    def ticked(self) -> list[str]:
        """The ids of the rows that are ticked."""
        return [self.frame["id"].iloc[i] for i in self.table.selection if i < len(self.frame)]

    def in_order(self) -> pd.DataFrame:
        """The rows as the table has sorted them."""
        return self.frame.loc[self.table.current_view.index]

    def tick(self, every: bool) -> None:
        """Tick every row of every page, or none."""
        self.table.selection = self.frame.index.tolist() if every else []

    def show(self, rows: Drawn) -> None:
        """Show other rows. Those that stay keep their ticks."""
        ticked, self.frame = self.ticked, rows.frame
        self.table.selection = []
        self.table.value, self._points.data = rows.cells, rows.points
        self.table.selection = self.frame.index[self.frame["id"].isin(ticked)].tolist()

    async def _clicked(self, event: Any) -> None:
        await self._opened(self.frame["id"].iloc[event.row])

    def _selected_in_table(self, event: Any) -> None:
        if self._points and sorted(event.new) != sorted(self._points.selected.indices):
            with pn.io.hold():
                self._points.selected.indices = list(event.new)

    def _selected_in_plot(self, attr: str, old: list[int], new: list[int]) -> None:
        if sorted(new) != sorted(self.table.selection):
            self.table.selection = list(new)
            if new:
                place = self.table.current_view.index.get_loc(new[0])
                self.table.page = place // self.table.page_size + 1
