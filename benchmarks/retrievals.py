"""Free retrievals against what is known: ``python benchmarks/retrievals.py [PART...]``.

``grids`` retrieves published models, which measures the starter set's error (15 minutes).
``objects`` retrieves WISE 0359-54 and 2MASS J0415-09 (10 minutes). ``paper`` retrieves the object
of Vasist et al. (2025) as simulated for its three instruments, and measures NPE's coverage
(15 minutes).
"""

import sys
import time

import numpy as np
import pandas as pd
import scipy
from common import fresh_home, reference_data
from threadpoolctl import threadpool_limits

import dwarfscope
from dwarfscope._util.constants import JUPITER_DILUTION
from dwarfscope._util.progress import finish
from dwarfscope._util.quantities import OFFSET, describe
from dwarfscope.checks.coverage import network_coverage, report
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.retrieval import retrieval_target
from dwarfscope.grids.schema import sampled_power
from dwarfscope.models.atmosphere import atmosphere
from dwarfscope.physics.chemistry import equilibrium
from dwarfscope.spectra.observation import Part
from dwarfscope.synthetic import points_of

WIDE, NARROW = "JWST-NIRSPEC-PRISM", "SPEX-PRISM"
BLUR = 0.4  # of a sampling's two-pixel resolving power: its files are smoothed over about five
CLEAR = {"mh": 0, "logkzz": 6, "cloud": "NC"}
# The errors in fitting/atmosphere.py were chosen on the first group, and are tested on the second.
MODELS = {
    "chosen on": [
        ("atmo2020pp", WIDE, {"teff": 450, "logg": 4.5, "mh": 0}),
        ("atmo2020pp", WIDE, {"teff": 800, "logg": 5.0, "mh": 0}),
        ("atmo2020pp", NARROW, {"teff": 700, "logg": 4.5, "mh": 0}),
        ("lacy2023", WIDE, {"teff": 400, "logg": 4.0, **CLEAR}),
        ("lacy2023", WIDE, {"teff": 600, "logg": 5.0, **CLEAR}),
        ("lacy2023", NARROW, {"teff": 500, "logg": 4.5, **CLEAR}),
    ],
    "tested on": [
        ("bobcat", "NIR", {"teff": 600, "logg": 4.5, "mh": 0, "co": 1}),
        ("saumon2012", WIDE, {"teff": 500, "logg": 5.0}),
        ("saumon2012", WIDE, {"teff": 750, "logg": 5.0}),
        ("saumon2012", WIDE, {"teff": 600, "logg": 4.5}),
        ("saumon2012", WIDE, {"teff": 900, "logg": 4.5}),
        ("bobcat", "NIR", {"teff": 900, "logg": 5.0, "mh": 0, "co": 1}),
    ],
}
# Vasist et al. (2025), Tables 2 and 3. They give no numbers for the profile: this one has its Teff.
WISE_1738 = {"logg": 4.43, "log_vmr_h2o": -2.86, "log_vmr_ch4": -2.72, "log_vmr_co": -4.49}
WISE_1738 |= {"log_vmr_co2": -6.87, "log_vmr_nh3": -4.2}
TEFF, RADIUS = 402.0, 1.14
# The ranges in µm, the resolving power, and an S/N at the peak, which the paper does not give.
INSTRUMENTS = {
    "WFC3": ([(1.07, 1.70)], 130, 30),
    "GNIRS": ([(0.993, 1.087), (1.191, 1.305), (1.589, 1.631), (1.985, 2.175)], 1000, 15),
    "MIRI": ([(4.9, 17.9)], 1000, 60),
}


def show(table):
    print(table.to_string(float_format="{:.2f}".format), end="\n\n", flush=True)


def retrieved(model, spectra, **options):
    """The case and the results of an atmosphere alone."""
    case = retrieval_target(spectra, dwarfscope.Settings(atmosphere=True, **options), model)
    return case, finish(Run(case).steps())


def misses(result, truth):
    """The median less the truth; and that in σ, without and with the opacities' error."""
    rows = {}
    for name, value in truth.items():
        wide = result.draws[name].ravel()
        bare = wide - np.ravel(result.draws.get(OFFSET + name, 0))
        sigma, bare_sigma = (np.diff(np.percentile(d, [16, 84]))[0] / 2 for d in (wide, bare))
        miss = np.median(bare) - value
        rows[name] = {"miss": miss, "bare σ": bare_sigma, "in σ": (np.median(wide) - value) / sigma}
    return pd.DataFrame(rows).T


def grids(model):
    solar = equilibrium(np.ones(1), np.full(1, 500.0))
    gases = {f"log_vmr_{gas}": solar[gas][0] for gas in ("h2o", "ch4")}
    for group, models in MODELS.items():
        found = {}
        for grid, sampling, values in models:
            spectrum = dwarfscope.simulate(grid, sampling=sampling, **values)
            wavelength = spectrum["wavelength"].values
            spectrum["resolving_power"].values = BLUR * sampled_power(wavelength)
            (result,) = retrieved(model, [spectrum])[1]
            truth = {name: values[name] for name in ("teff", "logg")} | gases
            name = f"{grid} {sampling} {values['teff']} K"
            found[name] = misses(result, truth)
            print(name, f"{result.seconds:.0f} s, converged: {result.converged}")
            show(found[name])
        by_name = pd.concat(found).groupby(level=1, sort=False)
        summary = by_name["miss"].agg(mean="mean", rms=lambda miss: np.sqrt(np.mean(miss**2)))
        for sigmas in (1, 2):
            summary[f"in {sigmas}σ"] = by_name["in σ"].agg(lambda z, n=sigmas: (z.abs() < n).sum())
        print(group)
        show(summary)


def objects(model):
    data = reference_data()
    runs = {
        "WISE 0359-54": ([data / "objects" / "WISE0359_Beiler_2023.txt"], "73.6+-2"),
        "2MASS J0415-09": (sorted((data / "spectra").glob("0415-0935_*.dat")), "175.2+-1.7"),
    }
    for name, (files, parallax) in runs.items():
        start = time.perf_counter()
        fit = dwarfscope.fit(files, parallax=parallax, atmosphere=True, separate=True)
        summary = dwarfscope.summarize(fit)
        print(name, f"{time.perf_counter() - start:.0f} s", summary["verdict"])
        columns = {}
        for entry in (
            e for e in summary["fits"] + summary["separate"] if e["grid"] == "atmosphere"
        ):
            values = entry["parameters"] | entry["nuisance"]
            cells = {
                n: describe(n, v) for n, v in values.items() if not n.startswith(("t_", OFFSET))
            }
            cells |= {key: f"{entry[key]:.2f}" for key in ("seconds", "ess_min", "rhat_max")}
            cells["flags"] = " ".join(flag["code"] for flag in entry["flag_values"])
            columns[entry.get("data", "joint")] = cells
        show(pd.DataFrame(columns))


def wise_1738(model, seed):
    """Spectra at 10 pc, and the truth."""

    def point(at_one_bar):
        return points_of(model, WISE_1738 | {"t_1bar": at_one_bar})

    truth = point(scipy.optimize.brentq(lambda t: model.teff(point(t))[0] - TEFF, 200, 1000))
    rng, spectra = np.random.default_rng(seed), []
    for name, (ranges, power, snr) in INSTRUMENTS.items():
        pixels = np.exp(np.concatenate([np.arange(*np.log(r), 0.5 / power) for r in ranges]))
        pixels = pixels[pixels > model.wavelength[0]]
        target = Part(name, pixels, pixels, pixels, np.full(len(pixels), power), True)
        flux = model.bind(target)(truth)[0][0] * RADIUS**2 * JUPITER_DILUTION
        per_nu = flux * pixels**2 if name == "MIRI" else flux
        error = per_nu.max() / snr * flux / per_nu
        noisy = flux + error * rng.normal(size=len(flux))
        described = {"resolving_power": power, "scale": "absolute", "name": name}
        spectra.append(dwarfscope.make_spectrum(pixels, noisy, error, **described))
    return spectra, WISE_1738 | {"teff": TEFF, "radius_rjup": RADIUS}


def paper(model):
    spectra, truth = wise_1738(model, 0)
    case, results = retrieved(model, spectra, methods="mcmc,npe")
    for result in results:
        print(result.method, f"{result.seconds:.0f} s", [flag["code"] for flag in result.flags])
        table = misses(result, truth)
        show(table.assign(**{"in bare σ": table["miss"] / table["bare σ"]}))
    numbers = report(finish(network_coverage(case.problem(case.models[0]), 1000)))
    show(pd.DataFrame(numbers["coverage"] | {"width": numbers["median_width"]}))


if __name__ == "__main__":
    parts = {"grids": grids, "objects": objects, "paper": paper}
    with fresh_home("bobcat", "saumon2012", opacities=True), threadpool_limits(1, "blas"):
        for part in sys.argv[1:] or parts:
            parts[part](finish(atmosphere()))
