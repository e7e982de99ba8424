import asyncio
import re
from urllib.parse import parse_qsl

import numpy as np
import pytest
from samples import real_pixels, text_file
from scenes import drawn

import dwarfscope
from dwarfscope import InputError, Settings
from dwarfscope._util.progress import finish
from dwarfscope.saved.fitfile import fit_bytes
from dwarfscope_app import cli, export
from dwarfscope_app.page import Page
from dwarfscope_app.views import VIEWS
from dwarfscope_app.views.forest import noise_free
from dwarfscope_app.visitor import access, address
from dwarfscope_app.visitor.form import FIELDS, Form, spelled
from dwarfscope_app.visitor.lookup import look_up
from dwarfscope_app.visitor.state import State
from dwarfscope_app.widgets.fetching import fetch

SPECTRUM = text_file(real_pixels()).encode()


@pytest.fixture
def state():
    state = State()
    state.load_example("HN Peg B")
    return state


EVERYTHING = {
    "band": "MKO.K",
    "magnitude": "15+-0.1",
    "kind": "absolute",
    "parallax": "50+-1",
    "age": "1:2",
    "photometry": "WISE.W2=12+-0.1",
    "mass": "30+-3",
    "range": "1:2",
    "exclude": "telluric",
    "limits": "logg=5:5.5",
    "fixed": "mh=0",
    "priors": "teff=900+-50",
    "extinction": True,
    "shift": True,
    "binary": True,
}


def remove_and_drop(state):
    state.remove(state.sources[0])
    asyncio.run(state.upload("new.csv", SPECTRUM))


@pytest.mark.parametrize(
    "turn",
    [
        lambda state: asyncio.run(state.upload("new.csv", SPECTRUM)),
        lambda state: state.load_example("L5 standard"),
        remove_and_drop,
    ],
    ids=["drop", "example", "remove and drop"],
)
def test_a_new_object_has_nothing_of_the_last_ones(state, turn):
    state.form.param.update(EVERYTHING, seed="7")
    turn(state)
    assert state.settings() == Settings(seed=7)
    assert state.form.kind == "apparent"


def test_what_was_cleared_is_said(state):
    state.form.parallax = "50+-1"
    asyncio.run(state.upload("new.csv", SPECTRUM))
    assert "cleared: magnitude, parallax, age." in state.runner.message


def test_a_link_gives_no_value_of_a_file_that_it_does_not_carry():
    query = {name: str(value) for name, value in EVERYTHING.items()} | {"example": "own"}
    assert Page(query, owner=False).state.settings() == Settings()


def test_a_cancelled_fit_leaves_the_finished_one(state):
    state.form.param.update(methods="rfr", grid2="none", grid3="none")
    asyncio.run(state.run_fit())
    whole, stages = state.fit, []

    def cancel_at_a_stage(event):
        if event.new is not whole:
            stages.append((event.new, state.finished))
            state.runner.cancel()

    state.form.param.update(methods="rfr,mcmc", binary=True)
    state.param.watch(cancel_at_a_stage, "fit")
    asyncio.run(state.run_fit())
    stage, saved_meanwhile = stages[0]
    assert state.fit is state.finished is saved_meanwhile is whole
    assert state.stale
    assert dwarfscope.summarize(stage)["verdict"].startswith("Unfinished.")
    for product in ("fit.nc", "table.csv"):
        with pytest.raises(InputError, match="unfinished"):
            export.render(stage, product)


def test_a_cancelled_first_fit_leaves_none(state):
    state.form.param.update(grid2="none", grid3="none", binary=True)
    state.param.watch(lambda event: state.runner.cancel(), "fit")
    asyncio.run(state.run_fit())
    assert (state.fit, state.finished, state.runner.message) == (None, None, "Cancelled.")


def test_bad_input_loses_nothing(state, benchmark_fit):
    asyncio.run(state.upload("fit.nc", fit_bytes(benchmark_fit)))
    before = state.sources, state.fit, state.form.values()
    for name, data in (("junk.txt", b"junk"), ("cut.nc", fit_bytes(benchmark_fit)[:9000])):
        asyncio.run(state.upload(name, data))
        assert state.runner.failed
        assert state.runner.message.startswith(name)
    assert before[0] is state.sources
    assert before[1] is state.fit
    assert (before[2], state.stale) == (state.form.values(), False)


def test_a_result_is_stale_while_its_inputs_differ(state):
    state.form.param.update(methods="rfr", grid2="none", grid3="none")
    asyncio.run(state.run_fit())
    seen = [state.stale]
    for text in ("1:2", "nonsense", ""):
        state.form.range = text
        seen.append(state.stale)
    assert seen == [False, True, True, False]
    asyncio.run(state.upload("more.csv", SPECTRUM, add=True))
    assert state.stale


def test_the_form_spells_any_settings():
    settings = Settings(
        grids=["cholla", "btsettl"],
        mag="MKO.J=15.123456+-0.02ab",
        parallax=(50.5, 1),
        age="young",
        range=(1, 2.25),
        exclude=[(1.35, 1.42), (1.8, 1.9)],
        limits={"logg": (4, 5)},
        fixed={"mh": 0.0, "cloud": "NC"},
        priors={"teff": (900, 50)},
        mass=(30, 2),
        photometry=["WISE.W4>8", "IRAC.I1=2+-0.1mJy", "PS1.y=19vega", "SDSS.z=20+-0.1"],
        binary=True,
        seed=9,
    )
    form = Form(**spelled(settings))
    assert form.settings({}) == settings == Settings.from_json(settings.to_json())


@pytest.mark.parametrize(
    ("host", "headers", "setting", "owner"),
    [
        ("127.0.0.1", {"Host": "localhost:5006"}, "", True),
        ("", {"Host": "localhost"}, "", False),
        ("0.0.0.0", {"Host": "127.0.0.1"}, "", False),
        ("127.0.0.1", {"Host": "class.example"}, "", False),
        ("127.0.0.1", {"Host": "localhost", "X-Forwarded-For": "x"}, "", False),
        ("0.0.0.0", {}, "1", True),
        ("127.0.0.1", {"Host": "localhost"}, "0", False),
    ],
)
def test_who_is_the_owner(host, headers, setting, owner, monkeypatch):
    monkeypatch.setenv(access.ADMIN, setting)
    assert access.is_owner(host, headers) == owner


def test_the_address_given_to_panel():
    assert [
        access.panel_address(line.split())
        for line in ("serve d", "serve d --address 127.0.0.1", "serve --address=::1 d")
    ] == ["", "127.0.0.1", "::1"]


def test_a_visitor_cannot_open_a_path_even_by_calling_the_handler(state, tmp_path):
    (tmp_path / "private.csv").write_bytes(SPECTRUM)
    view = VIEWS["Triage"](state)
    asyncio.run(view._open_path(type("Field", (), {"value": str(tmp_path)}), None))
    assert (state.runner.failed, view.desk.waiting) == (True, [])


FILLED = {
    "Fit": "the luminosity, the gravity indicators and an age of",
    "Data": "How the file was read",
    "Posterior": "Converged: R-hat",
    "Forest": "Feature importance",
    "Atmosphere": "An atmosphere needs opacities",
    "Explore": "Reduced χ² =",
    "Compare": "Press Compare",
    "Checks": "Press Measure",
    "Benchmarks": "Not yet computed",
    "Triage": "Drop spectra here",
    "Grids": "Morley et al. (2024)",
    "Learn": "A mystery object",
    "Save": "example:GJ 1048B",
}


@pytest.mark.parametrize("name", VIEWS)
def test_every_view_draws_empty_and_with_a_fit(name, benchmark_fit):
    state, text = drawn(name, benchmark_fit)
    assert FILLED[name] in text
    assert not state.runner.failed


BANDS = "2MASS.J=15.9+-0.1\n2MASS.H=14.9+-0.1\n2MASS.Ks=14.3+-0.1\nWISE.W1=13.5+-0.1"


def test_photometry_alone_is_private_stays_stale_through_a_reload_and_has_no_forests_test():
    async def scene():
        first = Page({"example": "none", "methods": "rfr", "grid1": "btsettl"}, owner=False)
        await first.arrive("")
        first.state.form.param.update(
            photometry=BANDS, parallax="50+-1", grid2="none", grid3="none"
        )
        await first.state.run_fit()
        first.state.form.parallax = "100+-1"
        second = Page(dict(parse_qsl(first.address.search[1:])), owner=False)
        await second.arrive(first.address.key)
        return first.address.search, second.state

    search, state = asyncio.run(scene())
    assert not re.search("2MASS|parallax", search)
    assert (state.form.parallax, state.stale) == ("100+-1", True)
    with pytest.raises(InputError, match="only photometry"):
        finish(noise_free(state.fit, "btsettl"))


def test_a_link_made_in_a_lesson_opens_the_view_that_it_was_made_in():
    page = Page({"lesson": "errors"}, owner=False)
    assert page.state.view == "Posterior"
    page.state.view = "Fit"
    assert Page(dict(parse_qsl(address.of(page.state)[1:])), owner=False).state.view == "Fit"


def test_choosing_an_example_says_what_was_cleared():
    page = Page({"parallax": "50+-1"}, owner=False)
    page.frame.sidebar[0][1].value = "HN Peg B"
    assert "cleared: parallax." in page.state.runner.message


@pytest.mark.parametrize("is_looked_up", [True, False], ids=["failed lookup", "no lookup"])
def test_looked_up_values_do_not_pass_to_another_name(is_looked_up):
    async def scene():
        state = State()
        await state.upload("mine.fits.gz", dwarfscope.example("Gliese 570D").data)
        state.form.param.update(name="Gl 570 D", parallax="170+-1")
        await look_up(state)
        state.form.name = "Gliese 570D"  # the same object
        assert state.form.magnitude == "15.324+-0.048"
        state.form.name = "Nemo"
        if is_looked_up:
            await look_up(state)
        return state

    state = asyncio.run(scene())
    assert (state.form.magnitude, state.form.parallax, state.found) == ("", "170+-1", {})
    said = "nothing called 'Nemo'" if is_looked_up else "Gliese 570D were cleared: magnitude."
    assert said in state.runner.message


def test_a_new_name_clears_looked_up_photometry_but_not_typed_bands():
    state = State()
    state.form.name = "0415-0935"
    asyncio.run(look_up(state))
    state.form.photometry += "\nWISE.W2=12.26+-0.03"
    state.form.name = "Nemo"
    assert (state.form.photometry, state.form.parallax) == ("WISE.W2=12.26+-0.03", "")


@pytest.mark.parametrize("typed", ["bright", "15.3 furlongs", "2MASS.J=15.32+-0.05"])
def test_the_magnitude_field_takes_the_examples_that_its_error_gives(typed):
    fault = Form(magnitude=typed).faults({})["magnitude"]
    examples = re.findall(r"(?:such as|as in) (\S+?)[,.](?: |$)", fault)
    assert examples
    assert [Form(magnitude=example).faults({}) for example in examples] == [{}] * len(examples)


def test_every_field_takes_its_placeholder():
    for name, option in FIELDS.items():
        if option.example:
            assert Form(**{name: option.example}).faults({}) == {}, name


def test_save_gives_no_magnitudes_for_a_galaxy():
    wavelength = np.linspace(0.9, 2.4, 300)
    galaxy = dwarfscope.make_spectrum(wavelength, wavelength**-1.5, 0.01 * wavelength**-1.5)
    fit = dwarfscope.fit(galaxy, grids="diamondback", methods="rfr")
    with pytest.raises(InputError, match="no magnitudes to predict"):
        dwarfscope.synthetic_magnitudes(fit, ["2MASS.J"])
    text = drawn("Save", fit)[1]
    assert "There are no magnitudes to predict" in text
    assert "(Vega)" not in text


def test_every_grid_that_cannot_be_fetched_is_reported(home, capsys):
    state = State(owner=True)
    asyncio.run(fetch(state, {"elfowl": (), "sand": ()}))
    with pytest.raises(SystemExit):
        cli.main(["grids", "fetch", "elfowl", "diamondback", "sand"])
    printed = capsys.readouterr()
    assert state.runner.failed
    assert "diamondback" in printed.out
    for said in (state.runner.message, printed.err):
        assert "no file of elfowl" in said
        assert "no file of sand" in said
        assert said.count("The bundled grids work without it") == 1


def test_a_reload_finds_a_file_whose_key_had_not_reached_the_browser():
    async def scene():
        first = Page({}, owner=False)
        await first.arrive("")
        await first.state.upload("new.csv", SPECTRUM)
        first.close()
        # The second page is itself reloaded before it has restored anything.
        second, third = Page({}, owner=False), Page({}, owner=False)
        third.address.recent = f"{second.keeping.page_key} {first.keeping.page_key}"
        await third.arrive("")
        return third.state

    assert [source.name for source in asyncio.run(scene()).sources] == ["new.csv"]
