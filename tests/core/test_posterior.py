"""The adopted posterior as a sampler: as a slow one, calibrated, repeatable and obedient."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CASES
from scipy import stats
from scipy.special import softmax

import dwarfscope
from dwarfscope import InputError, summarize
from dwarfscope._util.quantities import Normal
from dwarfscope._util.random import truncated_normal
from dwarfscope.adopted import factors, population
from dwarfscope.adopted.gaussian import POSITIVE, Gaussian
from dwarfscope.adopted.knowledge import Knowledge, Shape
from dwarfscope.adopted.posterior import VALUES, sample
from dwarfscope.calibration.sample import bundled_sample
from dwarfscope.physics import tracks

TUNED = bundled_sample().tuned
TRACK_ERRORS = np.array([0.03, TUNED.tracks.mass_error, TUNED.tracks.radius_error])


def percentiles(known, seed=0):
    values = sample(known, TUNED, np.random.default_rng(seed)).values
    return {name: np.percentile(draws, [16, 50, 84]) for name, draws in values.items()}


def from_the_prior(count, rng):
    """Objects of 500-3000 K, even in log Teff: their values, and their Teff on the tracks."""
    cells = population.Cells(TUNED, None, None)
    objects, log_prior = cells.draw(rng.integers(len(cells.log_prior), size=200_000), rng)
    objects, log_prior = objects.take(kept := np.isfinite(log_prior)), log_prior[kept]
    usual = Gaussian(objects, TRACK_ERRORS)
    is_inside = np.abs(usual.mean("teff") - 3.09) < 0.39
    weight = softmax(log_prior - factors.teff_prior(cells)(objects, usual)) * is_inside
    for row in rng.choice(len(weight), count, p=weight / weight.sum()):
        wider = factors.POOR_TRACKS.track_error if rng.random() < factors.POOR_TRACKS.chance else 1
        state = Gaussian(one := objects.take([row]), TRACK_ERRORS * [1, wider, wider])
        state.observe("distance_pc", rng.uniform(0.5, 2), 0)
        state.scatter(rng)
        logs = {name: state.mean(name)[0] for name in (*VALUES, "log_flux") if name != "age_gyr"}
        truth = {name: 10**value if name in POSITIVE else value for name, value in logs.items()}
        yield truth | {"age_gyr": one.age[0]}, state.log_teff_on_tracks()[0]


@pytest.mark.parametrize("has_parallax", [False, True])
def test_on_objects_from_the_prior_every_interval_covers_68_percent(has_parallax):
    rng, inside = np.random.default_rng(0), []
    for truth, log_teff in from_the_prior(700, rng):
        by_shape = log_teff + factors.HIDDEN_PAIRS + 0.02 / 1.13 * rng.standard_t(4)
        flux = Normal(truth["log_flux"] + 0.025 * rng.normal(), 0.025)
        distance = Normal(np.log10(truth["distance_pc"]) + 0.01 * rng.normal(), 0.01)
        known = Knowledge([Shape(by_shape, 0.02)], flux, distance if has_parallax else None)
        found = percentiles(known, rng.integers(2**31))
        inside.append([found[name][0] < truth[name] < found[name][2] for name in VALUES])
    coverage = dict(zip(VALUES, np.mean(inside, axis=0).round(3), strict=True))
    assert all(0.62 < share < 0.75 for share in coverage.values()), coverage


def test_a_luminosity_gives_what_plain_draws_of_mass_and_age_give():
    """The slow way draws from the mass function and the birth rate, and keeps what matches."""
    rng, model, count = np.random.default_rng(0), tracks.load_tracks("saumon2008"), 600_000
    mass, age = rng.uniform(10**0.4, 85**0.4, count) ** 2.5, rng.uniform(0.5, 3, count)
    place = np.interp(np.log10(mass), model.log_mass, np.arange(len(model.log_mass)))
    lighter, part = np.divmod(place, 1)
    ends = [
        np.take_along_axis(model.isochrones(age)[0], lighter.astype(int)[:, None] + i, 1)
        for i in (0, 1)
    ]
    log_lbol = ends[0][:, 0] * (1 - part) + ends[1][:, 0] * part
    log_lbol += np.log10(1 + rng.random(count)) * (rng.random(count) < population.PAIRS)
    kept = np.abs(log_lbol + 4.6) < np.hypot(0.04, 0.03) * np.sqrt(-2 * np.log(rng.random(count)))
    found = percentiles(Knowledge(age=(0.5, 3), priors={"log_lbol": (-4.6, 0.04)}))
    assert found["mass_mjup"] == pytest.approx(np.percentile(mass[kept], [16, 50, 84]), rel=0.04)
    assert found["age_gyr"] == pytest.approx(np.percentile(age[kept], [16, 50, 84]), rel=0.06)


@pytest.mark.parametrize("limits", [(-1, 2), (30, 31), (-40, -38), (-1e12, 0.5), (3, 3.001)])
def test_the_truncated_normal_is_scipys(limits):
    levels = np.array([0.1, 0.5, 0.9])
    value, log_share = truncated_normal(np.zeros(3), 1.0, *limits, levels)
    assert np.sort(value) == pytest.approx(stats.truncnorm.ppf(levels, *limits))
    density = stats.norm.logpdf(value) - log_share
    assert density == pytest.approx(stats.truncnorm.logpdf(value, *limits), rel=1e-6, abs=1e-6)


L8 = Knowledge([Shape(3.13, 0.02, -0.04)], Normal(-4.67, 0.03), Normal(1, 0.005), 0.1)


@pytest.mark.parametrize(
    "known",
    [
        L8,
        replace(L8, log_distance=None),
        replace(L8, priors={"mass_mjup": (28, 0.3)}),
        replace(L8, bounds={"logg": (4, 4)}),
        replace(L8, age=(0.1, 0.1)),
        Knowledge(priors={"log_lbol": (-4.3, 0.001)}),
    ],
)
def test_ten_seeds_agree_within_a_fifth_of_sigma(known):
    found = [percentiles(known, seed) for seed in range(10)]
    for name in VALUES[: 7 if known.log_flux else 6]:
        low, median, high = np.transpose([each[name] for each in found])
        assert np.ptp(median) <= (high - low).mean() / 2 / 5, name


RANGES = {"teff": (300, 3500), "logg": (3, 5.6), "radius_rjup": (0.6, 3), "mh": (-2, 0.5)}


@st.composite
def constraints(draw):
    """Limits, fixed values, priors, a mass and an age, as options of a fit."""
    options = {"limits": {}, "fixed": {}, "priors": {}}
    share = st.floats(0, 1)
    for name in draw(st.sets(st.sampled_from(list(RANGES)), max_size=2)):
        low, high = RANGES[name]
        value, width = low + draw(share) * (high - low), (high - low) * 10 ** draw(st.floats(-4, 0))
        kinds = {"limits": (value, value + width), "fixed": value, "priors": (value, width / 10)}
        kind = draw(st.sampled_from(list(kinds)))
        options[kind][name] = kinds[kind]
    if draw(st.booleans()):
        options["mass"] = (mass := draw(st.floats(3, 100))), mass * 10 ** draw(st.floats(-3, -1))
    if draw(st.booleans()):
        options["age"] = (age := 10 ** draw(st.floats(-2.5, 0.6))), age * draw(st.floats(1, 3))
    return options


def check_obeyed(fit, options):
    """Returns whether any values were adopted."""
    summary, draws = summarize(fit), fit["adopted"]
    if not summary["adopted"]:
        assert summary["adopted_from"]["withheld"]
        return False
    ranges = options["limits"] | {name: (value, value) for name, value in options["fixed"].items()}
    for name, (low, high) in (ranges | {"age_gyr": options.get("age", (0, 14))}).items():
        assert name == "mh" or low <= draws[name].min() <= draws[name].max() <= high, name
    is_named = any(flag["code"].endswith(("conflict", "luminous")) for flag in summary["flags"])
    priors = options["priors"] | ({"mass_mjup": options["mass"]} if "mass" in options else {})
    for name in priors.keys() - {"mh"}:
        (mean, sigma), value = priors[name], summary["adopted"][name]
        assert abs(value["median"] - mean) < 3.5 * sigma or is_named, name
        assert value["high"] - value["low"] < 3 * sigma or is_named, name
    return True


@settings(max_examples=150, derandomize=True, deadline=None)
@given(constraints(), st.floats(-6.5, -2.5))
def test_with_a_luminosity_every_option_is_obeyed_or_refused(options, log_lbol):
    check_obeyed(dwarfscope.fit(log_lbol=(log_lbol, 0.05), **options), options)


def test_with_a_spectrum_every_option_is_obeyed_or_refused():
    known = {"abs_mag": "2MASS.J=14.82+-0.02", "grids": "btsettl", "methods": "mcmc"}
    adopted = []

    @settings(max_examples=40, derandomize=True, deadline=None)
    @given(constraints())
    def check(options):
        with suppress(InputError):
            fit = dwarfscope.fit(CASES / "L8_clean.csv", **known, **options)
            adopted.append(check_obeyed(fit, options))

    check()
    assert sum(adopted) >= 10
