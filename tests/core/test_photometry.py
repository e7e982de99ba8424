import numpy as np
import pytest
from samples import real_pixels

import dwarfscope
from dwarfscope import InputError, Photometry, Settings, make_spectrum, read_filter, read_photometry
from dwarfscope.spectra.calibrate import band_flux, calibrate
from dwarfscope.spectra.classify import TYPES, classify
from dwarfscope.spectra.examples import benchmarks
from dwarfscope.spectra.filters import get_filter
from dwarfscope.spectra.photometry import parse_photometry
from dwarfscope.spectra.schema import usable


@pytest.mark.parametrize(
    ("name", "jansky"),
    [
        ("2MASS.J", 1594),
        ("2MASS.Ks", 666.7),
        ("WISE.W2", 171.8),
        ("IRAC.I2", 179.7),
        ("MKO.Lp", 248.3),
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


def test_tables_of_photometry():
    text = "My object\nBand;Mag;Mag error;Limit\n2MASS.J;15,32;0,05;\nWISE.W4;8,9;;yes\n;;;\n"
    assert read_photometry(text.encode()) == (
        Photometry("2MASS.J", 15.32, 0.05),
        Photometry("WISE.W4", 8.9, upper_limit=True),
    )
    assert read_photometry(b"filter,flux (mJy),error\nMIRI.F1000W,<1.5,\n") == (
        parse_photometry("MIRI.F1000W<1.5mJy"),
    )
    with pytest.raises(InputError, match="no unit"):
        read_photometry(b"filter,flux\n2MASS.J,3\n")
    with pytest.raises(InputError, match="line 2"):
        read_photometry(b"filter,mag\n2MASS.J,bright\n")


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
        ({"age": (5, 1)}, "must rise"),
        ({"mass": (0.05, 0.01)}, "Jupiter masses"),
        ({"mag": "J=12"}, "Choose from: 2MASS.J, MKO.J"),
        ({"fixed": {"mh": 0}, "limits": {"mh": (0, 1)}}, "Keep one"),
        ({"range": (2, 1)}, "must rise"),
        ({"methods": ["mcnc"]}, "Did you mean mcmc"),
        ({"recipe": "paper", "binary": True}, "default recipe"),
        ({"priors": {"logg": (5, 0)}}, "positive width"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(InputError, match=cause):
        Settings(**options)
