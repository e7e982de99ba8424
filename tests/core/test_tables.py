"""Tables of photometry and of targets, as people, catalogues and spreadsheets write them."""

import gzip
import io

import pytest
from astropy.table import Table
from samples import CASES

import dwarfscope
from dwarfscope import InputError, Photometry, Settings, read_photometry
from dwarfscope.checks.report_card import sigmas
from dwarfscope.triage.table import read_entries

BANDS = (Photometry("2MASS.J", 13.74, 0.03), Photometry("WISE.W2", 11.2, 0.04))
CLEAN = "filter,mag,error\n2MASS.J,13.74,0.03\nWISE.W2,11.2,0.04\n"
TARGETS = "file,name,j_2mass,j_2mass_err,parallax_mas\na.fits,Kelu-1,13.74,0.03,100.5\n"
VALUES = {"j_2mass": 13.74, "j_2mass_err": 0.03, "parallax_mas": 100.5}


def by_astropy(form):
    def save(text):
        stream = io.BytesIO() if form in ("votable", "fits") else io.StringIO()
        Table.read(text, format="ascii.csv").write(stream, format=form)
        return stream.getvalue()

    return save


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def continental(text):
    text = text.replace(",", ";")
    for number in ("13.74", "0.03", "11.2", "0.04", "100.5"):
        text = text.replace(number, number.replace(".", ","))
    return text


WAYS = {
    "clean": str,
    "gzip": lambda text: gzip.compress(text.encode()),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "semicolons and decimal commas": continental,
    "Excel's sep line": lambda text: "sep=;\n" + continental(text),
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces": lambda text: text.replace(",", " "),
    "spaces after commas": lambda text: text.replace(",", ",  "),
    "aligned": each_line(lambda line: "".join(cell.ljust(14) for cell in line.split(","))),
    "commented header": lambda text: "# " + text.replace(",", " "),
    "commented header with commas": lambda text: (
        "# "
        + text.replace(",", ", ", text.split("\n")[0].count(","))
        .replace("0,", "0 ")
        .replace(",1", " 1")
        .replace(",0", " 0")
        .replace(",K", " K")
    ),
    "remarks": lambda text: "# file of the mag in each filter\n\n" + text + "# the end\n",
    "a title and empty rows": lambda text: "My file of filter and mag,,\n,,\n" + text + ",,\n",
    "an index and trailing commas": each_line(lambda line: f",{line},,"),
    "upper case": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "header again": lambda text: text + text.split("\n")[0],
    "Markdown": lambda text: each_line(lambda line: f"| {line.replace(',', ' | ')} |")(
        text
    ).replace("\n", "\n|---|---|---|\n", 1),
    "fenced": lambda text: f"```csv\n{text}```\n",
    "LaTeX": each_line(lambda line: line.replace(",", " & ") + r" \\" + "\n\\hline"),
    **{form: by_astropy(form) for form in ("ascii.ecsv", "ascii.ipac", "votable", "fits")},
    **{form: by_astropy(form) for form in ("ascii.fixed_width", "ascii.rst", "ascii.mrt")},
}


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def bands(text):
    return read_photometry(as_bytes(text)).with_curves({})


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_table(way):
    table = bands(WAYS[way](CLEAN))
    assert (table, table.notes) == (BANDS, ())
    (entry,) = read_entries(as_bytes(WAYS[way](TARGETS)))
    assert (entry.file, entry.name, entry.values, entry.notes) == ("a.fits", "Kelu-1", VALUES, ())


@pytest.mark.parametrize(
    "text",
    [
        "Band\tMagnitude\te_mag\n\tmag\tmag\n----\t---\t---\n2MASS:J\t13.74\t0.03\nW2\t11.2\t0.04\n",
        "err,Passband,app_mag\n0.03,2MASS J,13.74\n0.04,W2,11.2\n",
        "band,mag\n2MASS.J,13.74 ± 0.03\nW2,11.2+-0.04\n",
        "survey,band,mag,sigma\n2MASS,J,13.74,0.03\nWISE,W2,11.2,0.04\n",
        "band,system,mag,err\nJ,2MASS,13.74,0.03\nW2,Vega,11.2,0.04\n",
        "filter,flux (mJy),err,mag,err\n2MASS.J,5,0.2,13.74,0.03\nW2,6,0.2,11.2,0.04\n",
        "band     mag    err   ref\n2MASS J  13.74  0.03  Cutri\nWISE W2  11.2   0.04\n",
        "2MASS.J 13.74 0.03\nWISE.W2 11.2 0.04\n",
        "name,Jmag,e_Jmag,W2mag,e_W2mag\nKelu-1,13.74,0.03,11.2,0.04\n",
        "j_m,j_cmsig,w2mpro,w2sigmpro,w3mpro,w3sigmpro\n13.74,0.03,11.2,0.04,null,null\n",
        CLEAN + "2MASS.H,-99,-99\n2MASS.Ks,99.999,9.999\nJohnson:V,21,0.1\n2MASS.J,13.74,0.03\n",
        CLEAN + "2MASS.H,bright,0.1\n2MASS.Ks,12,16,0,03\nH,12.9,0.03\n# W1,11.5,0.03\n",
    ],
    ids=range(12),
)
def test_headings_and_rows_as_catalogues_write_them(text):
    assert bands(text) == BANDS


@pytest.mark.parametrize(
    "text",
    [
        "filter,mag,error\nW2,>9.2,\n",
        "filter,mag,error\nW2,9.2,upper limit\n",
        "filter,mag,error,limit\nW2,9.2,,TRUE\n",
        "filter,l_mag,mag,error\nW2,>,9.2,\n",
        "filter,mag,error,ph_qual\nW2,9.2,,AUUU\n",
        "filter,mag,error,detected\nW2,9.2,,no\n",
        "filter,mag,error,comment\nW2,9.2,,3σ upper limit\n",
        "w2mpro,w2sigmpro,ph_qual\n9.2,null,AUUU\n",
        "Band;Mag;Mag error;Limit\nWISE.W2;9,2;;yes\n;;;\n",
    ],
    ids=range(9),
)
def test_a_limit_is_never_a_detection(text):
    assert bands(text) == (Photometry("WISE.W2", 9.2, upper_limit=True),)


@pytest.mark.parametrize(
    ("text", "point"),
    [
        ("filter,flux (mJy),error\nF1000W,<1.5,\n", ("MIRI.F1000W", 1.5, 0, "mJy", True)),
        ("filter,flux_mJy,flux_err_uJy\nF1000W,1.5,100\n", ("MIRI.F1000W", 1.5, 0.1, "mJy")),
        ("filter,flux,error\n,uJy,uJy\nF1000W,15,1\n", ("MIRI.F1000W", 15, 1, "uJy")),
        ("filter,value,error,unit\nF1000W,1.5,0.1,mJy\n", ("MIRI.F1000W", 1.5, 0.1, "mJy")),
        ("filter,mag,error,unit\nF1000W,1.5,0.1,mJy\n", ("MIRI.F1000W", 1.5, 0.1, "mJy")),
        ("filter,mag_AB,mag_err\nF444W,21,0.1\n", ("NIRCam.F444W", 21, 0.1, "ab")),
        ("filter,mag (AB),err (mag)\nF444W,21,0.1\n", ("NIRCam.F444W", 21, 0.1, "ab")),
        ("filter,mag,err,system\nPS1.y,19,0.1,Vega\n", ("PS1.y", 19, 0.1, "vega")),
        ("filter,mag,err (mmag)\nPS1.y,19,100\n", ("PS1.y", 19, 0.1, "ab")),
    ],
    ids=range(9),
)
def test_units_and_systems(text, point):
    assert bands(text) == (Photometry(*point),)


def test_whatever_is_not_used_is_named():
    notes = " ".join(
        bands("filter,mag,err,A_band,ra\n2MASS.J,13,0.1,0.2,5\nH,12,0.1,0,5\nW1,,,,5\n").notes
    )
    for said in ("not used: A_band.", "line 4 was set aside", "Which is it: 2MASS.H, MKO.H"):
        assert said in notes


def test_a_table_may_use_curves_of_ones_own():
    table = read_photometry(b"filter,mag,err\nmine,14,0.1\nyours,14,0.1\n")
    settings = Settings(photometry=table, filters={"mine": ((1, 1.1, 1.2), (0, 1, 0))})
    assert [point.filter for point in settings.photometry] == ["mine"]
    assert settings.notes == ("yours was set aside: no curve has that name.",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ((CASES / "phot_header_only.csv").read_text(), "no rows"),
        ("filter,flux\n2MASS.J,3\n", "no unit"),
        ("FILTER,FLUX,UNIT\n2MASS.J,3,MJY\n", "mJy or MJy"),
        ("filter,mag\n2MASS.J,bright\n", "line 2"),
        ("filter,mag\nJ,13\nH,12\n", "Which is it"),
        ("filter,flux (Jy)\nW4,>1\n", "brighter than that"),
        ("object,filter,mag\nA,W1,12\nB,W1,13\n", "2 objects"),
        ("Jmag,Hmag\n13,12\n14,13\n", "several objects"),
        ("Dear colleague,\nhere it is.\n", "needs a filter"),
        (CLEAN + "W1,12,0.1\n" * 54_000, "over 2,000 rows"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        bands(text)


def assert_within_errors(value, expected):
    """This spectrum's shape points a little brighter than its magnitudes, and both count."""
    assert sigmas(expected, 0, **value) < 1.5
    assert value["median"] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("name", "count", "log_lbol", "teff", "note"),
    [
        ("reference", 4, -4.32, None, ""),
        ("ps1_ab", 1, -4.32, 1600, "Taken as AB magnitudes: PS1.y"),
        ("mag_and_flux", 4, -4.32, None, "not used: flux, flux_err"),
        ("wise_blank_error", 4, -4.32, 1600, ""),
        ("limit_floats", 4, -4.32, None, ""),
        ("svo_names", 4, -4.32, None, ""),
        ("typed_names", 4, -4.32, None, ""),
        ("with_sdss", 5, -4.32, None, "Taken as AB magnitudes: SDSS.z"),
        ("bars", 4, -4.32, None, ""),
        ("vizier", 4, -4.32, None, ""),
        ("headerless", 4, -4.32, None, ""),
        ("null_error", 4, -4.32, None, "WISE.W1 has no error"),
        ("blank_mag", 3, -4.32, None, "WISE.W1 has no value"),
    ],
)
def test_the_cases(name, count, log_lbol, teff, note):
    table = read_photometry(next(CASES.glob(f"phot_{name}.*")))
    options = {"parallax": (100, 1), "grids": "diamondback", "methods": "rfr"}
    found = dwarfscope.summarize(
        dwarfscope.fit(CASES / "relative.csv", photometry=table, **options)
    )
    assert len(table) == count
    assert_within_errors(found["adopted"]["log_lbol"], log_lbol)
    if teff:
        assert_within_errors(found["adopted"]["teff"], teff)
    assert note in " ".join(found["notes"])


def test_a_limit_that_only_lacks_its_error_does_not_add_to_the_luminosity():
    table = read_photometry((CASES / "phot_reference.csv").read_bytes() + b"WISE.W2,9.20,\n")
    options = {"parallax": (100, 1), "grids": "diamondback", "methods": "rfr"}
    found = dwarfscope.summarize(
        dwarfscope.fit(CASES / "relative.csv", photometry=table, **options)
    )
    assert_within_errors(found["adopted"]["log_lbol"], -4.32)


@pytest.mark.parametrize(
    ("headings", "cells", "values"),
    [
        ("Jmag,e_Jmag,Plx,e_Plx", "13,0.1,50,2", (13, 0.1, 50, 2)),
        ("j_m,j_cmsig,parallax,parallax_over_error", "13,0.1,50,25", (13, 0.1, 50)),
        ("2MASS J,J err,PLX_VALUE,PLX_ERROR", "13,0.1,50,2", (13, 0.1, 50, 2)),
        ("J,eJ,parallax (arcsec),parallax_err", "13,0.1,0.05,0.002", (13, 0.1, 50, 2)),
        ("J_MKO,J_2MASS,J_2MASS_err,plx_mas,plx_err_mas", "12,13,0.1,50,2", (13, 0.1, 50, 2)),
    ],
)
def test_headings_of_targets(headings, cells, values):
    (entry,) = read_entries(f"file,{headings}\na.fits,{cells}\n".encode())
    assert tuple(entry.values.values()) == pytest.approx(values)


def test_rows_of_targets_stand_alone():
    text = "file,Jmag,ph_qual,age_min (Myr),age_max,distance\n"
    text += "a,13,AAA,100,200,9\nb,17,UAA,,,\nc,-999,,,,\nd,ten,,,,\nspectra\\e.fits,,,,,\n"
    a, b, c, d, e = read_entries(text.encode())
    assert a.values == {"j_2mass": 13, "age_min_gyr": 0.1}
    assert a.notes == ("These columns were not used: age_max, distance.",)
    assert (b.values, c.values) == ({}, {})
    assert "only a limit" in b.notes[0]
    assert "Jmag is 'ten'" in d.refusal
    assert (e.file, e.name) == ("spectra/e.fits", "e.fits")


def test_file_names_stay_as_they_are():
    names = ["/data/a.fits", "my dwarf.txt", "ｆｕｌｌ.txt", "1,5.txt"]
    assert [
        entry.file for entry in read_entries("\n".join(["file", *names[:3]]).encode())
    ] == names[:3]
    quoted = "file,note\n" + "".join(f'"{name}","two\nlines"\n' for name in names)
    assert [entry.file for entry in read_entries(quoted.encode())] == names
