"""Triage of the SpeX library beside the last release, and how often its flags are raised."""

import os
from pathlib import Path

import pandas as pd
from common import build, command, machine, side_by_side, spex_library

TABLES = []


def measure():
    out = Path(os.environ["DWARFSCOPE_HOME"]) / "out.csv"
    _, seconds, peak = command("triage", spex_library(), "-o", out)
    TABLES.append(table := pd.read_csv(out))
    return {
        "Spectra fitted": (table["status"] == "ok").sum(),
        "Seconds, with any training": seconds,
        "Spectra a second": len(table) / seconds,
        "Memory (MB)": peak,
    }


def flags(table):
    known = build.library_table(build.wheel("splat")).merge(
        table.assign(DATA_FILE=table["file"].str.extract(r"(\d+_\d+\.fits)\.gz")[0]), on="DATA_FILE"
    )
    dwarfs = known["OBJECT_TYPE"] == "VLM"
    dwarf = dwarfs & known["SPEX_TYPE"].str[0].isin(["L", "T"])
    groups = {
        "galaxies": known["OBJECT_TYPE"] == "GALAXY",
        "ordinary L and T dwarfs": dwarf & known["METALLICITY_CLASS"].isna(),
        "L and T subdwarfs": dwarf & known["METALLICITY_CLASS"].notna(),
        "spectra of poor quality": known["QUALITY_FLAG"] == "POOR",
    }
    for name, own in {"all spectra": known["file"].notna(), "dwarfs": dwarfs}.items():
        print(f"{name}: {known['teff'][own].notna().sum()} of {own.sum()} have an adopted Teff")
    for name, own in groups.items():
        print(
            f"{name}: {known['flags'][own].notna().mean():.1%} of {own.sum()} flagged, median "
            f"oddity {known['oddity'][own].median():.2f}"
        )


print(machine())
side_by_side(measure)
flags(TABLES[-1])
