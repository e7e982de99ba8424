import pytest
from helpers import ROOT
from samples import CASES, real_pixels

import dwarfscope
from dwarfscope.fitting.flags import OF_A_GRID, OF_THE_DATA
from dwarfscope_app import wording
from dwarfscope_app.answer import answer
from dwarfscope_app.widgets.explanations import FLAGS, WARNINGS

L5 = dwarfscope.example("L5 standard")


def summary(spectrum, **options):
    return dwarfscope.summarize(dwarfscope.fit(spectrum, **options))


def test_the_answer_has_the_kind_its_figures_and_what_they_rest_on(benchmark_fit):
    found = answer(dwarfscope.summarize(benchmark_fit))
    assert found.title.endswith("a dwarf of field gravity")
    assert " ".join(found.figures) == "teff log_lbol radius_rjup mass_mjup logg age_gyr"
    assert "an age of" in found.basis[0]


def test_a_radius_that_three_bands_leave_open_is_no_worry():
    found = summary([], name="0415-0935", lookup=True, grids="atmo2020pp", methods="mcmc")
    radius = found["fits"][0]["parameters"]["radius_rjup"]
    assert radius["low"] < 0.7 < 1 < radius["high"]
    assert "radius" not in [doubt.code for doubt in answer(found).worries]


def test_each_doubt_is_said_once_and_the_worst_three_come_first():
    known = summary(
        L5.spectrum(),
        mag="2MASS.J=13.4",
        parallax=55,
        methods="rfr,mcmc",
        priors={"mh": (2, 0.3)},
        limits={"logg": (4, 4.4)},
    )
    found = answer(known)
    assert [doubt.code for doubt in found.worries[:2]] == ["overluminous", "radius"]
    assert len(found.worries) == 3
    said = " ".join([*found.lines(), *(doubt.text for doubt in found.flags), *found.notes])
    for words in ("too bright for its type", "5% was assumed", "is the most probable grid"):
        assert said.count(words) == 1, words
    assert len(set(doubts := [*found.worries, *found.flags])) == len(doubts)
    codes = {flag["code"] for entry in known["fits"] for flag in entry["flag_values"]}
    assert codes <= {doubt.code for doubt in doubts}


def test_an_edge_is_quoted_at_the_edge():
    cold = dwarfscope.example("T8 standard").spectrum()
    known = summary(cold, grids="diamondback", methods="mcmc", error_model="fractional")
    texts = [doubt.text for doubt in answer(known).worries + answer(known).flags]
    assert (
        "Diamondback: Teff presses against the lower edge of the grid, which is at 900 K." in texts
    )


def test_withheld_values_leave_the_reason_and_the_remedy():
    found = answer(summary(CASES / "pure_noise.csv", grids="diamondback", methods="rfr"))
    assert found.title.startswith("The data hold no significant signal")
    assert (found.figures, found.worries, found.flags) == ({}, [], [])
    assert "Check the extraction" in found.basis[0]


@pytest.mark.parametrize("name", ["fit-1", "fit-1-joint", "fit-2", "fit-3"])
def test_a_stored_fit_has_an_answer(name):
    known = dwarfscope.summarize(dwarfscope.load_fit(ROOT / "tests" / "stored" / f"{name}.nc"))
    assert answer(known).figures["teff"].startswith(f"{known['adopted']['teff']['median']:.0f}")


def test_every_flag_has_a_rank_an_explanation_and_a_short_name():
    assert (
        {*OF_THE_DATA, *OF_A_GRID}
        == set(WARNINGS)
        == set(FLAGS) - {"caution", "binary", "no_atmosphere"}
    )


def test_the_page_names_no_option_of_the_command():
    with pytest.raises(dwarfscope.InputError, match="--flux-unit") as refusal:
        L5.spectrum(flux_unit="furlongs")
    assert "(“Flux unit” in the Data view)" in wording.on_the_page(str(refusal.value))


def test_a_collapsed_posterior_is_flagged_and_a_fixed_teff_disagrees_with_nothing():
    known = dwarfscope.example("Gliese 584C")
    options = {"grids": "diamondback", "methods": "rfr", **known.options}
    collapsed = answer(summary(known.spectrum(), mass=(5, 0.1), **options))
    assert "few_draws" in [doubt.code for doubt in collapsed.worries]
    assert summary(known.spectrum(), fixed="teff=2000", **options)["cautions"] == []


@pytest.mark.parametrize(
    ("scale", "given", "missing"),
    [
        ("relative", {}, "a magnitude and a parallax"),
        ("relative", {"mag": "2MASS.J=13.4+-0.03"}, "a parallax"),
        ("relative", {"parallax": "55+-1"}, "a magnitude"),
        ("apparent", {}, "a parallax"),
    ],
)
def test_the_answer_asks_only_for_what_is_missing(scale, given, missing):
    spectrum = dwarfscope.make_spectrum(*real_pixels(), scale=scale)
    fit = dwarfscope.fit(spectrum, grids="diamondback", methods="rfr", **given)
    assert f"the luminosity, give {missing}." in answer(dwarfscope.summarize(fit), fit).basis[0]
