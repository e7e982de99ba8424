"""What to say when the data are sharper than every selected model."""

from collections.abc import Sequence

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope.fitting.selection import GridSelection
from dwarfscope.grids.choose import (
    ANYWHERE,
    SAMPLING_SPANS,
    Coverage,
    fetch_command,
    holds,
    span_of,
    teffs_of,
)
from dwarfscope.grids.library import Library, registry
from dwarfscope.grids.schema import sampled_power
from dwarfscope.spectra.observation import Part

_SHARPER = 2.0  # times a resolving power
_ON_OFFER = {"JWST-NIRSPEC-G395H": 1200.0, "EUCLID": 450.0}  # resolving powers, sharpest first


def _power(part: Part, wavelength: Array, power: Array) -> float:
    """The usual resolving power of a sampling, where it has some of a spectrum; else zero."""
    inside = power[(wavelength >= part.wavelength[0]) & (wavelength <= part.wavelength[-1])]
    return float(np.median(inside)) if len(inside) else 0.0


def _remedy(part: Part, selected: float, selection: GridSelection, library: Library) -> Note:
    at_hand, data = library.snapshot(), Coverage([part.wavelength], [])
    for name in at_hand.names():
        for grid in at_hand.samplings(name):
            own = grid.variables["wavelength"].values, grid.variables["resolving_power"].values
            if _power(part, *own) > _SHARPER * selected:
                return Note("sharper_grid", grid=name, span=span_of(grid))
    suited_first = sorted(
        selection.subsets, key=lambda s: not holds(teffs_of(s.grid), selection.teff)
    )
    for sampling, power in _ON_OFFER.items():
        reach = data.reach(span := SAMPLING_SPANS[sampling])
        rows = (row for each in suited_first for row in registry().get(each.name, []))
        names = [row.grid for row in rows if row.sampling == sampling]
        if names and reach.parts and power > _SHARPER * selected:
            if is_whole := reach.is_as_far_as(data.reach(ANYWHERE)):
                selection.fetch = {names[0]: sampling} | selection.fetch
            command = fetch_command(names[0], sampling)
            return Note(
                "sharper_sampling", power=power, span=not is_whole and span, command=command
            )
    return Note("no_sharper_sampling")


def advise(parts: Sequence[Part], selection: GridSelection, library: Library) -> None:
    """Add a note to a selection whose grids are all far blurrier than the sharpest spectrum."""
    losses = []
    for part in (part for part in parts if not part.bands and selection.subsets):
        own = np.median(np.where(part.power > 0, part.power, sampled_power(part.wavelength)))
        selected = max(_power(part, each.wavelength, each.power) for each in selection.subsets)
        if 0 < _SHARPER * selected < own:
            losses.append((own, selected, part))
    if losses:
        own, selected, part = max(losses, key=lambda loss: loss[0])
        remedy = _remedy(part, selected, selection, library)
        selection.notes.append(
            Note("blurred", spectrum=part.name, grids=selected, data=own, remedy=remedy)
        )
