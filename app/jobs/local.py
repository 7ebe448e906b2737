"""Running one plan's tasks to their end, as `tune` does."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing

from app.jobs.dispatch import Dispatcher, Finished, already_known, failed, succeeded
from app.jobs.workers import ProcessWorkers, Workers
from app.store import Store
from tiling.search import Task, run_task
from tiling.search.results import TuneResult

#: A forked worker starts with the engine and Optuna loaded, which saves it a second or two.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def run_tasks(
    tasks: Sequence[Task], store: Store, *, workers: int = 1, scheduler: str | None = None
) -> Iterator[tuple[Task, list[TuneResult]]]:
    """Each task with its results: first those that the registry knows, then the rest, stored as they end."""
    known = already_known(tasks, store)
    yield from ((task, known[task.key]) for task in tasks if task.key in known)
    waiting = deque(task for task in tasks if task.key not in known)
    if scheduler and waiting:
        from app.jobs.cluster import DaskWorkers

        ended = _on_workers(waiting, store, DaskWorkers(scheduler))
    elif min(workers, len(waiting)) > 1:
        ended = _on_workers(waiting, store, ProcessWorkers(workers, _START_METHOD))
    else:
        ended = (_here(task, store) for task in waiting)
    yield from ((finished.task, finished.results) for finished in ended)


def _on_workers(waiting: deque[Task], store: Store, workers: Workers) -> Iterator[Finished]:
    dispatcher = Dispatcher(workers, store)
    with closing(workers):
        while waiting or dispatcher.running:
            for _ in range(min(len(waiting), workers.capacity() - len(dispatcher.running))):
                dispatcher.start(waiting.popleft())
            if finished := dispatcher.collect(timeout_s=1):
                yield finished


def _here(task: Task, store: Store) -> Finished:
    try:
        results = run_task(task)
    except Exception as error:
        return failed(task, f"{type(error).__name__}: {error}")
    return succeeded(task, results, store)
