"""Which column is wavelength, flux, error or quality: by name, and by position only without one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError, clipped, unknown
from dwarfscope.readers.names import ERROR_ROLES, is_flux_by_name, role_of, role_of_word, words
from dwarfscope.spectra import content, noise, units
from dwarfscope.spectra.table import Column

ByRole = dict[str | None, list[Column]]
UNNAMED = "unnamed"
_PLAUSIBLE_SNR = (2, 2000)
_PLACEHOLDER = re.compile(r"(?i)(?:(?:col|column|field|[cfv])[ _]?\d+)?")  # as programs write
_BOUNDS = {"lo", "low", "lower", "min", "hi", "high", "upper", "max", "lim", "limit"}


@dataclass
class Roles:
    """The chosen columns, and notes on any choice that the file did not make itself."""

    wavelength: Column
    flux: Column
    error: Column | None = None
    error_role: str = "error"
    flags: list[Column] = field(default_factory=list)
    resolution: Column | None = None
    covariance: Column | None = None
    notes: list[str] = field(default_factory=list)


def role_of_column(column: Column) -> str | None:
    """The role that a column's name states, or else its unit; `UNNAMED` if it has no name."""
    if role := role_of(column.name):
        return role
    label = units.inside_logarithm(column.unit) or column.unit
    if label and units.is_spectral(units.parse_unit(label)):
        return "wavelength"
    if _PLACEHOLDER.fullmatch(column.name):
        return UNNAMED
    return "flux" if units.is_physical_flux(label or column.name) else None


def named(columns: Sequence[Column], wanted: str) -> Column:
    """A column by its heading, with or without the unit, or by its number from 1."""
    spellings = [(c.title, c.name, f"{c.name} ({c.unit})") for c in columns]
    for same_way in zip(*spellings, strict=True):
        for change in (str, str.lower):  # b and B may both be there
            if wanted and change(wanted) in (headings := list(map(change, same_way))):
                return columns[headings.index(change(wanted))]
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    raise unknown("column", wanted, _headings(columns))


def _headings(columns: Sequence[Column]) -> list[str]:
    return [column.title or column.name or str(i + 1) for i, column in enumerate(columns)]


def _as_asked(columns: Sequence[Column], wanted: Sequence[str]) -> Roles:
    if len(wanted) not in (2, 3):
        raise InputError("Name two or three columns: wavelength, flux and, if there is one, error.")
    roles = Roles(named(columns, wanted[0]), named(columns, wanted[1]))
    if len(wanted) == 3:
        roles.error = named(columns, wanted[2])
        role = role_of(roles.error.name)
        roles.error_role = role if role in ERROR_ROLES else "error"
    return roles


def _not_recognised(role: str, columns: Sequence[Column]) -> InputError:
    if role == "flux" and (contrast := next(filter(is_contrast, columns), None)):
        return contrast_refusal(contrast)
    return InputError(
        f"No {role} column was recognised among: {clipped(', '.join(_headings(columns)), 300)}. "
        "Name the wavelength, flux and error columns (--columns)."
    )


def is_contrast(column: Column) -> bool:
    """Whether a column holds a companion's flux divided by its star's."""
    said = re.search(r"(?i)contrast|flux.?ratio", f"{column.name} {column.unit}")
    return said is not None and role_of(column.name) not in ERROR_ROLES


def contrast_refusal(column: Column) -> InputError:
    """The refusal to fit a contrast as a flux."""
    return InputError(
        f"The column '{clipped(column.name)}' is a contrast, the ratio to the star's flux. "
        "Multiply it by the star's spectrum, and give that flux."
    )


def _rank(column: Column) -> tuple[bool, ...]:
    """How weak a column's claim is to be the flux: by the file's mark, its name and its unit."""
    return (
        not column.is_main,
        role_of(column.name) != "flux",
        not is_flux_by_name(column.name),
        units.is_relative(f"{column.name} {column.unit}"),
    )


def _is_other_form(first: Column, other: Column, wavelength: Column) -> bool:
    """Whether two columns hold one spectrum in different units, such as F_λ and F_ν."""
    forms = {(column.unit, units.shape_named(column.name)) for column in (first, other)}
    return len(forms) > 1 and content.differ_by_a_power(
        first.values, other.values, wavelength.values
    )


def _named_flux(by_role: ByRole, wavelength: Column, preferred: Sequence[str]) -> Column:
    """The one column that is named as the flux. If several could be, the user must choose."""
    fluxes = by_role["flux"]
    if by_convention := [column for column in fluxes if column.name.upper() in preferred]:
        return by_convention[0]
    fluxes = [column for column in fluxes if not _BOUNDS & set(words(column.name))] or fluxes
    first, *others = sorted(fluxes, key=lambda c: (_rank(c), not c.unit, len(words(c.name))))
    rivals = [
        other
        for other in others
        if _rank(other) == _rank(first)
        and not content.is_label(other.values)
        and not _is_other_form(first, other, wavelength)
    ]
    if rivals:
        _take_named_error(example := Roles(wavelength, first), by_role)
        names = [c.name or "1" for c in (wavelength, first, example.error) if c]
        raise InputError(
            f"Any of these columns could be the flux: "
            f"{clipped(', '.join(_headings([first, *rivals])), 300)}. Choose one by naming the "
            f"wavelength, flux and error, as in --columns {clipped(','.join(names), 150)}."
        )
    return first


def _unnamed_wavelength(columns: Sequence[Column], spare: Sequence[Column]) -> Column:
    if ordered := [column for column in spare if content.is_ordered(column.values)]:
        return ordered[0]
    if not spare and any(role_of_column(column) is None for column in columns):
        raise _not_recognised("wavelength", columns)
    if any(content.is_pixel_number(column.values) for column in columns):
        raise content.pixel_refusal()
    # Rows in no order: only the first column can be trusted to be the wavelength.
    if spare and np.nanmin(spare[0].values) > 0:
        return spare[0]
    raise _not_recognised("wavelength", columns)


def _unnamed_flux(columns: Sequence[Column], wavelength: Column, spare: Sequence[Column]) -> Column:
    """The first spare column, unless an empty one stands where the flux should be."""
    after = columns[columns.index(wavelength) + 1 :]
    if after and role_of_column(after[0]) == UNNAMED and content.is_empty(after[0].values):
        return after[0]
    if not spare:
        raise _not_recognised("flux", columns)
    return spare[0]


def _by_content(columns: Sequence[Column], by_role: ByRole, preferred: Sequence[str]) -> Roles:
    spare = [
        column
        for column in by_role.get(UNNAMED, [])
        if not content.is_label(column.values) and not content.is_pixel_number(column.values)
    ]
    wavelength = min(
        by_role.get("wavelength") or [_unnamed_wavelength(columns, spare)],
        key=lambda c: (c.name.upper() not in preferred, len(words(c.name)), "air" in words(c.name)),
    )
    spare = [column for column in spare if column is not wavelength]
    if is_named := "flux" in by_role:
        flux = _named_flux(by_role, wavelength, preferred)
    elif any(role in by_role for role in (None, "other")):  # one of those may be the flux
        raise _not_recognised("flux", columns)
    else:
        flux = _unnamed_flux(columns, wavelength, spare)
    roles, others = Roles(wavelength, flux), [column for column in spare if column is not flux]
    if content.is_empty(flux.values):
        return roles
    _take_named_error(roles, by_role)
    if not is_named:
        roles.notes.append("The flux column has no name that says so; it was chosen by position.")
        if roles.error is None and others and _error_comes_first(roles, others[0]):
            roles.flux, roles.error = others[0], flux
            roles.notes = [
                "The flux column has no name; the larger of two was taken as flux, the other as "
                "error."
            ]
    if roles.error is None and others:
        _take_unnamed_error(roles, others)
    return roles


def _distance(flux: Column, other: Column) -> float:
    """How many words tell an error or flag column from the flux; infinite if it is another's."""
    own = {word for word in words(flux.name) if word != "flux"}
    added = {word for word in words(other.name) if word != "flux"} - own
    if any(role_of_word(word) in ("wavelength", "other") for word in added):
        return np.inf
    return len(added) + len(own - set(words(other.name)))


def _nearest(flux: Column, others: Sequence[Column]) -> list[Column]:
    """Those among some columns whose names tie them most closely to the flux."""
    least = min((_distance(flux, column) for column in others), default=np.inf)
    return [column for column in others if _distance(flux, column) == least < np.inf]


def _in_order(roles: Roles, *values: Array) -> list[Array]:
    order = np.argsort(roles.wavelength.values, kind="stable")
    return [each[order] for each in values]


def _take_named_error(roles: Roles, by_role: ByRole) -> None:
    """Take the column whose name says that it is this flux's error, in whatever form."""
    candidates = [(column, role) for role in ERROR_ROLES for column in by_role.get(role, [])]
    for column, role in sorted(candidates, key=lambda pair: _distance(roles.flux, pair[0])):
        # A weight is an inverse variance in some files, and only in proportion to one in others.
        doubtful = role == "weight" and not noise.agrees(
            *_in_order(roles, roles.flux.values, column.values**-0.5)
        )
        if _distance(roles.flux, column) < np.inf and not doubtful:
            roles.error, roles.error_role = column, role
            return


def _error_comes_first(roles: Roles, second: Column) -> bool:
    """Whether the first of two unnamed columns is the error of the second."""
    a, b = _in_order(roles, roles.flux.values, second.values)
    level = np.nanmedian(np.abs(b))
    if not level > 2 * np.nanmedian(np.abs(a)) or np.mean(a < 0) > 0.05:
        return False
    if _PLAUSIBLE_SNR[0] < level < _PLAUSIBLE_SNR[1] and noise.agrees(a, a / b):
        raise InputError(
            "The columns have no names, and the last two could be flux and S/N, or error "
            "and flux. Add a header line, or give their order (--columns)."
        )
    return noise.agrees(b, a)


def _take_unnamed_error(roles: Roles, candidates: Sequence[Column]) -> None:
    """Take the unnamed column that best agrees with the spectrum's own scatter, if any does."""
    flux, *values = _in_order(roles, roles.flux.values, *(column.values for column in candidates))
    misses = [noise.disagreement(flux, each) for each in values]
    if min(misses) < np.inf:
        # The first is where errors usually are, so another must agree clearly better.
        roles.error = candidates[0 if misses[0] < min(misses) + 0.5 else int(np.argmin(misses))]
    elif dwarfs_flux(flux, values[0]) and noise.agrees(flux, np.abs(flux) / values[0]):
        roles.error, roles.error_role = candidates[0], "snr"
        roles.notes.append("The error column dwarfs the flux and behaves as S/N; it was read so.")
    else:
        roles.notes.append(
            "No unnamed column agrees with the spectrum's scatter, so none was taken as its error. "
            "If one is, name it (--columns)."
        )


def dwarfs_flux(flux: Array, error: Array) -> bool:
    """Whether would-be errors are many times the flux itself."""
    return bool(np.nanmedian(error) > 5 * np.nanmedian(np.abs(flux)))


def _is_resolution(column: Column) -> bool:
    """A resolving power, or a width with its unit; ``res`` could be a residual, too."""
    stated = column.values[np.isfinite(column.values) & (column.values != 0)]
    is_width = units.is_spectral(units.parse_unit(column.unit)) or column.unit == "km/s"
    if "fwhm" in column.name.lower() and not is_width:
        return False
    return len(stated) > 0 and bool(stated.min() > (0 if is_width else 5))


def choose(
    columns: Sequence[Column],
    wanted: Sequence[str] = (),
    preferred: Sequence[str] = (),
    matrices: Sequence[Column] = (),
) -> Roles:
    """Give the columns their roles.

    ``wanted`` is the user's choice of wavelength, flux and error, by name or number.
    ``preferred`` names the wavelength and flux that the file's convention would take.
    ``matrices`` are the file's covariances, of which one may be the flux's.
    """
    by_role: ByRole = {}
    for column in columns:
        role = role_of_column(column)
        if np.isfinite(column.values).any() or role in ("wavelength", "flux"):
            by_role.setdefault(role, []).append(column)
    roles = _as_asked(columns, wanted) if wanted else _by_content(columns, by_role, preferred)
    flags = [column for column in by_role.get("quality", []) if content.is_whole(column.values)]
    roles.flags = _nearest(roles.flux, flags)
    roles.covariance = next(iter(_nearest(roles.flux, matrices)), None)
    roles.resolution = next(filter(_is_resolution, by_role.get("resolution", [])), None)
    for used in (roles.wavelength, roles.flux, roles.error):
        if used is not None and used.unreadable:
            raise InputError(f"{used.unreadable} Save the column as plain numbers.")
    if content.is_pixel_number(roles.wavelength.values):
        raise content.pixel_refusal()
    if content.is_empty(roles.flux.values):
        raise InputError(
            f"The flux column ({clipped(_headings(columns)[columns.index(roles.flux)])}) is empty. "
            "Save the spectrum again; or, if another column is the flux, name it (--columns)."
        )
    return roles


def states_spectrum(columns: Sequence[Column]) -> bool:
    """Whether the headings alone announce a wavelength and a flux."""
    return {"wavelength", "flux"} <= set(map(role_of_column, columns))
