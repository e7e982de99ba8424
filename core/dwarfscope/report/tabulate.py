"""The numbers of one fit, or of a sample, as an astropy table."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from dwarfscope._util.quantities import KNOWN
from dwarfscope.fitting.flags import codes_of
from dwarfscope.report import sentences
from dwarfscope.report.results import check_finished, has_signal, settings_of
from dwarfscope.report.summary import summarize

if TYPE_CHECKING:
    from astropy.table import Table

Row = dict[str, Any]
_UNITS = {"RJup": "jupiterRad", "MJup": "jupiterMass", "L☉": "dex(solLum)", "bar": "dex(bar)"}
_OF_NAMES = {"logg": "dex(cm / s2)", "logkzz": "dex(cm2 / s)", "parallax": "mas"}
_ENDS = {"median": "", "low": "_low", "high": "_high", "upper_limit": "_upper_limit"}


def as_sample(fits: xr.DataTree | Iterable[xr.DataTree]) -> list[xr.DataTree]:
    """One finished fit or several, as a list."""
    sample = [fits] if isinstance(fits, xr.DataTree) else list(fits)
    for fit in sample:
        check_finished(fit)
    return sample


def _cells(estimates: Mapping[str, Any]) -> Row:
    """What has an upper limit has no other value."""
    return {
        name + _ENDS[key]: number
        for name, value in estimates.items()
        for key, number in value.items()
        if "upper_limit" not in value or key == "upper_limit"
    }


def _adopted(fit: xr.DataTree, summary: Row) -> Row:
    how, velocity = summary["adopted_from"], summary["velocity"] or {}
    row = {key: summary[key] for key in ("name", "spectral_type", "kind")}
    row |= _cells(summary["adopted"])
    row |= {f"p_{name}": chance for name, chance in (summary["probabilities"] or {}).items()}
    if summary["mass_solutions"]:
        row["mass_solutions"] = sentences.adopted_value(summary, "mass_mjup")
    speeds = {name: velocity[name] for name in ("shift_kms", "vsini_kms") if velocity.get(name)}
    row |= _cells(speeds) | ({"frame": velocity["frame"]} if speeds else {})
    if parallax := settings_of(fit).parallax:
        row["parallax"], row["parallax_err"] = parallax
    row |= {"basis": how["basis"], "age": how.get("age_prior"), "tracks": sentences.tracks_of(how)}
    codes = codes_of(
        sentences.best_entry(summary)["flag_values"] if summary["fits"] else summary["flags"]
    )
    row |= {"best_grid": summary["best_grid"], "flags": codes}
    return row | {"withheld": how.get("withheld")}


def _results(summary: Row) -> list[Row]:
    return [
        {"name": summary["name"], "grid": entry["grid"], "method": entry["method"]}
        | _cells(entry["parameters"])
        | {key: entry[key] for key in ("chi2_reduced", "weight")}
        | {"flags": codes_of(entry["flag_values"])}
        for entry in summary["fits"]
        if has_signal(summary["adopted_from"])
    ]


def table(fits: xr.DataTree | Iterable[xr.DataTree], *, results: bool = False) -> "Table":
    """A row of adopted values for each fit; or with ``results``, one for each grid and method.

    A parameter has its median, and its 68% interval in ``_low`` and ``_high``, with units. What
    is withheld or unknown is masked.
    """
    from astropy.table import Table

    rows, symbols = [], {name: known.unit for name, known in KNOWN.items()}
    for fit in as_sample(fits):
        summary = summarize(fit)
        rows += _results(summary) if results else [_adopted(fit, summary)]
        symbols |= {name: label["unit"] for name, label in summary["labels"].items()}
    frame = pd.DataFrame(rows).dropna(axis="columns", how="all")
    units = {name: _UNITS.get(unit, unit) for name, unit in symbols.items() if unit} | _OF_NAMES
    every = {name + end: unit for name, unit in units.items() for end in (*_ENDS.values(), "_err")}
    found = Table.from_pandas(frame)
    for name in every.keys() & set(found.colnames):
        found[name].unit = every[name]
    return found
