"""An object's files in the Data view: added, corrected and removed."""

import asyncio

import pytest
from helpers import shown
from samples import CASES, real_pixels, text_file

import dwarfscope
from dwarfscope._util.option import Option
from dwarfscope.readers.options import READING
from dwarfscope.report import results
from dwarfscope_app import plots
from dwarfscope_app.page import Page
from dwarfscope_app.visitor import source as sources
from dwarfscope_app.visitor.source import Source

QUICK = {"grid1": "diamondback", "grid2": "none", "grid3": "none", "methods": "rfr"}
W, F, E = real_pixels()
BLUE, RED = (text_file([x[part] for x in (W, F, E)]).encode() for part in (W < 1.7, W > 1.5))


def in_data(test):
    """Run a test with the state and the Data view of a page that has loaded blue.csv."""

    async def scene():
        page = Page(QUICK, owner=False)
        await page.state.upload("blue.csv", BLUE)
        await test(page.state, await shown(page, "Data"))

    asyncio.run(scene())


def fitted_options(state):
    return [dwarfscope.inspect(each)["options"] for each in results.spectra_of(state.finished)]


@pytest.mark.parametrize("names", [["red.csv"], []], ids=["first of two", "only one"])
def test_removing_a_file_keeps_the_objects_values_and_its_fit(names):
    async def test(state, view):
        for name in names:
            await state.upload(name, RED, add=True)
        state.form.param.update(name="Mine", parallax="50+-1", exclude="telluric")
        await state.run_fit()
        before = state.form.values(), state.finished
        view.file.value = 0
        view._remove(None)
        assert [source.name for source in state.sources] == names
        assert (state.form.values(), state.stale) == (before[0], True)
        assert state.fit is before[1]

    in_data(test)


def test_the_list_shows_a_new_file_and_each_file_keeps_its_corrections():
    async def test(state, view):
        view.inputs["snr"].value = "30"
        await state.upload("red.csv", RED, add=True)
        assert (view.file.value, view.inputs["snr"].value) == (1, "")
        view.inputs["resolving_power"].value = "120"
        view.file.value = 0
        assert (view.inputs["snr"].value, view.inputs["resolving_power"].value) == ("30", "")
        await state.run_fit()
        assert fitted_options(state) == [{"snr": 30}, {"resolving_power": "120"}]

    in_data(test)


def test_a_typed_correction_makes_the_fit_stale_and_is_in_the_next_one():
    async def test(state, view):
        await state.run_fit()
        view.inputs["snr"].value = "30"
        assert state.stale
        await state.run_fit()
        assert (fitted_options(state), state.stale) == ([{"snr": 30}], False)
        fit = state.finished
        view.inputs["flux_unit"].value = "furlongs"
        await state.run_fit()
        assert state.finished is fit
        assert state.stale
        assert "Nothing was fitted" in state.runner.message
        view.inputs["flux_unit"].value = ""
        assert (state.stale, state.runner.failed) == (False, False)

    in_data(test)


def test_a_correction_may_be_a_switch(monkeypatch):
    def read_spectrum(data, *, switch=False, **options):
        switched.append(switch)
        return dwarfscope.read_spectrum(data, **options)

    async def test(state, view):
        for value in (True, False):
            view.inputs["switch"].value = value
            await state.apply_corrections()

    switched = []
    monkeypatch.setitem(READING, "switch", Option("Switch", "On or off.", convert=bool))
    monkeypatch.setattr(sources, "read_spectrum", read_spectrum)
    in_data(test)
    assert switched == [False, True, False]


def test_a_refused_file_keeps_its_row_of_triage_and_its_fields_until_it_is_corrected():
    async def test(state, view):
        row = "sheet", {"id": 1}
        refused = Source("odd.txt", RED, {"columns": ["1", "8"]})
        assert not await state.read(refused, row=row, name="Mine", age="1:2")
        for columns in ("1, 9", "1, 2"):
            assert (state.row, state.sources[0].name) == (None, "blue.csv")
            view.inputs["columns"].value = columns
            await view._reread(None)
        assert (state.row, state.sources[0].name) == (row, "odd.txt")
        assert (state.form.name, state.form.age) == ("Mine", "1:2")
        view.inputs["snr"].value = "30"
        await state.run_fit()
        assert state.row == row

    in_data(test)


def test_reading_a_file_asks_only_for_what_a_luminosity_still_needs():
    async def test(state, view):
        assert state.runner.message.endswith("luminosity, give a parallax.")  # it has a flux unit
        await state.read(Source("red.csv", RED), parallax="50+-1")
        assert "give a" not in state.runner.message

    in_data(test)


def test_a_spike_is_marked_and_the_switch_keeps_it():
    def legend(state):
        return {element.label for element in plots.spectrum(state.spectra)}

    async def test(state, view):
        await state.upload("spike.csv", (CASES / "L2_spike30_at_1.25.csv").read_bytes())
        assert "1 spike, masked" in legend(state)
        assert "“Keep spikes” in the Data view" in view.facts.object
        view.inputs["keep_spikes"].value = True
        await state.apply_corrections()
        assert "1 spike, masked" not in legend(state)
        assert dwarfscope.inspect(state.spectra[0])["spikes_um"] == []

    in_data(test)
