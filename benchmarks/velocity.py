"""Velocities and rotations against the truth: ``python benchmarks/velocity.py`` (3 minutes)."""

import re
import time

import numpy as np
import pandas as pd
from common import fresh_home, reference_data
from samples import lined_model, observed_lines

import dwarfscope
from dwarfscope.readers.examples import examples
from dwarfscope.report.sentences import of_velocity

TRIALS = 40
G395H = "JWST-NIRSPEC-G395H"


def made_up(rng, astray):
    """Lines at a resolving power that is stated as 20,000, and is so within 10%."""
    truth = {"shift_kms": rng.uniform(-100, 100), "vsini_kms": rng.uniform(0, 80)}
    power, seed = 20_000 / rng.normal(1, 0.1), int(rng.integers(10_000))
    pixels = observed_lines(*truth.values(), power, astray=astray, seed=seed)
    return dwarfscope.make_spectrum(*pixels, resolving_power=20_000), lined_model(), truth


def on_a_grid(rng):
    truth = {"shift_kms": rng.uniform(-100, 100), "vsini_kms": rng.uniform(0, 300)}
    values = {"teff": rng.uniform(500, 1100), "logg": 5, "mh": 0, "logkzz": 5, **truth}
    seed = int(rng.integers(10_000))
    spectrum = dwarfscope.simulate("atmo2020pp", sampling=G395H, snr=20, seed=seed, **values)
    return spectrum, "atmo2020pp", truth


def trials(make):
    rng, rows = np.random.default_rng(0), []
    for _ in range(TRIALS):
        spectrum, model, truth = make(rng)
        fit = dwarfscope.fit(spectrum, grids=model, methods="mcmc", vsini=True)
        found = dwarfscope.summarize(fit)["velocity"]
        for name, true in truth.items():
            if "upper_limit" in (value := found[name]):
                rows.append({"of": "limit", "in 2σ": true < value["upper_limit"]})
            else:
                sigma = (value["high"] - value["low"]) / 2
                miss = abs(value["median"] - true) / sigma
                rows.append({"of": name, "σ": sigma, "in 1σ": miss < 1, "in 2σ": miss < 2})
    by_name = pd.DataFrame(rows).groupby("of")
    return by_name[["in 1σ", "in 2σ"]].sum().assign(of=by_name.size(), σ=by_name["σ"].median())


def standards():
    """Every default grid's velocity of each L and T standard, over its error. They are all slow."""
    misses = []
    for name in (name for name in examples() if re.fullmatch(r"[LT]\d standard", name)):
        fit = dwarfscope.fit(dwarfscope.example(name).spectrum(), methods="mcmc", shift=True)
        found = (
            entry["parameters"].get("shift_kms") for entry in dwarfscope.summarize(fit)["fits"]
        )
        misses += [abs(v["median"]) / ((v["high"] - v["low"]) / 2) for v in found if v]
    inside = [sum(miss < sigmas for miss in misses) for sigmas in (1, 2)]
    return "Prism standards: {} and {} of {} in 1σ and 2σ of zero".format(*inside, len(misses))


if __name__ == "__main__":
    with fresh_home("atmo2020pp"):
        start, file = time.perf_counter(), "0415-0935_NIRSpec_spectrum.dat"
        fit = dwarfscope.fit(reference_data() / "spectra" / file, grids="atmo2020pp", vsini=True)
        print(
            f"{time.perf_counter() - start:.1f} s:",
            of_velocity(dwarfscope.summarize(fit)["velocity"]),
        )
        print(standards())
        kinds = {
            "The right lines": lambda rng: made_up(rng, 0),
            "Lines astray by 3 km/s": lambda rng: made_up(rng, 3),
            "ATMO2020++ at G395H": on_a_grid,
        }
        for title, make in kinds.items():
            print(title, trials(make), sep="\n", flush=True)
