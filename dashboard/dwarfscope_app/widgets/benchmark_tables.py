"""The benchmarks' results as tables, with a row for each object."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from markupsafe import Markup

from dwarfscope._util.quantities import label
from dwarfscope.checks.benchmarks import SEQUENCE, expected
from dwarfscope.classification.classify import TYPES
from dwarfscope.classification.relations import FILIPPAZZO_SCATTER, type_relation
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.results import stacked


def _cells(table: pd.DataFrame, parameter: str) -> dict[tuple[str, str, str], Markup]:
    """Each estimate of a parameter, by object, grid and method."""
    rows = table[table["parameter"] == parameter].to_dict("records")
    return {(row["name"], row["grid"], row["method"]): stacked(row) for row in rows}


def _symmetric(value: float, error: float) -> str:
    if np.isnan(value + error):
        return ""
    return stacked({"median": value, "low": value - error, "high": value + error})


def companions_table(
    table: pd.DataFrame, titles: Mapping[str, str], parameter: str, method: str
) -> Markup:
    """One parameter of each companion: as expected, as adopted, and by one method on each grid."""
    cells = _cells(table, parameter)
    columns = {"Adopted": ("", "adopted")} | {titles[grid]: (grid, method) for grid in titles}
    rows = [
        [name, _symmetric(value, error), *(cells.get((name, *c), "") for c in columns.values())]
        for name, value, error in expected(parameter).itertuples()
    ]
    return ui.table([label(parameter), "Expected", *columns], rows)


def sequence_table(table: pd.DataFrame, titles: Mapping[str, str]) -> Markup:
    """Each standard's Teff: by the relation of Filippazzo et al. (2015), and by each forest."""
    cells, rows = _cells(table, "teff"), []
    relation = type_relation(np.array([TYPES.index(name) for name in SEQUENCE]))
    for name, teff in zip(SEQUENCE, relation, strict=True):
        fitted = [cells.get((f"{name} standard", grid, "rfr"), "") for grid in titles]
        rows.append([name, _symmetric(teff, FILIPPAZZO_SCATTER), *fitted])
    return ui.table(["Type", "Relation", *titles.values()], rows)
