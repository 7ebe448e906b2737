"""A bank file in memory: the records of one op type on one chip."""

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from simulator.chips import Chip, get_chip
from simulator.errors import ChipError
from tiling.banks.records import Record, bank_text
from tiling.problem import Problem
from tiling.registry import get_op

SUFFIX = "_runtime_kb.json"
NAME_FORM = f"<SoC>_<cores>_AiCore_<op type>{SUFFIX}"


class Finding(BaseModel):
    """An error can give wrong numbers, a fault, a hang or a lost record. A note is only untidiness."""

    severity: Literal["error", "warning", "note"]
    rule: str
    message: str
    #: Null for the file as a whole.
    line: int | None = None


@dataclass(frozen=True)
class Bank:
    """`soc`, `cores` and `op` come from the file's name, and are empty if that is not in CANN's form."""

    soc: str
    cores: int
    op: str
    records: list[Record]
    #: Where it was read from.
    source: str = ""
    #: What the reader found wrong with the text.
    flaws: list[Finding] = field(default_factory=list)

    @property
    def file_name(self) -> str:
        return f"{self.soc}_{self.cores}_AiCore_{self.op}{SUFFIX}"

    @property
    def relative_path(self) -> Path:
        """Where CANN looks for it under TUNE_BANK_PATH."""
        return Path(self.soc, "unified_bank", self.file_name)

    def text(self) -> str:
        return bank_text(self.records)

    def chip(self) -> Chip | None:
        """The chip with as many cores as the name says, or None if it is not modelled."""
        try:
            return dataclasses.replace(get_chip(self.soc), cube_cores=self.cores)
        except ChipError:
            return None

    def is_for(self, chip: Chip) -> bool:
        return (self.soc, self.cores) == (chip.soc, chip.cube_cores)

    def record_for(self, op: str, problem: Problem) -> Record | None:
        """The record under any form of the problem's key."""
        op_type = get_op(op)
        codec = op_type.delivery.codec
        records = (
            (self.by_identity.get((op_type.name, key)) for key in codec.forms(problem).values())
            if codec
            else ()
        )
        return next(filter(None, records), None)

    def record_on(self, chip: Chip, op: str, problem: Problem) -> Record | None:
        """The record that this chip runs with the bank installed."""
        return self.record_for(op, problem) if self.soc == chip.soc else None

    @cached_property
    def by_identity(self) -> dict[Hashable, Record]:
        """Of records with one key, the first."""
        return {record.identity: record for record in reversed(self.records)}
