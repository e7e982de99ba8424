"""The bundled spectra: eleven benchmark companions, some other kinds, and the M0-T9 standards."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd
import xarray as xr

from dwarfscope._util.errors import unknown
from dwarfscope.photometry.points import Photometry
from dwarfscope.readers.read import read_spectrum
from dwarfscope_assets import ROOT


@dataclass(frozen=True)
class Example:
    """A bundled spectrum, with the options that calibrate it."""

    name: str
    file: str
    bibcode: str
    spectral_type: str
    options: dict[str, Any]

    @property
    def data(self) -> bytes:
        """The file as the library has it."""
        return (ROOT / "spectra" / self.file).read_bytes()

    def spectrum(self, **options: Any) -> xr.Dataset:
        """The spectrum, not yet calibrated; ``options`` are those of `read_spectrum`."""
        spectrum = read_spectrum(self.data, name=self.name, **options)
        return spectrum.assign_attrs(example=self.name, bibcode=self.bibcode)


@cache
def benchmarks() -> pd.DataFrame:
    """Table 1 of Lueber & Burgasser (2025), by name."""
    return pd.read_csv(ROOT / "published" / "benchmarks.csv").set_index("name")


@cache
def examples() -> dict[str, Example]:
    """Every bundled spectrum by name. A standard's is such as ``L5 standard``."""
    found = {}
    for name, row in benchmarks().iterrows():
        options = {
            "abs_mag": Photometry("2MASS.J", row["abs_j"], row["abs_j_err"]),
            "age": (row["age_min_gyr"], row["age_max_gyr"]),
        }
        found[str(name)] = Example(
            str(name), row["spex_file"], row["bibcode"], row["spectral_type"], options
        )
    for row in pd.read_csv(ROOT / "published" / "examples.csv").to_dict("records"):
        options = {}
        if pd.notna(row["parallax_mas"]):
            options["mag"] = Photometry("2MASS.J", row["j_2mass"], row["j_2mass_err"])
            options["parallax"] = row["parallax_mas"], row["parallax_err_mas"]
        found[row["name"]] = Example(
            row["name"], row["file"], row["bibcode"], row["spectral_type"], options
        )
    for _, row in pd.read_csv(ROOT / "spectra" / "index.csv").dropna(subset="standard").iterrows():
        name = f"{row['standard']} standard"
        found[name] = Example(name, row["file"], row["bibcode"], row["standard"], {})
    return found


def example(name: str) -> Example:
    """A bundled spectrum by name, with ``spectrum()`` and the ``options`` to pass to `fit`."""
    if name not in examples():
        raise unknown("example", name, examples())
    return examples()[name]
