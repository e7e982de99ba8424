"""Which grids fit an object: those that the user chose, and defaults that suit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError, OutOfReach
from dwarfscope._util.notes import Note, Notes
from dwarfscope.classification.kinds import T9, Identity
from dwarfscope.fitting import guess
from dwarfscope.fitting.guess import Guess
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.spelling import AUTOMATIC
from dwarfscope.grids import choose
from dwarfscope.grids.choose import Coverage, Reach, best_sampling, span_of, teffs_of
from dwarfscope.grids.library import (
    DEFAULT_GRIDS,
    IMPORTED,
    Library,
    checked,
    cloud_free_grids,
    families,
)
from dwarfscope.grids.subset import Subset
from dwarfscope.spectra.observation import Part

_ASTRAY = 1.2  # times the Teff of a type later than T9: warmer models match it only by chance
_OF_ANY_GRID = {"teff", "logg", "mh"}
_ENOUGH_TO_GUESS = 0.7  # of the farthest reach: the widest samplings lack the coldest models


@dataclass
class GridSelection:
    """The grids within the limits, each at its best sampling; and what is to be said of them."""

    subsets: list[Subset] = field(default_factory=list)
    teff: float = np.nan  # the first guess
    reasons: dict[str, Note] = field(default_factory=dict)  # for each default that was selected
    fetch: dict[str, str] = field(default_factory=dict)  # the sampling that would reach further
    notes: Notes = field(default_factory=list)


def candidates(library: Library) -> list[str]:
    """The grids that can be selected by default: the usual three or their stand-ins first.

    Of the rest, a damaged one is passed over; so is an imported one, which may be of anything.
    """
    present, rest = library.names(), library.snapshot()
    usual = [[name for name in names if name in present] for names in DEFAULT_GRIDS]
    first = [name for place in (0, 1) for names in usual for name in names[place : place + 1]]
    published = [
        name
        for name in rest.names()
        if any(grid.attrs["sampling"] != IMPORTED for grid in rest.samplings(name))
    ]
    return list(dict.fromkeys([*first, *published]))


class _Selector:
    def __init__(self, parts: Sequence[Part], settings: Settings, library: Library) -> None:
        self.parts, self.settings, self.library = parts, settings, library
        spectra = [part.wavelength for part in parts if not part.bands]
        self.data = Coverage(spectra, [band for part in parts for band in part.bands])
        asked = [each for each in settings.grids if isinstance(each, str)]
        self.asked = asked if settings.grids else [AUTOMATIC] * len(DEFAULT_GRIDS)
        self.chosen = [name for name in self.asked if name != AUTOMATIC]
        self.options = {name: library.samplings(name) for name in self.chosen}
        self.others: list[str] = []
        if AUTOMATIC in self.asked:
            self.others = [name for name in candidates(library) if name not in self.chosen]
            at_hand = library.snapshot()
            self.options |= {name: at_hand.samplings(name) for name in self.others}
        self.short: list[str] = []  # of the first three: those that a wider sampling would admit
        self.selection = GridSelection()

    def reach(self, grid: xr.Dataset) -> Reach:
        return self.data.reach(span_of(grid))

    def first_guess(self, identity: Identity | None) -> Guess:
        is_reddened = self.settings.extinction or self.settings.mentions("av")
        if self.settings.recipe == "paper" or is_reddened:
            return Guess()
        if identity and identity.impostor:
            if identity.kind != "subdwarf":
                return Guess()
            identity = None  # a cold subdwarf is like no standard, but may be like a model
        if identity and (identity.number <= T9 or identity.is_y):
            return guess.by_type(identity)
        grids = [grid for own in self.options.values() for grid in own]
        farthest = max(map(self.reach, grids))
        enough = Reach(farthest.parts, _ENOUGH_TO_GUESS * farthest.width)
        grids = [checked(grid) for grid in grids if self.reach(grid).is_as_far_as(enough)]
        found = guess.by_models(self.parts, grids if farthest.parts else [])
        if identity and not found.teff < _ASTRAY * guess.by_type(identity).teff:
            return guess.by_type(identity)
        return found

    def _objection(self, grid: xr.Dataset, first: Guess) -> Note | None:
        """Why a grid cannot hold the object; None if it can, or the user has named its parameters.

        The three grids of Lueber & Burgasser (2025) need only come within the guess's error, and
        are tried on L dwarfs even without clouds, as they were there.
        """
        name, own = grid.attrs["name"], set(grid.attrs["parameters"].split()) - _OF_ANY_GRID
        if any(name in names for names in DEFAULT_GRIDS) and any(map(self.settings.mentions, own)):
            return None
        is_published = any(name == names[0] for names in DEFAULT_GRIDS)
        (low, high), factor = teffs_of(grid), np.exp(first.error)
        is_near = is_published and low / factor <= first.teff <= high * factor
        if not (is_near or choose.holds((low, high), first.teff)):
            return Note("grid_left_out", teffs=(low, high))
        if first.is_cloudy and name in cloud_free_grids() and not is_published:
            return Note("grid_left_out", cloud_free=True)
        return None

    def _subset(self, grid: xr.Dataset) -> Subset:
        return self.library.subset(grid, self.settings.bounds, self.settings.categories)

    def _refusal(self, grid: xr.Dataset) -> InputError | None:
        try:
            self._subset(grid)
        except InputError as error:
            return error
        return None

    def defaults(self, first: Guess) -> list[str]:
        """The grids that the user left to be chosen."""
        grids = {n: best_sampling(self.options[n], self.data, first.teff) for n in self.options}
        reaching = [name for name in self.others if self.reach(grids[name]).parts]
        objections = {name: self._objection(grids[name], first) for name in reaching}
        suited = [name for name in reaching if not objections[name]] or reaching
        if not suited and not self.chosen:
            advice = choose.alternatives(self.data, self.library)
            raise OutOfReach(f"The default grids do not reach {self.data}. {advice}")
        # A default need reach no further than the grids that the user chose.
        needed = max((self.reach(grids[name]) for name in suited), default=Reach(0, 0.0))
        needed = min([needed, *(self.reach(grids[name]) for name in self.chosen)])
        selected, refusals = list[str](), []
        for name in self.others:
            if len(selected) == self.asked.count(AUTOMATIC):
                break
            why = None if name in suited else objections.get(name, Note("grid_left_out"))
            if not why and not self.reach(grids[name]).is_as_far_as(needed):
                why = Note("grid_left_out", span=span_of(grids[name]))
                if name in self.others[: len(DEFAULT_GRIDS)]:
                    self.short.append(name)
            if not why and (refusal := self._refusal(checked(grids[name]))):
                refusals.append(refusal)
                why = Note("grid_left_out", limited=True)
            if not why:
                selected.append(name)
            elif name in self.others[: len(DEFAULT_GRIDS)]:
                self.selection.notes.append(Note(**why, title=grids[name].attrs["title"]))
        if refusals and not selected and not self.chosen:
            raise refusals[0]
        self.selection.reasons = {name: _reason(grids[name], self.library) for name in selected}
        return selected

    def fill(self, names: Sequence[str], teff: float) -> None:
        """Select some grids, each at its best sampling over the wavelengths that all reach."""
        grids = [best_sampling(self.options[name], self.data, teff) for name in names]
        for grid in (grid for grid in grids if not self.reach(grid).parts):
            low, high = span_of(grid)
            raise InputError(
                f"{grid.attrs['title']} covers {low:.2f}-{high:.2f} µm and the data {self.data}. "
                + choose.alternatives(self.data, self.library)
            )
        shared = choose.shared_span(grids)
        grids = [best_sampling(self.options[name], self.data, teff, shared) for name in names]
        self.selection.subsets = list(map(self._subset, grids))
        self.selection.notes += [
            Note(
                "side_branches",
                count=each.left_out,
                title=each.title,
                total=each.left_out + len(each.space.rows),
            )
            for each in self.selection.subsets
            if each.left_out
        ]
        self._offer(names, teff, self.data.reach(shared))

    def _fetchable(self, names: Sequence[str], teff: float) -> dict[str, str]:
        found = {name: choose.worth_fetching(name, self.data, teff, self.library) for name in names}
        return {name: sampling for name, sampling in found.items() if sampling}

    def _offer(self, names: Sequence[str], teff: float, fitted: Reach) -> None:
        """Say how much of the data is out of reach, and what could be fetched for it."""
        whole, said = self.data.reach(choose.ANYWHERE), Notes()
        if fitted.is_as_far_as(whole):
            names = []
        elif fitted.width < choose.NEARLY_AS_MUCH * whole.width:
            said.append(Note("out_of_reach", share=1 - fitted.width / whole.width))
        else:
            said.append(Note("out_of_reach", count=whole.parts - fitted.parts, total=whole.parts))
        fetch = self.selection.fetch = self._fetchable([*names, *self.short], teff)
        if fetch:
            commands = "; ".join(choose.fetch_command(*pair) for pair in fetch.items())
            said.append(Note("wider_samplings", commands=commands))
        elif self._fetchable(names, np.nan):
            said.append(Note("wider_samplings"))
        if said:
            self.selection.notes.append(Note("together", notes=said))


def _reason(grid: xr.Dataset, library: Library) -> Note:
    """Why a default grid was selected."""
    spans = Note(
        "grid_spans", span=span_of(grid), teffs="teff" in grid.variables and teffs_of(grid)
    )
    reason = Note("grid_selected", title=grid.attrs["title"], spans=spans)
    for usual, *stand_ins in DEFAULT_GRIDS:
        if grid.attrs["name"] == usual:
            reason["published"] = True
        elif grid.attrs["name"] in stand_ins and usual not in library.names():
            reason["stands_in_for"] = families()[usual]["title"]
    return reason


def select_grids(
    parts: Sequence[Part], identity: Identity | None, settings: Settings, library: Library
) -> GridSelection:
    """The installed grids that the settings ask for, by name or by default."""
    selector = _Selector(parts, settings, library)
    if not selector.asked:
        return selector.selection
    first = selector.first_guess(identity)
    selector.selection.teff = first.teff
    first = first.within(settings.bounds.get("teff"))
    defaults = iter(selector.defaults(first) if AUTOMATIC in selector.asked else [])
    names = [next(defaults, "") if name == AUTOMATIC else name for name in selector.asked]
    selector.fill(list(filter(None, names)), first.teff)
    return selector.selection
