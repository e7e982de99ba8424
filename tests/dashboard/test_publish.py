"""Figures and tables from Python, and the page's lookup."""

import asyncio
import io

import astropy.units as u
import numpy as np
import pytest
from samples import HOSTILE, real_pixels

import dwarfscope
from dwarfscope import InputError
from dwarfscope_app import export, publish
from dwarfscope_app.visitor import address
from dwarfscope_app.visitor.lookup import look_up
from dwarfscope_app.visitor.state import State


@pytest.fixture(scope="module")
def sample(shared_home):
    def fitted(example, **options):
        spectrum = dwarfscope.make_spectrum(*real_pixels(example), name="file_1.txt")
        return dwarfscope.fit(spectrum, grids="btsettl", **options)

    noise = np.random.default_rng(0).normal(size=300)
    nothing = dwarfscope.make_spectrum(np.linspace(1, 2.3, 300), noise, np.ones(300))
    return [
        fitted("Gliese 570D", name="Gl 570 D", lookup=True, age="1.4:5.2", shift=True),
        fitted("Gliese 584C", name=HOSTILE, range="1:2.2", exclude="1.35:1.42"),
        dwarfscope.fit(nothing, grids="btsettl", methods="rfr"),
    ]


@pytest.mark.parametrize("name", ["spectrum", "corner", "type", "tracks"])
@pytest.mark.parametrize(("width", "inches"), [("column", 3.35), ("page", 7.1)])
def test_a_figure_has_a_journals_width_and_keeps_within_it(sample, name, width, inches):
    figure = publish.figure(sample[0], name, width=width)
    figure.axes[0].set_title("Edited")
    figure.savefig(stream := io.BytesIO(), format="pdf")
    assert stream.getvalue().startswith(b"%PDF")
    box = figure.get_tightbbox()
    assert figure.get_figwidth() == inches
    assert -0.02 < box.x0 < box.x1 < inches + 0.02


def test_a_figure_that_a_fit_lacks_is_refused(sample):
    for fit, name in ((sample[2], "tracks"), (sample[2], "type"), (sample[0], "profile")):
        with pytest.raises(InputError, match="This fit has no"):
            publish.figure(fit, name)


def test_a_figure_names_the_object_and_has_the_unfitted_data_in_grey(sample):
    legend = publish.figure(sample[0]).axes[0].get_legend()
    assert "Gl 570 D" in [text.get_text() for text in legend.get_texts()]
    lines = {line.get_label(): line for line in publish.figure(sample[1]).axes[0].lines}
    grey = lines["Not fitted"].get_xdata()
    assert np.nanmin(grey) < 0.9 and np.nanmax(grey) > 2.3
    assert ((grey > 1.35) & (grey < 1.42)).any()
    assert not ((grey > 1.5) & (grey < 2.1)).any()


def test_a_table_has_units_and_masks_what_is_withheld(sample, tmp_path):
    table, summary = dwarfscope.table(sample), dwarfscope.summarize(sample[0])
    assert list(table["name"]) == ["Gl 570 D", HOSTILE, "spectrum"]
    assert table["teff_high"].quantity[0] == summary["adopted"]["teff"]["high"] * u.K
    units = [table[name].unit for name in ("mass_mjup", "radius_rjup", "parallax", "shift_kms")]
    assert units == [u.jupiterMass, u.jupiterRad, u.mas, u.km / u.s]
    assert table["log_lbol"].unit == u.dex(u.solLum)
    assert list(table["distance_pc"].mask) == [False, True, True]
    assert (table["age_gyr"].unit, table["distance_pc"].unit) == (u.Gyr, u.pc)
    assert table["teff"].mask[2] and table["withheld"][2]
    table.write(tmp_path / "sample.ecsv")
    assert len(dwarfscope.table(sample[0]).to_pandas()) == 1
    assert list(dwarfscope.table(sample, results=True)["method"]) == ["rfr", "mcmc"] * 2


def test_latex_carries_the_name_and_what_was_assumed(sample):
    tables = [publish.latex_table(sample[0]), publish.latex_table(sample)]
    tracks = dwarfscope.table(sample[0])["tracks"][0].replace("&", r"\&")
    for table in tables:
        assert all(words in table for words in ("Gl 570 D", "1.4-5.2 Gyr", tracks, "169.3"))
    assert "file" not in tables[0].split("\\end{tabular}")[0]
    assert "2012ApJ...752...56F" in tables[0]


def test_the_tables_of_a_fit_and_of_a_sample_compile(sample, tmp_path, typeset):
    tables = [publish.latex_table(sample[0]), publish.latex_table(sample)]
    start = r"\documentclass{article}\usepackage[a4paper,margin=15mm]{geometry}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, *tables, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    assert "Overfull" not in typeset(*command)


def test_what_was_looked_up_is_cited_and_repeated_as_numbers(sample):
    entries = publish.references(sample)
    assert all(key in entries for key in ("2012ApJ...752...56F", "2006AJ....131.1163S", "Zucker"))
    assert "2012ApJ...752...56F" not in publish.references(sample[1])
    command = export.render(sample[0], "repeat.txt").decode()
    assert "--parallax 169.3+-1.7" in command and "--lookup" not in command


def test_the_page_fills_what_was_not_typed_and_drops_an_earlier_match():
    async def steps():
        state = State()
        await state.upload("mine.fits.gz", dwarfscope.example("Gliese 570D").data)
        state.form.name = "HD 3651B"
        await look_up(state)
        assert (state.form.magnitude, state.form.parallax) == ("16.16+-0.25", "90.03+-0.72")
        state.form.param.update(name="Gl 570D", parallax="170+-1")
        await look_up(state)
        assert (state.form.magnitude, state.form.parallax) == ("15.324+-0.048", "170+-1")
        assert "570" not in address.of(state)
        await look_up(state, simbad=True)
        assert state.runner.failed
        state.load_example("HN Peg B")
        assert (state.form.name, state.found) == ("", {})

    asyncio.run(steps())
