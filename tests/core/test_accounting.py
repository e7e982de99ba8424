"""Everything that a file names is used, is named as unused, or is put to the user."""

import io

import astropy.units as u
import numpy as np
import openpyxl
import pytest
from astropy.io import fits
from astropy.table import Table
from samples import CASES, fits_file, real_pixels, table, text_file
from scipy import sparse

import dwarfscope
from dwarfscope import InputError, Photometry, inspect, read_photometry, read_spectrum
from dwarfscope.photometry.filters import get_filter
from dwarfscope.photometry.points import parse_photometry
from dwarfscope.readers.header import frame_of
from dwarfscope.spectra import units
from dwarfscope.spectra.schema import usable

W, F, E = real_pixels()
N = len(W)
CGS = "erg/s/cm2/um"
BANDS = {"WAVELENGTH": (W, "um"), "FLUX": (F, CGS), "FLUX_ERROR": (E, CGS)}


def read(content, **options):
    return read_spectrum(content if isinstance(content, bytes) else content.encode(), **options)


def notes_of(content, **options):
    return " ".join(inspect(read(content, **options))["notes"])


def with_cards(hdu, **cards):
    hdu.header.update(cards)
    return hdu


def jwst(*hdus, **cards):
    return fits_file(with_cards(fits.PrimaryHDU(), TELESCOP="JWST", **cards), *hdus)


@pytest.mark.parametrize(
    ("file", "expected", "tolerance"),
    [
        ("gravity_contrast.fits", {"median_snr": 30.53}, 0.003),
        ("spherex_source_flag.tbl", {"n_usable": 228, "resolving_power": 41}, 0.001),
        (
            "spherex_array_cells.xml",
            {"n_usable": 240, "median_flux": 6717},
            1e-5,
        ),
        ("mrs_rf_flux.fits", {"median_flux": 0.00204942}, 5e-5),
        ("x1dints_flat.fits", {"n_usable": 120, "median_flux": 0.00673, "median_snr": 60.2}, 0.005),
        ("workbook.xlsx", {"n_usable": 240, "median_flux": 6.197e-16}, 0.001),
    ],
)
def test_the_cases(file, expected, tolerance):
    reading = inspect(read_spectrum(CASES / file))
    assert {key: reading[key] for key in expected} == pytest.approx(expected, rel=tolerance, abs=0)


def test_a_real_gravity_spectrum_has_its_signal(data):
    reading = inspect(read_spectrum(data / "wide" / "companions" / "HR8799e_Spectra.fits"))
    assert reading["median_snr"] == pytest.approx(4.63, abs=0.01)
    assert "Not used: CONTRAST, COVARIANCE_CONTRAST." in reading["notes"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            (CASES / "aas_two_columns.txt").read_bytes(),
            "FluxA, FluxB.*--columns Wave,FluxA,e_FluxA",
        ),
        (text_file([W, F, 0.3 * F[::-1], E], "wave,flux,flux_2,err"), "flux, flux_2"),
        (text_file([W, F * 1e9, F[::-1] * 1e9], "wave (um),A (Jy),B (Jy)"), r"A \(Jy\), B \(Jy\)"),
        (fits_file(table("A", **BANDS), table("B", **BANDS)), r"\(A, B\).*--extension"),
        ((CASES / "ifs_contrast.csv").read_bytes(), "is a contrast"),
        (text_file([W, F], "# wavelength contrast", " "), "is a contrast"),
        (text_file([W, F], "wave,flux (contrast)"), "is a contrast"),
        (text_file([W, F], "wave,flux_ratio"), "is a contrast"),
        ((CASES / "empty_flux_column.txt").read_bytes(), "flux column .* is empty"),
        (text_file([W, 0 * F, E], "", " "), "flux column .* is empty"),
        (text_file([W, np.full(N, -99), E], ""), "flux column .* is empty"),
        (text_file([W, F, E], "wavelength,abmag,abmag_err"), "No flux column.*abmag"),
        (text_file([W, F, E], "# wavelength transmission sigma", " "), "No flux column"),
        (text_file([W, F, E], "a,b,c"), "No wavelength column.*a, b, c"),
        (text_file([W, F], "# wavelength, flux\nlambda,contrast"), "is a contrast"),
    ],
    ids=range(15),
)
def test_what_may_not_be_the_flux_is_put_to_the_user(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_the_column_that_the_user_chooses_is_read_and_the_others_are_named():
    spectrum = read_spectrum(CASES / "aas_two_columns.txt", columns="Wave,FluxB,e_FluxB")
    assert inspect(spectrum)["median_flux"] == pytest.approx(0.3 * 6.717, rel=1e-3)
    assert "Not used: FluxA, e_FluxA." in inspect(spectrum)["notes"]
    written = text_file([W, F, E], "bin_center_um,depth (erg/s/cm2/um),unc")
    chosen = read(written, columns="bin_center_um,depth (erg/s/cm2/um),unc")
    np.testing.assert_allclose(usable(chosen)[:3], [W, F, E], rtol=1e-5)


def test_one_spectrum_in_two_forms_needs_no_choice():
    jansky = F * W**2 / 2.99792458e14 * 1e23
    text = text_file([W, F, E, jansky, F * 1e15], f"wave,flam ({CGS}),flam_err,fnu (Jy),counts")
    np.testing.assert_allclose(usable(read(text))[:3], [W, F, E], rtol=1e-5)
    assert "Not used: fnu (Jy), counts." in notes_of(text)


@pytest.mark.parametrize(
    "header",
    [
        "# Wavelength (microns), Flux density",
        "# wavelength, normalized flux",
        "# Wavelength(um) , Flux",
        "# wavelength (um) flux",
        "# Columns: wavelength flux error",
        "# wave flux err\n# flux calibrated, wavelength corrected",
        "# SpeX spectrum, wavelength calibrated",
        "Gliese 584C prism",
        "col1 col2 col3",
    ],
)
def test_a_header_that_names_only_some_columns_loses_none(header):
    spectrum = read(text_file([W, F, E], header, " "))
    np.testing.assert_allclose(usable(spectrum)[:3], [W, F, E], rtol=1e-5)


def test_a_header_without_a_heading_for_its_row_numbers():
    text = text_file([np.arange(N) + 1, W, F, E], '"wave" "flux" "err"', " ")
    np.testing.assert_allclose(usable(read(text))[:3], [W, F, E], rtol=1e-5)


@pytest.mark.parametrize(
    "label",
    ["W/m2/cm-1", "W/(m2 cm-1)", "W m-2 (cm-1)-1", "W*m^-2 / cm^-1", "W cm m-2", "W/m²/cm⁻¹"],
)
def test_a_flux_per_wavenumber(label):
    shape, factor = units.flux_kind(label)
    per_hertz = (u.W / u.m**2 * u.cm / (299_792_458 * u.m / u.s)).to(u.erg / u.cm**2)
    assert (shape, factor) == ("f_nu", pytest.approx(per_hertz.value, rel=1e-9, abs=0))


def test_the_case_of_a_flux_per_wavenumber():
    per_wavenumber, clean = (read_spectrum(CASES / f) for f in ("per_wavenumber.csv", "clean.csv"))
    np.testing.assert_allclose(usable(per_wavenumber)[:3], usable(clean)[:3], rtol=1e-4)


def aas_table(unit, values, errors):
    rule = "-" * 80
    head = f"""Title: A spectrum
{"=" * 80}
Byte-by-byte Description of file: a.txt
{rule}
   Bytes Format Units  Label  Explanations
{rule}
   1-  8 F8.6   um     Wave   Wavelength
  10- 19 F10.6  {unit} Flux   Flux density
  21- 28 F8.6   {unit} e_Flux Uncertainty
{rule}
"""
    rows = zip(W, values, errors, strict=True)
    return head + "".join(f"{w:8.6f} {f:10.6f} {e:8.6f}\n" for w, f, e in rows)


BRIGHT = 1e-12 * (2 + np.sin(3 * W))
LOGS = np.log10(BRIGHT), np.full(N, 0.01)


@pytest.mark.parametrize(
    "content",
    [
        aas_table("[mW/m2/um]", *LOGS),
        text_file([W, *LOGS], "wave\tflux\te_flux\num\t[mW/m2/um]\t[mW/m2/um]", "\t", "%.9g"),
        text_file([W, *LOGS], f"wave,log_flux ({CGS}),err", form="%.9g"),
        fits_file(table(wave=(W, "um"), flux=(LOGS[0], "[mW/m2/um]"), err=(LOGS[1], "dex"))),
    ],
    ids=["AAS", "VizieR", "by name", "FITS"],
)
def test_a_logarithm_of_the_flux(content):
    expected = [W, BRIGHT, 0.01 * np.log(10) * BRIGHT]
    np.testing.assert_allclose(usable(read(content))[:3], expected, rtol=1e-5)


def test_brackets_around_every_unit_are_no_logarithm():
    text = text_file([W, F, E], f"wave flux err\n[um] [{CGS}] [{CGS}]", " ")
    np.testing.assert_allclose(usable(read(text))[:3], [W, F, E], rtol=1e-5)


def test_spherexs_pixel_faults_are_bad_and_a_known_source_is_not():
    flags = np.resize([2**21, 2**21 + 2**12, 2**21 + 2**10, 2**33, 0], N)
    text = text_file(
        [W, W / 40, F, E, flags], "lambda,lambda_width,flux,flux_err,flags", form="%.12g"
    )
    np.testing.assert_array_equal(read(text)["mask"], np.resize([0, 0, 1, 1, 0], N))


def test_a_coadd_of_pypeit_is_not_corrected_twice():
    frame = frame_of(read_spectrum(CASES / "pypeit_coadd_helio.fits"))
    assert (frame.name, frame.correction) == ("barycentric", 0)


@pytest.mark.parametrize(
    ("cards", "power"),
    [
        ({"INSTRUME": "NIRSPEC", "GRATING": "G140H"}, 3400),
        ({"INSTRUME": "NIRSPEC", "GRATING": "PRISM"}, 43),
        ({"INSTRUME": "MIRI", "EXP_TYPE": "MIR_LRS-FIXEDSLIT"}, 40),
    ],
)
def test_the_grating_gives_the_resolving_power(cards, power):
    reading = inspect(read(jwst(table("EXTRACT1D", **BANDS), **cards)))
    assert reading["resolving_power"] == pytest.approx(power, rel=0.1)


def test_the_target_is_in_the_slit_that_the_header_names():
    sky = table("EXTRACT1D", **BANDS | {"FLUX": (E, CGS)})
    slits = [with_cards(sky, SLTNAME="S200A2", SOURCEID=2)]
    slits.append(with_cards(table("EXTRACT1D", **BANDS), SLTNAME="S200A1", SOURCEID=1))
    data = jwst(*slits, FXD_SLIT="S200A1", EXP_TYPE="NRS_FIXEDSLIT")
    np.testing.assert_allclose(read(data)["flux"], F)
    assert "Not used: extension 1 (S200A2)." in notes_of(data)
    np.testing.assert_allclose(read(data, extension=1)["flux"], E)


def test_the_sum_of_a_whole_field_has_no_flux_scale_and_every_fit_says_so():
    spectrum = read_spectrum(CASES / "ifu_extended.fits")
    assert (spectrum.attrs["scale"], inspect(spectrum)["flux_shape"]) == ("relative", "f_nu")
    fit = dwarfscope.fit(spectrum, grids="diamondback", methods="rfr")
    assert "extended source" in " ".join(dwarfscope.summarize(fit)["notes"])
    assert read_spectrum(CASES / "ifu_extended.fits", flux_unit="Jy").attrs["scale"] == "apparent"


def test_integrations_in_extensions_of_their_own_are_averaged():
    hdus = [table("EXTRACT1D", **BANDS | {"FLUX": (F * k, CGS)}) for k in (0.9, 1.1)]
    data = jwst(*(with_cards(hdu, INT_NUM=i + 1) for i, hdu in enumerate(hdus)))
    np.testing.assert_allclose(usable(read(data))[:3], [W, F, E / np.sqrt(2)])


def test_a_sparse_covariance_as_astropy_writes_it():
    correlation = np.eye(N) + 0.4 * (np.eye(N, k=1) + np.eye(N, k=-1))
    upper = sparse.coo_array(np.triu(correlation * np.outer(E, E)))
    cells = {"INDXI": upper.row, "INDXJ": upper.col, "COVARIJ": upper.data}
    matrix = fits.table_to_hdu(Table(cells, meta={"COVSHAPE": str((N, N)), "EXTNAME": "COVAR"}))
    spectrum = read(fits_file(table(WAVE=(W, "um"), FLUX=(F, CGS)), matrix))
    np.testing.assert_allclose(spectrum["error"], E)
    assert inspect(spectrum)["correlated_pixels"] == pytest.approx(1.8, rel=0.01)


def test_an_extension_that_is_not_read_is_named():
    data = fits_file(table(**BANDS), fits.ImageHDU(np.ones(N), name="TELLURIC"))
    assert "Not used: extension 2 (TELLURIC)." in notes_of(data)


def test_a_definition_in_a_heading_does_not_change_its_role():
    plain = read_spectrum(text_file(real_pixels()).encode())
    defined = text_file(real_pixels(), "wave,flux = signal - sky,err = root of variance")
    assert read_spectrum(defined.encode())["error"].equals(plain["error"])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_a_workbook_is_read_by_its_sheets():
    def rows(flux):
        head = [["My dwarf"], [], ["wavelength\n(um)", f"flux ({CGS})", "error"]]
        return [*head, *np.transpose([W, flux, E]).tolist()]

    one = workbook(About=[["Observed in 2004"]], Spectrum=rows(F))
    np.testing.assert_allclose(usable(read(one))[:3], [W, F, E])
    assert "not used: About (sheet 1)" in notes_of(one)
    two = workbook(A=rows(F), B=rows(2 * F))
    with pytest.raises(InputError, match=r"A \(sheet 1\), B \(sheet 2\).*--extension"):
        read(two)
    np.testing.assert_allclose(read(two, extension=2)["flux"], 2 * F)
    bands = workbook(Bands=[["filter", "mag", "error"], ["2MASS.J", 13.74, 0.03]])
    assert read_photometry(bands) == (Photometry("2MASS.J", 13.74, 0.03),)


def test_the_twelve_bands_of_miri_and_one_more_spectrum_are_one_fit():
    pieces = np.array_split(np.array([W, F, E]), 13, axis=1)
    spectra = [dwarfscope.make_spectrum(*piece, scale="apparent") for piece in pieces]
    fit = dwarfscope.fit(spectra, grids="diamondback", methods="rfr")
    summary = dwarfscope.summarize(fit)
    assert len(summary["spectra"]) == 13
    assert summary["fits"][0]["parameters"]["teff"]["median"] == pytest.approx(1350, abs=250)


def bands(text, **curves):
    return read_photometry(text.encode()).with_curves(curves)


def test_jwsts_catalogue_magnitudes_are_ab():
    written, clean = (read_photometry(CASES / f"phot_jwst_abmag{end}.csv") for end in ("", "_ref"))
    assert written == clean
    assert written[0] == Photometry("F115W", 14.918, 0.03, "ab")


@pytest.mark.parametrize(
    "text",
    [
        "filter,brightness_ab,spread\nF115W,14.9,0.03\nF150W,14.5,0.03\n",
        "# band  isophotal_ab  spread\nF115W 14.9 0.03\nF150W 14.5 0.03\n",
        "what,how much\n2MASS.J,14.9\n2MASS.H,14.5\n",
    ],
    ids=range(3),
)
def test_a_header_of_photometry_that_is_not_understood_is_refused(text):
    with pytest.raises(InputError, match=r"Its headings are: (filter|band|what), "):
        bands(text)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("instrument,filter", "NICMOS,F160W"),
        ("telescope,instrument,filter", "JWST,NIRISS,F150W"),
        ("survey,filter", "HST/NICMOS,F160W"),
        ("filter", "NICMOS/F160W"),
    ],
)
def test_another_instruments_filter_does_not_get_a_bundled_curve(headings, cells):
    blanks = "," * headings.count(",")
    table = bands(f"{headings},mag,err\n{cells},15,0.1\n{blanks}W1,13,0.1\n")
    assert [point.filter for point in table] == ["WISE.W1"]
    assert "no curve has that name" in " ".join(table.notes)


def test_an_instrument_or_a_survey_keeps_its_own_filters():
    text = "survey,instrument,filter,mag,err\nCANDELS,WFC3/IR,F160W,15,0.1\nJADES,,F444W,15,0.1\n"
    assert [point.filter for point in bands(text)] == ["WFC3.F160W", "NIRCam.F444W"]


def test_petitradtrans_photometry_is_flat_between_its_edges_if_it_has_no_curve():
    text = "# a planet\n# name, w_low, w_high, flux, error\n"
    text += "Paranal/NACO.Lp, 3.4, 4.27, 1.3e-15, 2e-16\n2MASS/2MASS.H, 1.5, 1.8, 3e-15, 6e-16\n"
    flat, bundled = bands(text)
    assert bundled == Photometry("2MASS.H", 3e-15, 6e-16, "W/m2/um")
    assert flat.flux() == pytest.approx((1.3e-12, 2e-13), rel=1e-9, abs=0)
    assert get_filter(flat.filter).wavelength[[0, -1]].tolist() == [3.4, 4.27]
    assert parse_photometry(str(flat)) == flat
    curve = {"Paranal/NACO.Lp": ((3.4, 3.8, 4.2), (0, 1, 0))}
    assert bands(text, **curve)[0].filter == "Paranal/NACO.Lp"
