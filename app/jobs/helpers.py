"""Processes for the work that a request waits for, such as one simulation or reading an upload.

The server's own process then never loads the engine, and nothing heavy holds its interpreter lock.
"""

import logging
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import simulator
from app.jobs.workers import BusyError, ProcessWorkers, WorkerLostError

T = TypeVar("T")

TIME_LIMIT_SECONDS = 60
MAX_RUNNING = 2
MAX_WAITING = 16

log = logging.getLogger("tilewright")


class _Lane:
    """Requests that take turns with one another, on processes of their own."""

    def __init__(self) -> None:
        self.workers = ProcessWorkers(MAX_RUNNING, time_limit_s=TIME_LIMIT_SECONDS)
        self.admitted = threading.Semaphore(MAX_RUNNING + MAX_WAITING)
        self.running = threading.Semaphore(MAX_RUNNING)

    def call(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        result: T = self.workers.submit(function, *arguments).result()
        return result


class Helpers:
    def __init__(self) -> None:
        self.engine_ready = threading.Event()
        self._quick, self._long = _Lane(), _Lane()

    def start(self) -> None:
        """Load or compile the engine in one process, before any other needs it."""
        loading = self._quick.workers.submit(_load_engine, timed=False)
        loading.add_done_callback(lambda _: self.engine_ready.set())

    def stop(self) -> None:
        self._quick.workers.close()
        self._long.workers.close()

    def run(
        self, function: Callable[..., T], *arguments: Any, simulates: bool = True, quick: bool = False
    ) -> T:
        """Call a module-level function in another process. Its TilewrightError is raised here.

        One that `simulates` first waits for the engine, which the very first start has to compile.
        A `quick` one, such as a question about one problem, never waits behind a whole workload.
        """
        lane = self._quick if quick else self._long
        if not lane.admitted.acquire(blocking=False):
            raise BusyError(f"{MAX_WAITING} requests already wait for the simulator; try again shortly")
        try:
            if simulates:
                self.engine_ready.wait()
            with lane.running:
                try:
                    return lane.call(function, arguments)
                except WorkerLostError:
                    return lane.call(function, arguments)
        finally:
            lane.admitted.release()


def _load_engine() -> None:
    simulator.prepare(on_compile=lambda: log.warning("Compiling the simulator, once. Jobs wait for it."))
