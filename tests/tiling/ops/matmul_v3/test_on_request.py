from simulator.chips import get_chip
from tiling.problem import Problem, Target
from tiling.search import Settings, plan
from tiling.search.tuning import run_task
from tiling.workloads.workload import Shape, Workload

PROBLEM = Problem(m=64, n=256, k=7168, dtype="fp32", trans_b=True)


def tuned(cann, **fix):
    shape = Shape(problem=PROBLEM, op="MatMulV3", target=Target(get_chip("910B2"), cann))
    (task,) = plan(Workload([shape]), Settings(budget=12, fix=fix)).tasks
    return run_task(task)[0]


def test_other_variants_are_searched_only_on_request_and_only_where_the_release_has_them():
    assert {candidate.tiling["tilingEnable"] for candidate in tuned("9.1").candidates} in ({0}, {3}, {0, 3})
    requested = tuned("9.1", tilingEnable=4)
    assert {candidate.tiling["tilingEnable"] for candidate in requested.candidates} == {4}
    assert any(note.startswith("unvalidated") for note in requested.notes)
    assert "needs CANN 8.5 or later" in tuned("8.1", tilingEnable=4).reason
