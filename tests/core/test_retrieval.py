"""Free retrievals, from the data to the fit's file."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, logsumexp

import dwarfscope
from dwarfscope import InputError, synthetic
from dwarfscope._util.progress import finish
from dwarfscope._util.quantities import OFFSET
from dwarfscope.checks.coverage import calibrate
from dwarfscope.checks.evaluate import Trial
from dwarfscope.fitting.prepare import prepare
from dwarfscope.fitting.retrieval import retrieval_target
from dwarfscope.methods.mcmc.ensemble import sample_by_ensemble
from dwarfscope.models.atmosphere import atmosphere
from dwarfscope.models.errors.empirical import FITTED_RANGE, fitted_correlation
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.opacities import library
from dwarfscope.saved.fitfile import fit_bytes
from dwarfscope.spectra.resample import interpolation

TRUTH = {"logg": 4.5, "t_1bar": 480.0, "log_vmr_h2o": -3.0, "log_vmr_ch4": -3.2}
# With the profile's shape known, a brief chain is enough.
SHAPE = {f"t_node_{i + 1}": r for i, r in enumerate((0.55, 0.55, 0.57, 0.62, 0.7, 0.8, 0.87))}


def retrieved(fit):
    return [entry for entry in dwarfscope.summarize(fit)["fits"] if entry["grid"] == "atmosphere"]


def test_wise_0359_is_as_published(starter, data):
    """Teff is from Beiler et al. (2023), and the gases from Kothari et al. (2024)."""
    spectrum = data / "objects" / "WISE0359_Beiler_2023.txt"
    fit = dwarfscope.fit(spectrum, parallax="73.6+-2", atmosphere=True)
    (entry,), summary = retrieved(fit), dwarfscope.summarize(fit)
    found = {name: value["median"] for name, value in entry["parameters"].items()}
    assert entry["converged"]
    assert found["teff"] == pytest.approx(467, abs=40)
    assert found["log_lbol"] == pytest.approx(-6.40, abs=0.06)
    for gas, ratio in {"ch4": -0.30, "nh3": -1.46, "co": -2.05, "co2": -4.92}.items():
        assert found[f"log_vmr_{gas}"] - found["log_vmr_h2o"] == pytest.approx(ratio, abs=0.4)
    water = entry["parameters"]["log_vmr_h2o"]
    assert abs(water["median"] + 3.13) < water["high"] - water["low"]
    assert {"co", "mh", "mass_mjup"} <= set(found)
    assert "upper_limit" in entry["parameters"]["log_vmr_ph3"]
    assert "upper_limit" not in entry["parameters"]["log_vmr_nh3"]
    assert "approximate" in entry["title"]
    assert any("lack Na, K" in note for note in summary["atmosphere"]["notes"])
    assert summary["best_grid"] == "atmo2020pp"
    assert entry["weight"] is None
    assert fit["atmosphere/observed/wavelength"].max() > 11.9 > fit["observed/wavelength"].max()
    again = dwarfscope.load_fit(fit_bytes(fit))
    assert dwarfscope.summarize(again) == summary

    result = again["atmosphere/fits/atmosphere/mcmc"]
    wavelength, flux = synthetic.draw_spectra(result, synthetic.chosen_draws(result))
    median = result["prediction/median"]
    drawn = interpolation(wavelength, median["wavelength"].values) @ np.median(flux, axis=0)
    assert np.median(np.abs(drawn / median - 1)) < 0.05
    library.remove("starter")
    with pytest.raises(InputError, match="No opacities are installed"):
        synthetic.draw_spectra(result, synthetic.chosen_draws(result))


def test_data_that_no_grid_reaches_get_the_atmosphere_alone(starter, brief_chains):
    spectrum = dwarfscope.simulate("atmosphere", range=(6.2, 15), radius_rjup=1.1, **TRUTH)
    options = {"fixed": SHAPE | {"logg": 4.5}, "photometry": "MIRI.F1800W>5", "atmosphere": True}
    fit = dwarfscope.fit(spectrum, parallax="100+-0.1", **options)
    (entry,), summary = retrieved(fit), dwarfscope.summarize(fit)
    for name, value in (TRUTH | {"radius_rjup": 1.1}).items():
        own = entry["parameters"][name]
        assert abs(own["median"] - value) <= 1.5 * (own["high"] - own["low"]), name
    assert entry["parameters"]["logg"] == {"median": 4.5, "low": 4.5, "high": 4.5}
    assert entry["nuisance"][f"{OFFSET}log_vmr_h2o"]["high"] > 0.2  # gravity's error is still there
    assert "upper_limit" in entry["parameters"]["log_vmr_co"]  # its band is at 4.7 µm
    assert any("No grid was fitted" in note for note in summary["notes"])
    assert summary["adopted"]["log_lbol"]["median"] == pytest.approx(
        entry["parameters"]["log_lbol"]["median"], abs=0.1
    )
    assert dwarfscope.synthetic_magnitudes(fit, ["MIRI.F1000W"])["MIRI.F1000W"]


def test_each_window_has_an_error_of_its_own(starter):
    """The likelihood is a plain sum of multivariate normals, and simulations have such errors."""
    spectrum = dwarfscope.simulate("atmosphere", range=(1.6, 5), **TRUTH)
    model = finish(atmosphere())
    problem = retrieval_target([spectrum], dwarfscope.Settings(), model).problem(model)
    fast, points = problem.correlated, model.nodes[55:70:5]
    seen, noise, wavelength = fast.bins.flux, fast.bins.variance, fast.bins.wavelength
    shape = fitted_correlation(wavelength) * np.outer(*[np.hypot(seen, 0.2)] * 2)
    sizes = np.linspace(*FITTED_RANGE, 23)
    chances = log_softmax(-0.5 * ((sizes[:, None] - sizes) / 0.2) ** 2, axis=1)
    window, slow = np.digitize(wavelength, [2.25, 3.375]), []
    for flux in model.bind(fast.bins)(points)[0].astype(float):
        weight = 1 / (noise + 0.05**2)
        misses = seen - flux * ((flux * weight) @ seen / (flux**2 @ weight))
        total = len(seen) / 2 * np.log(2 * np.pi) - np.log(23)
        for own in (window == i for i in range(3)):
            covariances = (np.diag(noise[own]) + 100**s * shape[own][:, own] for s in sizes)
            each = [stats.multivariate_normal(cov=c).logpdf(misses[own]) for c in covariances]
            total += logsumexp(chances + each, axis=1)
        slow.append(logsumexp(total))
    np.testing.assert_allclose(fast.log_likelihood(points, None, None)[0], slow, rtol=1e-4)

    flat, rng = np.ones((2000, len(wavelength))), np.random.default_rng(0)
    drawn = fast.error.sample(flat, np.full(2000, np.nan), np.ones_like, rng)
    first, last = (np.log10(np.diff(drawn[:, window == i]).std(axis=1)) for i in (0, 2))
    assert np.std(first - last) / np.sqrt(2) == pytest.approx(0.2, abs=0.03)


def test_npe_learns_the_atmosphere_and_spares_the_grids(starter, budget):
    budget(2, 10_000, 1000, 10_000)
    example = dwarfscope.example("T8 standard")
    fit = dwarfscope.fit(example.spectrum(), atmosphere=True, cloud=True, methods="npe")
    methods = {(e["grid"] == "atmosphere", e["method"]) for e in dwarfscope.summarize(fit)["fits"]}
    assert methods == {(True, "npe"), (False, "rfr"), (False, "mcmc")}
    found = retrieved(fit)[0]["parameters"]
    assert "log_p_cloud" in found
    assert not {"radius_rjup", "log_lbol"} & set(found)
    coverage = finish(calibrate("atmosphere", "npe", 200, Trial(range=(4, 5))))["coverage"]
    assert coverage.sel(level=0.68).mean() == pytest.approx(0.68, abs=0.08)


def test_another_kind_of_object_gets_its_grids_and_the_reason(starter):
    fit = dwarfscope.fit(dwarfscope.example("L5 standard").spectrum(), atmosphere=True)
    summary = dwarfscope.summarize(fit)
    assert "cloud-free T and Y dwarfs, and this object's type is L5" in summary["verdict"]
    assert summary["atmosphere"]["withheld"] in summary["verdict"]
    assert summary["adopted"]
    assert not retrieved(fit)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fixed": "log_vmr_hcn=-6"}, "lack HCN"),
        ({"range": "0.7:1.05"}, "opacities cover 1.10-19.9 µm"),
        ({"methods": "rfr"}, "MCMC or NPE"),
        ({"recipe": "paper"}, "default recipe"),
        ({"limits": "t_1bar=3000:4000"}, "t_1bar runs from"),
        ({"atmosphere": False, "cloud": True}, "part of the free atmosphere"),
    ],
)
def test_what_cannot_be_retrieved_is_refused(starter, options, cause):
    with pytest.raises(InputError, match=cause):
        dwarfscope.fit(
            dwarfscope.example("T8 standard").spectrum(), **{"atmosphere": True} | options
        )


def test_without_opacities_only_the_atmosphere_is_refused(home):
    with pytest.raises(InputError, match="dwarfscope opacities fetch"):
        dwarfscope.fit(dwarfscope.example("T8 standard").spectrum(), atmosphere=True)


def test_the_ensemble_samples_a_known_skewed_posterior():
    """The model ignores its parameters, so the posterior is their priors, cut by their limits."""
    wavelength = np.linspace(1, 2, 40)
    parameters = [dwarfscope.Parameter(name, 0, 6, prior=(0, 1)) for name in "xyz"]
    model = dwarfscope.FunctionModel(
        "still", lambda x, y, z: 0 * x + wavelength, parameters, wavelength, vectorized=True
    )
    spectrum = dwarfscope.make_spectrum(wavelength, wavelength, 0.01 * wavelength)
    problem = prepare([spectrum], dwarfscope.Settings(grids=[model])).problem(model)
    chain = finish(sample_by_ensemble(Likelihood(problem), np.random.default_rng(0)))
    assert chain.converged
    quantiles = np.percentile(chain.points, [10, 50, 90, 99])
    np.testing.assert_allclose(quantiles, [0.126, 0.674, 1.645, 2.576], atol=0.02, rtol=0.04)
