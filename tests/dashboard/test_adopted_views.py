"""The adopted posterior on the page and in the plots, and the words for what the core reports."""

import re
import tomllib

import pytest
from helpers import ROOT
from scenes import drawn

import dwarfscope
from dwarfscope.fitting.flags import OF_A_GRID, OF_THE_DATA
from dwarfscope_app import export
from dwarfscope_app.answer import answer
from dwarfscope_app.plots.overlays import ADOPTED, GRIDS, overlays
from dwarfscope_app.views import VIEWS

CORE = ROOT / "core" / "dwarfscope"


@pytest.fixture(scope="module")
def without_a_parallax():
    spectrum = dwarfscope.example("L5 standard").spectrum()
    return dwarfscope.fit(spectrum, mag="2MASS.J=13.4+-0.03", methods="mcmc")


@pytest.fixture(scope="module")
def without_data():
    return dwarfscope.fit(log_lbol=(-4.69, 0.04), mass=(29.4, 0.2))


def test_the_adopted_posterior_lies_over_the_grids_and_has_a_corner_of_its_own(without_a_parallax):
    known = {overlay.key: overlay for overlay in overlays(without_a_parallax)}
    assert [layer.label for layer in known[GRIDS].shown][-1] == "Adopted"
    assert {"mass_mjup", "log_age", "distance_pc"} <= set(known[ADOPTED].names)


def test_the_answer_says_what_is_mostly_prior_and_gives_the_chances(without_a_parallax):
    found = answer(dwarfscope.summarize(without_a_parallax))
    assert list(found.figures)[-2:] == ["age_gyr", "distance_pc"]
    assert re.search("age are mostly the prior's. The chance .* of a binary", found.basis[0])


def test_an_earlier_fit_gains_no_age_and_no_adopted_corner():
    fit = dwarfscope.load_fit(ROOT / "tests" / "stored" / "fit-2.nc")
    assert "age_gyr" not in dwarfscope.summarize(fit)["adopted"]
    assert ADOPTED not in [overlay.key for overlay in overlays(fit)]


@pytest.mark.parametrize("name", VIEWS)
def test_every_view_draws_a_fit_of_a_luminosity_alone(name, without_data):
    state, text = drawn(name, without_data)
    assert not state.runner.failed
    assert name != "Fit" or "the given luminosity" in text


def test_the_python_that_repeats_a_fit_of_a_luminosity_runs(without_data):
    names = {}
    exec(export.render(without_data, "repeat.txt").decode().split("\n\n", 1)[1], names)
    assert dwarfscope.summarize(names["fit"]) == dwarfscope.summarize(without_data)


def test_every_code_has_a_sentence():
    tables = tomllib.loads((CORE / "report" / "sentences.toml").read_text(encoding="utf-8"))
    worded = {key.split()[0] for table in tables.values() for key in table}
    source = "".join(path.read_text(encoding="utf-8") for path in CORE.rglob("*.py"))
    codes = set(re.findall(r'\bNote\(\s*"(\w+)"', source))
    assert len(codes) > 40
    assert codes | {*OF_A_GRID, *OF_THE_DATA} <= worded
