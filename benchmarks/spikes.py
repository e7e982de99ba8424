"""How often one spike changes an answer, and how often a clean spectrum loses a pixel.

The thresholds of the search were chosen on the even files of the SpeX library. This uses the odd.
"""

from functools import partial

import numpy as np
from common import markdown, spex_library

import dwarfscope
from dwarfscope.spectra.schema import usable

SPOILED = 200
TYPED = (0.95, 2.3)  # µm
SAME_LOG_L = 0.02  # dex


def answer(columns, **options):
    spectrum = dwarfscope.make_spectrum(*columns[:3], resolving_power=columns[3], **options)
    fit = dwarfscope.fit(spectrum, methods="mcmc", abs_mag="2MASS.J=13+-0.03")
    summary = dwarfscope.summarize(fit)
    log_lbol = summary["adopted"].get("log_lbol", {}).get("median", 0)
    return summary["spectral_type"], summary["kind"], log_lbol


def agreement(clean, spoiled):
    same = [clean[0] == spoiled[0], clean[1] == spoiled[1], abs(clean[2] - spoiled[2]) < SAME_LOG_L]
    return [*same, all(same)]


spectra = list(map(dwarfscope.read_spectrum, sorted(spex_library().iterdir())[1::2]))
readings = [r for r in map(dwarfscope.inspect, spectra) if r["median_snr"] > 20]
losses = sum(any(TYPED[0] < w < TYPED[1] for w in r["spikes_um"]) for r in readings)
print(f"{losses} of {len(readings):,} spectra of S/N > 20 lose a pixel within 0.95-2.3 µm.")

rng, rows = np.random.default_rng(1), {"Masked": [], "Kept": []}
for index in rng.permutation(len(spectra)):
    columns = np.array(usable(spectra[index]))
    inside = np.flatnonzero((columns[0] > TYPED[0]) & (columns[0] < TYPED[1]))
    try:
        compare = partial(agreement, answer(columns))
    except dwarfscope.InputError:  # it has no J band
        continue
    columns[1, rng.choice(inside)] = 30 ** rng.random() * columns[1, inside].max()
    rows["Masked"].append(compare(answer(columns)))
    rows["Kept"].append(compare(answer(columns, keep_spikes=True)))
    if len(rows["Masked"]) == SPOILED:
        break
shares = [
    [name, *(f"{share:.1%}" for share in np.mean(same, axis=0))] for name, same in rows.items()
]
print(markdown(["Spike", "Same type", "Same kind", "Same log L", "All three"], shares))
