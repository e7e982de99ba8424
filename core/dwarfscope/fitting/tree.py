"""A fit as an xarray DataTree. docs/api.md describes the layout."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.notes import Note
from dwarfscope._util.quantities import Quantity
from dwarfscope.classification import classify
from dwarfscope.classification.kinds import Identity
from dwarfscope.fitting import nodes
from dwarfscope.fitting.adoption import Adopted
from dwarfscope.fitting.nodes import facts, with_labels, with_units
from dwarfscope.fitting.prepare import Target
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.verdict import Verdict
from dwarfscope.methods.result import Result
from dwarfscope.readers.header import frame_of
from dwarfscope.spectra.observation import Observation

Nodes = dict[str, xr.Dataset]


def _posterior(result: Result) -> xr.Dataset:
    chains, length = next(iter(result.draws.values())).shape
    variables = {name: (("chain", "draw"), values) for name, values in result.draws.items()}
    draws = xr.Dataset(variables, coords={"chain": np.arange(chains), "draw": np.arange(length)})
    own = {p.name: Quantity(p.symbol, p.unit) for p in result.model.parameters.values()}
    return with_labels(draws, own)


def _result_nodes(
    path: str, result: Result, observed: xr.Dataset, data_flags: Sequence[Note], **more: float
) -> Nodes:
    model, (low, median, high) = result.model, result.band
    curves = {"low": low, "median": median, "high": high, "best": result.best.flux}
    curves["sigma"] = result.sigma
    measures = "method", "chi2_reduced", "misfit", "seconds", "ess_min", "rhat_max"
    known = facts(
        grid=model.name,
        **model.facts,
        **{key: getattr(result, key) for key in measures},
        n_points=len(median),
        degrees_of_freedom=result.best.freedom,
        best_parameters=result.best.parameters,
        converged=bool(result.converged),
        flags=[*result.flags, *data_flags],
        fixed=model.fixed,
        tied=[p.name for p in model.parameters.values() if p.role == "tied"],
        **result.about | more,
    )
    return {
        path: xr.Dataset(attrs=known),
        f"{path}/posterior": _posterior(result),
        f"{path}/prediction": nodes.prediction(curves, observed),
        **{f"{path}/{name}": with_units(make()) for name, make in result.extras.items()},
    }


def _type_node(identity: Identity) -> xr.Dataset:
    found = identity.as_field
    used = found.used if identity.standard == found.name else np.isfinite(found.flux)
    curves = {"flux": found.flux, "standard": identity.standard_flux, "used": used}
    indices = {
        name: {"value": value, "error": error, "score": identity.scores.get(name)}
        for name, (value, error) in identity.indices.items()
    }
    keys = "number", "misfit", "span", "gravity_class", "metallicity_class"
    own = {key: getattr(identity, key) for key in (*keys, "standard", "bibcode")}
    variables = {name: ("wavelength", curve) for name, curve in curves.items()}
    return xr.Dataset(
        variables | {"chi2_reduced": ("type", found.chi2)},
        coords={"wavelength": classify.WAVELENGTH, "type": classify.TYPES},
        attrs=facts(type=identity.name, indices=indices, **own),
    )


def _fitted(data: Observation) -> xr.Dataset:
    keys = "wavelength", "flux", "error", "source", "limit"
    parts = [
        {"name": p.name, "calibrated": p.calibrated, "bands": [band.name for band in p.bands]}
        for p in data.parts
    ]
    columns = {key: ("pixel", getattr(data, key)) for key in keys}
    return xr.Dataset(columns, attrs=facts(parts=parts, absolute=data.absolute))


def _root_and_adopted(settings: Settings, adopted: Adopted, **known: Any) -> Nodes:
    attrs = {
        "format_version": nodes.FORMAT_VERSION,
        "dwarfscope_version": version("dwarfscope"),
        "settings": settings.to_json(),
    }
    draws = xr.Dataset(
        {name: ("draw", values) for name, values in adopted.draws.items()},
        attrs=facts(notes=adopted.notes, **adopted.about),
    )
    return {"/": xr.Dataset(attrs=attrs | facts(**known)), "adopted": with_labels(draws)}


def adopted_alone(settings: Settings, adopted: Adopted) -> xr.DataTree:
    """The fit of an object that has no spectrum or photometry, and so no result of any grid."""
    empty: dict[str, Any] = {key: [] for key in ("fits", "ranking", "effects", "notes")}
    known = empty | {"flags": adopted.flags, "oddity": None, "binary": None, "finished": True}
    return xr.DataTree.from_dict(_root_and_adopted(settings, adopted, **known))


def build_tree(
    target: Target,
    results: Sequence[Result],
    verdict: Verdict,
    separate: Mapping[int, Result],
    *,
    finished: bool,
) -> xr.DataTree:
    """Everything that is needed to show, cite or repeat a fit."""

    def path(result: Result) -> str:
        return f"fits/{result.model.name}/{result.method}"

    order = [result.model.name for result in verdict.ranked]
    results = sorted(results, key=lambda result: order.index(result.model.name))
    found = _root_and_adopted(
        target.settings,
        verdict.adopted,
        fits=list(map(path, results)),
        ranking=list(map(path, verdict.ranked)),
        effects=[effect.parameter.name for effect in target.settings.effects],
        notes=target.notes,
        assumptions=target.assumptions,
        seats=target.selection.reasons,
        guessed_teff=target.selection.teff,
        fetch=target.selection.fetch,
        kind=verdict.kind,
        flags=verdict.flags,
        oddity=verdict.oddity,
        binary=verdict.binary,
        finished=finished,
        frames=[frame_of(spectrum) for spectrum in target.spectra if target.settings.asks_velocity],
    )
    scales = verdict.ranked[0].about["scales"]
    observed = nodes.observed(_fitted(target.observation), scales)

    def stored(path: str, result: Result, flags: Sequence[Note], **more: float) -> Nodes:
        if result.problem.observation is target.observation:
            return _result_nodes(path, result, observed, flags, **more)
        own = nodes.observed(_fitted(result.problem.observation), scales)
        return _result_nodes(path, result, own, flags, **more) | {f"{path}/observed": own}

    found["observed"] = observed
    found |= {f"input/spectrum_{i + 1}": spectrum for i, spectrum in enumerate(target.spectra)}
    if (rest := nodes.unfitted(target.data, observed, target.masked)) is not None:
        found["unfitted"] = rest
    if verdict.identity:
        found["spectral_type"] = with_units(_type_node(verdict.identity))
    for result in results:
        weighed = {"weight": verdict.weight(result), "log_evidence": result.evidence.log}
        weighed = {} if result.model.core.is_free_form else weighed
        found |= stored(path(result), result, verdict.flags, **weighed)
    for result in verdict.ranked if len(verdict.ranked) > 1 else ():
        if result.evidence.by_wavelength:
            found[f"{path(result)}/likelihood"] = with_units(result.evidence.by_wavelength())
    for index, result in separate.items():
        found |= stored(f"separate/part_{index + 1}", result, ())
    return xr.DataTree.from_dict(found)
