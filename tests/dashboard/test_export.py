import csv
import io
import re
from html.parser import HTMLParser

import matplotlib.image
import pytest
from helpers import ROOT
from matplotlib.colors import to_rgb
from samples import CASES, HOSTILE, real_pixels, text_file

import dwarfscope
from dwarfscope.classification import indices, relations
from dwarfscope.classification.references import references
from dwarfscope.grids.library import families
from dwarfscope.physics.tracks import BIBCODES
from dwarfscope.readers.examples import examples
from dwarfscope_app import export
from dwarfscope_app.answer import answer
from dwarfscope_app.export import bibtex
from dwarfscope_app.export.latex import tex
from dwarfscope_app.plots.palette import grid_colour


@pytest.fixture(scope="module")
def hostile_fit():
    heading, spectra = f"wave,flux {HOSTILE.replace('(1)', '')},err", []
    for name, example in ((HOSTILE, "Gliese 584C"), ("$\\frac$", "L8 standard")):
        data = text_file(real_pixels(example), heading).encode()
        spectra.append(dwarfscope.read_spectrum(data, name=name))
    return dwarfscope.fit(
        spectra,
        grids="burrows2006",
        methods="mcmc",
        separate=True,
        photometry=["2MASS.J=16+-0.1"],
        parallax=50,
    )


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_keeps_text_as_text(hostile_fit):
    page = Elements(export.render(hostile_fit, "report.html").decode())
    assert HOSTILE in page.text
    assert answer(dwarfscope.summarize(hostile_fit)).basis[0] in page.text
    assert [attributes["src"][:18] for tag, attributes in page.tags if "src" in attributes] == [
        "data:image/svg+xml"
    ] * 4
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}


def test_csv_holds_the_numbers_and_no_formula(hostile_fit):
    rows = list(csv.DictReader(io.StringIO(export.render(hostile_fit, "table.csv").decode())))
    assert float(rows[0]["teff"]) == pytest.approx(
        dwarfscope.summarize(hostile_fit)["adopted"]["teff"]["median"], rel=1e-5
    )
    assert rows[0]["object"].startswith("'=")
    assert not any(cell.startswith(("=", "@", "+")) for row in rows for cell in row.values())


def test_latex_escapes_every_special_character(hostile_fit):
    table = export.render(hostile_fit, "table.tex").decode()
    assert (
        tex("\\input{x}_&%$#~^")
        == r"\textbackslash{}input\{x\}\_\&\%\$\#\textasciitilde{}\textasciicircum{}"
    )
    assert tex(HOSTILE) in table
    assert r"\input" not in table
    assert table.isascii()


@pytest.mark.parametrize(
    ("figure", "texts"),
    [
        (
            "spectrum",
            [
                "Wavelength (µm)",
                "Residual (σ)",
                "Diamondback",
                "BT-Settl",
                "GJ 1048B",
            ],
        ),
        ("corner", ["Teff (K)", "log g (cgs)", "Radius (RJup)", "Diamondback", "BT-Settl"]),
    ],
)
def test_figures_are_labelled_vector_graphics(figure, texts, benchmark_fit):
    drawing = export.render(benchmark_fit, f"{figure}.svg").decode()
    assert set(texts) <= set(re.findall(r"<!-- (.*) -->", drawing))
    assert "<image" not in drawing
    assert export.render(benchmark_fit, f"{figure}.pdf").startswith(b"%PDF")


def test_latex_compiles_every_table_within_the_page(benchmark_fit, hostile_fit, tmp_path, typeset):
    name = "Gl 229 Bb ε Indi Müller Ångström 褐色矮星 µ²"
    named = dwarfscope.make_spectrum(*real_pixels(), name=name)
    fits = [benchmark_fit, hostile_fit, dwarfscope.load_fit(ROOT / "tests/stored/fit-1-joint.nc")]
    fits.append(dwarfscope.fit(named, grids="diamondback", mag="2MASS.J=13.4", parallax=30))
    tables = [export.render(fit, "table.tex").decode() for fit in fits]
    start = r"\documentclass{article}\usepackage[a4paper,margin=15mm]{geometry}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, *tables, r"\end{document}"]))
    log = typeset("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex")
    assert "Overfull" not in log
    text = typeset("pdftotext", "paper.pdf", "-")
    assert f"{dwarfscope.summarize(benchmark_fit)['adopted']['teff']['median']:.0f}" in text
    assert "(U+8910)" in text


@pytest.mark.parametrize("figure", ["spectrum", "corner"])
def test_a_pdf_renders_with_its_labels_and_in_colour(figure, benchmark_fit, tmp_path, typeset):
    (tmp_path / "figure.pdf").write_bytes(export.render(benchmark_fit, f"{figure}.pdf"))
    assert "Diamondback" in typeset("pdftotext", "figure.pdf", "-")
    typeset("pdftoppm", "-png", "-singlefile", "figure.pdf", "figure")
    pixels = matplotlib.image.imread(tmp_path / "figure.png")
    assert (abs(pixels[..., :3] - to_rgb(grid_colour("diamondback"))).max(axis=2) < 0.1).sum() > 500


def test_references_cover_the_spectrum_grids_methods_and_tracks(benchmark_fit):
    keys = re.findall(
        r"(?m)^@article\{(.*),", export.render(benchmark_fit, "references.bib").decode()
    )
    assert {
        "2008ApJ...681..579B",
        "2024ApJ...975...59M",
        "2012RSPTA.370.2765A",
        "2025ApJ...988...31L",
        "terbraak2008",
        "2021BayAn..16..667V",
        "2008ApJ...689.1327S",
    } <= set(keys)
    assert len(keys) == len(set(keys))


def test_every_reference_is_a_whole_publication():
    known = bibtex._known()
    cited = [family["bibcode"] for family in families().values()]
    cited += [key for each in examples().values() for key in bibtex._of_spectrum(each.bibcode)]
    cited += [*relations.BIBCODES.values(), *indices.bibcodes(["KI-J", "K/J", "NH3-H"])]
    standards = references().table.dropna(subset="name")
    cited += [key for each in standards["bibcode"] for key in bibtex._of_spectrum(each)]
    assert {*cited, *BIBCODES.values()} <= set(known)
    for key, entry in known.items():
        fields = {name.lower() for name in re.findall(r"(?m)^  (\w+) =", entry)}
        needed = {"howpublished"} if "@misc" in entry else {"journal", "volume", "pages", "year"}
        assert {"author", *needed} <= fields, key
        assert entry.count("{") == entry.count("}"), key


@pytest.mark.parametrize("product", ["table.csv", "table.tex", "report.html"])
def test_the_tables_of_noise_hold_no_values(product):
    fit = dwarfscope.fit(CASES / "pure_noise.csv", grids="diamondback", methods="rfr")
    text = export.render(fit, product).decode()
    assert "no significant signal" in text
    assert not re.search(r"teff_low|\^\{\+|own posterior", text)


@pytest.mark.parametrize(
    ("file", "options", "flag"),
    [
        ("L2_clean.csv", {"abs_mag": "2MASS.J=10.8+-0.05"}, "overluminous"),
        ("L1_fnu_unlabelled.csv", {}, "f_nu"),
    ],
)
def test_the_adopted_row_carries_the_flags_of_the_data(file, options, flag):
    fit = dwarfscope.fit(CASES / file, grids="diamondback", methods="rfr", **options)
    adopted = next(csv.DictReader(io.StringIO(export.render(fit, "table.csv").decode())))
    assert adopted["method"] == "adopted"
    assert f"{flag}: " in adopted["flags"]
