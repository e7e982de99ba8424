"""The SpeX Prism Library's sources as the table that `dwarfscope.lookup` searches."""

import re

import astropy.units as u
import pandas as pd
from astropy.coordinates import SkyCoord

from dwarfscope.readers.catalogue import BANDS, key_of
from dwarfscope.readers.examples import examples

COLUMNS = {"NAME": "name", "RA": "ra", "DEC": "dec", "LIT_TYPE": "type"}
COLUMNS |= {"PARALLAX": "parallax", "PARALLAX_E": "parallax_err", "PARALLEX_REF": "parallax_ref"}
for band in BANDS.values():
    COLUMNS |= {f"{band.upper()}_2MASS": band, f"{band.upper()}_2MASS_E": f"{band}_err"}
MAGNITUDES = [name for band in BANDS.values() for name in (band, f"{band}_err")]
COMPONENT = r"(?:\d ?| )(?:[A-Da-d]|[NS][EW]?)$"
OF_A_POSITION = r"\d{4}[\d.]*[+-]\d{4}"
BLENDED = "Its magnitudes there may be those of its whole system, so they are withheld."
NEAR = 15 * u.arcsec
SAME_MAG = 0.006
OTHER_OBJECT_ARCSEC = 3  # of SIMBAD's match


def _neighbours(table: pd.DataFrame) -> list[tuple[int, int]]:
    """The pairs of rows that lie close together and have one J magnitude, or one name."""
    places = SkyCoord(table["ra"], table["dec"], unit="deg")
    pairs = zip(*places.search_around_sky(places, NEAR)[:2], strict=True)
    j, key = table["j"], table["name"].map(key_of)
    return [(a, b) for a, b in pairs if a < b and (abs(j[a] - j[b]) < SAME_MAG or key[a] == key[b])]


def _aliases(raw: pd.DataFrame, is_primarys: pd.Series) -> pd.Series:
    """The designation, SIMBAD's name unless it is a neighbour's, and an example's name."""
    named = (each for each in examples().values() if not each.name.endswith("standard"))
    keys = {each.name: re.match(r"\d+_(\d+)\.fits", each.file) for each in named}
    ours = raw["SOURCE_KEY"].map({int(key[1]): name for name, key in keys.items() if key})
    is_far = pd.to_numeric(raw["SIMBAD_SEP"], errors="coerce") > OTHER_OBJECT_ARCSEC
    names = [raw["DESIGNATION"], raw["SIMBAD_NAME"].mask(is_primarys | is_far), ours]
    return pd.concat(names, axis=1).apply(lambda row: "|".join(row.dropna()), axis=1)


def _not_2mass(table: pd.DataFrame) -> pd.Series:
    """The bands whose error is under half of what 2MASS has at that magnitude."""
    words = pd.Series("", table.index)
    for band in BANDS.values():
        error = table.dropna(subset=band).sort_values(band)[f"{band}_err"]
        usual = error.rolling(201, center=True, min_periods=1).median()
        words[error.index[error < usual / 2]] += f" {band}"
    return words.str.strip()


def source_table(raw: pd.DataFrame) -> pd.DataFrame:
    """One row for each object, without limits, and without magnitudes that may be a primary's."""
    is_background = raw["NAME"].str.contains(r"(?i)background|bgnd|bkg|-bs$")
    raw = raw[raw["RA"].notna() & ~is_background].reset_index(drop=True)
    table = raw[list(COLUMNS)].rename(columns=COLUMNS)
    table["name"] = table["name"].str.split().str.join(" ")
    table["parallax_err"] = table["parallax_err"].fillna(0)
    is_component, theirs = table["name"].str.contains(COMPONENT), raw["SIMBAD_NAME"]
    is_own = theirs.isna() | theirs.str.contains(f"{COMPONENT}|{OF_A_POSITION}", na=False)
    table["aliases"] = _aliases(raw, is_component & ~is_own)
    # A survey's source with a letter was not resolved by it; without a late type, nothing shows
    # that a magnitude is the component's own.
    is_late = table["type"].str.contains("[MLTY]", na=False)
    blended = is_component & (~is_own | ~is_late | table["name"].str.contains(OF_A_POSITION))
    repeats = set()
    for a, b in _neighbours(table):
        if is_component[a] or is_component[b]:
            blended[[a, b]] |= is_component[[a, b]]
        elif a not in repeats:
            table.loc[a, "aliases"] += f"|{table.loc[b, 'name']}|{table.loc[b, 'aliases']}"
            if pd.isna(table.loc[a, "parallax"]):
                own = ["parallax", "parallax_err", "parallax_ref"]
                table.loc[a, own] = table.loc[b, own]
            repeats.add(b)
    table["note"] = (blended & table["j"].notna()).map({True: BLENDED, False: ""})
    table.loc[blended, MAGNITUDES] = None
    for band in BANDS.values():  # 2MASS gives its limits without an error
        table.loc[~(table[f"{band}_err"] > 0), [band, f"{band}_err"]] = None
    table["not_2mass"] = _not_2mass(table)
    return table.drop(index=list(repeats)).round({"ra": 6, "dec": 6})
