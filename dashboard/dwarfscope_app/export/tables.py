"""The numbers of a fit as CSV."""

from typing import Any

import xarray as xr

from dwarfscope.report.sentences import adopted_value
from dwarfscope.report.summary import summarize
from dwarfscope.triage.output import to_csv
from dwarfscope_app import wording


def entries_of(summary: dict[str, Any]) -> list[Any]:
    """The adopted values in the form of a result, then every result."""
    adopted = {
        "title": "Adopted",
        "grid": "",
        "method": "adopted",
        "method_title": "",
        "parameters": summary["adopted"],
        "categories": {},
        "nuisance": {},
        "fixed": {},
        "probabilities": summary["probabilities"] or {},
        "mass_solutions": adopted_value(summary, "mass_mjup")
        if summary["mass_solutions"]
        else None,
        "flags": [f"{flag['code']}: {flag['text']}" for flag in summary["flags"]],
    }
    return [adopted, *wording.all_results(summary)]


def csv_table(fit: xr.DataTree) -> str:
    """One row for the adopted values, and one per grid and method."""
    summary = summarize(fit)
    rows = []
    for entry in entries_of(summary):
        row = {
            "object": summary["name"],
            "spectral_type": summary["spectral_type"],
            "data": entry.get("data", "all"),
        }
        row |= {key: entry.get(key) for key in ("grid", "method", "chi2_reduced")}
        row["flags"] = "; ".join(entry["flags"])
        for name, value in entry["parameters"].items():
            row |= {
                name: value["median"],
                f"{name}_low": value["low"],
                f"{name}_high": value["high"],
            }
            if "upper_limit" in value:
                row[f"{name}_upper_limit"] = value["upper_limit"]
        row["weight"] = entry.get("weight")
        row |= {key: summary[key] for key in ("kind", "gravity_class")}
        row["mass_solutions"] = entry.get("mass_solutions")
        row |= {f"p_{name}": chance for name, chance in entry.get("probabilities", {}).items()}
        rows.append(row | {name: wording.value(entry, name) for name in entry["categories"]})
    return to_csv(rows, list(dict.fromkeys(key for row in rows for key in row)))
