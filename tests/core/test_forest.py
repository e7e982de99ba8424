"""The default forest: its trees, its importance, and its test on new spectra and real dwarfs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.tree import ExtraTreeRegressor

import dwarfscope
from dwarfscope import FunctionModel, Parameter, Settings
from dwarfscope._util.progress import finish
from dwarfscope.checks.omission import without_range
from dwarfscope.checks.predictions import forest_predictions
from dwarfscope.fitting.prepare import prepare
from dwarfscope.methods.encoding import Encoding
from dwarfscope.methods.forest import recipes
from dwarfscope.methods.forest.importance import band_importance, error_of
from dwarfscope.methods.forest.recipes import DefaultRecipe
from dwarfscope.saved.fitfile import fit_bytes

EXAMPLE = dwarfscope.example("HN Peg B")
WAVELENGTH = np.geomspace(0.9, 2.4, 500)


def recipe_of(grid="diamondback", **options):
    target = prepare([EXAMPLE.spectrum()], Settings(grids=grid, **options))
    return DefaultRecipe(target.problem(target.models[0]))


def importance_of(recipe, seed):
    return recipe.importance(finish(recipe._train(np.random.default_rng(seed))))


@pytest.fixture(scope="module")
def fit():
    return dwarfscope.fit(EXAMPLE.spectrum(), grids="diamondback", methods="rfr", **EXAMPLE.options)


def test_the_stored_trees_answer_as_scikit_learns_do(monkeypatch):
    grown, original = [], ExtraTreeRegressor.fit
    monkeypatch.setattr(recipes, "DRAWS", 1000)
    monkeypatch.setattr(recipes, "ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1))
    monkeypatch.setattr(
        ExtraTreeRegressor, "fit", lambda *a, **k: grown.append(original(*a, **k)) or grown[-1]
    )
    recipe = recipe_of()
    forest = finish(recipe._train(np.random.default_rng(0)))
    features = recipe.features(recipe.tests(20, np.random.default_rng(1))[2]).astype("f4")
    estimates = np.hsplit(features @ forest.projection, 3)
    single = features[:, :: -(features.shape[1] // 25)]
    theirs = [tree.apply(np.hstack([single, estimates[i // 24]])) for i, tree in enumerate(grown)]
    assert len(grown) == 72
    np.testing.assert_array_equal(
        forest.leaves(features) - forest.trees.roots, np.transpose(theirs)
    )
    assert len(set(forest.trees.depths)) > 1


@pytest.mark.parametrize("grid", ["diamondback", "btsettl"])
def test_importance_repeats_between_trainings_and_when_an_end_is_trimmed(grid):
    first, second = (importance_of(recipe_of(grid, range=(0.9, 2.4)), seed) for seed in (0, 1))
    trimmed = [importance_of(recipe_of(grid, range=span), 2) for span in ((1, 2.4), (0.9, 2.3))]
    for name in ("teff", "logg", "mh"):
        assert np.corrcoef(first[name], second[name])[0, 1] > 0.9
        assert np.std(first[name] - second[name]) < 1.5 * np.sqrt(
            2 * np.mean(error_of(first, name) ** 2)
        )
        for other in trimmed:
            shared = np.isin(first["wavelength"], other["wavelength"])
            assert np.corrcoef(first[name][shared], other[name])[0, 1] > 0.85


def toy(band):
    """A blackbody, of which one parameter darkens only one band."""

    def flux(teff, depth):
        planck = 3.74e11 / WAVELENGTH**5 / np.expm1(14388 / (WAVELENGTH * teff))
        return planck * (1 - depth * ((band[0] < WAVELENGTH) & (band[1] > WAVELENGTH)))

    parameters = [Parameter("teff", 1000, 2400), Parameter("depth", 0, 0.6)]
    spectrum = dwarfscope.make_spectrum(WAVELENGTH, flux(1600, 0.3), flux(1600, 0.3) / 100)
    return FunctionModel("toy", flux, parameters, WAVELENGTH), spectrum


@pytest.mark.parametrize("error_model", ["empirical", "fractional"])
@pytest.mark.parametrize("band", [(1.62, 1.74), (1.1, 1.15), (1.9, 2.3)])
def test_a_parameter_that_moves_one_band_has_its_importance_there(band, error_model):
    model, spectrum = toy(band)
    found = dwarfscope.fit(spectrum, grids=(model,), methods="rfr", error_model=error_model)
    shares = found["fits/toy/rfr/importance"].dataset
    inside = (shares["wavelength"] > band[0]) & (shares["wavelength"] < band[1])
    assert shares["depth"][inside].sum() > 0.8
    if band == (1.62, 1.74):
        by_band = band_importance(shares)
        assert by_band["share"].sel(parameter="depth", molecule="CH₄") > 0.8
        np.testing.assert_allclose(by_band["share"].sum("molecule"), 1)


def test_an_excluded_band_is_not_bridged():
    target = prepare([EXAMPLE.spectrum()], Settings(grids="diamondback", exclude="1.235:1.26"))
    wavelength = Encoding(target.observation, target.models[0]).wavelength
    assert not ((wavelength > 1.238) & (wavelength < 1.257)).any()


def test_without_most_of_the_spectrum_the_posterior_is_wider(fit):
    def width(each):
        teff = dwarfscope.summarize(each)["fits"][0]["parameters"]["teff"]
        return teff["high"] - teff["low"]

    again = finish(without_range(fit, (1.1, 2.6)))
    wavelength = again["fits/diamondback/rfr/importance"]["wavelength"]
    assert wavelength.max() < 1.1
    assert width(again) > 1.2 * width(fit)


def test_real_versus_predicted_is_of_the_forest_that_answered(fit, monkeypatch):
    monkeypatch.setattr(DefaultRecipe, "_train", None)  # it must come from the cache
    result = dwarfscope.load_fit(fit_bytes(fit))["fits/diamondback/rfr"]
    tested = finish(forest_predictions(result))
    assert not tested.attrs["retrained"]
    r2 = tested["r2"].to_series()
    assert 0.88 < r2["teff"] < 0.97  # models with noise alone give 0.99
    assert r2["logg"] < 0.8
    dwarfs = tested["dwarfs"].dataset.sel(known="teff")
    assert dwarfs.sizes["dwarf"] > 200
    assert np.sqrt(((dwarfs["predicted"] - dwarfs["real"]) ** 2).mean()) < 135
    assert np.nanmedian(np.abs(tested["flux"] - tested["model"])) < 0.1


def test_no_real_dwarfs_are_drawn_beyond_their_wavelengths():
    spectrum = dwarfscope.simulate("cholla", range=(3, 5), teff=800, logg=4.5, logkzz=4)
    found = dwarfscope.fit(spectrum, grids="cholla", methods="rfr")
    assert "dwarfs" not in finish(forest_predictions(found["fits/cholla/rfr"])).children
