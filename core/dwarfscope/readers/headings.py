"""Headings as catalogues write them, as patterns on `records.key_of`."""

_BEFORE = r"e|d|err|error|unc|uncertainty|sig|sigma"
_AFTER = r"e|err|errs|error|errors|unc|uncert|uncertainty|sig|sigma|std|cmsig|msigcom|sigcom"
ANY_ERROR = rf"(?:{_AFTER})"
FILE = r"file|filename|path|filepath|spectrum|spec(?:trum)?file|model(?:file)?"
NAME = (r"name", r"(?:object|target|source)(?:name)?|designation|mainid", r"(?:object|source)?id")
QUALITY = r"phqual|qph|qflg"  # 2MASS's and WISE's letters, in which U is an upper limit


def two_mass(band: str) -> str:
    """A 2MASS magnitude. VizieR's ``Jmag`` is that unless a table says otherwise."""
    return rf"(?:2mass|tmass)?(?:{band}(?:mag|m)?|mag{band})(?:2mass)?(?:mag)?"


def error_of(value: str, unit: str = "") -> str:
    """The error of the column that ``value`` matches; ``unit`` may end either heading."""
    return rf"(?:(?:{_BEFORE})(?:{value})|(?:{value})(?:{_AFTER})(?:2mass)?)(?:{unit})?"
