"""The atmosphere's spectra and speed beside exo_k's, on the same opacities and atmospheres.

Both read the starter set's five main gases as ExoMolOP cross-sections, and then the k-tables that
exo_k makes of them. The peer gets an environment of its own and, by Linux's unshare, no network.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from common import ROOT, RUNS, command, fresh_home, machine, markdown, reference_data
from samples import write_exomolop

from dwarfscope._util.progress import finish
from dwarfscope.models.atmosphere import atmosphere
from dwarfscope.opacities import library, starter
from dwarfscope.opacities.sampling import BINS_PER_EFOLD
from dwarfscope.opacities.table import DEX
from dwarfscope.physics import column
from dwarfscope.spectra.resample import binning
from dwarfscope.synthetic import points_of

PEER = ROOT / ".cache" / "exo_k"
GASES = starter.GASES[:5]
LAYERS = 200  # of the peer
BRIGHT = 0.01  # of the peak of λF_λ
ATMOSPHERES = {
    "Y dwarf": (400, 4.4, (-2.9, -2.8, -4.2, -4.5, -6.9), (0.5, 0.52, 0.56, 0.62, 0.72, 0.8)),
    "Late T": (750, 5.0, (-3.2, -3.3, -4.8, -4.6, -7.8), (0.6, 0.58, 0.6, 0.66, 0.74, 0.85)),
    "Young T": (1100, 3.8, (-3.4, -4.0, -5.5, -3.5, -6.5), (0.9, 0.8, 0.65, 0.68, 0.75, 0.85)),
    # With one gas, the codes' ways of overlapping k-tables do not matter.
    "Water alone": (750, 5.0, (-3.2, -15, -15, -15, -15), (0.6, 0.58, 0.6, 0.66, 0.74, 0.85)),
}


def values_of(at_one_bar, logg, log_vmrs, ratios):
    values = {f"log_vmr_{gas}": value for gas, value in zip(GASES, log_vmrs, strict=True)}
    values |= {f"t_node_{i + 1}": ratio for i, ratio in enumerate(ratios)}
    return values | {"t_1bar": at_one_bar, "logg": logg}


def write_inputs(folder):
    (folder / "cross-sections").mkdir()
    for table in (table for table in library.installed().tables if table.gas in GASES):
        with h5py.File(table.path) as file:
            sigma = 10 ** (file["log_sigma"][()][:, :, ::-1, 0] * DEX)
        axes, name = table.axes, table.gas.upper()
        path = folder / "cross-sections" / f"{name}.h5"
        write_exomolop(path, name, axes.pressure, axes.temperature, starter.WARM, sigma)
    for pair in ("H2-H2", "H2-He"):
        source = reference_data() / "mirror" / "opacities" / f"{pair}.h5"
        with h5py.File(source) as raw, h5py.File(folder / f"{pair}.h5", "w") as file:
            file["bin_centers"], file["t"] = 1e4 / raw["wavelengths"][()][::-1], raw["T"][()]
            file["abs_coeff"] = 10 ** raw["log10xs"][()][::-1].T.astype(float)
            file["abs_coeff"].attrs["units"], file["cia_pair"] = "cm^5", pair
    model, described = finish(atmosphere()), []
    pressure = np.geomspace(*column.PRESSURE_RANGE_BAR, LAYERS)
    for given in ATMOSPHERES.values():
        nodes = model.temperature_nodes(points_of(model, values_of(*given)))[0]
        shares = {gas.upper(): 10**value for gas, value in zip(GASES, given[2], strict=True)}
        rest = 1 - sum(shares.values())
        shares |= {"H2": rest * (1 - column.HELIUM), "He": rest * column.HELIUM}
        profile = {"tlay": column.temperatures(nodes, pressure).tolist()}
        profile["logplay"] = np.log10(pressure * 1e5).tolist()
        described.append(profile | {"grav": 10 ** given[1] / 100, "composition": shares})
    (folder / "atmospheres.json").write_text(json.dumps(described))


def run_peer(folder):
    if not (PEER / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin" / "pip", "install", "-q", "exo_k==1.3.2"], check=True)
        (PEER / "ready").touch()
    script = Path(__file__).with_name("peer_exo_k.py")
    subprocess.run(["unshare", "-rn", PEER / "bin" / "python", script, folder], check=True)


def milliseconds(model, points):
    """Of wall time and of processor time, for each spectrum."""
    times = []
    for _ in range(20 * RUNS):
        start = np.array([time.perf_counter(), time.process_time()])
        model.spectra(points)
        times.append([time.perf_counter(), time.process_time()] - start)
    return 1e3 * np.median(times, axis=0) / len(points)


def peer_spectra(folder, kind, wavelength):
    peer = np.load(folder / f"{kind}.npz")
    micron = 2e4 / (peer["edges"][1:] + peer["edges"][:-1])[::-1]
    per_micron = 1e3 * peer["flux"][:, ::-1] * 1e4 / micron**2  # from W/m² per cm⁻¹
    ends = (wavelength * np.exp(sign * 0.5 / BINS_PER_EFOLD) for sign in (-1, 1))
    return (binning(micron, *ends)[0] @ per_micron.T).T


def differences(title, spectra, references, wavelength):
    for name, own, other in zip(ATMOSPHERES, spectra, references, strict=True):
        cells = [title, name, f"{own @ wavelength / (other @ wavelength) - 1:+.2%}"]
        for width in (4, 1):
            starts = np.arange(0, len(own), width)
            a, b = (np.add.reduceat(flux * wavelength, starts) for flux in (own, other))
            miss = np.abs(a / b - 1)
            bright = miss[b > BRIGHT * b.max()].max()
            cells += [f"{np.sqrt(np.mean(miss**2)):.1%}, {bright:.1%}, {miss.max():.1%}"]
        yield cells


def compare(folder, kind):
    """Each code's spectra from one kind of table, against the peer's from cross-sections."""
    command("opacities", "import", folder / kind)
    model, peer = finish(atmosphere()), np.load(folder / f"{kind}.npz")
    points = np.vstack([points_of(model, values_of(*given)) for given in ATMOSPHERES.values()])
    reference = peer_spectra(folder, "cross-sections", model.wavelength), model.wavelength
    rows = list(differences(f"Ours, {kind}", model.spectra(points), *reference))
    if kind == "k-tables":
        theirs = peer_spectra(folder, kind, model.wavelength)
        rows += differences(f"exo_k, {kind}", theirs, *reference)
        title = "Ours against exo_k, both k-tables"
        rows += differences(title, model.spectra(points), theirs, model.wavelength)
    alone = milliseconds(model, points[:1])[0]
    wall, processor = milliseconds(model, points.repeat(16, axis=0))
    print(
        f"{kind}: exo_k {1e3 * statistics.median(peer['seconds']):.0f} ms; ours {alone:.2f} ms for "
        f"one, and in a batch {wall:.3f} ms each ({processor:.3f} ms of processor time)"
    )
    return rows


if __name__ == "__main__":
    with fresh_home(opacities=True) as home, tempfile.TemporaryDirectory() as scratch:
        for gas in starter.GASES[len(GASES) :]:
            (home / "opacities" / library.STARTER / f"{gas}.h5").unlink()
        write_inputs(folder := Path(scratch))
        run_peer(folder)
        rows = [row for kind in ("cross-sections", "k-tables") for row in compare(folder, kind)]
    widths = [f"Bins of {width}: RMS, worst bright, worst" for width in ("2%", "0.5%")]
    print(markdown(["Tables", "Atmosphere", "Total flux", *widths], rows), machine(), sep="\n")
