"""What an event stream costs while its job does not change."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

from app.api.routes import jobs
from app.api.service import JobWatchers


def test_an_idle_stream_reads_nothing_until_its_own_job_changes(monkeypatch):
    monkeypatch.setattr(jobs, "_LEAST_SECONDS_BETWEEN_EVENTS", 0)
    monkeypatch.setattr(jobs, "_HEARTBEAT_SECONDS", 0.01)
    running, done = (Mock(id="a", status=word, model_dump_json=word.__str__) for word in ("running", "done"))
    read = Mock(return_value=running)
    monkeypatch.setattr(jobs, "summary", read)
    service = SimpleNamespace(watchers=JobWatchers(), closing=False)

    async def watch():
        events = jobs.watch_job(service, "a").body_iterator
        assert [await anext(events) for _ in range(2)] == ["data: running\n\n", ": still here\n\n"]
        read.reset_mock()
        service.watchers.wake("another")
        assert {await anext(events) for _ in range(5)} == {": still here\n\n"}
        read.assert_not_called()

        read.return_value = done
        service.watchers.wake("a")
        assert [event async for event in events][-1] == "data: done\n\n"

    asyncio.run(watch())
