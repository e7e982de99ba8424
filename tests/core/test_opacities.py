"""The opacity library, and radiative transfer against closed forms and a slow version."""

import itertools
import os
import shutil
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
from helpers import COMMAND, ROOT
from samples import write_exomolop
from scipy.integrate import quad
from scipy.special import expn

from dwarfscope import InputError
from dwarfscope._util.constants import BAR, DALTON, SIGMA_SB
from dwarfscope._util.gases import formula, mass_of
from dwarfscope._util.progress import finish
from dwarfscope.models.atmosphere import atmosphere
from dwarfscope.opacities import library
from dwarfscope.opacities.exomol import import_opacities
from dwarfscope.opacities.sampling import BINS_PER_EFOLD, interpolated
from dwarfscope.opacities.starter import fetch_starter
from dwarfscope.opacities.table import CONTINUUM, DEX, Axes, open_table, write_table
from dwarfscope.physics import chemistry, column
from dwarfscope.synthetic import points_of

PRESSURE, TEMPERATURE = np.array([1e-6, 1.0, 1e3]), np.array([50.0, 4000.0])
WAVENUMBER = np.linspace(2000, 2400, 81)  # 4.2-5 µm
LEVELS = np.geomspace(*column.PRESSURE_RANGE_BAR, 401)
LAYERS = np.sqrt(LEVELS[1:] * LEVELS[:-1])


def flat(path, name="H2O", sigma=1e-22, wavenumber=WAVENUMBER, **units):
    values = np.full((3, 2, len(wavenumber)), sigma)
    return write_exomolop(path, name, PRESSURE, TEMPERATURE, wavenumber, values, **units)


def k_table(path, name, sigmas, weights):
    values = np.broadcast_to(sigmas, (3, 2, len(WAVENUMBER) - 1, len(weights)))
    return write_exomolop(path, name, PRESSURE, TEMPERATURE, WAVENUMBER, values, weights)


@pytest.fixture
def folder(home, tmp_path):
    """For tables to import, into a home whose continuum absorbs nothing."""
    axes = Axes(PRESSURE, TEMPERATURE, np.array([0.8, 30.0]), np.ones(1))
    with library.staging(library.STARTER) as staged:
        finish(write_table(staged / f"{CONTINUUM}.h5", axes, [np.zeros((1, 1))] * 6, "none"))
    (tmp_path / "tables").mkdir()
    return tmp_path / "tables"


def model_of(folder, **options):
    finish(import_opacities(folder))
    return finish(atmosphere(**options))


def per_bar(values):
    """Molecules above each cm² for each bar."""
    shares = {n.removeprefix("log_vmr_"): 10**v for n, v in values.items() if "vmr" in n}
    mass = sum(share * mass_of(gas) for gas, share in shares.items())
    mass += (1 - sum(shares.values())) * column.BACKGROUND_MASS
    return BAR / (10 ** values["logg"] * mass * DALTON)


def slow_flux(wavelength, nodes, depth):
    """From the optical depth at `LEVELS` on (level, sample), with the exact E₃."""
    source = column.planck(wavelength, column.temperatures(nodes, LAYERS))
    passed = 2 * expn(3, np.minimum(depth, 600))
    return source @ -np.diff(passed, axis=0) + passed[-1] * column.planck(wavelength, nodes[-1])


VALUES = {"logg": 4.5, "log_vmr_h2o": -3.0, "log_vmr_ch4": -3.5, "t_1bar": 600.0}


def test_an_isothermal_atmosphere_is_a_blackbody_whatever_it_holds(starter):
    model = finish(atmosphere(cloud=True))
    points = model.draw(20, np.random.default_rng(0))
    points[:, np.char.startswith(model.names, "t_node")] = 1
    temperature = points[:, [model.names.index("t_1bar")]]
    expected = column.planck(model.wavelength, temperature)
    np.testing.assert_allclose(model.spectra(points), np.maximum(expected, 1e-20), rtol=1e-4)
    cool = temperature[:, 0] < 1100  # hotter ones shine below 1 µm, which the set takes as dark
    np.testing.assert_allclose(model.teff(points[cool]), temperature[cool, 0], rtol=1e-3)


@pytest.mark.parametrize("power", [1, 2])
def test_a_grey_atmosphere_has_its_closed_form(power):
    """If πB = a + bτ the flux is a + 2b/3; the depth is a gas's (∝ P) or the cloud's (∝ P²)."""
    wavelength, many = np.full(1, 5.0), np.geomspace(*column.PRESSURE_RANGE_BAR, 60)
    source = 1e5 * (1 + 1.5 * (many / 0.5) ** power)
    nodes = 14387.77 / wavelength / np.log1p(3.741771852e11 / wavelength**5 / source)
    empty = np.zeros((1, 1)), np.ones(1)
    columns = column.Columns.of(nodes[None], np.full(1, 4.0), *empty, np.full(1, 0.5))
    sigma = np.zeros((column.LAYERS, 2, 1), np.float32)
    if power == 1:
        columns = column.Columns.of(nodes[None], np.full(1, 4.0), *empty)
        sigma[:, 1] = 1 / (0.5 * per_bar({"logg": 4.0}))
    flux = column.emission(wavelength, nodes, column.transmissions(columns, sigma))
    assert flux.item() == pytest.approx(1e5 * (1 + 1.5 * 2 / 3), rel=5e-3)


@pytest.mark.parametrize("cloud_bar", [None, 0.3])
def test_the_compiled_model_of_a_grey_gas_is_the_exact_integral(folder, cloud_bar):
    flat(folder / "water.h5"), flat(folder / "methane.h5", "CH4", 0.0)
    model = model_of(folder, cloud=bool(cloud_bar))
    point = points_of(model, VALUES | {"log_p_cloud": np.log10(cloud_bar or 1)})
    nodes, rate = model.temperature_nodes(point)[0], 1e-3 * 1e-22 * per_bar(VALUES)
    assert nodes[6] == pytest.approx(VALUES["t_1bar"])

    def emitted(log_p, wavelength):
        gas, cloud = rate * np.exp(log_p), np.exp(2 * log_p) / (cloud_bar or np.inf) ** 2
        source = column.planck(wavelength, column.temperatures(nodes, np.exp(log_p)))
        return 2 * source * expn(2, gas + cloud) * (gas + 2 * cloud)

    exact = [quad(emitted, -13.8, 6.9, (w,), points=[0])[0] for w in model.wavelength[::10]]
    np.testing.assert_allclose(model.spectra(point)[0, ::10], exact, rtol=6e-3)
    shares = model.contributions(point[0])[:, 0]
    assert shares.sum() == pytest.approx(1)
    assert 0.5 < column.LAYER_BAR[shares.argmax()] / (cloud_bar or 1 / rate) < 3


def test_k_tables_overlap_at_random(folder):
    sigmas, weights = np.array([1e-25, 1e-23, 1e-22, 1e-19]), np.array([0.25, 0.4, 0.3, 0.05])
    (
        k_table(folder / "a.h5", "H2O", sigmas, weights),
        k_table(folder / "b.h5", "CH4", sigmas, weights),
    )
    model = model_of(folder)
    point = points_of(model, VALUES)
    pairs = np.array(list(itertools.product(range(4), repeat=2)))
    depth = np.outer(LEVELS, sigmas[pairs] @ [1e-3, 10**-3.5]) * per_bar(VALUES)
    each = slow_flux(model.wavelength[5], model.temperature_nodes(point)[0], depth)
    assert model.spectra(point)[0, 5] == pytest.approx(each @ weights[pairs].prod(axis=1), rel=0.02)


def test_the_starter_sets_samples_stand_for_all_its_wavelengths(starter):
    model, rng, misses = finish(atmosphere()), np.random.default_rng(1), []
    for point in model.nodes[[20, 65, 110]] + 0.5 * model.step * rng.normal(size=(3, 18)):
        values, nodes = (
            dict(zip(model.names, point, strict=True)),
            model.temperature_nodes(point[None])[0],
        )
        shares = 10 ** point[1:8]
        conditions, flux = (
            (LAYERS, column.temperatures(nodes, LAYERS)),
            model.spectra(point[None])[0],
        )
        for i in np.flatnonzero(flux * model.wavelength > 0.01 * max(flux * model.wavelength))[
            ::30
        ]:
            fine = model.wavelength[i] * np.exp(np.linspace(-0.5, 0.5, 200) / BINS_PER_EFOLD)
            sigma = sum(
                share
                * interpolated(table.axes, table.at(fine, 0 * fine), *conditions).astype(float)
                for share, table in zip(
                    [*shares, (1 - shares.sum()) ** 2], model.opacities.tables, strict=True
                )
            )
            depth = np.cumsum(np.vstack([0 * fine, sigma * np.diff(LEVELS)[:, None]]), axis=0)
            slow = slow_flux(model.wavelength[i], nodes, depth * per_bar(values)).mean()
            misses.append(flux[i] / slow - 1)
    assert len(misses) > 30
    assert np.sqrt(np.mean(np.square(misses))) < 0.012
    inside = np.trapezoid(flux, model.wavelength) / (SIGMA_SB * model.teff(point[None])[0] ** 4)
    assert 0.6 < inside < 1


def test_prior_draws_have_the_density_that_mcmc_uses(folder):
    flat(folder / "water.h5"), flat(folder / "methane.h5", "CH4")
    fixed = {f"t_node_{i}": (0.9, 0.9) for i in range(5, 10)}
    model, rng = model_of(folder).within(fixed), np.random.default_rng(0)
    even = rng.uniform(model.low, model.high, (200_000, len(model.names)))
    weights, drawn = np.exp(model.log_prior(even)), model.draw(5000, rng)
    for power in (1, 2):
        expected = np.average(even**power, axis=0, weights=weights)
        np.testing.assert_allclose((drawn**power).mean(axis=0), expected, rtol=0.03)


@pytest.mark.parametrize(
    ("file", "stated", "gas"),
    [
        ("1H2-16O__POKAZATEL.R1000_0.3-50mu.ktable.petitRADTRANS.h5", "1H2-16O", "h2o"),
        ("12C-1H4__YT34to10.R15000_0.3-50mu.xsec.TauREx.h5", "CH4", "ch4"),
        ("15N-1H3__BYTe-15.R1000_0.3-50mu.ktable.petitRADTRANS.h5", "NH3", "15nh3"),
        ("C-O-NatAbund__HITEMP.R1000_0.1-250mu.ktable.petitRADTRANS.h5", "CO", "co"),
        ("C-O-NatAbund__Chubb.R100_1-20mu.ktable.petitRADTRANS.h5", "C-O-NatAbund", "co"),
        ("H2-O-NatAbund__HITEMP.h5", "", "h2o"),
        ("1H-2H-16O__VTT.R1000_0.3-50mu.ktable.petitRADTRANS.h5", "H2O", "hdo"),
        ("water.h5", "HDO", "hdo"),
        ("CH4_rare.h5", "12C-1H3-2H", "ch3d"),
        ("K_allard.hdf5", "", "k"),
        ("co_copy.h5", "Na_allard", "na"),
    ],
)
def test_a_tables_gas_is_read_from_it(folder, file, stated, gas):
    assert finish(import_opacities(flat(folder / file, stated))) == [gas]


@pytest.mark.parametrize(
    ("file", "stated", "cause"),
    [
        ("56Fe_p__Kurucz.R100_1-20mu.ktable.petitRADTRANS.h5", "Fe+", "of an ion"),
        ("56Fe_p__Kurucz.h5", "Fe", "of an ion"),
        ("Ca_kurucz.h5", "Ca_+", "of an ion"),
        ("FeII_kurucz.h5", "Fe", "of an ion"),
        ("133Cs__Kurucz.h5", "Cs", "no gas that dwarfscope knows"),
    ],
)
def test_an_ion_or_an_unknown_atom_is_not_taken_for_another_gas(folder, file, stated, cause):
    with pytest.raises(InputError, match=cause):
        finish(import_opacities(flat(folder / file, stated)))


def test_a_rare_isotope_is_written_on_its_atom():
    written = {"hdo": "HDO", "ch3d": "CH₃D", "18co": "C¹⁸O", "1318co": "¹³C¹⁸O", "15nh3": "¹⁵NH₃"}
    assert {gas: formula(gas) for gas in written} == written
    assert mass_of("hdo") == pytest.approx(19.02, abs=0.01)


def test_a_write_that_fails_is_one_message(folder):
    values = np.full((3, 2, 40_000), 1e-22)
    wavenumber = np.linspace(2000, 9000, 40_000)
    path = write_exomolop(folder / "H2O.h5", "H2O", PRESSURE, TEMPERATURE, wavenumber, values)
    limited = ["sh", "-c", 'ulimit -f 200; exec "$@"', "sh", *COMMAND]
    done = subprocess.run([*limited, "opacities", "import", path], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert "Cannot write h2o.h5 (File too large)" in done.stderr
    assert library.gases() == []


def test_the_transfer_loads_where_nothing_can_be_cached(tmp_path):
    package = shutil.copytree(
        ROOT / "core", tmp_path / "core", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in a folder's place stops even root from writing there.
    (blocked := package / "dwarfscope" / "opacities" / "__pycache__").touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    environment = os.environ | places | {"PYTHONPATH": str(package)}
    command = [sys.executable, "-c", "import dwarfscope.opacities.kernel as k; print(k.__file__)"]
    assert str(package) in subprocess.check_output(command, env=environment, text=True)


def test_units_and_the_order_of_the_axes_are_read(folder):
    sigma = np.arange(1, 7).reshape(3, 2, 1) * WAVENUMBER * 1e-25
    write_exomolop(folder / "a.h5", "H2O", PRESSURE, TEMPERATURE, WAVENUMBER, sigma)
    axes = PRESSURE[::-1] * 1e5, TEMPERATURE[::-1], WAVENUMBER[::-1] * 100
    units = {"p": "Pa", "xsecarr": "m^2/molecule", "bin_edges": "m^-1"}
    write_exomolop(folder / "b.h5", "CH4", *axes, np.flip(sigma) * 1e-4, **units)
    finish(import_opacities(folder))
    for table in library.installed().tables[:2]:
        np.testing.assert_allclose(table.axes.pressure, PRESSURE)
        found = 10 ** (table.at(1e4 / WAVENUMBER, np.zeros(len(WAVENUMBER))) * DEX)
        np.testing.assert_allclose(found, sigma, rtol=3e-3)


def test_a_large_table_is_imported_in_little_memory(folder):
    wavenumber, path = np.geomspace(2000, 2400, 400_000), folder / "H2O.h5"
    write_exomolop(path, "H2O", np.logspace(-5, 2, 10), np.arange(1, 11) * 100.0, wavenumber, [0])
    with h5py.File(path, "a") as file:
        del file["xsecarr"]
        file.create_dataset("xsecarr", (10, 10, len(wavenumber)), float, fillvalue=1e-22)
    tracemalloc.start()
    finish(import_opacities(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # of 320 MB
    assert library.list_opacities()[0]["size_mb"] < 4


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(b"not HDF5" * 20), "Could not read z.h5"),
        (lambda path: h5py.File(path, "w").close(), "neither kcoeff nor xsecarr"),
        (lambda path: flat(path, "H2O"), "second table of H₂O"),
        (lambda path: flat(path, "air"), "no gas that dwarfscope knows"),
        (lambda path: flat(path, "CO", np.nan), "not cross-sections"),
        (lambda path: flat(path, "CO", 3.0), "not cross-sections"),
        (lambda path: flat(path, "CO", xsecarr="cm^2/g"), "not convertible"),
        (lambda path: flat(path, "CO", wavenumber=WAVENUMBER * 10), "nothing within 0.8-30 µm"),
        (lambda path: flat(path, "CO", wavenumber=WAVENUMBER[::20]), "resolving power is below"),
    ],
)
def test_a_bad_table_is_named_and_nothing_of_its_folder_is_installed(folder, make, cause):
    flat(folder / "a.h5"), make(folder / "z.h5")
    with pytest.raises(InputError, match=cause):
        finish(import_opacities(folder))
    assert library.gases() == []


def test_what_is_missing_or_damaged_is_named(folder, home):
    finish(import_opacities(flat(folder / "a.h5")))
    with pytest.raises(InputError, match=r"lack: CH₄.*opacities fetch"):
        finish(atmosphere())
    finish(import_opacities(flat(folder / "b.h5", "CH4", wavenumber=WAVENUMBER * 2)))
    with pytest.raises(InputError, match="no range of wavelengths in common"):
        finish(atmosphere())
    path = home / "opacities" / "imported" / "h2o.h5"
    with h5py.File(path) as file:
        start = file["log_sigma"].id.get_chunk_info(0).byte_offset
    with path.open("r+b") as file:
        file.seek(start), file.write(bytes(8))
    with pytest.raises(InputError, match="opacities of h2o"):
        open_table(path).at(np.array([4.5]), np.zeros(1))


def test_an_import_replaces_the_starters_gas_until_it_is_removed(starter, tmp_path):
    before = library.installed()
    finish(import_opacities(flat(tmp_path / "H2O.h5")))
    now = library.installed()
    assert (now.gases, now.approximate) == (before.gases, before.gases[1:])
    assert now.span == pytest.approx((1e4 / 2400, 5))
    assert library.remove("H2O") == ["h2o"]
    assert library.installed().key == before.key != now.key


def test_the_starter_set_is_fetched_whole_or_not_at_all(home, data, tmp_path, serve_folder):
    serve_folder(tmp_path)
    with pytest.raises(InputError, match="has no H2-H2"):
        finish(fetch_starter())
    (tmp_path / "opacities").mkdir()
    (tmp_path / "opacities" / "H2-H2.h5").write_bytes(b"other")
    with pytest.raises(InputError, match="checksum"):
        finish(fetch_starter())
    assert library.list_opacities() == []
    serve_folder(data / "mirror")
    finish(fetch_starter())
    assert list(map(formula, library.gases())) == ["H₂O", "CH₄", "NH₃", "CO", "CO₂", "H₂S", "PH₃"]


@pytest.mark.parametrize(
    ("bar", "kelvin", "by_easychem"),
    [
        (1, 500, (-3.18, -3.34, -3.94, -16.36, -17.33)),
        (1, 1000, (-3.19, -3.35, -5.46, -4.91, -7.87)),
        (10, 1300, (-3.22, -3.39, -5.14, -4.26, -7.66)),
        (0.1, 900, (-3.22, -3.39, -6.14, -4.28, -7.07)),
    ],
)
def test_equilibrium_is_easychems(bar, kelvin, by_easychem):
    found = chemistry.equilibrium(np.full(1, bar), np.full(1, kelvin))
    np.testing.assert_allclose(np.ravel(list(found.values())), by_easychem, atol=0.05)
