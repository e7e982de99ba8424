from dataclasses import replace

import numpy as np
import pytest
from samples import real_pixels

import dwarfscope
from dwarfscope import InputError, Photometry, Settings, make_spectrum, read_filter
from dwarfscope.calibration.sample import bundled_sample
from dwarfscope.classification.classify import TYPES, classify
from dwarfscope.fitting.flux_scale import band_flux, flux_scale
from dwarfscope.photometry.filters import get_filter
from dwarfscope.photometry.points import parse_photometry
from dwarfscope.readers.examples import benchmarks
from dwarfscope.report.sentences import of_note
from dwarfscope.spectra.schema import usable


def calibrate(spectra, settings):
    scale = flux_scale(spectra, settings, bundled_sample())
    return replace(scale, assumptions=list(map(of_note, scale.assumptions)))


@pytest.mark.parametrize(
    ("name", "jansky"),
    [
        ("2MASS.J", 1594),
        ("2MASS.Ks", 666.7),
        ("WISE.W2", 171.8),
        ("IRAC.I2", 179.7),
        ("MKO.Lp", 248.3),
        ("Gaia.G", 3270),
        ("Gaia.RP", 2616),
    ],
)
def test_zero_points_are_the_published_ones(name, jansky):
    band = get_filter(name)
    assert band.zero_point() / band.f_lambda_per_jansky == pytest.approx(jansky, rel=0.01)


def test_the_three_ways_to_state_a_flux_agree():
    fluxes = [
        parse_photometry(text).flux()[0]
        for text in ("2MASS.J=10", "2MASS.J=159.4mJy", "2MASS.J=10.894ab")
    ]
    np.testing.assert_allclose(fluxes, 3.129e-10, rtol=2e-3)


def test_scaling_to_a_magnitude_matches_a_plain_integral():
    spectrum, band = make_spectrum(*real_pixels()), get_filter("2MASS.J")
    scaled = calibrate([spectrum], Settings(abs_mag="2MASS.J=14+-0.05"))
    flux = np.interp(band.wavelength, *usable(scaled.spectra[0])[:2])
    mean = np.trapezoid(flux * band.response, band.wavelength) / np.trapezoid(
        band.response, band.wavelength
    )
    assert -2.5 * np.log10(mean / 3.129e-6) == pytest.approx(14, abs=0.005)
    assert scaled.absolute
    assert scaled.error == pytest.approx(0.046, abs=0.002)


def test_a_parallax_takes_an_apparent_magnitude_to_ten_parsecs():
    spectra = [make_spectrum(*real_pixels())]
    near, absolute = (
        calibrate(spectra, s)
        for s in (Settings(mag="2MASS.J=9", parallax=(1000, 10)), Settings(abs_mag="2MASS.J=14"))
    )
    np.testing.assert_allclose(near.spectra[0]["flux"], absolute.spectra[0]["flux"])
    assert not calibrate(spectra, Settings(parallax=100)).absolute
    assert not calibrate(spectra, Settings(mag="2MASS.J=9")).absolute


def test_a_band_outside_the_spectrum_cannot_scale_it():
    with pytest.raises(InputError, match=r"no flux across WISE\.W2"):
        calibrate([make_spectrum(*real_pixels())], Settings(mag="WISE.W2=12"))


@pytest.mark.parametrize(
    ("name", "spellings"),
    {
        "2MASS.J": ["2MASS/2MASS.J", "2MASS:J", "2MASS J", "J_2MASS", "2mass-j", "J (2MASS)"],
        "2MASS.Ks": ["2MASS.K", "2MASS:Ks", "2MASS K_s"],
        "WISE.W1": ["W1", "WISE/WISE.W1", "WISE:W1", "AllWISE W1", "WISE1", "W1mag"],
        "IRAC.I2": ["Spitzer/IRAC.I2", "Spitzer/IRAC:4.5", "[4.5]", "IRAC ch2", "IRAC2"],
        "PS1.y": ["PAN-STARRS/PS1.y", "PAN-STARRS/PS1:y", "Pan-STARRS y", "y_P1"],
        "SDSS.z": ["SLOAN/SDSS.z", "SDSS:z", "SDSS:z'"],
        "Gaia.RP": ["GAIA/GAIA3.Grp", "GAIA/GAIA3:Grp", "Gaia RP", "G_RP"],
        "Gaia.G": ["GAIA/GAIA3.G", "Gaia:G"],
        "Euclid.J": ["Euclid/NISP.J", "J_E"],
        "MKO.Lp": ["MKO/NSFCam.Lp", "L'", "MKO L′"],
        "UKIDSS.K": ["UKIRT/UKIDSS.K", "UKIRT/WFCAM.K"],
        "VISTA.Ks": ["Paranal/VISTA.Ks", "VISTA:Ks"],
        "WFC3.F160W": ["HST/WFC3_IR.F160W"],
        "NIRCam.F444W": ["JWST/NIRCam.F444W", "F444W"],
    }.items(),
)
def test_filters_answer_to_their_other_names(name, spellings):
    assert {get_filter(spelling).name for spelling in spellings} == {name}


@pytest.mark.parametrize("name", ["J", "Ks", "z", "G", "u", "Jmag", "Johnson/J"])
def test_a_name_that_could_mean_two_bands_asks_which(name):
    with pytest.raises(InputError, match="which survey"):
        get_filter(name)


@pytest.mark.parametrize("name", ["MKO.Ks", "Keck/NIRC2.J", "Johnson:J", "HST/NICMOS1.F160W"])
def test_another_instruments_band_is_not_ours(name):
    with pytest.raises(InputError, match="no filter called"):
        get_filter(name)


def test_each_survey_has_its_own_system():
    names = "Euclid.J", "PS1.y", "SDSS.z", "Gaia.G", "2MASS.J", "my own"
    assert [Photometry(name, 19).unit for name in names] == ["ab"] * 3 + ["vega"] * 3
    own, vega = (parse_photometry(text) for text in ("Euclid.J=19", "Euclid.J=19 Vega"))
    assert (str(own), str(vega)) == ("Euclid.J=19.0ab", "Euclid.J=19.0vega")
    assert own.flux()[0] / vega.flux()[0] == pytest.approx(2.6, abs=0.1)


@pytest.mark.parametrize(
    "text", ["15.7 0.06", "15,7+-0,06", "15.7 ± 0.06 mag", "15.7+/-0.06", "15.7, 0.06", "15,7 0,06"]
)
def test_a_magnitude_as_people_type_it(text):
    assert parse_photometry(f"2MASS.J={text}") == Photometry("2MASS.J", 15.7, 0.06)
    assert parse_photometry("2MASS.J=15,7").value == 15.7


def test_a_missing_error_is_a_wide_one_and_is_said():
    spectra = [make_spectrum(*real_pixels())]
    loose = calibrate(spectra, Settings(mag="2MASS.J=14", parallax=100))
    assert loose.error == pytest.approx(np.hypot(0.184, 0.1), abs=0.002)
    assert [note.split(" has no error")[0] for note in loose.assumptions] == [
        "The parallax",
        "2MASS.J",
    ]


def test_a_parallax_that_an_absolute_magnitude_overrules_is_said():
    found = calibrate([make_spectrum(*real_pixels())], Settings(abs_mag="2MASS.J=14", parallax=50))
    assert any("parallax was not applied" in note for note in found.assumptions)


def test_a_curve_of_ones_own_counts_photons():
    curve = read_filter(b"wavelength (nm),throughput\n1199,0\n1200,1\n1250,1\n1300,1\n1301,0\n")
    wavelength = np.linspace(1, 1.5, 2000)
    spectrum = make_spectrum(wavelength, 1 / wavelength, np.ones(2000))
    assert band_flux(spectrum, get_filter("mine", {"mine": curve}))[0] == pytest.approx(
        1 / 1.25, rel=1e-3
    )


def test_types_of_the_standards_and_benchmarks():
    def typed(name, span=None):
        return classify([usable(dwarfscope.example(name).spectrum(), span)[:3]])

    assert [typed(f"{name} standard").name for name in TYPES] == TYPES
    for name, listed in benchmarks()["spectral_type"].items():
        assert abs(typed(name).number - TYPES.index(listed[:2]) - float(listed[2:] or 0)) <= 1.5
    assert not typed("T5 standard", (1.45, 2.4)).in_typing_range
    assert typed("T5 standard", (2.3, 2.5)) is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mag": "2MASS.Q=12"}, "Did you mean"),
        ({"mag": "2MASS.J=12", "abs_mag": "2MASS.J=12"}, "not both"),
        ({"parallax": (-3, 1)}, "positive"),
        ({"parallax": 1e-300}, "from 0.01"),
        ({"fixed": {"teff": float("nan")}}, "cannot be fixed"),
        ({"photometry": ["WISE.W1=12"] * 201}, "up to 200 bands"),
        ({"mag": "2MASS.J=15.7+0.1-0.2"}, "Write FILTER=VALUE"),
        ({"photometry": ["WISE.W4>0.8mJy"]}, "brighter than that"),
        ({"photometry": ["WISE.W4<8"]}, "brighter than that"),
        ({"age": (5, 1)}, "must rise"),
        ({"mass": (0.05, 0.01)}, "Jupiter masses"),
        ({"mag": "J=12"}, "Choose from: 2MASS.J, MKO.J"),
        ({"fixed": {"mh": 0}, "limits": {"mh": (0, 1)}}, "Keep one"),
        ({"range": (2, 1)}, "must rise"),
        ({"recipe": "papr"}, "Did you mean paper"),
        ({"recipe": "paper", "binary": True}, "default recipe"),
        ({"priors": {"logg": (5, 0)}}, "positive width"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(InputError, match=cause):
        Settings(**options)


def test_a_measurement_that_is_given_twice_counts_once():
    given = ["WISE.W2=12.26+-0.03", "W2=12.26+-0.03", "W2=12.3+-0.03"]
    assert [point.value for point in Settings(photometry=given).photometry] == [
        12.26,
        12.3,
    ]
