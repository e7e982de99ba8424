"""Names, units and printed forms of the parameters."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.gases import VMR, formula

Estimate = dict[str, float]


class Normal(NamedTuple):
    """A value and its 68% error."""

    value: float
    error: float

    @classmethod
    def of(cls, draws: Array) -> "Normal":
        """The median of some draws, and half of their 68% interval."""
        found = estimate(draws)
        return cls(found["median"], (found["high"] - found["low"]) / 2)


class Quantity(NamedTuple):
    """What people call a parameter, and its unit."""

    symbol: str
    unit: str = ""

    @property
    def label(self) -> str:
        """A heading or an axis label."""
        return f"{self.symbol} ({self.unit})" if self.unit else self.symbol


# The order decides which of two tied parameters stays free.
KNOWN = {
    "teff": Quantity("Teff", "K"),
    "logg": Quantity("log g", "cgs"),
    "mh": Quantity("[M/H]", "dex"),
    "co": Quantity("C/O"),
    "alpha": Quantity("[α/Fe]", "dex"),
    "logkzz": Quantity("log Kzz", "cgs"),
    "fsed": Quantity("fsed"),
    "radius_rjup": Quantity("Radius", "RJup"),
    "mass_mjup": Quantity("Mass", "MJup"),
    "log_lbol": Quantity("log L", "L☉"),
    "age_gyr": Quantity("Age", "Gyr"),
    "distance_pc": Quantity("Distance", "pc"),
    "av": Quantity("A(V)", "mag"),
    "shift_kms": Quantity("RV", "km/s"),
    "vsini_kms": Quantity("v sin i", "km/s"),
    "radius_ratio": Quantity("Radius B/A"),
    "t_1bar": Quantity("T(1 bar)", "K"),
    "log_p_cloud": Quantity("log P cloud", "bar"),
    "co_corrected": Quantity("C/O, oxygen restored"),
    "mh_corrected": Quantity("[M/H], oxygen restored", "dex"),
    "log_model_error": Quantity("log model error"),
    "b": Quantity("b"),
    "calibration": Quantity("Calibration"),
}
ATMOSPHERE = "atmosphere"  # the free model, as a result's ``grid`` and as a node of a fit
OFFSET = "opacity_error_"  # before a name: how far approximate opacities have moved each draw
_NUISANCE = re.compile(rf"(log_model_error|b|calibration)(_\d+)?|log_scale|{OFFSET}\w+")
_RESERVED = {"model", "wavelength", "flux", "resolving_power", "chain", "draw", "pixel", "joint"}
_MOST_DECIMALS = 3
_CLOUD_FREE_FSED = 8.0  # Diamondback's cloud-free models stand at 10, and its thinnest clouds at 8


def is_nuisance(name: str) -> bool:
    """Whether a name is one that the likelihood gives to an error term or a calibration."""
    return _NUISANCE.fullmatch(name) is not None


def check_name(name: str) -> None:
    """Refuse a name for a model's parameter that files and options could not carry."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,32}", name) or name in _RESERVED or is_nuisance(name):
        raise InputError(
            f"'{name}' cannot name a parameter. Use lower-case letters, digits and _, such as "
            "teff or log_h2o."
        )


def quantity(name: str) -> Quantity:
    """The usual symbol and unit of a name. ``_b`` is a companion's, and ``_2`` a data set's."""
    if name.startswith(VMR):
        return Quantity(f"log {formula(name.removeprefix(VMR))}")
    stem, _, suffix = name.rpartition("_")
    if name not in KNOWN and stem in KNOWN and (suffix == "b" or suffix.isdigit()):
        return Quantity(f"{KNOWN[stem].symbol} {suffix.upper()}", KNOWN[stem].unit)
    return KNOWN.get(name, Quantity(name))


def symbol(name: str) -> str:
    """The usual short form of a name."""
    return quantity(name).symbol


def label(name: str) -> str:
    """The usual axis label of a name, with its unit."""
    return quantity(name).label


def estimate(draws: Array) -> Estimate:
    """The 50th, 16th and 84th percentiles."""
    median, low, high = np.percentile(draws, [50, 16, 84])
    return {"median": float(median), "low": float(low), "high": float(high)}


def rounded(value: Mapping[str, float]) -> tuple[str, str, str]:
    """Median, upper error and lower error, to the digits that the errors justify."""
    up, down = value["high"] - value["median"], value["median"] - value["low"]
    width = (up + down) / 2
    if 0 < value["low"] < width:  # a skewed interval must not seem to reach zero
        width = max(value["low"], width / 10)
    digits = 2 if width <= 0 else -math.floor(math.log10(width / 3))
    digits = min(max(digits, 0), _MOST_DECIMALS)
    if abs(value["median"]) >= 100:  # no grid gives a temperature to better than a kelvin
        digits = 0
    return f"{value['median']:z.{digits}f}", f"{up:.{digits}f}", f"{down:.{digits}f}"


def describe(name: str, value: Mapping[str, float]) -> str:
    """An estimate as text, such as ``1650 +30/−20``; or ``< -8.2`` if it is an upper limit."""
    if "upper_limit" in value:
        limit = value["upper_limit"]
        return f"< {limit:.0f}" if limit >= 20 else f"< {limit:.1f}"
    median, up, down = rounded(value)
    text = f"{median} ± {up}" if up == down else f"{median} +{up}/−{down}"
    if value["high"] == value["low"]:
        text = median
    if name.startswith("fsed") and value["median"] > _CLOUD_FREE_FSED:
        text += " (thin to cloud-free)"
    return text
