import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

REFERENCE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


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
    """Run the command in a scratch folder, as a user would."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "app", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
