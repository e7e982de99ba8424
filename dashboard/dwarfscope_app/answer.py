"""What a fit comes to, in the parts that the page, the terminal and the report all show."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import xarray as xr

from dwarfscope._util.quantities import quantity
from dwarfscope.adopted.posterior import VALUES
from dwarfscope.fitting.flags import OF_A_GRID, OF_THE_DATA
from dwarfscope.fitting.settings import Settings
from dwarfscope.report import results, sentences
from dwarfscope_app import wording
from dwarfscope_app.wording import Facts

MOST_WORRIES = 3
_PLAIN_WORDS = ("the ", "no ", "it ", "its ", "another ")  # any other start may be a symbol
_CAUTION = "caution"  # a note on the adopted values, which matters more than any grid's flag
_WORST_FIRST = ("no_atmosphere", *OF_THE_DATA, "binary", _CAUTION, *OF_A_GRID)


@dataclass(frozen=True)
class Doubt:
    """A flag, said once for all the results that carry it."""

    code: str
    words: str
    of: tuple[str, ...] = ()  # the results; none if it is about the object

    @property
    def text(self) -> str:
        """A whole sentence."""
        words = self.words.removesuffix(".")
        if len(self.of) > 1:
            return f"Each of {', '.join(self.of[:-1])} and {self.of[-1]}: {words}."
        if self.of:
            return f"{self.of[0]}: {words}."
        return f"{words[0].upper()}{words[1:]}." if words.startswith(_PLAIN_WORDS) else f"{words}."


@dataclass(frozen=True)
class Answer:
    """``worries`` and ``flags`` together hold every doubt, and ``notes`` repeat none of them."""

    title: str  # the type and kind, or why there are no values
    figures: dict[str, str]  # the adopted values as text, without their units
    basis: list[str]  # what they come from and what was assumed, or what would help
    worries: list[Doubt]  # about the adopted values and the best grid, worst first
    flags: list[Doubt]
    notes: list[str]

    def lines(self) -> list[str]:
        """Its head, for a terminal."""
        figures = [f"  {quantity(name).label:15}{text}" for name, text in self.figures.items()]
        worries = [f"  {i}. {doubt.text}" for i, doubt in enumerate(self.worries, 1)]
        blocks = [
            [self.title, *figures],
            self.basis,
            ["To worry about:", *worries] if worries else [],
        ]
        return [line for block in blocks if block for line in ("", *block)][1:]


def _of_results(summary: Facts) -> Iterator[Doubt]:
    """Each grid's flags. One that several of its methods raise is the most thorough one's."""
    entries = wording.shown_results(summary)
    for title in dict.fromkeys(entry["title"] for entry in entries):
        own = [entry for entry in entries if entry["title"] == title]
        main = next((entry for entry in own if entry["method"] == "mcmc"), own[-1])
        seen = set()
        for entry in (main, *own):
            for flag in entry["flag_values"]:
                topic = flag["code"], flag.get("parameter"), flag.get("spectrum")
                if topic not in seen and flag["code"] not in OF_THE_DATA:
                    name = title if entry is main else f"{title} {entry['method_title']}"
                    yield Doubt(flag["code"], flag["text"], (name,))
                seen.add(topic)


def _of_object(summary: Facts) -> Iterator[Doubt]:
    """The flags of the data and the notes on the adopted values. The reason to withhold is none."""
    cautions = list(summary["cautions"])
    for flag in summary["flags"]:
        if (code := flag["code"]) != summary["adopted_from"].get("withheld_code"):
            words = flag.get("note", flag["text"])
            cautions = [note for note in cautions if note != words]
            yield Doubt(code, words)
    yield from (Doubt(_CAUTION, note) for note in cautions)
    if reason := (summary["atmosphere"] or {}).get("withheld"):
        yield Doubt("no_atmosphere", reason)
    if summary["adopted"] and summary["binary"] and summary["binary"]["preferred"]:
        yield Doubt("binary", summary["binary"]["statement"])


def doubts(summary: Facts) -> list[Doubt]:
    """Every flag and caution once, worst first."""
    if not results.has_signal(summary["adopted_from"]):
        return []
    merged: dict[str, Doubt] = {}
    for doubt in (*_of_object(summary), *_of_results(summary)):
        earlier = merged.get(doubt.words)
        merged[doubt.words] = replace(doubt, of=earlier.of + doubt.of) if earlier else doubt
    places = {code: i for i, code in enumerate(_WORST_FIRST)}
    return sorted(merged.values(), key=lambda doubt: places.get(doubt.code, len(places)))


def atmosphere_doubts(summary: Facts) -> list[Doubt]:
    """Those of `doubts` that are about the atmosphere, worst first."""
    title, found = wording.retrieved(summary)[0]["title"], []
    for doubt in doubts(summary):
        whose = [of.removeprefix(title).strip(" ,") for of in doubt.of if of.startswith(title)]
        if whose:  # what the joint fit has needs no name
            found.append(replace(doubt, of=tuple(whose) if all(whose) else ()))
    return found


def missing_for_luminosity(settings: Settings, spectra: Sequence[xr.Dataset]) -> str:
    """Which of "a magnitude" and "a parallax" a luminosity and a radius still need, in words."""
    scales = {spectrum.attrs["scale"] for spectrum in spectra}
    if settings.abs_mag or settings.log_lbol or "absolute" in scales:
        return ""
    has_flux_scale = settings.mag or settings.photometry or "apparent" in scales
    needs = {"a magnitude": has_flux_scale, "a parallax": settings.parallax}
    return " and ".join(need for need, is_met in needs.items() if not is_met)


def _basis(summary: Facts, missing: str) -> list[str]:
    adopted, binary = summary["adopted"], summary["binary"]
    said = [f"From {sentences.of_basis(summary)}." if "teff" in adopted else sentences.NO_TEFF]
    said += sentences.of_posterior(summary)
    if missing and summary["adopted_from"]["basis"] != "luminosity":
        said.append(f"To measure the luminosity, give {missing}.")
    grids = [f"{sentences.of_best(summary)}."] if summary["fits"] else []
    if binary and not binary["preferred"]:
        grids.append(binary["statement"])
    return [" ".join([*said, *summary["assumptions"]]), *filter(None, [" ".join(grids)])]


def answer(summary: Facts, fit: xr.DataTree | None = None) -> Answer:
    """The answer of what `summarize` gives. With the fit, it also names any missing calibration."""
    missing = (
        missing_for_luminosity(results.settings_of(fit), results.spectra_of(fit)) if fit else ""
    )
    found, best = doubts(summary), summary["fits"] and sentences.best_entry(summary)["title"]
    said = summary["cautions"]
    if reason := summary["adopted_from"].get("withheld"):
        title, rest = re.split(r"[.:] ", reason, maxsplit=1)
        basis, pressing = [rest[0].upper() + rest[1:]], [doubt for doubt in found if not doubt.of]
    else:
        title, basis = sentences.of_type(summary) or "Not typed", _basis(summary, missing)
        pressing = [doubt for doubt in found if not doubt.of or best in doubt.of]
        said = [*said, *summary["assumptions"]]
    if summary["velocity"]:
        basis.append(sentences.of_velocity(summary["velocity"]))
    adopted = [name for name in VALUES if name in summary["adopted"]]
    worries = pressing[:MOST_WORRIES]
    return Answer(
        title.removesuffix("."),
        {name: sentences.adopted_value(summary, name) for name in adopted},
        basis,
        worries,
        [doubt for doubt in found if doubt not in worries],
        [note for note in wording.remarks(summary) if note not in said],
    )
