from dataclasses import replace
from types import SimpleNamespace

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from dust_extinction.parameter_averages import G23
from scipy import stats

import dwarfscope
from dwarfscope import Settings
from dwarfscope._util.constants import JUPITER_DILUTION, R_JUP, R_SUN
from dwarfscope._util.progress import finish
from dwarfscope.checks import coverage
from dwarfscope.checks.benchmarks import published
from dwarfscope.checks.evaluate import Trial, evaluate, report
from dwarfscope.fitting import flags
from dwarfscope.fitting.prepare import prepare
from dwarfscope.grids.fetch import fetch_grid
from dwarfscope.grids.subset import Subset
from dwarfscope.methods.forest import trees
from dwarfscope.methods.forest_method import recipe_for
from dwarfscope.methods.mcmc.sampler import sample
from dwarfscope.methods.published import forest
from dwarfscope.methods.published.chain import geweke
from dwarfscope.models.effects import Moved
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.readers.examples import benchmarks

PAPER = {"range": (0.9, 2.39), "limits": {"logg": (4.5, 6)}}


def problem_of(name="Gliese 584C", **options):
    example = dwarfscope.example(name)
    case = prepare(
        [example.spectrum()],
        Settings(**{"grids": "diamondback", **example.options, **PAPER, **options}),
    )
    return case.problem(case.models[0])


def test_the_likelihood_matches_a_plain_integral_over_the_scale():
    problem, rng = problem_of(error_model="fractional"), np.random.default_rng(0)
    data, model = problem.observation, problem.model
    points = np.column_stack([model.nodes[rng.choice(800, 6)], rng.uniform(-1.3, -0.3, 6)])
    slow = []
    for *point, log_error in points:
        flux = np.interp(data.wavelength, model.wavelength, model.spectra(np.array([point]))[0])
        sigma = np.hypot(data.error, 10**log_error * data.reference)
        best = (flux * data.flux / sigma**2).sum() / (flux**2 / sigma**2).sum()
        log_scale = np.log(best) + np.linspace(-0.5, 0.5, 2001)
        log_p = stats.norm.logpdf(data.flux, np.exp(log_scale)[:, None] * flux, sigma).sum(axis=1)
        slow.append(log_p.max() + np.log(np.trapezoid(np.exp(log_p - log_p.max()), log_scale)))
    fast = Likelihood(problem).log_posterior(points)
    np.testing.assert_allclose(fast - fast[0], np.array(slow) - slow[0], atol=0.05, rtol=1e-4)


def test_the_radius_follows_from_the_least_squares_scale():
    problem = problem_of()
    data, model = problem.observation, problem.model
    point = model.nodes[[400]]
    flux = np.interp(data.wavelength, model.wavelength, model.spectra(point)[0])
    scale = (flux * data.flux / data.error**2).sum() / (flux**2 / data.error**2).sum()
    solution = Likelihood(problem, plain=True).solve(point)
    assert solution.values["radius_rjup"] == pytest.approx(
        np.sqrt(scale / JUPITER_DILUTION), rel=1e-4
    )
    assert solution.values["radius_rjup"] * R_JUP / R_SUN == pytest.approx(
        4.435e8 * np.sqrt(scale), rel=1e-3
    )
    assert solution.chi2 == pytest.approx(
        (((data.flux - scale * flux) / data.error) ** 2).sum(), rel=1e-4
    )


def test_the_sampler_recovers_two_known_modes_in_their_proportion():
    likelihood = Likelihood(problem_of(error_model="none"))
    centres, widths = (
        np.array([[1300, 4.8, -0.2, 3], [1900, 5.2, 0.2, 6]]),
        np.array([20, 0.03, 0.02, 0.2]),
    )

    def log_posterior(points):
        first, second = (
            stats.norm.logpdf(points, centre, widths).sum(axis=1) for centre in centres
        )
        return np.logaddexp(first + np.log(0.3), second + np.log(0.7))

    likelihood.log_posterior = log_posterior
    likelihood.problem.guesses = centres + widths
    chain = finish(sample(likelihood, np.random.default_rng(0)))
    draws = chain.points.reshape(-1, 4)
    hot = draws[:, 0] > 1600
    assert chain.converged
    assert hot.mean() == pytest.approx(0.7, abs=0.04)
    np.testing.assert_allclose((draws[hot].mean(axis=0) - centres[1]) / widths, 0, atol=0.1)
    np.testing.assert_allclose(draws[hot].std(axis=0), widths, rtol=0.07)


def test_flat_trees_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    features, queries = (
        rng.normal(size=(300, 6)).astype("f4"),
        rng.normal(size=(20, 6)).astype("f4"),
    )
    targets = np.column_stack([features[:, 0], features[:, 3] ** 2])
    ours, by_group = finish(forest.grow(features, targets, np.arange(12)))
    theirs = [forest.fit_tree(features, trees.in_percent(targets), seed) for seed in range(12)]
    for leaves, query in zip(ours.leaves(queries), queries, strict=True):
        slow = sum(
            (tree.apply(features) == tree.apply([query])) * np.bincount(rows, minlength=300)
            for tree, rows in theirs
        )
        np.testing.assert_allclose(np.bincount(*ours.neighbours(leaves), 300), slow / slow.sum())
    drawn = ours.draws(leaves := ours.leaves(queries), 20_000, rng)
    for rows, reached in zip(drawn, leaves, strict=True):
        expected = np.bincount(*ours.neighbours(reached), 300)
        np.testing.assert_allclose(np.bincount(rows, minlength=300) / 20_000, expected, atol=0.015)
    drops = sum(tree.tree_.compute_feature_importances(normalize=False) for tree, _ in theirs)
    importance = by_group.sum(axis=0)
    np.testing.assert_allclose(importance.sum(axis=0) / importance.sum(), drops / drops.sum())
    assert importance.argmax(axis=1).tolist() == [0, 3]


def test_the_default_forest_on_nodes_it_has_never_seen(monkeypatch):
    trained, without = [], Subset.without
    monkeypatch.setattr(
        Subset, "without", lambda self, rows: trained.append(without(self, rows)) or trained[-1]
    )
    found = finish(evaluate("diamondback", None, Trial(limits={"logg": (4.5, 5.5)})))
    r2 = report(found)["r2"]
    assert all(
        r2[name] >= least
        for name, least in {"teff": 0.985, "logg": 0.7, "mh": 0.75, "fsed": 0.8}.items()
    ), r2
    tested = {tuple(row) for row in found["real"].values[:4].T}
    assert len(tested) == 173
    assert not tested & {tuple(row) for row in trained[0].space.points}
    np.testing.assert_allclose([share.sum() for share in found["importance"].data_vars.values()], 1)


@pytest.fixture
def fewer_trees(monkeypatch):
    monkeypatch.setattr(forest, "PAPER_TREES", 150)


def test_temperature_carries_between_grids_and_gravity_does_not(fewer_trees):
    r2 = report(
        finish(evaluate("diamondback", "btsettl", Trial(recipe="paper", range=(1.2, 2.39))))
    )["r2"]
    assert r2["teff"] >= 0.8
    assert r2["logg"] < 0.5


def test_enlargement_flatters_gravity(fewer_trees):
    trial = {
        "recipe": "paper",
        "snr": None,
        "limits": {"mh": (0, 0), "teff": (600, 1000)},
        "absolute": False,
    }
    plain, enlarged = (
        report(finish(evaluate("atmo2020pp", None, Trial(enlarge=e, **trial))))["r2"]["logg"]
        for e in (False, True)
    )
    assert enlarged > max(plain, 0.9)


@pytest.mark.parametrize("calibrated", [True, False])
def test_the_paper_forest_on_a_benchmark(calibrated, fewer_trees):
    example = dwarfscope.example("Gl 618.1B")
    fit = dwarfscope.fit(
        example.spectrum(),
        grids="diamondback",
        recipe="paper",
        methods="rfr",
        **PAPER,
        **(example.options if calibrated else {}),
    )
    found = dwarfscope.summarize(fit)["fits"][0]["parameters"]
    assert found["teff"]["median"] == pytest.approx(1651, abs=160)
    assert ("radius_rjup" in found) == calibrated
    assert not calibrated or 0.7 < found["radius_rjup"]["median"] < 1.42


def paper_chains(grid):
    for name in benchmarks().index:
        example = dwarfscope.example(name)
        fit = dwarfscope.fit(
            example.spectrum(),
            grids=grid,
            recipe="paper",
            methods="mcmc",
            **PAPER,
            **example.options,
        )
        yield name, dwarfscope.summarize(fit)["fits"][0]


def near_table_3(grid, fits):
    table = (
        published()
        .query("grid == @grid and method == 'mcmc' and parameter == 'teff'")
        .set_index("name")["median"]
    )
    return sum(
        abs(fit["parameters"]["teff"]["median"] - table[name]) <= 100 for name, fit in fits.items()
    )


@pytest.fixture(scope="module")
def on_diamondback():
    return dict(paper_chains("diamondback"))


def test_the_paper_chain_reproduces_table_3(on_diamondback):
    assert near_table_3("diamondback", on_diamondback) >= 9
    assert all("not_a_posterior" in str(fit["flags"]) for fit in on_diamondback.values())


def test_the_paper_chain_finds_the_reference_minima(on_diamondback, data):
    for row in (
        pd.read_csv(data / "reference" / "chi2-minima.csv")
        .query("grid == 'diamondback'")
        .itertuples()
    ):
        assert on_diamondback[row.name]["n_points"] == row.n_points
        assert 0.97 < on_diamondback[row.name]["chi2_reduced"] / row.best_chi2_reduced <= 1.1


def test_the_paper_chain_on_sand(data, home, serve_folder):
    serve_folder(data / "mirror")
    finish(fetch_grid("sand"))
    assert near_table_3("sand", dict(paper_chains("sand"))) >= 8


def test_geweke_tells_a_drift_from_noise():
    noise = np.random.default_rng(0).normal(size=(1000, 2))
    assert geweke(noise)
    assert not geweke(noise + 20 * (np.arange(1000) < 100)[:, None])


def test_mcmc_intervals_hold_the_truth():
    shares = coverage.report(finish(coverage.calibrate("diamondback", "mcmc", 40)))["coverage"]
    assert list(shares["0.68"]) == ["teff", "logg", "mh", "fsed", "radius_rjup"]
    assert 0.56 < np.mean(list(shares["0.68"].values())) < 0.8
    assert min(shares["0.95"].values()) > 0.84


def test_a_smaller_forest_has_its_own_place_in_the_cache(monkeypatch):
    problem = problem_of(recipe="paper")
    usual = recipe_for(problem).key
    monkeypatch.setattr(forest, "PAPER_TREES", 150)
    assert recipe_for(problem).key != usual


def test_the_wrappers_match_a_plain_sum_of_dimmed_and_shifted_spectra():
    case = prepare([dwarfscope.example("L5 standard").spectrum()], Settings(grids="diamondback"))
    grid, x = case.models[0], case.observation.wavelength[20:-20]
    asked, shift = replace(case, settings=Settings(extinction=True, binary=True)), 700
    model = Moved(asked.problem(grid, binary=True).model, shift, 0)
    point = np.array([[1600, 5, 0, 2, 1100, 4.5, 8, 0.9, 2.0]])
    first, second = grid.spectra(np.array([[1600.0, 5, 0, 2], [1100, 4.5, 0, 8]]))
    moved = np.interp(x / (1 + shift / 299792.458), grid.wavelength, first + 0.81 * second)
    slow = moved * G23(Rv=3.1).extinguish(x * u.um, Av=2.0)
    flux, valid = model.bind(case.observation)(point)
    assert valid.all()
    np.testing.assert_allclose(flux[0, 20:-20], slow, rtol=0.01)


@pytest.mark.parametrize("grid", ["atmo2020pp", "lacy2023", "btsettl"])
def test_a_forest_predicts_the_radius_of_its_own_grid_better_than_the_mean_does(grid):
    assert finish(evaluate(grid))["r2"].sel(parameter="radius_rjup").item() > 0


def test_one_model_is_too_few_to_test_a_forest_on():
    with pytest.raises(dwarfscope.InputError, match="too few models"):
        finish(evaluate("burrows2006", None, Trial(limits={"teff": (1400, 1400), "logg": (5, 5)})))


def test_an_edge_is_quoted_where_the_draws_press_on_it():
    problem, pressing, stray = problem_of(), [1400, 5, 0, 3], [2100, 5, -0.4, 3]
    problem.model.contains = lambda points: (points[:, 2] >= 0) | (points[:, 0] > 2000)  # a hole
    result = SimpleNamespace(model=problem.model, problem=problem)
    result.points = np.array([pressing] * 9 + [stray])
    edges = {(flag["parameter"], flag["side"]): flag["bound"] for flag in flags._edges(result)}
    assert edges["mh", "lower"] == 0
