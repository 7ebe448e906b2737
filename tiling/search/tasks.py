"""The unit of work: problems that share one tiling, as JSON that any worker can run."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from simulator.chips import Chip, get_chip
from simulator.timing import CacheState
from tiling.problem import CannRelease, Problem, Target
from tiling.registry import get_op
from tiling.search.facts import made_with
from tiling.search.fingerprint import search_fingerprint
from tiling.search.results import TuneResult, Verdict
from tiling.search.settings import Settings
from tiling.workloads.routing import route


class Member(BaseModel):
    """One problem of a task. `weight` is how often it runs, relative to the others."""

    model_config = ConfigDict(frozen=True)

    problem: Problem
    cann: CannRelease
    cache: CacheState
    weight: int = 1
    #: In a task that shares work between neighbouring sizes: members of one part share a tiling.
    part: int = Field(0, exclude_if=lambda part: not part)


class Task(BaseModel):
    """Everything that decides a search's outcome, and nothing else."""

    model_config = ConfigDict(frozen=True)

    op: str
    #: The name of a shipped chip, or all the numbers of a user's own.
    chip: str | Chip
    members: tuple[Member, ...]
    settings: Settings
    #: The record that the installed vendor bank holds for these problems.
    installed: dict[str, Any] | None = None

    @cached_property
    def key(self) -> str:
        """Equal keys give equal results. It changes with the chip's numbers and with the op type's code."""
        chip = self.target(self.members[0]).chip
        parts = self.model_dump_json(), made_with(self.op, chip), search_fingerprint(self.op)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    @classmethod
    def of_parts(cls, parts: Sequence["Task"]) -> "Task":
        """One task that searches these in turn, each from what the one before it found."""
        if len(parts) == 1:
            return parts[0]
        members = tuple(
            member.model_copy(update={"part": number})
            for number, part in enumerate(parts)
            for member in part.members
        )
        settings = parts[0].settings.model_copy(update={"share_work": True})
        return cls(op=parts[0].op, chip=parts[0].chip, members=members, settings=settings)

    def parts(self) -> list["Task"]:
        shared = {name: getattr(self, name) for name in Task.model_fields if name != "members"}
        return [
            Task(**shared, members=tuple(members))
            for _, members in groupby(self.members, lambda member: member.part)
        ]

    def target(self, member: Member) -> Target:
        chip = get_chip(self.chip) if isinstance(self.chip, str) else self.chip
        return Target(chip, member.cann, member.cache)

    def result(self, member: Member, verdict: Verdict, reason: str, **findings: Any) -> TuneResult:
        target, delivery = self.target(member), get_op(self.op).delivery
        routed = route(member.problem, target, self.op)
        return TuneResult(
            op=self.op,
            chip=target.chip.name,
            cann=member.cann,
            cache=member.cache,
            problem=member.problem,
            verdict=verdict,
            reason=reason,
            reach=routed.reach,
            reach_basis=routed.basis,
            reach_reason=routed.reason,
            delivery=delivery.kind,
            experimental=delivery.experimental,
            **findings,
        )

    def failed(self, reason: str) -> list[TuneResult]:
        """The results of a task that cannot be run."""
        return [self.result(member, "unsupported", reason) for member in self.members]
