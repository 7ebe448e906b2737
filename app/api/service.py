"""What the routes share."""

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


class Service:
    def __init__(self, store: Store, workers: Workers, access: Access) -> None:
        self.store, self.access = store, access
        self.helpers = Helpers()
        self.runner = Runner(store, workers, Pointers(self.helpers.run))
        #: Set when the server is told to stop, so that event streams end and let it.
        self.closing = False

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
