import pytest

from simulator import get_chip
from tiling.deliver import plan_export
from tiling.errors import InputError
from tiling.search import Settings, Task, plan, run_task
from tiling.workloads.workload import Workload

NARROW = 3072, 49, 16384


def tasks(*shapes, **settings):
    return plan(Workload(list(shapes)), Settings(**settings)).tasks


def test_problems_under_one_bank_key_share_a_task_weighted_by_count(shape):
    shared, alone = tasks(
        shape(1, 512, 512, count=30),
        shape(8, 512, 512, dtype="bf16", count=10),
        shape(1, 512, 512, count=10),
        shape(16, 512, 512, count=7),
    )
    assert [(member.problem.m, member.weight) for member in shared.members] == [(8, 1), (1, 4)]
    assert [(member.problem.m, member.weight) for member in alone.members] == [(16, 1)]


def test_a_refused_problem_does_not_spoil_the_others_under_its_key(shape, tune):
    refused, fine = tune(shape(64, 1, 256, format_b="NZ"), shape(64, 2, 256, format_b="NZ"))
    assert refused.verdict == "unsupported"
    assert "NZ weights with N = 1" in refused.reason
    assert fine.default.time_us > 0


def test_the_key_follows_what_decides_the_result_and_nothing_else(shape):
    def key(*shapes, **settings):
        return tasks(*shapes, **settings)[0].key

    plain = key(shape(64, 64, 64))
    assert key(shape(64, 64, 64, name="q_proj", count=9, tokens=64, measured_us=5)) == plain
    slower = get_chip("910B3").with_constants({"launch_us": 9})
    others = [
        key(shape(64, 64, 64), seed=1),
        key(shape(64, 64, 64, cache="cold")),
        key(shape(64, 64, 64, chip=slower)),
    ]
    assert len({plain, *others}) == 4


def test_a_task_with_a_users_chip_survives_json(shape):
    chip = get_chip("910B3").with_constants({"launch_us": 90})
    [task] = tasks(shape(256, 256, 256, chip=chip), budget=10, fix={"baseK": 64}, ranges={"baseM": (32, 64)})
    copy = Task.model_validate_json(task.model_dump_json())
    assert copy.key == task.key
    assert run_task(copy) == run_task(task)
    assert run_task(copy)[0].default.time_us > 90


def test_a_report_on_some_tasks_keeps_the_order_and_names_of_the_workload(shape):
    shapes = [shape(64, 64, 64, name="a"), shape(96, 64, 64, name="b"), shape(64, 64, 64, name="c", count=3)]
    planned = plan(Workload(shapes), Settings(budget=5))
    report = planned.report({planned.tasks[0].key: run_task(planned.tasks[0])})
    assert [(result.name, result.count) for result in report.results] == [("a", 1), ("c", 3)]


def test_a_profile_settles_reach_and_can_cast_doubt(shape, tune):
    [plain] = tune(shape(*NARROW))
    assert (plain.verdict, plain.reach) == ("faster", "yes")

    def profiled(ran_as, factor):
        return tune(shape(*NARROW, ran_as=ran_as, measured_us=factor * plain.default.time_us))[0]

    close, far, other = profiled("MatMulV3", 1.2), profiled("MatMulV3", 1.5), profiled("MatMulV2", 1.5)
    assert (close.verdict, close.reach) == ("faster", "yes")
    assert (far.verdict, far.candidates) == ("uncertain", plain.candidates)
    assert "33% below the profile's measured" in far.reason
    assert other.reach == "no"
    assert plan_export([close]).banks
    assert not plan_export([far]).banks
    assert not plan_export([other]).banks


def test_doubt_about_one_problem_holds_back_the_record_that_it_shares(shape, tune):
    results = tune(shape(*NARROW), shape(*NARROW, dtype="bf16", ran_as="MatMulV3", measured_us=9000))
    assert [result.verdict for result in results] == ["uncertain", "uncertain"]
    assert "would also run for 3072x49x16384 bf16" in results[0].reason


def test_a_record_of_the_installed_bank_is_the_baseline_and_is_left_alone(shape, tune):
    [tuned] = tune(shape(*NARROW))
    [bank] = plan_export([tuned]).banks
    [result] = tune(shape(*NARROW), baseline=bank)
    assert result.verdict == "keep_default"
    assert result.default == result.best == tuned.best


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"fix": {"basem": 64}}, "did you mean baseM"),
        ({"fix": {"baseM": "wide"}}, "baseM should be a valid integer"),
        ({"ranges": {"tile": (1, 2)}}, "whole-number field of MatMulV3"),
    ],
)
def test_limits_on_unknown_fields_are_refused_before_any_search(shape, limits, message):
    with pytest.raises(InputError, match=message):
        tasks(shape(64, 64, 64), **limits)


def test_rows_that_differ_only_in_their_tiling_give_one_result(shape, tune):
    rows = [shape(64, 64, 64, tiling={"baseM": side}) for side in (16, 32, 64)]
    assert [result.count for result in tune(*rows)] == [1]
    assert [result.name for result in tune(*rows, shape(64, 64, 64, name="default"))] == ["default"]


def test_a_limit_applies_only_to_the_op_types_that_have_its_field(shape):
    mixed = shape(64, 64, 64), shape(64, 64, 64, op="CatlassMatmul")
    free, held = (
        tasks(*mixed),
        tasks(*mixed, fix={"baseM": 32}, ranges={"baseK": (16, 32)}, experimental=True),
    )
    assert [first.key == second.key for first, second in zip(free, held, strict=True)] == [False, True]


def test_an_unfinished_report_says_what_it_lacks(shape):
    planned = plan(Workload([shape(64, 64, 64, name="q"), shape(96, 64, 64, name="up")]), Settings(budget=2))
    report = planned.report({planned.tasks[0].key: run_task(planned.tasks[0])})
    assert [item.name for item in report.missing] == ["up"]
    assert "partial" in report.notes[0] and "up 96x64x64" in report.notes[0]
