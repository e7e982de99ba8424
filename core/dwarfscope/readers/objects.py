"""Orders of one spectrum are joined; spectra of different objects never are."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope.readers.names import names_objects
from dwarfscope.spectra.table import Column

SAVE_ONE = "Save the one that you want as its own file."
_SAME_RANGE = 0.8  # of the shorter spectrum; orders overlap less than this
_MOST_GROUPS = 1000  # more labels than this number the rows, not objects


def share_a_range(wavelengths: Sequence[Array]) -> bool:
    """Whether any two of some spectra cover much the same wavelengths."""
    known = (w[np.isfinite(w) & (w > 0)] for w in wavelengths)
    spans = sorted((w.min(), w.max()) for w in known if len(w))
    return any(
        min(high, next_high) - next_low > _SAME_RANGE * min(high - low, next_high - next_low)
        for (low, high), (next_low, next_high) in itertools.pairwise(spans)
    )


def check_orders(wavelengths: Sequence[Array], where: str, remedy: str = SAVE_ONE) -> None:
    """Refuse spectra that cannot be the orders of one."""
    if share_a_range(wavelengths):
        raise InputError(
            f"The file holds {len(wavelengths)} spectra of the same wavelengths, in separate "
            f"{where}. {remedy}"
        )


def several_objects(names: Sequence[str], remedy: str) -> InputError:
    """The refusal of a file of several objects, naming them."""
    listed = ", ".join(name[:60] for name in names[:6]) + (", …" if len(names) > 6 else "")
    return InputError(f"The file holds {len(names):,} objects: {listed}. {remedy}")


def check_one_object(columns: Sequence[Column], wavelength: Array) -> None:
    """Refuse a table with a column that gives its rows to different objects."""
    for column in columns:
        if column.labels is None:
            continue
        group, labels = pd.factorize(column.labels)
        if not 1 < len(labels) <= len(group) // 5:
            continue
        parts = (wavelength[group == i] for i in range(min(len(labels), _MOST_GROUPS)))
        if names_objects(column.name) or share_a_range(list(parts)):
            raise several_objects([f"{column.name} {label}" for label in labels], SAVE_ONE)
