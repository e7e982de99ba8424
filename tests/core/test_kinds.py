"""What kind of object it is, what follows from that, and when nothing is adopted."""

import numpy as np
import pandas as pd
import pytest
from objects import fitted, published_sigmas
from samples import real_pixels

import dwarfscope
from dwarfscope import Photometry, Settings, make_spectrum
from dwarfscope._util.progress import finish
from dwarfscope.adopted.diagnosis import mass_solutions
from dwarfscope.calibration.sample import bundled_sample
from dwarfscope.classification import indices
from dwarfscope.classification.classify import WAVELENGTH
from dwarfscope.classification.kinds import identity_of
from dwarfscope.classification.references import Comparison, references
from dwarfscope.physics import tracks
from dwarfscope.spectra.observation import Part
from dwarfscope.spectra.resample import envelope
from dwarfscope.spectra.schema import usable
from dwarfscope.triage.rows import triage_batch
from dwarfscope.triage.targets import from_bytes

YOUNG, SUBDWARF = "2MASS J0355+1133", "2MASS J1626+3925"
BLACKBODY = WAVELENGTH**-5 / np.expm1(14388 / (WAVELENGTH * 5000))


def summary(spectrum, **options):
    if isinstance(spectrum, str):
        spectrum = dwarfscope.example(spectrum).spectrum()
    return dwarfscope.summarize(dwarfscope.fit(spectrum, **{"methods": "rfr"} | options))


def at(abs_j):
    return {"abs_mag": Photometry("2MASS.J", abs_j, 0.03)}


def codes(found):
    return {flag["code"] for flag in found["fits"][0]["flag_values"]}


def pixels_of(name):
    return usable(dwarfscope.example(name).spectrum())[:3]


@pytest.mark.parametrize("number", range(15))
def test_objects_of_every_kind(data, number):
    row = pd.read_csv(data / "objects" / "objects.csv").iloc[number]
    found = fitted(data, row)
    if "teff" not in found["adopted"]:
        assert row["answer"] != "needed"
        assert found["verdict"] == found["adopted_from"]["withheld"]
        return
    assert row["answer"] != "none"
    assert found["adopted"]["teff"]["median"] == pytest.approx(row["teff"], rel=0.12)
    assert max(published_sigmas(found, row).values()) < 2.5
    expected = {"very low": "young", "sdT": "subdwarf", "Y0": "dwarf"}
    assert all(found["kind"] == kind for word, kind in expected.items() if word in row["type"])


@pytest.mark.parametrize(
    ("name", "kind", "gravity", "start"),
    [
        ("L5 standard", "dwarf", "field", "L5"),
        ("T5 standard", "dwarf", None, "T5"),
        ("T9 standard", "dwarf", None, "T9"),
        ("G 196-3B", "young", "very_low", "L"),
        (YOUNG, "young", "very_low", "L"),
        (SUBDWARF, "subdwarf", None, "esdL"),
    ],
)
def test_kinds(name, kind, gravity, start):
    found = summary(name)
    assert (found["kind"], found["gravity_class"]) == (kind, gravity)
    assert found["spectral_type"].startswith(start)
    assert "teff" in found["adopted"]


def test_a_euclid_spectrum_is_typed(data):
    path = data / "spectra" / "EUCLID_J0359-4740_Dominguez-Tagle2025.csv"
    found = summary(dwarfscope.read_spectrum(path))
    assert (found["kind"], found["gravity_class"]) == ("dwarf", None)
    assert found["spectral_type"].startswith("T")
    assert "teff" in found["adopted"]


def test_a_cold_model_is_a_y_dwarf_on_cold_grids():
    truth = {"teff": 420, "logg": 4.5, "mh": 0, "radius_rjup": 1}
    spectrum = dwarfscope.simulate("atmo2020pp", range=(0.95, 2.3), snr=30, **truth)
    found = summary(spectrum)
    assert (found["kind"], found["spectral_type"]) == ("dwarf", "Y0")
    assert "diamondback" not in found["seats"]
    assert found["adopted"]["teff"]["median"] == pytest.approx(420, abs=60)


def test_the_distances_are_those_of_least_squares():
    flux, spectra = references().flux[15], references().flux[[3, 40]]
    comparison = Comparison(flux, flux / 30)
    used = comparison.used
    level = envelope(WAVELENGTH[used], flux[used])
    weight = 1 / np.hypot(flux[used] / 30 / level, 0.05)
    for own, found in zip(spectra, comparison.distances(spectra, 2), strict=True):
        design = np.vander(np.log(WAVELENGTH[used]), 3) * (own[used] / level * weight)[:, None]
        least = np.linalg.lstsq(design, flux[used] / level * weight)[1][0]
        assert found == pytest.approx(least / np.sum(weight**2))


def test_indices_of_a_known_shape_and_their_errors():
    wavelength = np.linspace(0.9, 2.4, 6000)
    flux = wavelength * np.where(abs(wavelength - 1.244) < 0.012, 0.8, 1)
    error, rng = np.full(6000, 0.05), np.random.default_rng(0)
    found = indices.measure([(wavelength, flux, error)])
    assert found["KI-J"][0] == pytest.approx(1.25, abs=1e-3)
    assert found["CH4-K"][0] == pytest.approx(2.235 / 2.1, abs=1e-3)
    noisy = [indices.measure([(wavelength, rng.normal(flux, error), error)]) for _ in range(100)]
    assert np.std([each["KI-J"][0] for each in noisy]) == pytest.approx(found["KI-J"][1], rel=0.2)
    assert "K/J" not in indices.measure([(wavelength[:3000], flux[:3000], error[:3000])])


def test_gravity_scores_need_a_type_that_has_them_and_little_noise():
    found = {"KI-J": (1.05, 0.005), "H-cont": (0.92, 0.005), "FeH-z": (1.0, 0.5)}
    assert {n: s.points for n, s in indices.gravity_scores(found, 13).items()} == {
        "KI-J": 2,
        "H-cont": 1,
    }
    assert indices.gravity_scores(found, 3) == {}


def test_the_spectrum_tells_the_age_and_the_tracks_and_the_user_wins():
    young, told = summary(YOUNG, **at(14.3)), summary(YOUNG, age=(3, 5), **at(14.3))
    assert young["probabilities"]["young"] > 0.9
    assert young["adopted"]["mass_mjup"]["median"] < 30 < told["adopted"]["mass_mjup"]["median"]
    assert told["adopted_from"]["age_prior"] == "3-5 Gyr"
    assert "gravity indicators point to another age" in told["verdict"]
    options = dwarfscope.example(SUBDWARF).options
    old = summary(SUBDWARF, **options)
    told = summary(SUBDWARF, tracks="baraffe2015", age=(5, 10), **options)
    assert old["probabilities"]["metal_poor"] > 0.8
    assert old["adopted"]["age_gyr"]["median"] > 5
    assert next(iter(old["adopted_from"]["tracks"])).startswith("sandee")
    assert next(iter(told["adopted_from"]["tracks"])) == "baraffe2015"


def test_the_grids_are_not_believed_on_a_subdwarf():
    alone, far = summary(SUBDWARF), summary(SUBDWARF, **dwarfscope.example(SUBDWARF).options)
    assert "unmeasured" in codes(alone)
    assert not far["mass_solutions"]
    assert alone["adopted_from"]["relation"] == "subdwarf"
    teff = far["adopted"]["teff"]["median"]
    assert alone["adopted"]["teff"]["median"] == pytest.approx(teff, rel=0.15)


def test_a_metal_poor_star_of_one_luminosity_is_heavier():
    given = np.full(50, -3.7), np.full(50, 9.0), np.random.default_rng(0)
    solar, poor = (tracks.load_tracks(name).solve(*given)[0] for name in ("bobcat", "sandee-1.75"))
    assert poor.mean() > solar.mean() + 3


def test_an_overluminous_object_is_young_or_binary_and_not_heavy():
    usual, bright = summary("L5 standard", **at(13.6)), summary("L5 standard", **at(12.5))
    assert "overluminous" in codes(bright) - codes(usual)
    assert "young or a binary" in bright["verdict"]
    # At one radius it would be 29% hotter. A twin companion explains two thirds of the light.
    assert bright["adopted"]["teff"]["median"] < 1.15 * usual["adopted"]["teff"]["median"]
    assert bright["probabilities"]["binary"] > 0.4
    assert bright["adopted"]["mass_mjup"]["median"] < 80
    assert usual["probabilities"]["binary"] < 0.15  # the prior has a tenth


@pytest.mark.parametrize(("abs_j", "code"), [(9.5, "overluminous"), (19, "underluminous")])
@pytest.mark.parametrize("age", [None, (1, 5)])
def test_a_wrong_parallax_is_named_and_set_aside(abs_j, code, age):
    found = summary("L8 standard", age=age, **at(abs_j))
    assert found["adopted"]["teff"]["median"] == pytest.approx(1350, abs=150)
    assert code in codes(found)
    assert "check the magnitude and the parallax" in found["verdict"]


def test_only_a_deep_valley_parts_two_solutions():
    rng = np.random.default_rng(0)
    for one in (rng.normal(50, 5, 2000), rng.uniform(5, 70, 2000), np.full(2000, 12.0)):
        assert mass_solutions(one) == []
    light, heavy = mass_solutions(np.r_[rng.normal(12, 0.5, 1200), rng.normal(16, 0.8, 800)])
    assert (light["share"], heavy["median"]) == pytest.approx((0.6, 16), rel=0.02)


def test_two_solutions_part_at_the_widest_gap():
    rng = np.random.default_rng(0)
    lumps = [rng.normal(mass, 0.02 * mass, 500) for mass in (10, 14, 19, 75)]
    assert [each["share"] for each in mass_solutions(np.concatenate(lumps))] == [0.75, 0.25]


@pytest.mark.parametrize("name", ["M8 standard", "L1 standard", "L5 standard"])
def test_noise_seldom_makes_a_field_dwarf_young(name):
    wavelength, flux, _ = pixels_of(name)
    error, rng = np.full(len(flux), flux.max() / 12), np.random.default_rng(0)
    match = bundled_sample().match([Part("", *pixels_of(name), error, False)])
    parts = (Part("", wavelength, rng.normal(flux, error), error, error, False) for _ in range(50))
    assert sum(identity_of([part], match).kind == "young" for part in parts) <= 6


def test_a_hot_stars_colours_get_no_value():
    bands = ["2MASS.J=8+-0.03", "2MASS.H=7.97+-0.03", "2MASS.Ks=7.96+-0.03", "WISE.W2=7.95+-0.03"]
    found = summary([], photometry=bands)
    assert (found["adopted"], found["adopted_from"]["withheld_code"]) == ({}, "not_a_dwarf")


def test_a_poor_fit_does_not_deredden_a_y_dwarf_away(data):
    spectrum = dwarfscope.read_spectrum(data / "spectra" / "Y0_J2056+1459_NIRES.fits")
    assert summary(spectrum, extinction=True, grids="atmo2020pp")["spectral_type"] == "Y0"


def test_bands_that_are_not_on_one_scale_are_typed_each_alone(data):
    file = data / "spectra" / "L3_R5500_spectrum_CD-352722B.fits"
    found = dwarfscope.summarize(dwarfscope.fit(file, methods="mcmc"))
    assert (found["spectral_type"], found["spectral_type_range"]) == ("L3", None)


def unjoined():
    wavelength, flux, error = pixels_of("L3 standard")
    scale = np.select([wavelength < 1.4, wavelength < 1.9], [1, 0.55], 1.2)
    return wavelength, flux * scale, error * scale


def giant():
    flux = references().flux[references().table["object"] == "HD 113285"][0]
    return WAVELENGTH, flux, flux / 100


@pytest.mark.parametrize(
    ("pixels", "options", "code", "remedy"),
    [
        ((WAVELENGTH, BLACKBODY, BLACKBODY / 50), {}, "not_a_dwarf", "check the target"),
        ((WAVELENGTH, BLACKBODY, BLACKBODY / 50), at(12), "not_a_dwarf", "check the target"),
        (giant(), {}, "not_a_dwarf", "fit extinction"),
        (unjoined(), {}, "unjoined", "a file of its own"),
        (real_pixels(), {"range": (2.1, 2.2)}, "unsupported", "Add a spectrum"),
        (pixels_of("M8 standard"), {"range": (0.7, 1.0)}, "unsupported", "a parallax"),
    ],
    ids=["hot star", "with a distance", "giant", "unjoined", "narrow", "optical"],
)
def test_what_is_withheld_and_what_would_help(pixels, options, code, remedy):
    found = summary(make_spectrum(*pixels), **options)
    assert (found["adopted"], found["adopted_from"]["withheld_code"]) == ({}, code)
    assert code in codes(found)
    assert remedy in found["verdict"]
    assert (found["kind"] == "not_a_dwarf") == (code == "not_a_dwarf")


@pytest.mark.parametrize("span", [(0.9, 1.35), (1.45, 1.8), (2.0, 2.39), (1.2, 1.9)])
@pytest.mark.parametrize("name", ["M8 standard", "L3 standard", "Gliese 584C", "HN Peg B"])
def test_part_of_a_dwarfs_spectrum_is_still_a_dwarfs(name, span):
    found = summary(name, range=span, grids="diamondback")
    assert found["kind"] in ("dwarf", "young")
    assert "teff" in found["adopted"]


def test_triage_has_the_kind_and_withholds_alike():
    hot = "".join(f"{w} {f} {f / 50}\n" for w, f in zip(WAVELENGTH, BLACKBODY, strict=True))
    files = {"young.fits.gz": dwarfscope.example(YOUNG).data, "hot.txt": hot.encode()}
    young, star = finish(triage_batch([from_bytes(*pair) for pair in files.items()], Settings()))
    assert (young["kind"], young["gravity_class"]) == ("young", "very_low")
    assert (star["kind"], star["spectral_type"], star["status"]) == ("not_a_dwarf", "", "ok")
    assert "not_a_dwarf" in star["flags"]
    assert "teff" not in star


def test_blanked_pixels_do_not_drown_a_sharp_spectrum():
    known, flux, _ = pixels_of("T4 standard")
    wavelength = np.geomspace(0.95, 2.4, 4000)
    flux = np.interp(wavelength, known, flux / flux.max())
    error = np.full(4000, 0.01)
    flux[2800:2803], error[2800:2803] = -1e6, 1e6
    found = summary(make_spectrum(wavelength, flux, error))
    assert found["spectral_type"] == "T4"
    assert found["spectrum"]["n_usable"] == 3997
