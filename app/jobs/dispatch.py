"""Handing tasks to workers, trying again after a crash, and storing what comes back."""

import queue
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass

from app.jobs import remote
from app.jobs.workers import WorkerLostError, Workers
from app.store import Store
from tiling.search import Task
from tiling.search.results import TuneResult

ATTEMPTS = 3


@dataclass(frozen=True)
class Finished:
    """A task that ended. One with a `failure` is not stored, so a later run tries it afresh."""

    task: Task
    results: list[TuneResult]
    failure: str | None = None


@dataclass(frozen=True)
class _Attempt:
    task: Task
    number: int
    call: Future[list[TuneResult]]


class Dispatcher:
    """Belongs to one thread, apart from `wake`."""

    def __init__(self, workers: Workers, store: Store) -> None:
        self._workers = workers
        self._store = store
        self._attempts: dict[str, _Attempt] = {}
        self._ended: queue.SimpleQueue[_Attempt | None] = queue.SimpleQueue()

    @property
    def running(self) -> Collection[str]:
        """The keys of the tasks in flight."""
        return self._attempts.keys()

    def start(self, task: Task, number: int = 1) -> None:
        call = self._workers.submit(remote.search, task.model_dump_json(), task.key)
        self._attempts[task.key] = attempt = _Attempt(task, number, call)
        call.add_done_callback(lambda _: self._ended.put(attempt))

    def abandon(self, key: str) -> None:
        self._workers.abort(self._attempts.pop(key).call)

    def wake(self) -> None:
        self._ended.put(None)

    def collect(self, timeout_s: float) -> Finished | None:
        """The next task to end, already stored. None if woken, out of time or trying one again."""
        try:
            attempt = self._ended.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if attempt is None or self._attempts.get(attempt.task.key) is not attempt:
            return None
        task, error = attempt.task, attempt.call.exception()
        del self._attempts[task.key]
        if error is None:
            return succeeded(task, attempt.call.result(), self._store)
        if not isinstance(error, WorkerLostError):
            return failed(task, str(error))
        if attempt.number == ATTEMPTS:
            return failed(task, f"{error}, {ATTEMPTS} times")
        self.start(task, attempt.number + 1)
        return None


def succeeded(task: Task, results: list[TuneResult], store: Store) -> Finished:
    store.add_search(task, results)
    return Finished(task, results)


def failed(task: Task, cause: str) -> Finished:
    failure = f"the search failed: {cause}"
    return Finished(task, task.failed(failure), failure)


def already_known(tasks: Collection[Task], store: Store) -> dict[str, list[TuneResult]]:
    """The results of the tasks that the registry holds, by key."""
    return store.searches(task.key for task in tasks)
