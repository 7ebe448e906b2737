"""The arguments of a GroupedMatmul call that decide its tiling."""

from dataclasses import dataclass, field
from typing import Literal

from tiling.registry import register_tiling

OP = "GroupedMatmul"

#: What the group list holds: running totals of rows, the rows of each group, or (expert, rows) pairs.
RUNNING_TOTALS, GROUP_ROWS, EXPERT_PAIRS = 0, 1, 2


@register_tiling(OP)
@dataclass(frozen=True)
class GroupedMatmulArguments:
    """Only `tokens_hint` is tuned. The others describe a call that is not written in the usual way."""

    # tuning_config[0]: the rows that an expert is expected to get. 0 means not given.
    tokens_hint: int
    # tuning_config[2]: the extra workspace allowed, in bytes. -1 is unlimited.
    workspace_hint: int = field(default=0, metadata={"optional": True})
    group_list_type: Literal[0, 1, 2] = field(default=1, metadata={"optional": True})


Tiling = GroupedMatmulArguments
