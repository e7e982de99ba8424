"""Which column is wavelength, flux, error or quality: by name first, position last."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwarfscope.constants import Array
from dwarfscope.errors import InputError, unknown
from dwarfscope.spectra import units
from dwarfscope.spectra.table import Column

_FLUX = r"flux\w*|fl|flx|f|f_?lam\w*|f_?nu|signal|spec|spectrum|intensity|counts?|sci|data|y"
# The first role whose pattern matches a word of the name is the column's.
_ROLES = {
    "pixel": r"pix|pixels?|index|idx|row|channel|unnamed|id|no|n",
    "snr": r"snr|s2n|sn",
    "ivar": r"ivar|invvar|wht|weight",
    "variance": r"var|variance",
    "error": r"(?:flux|flam|fnu|f|prop|y)?(?:err|errs|errors?|unc|uncert\w*|sig|sigma|noise)"
    r"|std|stdev|stddev|rms|e|[eds]_?(?:flux|flam\w*|fnu|f)|dy",
    "quality": r"dq|qual|quality|flags?|mask|bad|badpix|good|valid|gpm",
    "resolution": r"r|rp|resolution|resolving",
    "other": r"sky|background|bkgd?|continuum|model|telluric|order|ap|aperture\d*|raw",
    "flux": _FLUX,
    "wavelength": r"(?:log(?:10)?|ln)?(?:wave\w*|wavelength\w*|wl|wav|wvl|lam|lambda\w*)"
    r"|w|x|microns?|um|nm|angstroms?|freq|frequency|spectral",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
_ERROR_ROLES = ("error", "ivar", "variance", "snr")
_BRACKET = re.compile(r"(.*?)\s*[(\[](.*)[)\]]\s*")


@dataclass
class Roles:
    """The chosen columns."""

    wavelength: Column
    flux: Column
    error: Column | None = None
    error_role: str = "error"
    quality: Column | None = None
    resolution: Column | None = None
    by_position: bool = False


def split_unit(title: str) -> tuple[str, str]:
    """``flux (Jy)``, ``flux/Jy``, ``flux in Jy`` or ``flux_Jy`` as a name and a unit."""
    if bracket := _BRACKET.fullmatch(title):
        return bracket[1], bracket[2].strip()
    for cut in re.finditer(r"\s+in\s+|\s*[,/]\s*|[_\s]+", title):
        tail = title[cut.end() :]
        unit, kind = units.parse_unit(tail), units.flux_kind(tail)
        if unit is not None and (units.is_spectral(unit) or kind):
            return title[: cut.start()], tail
    return title, ""


def _words(name: str) -> list[str]:
    name = re.sub(r"s/n", "snr", units.plain(name), flags=re.I)
    return re.findall(r"[a-z]+\d*", name.lower())


def role_of(name: str) -> str | None:
    """The role that a column's name states."""
    words = _words(name)
    for role, pattern in _PATTERNS.items():
        if any(pattern.fullmatch(word) for word in words):
            return role
    return None


def _role(column: Column) -> str | None:
    role = role_of(column.name)
    unit = units.parse_unit(column.unit) if role is None and column.unit else None
    if unit is not None:
        return "wavelength" if units.is_spectral(unit) else None
    return role


def is_pixel_number(values: Array) -> bool:
    """Whether values count pixels: they step by one, from near zero."""
    values = np.sort(values[np.isfinite(values)])
    return len(values) > 2 and values[0] < 200 and bool(np.mean(np.diff(values) == 1) > 0.9)


def _is_ordered(values: Array) -> bool:
    step = np.diff(values[np.isfinite(values)])
    return len(step) > 0 and bool(max(np.mean(step > 0), np.mean(step < 0)) > 0.9)


def _is_label(values: Array) -> bool:
    """Whether values are a few whole numbers, such as an order or an aperture."""
    finite = values[np.isfinite(values)]
    return bool(np.all(finite == np.round(finite))) and len(np.unique(finite)) <= 16


def _named(columns: Sequence[Column], wanted: str) -> Column:
    for column in columns:
        if wanted.lower() in (column.name.lower(), f"{column.name} ({column.unit})".lower()):
            return column
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    raise unknown("column", wanted, [c.name or str(i + 1) for i, c in enumerate(columns)])


def _as_asked(columns: Sequence[Column], wanted: Sequence[str]) -> Roles:
    if len(wanted) not in (2, 3):
        raise InputError("Name two or three columns: wavelength, flux and, if there is one, error.")
    roles = Roles(*(_named(columns, name.strip()) for name in wanted[:2]))  # type: ignore[arg-type]
    if len(wanted) == 3:
        roles.error = _named(columns, wanted[2].strip())
        role = role_of(roles.error.name)
        roles.error_role = role if role in _ERROR_ROLES else "error"
    return roles


def _by_content(columns: Sequence[Column], found: dict[str | None, list[Column]]) -> Roles:
    spare = [
        column
        for column in found.get(None, [])
        if not _is_label(column.values) and not is_pixel_number(column.values)
    ]
    ordered = [column for column in spare if _is_ordered(column.values)]
    wavelength = next(iter(found.get("wavelength", []) + ordered), None)
    if wavelength is None:
        if any(is_pixel_number(column.values) for column in columns):
            raise pixel_refusal()
        # Rows in no order: only the first column can be trusted to be the wavelength.
        wavelength = next((c for c in spare[:1] if np.nanmin(c.values) > 0), None)
    spare = [column for column in spare if column is not wavelength]
    by_position = "flux" not in found
    flux = next(iter(found.get("flux", []) + spare), None)
    if wavelength is None or flux is None:
        titles = ", ".join(c.name or str(i + 1) for i, c in enumerate(columns))
        raise InputError(
            f"No {'wavelength' if wavelength is None else 'flux'} column was recognised among: "
            f"{titles[:300]}. Name the wavelength, flux and error columns (--columns)."
        )
    roles = Roles(wavelength, flux, by_position=by_position)
    for role in _ERROR_ROLES:
        if role in found:
            roles.error, roles.error_role = _error_of(flux, found[role]), role
            break
    else:
        rest = [c for c in spare if c is not flux and (by_position or not c.name)]
        roles.error = rest[0] if rest else None
    return roles


def _error_of(flux: Column, candidates: list[Column]) -> Column:
    """The error column whose name adds least to the flux column's."""
    own = set(_words(flux.name)) | {"flux"}

    def foreign(column: Column) -> int:
        words = set(_words(column.name))
        return (
            len(words - own)
            + len(own - words - {"flux"})
            + 9 * bool(any(_PATTERNS["wavelength"].fullmatch(word) for word in words - own))
        )

    return min(candidates, key=foreign)


def choose(columns: Sequence[Column], wanted: Sequence[str] | None = None) -> Roles:
    """Give the columns their roles; ``wanted`` names or numbers wavelength, flux and error."""
    found: dict[str | None, list[Column]] = {}
    for column in columns:
        role = _role(column)
        if np.isfinite(column.values).any() or role in ("wavelength", "flux"):
            found.setdefault(role, []).append(column)
    for role in ("flux", "wavelength"):
        found.get(role, []).sort(key=lambda c: (len(_words(c.name)), "flux" not in _words(c.name)))
    roles = _as_asked(columns, wanted) if wanted else _by_content(columns, found)
    roles.quality = next(iter(found.get("quality", [])), None)
    roles.resolution = next(
        (c for c in found.get("resolution", []) if np.nanmin(c.values) > 5), None
    )
    for used in (roles.wavelength, roles.flux, roles.error):
        if used is not None and used.unreadable:
            raise InputError(f"{used.unreadable} Save the column as plain numbers.")
    if is_pixel_number(roles.wavelength.values):
        raise pixel_refusal()
    return roles


def states_spectrum(columns: Sequence[Column]) -> bool:
    """Whether the names alone announce a wavelength and a flux."""
    return {"wavelength", "flux"} <= {_role(column) for column in columns}


def pixel_refusal() -> InputError:
    """The refusal of a file without a wavelength solution."""
    return InputError(
        "The file has pixel numbers but no wavelengths. Apply the wavelength calibration and "
        "save it again."
    )
