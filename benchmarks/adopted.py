"""The adopted values against real dwarfs, cross-validated: ``python benchmarks/adopted.py``.

It takes about two minutes, prints each figure beside its target, and fails if one is missed.
`validate.py` puts the same table in docs/validation.md.
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from common import fresh_home, markdown, reference_data, spex_library
from population import distance_of, gathered, library, population, unseen
from threadpoolctl import threadpool_limits

import dwarfscope
import tune
from dwarfscope._util.progress import finish
from dwarfscope._util.quantities import estimate
from dwarfscope.calibration.sample import YOUNG_GYR, bundled_sample
from dwarfscope.checks.report_card import sigmas
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import prepare
from dwarfscope.fitting.verdict import judge
from dwarfscope.readers.examples import benchmarks
from dwarfscope.triage.quick import Quick
from known_kinds import type_number

FOLDS, FEWEST_BANDS = 5, 6
LOW_GRAVITY = ("INT-G", "VL-G", "beta", "gamma")
GROUPS = "AB Doradus|Beta Pic|Argus|Columba|TW Hydrae"
ENDS = ("low", "median", "high")
ANY = (-np.inf, np.inf)


@cache
def sample_for(fold):
    """The calibration sample, with constants that were refitted without one fold's dwarfs."""
    sample = bundled_sample()
    kept = ~sample.table["file"].isin(population()["file"][fold::FOLDS]).to_numpy()
    rest = replace(
        sample, table=sample.table[kept], flux=sample.flux[kept], error=sample.error[kept]
    )
    return replace(sample, tuned=tune.refit(rest).tuned)


@cache
def catalogue():
    return pd.read_csv(reference_data() / "wide" / "photometry.csv")


def adopted(spectra, sample=None, **options):
    """An object's kind, flags and adopted values, as one row."""
    target = prepare(spectra, dwarfscope.Settings(methods=(Quick(),), **options), sample=sample)
    verdict = judge(target, finish(Run(target).steps()))
    values = {name: estimate(draws) for name, draws in verdict.adopted.draws.items()}
    row = {f"{name}_{end}": value[end] for name, value in values.items() for end in ENDS}
    return row | {"kind": verdict.kind, "flags": " ".join(flag["code"] for flag in verdict.flags)}


def of_fold(fold):
    rows = []
    for row, known in population()[fold::FOLDS].iterrows():
        spectra, far = [dwarfscope.read_spectrum(spex_library() / known["file"])], distance_of(row)
        given = {"J": {"mag": far["mag"]}, "parallax": far, "H band": {"range": (1.45, 1.8)}}
        with unseen(known["file"]):
            for name, options in given.items():
                rows.append(
                    {**known, "given": name, **adopted(spectra, sample_for(fold), **options)}
                )
    return rows


def of_other(file):
    """A library spectrum of a source that is not in the population, with its J if that is known."""
    known = library().loc[file]
    mag = (
        {"mag": f"2MASS.J={known['J_2MASS']}+-{known['J_2MASS_E']}"}
        if known["J_2MASS_E"] > 0
        else {}
    )
    with unseen(file):
        row = adopted([dwarfscope.read_spectrum(spex_library() / file)], **mag)
    return [row | {"file": file}]


def others():
    """The library's M7-T8 sources outside the population that are young or have a parallax."""
    known = library()[~library()["SOURCE_KEY"].isin(library()["SOURCE_KEY"][population()["file"]])]
    known = known[(known["SPEX_TYPE"].map(type_number) >= 7) & (known["MEDIAN_SNR"] > 20)]
    known = known.sort_values("MEDIAN_SNR").drop_duplicates("SOURCE_KEY", keep="last")
    is_young = known["GRAVITY_CLASS_OPTICAL"].isin(LOW_GRAVITY) | known["CLUSTER"].str.fullmatch(
        GROUPS
    )
    is_plain = known[["BINARY", "SBINARY", "METALLICITY_CLASS"]].isna().all(axis=1)
    has_parallax = (
        is_plain & (known["PARALLAX"] > 10 * known["PARALLAX_E"]) & (known["J_2MASS_E"] > 0)
    )
    known = known.assign(is_young=is_young, has_parallax=has_parallax)[is_young | has_parallax]
    table = known.join(gathered(of_other, known.index).set_index("file"))
    return table.rename(columns={"PARALLAX": "parallax_mas", "PARALLAX_E": "parallax_err_mas"})


def off(table, name, error=None):
    """Each row's miss in units of its error, with the reference's own ``error`` if one is named."""
    ends = (table[f"{name}_{end}"] for end in ENDS)
    return sigmas(table[name], table[error] if error else 0, *ends)


def miss(table, name):
    return (table[f"{name}_median"] - table[name]).abs()


def distances(title, table, is_target):
    table = table.dropna(subset="distance_pc_median").assign(
        distance_pc=1000 / table["parallax_mas"]
    )
    table["error"] = table["distance_pc"] * table["parallax_err_mas"] / table["parallax_mas"]
    away, limits = off(table, "distance_pc", "error"), [(0, 9), (60, 78), (90, 100)]
    share = 100 * (miss(table, "distance_pc") / table["distance_pc"]).median()
    found = {
        "median miss": share,
        "in 1σ": 100 * (away < 1).mean(),
        "in 2σ": 100 * (away < 2).mean(),
    }
    for (what, value), target in zip(found.items(), limits, strict=True):
        yield f"{title} ({len(table)}): distance, {what} (%)", value, target if is_target else ANY


def on_the_population():
    table = gathered(of_fold, range(FOLDS), chunksize=1)
    near, far, narrow = (table[table["given"] == name] for name in ("J", "parallax", "H band"))
    yield "No parallax: Teff, median miss (K)", miss(near, "teff").median(), (0, 60)
    yield "No parallax: Teff in 1σ (%)", 100 * (off(near, "teff") < 1).mean(), (60, 78)
    yield "1.45-1.80 µm alone: Teff, median miss (K)", miss(narrow, "teff").median(), ANY
    yield "1.45-1.80 µm alone: Teff in 1σ (%)", 100 * (off(narrow, "teff") < 1).mean(), ANY
    yield from distances("Spectrum and J", near, is_target=True)
    yield "With a parallax: log L, median miss (dex)", miss(far, "log_lbol").median(), (0, 0.018)
    is_flagged = far["flags"].str.contains("luminous|conflict")
    yield "With a parallax: flagged for a conflict (%)", 100 * is_flagged.mean(), ANY
    low, old = far[far["gravity_ir"].isin(LOW_GRAVITY)], far[far["age_max_gyr"] > YOUNG_GYR]
    yield "Old, with a parallax: Teff, median miss (K)", miss(old, "teff").median(), ANY
    title = f"Low gravity, with a parallax ({len(low)})"
    yield f"{title}: Teff, median miss (K)", miss(low, "teff").median(), (0, 110)
    yield f"{title}: Teff in 1σ (%)", 100 * (off(low, "teff", "teff_err") < 1).mean(), ANY
    yield f"{title}: classed as young (%)", 100 * (low["kind"] == "young").mean(), ANY
    warm = old[old["type_number"] < 18]
    yield "Old M6-L7: classed as young (%)", 100 * (warm["kind"] == "young").mean(), ANY


def on_other_dwarfs():
    table = others()
    young = table[table["is_young"]]
    title = f"Other young sources ({len(young)}): classed as young (%)"
    yield title, 100 * (young["kind"] == "young").mean(), ANY
    yield from distances("Other sources", table[table["has_parallax"]], is_target=False)


def on_the_benchmarks():
    examples = map(dwarfscope.example, benchmarks().index)
    teff = [adopted([each.spectrum()], **each.options)["teff_median"] for each in examples]
    rms = np.sqrt(np.mean((teff - benchmarks()["teff"]) ** 2))
    yield "Eleven benchmarks, with their ages: Teff, RMS miss (K)", rms, (0, 60)


def on_dynamical_masses():
    table, away = pd.read_csv(reference_data() / "reference" / "dynamical-masses.csv"), []
    for row in table.itertuples():
        found = dwarfscope.summarize(dwarfscope.fit(log_lbol=(row.log_lbol, row.log_lbol_err)))
        away.append(sigmas(row.mass_mjup, row.mass_err_mjup, **found["adopted"]["mass_mjup"]))
    title = f"Dynamical masses from log L alone ({len(table)})"
    yield f"{title}: in 1σ (%)", 100 * np.mean(np.less(away, 1)), (60, 100)
    yield f"{title}: beyond 2σ", np.sum(np.greater(away, 2)), (0, 1)


def with_one_band_wrong(row):
    """A dwarf's catalogue photometry as it is, and with one band off by two magnitudes."""
    known, rng = catalogue().loc[row], np.random.default_rng(row)
    bands = [
        name for name in known.dropna().index if "." in name and f"{name}_err" in known.dropna()
    ]
    if len(bands) < FEWEST_BANDS:
        return []
    wrong, rows = rng.choice(bands), []
    for shift in (0, rng.choice([-2, 2])):
        photometry = [
            dwarfscope.Photometry(name, known[name] + shift * (name == wrong), known[f"{name}_err"])
            for name in bands
        ]
        parallax = known["parallax_mas"], known["parallax_err_mas"]
        rows.append(adopted([], photometry=photometry, parallax=parallax))
    sound, spoiled = rows
    moved = abs(spoiled.get("log_lbol_median", np.nan) - sound.get("log_lbol_median", np.nan))
    sigma = (sound.get("log_lbol_high", np.nan) - sound.get("log_lbol_low", np.nan)) / 2
    return [{"sound": sound["flags"], "spoiled": spoiled["flags"], "moved": moved / sigma}]


def of_two_spectra(files):
    spectra = [dwarfscope.read_spectrum(spex_library() / file) for file in files]
    try:
        return [{"is_flagged": bool(prepare(spectra, dwarfscope.Settings()).conflicts)}]
    except dwarfscope.InputError:  # the library holds some spectra twice
        return []


def on_conflicts():
    table = gathered(with_one_band_wrong, catalogue().index[1::2])
    title = f"Photometry and a parallax ({len(table)})"
    sound, spoiled = (table[name].str.contains("band_conflict") for name in ("sound", "spoiled"))
    yield f"{title}: a band is flagged (%)", 100 * sound.mean(), ANY
    yield "The same with one band 2 mag off: a band is flagged (%)", 100 * spoiled.mean(), ANY
    yield "The same: log L moves by under 1σ (%)", 100 * (table["moved"] < 1).mean(), ANY
    known = library().assign(number=library()["SPEX_TYPE"].map(type_number))
    known = known.query("number >= 7 and MEDIAN_SNR > 20 and SOURCE_KEY % 2 == 1")
    twice = [list(files[:2]) for files in known.groupby("SOURCE_KEY").groups.values()]
    by_type = known.groupby(known["number"].round()).groups
    unlike = [
        pair for n in by_type for pair in zip(by_type[n][:8], by_type.get(n + 5, []), strict=False)
    ]
    pairs = {"one source": [p for p in twice if len(p) == 2], "dwarfs five subtypes apart": unlike}
    for title, files in pairs.items():
        flagged = gathered(of_two_spectra, files)["is_flagged"]
        yield f"Two spectra of {title} ({len(flagged)}): flagged (%)", 100 * flagged.mean(), ANY


def figures():
    """Each figure's title, its value, and the range of its target."""
    checks = on_the_population, on_other_dwarfs, on_the_benchmarks, on_dynamical_masses
    return [figure for check in (*checks, on_conflicts) for figure in check()]


def table_of(found):
    rows = [
        [title, f"{value:.3g}", "" if target == ANY else "{:g} to {:g}".format(*target)]
        for title, value, target in found
    ]
    return markdown(["Data and figure", "Measured", "Target"], rows)


def section():
    return f"""## Adopted values, cross-validated

`python benchmarks/adopted.py` prints this table. The population is split into {FOLDS} folds.
Each dwarf is left out of the calibration sample and the reference spectra, and the [tuned
constants](methods.md#tuned-constants) are refitted without its fold. The form of the model, the
share of pairs and the limits for conflicts were chosen with the whole population in view. The
"other sources" are the SpeX library's outside the population, and no constant was fitted to
them.

"In 1σ" counts our error alone, except for distances, masses and the low-gravity dwarfs, where it
includes the reference's. log L is with the J magnitude and the parallax that the reference also
used, so their errors do not show in its miss. The reference ages of the low-gravity dwarfs
follow from their published class.

{table_of(figures())}

The benchmarks miss their target. Most of that is GJ 1048B, whose J magnitude gives less light
than its reference Teff needs, and G 196-3B, whose very low gravity favours the young end of its
age and so a larger radius than the reference's."""


if __name__ == "__main__":
    threadpool_limits(1, "blas")
    with fresh_home():
        print(table_of(results := figures()))
    sys.exit(", ".join(t for t, value, (low, high) in results if not low <= value <= high) or 0)
