"""The calls that reach these op types, their search, and what devices show of them."""

import csv
import itertools
from statistics import median

import pytest

import simulator
from tiling.errors import InputError
from tiling.problem import PLAIN_MEMBERS, Problem, Target
from tiling.registry import get_op
from tiling.registry.calls import ProfiledCall, ProfiledTensor
from tiling.simulate.evaluate import Evaluator
from tiling.workloads.routing import op_profiled_as, route

TARGET = Target(simulator.get_chip("910B3"))
V2 = get_op("MatMulV2")
DECODE = Problem(m=16, n=4096, k=4096, trans_b=True)


def call_of(output, *inputs):
    return ProfiledCall(
        tuple(ProfiledTensor(shape, "bf16") for shape in inputs), ProfiledTensor(output, "bf16")
    )


@pytest.mark.parametrize(
    ("name", "call", "expected"),
    [
        ("MatMulV2", call_of((8, 64), (8, 32), (64, 32), (64,)), "8x64x32 bf16 NT bias"),
        ("MatMul", call_of((1, 64), (1, 32), (64, 32), (1, 1, 64)), "1x64x32 bf16 NT"),
        ("BatchMatMulV2", call_of((4, 8, 64), (4, 8, 32), (4, 32, 64)), "8x64x32 bf16 NN batch=4"),
        ("BatchMatMulV3", call_of((3, 8, 64), (3, 8, 32), (32, 64)), "24x64x32 bf16 NN"),
        ("TransposeBatchMatMul", call_of((4, 8, 64), (8, 4, 32), (8, 32, 64)), "4x64x32 bf16 NN batch=8"),
        ("TransposeBatchMatMul", call_of((4, 8, 64), (4, 8, 32), (8, 64, 32)), "4x64x32 bf16 NT batch=8"),
        ("TransposeBatchMatMul", call_of((2, 4, 256), (8, 4, 32), (8, 32, 64)), "4x64x32 bf16 NN batch=8"),
    ],
)
def test_a_profiles_row_gives_its_problem(name, call, expected):
    assert [str(problem) for problem in get_op(name).read_call(call)] == [expected]


@pytest.mark.parametrize("call", [call_of((4, 64), (4, 32)), call_of((4, 8, 64), (3, 5, 32), (8, 32, 64))])
def test_a_faulty_permuted_row_is_refused(call):
    with pytest.raises(InputError):
        get_op("TransposeBatchMatMul").read_call(call)


def test_matmul_common_is_a_plain_matmul():
    assert op_profiled_as("MatMulCommon") is V2


@pytest.mark.parametrize(
    ("members", "op", "basis"),
    [
        ({}, "MatMulV2", "pattern"),
        ({"batch": 4}, "BatchMatMulV2", "pattern"),
        ({"batch": 4, "bias": True}, "BatchMatMulV2", "rule"),
        ({"batch": 4, "format_b": "NZ"}, "BatchMatMulV3", "rule"),
        ({"batch": 4, "out_dtype": "fp32"}, "BatchMatMulV3", "rule"),
    ],
)
def test_calls_go_to_the_op_that_runs_them(members, op, basis):
    found = route(DECODE.changed(**members), TARGET, "auto")
    assert (found.op, found.basis) == (op, basis)


@pytest.mark.parametrize("name", ["MatMul", "BatchMatMulV3", "TransposeBatchMatMul"])
def test_an_estimate_says_so_and_why_no_record_helps(tilewright, name):
    batch = [] if name == "MatMul" else ["--batch", 8]
    shown = " ".join(
        tilewright("simulate", "4x128x512", "--chip", "910B3", "--op", name, *batch).stdout.split()
    )
    assert "estimate" in shown
    assert get_op(name).no_tuning(DECODE, TARGET) in shown


def test_another_block_count_is_a_mismatch():
    assert V2.block_mismatch(DECODE, TARGET, 20) is None
    assert "16 blocks" in V2.block_mismatch(DECODE, TARGET, 16)


def test_a_slow_control_is_legal_slow_and_has_its_own_block_count():
    evaluator = Evaluator(V2, DECODE, TARGET)
    controls = V2.slow_tilings(evaluator.default, DECODE, TARGET)
    assert all(not V2.export_refusal(control, DECODE, TARGET) for control in controls)
    assert all(V2.derived(control, DECODE, TARGET)["blocks"] < 20 for control in controls)
    assert max(map(evaluator.time_us, controls)) > 2.5 * evaluator.time_us()


def points(family, point, knobs):
    if not knobs:
        yield point
        return
    for value in family.details[knobs[0]](point):
        yield from points(family, point | {knobs[0]: value}, knobs[1:])


@pytest.mark.parametrize("cache", ["cold", "warm", "model"])
@pytest.mark.parametrize(
    "problem",
    [
        DECODE,
        Problem(m=100, n=1000, k=538, bias=True),
        Problem(m=1024, n=768, k=256, trans_a=True, format_b="NZ"),
        Problem(m=3, n=20, k=7),
    ],
    ids=str,
)
def test_the_space_holds_legal_tilings_above_their_bounds(problem, cache):
    target = Target(TARGET.chip, cache=cache)
    (family,), evaluator, timed = V2.space(problem, target), Evaluator(V2, problem, target), 0
    for values in itertools.product(*family.structure.values()):
        structure = dict(zip(family.structure, values, strict=True))
        bound = family.least_us(structure, problem, target)
        for point in itertools.islice(points(family, structure, list(family.details)), 0, 12, 4):
            if not V2.export_refusal(tiling := family.build(point), problem, target):
                assert bound <= evaluator.time_us(tiling)
                timed += 1
    assert timed


@pytest.fixture(scope="module")
def device_rows(reference_data):
    found = []
    for name in ("more-measurements/in_model.csv", "matmul-v2/profiled.csv"):
        with (reference_data / name).open() as file:
            for row in csv.DictReader(file):
                if row["op"] in ("MatMulV2", "BatchMatMulV2", "MatMul", "TransposeBatchMatMul"):
                    problem = Problem(**{name: row[name] for name in PLAIN_MEMBERS}, batch=row["batch"] or 1)
                    target = Target(simulator.get_chip(row["chip"]), cache=row["cache"] or "model")
                    found.append((row, Evaluator(get_op(row["op"]), problem, target)))
    return found


def test_the_default_has_the_block_count_that_devices_show(device_rows):
    profiled = [(int(row["blocks"]), e) for row, e in device_rows if row["blocks"]]
    assert len(profiled) > 80
    for blocks, e in profiled:
        assert e.op.derived(e.default, e.problem, e.target, as_default=True)["blocks"] == blocks, e.problem


def test_times_are_near_those_of_devices(device_rows):
    timed = [(float(row["time_us"]), e) for row, e in device_rows if "set aside" not in row["note"]]
    assert median(abs(e.time_us(quick=True) / measured - 1) for measured, e in timed) < 0.2


def test_unaligned_rows_cost_what_they_do_on_a_device():
    """A 910B2 took 83.6 us, 31.0 with K padded, and 34.7 with the weight as NZ."""
    target = Target(simulator.get_chip("910B2"), cache="model")
    problem = Problem(m=512, n=1152, k=4304, trans_b=True, bias=True)
    cases = problem, problem.changed(k=4352), problem.changed(format_b="NZ")
    times = [Evaluator(V2, case, target).time_us() for case in cases]
    assert times == pytest.approx([83.6, 31.0, 34.7], rel=0.2)
