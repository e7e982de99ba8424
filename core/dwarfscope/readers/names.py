"""What the heading of a column, or the name of an extension, says that it holds."""

import re

from dwarfscope._util.cells import MAX_TITLE
from dwarfscope.spectra import units

ERROR_ROLES = ("error", "ivar", "variance", "snr", "covariance", "weight")  # most direct first
# These are told by the whole name, since their words also occur in the names of other columns.
_WHOLE_NAMES = {
    "resolution": r"r|rp|res|resol|(?:spec|spectral)_?res(?:olution)?|resolution|resolving_?power"
    r"|res_?pow(?:er)?|fwhm",
    "variance": r"stat",
}
_NOT_THE_SOURCE = r"sky|background|bkg|continuum|model|telluric|raw|wave|lam"
# The other words for a flux are vaguer.
_FLUX_WORDS = rf"(?!{_NOT_THE_SOURCE})[a-z]*flux\w*|(?:log(?:10)?)?(?:fl|flx|flam\w*|fnu|snu)"
# The first role whose pattern matches a word of the name is the column's.
_WORDS = {
    "snr": r"snr|s2n|sn",
    "ivar": r"ivar|invvar|ivariance",
    "weight": r"wht|weights?",
    "covariance": r"cov|covar|covariance|correlation",
    "variance": r"(?:flux)?(?:var|variance)",
    "error": rf"(?!{_NOT_THE_SOURCE})[a-z]*err(?:s|ors?)?|err(?:flux|flam|fnu)|er"
    r"|(?:flux|flam|fnu|f|prop|y|stat)?(?:uncs?|uncert\w*|sig|sigma|noise)"
    r"|sd|std|stdev|stddev|rms|e|[eds]_?(?:flux|flam\w*|fnu|snu|f)|dy",
    "quality": r"dq|qual|quality|flags?|mask|masked|bad|badpix|bpm|good|valid|gpm",
    "other": r"sky|background|bkgd?|continuum|model|telluric|order|ap|aperture\d*|raw"
    r"|contrast|ratio|bestfit|resid(?:uals?)?|template",
    "flux": rf"{_FLUX_WORDS}|f|signal|spec|spectrum|intensity|irradiance|counts?|sci|data|y",
    "wavelength": r"(?:log(?:10)?|ln|air|vac)?(?:wave\w*|wl|wlen|wav|wvln?|lam|lambda\w*)|awav"
    r"|w|x|microns?|um|nm|angstroms?|freq|frequency|spectral",
    "pixel": r"pix|pixels?|index|idx|row|channel|unnamed|id|no|n",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _WORDS.items()}
_SURELY_AN_OBJECT = re.compile(
    r"(?:source|src|obj|object|targ|target|star)_?(?:id|name)|object|target"
)
_PERHAPS_AN_OBJECT = re.compile(r"(?:template_|spectrum_)?id|name|source|star|designation")
_ABUNDANCE = re.compile(r"\[\w+/\w+\].*|log(?:10)?\((?:g|Kzz)\)")  # brackets that hold no unit
_BRACKET = re.compile(r"([^(\[]*+)[(\[](.*)[)\]]\s*+")


def split_unit(title: str) -> tuple[str, str]:
    """``flux (Jy)``, ``flux/Jy``, ``flux in Jy`` or ``flux_Jy`` as a name and a unit."""
    title = title[:MAX_TITLE]
    if re.fullmatch(r"(?i)[jhk]_m", title):  # a magnitude of 2MASS, and no length
        return title, ""
    if (bracket := _BRACKET.fullmatch(title)) and not _ABUNDANCE.fullmatch(title):
        return bracket[1].strip(), bracket[2].strip()
    for cut in re.finditer(r"\s++in\s++|\s*+[,/]\s*+|[_\s]++", title):
        tail = title[cut.end() :]
        unit = units.parse_unit(tail)
        if unit is not None and (units.is_spectral(unit) or units.flux_kind(tail)):
            return title[: cut.start()], tail
    return title, ""


def words(name: str) -> list[str]:
    """The lower-case words of a name. What follows an equals sign only says how it was made."""
    name = units.plain(name[:MAX_TITLE].partition("=")[0]).lower()
    name = re.sub(r"s/n|signal[ _-]to[ _-]noise", "snr", name)
    name = re.sub(r"inv(?:erse)?[ _-]?var(?:iance)?", "ivar", name)
    return re.findall(r"[a-z]+\d*", re.sub(r"delta[ _]?(?=flux)", "d", name))


def role_of_word(word: str) -> str | None:
    """The role that one word states."""
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(word)), None)


def role_of(name: str) -> str | None:
    """The role that a column's name states."""
    parts = words(name)
    for role, pattern in _WHOLE_NAMES.items():
        if re.fullmatch(pattern, "_".join(parts)):
            return role
    stated = set(map(role_of_word, parts))
    if "pixel" in stated and "flux" not in stated and not any(w.startswith("wave") for w in parts):
        return "pixel"
    return next((role for role in _WORDS if role in stated), None)


def is_flux_by_name(name: str) -> bool:
    """Whether a name says flux in so many words, and not only ``signal``, ``counts`` or ``y``."""
    is_plain = any(re.fullmatch(_FLUX_WORDS, word) for word in words(name))
    return role_of(name) == "flux" and (is_plain or units.shape_named(name) is not None)


def names_objects(name: str) -> bool:
    """Whether a column of this name says which object each row is of."""
    return _SURELY_AN_OBJECT.fullmatch("_".join(words(name))) is not None


def may_name_objects(name: str) -> bool:
    """As `names_objects`, or a name such as ``source`` that could mean an instrument too."""
    return names_objects(name) or _PERHAPS_AN_OBJECT.fullmatch("_".join(words(name))) is not None
