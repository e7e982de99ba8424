"""BibTeX for the data and methods that a fit used."""

import re
from functools import cache

import xarray as xr

from dwarfscope.physics.tracks import BIBCODES, TITLES
from dwarfscope.results import fit_nodes, leaf, node, settings_of, spectra_of
from dwarfscope.spectra.examples import examples
from dwarfscope.tree import about
from dwarfscope_app.export.tables import tex
from dwarfscope_assets import ROOT

_SPLAT = {"2017ASInC..14....7B": "Burgasser et al. (2017)"}
_METHODS = {
    "rfr": {"lueber2023": "", "scikit-learn": ""},
    "mcmc": {"2013PASP..125..306F": ""},
    "npe": {"npe-wise1738": ""},
}
_TYPE_RELATION = {
    "2015ApJ...810..158F": "Filippazzo et al. (2015)",
    "2023ApJ...959...63S": "Sanghi et al. (2023)",
}
_EXTINCTION = {"2023ApJ...950...86G": "Gordon et al. (2023)"}


@cache
def _known() -> dict[str, str]:
    text = "\n".join(
        (ROOT / name).read_text(encoding="utf-8")
        for name in ("references.bib", "published/methods.bib")
    )
    return {found[1]: found[0] for found in re.finditer(r"(?ms)^@\w+\{([^,]+),.*?^\}", text)}


def _from_bibcode(bibcode: str, citation: str) -> str:
    """An entry from what a bibcode itself says: year, journal, volume and page."""
    authors = citation.partition(" (")[0].replace(" et al.", " and others").replace(" & ", " and ")
    parts = {
        "author": authors,
        "year": bibcode[:4],
        "journal": bibcode[4:9],
        "volume": bibcode[9:13],
        "pages": bibcode[13:18],
    }
    lines = [f"  {key} = {{{tex(value.strip('.'))}}},\n" for key, value in parts.items() if value]
    return f"@article{{{bibcode},\n{''.join(lines)}  adsurl = {{https://ui.adsabs.harvard.edu/abs/{bibcode}}},\n}}"


def references(fit: xr.DataTree) -> str:
    """The entries for the spectra, grids, methods, standards and tracks."""
    wanted, adopted = {"2025ApJ...988...31L": ""}, about(leaf(fit, "adopted"))
    for facts in map(about, fit_nodes(fit)):
        wanted |= {facts["bibcode"]: facts["citation"]} | _METHODS.get(facts["method"], {})
    for spectrum in spectra_of(fit):
        wanted |= {spectrum.attrs["bibcode"]: ""} | _SPLAT if "bibcode" in spectrum.attrs else {}
    if "spectral_type" in fit:
        wanted |= {
            examples()[f"{about(node(fit, 'spectral_type'))['type']} standard"].bibcode: ""
        } | _SPLAT
    wanted |= {
        BIBCODES[name]: TITLES[name]
        for name in adopted.get("tracks", ())
        if not wanted.get(BIBCODES[name])
    }
    wanted |= (_TYPE_RELATION if adopted["basis"] == "type" else {}) | (
        _EXTINCTION if settings_of(fit).extinction else {}
    )
    entries = [
        _known().get(key) or _from_bibcode(key, citation)
        for key, citation in wanted.items()
        if key in _known() or re.fullmatch(r"\d{4}[\w.&]{15}", key)
    ]
    return "\n\n".join(entries) + "\n"
