"""What users stored must open in every later release. Add files here; never rewrite them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dwarfscope
from dwarfscope.results import settings_of
from dwarfscope_app import export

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


def test_a_grid_of_format_1(home):
    (home / "grids" / "old").mkdir(parents=True)
    shutil.copy(STORED / "grid-1.nc", home / "grids" / "old" / "IMPORTED.nc")
    spectrum = dwarfscope.simulate("old", snr=1e6, teff=1000, logg=5, cloud="thin")
    blackbody = (
        3.741772e11 / spectrum["wavelength"] ** 5 / np.expm1(14.38777 / spectrum["wavelength"])
    )
    np.testing.assert_allclose(spectrum["flux"], blackbody * 5.368e-20, rtol=1e-3)
