import pytest

from simulator import get_chip
from tiling.problem import Problem, Target
from tiling.search import Settings, plan, run_task
from tiling.workloads.workload import Shape, Workload


@pytest.fixture
def shape():
    def make(m, n, k, *, chip="910B3", cache="warm", cann="9.1", **others):
        sizes = {name: others.pop(name) for name in list(others) if name in Problem.model_fields}
        chip = get_chip(chip) if isinstance(chip, str) else chip
        return Shape(Problem(m=m, n=n, k=k, **sizes), Target(chip, cann, cache), **others)

    return make


@pytest.fixture
def tune():
    def run(*shapes, baseline=None, **settings):
        planned = plan(Workload(list(shapes)), Settings(**{"budget": 40} | settings), baseline)
        return planned.report({task.key: run_task(task) for task in planned.tasks}).results

    return run
