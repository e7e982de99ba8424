"""The Triage view keeps what its users typed, and says what it did with what they gave it."""

import asyncio
import functools
import re
import secrets
import shutil

import pytest
from helpers import ROOT
from samples import real_pixels, text_file
from sheet_steps import SPECTRA, Tab, settled

import dwarfscope
from dwarfscope import InputError
from dwarfscope._util.progress import finish
from dwarfscope.triage.output import to_csv
from dwarfscope.triage.run import triage
from dwarfscope_app.visitor.refinement import send_back

L3, L5, T2 = SPECTRA.values()
NOTE = "Note to add"
pytestmark = pytest.mark.usefixtures("home")


def on_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


@pytest.fixture
def night(tmp_path):
    """A folder with one spectrum and a table of it."""
    (folder := tmp_path / "night").mkdir()
    (folder / "a.fits.gz").write_bytes(L5)
    (folder / "list.csv").write_text("file,name,Jmag,plx\na.fits.gz,Mine,13.4,95\n")
    return folder


def run_command(source, out):
    finish(triage(source, out, dwarfscope.Settings(grids="diamondback"), workers=1))


async def with_rows(tmp_path, *rows, **options):
    """A tab that has opened some results; each is a name, or a row."""
    rows = [{"name": row} if isinstance(row, str) else row for row in rows]
    rows = [{"file": row["name"], "id": row["name"], "status": "ok"} | row for row in rows]
    (tmp_path / "results.csv").write_text(to_csv(rows))
    tab = await Tab.opened(**options)
    await tab.open_path(tmp_path / "results.csv")
    return tab


def notes(tab):
    return [row["note"] for row in tab.rows.values()]


@on_a_loop
async def test_results_replace_a_richer_row_only_when_the_user_agrees(night):
    run_command(night, night / "out.csv")
    tab = await Tab.opened()
    await tab.open_path(night / "list.csv")
    before = await tab.exported()
    await tab.open_path(night / "out.csv")
    assert await tab.exported() == before
    assert "Replace 1 row (Mine)?" in tab.text
    await tab.press("Replace")
    assert (await tab.exported())["a.fits.gz"]["parallax_mas"] == ""
    run_command(night / "list.csv", night / "richer.csv")
    await tab.open_path(night / "richer.csv")
    assert await tab.exported() == before


@on_a_loop
async def test_a_table_with_fewer_values_does_not_replace_a_row(night):
    tab = await Tab.opened()
    await tab.open_path(night / "list.csv")
    (night / "names.csv").write_text("file,name\na.fits.gz,Mine\n")
    await tab.open_path(night / "names.csv")
    assert tab.rows["Mine"]["parallax_mas"] == 95


@pytest.mark.parametrize("step", ["results", "rename", "refit"])
@on_a_loop
async def test_a_refinement_is_not_replaced_unasked(night, step):
    tab = await Tab.opened()
    await tab.open_path(night / "list.csv")
    teff, name = await tab.refine("Mine", "0.1:0.2"), "Mine"
    if step == "results":
        run_command(night, night / "out.csv")
        await tab.open_path(night / "out.csv")
    elif step == "rename":
        (night / "list.csv").write_text("file,name,Jmag,plx\na.fits.gz,Fixed,13.4,95\n")
        await tab.open_path(night / "list.csv")
        await send_back(tab.state)  # the fit that is still open finds its renamed row
        name = "Fixed"
    else:
        tab.tick("Mine")
        await tab.press("Refit")
    assert [(row["name"], row["teff"], row["age_max_gyr"]) for row in tab.rows.values()] == [
        (name, teff, 0.2)
    ]
    assert tab.rows[name]["message"].startswith("Refined in Fit.")


@on_a_loop
async def test_a_fit_does_not_replace_another_tabs_refinement_unasked(night):
    first = await Tab.opened()
    await first.open_path(night / "list.csv")
    await first.refine("Mine", "0.1:0.2")
    second = await Tab.opened(first.key)
    await second.refine("Mine", "1:2")
    with pytest.raises(InputError, match="Press the button again"):
        await send_back(first.state)
    assert (await first.exported())["Mine"]["age_max_gyr"] == "2"
    await send_back(first.state)
    assert (await first.exported())["Mine"]["age_max_gyr"] == "0.2"


@on_a_loop
async def test_a_failed_row_is_mended_in_data_and_goes_back(night):
    pixels = real_pixels("L5 standard")  # in µm
    (night / "b.txt").write_text(text_file(pixels, "wavelength (nm),flux,error"))
    (night / "list.csv").write_text("file,name,Jmag,plx\nb.txt,Mine,13.4,95\n")
    tab = await Tab.opened()
    await tab.open_path(night / "list.csv")
    assert tab.rows["Mine"]["status"] == "failed"
    tab.tick("Mine")
    await tab.press("Open in Fit")
    assert tab.state.view == "Data"
    source = tab.state.unread.source
    tab.state.correct(source, wavelength_unit="um")
    assert await tab.state.read_again(source), tab.state.runner.message
    await tab.state.run_fit()
    await send_back(tab.state)
    await tab.show()
    assert (tab.rows["Mine"]["spectral_type"], tab.rows["Mine"]["parallax_mas"]) == ("L5", 95)


@on_a_loop
async def test_a_note_is_added_to_those_that_rows_have(tmp_path):
    tab = await with_rows(tmp_path, "a", "b")
    for names, note in ((["a"], "bright"), (["a", "b"], "observe")):
        tab.tick(*names)
        await tab.type(NOTE, note, enter=False)
        await tab.press("Keep")
    assert notes(tab) == ["bright; observe", "observe"]
    await tab.drop({"triage.csv": (await tab.export()).replace(b"bright", b"binary?")})
    assert notes(tab) == ["bright; observe; binary?", "observe"]


@on_a_loop
async def test_an_entered_note_is_saved_and_never_goes_to_another_row(tmp_path):
    tab = await with_rows(tmp_path, "a", "b")
    tab.tick("a")
    await tab.type(NOTE, "bright")
    assert (notes(tab), tab.control(NOTE).value) == (["bright", ""], "")
    tab.tick()
    await tab.type(NOTE, "for no row")
    assert "The note is not saved" in tab.text
    tab.tick("b")
    await tab.press("Keep")
    assert (notes(tab), tab.control(NOTE).value) == (["bright", ""], "for no row")


@on_a_loop
async def test_notes_are_cleared_but_not_one_that_was_not_seen(tmp_path):
    tab = await with_rows(tmp_path, "a")
    other = await Tab.opened(tab.key)
    tab.tick("a")
    other.tick("a")
    await tab.type(NOTE, "bright")
    await tab.press("Clear notes…")
    await other.type(NOTE, "observe")
    await tab.press("Delete")
    assert notes(tab) == ["bright; observe"]
    await tab.press("Clear notes…")
    await tab.press("Delete")
    assert notes(tab) == notes(other) == [""]


@on_a_loop
async def test_a_second_tab_shows_and_exports_the_sheet_as_it_is(tmp_path):
    first = await with_rows(tmp_path, "a", "b")
    second = await Tab.opened(first.key)
    second.tick("b")
    first.tick("a")
    await first.press("Keep")
    assert second.rows["a"]["mark"] == (await second.exported())["a"]["mark"] == "keep"
    assert second.view.sheet.ticked == ["b"]


@on_a_loop
async def test_a_sheet_follows_its_user_and_not_the_browser(tmp_path):
    ada = await with_rows(tmp_path, "a", user="ada")
    for user in ("Ada", "../ada", "guest", ""):
        assert (await Tab.opened(ada.key, user=user)).rows == {}
    assert list((await Tab.opened(user="ada")).rows) == ["a"]
    await with_rows(tmp_path, "b", user="guest")
    assert (await Tab.opened(user="guest")).rows == {}


@on_a_loop
async def test_a_sheet_from_before_a_login_waits_for_the_owner_to_hand_it_over(home):
    key = secrets.token_hex(16)
    (home / "triage").mkdir()
    shutil.copy(ROOT / "tests" / "stored" / "sheet-2.sqlite", home / "triage" / f"{key}.sqlite")
    whole = await (await Tab.opened(key)).exported()
    tab = await Tab.opened(key, user="ada", owner=False)
    assert tab.rows == {}
    file, folder = re.search(r"move (\S+) into (\S+),", tab.text).groups()
    shutil.move(home / file, home / folder)
    tab = await Tab.opened(key, user="ada", owner=False)
    assert await tab.exported() == whole
    assert "belongs to no login" not in tab.text


@pytest.mark.parametrize("how", ["cancel", "reload"])
@on_a_loop
async def test_an_interrupted_table_says_what_is_left_and_continues(night, how):
    lines = [f"a.fits.gz,Object {i},13.4,{50 + i}\n" for i in range(20)]
    (night / "list.csv").write_text("".join(["file,name,Jmag,plx\n", *lines]))
    tab = await Tab.opened()
    sheet, add = tab.view.desk.sheet, tab.view.desk.sheet.add
    stop = tab.state.runner.cancel
    sheet.add = lambda *rows: (add(*rows), stop())  # after the first eight rows
    await tab.open_path(night / "list.csv")
    sheet.add = add
    if how == "reload":
        tab.page.close()
        tab = await Tab.opened(tab.key)
    assert "12 spectra left to fit: Object 8, Object 9, Object 10 and 9 more" in tab.text
    await tab.press("Continue")
    assert [row["parallax_mas"] for row in tab.rows.values()] == list(range(50, 70))
    assert "interrupted" not in tab.text


@on_a_loop
async def test_an_interrupted_upload_says_which_files_to_drop_again():
    tab = await Tab.opened(owner=False)
    tab.send(SPECTRA, arriving=1)
    await settled()
    tab.page.close()
    tab = await Tab.opened(tab.key, owner=False)
    assert "2 spectra left to fit: L5.fits.gz, T2.fits.gz." in tab.text
    await tab.drop(SPECTRA)
    assert list(tab.rows) == list(SPECTRA)
    assert "Fitted 2 spectra. Already on the sheet: L3.fits.gz." in tab.text
    assert "interrupted" not in tab.text


@on_a_loop
async def test_a_file_that_is_dropped_again_or_is_a_table_gets_an_answer(night):
    tab = await Tab.opened()
    for _ in range(2):
        await tab.drop({"a.fits.gz": L5})
    assert tab.state.runner.message == "Already on the sheet: a.fits.gz."
    await tab.drop({"list.csv": (night / "list.csv").read_bytes()})
    assert "list.csv: This is a table of targets" in tab.text
    assert list(tab.rows) == ["a.fits.gz"]


@on_a_loop
async def test_enter_opens_the_path_of_one_spectrum(night):
    tab = await Tab.opened()
    await tab.type("Or a path on this computer", str(night / "a.fits.gz"))
    assert tab.rows["a.fits.gz"]["spectral_type"] == "L5"


@on_a_loop
async def test_a_folders_tables_get_no_rows_and_a_failed_row_says_so(night):
    run_command(night, night / "out.csv")
    (night / "junk.txt").write_text("junk")
    tab = await Tab.opened()
    await tab.open_path(night)
    assert list(tab.rows) == ["a.fits.gz", "junk.txt"]
    assert "1 failed: junk.txt. Skipped tables of targets or results: list.csv, out.csv" in tab.text
    assert ">failed<" in tab.view.sheet.table.value["kind"][1]


@on_a_loop
async def test_rows_have_the_headers_name_and_never_look_alike(tmp_path):
    tab = await Tab.opened()
    await tab.drop({"<b>.fits.gz": dwarfscope.example("M3 standard").data})
    for folder, data in (("may", L3), ("june", T2)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "spec.fits.gz").write_bytes(data)
        await tab.open_path(tmp_path / folder)
    assert tab.view.sheet.table.value["name"].tolist() == [
        "Gl 752A<small>&lt;b&gt;.fits.gz</small>",
        "spec.fits.gz<small>may/spec.fits.gz</small>",
        "spec.fits.gz<small>june/spec.fits.gz</small>",
    ]


@on_a_loop
async def test_search_finds_the_words_that_are_shown(tmp_path):
    rows = [
        {"name": "one", "kind": "young", "gravity_class": "very_low", "teff": 1315.4},
        {"name": "two", "kind": "not_a_dwarf", "grid_flags": "edge", "file": "may/2.fits"},
        {"name": "three", "status": "failed"},
    ]
    tab = await with_rows(tmp_path, *rows)
    searches = {"VL-G": "one", "1315": "one", "very_low": "one", "not a dwarf": "two"}
    searches |= {"at its  edge": "two", "may/": "two", "Failed": "three"}
    for search, name in searches.items():
        await tab.type("Search", search)
        assert list(tab.rows) == [name], search
    await tab.type("Search", "nothing")
    assert await tab.exported() == {}
