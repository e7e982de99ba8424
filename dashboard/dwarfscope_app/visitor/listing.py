"""The rows of a sheet that pass a filter."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd

from dwarfscope.triage.rows import COLUMNS, TEXT, Row

FILTERS = {
    "All": lambda t: t["id"].notna(),
    "Flagged": lambda t: (t["flags"] != "") | (t["grid_flags"] != ""),
    "Spectrum flagged": lambda t: t["flags"] != "",
    "Failed": lambda t: t["status"] != "ok",
    "No answer": lambda t: (t["status"] == "ok") & t["teff"].isna(),
    "Ordinary dwarfs": lambda t: t["kind"] == "dwarf",
    "Young": lambda t: t["kind"] == "young",
    "Very low gravity": lambda t: t["gravity_class"] == "very_low",
    "Subdwarfs": lambda t: t["kind"] == "subdwarf",
    "Y dwarfs": lambda t: t["spectral_type"] == "Y0",
    "Not dwarfs": lambda t: t["kind"] == "not_a_dwarf",
    "Unmarked": lambda t: t["mark"] == "",
    "Kept": lambda t: t["mark"] == "keep",
    "Rejected": lambda t: t["mark"] == "reject",
}
EXPORTED = [*COLUMNS, "mark", "note"]


def _labels(rows: Sequence[Row]) -> list[str]:
    """Each row's file, with its folder or a number where rows would otherwise look alike."""
    keys = [(row.get("name", ""), row.get("file", "")) for row in rows]
    alike, seen = Counter(keys), Counter[tuple[str, str]]()
    labels = []
    for row, (name, label) in zip(rows, keys, strict=True):
        if alike[name, label] > 1:
            label = PurePath(PurePath(row.get("root", "")).name, label).as_posix()
            seen[name, label] += 1
            if seen[name, label] > 1:
                label += f" ({seen[name, label]})"
        labels.append(label)
    return labels


def listed(rows: Sequence[Row], shown: str) -> pd.DataFrame:
    """The rows that pass one of `FILTERS`: their `EXPORTED` columns, and their file's ``label``."""
    table = pd.DataFrame(rows).reindex(columns=EXPORTED).assign(label=_labels(rows))
    text = [*TEXT, "label"]
    table[text] = table[text].astype(object).fillna("").astype(str)
    return table[FILTERS[shown](table)].reset_index(drop=True)
