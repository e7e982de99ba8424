"""The section of docs/validation.md on kinds of object. `validate.py` runs it."""

import numpy as np
import pandas as pd
from common import markdown, reference_data
from objects import fitted, published_sigmas
from population import gathered, judged, library

import dwarfscope
from known_kinds import type_number


def one(file):
    try:
        found = judged(file, methods="rfr")
    except dwarfscope.InputError:
        return [{"file": file, "kind": None, "is_adopted": False}]
    return [{"file": file, "kind": found["kind"], "is_adopted": "teff" in found["adopted"]}]


def spex():
    known = library()[library()["SOURCE_KEY"] % 2 == 1]
    table = known.join(gathered(one, known.index).set_index("file"))
    types = table[["OPT_TYPE", "NIR_TYPE", "LIT_TYPE"]]
    as_subdwarf = types.map(lambda text: type_number(text) if "sd" in str(text) else np.nan)
    number, what = table["SPEX_TYPE"].map(type_number), table["OBJECT_TYPE"]
    is_ordinary = (what == "VLM") & table["METALLICITY_CLASS"].isna()
    groups = {
        "Galaxies, quasars and white dwarfs": what.isin(["GALAXY", "QSO", "WD"]),
        "Giants": what == "GIANT",
        "Subdwarfs later than M6": ~is_ordinary & (as_subdwarf.max(axis=1) > 6),
        "Ordinary L and T dwarfs": is_ordinary & (number >= 10),
        "Ordinary M6-M9 dwarfs": is_ordinary & number.between(6, 9.9),
        "Ordinary M0-M5 dwarfs": is_ordinary & (number < 6),
    }
    rows = []
    for title, own in groups.items():
        shares = ~table["is_adopted"][own], table["kind"][own] == "subdwarf"
        rows.append([title, own.sum(), *(f"{share.mean():.1%}" for share in shares)])
    return markdown(["As the library lists them", "Spectra", "No Teff", "Called a subdwarf"], rows)


def objects():
    rows = []
    for _, row in pd.read_csv(reference_data() / "objects" / "objects.csv").iterrows():
        found = fitted(reference_data(), row)
        classes = (found[key] for key in ("kind", "spectral_type", "gravity_class"))
        teff, how = found["adopted"].get("teff"), found["adopted_from"]
        ours = f"{teff['median']:.0f}" if teff else f"`{how['withheld_code']}`"
        sigmas = published_sigmas(found, row)
        theirs = "" if pd.isna(row["teff"]) else f"{row['teff']:.0f}"
        rows.append([row["name"], " ".join(filter(None, classes)), ours, theirs])
        rows[-1] += [
            f"{sigmas[n]:.1f}" if n in sigmas else "" for n in ("teff", "log_lbol", "mass_mjup")
        ]
    headings = ["Object", "Called", "Teff (K), or why not", "Published"]
    return markdown([*headings, "Miss in Teff (σ)", "In log L", "In mass"], rows)


def section():
    return f"""## Kinds of object

No object is compared with a [reference spectrum](kinds.md) of itself. The thresholds for
subdwarfs and for what is no dwarf were chosen on the library's even-numbered sources. The
subdwarfs' threshold was chosen twice: the first found 66% of the odd ones.

The SpeX library's odd-numbered sources, with no distance. Its labels are not all right: some of its
galaxies have a dwarf's spectrum, and some of its dwarfs are reddened stars.

{spex()}

Objects of every kind, on the bundled grids with no age. Most of the published values were not
checked against their papers, and these objects were in view while the method was made.

{objects()}"""
