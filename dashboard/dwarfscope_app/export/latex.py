"""The numbers of a fit, or of a sample, as LaTeX that needs no package."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import xarray as xr

from dwarfscope._util.quantities import describe, rounded
from dwarfscope.adopted.posterior import VALUES
from dwarfscope.report.results import settings_of, withheld
from dwarfscope.report.sentences import of_basis, of_posterior, of_velocity, tracks_of
from dwarfscope.report.summary import summarize
from dwarfscope_app import wording
from dwarfscope_app.answer import doubts
from dwarfscope_app.export.tables import entries_of

_MOST_COLUMNS = 9  # of parameters, in 180 mm
_BLANK = r"$\cdots$"
_TEX_LABELS = {  # a bare [ at a row's start would be read as an option of the line break
    "teff": r"$T_\mathrm{eff}$ (K)",
    "logg": r"$\log g$ (cgs)",
    "mh": "{[}M/H]",
    "co": "C/O",
    "alpha": r"{[}$\alpha$/Fe]",
    "logkzz": r"$\log K_{zz}$",
    "fsed": r"$f_\mathrm{sed}$",
    "radius_rjup": r"$R$ ($R_\mathrm{Jup}$)",
    "mass_mjup": r"$M$ ($M_\mathrm{Jup}$)",
    "log_lbol": r"$\log L/L_\odot$",
    "age_gyr": "Age (Gyr)",
    "distance_pc": "$d$ (pc)",
    "av": "$A_V$",
    "vsini_kms": r"$v \sin i$ (km/s)",
}
_TEX_ESCAPES = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    },
    **{"α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "ε": r"$\epsilon$", "λ": r"$\lambda$"},
    **{"μ": r"$\mu$", "ν": r"$\nu$", "σ": r"$\sigma$", "χ": r"$\chi$", "Δ": r"$\Delta$"},
    **{"±": r"$\pm$", "☉": r"$_\odot$", "−": "-", "–": "--", "—": "---", "’": "'"},
}
# Combining accents, as LaTeX writes them.
_TEX_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True)
)


def tex(text: str) -> str:
    """Text that LaTeX prints as it is. A character that it lacks is given by its code."""
    pieces = re.split("([₀-₉])", re.sub(r"[\x00-\x1f\x7f]", " ", text))
    plain = [
        unicodedata.normalize("NFKD", p).translate(str.maketrans(_TEX_ESCAPES)) for p in pieces
    ]
    text = "".join(f"$_{piece}$" if i % 2 else piece for i, piece in enumerate(plain))
    for accent, command in _TEX_ACCENTS.items():
        text = re.sub(f"([A-Za-z]){accent}", rf"\\{command}{{\1}}", text)
    return re.sub(r"[^ -~]", lambda found: f"(U+{ord(found[0]):04X})", text)


def _tex_value(entry: Any, name: str) -> str:
    if not (found := (entry["parameters"] | entry["nuisance"]).get(name)):
        return tex(wording.value(entry, name)) or _BLANK
    if "upper_limit" in found:
        return f"${describe(name, found)}$"
    median, up, down = rounded(found)
    return f"${median}^{{+{up}}}_{{-{down}}}$"


def _tex_label(summary: dict[str, Any], name: str) -> str:
    return _TEX_LABELS.get(name) or tex(wording.called(summary, name).label)


def _tabular(alignment: str, *blocks: Sequence[Sequence[str]]) -> list[str]:
    """Blocks of rows, with a rule around each."""
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline"]
    for block in filter(None, blocks):
        lines += [*(" & ".join(cells) + r" \\" for cells in block), r"\hline"]
    return [*lines, r"\end{tabular}\par\smallskip"]


def _of_grids(summary: dict[str, Any]) -> Iterator[str]:
    entries = [entry for entry in entries_of(summary) if not entry.get("retrieved")]
    every = wording.parameter_names(entries)
    most = _MOST_COLUMNS // 2 if summary["separate"] else _MOST_COLUMNS  # whose titles are long
    for names in [every[i : i + most] for i in range(0, len(every), most)] or [[]]:
        head = ["Grid", "Method", *(_tex_label(summary, name) for name in names), r"$\chi^2_r$"]
        rows = []
        for entry in entries:
            chi2 = f"{entry['chi2_reduced']:.1f}" if "chi2_reduced" in entry else _BLANK
            values = [_tex_value(entry, name) for name in names]
            rows.append([tex(entry["title"]), tex(entry["method_title"]), *values, chi2])
        yield from _tabular("ll" + "c" * (len(names) + 1), [head], rows[:1], rows[1:])


def _of_atmosphere(summary: dict[str, Any]) -> Iterator[str]:
    columns, names = wording.beside_the_grids(summary)
    for start in range(0, len(columns) if names else 0, _MOST_COLUMNS // 2):
        some = dict(list(columns.items())[start : start + _MOST_COLUMNS // 2])
        head = [tex(wording.retrieved(summary)[0]["title"]), *map(tex, some)]
        rows = [[_tex_label(summary, n), *(_tex_value(e, n) for e in some.values())] for n in names]
        yield from _tabular("l" + "c" * len(some), [head], rows)


def _table(caption: str, lines: Sequence[str], notes: Sequence[str]) -> str:
    head = [
        "% Written by dwarfscope.",
        r"\begin{table*}",
        r"\centering\scriptsize\setlength{\tabcolsep}{2pt}\renewcommand{\arraystretch}{1.4}",
        rf"\caption{{{caption}: medians and 68\% intervals.}}",
    ]
    return "\n".join([*head, *lines, tex(" ".join(filter(None, notes))), r"\end{table*}" + "\n"])


def _inputs(fit: xr.DataTree, summary: dict[str, Any]) -> str:
    """The magnitude and the parallax, each with its source if it was looked up."""
    settings, found = settings_of(fit), (summary["lookup"] or {}).get("values", {})
    given = {}
    if point := settings.abs_mag or settings.mag:
        kind = "an absolute " if settings.abs_mag else ""
        given[point.filter] = kind + str(point).replace("=", " = ").replace("+-", " ± ")
    if settings.parallax:
        given["parallax"] = "a parallax of {:g} ± {:g} mas".format(*settings.parallax)
    for name in (name for name in given if found.get(name, {}).get("used")):
        given[name] += f" (from {found[name]['source']})"
    return f"The flux scale rests on {' and '.join(given.values())}." if given else ""


def _two_masses(summary: dict[str, Any]) -> str:
    two = entries_of(summary)[0]["mass_solutions"]
    return f"The adopted mass has two solutions: {two} MJup." if two else ""


def of_fit(fit: xr.DataTree) -> str:
    """Every result, in as many parts as a page's width needs; then assumptions and flags."""
    summary = summarize(fit)
    notes = [_two_masses(summary), withheld(fit), _inputs(fit, summary), *summary["assumptions"]]
    if "teff" in summary["adopted"]:
        notes[:0] = f"The adopted values are from {of_basis(summary)}.", *of_posterior(summary)
    if summary["velocity"]:
        notes.append(of_velocity(summary["velocity"]))
    notes += [doubt.text for doubt in doubts(summary)]
    lines = [*_of_grids(summary), *_of_atmosphere(summary)]
    return _table(f"Parameters of {tex(summary['name'])}", lines, notes)


def of_sample(fits: Sequence[xr.DataTree]) -> str:
    """Each object's adopted values; then what they assume, and any doubts."""
    values, assumed, notes = [], [], []
    for fit in fits:
        summary, parallax = summarize(fit), settings_of(fit).parallax
        how, name = summary["adopted_from"], tex(summary["name"])
        *cells, distance = (_tex_value(entries_of(summary)[0], each) for each in VALUES)
        values.append([name, tex(summary["spectral_type"] or "") or _BLANK, *cells])
        words = [parallax and "{:g} ± {:g}".format(*parallax), how.get("age_prior"), tracks_of(how)]
        assumed.append(
            [name, distance, *(tex(each) if each else _BLANK for each in (how["basis"], *words))]
        )
        said = [withheld(fit), _two_masses(summary), *summary["assumptions"]]
        said += [doubt.text for doubt in doubts(summary) if not doubt.of]
        notes += [f"{summary['name']}:", *said] if any(said) else []
    *heads, distance = (_TEX_LABELS[name] for name in VALUES)
    lines = _tabular("ll" + "c" * len(heads), [["Object", "Type", *heads]], values)
    heads = ["Object", distance, "From", r"$\varpi$ (mas)", "Age prior", "Tracks"]
    lines += _tabular("lclcll", [heads], assumed)
    return _table("Adopted parameters", lines, notes)
