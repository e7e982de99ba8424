"""The benchmarks of Lueber & Burgasser (2025), and the L0-T8 sequence of Lueber et al. (2023)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from dwarfscope._util.constants import R_JUP, R_SUN
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope.classification.classify import TYPES
from dwarfscope.fitting.pipeline import fit_steps
from dwarfscope.fitting.settings import Settings
from dwarfscope.grids.choose import NEAR_INFRARED
from dwarfscope.readers.examples import benchmarks, example
from dwarfscope.report.summary import summarize
from dwarfscope_assets import ROOT

SEQUENCE = TYPES[10:29]
COMPARED = ("teff", "logg", "radius_rjup", "mh")
PAPER_LIMITS = {"logg": (4.5, 6.0)}
_COLUMNS = ["name", "grid", "title", "method", "parameter", "median", "low", "high", "chi2_reduced"]


@cache
def published() -> pd.DataFrame:
    """Tables 3 and 4 of Lueber & Burgasser (2025), in the form of `survey`'s table."""
    rows = []
    for row in pd.read_csv(ROOT / "published" / "paper-fits.csv").to_dict("records"):
        for name in COMPARED:
            column, factor = ("radius_rsun", R_SUN / R_JUP) if name == "radius_rjup" else (name, 1)
            median, up, down = (row[column + end] * factor for end in ("", "_plus", "_minus"))
            whose = row["name"], row["grid"], "", row["method"], name
            rows.append([*whose, median, median - down, median + up, row["chi2_reduced"]])
    return pd.DataFrame(rows, columns=_COLUMNS)


def expected(parameter: str) -> pd.DataFrame:
    """Each benchmark's evolutionary value (Sanghi et al. 2023), or its primary's [Fe/H]."""
    table = benchmarks()
    if parameter == "mh":
        return pd.DataFrame({"value": table["primary_feh"], "error": 0.05})
    error = "radius_err_rjup" if parameter == "radius_rjup" else f"{parameter}_err"
    return pd.DataFrame({"value": table[parameter], "error": table[error]})


def expected_of(name: str) -> dict[str, tuple[float, float]]:
    """The `expected` values of one object, with their errors; none if it is not a benchmark."""
    tables = {parameter: expected(parameter).dropna() for parameter in COMPARED}
    return {key: tuple(table.loc[name]) for key, table in tables.items() if name in table.index}


def estimates(name: str, summary: Mapping[str, Any]) -> pd.DataFrame:
    """One object's estimates, adopted and of each grid and method, one in a row."""
    rows = []
    for entry in (*summary["fits"], {"method": "adopted", "parameters": summary["adopted"]}):
        whose = name, entry.get("grid", ""), entry.get("title", ""), entry["method"]
        for parameter, value in entry["parameters"].items():
            numbers = value["median"], value["low"], value["high"], entry.get("chi2_reduced")
            rows.append([*whose, parameter, *numbers])
    return pd.DataFrame(rows, columns=_COLUMNS)


def survey(names: Sequence[str], settings: Settings) -> Steps[pd.DataFrame]:
    """Fit bundled spectra, each with its own magnitude and age: one row per estimate.

    After each spectrum, the progress state carries the table so far.
    """
    tables = []
    for i, name in enumerate(names):
        own = replace(settings, **example(name).options)
        steps = fit_steps([example(name).spectrum()], own, interim=False)
        fit = yield from within(steps, i / len(names), (i + 1) / len(names), f"{name}: ")
        tables.append(estimates(name, summarize(fit)))
        yield Progress(name, (i + 1) / len(names), pd.concat(tables, ignore_index=True))
    return pd.concat(tables, ignore_index=True)


def companions(grids: Sequence[str], recipe: str = "default") -> Steps[pd.DataFrame]:
    """RFR and MCMC on each grid, with the limits of Lueber & Burgasser (2025), Figure 10."""
    settings = Settings(grids=tuple(grids), recipe=recipe, range=NEAR_INFRARED, limits=PAPER_LIMITS)
    return survey(list(benchmarks().index), settings)


def sequence(grids: Sequence[str]) -> Steps[pd.DataFrame]:
    """Lueber et al. (2023)'s Figure 13: RFR of the L0-T8 standards, by shape alone."""
    settings = Settings(grids=tuple(grids), methods=("rfr",), range=NEAR_INFRARED)
    return survey([f"{name} standard" for name in SEQUENCE], settings)
