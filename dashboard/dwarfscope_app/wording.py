"""Results as plain text, shared by the terminal, the page and the report."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.gases import formula
from dwarfscope._util.quantities import KNOWN, Quantity, describe, quantity
from dwarfscope.opacities.library import FETCH, installed
from dwarfscope.photometry.filter_names import system_of
from dwarfscope.readers.options import READING
from dwarfscope.report.results import has_signal
from dwarfscope.report.sentences import best_entry, has_ranking, of_lookup, with_unit

if TYPE_CHECKING:
    from dwarfscope.grids.schema import Report

Facts = Mapping[str, Any]
SYSTEMS = {"vega": "Vega", "ab": "AB"}
SHAPES = {"f_lambda": "F_λ", "f_nu": "F_ν", "lambda_f_lambda": "λF_λ"}
SCORES = ("Reduced χ²", "Evidence")
DERIVED = ("mass_mjup", "log_lbol")  # from a grid's own parameters and the radius
CHAINS = ("mcmc", "naive", "binary")  # the methods that seek the closest model
_GRAVITY_SCORES = {None: "", 0: "field", 1: "intermediate", 2: "very low"}
_MOST_LISTED = 20


def on_the_page(text: str) -> str:
    """A message or a note, with the page's own controls in place of the command's options."""
    for name, option in READING.items():
        place = f"“{option.label}” in the Data view"
        text = text.replace(f"({option.flag_for(name)})", f"({place})")
        text = text.replace(f"({option.flag_for(name)} keeps", f"({place} keeps")
        text = text.replace(f"({option.flag_for(name)} ", f"({place}: ")
    text = text.replace(FETCH, "The starter set can be fetched in the Grids view.")
    return re.sub(r", run: dwarfscope grids fetch .*", ", fetch more of these grids.", text)


def reading(facts: Facts) -> list[tuple[str, str]]:
    """How a file was read, as labelled lines."""
    shape, power = SHAPES[facts.get("flux_shape", "f_lambda")], facts.get("resolving_power")
    lines = {
        "Form": facts.get("form", ""),
        "Object": facts.get("header", {}).get("name", ""),
        "Columns": ", ".join(facts.get("columns", ())),
        "Points": f"{facts['n_points']:,}, of which {facts['n_usable']:,} are usable",
        "Wavelength": f"{facts['wavelength_min_um']:.3f}-{facts['wavelength_max_um']:.3f} µm",
        "Flux": f"{shape} in {facts['flux_unit']}" if facts["flux_unit"] else f"relative {shape}",
        "Median S/N": f"{facts['median_snr']:.3g}",
        "Resolving power": f"{power:.0f}" if power else "from the sampling",
    }
    if "wavelength_unit" in facts:
        lines["Wavelength"] += f", read as {facts['wavelength_unit']}"
    if not facts["has_uncertainty"]:
        lines["Median S/N"] += " (estimated)"
    return [(key, text) for key, text in lines.items() if text]


def called(summary: Facts, name: str) -> Quantity:
    """What a fit calls one of its parameters."""
    return Quantity(**summary["labels"][name]) if name in summary["labels"] else quantity(name)


def parameter_names(entries: Sequence[Facts]) -> list[str]:
    """The parameters of some results, the familiar ones first and calibration factors last."""
    names = dict.fromkeys(
        name for entry in entries for name in (*entry["parameters"], *entry["categories"])
    )
    nuisances = (name for entry in entries for name in entry["nuisance"])
    names |= dict.fromkeys(name for name in nuisances if name.startswith("calibration"))
    return [
        *(name for name in KNOWN if name in names),
        *(name for name in names if name not in KNOWN),
    ]


def value(entry: Facts, name: str) -> str:
    """One parameter of one result."""
    if found := (entry["parameters"] | entry["nuisance"]).get(name):
        return describe(name, found)
    if shares := entry["categories"].get(name):
        commonest = max(shares, key=shares.get)
        return f"{commonest} ({shares[commonest]:.0%})"
    return f"{entry['fixed'][name]} (fixed)" if name in entry["fixed"] else ""


def all_results(summary: Facts) -> list[Facts]:
    """The joint results, then each instrument's own, whose title says whose it is."""
    if not has_signal(summary["adopted_from"]):
        return []
    return summary["fits"] + [
        e | {"title": f"{e['title']}, {clipped(e['data'], 40)} alone"} for e in summary["separate"]
    ]


def shown_results(summary: Facts) -> list[Facts]:
    """`all_results` but those of the grids that are folded away."""
    return [entry for entry in all_results(summary) if entry["grid"] not in summary["folded"]]


def results_table(summary: Facts) -> tuple[list[str], list[list[str]]]:
    """Headings and rows: one row per grid and method."""
    entries = [entry for entry in shown_results(summary) if not entry["retrieved"]]
    names = parameter_names(entries)
    rows = [
        [e["title"], e["method_title"], *(value(e, n) for n in names), *scores(summary, e)]
        for e in entries
    ]
    return ["Grid", "Method", *(called(summary, n).label for n in names), *SCORES], rows


def retrieved(summary: Facts) -> list[Facts]:
    """The atmosphere's results: each method's joint one, then each instrument's own."""
    return [entry for entry in all_results(summary) if entry["retrieved"]]


def beside_the_grids(summary: Facts) -> tuple[dict[str, Facts], list[str]]:
    """Each of `retrieved`, the best grid and what is adopted, by heading; and what to compare.

    The temperatures' ratios, which the profile shows, are left out.
    """
    if not (own := retrieved(summary)):
        return {}, []
    best = best_entry(summary)
    columns = {entry["method_title"]: entry for entry in own if "data" not in entry}
    for i, entry in enumerate((entry for entry in own if "data" in entry), 1):
        columns[f"{i}. {clipped(entry['data'], 24)} alone"] = entry
    if not best["retrieved"]:
        columns[best["title"]] = best
    if summary["adopted"]:
        empty: dict[str, Any] = {key: {} for key in ("categories", "nuisance", "fixed")}
        columns["Adopted"] = empty | {"parameters": summary["adopted"]}
    return columns, [name for name in parameter_names(own) if not name.startswith("t_node_")]


def atmosphere_table(summary: Facts) -> tuple[list[str], list[list[str]]]:
    """Headings and rows: a column for each that stands `beside_the_grids`."""
    columns, names = beside_the_grids(summary)
    rows = [[called(summary, n).label, *(value(e, n) for e in columns.values())] for n in names]
    chi2 = [f"{e['chi2_reduced']:.1f}" if "chi2_reduced" in e else "" for e in columns.values()]
    return ["", *columns], [*rows, [SCORES[0], *chi2]]


def scores(summary: Facts, entry: Facts) -> list[str]:
    """The `SCORES` of one result. Where no grid fits, a share of the evidence means nothing."""
    is_ranked = entry["weight"] is not None and has_ranking(summary)
    return [f"{entry['chi2_reduced']:,.1f}", f"{entry['weight']:.0%}" if is_ranked else ""]


def curve_title(entry: Facts) -> str:
    """What a result's χ² belongs to, from its summary or its facts."""
    if entry["method"] in CHAINS:
        return f"{entry['method_title']}: the closest model"
    return f"{entry['method_title']}: the model of its answer"


def posteriors_heading(summary: Facts) -> str:
    """What each grid's posterior allows for."""
    if summary["error_model"] == "empirical":
        return "Each grid's posterior, with the grid's own error"
    return "Each grid's posterior if that grid were right, which is far narrower than the truth"


def spread(summary: Facts) -> list[str]:
    """A line on how far apart the grids are, if several fit."""
    spans = []
    for name, span in summary["grid_spread"].items():
        symbol, unit = quantity(name)
        form = ".0f" if unit == "K" else ".2f"
        spans.append(with_unit(f"{symbol} {span['min']:{form}} to {span['max']:{form}}", unit))
    return [f"Between the grids that fit: {', '.join(spans)}."] if spans else []


def remarks(summary: Facts) -> list[str]:
    """What was looked up, the `spread`, the notes, and why each default grid was chosen."""
    lines = [of_lookup(summary["lookup"])] if summary["lookup"] else []
    lines, teff = [*lines, *spread(summary), *summary["notes"]], summary["guessed_teff"]
    if summary["seats"]:
        near = f", for an object near {round(teff, -1):g} K" if teff else ""
        lines.append(f"Grids chosen by default{near}: {' '.join(summary['seats'].values())}")
    return lines


def indices_table(summary: Facts) -> tuple[list[str], list[list[str]]]:
    """Headings and rows: each spectral index, and the gravity that it points to."""
    rows = [
        [name, f"{own['value']:z.3f} ± {own['error']:.3f}", _GRAVITY_SCORES[own["score"]]]
        for name, own in summary["indices"].items()
    ]
    return ["Index", "Value", "Gravity"], rows


def magnitude(band: str, estimate: Mapping[str, float] | None) -> str:
    """A synthetic magnitude, with its system."""
    if not estimate:
        return "outside the grid's wavelengths"
    return f"{describe('magnitude', estimate)} ({SYSTEMS[system_of(band)]})"


def grid_row(grid: Facts) -> dict[str, str]:
    """A grid of `list_grids`, as the cells of a table."""
    samplings = grid["samplings"]
    teffs = [t for s in samplings for t in s["parameters"].get("teff", ())]
    reach = [w for s in samplings for w in s["wavelength_um"]]
    varied = dict.fromkeys(
        n for s in samplings for n, v in s["parameters"].items() if len(set(v)) > 1
    )
    state = next((key for key in ("bundled", "installed") if grid[key]), "not installed")
    if grid["installed"] and grid["fetchable"]:
        state += ", more to fetch"
    return {
        "Name": grid["name"],
        "State": "damaged" if "problem" in grid else state,
        "Models": f"{max(s['models'] for s in samplings):,}" if samplings else "",
        "Teff (K)": f"{min(teffs):.0f}-{max(teffs):.0f}" if teffs else "",
        "Wavelength (µm)": f"{min(reach):.2f}-{max(reach):.1f}" if reach else "",
        "Parameters": textwrap.shorten(", ".join(varied), 70, placeholder=" …"),
        "MB": f"{grid['size_mb']:.1f}" if samplings else "",
        "Citation": grid["citation"],
    }


def grid_report(name: str, report: "Report") -> list[str]:
    """What a fetch or an import kept and dropped."""
    head = [f"{name}:"]
    if report.kept:
        head.append(f"{report.kept:,} models installed, {len(report.dropped):,} dropped.")
    if report.kept and math.isfinite(report.flux_check):
        head.append(f"Median ∫F dλ / σT⁴: {report.flux_check:.3f}.")
    lines = [f"  dropped {line}" for line in report.dropped[:_MOST_LISTED]]
    if len(report.dropped) > _MOST_LISTED:
        lines.append(f"  … and {len(report.dropped) - _MOST_LISTED:,} more")
    return [" ".join([*head, *report.notes]), *lines]


def opacity_row(table: Facts) -> dict[str, str]:
    """A table of `list_opacities`, as the cells of a table."""
    state = "starter, approximate" if table["approximate"] else table["set"]
    spans = {
        "Wavelength (µm)": "wavelength_um",
        "T (K)": "temperature_k",
        "P (bar)": "pressure_bar",
    }
    return {
        "Gas": formula(table["gas"]),
        "Set": "damaged" if "problem" in table else state if table["in_use"] else "replaced",
        **{
            heading: "{:.4g} to {:.4g}".format(*table[key]) if key in table else ""
            for heading, key in spans.items()
        },
        "MB": f"{table['size_mb']:.1f}",
        "Source": table.get("source") or table["problem"],
    }


def opacities_state(tables: Sequence[Facts]) -> str:
    """Whether an atmosphere can be retrieved with the tables of `list_opacities`, and how well."""
    try:
        low, high = installed().span
    except InputError as error:
        return str(error)
    said = f"An atmosphere can be retrieved; the opacities cover {low:.2f}-{high:.1f} µm."
    if rough := [formula(t["gas"]) for t in tables if t["in_use"] and t["approximate"]]:
        said += f" Those of {', '.join(rough)} are approximate, and widen its intervals."
    return said
