import numpy as np
import pytest

import dwarfscope
from dwarfscope import Photometry, fit, simulate, summarize
from dwarfscope._util.progress import finish
from dwarfscope.fitting.flux_scale import band_flux
from dwarfscope.grids.fetch import fetch_grid
from dwarfscope.photometry.filters import get_filter
from dwarfscope.physics.tracks import mass_mjup

TRUTH = {"teff": 1450, "logg": 4.8, "mh": 0.1, "fsed": 3.3, "radius_rjup": 1.05}
PRISM = {"sampling": "JWST-NIRSPEC-PRISM"}
QUICK = {"grids": "diamondback", "methods": "mcmc"}


def assert_recovered(entry, truth):
    assert entry["converged"]
    for name, value in truth.items():
        found = (entry["parameters"] | entry["nuisance"])[name]
        sigma = found["high" if value > found["median"] else "low"] - found["median"]
        assert (value - found["median"]) / sigma < 2, (name, found)


def two_instruments(offset=1.0):
    blue, red = (
        simulate("diamondback", range=span, seed=i, **PRISM, **TRUTH)
        for i, span in enumerate([(0.9, 2.4), (2.2, 5)])
    )
    return blue.assign_attrs(name="blue"), red.assign(
        flux=red["flux"] * offset, error=red["error"] * offset
    ).assign_attrs(name="red")


def magnitudes(*names):
    spectrum = simulate("diamondback", snr=1e5, range=(0.6, 6), **PRISM, **TRUTH)
    return [
        Photometry(
            n,
            float(
                -2.5 * np.log10(band_flux(spectrum, get_filter(n))[0] / get_filter(n).zero_point())
            ),
            0.02,
        )
        for n in names
    ]


def test_a_spectrum_may_not_count_twice():
    blue, red = two_instruments()
    with pytest.raises(dwarfscope.InputError, match="copy is the same spectrum as blue"):
        fit([blue, red, blue.assign_attrs(name="copy")], **QUICK)


def test_a_calibration_offset_is_recovered_and_overlaps_are_kept():
    spectra = two_instruments(1.1)
    summary = summarize(fit(spectra, grids="diamondback", separate=True))
    forest, chain = summary["fits"]
    assert chain["n_points"] == sum(s.sizes["wavelength"] for s in spectra)
    assert_recovered(chain, {"teff": 1450, "radius_rjup": 1.05})
    blue, red = (chain["nuisance"][f"calibration_{i}"]["median"] for i in (1, 2))
    assert 1.02 < red / blue < 1.12  # the grid's own error could explain some of it
    assert forest["parameters"]["teff"]["median"] == pytest.approx(1450, abs=80)
    assert [entry["data"] for entry in summary["separate"]] == ["blue", "red"]
    assert summary["separate"][1]["parameters"]["radius_rjup"]["median"] == pytest.approx(
        1.05 * 1.1**0.5, rel=0.02
    )


def test_a_relative_spectrum_beside_a_calibrated_one_has_its_own_scale():
    blue, red = two_instruments(1e9)
    assert_recovered(
        summarize(fit([red.assign_attrs(scale="relative"), blue], **QUICK))["fits"][0],
        {"teff": 1450, "radius_rjup": 1.05},
    )


def test_the_additive_error_term_finds_the_extra_noise():
    spectrum = simulate("diamondback", snr=200, range=(0.9, 2.4), **TRUTH)
    extra = 0.05 * spectrum["flux"].median().item()
    spectrum["flux"] += extra * np.random.default_rng(3).normal(size=spectrum.sizes["wavelength"])
    entry = summarize(fit(spectrum, error_model="additive", **QUICK))["fits"][0]
    assert entry["nuisance"]["b"]["median"] == pytest.approx(2 * np.log10(extra), abs=0.08)


def test_extinction_is_recovered_and_taken_out_of_the_luminosity():
    clear, dusty = (
        summarize(
            fit(
                simulate("diamondback", range=(0.9, 2.4), av=av, **TRUTH),
                extinction=bool(av),
                grids="diamondback",
            )
        )
        for av in (0, 2)
    )
    assert_recovered(dusty["fits"][1], {"av": 2, "teff": 1450})
    assert dusty["fits"][0]["parameters"]["av"]["low"] < 4
    assert dusty["adopted"]["log_lbol"]["median"] == pytest.approx(
        clear["adopted"]["log_lbol"]["median"], abs=0.02
    )


def test_a_shift_is_recovered():
    spectrum = simulate("diamondback", range=(0.9, 2.4), **TRUTH)
    shifted = spectrum.assign_coords(wavelength=spectrum["wavelength"] * (1 + 600 / 299792))
    assert summarize(fit(shifted, shift=True, **QUICK))["fits"][0]["parameters"]["shift_kms"][
        "median"
    ] == pytest.approx(600, abs=70)


def test_an_l5_and_t5_pair_is_recovered_and_preferred():
    pair = {
        "teff": 1650,
        "logg": 5.1,
        "mh": 0.05,
        "fsed": 2.3,
        "teff_b": 1050,
        "logg_b": 4.9,
        "fsed_b": 8.5,
        "radius_ratio": 1,
        "radius_rjup": 1,
    }
    summary = summarize(
        fit(simulate("diamondback", range=(0.9, 2.4), **pair), binary=True, **QUICK)
    )
    assert summary["binary"]["preferred"]
    assert "prefer a binary" in summary["verdict"]
    assert_recovered(summary["fits"][1], pair)


def test_a_single_object_is_not_called_a_binary():
    summary = summarize(
        fit(simulate("diamondback", range=(0.9, 2.4), **TRUTH), binary=True, **QUICK)
    )
    assert not summary["binary"]["preferred"]


def test_parameters_can_be_fixed_bounded_and_given_priors():
    faint = simulate("diamondback", snr=2, range=(0.9, 2.4), **TRUTH)
    result = fit(
        faint,
        grids="diamondback",
        fixed={"mh": 0.1},
        limits={"fsed": (4, 5), "radius_rjup": (1.0, 1.02)},
        priors={"logg": (5.2, 0.02)},
    )
    draws = result["fits/diamondback/mcmc/posterior"]
    assert (draws["mh"] == 0.1).all()
    assert 4 <= draws["fsed"].min() < draws["fsed"].max() <= 5
    assert 0.999 < draws["radius_rjup"].min() < draws["radius_rjup"].max() < 1.021
    assert draws["logg"].median() == pytest.approx(5.2, abs=0.03)
    assert result["fits/diamondback/rfr/posterior/logg"].median() == pytest.approx(5.2, abs=0.15)


def test_a_dynamical_mass_constrains_gravity():
    draws = fit(simulate("diamondback", snr=2, range=(0.9, 2.4), **TRUTH), mass=(40, 1), **QUICK)[
        "fits/diamondback/mcmc/posterior"
    ]
    mass = mass_mjup(draws["logg"].values, draws["radius_rjup"].values)
    assert (mass.mean(), mass.std()) == pytest.approx((40, 1), abs=0.4)


def test_photometry_alone_with_an_upper_limit():
    bands = magnitudes("2MASS.J", "2MASS.H", "2MASS.Ks", "WISE.W1", "MKO.Y", "WISE.W2")
    options = {"grids": "diamondback", "parallax": (100, 0.1), "fixed": {"mh": 0.1, "logg": 4.8}}
    summary = summarize(fit(photometry=[*bands, "WISE.W4>5"], **options))
    assert summary["spectrum"] is None
    assert_recovered(summary["fits"][1], {"teff": 1450, "radius_rjup": 1.05})
    assert summary["adopted"]["log_lbol"]["median"] == pytest.approx(
        np.log10(1.05**2 * 0.01056 * (1450 / 5772) ** 4), abs=0.05
    )
    assert any("WISE.W4" in note for note in summary["notes"])
    limit = Photometry("WISE.W2", bands[-1].value + 1, upper_limit=True)
    free, limited = (
        fit(photometry=bands[:2] + extra, methods="mcmc", **options) for extra in ([], [limit])
    )
    free, limited = (
        dwarfscope.synthetic_magnitudes(result, ["WISE.W2"])["WISE.W2"]
        for result in (free, limited)
    )
    assert limited["median"] > free["median"] + 0.1


def test_photometry_sets_the_scale_of_a_spectrum_that_lost_light():
    spectrum = two_instruments(0.8)[1].assign_attrs(scale="apparent")
    entry = summarize(
        fit(
            spectrum,
            photometry=magnitudes("WISE.W1", "IRAC.I2", "2MASS.J"),
            parallax=(100, 0.1),
            **QUICK,
        )
    )["fits"][0]
    assert entry["nuisance"]["calibration_1"]["median"] == pytest.approx(0.8, abs=0.03)


def test_three_instruments_on_bobcat(data, home, serve_folder):
    serve_folder(data / "mirror")
    finish(fetch_grid("bobcat"))
    summary = summarize(
        fit(sorted((data / "spectra").glob("0415-0935_*")), grids="bobcat", parallax=(175.2, 1.7))
    )
    assert summary["fits"][1]["converged"]
    assert -5.76 < summary["adopted"]["log_lbol"]["median"] < -5.6
    assert summary["adopted_from"]["observed_share"] > 0.9
    assert any("spans 5.22-20.42 µm; it was fitted on" in note for note in summary["notes"])


def test_photometry_anchors_a_relative_spectrum_for_the_luminosity():
    spectrum, options = (
        dwarfscope.example("L5 standard").spectrum(),
        {"parallax": (100, 1), **QUICK},
    )
    scaled, anchored = (
        summarize(fit(spectrum, **options, **how))["adopted"]["log_lbol"]
        for how in ({"mag": "2MASS.J=13.4+-0.03"}, {"photometry": ["2MASS.J=13.4+-0.03"]})
    )
    assert anchored == pytest.approx(scaled, abs=0.01)


def test_one_fixed_model_still_gives_a_radius():
    node = {"teff": 1500, "logg": 5, "mh": 0, "fsed": 2}
    summary = summarize(
        fit(
            simulate("diamondback", range=(0.9, 2.4), radius_rjup=1.2, **node),
            grids="diamondback",
            fixed=node,
        )
    )
    assert [
        entry["parameters"]["radius_rjup"]["median"] for entry in summary["fits"]
    ] == pytest.approx([1.2, 1.2], abs=0.01)


def test_a_prior_that_the_fit_cannot_meet_is_flagged():
    summary = summarize(
        fit(
            simulate("diamondback", range=(0.9, 2.4), **TRUTH), priors={"teff": (3500, 50)}, **QUICK
        )
    )
    assert "σ from its prior" in summary["verdict"]
