"""The layout of a text table: its separator, its header, and the row of units below that.

Spectra, photometry, targets, results and the indexes of grids are all laid out here.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import astropy.units as u
import numpy as np

from dwarfscope._util import cells
from dwarfscope._util.errors import InputError
from dwarfscope.readers.names import split_unit
from dwarfscope.spectra import units
from dwarfscope.spectra.table import MAX_COLUMNS

HEAD = 200  # lines at the top of a file, and above its numbers, among which the header is sought
SAMPLE = 400  # rows from which the layout is judged
LOOK = 2000  # characters of a row that are looked at for that
_LONGEST_HEADER = 10_000  # characters
_MOST_CANDIDATES = 20  # lines that could be the header, nearest to the rows
_PROSE = re.compile(r"(?i)and|in|of|vs\.?|versus|against|the|is|are|for|with|=|\S+:|.*[,;|]")
_LABEL = re.compile(r"(?i)^(?:columns?|cols|fields|format): ")
_NUMBERED = re.compile(r"(?i)[^\w\n]*+col(?:umn)?\.? *+(\d{1,3}) *+[:=.)-]? *+(.+)")
_VALUE = re.compile(r"[<>=≥≤+\-. ]*+\d[\d.]*+(?![A-DF-Za-df-z])")
_OTHER_UNITS = re.compile(r"(?i)[(\[].*[)\]]|dex|cgs|ab|vega|abmag|h:m:s|d:m:s")


@dataclass(frozen=True)
class TableKind:
    """What tells the header of one kind of table from the titles and remarks around it.

    Parameters
    ----------
    understands
        Whether some names of columns, without their units, are those of this kind of table.
    by_position
        The names of the columns of a table without a header; empty if it must have one.
    comment_marks
        What a line that is no row starts with.
    """

    understands: Callable[[list[str]], bool]
    by_position: tuple[str, ...] = ()
    comment_marks: tuple[str, ...] = ("#", "%", "!", "//", "\\")

    def is_comment(self, line: str) -> bool:
        """Whether a line is commented out."""
        return line.lstrip(' \t"').startswith(self.comment_marks)

    def bare(self, line: str) -> str:
        """A line without the marks that comment it out, or that end a row of LaTeX."""
        if self.is_comment(line):
            line = line.lstrip("".join(self.comment_marks) + " ")
        return line.rstrip("\\ ")

    def starts_in_order(self, names: list[str]) -> bool:
        """Whether the first name is that which the first column would be given by position."""
        return not self.by_position or self.understands([names[0], self.by_position[1]])


@dataclass
class Layout:
    """How the lines of a table are cut into named columns.

    ``titles`` are the headings as they are written, and are empty if there is no header.
    ``start`` is the index of the first line below the header and its units.
    """

    separator: str
    titles: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    header: str = ""
    start: int = 0

    @property
    def names(self) -> list[str]:
        """The headings without their units."""
        return _names(self.titles)

    def cut(self, line: str) -> list[str]:
        """The cells of a row. Between spaces, a cell may be several words, or blank."""
        words, count = cells.split(line, self.separator), len(self.titles)
        if self.separator != " " or (len(words) == count and "  " not in line.strip()):
            return words
        if count == 1:
            return [line.strip().strip('"')]
        if len(_widely_spaced(line)) == count and '"' not in line:
            return _widely_spaced(line)
        is_aligned = len(_widely_spaced(self.header)) == count
        if not self.header or (len(words) == count and not is_aligned) or len(words) > 4 * count:
            return words
        return self._under_headings(line) or words

    def _under_headings(self, line: str) -> list[str] | None:
        """The words of a row that is aligned with the headings, each in its column."""
        spans, position = [], 0
        for title in self.titles:
            if (position := self.header.find(title, position)) < 0:
                return None
            spans.append((position, position := position + len(title)))
        starts, ends = np.transpose(spans)
        row = [""] * len(self.titles)
        for word in re.finditer(r"\S++(?: \S++)*+", line):
            under = np.flatnonzero((starts < word.end()) & (ends > word.start()))
            if len(under) != 1 or row[under[0]]:
                return None
            row[under[0]] = word[0]
        return row


def _names(titles: Sequence[str]) -> list[str]:
    return [split_unit(title)[0] for title in titles]


def _widely_spaced(line: str) -> list[str]:
    return re.split(r"\s\s++", line.strip())


def _delimiter(line: str) -> str:
    """The separator that a line shows outside quotes and brackets; a space if it shows none."""
    outside = re.sub(r'"[^"]*+"|\([^()]*+\)|\[[^\[\]]*+\]', "", line).strip()
    return next((mark for mark in cells.SEPARATORS if mark != " " and mark in outside), " ")


def is_row_of_numbers(row: Sequence[str]) -> bool:
    """Whether some cells hold at least two numbers, and no more words than numbers."""
    numbers = sum(map(cells.is_number, row))
    words = sum(not cells.is_blank(cell) for cell in row) - numbers
    return numbers >= max(words, 2) and not any(cell.endswith(",") for cell in row)


def widths_of_numbers(rows: Sequence[str], separator: str) -> Counter[int]:
    """How many rows of numbers have each number of cells."""
    marks = separator.replace(" ", " \t")
    cut = (cells.split(row, separator) for row in rows if any(mark in row for mark in marks))
    return Counter(len(row) for row in cut if is_row_of_numbers(row))


@lru_cache(maxsize=1000)
def _is_unit(cell: str) -> bool:
    if len(cell) > 40 or re.search(r"\d{3}", cell):
        return False
    if _OTHER_UNITS.fullmatch(cell) or units.parse_unit(cell) is not None:
        return True
    return not isinstance(u.Unit(cell, parse_strict="silent"), u.UnrecognizedUnit)


def _are_units(row: Sequence[str]) -> bool:
    """Whether cells are all units; or a wavelength's and a flux's, among other words."""
    given = [cell for cell in row if not cells.is_blank(cell)]
    if len(row) < 2 or not given or any(map(cells.is_number, given)):
        return False
    bare = [cell.strip("()[] ") for cell in given]
    has_axis = any(units.is_spectral(units.parse_unit(cell)) for cell in bare)
    return (has_axis and any(map(units.flux_kind, bare))) or all(map(_is_unit, given))


class _Search:
    """The search for the layout of some lines."""

    def __init__(self, lines: Sequence[str], kind: TableKind) -> None:
        self.lines, self.kind = lines, kind
        marks = kind.comment_marks
        self.body = [i for i, line in enumerate(lines) if line and not line.startswith(marks)]
        sample = map(self._line, self.body[:: len(self.body) // SAMPLE + 1])
        self.rows = [kind.bare(row[:LOOK]) for row in sample if self._is_row(row)]
        counts = {mark: widths_of_numbers(self.rows, mark) for mark in cells.SEPARATORS}
        best = max(counts, key=lambda mark: counts[mark].total())
        self.has_numbers = bool(counts[best])
        last = self.rows[-1] if self.rows else ""
        self.separator = best if self.has_numbers else _delimiter(last)
        self.widths = set(counts[best]) or {len(cells.split(last, self.separator))}
        if self.separator == " " and len(_widely_spaced(last)) > 2:
            self.widths.add(len(_widely_spaced(last)))
        end = self._first_numbers() if self.has_numbers else min(len(lines), HEAD)
        near = sorted({*range(min(end, HEAD)), *range(max(end - HEAD, 0), end)})
        self.above = [i for i in near if not cells.is_rule(self._line(i))]

    def _line(self, index: int) -> str:
        return self.lines[index][:_LONGEST_HEADER]

    def _is_row(self, line: str) -> bool:
        return not (self.kind.is_comment(line) or cells.is_rule(line))

    def _has_the_separator(self, line: str) -> bool:
        return self.separator != " " and self.separator in line

    def _first_numbers(self) -> int:
        """The first of two rows of numbers in succession, since a title may hold numbers too."""
        before = None
        for index in self.body:
            if self._is_row(line := self._line(index)[:LOOK]):
                is_numbers = is_row_of_numbers(cells.split(self.kind.bare(line), self.separator))
                if is_numbers and before is not None:
                    return before
                before = index if is_numbers else None
        return min(len(self.lines), HEAD) if before is None else before

    def _ways(self, index: int) -> list[list[str]]:
        """The ways to cut a line into headings, likeliest first."""
        line = _LABEL.sub("", cells.plain_typography(self.kind.bare(self._line(index))))
        is_cut_as_the_rows = self.has_numbers and self._has_the_separator(line)
        delimiter = self.separator if is_cut_as_the_rows else _delimiter(line)
        ways = [cells.split(line, delimiter)] if delimiter != " " or '"' in line else []
        if '"' not in line and (delimiter == " " or self.separator == " "):
            after_brackets = re.split(r"(?<=[)\]])\s++(?![(\[])", line.strip())
            spaced = [cells.split_titles(line), _widely_spaced(line), after_brackets]
            ways += [way for way in spaced if not any(map(_PROSE.fullmatch, way))]
        return [way[: MAX_COLUMNS + 1] for way in ways if way]

    def _understood(self, index: int) -> list[str] | None:
        """A line's headings, if they are those of this kind of table."""
        kind, line = self.kind, self._line(index)
        ways = [way for way in self._ways(index) if kind.understands(_names(way))]
        if fitting := [way for way in ways if len(way) in self.widths]:
            return fitting[0]
        if self._has_the_separator(line) or not (kind.is_comment(line) and kind.by_position):
            return next(iter(ways), None)
        # A remark that names only some of the columns must not change their usual order.
        names = ((way, _names(way)[:2]) for way in ways)
        return next((w for w, n in names if kind.starts_in_order(n) and kind.understands(n)), None)

    def understood_header(self) -> tuple[int, list[str]] | None:
        """The header's line and headings: not a title or a remark that has the right words."""
        candidates = {i: titles for i in self.above if (titles := self._understood(i))}

        def rank(index: int) -> tuple[bool, ...]:
            below = (i for i in self.above if i > index and self._is_row(self._line(i)))
            following = next(below, len(self.lines))
            rivals = [i for i in candidates if i > index and not _are_units(candidates[i])]
            is_comment = self.kind.is_comment(self._line(index))
            return (
                not _are_units(candidates[index]),
                len(candidates[index]) in self.widths or not is_comment,
                following not in rivals,
                not any(i < following for i in rivals),
                not is_comment,
                _delimiter(self._line(index).rstrip(",;\t")) != " ",
            )

        if len(candidates) < 2:
            return next(iter(candidates.items()), None)
        best = max(list(candidates)[-_MOST_CANDIDATES:], key=rank)
        return best, candidates[best]

    def other_header(self) -> tuple[int, list[str]] | None:
        """The nearest line above the rows with a word for each column, whatever the words are."""
        # Without rows of numbers, nothing tells a row of words from a header but its place.
        rows = [i for i in self.above if self._is_row(self._line(i))]
        last = rows[0] if rows and not self.has_numbers else len(self.lines)
        for index in (i for i in reversed(self.above) if i <= last):
            for titles in self._ways(index):
                is_words = not any(map(_VALUE.match, titles))
                if self.separator == " ":  # where a title such as "Gliese 570D prism" fits too
                    is_words = is_words and not any(title[:1].isdigit() for title in titles)
                filled = sum(not cells.is_blank(title) for title in titles) > 1
                if len(titles) not in self.widths or not (is_words and filled):
                    continue
                is_remark = self.kind.is_comment(self._line(index)) and not (
                    self.kind.starts_in_order(_names(titles))
                    or all(split_unit(title)[1] for title in titles)
                )
                if not (is_remark or _are_units(titles)):
                    return index, titles
        return None

    def numbered_titles(self) -> list[str]:
        """The headings of remarks such as ``# Column 2: flux (Jy)``."""
        matches = filter(None, (_NUMBERED.fullmatch(self._line(i)) for i in self.above))
        titles = {int(match[1]): match[2].strip() for match in matches}
        count = max(titles) if len(titles) > 1 else 0
        return [titles.get(number + 1, "") for number in range(count)]

    def separator_under(self, index: int, titles: list[str]) -> str:
        """The rows' separator. A header knows it better than rows whose cells hold sentences."""
        header = self._line(index)
        delimiter = _delimiter(self.kind.bare(header))
        if len(titles) == 1:
            return delimiter
        if self.kind.is_comment(header) or (self.has_numbers and len(titles) in self.widths):
            return self.separator
        is_in_rows = delimiter != " " and delimiter in self.rows[-1]
        return delimiter if is_in_rows or not self.has_numbers else self.separator

    def rows_below(self, layout: Layout) -> Iterator[tuple[int, list[str]]]:
        """The cells of the lines that could be a row of units, with their indices."""
        nearest = layout.start if layout.header else max(self.above, default=0)
        for index in range(nearest, min(nearest + HEAD, len(self.lines))):
            line = cells.plain_typography(self._line(index))
            if self._is_row(line):
                yield index, layout.cut(self.kind.bare(line))
                return
            row = cells.split(bare := self.kind.bare(line), _delimiter(bare))
            if len(row) in {*self.widths, len(layout.titles)}:
                yield index, row


def _take_units(layout: Layout, row: list[str]) -> None:
    count = max(len(layout.titles), len(row))
    # Between spaces, a unit slides to the left if a column before it has none.
    may_have_slid = layout.separator == " " and len(row) < len(layout.titles)
    if may_have_slid and not units.is_spectral(units.parse_unit(row[0].strip("()"))):
        if any(units.flux_kind(cell) or cell.lower() in ("arcsec", "myr") for cell in row):
            raise InputError(
                "The row of units does not say which column each belongs to. Put them in the "
                "headings, as in 'flux (mJy)'."
            )
        return
    below = units.with_logarithms(["" if cells.is_blank(cell) else cell for cell in row])
    below = [cell[1:-1] if cell[:1] + cell[-1:] in ("()", "[]") else cell for cell in below]
    pairs = zip(_padded(layout.units, count), _padded(below, count), strict=True)
    layout.units = [in_heading or in_row for in_heading, in_row in pairs]


def _padded(texts: list[str], count: int) -> list[str]:
    return [*texts, *[""] * (count - len(texts))]


def find_layout(lines: Sequence[str], kind: TableKind) -> Layout:
    """The layout of a table. A header that ``kind`` does not understand is still its header."""
    search = _Search(lines, kind)
    layout = Layout(search.separator)
    header = search.understood_header()
    if header is None:
        layout.titles = search.numbered_titles()
        header = None if layout.titles else search.other_header()
    elif kind.by_position and kind.is_comment(lines[header[0]]):
        other = search.other_header()  # a remark gives way to a header that stands below it
        if other and other[0] > header[0] and not kind.is_comment(lines[other[0]]):
            header = other
    if header is not None:
        index, titles = header
        separator = search.separator_under(index, titles)
        layout = Layout(separator, titles, header=lines[index], start=index + 1)
    layout.units = [split_unit(title)[1] for title in layout.titles]
    for index, row in search.rows_below(layout):
        if _are_units(row):
            _take_units(layout, row)
            layout.start = index + 1
            break
    return layout
