"""Which posteriors share a corner plot: a fit's grids, its instruments, or a grid's methods."""

from dataclasses import dataclass

import holoviews as hv
import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.quantities import Quantity, quantity
from dwarfscope.fitting.nodes import about
from dwarfscope.report.folding import shown_nodes
from dwarfscope.report.results import (
    draws_of,
    fit_nodes,
    fits_within,
    labels_of,
    leaf,
    separate_nodes,
)
from dwarfscope_app.plots.palette import ACCENT, INSTRUMENTS, grid_colour, method_colour
from dwarfscope_app.plots.posterior import MAX_PARAMETERS, Layer, corner_of, varying
from dwarfscope_app.plots.style import ink

ADOPTED = "adopted posterior"  # no grid's name has a space
GRIDS, ALONE, IN_ATMOSPHERE = "all grids", "instruments alone", "atmosphere by instrument"
_OF_THE_ADOPTED = {name: quantity(name) for name in ("teff", "log_lbol", "mass_mjup")}
_OF_THE_ADOPTED |= {"log_age": Quantity("log age", "Gyr"), "distance_pc": quantity("distance_pc")}


@dataclass(frozen=True)
class Overlay:
    """Some results, each with its layer; and the ``adopted`` posterior, to lie over them."""

    key: str  # one of those, or a grid's name
    title: str
    results: list[xr.DataTree]
    layers: list[Layer]
    adopted: Layer | None = None

    @property
    def shown(self) -> list[Layer]:
        """Every layer, from the bottom up."""
        return [*self.layers, *filter(None, [self.adopted])]

    @property
    def names(self) -> list[str]:
        """The parameters that get a row and a column. Grids show those that they share."""
        if not self.results:
            return varying(self.shown)
        names = varying(self.layers, about(self.results[0])["tied"])
        shared = [n for n in names if sum(n in layer.draws for layer in self.layers) > 1]
        names = shared if self.key == GRIDS and shared else names
        return names[:MAX_PARAMETERS] or list(self.layers[0].draws)[:1]

    @property
    def labels(self) -> dict[str, Quantity]:
        """What the parameters are called."""
        return labels_of(*self.results) or _OF_THE_ADOPTED

    def corner(self) -> hv.Overlay:
        """Its corner plot."""
        return corner_of(self.names, self.shown, self.labels)


def _layer(label: str, colour: str, result: xr.DataTree, *, is_rough: bool = False) -> Layer:
    return Layer(label, colour, draws_of(result), is_rough, about(result).get("upper_limits", {}))


def layer_of(result: xr.DataTree) -> Layer:
    """A result's draws, named and coloured by its method."""
    facts = about(result)
    colour = method_colour(facts["grid"], facts["method"])
    return _layer(facts["method_title"], colour, result, is_rough=facts["method"] == "rfr")


def alone(fit: xr.DataTree) -> list[tuple[str, str, xr.DataTree]]:
    """The label, colour and result of each instrument that was fitted alone."""
    return [
        (f"{i + 1}. {clipped(name, 20)} alone", INSTRUMENTS[i % len(INSTRUMENTS)], result)
        for i, (name, result) in enumerate(separate_nodes(fit))
    ]


def _adopted(fit: xr.DataTree) -> Layer | None:
    """The layer of the adopted values; None if there are none, or they are no posterior."""
    if "adopted" not in fit.children or "probabilities" not in about(leaf(fit, "adopted")):
        return None
    return Layer("Adopted", ink(), {str(n): v.values for n, v in leaf(fit, "adopted").items()})


def overlays(fit: xr.DataTree, *, unfolded: bool = False) -> list[Overlay]:
    """Every overlay that a fit has: any atmosphere's, the grids', and the adopted values' own.

    That of all grids leaves out those that are folded away, unless they are to be ``unfolded``.
    """
    found = [overlay for each in fits_within(fit)[::-1] for overlay in _overlays(each, unfolded)]
    if adopted := _adopted(fit):
        draws = {**adopted.draws, "log_age": np.log10(adopted.draws["age_gyr"])}
        layer = Layer("Adopted", ACCENT, {n: draws[n] for n in _OF_THE_ADOPTED if n in draws})
        found.append(Overlay(ADOPTED, "The adopted posterior", [], [], layer))
    return found


def _overlays(fit: xr.DataTree, unfolded: bool) -> list[Overlay]:
    found, ranked, adopted = [], fit_nodes(fit, ranked=True), _adopted(fit)
    grids = {about(result)["grid"]: about(result)["title"] for result in ranked}
    if parts := alone(fit):
        grid = about(parts[0][2])["grid"]
        joint = ranked[list(grids).index(grid)]
        parts.append(("Joint", ink(), joint))
        layers = [_layer(text, colour, result) for text, colour, result in parts]
        title = f"Each instrument, on {grids[grid] if fit.is_root else 'the atmosphere'}"
        found.append(
            Overlay(
                ALONE if fit.is_root else IN_ATMOSPHERE,
                title,
                [result for _, _, result in parts],
                layers,
            )
        )
    if len(ranked) > 1:
        shown = shown_nodes(fit, ranked=True, unfolded=unfolded)
        layers = [_layer(about(r)["title"], grid_colour(about(r)["grid"]), r) for r in shown]
        found.append(Overlay(GRIDS, "All grids", shown, layers, adopted))
    for grid, title in grids.items():
        own = [result for result in fit_nodes(fit) if about(result)["grid"] == grid]
        found.append(Overlay(grid, f"{title}, by method", own, list(map(layer_of, own)), adopted))
    return found


def corner(fit: xr.DataTree, grid: str | None = None) -> hv.Overlay:
    """The corner plot of one grid, by default the best, with every method overlaid.

    The adopted posterior lies over it. ``all grids`` overlays each grid's most thorough posterior,
    and ``instruments alone`` those of a fit with ``separate``. ``adopted posterior`` is that one
    alone, with mass, age and distance. A fit with an atmosphere has ``atmosphere`` and
    ``atmosphere by instrument`` too.
    """
    known = {overlay.key: overlay for overlay in overlays(fit)}
    grid = grid or next((about(best)["grid"] for best in fit_nodes(fit, ranked=True)), ADOPTED)
    if grid not in known:
        raise InputError(f"The fit has no result for {grid}. Choose from: {', '.join(known)}.")
    return known[grid].corner()
