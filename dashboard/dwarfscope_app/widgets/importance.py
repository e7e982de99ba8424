"""The importance of each molecule's bands, as a table."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from markupsafe import Markup

from dwarfscope._util.quantities import symbol
from dwarfscope.methods.forest.importance import band_importance
from dwarfscope_app.widgets import ui

_LEANED_ON = 1.5  # times a molecule's share of the wavelengths


def _cell(share: float, error: float, of_bins: float) -> str:
    text = f"{100 * share:.1f}" + ("" if np.isnan(error) else f" ± {100 * error:.1f}")
    return ui.tag("b", text) if share > _LEANED_ON * of_bins else text


def bands_table(forests: Sequence[tuple[str, str, xr.Dataset]]) -> Markup:
    """A row for each parameter and forest, each of which is a label, a colour and an importance."""
    tables = [(text, colour, band_importance(shares)) for text, colour, shares in forests]
    first = tables[0][2]
    molecules = first["molecule"].values
    names = [name for _, _, table in tables for name in table["parameter"].values[:-1].tolist()]
    rows = [
        ["Share of the wavelengths (%)", *(f"{100 * part:.0f}" for part in first["bins"].values)]
    ]
    for name in dict.fromkeys(names):
        for text, colour, table in (each for each in tables if name in each[2]["parameter"]):
            row = table.sel(parameter=name).reindex(molecule=molecules, fill_value=0)
            cells = map(_cell, row["share"].values, row["error"].values, row["bins"].values)
            rows.append([ui.dot(colour, f"{symbol(name)}, {text}"), *cells])
    return ui.table(["Importance (%)", *map(str, molecules)], rows)
