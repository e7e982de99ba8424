"""Gases by name: a formula in lower case, such as ``h2o``.

The mass numbers of rare isotopes come first, as in ``15nh3``. Deuterium is ``d``, as in ``hdo``.
"""

import re

VMR = "log_vmr_"  # before a gas's name, for log10 of its volume mixing ratio
ATOMIC_MASS = {
    **{"h": 1.008, "li": 6.94, "c": 12.011, "n": 14.007, "o": 15.999, "f": 18.998, "na": 22.990},
    **{"mg": 24.305, "al": 26.982, "si": 28.085, "p": 30.974, "s": 32.06, "cl": 35.45},
    **{"k": 39.098, "ca": 40.078, "ti": 47.867, "v": 50.942, "cr": 51.996, "fe": 55.845},
    "d": 2.014,
}
# log10 of the number of atoms per 10¹² of hydrogen in the Sun (Asplund et al. 2009)
SOLAR_LOG_ABUNDANCE = {
    **{"li": 1.05, "c": 8.43, "n": 7.83, "o": 8.69, "f": 4.56, "na": 6.24, "mg": 7.60},
    **{"al": 6.45, "si": 7.51, "p": 5.41, "s": 7.12, "cl": 5.50, "k": 5.03, "ca": 6.34},
    **{"ti": 4.95, "v": 3.93, "cr": 5.64, "fe": 7.50},
}
_ATOM = rf"({'|'.join(sorted(ATOMIC_MASS, key=len, reverse=True))})(\d?)"
_FORMULA = re.compile(rf"(\d*)((?:{_ATOM})+)")
_RAISED, _LOWERED = (str.maketrans("0123456789", new) for new in ("⁰¹²³⁴⁵⁶⁷⁸⁹", "₀₁₂₃₄₅₆₇₈₉"))


def _atoms(gas: str) -> list[tuple[str, str]]:
    """Each symbol of a formula with its count, as written; empty for what is no formula."""
    parts = _FORMULA.fullmatch(gas)
    return re.findall(_ATOM, parts[2]) if parts else []


def atoms_of(gas: str) -> dict[str, int]:
    """The number of each element's atoms; empty for hydrogen, and for what is no formula."""
    atoms: dict[str, int] = {}
    for symbol, count in _atoms(gas):
        element = "h" if symbol == "d" else symbol
        atoms[element] = atoms.get(element, 0) + int(count or 1)
    return atoms if set(atoms) - {"h"} else {}


def mass_of(gas: str) -> float:
    """The mass of a molecule in daltons."""
    return sum(ATOMIC_MASS[symbol] * int(count or 1) for symbol, count in _atoms(gas))


def formula(gas: str) -> str:
    """A gas as people write it: H₂O, C¹⁸O."""
    if not (atoms := _atoms(gas)):
        return gas
    written = [symbol.capitalize() + count.translate(_LOWERED) for symbol, count in atoms]
    for mass_number in re.findall(r"\d\d?", re.split(r"[a-z]", gas)[0]):
        misses = [abs(ATOMIC_MASS[symbol] - int(mass_number)) for symbol, _ in atoms]
        nearest = misses.index(min(misses))
        written[nearest] = mass_number.translate(_RAISED) + written[nearest]
    return "".join(written)
