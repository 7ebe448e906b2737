"""The workers of a Dask cluster."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from app.jobs.workers import WorkerLostError
from simulator.errors import TilewrightError

_CONNECT_SECONDS = 10

log = logging.getLogger("tilewright")


class ClusterError(TilewrightError):
    """The Dask cluster cannot be used."""


class DaskWorkers:
    """Dask itself moves the work of a lost worker to another. A lost scheduler is dialled again."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._remote: dict[Future[Any], Any] = {}
        self._client = self._connect()
        if not self._client.nthreads():
            log.warning("The Dask scheduler at %s has no workers yet; searches wait for one.", address)

    def capacity(self) -> int:
        if self._client.status != "running":
            self._client.close()
            self._client = self._connect()
        try:
            return max(1, sum(self._client.nthreads().values()))
        except OSError as error:
            raise ClusterError(f"lost the Dask scheduler at {self._address}: {error}") from None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        call: Future[Any] = Future()
        self._remote[call] = remote = self._client.submit(function, *arguments, pure=False)
        remote.add_done_callback(lambda _: self._settle(call))
        return call

    def abort(self, call: Future[Any]) -> None:
        if (remote := self._remote.pop(call, None)) is not None:
            remote.cancel()

    def close(self) -> None:
        self._remote.clear()
        self._client.close()

    def _settle(self, call: Future[Any]) -> None:
        if (remote := self._remote.pop(call, None)) is None:
            return
        try:
            call.set_result(remote.result())
        except Exception as error:
            lost = remote.status != "error"
            call.set_exception(WorkerLostError("the Dask cluster dropped it") if lost else error)

    def _connect(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise ClusterError('--scheduler needs an extra: pip install ".[dask]" in the clone') from None
        try:
            return Client(self._address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, ImportError) as error:
            raise ClusterError(f"no Dask scheduler answers at {self._address}: {error}") from None
