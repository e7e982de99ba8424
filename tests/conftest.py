import functools
import http.server
import importlib
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.methods.mcmc import ensemble
from dwarfscope.opacities.starter import fetch_starter

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    """No test touches the user's own grids or reaches the real download address."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "home"
    (home / "cache").mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1, "blas"):
        patch.setenv("DWARFSCOPE_HOME", str(home))
        patch.setenv("DWARFSCOPE_MIRROR", str(home / "no-mirror"))
        patch.delenv("DWARFSCOPE_ADMIN", raising=False)
        yield home


@pytest.fixture
def home(shared_home, tmp_path, monkeypatch):
    """A home of its own, for a test that adds grids. Trained forests are still shared."""
    own = tmp_path / "home"
    own.mkdir()
    (own / "cache").symlink_to(shared_home / "cache")
    monkeypatch.setenv("DWARFSCOPE_HOME", str(own))
    return own


@pytest.fixture(scope="session")
def data():
    """Real spectra, grid files and reference tables, which are not ours to ship."""
    if not (folder := os.environ.get("DWARFSCOPE_TEST_DATA")):
        pytest.skip("DWARFSCOPE_TEST_DATA does not name the folder of reference data")
    return Path(folder).resolve()


@pytest.fixture
def serve_folder(monkeypatch):
    """Serve a folder on localhost, as the download address.

    ``busy`` says how many times each of some files is answered with 429 first.
    """
    refusals = {}

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_GET(self):
            name = self.path.lstrip("/")
            refusals[name] = refusals.get(name, 0) - 1
            self.send_error(429) if refusals[name] >= 0 else super().do_GET()

    servers = []

    def serve(folder, busy=()):
        refusals.update(busy)
        servers.append(
            http.server.ThreadingHTTPServer(
                ("127.0.0.1", 0), functools.partial(Quiet, directory=folder)
            )
        )
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        monkeypatch.setenv("DWARFSCOPE_MIRROR", f"http://127.0.0.1:{servers[-1].server_port}")

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def built_starter(shared_home, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DWARFSCOPE_HOME", str(folder))
        patch.setenv("DWARFSCOPE_MIRROR", str(data / "mirror"))
        finish(fetch_starter())
    return folder / "opacities"


@pytest.fixture
def starter(built_starter, home):
    """A home of its own that has the starter set of opacities."""
    shutil.copytree(built_starter, home / "opacities", copy_function=os.link)


@pytest.fixture
def brief_chains(monkeypatch):
    """Let the ensemble stop long before it has converged."""
    monkeypatch.setattr(ensemble, "_BURN_IN", (100, 100))
    monkeypatch.setattr(ensemble, "_ROUND", 200)
    monkeypatch.setattr(ensemble, "_MAX_STEPS", 400)


@pytest.fixture(scope="session")
def benchmark_fit(shared_home):
    """The default fit of GJ 1048B."""
    example = dwarfscope.example("GJ 1048B")
    return dwarfscope.fit(example.spectrum(), **example.options)


@pytest.fixture(scope="session")
def arviz(shared_home):
    """Imported by one worker at a time: its first import of a day writes a file unguarded."""
    with FileLock(shared_home / "arviz.lock"):
        return importlib.import_module("arviz")


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="the npe extra is not installed")


@pytest.fixture
def typeset(tmp_path):
    """Run a program of LaTeX or Poppler in ``tmp_path``, and return what it printed."""
    for program in ("pdflatex", "pdftotext", "pdftoppm"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    return run


@pytest.fixture
def budget(monkeypatch, torch):
    """Set a short training of NPE."""
    from dwarfscope.methods.npe import estimator as npe
    from dwarfscope.methods.npe import flow

    torch.set_num_threads(1)
    return lambda *sizes: monkeypatch.setattr(npe, "BUDGET", flow.Budget(*sizes))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"data", "torch", "typeset"} & set(item.fixturenames):
            item.add_marker("extras")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("DWARFSCOPE_NO_SKIPS"):
        report.outcome = "failed"
    return report
