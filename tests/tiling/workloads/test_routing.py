from simulator.chips import get_chip
from tiling.problem import Problem, Target
from tiling.workloads.routing import route

B3 = Target(get_chip("910B3"))
DECODE = Problem(m=96, n=1280, k=8192, dtype="bf16", trans_b=True)
PREFILL = DECODE.changed(m=4096)


def answer(*arguments):
    found = route(*arguments)
    return found.reach, found.basis


def test_a_device_outranks_a_rule_and_a_rule_the_pattern():
    wide, master = Problem(m=192, n=12288, k=12288, trans_b=True), Target(B3.chip, "9.2")
    assert answer(wide, B3, "MatMulV3") == ("no", "pattern")
    assert answer(wide, master, "MatMulV3") == ("yes", "rule")
    assert answer(wide, master, "MatMulV3", "MatMulV2") == ("no", "device")
    assert answer(DECODE, B3, "MatMulV3", "matmulv3") == ("yes", "device")


def test_a_kernel_that_users_launch_has_no_route():
    assert answer(PREFILL, B3, "CatlassMatmul") == ("unknown", "none")


def test_converted_operands_reach_no_record_of_the_op_that_runs():
    found = route(Problem(m=4096, n=512, k=100), B3, "auto")
    assert (found.op, found.reach, found.basis) == ("MatMulV3", "no", "rule")
    assert "converts both operands to NZ" in found.reason


def test_near_a_bound_the_less_likely_op_is_not_ruled_out():
    assert [route(PREFILL.changed(m=m), B3, "MatMulV3").reach for m in (512, 1024, 1088, 2048)] == [
        "no",
        "unknown",
        "yes",
        "yes",
    ]
