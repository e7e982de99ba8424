"""What the benchmarks share: data, the two versions, memory readings and the machine's name."""

import compileall
import io
import os
import platform
import statistics
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "assets"), str(ROOT / "tests")]

import build  # noqa: E402

RELEASED = "26b1c52"  # the last release, which is timed beside this checkout
RUNS = int(os.environ.get("DWARFSCOPE_RUNS", 5))


def reference_data():
    """The folder of real spectra, grid files and reference tables."""
    if not (folder := os.environ.get("DWARFSCOPE_TEST_DATA")):
        sys.exit("Set DWARFSCOPE_TEST_DATA to the folder of reference data; see DEVELOPERS.md.")
    return Path(folder).resolve()


def spex_library():
    """A folder of the 3,092 SpeX library files, unpacked from the splat wheel."""
    folder = ROOT / ".cache" / "spex"
    if not folder.exists():
        wheel, partial = build.wheel("splat"), Path(tempfile.mkdtemp(dir=ROOT / ".cache"))
        for member in wheel.namelist():
            if member.startswith(build.LIBRARY) and member.endswith(".fits.gz"):
                (partial / Path(member).name).write_bytes(wheel.read(member))
        partial.rename(folder)
    return folder


@contextmanager
def fresh_home(*grids, cache=None, opacities=False):
    """An empty DWARFSCOPE_HOME, with what is asked for from the reference data's mirror."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["DWARFSCOPE_HOME"] = home
        if cache:
            cache.mkdir(parents=True, exist_ok=True)
            (Path(home) / "cache").symlink_to(cache)
        if grids or opacities:
            os.environ["DWARFSCOPE_MIRROR"] = str(reference_data() / "mirror")
        if grids:
            command("grids", "fetch", *grids)
        if opacities:
            command("opacities", "fetch")
        yield Path(home)


def versions():
    """The folder of each version, by name. The release is unpacked from git."""
    folder = ROOT / ".cache" / RELEASED
    if not folder.exists():
        packed = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASED])
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(folder, filter="data")
    return {RELEASED: folder, "now": ROOT}


@contextmanager
def running(folder):
    """Make the processes that are started meanwhile run the version in a folder."""
    packages = [folder / name for name in ("core", "dashboard", "assets")]
    compileall.compile_dir(folder / "core", quiet=1)  # as pip does on installing
    compileall.compile_dir(folder / "dashboard", quiet=1)
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(map(str, packages))):
        yield


def side_by_side(measure):
    """Print the medians of ``measure()``, a dict of figures, with the versions in turn."""
    found = {name: [] for name in versions()}
    for _ in range(RUNS):
        for name, folder in versions().items():
            with running(folder), fresh_home():
                found[name].append(measure())
            print(name, found[name][-1], file=sys.stderr)
    rows = []
    for key in found["now"][0]:
        then, now = (statistics.median(run[key] for run in runs) for runs in found.values())
        rows.append([key, f"{then:,.2f}", f"{now:,.2f}", f"{now / then:.2f}"])
    print(markdown([f"Median of {RUNS}", *found, "Ratio"], rows))


class Memory:
    """The peak resident memory of a process and its children together, in MB."""

    def __init__(self, pid):
        self.process, self.peak = psutil.Process(pid), 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def now(self):
        family = [self.process, *self.process.children(recursive=True)]
        return sum(member.memory_info().rss for member in family) / 1e6

    def _watch(self):
        while self.process.is_running():
            with suppress(psutil.Error):  # a child ended between the listing and the reading
                self.peak = max(self.peak, self.now())
            time.sleep(0.1)


def command(*arguments):
    """Run ``dwarfscope``: its output, its seconds and its peak memory."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "dwarfscope_app", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        memory = Memory(process.pid)
        output = process.stdout.read()
    assert process.returncode == 0, words
    return output, time.perf_counter() - start, memory.peak


def markdown(headings, rows):
    """A table."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def machine():
    """The processor, for the record."""
    info = Path("/proc/cpuinfo")
    names = (
        [line.split(": ")[1] for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    return (
        f"{os.cpu_count()} cores of {(names or [platform.processor()])[0]}, Python "
        f"{platform.python_version()}"
    )
