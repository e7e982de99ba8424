import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray as xr
from helpers import COMMAND
from samples import real_pixels, text_file

import dwarfscope
from dwarfscope import InputError, fit, simulate, summarize
from dwarfscope._util.cache import CACHE
from dwarfscope._util.progress import finish
from dwarfscope.fitting.explore import Explorer
from dwarfscope.methods.mcmc import sampler as mcmc
from dwarfscope.physics.tracks import mass_mjup
from dwarfscope.report.results import fit_nodes
from dwarfscope.saved.fitfile import fit_bytes
from dwarfscope.spectra.schema import usable

TRUTH = {"teff": 1450, "logg": 4.8, "mh": 0.1, "fsed": 3.3, "radius_rjup": 1.05}
NEAR = {"range": (0.9, 2.4)}
QUICK = {"grids": "diamondback", "methods": "mcmc"}
NAIVE = {"grids": "diamondback", "methods": "naive"}


def codes(entry):
    return {flag["code"] for flag in entry["flag_values"]}


def last(result):
    return summarize(result)["fits"][-1]


def numbers(result):
    summary = summarize(result)
    return summary["adopted"], [{**entry, "seconds": 0} for entry in summary["fits"]]


def test_the_api_is_listed_and_imports_only_what_it_uses():
    script = (
        "import sys, dwarfscope; dwarfscope.example('L5 standard').spectrum(); "
        "print(*{'sklearn', 'torch', 'bokeh'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
    assert {"fit", "read_spectrum", "FunctionModel"} <= set(dir(dwarfscope))
    assert all(getattr(dwarfscope, name).__doc__ for name in dir(dwarfscope))


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], "pandas xarray astropy scipy rich"),
        (["fit", "--help"], "pandas xarray astropy scipy rich"),
        (["fit", "example:L5 standard"], "sklearn scipy.stats astropy.table dask bokeh torch"),
    ],
)
def test_a_command_imports_only_what_it_uses(arguments, spared):
    script = (
        "import atexit, sys; from dwarfscope_app.cli import main; "
        f"atexit.register(lambda: print([m for m in {spared.split()} if sys.modules.get(m)])); "
        "main()"
    )
    command = [sys.executable, "-c", script, *arguments]
    subprocess.check_output(command)  # a first fit trains its forests, which takes scikit-learn
    said = subprocess.check_output(command, text=True)
    assert said.splitlines()[-1] == "[]"


def test_the_default_fit(benchmark_fit):
    summary = summarize(benchmark_fit)
    assert sorted((e["grid"], e["method"]) for e in summary["fits"]) == [
        (g, m) for g in ("btsettl", "burrows2006", "diamondback") for m in ("mcmc", "rfr")
    ]
    chains = [entry for entry in summary["fits"] if entry["method"] == "mcmc"]
    assert all(entry["converged"] and entry["ess_min"] > 400 for entry in chains)
    assert len({entry["n_points"] for entry in summary["fits"]}) == 1
    assert summary["best_grid"] == max(chains, key=lambda entry: entry["log_evidence"])["grid"]
    assert sum(entry["weight"] for entry in chains) == pytest.approx(1)


def test_a_grid_needs_an_impossible_radius_and_the_verdict_says_so():
    example = dwarfscope.example("GJ 1048B")
    result = fit(example.spectrum(), **example.options, **QUICK, error_model="fractional")
    summary = summarize(result)
    (flag,) = (flag for flag in summary["fits"][0]["flag_values"] if flag["code"] == "radius")
    assert flag["most"] < flag["value"] == summary["fits"][0]["parameters"]["radius_rjup"]["median"]
    assert summary["adopted"]["teff"]["median"] == pytest.approx(2210, abs=40)
    assert any(flag.startswith("radius: ") for flag in summary["best_grid_flags"])
    assert all(flag.partition(": ")[2] in summary["verdict"] for flag in summary["best_grid_flags"])


def test_a_saved_fit_reopens_whole_and_arviz_reads_it(benchmark_fit, tmp_path, arviz):
    dwarfscope.save_fit(benchmark_fit, tmp_path / "fit.nc")
    reopened = dwarfscope.load_fit(tmp_path / "fit.nc")
    xr.testing.assert_equal(reopened, benchmark_fit)
    assert summarize(reopened) == summarize(benchmark_fit)
    entry = next(
        e
        for e in summarize(reopened)["fits"]
        if (e["grid"], e["method"]) == ("diamondback", "mcmc")
    )
    table = arviz.summary(
        xr.open_datatree(tmp_path / "fit.nc")["fits/diamondback/mcmc/posterior"].to_dataset(),
        round_to="none",
    )
    # ArviZ sums the autocorrelation over one more lag, where it is mostly noise.
    assert table["ess_bulk"].drop("radius_rjup").min() == pytest.approx(entry["ess_min"], rel=0.03)


def test_a_failed_save_leaves_the_old_file(benchmark_fit, tmp_path, monkeypatch):
    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr(
        xr.DataTree,
        "to_netcdf",
        lambda *a, **k: (_ for _ in ()).throw(OSError(28, "No space left")),
    )
    with pytest.raises(InputError, match="No space left"):
        dwarfscope.save_fit(benchmark_fit, tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_files_that_are_not_sound_fits(benchmark_fit, tmp_path):
    with pytest.raises(InputError, match="saved fit"):
        dwarfscope.load_fit(fit_bytes(benchmark_fit)[:20_000])
    for cause, spoil in {
        "newer": lambda f: f.attrs.update(format_version=99),
        "links to other": lambda f: f.update(x=h5py.ExternalLink("other.h5", "/")),
    }.items():
        dwarfscope.save_fit(benchmark_fit, tmp_path / "fit.nc")
        with h5py.File(tmp_path / "fit.nc", "r+") as file:
            spoil(file)
        with pytest.raises(InputError, match=cause):
            dwarfscope.load_fit(tmp_path / "fit.nc")


def test_a_seed_repeats_a_fit_whether_or_not_the_forest_was_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("DWARFSCOPE_HOME", str(tmp_path))
    spectrum, runs, trained = dwarfscope.example("T5 standard").spectrum(), [], []
    for seed, damage in ((7, False), (7, False), (7, True), (8, False)):
        CACHE.forget()
        for path in tmp_path.glob("cache/*.npz") if damage else ():
            path.write_bytes(path.read_bytes()[:1000])
        said = []
        runs.append(numbers(fit(spectrum, grids="cholla", seed=seed, progress=said.append)))
        trained.append(any("growing trees" in state.message for state in said))
    assert trained == [True, False, True, False]
    assert runs[0] == runs[1] == runs[2] != runs[3]


def test_the_same_spectrum_saved_in_other_units_gives_the_same_answer():
    w, f, e = real_pixels()
    mjy = w**2 / 2.99792458e14 * 1e26
    files = [
        text_file([w, f, e]),
        text_file(
            [w[::-1] * 1e4, (e * mjy)[::-1], (f * mjy)[::-1]],
            "lambda (A);err (mJy);flux (mJy)",
            ";",
            "%.5g",
        ).replace(".", ","),
    ]
    first, second = (
        last(fit(dwarfscope.read_spectrum(text.encode()), parallax=(56, 1), **QUICK))["parameters"]
        for text in files
    )
    for name in ("teff", "radius_rjup"):
        assert first[name]["median"] == pytest.approx(second[name]["median"], rel=0.01)


def test_without_a_distance_no_grid_has_a_radius():
    summary = summarize(fit(dwarfscope.example("L5 standard").spectrum(), parallax=50, **QUICK))
    assert summary["adopted_from"]["basis"] == "type"
    assert "distance_pc" not in summary["adopted"]  # which needs a flux
    assert "radius_rjup" not in summary["fits"][0]["parameters"]
    teff = summary["adopted"]["teff"]
    assert teff["low"] < 1607 < teff["high"]  # Filippazzo et al. (2015)
    assert 120 < teff["high"] - teff["low"] < 300


def test_a_sharp_spectrum_is_smoothed_and_binned():
    smooth = simulate("diamondback", snr=1e5, **NEAR, **TRUTH)
    wavelength = np.geomspace(0.92, 2.38, 40_000)
    lines = 1 + 0.3 * np.sin(np.arange(40_000) / 1.3)
    flux = np.interp(wavelength, smooth["wavelength"], smooth["flux"]) * lines
    summary = summarize(
        fit(dwarfscope.make_spectrum(wavelength, flux, flux / 20, scale="absolute"), **NAIVE)
    )
    assert summary["fits"][0]["n_points"] < 420
    assert summary["fits"][0]["parameters"]["teff"]["median"] == pytest.approx(1450, abs=15)
    assert any("smoothed and binned" in note for note in summary["notes"])


def test_overlap_range_and_exclusions():
    wide = simulate("diamondback", range=(1, 5), **TRUTH)
    result = fit(
        wide,
        grids=["burrows2006", "diamondback"],
        methods="mcmc",
        range=(1.1, 4),
        exclude=[(1.35, 1.42)],
    )
    used = result["observed/wavelength"].values
    assert 1.1 <= used.min() < used.max() < 2.57
    assert not ((used > 1.36) & (used < 1.41)).any()
    assert any("which the grids cover" in note for note in summarize(result)["notes"])
    with pytest.raises(
        InputError, match=r"Burrows 2006 covers 0\.65-2\.56 µm .* These grids cover it: diamondback"
    ):
        fit(wide, grids="burrows2006", range=(3, 5))


def test_a_spectrum_that_nothing_fits_is_flagged():
    wavelength = np.linspace(0.9, 2.4, 400)
    flux = 1.2 + np.sin(25 * wavelength)
    summary = summarize(fit(dwarfscope.make_spectrum(wavelength, flux, flux / 50), **QUICK))
    assert {"no_fit", "odd", "poor_fit"} <= codes(summary["fits"][0])
    assert summary["verdict"].startswith("No grid and no standard fits")
    assert (summary["adopted"], summary["spectral_type"]) == ({}, None)


@pytest.mark.parametrize("power", [0, 2])
def test_unlabelled_f_nu_is_flagged(power):
    w, f, e, _ = usable(dwarfscope.example("HN Peg B").spectrum(), (0.9, 2.4))
    spectrum = dwarfscope.read_spectrum(text_file([w, f * w**power, e * w**power], "").encode())
    assert ("f_nu" in codes(summarize(fit(spectrum, methods="mcmc"))["fits"][0])) == bool(power)


def test_a_rival_minimum_is_flagged_and_a_clean_fit_is_not():
    assert "rival" in codes(
        last(fit(dwarfscope.example("G 62-33B").spectrum(), range=(0.9, 2.39), **NAIVE))
    )
    assert not codes(last(fit(simulate("diamondback", **NEAR, **TRUTH), **QUICK)))


def test_a_bridged_hole_and_a_short_chain_are_flagged(monkeypatch):
    monkeypatch.setattr(mcmc, "MIN_ESS", np.inf)
    monkeypatch.setattr(mcmc, "_MAX_STEPS", 200)
    entry = last(
        fit(
            simulate("cholla", range=(1, 2.4), teff=650, logg=5.25, logkzz=2.3),
            grids="cholla",
            methods="naive",
        )
    )
    assert {"gap", "not_converged"} <= codes(entry)


def test_categories_are_reported_and_can_be_fixed():
    spectrum = simulate("burrows2006", **NEAR, teff=1450, logg=5.2, mh=0.1, cloud="cloudy")
    assert last(fit(spectrum, grids="burrows2006"))["categories"] == {"cloud": {"cloudy": 1}}
    assert last(fit(spectrum, grids="burrows2006", methods="mcmc", fixed={"cloud": "clear"}))[
        "fixed"
    ] == {"cloud": "clear"}


def test_a_fit_reports_its_draws_long_before_it_ends(monkeypatch):
    calls, log_posterior = [], dwarfscope.Likelihood.log_posterior

    def counted(*given):
        calls.extend(given[1])
        return log_posterior(*given)

    monkeypatch.setattr(dwarfscope.Likelihood, "log_posterior", counted)
    spectrum = simulate("diamondback", **NEAR, **TRUTH)
    steps = dwarfscope.fit_steps(spectrum, dwarfscope.Settings(**QUICK))
    live = next(state.detail.live for state in steps if state.detail)
    at_first_sight = len(calls)
    finish(steps)
    assert live["teff"].shape[0] == 128
    assert at_first_sight < len(calls) / 2


def test_the_fit_has_coordinates_units_and_bands(benchmark_fit):
    result = fit_nodes(benchmark_fit, ranked=True)[0]
    data, model = benchmark_fit["observed"], result["prediction"]
    assert result["posterior/teff"].attrs == {"long_name": "Teff", "units": "K", "role": "object"}
    assert (model["wavelength"].units, model["best"].units) == ("um", "erg/s/cm2/um")
    np.testing.assert_array_equal(model["wavelength"], data["wavelength"])
    assert (model["predictive_low"] < model["low"]).all()
    assert (model["predictive_high"] > model["high"]).all()


def test_data_beyond_the_grid_are_stored_on_the_fitted_scale():
    wide = simulate("diamondback", range=(1, 5), **TRUTH)
    rest = fit(wide, grids="burrows2006", methods="rfr")["unfitted"]
    assert 2.5 < rest["wavelength"].min() < 2.6
    np.testing.assert_allclose(rest["flux"], wide["flux"].sel(wavelength=rest["wavelength"].values))


def test_exploring_a_grid_finds_the_closest_model_and_maps_around_it():
    node = {"teff": 1500, "logg": 5, "mh": 0, "fsed": 3}
    explorer = Explorer("diamondback", [simulate("diamondback", **NEAR, **node, radius_rjup=1.2)])
    point = explorer.closest()
    look, chi2 = explorer.at(point), explorer.chi2_map(point, "teff", "logg")
    assert point == pytest.approx(list(node.values()), rel=0.02, abs=0.2)  # the noise moves it
    assert (look.chi2_reduced, look.radius_rjup) == pytest.approx((1, 1.2), abs=0.15)
    least = chi2.isel(chi2.argmin(...))
    assert (least["x"].item(), least["y"].item()) == pytest.approx((1500, 5), rel=0.02)
    assert np.isnan(explorer.at(point + np.array([5000, 0, 0, 0])).flux).all()


def test_synthetic_magnitudes_give_back_the_calibration(benchmark_fit):
    found = dwarfscope.synthetic_magnitudes(
        benchmark_fit,
        ["2MASS.J", "WISE.W1", "WISE.W4"],
        result=fit_nodes(benchmark_fit, ranked=True)[0],
    )
    assert found["2MASS.J"]["median"] == pytest.approx(12.02, abs=0.1)
    assert 9.5 < found["WISE.W1"]["median"] < 10.7
    assert found["WISE.W4"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"grids": "diamondbak"}, "Did you mean diamondback"),
        ({"methods": "mcnc"}, "Did you mean mcmc"),
        ({"grids": "sand"}, "grids fetch sand"),
        ({"limits": {"log_g": (4, 5)}}, "Did you mean logg"),
        ({"range": (3, 4)}, "range in µm"),
        ({"mass": (40, 2)}, "needs a distance"),
        ({"fixed": {"teff": "hot"}}, "teff"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        fit(dwarfscope.example("L5 standard").spectrum(), **options)


def test_a_mass_acts_when_gravity_is_fixed_on_a_node():
    spectrum = dwarfscope.simulate("diamondback", teff=1500, logg=5, mh=0, fsed=3, snr=10)

    def mass(logg):
        fit = dwarfscope.fit(
            spectrum, grids="diamondback", methods="mcmc", fixed={"logg": logg}, mass=(20, 0.2)
        )
        radius = dwarfscope.summarize(fit)["fits"][0]["parameters"]["radius_rjup"]["median"]
        return mass_mjup(logg, radius)

    assert mass(5) == pytest.approx(mass(5.001), rel=0.01)
    assert mass(5) < 22


def test_the_steps_take_one_spectrum_as_fit_does():
    spectrum = dwarfscope.example("L5 standard").spectrum()
    fit = finish(
        dwarfscope.fit_steps(spectrum, dwarfscope.Settings(grids="diamondback", methods="rfr"))
    )
    assert dwarfscope.summarize(fit)["spectral_type"] == "L5"


def test_a_fit_with_a_block_zeroed_is_refused_or_whole(benchmark_fit):
    data, whole, refused = fit_bytes(benchmark_fit), dwarfscope.summarize(benchmark_fit), 0
    for start in range(len(data) // 3, len(data), len(data) // 9):
        try:
            opened = dwarfscope.load_fit(data[:start] + bytes(4096) + data[start + 4096 :])
            assert dwarfscope.summarize(opened) == whole
        except InputError:
            refused += 1
    assert refused >= 4


def test_a_fit_from_before_checksums_with_lost_draws_is_refused(benchmark_fit):
    data = bytes(benchmark_fit.to_netcdf(engine="h5netcdf"))
    start = data.index(benchmark_fit["adopted/teff"].values[:8].tobytes())
    assert dwarfscope.summarize(dwarfscope.load_fit(data)) == dwarfscope.summarize(benchmark_fit)
    with pytest.raises(InputError, match="damaged"):
        dwarfscope.load_fit(data[:start] + bytes(4096) + data[start + 4096 :])


def test_a_hole_among_a_fits_strings_does_not_hang(benchmark_fit, tmp_path):
    data = fit_bytes(benchmark_fit)
    start = data.index(b"GCOL") + 16
    (tmp_path / "fit.nc").write_bytes(data[:start] + bytes(512) + data[start + 512 :])
    shown = subprocess.run(
        [*COMMAND, "show", tmp_path / "fit.nc"], capture_output=True, text=True, timeout=60
    )
    assert (shown.returncode, "damaged" in shown.stderr) == (2, True)


def test_a_fit_whose_groups_link_to_each_other_is_refused(benchmark_fit, tmp_path):
    dwarfscope.save_fit(benchmark_fit, tmp_path / "fit.nc")
    with h5py.File(tmp_path / "fit.nc", "a") as file:
        file["fits/again"] = file["fits"]
    with pytest.raises(InputError, match="its own parts"):
        dwarfscope.load_fit(tmp_path / "fit.nc")
