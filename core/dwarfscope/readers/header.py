"""What a file's header says of the object, and of where and when it was observed."""

import json
import re
from typing import TYPE_CHECKING, NamedTuple

import xarray as xr

from dwarfscope.spectra.table import RawTable

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

GEOCENTRE_ERROR = 0.3  # km/s: the RMS of the Earth's spin, which a correction leaves out
BARYCENTRIC, UNCORRECTED = "barycentric", "as in the file"
_KEYWORDS = {
    "name": ("TARGNAME", "OBJECT", "OBJNAME", "TARGET", "TCS_OBJ"),
    "ra": ("TARG_RA", "RA_TARG", "PLUG_RA", "OBJRA", "OBJCTRA", "RA", "TCS_RA"),
    "dec": ("TARG_DEC", "DEC_TARG", "PLUG_DEC", "OBJDEC", "OBJCTDEC", "DEC", "TCS_DEC"),
    "date": ("MJD-AVG", "MJD-OBS", "MJD_OBS", "MJD", "DATE-OBS", "DATE_OBS", "UT-DATE"),
    "frame": ("SPECSYS", "VEL_TYPE"),
    "telescope": ("TELESCOP",),
    # A pipeline writes these both when it has applied a correction and when it has not.
    "correction": ("DOPCOR", "BARYCORR", "BARYCOR", "BERV", "BVCORR", "HELIO", "VHELIO", "HELCORR"),
}
_NO_NAME = re.compile(r"(object|target|source)?[ _]?(observed|name)?|unknown|none|n/?a|\W*", re.I)
_CORRECTED_AT = ("jwst", "sdss")  # whose pipelines always give wavelengths in this frame
_LONGEST = 80


class Frame(NamedTuple):
    """A velocity's frame, how that is known, and the km/s that bring a spectrum into it."""

    name: str
    reason: str
    correction: float = 0.0


def stated(table: RawTable, usual_frame: str = "") -> dict[str, str]:
    """The header's values that bear on the object's name, position and velocity.

    ``usual_frame`` is that of the file's pipeline, for a header that names none.
    """
    found = {key: table.stated(*keywords)[:_LONGEST] for key, keywords in _KEYWORDS.items()}
    if _NO_NAME.fullmatch(found["name"]):
        del found["name"]
    found["frame"] = found["frame"] or usual_frame
    return {key: text for key, text in found.items() if text}


def header_of(spectrum: xr.Dataset) -> dict[str, str]:
    """What was `stated` in a spectrum's file."""
    return json.loads(spectrum.attrs["reading"]).get("header", {})


def name_of(spectrum: xr.Dataset) -> str:
    """The object's name: an example's own, or else the header's; empty if there is none."""
    return spectrum.attrs.get("example") or header_of(spectrum).get("name", "")


def position(text: str) -> "SkyCoord | None":
    """An ICRS position from two numbers in degrees, or from hours and degrees; else None."""
    from astropy.coordinates import SkyCoord

    text = text.replace("−", "-").replace(",", " ").strip()
    if len(text) > _LONGEST or not re.fullmatch(r"[\d.:hmsd°'\"+\-\s]+", text):
        return None
    is_degrees = re.fullmatch(r"\+?[\d.]+\s+[+-]?[\d.]+", text)
    if not is_degrees and len(re.findall(r"[\d.]+", text)) < 6:
        return None
    try:
        return SkyCoord(text, unit=("deg" if is_degrees else "hourangle", "deg"))
    except ValueError:
        return None


def pointing_of(spectrum: xr.Dataset) -> str:
    """The header's position as text for `position`; empty if it has none."""
    header = header_of(spectrum)
    text = f"{header.get('ra', '')} {header.get('dec', '')}"
    return text if "ra" in header and position(text) is not None else ""


def _towards(target: "SkyCoord", date: str) -> float:
    """The Earth's barycentric velocity towards a position in km/s, on an MJD or an ISO date."""
    from astropy.coordinates import get_body_barycentric_posvel
    from astropy.time import Time

    # UTC is within 70 s of this scale, which needs no table of leap seconds from the network.
    time = Time(date, format="isot" if "-" in date else "mjd", scale="tdb")
    if not 1950 < time.jyear < 2100:
        raise ValueError("no date of an observation")
    earth = get_body_barycentric_posvel("earth", time, ephemeris="builtin")[1]
    return float(earth.dot(target.cartesian).to_value("km/s"))


def frame_of(spectrum: xr.Dataset) -> Frame:
    """The frame that a spectrum's velocity is given in."""
    header = header_of(spectrum)
    frame, telescope = header.get("frame", "").lower(), header.get("telescope", "").lower()
    if frame.startswith(("bary", "helio")) or (not frame and telescope.startswith(_CORRECTED_AT)):
        return Frame(BARYCENTRIC, "its wavelengths were so already")
    if frame and not frame.startswith(("topo", "geo", "obs")):
        return Frame(UNCORRECTED, f"its header names the frame {header['frame']}")
    if "correction" in header and not frame:
        return Frame(UNCORRECTED, "its header gives a correction, but not whether it was applied")
    target = position(pointing_of(spectrum))
    if target is None or "date" not in header:
        return Frame(UNCORRECTED, "no header gives a frame, or both a position and a date")
    try:
        speed = _towards(target, header["date"])
    except ValueError:
        return Frame(UNCORRECTED, "its header's date cannot be read")
    reason = f"{speed:+.1f} km/s was added, for its header's position and date"
    return Frame(BARYCENTRIC, reason, speed)
