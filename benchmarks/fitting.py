"""The forests' training times, the cost of the adopted values, and a joint fit."""

import json
import time

import numpy as np
from common import command, fresh_home, machine, reference_data
from threadpoolctl import threadpool_limits

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import prepare
from dwarfscope.fitting.verdict import judge

print(machine())
threadpool_limits(1, "blas")
with fresh_home("bobcat"):
    for recipe in ("default", "paper"):
        found = json.loads(
            command(
                "evaluate", "diamondback", "--limit", "logg=4.5:5.5", "--recipe", recipe, "--json"
            )[0]
        )
        print(
            f"{recipe} forest: {found['train_seconds']:.1f} s, R²",
            {name: round(r2, 3) for name, r2 in found["r2"].items()},
        )

    example = dwarfscope.example("Gliese 584C")
    case = prepare([example.spectrum()], dwarfscope.Settings(**example.options))
    results = finish(Run(case).steps())
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        judge(case, results)
        seconds.append(time.perf_counter() - start)
    print(f"flags and adopted values: {np.median(seconds):.3f} s")

    files = sorted((reference_data() / "spectra").glob("0415-0935_*"))
    output, seconds, _ = command(
        "fit", *files, "--grid", "bobcat", "--parallax", "175.2+-1.7", "--json"
    )
    joint = json.loads(output)
    print(
        f"three instruments on Bobcat, whole command: {seconds:.1f} s, converged "
        f"{joint['fits'][-1]['converged']}, log L {joint['adopted']['log_lbol']['median']:.3f}"
    )
