import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pytest
import xarray as xr
from samples import CASES, blackbody, fits_file, product, stand_in, table, text_file, write_ucdmcmc

import dwarfscope
from dwarfscope import InputError
from dwarfscope._util.progress import finish
from dwarfscope.grids import library
from dwarfscope.grids.formats import FORMATS, Format, read_model
from dwarfscope.grids.importer import import_grid
from dwarfscope.grids.schema import nodes_of

W = np.geomspace(0.3, 200, 6000)
F = blackbody(W, 1000)
PER_HZ = F * W**2 / 2.99792458e14


def two(x, y, header):
    return text_file([x, y], header, "  ", "%.8e").encode()


def netcdf(engine, name="flux"):
    return bytes(
        xr.Dataset({name: ("wavelength", F[::-1] * 1e4)}, {"wavelength": W[::-1]}).to_netcdf(
            engine=engine
        )
    )


def npy():
    stream = io.BytesIO()
    np.save(stream, np.column_stack([W, F / 1e3]))
    return stream.getvalue()


LYON = "".join(
    f"{w * 1e4:13.3f}{v:12.5E}{1:12.5E}\n" for w, v in zip(W, np.log10(F / 1e4) + 8, strict=True)
).replace("E", "D")
FILES = {
    "spectra_logzz_4.0_teff_1000.0_grav_31.0_mh_-0.5_co_1.5.nc": (
        netcdf("scipy"),
        {"logg": 3.5, "mh": -0.5, "co": 1.5, "logkzz": 4},
    ),
    "spectra_logzz_2.0_teff_1000.0_grav_3160.0_mh_0.0_co_1.0.nc": (
        netcdf("h5netcdf"),
        {"logg": 5.5},
    ),
    "spectra_teff_1000_grav_1000_mh_+0.5_co_0.5_R3000.nc": (
        netcdf("h5netcdf", "flux_emission"),
        {"logg": 5, "mh": 0.5},
    ),
    "SAND_z-0.15_a0.15_t1000_g4.0_gold.fits": (
        fits_file(table(w=(W * 1e4, "AA"), f=(F / 1e4, ""))),
        {"logg": 4, "alpha": 0.15},
    ),
    "t1000g316nc_m+0.5_co1.0.spec": (
        two(W[::-1], F[::-1] * 1e3, "wavelength (micron) flux\nspacing 0.3 wn\nH2O CO"),
        {"logg": 4.5, "fsed": 10},
    ),
    "t1000g100f3_m-0.5_co1.0.spec": (two(W, F * 1e3, "a\nb\nc"), {"fsed": 3, "mh": -0.5}),
    "sp_t1000g178nc_m+0.0_co1.5.gz": (
        gzip.compress(
            two(W, PER_HZ, " 1000. 178. 0.28 0.0 1.0E+00 0.0 1.5 0.0 Teff, grav(MKS)\nmicrons Flux")
        ),
        {"logg": 4.25, "co": 1.5},
    ),
    "1000K_1000g_logkzz7.spec": (
        two(W, F * 1e3, "wavelength flux\ncalculated using: wnmin=40"),
        {"logkzz": 7},
    ),
    "spec_T1000_lg4.0_NEQ_weak.txt": (two(W, F / 1e3, "# ATMO"), {"chemistry": "NEQ_weak"}),
    "LOW_Z_BD_GRID_CLEAR_Teff_1000.0_logg_3.5_logZ_-1.5_CtoO_0.55_logKzz_-1.0_spec.txt": (
        two(W, F * 1e3, "# w f"),
        {"mh": -1.5, "logkzz": -1},
    ),
    "lte010-4.0-0.5a+0.2.BT-Settl.spec.7.xz": (
        lzma.compress(LYON.encode()),
        {"logg": 4, "mh": -0.5, "alpha": 0.2},
    ),
    "lte010-5.0-0.0.BT-Settl.7.dat.txt": (
        two(W * 1e4, F / 1e4, "# BT-Settl"),
        {"logg": 5, "mh": 0},
    ),
    "sp_t1000g300f2_010_b": (two(W, PER_HZ, "title\nmicrons flux"), {"logg": 4.5, "fsed": 2}),
    "sp_t1000g1000f1": (two(W, PER_HZ, "title\nmicrons flux"), {"logg": 5.0, "fsed": 1}),
    "sp_t1000g3000nc": (two(W, PER_HZ, "title\nmicrons flux"), {"logg": 5.5}),
    "T1000_g5.00_Z3.160_CDIFF1e6_HMIX1.000.21": (
        text_file(
            [np.arange(len(W)), W, PER_HZ, F / 1e4],
            "# LAMBDA(mic) FNU FLAM".replace("#", "NU"),
            " ",
            "%.8E",
        )
        .replace("E+", "D+")
        .encode(),
        {"mh": 0.5, "logkzz": 6},
    ),
    "bt-settl_teff_1000_logg_5.5_feh_0.5_fsed_8_spec.npy": (
        npy(),
        {"logg": 5.5, "mh": 0.5, "fsed": 8},
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_surface_flux_and_parameters(name, home, tmp_path):
    (tmp_path / name).write_bytes(FILES[name][0])
    report = finish(import_grid(tmp_path / name, "mine", range=(1, 10), resolving_power=100))
    grid = dwarfscope.load_grid("mine")
    assert report.flux_check == pytest.approx(1, abs=0.005)
    np.testing.assert_allclose(
        grid["flux"][0, 4:-4], blackbody(grid["wavelength"], 1000)[4:-4], rtol=0.005
    )
    assert nodes_of(grid).iloc[0].to_dict().items() >= {"teff": 1000, **FILES[name][1]}.items()
    assert grid["resolving_power"].max() == 100


@pytest.mark.parametrize(
    ("folder", "check"),
    {
        "elfowl": 0.921,
        "sand": 0.987,
        "cholla": 0.852,
        "atmo2020": 1.002,
        "lowz": 1.046,
        "btsettl": 0.972,
    }.items(),
)
def test_the_publishers_own_files(folder, check, data, home):
    report = finish(import_grid(data / "native" / folder, "mine"))
    assert (report.kept, report.dropped) == (len(list((data / "native" / folder).iterdir())), [])
    assert report.flux_check == pytest.approx(check, rel=0.002)


def test_cloudy_models_of_lacy_and_burrows_are_a_category(home):
    assert finish(import_grid(CASES / "lacy_cloudy.zip", "mine")).kept == 8
    assert set(dwarfscope.load_grid("mine")["cloud"].values) == {"NC", "AEE10"}


def test_exorem_is_per_wavenumber(home):
    report = finish(import_grid(CASES / "exorem.zip", "mine"))
    assert (report.kept, report.flux_check) == (4, pytest.approx(1, abs=0.02))
    first = nodes_of(dwarfscope.load_grid("mine")).iloc[0].to_dict()
    assert first == {"teff": 1000, "logg": 4, "mh": 0, "co": 0.5}


def cholla_like():
    for teff, gravity in product(teff=range(800, 1300, 100), g=[100, 316, 1000]).itertuples(
        index=False
    ):
        yield (
            f"spectra/{teff}K_{gravity}g_logkzz2.spec",
            two(W[::4], stand_in(W[::4], teff, np.log10(gravity)) * 1e3, "w f"),
        )
    yield "spectra/1300K_100g_logkzz2.spec", b"cut short"
    yield "spectra/700K_100g_logkzz2.spec", two(W, F * 1e6, "")
    yield "spectra/README", b"notes"
    yield "__MACOSX/spectra/._800K_100g_logkzz2.spec", b"\0"


@pytest.fixture(params=["zip", "tar.gz"])
def archive(request, tmp_path):
    path = tmp_path / f"models.{request.param}"
    with (
        zipfile.ZipFile(path, "w") if request.param == "zip" else tarfile.open(path, "w:gz") as file
    ):
        for name, content in cholla_like():
            if request.param == "zip":
                file.writestr(name, content)
            else:
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                file.addfile(entry, io.BytesIO(content))
    return path


def test_an_archive_is_screened_reported_and_can_be_fitted(archive, home):
    report = finish(import_grid(archive, "mine"))
    assert (report.kept, len(report.dropped)) == (15, 2)
    assert "1300K" in report.dropped[0]
    assert "teff=700" in report.dropped[1]
    fit = dwarfscope.fit(
        dwarfscope.simulate("mine", range=(1, 2.4), teff=1040, logg=4.6),
        grids="mine",
        methods="mcmc",
    )
    assert dwarfscope.summarize(fit)["fits"][0]["parameters"]["teff"]["median"] == pytest.approx(
        1040, abs=15
    )
    with pytest.raises(InputError, match="already a grid"):
        finish(import_grid(archive, "mine"))


def test_an_interrupted_or_truncated_import_leaves_nothing(archive, home):
    steps = import_grid(archive, "mine")
    next(steps), next(steps)
    assert "mine" not in library.installed()
    steps.close()
    archive.write_bytes(archive.read_bytes()[:100_000])
    with pytest.raises(InputError, match="complete"):
        finish(import_grid(archive, "mine"))
    assert not list((home / "grids").iterdir())


def test_the_generic_form(home, tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    for teff in (900, 1000):
        (folder / f"{teff}.txt").write_text(text_file([W, blackbody(W, teff) / 1e3], ""))
    (folder / "index.csv").write_text(
        "File;Teff "
        "(K);logg;cloud\n900.txt;900;4,5;thin\n1000.txt;1000;4,5;thin\ngone.txt;1100;4,5;thin\n"
    )
    with pytest.raises(InputError, match="--flux-unit"):
        finish(import_grid(folder, "mine", wavelength_unit="um"))
    report = finish(import_grid(folder, "mine", flux_unit="W/m2/um", wavelength_unit="um"))
    assert report.dropped == ["gone.txt: the file is missing"]
    assert report.flux_check == pytest.approx(1, abs=0.005)
    assert nodes_of(dwarfscope.load_grid("mine")).sort_values("teff").to_numpy().tolist() == [
        [900, 4.5, "thin"],
        [1000, 4.5, "thin"],
    ]


def test_a_formosa_grid(home, tmp_path):
    wavelength, teff = np.linspace(1, 5, 400), np.array([900.0, 1000, 1100])
    flux = np.repeat(blackbody(wavelength[:, None], teff)[..., None] / 1e3, 2, axis=2)
    flux[:, 2, 1] = np.nan
    attrs = {"key": ["par1", "par2"], "par": ["teff", "logg"], "res": np.full(400, 80.0)}
    xr.Dataset(
        {"grid": (("wavelength", "par1", "par2"), flux)},
        {"wavelength": wavelength, "par1": teff, "par2": [4.0, 5]},
        attrs,
    ).to_netcdf(tmp_path / "grid.nc", engine="h5netcdf")
    assert finish(import_grid(tmp_path / "grid.nc", "mine")).kept == 5
    grid = dwarfscope.load_grid("mine")
    np.testing.assert_allclose(
        grid["flux"], blackbody(wavelength, grid["teff"].values[:, None]), rtol=1e-5
    )


def test_a_ucdmcmc_file_needs_its_wavelengths(home, tmp_path):
    models, waves = write_ucdmcmc(
        tmp_path, product(teff=[1000.0], logg=[3.49], z=[-0.0]), [F[::10]], W[::10], sampling="WIDE"
    )
    finish(import_grid(models, "mine"))
    assert nodes_of(dwarfscope.load_grid("mine")).iloc[0].to_dict() == {
        "teff": 1000,
        "logg": 3.5,
        "mh": 0,
    }
    waves.unlink()
    with pytest.raises(InputError, match=r"wave_WIDE\.csv"):
        finish(import_grid(models, "other"))


@pytest.mark.parametrize(
    ("name", "cause"), [("../up", "cannot name a grid"), ("mine", "no index.csv")]
)
def test_refusals(name, cause, home, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=cause):
        finish(import_grid(tmp_path / "empty", name))


def test_saumon_and_marley_are_not_cited_as_morley(home, tmp_path):
    (tmp_path / "sp_t1000g1000f1").write_bytes(two(W, PER_HZ, "title\nmicrons flux"))
    finish(import_grid(tmp_path / "sp_t1000g1000f1", "mine"))
    assert dwarfscope.load_grid("mine").attrs["citation"] == "Saumon & Marley (2008)"


def test_mixing_length_is_a_parameter():
    names = [f"T700_g5.00_Z1.000_CDIFF1e6_HMIX{h}.21" for h in ("0.010", "0.100", "1.000")]
    assert [FORMATS["lacy2023"].parameters(name)["hmix"] for name in names] == [0.01, 0.1, 1]


def test_fortrans_exponents_of_three_digits():
    text = "".join(f"  {i}.0000E+00  1.2345-10{i % 2}\n" for i in range(1, 12)) + "12.00-123.45\n"
    flux = read_model(text.encode(), Format("", "", "um", "erg/s/cm2/um"))[1]
    np.testing.assert_allclose(flux[[0, 1, -1]], [1.2345e-101, 1.2345e-100, -123.45])


def test_flame_skimmer_with_wavel_and_no_resolution(home, tmp_path):
    path = tmp_path / "spectra_logkzz_2_teff_1000_grav_1000_mh_+0.0_co_0.5.nc"
    model = xr.Dataset({"flux_emission": ("wavel", blackbody(W, 1000) * 1e4)}, {"wavel": W})
    model.to_netcdf(path, engine="h5netcdf")
    assert finish(import_grid(path, "mine")).flux_check == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "index",
    [
        "# my models\nfilename  Teff  log(g)  [M/H]\n"
        "900.txt   900   4.5     0\n1000.txt  1000  4.5     0\n",
        "Models\n\n| file | T_eff | log g | [Fe/H] |\n| | K | cgs | dex |\n|--|--|--|--|\n"
        "| 900.txt | 900 | 4.5 | 0 |\n| 1000.txt | 1,000 | 4.5 | 0 |\n"
        "| bad.txt | hot | 4.5 | 0 |\n",
    ],
    ids=["aligned", "bars, units and a bad row"],
)
def test_an_index_as_people_write_it(index, home, tmp_path):
    (folder := tmp_path / "models").mkdir()
    for teff in (900, 1000):
        (folder / f"{teff}.txt").write_text(
            text_file([W, blackbody(W, teff)], "wave (um),flux (erg/s/cm2/um)")
        )
    (folder / "index.csv").write_text(index)
    report = finish(import_grid(folder, "mine"))
    assert len(report.dropped) == index.count("bad.txt")
    assert nodes_of(dwarfscope.load_grid("mine")).sort_values("teff").to_dict("list") == {
        "teff": [900, 1000],
        "logg": [4.5, 4.5],
        "mh": [0, 0],
    }
