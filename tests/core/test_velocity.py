"""Resolution, radial velocity, rotation and their frame."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from samples import LINES_UM, lined, lined_model, observed_lines, spun, with_cards

import dwarfscope
from dwarfscope import InputError, fit, make_spectrum, summarize
from dwarfscope._util.progress import finish
from dwarfscope.checks import lc2st
from dwarfscope.grids.fetch import fetch_grid
from dwarfscope.readers import header
from dwarfscope.report.results import fit_nodes, observed_of
from dwarfscope.spectra import resample, rotation

G395H = "JWST-NIRSPEC-G395H"
POINTED = {"RA": "14:57:15.0", "DEC": "-21:21:48", "DATE-OBS": "2015-02-10T14:00:00"}


def speeds(spectrum, **options):
    found = fit(spectrum, grids=lined_model(), methods="mcmc", **{"vsini": True} | options)
    return summarize(found)["velocity"]


def sigmas(value, truth):
    return abs(value["median"] - truth) / ((value["high"] - value["low"]) / 2)


def with_header(pixels, **cards):
    return dwarfscope.read_spectrum(with_cards(pixels, **cards), resolving_power=20_000)


@pytest.mark.parametrize("vsini", [4.0, 30.0, 110.0])
def test_the_broadening_is_that_of_a_sum_over_the_disc(vsini):
    flux = lined(0.5)
    slow = spun(flux, vsini)[600:-600]
    by_matrix = resample.rotating(LINES_UM, vsini) @ flux
    cell = 299_792.458 * np.log(LINES_UM[1] / LINES_UM[0])
    by_kernel = np.convolve(flux, rotation.kernel(vsini / cell), "same")
    assert np.abs(slow - flux[600:-600]).max() > 0.05
    for fast in (by_matrix, by_kernel):
        np.testing.assert_allclose(fast[600:-600], slow, atol=2e-3)


def test_the_variance_is_that_of_the_kernel():
    kernel = rotation.kernel(200)
    offsets = (np.arange(len(kernel)) - len(kernel) // 2) / 200
    assert kernel @ offsets**2 == pytest.approx(rotation.VARIANCE, rel=1e-3)


@pytest.mark.parametrize(("shift", "vsini"), [(-73, 25), (12, 60), (240, 110)])
def test_a_velocity_and_a_rotation_are_recovered(shift, vsini):
    found = speeds(make_spectrum(*observed_lines(shift, vsini), resolving_power=20_000))
    for name, truth in (("shift_kms", shift), ("vsini_kms", vsini)):
        assert sigmas(found[name], truth) < 2
        assert found[name]["high"] - found[name]["low"] < 0.2 * vsini
        assert "upper_limit" not in found[name]


@pytest.mark.parametrize("power", [20_000, np.nan])
def test_unresolved_rotation_is_an_upper_limit(power):
    found = speeds(make_spectrum(*observed_lines(5, 3), resolving_power=power))
    assert 3 < found["vsini_kms"]["upper_limit"] < 20


def test_a_wrong_line_list_widens_the_error():
    right, wrong = (
        speeds(make_spectrum(*observed_lines(20, 15, astray=astray), resolving_power=20_000))
        for astray in (0, 5)
    )
    widths = [each["shift_kms"]["high"] - each["shift_kms"]["low"] for each in (right, wrong)]
    assert widths[1] > 1.5 * widths[0]
    assert sigmas(wrong["shift_kms"], 20) < 2


def test_the_model_is_fitted_as_moved_and_broadened():
    spectrum = make_spectrum(*observed_lines(40, 50), resolving_power=20_000)
    options = {"grids": lined_model(), "methods": "mcmc"}
    still, moved = (
        summarize(fit(spectrum, vsini=on, **options))["fits"][0] for on in (False, True)
    )
    assert moved["chi2_reduced"] < 1.2 < 5 < still["chi2_reduced"]


def test_limits_priors_and_fixed_speeds_are_kept_to():
    spectrum = make_spectrum(*observed_lines(40, 50), resolving_power=20_000)
    found = speeds(spectrum, fixed="shift_kms=41", limits="vsini_kms=52:70")
    assert found["shift_kms"] == {"median": 41, "low": 41, "high": 41}
    assert 52 < found["vsini_kms"]["low"] < 54
    found = speeds(spectrum, vsini=False, priors="shift_kms=39+-0.05")
    assert found["shift_kms"]["median"] == pytest.approx(39, abs=0.15)
    assert found["vsini_kms"] is None
    with pytest.raises(InputError, match="shift_kms runs from -500 to 500"):
        speeds(spectrum, limits="shift_kms=900:1000")


def test_what_the_data_cannot_tell_is_withheld_with_the_reason():
    pixels, _, error = observed_lines(0, 10)
    noise = 1 + np.random.default_rng(0).normal(0, error)
    flat = make_spectrum(pixels, noise, error, resolving_power=20_000)
    summary = summarize(fit(flat, grids=lined_model(), methods="mcmc", shift=True))
    assert summary["velocity"] is None
    assert any("too few lines in common" in note for note in summary["notes"])
    prism = dwarfscope.example("Gliese 570D").spectrum()
    summary = summarize(fit(prism, grids="atmo2020pp", methods="rfr", vsini=True))
    assert "vsini_kms" not in summary["fits"][0]["parameters"]
    assert any("cannot tell a v sin i" in note for note in summary["notes"])


def test_the_barycentric_correction_is_that_of_astropy():
    frame = header.frame_of(with_header(observed_lines(0, 20), **POINTED))
    place = SkyCoord(POINTED["RA"], POINTED["DEC"], unit=("hourangle", "deg"))
    site = EarthLocation.from_geodetic(-155.47, 19.83, 4200)
    with iers.conf.set_temp("auto_download", False):
        theirs = place.radial_velocity_correction(obstime=Time(POINTED["DATE-OBS"]), location=site)
    assert frame.correction == pytest.approx(theirs.to_value(u.km / u.s), abs=0.47)
    assert frame.correction > 25


@pytest.mark.parametrize(
    ("cards", "frame", "is_corrected"),
    [
        (POINTED, "barycentric", True),
        ({"RA": 224.3125, "DEC": -21.3633, "MJD-OBS": 57063.58}, "barycentric", True),
        (POINTED | {"SPECSYS": "TOPOCENT"}, "barycentric", True),
        (POINTED | {"SPECSYS": "BARYCENT"}, "barycentric", False),
        (POINTED | {"VEL_TYPE": "heliocentric"}, "barycentric", False),
        (POINTED | {"TELESCOP": "JWST"}, "barycentric", False),
        (POINTED | {"SPECSYS": "LSRK"}, "as in the file", False),
        (POINTED | {"BERV": 30.1}, "as in the file", False),
        (POINTED | {"DATE-OBS": "10/02/15"}, "as in the file", False),
        ({}, "as in the file", False),
    ],
)
def test_the_frame_is_stated_and_corrected_only_once(cards, frame, is_corrected):
    found = speeds(with_header(observed_lines(-10, 20), **cards), vsini=False, shift=True)
    assert found["frame"] == frame
    assert found["shift_kms"]["median"] == pytest.approx(-10 + 30.2 * is_corrected, abs=0.8)


@pytest.fixture
def nirspec(data):
    return dwarfscope.read_spectrum(data / "spectra" / "0415-0935_NIRSpec_spectrum.dat")


@pytest.fixture
def sharp_grid(data, home, serve_folder):
    serve_folder(data / "mirror")
    finish(fetch_grid("atmo2020pp", [G395H]))


def test_0415_has_its_published_velocity(nirspec, sharp_grid):
    found = summarize(fit(nirspec, grids="atmo2020pp", vsini=True))["velocity"]
    assert sigmas(found["shift_kms"], 47) < 2
    assert found["shift_kms"]["high"] - found["shift_kms"]["low"] < 2 * 15
    assert 100 < found["vsini_kms"]["upper_limit"] < 250  # the model's lines are 250 km/s wide


@pytest.mark.parametrize("span", ["2.9:3.7", "3.8:4.4", "4.4:5.1"])
def test_one_band_alone_allows_for_its_line_list(nirspec, sharp_grid, span):
    found = summarize(fit(nirspec, grids="atmo2020pp", methods="mcmc", shift=True, range=span))
    assert sigmas(found["velocity"]["shift_kms"], 47) < 2


def test_a_coarser_seat_does_not_blur_a_sharp_one(nirspec, sharp_grid, tmp_path):
    alone = summarize(fit(nirspec, grids="atmo2020pp", shift=True))["fits"][-1]
    dwarfscope.save_fit(fit(nirspec, grids="atmo2020pp,lacy2023", shift=True), tmp_path / "fit.nc")
    both = dwarfscope.load_fit(tmp_path / "fit.nc")
    summary = summarize(both)
    sharp, coarse = (
        next(e for e in summary["fits"] if (e["grid"], e["method"]) == (grid, "mcmc"))
        for grid in ("atmo2020pp", "lacy2023")
    )
    assert sharp["n_points"] == alone["n_points"] > 5 * coarse["n_points"]
    shifts = [entry["parameters"]["shift_kms"] for entry in (sharp, alone)]
    assert shifts[0] == pytest.approx(shifts[1], abs=1)
    assert summary["velocity"]["title"] == "ATMO2020++"
    for result in fit_nodes(both):
        assert observed_of(result).sizes["pixel"] == result["prediction"].sizes["pixel"]
        assert dwarfscope.synthetic_magnitudes(both, ["WISE.W2"], result=result)["WISE.W2"]


def test_the_local_test_gets_a_sharp_seats_own_pixels(nirspec, sharp_grid, monkeypatch):
    def count_pixels(problem):
        yield
        return len(problem.observation.flux)

    monkeypatch.setattr(lc2st, "check_npe", count_pixels)
    both = fit(nirspec, grids="atmo2020pp,lacy2023", methods="rfr")
    for result in fit_nodes(both):
        assert finish(lc2st.check_result(both, result)) == observed_of(result).sizes["pixel"]


def test_a_blurry_grid_names_the_sampling_to_fetch(nirspec):
    summary = summarize(fit(nirspec, grids="diamondback", methods="rfr", vsini=True))
    assert summary["velocity"]["vsini_kms"] is None
    assert summary["fetch"] == {"diamondback": G395H}
    assert any(f"fetch diamondback --sampling {G395H}" in note for note in summary["notes"])
    assert sigmas(summary["velocity"]["shift_kms"], 47) < 2
    assert "not the object's motion" in summary["verdict"]


def test_among_blurry_grids_the_one_that_suits_is_quoted_and_offered(nirspec):
    summary = summarize(fit(nirspec, methods="rfr", shift=True))
    assert summary["velocity"]["title"] == "ATMO2020++"
    assert summary["fetch"] == {"atmo2020pp": G395H}


def test_a_galaxy_gets_no_velocity_from_a_dwarfs_lines(data):
    galaxy = data / "spectra" / "VV114_MIRI_ch1_SHORT_s1d.fits"
    assert summarize(fit(galaxy, methods="rfr", shift=True))["velocity"] is None


def test_a_simulation_on_a_grid_is_recovered(sharp_grid):
    truth = {"teff": 700, "logg": 5, "mh": 0, "logkzz": 5, "shift_kms": -120, "vsini_kms": 260}
    spectrum = dwarfscope.simulate("atmo2020pp", sampling=G395H, **truth)
    found = summarize(fit(spectrum, grids="atmo2020pp", methods="mcmc", vsini=True))["velocity"]
    assert sigmas(found["shift_kms"], -120) < 2
    assert sigmas(found["vsini_kms"], 260) < 2
    assert "upper_limit" not in found["vsini_kms"]


def test_a_velocity_goes_with_a_binary_separate_fits_and_extinction(nirspec, sharp_grid, data):
    spectra = [nirspec, dwarfscope.read_spectrum(data / "spectra" / "0415-0935_IRTF_SpeX.dat")]
    options = {"separate": True, "binary": True, "extinction": True}
    summary = summarize(fit(spectra, grids="atmo2020pp", shift=True, **options))
    assert len(summary["separate"]) == 2
    assert all(sigmas(entry["parameters"]["shift_kms"], 47) < 2 for entry in summary["fits"])


def test_an_atmosphere_has_a_shift_too(starter, brief_chains):
    spectrum = dwarfscope.simulate("atmosphere", shift_kms=900)
    summary = summarize(fit(spectrum, atmosphere=True, shift=True))
    (entry,) = (entry for entry in summary["fits"] if entry["retrieved"])
    assert entry["parameters"]["shift_kms"]["median"] == pytest.approx(900, abs=200)
