"""Units as people spell them, and their conversion to µm and F_λ."""

import re
import unicodedata
from functools import lru_cache

import astropy.units as u
import numpy as np

from dwarfscope._util.constants import C_UM, FLUX_UNIT, JANSKY, Array
from dwarfscope._util.errors import InputError

PLAUSIBLE_UM = (0.05, 1000.0)
_HERTZ_PER_WAVENUMBER = u.Unit(C_UM * 1e-4)  # in 1 cm⁻¹, so that F_k is this times F_ν
_MAX_LABEL = 100  # characters; no unit is longer

_LENGTHS = {
    r"microns?|micromet(?:er|re)s?|mum|mic|um": u.um,
    r"nanomet(?:er|re)s?|nm": u.nm,
    r"angstroe?ms?|ang|aa": u.AA,
}
# Longest spellings first, since "ergss-1cm-2A-1" has no separators.
_ATOMS = {
    **_LENGTHS,
    r"(?:micro|mu|u)(?:jansky|jy)s?": u.uJy,
    r"(?:nano|n)(?:jansky|jy)s?": u.nJy,
    r"(?-i:M)jy|megajanskys?": u.MJy,
    r"(?:milli|m)(?:jansky|jy)s?": u.mJy,
    r"janskys?|jy": u.Jy,
    r"ergs(?!\s*(?:\^|\*\*)?\(?-1)|erg": u.erg,
    r"(?-i:m)w|milliwatts?": u.mW,
    r"watts?|w": u.W,
    r"ghz": u.GHz,
    r"thz": u.THz,
    r"hz": u.Hz,
    r"sr": u.sr,
    r"sec|s": u.s,
    r"cm": u.cm,
    r"mm": u.mm,
    r"met(?:er|re)s?|m": u.m,
    r"a": u.AA,
}
_ATOM = re.compile(
    "(?:" + "|".join(f"({pattern})" for pattern in _ATOMS) + r")(?:\^?\(?([+-]?\d)\)?)?", re.I
)
_FACTOR = re.compile(
    r"[x×*]?\s*(?:10\^?\(?([+-]\d{1,2})\)?|(\d[\d.]*(?:e[+-]?\d{1,2})?))\s*[x×*]?", re.I
)
_HUGE_POWER = re.compile(r"(?:[a-df-zA-DF-Z^*(]|10)[+-]?\d{3}")  # astropy would work it out
_PER_WAVENUMBER = re.compile(r"(/.*?)(?<![a-z])cm\^?(?:-1|\(-1\))|\(cm\^?-1\)(?=\^?\(?-1)", re.I)
_LOGARITHM = re.compile(r"(?i)(?:dex|log(?:10)?) ?(?:\((.*)\))?|(?:dex|log(?:10)?) (.*)")
_SHAPES = {
    "f_lambda": r"f_?lam(?:bda)?",
    "f_nu": r"f_?nu",
    "lambda_f_lambda": r"(?:lam(?:bda)?|nu)[_ *]?f_?(?:lam(?:bda)?|nu)",
}
_RELATIVE = re.compile(
    r"norm|relative|arbitrary|arb\b|a\.u\.|scaled|counts?|adu|dn\b|unitless", re.I
)
_USUAL_HEADINGS = "wave(length)?|flux|err(or)?|uncertainty|noise"
_TARGETS = {
    "f_lambda": u.Unit("erg / (s cm2 um)"),
    "f_nu": u.Unit("erg / (s cm2 Hz)"),
    "lambda_f_lambda": u.Unit("erg / (s cm2)"),
}


def plain(text: str) -> str:
    """Spell Greek letters, accents, superscripts and TeX in ASCII."""
    text = unicodedata.normalize("NFKD", text)
    for old, new in (
        ("μ", "u"),
        ("Μ", "u"),
        ("\\mu ", "u"),
        ("\\mu", "u"),
        ("λ", "lambda"),
        ("ν", "nu"),
    ):
        text = text.replace(old, new)
    for old, new in (("σ", "sigma"), ("−", "-"), ("·", " "), ("**", "^"), ("\\AA", "AA")):
        text = text.replace(old, new)
    return re.sub(r"\\(?:mathrm|rm|,)|[\u0300-\u036f{}$\\]", "", text).strip()


def _by_standard(text: str) -> u.UnitBase | None:
    """The unit as astropy reads it in the CDS form, or in its own, which includes FITS's."""
    try:
        return u.format.CDS.parse(text)
    except (ValueError, ArithmeticError):
        pass
    try:  # part by part, since astropy warns of a second slash
        unit, *divisors = map(u.format.Generic.parse, text.split("/"))
        for divisor in divisors:
            unit = unit / divisor
    except (ValueError, TypeError, ArithmeticError):
        return None
    return unit if isinstance(unit, u.UnitBase) else None


def _by_spelling(text: str) -> u.UnitBase | None:
    """The unit as observers spell it: any case, plurals, and no separators."""
    scale, rest = 1.0, text
    if factor := _FACTOR.match(rest):
        try:
            scale = 10.0 ** int(factor[1]) if factor[1] else float(factor[2])
        except ValueError:
            return None
        rest = rest[factor.end() :]
    factors, sign = [], 1
    while rest:
        if atom := _ATOM.match(rest):
            which = next(i for i, group in enumerate(atom.groups()) if group)
            power = int(atom.groups()[-1] or 1)
            # Everything after a slash divides: people write W/m2 um for W/(m2 um).
            factors.append((list(_ATOMS.values())[which], power if power < 0 else sign * power))
            rest = rest[atom.end() :]
        elif rest[0] in "/ .*()_":
            sign, rest = -1 if rest[0] == "/" else sign, rest[1:]
        else:
            return None
    # No flux has a length above the line, so this "m" or "a" was a prefix or some other word.
    stray = len(factors) > 1 and any(p > 0 and b.is_equivalent(u.m) for b, p in factors)
    if stray or not factors or not 0 < scale < np.inf:
        return None
    return u.CompositeUnit(scale, *zip(*factors, strict=True))


def _with_area(unit: u.UnitBase) -> u.UnitBase:
    """A flux per Å, nm or µm whose area has lost its square, as in SDSS's erg/cm/s/Ang, mended."""
    powers = dict(zip(unit.bases, unit.powers, strict=True))
    per_wavelength = any(powers.get(length) == -1 for length in (u.AA, u.nm, u.um))
    for side in (u.cm, u.m):
        if per_wavelength and powers.get(side) == -1 and _shape_of(unit) == "lambda_f_lambda":
            return unit / side
    return unit


def _shape_of(unit: u.UnitBase) -> str | None:
    return next((shape for shape, target in _TARGETS.items() if unit.is_equivalent(target)), None)


def parse_unit(text: str) -> u.UnitBase | None:
    """The unit that a label spells, or None. ``A`` is Ångström, and ``MJy`` is not ``mJy``."""
    return _parsed(text) if len(text) <= _MAX_LABEL else None


@lru_cache(maxsize=1000)
def _parsed(text: str) -> u.UnitBase | None:
    text = re.sub(r"\bper\b", "/", plain(text)).strip("[] ")
    if _LOGARITHM.fullmatch(text):
        return None
    per_hertz = _PER_WAVENUMBER.sub(r"\1Hz", text.replace("wavenumber", "cm-1"), count=1)
    if "hz" not in text.lower() and "Hz" in per_hertz:
        unit = _parsed(per_hertz)
        return None if unit is None else unit / _HERTZ_PER_WAVENUMBER
    # astropy's parser takes a tenth of a second to start, and these do not need it.
    if any(re.fullmatch(name, text, re.I) for name in (*_LENGTHS, _USUAL_HEADINGS)):
        return _by_spelling(text)
    # astropy knows every prefix, but also reads short words as units that no spectrum has.
    unit = _by_standard(text) if len(text) > 2 and not _HUGE_POWER.search(text) else None
    if unit is not None and u.cm in unit.bases and unit.is_equivalent(u.W / u.cm):
        return unit / (u.cm * u.Hz) / _HERTZ_PER_WAVENUMBER  # W cm m-2, as astropy writes it
    if unit is None or not (_is_usable(unit) and 0 < unit.scale < np.inf):
        unit = _by_spelling(text)
    return None if unit is None else _with_area(unit)


def _is_usable(unit: u.UnitBase) -> bool:
    if unit.is_equivalent(u.m):
        return bool(1e-11 < unit.to(u.m) <= 1)
    return is_spectral(unit) or bool(_shape_of(unit) or _shape_of(unit * u.sr))


def with_logarithms(labels: list[str], *, is_cds: bool = False) -> list[str]:
    """A table's units, with CDS's square brackets for a logarithm written as ``dex(Jy)``.

    Other tables put every unit in brackets, so only some in brackets are taken for logarithms.
    """
    bracketed = [re.fullmatch(r"\[([^\[\]]*)\]", label.strip()) for label in labels]
    bare = (label for label, match in zip(labels, bracketed, strict=True) if not match)
    if not (is_cds or any(parse_unit(label) is not None for label in bare)):
        return labels
    pairs = zip(labels, bracketed, strict=True)
    return [f"dex({match[1]})" if match else label for label, match in pairs]


def inside_logarithm(label: str) -> str | None:
    """The ``Jy`` of ``dex(Jy)`` or ``log(Jy)``; None if the label is not that of a logarithm."""
    match = _LOGARITHM.fullmatch(label[:_MAX_LABEL].strip())
    return (match[1] or match[2] or "").strip("-") if match else None


def root_of(label: str, power: int) -> str:
    """The flux unit of a variance (``power`` 2) or an inverse variance (-2); empty if unclear."""
    if whole := re.fullmatch(rf"[(\[](.*)[)\]]\^?\(?{power}\)?", plain(label[:_MAX_LABEL])):
        return whole[1]
    unit = None if _HUGE_POWER.search(label) else _by_standard(plain(label[:_MAX_LABEL]))
    return (unit ** (1 / power)).to_string() if unit is not None and label else ""


def is_spectral(unit: u.UnitBase | None) -> bool:
    """Whether a unit measures wavelength, wavenumber or frequency."""
    return unit is not None and any(map(unit.is_equivalent, (u.um, u.um**-1, u.Hz)))


def air_to_vacuum(micron: Array) -> Array:
    """Vacuum wavelengths from those in standard air, by the index of Morton (2000)."""
    vacuum = micron
    for _ in range(2):  # the index is a function of the vacuum wavelength
        k2 = np.maximum(vacuum, 0.2) ** -2.0
        vacuum = micron * (1 + 8.34254e-5 + 2.406147e-2 / (130 - k2) + 1.5998e-4 / (38.9 - k2))
    return vacuum


def to_micron(values: Array, label: str) -> Array:
    """Wavelengths in µm, from wavelengths, wavenumbers or frequencies in the labelled unit."""
    unit = parse_unit(label)
    if unit is None or not is_spectral(unit):
        raise InputError(
            f"'{label[:40]}' is not a wavelength unit. Give um, nm or Angstrom (--wavelength-unit)."
        )
    with np.errstate(divide="ignore", over="ignore"):
        return unit.to(u.um, values, u.spectral())


def check_plausible(micron: Array, label: str) -> None:
    """Refuse wavelengths that no spectrum of a cool dwarf has."""
    middle = np.median(micron)
    if not PLAUSIBLE_UM[0] < middle < PLAUSIBLE_UM[1] / 10:
        raise InputError(
            f"Read as {label}, the wavelengths lie near {middle:.4g} µm, which is not plausible. "
            "Give the right unit (--wavelength-unit)."
        )


def infer_wavelength_unit(wavelength: Array, flux: Array) -> str:
    """The one unit in which unlabelled wavelengths could be those of a cool dwarf's spectrum."""
    low, high = np.percentile(wavelength, [0.5, 99.5])
    if low > 2e-7 and high < 5e-5:
        return "m"
    if low > 0.2 and high < 100:
        return "um"
    if 250 < low < 3000 and high < 40_000:
        return "nm"
    if low >= 3000 and high < 500_000:
        # In Å a cool dwarf brightens from the optical to 1 µm. If not, this may be mid-infrared nm.
        blue, red = flux[wavelength < 7500], flux[(wavelength > 8500) & (wavelength < 13_000)]
        if high > 40_000 or not len(blue) or not len(red) or np.median(blue) < np.median(red):
            return "Angstrom"
    raise InputError(
        f"The file states no wavelength unit, and values of {low:.5g} to {high:.5g} do not settle "
        "it. Give um, nm or Angstrom as the wavelength unit (--wavelength-unit)."
    )


def shape_named(text: str) -> str | None:
    """``f_lambda``, ``f_nu`` or ``lambda_f_lambda``, if the text names one."""
    text = plain(text[:_MAX_LABEL]).lower()
    found = [key for key, form in _SHAPES.items() if re.search(rf"(?<![a-z]){form}\b", text)]
    return found[-1] if found else None


def flux_kind(label: str) -> tuple[str, float | None] | None:
    """What a flux label means: its shape, and its factor to cgs (None if it is only relative)."""
    unit = parse_unit(label)
    if unit is not None:
        for shape, target in _TARGETS.items():
            if unit.is_equivalent(target):
                return shape, float(unit.to(target))
            if unit.is_equivalent(target / u.sr):
                return shape, None
    named = shape_named(label)
    return (named or "f_lambda", None) if named or is_relative(label) else None


def is_relative(label: str) -> bool:
    """Whether a label says that a flux is normalised, or is in a detector's counts."""
    return _RELATIVE.search(label) is not None


def is_physical_flux(label: str) -> bool:
    """Whether a label is a unit of flux that can be converted to erg/s/cm²/µm."""
    return bool((kind := flux_kind(label)) and kind[1])


def to_f_lambda(shape: str, wavelength: Array) -> Array:
    """The factor that takes a cgs flux of this shape to erg/s/cm²/µm."""
    if shape == "f_nu":
        return C_UM / wavelength**2
    return 1 / wavelength if shape == "lambda_f_lambda" else np.ones_like(wavelength)


def peak_jansky(wavelength: Array, f_lambda: Array) -> float:
    """The 95th percentile of a physical spectrum, in Jy."""
    return float(np.percentile(f_lambda * wavelength**2 / C_UM, 95) / JANSKY)


def flux_factor(label: str, wavelength: Array) -> Array:
    """The factor that takes a physical flux in the labelled unit to erg/s/cm²/µm."""
    kind = flux_kind(label)
    if kind is None or kind[1] is None:
        raise InputError(
            f"'{label}' is not a physical flux unit. Use one such as {FLUX_UNIT} or Jy."
        )
    return kind[1] * to_f_lambda(kind[0], wavelength)
