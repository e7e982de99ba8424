import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, ROOT
from samples import CASES, real_pixels, text_file

import dwarfscope
from dwarfscope_app import export
from dwarfscope_app.cli import main
from dwarfscope_app.export import repeat

QUICK = ["--grid", "diamondback", "--method", "mcmc"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my dwarf.csv").write_text(text_file(real_pixels()))

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as end:
            main(arguments)
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return (
            printed.err
            if status
            else json.loads(printed.out)
            if "--json" in arguments
            else printed.out
        )

    return run


def test_inspect(run):
    reading = run("inspect", "my dwarf.csv", "--json")
    assert (reading["n_points"], reading["flux_unit"], reading["has_uncertainty"]) == (
        442,
        "erg/s/cm2/um",
        True,
    )
    assert run("inspect", "my dwarf.csv", "--flux-unit", "f_nu", "--snr", "20", "--json")[
        "median_snr"
    ] == pytest.approx(20)
    assert "text separated by commas" in run("inspect", "my dwarf.csv")


def test_fit_show_and_export(run, tmp_path):
    fitted = run(
        "fit",
        "my dwarf.csv",
        "--mag",
        "2MASS.J=16.06+-0.07",
        "--parallax",
        "56+-1",
        "--age",
        "1:2.5",
        "--grid",
        "diamondback",
        "-o",
        "fit.nc",
        "--json",
    )
    assert (
        " ".join(fitted["adopted"])
        == "teff log_lbol radius_rjup mass_mjup logg age_gyr distance_pc"
    )
    assert (fitted["spectral_type"], fitted["best_grid"]) == ("L8", "diamondback")
    assert {
        "grid",
        "method",
        "n_points",
        "chi2_reduced",
        "seconds",
        "ess_min",
        "converged",
        "parameters",
        "flags",
    } <= set(fitted["fits"][0])
    assert run("show", "fit.nc", "--json") == fitted
    shown = run("show", "fit.nc", "--synthetic", "2MASS.J")
    title, teff, *_ = shown.splitlines()
    assert title.startswith("Type L8")
    assert teff.split()[:3] == ["Teff", "(K)", f"{fitted['adopted']['teff']['median']:.0f}"]
    assert "2MASS.J = 16." in shown
    run("export", "fit.nc", "table.csv")
    assert (tmp_path / "table.csv").read_text().startswith("object,")


def test_the_lines_that_repeat_a_fit_do(run, tmp_path):
    (tmp_path / "bands.csv").write_text("filter,mag,err\n2MASS.Ks,14.35,0.07\n")
    options = (
        "--parallax 56+-1 --range 0.95:2.3 --exclude telluric --limit logg=4.5:5.5 --fix mh=0 "
        "--prior fsed=4+-1 --phot WISE.W4>8 --phot-table bands.csv --resolving-power 100 --seed 5"
    )
    first = run("fit", "my dwarf.csv", *QUICK, *options.split(), "-o", "fit.nc", "--json")
    saved, scope = dwarfscope.load_fit("fit.nc"), {}
    exec(repeat.python(saved), scope)
    for again in (
        run(*shlex.split(repeat.command(saved))[1:], "--json"),
        dwarfscope.summarize(scope["fit"]),
    ):
        assert (again["adopted"], again["fits"][0]["parameters"]) == (
            first["adopted"],
            first["fits"][0]["parameters"],
        )


def test_the_command_of_the_default_fit_repeats_it(run, benchmark_fit):
    assert (
        run(*shlex.split(repeat.command(benchmark_fit))[1:], "--json")["adopted"]
        == dwarfscope.summarize(benchmark_fit)["adopted"]
    )


def test_evaluate_and_calibrate(run):
    tested = run(
        "evaluate", "cholla", "--test-grid", "atmo2020pp", "--limit", "logg=4:5.5", "--json"
    )
    assert list(tested["r2"]) == ["teff", "logg", "radius_rjup"]
    assert tested["n_test"] > 50
    assert "R²" in run("evaluate", "cholla")
    calibrated = run("calibrate", "cholla", "--method", "rfr", "--trials", "20", "--json")
    assert (calibrated["trials"], list(calibrated["coverage"])) == (20, ["0.68", "0.95"])
    assert "68% interval" in run(
        "calibrate", "cholla", "--method", "mcmc", "--recipe", "paper", "--trials", "2"
    )


def test_the_grid_commands(run, home, tmp_path):
    (tmp_path / "spec_T1000_lg4.0_CEQ.txt").write_text(
        "".join(f"{1 + i / 100} 1e4\n" for i in range(200))
    )
    assert "1 models installed" in run(
        "grids", "import", "spec_T1000_lg4.0_CEQ.txt", "--name", "mine"
    )
    assert "mine" in [
        grid["name"] for grid in run("grids", "list", "--json")["grids"] if grid["installed"]
    ]
    assert "Morley et al. (2024)" in run("grids", "list")
    assert "already installed" in run("grids", "fetch", "mine")
    assert "Removed" in run("grids", "remove", "mine")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit", "nothing to fit"),
        ("fit absent.fits", "Check the path"),
        ("fit 'my dwarf.csv' --range 1-2", "like 0.9:2.39"),
        ("fit 'my dwarf.csv' --mag J15", "FILTER=VALUE"),
        ("fit 'my dwarf.csv' -o 'my dwarf.csv'", "replace an input"),
        ("fit 'my dwarf.csv' --parallax 1e-300", "from 0.01"),
        ("fit 'my dwarf.csv' --snr high", "like 50"),
        ("fit 'example:HN Peg'", "Did you mean HN Peg B"),
        ("show 'my dwarf.csv'", "saved fit"),
        ("grids fetch elfowl", "has no file"),
        ("evaluate cholla --range 7:9", "Choose a range"),
        ("calibrate cholla --method magic", "no method"),
        ("evaluate lacy2023 --test-grid diamondback", "share no range of Teff"),
        ("triage nowhere -o out.csv", "Check the path"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(run, arguments, cause):
    message = run(*shlex.split(arguments), status=2)
    assert cause in message
    assert message.count("\n") == 1


def test_help_lists_the_commands():
    assert (
        "triage"
        in subprocess.run([*COMMAND, "--help"], capture_output=True, text=True, check=True).stdout
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_fits_a_benchmark(source, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    pip = [sys.executable, "-m", "pip", "-q"]
    if source == "wheel":
        subprocess.run(
            [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True
        )
    wanted = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run(
        [
            *pip,
            "install",
            "--no-deps",
            "--no-build-isolation",
            "--target",
            tmp_path / "site",
            wanted,
        ],
        check=True,
    )
    script = (
        "import sys; sys.path.insert(0, 'site')\n"
        "import dwarfscope, dwarfscope_assets, dwarfscope_app.page, dwarfscope_app.cli as cli\n"
        "assert all('site' in m.__file__.split('/') for m in (dwarfscope, dwarfscope_assets, "
        "cli))\n"
        f"cli.main(['fit', 'example:HN Peg B', '--json', *{QUICK}])"
    )
    output = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert json.loads(output)["adopted"]["teff"]["median"] == pytest.approx(1056, abs=80)


def test_a_fit_replaces_only_a_fit(run, tmp_path):
    (tmp_path / "b.txt").write_text("another spectrum")
    assert "not a saved fit" in run("fit", "my dwarf.csv", "-o", "b.txt", status=2)
    assert (tmp_path / "b.txt").read_text() == "another spectrum"
    for _ in range(2):
        run("fit", "my dwarf.csv", "--grid", "diamondback", "--method", "rfr", "-o", "fit.nc")


@pytest.mark.parametrize("product", export.OF_ANY_FIT)
def test_an_export_replaces_only_its_own_kind(run, product, benchmark_fit, tmp_path):
    dwarfscope.save_fit(benchmark_fit, "saved.nc")
    for _ in range(2):
        run("export", "saved.nc", product)
    own = {
        "references.bib": (tmp_path / product).read_bytes() + b"\n@book{mine,\n}\n",
        "spectrum.pdf": b"%PDF-1.4 a thesis",
    }.get(product, b"a year of work")
    (tmp_path / product).write_bytes(own)
    assert "exists and is not" in run("export", "saved.nc", product, status=2)
    assert (tmp_path / product).read_bytes() == own


@pytest.mark.parametrize("product", ["table.tex", "table.csv", "repeat.txt", "report.html"])
def test_an_export_replaces_an_earlier_one_but_not_an_edit(run, product, benchmark_fit, tmp_path):
    dwarfscope.save_fit(benchmark_fit, "saved.nc")
    run("export", str(ROOT / "tests" / "stored" / "fit-2.nc"), product)
    run("export", "saved.nc", product)
    written = (tmp_path / product).read_text()
    assert "GJ 1048B" in written
    (tmp_path / product).write_text(edited := written.replace("GJ 1048B", "GJ 1048 B"))
    assert "without edits" in run("export", "saved.nc", product, status=2)
    assert (tmp_path / product).read_text() == edited


def test_a_file_that_is_replaced_keeps_its_permissions_and_its_links(benchmark_fit, tmp_path):
    dwarfscope.save_fit(benchmark_fit, path := tmp_path / "private.nc")
    path.chmod(0o600)
    (link := tmp_path / "link.nc").symlink_to(path)
    for name in (path, link):
        dwarfscope.save_fit(benchmark_fit, name)
        assert (path.stat().st_mode & 0o777, link.is_symlink()) == (0o600, True)


def test_spikes_are_named_in_the_answer_and_can_be_kept(run):
    spoiled = str(CASES / "L2_one_pixel_x2_at_1.25.csv"), "--grid", "diamondback", "--method", "rfr"
    assert "isolated spike, at 1.25" in run("fit", *spoiled)
    assert "spike" not in run("fit", *spoiled, "--keep-spikes", "-o", "kept.nc")
    run("export", "kept.nc", "repeat.txt")
    assert "--keep-spikes --grid" in Path("repeat.txt").read_text()


def test_output_that_windows_has_redirected():
    printed = subprocess.run(
        [*COMMAND, "inspect", "example:L5 standard"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert "F_λ" in printed.stdout.decode()
    assert printed.stderr == b""


def test_noise_gets_only_the_reason(run):
    noise = str(CASES / "pure_noise.csv"), "--grid", "diamondback", "--method", "rfr"
    found = run("fit", *noise, "--json")
    assert (found["spectral_type"], found["adopted"]) == (None, {})
    assert "no significant signal" in found["verdict"]
    assert "Teff" not in run("fit", *noise, "-o", "noise.nc")
    for product in export.OF_ANY_FIT:
        run("export", "noise.nc", product)
