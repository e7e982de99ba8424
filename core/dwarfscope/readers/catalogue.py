"""An object's magnitudes and parallax by its name or its position, from the bundled table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from dwarfscope._util.errors import InputError, clipped
from dwarfscope.readers import header
from dwarfscope_assets import ROOT

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

TABLE = "the SpeX Prism Library's table"
BANDS = {"2MASS.J": "j", "2MASS.H": "h", "2MASS.Ks": "ks"}
PARALLAX = "parallax"
TWO_MASS = "2006AJ....131.1163S"
NO_SYSTEM = "another survey, so its error is widened"
RADIUS_ARCSEC = 10.0  # a pointing's error, or ten years of a fast dwarf's motion
_CLEARLY_NEARER = 4.0  # times as far as the nearest, and as many arcseconds
_SPELLINGS = {r"^(name|v?\*) ": "", r"^(gliese|gl)\s*(?=\d)": "gj", r"^2mass[iw]?\s*j?(?=\d)": "j"}
_DESIGNATION = re.compile(r"(?:[a-z2][a-z-]*?)??j?(\d{4}[\d.]*)([+-]\d\d[\d.]*)([a-z]{0,2})")


class Value(NamedTuple):
    """A magnitude, or a parallax in mas; and its bibcode, or else words on where it is from."""

    value: float
    error: float
    source: str


@dataclass(frozen=True)
class Match:
    """A catalogue's object. ``values`` are by filter, and ``parallax``; any may be missing."""

    name: str
    catalogue: str
    ra: float
    dec: float
    spectral_type: str = ""
    values: dict[str, Value] = field(default_factory=dict)
    separation_arcsec: float | None = None  # from the position that was given, if one was
    notes: tuple[str, ...] = ()

    def distance(self, place: "SkyCoord") -> float:
        """From a position, in arcseconds."""
        return float(_separations(place, self.ra, self.dec))


class NoMatch(InputError):
    """A catalogue has no such object."""


def system_error(spectral_type: str) -> float:
    """About how far other near-infrared systems are from that of 2MASS, in magnitudes."""
    return 0.25 if re.search("[TY]", spectral_type) else 0.1


def key_of(name: str) -> str:
    """A name without what differs between the ways of writing it."""
    key = name.lower().replace("−", "-").replace("_", " ").strip()
    for spelling, usual in _SPELLINGS.items():
        key = re.sub(spelling, usual, key)
    return "".join(key.split())


def _same_designation(first: str, second: str) -> bool:
    """Whether two keys such as ``2m0415-09`` and ``j04151954-0935066`` agree as far as both go."""
    ours, theirs = (_DESIGNATION.fullmatch(key) for key in (first, second))
    if not (ours and theirs) or ours[3] != theirs[3]:
        return False
    pairs = ((ours[i].replace(".", ""), theirs[i].replace(".", "")) for i in (1, 2))
    return all(a.startswith(b) or b.startswith(a) for a, b in pairs)


def _separations(place: "SkyCoord", ra: Any, dec: Any) -> Any:
    from astropy.coordinates import angular_separation

    own = place.ra.rad, place.dec.rad
    return np.degrees(angular_separation(*own, np.radians(ra), np.radians(dec))) * 3600


@cache
def _table() -> pd.DataFrame:
    table = pd.read_csv(ROOT / "sources.csv.gz")
    words = dict.fromkeys(("aliases", "type", "parallax_ref", "not_2mass", "note"), "")
    table = table.fillna(words)
    table["key"] = table["name"].map(key_of)
    keys = [
        [key_of(name) for name in own.split("|")] for own in table["name"] + "|" + table["aliases"]
    ]
    return table.assign(keys=keys)


def _match(row: "pd.Series[Any]") -> Match:
    values = {}
    for band, column in BANDS.items():
        if pd.notna(row[column]):
            values[band] = Value(row[column], row[f"{column}_err"], TWO_MASS)
            if column in row["not_2mass"].split():
                values[band] = Value(row[column], system_error(row["type"]), NO_SYSTEM)
    if pd.notna(row[PARALLAX]):
        values[PARALLAX] = Value(row[PARALLAX], row["parallax_err"], row["parallax_ref"])
    notes = (row["note"],) if row["note"] else ()
    return Match(row["name"], TABLE, row["ra"], row["dec"], row["type"], values, notes=notes)


def only(matches: Sequence[Match], asked: str, place: "SkyCoord | None", catalogue: str) -> Match:
    """The one match, or one that is clearly the nearest, which then names the others."""
    if not matches:
        within = "" if place is None else f"within {RADIUS_ARCSEC:.0f}″ of "
        raise NoMatch(f"There is nothing {within or 'called '}'{clipped(asked)}' in {catalogue}.")
    if place is not None:
        matches = [replace(match, separation_arcsec=match.distance(place)) for match in matches]
        matches.sort(key=lambda match: match.separation_arcsec or 0)
    first, *others = matches
    if not others:
        return first
    listed = [
        m.name + (f" ({m.separation_arcsec:.1f}″)" if place is not None else "")
        for m in matches[:6]
    ]
    if (others[0].separation_arcsec or 0) > _CLEARLY_NEARER * max(first.separation_arcsec or 0, 1):
        return replace(first, notes=(*first.notes, f"Further off: {', '.join(listed[1:])}."))
    raise InputError(
        f"'{clipped(asked)}' matches {len(matches)} objects in {catalogue}: {', '.join(listed)}. "
        "Give the name of one, or type its values."
    )


def _named(name: str) -> pd.DataFrame:
    """The rows of that name, or else alias, or else designation."""
    table, key = _table(), key_of(name)
    rows = table[table["key"] == key]
    if rows.empty:
        rows = table[[key in own for own in table["keys"]]]
    if rows.empty and _DESIGNATION.fullmatch(key):
        rows = table[[any(_same_designation(key, each) for each in own) for own in table["keys"]]]
    return rows


def find(text: str) -> Match:
    """The bundled table's object of a name or at a position, or an InputError."""
    if (place := header.position(text)) is None:
        rows = _named(text)
    else:
        rows = _table()[_separations(place, _table()["ra"], _table()["dec"]) < RADIUS_ARCSEC]
    match = only([_match(row) for _, row in rows.iterrows()], text, place, TABLE)
    if place is None and key_of(text) != key_of(match.name):
        return replace(match, notes=(f"It was asked for as {clipped(text)}.", *match.notes))
    return match
