"""A fit's numbers and sentences as plain data, which the command prints as JSON."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.quantities import Quantity, estimate
from dwarfscope.fitting import lookup
from dwarfscope.fitting.nodes import about
from dwarfscope.readers import header
from dwarfscope.report import sentences
from dwarfscope.report.folding import folded
from dwarfscope.report.results import (
    atmosphere_of,
    fit_nodes,
    fits_within,
    is_finished,
    is_retrieved,
    labels_of,
    leaf,
    name_of,
    no_atmosphere,
    separate_nodes,
    settings_of,
    spectra_of,
    withheld,
)
from dwarfscope.report.sentences import of_note
from dwarfscope.spectra.schema import inspect

_FIT_KEYS = (
    *("grid", "title", "method", "method_title", "n_points", "chi2_reduced", "misfit"),
    *("seconds", "ess_min", "rhat_max", "converged", "fixed"),
)
_NEWER_KEYS = ("weight", "log_evidence", "best_parameters", "degrees_of_freedom")  # or None
_AS_PRECISE = 1.5  # times the least error of a velocity


def _flags(facts: Mapping[str, Any], labels: Mapping[str, Quantity]) -> list[dict[str, Any]]:
    return [flag | {"text": sentences.of_flag(flag, labels)} for flag in facts["flags"]]


def _entry(result: xr.DataTree) -> dict[str, Any]:
    facts, labels, variables = about(result), labels_of(result), leaf(result, "posterior").variables
    flags = _flags(facts, labels)
    entry: dict[str, Any] = {key: facts[key] for key in _FIT_KEYS} | {
        "flags": [f"{flag['code']}: {flag['text']}" for flag in flags],
        "flag_values": flags,
        "retrieved": is_retrieved(facts),
        **{key: facts.get(key) for key in _NEWER_KEYS},
        **{key: {} for key in ("parameters", "categories", "nuisance")},
    }
    for name in labels:
        values = variables[name].values
        if values.dtype.kind != "f":
            words, counts = np.unique(values.astype(str), return_counts=True)
            shares = (counts / counts.sum()).tolist()
            entry["categories"][name] = dict(zip(words.tolist(), shares, strict=True))
        elif variables[name].attrs["role"] == "nuisance":
            entry["nuisance"][name] = estimate(values)
        else:
            entry["parameters"][name] = estimate(values)
    for name, limit in facts.get("upper_limits", {}).items():
        entry["parameters"][name]["upper_limit"] = limit
    return entry


def _spread(ranked: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """The least and greatest median among the grids that fit."""
    fitting = [e for e in ranked if all(f["code"] != "poor_fit" for f in e["flag_values"])]
    spread = {}
    for name in ("teff", "logg", "mh", "radius_rjup"):
        medians = [e["parameters"][name]["median"] for e in fitting if name in e["parameters"]]
        if len(medians) > 1:
            spread[name] = {"min": min(medians), "max": max(medians)}
    return spread


def _atmosphere(fit: xr.DataTree) -> dict[str, Any] | None:
    """What the retrieval rests on, or why there is none; None if none was asked for."""
    if (own := atmosphere_of(fit)) is None:
        return {"withheld": reason} if (reason := no_atmosphere(fit)) else None
    notes = [of_note(note) for note in about(own)["notes"] if note not in about(fit)["notes"]]
    return {"opacities": about(fit_nodes(own)[0])["opacities"], "notes": notes}


def _velocity(
    entries: list[dict[str, Any]], facts: Mapping[str, Any], how: Mapping[str, Any]
) -> dict[str, Any] | None:
    """The speeds of the best grid that has the velocity about as well as any; or None."""

    def width(entry: dict[str, Any]) -> float:
        return entry["parameters"]["shift_kms"]["high"] - entry["parameters"]["shift_kms"]["low"]

    frames = facts.get("frames")  # which older fits lack
    measured = [entry for entry in entries if "shift_kms" in entry["parameters"]]
    if not (frames and measured) or facts["kind"] == "not_a_dwarf":
        return None
    widest = _AS_PRECISE * min(map(width, measured))
    best = next(entry for entry in measured if width(entry) <= widest)
    is_unmatched = how.get("withheld_code") == "unmatched"
    if is_unmatched and sentences.is_coarse(best["parameters"]["shift_kms"]):
        return None  # only resolved lines can show that a model which fits so badly is the object's
    names = {name for name, _, _ in frames}
    return {
        **{name: best["parameters"].get(name) for name in ("shift_kms", "vsini_kms")},
        "title": best["title"],
        "frame": names.pop() if len(names) == 1 else header.UNCORRECTED,
        "frame_reasons": [reason for _, reason, _ in frames],
    }


def summarize(fit: xr.DataTree) -> dict[str, Any]:
    """The numbers of a fit, as ``dwarfscope fit --json`` prints them; see docs/commands.md."""
    facts, adopted, settings = about(fit), leaf(fit, "adopted"), settings_of(fit)
    every = [result for each in fits_within(fit) for result in fit_nodes(each)]
    alone = [pair for each in fits_within(fit) for pair in separate_nodes(each)]
    entries = {result.relative_to(fit): _entry(result) for result in every}
    ranked = [entries[path] for path in facts["ranking"]]
    spectra = [inspect(spectrum) for spectrum in spectra_of(fit)]
    how, kind = about(adopted), about(leaf(fit, "spectral_type")) if "spectral_type" in fit else {}
    unreported, cautions = how.pop("unreported", ()), list(map(of_note, how.pop("notes")))
    names = [str(name) for name in adopted.data_vars if name not in unreported]
    how |= {"withheld": withheld(fit)} if "withheld" in how else {}
    best, binary, away = ranked[0] if ranked else {}, facts["binary"], folded(fit)
    shown = [entry for entry in ranked if entry["grid"] not in away]
    summary = {
        "name": name_of(fit),
        "lookup": lookup.record(settings),
        "velocity": _velocity(ranked, facts, how),
        "spectrum": spectra[0] if spectra else None,
        "spectra": spectra,
        "spectral_type": kind.get("type"),
        "spectral_type_misfit": kind.get("misfit"),
        "spectral_type_range": kind.get("span"),
        "kind": facts.get("kind", "unknown"),
        **{key: kind.get(key) for key in ("gravity_class", "metallicity_class")},
        "standard": kind.get("standard", kind.get("type")),
        "indices": kind.get("indices", {}),
        "seats": {name: of_note(why) for name, why in facts.get("seats", {}).items()},
        "guessed_teff": facts.get("guessed_teff"),
        "fetch": facts.get("fetch", {}),
        "best_grid": best.get("grid"),
        "best_method": best.get("method"),
        "best_grid_flags": best.get("flags", []),
        "closest_grid": min(ranked, key=itemgetter("chi2_reduced"))["grid"] if ranked else None,
        "folded": {name: of_note(why) for name, why in away.items()},
        "flags": _flags(facts, {}),
        "adopted": {name: estimate(adopted.variables[name].values) for name in names},
        "mass_solutions": how.pop("mass_solutions", []),
        "probabilities": how.pop("probabilities", None),
        "adopted_from": how,
        "grid_spread": {} if "withheld" in how else _spread(shown),
        "oddity": facts["oddity"],
        "binary": binary and binary | {"statement": of_note(binary["statement"])},
        "fits": list(entries.values()),
        "separate": [{"data": name, **_entry(result)} for name, result in alone],
        "atmosphere": _atmosphere(fit),
        "labels": {name: own._asdict() for name, own in labels_of(*every).items()},
        "notes": [*cautions, *map(of_note, facts["notes"])],
        "cautions": cautions,
        "assumptions": list(map(of_note, facts.get("assumptions", []))),
        "error_model": "none" if settings.recipe == "paper" else settings.error_model,
        "recipe": settings.recipe,
        "seed": settings.seed,
        "finished": is_finished(fit),
    }
    return {"verdict": " ".join(sentences.of_fit(summary)), **summary}
