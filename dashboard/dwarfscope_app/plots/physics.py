"""The object among the standards, on the evolutionary tracks, and in depth."""

import numpy as np
import xarray as xr
from bokeh.models import Range1d
from bokeh.plotting import figure

from dwarfscope.physics.tracks import load_tracks
from dwarfscope.results import leaf, settings_of
from dwarfscope.tree import about
from dwarfscope_app.palette import ACCENT, GREY
from dwarfscope_app.plots.style import WAVELENGTH, add_legend, canvas, ink

_MASSES = (5, 10, 13, 20, 30, 45, 60, 72, 80, 90, 105, 150, 300)


def spectral_type(fit: xr.DataTree) -> figure:
    """The spectrum over its best standard; the typing range is drawn in full."""
    found = leaf(fit, "spectral_type")
    x, flux, used = found["wavelength"].values, found["flux"].values, found["used"].values
    peak = np.nanpercentile(flux, 99)
    plot = canvas(WAVELENGTH, "Relative F_λ", height=300, y_range=(-0.05, 1.25))
    standard = plot.line(x, found["standard"].values / peak, color=ACCENT, line_width=1.8)
    rest = plot.line(x, flux / peak, color=GREY)
    typed = plot.line(x, np.where(used, flux, np.nan) / peak, color=ink(), line_width=1.4)
    add_legend(
        plot,
        [
            ("Used for typing", [typed]),
            ("Rest", [rest]),
            (f"{about(found)['type']} standard", [standard]),
        ],
    )
    return plot


def tracks(fit: xr.DataTree) -> figure:
    """Luminosity against age for several masses, with the object's draws."""
    adopted = leaf(fit, "adopted")
    shares = about(adopted)["tracks"]
    name = max(shares, key=shares.get) if shares else settings_of(fit).tracks
    model, log_lbol = load_tracks(name), adopted["log_lbol"].values
    middle = float(np.median(log_lbol))
    plot = canvas(
        "Age (Gyr)",
        "log L (L☉)",
        height=300,
        x_axis_type="log",
        x_range=Range1d(0.007, 28),
        y_range=Range1d(middle - 1.2, middle + 1.2),
    )
    age = np.geomspace(0.005, 10, 150)
    isochrones, masses = model.isochrones(age)[0], 10**model.log_mass
    columns = sorted({int(np.abs(masses - mass).argmin()) for mass in _MASSES})
    lines = plot.multi_line(
        xs=[age] * len(columns), ys=[isochrones[:, c] for c in columns], color=GREY, alpha=0.8
    )
    for c in columns:
        visible = np.flatnonzero(np.abs(isochrones[:, c] - middle) < 1.05)
        if len(visible) > 10:
            plot.text(
                x=[age[visible[-1]]],
                y=[isochrones[visible[-1], c]],
                text=[f"{masses[c]:.0f}"],
                text_color=ink(),
                text_font_size="11px",
                x_offset=3,
                text_baseline="middle",
            )
    if "age_gyr" in adopted:
        own = plot.scatter(
            adopted["age_gyr"].values[::4],
            log_lbol[::4],
            size=4,
            color=ACCENT,
            alpha=0.4,
            line_color=None,
        )
    else:
        own = plot.line([0.007, 13], [middle, middle], color=ACCENT, line_width=2)
    add_legend(plot, [("This object", [own]), ("Tracks, by mass in MJup", [lines])])
    return plot


def temperature_profile(profile: xr.Dataset, colour: str) -> figure:
    """The median pressure-temperature profile and its 68% band."""
    pressure = profile["pressure"].values
    plot = canvas(
        "Temperature (K)",
        "Pressure (bar)",
        height=300,
        y_axis_type="log",
        y_range=Range1d(pressure.max(), pressure.min()),
    )
    plot.harea(
        x1=profile["low"].values, x2=profile["high"].values, y=pressure, color=colour, alpha=0.3
    )
    plot.line(profile["median"].values, pressure, color=colour, line_width=2)
    return plot
