"""The first part of `optimize` jobs, which decides what they search."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from app.jobs.dispatch import ATTEMPTS
from app.jobs.work import Work
from app.jobs.workers import WorkerLostError, Workers
from simulator import Chip
from tiling.optimize.survey import Survey, survey

_MOST_AT_ONCE = 2


@dataclass
class _Waiting:
    work: Work
    call: Future[Survey] | None = None
    attempts: int = 0


class Surveys:
    """They run on the searches' workers, since one may take longer than a request may wait."""

    def __init__(self, workers: Workers, chip: Callable[[str], Chip], wake: Callable[[], None]) -> None:
        self._workers, self._chip, self._wake = workers, chip, wake
        self._waiting: dict[str, _Waiting] = {}

    def __contains__(self, job_id: str) -> bool:
        return job_id in self._waiting

    def add(self, job_id: str, work: Work) -> None:
        self._waiting[job_id] = _Waiting(work)

    def drop(self, job_id: str) -> None:
        if (waiting := self._waiting.pop(job_id, None)) and waiting.call and not waiting.call.done():
            self._workers.abort(waiting.call)

    def start(self) -> list[str]:
        """Start as many as there is room for, oldest first, and give their jobs' ids."""
        room = _MOST_AT_ONCE - sum(waiting.call is not None for waiting in self._waiting.values())
        chosen = [job_id for job_id, waiting in self._waiting.items() if waiting.call is None][:room]
        for waiting in map(self._waiting.__getitem__, chosen):
            work, workload = waiting.work, waiting.work.workload(self._chip)
            waiting.call = self._workers.submit(
                survey, workload, work.settings.margin, work.without, work.installed(workload)
            )
            waiting.attempts += 1
            waiting.call.add_done_callback(lambda _: self._wake())
        return chosen

    def ended(self) -> dict[str, Work | str]:
        """By job: its work with the survey, or why that failed. Each stays here until it is dropped."""
        ended: dict[str, Work | str] = {}
        for job_id, waiting in self._waiting.items():
            if not (waiting.call and waiting.call.done()):
                continue
            error = waiting.call.exception()
            if error is None:
                ended[job_id] = waiting.work.surveyed(waiting.call.result())
            elif isinstance(error, WorkerLostError) and waiting.attempts < ATTEMPTS:
                waiting.call = None
            else:
                ended[job_id] = f"timing its calls failed: {error}"
        return ended
