import os
import pickle
import shutil

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from helpers import free_port
from samples import blackbody, product, stand_in, write_ucdmcmc

import dwarfscope
from dwarfscope import InputError
from dwarfscope._util.download import git_blob_id
from dwarfscope._util.progress import finish
from dwarfscope.fitting.prepare import prepare
from dwarfscope.grids import library
from dwarfscope.grids.fetch import fetch_grid
from dwarfscope.grids.importer import import_grid
from dwarfscope.grids.schema import nodes_of
from dwarfscope.grids.screen import corrupt, flux_share
from dwarfscope.grids.ucdmcmc import read_ucdmcmc
from dwarfscope.report.sentences import of_note
from dwarfscope_assets import ROOT

WAVELENGTH = np.geomspace(0.85, 2.4, 200)


def test_the_bundle():
    assert library.default_grids() == ["diamondback", "atmo2020pp", "btsettl"]
    assert {
        row["name"]: len(row["samplings"]) for row in dwarfscope.list_grids() if row["bundled"]
    } == {
        **dict.fromkeys(["diamondback", "btsettl", "cholla", "atmo2020pp", "lacy2023"], 2),
        "burrows2006": 1,
    }
    assert sum(path.stat().st_size for path in ROOT.rglob("*")) < 40e6
    cholla = nodes_of(dwarfscope.load_grid("cholla"))
    assert len(cholla) == 457
    assert cholla.query(
        "logg == 5.25 and ((teff == 500 and logkzz == 4) or (teff == 650 and logkzz == 2))"
    ).empty


def test_screening_finds_the_corrupt_models_and_no_others():
    nodes = product(teff=np.arange(400.0, 2000, 100), logg=[4, 4.5, 5, 5.5])
    share = flux_share(WAVELENGTH, blackbody(WAVELENGTH, nodes[["teff"]].to_numpy()), nodes["teff"])
    share[[30, 50]] *= [0.05, 40]
    assert np.flatnonzero(corrupt(nodes, share)).tolist() == [30, 50]


def test_a_pickle_cannot_run_anything(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    files = write_ucdmcmc(
        tmp_path, product(teff=[1000.0]), [WAVELENGTH], WAVELENGTH, payload=pickle.dumps(Trap())
    )
    with pytest.raises(InputError, match="only NumPy arrays"):
        read_ucdmcmc(*files, "NIR")
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def stand_in_mirror(home, tmp_path, serve_folder, monkeypatch):
    """Five axes and 5,175 models, laid out as Elf Owl's file is said to be."""
    axes = {
        "teff": np.linspace(600, 2400, 23),
        "logg": np.linspace(4.5, 5.5, 5),
        "z": [-0.5, 0, 0.5],
        "co": [0.5, 1, 1.5],
        "kzz": [2, 4, 7, 8, 9],
    }
    nodes = product(**axes)
    columns = (nodes - [0, 4.5, -0.5, 0.5, 2]) * [1, 2, 2, 2, 0.3]
    flux = stand_in(WAVELENGTH, *columns.to_numpy().T[..., None])
    models, waves = write_ucdmcmc(tmp_path, nodes, flux, WAVELENGTH, "models_elfowl24")
    checksums = {
        "git_blob_sha1": git_blob_id(models),
        "wavelength_git_blob_sha1": git_blob_id(waves),
    }
    first, *others = library.registry()["elfowl"]
    monkeypatch.setitem(library.registry(), "elfowl", [first._replace(**checksums), *others])
    serve_folder(tmp_path)
    return models


def test_five_axes_are_fetched_seated_and_fitted(stand_in_mirror):
    assert finish(fetch_grid("elfowl"))["NIR"].kept == 5175
    assert library.default_grids()[1] == "elfowl"
    truth = {"teff": 1333, "logg": 4.9, "mh": 0.1, "co": 0.8, "logkzz": 5.5, "radius_rjup": 1.1}
    fit = dwarfscope.summarize(
        dwarfscope.fit(dwarfscope.simulate("elfowl", snr=100, **truth), grids="elfowl")
    )["fits"][-1]
    assert fit["converged"]
    for name, value in truth.items():
        found = fit["parameters"][name]
        assert abs(found["median"] - value) < 1.7 * (found["high"] - found["low"]), name
    assert finish(fetch_grid("elfowl"))["SPEX-PRISM"].kept == 0
    library.remove_grid("elfowl")
    assert "elfowl" not in library.installed()


def test_a_wrong_checksum_or_a_cancel_installs_nothing(stand_in_mirror, home):
    steps = fetch_grid("elfowl")
    assert 0 <= next(steps).fraction < 1
    steps.close()
    with stand_in_mirror.open("ab") as file:
        file.write(b"x")
    with pytest.raises(InputError, match="checksum"):
        finish(fetch_grid("elfowl"))
    assert not list((home / "grids").iterdir())


def test_without_a_network_the_bundled_grids_carry_on(home, monkeypatch):
    monkeypatch.setenv("DWARFSCOPE_MIRROR", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(InputError, match="Check the network"):
        finish(fetch_grid("sand"))
    assert library.default_grids() == ["diamondback", "atmo2020pp", "btsettl"]


@pytest.mark.parametrize(
    ("name", "cause"), [("diamondback", "bundled"), ("../cache", "no installed grid")]
)
def test_what_cannot_be_removed(name, cause):
    with pytest.raises(InputError, match=cause):
        library.remove_grid(name)


def test_a_damaged_grid_is_listed_and_refused_but_harms_no_other(home):
    (home / "grids" / "broken").mkdir(parents=True)
    (home / "grids" / "broken" / "IMPORTED.nc").write_bytes(b"not netCDF")
    assert "problem" in next(row for row in dwarfscope.list_grids() if row["name"] == "broken")
    with pytest.raises(InputError, match="add it again"):
        dwarfscope.load_grid("broken")
    with pytest.raises(InputError, match="cover it: diamondback"):
        dwarfscope.fit(
            dwarfscope.simulate("diamondback", range=(3, 5), teff=1000, logg=5, mh=0, fsed=4),
            grids="burrows2006",
        )


def test_every_file_of_the_mirror_installs_and_fits(data, home, tmp_path, serve_folder):
    listed = pd.read_csv(data / "mirror" / "registry.csv").query("in_mirror == 'yes'")
    serve_folder(data / "mirror")
    for name in listed["grid"].unique():
        finish(fetch_grid(name))
    assert library.default_grids()[2] == "sand"
    for row in listed.itertuples():
        grid = dwarfscope.load_grid(row.grid, row.sampling)
        assert 0.8 * row.models < grid.sizes["model"] <= row.models
        (home / "grids" / "only").mkdir(exist_ok=True)
        shutil.copy(home / "grids" / row.grid / f"{row.sampling}.nc", tmp_path / "copy.nc")
        (tmp_path / "copy.nc").replace(home / "grids" / "only" / "ONE.nc")
        fit = dwarfscope.fit(
            dwarfscope.example("Gliese 570D").spectrum(), grids="only", methods="mcmc"
        )
        assert 500 <= dwarfscope.summarize(fit)["fits"][0]["parameters"]["teff"]["median"] < 1200, (
            row.file
        )


def zeroed(data, start, size):
    return data[:start] + bytes(size) + data[start + size :]


DAMAGE = {
    "models zeroed": lambda data: zeroed(data, len(data) // 2, 4096),
    "strings zeroed": lambda data: zeroed(data, data.index(b"GCOL") + 16, 512),
    "cut short": lambda data: data[:-5000],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_grid_is_refused_and_fetched_again(stand_in_mirror, home, damage):
    finish(fetch_grid("elfowl"))
    spectrum = dwarfscope.example("L5 standard").spectrum()
    library.LIBRARY.subset(dwarfscope.load_grid("elfowl"), {}, {})  # as an earlier fit would
    path = home / "grids" / "elfowl" / "NIR.nc"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert "problem" in next(row for row in dwarfscope.list_grids() if row["name"] == "elfowl")
    for use in (dwarfscope.load_grid, lambda name: dwarfscope.fit(spectrum, grids=name)):
        with pytest.raises(InputError, match="Fetch the grid again"):
            use("elfowl")
    assert finish(fetch_grid("elfowl"))["NIR"].kept == 5175
    assert dwarfscope.load_grid("elfowl").sizes["model"] == 5175


def test_a_grid_is_closed_before_it_is_removed(stand_in_mirror, home):
    finish(fetch_grid("elfowl"))
    dwarfscope.load_grid("elfowl")

    def held():
        return [file for file in psutil.Process().open_files() if str(home) in file.path]

    assert held()
    library.remove_grid("elfowl")
    assert not held()


def test_what_a_killed_run_left_is_swept_but_not_a_live_runs(home):
    (home / "grids" / ".partial-abcd1234" / "sand").mkdir(parents=True)
    with library.staging("one") as live:
        with library.staging("two"):
            assert live.exists()
        assert not (home / "grids" / ".partial-abcd1234").exists()
    assert not list((home / "grids").iterdir())


def test_a_busy_server_is_asked_again_and_what_was_fetched_is_kept(
    data, home, serve_folder, monkeypatch
):
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    first, second = library.registry()["atmo2020"]
    serve_folder(data / "mirror", busy={first.file: 2, second.file: 99})
    with pytest.raises(InputError, match=r"429 Too Many Requests\. Try again later"):
        finish(fetch_grid("atmo2020"))
    assert library.fetchable("atmo2020") == [second.sampling]


def test_a_fetched_elf_owl_says_which_version_it_is_beyond_4_microns():
    fetched, imported = (
        xr.Dataset(attrs={"name": "elfowl", "sampling": name}) for name in ("NIR", "IMPORTED")
    )
    assert "version 1" in library.caveats([fetched], np.array([3.0, 4.5]))[0]
    assert not library.caveats([fetched], WAVELENGTH)
    assert not library.caveats([imported], np.array([3.0, 4.5]))


def test_models_that_are_left_out_of_a_fit_are_counted():
    spectrum = dwarfscope.simulate("diamondback", range=(3, 5), teff=1000, logg=5, mh=0, fsed=4)
    notes = prepare([spectrum], dwarfscope.Settings(grids="btsettl")).notes
    assert any(
        of_note(note).startswith("122 of BT-Settl's 1,773 models were left out") for note in notes
    )


def test_a_fit_does_not_go_on_with_a_grid_that_has_changed(home, tmp_path):
    def install(depth):
        nodes = product(teff=[1000.0, 1500, 2000], logg=[4.0, 5])
        flux = stand_in(WAVELENGTH, nodes[["teff"]].to_numpy(), depth * nodes[["logg"]].to_numpy())
        finish(import_grid(write_ucdmcmc(tmp_path, nodes, flux, WAVELENGTH)[0], "mine"))

    install(1)
    fit = dwarfscope.fit(
        dwarfscope.simulate("mine", teff=1400, logg=4.5), grids="mine", methods="mcmc"
    )
    assert dwarfscope.synthetic_magnitudes(fit, ["2MASS.J"])["2MASS.J"]
    library.remove_grid("mine")
    install(2)
    with pytest.raises(InputError, match="has changed since this fit"):
        dwarfscope.synthetic_magnitudes(fit, ["2MASS.J"])
