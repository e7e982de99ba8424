import numpy as np
import pandas as pd
import pytest

import dwarfscope
from dwarfscope import fit, simulate, summarize
from dwarfscope.physics import tracks
from dwarfscope.physics.derived import derive, temperature_profile
from dwarfscope.physics.tracks import TRACKS
from dwarfscope.readers.examples import benchmarks
from dwarfscope_assets import ROOT


@pytest.mark.parametrize("name", TRACKS)
def test_tracks_give_back_their_own_rows(name):
    rows = pd.read_csv(ROOT / "tracks" / f"{name}.csv.gz").query(
        "0.2 < age_gyr < 9 and 0.02 < mass_msun < 0.12 and log_lbol > -6"
    )
    mass, radius, _ = tracks.load_tracks(name).solve(
        rows["log_lbol"].to_numpy(), rows["age_gyr"].to_numpy(), np.random.default_rng(0)
    )
    assert (
        np.isfinite(mass).mean() > 0.8
    )  # a row at the very end of an isochrone may fall just off it
    assert np.nanmax(abs(radius / rows["radius_rjup"] - 1)) < 0.01
    assert np.nanmedian(abs(mass / 1047.57 / rows["mass_msun"] - 1)) < 0.005
    assert 0.75 < np.nanmedian(radius) < 1.2


def test_stars_come_from_the_tracks_that_reach_them_and_nothing_is_extrapolated():
    rng, age = np.random.default_rng(0), np.full(200, 5.0)
    mass, _, _, place = tracks.evolve(np.full(200, -2.8), age, "saumon2008", rng)
    assert {list(tracks.TITLES)[int(each)] for each in place} == {"baraffe2015"}
    assert np.median(mass) > 90
    assert np.isnan(tracks.evolve(np.full(200, 2.0), age, "saumon2008", rng)[0]).all()
    assert tracks.effective_temperature(np.zeros(1), np.array([9.7312])) == pytest.approx(
        5772, abs=1
    )


def test_the_luminosity_of_a_model_is_its_own():
    truth = {"teff": 1200, "logg": 5, "mh": 0, "fsed": 8, "radius_rjup": 1.0}
    summary = summarize(
        fit(
            simulate("diamondback", range=(0.9, 2.4), **truth),
            grids="diamondback",
            methods="mcmc",
            age=(0.9, 1.1),
        )
    )
    assert summary["adopted"]["log_lbol"]["median"] == pytest.approx(
        np.log10(0.01056 * (1200 / 5772) ** 4), abs=0.02
    )
    assert summary["adopted"]["teff"]["median"] == pytest.approx(1200, abs=40)


def test_errors_of_magnitude_parallax_and_age_are_carried():
    def widths(**changes):
        options = {
            "mag": "2MASS.J=14.82+-0.01",
            "parallax": (100, 0.1),
            "age": (1, 1.1),
            "grids": "diamondback",
            "methods": "rfr",
        }
        adopted = summarize(fit(dwarfscope.example("Gliese 584C").spectrum(), **options | changes))[
            "adopted"
        ]
        return {name: (value["high"] - value["low"]) / 2 for name, value in adopted.items()}

    # The shape alone leaves some width, and an uncertain brightness is weighed against that.
    base, by_shape = widths(), widths(parallax=None)["log_lbol"]
    for dex, changes in ((0.1, {"mag": "2MASS.J=14.82+-0.25"}), (0.087, {"parallax": (100, 10)})):
        expected = (1 / (base["log_lbol"] ** 2 + dex**2) + 1 / by_shape**2) ** -0.5
        assert widths(**changes)["log_lbol"] == pytest.approx(expected, rel=0.15)
    assert widths(age=(0.01, 3))["mass_mjup"] > 2 * base["mass_mjup"]


def test_a_luminosity_off_the_tracks_is_set_aside_or_gives_no_values():
    spectrum, quick = (
        dwarfscope.example("L5 standard").spectrum(),
        {"grids": "diamondback", "methods": "rfr"},
    )
    typed = summarize(fit(spectrum, abs_mag="2MASS.J=-2", **quick))
    assert [flag["code"] for flag in typed["flags"]] == ["overluminous"]
    assert typed["adopted"]["log_lbol"]["median"] == pytest.approx(-4.2, abs=0.2)
    narrow = summarize(fit(photometry="2MASS.Ks=-2+-0.05", parallax=(100, 1), methods="mcmc"))
    assert (narrow["adopted"], narrow["adopted_from"]["withheld_code"]) == ({}, "off_tracks")


def test_adopted_temperatures_of_the_benchmarks():
    misses, sigmas = [], []
    for name, row in benchmarks().iterrows():
        example = dwarfscope.example(name)
        teff = summarize(fit(example.spectrum(), **example.options))["adopted"]["teff"]
        misses.append(teff["median"] - row["teff"])
        sigmas.append(
            np.hypot(teff["low" if misses[-1] > 0 else "high"] - teff["median"], row["teff_err"])
        )
    assert np.sqrt(np.mean(np.square(misses))) < 75
    assert np.sum(np.abs(misses) < 2 * np.array(sigmas)) >= 9


def test_what_follows_from_a_free_retrieval():
    hydrogen = 0.74 / 1.008  # moles per gram, so that these abundances are the Sun's
    draws = {
        "log_h2o": np.log10([hydrogen * 10 ** (8.69 - 12) * 18.015]),
        "log_ch4": np.log10([hydrogen * 10 ** (8.43 - 12) * 16.043]),
    }
    found = derive(draws | {"mass_mjup": np.ones(1), "radius_rjup": np.ones(1)})
    assert (found["logg"][0], found["co"][0], found["mh"][0]) == pytest.approx(
        (3.394, 0.55, 0), abs=0.005
    )
    assert found["co_corrected"] == pytest.approx(found["co"] / 1.3)
    assert found["mh_corrected"] == pytest.approx(0.077, abs=0.005)
    assert derive({"teff": np.ones(3), "log_lbol": np.ones(3)}) == {}


def test_the_temperature_profile_runs_upward_from_the_bottom():
    profile = temperature_profile(
        {"t_bottom": np.array([3000.0]), **{f"t_node_{i}": np.array([0.8]) for i in range(1, 10)}}
    )["median"]
    assert profile.sel(pressure=[1e3, 1e2, 1e-6], method="nearest").values == pytest.approx(
        [3000, 2400, 3000 * 0.8**9]
    )
