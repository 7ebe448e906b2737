"""What the routes share."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Request

from app.api.access import Access
from app.jobs.helpers import Helpers
from app.jobs.pointers import Pointers
from app.jobs.runner import Runner
from app.jobs.workers import Workers
from app.store import Store


class JobWatchers:
    """Wakes the event streams of a job when it changes, so that an idle stream costs nothing."""

    def __init__(self) -> None:
        self._watchers: dict[asyncio.Event, tuple[str, asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._watchers[changed] = job_id, asyncio.get_running_loop()
        try:
            yield changed
        finally:
            del self._watchers[changed]

    def wake(self, job_id: str | None = None) -> None:
        """From any thread. With no id, every stream wakes."""
        for changed, (watched, loop) in self._watchers.copy().items():
            if job_id in (watched, None):
                loop.call_soon_threadsafe(changed.set)


class Service:
    def __init__(self, store: Store, workers: Workers, access: Access) -> None:
        self.store, self.access = store, access
        self.helpers = Helpers()
        self.watchers = JobWatchers()
        self.runner = Runner(store, workers, Pointers(self.helpers.run), self.watchers.wake)
        self.closing = False

    def end_streams(self) -> None:
        """A server that is told to stop would otherwise wait for them."""
        self.closing = True
        self.watchers.wake()

    @contextmanager
    def running(self) -> Iterator[None]:
        self.helpers.start()
        try:
            self.runner.start(self.helpers.engine_ready.wait)
            yield
        finally:
            self.runner.stop()
            self.helpers.stop()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
