"""The free atmosphere beside the grids. It has its own pixels, so it is a fit within the fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError, OutOfReach
from dwarfscope._util.gases import VMR, formula
from dwarfscope._util.progress import Steps
from dwarfscope._util.quantities import ATMOSPHERE
from dwarfscope.fitting.atmosphere import WARMEST_K
from dwarfscope.fitting.nodes import about, facts
from dwarfscope.fitting.prepare import Case, calibrated_parts, prepare
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.verdict import Verdict
from dwarfscope.methods.base import Method
from dwarfscope.models.atmosphere import Atmosphere, atmosphere
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.matching import covered

_T0 = 20.0
_USUAL_GASES = ("nh3", "co", "co2", "na", "k")  # that T and Y dwarfs show, besides H₂O and CH₄
_OF_THE_OBJECT = ("input", "adopted", "spectral_type")  # nodes that the outer fit has
_FOR_WHOM = "It is for cloud-free T and Y dwarfs"


def _grids_settings(settings: Settings) -> Settings:
    """NPE is asked of the atmosphere alone: each grid would train for minutes more."""
    methods = tuple(method for method in settings.methods if method != "npe") or Settings().methods
    return replace(settings, methods=methods, atmosphere=False, cloud=False)


def _methods(settings: Settings) -> tuple[str | Method, ...]:
    return tuple(each for each in settings.methods if each not in ("rfr", "naive"))


def _check_gases(settings: Settings, model: Atmosphere) -> None:
    for name in (*settings.bounds, *settings.priors):
        if name.startswith(VMR) and name not in model.names:
            raise InputError(
                f"The installed opacities lack {formula(name.removeprefix(VMR))}. Import its table "
                f"with dwarfscope opacities import. They have: {', '.join(model.opacities.gases)}."
            )


def retrieval_case(
    spectra: Sequence[xr.Dataset],
    settings: Settings,
    model: Atmosphere,
    grids: Sequence[ForwardModel] = (),
) -> Case:
    """The object on the atmosphere's own pixels, with notes on what the opacities lack."""
    low, high = span = model.wavelength[0], model.wavelength[-1]
    if not any(covered(part, span) for part in calibrated_parts(spectra, settings)[0]):
        raise InputError(
            f"The installed opacities cover {low:.2f}-{high:.1f} µm, and too few of the data lie "
            "there for an atmosphere."
        )
    own = replace(settings, grids=(model,), methods=_methods(settings), binary=False)
    case = prepare(spectra, own, beside=grids)
    if lacking := [formula(gas) for gas in _USUAL_GASES if gas not in model.opacities.gases]:
        effect = " Potassium shapes a T dwarf's spectrum below 1.3 µm." if "K" in lacking else ""
        case.notes.append(f"The opacities lack {', '.join(lacking)}.{effect}")
    theirs = {name for grid in grids for name in grid.parameters} - set(model.names)
    if ignored := [name for name in sorted(theirs) if settings.mentions(name)]:
        case.notes.append(f"What was set for {', '.join(ignored)} holds for the grids alone.")
    return case


def both_cases(
    spectra: Sequence[xr.Dataset], settings: Settings
) -> Steps[tuple[Case | None, Case]]:
    """The object for the grids, unless no default one reaches its data; and for the atmosphere."""
    model = yield from atmosphere(cloud=settings.cloud)
    _check_gases(settings, model)
    try:
        grids = prepare(spectra, _grids_settings(settings), beside=[model])
    except OutOfReach as error:
        alone = retrieval_case(spectra, settings, model)
        alone.notes.append(f"No grid was fitted. {error}")
        return None, alone
    return grids, retrieval_case(spectra, settings, model, grids.models)


def objection(verdict: Verdict) -> str:
    """Why no atmosphere is retrieved for an object, by what the grids found; empty if one is."""
    identity, teff = verdict.identity, verdict.adopted.draws.get("teff", np.zeros(1))
    cause = ""
    if verdict.adopted.about.get("withheld_code") == "f_nu":
        return "No atmosphere was retrieved, because the unit of the flux is in doubt."
    if verdict.kind in ("no_signal", "not_a_dwarf"):
        cause = "the data hold no signal" if verdict.kind == "no_signal" else "this is no dwarf"
    elif identity and identity.number < _T0:
        cause = f"this object's type is {identity.name}"
    elif not identity and np.median(teff) > WARMEST_K:
        cause = f"this object is near {np.median(teff):.0f} K"
    return cause and f"No atmosphere was retrieved. {_FOR_WHOM}, and {cause}."


def restated(fit: xr.DataTree, settings: Settings, **more: Any) -> xr.DataTree:
    """A fit under the settings that the user gave, with some more facts."""
    fit.attrs |= {"settings": settings.to_json(), **facts(**about(fit) | more)}
    return fit


def with_atmosphere(fit: xr.DataTree, retrieved: xr.DataTree) -> xr.DataTree:
    """The grids' fit, holding the atmosphere's."""
    for name in set(_OF_THE_OBJECT) & set(retrieved.children):
        del retrieved[name]
    fit[ATMOSPHERE] = retrieved
    return fit
