"""Results that a change of structure must leave alone. `--refresh-golden` rewrites them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import simulator

HERE = Path(__file__).parent
TUNE = "tune", HERE / "shapes.csv", "--chip", "910B3", "--budget", "60", "--workers", "1"


@pytest.fixture
def golden(request):
    """The pinned value of a file, which is first rewritten if that was asked for."""

    def pinned(name, value):
        if request.config.getoption("--refresh-golden"):
            (HERE / name).write_text(json.dumps(value, indent=1) + "\n")
        return json.loads((HERE / name).read_text())

    return pinned


def members(value, path=""):
    """The dotted path of every member of a JSON value."""
    if isinstance(value, list):
        return {found for item in value for found in members(item, path)}
    if isinstance(value, dict):
        return {path} | {found for name, item in value.items() for found in members(item, f"{path}.{name}")}
    return {path}


def released_members(output):
    """These are never refreshed: later releases only add members."""
    return set(json.loads((HERE / "released_members.json").read_text())[output])


def test_simulated_times_move_only_with_the_simulators_version(tilewright, golden):
    times = {}
    for cache in ("cold", "warm"):
        done = tilewright("simulate", HERE / "shapes.csv", "--chip", "910B3", "--cache", cache, "--json")
        results = json.loads(done.stdout)["results"]
        times |= {f"{result['name']}, {cache}": result["time_us"] for result in results}
    before = json.loads((HERE / "times.json").read_text())
    if before["version"] == simulator.VERSION:
        assert times == pytest.approx(before["time_us"], rel=1e-6), "raise simulator.VERSION, then refresh"
    assert (
        golden("times.json", {"version": simulator.VERSION, "time_us": times})["version"] == simulator.VERSION
    )


def test_tuning_chooses_the_same_tilings_and_writes_the_same_bank(tilewright, golden, tmp_path):
    report = json.loads(tilewright(*TUNE, "--out", "out", "--json").stdout)
    chosen = {
        result["name"]: {
            "verdict": result["verdict"],
            "default": " ".join(map(str, result["default"]["tiling"].values())),
            "best": " ".join(map(str, result["best"]["tiling"].values())),
        }
        for result in report["results"]
    }
    assert chosen == golden("tilings.json", chosen)
    tilewright("bank", "export", "--out", "again")
    banks, again = (
        {path.name: path.read_text().splitlines() for path in (tmp_path / folder).rglob("*_kb.json")}
        for folder in ("out", "again")
    )
    assert banks == again == golden("banks.json", banks)
    assert released_members("tune") <= members(report)
    assert released_members("export") <= members(
        json.loads(tilewright("bank", "export", "--format", "json").stdout)
    )


@pytest.mark.parametrize("command", ["shapes", "simulate", "advise"])
def test_json_keeps_every_released_member(tilewright, command):
    done = tilewright(command, "1500x1203x2100", "--chip", "910B3", "--json")
    assert released_members(command) <= members(json.loads(done.stdout))


def test_released_facts_keep_their_digests_and_subjects(tilewright, tmp_path):
    """Otherwise a file that was imported once would import again as new."""
    tilewright("bank", "import", HERE / "released_export.json")
    with closing(sqlite3.connect(tmp_path / "registry.db")) as database:
        stored = dict(database.execute("SELECT digest, subject FROM entries"))
    assert stored == json.loads((HERE / "released_digests.json").read_text())
