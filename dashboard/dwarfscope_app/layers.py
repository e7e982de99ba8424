"""The sets of draws that a corner plot overlays; shared by the page and the exports."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from dwarfscope.constants import Array
from dwarfscope.parameters import is_nuisance
from dwarfscope.results import draws_of, fit_nodes, leaf
from dwarfscope.tree import about
from dwarfscope_app.palette import OTHERS, method_colour
from dwarfscope_app.wording import METHODS

MAX_PARAMETERS = 7


@dataclass(frozen=True)
class Layer:
    """Draws by name, on (chain, draw)."""

    label: str
    colour: str
    draws: dict[str, Array]
    method: str = ""


def layers_of(fit: xr.DataTree, grid: str) -> list[Layer]:
    """A layer for each method that was run on a grid."""
    results = [
        (about(result)["method"], result)
        for result in fit_nodes(fit)
        if about(result)["grid"] == grid
    ]
    return [Layer(METHODS[m], method_colour(grid, m), draws_of(result), m) for m, result in results]


def separate_results(fit: xr.DataTree) -> list[tuple[str, str, xr.DataTree]]:
    """The name, colour and result of each instrument that was fitted alone."""
    parts = about(leaf(fit, "observed"))["parts"]
    alone = fit.children["separate"].children if "separate" in fit.children else {}
    return [
        (
            f"{parts[int(key.removeprefix('part_')) - 1]['name'][:28]} alone",
            OTHERS[i % len(OTHERS)],
            result,
        )
        for i, (key, result) in enumerate(alone.items())
    ]


def plottable(layers: Sequence[Layer], tied: Sequence[str] = ()) -> list[str]:
    """The parameters of the object that vary in some layer."""
    names = dict.fromkeys(
        name for layer in layers for name, values in layer.draws.items() if np.ptp(values) > 0
    )
    return [name for name in names if not is_nuisance(name) and name not in tied]


def span_of(layers: Sequence[Layer], name: str) -> tuple[float, float]:
    """An axis range that holds nearly all of every layer's draws."""
    ends = np.array(
        [np.percentile(la.draws[name], [0.5, 99.5]) for la in layers if name in la.draws]
        or [np.arange(2)]
    )
    low, high = ends.min(), ends.max()
    margin = 0.08 * (high - low) or 0.01 * abs(high) or 0.01
    return low - margin, high + margin
