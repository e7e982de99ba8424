"""A fit's notes, flags and verdict, in words. The sentences of the codes are in sentences.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from dwarfscope._util.quantities import Quantity, describe, quantity
from dwarfscope.classification.classify import TYPES, UNLIKE_ANY_STANDARD
from dwarfscope.physics.tracks import TITLES
from dwarfscope.readers.catalogue import PARALLAX

Facts = Mapping[str, Any]
_USUAL_SPEED_KMS = 100.0  # few nearby dwarfs are faster
_NO_SUCCESS = ("poor_fit", "no_fit", "odd", "not_a_dwarf", "unmatched", "unjoined", "f_nu")
NO_TEFF = "No temperature can be adopted."
_UNITS_IN_SENTENCES = ("K", "RJup", "MJup", "Gyr", "pc")
_GRAVITIES = {"intermediate": "intermediate gravity (INT-G)", "very_low": "very low gravity (VL-G)"}


def with_unit(text: str, unit: str) -> str:
    """A value as a sentence quotes it: a logarithm's or a ratio's unit goes without saying."""
    return f"{text} {unit}" if unit in _UNITS_IN_SENTENCES else text


def _shown(value: float | str, unit: str) -> str:
    if isinstance(value, str):
        return value
    return with_unit(f"{round(value, 0 if unit == 'K' else 2):zg}", unit)


@cache
def _sentences() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))


def _worded(value: Any) -> Any:
    """A note's value as its sentence takes it: notes within it in words, and names as a list."""
    if isinstance(value, Mapping) and "code" in value:
        return of_note(value)
    if isinstance(value, list) and value and not isinstance(value[0], int | float):
        return (", " if isinstance(value[0], str) else " ").join(map(of_note, value))
    return value


def of_note(note: Facts | str, table: str = "notes") -> str:
    """A note's sentence. Text stays as it is, and so does a code that has no sentence."""
    if isinstance(note, str):
        return note
    code, known = note["code"], _sentences()[table]
    cases = [f"{code} {word}" for key, value in note.items() if value for word in (key, value)]
    sentence = next((known[case] for case in (*cases, code) if case in known), code)
    return sentence.format(**{key: _worded(value) for key, value in note.items()})


def listed(phrases: Sequence[str]) -> str:
    """Some phrases as ``a, b and c``."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def of_flag(flag: Facts, labels: Mapping[str, Quantity]) -> str:
    """A flag's sentence. One that brings its own ``text`` keeps it."""
    if "text" in flag:
        return str(flag["text"])
    words = dict(flag)

    def called(name: str) -> Quantity:
        return labels.get(name) or quantity(name)

    if name := flag.get("parameter"):
        words["symbol"], unit = called(name)
        words["bound"] = _shown(flag.get("bound", ""), unit)
    words["place"] = ", ".join(
        f"{called(name).symbol} = {_shown(value, called(name).unit)}"
        for name, value in flag.get("at", {}).items()
    )
    return of_note(words, "flags")


def best_entry(summary: Facts) -> Facts:
    """The most thorough result of the best grid."""
    chosen = summary["best_grid"], summary["best_method"]
    return next(entry for entry in summary["fits"] if (entry["grid"], entry["method"]) == chosen)


def of_type(summary: Facts) -> str:
    """The type and the kind; empty if there is no type."""
    if not (kind := summary["spectral_type"]):
        return ""
    if kind == "Y0":
        return "A Y dwarf: type Y0 or later."
    if summary["kind"] == "young":
        if (summary["probabilities"] or {"young": 1})["young"] < 0.5:
            return f"Type {kind}, with signs of {_GRAVITIES[summary['gravity_class']]}."
        return f"Young: type {kind}, {_GRAVITIES[summary['gravity_class']]}."
    if summary["kind"] == "subdwarf":
        return f"A subdwarf: nearest to the {kind} standard."
    if summary["spectral_type_misfit"] > UNLIKE_ANY_STANDARD:
        return f"Unlike every standard (nearest {kind})."
    if any(flag["code"] == "odd" for flag in summary["flags"]):
        return f"Perhaps no ordinary dwarf; the nearest standard is {kind}."
    earliest, latest = summary["spectral_type_range"] or (kind, kind)
    if TYPES.index(latest) - TYPES.index(earliest) > 1:
        return f"Type {kind}, but the noise allows {earliest} to {latest}."
    if summary["kind"] == "dwarf":
        gravity = " of field gravity" if summary["gravity_class"] == "field" else ""
        return f"Type {kind}: a dwarf{gravity}."
    return f"Type {kind}."


def adopted_value(summary: Facts, name: str) -> str:
    """An adopted value as text, without its unit. A mass with two solutions is given as both."""
    if name == "mass_mjup" and summary["mass_solutions"]:
        each = (f"{describe(name, own)} ({own['share']:.0%})" for own in summary["mass_solutions"])
        return " or ".join(each)
    return describe(name, summary["adopted"][name])


def tracks_of(how: Facts) -> str | None:
    """The tracks that gave most of the adopted draws, by a summary's ``adopted_from``."""
    return TITLES[max(how["tracks"], key=how["tracks"].get)] if how.get("tracks") else None


def is_coarse(shift: Facts) -> bool:
    """Whether a velocity's error is more than a dwarf's usual speed."""
    return bool(shift["high"] - shift["low"] > 2 * _USUAL_SPEED_KMS)


def of_velocity(velocity: Facts) -> str:
    """The radial velocity with its frame, and any v sin i."""
    said = [
        f"{quantity(name).symbol} = {describe(name, value)} km/s".replace("= <", "<")
        for name in ("shift_kms", "vsini_kms")
        if (value := velocity[name])
    ]
    why = "; ".join(dict.fromkeys(velocity["frame_reasons"]))
    text = f"{' and '.join(said)}, by {velocity['title']}. The frame is {velocity['frame']}: {why}."
    if is_coarse(velocity["shift_kms"]):
        text += " So coarse a velocity tests the wavelengths, not the object's motion."
    return text


def of_basis(summary: Facts) -> str:
    """What the adopted values come from."""
    how = summary["adopted_from"]
    factors = listed([_sentences()["factors"][name].format(**how) for name in how["factors"]])
    return f"{factors}, on the {tracks_of(how)} tracks" if tracks_of(how) else factors


def of_posterior(summary: Facts) -> list[str]:
    """Which adopted values are mostly prior, and the chances of youth and of a pair."""
    said, chances = [], summary["probabilities"]
    if names := summary["adopted_from"].get("mostly_prior"):
        symbols = [quantity(name).symbol.lower() for name in names]
        verb = "are" if len(names) > 1 else "is"
        said.append(f"The {listed(symbols)} {verb} mostly the prior's.")
    if chances:
        young, binary = (f"{chances[name]:.0%}" for name in ("young", "binary"))
        said.append(f"The chance of an age below 300 Myr is {young}, and of a binary {binary}.")
    return said


def has_ranking(summary: Facts) -> bool:
    """Whether the shares of the evidence mean anything: of several grids, the first must fit."""
    best, grids = best_entry(summary), {e["grid"] for e in summary["fits"] if not e["retrieved"]}
    return best["weight"] is not None and len(grids) > 1 and not _fits_badly(best)


def _fits_badly(entry: Facts) -> bool:
    return any(flag["code"] in _NO_SUCCESS for flag in entry["flag_values"])


def of_best(summary: Facts) -> str:
    """Which grid is the most probable by its evidence, and which comes closest by χ²."""
    best = best_entry(summary)
    grids = [entry for entry in summary["fits"] if not entry["retrieved"]]
    alike = (entry for entry in grids if entry["method"] == best["method"])
    shown = [entry for entry in alike if entry["grid"] not in summary["folded"]]
    closest = min(shown, key=itemgetter("chi2_reduced"), default=best)
    title, chi2 = closest["title"], f"reduced χ² = {closest['chi2_reduced']:,.1f}"
    if _fits_badly(best):
        return f"No grid fits well ({chi2} for {title})"
    if len({entry["grid"] for entry in grids}) < 2:
        return f"{title} fits with {chi2}"
    if not has_ranking(summary) or summary["recipe"] == "paper":
        return f"{title} is the closest grid ({chi2})"
    probable = f"{best['title']} is the most probable grid ({best['weight']:.0%} of the evidence"
    is_closest_of_all = closest["grid"] == summary["closest_grid"]  # or else a folded one is
    if closest["grid"] != best["grid"]:
        how = "the closest" if is_closest_of_all else "closer"
        return f"{probable}), and {title} is {how} ({chi2})"
    return f"{probable}) and the closest ({chi2})" if is_closest_of_all else f"{probable}, {chi2})"


def _headline(summary: Facts) -> str:
    shown = [
        f"{quantity(name).symbol} = {with_unit(adopted_value(summary, name), quantity(name).unit)}"
        for name in summary["adopted"]
        if "teff" in summary["adopted"]
    ]
    values = NO_TEFF
    if shown:
        values = " ".join(
            [f"Adopted {', '.join(shown)}, from {of_basis(summary)}.", *of_posterior(summary)]
        )
    return f"{of_type(summary)} {values}".lstrip()


def of_fit(summary: Facts) -> list[str]:
    """The adopted values, then the best grid with every flag that it carries."""
    lead = summary["adopted_from"].get("withheld") or _headline(summary)
    found = [lead if summary["finished"] else f"Unfinished. {lead}"]
    if not summary["fits"] and summary["adopted"]:
        found += [f"However, {flag['text']}." for flag in summary["flags"]]
    elif summary["fits"] and "withheld" not in summary["adopted_from"]:
        title, flags = itemgetter("title", "flag_values")(best_entry(summary))
        doubts = "; ".join(flag["text"] for flag in flags)
        found.append(
            f"{of_best(summary)}. For {title}, {doubts}." if doubts else f"{of_best(summary)}."
        )
    if summary["velocity"]:
        found.append(of_velocity(summary["velocity"]))
    if summary["binary"] and summary["adopted"]:
        found.append(summary["binary"]["statement"])
    if reason := (summary["atmosphere"] or {}).get("withheld"):
        found.append(reason)
    return found


def of_lookup(found: Facts) -> str:
    """What was matched and how far away, and each value's source, from a `lookup.record`."""
    away, said = found["separation_arcsec"], []
    where = "by name" if away is None else f"{away:.1f}″ away"
    kind = f" ({found['spectral_type']})" if found["spectral_type"] else ""
    for heading, used in (("Used", True), ("Not used", False)):
        values = [
            f"{name} = {own['value']:g} ± {own['error']:g}{' mas' * (name == PARALLAX)} "
            f"(from {own['source']})"
            for name, own in found["values"].items()
            if own["used"] == used
        ]
        said += [f"{heading}: {'; '.join(values)}."] if values else []
    if lacking := [name for name in ("2MASS.J", PARALLAX) if name not in found["values"]]:
        said.append(f"It has no usable {' or '.join(lacking)} there.")
    head = f"Matched {found['name']}{kind} in {found['catalogue']}, {where}."
    return " ".join([head, *said, *found["notes"]])
