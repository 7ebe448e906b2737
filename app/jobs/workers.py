"""Local worker processes. Unlike those of the standard pool, each can crash or be stopped alone."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Protocol

from simulator.errors import LimitError, TilewrightError


class WorkerLostError(Exception):
    """A worker died before it answered."""


class BusyError(TilewrightError):
    """The service has no room now. The same request may succeed later."""


class Workers(Protocol):
    def capacity(self) -> int:
        """How many calls can run at full speed at once."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]: ...

    def abort(self, call: Future[Any]) -> None: ...

    def close(self) -> None: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ProcessWorkers:
    """Each call gets an idle process, or a new one. The caller decides how many run at once."""

    def __init__(
        self, count: int, start_method: str = "spawn", time_limit_s: float | None = None, niceness: int = 0
    ) -> None:
        self._count, self._niceness = count, niceness
        self._context = multiprocessing.get_context(start_method)
        self._time_limit_s = time_limit_s
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: dict[Future[Any], _Worker] = {}

    def capacity(self) -> int:
        return self._count

    def submit(self, function: Callable[..., Any], *arguments: Any, timed: bool = True) -> Future[Any]:
        call: Future[Any] = Future()
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.process.is_alive()]
            self._busy[call] = worker = (
                self._idle.pop() if self._idle else _Worker(self._context, self._niceness)
            )
        ask = partial(worker.ask, function, arguments, self._time_limit_s if timed else None)
        threading.Thread(target=self._attend, args=(call, ask), daemon=True).start()
        return call

    def abort(self, call: Future[Any]) -> None:
        with self._lock:
            if worker := self._busy.pop(call, None):
                worker.stop()

    def close(self) -> None:
        with self._lock:
            for worker in [*self._idle, *self._busy.values()]:
                worker.stop()
            self._idle, self._busy = [], {}

    def _attend(self, call: Future[Any], ask: Callable[[], Any]) -> None:
        try:
            answer = ask()
        except Exception as error:
            answer = error
            self.abort(call)
        with self._lock:
            if worker := self._busy.pop(call, None):
                self._idle.append(worker)
        if isinstance(answer, Exception):
            call.set_exception(answer)
        else:
            call.set_result(answer)


class _Worker:
    def __init__(self, context: Any, niceness: int) -> None:
        self._pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, niceness), daemon=True)
        self.process.start()
        far_end.close()

    def ask(self, function: Any, arguments: Any, time_limit_s: float | None) -> Any:
        try:
            self._pipe.send((function, arguments))
            if self._pipe.poll(time_limit_s):
                return self._pipe.recv()
        except (EOFError, OSError):
            raise WorkerLostError("its worker process died") from None
        raise LimitError(f"the work was stopped at the service's limit of {time_limit_s:g} s")

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def _serve(pipe: Connection, niceness: int) -> None:
    if hasattr(os, "nice"):
        os.nice(niceness)
    # Ctrl-C reaches the whole process group, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        while True:
            function, arguments = pipe.recv()
            pipe.send(_answer(function, arguments))
    except (EOFError, OSError):
        return


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except TilewrightError as error:
        return error
    except Exception as error:
        # An arbitrary exception may not survive pickling.
        return RuntimeError(f"{type(error).__name__}: {error}")


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
