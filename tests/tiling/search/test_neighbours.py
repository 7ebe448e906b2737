"""Sharing work between the token counts of a layer."""

from tiling.search import Settings, Task, plan, run_task
from tiling.workloads.workload import Workload

ROWS = (144, 128, 160, 176)


def layer(shape, n=640):
    return [shape(m, n, 1024, trans_b=True) for m in ROWS]


def planned(shapes, **settings):
    return plan(Workload(shapes), Settings(**settings))


def test_each_layer_is_one_task_whatever_the_order_of_its_rows(shape):
    shapes = [*layer(shape), *layer(shape, n=320), shape(64, 64, 64)]
    tasks = planned(shapes, share_work=True).tasks
    assert sorted(len(task.parts()) for task in tasks) == [1, 4, 4]
    assert {task.key for task in tasks} == {task.key for task in planned(shapes[::-1], share_work=True).tasks}
    assert all(Task.model_validate_json(task.model_dump_json()).key == task.key for task in tasks)


def test_a_shape_with_no_neighbour_keeps_its_stored_search(shape):
    alone = [shape(64, 64, 64)]
    assert planned(alone, share_work=True).tasks[0].key == planned(alone).tasks[0].key


def test_shared_searches_try_far_fewer_tilings_and_lose_little(shape, tune):
    apart, shared = (tune(*layer(shape), budget=600, share_work=share) for share in (False, True))
    assert [result.problem.m for result in shared] == list(ROWS)
    assert sum(r.tilings_tried for r in shared) < 0.6 * sum(r.tilings_tried for r in apart)
    assert sum(r.best.time_us for r in shared) < 1.01 * sum(r.best.time_us for r in apart)


def test_a_part_that_fails_spares_the_others(shape):
    shapes = [shape(m, 256, 512) for m in (64, 128)]
    [task] = planned(shapes, share_work=True, budget=20, ranges={"singleCoreM": (100, 128)}).tasks
    assert [result.verdict == "unsupported" for result in run_task(task)] == [True, False]
