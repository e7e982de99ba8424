"""Cells of delimited text: separators, blanks, headings and numbers, as people write them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable

from dwarfscope._util.errors import InputError

SEPARATORS = {
    ";": "semicolons",
    "\t": "tabs",
    "|": "bars",
    "&": "ampersands",
    " ": "spaces",
    ",": "commas",
}
MAX_TITLE = 200  # characters; a longer cell is neither a heading, a unit nor a number
_WORDS_FOR_NOTHING = r"nan|na|n/a|n\.a\.|null|none|-?inf|indef|masked|<na>|\\?nodata|\\ldots|\\dots"
_SPREADSHEET_ERRORS = r"#(?:n/a|nv|n/d|value!|div/0!|num!|ref!|null!|name\?)"
_BLANK = re.compile(rf"[-–—.…?*]*|{_WORDS_FOR_NOTHING}|{_SPREADSHEET_ERRORS}", re.I)
_DIGITS = r"[+-]?(?:\d++(?:[.,' ]\d{3}(?!\d))*+(?:[.,]\d*+)?|[.,]\d++)"
# Fortran writes D for the exponent, and leaves the letter out when the exponent has three digits.
_NUMBER = re.compile(rf"{_DIGITS}(?:[ed][+-]?\d++)?|[+-]?\d?\.\d++[+-]\d{{3}}", re.I)
_BARE_EXPONENT = re.compile(r"(\.\d++)([+-]\d{3})$")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})++(?:[.,]\d*+)?") for mark in ".,"
}
_RULE = re.compile(
    r"[-=+|:_~#;,\s]*+|```\w*+|\s*+\\(?:hline|toprule|midrule|bottomrule|tableline).*"
)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TYPOGRAPHY = str.maketrans(
    _FULL_WIDTH
    | dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u202f\u3000"), ord(" "))
    | {ord("−"): ord("-"), ord("’"): ord("'"), 0xFEFF: None, 0x1A: None, 0x200B: None}
)


def plain_typography(text: str) -> str:
    """Text with the digits, signs and spaces of word processors as their ASCII forms."""
    return text if text.isascii() and "\x1a" not in text else text.translate(_TYPOGRAPHY)


def is_blank(cell: str) -> bool:
    """Whether a cell is one of the ways to write that there is no value."""
    return _BLANK.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return len(cell) <= MAX_TITLE and _NUMBER.fullmatch(cell) is not None


def is_rule(line: str) -> bool:
    """Whether a line is only drawn: dashes under a header, the frame of a table, or nothing."""
    return _RULE.fullmatch(line) is not None


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    if separator == " " and '"' not in line:
        return line.split()
    line = line.strip().replace("\t", " ") if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def split_titles(line: str) -> list[str]:
    """Headings between spaces, each with the bracket that follows it: ``flux (mJy)`` is one."""
    titles: list[str] = []
    depth = 0
    for word in line.split():
        if titles and (depth > 0 or word[0] in "(["):
            titles[-1] = f"{titles[-1]} {word}"[: MAX_TITLE + 1]
        else:
            titles.append(word)
        depth = max(depth + sum(map(word.count, "([")) - sum(map(word.count, ")]")), 0)
    return titles


def decimal_mark(cells: Iterable[str], usual: str = "") -> str:
    """The decimal mark, from the numbers that could not be grouped thousands; or else ``usual``."""
    seen: Counter[str] = Counter()
    for cell in filter(is_number, cells):
        if marks := re.findall(r"[.,]", cell):
            if len(set(marks)) == 2 or not _GROUPED[marks[-1]].fullmatch(cell):
                seen[marks[-1]] += 1
            elif marks == [","]:
                seen["unsure"] += 1
    if seen[","] or seen["."]:
        return "," if seen[","] > seen["."] else "."
    if seen["unsure"] and not usual:
        raise InputError(
            "Numbers such as 1,234 could have a decimal comma or a thousands separator. "
            "Save the file with decimal points."
        )
    return usual or "."


def to_number(cell: str, decimal: str = ".") -> float:
    """A cell's value, or NaN if it is no number. ``decimal`` settles what 1,234 and 1.234 mean."""
    cell = cell.strip(" \"'=$")
    if not is_number(cell):
        return {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}.get(cell.lower(), math.nan)
    group = "," if decimal == "." else "."
    if _GROUPED[group].fullmatch(cell):
        cell = cell.replace(group, "")
    cell = cell.translate({ord(","): ".", ord("d"): "e", ord("D"): "e", ord("'"): "", 32: ""})
    try:
        return float(_BARE_EXPONENT.sub(r"\1e\2", cell))
    except ValueError:
        return math.nan
