"""The service's queue: one thread that shares the workers among the jobs."""

import logging
import threading
from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from app.exchange.reviewing import remember_calls, remember_task, review_report
from app.jobs.collector import collect_again, uncollected
from app.jobs.dispatch import Dispatcher, Finished
from app.jobs.job import ActiveJob
from app.jobs.pointers import Pointers
from app.jobs.surveys import Surveys
from app.jobs.work import Work
from app.jobs.workers import BusyError, Workers
from app.store import Store
from app.store.jobs import RESUMABLE, JobRecords, Status
from simulator.errors import TilewrightError
from tiling.deliver.gate import Gate
from tiling.errors import InputError
from tiling.optimize import Optimization, OptimizeReport
from tiling.search.report import TuneReport
from tiling.workloads.workload import WARNING, Workload

MAX_JOBS = 100
MAX_WAITING_SEARCHES = 200_000

_PAUSE_SECONDS = 1.0
_NOT_SURVEYED = f"{WARNING}this report is partial: the job has not timed its calls yet."

log = logging.getLogger("tilewright")


class Runner:
    def __init__(
        self,
        store: Store,
        workers: Workers,
        pointers: Pointers,
        on_change: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.records = JobRecords(store.engine, on_change)
        self._store, self._workers, self._pointers = store, workers, pointers
        self._dispatcher = Dispatcher(workers, store)
        self._surveys = Surveys(workers, store.chip, self._dispatcher.wake)
        self._jobs: dict[str, ActiveJob] = {}
        self._lock = threading.RLock()
        self._turn = 0
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, ready: Callable[[float], bool]) -> None:
        """Take up the jobs that a previous run left. Searches begin once `ready(timeout)` is true."""
        for job_id, stored in self.records.unfinished():
            try:
                work = Work.model_validate_json(stored)
                plan = work.plan(self._store.chip)
            except (TilewrightError, ValueError) as error:
                self.records.end(job_id, "failed", TuneReport(results=[]), 0, f"it cannot resume: {error}")
            else:
                log.info("Resuming job %s", job_id)
                self._admit(ActiveJob(job_id, plan, self._store), work)
        self._thread = threading.Thread(target=self._run, args=(ready,), name="jobs", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Unfinished jobs stay so in the database, for the next start."""
        self._stopping.set()
        self._dispatcher.wake()
        if self._thread:
            self._thread.join()
        self._workers.close()

    def check_room(self, searches: int = 0) -> None:
        jobs = list(self._jobs.values())
        if len(jobs) >= MAX_JOBS:
            raise BusyError(f"the queue is at its limit of {MAX_JOBS} jobs; try again later")
        if sum(len(job.unfinished) for job in jobs) + searches > MAX_WAITING_SEARCHES:
            raise BusyError(f"the queue would pass its limit of {MAX_WAITING_SEARCHES:,} searches")

    def submit(
        self, name: str, work: Work, digest: str, idempotency_key: str | None, **labels: str | None
    ) -> str | None:
        """The new job's id, or None if another request has just taken the key."""
        with uncollected(len(work.shapes)):
            job = ActiveJob("", work.plan(self._store.chip), self._store)
        stored = work.model_dump_json()
        with self._lock:
            self.check_room(len(job.unfinished))
            job_id = self.records.add(
                name, stored, len(job.plan.tasks), digest, idempotency_key, kind=work.kind, **labels
            )
            if job_id:
                job.id = job_id
                self._admit(job, work)
        self._dispatcher.wake()
        return job_id

    def cancel(self, job_id: str) -> None:
        """Finished shapes stay. A job that has ended is left as it is."""
        with self._lock:
            if job := self._jobs.get(job_id):
                self._end(job, "cancelled", job.report())
        self._dispatcher.wake()

    def resume(self, job_id: str) -> None:
        """Queue what a cancelled or failed job has left. Any other job is left as it is."""
        work = self.work(job_id)
        plan = work.plan(self._store.chip)
        with self._lock:
            if (stored := self.records.get(job_id)) and stored.status in RESUMABLE:
                job = ActiveJob(job_id, plan, self._store)
                self.check_room(len(job.unfinished))
                self.records.reopen(job_id, len(job.finished))
                self._admit(job, work)
        self._dispatcher.wake()

    def work(self, job_id: str) -> Work:
        return Work.model_validate_json(self.records.work(job_id))

    def report(self, job_id: str, gate: Gate | None = None) -> TuneReport:
        """The results so far. For an `optimize` job they are of the calls as its actions leave them."""
        if (stored := self.records.get(job_id)) and stored.kind == "optimize":
            return self.optimized(job_id, gate)[1].tuned()
        return self._searched(job_id, gate)

    def optimized(self, job_id: str, gate: Gate | None = None) -> tuple[Optimization | None, OptimizeReport]:
        """The report of an `optimize` job so far. The optimization is None until its survey has ended."""
        # A job's searches are planned before its survey is stored, so they are read after it.
        work = self.work(job_id)
        if optimization := work.optimization(self._store.chip):
            return optimization, optimization.report(self._searched(job_id, gate))
        return None, OptimizeReport(partial=True, skipped=work.skipped, notes=[_NOT_SURVEYED, *work.notes])

    def _admit(self, job: ActiveJob, work: Work) -> None:
        self._jobs[job.id] = job
        if work.needs_survey:
            self._surveys.add(job.id, work)
        elif work.survey:
            # Its own report holds the advice.
            job.wants_pointers = False

    def _searched(self, job_id: str, gate: Gate | None) -> TuneReport:
        """It passes the gate each time, since a device may have spoken after the job ended."""
        job = self._jobs.get(job_id)
        report = job.report() if job else self.records.report(job_id) or TuneReport(results=[])
        return review_report(self._store, report, gate)

    def _run(self, ready: Callable[[float], bool]) -> None:
        logged = None
        while not self._stopping.is_set():
            try:
                if ready(_PAUSE_SECONDS):
                    self._step()
                logged = None
            except Exception as error:
                # The database or the cluster may come back, and a task that was not stored is run again.
                outage = isinstance(error, OperationalError | TilewrightError)
                if (cause := str(error).partition("\n")[0]) != logged:
                    log.error("Jobs are waiting: %s", cause, exc_info=not outage)
                logged = cause
                self._stopping.wait(_PAUSE_SECONDS)

    def _step(self) -> None:
        capacity = self._workers.capacity() if self._jobs else 0
        with self._lock:
            self._attend_to_surveys()
            for job in list(self._jobs.values()):
                if not job.unfinished and job.id not in self._surveys:
                    self._conclude(job)
            for key in list(self._dispatcher.running):
                if not any(key in job.unfinished for job in self._jobs.values()):
                    self._dispatcher.abandon(key)
            while self._start_one(capacity):
                pass
        if ended := self._dispatcher.collect(_PAUSE_SECONDS):
            self._deliver(ended)

    def _attend_to_surveys(self) -> None:
        for job_id, work in self._surveys.ended().items():
            if isinstance(work, str):
                self._end(self._jobs[job_id], "failed", TuneReport(results=[]), work)
                continue
            try:
                job = ActiveJob(job_id, work.plan(self._store.chip), self._store)
            except InputError as error:
                self._end(self._jobs[job_id], "failed", TuneReport(results=[]), str(error))
                continue
            self._admit(job, work)
            self.records.replan(job_id, work.model_dump_json(), len(job.finished), len(job.plan.tasks))
            self._surveys.drop(job_id)
        for job_id in self._surveys.start():
            self.records.advance(job_id, 0)

    def _start_one(self, capacity: int) -> bool:
        """Give a worker to the job that has fewest, and among those to the one that has waited longest."""
        running = self._dispatcher.running
        for job in sorted(self._jobs.values(), key=lambda job: (job.in_flight(running), job.turn)):
            # One worker beyond the rest is kept for a job that has none, so it waits for no long search.
            room = capacity + (job.in_flight(running) == 0)
            if len(running) < room and (task := job.next_task(running)):
                if job.turn == 0:
                    self.records.advance(job.id, len(job.finished))
                self._turn = job.turn = self._turn + 1
                self._dispatcher.start(task)
                return True
        return False

    def _deliver(self, ended: Finished) -> None:
        if ended.failure:
            log.warning("%s: %s", ended.task.members[0].problem, ended.failure)
        with self._lock:
            for job in [job for job in self._jobs.values() if job.take(ended)]:
                remember_task(self._store, job.plan, ended.task, ended.results)
                self.records.advance(job.id, len(job.finished))

    def _conclude(self, job: ActiveJob) -> None:
        """End a job that has no search left, once its advice is in. Other jobs go on meanwhile."""
        if not job.wants_pointers:
            self._end(job, "failed" if job.error() else "done", job.report())
        elif job.advised is None:
            workload = Workload([shape for shape, _, _ in job.plan.places])
            job.advised = self._pointers.add_to(job.report(), workload)
            job.advised.add_done_callback(lambda _: self._dispatcher.wake())
        elif job.advised.done():
            self._end(job, "failed" if job.error() else "done", job.advised.result())

    def _end(self, job: ActiveJob, status: Status, report: TuneReport, error: str | None = None) -> None:
        remember_calls(self._store, report.results)
        self.records.end(job.id, status, report, len(job.finished), error or job.error())
        self._surveys.drop(job.id)
        del self._jobs[job.id]
        if not self._jobs:
            collect_again()
        log.info("Job %s %s: %d of %d searches", job.id, status, len(job.finished), len(job.plan.tasks))
