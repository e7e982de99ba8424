"""One band's measurement."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.measurement import read_measurement
from dwarfscope.photometry.filter_names import system_of
from dwarfscope.photometry.filters import Curves, get_filter
from dwarfscope.spectra import units

ASSUMED_ERROR_MAG = 0.2  # that of a 5σ detection, the weakest that catalogues list
MAGNITUDES = (-5.0, 45.0)  # beyond these, a number is a catalogue's mark for no value
LARGEST_ERROR_MAG = 2.0
_MAG = 0.4 * math.log(10)
_LIMIT_SIGMAS = 3.0
_FLUXES = (1e-40, 1e20)  # in any unit
_SYSTEMS = {"": "", "mag": "", "vega": "vega", "ab": "ab"}


def unit_of(text: str) -> str:
    """``vega``, ``ab``, a flux unit as it was written, or nothing for a plain magnitude."""
    word = re.sub(r"mag(?:nitudes?|s)?|[\s()\[\]_-]", "", text[:40].lower())
    return _SYSTEMS.get(word, text.strip())


@dataclass(frozen=True)
class Photometry:
    """One band's measurement.

    ``unit`` is ``vega``, ``ab``, or a flux unit such as ``mJy``; by default, the system of the
    filter's own survey. An ``error`` of 0 means that none is known.
    """

    filter: str
    value: float
    error: float = 0.0
    unit: str = ""
    upper_limit: bool = False  # the source is fainter than ``value``, at 3σ

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", unit_of(self.unit) or system_of(self.filter))
        name = clipped(self.filter)
        if not (math.isfinite(self.value) and 0 <= self.error < math.inf):
            raise InputError(f"{name} needs a finite value, and an error that is not negative.")
        if self.is_magnitude:
            if not (MAGNITUDES[0] < self.value < MAGNITUDES[1] and self.error < LARGEST_ERROR_MAG):
                raise InputError(
                    f"{name} = {self.value:g} ± {self.error:g} is not a plausible magnitude. "
                    "Correct it, or give its flux unit."
                )
            return
        if self.unit == "MJY":
            raise InputError("MJY could be mJy or MJy. Write the unit in its own case.")
        kind = units.flux_kind(self.unit)
        if not (kind and kind[1] and kind[0] != "lambda_f_lambda"):
            raise InputError(
                f"'{clipped(self.unit)}' is not a photometric unit. Use vega, ab, Jy or mJy, as in "
                "MIRI.F1000W=0.8+-0.1mJy."
            )
        if self.value <= 0 and (self.upper_limit or not self.error):
            raise InputError(f"{name} needs a positive flux, or an error.")
        if not _FLUXES[0] < max(abs(self.value), self.error) < _FLUXES[1]:
            raise InputError(f"{name} = {self.value:g} is not a plausible flux. Correct it.")

    @property
    def is_magnitude(self) -> bool:
        """Whether the value is a magnitude and not a flux."""
        return self.unit in ("vega", "ab")

    @property
    def lacks_error(self) -> bool:
        """Whether this is a detection whose error has to be assumed."""
        return not self.error and not self.upper_limit

    def flux(self, curves: Curves | None = None) -> tuple[float, float]:
        """Band-averaged F_λ in erg/s/cm²/µm and its error; for a limit, the limit and its σ."""
        band = get_filter(self.filter, curves)
        if self.is_magnitude:
            flux = band.zero_point(self.unit) * 10 ** (-0.4 * self.value)
            error = flux * _MAG * self.error
        else:
            factor = band.mean(units.flux_factor(self.unit, band.wavelength))
            flux, error = self.value * factor, self.error * factor
        if self.upper_limit:
            return flux, flux / _LIMIT_SIGMAS
        return flux, error or flux * _MAG * ASSUMED_ERROR_MAG

    def __str__(self) -> str:
        sign = _limit_sign(self.is_magnitude) if self.upper_limit else "="
        error = f"+-{self.error!r}" if self.error else ""
        unit = "" if self.unit == "vega" == system_of(self.filter) else self.unit
        if unit[:1].isdigit():  # a scale, which must not run into the number
            unit = f" x{unit}"
        return f"{self.filter}{sign}{self.value!r}{error}{unit}"


def once_each(points: Iterable[Photometry], curves: Curves | None = None) -> tuple[Photometry, ...]:
    """Measurements without their repeats, under whichever of a filter's names."""
    first: dict[Photometry, Photometry] = {}
    for point in points:
        first.setdefault(replace(point, filter=get_filter(point.filter, curves).name), point)
    return tuple(first.values())


def _limit_sign(is_magnitude: bool) -> str:
    return ">" if is_magnitude else "<"


def measured(name: str, value: float, error: float, unit: str, sign: str) -> Photometry:
    """A detection, or if there is a ``sign`` a limit, which must say that the source is fainter."""
    point = Photometry(name, value, error, unit, upper_limit=bool(sign))
    if sign and sign != (fainter := _limit_sign(point.is_magnitude)):
        raise InputError(
            f"{clipped(name)}{sign}{value:g} says that the source is brighter than that, and only "
            f"upper limits on the flux can be fitted. If it is one, write {fainter} for {sign}."
        )
    return point


def parse_photometry(text: str) -> Photometry:
    """Read ``2MASS.J=15.32+-0.05``, ``MIRI.F1000W=0.8+-0.1mJy`` or the limit ``WISE.W4>9.1``."""
    name = re.split(r"[=<>≥≤]", text, maxsplit=1)[0]
    found = read_measurement(text[len(name) :].removeprefix("="))
    if not name.strip() or found is None:
        raise InputError(
            f"'{clipped(text)}' is not a measurement. Write FILTER=VALUE+-ERROR, such as "
            "2MASS.J=15.32+-0.05."
        )
    return measured(name.strip(), *found)
