import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from tiling.banks import read_bank

NARROW = "3072x49x16384", "--chip", "910B3", "--cache", "warm", "--budget", "60"
BANK = "bank/Ascend910B3/unified_bank/Ascend910B3_20_AiCore_MatMulV3_runtime_kb.json"


def test_the_report_the_results_and_the_bank(tilewright, tmp_path):
    (tmp_path / "shapes.csv").write_text("name,m,n,k,count\n[bold]x[/],3072,40,16384,500\nbad,1,2,x,1\n")
    text = tilewright("tune", "shapes.csv", *NARROW, "--top", 3, "--out", "bank").stdout
    assert text.index("3072x40x16384") < text.index("3072x49x16384")
    for expected in ("[bold]x[/]", "simulated", "line 3", f"TUNE_BANK_PATH={tmp_path / 'bank'}", "  3. "):
        assert expected in text
    results = json.loads((tmp_path / "bank/results.json").read_text())
    assert results["format_version"] == 1
    exported = [record.knowledge for record in read_bank(tmp_path / BANK).records]
    assert len(exported) == 2
    assert all(result["best"]["tiling"] in exported for result in results["results"])

    again = tilewright("tune", *NARROW, "--baseline-bank", BANK, "--out", "other", "--json")
    assert json.loads(again.stdout)["results"][0]["verdict"] == "keep_default"
    assert not list((tmp_path / "other").rglob("*_kb.json"))


def test_the_number_of_workers_changes_nothing(tilewright):
    shapes = "512x512x512", "192x128x24576", "8x2048x2048"
    one, two = (
        tilewright("tune", *shapes, *NARROW, "--json", "--workers", workers, "--db", f"{workers}.db").stdout
        for workers in (1, 2)
    )
    assert json.loads(one) == json.loads(two)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fix", "baseM"], "expected name=value"),
        (["--out", "taken"], "cannot write to the folder taken: it is a file"),
        (["--format-b", "NZ"], "NZ weights with N = 1"),
    ],
)
def test_refusals(tilewright, tmp_path, arguments, message):
    (tmp_path / "taken").touch()
    done = tilewright("tune", "64x1x64", "--chip", "910B3", *arguments, status=1)
    assert message in done.stdout + done.stderr


def test_a_margin_that_is_no_number_is_wrong_usage(tilewright):
    assert "margin" in tilewright("tune", "64x64x64", "--chip", "910B3", "--margin", "nan", status=2).stderr


def stored(database):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection,
    ):
        return connection.execute("select count(*) from entries").fetchone()[0]
    return 0


@pytest.mark.parametrize("workers", ["1", "2"])
def test_ctrl_c_keeps_the_finished_shapes(tmp_path, workers):
    shapes = [f"{1024 + 16 * step}x2048x2048" for step in range(300)]
    command = [
        sys.executable,
        "-m",
        "app",
        "tune",
        *shapes,
        "--chip",
        "910B3",
        "--out",
        "bank",
        "--workers",
        workers,
    ]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # A test run started in the background ignores SIGINT, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while stored(tmp_path / "registry.db") < 3 and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        text = process.communicate(timeout=60)[0]
    assert process.returncode == 130, text
    assert "Interrupted" in text
    assert "Traceback" not in text
    assert 0 < len(json.loads((tmp_path / "bank/results.json").read_text())["results"]) < len(shapes)


def test_help_imports_nothing_heavy(tilewright, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.split("|")[-1].strip() for line in tilewright("--help", apart=True).stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "optuna", "fastapi", "sqlalchemy"}
