"""Which default grids turned out not to hold the object, and so are left out of what is shown."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from dwarfscope._util.notes import Note
from dwarfscope.fitting.nodes import about
from dwarfscope.report.results import fit_nodes, settings_of

_NO_WEIGHT = 0.005  # of the evidence: it would be shown as 0%


def _is_poor(facts: Mapping[str, Any]) -> bool:
    return any(flag["code"] == "poor_fit" for flag in facts["flags"])


def _reason(facts: Mapping[str, Any]) -> Note:
    flags = {(flag["code"], flag.get("parameter")): flag for flag in facts["flags"]}
    if ("edge", "teff") in flags and not flags["edge", "teff"].get("limited"):
        return Note("beyond_grid")
    if _is_poor(facts):
        return Note("unlike_grid")
    return Note("impossible_radius" if ("radius", None) in flags else "no_weight")


def folded(fit: xr.DataTree) -> dict[str, Note]:
    """Why each such grid is folded away, by its name.

    The first in the ranking never is, nor one that the user chose. The paper recipe ranks by χ²,
    so there the evidence folds no grid.
    """
    ranked = [about(result) for result in fit_nodes(fit, ranked=True)]
    if len(ranked) < 2:
        return {}
    defaults, by_evidence = about(fit).get("seats", {}), settings_of(fit).recipe != "paper"
    away = [
        facts
        for facts in ranked[1:]
        if facts["grid"] in defaults
        if (by_evidence and facts["weight"] < _NO_WEIGHT)
        or (_is_poor(facts) and not _is_poor(ranked[0]))
    ]
    least = min(facts["chi2_reduced"] for facts in ranked if facts not in away)
    return {
        facts["grid"]: Note(
            "folded",
            title=facts["title"],
            why=_reason(facts),
            closer=facts["chi2_reduced"] < least and facts["chi2_reduced"],
        )
        for facts in away
    }


def shown_nodes(
    fit: xr.DataTree, *, ranked: bool = False, unfolded: bool = False
) -> list[xr.DataTree]:
    """`fit_nodes` without those of the `folded` grids, unless they are to be ``unfolded``."""
    away = {} if unfolded else folded(fit)
    return [result for result in fit_nodes(fit, ranked=ranked) if about(result)["grid"] not in away]
