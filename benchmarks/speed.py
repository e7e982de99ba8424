"""Three converged grids through the API and the command, beside the last release."""

import json
import subprocess
import sys
from pathlib import Path

from common import command, machine, side_by_side

EXAMPLE = (sys.argv[1:] or ["Gliese 584C"])[0]
GRIDS = [f"--grid={name}" for name in ("diamondback", "atmo2020pp", "btsettl")]


def measure():
    script = Path(__file__).with_name("one_fit.py")
    seconds = json.loads(subprocess.check_output([sys.executable, script, EXAMPLE]))
    return {
        "Fit with cached forests (s)": seconds["again"],
        "Fit in a new process with none (s)": seconds["first"],
        "The same with the imports (s)": seconds["whole"],
        "The command with cached forests (s)": command("fit", f"example:{EXAMPLE}", *GRIDS)[1],
        "`--help` (s)": command("--help")[1],
    }


print(machine())
side_by_side(measure)
