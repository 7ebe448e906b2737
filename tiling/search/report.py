"""A whole tuning run: the model of `tune --json`, results.json and the API."""

from typing import Literal

from pydantic import BaseModel, computed_field

from tiling.problem import Problem
from tiling.search.results import TuneResult
from tiling.search.settings import DEFAULT_MARGIN
from tiling.search.totals import Headline, Total, headline, totals
from tiling.workloads.workload import Skipped


class Missing(BaseModel):
    """A shape whose search has not ended."""

    name: str
    op: str
    problem: Problem
    tokens: int | None


class TuneReport(BaseModel):
    format_version: Literal[1] = 1
    results: list[TuneResult]
    skipped: list[Skipped] = []
    notes: list[str] = []
    #: Unless this is empty, the report is partial.
    missing: list[Missing] = []
    #: Chips that fit the profile as well as the one that was timed, and get the same banks.
    same_chips: list[str] = []
    #: The least gain that counts.
    margin: float = DEFAULT_MARGIN
    #: Whether gains that no device has confirmed were asked for too.
    experimental: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def totals(self) -> list[Total]:
        return totals(self.results, self.skipped)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def headline(self) -> Headline:
        return headline(self.results)
