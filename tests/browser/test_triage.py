import csv
import io
import re
import shutil
from functools import partial

import pytest
from helpers import PANEL, ROOT, dashboard, free_port, wait_until
from playwright.sync_api import expect
from samples import HOSTILE

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.triage.output import to_csv
from dwarfscope.triage.run import triage

TRIAGE = "grid2=none&grid3=none&methods=rfr&view=Triage"
# Sends the login form without loading the page that it leads to.
LOG_IN = """async () => {
    const body = new URLSearchParams(new FormData(document.forms[0]));
    await fetch("/login", {method: "POST", body, redirect: "manual"});
}"""
M3, L3, L5, T2 = (
    (f"{kind}.fits.gz", dwarfscope.example(f"{kind} standard").data)
    for kind in ("M3", "L3", "L5", "T2")
)


def row(tab, name=""):
    return tab.page.locator(".tabulator-row", has_text=name)


def tick(tab, name):
    row(tab, name).get_by_role("checkbox").check()
    tab.wait_for_model("triage rows", "m.selected.indices.length == 1")  # the server has it


def mark(tab, name, button, note=""):
    tick(tab, name)
    tab.field("Note to add").fill(note)
    tab.button(button).click()
    expect(tab.page.locator(".tabulator-selected")).to_have_count(0)


def open_path(tab, path):
    tab.type("Or a path on this computer", str(path))


def exported(tab):
    return list(csv.DictReader(io.StringIO(tab.download("Export").decode())))


@pytest.fixture
def night(tmp_path):
    """A folder with a spectrum and a table of it."""
    (folder := tmp_path / "night").mkdir()
    (folder / "a.fits.gz").write_bytes(L5[1])
    (folder / "list.csv").write_text("file,name,j_2mass,parallax_mas\na.fits.gz,Mine,13.4,95\n")
    return folder


def test_rows_marks_reload_export_and_open(visit):
    tab = visit(TRIAGE)
    tab.drop("triage", L3, L5, T2, (HOSTILE, b"junk"))
    tab.see("4 of 4 rows")
    expect(row(tab).nth(3)).to_contain_text(HOSTILE)
    expect(row(tab).nth(3).locator("[tabulator-field=kind]")).to_have_text("failed")
    expect(row(tab).locator("polyline")).to_have_count(4)
    tab.click_at("triage", *tab.model("triage rows", "[m.data.x[2], m.data.y[2]]"))
    expect(tab.page.locator(".tabulator-selected")).to_contain_text("T2.fits.gz")
    tab.type("Note to add", "=follow <b>up")
    expect(row(tab, "T2.fits.gz")).to_contain_text("=follow <b>up")
    expect(tab.field("Note to add")).to_have_value("")
    tab.button("Keep").click()
    expect(row(tab, "T2.fits.gz")).to_contain_text("keep=follow <b>up")
    row(tab).get_by_text("L5.fits.gz").click()
    tab.see("Read L5.fits.gz")
    tab.page.locator(".view-fit").wait_for()
    tab.reload()
    tab.open("Triage")
    tab.choose("Show", "Ordinary dwarfs")
    tab.see("3 of 4 rows")
    tab.choose("Show", "Kept")
    tab.see("1 of 4 rows")
    (kept,) = exported(tab)
    assert (kept["spectral_type"], kept["mark"], kept["note"]) == ("T2", "keep", "'=follow <b>up")
    visit("view=Triage").see("Drop spectra here")


def test_a_long_table_sorts_warns_ticks_and_exports_as_it_is_shown(visit):
    types = ["T2", "M9", "L5", "sdL4", *["T5"] * 9]
    numbers = [22, 9, 15, 14, *[25] * 9]
    rows = [
        {"file": f"f{i}", "name": f"f{i}", "status": "ok", "spectral_type": name, "type_number": n}
        for i, (name, n) in enumerate(zip(types, numbers, strict=True))
    ]
    rows[1] |= {"grid_flags": "edge", "message": "The parallax has no error; 5% was assumed."}
    rows[2] |= {"flags": "odd"}
    tab = visit(TRIAGE)
    tab.drop("triage", ("out.csv", to_csv(rows).encode()))
    tab.see("13 of 13 rows")
    expect(row(tab, "M9")).to_contain_text("grid: at its edge · The parallax has no error")
    tab.page.locator(".tabulator-col-title", has_text="Type").click()
    expect(row(tab).first).to_contain_text("M9")
    assert [each["spectral_type"] for each in exported(tab)][:4] == ["M9", "sdL4", "L5", "T2"]
    expect(tab.page.locator(".tabulator-header input[type=checkbox]")).to_be_hidden()
    tab.button("Tick all").click()
    name = tab.page.locator(".tabulator-selected [tabulator-field=name]").first
    text, behind = name.evaluate(
        "n => [getComputedStyle(n).color, getComputedStyle(n.parentNode).backgroundColor]"
    )
    assert text != behind
    assert behind.endswith("0.16)")
    tab.button("Reject").click()
    expect(row(tab).first).to_contain_text("reject")
    assert {each["mark"] for each in exported(tab)} == {"reject"}
    tab.choose("Show", "Flagged")
    tab.see("2 of 13 rows")


def test_a_link_does_not_carry_the_sheet_and_two_tabs_share_it(visit):
    first = visit(TRIAGE)
    first.drop("triage", L5)
    first.see("1 of 1 rows")
    second = visit(first.query, beside=first)
    mark(second, "L5", "Keep", "bright")
    expect(row(first, "L5.fits")).to_contain_text("keepbright")
    first.drop("triage", T2)
    first.see("2 of 2 rows")
    second.see("2 of 2 rows")
    mark(second, "L5.fits", "Unmark")
    expect(row(second, "L5.fits")).to_contain_text("bright")
    expect(row(second, "L5.fits")).not_to_contain_text("keep")

    stranger = visit(first.query)
    stranger.drop("triage", T2)
    stranger.see("1 of 1 rows")
    first.type("Search", "T2")
    first.see("1 of 2 rows")
    tick(first, "T2")
    first.button("Remove…").click()
    first.see("Delete 1 row?")
    first.button("Delete").click()
    first.see("0 of 1 rows")
    stranger.reload()
    stranger.see("1 of 1 rows")


def test_the_address_of_a_first_format_sheet_opens_a_copy(visit, shared_home):
    key = "5" * 32
    (shared_home / "triage").mkdir(exist_ok=True)
    for part in ("rows", "marks"):
        stored = ROOT / "tests" / "stored" / f"sheet-1-{part}.json"
        shutil.copy(stored, shared_home / "triage" / f"{key}-{part}.json")
    tab = visit(f"view=Fit&v_sheet={key}")
    tab.see("3 of 3 rows")
    expect(row(tab, "keep")).to_have_count(1)
    wait_until(lambda: key not in tab.query)
    tab.reload()
    tab.see("3 of 3 rows")


def test_a_row_opens_its_own_file_after_a_reload_and_beside_a_moved_result(visit, night, tmp_path):
    finish(triage(night / "list.csv", night / "out.csv", dwarfscope.Settings(grids="diamondback")))
    moved = night.rename(tmp_path / "moved")
    night.mkdir()
    (other := tmp_path / "other").mkdir()
    (other / "a.fits.gz").write_bytes(M3[1])
    tab = visit(TRIAGE)
    open_path(tab, moved / "out.csv")
    tab.see("1 of 1 rows")
    open_path(tab, other)
    tab.see("2 of 2 rows")
    tab.reload()
    row(tab).get_by_text("Mine").click()
    expect(tab.field("Parallax (mas)")).to_have_value("95")
    tab.run()
    expect(tab.page.locator(".answer .lead")).to_contain_text("L5")


def test_a_row_is_corrected_refined_and_refitted_in_its_place(visit, night):
    tab = visit(TRIAGE)
    open_path(tab, night / "list.csv")
    mark(tab, "Mine", "Keep", "bright")
    (night / "list.csv").write_text("file,name,j_2mass,parallax_mas\na.fits.gz,Fixed,13.4,80\n")
    tab.run("Open")
    expect(row(tab, "Fixed")).to_contain_text("keepbright")
    tab.see("1 of 1 rows")

    row(tab).get_by_text("Fixed").click()
    expect(tab.field("Parallax (mas)")).to_have_value("80")
    tab.type("Age (Gyr)", "0.1:0.2")
    tab.run()
    teff = re.match(r"\d+", tab.figure().text_content())[0]
    tab.button("Put this fit in its triage row").click()
    tab.see("now has this fit")
    tab.open("Triage")
    expect(row(tab, "Refined in Fit")).to_contain_text(teff)

    tab.choose("Grid 1", "BT-Settl")
    tick(tab, "Fixed")
    tab.button("Refit").click()
    tab.see("Replace 1 row (Fixed)?")
    tab.run("Replace")
    expect(row(tab, "btsettl")).to_contain_text("keepbright")
    (only,) = exported(tab)
    assert (only["parallax_mas"], only["age_max_gyr"]) == ("80", "0.2")


def test_a_faulty_field_of_the_sidebar_discards_no_drop(visit):
    tab = visit(TRIAGE + "&parallax=far&grid1=none")
    tab.drop("triage", L5)
    tab.see("The spectra wait until this is mended. No grid is chosen")
    tab.choose("Grid 1", "Diamondback")
    tab.see("1 of 1 rows")


def test_the_next_user_of_a_browser_does_not_get_the_last_ones_sheet(visit, tmp_path):
    (tmp_path / "credentials.json").write_text('{"ada": "lithium", "bob": "lithium"}')
    port = free_port()
    options = "--basic-auth", str(tmp_path / "credentials.json"), "--cookie-secret", "s" * 32
    options += "--basic-login-template", str(ROOT / "dashboard" / "login.html")
    options += "--allow-websocket-origin", f"lab.localhost:{port}"
    address = f"http://lab.localhost:{port}"

    def log_in(user, page):
        page.goto(f"{address}/login")
        page.locator("input[name=username]").fill(user)
        page.locator("input[name=password]").fill("lithium")
        page.evaluate(LOG_IN)

    with dashboard(PANEL, *options, port=port, DWARFSCOPE_ADMIN="0"):
        ada = visit(TRIAGE, at=f"{address}/dashboard", first=partial(log_in, "ada"))
        ada.drop("triage", L5)
        ada.see("1 of 1 rows")
        ada.page.evaluate("fetch('/logout').then(answer => answer.text())")
        bob = visit(TRIAGE, at=f"{address}/dashboard", beside=ada, first=partial(log_in, "bob"))
        bob.drop("triage", T2)
        expect(row(bob, "T2.fits.gz")).to_have_count(1)
        expect(row(bob)).to_have_count(1)
        bob.close()
