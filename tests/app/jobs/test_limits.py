import gc
import operator
import time
from contextlib import ExitStack

import pytest
from sqlalchemy.exc import OperationalError

from app.jobs import collector, helpers, runner
from app.jobs.pointers import Pointers
from app.jobs.work import Work
from app.jobs.workers import BusyError, ProcessWorkers
from app.store import StoreError, open_store
from app.store.jobs import sole_service
from simulator import get_chip
from simulator.errors import LimitError
from tests.app.serving import wait_for
from tiling.problem import Problem, Target
from tiling.search import Settings
from tiling.workloads.workload import Shape, Workload


def work(*sizes):
    shapes = [Shape(Problem(m=m, n=256, k=256), Target(get_chip("910B3"))) for m in sizes]
    return Work.of(Workload(shapes), Settings(), None)


def test_the_queue_is_bounded_in_jobs_and_in_searches(database, monkeypatch):
    monkeypatch.setattr(runner, "MAX_JOBS", 2)
    monkeypatch.setattr(runner, "MAX_WAITING_SEARCHES", 3)
    with open_store(database) as store:
        queue = runner.Runner(store, ProcessWorkers(1), Pointers(operator.call))
        first = queue.submit("first", work(16, 32), "", None)
        with pytest.raises(BusyError, match="3 searches"):
            queue.submit("too long", work(48, 64), "", None)
        queue.submit("second", work(48), "", None)
        with pytest.raises(BusyError, match="2 jobs"):
            queue.submit("one too many", work(48), "", None)
        queue.cancel(first)
        assert queue.submit("room again", work(64), "", None)


def test_two_requests_that_race_for_one_key_make_one_job(database):
    with open_store(database) as store:
        queue = runner.Runner(store, ProcessWorkers(1), Pointers(operator.call))
        assert queue.submit("", work(16), "digest", "key")
        assert queue.submit("", work(16), "digest", "key") is None
        assert queue.records.page(None, 10)[1] == 1


def test_a_job_that_cannot_resume_fails_and_the_service_starts(database):
    with open_store(database) as store:
        queue = runner.Runner(store, ProcessWorkers(1), Pointers(operator.call))
        stored = work(16).model_dump_json().replace("910B3", "910Z")
        job_id = queue.records.add("", stored, 1, "", None)
        queue.start(lambda _: True)
        queue.stop()
        assert "910Z" in queue.records.get(job_id).error


def test_a_job_outlasts_an_outage_of_the_database(database, monkeypatch, caplog):
    with open_store(database) as store:
        queue = runner.Runner(store, ProcessWorkers(1), Pointers(operator.call))
        job_id, end, outages = queue.submit("", work(), "", None), queue.records.end, [1, 2]

        def unreliable(*arguments):
            if outages:
                raise OperationalError("UPDATE", None, OSError(f"connection lost\nattempt {outages.pop()}"))
            end(*arguments)

        monkeypatch.setattr(queue.records, "end", unreliable)
        queue.start(lambda _: True)
        wait_for(lambda: queue.records.get(job_id).status == "done")
        queue.stop()
    [logged] = [record for record in caplog.records if record.levelname == "ERROR"]
    assert logged.getMessage().endswith("connection lost")


def test_work_past_the_time_limit_is_stopped():
    workers = ProcessWorkers(1, time_limit_s=0.1)
    with pytest.raises(LimitError, match=r"0\.1 s"):
        workers.submit(time.sleep, 60).result()
    assert workers.submit(abs, -1, timed=False).result() == 1
    workers.close()


def test_requests_past_the_waiting_limit_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(helpers, "MAX_WAITING", -helpers.MAX_RUNNING)
    with pytest.raises(BusyError):
        helpers.Helpers().run(abs, -1)


def test_a_quick_request_passes_long_ones_that_fill_their_lane():
    pool = helpers.Helpers()
    for _ in range(helpers.MAX_RUNNING):
        pool._long.running.acquire()
    assert pool.run(abs, -1, simulates=False, quick=True) == 1
    pool.stop()


def test_a_second_service_on_one_database_is_refused_until_the_first_ends(database):
    with open_store(database) as first, open_store(database) as second:
        with sole_service(first.engine), pytest.raises(StoreError, match="another `tilewright serve`"):
            ExitStack().enter_context(sole_service(second.engine))
        with sole_service(second.engine):
            second.ping()


def test_a_cancelled_job_resumes_and_tells_its_watchers(database):
    with open_store(database) as store:
        changes = []
        queue = runner.Runner(store, ProcessWorkers(1), Pointers(operator.call), changes.append)
        job_id = queue.submit("", work(16, 32), "", None)
        queue.cancel(job_id)
        queue.resume(job_id)
        assert (queue.records.get(job_id).status, queue.records.get(job_id).finished_at) == ("queued", None)
        assert [unfinished for unfinished, _ in queue.records.unfinished()] == [job_id]
        queue.resume(job_id)
        assert changes == [job_id, job_id]


def test_a_large_plan_is_hidden_from_the_collector_only_while_it_lasts(database, monkeypatch):
    monkeypatch.setattr(collector, "_MANY_SHAPES", 2)
    with open_store(database) as store:
        queue = runner.Runner(store, ProcessWorkers(1), Pointers(operator.call))
        job_id = queue.submit("large", work(16, 32), "", None)
        assert gc.isenabled()
        assert gc.get_freeze_count() > 0
        queue.cancel(job_id)
        assert gc.get_freeze_count() == 0
