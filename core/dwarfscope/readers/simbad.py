"""An object's magnitudes and parallax from SIMBAD. Only this module asks the network of objects."""

import os
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from dwarfscope._util.errors import InputError, clipped
from dwarfscope.readers import catalogue, header
from dwarfscope.readers.catalogue import NO_SYSTEM, PARALLAX, RADIUS_ARCSEC, TWO_MASS, Match, Value

NAME = "SIMBAD"
TIMEOUT_S = 20.0
_ADDRESS = "https://simbad.cds.unistra.fr/simbad/sim-tap"
_BANDS = {"J": "2MASS.J", "H": "2MASS.H", "K": "2MASS.Ks"}
_FROM_2MASS = ("2003yCat.2246....0C", TWO_MASS)
_MOST_ROWS = 300
_OWN = ("main_id", "ra", "dec", "sp_type", "plx_value", "plx_err", "plx_bibcode")
_OF_A_BAND = ("filter", "flux", "flux_err", "bibcode")


def is_installed() -> bool:
    """Whether the extra that SIMBAD needs is there."""
    return find_spec("astroquery") is not None


def _query(text: str) -> str:
    columns = [*(f"basic.{name}" for name in _OWN), *(f'flux."{name}"' for name in _OF_A_BAND)]
    start = f"SELECT {', '.join(columns)} FROM basic LEFT JOIN flux ON flux.oidref = basic.oid"
    if (place := header.position(text)) is None:
        name = text.replace("'", "''")
        return f"{start} JOIN ident ON ident.oidref = basic.oid WHERE ident.id = '{name}'"
    circle = f"CIRCLE('ICRS', {place.ra.deg:.6f}, {place.dec.deg:.6f}, {RADIUS_ARCSEC / 3600:.6f})"
    return f"{start} WHERE CONTAINS(POINT('ICRS', basic.ra, basic.dec), {circle}) = 1"


def _ask(query: str) -> pd.DataFrame:
    from astroquery.simbad import SimbadClass
    from pyvo.dal import DALAccessError, TAPService
    from requests import RequestException, Session

    session: Any = Session()
    session.request = partial(session.request, timeout=TIMEOUT_S)

    class Client(SimbadClass):  # astroquery's own waits for ever, and first asks for its limits
        tap = TAPService(os.environ.get("DWARFSCOPE_SIMBAD", _ADDRESS), session=session)
        hardlimit = _MOST_ROWS

    try:
        with session:
            return Client().query_tap(query, maxrec=_MOST_ROWS).to_pandas()
    except (DALAccessError, RequestException) as error:
        raise InputError(
            f"SIMBAD gave no usable answer within {TIMEOUT_S:g} s ({clipped(str(error), 120)}). "
            "Try again, or type the values."
        ) from error


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else " ".join(str(cell).split())


def _match(rows: pd.DataFrame) -> Match:
    own, values = rows.iloc[0], {}
    kind = _text(own["sp_type"])
    for _, row in rows[rows["filter"].isin(_BANDS) & rows["flux"].notna()].iterrows():
        flux, error = round(float(row["flux"]), 3), round(float(row["flux_err"]), 3)
        if _text(row["bibcode"]) not in _FROM_2MASS:
            error = float(np.fmax(error, catalogue.system_error(kind)))
            values[_BANDS[row["filter"]]] = Value(flux, error, NO_SYSTEM)
        elif error > 0:  # 2MASS gives its limits without one
            values[_BANDS[row["filter"]]] = Value(flux, error, TWO_MASS)
    if pd.notna(own["plx_value"]):
        parallax = np.nan_to_num(own[["plx_value", "plx_err"]].to_numpy(float)).round(4).tolist()
        values[PARALLAX] = Value(parallax[0], parallax[1], _text(own["plx_bibcode"]) or NAME)
    name = _text(own["main_id"]).removeprefix("NAME ")
    return Match(name, NAME, float(own["ra"]), float(own["dec"]), kind, values)


def find(text: str) -> Match:
    """SIMBAD's object of a name or at a position, or an InputError."""
    if not is_installed():
        raise InputError('SIMBAD needs astroquery. In the checkout, run: pip install ".[simbad]"')
    rows = _ask(_query(text)).rename(columns=str.lower).reindex(columns=[*_OWN, *_OF_A_BAND])
    rows = rows.astype(dict.fromkeys(("ra", "dec", "flux", "flux_err"), float))
    matches = [_match(own) for _, own in rows.dropna(subset=["ra", "dec"]).groupby("main_id")]
    return catalogue.only(matches, text, header.position(text), NAME)
