"""Publishers' model formats, one row each: file name, parameters, columns and units."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from astropy.io import fits

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.hdf5 import check_heaps
from dwarfscope.readers.described import read_votable
from dwarfscope.spectra import units

Values = dict[str, float | str]
_N = r"[+-]?\d+(?:\.\d+)?"
# Fortran leaves the E out of an exponent of three digits: 1.2345-101.
_BARE_EXPONENT = re.compile(r"(?<=\.\d{2})(\d{0,20}+)([+-]\d{3})(?![\d.])")
_FLOAT = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?")
_CLOUD_FREE_FSED = 10.0
_SPECIES_NAMES = {"feh": "mh"}
_PER_CM, _PER_AA, _PER_HZ = "erg/s/cm2/cm", "erg/s/cm2/A", "erg/s/cm2/Hz"


@dataclass(frozen=True)
class Format:
    """One publisher's files.

    The named groups of ``pattern`` are parameters. Some are converted: ``g`` is gravity in
    m/s², ``teff100`` is Teff/100, ``z``, ``met`` and ``kzz`` are linear, and ``f`` is fsed or
    ``nc``.
    """

    family: str
    pattern: str
    wavelength_unit: str
    flux_unit: str
    defaults: Mapping[str, float | str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()  # titles of wavelength and flux; otherwise the first two
    log_offset: float | None = None  # the file holds log10 of the flux plus this
    discrete: str = ""

    def parameters(self, file_name: str) -> Values | None:
        """The parameters that a file's name states, or None if it is not of this format."""
        if not (found := re.fullmatch(self.pattern, file_name)):
            return None
        stated = {key: text for key, text in found.groupdict().items() if text is not None}
        words = stated.pop("pairs", "").split("_")[1:]
        stated |= {
            _SPECIES_NAMES.get(k, k): v for k, v in zip(words[::2], words[1::2], strict=True)
        }
        return {**self.defaults, **dict(_converted(key, text) for key, text in stated.items())}


def _converted(key: str, text: str) -> tuple[str, float | str]:
    if key == "g":  # Sonora's labels are rounded: 31 means log g = 3.5
        return "logg", round((np.log10(float(text)) + 2) * 4) / 4
    if key == "g_exact":
        return "logg", round(np.log10(float(text)) + 2, 1)
    if key == "teff100":
        return "teff", round(100 * float(text), 3)
    if key in ("z", "kzz"):
        return {"z": "mh", "kzz": "logkzz"}[key], round(float(np.log10(float(text))), 2)
    if key == "met":  # Exo-REM's labels are rounded: 0.32 means [M/H] = -0.5
        return "mh", round(float(np.log10(float(text))), 1)
    if key == "f":
        return "fsed", _CLOUD_FREE_FSED if text == "nc" else float(text[1:])
    return key, float(text) if _FLOAT.fullmatch(text) else text


_BT_SETTL = (
    r"lte(?P<teff100>\d+(?:\.\d+)?)[-+](?P<logg>\d\.\d+)(?P<mh>[+-]\d\.\d)"
    r"(?:a(?P<alpha>[+-]\d\.\d))?\.BT-Settl"
)
FORMATS = {
    "elfowl": Format(
        "elfowl",
        rf"spectra_logzz_(?P<logkzz>{_N})_teff_(?P<teff>{_N})_grav_(?P<g>{_N})_mh_(?P<mh>{_N})_co_(?P<co>{_N})\.nc",
        "um",
        _PER_CM,
    ),
    "sand": Format(
        "sand",
        rf"SAND_z(?P<mh>{_N})_a(?P<alpha>{_N})_t(?P<teff>\d+)_g(?P<logg>{_N})(?:_[a-z]+)?\.fits",
        "A",
        _PER_AA,
    ),
    "diamondback": Format(
        "diamondback",
        rf"t(?P<teff>\d+)g(?P<g>\d+)(?P<f>f\d+|nc)_m(?P<mh>{_N})_co(?P<co>{_N})(?:_std)?\.spec",
        "um",
        "W/m2/m",
    ),
    "bobcat": Format(
        "bobcat",
        rf"sp_t(?P<teff>\d+)g(?P<g>\d+)nc_m(?P<mh>{_N})(?:_co(?P<co>{_N}))?",
        "um",
        _PER_HZ,
        {"co": 1.0},
    ),
    "cholla": Format(
        "cholla", r"(?P<teff>\d+)K_(?P<g>\d+)g_logkzz(?P<logkzz>\d+)\.spec", "um", "W/m2/m"
    ),
    "atmo2020": Format(
        "atmo2020",
        rf"spec_T(?P<teff>\d+)_lg(?P<logg>{_N})_(?P<chemistry>CEQ|NEQ_weak|NEQ_strong)\.txt",
        "um",
        "W/m2/um",
    ),
    "lowz": Format(
        "lowz",
        rf"LOW_Z_BD_GRID_CLEAR_Teff_(?P<teff>{_N})_logg_(?P<logg>{_N})_logZ_(?P<mh>{_N})"
        rf"_CtoO_(?P<co>{_N})_logKzz_(?P<logkzz>{_N})_spec\.txt",
        "um",
        "W/m2/m",
    ),
    "btsettl-svo": Format(
        "btsettl", _BT_SETTL + r".*\.dat\.(?:xml|txt)", "A", _PER_AA, {"alpha": 0.0}
    ),
    "btsettl-lyon": Format(
        "btsettl", _BT_SETTL + r"(?:\.spec)?\.7", "A", _PER_AA, {"alpha": 0.0}, log_offset=8.0
    ),
    "morley2012": Format(
        "morley2012", r"sp_t(?P<teff>\d+)g(?P<g_exact>\d+)(?P<f>f\d+)_.*", "um", _PER_HZ
    ),
    "saumon2008": Format(
        "saumon2008", r"sp_t(?P<teff>\d+)g(?P<g_exact>\d+)(?P<f>f\d+)(?:\..*)?", "um", _PER_HZ
    ),
    "saumon2012": Format(
        "saumon2012", r"sp_t(?P<teff>\d+)g(?P<g_exact>\d+)nc(?:[_.](?!m[+-]?\d).*)?", "um", _PER_HZ
    ),
    "lacy2023": Format(
        "lacy2023",
        rf"T(?P<teff>\d+)_g(?P<logg>{_N})_Z(?P<z>\d\.\d{{3}})(?:_(?P<cloud>[AE]+\d+))?"
        r"(?:_CDIFF(?P<kzz>[\de.]+)_HMIX(?P<hmix>\d\.\d+))?\.21",
        "um",
        _PER_AA,
        {"logkzz": 0.0, "hmix": 0.0, "cloud": "NC"},
        columns=("LAMBDA(mic)", "FLAM"),
        discrete="logkzz hmix cloud",
    ),
    "exorem": Format(
        "exorem",
        rf"spectra_YGP_(?P<teff>\d+)K_logg(?P<logg>{_N})_met(?P<met>{_N})_CO(?P<co>{_N})\.dat",
        "cm-1",
        "W/m2/cm-1",
    ),
    "flameskimmer": Format(
        "",
        rf"spectra(?:_logkzz_(?P<logkzz>{_N}))?_teff_(?P<teff>{_N})_grav_(?P<g>{_N})_mh_(?P<mh>{_N})_co_(?P<co>{_N})(?:_R\d+)?\.nc",
        "um",
        _PER_CM,
        {"logkzz": 0.0},
        discrete="logkzz",
    ),
    "species": Format(
        "", rf"[^_]+(?P<pairs>_teff_{_N}(?:_[a-z]+_{_N})*)_spec\.(?:npy|dat)", "um", "W/m2/um"
    ),
}


def _from_text(data: bytes, titles: tuple[str, ...]) -> Array:
    """Two columns of Fortran-style text, whose numbers may touch and use D for the exponent."""
    lines = _BARE_EXPONENT.sub(r"\1E\2", data.decode("latin-1")).splitlines()
    columns = (0, 1)
    if titles:
        header = next(line.lstrip("# ").split() for line in lines if titles[0] in line)
        columns = header.index(titles[0]), header.index(titles[1])
    rows = []
    for line in lines:
        line = line.replace("D", "E")
        if line.lstrip()[:1] in "+-.0123456789" and not re.search(r"[A-DF-Za-df-z]", line):
            numbers = _FLOAT.findall(line[: 40 * (max(columns) + 1)])
            if len(numbers) > max(columns):
                rows.append((numbers[columns[0]], numbers[columns[1]]))
    if not rows:
        raise ValueError("it has no rows of numbers")
    return np.array(rows, float).T


def _arrays(data: bytes, form: Format) -> Array:
    """Wavelength and flux in the file's own units; the container is told by its first bytes."""
    if data.startswith((b"CDF", b"\x89HDF")):
        check_heaps(data)
        engine = "scipy" if data.startswith(b"CDF") else "h5netcdf"
        with xr.open_dataset(io.BytesIO(data), engine=engine) as model:
            wavelength = model["wavel" if "wavel" in model.variables else "wavelength"]
            return np.array([wavelength, model["flux" if "flux" in model else "flux_emission"]])
    if data.startswith(b"SIMPLE"):
        table = fits.getdata(io.BytesIO(data), 1)
        return np.array([table.field(0), table.field(1)], float)
    if data.startswith(b"\x93NUMPY"):
        values = np.load(io.BytesIO(data), allow_pickle=False)
        return values.T[:2] if len(values) > values.shape[1] else values[:2]
    if data.lstrip().startswith(b"<"):
        return np.array([column.values for column in read_votable(data).numbers().columns[:2]])
    return _from_text(data, form.columns)


def tidy(wavelength: Array, flux: Array) -> tuple[Array, Array]:
    """A model in ascending order, without zero, repeated or missing wavelengths."""
    good = np.isfinite(wavelength) & (wavelength > 0) & np.isfinite(flux)
    wavelength, first = np.unique(wavelength[good], return_index=True)
    if len(wavelength) < 10:
        raise InputError("it has fewer than 10 points")
    return wavelength, flux[good][first]


def read_model(data: bytes, form: Format) -> tuple[Array, Array]:
    """One model as µm and surface F_λ in erg/s/cm²/µm."""
    wavelength, flux = _arrays(data, form)
    flux = flux if form.log_offset is None else 10 ** (flux - form.log_offset)
    wavelength, flux = tidy(units.to_micron(wavelength, form.wavelength_unit), flux)
    return wavelength, flux * units.flux_factor(form.flux_unit, wavelength)
