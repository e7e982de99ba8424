"""Bring fits of earlier formats to the present one. No stored number changes."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope.calibration.sample import bundled_sample
from dwarfscope.fitting import nodes
from dwarfscope.fitting.flags import OF_THE_DATA
from dwarfscope.fitting.flux_scale import flux_scale
from dwarfscope.fitting.nodes import about, facts
from dwarfscope.fitting.prepare import parts_of
from dwarfscope.report import results

# The title and references of each method that format 1 could hold.
_METHODS_1 = {
    "rfr": ("RFR", ["lueber2023", "scikit-learn"]),
    "mcmc": ("MCMC", ["2013PASP..125..306F"]),
    "npe": ("NPE", ["npe-wise1738"]),
    "binary": ("Binary", []),
}


def _result_facts(result: xr.Dataset) -> dict[str, str]:
    """Format 1 kept a flag as ``code: sentence``, so the sentence is all of its values."""
    known = about(result)
    flags = [dict(zip(("code", "text"), f.split(": ", 1), strict=True)) for f in known["flags"]]
    title, references = _METHODS_1[known["method"]]
    return facts(**known | {"flags": flags, "method_title": title, "references": references})


def _from_1(fit: xr.DataTree) -> xr.DataTree:
    found = {node.path: node.to_dataset(inherit=False).copy() for node in fit.subtree}
    best = results.fit_nodes(fit, ranked=True)[0]
    observed = nodes.observed(found.pop("/observed"), about(best)["scales"])
    for path, dataset in found.items():
        if path.endswith("/prediction"):
            found[path] = nodes.prediction({str(n): v.values for n, v in dataset.items()}, observed)
        elif path.endswith(("/posterior", "/adopted")):
            nodes.with_labels(dataset)
        elif path.endswith("/losses"):
            dataset.coords["epoch"] = np.arange(1, dataset.sizes["epoch"] + 1)
        elif f"{path}/posterior" in found:
            dataset.attrs = _result_facts(dataset)
        elif not path.startswith("/input"):
            nodes.with_units(dataset)
    found["/"].attrs |= facts(**{"finished": True, "effects": []} | about(fit))
    found["/"].attrs["format_version"], found["/observed"] = 2, observed
    with suppress(InputError):  # the inputs are still there, if no longer drawn in grey
        settings = results.settings_of(fit)
        unmasked = replace(settings, range=None, exclude=())  # which set that format's flux scale
        parts = parts_of(flux_scale(results.spectra_of(fit), unmasked, bundled_sample()), settings)
        if (rest := nodes.unfitted(parts, observed)) is not None:
            found["/unfitted"] = rest
    return xr.DataTree.from_dict(found)


def _from_2(fit: xr.DataTree) -> xr.DataTree:
    """Format 2 had the data's flags only in each result, and drew ages that were no posterior."""
    flags = about(results.fit_nodes(fit, ranked=True)[0])["flags"]
    fit.attrs |= facts(**about(fit), flags=[flag for flag in flags if flag["code"] in OF_THE_DATA])
    fit.attrs["format_version"], how = 3, about(adopted := results.node(fit, "adopted"))
    factors = {
        "luminosity": ["brightness", *(["mass"] if how.get("dynamical_mass") else []), "age"],
        "type": ["shape_by_dwarfs" if "dwarfs" in how else "shape_by_type"],
        "grids": ["shape_by_grids"],
    }
    adopted.attrs |= facts(**how, factors=factors.get(how["basis"], []), unreported=["age_gyr"])
    return fit


def migrated(fit: xr.DataTree) -> xr.DataTree:
    """A fit of any format up to the present one, in the present one."""
    for step in (_from_1, _from_2)[fit.attrs["format_version"] - 1 :]:
        fit = step(fit)
    return fit
