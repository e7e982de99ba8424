"""Teff from the spectral type alone, by the published relation for each kind of dwarf."""

import numpy as np

from dwarfscope._util.constants import Array, Span
from dwarfscope.classification.kinds import T9, Identity

# Highest power first, in the type's number (0 is M0); and the scatter in K.
FILIPPAZZO = (1.546e-4, -1.606e-2, 6.318e-1, -1.191e1, 1.155e2, -7.005e2, 4.747e3)  # M6-T9
FILIPPAZZO_SCATTER = 113.0
_YOUNG, _YOUNG_SCATTER = (7.383, -344.522, 4879.86), 172.0  # Faherty et al. (2016), M7-L7
_SUBDWARF, _SUBDWARF_SCATTER = (-117.0, 3721.0), 108.0  # Gonzales et al. (2018), M7-L7
_M7_TO_L7 = (6.5, 18.5)
_EARLY_M = ((0.0, 6.0), (3870.0, 2850.0))  # Pecaut & Mamajek (2013), at M0 and M6
_COLDEST_T, _Y = (550.0, 80.0), (430.0, 70.0)  # what such dwarfs are usually found to have
BIBCODES = {
    "field": "2015ApJ...810..158F",
    "young": "2016ApJS..225...10F",
    "subdwarf": "2018ApJ...864..100G",
}


def type_relation(number: Array | float) -> Array:
    """The published Teff in K of a field dwarf of type M6-T9 (0 is M0)."""
    return np.polyval(FILIPPAZZO, number)


def relation_of(identity: Identity) -> str:
    """The key in `BIBCODES` of the relation that serves an object; empty if none is published."""
    if identity.kind in ("young", "subdwarf") and _M7_TO_L7[0] < identity.number < _M7_TO_L7[1]:
        return identity.kind
    return "field" if _EARLY_M[0][1] <= identity.number <= T9 else ""


def teff_of(identity: Identity) -> Span:
    """The usual Teff of an object's kind and type, and the scatter about it, in K."""
    number, relation = identity.number, relation_of(identity)
    if relation == "young":
        return float(np.polyval(_YOUNG, number)), _YOUNG_SCATTER
    if relation == "subdwarf":
        return float(np.polyval(_SUBDWARF, number)), _SUBDWARF_SCATTER
    if relation == "field":
        return float(type_relation(number)), FILIPPAZZO_SCATTER
    if number > T9:
        return _Y if identity.is_y else _COLDEST_T
    return float(np.interp(number, *_EARLY_M)), FILIPPAZZO_SCATTER
