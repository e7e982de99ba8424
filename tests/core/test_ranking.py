"""What each χ² belongs to, what the ranking says, and which grids are folded away."""

import numpy as np
import pytest
from scipy.optimize import differential_evolution

import dwarfscope
from dwarfscope import Likelihood, Settings
from dwarfscope._util.progress import finish
from dwarfscope.fitting.explore import Explorer
from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.prepare import prepare
from dwarfscope.methods.closest import closest_row
from dwarfscope.methods.evidence import weigh
from dwarfscope.report import results
from dwarfscope.report.sentences import of_best
from dwarfscope.synthetic import points_of

THREE = "diamondback,btsettl,atmo2020pp"


def fitted(name, **options):
    example = dwarfscope.example(name)
    return dwarfscope.fit(example.spectrum(), **example.options | options)


def problem_of(name, grid):
    target = prepare([dwarfscope.example(name).spectrum()], Settings(grids=grid))
    return target.problem(target.models[0])


@pytest.fixture(scope="module")
def fit():
    return fitted("HN Peg B", grids=THREE)


@pytest.mark.parametrize("options", [{}, {"error_model": "fractional"}, {"extinction": True}])
def test_each_chi2_is_that_of_the_stored_curve_and_mcmc_fits_more_closely(options):
    fit = fitted("HN Peg B", grids="diamondback,burrows2006", **options)
    for result in results.fit_nodes(fit):
        data, facts = results.observed_of(result), about(result)
        chi2 = (((data["flux"] - result["prediction"]["best"]) / data["error"]) ** 2).sum()
        assert chi2 / facts["degrees_of_freedom"] == pytest.approx(facts["chi2_reduced"], rel=1e-4)
    entries = dwarfscope.summarize(fit)["fits"]
    for forest, chain in zip(entries[::2], entries[1::2], strict=True):
        assert chain["chi2_reduced"] < forest["chi2_reduced"]
        teff = forest["parameters"]["teff"]["median"]
        assert forest["best_parameters"]["teff"] == pytest.approx(teff)


@pytest.mark.parametrize("name", ["HN Peg B", "Gliese 584C"])
def test_mcmcs_chi2_does_not_depend_on_the_seed(name):
    fits = (fitted(name, grids=THREE, methods="mcmc", seed=seed) for seed in range(10))
    each = [{e["grid"]: e["chi2_reduced"] for e in dwarfscope.summarize(f)["fits"]} for f in fits]
    for grid in each[0]:
        values = [chi2[grid] for chi2 in each]
        assert max(values) < 1.02 * min(values)


@pytest.mark.parametrize(
    ("name", "grid"),
    [("L3 standard", "diamondback"), ("T5 standard", "cholla"), ("L6 standard", "burrows2006")],
)
def test_the_closest_model_is_that_of_a_slow_global_search(name, grid):
    likelihood = Likelihood(problem_of(name, grid))

    def chi2(columns):
        return np.minimum(likelihood.least_squares(columns.T.copy()).chi2, 1e15)

    limits = list(zip(likelihood.low, likelihood.high, strict=True))
    slow = differential_evolution(
        chi2,
        limits,
        vectorized=True,
        updating="deferred",
        polish=False,
        seed=0,
        tol=1e-4,
        popsize=30,
    )
    assert chi2(closest_row(likelihood, likelihood.model.nodes[0])[:, None]) < 1.005 * slow.fun


def test_explore_gives_the_cards_chi2_at_the_closest_model(fit):
    for result in results.fit_nodes(fit, ranked=True):
        facts, spectra = about(result), results.spectra_of(fit)
        explorer = Explorer(facts["grid"], spectra, results.settings_of(fit), THREE.split(","))
        for point in (points_of(explorer.model, facts["best_parameters"])[0], explorer.closest()):
            assert explorer.at(point).chi2_reduced == pytest.approx(facts["chi2_reduced"], rel=0.01)


def test_the_likelihood_by_wavelength_sums_to_the_whole():
    problem = problem_of("L3 standard", "diamondback")
    evidence, correlated = finish(weigh(problem)), problem.correlated
    flux = correlated._scaled(evidence.points, None)[0]
    whole = (correlated._by_amplitude(flux) - correlated._log_prior).mean(axis=1).max()
    assert evidence.by_wavelength()["log_likelihood"].sum() == pytest.approx(whole, abs=0.01)


def test_the_ranking_tells_the_most_probable_from_the_closest():
    summary = dwarfscope.summarize(fitted("G 196-3B", grids="diamondback,btsettl", methods="mcmc"))
    probable, closest = summary["fits"]
    assert summary["closest_grid"] == "btsettl"
    assert of_best(summary) == (
        f"Diamondback is the most probable grid ({probable['weight']:.0%} of the evidence), and "
        f"BT-Settl is the closest (reduced χ² = {closest['chi2_reduced']:.1f})"
    )


def test_no_share_of_the_evidence_is_claimed_where_no_grid_fits():
    summary = dwarfscope.summarize(
        fitted("T9 standard", grids="diamondback,btsettl", methods="mcmc")
    )
    assert of_best(summary).startswith("No grid fits well")
    assert "evidence" not in summary["verdict"]


def test_a_default_grid_without_weight_is_folded_away_but_never_a_chosen_one():
    summary = dwarfscope.summarize(fitted("Gliese 570D", methods="mcmc"))
    assert summary["folded"]["btsettl"] == (
        "BT-Settl is folded away: its models do not reach this temperature."
    )
    assert summary["best_grid"] not in summary["folded"]
    chosen = dwarfscope.summarize(fitted("Gliese 570D", methods="mcmc", grids="btsettl,auto,auto"))
    assert "btsettl" not in chosen["folded"]
