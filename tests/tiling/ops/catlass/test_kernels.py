from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simulator
from simulator.replay.execution.replay import log_for_execution
from tiling.arithmetic import ceil_div
from tiling.errors import WrongResultError
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.simulate.verify import verify

OP = get_op("CatlassMatmul")
TARGET = Target(simulator.get_chip("910B3"))

KERNELS = {
    "pingpong": {"policy": st.just("pingpong")},
    "preload": {"policy": st.just("preload"), "shuffleK": st.booleans()},
    "padded": {"policy": st.just("preload"), "shuffleK": st.booleans(), "padA": st.booleans()},
    "split-K": {"splitK": st.integers(2, 5)},
    "int8": {"policy": st.sampled_from(["async", "preload"]), "shuffleK": st.booleans()},
}


@st.composite
def cases(draw, kernel):
    dtype = "int8" if kernel == "int8" else draw(st.sampled_from(["fp16", "bf16", "fp32"]))
    unit, steps = 32 if kernel == "int8" else 16, draw(st.integers(1, 3))
    fields = draw(st.fixed_dictionaries(KERNELS[kernel])) | {
        "l1M": unit * draw(st.integers(1, 3)),
        "l1N": unit * draw(st.integers(1, 3)),
        "l1K": unit * steps,
        "l0K": unit * draw(st.integers(1, steps)),
        "swizzleOffset": draw(st.integers(1, 4)),
        "swizzleDirection": draw(st.integers(0, 1)),
        "unitFlag": kernel != "int8" and draw(st.booleans()),
        "blockCount": draw(st.integers(1, 5)),
    }
    problem = Problem(
        m=draw(st.integers(1, 7 * unit)),
        n=draw(st.integers(1, 7 * unit)),
        k=draw(st.integers(1, 100)) + (fields.get("splitK", 1) - 1) * fields["l1K"],
        dtype=dtype,
        trans_a=draw(st.booleans()),
        trans_b=draw(st.booleans()),
        format_b=draw(st.sampled_from(["ND", "NZ"])),
    )
    if kernel == "padded":
        fields["padB"] = problem.format_b == "ND" and draw(st.booleans())
        fields["padA"] |= not fields["padB"]
    return OP.complete(fields, problem, TARGET), problem


def launch(problem, fields):
    return OP.launch(OP.complete(fields, problem, TARGET), problem, TARGET)


def timing(problem, quick=False, **fields):
    return simulator.simulate(launch(problem, fields), TARGET.chip, quick=quick)


def entries(problem, **fields):
    return list(log_for_execution(launch(problem, fields), TARGET.chip))


def staged(log, name, core=0):
    return [entry for entry in log if name in entry.instruction.stage and entry.core == core]


@pytest.mark.parametrize("kernel", KERNELS)
@settings(max_examples=25)
@given(data=st.data())
def test_legal_tilings_give_numpys_result(kernel, data):
    tiling, problem = data.draw(cases(kernel))
    assert not [violation for violation in OP.check(tiling, problem, TARGET) if violation.hard]
    assert verify(OP, tiling, problem, TARGET) < 0.01


@pytest.mark.parametrize(
    ("problem", "fields"),
    [
        pytest.param(Problem(m=2, n=3, k=65540), {}, id="a copy for each row"),
        pytest.param(
            Problem(m=2, n=65540, k=20, trans_b=True, format_b="NZ"), {}, id="a copy for each burst"
        ),
        pytest.param(Problem(m=1100, n=40, k=190, trans_b=True), {}, id="padding a tall, narrow operand"),
        pytest.param(Problem(m=40, n=40, k=3100, trans_b=True), {}, id="padding in several pieces a row"),
        pytest.param(
            Problem(m=300, n=300, k=4096), {"splitK": 16, "blockCount": 1}, id="a reduction fills UB"
        ),
        pytest.param(
            Problem(m=70, n=600, k=64, dtype="int8"), {"l1M": 64, "l1N": 512}, id="wide int8 blocks"
        ),
        pytest.param(Problem(m=32, n=64, k=60000, dtype="int8"), {}, id="int8 sums that overflow fp16"),
    ],
)
def test_rare_paths_give_numpys_result(problem, fields):
    assert verify(OP, OP.complete(fields, problem, TARGET), problem, TARGET) < 0.01


def test_an_empty_slice_gives_a_wrong_result():
    problem = Problem(m=32, n=32, k=256)
    tiling = replace(OP.default(problem, TARGET).tiling, splitK=2)
    assert [violation.rule for violation in OP.check(tiling, problem, TARGET)] == ["slices"]
    with pytest.raises((WrongResultError, simulator.errors.KernelError)):
        verify(OP, tiling, problem, TARGET)


@pytest.mark.parametrize(
    ("direction", "numbers"),
    [
        (0, [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11], [18, 16, 14, 12], [19, 17, 15, 13]]),
        (1, [[0, 1, 2, 19], [3, 4, 5, 18], [6, 7, 8, 17], [9, 10, 11, 16], [12, 13, 14, 15]]),
    ],
)
def test_the_swizzle_deals_blocks_in_bands(direction, numbers):
    log = entries(Problem(m=80, n=64, k=16), l1M=16, l1N=16, swizzleDirection=direction)
    writes = [(entry.core, entry.operands["dst"]) for entry in log if entry.instruction.name == "fixpipe"]
    assert [numbers[dst.row // 16][dst.col // 16] for _, dst in writes] == [core for core, _ in writes]
    assert len(writes) == 20


def test_shuffle_k_starts_each_core_at_its_own_tile():
    log = entries(Problem(m=512, n=256, k=768), policy="preload", shuffleK=True)
    tiles = [[load.operands["src"].col // 256 for load in staged(log, "load A", core)] for core in range(4)]
    assert tiles == [[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 1, 2]]


@pytest.mark.parametrize(("policy", "loads"), [("pingpong", 2), ("preload", 3)])
def test_only_preload_fetches_the_next_block_before_it_writes_this_one(policy, loads):
    log = entries(Problem(m=256, n=256, k=512), policy=policy, blockCount=1)
    first_write = [entry.instruction.name for entry in log].index("fixpipe")
    assert len(staged(log[:first_write], "load A")) == loads


@pytest.mark.parametrize(("policy", "halves"), [("pingpong", [0, 1, 0, 1, 0, 1]), ("preload", [0, 1, 0] * 2)])
def test_preload_starts_each_tile_in_the_first_half_of_l0(policy, halves):
    log = entries(Problem(m=128, n=256, k=384), policy=policy, l1K=192, l0K=64, padA=False)
    assert [entry.operands["src"].slot for entry in log if entry.instruction.name == "mmad"] == halves


def test_the_unit_flag_hides_the_write_out():
    problem = Problem(m=4096, n=4096, k=512)
    assert timing(problem, unitFlag=True).time_us < timing(problem, unitFlag=False).time_us


def test_split_k_puts_idle_cores_to_work():
    problem = Problem(m=128, n=256, k=32768)
    whole, split = timing(problem), timing(problem, splitK=16)
    assert (whole.working_cores, split.working_cores) == (1, 16)
    assert split.time_us < whole.time_us / 4


@pytest.mark.parametrize("fields", [{}, {"policy": "preload"}])
def test_a_quick_simulation_skips_blocks_and_keeps_the_time(fields):
    problem = Problem(m=32768, n=8192, k=2048)
    full, quick = timing(problem, **fields), timing(problem, quick=True, **fields)
    assert quick.instructions < full.instructions
    assert quick.time_us == pytest.approx(full.time_us, rel=0.02)


def test_every_product_is_issued_once():
    problem = Problem(m=300, n=500, k=1000, dtype="int8")
    padded = [ceil_div(size, unit) * unit for size, unit in ((300, 16), (500, 16), (1000, 32))]
    assert timing(problem).issued_macs == padded[0] * padded[1] * padded[2]
