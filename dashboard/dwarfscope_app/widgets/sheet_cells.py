"""What the triage table and its plot show for some rows, and the search of that text."""

from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from dwarfscope._util.errors import clipped
from dwarfscope_app import wording
from dwarfscope_app.plots.triage import thumbnail
from dwarfscope_app.visitor.listing import FILTERS
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.explanations import WARNINGS

_KINDS = {"intermediate": "young, INT-G", "very_low": "young, VL-G"}  # by gravity class
DECIMALS = {"teff": 0, "distance_pc": 1, "age_gyr": 2, "p_young": 2, "oddity": 2}
_UNTYPED = 99  # sorts after every type
_CODES = ["kind", "gravity_class", "flags", "grid_flags"]  # searched too, as the export has them


class Drawn(NamedTuple):
    """Some rows, ready to be shown."""

    frame: pd.DataFrame
    cells: pd.DataFrame
    points: dict[str, Any]


def _warnings(flags: str, grid_flags: str) -> str:
    warnings = [WARNINGS.get(code, code) for code in flags.split()]
    warnings += [f"grid: {WARNINGS.get(code, code)}" for code in grid_flags.split()]
    return "; ".join(warnings)


def _words(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that the table shows in other words than the sheet has."""
    kind = frame["gravity_class"].map(_KINDS).fillna(frame["kind"].str.replace("_", " "))
    messages = {text: wording.on_the_page(text) for text in frame["message"].unique()}
    words = {
        "kind": kind.mask(FILTERS["Failed"](frame), "failed"),
        "warnings": list(map(_warnings, frame["flags"].tolist(), frame["grid_flags"].tolist())),
        "message": frame["message"].map(messages),
    }
    return pd.DataFrame(words, index=frame.index).astype(str)


def searched(frame: pd.DataFrame, search: str) -> pd.DataFrame:
    """The rows whose text, as the table shows it, holds a phrase."""
    if not (phrase := " ".join(search[:200].lower().split())):
        return frame
    words = _words(frame)
    columns = [
        *(frame["name"], frame["label"], frame["spectral_type"], words["kind"]),
        *(frame[n].map(f"{{:.{d}f}}".format, na_action="ignore") for n, d in DECIMALS.items()),
        *(frame["best_grid"], frame["mark"]),
        *(frame["note"], words["warnings"], words["message"], *(frame[name] for name in _CODES)),
    ]
    cells = zip(*(column.astype(object).fillna("").tolist() for column in columns), strict=True)
    holds = [phrase in " ".join(" ".join(row).lower().split()) for row in cells]
    return frame.loc[holds].reset_index(drop=True)


def _name(name: str, label: str) -> str:
    """A row's name, above its file if that says more."""
    if label == name:
        return str(Markup.escape(name))
    return str(Markup("{}<small>{}</small>").format(name, label))


def _remarks(note: str, warnings: str, message: str) -> str:
    parts = {"i": note, "b": warnings, "span": message}
    said = [ui.tag(name, clipped(text, 600)) for name, text in parts.items() if text]
    return str(ui.tag("div", Markup(" · ").join(said))) if said else ""


def drawn(frame: pd.DataFrame) -> Drawn:
    """What `SheetTable.show` takes, from what `listed` gives. It is slow for many rows."""
    words = _words(frame)
    # The table sorts a cell by its text, so the type's number stands first, unseen.
    types = list(zip(frame["type_number"].fillna(_UNTYPED), frame["spectral_type"], strict=True))
    type_cell = Markup('<span data-order="{:06.2f}">{}</span>')
    kinds = {kind: str(Markup.escape(kind)) for kind in words["kind"].unique()}
    kinds["failed"] = str(ui.tag("span", "failed", style="failed"))
    remarks = list(zip(frame["note"], words["warnings"], words["message"], strict=True))
    remark_cells = {parts: _remarks(*parts) for parts in set(remarks)}
    cells = {
        "name": list(map(_name, frame["name"], frame["label"])),
        "thumbnail": frame["thumbnail"].str[:100].map(thumbnail),
        "spectral_type": [str(type_cell.format(number, name)) for number, name in types],
        "kind": words["kind"].map(kinds),
        **{name: frame[name] for name in ("teff", "distance_pc", "age_gyr", "p_young")},
        **{name: frame[name] for name in ("best_grid", "oddity", "mark")},
        "remarks": [remark_cells[parts] for parts in remarks],
    }
    is_odd = FILTERS["Spectrum flagged"](frame)
    points = {
        "x": frame["type_number"].to_numpy(float),
        "y": frame["teff"].to_numpy(float),
        "name": frame["name"].str[:60].tolist(),
        "odd": is_odd.map({True: "flagged", False: "ordinary"}).tolist(),
    }
    return Drawn(frame, pd.DataFrame(cells, index=frame.index), points)
