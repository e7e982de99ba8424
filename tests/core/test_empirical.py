"""The empirical error model, the evidence, and what they do to real dwarfs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import dwarfscope
from dwarfscope import InputError, Likelihood, Settings, fit, simulate, summarize
from dwarfscope._util.notes import Note
from dwarfscope._util.progress import finish
from dwarfscope.calibration import relation
from dwarfscope.calibration.sample import CalibrationMatch, bundled_sample
from dwarfscope.checks.coverage import calibrate, report
from dwarfscope.checks.report_card import report_card, sigmas
from dwarfscope.fitting import verdict
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import prepare
from dwarfscope.methods.evidence import weigh
from dwarfscope.methods.forest.recipes import DefaultRecipe
from dwarfscope.models import correlated
from dwarfscope.models.errors import residuals
from dwarfscope.models.errors.kernels import fitted_curves
from dwarfscope.models.grid import whole_grid
from dwarfscope.readers.examples import benchmarks
from dwarfscope.report.results import fit_nodes
from dwarfscope.spectra.schema import usable

TRUTH = {"teff": 1450, "logg": 4.8, "mh": 0.1, "fsed": 3.3, "radius_rjup": 1.05}
QUICK = {"grids": "diamondback", "methods": "mcmc"}
THREE = "diamondback,atmo2020pp,btsettl"
T8 = {"parallax": (175.2, 1.7), "grids": "atmo2020pp", "methods": "mcmc"}


def case_of(name, **options):
    return prepare([dwarfscope.example(name).spectrum()], Settings(grids="diamondback", **options))


def problem_of(name, **options):
    case = case_of(name, **options)
    return case.problem(case.models[0])


def flags_of(entry):
    return {flag["code"]: flag for flag in entry["flag_values"]}


def test_the_set_holds_no_benchmark():
    table = bundled_sample().table
    assert not set(table["file"].str[6:11]) & set(benchmarks()["spex_file"].str[6:11])
    assert bundled_sample().flux.shape == (len(table), len(bundled_sample().wavelength))


def test_the_likelihood_is_a_plain_multivariate_normal():
    problem = problem_of("HN Peg B", range=(0.95, 2.35))
    data, fast = problem.observation, problem.correlated
    points = problem.model.draw(5, np.random.default_rng(0))
    weights, inflation = fast.error.like(problem.match)
    means = fast.bins.matrix.toarray()
    seen, noise = (
        means @ (data.flux / data.reference),
        means**2 @ (data.error / data.reference) ** 2,
    )
    known = np.diag(noise) + inflation * fast.error.covariance(weights)
    curves = fitted_curves(fast.bins.wavelength)
    fitted, slow = curves.T @ curves, []
    for model in problem.model.bind(fast.bins)(points)[0].astype(float):
        weight = 1 / (noise + 0.05**2)
        model *= (model * weight) @ seen / (model**2 @ weight)
        each = [
            stats.multivariate_normal(model, known + size**2 * fitted).logpdf(seen)
            for size in np.logspace(*correlated.FITTED_RANGE, 23)
        ]
        slow.append(logsumexp(each) - np.log(23) + len(seen) / 2 * np.log(2 * np.pi))
    np.testing.assert_allclose(Likelihood(problem).log_posterior(points), slow, atol=0.02)


@pytest.mark.parametrize(("name", "grid"), [("G 62-33B", "diamondback"), ("HN Peg B", "btsettl")])
def test_the_evidence_is_the_mean_likelihood_over_the_prior(name, grid):
    case = prepare([dwarfscope.example(name).spectrum()], Settings(grids=grid))
    problem = case.problem(case.models[0])
    points = problem.model.draw(60_000, np.random.default_rng(0))
    slow = logsumexp(Likelihood(problem).log_posterior(points)) - np.log(len(points))
    found = [finish(weigh(replace(problem, seed=seed))).log for seed in range(5)]
    assert np.median(found) == pytest.approx(slow, abs=0.4)


def test_the_evidence_finds_a_narrow_peak_beside_a_broad_one():
    """On BT-Settl this T4 has a far lower plateau near 3100 K, where most of the prior leads."""
    known = bundled_sample()
    row = known.table["file"].tolist().index("11618_11023.fits.gz")
    seen = np.isfinite(known.error[row])
    columns = bundled_sample().wavelength[seen], known.flux[row, seen], known.error[row, seen]
    spectrum = dwarfscope.make_spectrum(*columns, resolving_power=120)
    case = prepare([spectrum], Settings(grids="btsettl"))
    problem = case.problem(case.models[0])
    for seed in range(10):
        points = finish(weigh(replace(problem, seed=seed))).points
        assert np.median(problem.model.teff(points)) == pytest.approx(known.teff[row], abs=150)


def test_a_young_object_is_judged_by_young_dwarfs_and_less_surely():
    problem = problem_of("G 196-3B")
    error, match = problem.correlated.error, problem.match
    (own, wide), (usual, narrow) = error.like(match), error.like(replace(match, is_young=False))
    is_young = bundled_sample().young[error.dwarf]
    assert own[is_young].sum() > 0.5 > usual[is_young].sum()
    assert wide > 1.2 * narrow


def test_a_member_is_known_however_it_is_cut_or_scaled():
    w, f, e, _ = usable(dwarfscope.example("L6 standard").spectrum(), (1.0, 1.8))
    cut = prepare([dwarfscope.make_spectrum(w, 7e3 * f, 7e3 * e)], Settings())
    row = case_of("L6 standard").match.member
    assert cut.match.member == row
    assert bundled_sample().table["file"][row] == dwarfscope.example("L6 standard").file
    assert all(case_of(name).match.member is None for name in benchmarks().index)


def test_no_method_judges_an_object_by_its_own_residual(monkeypatch, home):
    def answers():
        problem = problem_of("L6 standard")
        recipe = DefaultRecipe(problem)
        forest = finish(recipe._train(np.random.default_rng(0)))
        ((rows, weights),) = forest.neighbours(
            recipe.features(recipe.sampled(problem.observation)), problem.match.fold
        )
        teff = relation.predict(problem.observation.parts[0], problem.match).log_teff
        likelihood = Likelihood(problem).log_posterior(problem.model.nodes[:20])
        return np.r_[weights @ forest.points[rows], teff, likelihood]

    before, row = answers(), case_of("L6 standard").match.member
    assert row is not None
    found = residuals.residuals_of(whole_grid("diamondback"), bundled_sample())
    wrong = found.shape + 5 * (found.dwarf == row)[:, None]
    monkeypatch.setattr(
        "dwarfscope.models.errors.empirical.residuals_of", lambda *_: replace(found, shape=wrong)
    )
    np.testing.assert_allclose(answers(), before, rtol=1e-6)


def test_leaving_a_dwarf_out_of_the_relation_is_as_if_it_had_never_been_there():
    case, sample = case_of("L6 standard"), bundled_sample()
    kept = np.arange(len(sample.teff)) != case.match.member
    rest = replace(
        sample, table=sample.table[kept], flux=sample.flux[kept], error=sample.error[kept]
    )
    fast, slow = (relation.predict(case.data[0], m) for m in (case.match, CalibrationMatch(rest)))
    assert np.hstack(fast) == pytest.approx(np.hstack(slow), abs=2e-3)


def test_noise_does_not_bias_the_relation_or_make_a_dwarf_look_young():
    case, rng = case_of("L5 standard"), np.random.default_rng(0)
    (part,) = case.data
    error = np.full(len(part.flux), np.median(part.flux) / 8)
    noisy = [replace(part, flux=rng.normal(part.flux, error), error=error) for _ in range(30)]
    clean, found = (
        relation.predict(part, case.match),
        [relation.predict(p, case.match) for p in noisy],
    )
    assert np.mean([f.log_teff.value for f in found]) == pytest.approx(
        clean.log_teff.value, abs=0.015
    )
    assert np.std([each.youth for each in found]) < 0.12


def test_the_posterior_holds_the_truth_where_the_naive_one_does_not():
    spectrum, known = dwarfscope.example("G 62-33B").spectrum(), benchmarks().loc["G 62-33B"]
    result = fit(spectrum, grids="diamondback", methods=["mcmc", "naive"], range=(0.9, 2.39))
    new, old = (entry["parameters"]["teff"] for entry in summarize(result)["fits"])
    assert summarize(result)["best_method"] == "mcmc"
    assert new["low"] < known["teff"] == 1939 < new["high"]
    assert known["teff"] - old["median"] == pytest.approx(400, abs=50)
    assert old["high"] - old["low"] < min(30, (new["high"] - new["low"]) / 10)


def test_the_benchmarks_lie_within_their_errors_and_bands():
    misses, within, held = [], [], []
    for name, known in benchmarks().iterrows():
        example = dwarfscope.example(name)
        result = fit(example.spectrum(), methods="mcmc", **example.options)
        summary, band = summarize(result), fit_nodes(result)[0]["prediction"]
        teff, flux = summary["fits"][0]["parameters"]["teff"], result["observed/flux"]
        within.append(sigmas(known["teff"], known["teff_err"], **teff) < 2)
        misses.append(summary["adopted"]["teff"]["median"] - known["teff"])
        held.append(((band["predictive_low"] < flux) & (flux < band["predictive_high"])).mean())
        assert "radius" not in flags_of(summary["fits"][0]) or all(
            "radius" in flags_of(entry) or "poor_fit" in flags_of(entry)
            for entry in summary["fits"]
        )
    assert sum(within) >= 9
    assert np.sqrt(np.mean(np.square(misses))) < 70  # docs/validation.md says why not 60
    assert 0.55 < np.mean(held) < 0.85


def test_the_report_card():
    card = finish(report_card("diamondback"))
    teff = card.sel(parameter="teff")
    assert np.sqrt(((teff["median"] - teff["real"]) ** 2).mean()) < 125
    assert 0.6 < teff["coverage"].sel(level=0.68) < 0.8
    assert teff["coverage"].sel(level=0.95) > 0.88
    assert card["residual"].dims == ("group", "wavelength")
    with pytest.raises(InputError, match="no report card"):
        finish(report_card("lacy2023"))


@pytest.mark.parametrize("method", ["rfr", "mcmc"])
def test_simulations_with_real_errors_are_covered(method):
    shares = report(finish(calibrate("diamondback", method, 120)))["coverage"]["0.68"]
    assert 0.6 < np.mean(list(shares.values())) < 0.78, shares


def test_a_result_says_where_its_error_was_only_fitted():
    def flag(spectrum, **options):
        return flags_of(summarize(fit(spectrum, **QUICK | options))["fits"][0]).get("unmeasured")

    wide = simulate("diamondback", range=(1, 5), **TRUTH)
    cold = simulate("atmo2020pp", range=(1, 2.4), teff=400, logg=4.5, mh=0)
    assert flag(wide, range=(1, 2.4)) is None
    assert 0.3 < flag(wide)["wavelengths"] < 0.6
    assert "at these wavelengths" in flag(wide, range=(3, 5))["text"]
    assert flag(cold, grids="atmo2020pp")["temperature"]


def test_an_unmeasured_error_widens_the_posterior():
    def width(size):
        spectrum = simulate("diamondback", range=(2.8, 5.2), **TRUTH)
        spectrum["flux"] *= 1 + size * np.sin(40 * np.log(spectrum["wavelength"]))
        teff = summarize(fit(spectrum, **QUICK))["fits"][0]["parameters"]["teff"]
        assert teff["low"] < TRUTH["teff"] < teff["high"]
        return teff["high"] - teff["low"]

    assert width(0.2) > 1.5 * width(0)


def test_an_impossible_radius_gives_way_but_not_to_a_grid_that_misses():
    example = dwarfscope.example("G 62-33B")
    case = prepare([example.spectrum()], Settings(grids=THREE, methods="rfr", **example.options))
    results = finish(Run(case).steps())
    best, second, cold = verdict.ranking(results)
    assert cold.model.name == "atmo2020pp"
    best.flags, second.flags, cold.flags = [Note("radius")], [], []
    assert verdict.ranking(results) == [second, cold, best]
    assert verdict.weights([best, second, cold]) == pytest.approx([0, 1, 0])
    second.flags = [Note("radius")]
    assert verdict.ranking(results) == [best, second, cold]


def test_the_luminosity_is_less_sure_as_less_is_seen():
    example, found = dwarfscope.example("Gliese 584C"), []
    for span in [(0.9, 2.39), (1.15, 1.35)]:
        result = fit(example.spectrum(), methods="rfr", range=span, abs_mag="2MASS.J=14.8+-0.01")
        found.append(summarize(result)["adopted"]["log_lbol"])
    whole, part = found
    assert part["high"] - part["low"] > 1.2 * (whole["high"] - whole["low"])
    assert part["low"] < whole["median"] < part["high"]


def test_one_spectrum_of_a_t8_gives_the_luminosity_of_all_three(data):
    summary = summarize(fit(data / "spectra" / "0415-0935_IRTF_SpeX.dat", **T8))
    assert summary["adopted"]["log_lbol"]["median"] == pytest.approx(-5.68, abs=0.06)


def test_the_order_of_the_files_does_not_matter_and_an_odd_scale_is_flagged(data):
    files = sorted((data / "spectra").glob("0415-0935_*"))
    first, second = (summarize(fit(files[i:] + files[:i], **T8))["fits"][0] for i in (0, 1))
    for name in ("teff", "radius_rjup"):
        one, other = first["parameters"][name], second["parameters"][name]
        assert one["median"] == pytest.approx(other["median"], rel=0.02)
    for entry in (first, second):
        assert "SpeX" in flags_of(entry)["calibration"]["spectrum"]


@pytest.mark.parametrize("method", ["rfr", "mcmc"])
def test_a_prior_on_the_fitted_error_is_used(method):
    spectrum, prior = dwarfscope.example("L5 standard").spectrum(), "log_model_error=-1.5+-0.03"
    (entry,) = summarize(fit(spectrum, grids="diamondback", methods=method, priors=prior))["fits"]
    assert entry["nuisance"]["log_model_error"]["median"] == pytest.approx(-1.5, abs=0.1)
