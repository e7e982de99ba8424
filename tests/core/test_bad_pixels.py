"""Spikes are masked and real features are not; a pixel that is left out counts nowhere."""

import numpy as np
import pandas as pd
import pytest
from samples import CASES, observed_lines, real_pixels, text_file

import dwarfscope
from dwarfscope import inspect, make_spectrum, read_spectrum, summarize
from dwarfscope.readers.examples import examples
from dwarfscope.spectra.resample import binning
from dwarfscope.spectra.schema import usable
from dwarfscope.spectra.spikes import find_spikes

QUICK = {"grids": "diamondback", "methods": "rfr", "abs_mag": "2MASS.J=12.84+-0.05"}


def answer(spectrum, **options):
    summary = summarize(dwarfscope.fit(spectrum, **QUICK | options))
    return summary["spectral_type"], summary["kind"], summary["adopted"]["log_lbol"]["median"]


@pytest.mark.parametrize("file", ["L2_one_pixel_x2_at_1.25.csv", "L2_spike30_at_1.25.csv"])
def test_one_hot_pixel_leaves_the_answer_as_it_was(file):
    reading = inspect(spectrum := read_spectrum(CASES / file))
    assert reading["spikes_um"] == [pytest.approx(1.25, abs=0.003)]
    assert reading["cleaning"] == {"that are isolated spikes": 1}
    assert answer(spectrum) == ("L2", "dwarf", pytest.approx(-3.91, abs=0.01))
    kept = read_spectrum(CASES / file, keep_spikes=True)
    assert inspect(kept)["n_usable"] == reading["n_usable"] + 1


@pytest.mark.parametrize("name", ["M8 standard", "L5 standard", "T2 standard", "T8 standard"])
@pytest.mark.parametrize("heights", [[2.5], [30], [-2], [3, 4]], ids=str)
def test_a_spike_is_found_wherever_it_falls(name, heights):
    wavelength, flux, error = real_pixels(name)
    for place in np.linspace(0, len(flux) - len(heights), 25).astype(int):
        spoiled, pixels = flux.copy(), place + np.arange(len(heights))
        spoiled[pixels] = np.multiply(heights, flux.max())
        masked = find_spikes(wavelength, spoiled, error)
        is_noisy = error[place] > 0.08 * flux.max()
        is_pair_at_an_end = len(heights) > 1 and not 0 < place < len(flux) - 2
        assert np.flatnonzero(masked).tolist() == pixels.tolist() or is_noisy or is_pair_at_an_end


def test_no_bundled_spectrum_loses_a_pixel_where_it_is_typed():
    for example in examples().values():
        spikes = np.array(inspect(example.spectrum())["spikes_um"])
        assert not ((spikes > 0.95) & (spikes < 2.3)).any(), example.name


@pytest.mark.parametrize("fwhm", [1.8, 2, 3, 6])
@pytest.mark.parametrize("peak", [0.3, 3, 100, -0.95])
def test_a_resolved_line_is_no_spike(fwhm, peak):
    rng, pixel = np.random.default_rng(0), np.arange(20_000)
    centres = np.arange(100, 19_900, 200) + rng.uniform(size=99)
    profile = np.exp(-0.5 * ((pixel[:, None] - centres) / (fwhm / 2.3548)) ** 2).sum(axis=1)
    flux = 1 + peak * profile + 0.02 * rng.normal(size=len(pixel))
    assert not find_spikes(1 + pixel * 2e-5, flux, np.full(len(pixel), 0.02)).any()


def test_the_peaks_between_crowded_lines_are_no_spikes():
    assert not find_spikes(*observed_lines(0, 2, snr=300)).any()


@pytest.mark.parametrize("power", [20, 41, 70, 110, 200])
@pytest.mark.parametrize("grid", ["atmo2020pp", "lacy2023"])
def test_a_cold_dwarfs_peak_is_no_spike_however_coarse_the_pixels(grid, power):
    models = dwarfscope.load_grid(grid, "SPEX-PRISM")
    edges = np.exp(np.arange(np.log(0.8), np.log(2.5), 1 / power))
    matrix = binning(models["wavelength"].values, edges[:-1], edges[1:])[0]
    for flux in (matrix @ models["flux"].values[::5].T).T:
        assert not find_spikes(edges[1:], flux, flux / 300).any()


def test_real_resolved_spectra_and_templates_keep_every_pixel(data):
    for path in (data / "wide" / "g395h").glob("*J*.csv"):
        assert inspect(read_spectrum(path))["spikes_um"] == [], path.name
    for _, rows in pd.read_csv(data / "wide" / "spherex" / "templates.csv").groupby("template_id"):
        wavelength, flux = rows[["wavelength_angstrom", "flux_flambda"]].to_numpy().T
        assert not find_spikes(wavelength, flux, np.abs(flux) / 300).any()


def test_a_spectrum_that_was_normalised_by_its_spike_is_still_relative():
    wavelength, flux, error = real_pixels()
    flux[200] = 20 * flux.max()
    text = text_file([wavelength, flux / flux[200], error / flux[200]], "wave,flux (Jy),err")
    assert read_spectrum(text.encode()).attrs["scale"] == "relative"


@pytest.mark.parametrize(
    ("left_out", "spoiled", "tolerance"),
    [
        ({"exclude": "1.24:1.26"}, (1.24, 1.26), 0.01),
        ({"exclude": "below-1.2"}, (0, 1.2), 0.01),
        ({"range": "1.45:2.4"}, (0, 1.449), 0.05),
    ],
    ids=["a few pixels", "a third of J", "all of J"],
)
def test_excluded_pixels_do_not_set_the_flux_scale(left_out, spoiled, tolerance):
    wavelength, flux, error, _ = usable(read_spectrum(CASES / "L2_clean.csv"))
    factor = np.where((wavelength >= spoiled[0]) & (wavelength <= spoiled[1]), 30, 1)
    clean, bad = (
        make_spectrum(wavelength, f, error, keep_spikes=True) for f in (flux, flux * factor)
    )
    assert answer(bad, **left_out) == answer(clean, **left_out)
    assert answer(bad, **left_out)[2] == pytest.approx(-3.91, abs=tolerance)


def test_values_are_not_adopted_from_the_worse_reading_of_the_flux():
    options = {"grids": "diamondback", "methods": "rfr"}
    summary = summarize(dwarfscope.fit(CASES / "L1_fnu_unlabelled.csv", **options))
    assert (summary["adopted"], summary["spectral_type"]) == ({}, None)
    assert summary["adopted_from"]["withheld_code"] == "f_nu"
    told = read_spectrum(CASES / "L1_fnu_unlabelled.csv", flux_unit="f_nu")
    summary = summarize(dwarfscope.fit(told, **options))
    assert summary["spectral_type"] == "L1"
    assert summary["adopted"]["teff"]["median"] == pytest.approx(2270, abs=60)
