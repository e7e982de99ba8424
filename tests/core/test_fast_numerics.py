"""Each quick calculation beside a slow and obvious one."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal

import dwarfscope
from dwarfscope import Settings
from dwarfscope._util.progress import finish
from dwarfscope.calibration.sample import CalibrationMatch, bundled_sample
from dwarfscope.classification import classify
from dwarfscope.classification.references import Comparison, references
from dwarfscope.fitting.prepare import prepare
from dwarfscope.methods.mcmc.convergence import diagnose
from dwarfscope.methods.mcmc_method import Mcmc
from dwarfscope.methods.proposal import Proposal
from dwarfscope.models.errors.kernels import bumps, correlation
from dwarfscope.models.errors.residuals import residuals_of
from dwarfscope.models.grid import whole_grid
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.spectra import resample


def problem_of(name, grid):
    case = prepare([dwarfscope.example(name).spectrum()], Settings(grids=grid))
    return case.problem(case.models[0])


@pytest.mark.parametrize(("memory", "drift"), [(0.0, 0.0), (0.7, 0.0), (0.95, 0.0), (0.5, 0.5)])
def test_convergence_is_judged_as_arviz_judges_it(memory, drift, arviz):
    rng = np.random.default_rng(0)
    chains = signal.lfilter([1], [1, -memory], rng.normal(size=(64, 300)))[:, 100:]
    chains = np.exp(0.3 * (chains + drift * rng.normal(size=(64, 1)))).round(2)  # with ties
    ess, rhat = diagnose(chains[..., None])
    draws = xr.Dataset({"x": (("chain", "draw"), chains)})
    assert ess == pytest.approx(arviz.ess(draws)["x"].item(), rel=0.08)
    assert rhat == pytest.approx(arviz.rhat(draws)["x"].item(), abs=0.002)


def test_the_effective_sample_size_tells_how_far_runs_differ():
    problem, misses = problem_of("G 62-33B", "diamondback"), []
    points = problem.model.draw(200_000, np.random.default_rng(0))
    log_p = np.concatenate([Likelihood(problem).log_posterior(p) for p in np.split(points, 100)])
    weights = np.exp(log_p - log_p.max())
    truth = np.average(points[:, 0], weights=weights)
    means = []
    for problem.seed in range(24):
        result = finish(Mcmc().run(problem))
        teff = result.draws["teff"]
        means.append(teff.mean())
        misses.append(teff.std() / np.sqrt(diagnose(teff[..., None])[0]))
    assert np.std(means, ddof=1) / np.mean(misses) == pytest.approx(1, abs=0.4)
    assert np.mean(means) == pytest.approx(truth, abs=0.06 * teff.std())


@pytest.mark.parametrize("kernels", [1, 4])
def test_a_proposal_draws_from_the_density_that_it_states(kernels):
    rng, low, high = np.random.default_rng(0), np.array([0.0, -5]), np.array([2.0, 5])
    rows = np.column_stack(
        [2 * rng.beta(2, 3, 500), rng.choice([-2, 2], 500) + rng.normal(size=500)]
    )
    proposal = Proposal(low, high, rows.clip(low, high), np.ones(500), kernels, rng)
    draws, density = proposal.draw(100_000, rng)
    inside = (np.abs(draws - [1, 0]) < [0.5, 2.5]).all(axis=1)
    assert np.mean(inside * np.exp(-density)) == pytest.approx(1 / 4, rel=0.02)
    np.testing.assert_allclose(proposal.log_density(draws[inside]), density[inside], atol=1e-6)


@pytest.mark.parametrize("grid", ["diamondback", "btsettl"])
def test_a_few_points_have_the_spectra_that_they_have_among_many(grid):
    problem = problem_of("L5 standard", grid)
    points = problem.model.draw(40, np.random.default_rng(0))
    assert grid == "diamondback" or problem.model.bridged(points) > 0
    alone = [problem.model.bind(problem.observation)(point[None])[0][0] for point in points]
    np.testing.assert_allclose(alone, problem.model.bind(problem.observation)(points)[0], rtol=1e-4)


def test_the_residuals_are_those_of_each_dwarf_alone():
    model, known = whole_grid("btsettl", sampling="SPEX-PRISM"), bundled_sample()
    found = residuals_of(model, known)
    for index in (0, 100, 200):
        row, inside = found.dwarf[index], np.isin(known.wavelength, found.wavelength)
        point = np.array([[known.teff[row], known.table["logg"][row], 0]])
        flux = model.spectra(point.clip(model.low, model.high))[0]
        flux = np.interp(found.wavelength, model.wavelength, flux)
        real, error, level = (x[row, inside] for x in (known.flux, known.error, known.reference))
        weight = 1 / (error**2 + (0.05 * level) ** 2)
        scaled = flux * np.sum(weight * flux * real) / np.sum(weight * flux**2)
        slow = (real - scaled) / level * np.isfinite(error)
        assert np.std(found.shape[index] - slow) < 0.15 * np.std(slow)


def test_simulated_errors_have_the_covariance_of_the_likelihood():
    problem = problem_of("L5 standard", "diamondback")
    error, sample = problem.correlated.error, bundled_sample()
    hottest = sample.teff.argmax()  # a model that is hotter still errs as that dwarf would
    drawn = error._draw(np.full(20_000, 1e4), np.random.default_rng(0))[0][:, error.measured]
    match = CalibrationMatch(sample, None, sample.type[hottest], 0, sample.young[hottest])
    weights, inflation = error.like(match)
    slow = inflation * error.covariance(weights)[error.measured][:, error.measured]
    np.testing.assert_allclose(np.cov(drawn.T), slow, atol=0.05 * slow.max())
    curves = bumps(error.wavelength, 0.1)
    np.testing.assert_allclose(correlation(error.wavelength, 0.1), curves.T @ curves, atol=2e-3)


@pytest.mark.parametrize("degree", [0, 2])
def test_distances_from_standards_are_those_of_a_plain_fit(degree):
    flux, spectra = classify.standards()[15], references().flux[:9]
    ours = Comparison(flux, 0.03 * flux)
    level = resample.envelope(classify.WAVELENGTH[ours.used], flux[ours.used])
    seen, x = flux[ours.used] / level, np.log(classify.WAVELENGTH[ours.used])
    weight, slow = 1 / ((0.03 * seen) ** 2 + 0.05**2), []
    for own in spectra[:, ours.used] / level:
        curve = np.polyfit(x, seen / own, degree, w=own * np.sqrt(weight))
        slow.append(np.average((seen - own * np.polyval(curve, x)) ** 2, weights=weight))
    np.testing.assert_allclose(ours.distances(spectra, degree), slow, rtol=1e-6, atol=1e-12)


def test_the_bundled_standards_are_those_of_the_bundled_files():
    np.testing.assert_allclose(classify.standards(), classify.binned_standards(), rtol=1e-9)
