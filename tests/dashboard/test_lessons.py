"""Each claim of each lesson, measured on what that lesson draws."""

import asyncio
import re

import numpy as np
import panel_material_ui as pmui
import pytest
from helpers import shown

import dwarfscope
from dwarfscope._util.gases import formula
from dwarfscope._util.progress import finish
from dwarfscope.checks.benchmarks import expected
from dwarfscope.checks.evaluate import report
from dwarfscope.checks.predictions import forest_predictions
from dwarfscope.fitting.explore import Explorer
from dwarfscope.saved.fitfile import fit_bytes
from dwarfscope.spectra.molecules import BANDS
from dwarfscope_app.page import Page
from dwarfscope_app.views import VIEWS
from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.visitor.state import State
from dwarfscope_app.widgets import ui


def fitted(key, **changes):
    state = State()
    state.load_lesson(key)
    state.form.param.update(changes)
    asyncio.run(state.run_fit())
    return state.finished


def teffs(fit):
    entries = dwarfscope.summarize(fit)["fits"]
    return {(e["grid"], e["method"]): e["parameters"]["teff"] for e in entries}


def numbers(key, pattern):
    """The figures that a lesson's own text gives."""
    return [float(each) for each in re.search(pattern, LESSONS[key].text).groups()]


def half_width(value):
    return (value["high"] - value["low"]) / 2


def test_every_lesson_is_tested_here():
    assert all(f"test_the_lesson_on_{key}" in globals() for key in LESSONS)


def test_the_lesson_on_grids():
    fit, grids = fitted("grids"), ("diamondback", "btsettl")
    found, (within, over) = teffs(fit), numbers("grids", r"within (\d+) K.* over (\d+) K")
    assert dwarfscope.summarize(fit)["kind"] == "young"
    for grid in grids:
        assert abs(found[grid, "rfr"]["median"] - found[grid, "mcmc"]["median"]) < within
    first, second = (found[grid, "mcmc"] for grid in grids)
    apart = abs(first["median"] - second["median"])
    assert apart > max(over, 10 * half_width(first), 10 * half_width(second))
    measured = teffs(fitted("grids", error_model="empirical"))
    first, second = (measured[grid, "mcmc"] for grid in grids)
    assert max(first["low"], second["low"]) < min(first["high"], second["high"])


def test_the_lesson_on_forest():
    fit = fitted("forest")
    shares = fit["fits/diamondback/rfr/importance"].dataset
    wavelength = shares["wavelength"].values

    def lean(name, *spans):
        """A parameter's share of importance in some ranges, over their share of the bins."""
        inside = np.any([(low < wavelength) & (wavelength < high) for low, high in spans], axis=0)
        return shares[name].values[inside].sum() / inside.mean()

    assert lean("teff", *(band[1:] for band in BANDS if band[0] == "H₂O")) == pytest.approx(
        1, abs=0.2
    )
    assert all(
        shares["teff"].values[(a < wavelength) & (wavelength < b)].sum() < 0.2 for _, a, b in BANDS
    )
    spans = re.findall(r"on ([\d.]+)-([\d.]+) µm", LESSONS["forest"].text)
    (low, high), h_band, k_band = np.array(spans, float)
    assert min(lean("logg", (low, high)), lean("logg", h_band), lean("mh", k_band)) > 1.3
    assert {"FeH", "K I"} <= {name for name, start, end in BANDS if low < start < end < high}
    masked = fitted("forest", exclude=re.search(r"exclude (\S+)", LESSONS["forest"].text)[1])
    tests = (finish(forest_predictions(each["fits/diamondback/rfr"])) for each in (fit, masked))
    before, after = (tested["r2"].to_series() for tested in tests)
    assert min(before["teff"], after["teff"]) > numbers("forest", r"above ([\d.]+) for")[0]
    assert after["logg"] < before["logg"] - 0.05


def test_the_lesson_on_errors():
    found = teffs(fitted("errors"))
    naive, measured = found["diamondback", "naive"], found["diamondback", "mcmc"]
    truth, miss = numbers("errors", r"at (\d+) K.* some (\d+) K too low")
    assert truth == expected("teff").loc[LESSONS["errors"].example, "value"]
    assert 5 < half_width(naive) < 15
    assert truth - naive["median"] == pytest.approx(miss, abs=50)
    assert half_width(measured) > 10 * half_width(naive)
    assert measured["low"] < truth < measured["high"]


def test_the_lesson_on_molecules(starter):
    lesson = LESSONS["molecules"]
    explorer = Explorer(lesson.choices["explored"])
    names, start = explorer.model.names, explorer.closest()
    assert explorer.at(start).teff < 500

    def brightening(gas, dex):
        moved = start + dex * np.equal(names, f"log_vmr_{gas}")
        return explorer.at(moved).flux / explorer.at(start).flux

    gases = {formula(gas): gas for gas in explorer.model.opacities.gases}
    bands = re.findall(r"(\S+) at ([\d., and]+) µm", lesson.text)
    assert len(bands) == 4
    for name, places in bands:
        for micron in map(float, re.findall(r"[\d.]+", places)):
            near = np.abs(explorer.wavelength / micron - 1) < 0.01
            gains = {gas: brightening(gas, -2)[near].mean() for gas in gases.values()}
            assert max(gains, key=gains.get) == gases[name], (micron, gains)
            assert gains[gases[name]] > 1.3
    (micron,) = numbers("molecules", r"darkens ([\d.]+) µm")
    assert np.interp(micron, explorer.wavelength, brightening("co2", 2)) < 0.5
    start[np.char.startswith(names, "t_node")] = 1
    np.testing.assert_allclose(brightening("h2o", -2), 1, rtol=1e-4)


def test_the_lesson_on_gravity():
    async def scene():
        state = State()
        view, found = VIEWS["Compare"](state), []
        state.load_lesson("gravity")
        while not view._pair:
            await asyncio.sleep(0.05)
        found.append(view._pair[0])
        view.test.value = "diamondback"
        await view.compare()
        state.close()
        return [*found, view._pair[0]]

    across, within = asyncio.run(asyncio.wait_for(scene(), 300))
    assert (across.attrs["train"], across.attrs["test"]) == ("Diamondback", "BT-Settl")
    assert report(across)["r2"]["teff"] > 0.75
    assert report(across)["r2"]["logg"] < 0.35
    assert report(within)["r2"]["logg"] > 0.8


def press(page, label):
    buttons = page.frame.main[0].select(pmui.Button)
    next(button for button in buttons if button.label == label).clicks += 1


def test_the_lesson_on_gravity_starts_again_as_it_began_and_gives_the_controls_back(monkeypatch):
    compared = []

    async def compare(view, event=None):
        compared.append((view.train.value, view.test.value, view.cut.value))

    async def scene():
        page = Page({"view": "Compare", "v_train": "cholla"}, owner=False)
        view = page.views["Compare"]
        for _ in range(2):
            page.state.load_lesson("gravity")
            await asyncio.sleep(0)
            view.test.value = "diamondback"
        press(page, "Leave the lesson")
        return view.train.value, view.test.value, view.cut.value

    monkeypatch.setattr(VIEWS["Compare"], "compare", compare)
    assert asyncio.run(scene()) == ("cholla", "btsettl", False)
    assert compared == [("diamondback", "btsettl", True)] * 2


def test_the_lesson_on_molecules_starts_again_with_its_sliders_and_no_pins(starter):
    async def scene():
        page = Page({"lesson": "molecules"}, owner=False)
        view = await shown(page, "Explore")
        start = list(view.point)
        view.sliders[1].value -= 2
        view._settle()
        view._pin(None)
        page.state.load_lesson("molecules")
        await shown(page, "Explore")
        assert (view.point, view._pins) == (start, {})

    asyncio.run(scene())


def test_leaving_a_lesson_brings_back_the_visitors_object_and_fit(benchmark_fit):
    async def scene():
        page = Page({"view": "Learn"}, owner=False)
        state = page.state
        await state.upload("fit.nc", fit_bytes(benchmark_fit))
        before = state.sources, state.finished, state.form.values()
        for key in ("errors", "forest"):
            state.load_lesson(key)
        state.form.seed = "5"
        state.view = "Data"
        said = " ".join(pane.object for pane in page.frame.main[0].select(ui.Html))
        assert "In the Data view, exclude 0.9:1.45" in said
        press(page, "Leave the lesson")
        assert state.finished is before[1]
        assert (state.sources, state.form.values(), state.stale) == (before[0], before[2], False)

    asyncio.run(scene())
