"""Meaning is read from the file: its units, masks, errors, wavelengths, orders and objects."""

import gzip
import io
import threading
import tracemalloc
import warnings

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from samples import CASES, fits_file, image, real_pixels, table, text_file

import dwarfscope
from dwarfscope import InputError, inspect, make_spectrum, read_spectrum
from dwarfscope.readers.conventions import CONVENTIONS
from dwarfscope.spectra import units
from dwarfscope.spectra.schema import usable

W, F, E = real_pixels()
N = len(W)
CGS = "erg/s/cm2/um"
MOST = np.arange(N) < 0.6 * N
BANDS = {"WAVE": (W, "um"), "FLUX": (F, CGS), "ERR": (E, CGS)}


def read(content, **options):
    return read_spectrum(content if isinstance(content, bytes) else content.encode(), **options)


def with_cards(hdu, **cards):
    hdu.header.update(cards)
    return hdu


def extension(name, data, **cards):
    return with_cards(fits.ImageHDU(np.asarray(data), name=name), **cards)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("pypeit_echelle", {"n_points": 250, "wavelength_min_um": 0.94, "wavelength_max_um": 2.46}),
        ("pypeit_onespec", {"median_flux": 6.191e-16, "calibrated": True, "n_usable": 232}),
        ("sdss_spspec", {"n_usable": 1400, "median_snr": 10.48, "calibrated": True}),
        ("specutils_mask", {"n_usable": 100}),
        ("euclid_fscale", {"n_usable": 501, "median_flux": 4.767e-17, "calibrated": True}),
        ("muse_stat", {"median_snr": 4.6, "has_uncertainty": True}),
        ("formosa_res", {"resolving_power": 30}),
        ("igrins_orders", {"n_points": 480, "wavelength_min_um": 1.48, "wavelength_max_um": 1.807}),
        (
            "iraf_multispec",
            {"n_points": 300, "wavelength_min_um": 0.7, "wavelength_max_um": 0.9491},
        ),
    ],
)
def test_the_cases(file, expected):
    reading = inspect(read_spectrum(CASES / f"{file}.fits"))
    assert {key: reading[key] for key in expected} == pytest.approx(expected, rel=2e-4, abs=0)


@pytest.mark.parametrize(
    ("file", "per_angstrom"),
    [("pypeit_onespec", 6.19e-16), ("euclid_fscale", 4.8e-17), ("sdss_spspec", 1.087e-16)],
)
def test_a_scale_reaches_the_flux_itself(file, per_angstrom):
    flux = usable(read_spectrum(CASES / f"{file}.fits"))[1]
    assert np.median(flux) / 1e4 == pytest.approx(per_angstrom, rel=0.03, abs=0)


def test_a_unit_given_by_hand_replaces_the_files_scale():
    own, told = (
        read_spectrum(CASES / "euclid_fscale.fits", flux_unit=unit)["flux"]
        for unit in (None, "1e-16 erg/s/cm2/A")
    )
    np.testing.assert_allclose(own, told)


def test_every_convention_has_its_source():
    assert all(convention.name and convention.source for convention in CONVENTIONS)


@pytest.mark.parametrize(
    ("label", "factor"),
    [
        ("mW/m2/um", 1),
        ("mW m-2 um-1", 1),
        ("mWm-2um-1", 1),
        ("cW/m2/nm", 1e4),
        ("mW/m2/0.1nm", 1e4),
        ("10-17mW/m2/0.1nm", 1e-13),
        ("nW/m2/um", 1e-6),
        ("W.m-2.nm-1", 1e6),
        ("erg/cm/s/Ang", 1e4),
        ("1.0E-17 erg/cm/s/Ang", 1e-13),
        ("10**(-20)*erg/s/cm**2/Angstrom", 1e-16),
        ("10**-16 erg Angstrom-1 s-1 cm-2", 1e-12),
    ],
)
def test_prefixes_and_scales_of_f_lambda(label, factor):
    assert units.flux_kind(label) == ("f_lambda", pytest.approx(factor, abs=0, rel=1e-9))


def test_a_prefix_that_is_not_known_is_never_a_metre():
    with pytest.raises(InputError, match="not understood"):
        read(text_file([W, F], "wave (um),flux (MW/M2/UM)"))


def test_an_aas_table_with_its_header_commented_out(data):
    reading = inspect(read_spectrum(data / "objects" / "WISE0359_Beiler_2023.txt"))
    assert (reading["n_usable"], reading["flux_unit"], reading["has_uncertainty"]) == (
        580,
        "Jy",
        True,
    )


def test_an_aas_table_in_milliwatts():
    stream = io.StringIO()
    columns = {
        "lambda": W * u.um,
        "Flux": F * u.Unit("mW/(m2 um)"),
        "e_Flux": E * u.Unit("mW/(m2 um)"),
    }
    Table(columns).write(stream, format="ascii.mrt")
    lines = stream.getvalue().splitlines()
    commented = [f"# {line}" for line in lines[:-N]] + lines[-N:]
    for text in (lines, commented):
        np.testing.assert_allclose(usable(read("\n".join(text)))[1:3], [F, E], rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "flags", "cards", "bad"),
    [
        ("QUAL", MOST * 1, {}, MOST),
        ("MASK", MOST * 1, {}, MOST),
        ("DQ", MOST * 256, {"TELESCOP": "HST"}, MOST),
        ("DQ", MOST * 4, {}, MOST),
        ("DQ", np.where(MOST, 4, 5), {"TELESCOP": "JWST"}, ~MOST),
        ("GPM", MOST * 1, {}, ~MOST),
        ("MASK", MOST * 1, {"DMODCLS": "OneSpec"}, ~MOST),
        ("QUALITY", np.linspace(0.5, 1, N), {}, np.zeros(N, bool)),
    ],
)
def test_a_convention_decides_what_flags_mean(name, flags, cards, bad):
    data = fits_file(with_cards(table(**BANDS, **{name: (flags, "")}), **cards))
    np.testing.assert_array_equal(read(data)["mask"], bad)


def test_a_mask_that_could_mean_either_is_asked_about():
    good = np.arange(N) >= 20
    text = text_file([W, F, E, good], "wave,flux,err,mask")
    with pytest.raises(InputError, match="--flags"):
        read(text)
    usable_by = {
        rule: inspect(read(text, flags=rule))["n_usable"] for rule in ("good", "bad", "ignore")
    }
    assert usable_by == {"good": N - 20, "bad": 20, "ignore": N}


def test_sdss_goes_by_its_and_mask():
    columns = {"flux": F * 1e13, "loglam": np.log10(W * 1e4), "ivar": (E * 1e13) ** -2}
    columns |= {"or_mask": np.ones(N), "and_mask": MOST * 2**24}
    spectrum = read(fits_file(table("COADD", **{k: (v, "") for k, v in columns.items()})))
    np.testing.assert_allclose(usable(spectrum)[1], F[~MOST])


def test_a_column_that_is_not_used_is_named():
    notes = inspect(read(text_file([W, F, E, E], "wave,flux,sky_err,fwhm")))["notes"]
    assert "Not used: sky_err, fwhm." in notes


NOISY = 1e-12 * (2 + np.sin(3 * W) + 0.05 * np.random.default_rng(1).normal(size=(2, N)))
SIGMA = np.full(N, 5e-14) * (1 + W / 100)


@pytest.mark.parametrize(
    "others",
    [
        [SIGMA],
        [NOISY[1], SIGMA],
        [NOISY[0] - 1e-12 * (2 + np.sin(3 * W)), SIGMA],
        [3e-12 * W, SIGMA],
        [NOISY[1]],
        [9e-12 * W],
    ],
    ids=["error", "raw, error", "residual, error", "sky, error", "second spectrum", "bright sky"],
)
def test_an_unnamed_row_is_an_error_only_if_it_agrees_with_the_scatter(others):
    rows = [W, NOISY[0], *others]
    with_solution = image(rows[1:], CRVAL1=1e4, CDELT1=20, CRPIX1=1)
    for data in (text_file(rows, ""), fits_file(image(rows)), fits_file(with_solution)):
        spectrum = read(data)
        np.testing.assert_allclose(spectrum["flux"], NOISY[0], rtol=1e-5)
        assert np.median(spectrum["error"]) == pytest.approx(5e-14, rel=0.2, abs=0)
        assert inspect(spectrum)["has_uncertainty"] == (others[-1] is SIGMA)


def test_the_error_is_that_of_the_flux_that_was_taken():
    text = text_file([W, F, 9 * E, E**-2, 7 * E], "wave,flux,bkgd_error,flux_ivar,wave_err")
    np.testing.assert_allclose(read(text)["error"], E, rtol=1e-5)


def test_errors_that_dwarf_the_flux_are_believed_if_named():
    np.testing.assert_allclose(read(text_file([W, F, 10 * F]))["error"], 10 * F, rtol=1e-5)


def test_a_variance_in_its_own_unit():
    data = fits_file(table(WAVE=(W, "um"), FLUX=(F * 1e9, "Jy"), VAR=((E * 1e12) ** 2, "mJy2")))
    assert inspect(read(data))["median_snr"] == pytest.approx(np.median(F / E))


def test_a_covariance_gives_the_errors_and_how_many_pixels_count_as_one():
    correlation = 0.5 ** np.abs(np.subtract.outer(np.arange(N), np.arange(N)))
    covariance = correlation * np.outer(E, E)
    in_column = fits.table_to_hdu(Table({"WAV": W, "FLX": F, "COV": covariance}))
    beside = table(WAVE=(W, "um"), FLUX=(F, CGS)), extension("COVARIANCE", covariance)
    for data in (fits_file(in_column), fits_file(*beside)):
        spectrum = read(data)
        np.testing.assert_allclose(spectrum["error"], E)
        assert inspect(spectrum)["correlated_pixels"] == pytest.approx(3, rel=0.01)


def ecsv(**meta):
    stream = io.StringIO()
    Table({"wave": W * u.um, "flux": F}, meta=meta).write(stream, format="ascii.ecsv")
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        text_file([W, F, np.full(N, 120)], "wave,flux,resolving power"),
        text_file([W, F, W / 120 * 1e3], "wave (um),flux,fwhm (nm)"),
        text_file([W, F], "# R = 120\nwave,flux"),
        text_file([W, F], "# SpeX prism, R~120\nwave,flux"),
        text_file([W, F], "# Resolving power: 120\nwave,flux"),
        fits_file(with_cards(table(**BANDS), SPEC_RES=120.0)),
        ecsv(resolving_power=120),
    ],
    ids=range(7),
)
def test_a_stated_resolving_power_is_used(content):
    assert inspect(read(content))["resolving_power"] == pytest.approx(120, rel=1e-5)


@pytest.mark.parametrize("header", ["# resolution = 13 A\nwave,flux,x2", "wave,flux,res"])
def test_a_width_or_a_residual_is_no_resolving_power(header):
    assert inspect(read(text_file([W, F, E], header)))["resolving_power"] is None


AIR = 6600 + 2.5 * np.arange(N)


@pytest.mark.parametrize(
    "content",
    [
        (CASES / "muse_stat.fits").read_bytes(),
        fits_file(image(F, CRVAL1=6600, CDELT1=2.5, CRPIX1=1, CUNIT1="Angstrom", AIRORVAC="air")),
        fits_file(image(F, CRVAL1=660, CDELT1=0.25, CRPIX1=1, CUNIT1="nm", CTYPE1="AWAV")),
        fits_file(
            with_cards(table(WAVE=(AIR, "Angstrom"), FLUX=(F, CGS)), TUCD1="em.wl;obs.atmos")
        ),
        text_file([AIR, F], "wave_air (Angstrom),flux"),
        text_file([AIR, F], "wavelength (Angstrom; air),flux"),
        text_file([AIR, F], "# Wavelengths are in air\nwave (Angstrom),flux"),
    ],
    ids=range(7),
)
def test_air_wavelengths_become_vacuum(content):
    assert inspect(read(content))["wavelength_min_um"] == pytest.approx(0.660182, abs=5e-7)


def test_vacuum_wavelengths_stay():
    for header in ("# wavelength in vacuum, airmass 1.2\nwave (A),flux", "wave (vacuum A),flux"):
        assert inspect(read(text_file([AIR, F], header)))["wavelength_min_um"] == pytest.approx(
            0.66
        )


PIXEL = np.arange(N)
SERIES = "1 1 2 1e4 2. 442 0. 1. 9. 1. 0. 1 3 1. 442. 15000. 4000. 30."
PLACE = np.linspace(-1, 1, N)


@pytest.mark.parametrize(
    ("cards", "angstrom"),
    [
        ({"CRVAL1": 1e4, "CDELT1": 2.5}, 1e4 + 2.5 * (PIXEL + 1)),
        (
            {"CRVAL1": 1e4, "CD1_1": 2.5, "CTYPE1": "WAVE", "CUNIT1": "Angstroms"},
            1e4 + 2.5 * (PIXEL + 1),
        ),
        (
            {"CRVAL1": 4.0, "CDELT1": 1e-4, "CRPIX1": 1, "CTYPE1": "WAVE-LOG", "DC-FLAG": 1},
            10 ** (4 + 1e-4 * PIXEL),
        ),
        (
            {"CRVAL1": 1.0, "CDELT1": 1e-3, "CRPIX1": 1, "CTYPE1": "WAVE-LOG", "CUNIT1": "um"},
            1e4 * np.exp(1e-3 * PIXEL),
        ),
        (
            {"CRVAL1": 5e5, "CDELT1": 1e3, "CRPIX1": 1, "CTYPE1": "WAVN"},
            1e10 / (5e5 + 1e3 * PIXEL[::-1]),
        ),
        ({"COEFF0": 4.0, "COEFF1": 1e-4}, 10 ** (4 + 1e-4 * PIXEL)),
        (
            {"CTYPE1": "MULTISPE", "WAT2_001": f'spec1 = "{SERIES}"'},
            15000 + 4000 * PLACE + 30 * (2 * PLACE**2 - 1),
        ),
    ],
    ids=["no CRPIX1", "standard", "DC-FLAG", "-LOG", "wavenumber", "SDSS", "Chebyshev"],
)
def test_wavelength_solutions(cards, angstrom):
    np.testing.assert_allclose(read(fits_file(image(F, **cards)))["wavelength"], angstrom / 1e4)


def test_a_logarithm_that_could_be_microns_is_asked_about():
    with pytest.raises(InputError, match="µm or log10"):
        read(fits_file(image(F, CRVAL1=4.0, CDELT1=1e-4, CTYPE1="WAVE-LOG")))


def half(name, which, **cards):
    own = MOST if which == 0 else ~MOST
    return with_cards(table(name, **{k: (v[own], unit) for k, (v, unit) in BANDS.items()}), **cards)


def arm(letter, own):
    rows = {"WAVELENGTH": W[own], "FLUX": F[own], "IVAR": E[own] ** -2}
    return [extension(f"{letter}_{name}", values) for name, values in rows.items()]


@pytest.mark.parametrize(
    "hdus",
    [
        [half("BLUE", 0), half("RED", 1)],
        [half("EXTRACT1D", 0, SOURCEID=7), half("EXTRACT1D", 1, SOURCEID=7)],
        [*arm("B", MOST), *arm("R", ~MOST)],
        [table(**BANDS), table("SKY", WAVE=(W, "um"), FLUX=(9 * F, CGS), ERR=(E, CGS))],
    ],
    ids=["arms", "one source", "arms as images", "beside its sky"],
)
def test_all_the_orders_are_read(hdus):
    np.testing.assert_allclose(usable(read(fits_file(*hdus)))[:3], [W, F, E])


@pytest.mark.parametrize(
    ("hdus", "named"),
    [
        ([half("EXTRACT1D", i, SOURCEID=70 + i) for i in (0, 1)], "SOURCEID 71 .extension 2"),
        ([half(f"{i}_COMBINED1D_SIGNAL", i) for i in (0, 1)], "object 1 .extension 2"),
        ([half(f"SPAT017{i}-SLIT0185-DET01", i) for i in (0, 1)], "SPAT0171-SLIT0185 .extension 2"),
    ],
)
def test_objects_are_never_joined(hdus, named):
    with pytest.raises(InputError, match=named):
        read(fits_file(*hdus))
    np.testing.assert_allclose(read(fits_file(*hdus), extension=2)["wavelength"], W[~MOST])


def test_choosing_an_object_brings_all_its_orders():
    names = [f"OBJ000{o}-DET01-ORDER000{i}" for o in (1, 2) for i in (0, 1)]
    data = fits_file(*(half(name, int(name[-1])) for name in names))
    np.testing.assert_allclose(read(data, extension=3)["wavelength"], W)


def test_rows_of_several_objects_are_never_averaged():
    text = "object,wave,flux\n" + "".join(
        f"{name},{w},{f}\n" for name in ("Kelu-1", "VB 10") for w, f in zip(W, F, strict=True)
    )
    with pytest.raises(InputError, match="object Kelu-1, object VB 10"):
        read(text)
    rows = Table({"SOURCE_ID": [3, 4], "WAVELENGTH": [W[:200], W[200:400]], "FLUX": [F[:200]] * 2})
    with pytest.raises(InputError, match="SOURCE_ID 3, SOURCE_ID 4"):
        read(fits_file(fits.table_to_hdu(rows)))


@pytest.mark.parametrize(
    "text",
    [
        text_file(
            [W, F, E], f"#Table\nwave\tflux\te_flux\num\t{CGS}\t{CGS}\n----\t----\t----", "\t"
        ),
        f"| wave (um) | flux ({CGS}) | err |\n|---|---|---|\n"
        + "".join(f"| {w} | {f} | {e} |\n" for w, f, e in zip(W, F, E, strict=True)),
        f"wave (um) & flux ({CGS}) & err \\\\\n\\hline\n"
        + "".join(f"{w} & {f} & {e} \\\\\n" for w, f, e in zip(W, F, E, strict=True)),
    ],
    ids=["VizieR", "Markdown", "LaTeX"],
)
def test_ruled_tables(text):
    spectrum = read(text)
    np.testing.assert_allclose(usable(spectrum)[:3], [W, F, E], rtol=1e-5)
    assert spectrum.attrs["scale"] == "apparent"


def test_arrays_are_taken_as_a_file_would_be():
    flux = F.copy()
    flux[5] = np.nan
    spectrum = make_spectrum(list(W[::-1]), flux[::-1], E[::-1])
    np.testing.assert_allclose(usable(spectrum)[:3], np.delete([W, F, E], 5, axis=1))
    with_units = make_spectrum(W * 1e3 * u.nm, F / 1e3 * u.Unit("W/(m2 um)"), scale="apparent")
    np.testing.assert_allclose(usable(with_units)[:2], [W, F])
    for arguments in ([W, F[1:], E], [W * 1e4, F, E], [W, "bright", E]):
        with pytest.raises(InputError):
            make_spectrum(*arguments)


@pytest.mark.parametrize("columns", ["1,3,4", [1, 3, 4], "a, c, d"])
def test_columns_as_the_command_takes_them(columns):
    spectrum = read(text_file([W, 2 * F, F, E], "a,b,c,d"), columns=columns)
    np.testing.assert_allclose(usable(spectrum)[:3], [W, F, E], rtol=1e-5)


def test_reads_at_once_leave_the_warnings_as_they_were():
    before, data = list(warnings.filters), dwarfscope.example("L5 standard").data
    threads = [
        threading.Thread(target=lambda: [read_spectrum(data) for _ in range(15)]) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert warnings.filters == before


def test_one_enormous_line_is_refused_before_it_costs_memory():
    data = gzip.compress(b"1.5 " * 20_000_000, 1)
    tracemalloc.start()
    with pytest.raises(InputError, match="a line of over"):
        read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250e6


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: ("1.5," * 1500 + "\n") * 30, "columns and the limit"),
        (lambda: ("1.5 " * 100 + "\n") * 150_000, "cells and the limit"),
        (lambda: b"SIMPLE  = T".ljust(80) + b"COMMENT".ljust(80) * 300_000, "headers hold over"),
        (lambda: '<VOTABLE><TABLE nrows="9000000000"><FIELD/></TABLE>', "cells and the limit"),
    ],
    ids=["wide", "many cells", "endless header", "declared rows"],
)
def test_other_costly_files_are_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content())
