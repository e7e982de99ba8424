"""The values of options, from text as people type it or from Python, and back to text."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from dwarfscope._util.constants import Span
from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.measurement import read_measurement
from dwarfscope._util.option import check_length
from dwarfscope.spectra.instruments import MASKS

if TYPE_CHECKING:  # slow to import, and the command's help does without
    from dwarfscope.photometry.points import Photometry

T = TypeVar("T")
AUTOMATIC = "auto"  # a grid or a set of tracks that is left to suit the object
MAX_EXCLUDED = MAX_BANDS = 200
AGE_PRESETS = {
    "young": (0.01, 0.15),
    "adolescent": (0.15, 1.0),
    "field": (0.5, 10.0),
    "old": (5.0, 10.0),
}


def span(given: Any) -> Span:
    """``LOW:HIGH``, or a pair, as two numbers."""
    low, high = given.split(":") if isinstance(given, str) else given
    return float(low), float(high)


def measurement(given: Any, unit: str = "") -> Span:
    """``VALUE+-ERROR``, a pair or a number. The error and ``unit`` may be left out."""
    if not isinstance(given, str):
        return (float(given), 0.0) if isinstance(given, int | float) else span(given)
    found = read_measurement(given)
    if found is None or found.sign or found.unit.lower() not in ("", unit):
        raise ValueError(given)
    return found.value, found.error


def age(given: Any) -> Span:
    """A range of ages in Gyr, one age, or a preset's name."""
    if isinstance(given, str):
        return AGE_PRESETS.get(given.strip()) or span(given)
    return span((given, given) if isinstance(given, int | float) else given)


def exclusions(entries: Iterable[Any]) -> tuple[Span, ...]:
    """Ranges to leave out, each a `span` or a preset's name."""
    spans: list[Span] = []
    for entry in entries:
        preset = MASKS.get(entry.strip()) if isinstance(entry, str) else None
        spans += preset or [span(entry)]
    if len(spans) > MAX_EXCLUDED:
        raise InputError(f"A fit takes up to {MAX_EXCLUDED} excluded ranges. Give fewer.")
    return tuple(spans)


def named(read: Callable[[Any], T], entries: Mapping[str, Any] | Iterable[str]) -> dict[str, T]:
    """A mapping, or entries of the form ``NAME=VALUE``, with each value passed to ``read``."""
    if isinstance(entries, Mapping):
        return {name: read(value) for name, value in entries.items()}
    found = {}
    for entry in entries:
        name, _, value = (part.strip() for part in entry.partition("="))
        if not (name and value):
            raise InputError(f"'{clipped(entry)}' needs a name and a value, with = between them.")
        found[name] = read(value)
    return found


def number_or_word(given: float | str) -> float | str:
    """A number, or else the name of a category."""
    found = read_measurement(given) if isinstance(given, str) else None
    return found.value if found and not any(found[1:]) else given


def point(given: Any) -> "Photometry":
    """One band's measurement, from its text or from what a fit stores."""
    from dwarfscope.photometry.points import Photometry, parse_photometry

    if isinstance(given, str):
        return parse_photometry(given)
    return Photometry(**given) if isinstance(given, dict) else given


def points(entries: Any) -> tuple["Photometry", ...]:
    """Several of `point`."""
    if len(entries) > MAX_BANDS:
        raise InputError(f"A fit takes up to {MAX_BANDS} bands of photometry. Give fewer.")
    return tuple(map(point, entries))


def distinct(entries: Any) -> tuple[Any, ...]:
    """Names or objects without repeats; one object stands for a list of one."""
    return tuple(dict.fromkeys(entries)) if isinstance(entries, Iterable) else (entries,)


def grids(entries: Any) -> tuple[Any, ...]:
    """`distinct` grids, among which `AUTOMATIC` may come several times."""
    entries = entries if isinstance(entries, Iterable) else [entries]
    kept = {place if entry == AUTOMATIC else entry: entry for place, entry in enumerate(entries)}
    return tuple(kept.values())


def bands(text: str) -> list[str]:
    """The entries of a list of photometry, in which a comma may also be a decimal mark."""
    check_length(text)
    entries = re.split(r"[;\n]|,(?=[^,;\n=<>]*+[=<>])", text)  # a comma before the next band's name
    return list(filter(None, (entry.strip(" ,\t\r") for entry in entries)))


def write_span(value: Span) -> str:
    """The text that `span` reads."""
    return f"{value[0]:.12g}:{value[1]:.12g}"


def write_measurement(value: Span) -> str:
    """The text that `measurement` reads."""
    return f"{value[0]:.12g}+-{value[1]:.12g}" if value[1] else f"{value[0]:.12g}"


def name(given: Any) -> str:
    """An object's name, on one line."""
    if len(text := " ".join(str(given).split())) > 80:
        raise InputError("A name holds up to 80 characters. Shorten it.")
    return text
