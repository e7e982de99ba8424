"""Regenerate docs/validation.md: ``python benchmarks/validate.py``. Needs the npe extra."""

import adopted as cross_validation
import kinds
import numpy as np
import pandas as pd
import population
import repeats
from common import ROOT, fresh_home, machine, markdown, reference_data
from threadpoolctl import threadpool_limits

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope._util.quantities import describe, symbol
from dwarfscope.checks import benchmarks as published
from dwarfscope.checks.coverage import calibrate, report
from dwarfscope.checks.evaluate import Trial, evaluate
from dwarfscope.checks.evaluate import report as evaluation_report
from dwarfscope.checks.report_card import sigmas
from dwarfscope.fitting.flux_scale import band_flux
from dwarfscope.photometry.filters import get_filter
from dwarfscope.readers.examples import benchmarks
from dwarfscope_assets import ROOT as ASSETS

TABLE_1 = benchmarks()
TRAINED = ROOT / ".cache" / "trained"  # nothing here is timed, so training is kept between runs
PAPER = {"range": (0.9, 2.39), "limits": published.PAPER_LIMITS}


def fit(name, **options):
    example = dwarfscope.example(name)
    return dwarfscope.fit(example.spectrum(), **example.options, **options)


def rms(values):
    return f"{np.sqrt(np.mean(np.square(values))):.0f} K"


def adopted(fits):
    rows, misses, ours, grids = [], [], [], []
    for name, result in fits.items():
        summary, known = dwarfscope.summarize(result), TABLE_1.loc[name]
        best = [entry for entry in summary["fits"] if entry["grid"] == summary["best_grid"]][-1]
        teff, own = summary["adopted"]["teff"], best["parameters"]["teff"]
        misses.append(teff["median"] - known["teff"])
        ours.append(sigmas(known["teff"], known["teff_err"], **teff))
        grids.append(sigmas(known["teff"], known["teff_err"], **own))
        rows.append(
            [
                *(name, f"{summary['spectral_type']} ({known['spectral_type']})"),
                f"{known['teff']} ± {known['teff_err']}",
                *(describe("teff", teff), f"{ours[-1]:.1f}"),
                *(best["title"], describe("teff", own), f"{grids[-1]:.1f}"),
            ]
        )
    headings = ["Object", "Type (published)", "Reference (K)", "Adopted (K)", "Miss (σ)"]
    return f"""## The eleven benchmarks

The default fit on the bundled grids, with each system's age. None of them is in the calibration sample. The adopted Teff misses by
**{rms(misses)} RMS**, and {sum(np.array(ours) < 2)} lie within 2σ, counting the reference's error. By the best grid's own MCMC,
**{sum(np.array(grids) < 2)} of 11** do.

{markdown([*headings, "Best grid", "Its Teff (K)", "Miss (σ)"], rows)}"""


def paper_recipe(grid, title):
    theirs = (
        published.published()
        .query("grid == @grid and parameter == 'teff'")
        .set_index(["name", "method"])
    )
    minima = (
        pd.read_csv(reference_data() / "reference" / "chi2-minima.csv")
        .query("grid == @grid")
        .set_index("name")
    )
    rows, near, ratios = [], {"mcmc": 0, "rfr": 0}, []
    for name in TABLE_1.index:
        ours = {
            e["method"]: e
            for e in dwarfscope.summarize(fit(name, grids=grid, recipe="paper", **PAPER))["fits"]
        }
        row = [name]
        for method in near:
            teff, paper = ours[method]["parameters"]["teff"], theirs.loc[name, method]
            close = abs(teff["median"] - paper["median"]) <= 100
            near[method] += close
            row += [
                describe("teff", teff) + ("" if close else " **miss**"),
                describe("teff", paper),
            ]
        ratios.append(ours["mcmc"]["chi2_reduced"] / minima["best_chi2_reduced"][name])
        rows.append(
            [
                *row,
                f"{ours['mcmc']['chi2_reduced']:.0f} "
                f"({theirs.loc[name, 'mcmc']['chi2_reduced']:.0f})",
            ]
        )
    least = (
        f" Its best χ² is at most {max(ratios) - 1:.1%} above the minima of an independent "
        "implementation."
        if np.isfinite(ratios).all()
        else ""
    )
    return f"""### {title}

Within 100 K of the paper: the chain for **{near["mcmc"]} of 11**, the forest for {near["rfr"]}.{least}

{markdown(["Object", "Our chain (K)", "Table 3", "Our forest (K)", "Table 4", "Reduced χ² (Table 3)"], rows)}"""


def three_methods():
    methods, rows, misses = ("rfr", "mcmc", "npe"), [], []
    for name, known in TABLE_1.iterrows():
        entries = dwarfscope.summarize(
            fit(name, grids="diamondback", methods=methods, range=(0.9, 2.39))
        )["fits"]
        misses.append([e["parameters"]["teff"]["median"] - known["teff"] for e in entries])
        outside = any(flag.startswith("outside") for flag in entries[-1]["flags"])
        rows.append(
            [
                name,
                known["teff"],
                *(describe("teff", e["parameters"]["teff"]) for e in entries),
                "yes" if outside else "",
            ]
        )
    rows.append(["RMS miss", "", *map(rms, np.transpose(misses)), ""])
    return f"""## RFR, MCMC and NPE on the benchmarks

Teff in K on Diamondback, default recipe, 0.9-2.39 µm. The last three are at or below the grid's end.

{markdown(["Object", "Reference", "RFR", "MCMC", "NPE", "Outside NPE's simulations"], rows)}"""


def coverage():
    runs = {
        "Default MCMC": ("mcmc", "default", 500),
        "Default forest": ("rfr", "default", 1000),
        "The paper's chain": ("mcmc", "paper", 100),
        "NPE": ("npe", "default", 1000),
    }
    names, rows = ("teff", "logg", "mh", "fsed", "radius_rjup"), []
    for title, (method, recipe, trials) in runs.items():
        found = report(finish(calibrate("diamondback", method, trials, Trial(recipe=recipe))))
        shares = found["coverage"]["0.68"]
        rows.append(
            [
                title,
                trials,
                *(f"{shares[n]:.0%}" if n in shares else "" for n in names),
                f"{found['median_width']['teff']:.0f}",
            ]
        )
    return f"""## Coverage on simulated spectra

How often the 68% interval holds the truth, from `dwarfscope calibrate diamondback`. The spectra carry the
grid's measured error, except for the paper's chain, and have S/N 50. NPE's come from its own simulator, with
S/N from 5 to 500 and b terms.

{markdown(["Method", "Spectra", *map(symbol, names), "Width in Teff (K)"], rows)}"""


def forests():
    limits = {"logg": (4.5, 5.5)}
    runs = {
        "Default, on held-out nodes": (None, Trial(limits=limits)),
        "Paper's, on held-out nodes": (None, Trial(recipe="paper", limits=limits)),
        "Paper's, on BT-Settl above 1.2 µm": ("btsettl", Trial(recipe="paper", range=(1.2, 2.39))),
    }
    names, rows = ("teff", "logg", "mh", "fsed"), []
    for title, (test, trial) in runs.items():
        r2 = evaluation_report(finish(evaluate("diamondback", test, trial)))["r2"]
        rows.append([title, *(f"{r2[name]:.3f}" if name in r2 else "" for name in names)])
    return f"""## Real versus predicted

R² of forests trained on Diamondback at S/N 50, from `dwarfscope evaluate`. The first two rows use
0.9-2.39 µm and log g ≥ 4.5.

{markdown(["Forest", *map(symbol, names)], rows)}"""


def colours(fits):
    index, rows, misses = pd.read_csv(ASSETS / "spectra" / "index.csv").set_index("file"), [], []
    for name, result in fits.items():
        known, bands = (
            index.loc[TABLE_1["spex_file"][name]],
            [get_filter("2MASS.J"), get_filter("2MASS.Ks")],
        )
        j, k = (
            -2.5 * np.log10(band_flux(dwarfscope.example(name).spectrum(), b)[0] / b.zero_point())
            for b in bands
        )
        model = [
            v["median"]
            for v in dwarfscope.synthetic_magnitudes(result, [b.name for b in bands]).values()
        ]
        listed, error = (
            known["j_2mass"] - known["ks_2mass"],
            np.hypot(known["j_2mass_e"], known["ks_2mass_e"]),
        )
        catalogue = f"{listed:.2f} (no error given)" if np.isfinite(listed) else ""
        if np.isfinite(error):
            catalogue = f"{listed:.2f} ± {error:.2f}"
            misses.append([j - k - listed, model[0] - model[1] - listed])
        rows.append(
            [
                name,
                catalogue,
                f"{TABLE_1['abs_j'][name] - TABLE_1['abs_k'][name]:.2f}",
                f"{j - k:.2f}",
                f"{model[0] - model[1]:.2f}",
            ]
        )
    spectrum, model = np.median(np.abs(misses), axis=0)
    return f"""## Synthetic 2MASS J − Ks

The catalogue values are those of the SpeX library's source table. Over the {len(misses)} with errors, the
median miss is {spectrum:.2f} mag for the spectra and {model:.2f} mag for the best models. Table 1 of the
paper takes some of its magnitudes from other surveys.

{markdown(["Object", "Catalogue", "Table 1, MJ − MK", "Spectrum", "Best model"], rows)}"""


threadpool_limits(1, "blas")
with fresh_home(cache=TRAINED):
    default_fits = {name: fit(name) for name in TABLE_1.index}
    sections = [
        adopted(default_fits),
        cross_validation.section(),
        kinds.section(),
        coverage(),
        forests(),
        three_methods(),
        colours(default_fits),
    ]
with fresh_home("sand", cache=TRAINED):
    sections.insert(0, population.posteriors())
    sections.insert(6, repeats.section())
    sections.append(
        "## The paper recipe beside Tables 3 and 4\n\nLueber & Burgasser (2025): 0.9-2.39 µm, log "
        "g ≥ 4.5. Elf Owl's file was not at hand."
    )
    sections += [paper_recipe("diamondback", "Diamondback"), paper_recipe("sand", "SAND")]
OPENING = f"""# Validation

`python benchmarks/validate.py` writes this page, but for its last section; it ran on {machine()}.

The reference values come from luminosity, age and evolutionary tracks: for the benchmarks from Sanghi et al. (2023), and for
the population [from their luminosities](methods.md#the-calibration-sample). Agreement with them is agreement with the field's
standard method, which is not the same as truth."""
# This section and those after it have their figures from other scripts, and are kept.
PAGE, RETRIEVALS = ROOT / "docs" / "validation.md", "## Free retrievals"
sections.append(RETRIEVALS + PAGE.read_text(encoding="utf-8").partition(RETRIEVALS)[2])
PAGE.write_text("\n\n".join([OPENING, *sections]), encoding="utf-8")
