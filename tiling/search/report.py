"""A whole tuning run: the model of `tune --json`, results.json and the API."""

from typing import Literal

from pydantic import BaseModel, computed_field

from tiling.search.results import TuneResult
from tiling.search.totals import Total, totals
from tiling.workloads.workload import Skipped


class TuneReport(BaseModel):
    format_version: Literal[1] = 1
    results: list[TuneResult]
    skipped: list[Skipped] = []
    notes: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def totals(self) -> list[Total]:
        return totals(self.results)
