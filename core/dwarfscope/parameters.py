"""Names, units and printed forms of the parameters."""

import math
import re
from collections.abc import Mapping

import numpy as np

from dwarfscope.constants import Array

Estimate = dict[str, float]

# name: (symbol, unit). The order decides which of two tied parameters stays free.
KNOWN = {
    "teff": ("Teff", "K"),
    "logg": ("log g", "cgs"),
    "mh": ("[M/H]", "dex"),
    "co": ("C/O", ""),
    "alpha": ("[α/Fe]", "dex"),
    "logkzz": ("log Kzz", "cgs"),
    "fsed": ("fsed", ""),
    "radius_rjup": ("Radius", "RJup"),
    "mass_mjup": ("Mass", "MJup"),
    "log_lbol": ("log L", "L☉"),
    "age_gyr": ("Age", "Gyr"),
    "av": ("A(V)", "mag"),
    "shift_kms": ("Shift", "km/s"),
    "radius_ratio": ("Radius B/A", ""),
    "co_corrected": ("C/O, oxygen restored", ""),
    "mh_corrected": ("[M/H], oxygen restored", "dex"),
    "log_model_error": ("log model error", ""),
    "b": ("b", ""),
    "calibration": ("Calibration", ""),
}
_NUISANCE = re.compile(r"(log_model_error|b|calibration)(_\d+)?|log_scale")
_CLOUD_FREE_FSED = 8.0


def is_nuisance(name: str) -> bool:
    """Whether a parameter describes the errors or the calibration, not the object."""
    return _NUISANCE.fullmatch(name) is not None


def _lookup(name: str) -> tuple[str, str]:
    stem, _, suffix = name.rpartition("_")
    if name not in KNOWN and stem in KNOWN and (suffix == "b" or suffix.isdigit()):
        return f"{KNOWN[stem][0]} {suffix.upper()}", KNOWN[stem][1]
    return KNOWN.get(name, (name, ""))


def symbol(name: str) -> str:
    """The short name that people use."""
    return _lookup(name)[0]


def unit(name: str) -> str:
    """The unit, or an empty string."""
    return _lookup(name)[1]


def label(name: str) -> str:
    """An axis label with its unit."""
    return f"{symbol(name)} ({unit(name)})" if unit(name) else symbol(name)


def estimate(draws: Array) -> Estimate:
    """The 50th, 16th and 84th percentiles."""
    median, low, high = np.percentile(draws, [50, 16, 84])
    return {"median": float(median), "low": float(low), "high": float(high)}


def rounded(value: Mapping[str, float]) -> tuple[str, str, str]:
    """Median, upper error and lower error, to the digits that the errors justify."""
    up, down = value["high"] - value["median"], value["median"] - value["low"]
    width = (up + down) / 2
    digits = 2 if width <= 0 else -math.floor(math.log10(width / 3))
    digits = 0 if abs(value["median"]) >= 100 else min(max(digits, 0), 3)
    return f"{value['median']:z.{digits}f}", f"{up:.{digits}f}", f"{down:.{digits}f}"


def describe(name: str, value: Mapping[str, float]) -> str:
    """An estimate as text, such as ``1650 +30/−20``."""
    median, up, down = rounded(value)
    text = f"{median} ± {up}" if up == down else f"{median} +{up}/−{down}"
    if value["high"] == value["low"]:
        text = median
    if name.startswith("fsed") and value["median"] > _CLOUD_FREE_FSED:
        text += " (thin to cloud-free)"
    return text
