"""The values of `tuning_config` that are worth trying, and the call that passes one."""

from tiling.ops.grouped_matmul.domain import LARGEST_HINT
from tiling.ops.grouped_matmul.host import GroupedHostTiling, host_tiling
from tiling.ops.grouped_matmul.tiling import GROUP_ROWS, Tiling
from tiling.problem import Problem, Target


def no_effect(problem: Problem, target: Target) -> str | None:
    """Why no value changes the tiling."""
    if problem.dtype != "int8" and problem.format_b == "ND":
        return "tuning_config has no effect on unquantised ND weights, and GroupedMatmul reads no bank"
    if problem.dtype != "int8" and target.cann < "9.1":
        return "before CANN 9.1, tuning_config has no effect on unquantised weights"
    if len(distinct_hints(problem, target)) == 1:
        return "every value of tuning_config gives this call the default's tiling"
    return None


def distinct_hints(problem: Problem, target: Target) -> list[int]:
    """0, and then the least value that gives each other tiling."""
    top = min(problem.m, LARGEST_HINT)
    hints = {0, top, *range(16, min(top, 256) + 1, 16), *range(384, top + 1, 128)}
    outcomes: dict[GroupedHostTiling, int] = {}
    for hint in sorted(hints):
        outcomes.setdefault(host_tiling(Tiling(hint), problem, target), hint)
    return list(outcomes.values())


def call_to_edit(tiling: Tiling, problem: Problem) -> str:
    if not tiling.tokens_hint:
        return ""
    config = [tiling.tokens_hint, 0, tiling.workspace_hint] if tiling.workspace_hint else [tiling.tokens_hint]
    place = "npu_grouped_matmul_gmm2 (device_op.py) for the down projection"
    if problem.dtype != "int8":
        place = "unquant_apply_mlp (moe_mlp.py)"
    lines = [
        f"# Add one argument to the call. In vllm-ascend it is in {place}.",
        "# One call serves every batch size, and a value above its rows is an error, so keep the condition.",
        "torch_npu.npu_grouped_matmul(",
        "    [x], [weight], ...,",
        f"    tuning_config={config} if x.shape == ({problem.m}, {problem.k}) else None,",
        ")",
    ]
    if tiling.group_list_type != GROUP_ROWS:
        lines.insert(-1, f"    group_list_type={tiling.group_list_type},")
    return "\n".join(lines)
