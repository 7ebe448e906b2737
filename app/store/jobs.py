"""The record of jobs. Their finished shapes are in the searches table, not here."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from app.store.database import StoreError, describe, insert_new
from app.store.tables import jobs
from tiling.search.report import TuneReport

JobKind = Literal["tune", "optimize"]
Status = Literal["queued", "running", "done", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
RESUMABLE: tuple[Status, ...] = ("failed", "cancelled")

_SERVICE_LOCK = 0x73657276


class Progress(BaseModel):
    """Counted in searches. Problems that share a bank key take one search together."""

    done: int
    total: int


class JobSummary(BaseModel):
    id: str
    name: str
    kind: JobKind
    chip: str | None = Field(description="Of its shapes. Null if none has one, as in a level-0 profile.")
    model: str | None = Field(description="Its models and their degrees, if the workload is a config.")
    status: Status
    progress: Progress
    error: str | None = Field(description="Why the job failed.")
    created_at: datetime
    finished_at: datetime | None


_SUMMARIES = sa.select(
    *jobs.c["id", "name", "kind", "chip", "model", "status", "done", "total", "error"],
    *jobs.c["created_at", "finished_at"],
)


@contextmanager
def sole_service(engine: sa.Engine) -> Iterator[None]:
    """Refuse a second service on a database, since each would run the other's jobs. A kill frees the lock."""
    taken = StoreError(
        f"another `tilewright serve` is using the database {describe(engine)}: "
        "stop it, or name another database with --db"
    )
    with ExitStack() as held:
        if engine.name == "postgresql":
            connection = held.enter_context(engine.connect().execution_options(isolation_level="AUTOCOMMIT"))
            held.callback(connection.invalidate)  # Back in the pool, it would keep the lock.
            if not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_SERVICE_LOCK))):
                raise taken
        elif (file := engine.url.database) and file != ":memory:":
            try:
                held.enter_context(FileLock(f"{Path(file).resolve()}.serve-lock", timeout=0))
            except Timeout:
                raise taken from None
        yield


class JobRecords:
    def __init__(self, engine: sa.Engine, on_change: Callable[[str], None] = lambda _: None) -> None:
        """`on_change` gets a job's id once its new status or progress is stored."""
        self._engine, self._on_change = engine, on_change

    def add(
        self, name: str, work: str, total: int, digest: str, idempotency_key: str | None, **labels: str | None
    ) -> str | None:
        """The new job's id, or None if the key is taken. `labels` are its kind, chip and model."""
        job_id = secrets.token_hex(8)
        row = {"id": job_id, "name": name, "status": "queued", "done": 0, "total": total, "work": work}
        row |= {"request_digest": digest, "idempotency_key": idempotency_key, "created_at": datetime.now(UTC)}
        with self._engine.begin() as connection:
            return job_id if insert_new(connection, jobs, [row | labels]) else None

    def with_key(self, idempotency_key: str) -> tuple[str, str] | None:
        """The id and the request's digest of the job that was sent with this key."""
        query = sa.select(jobs.c.id, jobs.c.request_digest).where(jobs.c.idempotency_key == idempotency_key)
        return next(((row.id, row.request_digest) for row in self._rows(query)), None)

    def get(self, job_id: str) -> JobSummary | None:
        return next(map(_summary, self._rows(_SUMMARIES.where(jobs.c.id == job_id))), None)

    def page(self, status: Status | None, limit: int, offset: int = 0) -> tuple[list[JobSummary], int]:
        """Some jobs, newest first, and how many there are."""
        wanted = [jobs.c.status == status] if status else []
        query = _SUMMARIES.where(*wanted).order_by(jobs.c.created_at.desc()).limit(limit).offset(offset)
        [(total,)] = self._rows(sa.select(sa.func.count()).select_from(jobs).where(*wanted))
        return [_summary(row) for row in self._rows(query)], total

    def unfinished(self) -> list[tuple[str, str]]:
        """The id and the work of each job that has not ended, oldest first."""
        query = sa.select(jobs.c.id, jobs.c.work).where(jobs.c.status.in_(UNFINISHED))
        return [(row.id, row.work) for row in self._rows(query.order_by(jobs.c.created_at))]

    def work(self, job_id: str) -> str:
        """What a job that exists was asked to do."""
        [(work,)] = self._rows(sa.select(jobs.c.work).where(jobs.c.id == job_id))
        return str(work)

    def report(self, job_id: str) -> TuneReport | None:
        """The results of a job that has ended."""
        rows = self._rows(sa.select(jobs.c.report).where(jobs.c.id == job_id))
        return next((TuneReport.model_validate_json(row.report) for row in rows if row.report), None)

    def advance(self, job_id: str, done: int) -> None:
        self._change(job_id, status="running", done=done)

    def replan(self, job_id: str, work: str, done: int, total: int) -> None:
        """Keep what a job has found out about its own searches."""
        self._change(job_id, work=work, done=done, total=total)

    def end(
        self, job_id: str, status: Status, report: TuneReport, done: int, error: str | None = None
    ) -> None:
        ending = {"report": report.model_dump_json(), "error": error, "finished_at": datetime.now(UTC)}
        self._change(job_id, UNFINISHED, status=status, done=done, **ending)

    def reopen(self, job_id: str, done: int) -> None:
        ending = {"report": None, "error": None, "finished_at": None}
        self._change(job_id, RESUMABLE, status="queued", done=done, **ending)

    def _change(self, job_id: str, while_in: tuple[Status, ...] = UNFINISHED, **values: Any) -> None:
        with self._engine.begin() as connection:
            chosen = jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(while_in))
            connection.execute(chosen.values(values))
        self._on_change(job_id)

    def _rows(self, query: Any) -> list[Any]:
        with self._engine.connect() as connection:
            return list(connection.execute(query))


def _summary(row: Any) -> JobSummary:
    return JobSummary(**row._asdict(), progress=Progress(done=row.done, total=row.total))
