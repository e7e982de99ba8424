"""What follows from the parameters of a free retrieval: gravity, composition, temperatures."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array
from dwarfscope._util.gases import SOLAR_LOG_ABUNDANCE, VMR, atoms_of, mass_of
from dwarfscope.physics import column
from dwarfscope.physics.chemistry import OXYGEN_CORRECTION
from dwarfscope.physics.tracks import log_gravity

_HYDROGEN_SHARE = 0.74  # by mass, of the H₂ and He that make up the rest of a table's gas


def _molecules(draws: Mapping[str, Array]) -> tuple[dict[str, Array], Array]:
    """Each gas's molecules, and the background's atoms of hydrogen, in one unit.

    ``log_vmr_h2o`` is a share of the molecules, and ``log_h2o`` a share of the mass.
    """
    prefix = VMR if any(name.startswith(VMR) for name in draws) else "log_"
    named = {n.removeprefix(prefix): v for n, v in draws.items() if n.startswith(prefix)}
    shares = {gas: 10**values for gas, values in named.items() if atoms_of(gas)}
    rest = np.maximum(1 - sum(shares.values()), 1e-6)
    if prefix == VMR:
        return shares, 2 * (1 - column.HELIUM) * rest
    moles = {gas: share / mass_of(gas) for gas, share in shares.items()}
    return moles, rest * _HYDROGEN_SHARE / 1.008


def _composition(draws: Mapping[str, Array], oxygen: float) -> tuple[Array, Array] | None:
    """C/O and [M/H], with oxygen's molecules multiplied by ``oxygen``."""
    (molecules, hydrogen), moles = _molecules(draws), dict[str, Array]()
    for gas, amount in molecules.items():
        factor = oxygen if "o" in atoms_of(gas) else 1
        for element, count in atoms_of(gas).items():
            moles[element] = moles.get(element, 0) + count * factor * amount
    if not {"c", "o"} <= set(moles):
        return None
    hydrogen = hydrogen + moles.pop("h", 0)
    solar = sum(10 ** (SOLAR_LOG_ABUNDANCE[element] - 12) for element in moles)
    return moles["c"] / moles["o"], np.log10(sum(moles.values()) / hydrogen / solar)


def composition(draws: Mapping[str, Array]) -> dict[str, Array]:
    """C/O and [M/H], as seen and with the silicates' oxygen restored; if there are abundances."""
    found = {}
    for suffix, oxygen in (("", 1.0), ("_corrected", OXYGEN_CORRECTION)):
        if both := _composition(draws, oxygen):
            found[f"co{suffix}"], found[f"mh{suffix}"] = both
    return found


def derive(draws: Mapping[str, Array]) -> dict[str, Array]:
    """Gravity from mass and radius, and the `composition`, where they are not already there."""
    found = {}
    if "mass_mjup" in draws and "radius_rjup" in draws:
        found["logg"] = log_gravity(draws["mass_mjup"], draws["radius_rjup"])
    return {name: own for name, own in (found | composition(draws)).items() if name not in draws}


def temperature_profile(draws: Mapping[str, Array]) -> xr.Dataset | None:
    """The band of T(P), from ``t_bottom`` and the fractions ``t_node_1``, … upward."""
    count = 0
    while f"t_node_{count + 1}" in draws:
        count += 1
    if "t_bottom" not in draws or count < 2:
        return None
    factors = [draws["t_bottom"], *(draws[f"t_node_{i + 1}"] for i in range(count))]
    nodes = np.cumprod([factor.ravel() for factor in factors], axis=0)[::-1].T
    pressure = np.geomspace(*column.PRESSURE_RANGE_BAR, 10 * count + 1)
    band = np.percentile(column.temperatures(nodes, pressure), [16, 50, 84], axis=0)
    variables = {
        name: ("pressure", row) for name, row in zip(("low", "median", "high"), band, strict=True)
    }
    return xr.Dataset(variables, coords={"pressure": pressure})
