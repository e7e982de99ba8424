"""What every reader returns: columns of numbers, before any has a meaning."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError

MAX_BYTES = 100_000_000
MAX_POINTS = 2_000_000
MAX_CELLS = 12_000_000  # of a text table
MAX_DESCRIBED_CELLS = 3_000_000  # astropy holds each as a Python object while it reads
MAX_COLUMNS = 1000


@dataclass(eq=False)
class Column:
    """One column. ``name`` is its heading without the unit, and empty if the file gives none."""

    name: str
    values: Array
    unit: str = ""
    title: str = ""  # the heading as it is written, where that differs from the name
    unreadable: str = ""  # set when many cells are not numbers: the first of them and its line
    in_air: bool = False  # of wavelengths
    is_main: bool = False  # the file marks it as the one to use, among several of its kind
    labels: Array | None = None  # the cells as they are, if the column may name objects


class Header(Protocol):
    """Values by keyword, as in a dict."""

    def get(self, keyword: str, default: Any, /) -> Any:
        """A keyword's value."""


@dataclass
class RawTable:
    """The columns of a file, with what its header says about the whole.

    ``header`` holds FITS cards, or the metadata of other forms under the same upper-case
    keywords. ``matrices`` are covariances or correlations on (point, point), dense or sparse.
    ``unused`` names what the file holds beside all these.
    """

    form: str
    columns: list[Column]
    header: Header = field(default_factory=dict[str, Any])
    matrices: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # notes that every fit repeats
    unused: list[str] = field(default_factory=list)
    integrations: int = 0  # of a time series, which follow one another in each column

    def stated(self, *keywords: str) -> str:
        """The first of these keywords that the header has, as text; or an empty string."""
        values = (str(self.header.get(keyword, "")).strip() for keyword in keywords)
        return next(filter(None, values), "")

    @property
    def wavelength_unit(self) -> str:
        """The unit for a wavelength column that has none of its own."""
        return self.stated("XUNITS", "XUNIT", "WAVEUNIT")

    @property
    def flux_unit(self) -> str:
        """The unit for a flux column that has none of its own."""
        return self.stated("YUNITS", "YUNIT", "FLUXUNIT", "BUNIT")


def check_points(count: int) -> None:
    """Refuse a spectrum that is longer than the limit."""
    if count > MAX_POINTS:
        raise InputError(
            f"The file holds about {count:,} points and the limit is {MAX_POINTS:,}. "
            "Bin or trim the spectrum first."
        )


def check_cells(rows: int, columns: int, limit: int) -> None:
    """Refuse a table that is too wide, or too large as a whole."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns and the limit is {MAX_COLUMNS:,}. "
            "Save it with one point on each line."
        )
    if rows * columns > limit:
        raise InputError(
            f"The table has about {rows * columns:,} cells and the limit for its form is "
            f"{limit:,}. Save fewer columns, or save it as FITS."
        )
