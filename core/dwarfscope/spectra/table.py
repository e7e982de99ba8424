"""What every reader returns: columns of numbers, before any has a meaning."""

from dataclasses import dataclass, field

import numpy as np

from dwarfscope.constants import Array
from dwarfscope.errors import InputError

MAX_BYTES = 100_000_000
MAX_POINTS = 2_000_000


@dataclass
class Column:
    """One column. ``name`` is empty when the file gives none."""

    name: str
    values: Array
    unit: str = ""
    unreadable: str = ""  # set when many cells are not numbers: the first of them and its line


@dataclass
class RawTable:
    """The columns of a file, with what its header says about the whole."""

    form: str
    columns: list[Column]
    wavelength_unit: str = ""
    flux_unit: str = ""
    object_name: str = ""
    resolving_power: float = np.nan
    notes: list[str] = field(default_factory=list)


def check_points(count: int) -> None:
    """Refuse a spectrum that is longer than the limit."""
    if count > MAX_POINTS:
        raise InputError(
            f"The file holds about {count:,} points and the limit is {MAX_POINTS:,}. "
            "Bin or trim the spectrum first."
        )
