"""The names that filters go by, at SVO, at VizieR and in conversation; and each one's system."""

import re
from collections.abc import Iterable
from functools import cache

import pandas as pd

from dwarfscope._util import cells
from dwarfscope._util.errors import InputError, clipped, unknown
from dwarfscope_assets import ROOT

_OTHER_BAND_NAMES = {
    "2MASS.Ks": ("k",),
    "VISTA.Ks": ("k",),
    "Gaia.BP": ("gbp",),
    "Gaia.RP": ("grp",),
    **{f"WISE.W{i}": (str(i),) for i in range(1, 5)},
    **{f"Euclid.{band}": (f"{band.lower()}e",) for band in "YJH"},
    **{f"PS1.{band}": (f"{band}p1",) for band in "grizy"},
    **{f"SDSS.{band}": (f"{band}p",) for band in "ugriz"},  # VizieR writes SDSS:z'
    **{
        f"IRAC.I{i}": (str(i), f"ch{i}", f"channel{i}", micron, f"{micron}um")
        for i, micron in enumerate(("36", "45", "58", "80"), 1)
    },
}
_NEVER_ALONE = re.compile(r"\d|[ugriz]p")  # band names that say nothing without their survey
# Cameras whose filters share their names with bundled ones, but not their curves.
_OTHER_CAMERAS = re.compile(r"(?i)nicmos|\bnic ?[123]|niriss|\bacs|wfpc|uvis|roman|\bwfi\b")
_EDGES = re.compile(r"(.{0,200})@(\d{1,3}(?:\.\d{1,9})?)-(\d{1,3}(?:\.\d{1,9})?)um")


def _squashed(name: str) -> str:
    name = re.sub(r"['′’]", "p", name[:100].lower()).replace("µ", "u").replace("μ", "u")
    return re.sub(r"[^a-z0-9]", "", name)


@cache
def _surveys() -> pd.DataFrame:
    return pd.read_csv(ROOT / "filters" / "surveys.csv").set_index("survey")


def _survey_names(survey: str) -> list[str]:
    return [survey.lower(), *str(_surveys().loc[survey, "other_names"]).split()]


@cache
def bundled_names() -> tuple[str, ...]:
    """The filters that ship with dwarfscope."""
    table = pd.read_csv(ROOT / "filters" / "curves.csv.gz", usecols=["filter"])
    return tuple(table["filter"].unique())


@cache
def _spellings() -> dict[str, list[str]]:
    """Each squashed spelling, and the filters that it could mean."""
    found: dict[str, list[str]] = {}
    for name in bundled_names():
        survey, _, band = name.partition(".")
        surveys = _survey_names(survey)
        bands = [band.lower(), *_OTHER_BAND_NAMES.get(name, ())]
        spellings = {
            first + second for s in surveys for b in bands for first, second in ((s, b), (b, s))
        }
        for spelling in spellings | {b for b in bands if not _NEVER_ALONE.fullmatch(b)}:
            found.setdefault(spelling, []).append(name)
    return found


def meanings(name: str) -> list[str]:
    """The bundled filters that a name could mean. SVO's ``Facility/`` may come before it."""
    facility, _, short = name.rpartition("/")
    short = _squashed(short)
    without_mag = re.sub(r"(?<=.)mag(?:nitude)?$|^mag(?=.)|band$", "", short)
    if _OTHER_CAMERAS.search(facility):
        return []
    options = (_spellings().get(spelling, []) for spelling in (_squashed(name), short, without_mag))
    return next(filter(None, options), [])


def is_of_another(name: str, survey: str, *, is_instrument: bool) -> bool:
    """Whether a table's ``survey`` shows that a bare ``F160W`` is not the bundled filter.

    A survey may use any instrument, but an instrument has only its own filters.
    """

    def mentions_its_survey(text: str) -> bool:
        names = _survey_names(meanings(name)[0].partition(".")[0])
        return any(spelling in _squashed(text) for spelling in names)

    if not is_certain(name) or mentions_its_survey(name):
        return False
    is_stated = is_instrument and not cells.is_blank(survey)
    return bool(_OTHER_CAMERAS.search(survey)) or (is_stated and not mentions_its_survey(survey))


def with_edges(name: str, low: float, high: float) -> str:
    """The name of a band that is flat between two wavelengths in µm: ``NACO.Lp@3.4-4.27um``."""
    return f"{re.sub(r'[,;=<> ]+', '_', name)}@{low:.5g}-{high:.5g}um"


def edges_of(name: str) -> tuple[float, float] | None:
    """The wavelengths in a name that `with_edges` made; None for any other name."""
    match = _EDGES.fullmatch(name)
    return (float(match[2]), float(match[3])) if match else None


def without_edges(name: str) -> str:
    """A name as it was before `with_edges`."""
    return name.rpartition("@")[0] if edges_of(name) else name


def is_certain(name: str) -> bool:
    """Whether a name means one bundled filter. A single letter never does."""
    return len(meanings(name)) == 1 and len(_squashed(name.rpartition("/")[2])) + ("/" in name) > 1


def resolve(name: str, own: Iterable[str] = ()) -> str:
    """The bundled filter that a name means; ``own`` are the user's, to offer after a typo."""
    options = meanings(name)
    if not options:
        raise unknown("filter", name, [*own, *bundled_names()])
    if not is_certain(name):
        raise InputError(
            f"'{clipped(name)}' does not say which survey's filter it is. Choose from: "
            f"{', '.join(options)}."
        )
    return options[0]


def system_of(name: str) -> str:
    """``vega`` or ``ab``: the system of a filter's own survey, and Vega for any other filter."""
    if not is_certain(name):
        return "vega"
    return str(_surveys().loc[meanings(name)[0].partition(".")[0], "system"])
