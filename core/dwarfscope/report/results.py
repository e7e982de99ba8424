"""Read a fit's nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope._util.quantities import ATMOSPHERE, Quantity
from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.settings import Settings
from dwarfscope.readers import header
from dwarfscope.report.sentences import of_note


def node(fit: xr.DataTree, path: str) -> xr.DataTree:
    """A node of a fit by its path."""
    found = fit[path]
    assert isinstance(found, xr.DataTree)
    return found


def leaf(fit: xr.DataTree, path: str) -> xr.Dataset:
    """The data of a node, such as ``observed`` or a result's ``posterior``."""
    return node(fit, path).dataset


def fit_nodes(fit: xr.DataTree, *, ranked: bool = False) -> list[xr.DataTree]:
    """Every result, best grid first; or, if ``ranked``, only each grid's most thorough one."""
    return [node(fit, path) for path in about(fit)["ranking" if ranked else "fits"]]


def settings_of(fit: xr.DataTree) -> Settings:
    """The settings that a fit was made with."""
    return Settings.from_json(fit.attrs["settings"])


def settings_for_grids(fit: xr.DataTree) -> Settings:
    """The settings that fit the same grids again, without any atmosphere or its parameters."""
    settings, every = replace(settings_of(fit), grids=grids_of(fit)), fit_nodes(fit)
    if not settings.atmosphere:
        return settings
    known = {*labels_of(*every), *(name for result in every for name in about(result)["fixed"])}
    kept: dict[str, Any] = {
        key: {name: value for name, value in getattr(settings, key).items() if name in known}
        for key in ("limits", "fixed", "priors")
    }
    return replace(settings, atmosphere=False, cloud=False, **kept)


def is_finished(fit: xr.DataTree) -> bool:
    """Whether every method has run; a fit's progress carries ones of which that is not so."""
    return bool(about(fit)["finished"])


def check_finished(fit: xr.DataTree) -> None:
    """Refuse the interim fit of a progress state, which would pass for a whole one."""
    if not is_finished(fit):
        raise InputError("This fit is unfinished. Let it run to its end, then save it.")


def withheld(fit: xr.DataTree) -> str:
    """Why no value is adopted; empty if some are."""
    return of_note(about(leaf(fit, "adopted")).get("withheld", ""), "withheld")


def has_signal(how: Mapping[str, Any]) -> bool:
    """Whether the grids' results mean anything, by what a summary calls ``adopted_from``."""
    return how.get("withheld_code") != "no_signal"


def voided(fit: xr.DataTree) -> str:
    """Why not even the grids' results mean anything, or there are none; else empty."""
    if "observed" not in fit.children:
        return of_note({"code": "no_data"})
    return "" if has_signal(about(leaf(fit, "adopted"))) else withheld(fit)


def spectra_of(fit: xr.DataTree) -> list[xr.Dataset]:
    """The spectra as they were read."""
    count = len(fit["input"].children) if "input" in fit.children else 0
    return [node(fit, f"input/spectrum_{i + 1}").to_dataset() for i in range(count)]


def separate_nodes(fit: xr.DataTree) -> list[tuple[str, xr.DataTree]]:
    """The name and the result of each data set that was fitted alone."""
    if "separate" not in fit.children:
        return []
    parts, alone = about(leaf(fit, "observed"))["parts"], fit.children["separate"].children
    return [(parts[int(key.removeprefix("part_")) - 1]["name"], alone[key]) for key in alone]


def is_retrieved(facts: Mapping[str, Any]) -> bool:
    """Whether a result is of the free atmosphere, by its facts."""
    return "opacities" in facts


def grids_of(fit: xr.DataTree) -> tuple[str, ...]:
    """The grids that were fitted, best first."""
    ranked = map(about, fit_nodes(fit, ranked=True))
    return tuple(facts["grid"] for facts in ranked if not is_retrieved(facts))


def no_atmosphere(fit: xr.DataTree) -> str:
    """Why an atmosphere that was asked for was not retrieved; otherwise empty."""
    return of_note(about(fit).get("no_atmosphere", ""))


def atmosphere_of(fit: xr.DataTree) -> xr.DataTree | None:
    """The fit that holds the retrieved atmosphere: one within this, or this if it has no grid."""
    own = fit.children.get(ATMOSPHERE, fit)
    return own if any(is_retrieved(about(first)) for first in fit_nodes(own)[:1]) else None


def retrieved_in(fit: xr.DataTree) -> xr.DataTree:
    """`atmosphere_of`, for what cannot do without one."""
    if (own := atmosphere_of(fit)) is None:
        raise InputError(no_atmosphere(fit) or "This fit has no atmosphere. Fit again, with one.")
    return own


def fits_within(fit: xr.DataTree) -> list[xr.DataTree]:
    """A fit, and its atmosphere's own if it holds one."""
    return [fit, fit.children[ATMOSPHERE]] if ATMOSPHERE in fit.children else [fit]


def fit_of(result: xr.DataTree) -> xr.DataTree:
    """The fit on whose pixels a result lies."""
    return next(parent for parent in result.parents if "observed" in parent.children)


def observed_of(result: xr.DataTree) -> xr.Dataset:
    """The data as a result was fitted to them: the fit's, unless its model is sharper."""
    return leaf(result if "observed" in result.children else fit_of(result), "observed")


def name_of(fit: xr.DataTree, otherwise: str = "") -> str:
    """The object's name: as it was given, or from a header, or ``otherwise``, or its files'."""
    spectra = spectra_of(fit.root)  # an atmosphere's own fit does not repeat them
    known = [settings_of(fit).name, *map(header.name_of, spectra), otherwise]
    files = " + ".join(spectrum.attrs["name"] for spectrum in spectra)
    return next(
        filter(None, known), files or ("photometry" if settings_of(fit).photometry else "object")
    )


def labels_of(*results: xr.DataTree) -> dict[str, Quantity]:
    """The symbol and unit of each parameter that some results have draws of."""
    return {
        str(name): Quantity(variable.attrs["long_name"], variable.attrs.get("units", ""))
        for result in results
        for name, variable in leaf(result, "posterior").variables.items()
        if "long_name" in variable.attrs
    }


def draws_of(result: xr.DataTree) -> dict[str, np.ndarray]:
    """A result's numeric draws of the object's parameters on (chain, draw), by name."""
    return {
        str(name): variable.values
        for name, variable in leaf(result, "posterior").variables.items()
        if variable.dtype.kind == "f" and variable.attrs.get("role") == "object"
    }
