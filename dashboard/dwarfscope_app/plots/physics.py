"""The object among the standards, on the evolutionary tracks, and in depth."""

import holoviews as hv
import numpy as np
import xarray as xr

from dwarfscope.fitting.nodes import about
from dwarfscope.physics.tracks import TRACKS, load_tracks
from dwarfscope.report.results import leaf
from dwarfscope_app.plots.marks import areas, axes, between, dots, joined, line, padded, words
from dwarfscope_app.plots.palette import ACCENT, GREY
from dwarfscope_app.plots.style import WAVELENGTH, ink

_MASSES = (2, 5, 10, 20, 30, 45, 60, 72, 80, 90, 105, 150, 300)
_YOUNGEST = 0.001  # Gyr
_AGES = {0.001: "0.001", 0.01: "0.01", 0.1: "0.1", 1: "1", 10: "10"}
_DEX = 1.2  # of luminosity, above and below the object


def spectral_type(fit: xr.DataTree) -> hv.Overlay:
    """The spectrum over its best standard; the typing range is drawn in full."""
    found = leaf(fit, "spectral_type")
    x, flux, used = found["wavelength"].values, found["flux"].values, found["used"].values
    peak = np.nanpercentile(flux, 99)
    name = about(found).get("standard", about(found)["type"])
    marks = [line(x, found["standard"] / peak, ACCENT, f"{name} standard", width=1.8)]
    if (np.isfinite(flux) & ~used).any():
        marks.append(line(x, flux / peak, GREY, "Rest", width=1))
    marks.append(line(x, np.where(used, flux, np.nan) / peak, ink(), "Used for typing"))
    return axes(marks, WAVELENGTH, "Relative F_λ", padded(x, share=0.03), (-0.05, 1.25))


def tracks(fit: xr.DataTree) -> hv.Overlay:
    """Luminosity against age for several masses, with the object's draws."""
    adopted = leaf(fit, "adopted")
    shares, log_lbol = about(adopted)["tracks"], adopted["log_lbol"].values
    model = load_tracks(max(shares, key=shares.get) if shares else TRACKS[0])
    middle, age = float(np.median(log_lbol)), np.geomspace(_YOUNGEST, 13, 150)
    columns = sorted({int(np.abs(10**model.log_mass - mass).argmin()) for mass in _MASSES})
    paths, masses = model.isochrones(age)[0].T[columns], 10 ** model.log_mass[columns]
    ends = []
    for path, mass in zip(paths, masses, strict=True):
        if len(visible := np.flatnonzero(np.abs(path - middle) < 0.9 * _DEX)) > 10:
            ends.append((1.06 * age[visible[-1]], path[visible[-1]], f"{mass:.0f}"))
    label = "Mass (MJup)"
    marks = [line(joined([age] * len(paths)), joined(list(paths)), GREY, label, width=1)]
    if ends:
        x, y, texts = zip(*ends, strict=True)
        marks.append(words(x, y, texts, align="left"))
    if "age_gyr" in adopted:
        ages = adopted["age_gyr"].values[::4]
        marks.append(dots(ages, log_lbol[::4], ACCENT, "This object", size=4, alpha=0.4))
    else:
        marks.append(line([_YOUNGEST, 13], middle, ACCENT, "This object", width=2))
    ylim = middle - _DEX, middle + _DEX
    return axes(
        marks, "Age (Gyr)", "log L (L☉)", (0.8 * _YOUNGEST, 40), ylim, log="x", xticks=_AGES
    )


def temperature_profile(profile: xr.Dataset, colour: str) -> hv.Overlay:
    """The median pressure-temperature profile and its 68% band."""
    pressure, low, high = (profile[key].values for key in ("pressure", "low", "high"))
    marks = [
        areas([between(pressure, low, high)[::-1]], colour, alpha=0.3),
        line(profile["median"], pressure, colour, width=2),
    ]
    downward = pressure.max(), pressure.min()
    return axes(marks, "Temperature (K)", "Pressure (bar)", padded(low, high), downward, log="y")
