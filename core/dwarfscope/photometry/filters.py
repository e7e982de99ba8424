"""The bundled filters and the user's own, by name."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from dwarfscope._util.errors import InputError, clipped
from dwarfscope.photometry.filter_names import edges_of, resolve
from dwarfscope.spectra import units
from dwarfscope.spectra.passband import Filter
from dwarfscope_assets import ROOT

Curves = Mapping[str, Sequence[Sequence[float]]]
_FLAT_POINTS = 100


@cache
def bundled_filters() -> dict[str, Filter]:
    """The filters that ship with dwarfscope, by name."""
    table = pd.read_csv(ROOT / "filters" / "curves.csv.gz")
    return {
        str(name): Filter(str(name), rows["wavelength"].to_numpy(), rows["response"].to_numpy())
        for name, rows in table.groupby("filter", sort=False)
    }


def get_filter(name: str, custom: Curves | None = None) -> Filter:
    """A filter by any of its names. ``custom`` holds users' curves: µm, photon throughput."""
    if custom and name in custom:
        wavelength, throughput = np.asarray(custom[name], float)
        return Filter(f"{name} (own curve)", wavelength, throughput * wavelength)
    if edges := edges_of(name):
        if not units.PLAUSIBLE_UM[0] < edges[0] < edges[1]:
            raise InputError(f"The edges of {clipped(name)} must be in µm, the shorter first.")
        wavelength = np.linspace(*edges, _FLAT_POINTS)
        return Filter(name, wavelength, wavelength)  # of equal throughput for photons
    return bundled_filters()[resolve(name, custom or ())]
