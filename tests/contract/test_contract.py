"""What every op type must do, from a user's file to a record that a device has confirmed.

The op types come from the registry, so a new one fails here until an examples.toml gives it a call.
"""

import csv
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from simulator.chips import get_chip
from simulator.chips.constants import constant_names
from simulator.engine.machine import bytecode_of
from tests.tiling.measure.host import PLAIN, rows_of, run, shrink_l2
from tiling.banks import read_bank
from tiling.problem import Problem, Target
from tiling.registry import create_tiling, tunable_ops
from tiling.simulate.evaluate import Evaluator

HERE = Path(__file__).parent
TARGET = Target(get_chip("910B3"))
EXAMPLES = {
    name: example
    for file in HERE.rglob("examples.toml")
    for name, example in tomllib.loads(file.read_text()).items()
}


def write_row(path, row):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])


class Journey:
    """One op type's example, taken through the commands."""

    def __init__(self, op, tilewright, folder):
        self.op, self.tilewright, self.folder = op, tilewright, folder
        self.example = EXAMPLES[op.name]
        self.problem = Problem(**self.example["problem"])
        write_row(folder / "shapes.csv", self.example["problem"] | {"chip": "910B3", "count": 3})

    def ask(self, *arguments):
        return json.loads(self.tilewright(*arguments, "--json").stdout)

    def tune(self, *options):
        search = "--budget", 12, "--workers", 1, "--margin", 0
        (result,) = self.ask("tune", "shapes.csv", "--op", self.op.name, *search, *options)["results"]
        return result

    def records(self, folder):
        files = (self.folder / folder).glob("*/unified_bank/*.json")
        return [record for file in files for record in read_bank(file).records]

    def listed(self, *options):
        """The tilings in the plain JSON export."""
        self.tilewright("bank", "export", "--format", "json", "--out", "plain.json", *options)
        return json.loads((self.folder / "plain.json").read_text())["tilings"]


@pytest.fixture(params=tunable_ops(), ids=lambda op: op.name)
def journey(request, tilewright, tmp_path):
    return Journey(request.param, tilewright, tmp_path)


def test_its_calls_are_read_and_routed(journey):
    op, problem = journey.op, journey.problem
    routed_by_itself = op.claim(problem, TARGET) is not None
    (shape,) = journey.ask("shapes", "shapes.csv", "--op", "auto" if routed_by_itself else op.name)["shapes"]
    assert (Problem(**shape["problem"]), shape["op"], shape["count"]) == (problem, op.name, 3)
    assert shape["reach"] == ("yes" if routed_by_itself or op.delivery.kind == "paste" else "unknown")
    for name in op.profiled_as:
        cells = journey.example["profile"]
        row = {
            "Name": "call", "Type": name, "Duration(us)": 50, "Input Shapes": f'"{cells["inputs"]}"',
            "Input Data Types": cells.get("types", "FLOAT16;FLOAT16"),
            "Input Formats": cells.get("formats", "ND;ND"),
            "Output Shapes": f'"{cells["output"]}"', "Output Data Types": cells.get("output_type", "FLOAT16"),
            "Output Formats": "ND",
        }  # fmt: skip
        write_row(journey.folder / "kernel_details.csv", row)
        (shape,) = journey.ask("shapes", "kernel_details.csv", "--op", "auto", "--chip", "910B3")["shapes"]
        assert (Problem(**shape["problem"]), shape["op"]) == (problem, op.name)
        assert (shape["reach"], shape["reach_basis"], shape["measured_us"]) == ("yes", "device", 50)


def test_it_is_tuned_verified_stored_and_carried_to_another_registry(journey):
    op, result = journey.op, journey.tune("--out", "tuned")
    tilings = [result["default"]["tiling"], *(candidate["tiling"] for candidate in result["candidates"])]
    searched = any(tiling != tilings[0] for tiling in tilings)
    assert searched == (op.delivery.kind != "none"), result["reason"]

    evaluator = Evaluator(op, journey.problem, TARGET)
    declared = {*constant_names(), *(constant.name for constant in op.constants)}
    for tiling in (None, *(create_tiling(op.name, members) for members in tilings[1:])):
        assert set(bytecode_of(evaluator.launch(tiling).program).constants) <= declared

    given = ["--tiling", json.dumps(tilings[1])] if searched else []
    (simulated,) = journey.ask("simulate", "shapes.csv", "--op", op.name, "--verify", *given)["results"]
    assert simulated["time_us"] > 0 and simulated["verified"]

    if op.delivery.experimental:
        assert journey.records("tuned") == [] and not result["best"]["paste"]
        assert all(entry["is_default"] for entry in journey.listed())
    (stored,) = journey.listed("--experimental")
    kept = result["best" if result["verdict"] == "faster" else "default"]
    assert (stored["op"], Problem(**stored["problem"]), stored["tiling"]) == (
        op.name,
        journey.problem,
        kept["tiling"],
    )
    for number, file in enumerate(["plain.json", "tuned/results.json"]):
        other = "--db", f"other{number}.db"
        journey.tilewright("bank", "import", file, *other)
        assert [entry["tiling"] for entry in journey.listed("--experimental", *other)] == [kept["tiling"]]
        journey.listed("--experimental")


def test_a_device_confirms_its_tiling_and_it_goes_out(journey):
    op, problem, tilewright, codec = (
        journey.op,
        journey.problem,
        journey.tilewright,
        journey.op.delivery.codec,
    )
    journey.tune("--out", "tuned")
    if op.delivery.kind in ("none", "paste"):
        assert "nothing to try on a device" in tilewright("measure", "kit", "tuned", status=1).stderr
        return
    tilewright("measure", "kit", "tuned", "--top", 1)
    kit = journey.folder / "kit"
    (case,) = shrink_l2(kit)["cases"]
    run(kit, {problem.m: PLAIN | {"op": op.name}})
    probed = [row["outcome"] for row in rows_of(kit) if row["key_form"]]
    assert probed.count("ok") == bool(codec and op.delivery.experimental)

    imported = journey.ask("measure", "import", "kit", "--out", "tuned")
    (result,), tiling = imported["results"], case["tilings"]["rank1"]
    assert (result["verdict"], result["clearance"], result["reach_basis"]) == ("faster", "cleared", "device")
    assert (result["best"]["tiling"], result["best"]["origin"]) == (tiling, "measured")
    assert imported["total"]["after_us"] == pytest.approx(imported["total"]["before_us"] * 3 / 4)
    assert [entry["tiling"] for entry in journey.listed()] == [tiling]
    if codec is None:
        assert result["best"]["paste"] and journey.records("tuned") == []
        return

    (record,) = journey.records("tuned")
    assert (record.op, record.key, record.knowledge) == (op.name, codec.key(problem), tiling)
    tilewright("bank", "check", "tuned")
    tilewright("bank", "export", "--out", "exported")
    tilewright("bank", "import", *(journey.folder / "exported").glob("*"), "--db", "other.db")
    tilewright("bank", "export", "--out", "carried", "--db", "other.db")
    assert journey.records("exported") == journey.records("carried") == [record]


def test_a_plugin_with_a_bank_key_of_its_own_keeps_the_contract():
    """In a process of its own, since an op type cannot be unregistered."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        __file__,
        "-n0",
        "-q",
        "-p",
        "tests.contract.toy.op",
        "-k",
        "Toy",
    ]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout + done.stderr
