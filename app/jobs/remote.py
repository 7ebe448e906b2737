"""What a worker runs for one task. It is kept apart so that a worker imports no database code."""

from tiling.errors import RegistryError
from tiling.search import Task, run_task
from tiling.search.results import TuneResult


def search(task_json: str, key: str) -> list[TuneResult]:
    task = Task.model_validate_json(task_json)
    if task.key != key:
        raise RegistryError("the worker runs another version of Tilewright, or of this op type")
    return run_task(task)
