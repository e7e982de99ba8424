import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dwarfscope.spectra import resample


def uneven(seed, size):
    rng = np.random.default_rng(seed)
    return (
        1 + np.cumsum(rng.uniform(0.8, 1.2, size)) / size,
        rng.normal(5, 2, size),
        rng.uniform(0.1, 1, size),
    )


@given(st.integers(0, 999), st.integers(20, 200), st.integers(1, 30))
def test_rebinning_conserves_flux_and_matches_a_plain_loop(seed, size, bins):
    wavelength, flux, error = uneven(seed, size)
    left, right = resample.pixel_edges(wavelength)
    edges = np.linspace(left[0], right[-1], bins + 1)
    mean, noise, covered = resample.rebin(wavelength, flux, error, edges[:-1], edges[1:])
    assert mean @ np.diff(edges) == pytest.approx(flux @ (right - left))
    np.testing.assert_allclose(covered, 1)
    for k in range(bins):
        overlap = np.array(
            [
                max(0, min(b, edges[k + 1]) - max(a, edges[k]))
                for a, b in zip(left, right, strict=True)
            ]
        )
        assert mean[k] == pytest.approx(overlap @ flux / overlap.sum())
        assert noise[k] == pytest.approx(np.linalg.norm(overlap * error) / overlap.sum())


def test_four_pixels_of_unit_error_bin_to_a_half():
    _, noise, _ = resample.rebin(
        np.arange(1.0, 9), np.ones(8), np.ones(8), np.array([0.5, 4.5]), np.array([4.5, 8.5])
    )
    np.testing.assert_allclose(noise, 0.5)


def test_a_gap_is_not_filled():
    wavelength = np.r_[np.linspace(1, 1.3, 100), np.linspace(1.5, 1.8, 100)]
    assert resample.binning(wavelength, np.array([1.35]), np.array([1.45]))[1] == 0


def test_degrading_gives_a_line_the_asked_width_and_keeps_its_flux():
    wavelength = np.linspace(1, 2, 50_001)
    line = np.exp(-0.5 * ((wavelength - 1.5003) / 1e-4) ** 2)
    edges = np.linspace(1.1, 1.9, 401)
    centres = (edges[1:] + edges[:-1]) / 2
    broad = (
        resample.degrading(
            wavelength, edges[:-1], edges[1:], resample.extra_fwhm(centres, 1e5, 100)
        )
        @ line
    )
    assert broad @ np.diff(edges) == pytest.approx(np.trapezoid(line, wavelength), rel=0.01)
    width = np.sqrt(np.cov(centres, aweights=broad, bias=True)) * resample.FWHM_PER_SIGMA
    assert 1.5 / width == pytest.approx(100, rel=0.03)


@given(st.integers(0, 999))
def test_interpolation_matches_numpy(seed):
    wavelength, flux, _ = uneven(seed, 50)
    target = np.linspace(0.9, 2.2, 77)
    np.testing.assert_allclose(
        resample.interpolation(wavelength, target) @ flux, np.interp(target, wavelength, flux)
    )
