"""Fill in what the user has not typed from a catalogue, and say where each value came from."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import xarray as xr

from dwarfscope.classification.classify import classify
from dwarfscope.fitting.flux_scale import band_flux
from dwarfscope.fitting.settings import Settings, is_useful_parallax
from dwarfscope.photometry.filters import get_filter
from dwarfscope.photometry.points import Photometry
from dwarfscope.readers import catalogue, header
from dwarfscope.readers import simbad as online
from dwarfscope.readers.catalogue import BANDS, PARALLAX, Match, NoMatch
from dwarfscope.spectra.schema import excluding, usable

_CLASSES = "OBAFGKMLTY"
_OTHER_TYPE = 4  # subtypes: optical and infrared types of one object differ by less
_SURE_MISFIT = 0.3  # a standard that misses the flux by more gives no type


def lookup(name: str, *, simbad: bool = False) -> Match:
    """An object's 2MASS magnitudes and parallax, by its name or its ICRS position.

    They come from the bundled table, or with ``simbad`` from SIMBAD over the network. No match,
    or several, is an `InputError`.
    """
    return (online if simbad else catalogue).find(Settings(name=name).name)


def _sought(settings: Settings, spectra: Sequence[xr.Dataset]) -> Match:
    """By the name that was given; without one, by the headers' name and then their position."""
    pointings = list(filter(None, map(header.pointing_of, spectra)))
    asked = [settings.name] if settings.name else [*map(header.name_of, spectra), *pointings]
    missed = []
    for text in dict.fromkeys(filter(None, asked)):
        try:
            match = lookup(text, simbad=settings.simbad)
        except NoMatch as error:
            missed.append(str(error))
            continue
        if (
            match.separation_arcsec is None
            and pointings
            and (place := header.position(pointings[0]))
        ):
            away = f"It lies {match.distance(place):,.0f}″ from the header's position."
            return replace(match, notes=(*match.notes, away))
        return match
    said = " ".join(missed) or "No header names the object or gives its position."
    raise NoMatch(f"{said} Give another name or a position, or type the values.")


def _objection(match: Match, spectra: Sequence[xr.Dataset]) -> str:
    """Why a match is not the object of these spectra, as when it is its primary; or nothing."""
    if not spectra or not (stated := re.search(rf"([{_CLASSES}])(\d)", match.spectral_type)):
        return ""
    number = 10 * (_CLASSES.index(stated[1]) - _CLASSES.index("M")) + int(stated[2])
    found = classify([usable(spectrum)[:3] for spectrum in spectra])
    typed = found if found and found.misfit < _SURE_MISFIT else None
    if number >= 0 and not (typed and abs(typed.number - number) > _OTHER_TYPE):
        return ""
    own = f" and the spectrum's is {typed.name}" if typed else ""
    return (
        f"Its type is {match.spectral_type}{own}, so it may be a primary or a neighbour, and "
        "none of its values was used. Give the companion's own name, or type its values."
    )


def _magnitudes(match: Match, spectra: Sequence[xr.Dataset]) -> dict[str, Any]:
    """The first band that a spectrum has flux in, to scale it; without a spectrum, all to fit."""
    points = [Photometry(band, *match.values[band][:2]) for band in BANDS if band in match.values]
    if not spectra:
        return {"photometry": points}
    for point in points:
        if any(band_flux(spectrum, get_filter(point.filter))[0] > 0 for spectrum in spectra):
            return {"mag": point}
    return {}


def looked_up(settings: Settings, spectra: Sequence[xr.Dataset]) -> Settings:
    """Settings with the lookup that they ask for done. What they already hold stays."""
    if not (settings.lookup or settings.simbad):
        return settings
    match, filled = _sought(settings, spectra), dict[str, Any]()
    if not settings.name or header.position(settings.name) is not None:
        filled["name"] = match.name
    spectra = [excluding(spectrum, settings.range, settings.exclude) for spectrum in spectra]
    if objection := _objection(match, spectra):
        match, filled = replace(match, notes=(*match.notes, objection)), {}
    elif not settings.abs_mag:
        if not (settings.mag or settings.photometry):
            filled |= _magnitudes(match, spectra)
        parallax = match.values.get(PARALLAX)
        if not settings.parallax and parallax and is_useful_parallax(*parallax[:2]):
            filled[PARALLAX] = parallax[:2]
    return replace(settings, lookup=False, simbad=False, found=asdict(match), **filled)


def record(settings: Settings) -> dict[str, Any] | None:
    """The match behind some settings, with which of its values they hold; None if there is none."""
    if not settings.found:
        return None
    held = {p.filter: (p.value, p.error) for p in (settings.mag, *settings.photometry) if p}
    held |= {PARALLAX: settings.parallax} if settings.parallax else {}
    values = {
        name: {
            "value": value,
            "error": error,
            "source": source,
            "used": held.get(name) == (value, error),
        }
        for name, (value, error, source) in settings.found["values"].items()
    }
    return {**settings.found, "values": values, "notes": list(settings.found["notes"])}
