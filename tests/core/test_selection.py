"""Default grids and samplings suit the object, and wider samplings are offered."""

import shutil

import pandas as pd
import pytest

import dwarfscope
from dwarfscope import InputError, Settings
from dwarfscope._util.progress import finish
from dwarfscope.fitting.prepare import prepare
from dwarfscope.grids import library
from dwarfscope.grids.choose import SAMPLING_SPANS
from dwarfscope.grids.fetch import fetch_grid
from dwarfscope.report.sentences import of_note
from dwarfscope_assets import ROOT

WIDE = "JWST-NIRSPEC-MIRI"


def selected(spectrum, **options):
    if isinstance(spectrum, str):
        spectrum = dwarfscope.example(spectrum).spectrum()
    case = prepare([spectrum], Settings(**options))
    case.notes[:] = map(of_note, case.notes)
    return [model.name for model in case.models], case


@pytest.mark.parametrize(
    ("name", "grids"),
    [
        ("M5 standard", ["btsettl"]),
        ("L2 standard", ["diamondback", "btsettl", "burrows2006"]),
        ("L7 standard", ["diamondback", "btsettl", "burrows2006"]),
        ("L9 standard", ["diamondback", "btsettl", "burrows2006"]),
        ("T3 standard", ["diamondback", "atmo2020pp", "btsettl"]),
        ("T8 standard", ["atmo2020pp", "btsettl", "cholla"]),
        ("Wolf 1130C", ["atmo2020pp", "btsettl", "cholla"]),
    ],
)
def test_the_defaults_reach_the_objects_temperature(name, grids):
    names, case = selected(name)
    assert names == list(case.selection.reasons) == grids
    assert "stands in for SAND" in of_note(case.selection.reasons["btsettl"])


def test_a_cold_subdwarf_gets_no_grid_that_is_too_warm(data):
    file = data / "spectra" / "JWST-NIRSPEC-PRISM_Wolf1130C_Burgasser2025.csv"
    assert "diamondback" not in selected(dwarfscope.read_spectrum(file))[0]


def test_what_the_user_chose_stays():
    names, case = selected("T8 standard", grids="auto,diamondback,auto")
    assert names == ["atmo2020pp", "diamondback", "btsettl"]
    assert "diamondback" not in case.selection.reasons
    assert "diamondback" in selected("T8 standard", fixed="fsed=4")[0]
    assert selected("L2 standard", limits="teff=500:700")[0] == ["atmo2020pp", "btsettl", "cholla"]
    assert selected("T8 standard", recipe="paper")[0] == library.default_grids()
    assert "Diamondback spans 900-2400 K, so it was left out." in selected("T8 standard")[1].notes


def test_a_short_grid_does_not_cut_the_data(data, home, serve_folder):
    serve_folder(data / "mirror")
    finish(fetch_grid("sand"))
    assert "sand" in selected("L5 standard")[0]
    truth = {"teff": 1600, "logg": 5, "mh": 0, "fsed": 3}
    names, case = selected(dwarfscope.simulate("diamondback", range=(1, 4), **truth))
    assert names == ["diamondback", "btsettl"]
    assert case.observation.wavelength[-1] > 3.9
    assert "SAND spans only 0.85-2.40 µm, so it was left out." in case.notes


def test_the_fetch_that_is_offered_covers_more_of_the_data(data, home, serve_folder):
    spectrum = dwarfscope.read_spectrum(data / "objects" / "VHS1256b_V2.txt")
    case = selected(spectrum)[1]
    assert case.selection.fetch["btsettl"] == WIDE
    (note,) = (note for note in case.notes if "lies beyond" in note)
    assert note.startswith("38% of the spectrum")
    assert f"dwarfscope grids fetch btsettl --sampling {WIDE}" in note
    serve_folder(data / "mirror")
    assert list(finish(fetch_grid("btsettl", [WIDE]))) == [WIDE]
    names, case = selected(spectrum)
    assert names == ["btsettl"]
    assert case.observation.wavelength[-1] > 13
    assert case.selection.fetch["diamondback"] == WIDE
    with pytest.raises(InputError, match="sampling of btsettl"):
        finish(fetch_grid("btsettl", ["MIRI"]))


def test_a_sampling_that_holds_the_temperature_beats_a_wider_one(data, home, serve_folder):
    serve_folder(data / "mirror")
    finish(fetch_grid("atmo2020pp", [WIDE]))
    case = selected(dwarfscope.read_spectrum(data / "objects" / "WISE0359_Beiler_2023.txt"))[1]
    assert case.models[0].facts["sampling"] == "JWST-NIRSPEC-PRISM"
    assert case.identity.is_y
    assert not case.selection.fetch


def test_the_registry_agrees_with_its_source(data):
    upstream = pd.read_csv(data / "mirror" / "upstream.csv", index_col="file")
    rows = [row for own in library.registry().values() for row in own]
    for row in rows:
        files = [row.file, row.wavelength_file]
        ours = [row.git_blob_sha1, row.wavelength_git_blob_sha1]
        assert upstream["git_blob_sha1"][files].tolist() == ours
        assert row.sampling in SAMPLING_SPANS
        assert row.grid in library.families()
    at_hand = upstream.query("in_mirror == 'yes'").filter(like="models_", axis=0)
    assert set(at_hand.index) <= {row.file for row in rows}


def test_data_beyond_an_imported_grid_are_noted_and_nothing_is_offered(home):
    (folder := home / "grids" / "mine").mkdir(parents=True)
    shutil.copy(ROOT / "grids" / "diamondback" / "SPEX-PRISM.nc", folder / "IMPORTED.nc")
    truth = {"teff": 1600, "logg": 5, "mh": 0, "fsed": 3}
    case = selected(dwarfscope.simulate("diamondback", range=(1, 4), **truth), grids="mine")[1]
    assert any("lies beyond what these grids share" in note for note in case.notes)
    assert not case.selection.fetch
