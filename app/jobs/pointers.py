"""Adding to a finished job the notes that say where advice would win more."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from simulator.errors import TilewrightError
from tiling.advice import point_to_advice
from tiling.search.report import TuneReport
from tiling.workloads.workload import Workload

log = logging.getLogger("tilewright")


class Pointers:
    """It simulates in a helper process, for one job at a time, so that requests keep the other helper."""

    def __init__(self, run_in_helper: Callable[..., Any]) -> None:
        self._run_in_helper = run_in_helper
        self._turn = threading.Lock()

    def add_to(self, report: TuneReport, workload: Workload) -> Future[TuneReport]:
        """The report with its notes. If advice fails, the results stand without them."""
        done: Future[TuneReport] = Future()
        threading.Thread(target=self._add, args=(report, workload, done), daemon=True).start()
        return done

    def _add(self, report: TuneReport, workload: Workload, done: Future[TuneReport]) -> None:
        try:
            with self._turn:
                point_to_advice(report, workload, self._run_in_helper)
        except Exception as error:
            log.warning("No advice for a job: %s", error, exc_info=not isinstance(error, TilewrightError))
            report.notes = [*report.notes, f"Advice was not checked: {error}"]
        done.set_result(report)
