"""A whole fit as a row of triage."""

import xarray as xr

from dwarfscope.fitting.flags import OF_THE_DATA, codes_of
from dwarfscope.fitting.nodes import about
from dwarfscope.report import results
from dwarfscope.report.sentences import best_entry
from dwarfscope.report.summary import summarize
from dwarfscope.triage.rows import Row, cells_of
from dwarfscope.triage.targets import values_of

_STAYS = ("id", "file", "name", "checksum", "thumbnail", "root")
_REFINED = "Refined in Fit."


def has_refined_result(row: Row) -> bool:
    """Whether a row's result is that of a whole fit. The message says so, even in an export."""
    return str(row.get("message", "")).startswith(_REFINED)


def refined(row: Row, fit: xr.DataTree) -> Row:
    """A row with a fit's results and inputs in place of its own."""
    summary = summarize(fit)
    best, reason = best_entry(summary), results.withheld(fit)
    new = {name: row[name] for name in _STAYS if name in row} | values_of(results.settings_of(fit))
    new |= {name: summary[name] or "" for name in ("spectral_type", "kind", "gravity_class")}
    if summary["spectral_type"]:
        new["type_number"] = about(results.leaf(fit, "spectral_type"))["number"]
    new |= cells_of(summary["adopted"], summary["probabilities"] or {})
    flags = best["flag_values"]
    new |= {"status": "ok", "oddity": summary["oddity"]}
    new["flags"] = codes_of(summary["flags"])
    said = [_REFINED, reason, *summary["cautions"][:1], *summary["assumptions"]]
    new["message"] = " ".join(filter(None, said))
    if not reason:
        new |= {"best_grid": best["grid"], "chi2_reduced": best["chi2_reduced"]}
        new["grid_teff"] = best["parameters"].get("teff", {}).get("median")
        new["grid_flags"] = codes_of([flag for flag in flags if flag["code"] not in OF_THE_DATA])
    return new
