"""The adopted values of real dwarfs: options reach them, and conflicts are named and resisted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import CASES

import dwarfscope
from dwarfscope import InputError, Settings, summarize
from dwarfscope._util.progress import finish
from dwarfscope.checks.report_card import sigmas
from dwarfscope.classification.classify import TYPES, classify
from dwarfscope.spectra.schema import usable
from dwarfscope.triage.output import read_rows
from dwarfscope.triage.run import triage
from dwarfscope_app import export

L1, L2, L8 = (CASES / f"{name}_clean.csv" for name in ("L1", "L2", "L8"))
OF_L2, OF_L8 = {"abs_mag": "2MASS.J=12.84+-0.05"}, {"abs_mag": "2MASS.J=14.82+-0.02"}
BANDS = {"2MASS.J": 16.06, "2MASS.H": 14.93, "2MASS.Ks": 14.35, "WISE.W1": 13.49, "WISE.W2": 12.97}


def found(spectra=(), **options):
    return summarize(dwarfscope.fit(spectra, **{"methods": "rfr"} | options))


def medians(summary):
    return {name: value["median"] for name, value in summary["adopted"].items()}


def flags(summary):
    return {flag["code"]: flag for flag in summary["flags"]}


def test_a_fixed_gravity_is_the_adopted_one():
    adopted = found(L8, fixed={"logg": 4}, **OF_L8)["adopted"]
    assert set(adopted["logg"].values()) == {4}
    assert adopted["mass_mjup"]["high"] < 10
    assert adopted["age_gyr"]["high"] < 0.1


def test_a_limit_holds_and_its_conflict_with_the_shape_is_named():
    summary = found(L8, limits={"teff": (1600, 1800)})
    assert 1600 < summary["adopted"]["teff"]["low"] < summary["adopted"]["teff"]["high"] < 1800
    assert flags(summary)["conflict"]["parameter"] == "shape"


def test_the_age_and_the_tracks_count_without_a_distance():
    usual, young = found(L8), found(L8, age="young", tracks="bobcat")
    assert medians(young)["mass_mjup"] < 20 < 50 < medians(usual)["mass_mjup"]
    assert medians(young)["teff"] < medians(usual)["teff"] - 80
    assert next(iter(young["adopted_from"]["tracks"])) == "bobcat"
    assert {"mass_mjup", "age_gyr"} <= set(usual["adopted_from"]["mostly_prior"])
    assert "are mostly the prior's" in usual["verdict"]
    assert young["adopted_from"]["mostly_prior"] == []


def test_a_fixed_metallicity_chooses_the_tracks():
    summary = found(log_lbol=(-3.5, 0.05), fixed={"mh": -1.7})
    assert summary["adopted_from"]["tracks"]["sandee-1.75"] > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_precise_mass_is_kept_whatever_the_seed(seed):
    spectrum = dwarfscope.example("HN Peg B").spectrum()
    summary = found(spectrum, abs_mag="2MASS.J=14.57+-0.03", mass=(28, 0.3), seed=seed)
    mass = summary["adopted"]["mass_mjup"]
    assert (mass["low"], mass["high"]) == pytest.approx((27.7, 28.3), abs=0.06)
    assert medians(summary)["age_gyr"] == pytest.approx(0.65, abs=0.05)
    assert not summary["flags"]


def test_a_mass_makes_an_early_l_dwarf_young_enough():
    values = medians(found(L2, mass=(55, 1.5), **OF_L2))
    assert (values["mass_mjup"], values["age_gyr"]) == pytest.approx((55, 0.4), rel=0.15)


def test_a_mass_and_a_luminosity_alone_give_an_age_and_every_export(tmp_path):
    fit = dwarfscope.fit(log_lbol="-4.69+-0.04", mass="29.4+-0.2")
    dwarfscope.save_fit(fit, tmp_path / "fit.nc")
    summary = summarize(fit := dwarfscope.load_fit(tmp_path / "fit.nc"))
    assert 0.5 < medians(summary)["age_gyr"] < 0.8  # Luhman 16 is about 0.5 Gyr old
    assert (summary["fits"], summary["best_grid"]) == ([], None)
    assert b"--log-lbol -4.69+-0.04" in export.render(fit, "repeat.txt")
    for product in (
        "report.html",
        "table.csv",
        "table.tex",
        "references.bib",
        "corner.svg",
        "tracks.svg",
    ):
        assert export.render(fit, product)
    assert dwarfscope.table(fit)["age_gyr"].unit == "Gyr"
    with pytest.raises(InputError, match="no spectrum"):
        export.render(fit, "spectrum.svg")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"log_lbol": -4.5}, "with its error"),
        ({"log_lbol": (4.5, 0.1)}, "between -9 and 0"),
        ({"log_lbol": (-4.5, 0.1), "parallax": 50}, "--parallax needs a spectrum"),
        ({"log_lbol": (-4.5, 0.1), "fixed": {"fsed": 2}}, "fsed"),
    ],
)
def test_what_a_luminosity_alone_cannot_use_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        found(**options)


def test_values_that_strain_the_tracks_are_named_and_impossible_ones_withheld():
    known = {"log_lbol": (-4.69, 0.04), "age": (5, 10)}
    assert flags(found(mass=(50, 0.2), **known))["conflict"]["parameter"] == "tracks"
    assert found(mass=(10, 0.2), **known)["adopted_from"]["withheld_code"] == "off_tracks"


def test_a_spectrum_and_a_magnitude_give_a_distance():
    alone, measured = (
        found(L8, mag="2MASS.J=16.06+-0.1", **more) for more in ({}, {"parallax": (55.98, 0.78)})
    )
    assert sigmas(17.86, 0, **alone["adopted"]["distance_pc"]) < 1.5
    assert measured["adopted"]["distance_pc"] == pytest.approx(
        {"median": 17.86, "low": 17.62, "high": 18.11}, abs=0.04
    )
    assert "distance_pc" not in found(L8, **OF_L8)["adopted"]


@pytest.mark.parametrize("spectra", [L8, ()], ids=["with a spectrum", "alone"])
@pytest.mark.parametrize(
    ("band", "wrong"), [("2MASS.H", 13.93), ("2MASS.J", 17.56), ("WISE.W3", 8.5)]
)
def test_one_wrong_band_is_named_and_hardly_counts(spectra, band, wrong):
    def with_bands(bands):
        photometry = [f"{name}={value}+-0.06" for name, value in bands.items()]
        return found(spectra, parallax=(55.98, 0.78), photometry=photometry)

    right, spoiled = with_bands(BANDS), with_bands(BANDS | {band: wrong})
    assert "band_conflict" not in flags(right)
    assert flags(spoiled)["band_conflict"]["band"] == band
    assert sigmas(medians(right)["log_lbol"], 0, **spoiled["adopted"]["log_lbol"]) < 1


def test_a_wrong_magnitude_gives_way_to_the_photometry():
    bands = ["2MASS.H=14.93+-0.08", "2MASS.Ks=14.35+-0.07"]
    summary = found(L8, parallax=(55.98, 0.78), mag="2MASS.J=15.06+-0.1", photometry=bands)
    assert "flux scale of L8_clean.csv" in flags(summary)["band_conflict"]["text"]
    assert medians(summary)["log_lbol"] == pytest.approx(-4.68, abs=0.04)


def test_two_objects_spectra_are_named_and_their_order_is_of_no_account():
    first, second = found([L1, L8]), found([L8, L1])
    assert flags(first)["spectra_conflict"] == flags(second)["spectra_conflict"]
    assert first["spectral_type"] == second["spectral_type"]
    assert first["adopted"]["teff"] == pytest.approx(second["adopted"]["teff"], rel=0.02)
    assert first["adopted"]["teff"]["high"] - first["adopted"]["teff"]["low"] > 600


def test_three_instruments_on_one_dwarf_are_not_in_conflict(data):
    files = sorted((data / "spectra").glob("0415-0935_*"))
    assert "spectra_conflict" not in flags(found(files, grids="atmo2020pp"))


def test_triage_flags_a_wrong_parallax_with_or_without_an_age(tmp_path):
    finish(
        triage(CASES / "targets_wrong_parallax.csv", tmp_path / "out.csv", Settings(), workers=1)
    )
    rows = read_rows((tmp_path / "out.csv").read_bytes())
    assert [row["flags"] for row in rows] == ["underluminous", "underluminous", "overluminous"]
    assert [row["teff"] for row in rows] == pytest.approx([1950] * 3, abs=80)
    assert all("check the magnitude and the parallax" in row["message"] for row in rows)


def test_the_types_range_is_as_wide_as_the_noise_makes_it():
    earliest, latest = map(TYPES.index, found(CASES / "L2_snr5.csv")["spectral_type_range"])
    assert earliest <= TYPES.index("L2") <= latest
    wavelength, flux, error, _ = usable(dwarfscope.read_spectrum(L2))
    clean, rng = classify([(wavelength, flux, error)]), np.random.default_rng(0)
    assert clean.span == ["L2", "L2"]
    error = np.full(len(flux), np.median(flux) / 5)
    ranges = [classify([(wavelength, rng.normal(flux, error), error)]).allowed for _ in range(100)]
    assert 0.68 < np.mean([first <= TYPES.index("L2") <= last for first, last in ranges]) < 0.98


@pytest.mark.parametrize(
    "options", [{}, {"mag": "2MASS.J=16.06+-0.1"}, OF_L8, {"range": (1.1, 1.35)}]
)
def test_ten_seeds_of_a_whole_fit_agree(options):
    settings = Settings(methods="rfr", **options)
    every = [summarize(dwarfscope.fit(L8, replace(settings, seed=i)))["adopted"] for i in range(10)]
    for name, value in every[0].items():
        spread = np.ptp([adopted[name]["median"] for adopted in every])
        assert spread < (value["high"] - value["low"]) / 2 / 5, name


def test_dynamical_masses_follow_from_luminosity_alone(data):
    away = [
        sigmas(
            row.mass_mjup,
            row.mass_err_mjup,
            **found(log_lbol=(row.log_lbol, row.log_lbol_err))["adopted"]["mass_mjup"],
        )
        for row in pd.read_csv(data / "reference" / "dynamical-masses.csv").itertuples()
    ]
    assert np.mean(np.less(away, 1)) >= 0.6
    assert np.sum(np.greater(away, 2)) <= 1


def test_luhman_16_b_reaches_its_mass(data):
    spectrum = dwarfscope.read_spectrum(data / "wide" / "Luhman16B_JWST.txt", flux_unit="W/m2/um")
    assert sigmas(29.4, 0.2, **found(spectrum, parallax=(501, 0.1))["adopted"]["mass_mjup"]) < 2


@pytest.mark.parametrize(
    ("file", "parallax"),
    [("objects/VHS1256b_V2.txt", 47.27), ("wide/companions/HR8799e_Spectra.fits", 24.46)],
)
def test_a_young_planet_is_never_confidently_an_old_dwarf(data, file, parallax):
    summary = found(data / file, parallax=(parallax, parallax / 100))
    assert summary["probabilities"]["young"] > 0.1
    assert summary["adopted"]["mass_mjup"]["low"] < 35
    assert summary["adopted"]["age_gyr"]["low"] < 1
