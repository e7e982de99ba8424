import errno
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from helpers import COMMAND, free_port, listening, process, wait_until
from samples import CASES, HOSTILE, text_file

import dwarfscope
from dwarfscope import InputError, Settings
from dwarfscope._util.cache import CACHE
from dwarfscope._util.progress import finish
from dwarfscope.triage.output import read_rows, to_csv
from dwarfscope.triage.rows import COLUMNS, triage_batch
from dwarfscope.triage.run import triage
from dwarfscope.triage.targets import find_targets, from_bytes
from dwarfscope_app.cli import main
from dwarfscope_assets import ROOT

FILES = [dwarfscope.example(f"{name} standard").file for name in ("L1", "L3", "L5", "T0", "T2")]
ONE_GRID = Settings(grids="diamondback")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for file in FILES:
        shutil.copy(ROOT / "spectra" / file, tmp_path / "in")
    return tmp_path / "in"


def long_table(folder, rows):
    pd.DataFrame(
        {"file": np.resize(FILES, rows), "name": [f"object {i}" for i in range(rows)]}
    ).to_csv(folder / "list.csv", index=False)
    return folder / "list.csv"


def lines(path):
    return len(path.read_bytes().splitlines()) if path.exists() else 0


def test_a_folder_gives_a_row_per_file_like_a_single_fit(folder, tmp_path):
    wavelength = np.linspace(0.85, 2.5, 500)
    (folder / "galaxy.txt").write_text(
        text_file([wavelength, wavelength**0.5, wavelength / 50], "")
    )
    (folder / HOSTILE).write_text("not a spectrum")
    tally = finish(triage(folder, tmp_path / "out.csv", workers=1))
    table = pd.read_csv(tmp_path / "out.csv").set_index("file")
    assert (tally.ok, tally.failed) == (6, 1)
    assert "No rows of numbers" in table.loc["'" + HOSTILE, "message"]
    assert HOSTILE in [row["name"] for row in read_rows((tmp_path / "out.csv").read_bytes())]
    assert table["oddity"].idxmax() == "galaxy.txt"
    assert table.index[table["flags"].fillna("").str.contains("odd")].tolist() == ["galaxy.txt"]
    single, row = (
        dwarfscope.summarize(dwarfscope.fit(folder / FILES[2], methods="mcmc")),
        table.loc[FILES[2]],
    )
    assert (row["spectral_type"], row["best_grid"]) == ("L5", single["best_grid"])
    assert row["teff"] == pytest.approx(single["adopted"]["teff"]["median"], rel=1e-5)
    chain, teff = single["fits"][0], single["fits"][0]["parameters"]["teff"]
    assert row["chi2_reduced"] == pytest.approx(chain["chi2_reduced"], rel=0.01)
    assert abs(row["grid_teff"] - teff["median"]) < 0.2 * (teff["high"] - teff["low"])


def test_a_table_saved_by_a_spreadsheet_with_refinement(folder, tmp_path):
    text = "File;Name;J_2MASS;parallax_mas;age_min_gyr;age_max_gyr\n"
    text += f"{FILES[2]};near;13,5;100;1;2\n{FILES[2]};plain;;;;\n"
    text += f"gone.fits;;;;;\n{FILES[0]};typo;13;ten;;\n"
    (folder / "list.csv").write_text(text, encoding="utf-8-sig")
    finish(triage(folder / "list.csv", tmp_path / "out.csv", ONE_GRID, refine=True, workers=1))
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["status"].tolist() == ["ok", "ok", "failed", "failed"]
    assert "parallax_mas is 'ten'" in table["message"][3]
    assert table["distance_pc"][0] == pytest.approx(10, abs=0.3)
    assert 1 < table["age_gyr_low"][0] < table["age_gyr_high"][0] < 2 < table["age_gyr_high"][1]
    single = dwarfscope.summarize(
        dwarfscope.fit(folder / FILES[2], ONE_GRID, mag="2MASS.J=13.5", parallax=100, age=(1, 2))
    )
    assert table["log_lbol"][0] == pytest.approx(single["adopted"]["log_lbol"]["median"], rel=1e-5)
    chain = single["fits"][1]
    assert table["chi2_reduced"][0] == pytest.approx(chain["chi2_reduced"], rel=0.01)
    assert table["grid_teff"][0] == pytest.approx(chain["parameters"]["teff"]["median"], rel=0.01)


def test_a_rerun_resumes_and_never_mixes(folder):
    out = folder / "out.csv"
    finish(triage(folder, out, ONE_GRID))
    whole = out.read_bytes()
    out.write_bytes(whole[:-150])
    tally = finish(triage(folder, out, ONE_GRID))
    assert (tally.resumed, tally.ok, out.read_bytes()) == (4, 1, whole)
    with pytest.raises(InputError, match="other settings"):
        finish(triage(folder, out, Settings(grids="diamondback", seed=1)))
    (folder / FILES[0]).unlink()
    tally = finish(triage(folder, out, ONE_GRID))
    assert (tally.resumed, tally.ok) == (4, 0)
    assert tally.notes == (f"Kept the rows of files no longer in the input: {FILES[0]}.",)
    (other := folder.with_name("other night")).mkdir()
    for file in FILES:  # the same names, for other spectra
        shutil.copy(CASES / "relative.csv", other / file)
    with pytest.raises(InputError, match="another folder"):
        finish(triage(other, out, ONE_GRID))
    assert out.read_bytes() == whole
    assert finish(triage(folder, out, ONE_GRID, overwrite=True)).ok == 4


def test_another_file_is_never_replaced(folder, tmp_path):
    (tmp_path / "thesis.csv").write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        finish(triage(folder, tmp_path / "thesis.csv"))
    with pytest.raises(InputError, match="replace the input"):
        finish(triage(long_table(folder, 3), folder / "list.csv", overwrite=True))
    assert (tmp_path / "thesis.csv").read_text() == "precious"


def test_a_killed_command_resumes_with_no_row_lost_or_doubled(folder, tmp_path):
    command = [
        *COMMAND,
        "triage",
        str(long_table(folder, 400)),
        "-o",
        str(tmp_path / "out.csv"),
        "--grid",
        "diamondback",
        "--workers",
        "2",
    ]
    with process(command):
        wait_until(lambda: lines(tmp_path / "out.csv") > 20, 180)
    assert lines(tmp_path / "out.csv") < 401
    assert (
        "already there"
        in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    )
    assert pd.read_csv(tmp_path / "out.csv")["name"].tolist() == [f"object {i}" for i in range(400)]


def test_a_cluster_that_loses_a_worker_gives_the_local_table(folder, tmp_path):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    table, port = long_table(folder, 320), free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    finish(triage(table, tmp_path / "local.csv", ONE_GRID, workers=1))
    with ExitStack() as stack:
        stack.enter_context(process([*dask, "scheduler", "--port", str(port), *quiet]))
        wait_until(lambda: listening(port))
        worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *quiet]
        workers = [
            stack.enter_context(process(worker, DWARFSCOPE_HOME=str(tmp_path / "worker")))
            for _ in range(2)
        ]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        steps = triage(table, tmp_path / "cluster.csv", ONE_GRID, scheduler=address)
        assert next(state for state in steps if state.fraction > 0.1).fraction < 0.9
        workers[0].kill()
        finish(steps)
    assert (tmp_path / "cluster.csv").read_text() == (tmp_path / "local.csv").read_text()
    assert not (tmp_path / "worker").exists()


def test_triage_trains_no_forest(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("DWARFSCOPE_HOME", str(tmp_path / "home"))
    CACHE.forget()
    assert finish(triage(folder, tmp_path / "out.csv", workers=1)).ok == len(FILES)
    assert not (tmp_path / "home").exists()


def test_another_error_model_takes_the_forest():
    target = from_bytes("a", (ROOT / "spectra" / FILES[2]).read_bytes())
    settings = Settings(grids="diamondback", error_model="fractional")
    (row,) = finish(triage_batch([target], settings))
    single = dwarfscope.summarize(dwarfscope.fit(target.data, settings, methods="rfr"))
    assert row["grid_teff"] == single["fits"][0]["parameters"]["teff"]["median"]


def test_overwrite_replaces_only_a_result(folder, tmp_path):
    table, listed = long_table(folder, 2), folder / FILES[0]
    (tmp_path / "marked.csv").write_text(to_csv([], [*COLUMNS, "mark", "note"]))
    (tmp_path / "new.csv.json").write_text('{"my": "settings"}')
    for out, kept in [
        (listed, listed),
        (tmp_path / "marked.csv",) * 2,
        (tmp_path / "new.csv", tmp_path / "new.csv.json"),
    ]:
        before = kept.read_bytes()
        with pytest.raises(InputError, match="exists and is not"):
            finish(triage(table, out, overwrite=True))
        assert kept.read_bytes() == before


def test_a_file_that_changed_but_kept_its_size_is_refitted(folder, tmp_path):
    text, out = (CASES / "relative.csv").read_text(), tmp_path / "out.csv"
    (folder / "a.csv").write_text(text)
    finish(triage(folder, out, ONE_GRID, workers=1))
    (folder / "a.csv").write_text(text.replace(",0.5", ",0.9"))
    tally = finish(triage(folder, out, ONE_GRID, workers=1))
    finish(triage(folder, tmp_path / "fresh.csv", ONE_GRID, workers=1))
    assert (tally.resumed, tally.ok) == (5, 1)
    assert out.read_text() == (tmp_path / "fresh.csv").read_text()


def test_a_corrected_table_is_refitted_but_no_row_loses_its_values(tmp_path):
    (night := tmp_path / "night").mkdir()
    shutil.copy(ROOT / "spectra" / FILES[2], night / "a.fits.gz")
    out, table = tmp_path / "out.csv", night / "list.csv"
    for parallax in (95, 80):
        table.write_text(f"file,name,Jmag,plx\na.fits.gz,Mine,13.4,{parallax}\n")
        finish(triage(table, out, ONE_GRID))
        assert pd.read_csv(out)["parallax_mas"].tolist() == [parallax]
    before = out.read_bytes()
    assert "out of date" in finish(triage(night, out, ONE_GRID)).notes[-1]
    (night / "a.fits.gz").unlink()
    assert "out of date" in finish(triage(table, out, ONE_GRID)).notes[-1]
    assert out.read_bytes() == before


def test_no_row_of_an_edited_result_is_replaced(folder, tmp_path):
    out = tmp_path / "out.csv"
    (folder / "junk.txt").write_text("junk")
    finish(triage(folder, out, ONE_GRID))
    edited = out.read_text().replace(",L5,", ",L5 pec,") + "Checked by Ada"
    out.write_text(edited)
    with pytest.raises(InputError, match="has been edited"):
        finish(triage(folder, out, ONE_GRID, overwrite=True))
    for name in (FILES[2], "junk.txt", "new.fits.gz"):
        shutil.copy(folder / FILES[0], folder / name)
    tally = finish(triage(folder, out, ONE_GRID))
    assert tally.ok == 1
    assert f"has been edited: {FILES[2]}, junk.txt." in tally.notes[0]
    assert out.read_text().startswith(edited + "\nnew.fits.gz,")
    with pytest.raises(InputError, match="has been edited"):
        finish(triage(folder, out, ONE_GRID, overwrite=True))


def test_a_folders_tables_are_skipped_and_one_spectrum_is_one_row(folder, tmp_path):
    assert finish(triage(folder / FILES[2], folder / "out.csv", ONE_GRID)).ok == 1
    long_table(folder, 2)
    header, *pixels = (CASES / "relative.csv").read_text().splitlines()
    (folder / "b.csv").write_text("\n".join([f"{header},file", *(f"{p},b.fits" for p in pixels)]))
    tally = finish(triage(folder, tmp_path / "all.csv", ONE_GRID))
    assert pd.read_csv(tmp_path / "all.csv")["file"].tolist() == [*sorted(FILES), "b.csv"]
    assert tally.notes == ("Skipped tables of targets or results: list.csv, out.csv.",)


def test_prose_is_no_table_of_targets(tmp_path):
    (tmp_path / "notes.txt").write_text("Each spectrum lies above.\nIt was taken\nOn two nights\n")
    with pytest.raises(InputError, match="names no file"):
        find_targets(tmp_path / "notes.txt")


def test_a_workbook_of_targets_is_read_and_is_no_row_of_its_folder(folder):
    pd.DataFrame({"file": FILES[:2], "name": ["a", "b"]}).to_excel(folder / "a.xlsx", index=False)
    assert [target.name for target in find_targets(folder / "a.xlsx").targets] == ["a", "b"]
    assert len(find_targets(folder).targets) == len(FILES)


def test_a_fits_table_of_targets_is_not_taken_for_a_spectrum(tmp_path):
    numbers = np.linspace(1, 2, 50)
    columns = {"file": [f"spectrum{i}" for i in range(50)], "Jmag": numbers, "plx": 9 * numbers}
    Table(columns).write(tmp_path / "list.fits")
    assert [target.file for target in find_targets(tmp_path / "list.fits")[1]] == columns["file"]


def interrupted(arguments, capsys):
    """What the command writes to standard error when Ctrl-C stops it."""
    with pytest.raises(SystemExit) as stop:
        main(["triage", *map(str, arguments), "--grid", "diamondback"])
    assert stop.value.code == 130
    return capsys.readouterr().err


def test_the_command_says_what_is_left_after_ctrl_c(folder, tmp_path, capsys, monkeypatch):
    out = tmp_path / "out.csv"

    def until_ctrl_c(*arguments):
        if lines(out) > 1:
            raise KeyboardInterrupt
        return triage_batch(*arguments)

    monkeypatch.setattr("dwarfscope.triage.local.triage_batch", until_ctrl_c)
    said = interrupted([long_table(folder, 20), "-o", out, "--workers", 1, "--overwrite"], capsys)
    assert "16 of 20 spectra, and 4 are left. Run the same command without --overwrite" in said


def test_a_scheduler_without_a_worker_is_reported(folder, tmp_path, capsys, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")

    def until_it_waits(steps):
        with closing(steps):
            next(state for state in steps if state.idle)
        raise KeyboardInterrupt

    monkeypatch.setattr("dwarfscope_app.cli.triage.watch", until_it_waits)
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster:
        address = cluster.scheduler_address
        said = interrupted([folder, "-o", tmp_path / "out.csv", "--scheduler", address], capsys)
    assert f"has no worker. Start one: dask worker {address}" in said


def test_a_full_disk_is_one_message_and_the_run_resumes(folder, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        with pytest.raises(InputError, match="No space left"):
            finish(triage(folder, tmp_path / "out.csv", ONE_GRID, workers=1))
    finish(triage(folder, tmp_path / "out.csv", ONE_GRID, workers=1))
    assert lines(tmp_path / "out.csv") == 6


def triaged(name, tmp_path):
    finish(triage(CASES / name, tmp_path / name, ONE_GRID, workers=1))
    return pd.read_csv(tmp_path / name)


def test_a_catalogues_headings(tmp_path):
    names = "targets_reference.csv", "targets_catalogue_headings.csv"
    reference, found = (triaged(name, tmp_path)["log_lbol"][0] for name in names)
    assert found == reference == pytest.approx(-4.321, abs=0.03)


def test_a_useless_parallax_leaves_a_fit_of_the_shape(tmp_path):
    table = triaged("targets_negative_parallax.csv", tmp_path)
    assert set(table["status"]) == {"ok"}
    assert table["parallax_mas"].isna().tolist() == [True] * 4 + [False]
    alone = dwarfscope.summarize(dwarfscope.fit(CASES / "relative.csv", ONE_GRID, methods="rfr"))
    assert table["teff"][:4].tolist() == pytest.approx(
        [alone["adopted"]["teff"]["median"]] * 4,
        abs=10,  # a tenth of σ, for other draws
    )
    assert table["message"][:4].str.contains("only the shape").all()
    assert "2MASS.J has no error" in table["message"][4]
