import contextlib
import gc
import io
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

REFERENCE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--refresh-golden", action="store_true", help="Rewrite the files of tests/golden.")


def pytest_configure(config):
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        # Otherwise each worker would compile the engine for itself.
        subprocess.run([sys.executable, "-c", "import simulator; simulator.prepare()"], check=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that starts a browser, PostgreSQL or a server of its own is slow, whatever else it does."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if {"browser", "postgres", "serve"} & set(item.fixturenames) or parameters.get(
            "database"
        ) == "postgres":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def reference_data():
    """The vendor's and third parties' files, which their licences keep out of this repository."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data (../shared/data) is not beside this checkout")
    return REFERENCE_DATA


@pytest.fixture(autouse=True)
def private_database(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DB", f"sqlite:///{tmp_path / 'registry.db'}")


@pytest.fixture
def tilewright(tmp_path):
    """Run the command in a scratch folder, as a user would.

    It runs in this process, which saves seconds. `apart` gives it a process of its own, as plugins need.
    """

    def run(*arguments, status=0, apart=False):
        words = list(map(str, arguments))
        if apart or "--plugin" in words or os.environ.get("TILEWRIGHT_PLUGINS"):
            command = [sys.executable, "-m", "app", *words]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        else:
            done = _run_here(words, tmp_path)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def _run_here(words, folder):
    from app.cli import main

    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(sys, "argv", ["tilewright", *words]),
    ):
        try:
            main()
        except SystemExit as end:
            status = end.code or 0
        finally:
            gc.unfreeze()
    return subprocess.CompletedProcess(words, status, out.getvalue(), err.getvalue())
