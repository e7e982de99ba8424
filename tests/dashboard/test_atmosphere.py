"""A retrieved atmosphere at the command, in the exports and on the page."""

import csv
import html
import io
import json
import re

import pytest
from bokeh.models import Legend
from samples import HOSTILE
from scenes import drawn

import dwarfscope
from dwarfscope_app import export, plots
from dwarfscope_app.cli import main


def test_the_librarys_commands(starter, capsys):
    def run(*words, status=0):
        with pytest.raises(SystemExit) as end:
            main(["opacities", *words])
        assert end.value.code == status
        return "".join(capsys.readouterr())

    assert "H₂O, CH₄, NH₃, CO, CO₂, H₂S, PH₃ are approximate" in run("list")
    assert json.loads(run("list", "--json"))["ready"]
    assert "There is no nowhere" in run("import", "nowhere", status=2)
    assert "Choose from: starter" in run("remove", "h2o", status=2)
    assert "Removed" in run("remove", "starter")
    assert "dwarfscope opacities fetch" in run("list")


def texts_of(view_name, fit):
    state, text = drawn(view_name, fit)
    assert not (state.runner.failed or state.stale)
    return text


@pytest.mark.parametrize(
    "spans", [[(1.1, 2.4), (3, 5)], [(6.2, 9), (9, 14)]], ids=["both", "alone"]
)
def test_everything_shows_an_atmosphere_of_two_instruments(
    starter, brief_chains, spans, tmp_path, capsys, typeset
):
    spectra = [
        dwarfscope.simulate("atmosphere", range=span, seed=i).assign_attrs(name=f"{HOSTILE}{i}")
        for i, span in enumerate(spans)
    ]
    fit = dwarfscope.fit(spectra, atmosphere=True, separate=True)
    summary = dwarfscope.summarize(fit)
    assert sum(entry["grid"] == "atmosphere" for entry in summary["separate"]) == 2

    dwarfscope.save_fit(fit, tmp_path / "fit.nc")
    with pytest.raises(SystemExit):
        main(["show", str(tmp_path / "fit.nc")])
    printed = capsys.readouterr().out
    assert "Atmosphere (approximate opacities)" in printed
    assert "<" in next(line for line in printed.splitlines() if "log PH₃" in line)

    products = [name for name in export.PRODUCTS if not name.startswith(("type", "tracks"))]
    made = {product: export.render(fit, product) for product in products}
    rows = csv.DictReader(io.StringIO(made["table.csv"].decode("utf-8-sig")))
    limits = [row["log_vmr_ph3_upper_limit"] for row in rows if row["grid"] == "atmosphere"]
    assert min(map(float, filter(None, limits))) < -3
    assert b"--atmosphere" in made["repeat.txt"]
    assert b"--grid atmosphere" not in made["repeat.txt"]
    assert b"Foreman-Mackey" in made["references.bib"]
    assert b"<script" not in made["report.html"]
    table = made["table.tex"].decode()
    assert "log H$_2$O" in table
    assert "$< -" in table
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    )
    typeset("pdflatex", "-halt-on-error", "a.tex")

    structure = plots.to_bokeh(plots.temperature_structure(fit))
    assert len(structure.select_one(Legend).items) == 3
    assert plots.corner(fit, "atmosphere")
    for view in ("Fit", "Forest", "Checks", "Save"):
        assert texts_of(view, fit)
    assert "for MCMC on Atmosphere" in texts_of("Posterior", fit)
    shown = texts_of("Atmosphere", fit)
    assert "What each instrument alone predicts" in shown
    assert re.search(r"&lt; [−-]\d", html.unescape(shown))


def test_a_fit_without_an_atmosphere_has_none_of_its_figures(benchmark_fit):
    with pytest.raises(dwarfscope.InputError, match="no atmosphere"):
        export.render(benchmark_fit, "profile.pdf")
