"""What users stored must open in every later release. Add files here; never rewrite them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.opacities.table import DEX, open_table
from dwarfscope.report.results import settings_of
from dwarfscope.triage.output import read_rows
from dwarfscope.triage.targets import from_bytes
from dwarfscope_app import export
from dwarfscope_app.visitor.allowance import Allowance
from dwarfscope_app.visitor.triage_desk import Desk
from dwarfscope_app.visitor.worksheet import Worksheet, read_sheet

STORED = Path(__file__).parents[1] / "stored"


def test_a_fit_of_format_1():
    fit, then = (
        dwarfscope.load_fit(STORED / "fit-1.nc"),
        json.loads((STORED / "fit-1.json").read_text()),
    )
    now = dwarfscope.summarize(fit)
    for name, value in then["adopted"].items():
        assert now["adopted"][name] == pytest.approx(value)
    assert [entry["flags"] for entry in now["fits"]] == then["flags"]
    assert settings_of(fit).age == (0.21, 0.27)
    assert b"HN Peg B" in export.render(fit, "report.html")


def assert_holds(now, then, where=""):
    """Everything that a summary had when it was stored, it has now."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        for each, value in zip(now, then, strict=True):
            assert_holds(each, value, where)
    elif where == "/verdict":  # which is worded anew, with the same numbers
        assert re.findall(r"\d[\d.]*\d", then) == re.findall(
            r"\d[\d.]*\d", now.replace(" For Burrows 2006,", "")
        )
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


@pytest.mark.parametrize("name", ["fit-1-joint", "fit-2"])
def test_a_joint_fit_opens_whole_and_can_be_saved_again(name, tmp_path):
    fit = dwarfscope.load_fit(STORED / f"{name}.nc")
    dwarfscope.save_fit(fit, tmp_path / "again.nc")
    again = dwarfscope.load_fit(tmp_path / "again.nc")
    assert_holds(dwarfscope.summarize(again), json.loads((STORED / f"{name}.json").read_text()))
    with xr.open_datatree(STORED / f"{name}.nc") as stored:
        for node in stored.subtree:
            for key, variable in node.variables.items():
                np.testing.assert_array_equal(again[f"{node.path}/{key}"], variable)
    assert again["unfitted/wavelength"].values == pytest.approx([4.6], abs=0.1)
    assert again["separate/part_1/prediction/predictive_low"].units == "erg/s/cm2/um"
    assert all(export.render(again, product) for product in export.OF_ANY_FIT)


def test_a_fit_of_format_3():
    fit = dwarfscope.load_fit(STORED / "fit-3.nc")
    assert_holds(dwarfscope.summarize(fit), json.loads((STORED / "fit-3.json").read_text()))
    assert all(export.render(fit, product) for product in export.OF_ANY_FIT)


def test_a_grid_of_format_1(home):
    (home / "grids" / "old").mkdir(parents=True)
    shutil.copy(STORED / "grid-1.nc", home / "grids" / "old" / "IMPORTED.nc")
    spectrum = dwarfscope.simulate("old", snr=1e6, teff=1000, logg=5, cloud="thin")
    blackbody = (
        3.741772e11 / spectrum["wavelength"] ** 5 / np.expm1(14.38777 / spectrum["wavelength"])
    )
    np.testing.assert_allclose(spectrum["flux"], blackbody * 5.368e-20, rtol=1e-3)


def test_a_grid_of_format_1_whose_source_had_single_precision(home):
    (home / "grids" / "old").mkdir(parents=True)
    shutil.copy(STORED / "grid-1-single-precision.nc", home / "grids" / "old" / "IMPORTED.nc")
    assert sorted(set(dwarfscope.load_grid("old")["logg"].values)) == pytest.approx([4.1, 5])


def test_the_first_triage_results():
    fitted, failed = read_rows((STORED / "triage-1.csv").read_bytes())
    assert (fitted["name"], fitted["spectral_type"]) == ("=My L dwarf, bright", "L5")
    assert (fitted["j_2mass"], fitted["parallax_mas"], len(fitted["thumbnail"])) == (13.4, 95, 60)
    assert (failed["file"], failed["status"]) == ("#junk.txt", "failed")


def test_triage_results_of_formats_2_and_3():
    (second,), (third,) = (read_rows((STORED / f"triage-{n}.csv").read_bytes()) for n in (2, 3))
    assert (second["teff"], second["gravity_class"]) == (1747.44, "field")
    assert (third["teff"], third["distance_pc"], third["p_young"]) == (1671.2, 10.3088, 0.0545)


def test_the_first_sheets(home):
    rows, sheet = json.loads((STORED / "sheet-1-rows.json").read_text()), Worksheet()
    sheet.add(read_sheet(STORED / "sheet-1-rows.json"))
    marks = [{"mark": "keep", "note": "follow up in May"}, *[{"mark": "", "note": ""}] * 2]
    assert sheet.table() == [row | mark for row, mark in zip(rows.values(), marks, strict=True)]
    dropped_again = from_bytes("t2.fits.gz", dwarfscope.example("T2 standard").data)
    assert dropped_again.id == sheet.table()[0]["id"]


def test_a_sheet_of_format_2():
    first = read_sheet(STORED / "sheet-2.sqlite")[0]
    assert (first["spectral_type"], first["mark"], first["note"]) == (
        "T2",
        "keep",
        "follow up in May",
    )


def test_a_sheet_of_format_2_stays_whole_when_it_is_changed(home):
    sheet, before = Worksheet(), read_sheet(STORED / "sheet-2.sqlite")
    sheet.make_folder()
    shutil.copy(STORED / "sheet-2.sqlite", sheet.path)
    assert (sheet.table(), sheet.queued()) == (before, [])
    sheet.mark([before[0]["id"]], "reject")
    assert sheet.table() == [before[0] | {"mark": "reject"}, *before[1:]]


def test_a_sheet_of_format_3_with_an_interrupted_batch(home):
    desk = Desk(Allowance())
    desk.sheet.make_folder()
    shutil.copy(STORED / "sheet-3.sqlite", desk.sheet.path)
    (row,) = desk.rows()
    assert (row["spectral_type"], row["mark"], row["note"]) == ("T2", "keep", "bright; observe")
    assert [entry["name"] for entry in desk.unfinished()] == ["l3.fits.gz", "l5.fits.gz"]
    desk.take_files([("l5.fits.gz", dwarfscope.example("L5 standard").data)])
    finish(desk.fit_waiting(dwarfscope.Settings(grids="diamondback")))
    assert [row["spectral_type"] for row in desk.rows()] == ["T2", "L5"]
    assert [entry["name"] for entry in desk.unfinished()] == ["l3.fits.gz"]


def test_opacities_of_format_1():
    table = open_table(STORED / "opacities-1.h5")
    assert table.axes.span == pytest.approx((1e4 / 2400, 5))
    np.testing.assert_allclose(table.at(np.array([4.5]), np.zeros(1)) * DEX, -22)
