"""The benchmarks' results as tables, with a row for each object."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup

from dwarfscope._util.quantities import label
from dwarfscope.checks.benchmarks import SEQUENCE, expected
from dwarfscope.classification.classify import TYPES
from dwarfscope.classification.relations import FILIPPAZZO_SCATTER, type_relation
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.results import stacked
from dwarfscope_app.wording import SCORES

CHI2 = SCORES[0]
_METHODS = {"mcmc": "MCMC", "rfr": "RFR"}


def _cells(table: pd.DataFrame, parameter: str) -> dict[tuple[str, str, str], Markup]:
    """Each estimate of a parameter, by object, grid and method."""
    rows = table[table["parameter"] == parameter].to_dict("records")
    return {(row["name"], row["grid"], row["method"]): stacked(row) for row in rows}


def _symmetric(value: float, error: float) -> str:
    if np.isnan(value + error):
        return ""
    return stacked({"median": value, "low": value - error, "high": value + error})


def _chi2(table: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """Each result's reduced χ², by object, grid and method."""
    rows = table.dropna(subset="chi2_reduced").to_dict("records")
    return {(r["name"], r["grid"], r["method"]): f"{r['chi2_reduced']:,.1f}" for r in rows}


def companions_table(table: pd.DataFrame, titles: Mapping[str, str], parameter: str) -> Markup:
    """One parameter of each companion, or its `CHI2`, with a row for MCMC and one for RFR."""
    is_chi2, rows = parameter == CHI2, []
    cells = _chi2(table) if is_chi2 else _cells(table, parameter)
    for name, value, error in expected("teff" if is_chi2 else parameter).itertuples():
        known = [] if is_chi2 else [_symmetric(value, error), cells.get((name, "", "adopted"), "")]
        first = [name, *known]
        for method, called in _METHODS.items():
            rows.append([*first, called, *(cells.get((name, g, method), "") for g in titles)])
            first = [""] * len(first)
    headings = [CHI2] if is_chi2 else [label(parameter), "Expected", "Adopted"]
    return ui.table([*headings, "Method", *titles.values()], rows)


def object_table(
    table: pd.DataFrame,
    titles: Mapping[str, str],
    parameters: Sequence[str],
    expected: Mapping[str, tuple[float, float]],
) -> Markup:
    """One object's parameters and χ²: as expected, as adopted, and by each grid and method."""
    cells, scores, name = {p: _cells(table, p) for p in parameters}, _chi2(table), table["name"][0]
    known = [_symmetric(*expected[p]) if p in expected else "" for p in parameters]
    rows = [["Expected", *known, ""]] if expected else []
    results = {"Adopted": (name, "", "adopted")} | {
        ui.dot(grid_colour(grid), f"{title}, {called}"): (name, grid, method)
        for grid, title in titles.items()
        for method, called in _METHODS.items()
        if (name, grid, method) in scores
    }
    for heading, key in results.items():
        rows.append([heading, *(cells[p].get(key, "") for p in parameters), scores.get(key, "")])
    return ui.table(["", *map(label, parameters), CHI2], rows)


def sequence_table(table: pd.DataFrame, titles: Mapping[str, str]) -> Markup:
    """Each standard's Teff: by the relation of Filippazzo et al. (2015), and by each forest."""
    cells, rows = _cells(table, "teff"), []
    relation = type_relation(np.array([TYPES.index(name) for name in SEQUENCE]))
    for name, teff in zip(SEQUENCE, relation, strict=True):
        fitted = [cells.get((f"{name} standard", grid, "rfr"), "") for grid in titles]
        rows.append([name, _symmetric(teff, FILIPPAZZO_SCATTER), *fitted])
    return ui.table(["Type", "Relation", *titles.values()], rows)
