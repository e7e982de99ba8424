"""Visitors share one server: its threads, its memory and its disk."""

import asyncio
import gc
import shutil
import threading
import time
from dataclasses import replace
from unittest.mock import Mock

import pytest
from bokeh.document import Document
from panel.io import document
from samples import real_pixels, text_file

import dwarfscope
from dwarfscope import InputError, Settings
from dwarfscope._util.progress import Progress, finish
from dwarfscope.checks.coverage import calibrate
from dwarfscope.triage.output import to_csv
from dwarfscope.triage.run import triage
from dwarfscope_app.page import Page
from dwarfscope_app.views import VIEWS
from dwarfscope_app.visitor import allowance, jobs, worksheet
from dwarfscope_app.visitor.allowance import Allowance
from dwarfscope_app.visitor.refinement import open_row, send_back
from dwarfscope_app.visitor.state import State
from dwarfscope_app.visitor.triage_desk import Desk
from dwarfscope_app.visitor.worksheet import Worksheet
from dwarfscope_app.widgets import mends, ui

ONE_GRID = Settings(grids="diamondback")
L5, M3 = (dwarfscope.example(f"{name} standard").data for name in ("L5", "M3"))


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.01)


def test_a_fit_gets_its_turn_beside_two_long_jobs():
    async def scene():
        others, state = [jobs.Runner(), jobs.Runner()], State()
        long = [asyncio.create_task(r.run(calibrate("diamondback", "mcmc", 1000))) for r in others]
        await until(lambda: all(runner.fraction > 0 for runner in others))
        state.load_example("HN Peg B")
        state.form.param.update(methods="rfr", grid2="none", grid3="none")
        await state.run_fit()
        progress = [runner.fraction for runner in others]
        for runner in others:
            runner.close()
        return state.finished, progress, await asyncio.gather(*long)

    fit, progress, ends = asyncio.run(scene())
    assert fit is not None
    assert max(progress) < 0.2
    assert ends == [None, None]


def test_the_queue_is_bounded_and_a_closed_tab_leaves_it(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_JOBS", 4)
    released, closed = [], []

    def job(number):
        try:
            while not released:
                time.sleep(0.005)
                yield Progress("working")
            return number
        finally:
            closed.append(number)

    async def scene():
        runners = [jobs.Runner() for _ in range(5)]
        tasks = [asyncio.create_task(runner.run(job(i))) for i, runner in enumerate(runners)]
        await until(lambda: all(runner.message == "Working" for runner in runners[:4]))
        assert "full" in runners[4].message
        runners[0].close()
        await until(lambda: closed == [0])
        released.append(True)
        return await asyncio.gather(*tasks)

    assert asyncio.run(scene()) == [None, 1, 2, 3, None]


def test_a_crowd_gets_its_answers_in_order_and_before_any_plot():
    events = []

    def job(number):
        for _ in range(3):
            time.sleep(0.08)
            yield Progress("working")
        events.append(number)

    async def plot():
        async with jobs.Runner().when_free():
            events.append("plot")

    async def scene():
        await asyncio.gather(*(jobs.Runner().run(job(i), brief=True) for i in range(4)), plot())

    asyncio.run(scene())
    assert set(events[:2]) == {0, 1}  # one goes on while the other's state is shown
    assert events.index("plot") >= 3


def test_a_brief_job_that_goes_on_lets_the_next_by(monkeypatch):
    monkeypatch.setattr(jobs, "_BRIEF_SECONDS", 0.2)

    def job(steps):
        for _ in range(steps):
            time.sleep(0.01)
            yield Progress("working")
        return steps

    async def scene():
        first = jobs.Runner()
        endless = asyncio.create_task(first.run(job(10**6), brief=True))
        await until(lambda: first.lengthy)
        found = await jobs.Runner().run(job(3), brief=True)
        first.close()
        return found, await endless

    assert asyncio.run(scene()) == (3, None)


def test_a_new_text_is_sent_without_its_styles():
    doc, pane, changed = Document(), ui.Html("old"), []
    doc.add_root(model := pane.get_root(doc))
    doc.on_change(lambda event: changed.append(event.attr))
    pane.show("<new>")
    assert changed == ["text"]
    assert "&amp;lt;new&amp;gt;" in model.text


def test_reads_take_turns_on_a_few_threads():
    running, most = set(), []

    def read(number):
        running.add(number)
        most.append(len(running))
        time.sleep(0.02)
        running.remove(number)

    async def scene():
        await asyncio.gather(*(jobs.Runner().call(read, i) for i in range(10)))

    asyncio.run(scene())
    assert (len(most), max(most)) == (10, 2)


@pytest.mark.parametrize(
    ("view", "heavy"),
    [
        ("Explore", "dwarfscope.fitting.explore.Explorer.__init__"),
        ("Explore", "dwarfscope.fitting.explore.Explorer.chi2_map"),
        ("Save", "dwarfscope.synthetic.draw_spectra"),
        ("Grids", "dwarfscope.grids.library.fetchable"),
        ("Triage", "dwarfscope_app.visitor.triage_desk.Desk.rows"),
    ],
)
def test_heavy_work_is_off_the_loop(view, heavy, benchmark_fit, monkeypatch):
    threads = []

    def note_the_thread(*arguments, **options):
        threads.append(threading.current_thread())
        raise InputError("That is enough.")

    async def scene():
        state = State()
        state.load_example("GJ 1048B")
        state.param.update(view=view, fit=benchmark_fit, finished=benchmark_fit)
        VIEWS[view](state).refresh()
        await until(lambda: threads)

    monkeypatch.setattr(heavy, note_the_thread)
    asyncio.run(scene())
    assert threading.main_thread() not in threads


def test_an_update_that_is_queued_during_a_write_is_sent(monkeypatch):
    doc, connection, sent = Document(), Mock(), []
    connection.protocol.create = lambda kind, events: events

    async def scene():
        writing = asyncio.Future()

        def write(connection, msg):
            sent.extend(msg)
            return [writing]

        monkeypatch.setitem(document.extra_socket_handlers, type(connection._socket), write)
        document.schedule_write_events(doc, [connection], ["first"])
        await until(lambda: sent)
        writing.set_result(None)
        document.schedule_write_events(doc, [connection], ["last"])
        await asyncio.gather(*document._write_tasks[doc])

    mends.apply()
    asyncio.run(scene())
    assert sent == ["first", "last"]


def test_a_link_with_too_much_text_is_refused():
    state = Page({"photometry": "WISE.W1=12+-0.1\n" * 54_000}, owner=False).state
    assert (state.form.photometry, state.runner.failed) == ("", True)


def test_files_count_against_an_allowance_while_they_are_held(monkeypatch):
    w, f, e = real_pixels()
    state, data = State(), text_file([w, f, e]).encode()
    asyncio.run(state.upload("a.csv", data))
    monkeypatch.setattr(allowance, "PER_TAB", 2.5 * state.allowance.held)
    for name in "bcd":
        asyncio.run(state.upload(name, data))
        gc.collect()
    assert not state.runner.failed
    for name, factor in (("e", 2), ("f", 3)):
        other = text_file([w, factor * f, factor * e]).encode()
        asyncio.run(state.upload(name, other, add=True))
    assert [source.name for source in state.sources] == ["d", "e"]
    assert "A page holds up to" in state.runner.message


def test_a_full_server_still_takes_small_files(monkeypatch):
    monkeypatch.setattr(allowance, "IN_ALL", 600_000_000)
    first, second = Allowance(), Allowance()
    shares = [first.take(400_000_000), second.take(1_000_000)]
    with pytest.raises(InputError, match="as many large files"):
        second.take(300_000_000)
    first.close()
    shares.append(second.take(300_000_000))
    assert second.held == 301_000_000


def rows(*names, **more):
    return [{"id": name, "file": name, "status": "ok", **more} for name in names]


def test_two_tabs_lose_none_of_each_others_work(home):
    one = Worksheet()
    other = Worksheet(one.key)
    one.add(rows("a"))
    other.mark(["a"], "keep", "bright")
    other.add(rows("b"))
    one.add(rows("a", "c"))
    one.mark(["a"], "")
    found = [(row["id"], row["mark"], row["note"]) for row in other.table()]
    assert found == [("a", "", "bright"), ("b", "", ""), ("c", "", "")]


def test_tabs_writing_at_once(home):
    key = Worksheet().key
    threads = [
        threading.Thread(
            target=lambda t=t: [Worksheet(key).add(rows(f"{t}{i}")) for i in range(20)]
        )
        for t in "abcd"
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(Worksheet(key).table()) == 80


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_BYTES", 100_000, "limit of"),
        ("MAX_ROWS", 50, "up to 50 rows"),
        ("MAX_TOTAL_BYTES", 1, "server's sheets"),
    ],
)
def test_a_sheet_has_a_quota_and_loses_nothing_at_it(home, monkeypatch, limit, value, cause):
    desk = Desk(Allowance())
    desk.sheet.add(rows("a"))
    monkeypatch.setattr(worksheet, limit, value)
    with pytest.raises(InputError, match=cause):
        desk.take_results(to_csv(rows(*map(str, range(100)), message="x" * 5000)).encode())
    assert [row["id"] for row in desk.rows()] == ["a"]
    assert desk.sheet.path.stat().st_size < 100_000


def test_a_row_opens_its_own_file_and_no_other_of_that_name(home, tmp_path):
    desk = Desk(Allowance())
    for night, data in (("night1", L5), ("night2", M3)):
        (tmp_path / night).mkdir()
        (tmp_path / night / "a.fits.gz").write_bytes(data)
        desk.take_path(tmp_path / night)
        finish(desk.fit_waiting(ONE_GRID))
    first, second = desk.rows()
    assert [desk.file_of(row, may_read_disk=True) for row in (first, second)] == [L5, M3]
    with pytest.raises(InputError, match="Drop that file"):
        desk.file_of(first, may_read_disk=False)
    shutil.copy(tmp_path / "night2" / "a.fits.gz", tmp_path / "night1")
    with pytest.raises(InputError, match="has changed"):
        desk.file_of(first, may_read_disk=True)


def test_a_dropped_file_takes_a_rows_magnitude_only_if_it_is_that_file(home, tmp_path):
    (tmp_path / "a.fits.gz").write_bytes(L5)
    (tmp_path / "list.csv").write_text("file,Jmag,plx\na.fits.gz,13.4,95\n")
    finish(triage(tmp_path / "list.csv", tmp_path / "out.csv", ONE_GRID))
    desk = Desk(Allowance())
    desk.take_results((tmp_path / "out.csv").read_bytes())
    (row,) = desk.rows()
    desk.take_files([("a.fits.gz", M3)])
    with pytest.raises(InputError, match="Drop that file"):
        desk.file_of(row, may_read_disk=True)
    desk.take_files([("renamed.fits.gz", L5)])
    assert desk.file_of(row, may_read_disk=False) == L5
    assert [target.data for target in desk.waiting] == [M3]


def test_a_refit_that_fails_leaves_the_row_as_it_was(home):
    desk = Desk(Allowance())
    desk.take_files([("a.fits.gz", L5)])
    finish(desk.fit_waiting(ONE_GRID))
    desk.take_again(before := desk.rows(), may_read_disk=False)
    finish(desk.fit_waiting(Settings(grids="diamondback", range=(10, 11))))
    assert desk.rows() == before
    assert [row["status"] for row in desk.queue.unchanged] == ["failed"]
    with pytest.raises(InputError, match="Drop that file"):
        Desk(Allowance()).take_again(before, may_read_disk=False)


def test_a_folder_takes_no_numbers_from_a_row_and_a_table_may_list_a_file_twice(home, tmp_path):
    (tmp_path / "night").mkdir()
    (tmp_path / "night" / "a.fits.gz").write_bytes(L5)
    desk = Desk(Allowance())
    for last in (80, 70):
        lines = [f"night/a.fits.gz,13.4,{parallax}\n" for parallax in (95, last)]
        (tmp_path / "list.csv").write_text("".join(["file,Jmag,plx\n", *lines]))
        for path in (tmp_path / "list.csv", tmp_path / "night"):
            desk.take_path(path)
            finish(desk.fit_waiting(ONE_GRID))
        assert [row["parallax_mas"] for row in desk.rows()] == [95, last]


def test_only_the_same_target_takes_a_rows_place_and_never_with_a_failure(home, tmp_path):
    desk = Desk(Allowance())

    def opened(data, line):
        (tmp_path / "a.fits.gz").write_bytes(data)
        (tmp_path / "list.csv").write_text(f"file,name,Jmag,plx\na.fits.gz,{line}\n")
        desk.take_path(tmp_path / "list.csv")
        finish(desk.fit_waiting(ONE_GRID))
        return [(row["name"], row["status"], row["mark"]) for row in desk.rows()]

    assert opened(b"junk", "Mine,13.4,95") == [("Mine", "failed", "")]
    desk.sheet.mark([desk.rows()[0]["id"]], "keep")
    assert opened(L5, "Mine,13.4,95") == opened(L5, "Mine,13.4,far") == [("Mine", "ok", "keep")]
    assert opened(M3, "Other,9,95") == [("Mine", "ok", "keep"), ("Other", "ok", "")]


def test_a_refinement_outlasts_a_refit_and_is_not_sent_when_stale_or_without_its_row(home):
    state = State()
    state.form.param.update(methods="rfr", grid1="diamondback", grid2="none", grid3="none")
    w, f, e = real_pixels("L5 standard")
    desk = Desk(state.allowance)
    desk.take_files(
        [("nu.txt", text_file([w, f * w**2 / f.max(), e * w**2 / f.max()], "").encode())]
    )
    finish(desk.fit_waiting(ONE_GRID))

    async def scene():
        await open_row(state, desk, desk.rows()[0])
        (source,) = state.sources
        await state.read(replace(source, options={"flux_unit": "f_nu"}), instead_of=source)
        state.form.param.update(band="2MASS.Ks", magnitude="11.7+-0.03", parallax="95+-1")
        await state.run_fit()
        await send_back(state)
        desk.take_again(before := desk.rows(), may_read_disk=False, replace=[before[0]["id"]])
        assert finish(desk.fit_waiting(ONE_GRID)) == 1
        for name in ("spectral_type", "teff", "log_lbol", "refined"):
            assert desk.rows()[0][name] == before[0][name]
        desk.sheet.remove([before[0]["id"]])
        with pytest.raises(InputError, match="corrected or removed"):
            await send_back(state)
        state.form.parallax = "70+-1"
        with pytest.raises(InputError, match="Press Fit first"):
            await send_back(state)

    asyncio.run(scene())


def test_first_results_of_two_nights_do_not_replace_each_other(home):
    sheet = Worksheet()
    for thumbnail in ("abc", "xyz", "xyz"):
        sheet.add(rows("a", thumbnail=thumbnail))
    assert [row["thumbnail"] for row in sheet.table()] == ["abc", "xyz"]
