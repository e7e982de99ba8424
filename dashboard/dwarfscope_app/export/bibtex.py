"""BibTeX for the data and methods that a fit used."""

import re
from functools import cache

import xarray as xr

from dwarfscope.classification import indices, relations
from dwarfscope.fitting import lookup
from dwarfscope.fitting.nodes import about
from dwarfscope.physics.tracks import BIBCODES
from dwarfscope.readers import simbad
from dwarfscope.readers.examples import examples
from dwarfscope.report.results import fit_nodes, fits_within, leaf, node, settings_of, spectra_of
from dwarfscope_assets import ROOT

_SPEX_LIBRARY = ("2014ASInC..11....7B", "2017ASInC..14....7B")
# For a spectrum that has no paper of its own, the one that made its object a standard.
_DEFINED_IN = {"LOOPER-NP": "2006ApJ...637.1067B", "BURGASSER-NP": "2011ApJ...743...50C"}
_CALIBRATION_SET = ("2023ApJ...959...63S", *_SPEX_LIBRARY)
_EXTINCTION = "2023ApJ...950...86G"
_CORRELATION = "2003MNRAS.342.1291Z"
_SIMBAD = ("2000A&AS..143....9W", "2019AJ....157...98G")


@cache
def _known() -> dict[str, str]:
    text = "\n".join(
        (ROOT / name).read_text(encoding="utf-8")
        for name in ("references.bib", "published/methods.bib")
    )
    return {found[1]: found[0] for found in re.finditer(r"(?ms)^@\w+\{([^,]+),.*?^\}", text)}


def _of_spectrum(bibcode: str) -> list[str]:
    """A bundled spectrum's paper, and the library that holds it."""
    return [_DEFINED_IN.get(bibcode, bibcode), *_SPEX_LIBRARY]


def _bibcodes(fit: xr.DataTree) -> list[str]:
    wanted, adopted = ["2025ApJ...988...31L"], about(leaf(fit, "adopted"))
    for facts in (about(result) for each in fits_within(fit) for result in fit_nodes(each)):
        wanted += [facts["bibcode"], *facts["references"]]
    for spectrum in spectra_of(fit):
        if "bibcode" in spectrum.attrs:
            wanted += _of_spectrum(spectrum.attrs["bibcode"])
    if "spectral_type" in fit:
        typed = about(node(fit, "spectral_type"))
        own = typed.get("bibcode") or examples()[f"{typed['type']} standard"].bibcode
        wanted += [*_of_spectrum(own), *indices.bibcodes(typed.get("indices", ()))]
    wanted += [BIBCODES[name] for name in adopted.get("tracks", ())]
    if "shape_by_type" in adopted.get("factors", ()):
        wanted.append(relations.BIBCODES.get(adopted.get("relation", "field"), ""))
    wanted += _CALIBRATION_SET
    if (settings := settings_of(fit)).extinction:
        wanted.append(_EXTINCTION)
    if settings.asks_velocity:
        wanted.append(_CORRELATION)
    if found := lookup.record(settings):
        wanted += _SIMBAD if found["catalogue"] == simbad.NAME else _SPEX_LIBRARY
        wanted += [value["source"] for value in found["values"].values() if value["used"]]
    return wanted


def references(*fits: xr.DataTree) -> str:
    """The entries for the spectra, catalogues, grids, methods, standards and tracks."""
    wanted = [bibcode for fit in fits for bibcode in _bibcodes(fit)]
    return "\n\n".join(_known()[key] for key in dict.fromkeys(wanted) if key in _known()) + "\n"
