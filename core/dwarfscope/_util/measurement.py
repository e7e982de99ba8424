"""A value with its error and unit, as people type it."""

import math
import re
from typing import NamedTuple

from dwarfscope._util import cells
from dwarfscope._util.errors import InputError

_NUMBER = r"[+-]?(?:\d++(?:[.,]\d++|\.)?+|\.\d++)(?:[eE][+-]?\d++)?+"
_BETWEEN = r"\s*+(?:\+/?-|±|\\pm)\s*+|\s*+[,;]\s*+|\s++"
_FORM = re.compile(
    rf"(?P<sign>[<>]?)=?\s*+(?P<value>{_NUMBER})(?:(?:{_BETWEEN})(?![+-])(?P<error>{_NUMBER}))?+"
    r"\s*+(?P<unit>(?:[^\W\d]|\([^\W\d]).*+)?"
)


class Measurement(NamedTuple):
    """``sign`` is ``<``, ``>`` or empty. An error that was left out is 0."""

    value: float
    error: float
    unit: str
    sign: str


def read_measurement(text: str, decimal: str = "") -> Measurement | None:
    """``15.7+-0.06``, ``15,7``, ``15.7 0.06``, ``0.8 ± 0.1 mJy`` or ``>9.1``; None if it is not.

    ``decimal`` settles 1,234, which is otherwise no measurement.
    """
    text = cells.plain_typography(text).strip(" \t$").replace("≥", ">").replace("≤", "<")
    if len(text) > cells.MAX_TITLE or not (found := _FORM.fullmatch(text)):
        return None
    numbers = found["value"], found["error"] or "0"
    try:
        mark = cells.decimal_mark(numbers, decimal)
    except InputError:
        return None
    value, error = (cells.to_number(number, mark) for number in numbers)
    if not (math.isfinite(value) and math.isfinite(error)):
        return None
    return Measurement(value, error, (found["unit"] or "").strip("() "), found["sign"])
