"""Colours that colour-blind readers can tell apart (Okabe & Ito; Tol), on light and dark."""

import zlib

# The grids that most often meet have the most distinct colours.
_GRIDS = {
    "diamondback": "#E69F00",
    "elfowl": "#CC79A7",
    "sand": "#B8442F",
    "btsettl": "#1F83C9",
    "atmo2020pp": "#009E73",
    "cholla": "#D55E00",
    "lacy2023": "#AA4499",
    "burrows2006": "#999933",
    "bobcat": "#8C7AE6",
    "atmo2020": "#44AA99",
    "morley2012": "#CC6677",
    "saumon2012": "#B08D57",
    "helios": "#C9B92E",
    "lowz": "#76B82A",
    "atmosphere": "#E8743B",
}
OTHERS = ("#AA4499", "#44AA99", "#CC6677", "#999933", "#8C7AE6", "#B08D57")
# For data sets, on plots that show no grid beside them.
INSTRUMENTS = ("#EE6677", "#4477AA", "#228833", "#CCBB44", "#AA3377", "#66CCEE")
GREY = "#8A9099"
ACCENT = "#8C6BD9"
_METHODS = {"rfr": GREY, "npe": "#B455C8", "binary": OTHERS[2], "naive": ACCENT}


def grid_colour(name: str) -> str:
    """The one colour of a grid."""
    return _GRIDS.get(name) or OTHERS[zlib.crc32(name.encode()) % len(OTHERS)]


def method_colour(grid: str, method: str) -> str:
    """Where methods are overlaid, MCMC has the grid's colour."""
    return _METHODS.get(method) or grid_colour(grid if method == "mcmc" else method)
