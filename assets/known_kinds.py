"""The spectra of known kind in ``references/``, from the SpeX library. `build.py` calls this."""

import re
import zipfile

import numpy as np
import pandas as pd

from dwarfscope.classification import classify
from dwarfscope.readers.read import read_spectrum
from dwarfscope.spectra.schema import usable

LIBRARY = "splat/resources/Spectra/Public/SPEX-PRISM/"
STANDARDS = {"DWARF": "FLD-G", "INTG": "INT-G", "VLG": "VL-G"}
STANDARDS |= {"DSD": "d/sd", "SD": "sd", "ESD": "esd"}
OTHERS = {"GIANT": "giant", "CARBON": "giant", "GALAXY": "galaxy", "WD": "white dwarf"}
LEAST_SNR = 30


def type_number(text: object) -> float:
    """The first type in a text as a number: 0 is M0, and 10 is L0."""
    found = re.search(r"([MLTY])(\d(?:\.\d)?)", str(text))
    return 10 * "MLTY".index(found[1]) + float(found[2]) if found else np.nan


def _standards(splat: zipfile.ZipFile) -> pd.DataFrame:
    source, rows = splat.read("splat/initialize.py").decode(), []
    for stem, family in STANDARDS.items():
        listed = source.split(f"STDS_{stem}_SPEX_KEYS = ")[1].split("}")[0]
        for name, key in re.findall(r"(?m)^\s*'([^']+)': (\d+)", listed):
            name = name.replace(".0", "").replace("gamma", "γ").replace("beta", "β")
            rows.append((int(key), family, name, type_number(name)))
    return pd.DataFrame(rows, columns=["DATA_KEY", "family", "name", "number"])


def _others(known: pd.DataFrame) -> pd.DataFrame:
    has_dwarfs_type = known["LIT_TYPE"].fillna("").str.fullmatch(r"M[\d.]+V?")
    family = known["OBJECT_TYPE"].map(OTHERS).mask(has_dwarfs_type)
    # A subdwarf's bands are weak, and the standards alone would leave it too like a galaxy.
    is_good = (known["QUALITY_FLAG"] == "OK") & (known["MEDIAN_SNR"] >= LEAST_SNR)
    family = family.mask(known["METALLICITY_CLASS"].notna() & is_good, "subdwarf")
    return known.assign(family=family).dropna(subset="family").drop_duplicates("SOURCE_KEY")


def reference_spectra(
    splat: zipfile.ZipFile, known: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray]:
    """The standards first, and then the rest; ``known`` lists the library's published spectra."""
    standards = _standards(splat).merge(known, on="DATA_KEY")
    others = _others(known[~known["SOURCE_KEY"].isin(standards["SOURCE_KEY"])])
    table, spectra, whole = pd.concat([standards, others.sort_values("family")]), [], []
    for file in table["DATA_FILE"]:
        flux = classify.binned(*usable(read_spectrum(splat.read(f"{LIBRARY}{file}.gz")))[:3])[0]
        good = np.isfinite(flux)
        whole.append(good.mean() > 0.9)
        filled = np.interp(classify.WAVELENGTH, classify.WAVELENGTH[good], flux[good])
        spectra.append(filled / filled.mean())
    renamed = {"NAME": "object", "SOURCE_KEY": "source", "DATA_FILE": "file", "BIBCODE": "bibcode"}
    table = table[["family", "name", "number", *renamed]].rename(columns=renamed)
    return table[whole], np.array(spectra, np.float16)[whole]
