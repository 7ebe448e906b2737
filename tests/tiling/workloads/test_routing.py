import csv
import io

from simulator.chips import get_chip
from tiling.problem import Problem, Target
from tiling.workloads import WorkloadOptions, read_upload
from tiling.workloads.routing import route
from tiling.workloads.scope import elsewhere_note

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


def test_a_kernel_that_users_launch_is_reached_unless_a_profile_shows_another():
    assert answer(PREFILL, B3, "CatlassMatmul") == ("yes", "rule")
    assert answer(PREFILL, B3, "CatlassMatmul", "MatMulV3") == ("no", "device")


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


def with_the_op_hidden(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, [name for name in rows[0] if name != "op"], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    workload = read_upload(text.getvalue().encode(), WorkloadOptions(op="auto"))
    assert not workload.skipped
    return [shape.op for shape in workload.shapes]


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_calls_inside_models_go_to_the_op_that_ran(reference_data):
    rows = rows_of(reference_data / "more-measurements" / "in_model.csv")
    ran = ["MatMulV2" if row["op"] == "MatMul" else row["op"] for row in rows]
    wrong = [row for row, op, routed in zip(rows, ran, with_the_op_hidden(rows), strict=True) if op != routed]
    assert len(wrong) <= 0.05 * len(rows)
    # A model asks for TransposeBatchMatMul by name: no size tells it from any other batched call.
    assert not [row for row in wrong if int(row["m"]) <= 256 and row["op"] != "TransposeBatchMatMul"]


def test_shapes_go_to_matmul_v3_where_its_record_took_effect(reference_data):
    rows = rows_of(reference_data / "measurements" / "routing.csv")
    ran = ["MatMulV3" if row["bank_took_effect"] == "1" else "MatMulV2" for row in rows]
    assert sum(map(str.__eq__, ran, with_the_op_hidden(rows))) >= 0.95 * len(rows)


def test_only_a_call_near_a_bound_is_searched_for_both_ops(read):
    workload = read("96x1280x8192 NT\n1024x1280x8192 NT\n4096x1280x8192 NT", op="auto")
    assert [shape.op for shape in workload.shapes] == ["MatMulV2", "MatMulV2", "MatMulV3"]
    both = workload.with_rivals()
    assert [(shape.op, shape.route.reach, shape.alternatives) for shape in both.shapes[1:3]] == [
        ("MatMulV2", "yes", 1),
        ("MatMulV3", "unknown", 1),
    ]
    assert (len(both.shapes), len(both.calls)) == (4, 3)
    assert len(read("1024x1280x8192 NT").with_rivals().shapes) == 1


def test_a_changed_problem_is_routed_anew_unless_an_op_was_named(read):
    for op, then in (("auto", "MatMulV2"), ("MatMulV3", "MatMulV3")):
        (shape,) = read("2048x4352x1152 NT", op=op).shapes
        assert (shape.op, shape.with_problem(shape.problem.changed(format_b="NZ")).op) == ("MatMulV3", then)


def test_one_note_gives_the_share_of_the_time_that_other_ops_run(read):
    text = "m,n,k,count\n96,1280,8192,3\n4096,1280,8192,1"
    (note,) = elsewhere_note(zip(read(text).shapes, (10, 70), strict=True), [])
    assert "30% of the simulated matmul time (MatMulV2)" in note
    assert "--op auto" in note
    assert not elsewhere_note(zip(read(text, op="auto").shapes, (10, 70), strict=True), [])
