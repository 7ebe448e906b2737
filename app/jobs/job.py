"""A job that has not ended."""

from collections.abc import Collection
from concurrent.futures import Future

from app.jobs.dispatch import Finished, already_known
from app.store import Store
from tiling.search import Plan, Task
from tiling.search.report import TuneReport


class ActiveJob:
    """All that it knows can be rebuilt from the database, so a kill loses only the tasks in flight."""

    def __init__(self, job_id: str, plan: Plan, store: Store) -> None:
        self.id, self.plan = job_id, plan
        self.finished = already_known(plan.tasks, store)
        self.unfinished = {task.key: task for task in plan.tasks if task.key not in self.finished}
        self.failures: list[str] = []
        #: When it was last given a worker, counted in tasks started.
        self.turn = 0
        self.wants_pointers = True
        #: Once every search has ended: the report, with its pointers to advice.
        self.advised: Future[TuneReport] | None = None

    def in_flight(self, running: Collection[str]) -> int:
        return sum(key in self.unfinished for key in running)

    def next_task(self, running: Collection[str]) -> Task | None:
        return next((task for key, task in self.unfinished.items() if key not in running), None)

    def take(self, ended: Finished) -> bool:
        """Note a task's end, if it is one of this job's."""
        if self.unfinished.pop(ended.task.key, None) is None:
            return False
        self.finished[ended.task.key] = ended.results
        if ended.failure:
            self.failures.append(ended.failure)
        return True

    def report(self) -> TuneReport:
        return self.plan.report(dict(self.finished))

    def error(self) -> str | None:
        """A job fails only if every one of its searches did."""
        return self.failures[0] if self.failures and len(self.failures) == len(self.plan.tasks) else None
