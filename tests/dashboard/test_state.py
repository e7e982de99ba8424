import asyncio
import time

import pytest
from samples import real_pixels, text_file

from dwarfscope import Settings
from dwarfscope.progress import Progress
from dwarfscope.results import fit_bytes
from dwarfscope_app import access, jobs
from dwarfscope_app.form import Form
from dwarfscope_app.state import State
from dwarfscope_app.views import VIEWS

SPECTRUM = text_file(real_pixels()).encode()


@pytest.fixture
def state():
    state = State()
    state.load_example("HN Peg B")
    return state


def test_an_upload_does_not_inherit_the_last_objects_calibration(state):
    state.form.parallax = "50+-1"
    asyncio.run(state.upload("new.csv", SPECTRUM))
    settings = state.settings()
    assert (settings.abs_mag, settings.mag, settings.age, settings.parallax) == (
        None,
        None,
        None,
        (50, 1),
    )
    asyncio.run(state.upload("next.csv", SPECTRUM))
    assert state.settings().parallax is None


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
        photometry=["WISE.W4>8", "IRAC.I1=2+-0.1mJy"],
        binary=True,
        seed=9,
    )
    form = Form()
    form.fill(settings)
    assert form.settings({}) == settings == Settings.from_json(settings.to_json())


@pytest.mark.parametrize(
    ("address", "headers", "setting", "owner"),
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
def test_who_is_the_owner(address, headers, setting, owner, monkeypatch):
    monkeypatch.setenv(access.ADMIN, setting)
    assert access.is_owner(address, headers) == owner


def test_the_address_given_to_panel():
    assert [
        access.panel_address(line.split())
        for line in ("serve d", "serve d --address 127.0.0.1", "serve --address=::1 d")
    ] == ["", "127.0.0.1", "::1"]


def test_a_visitor_cannot_open_a_path_even_by_calling_the_handler(state, tmp_path):
    (tmp_path / "private.csv").write_bytes(SPECTRUM)
    view = VIEWS["Triage"](state)
    asyncio.run(view._open_path(type("Field", (), {"value": str(tmp_path)}), None))
    assert (state.runner.failed, view.sheet.rows) == (True, {})


def test_the_queue_is_bounded_shows_the_place_and_stops_a_closed_tab(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_WAITING", 2)
    released, closed = [], []

    def job(number):
        try:
            while not released:
                time.sleep(0.005)
                yield Progress("working")
            return number
        finally:
            closed.append(number)

    async def until(condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)

    async def scene():
        runners = [jobs.Runner() for _ in range(5)]
        tasks = [asyncio.create_task(runner.run(job(i))) for i, runner in enumerate(runners)]
        await until(lambda: runners[1].message == "Working")
        assert [
            "number 1" in runners[2].message,
            "number 2" in runners[3].message,
            "full" in runners[4].message,
        ] == [True] * 3
        runners[0].close()
        await until(lambda: runners[2].message == "Working" and "number 1" in runners[3].message)
        assert closed == [0]
        released.append(True)
        return await asyncio.gather(*tasks)

    assert asyncio.run(scene()) == [None, 1, 2, 3, None]


@pytest.mark.parametrize("name", VIEWS)
def test_every_view_draws_empty_and_with_a_fit(name, benchmark_fit, monkeypatch):
    monkeypatch.setattr("panel.state.execute", lambda *arguments: None)
    state = State(owner=True)
    state.view = name
    view = VIEWS[name](state)
    view.refresh()
    asyncio.run(state.upload("fit.nc", fit_bytes(benchmark_fit)))
    assert len(view.panel.get_root().references()) > 3
    assert not state.runner.failed
