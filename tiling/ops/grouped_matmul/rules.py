"""The calls and arguments that CANN refuses, and those that run a kernel we do not model."""

from tiling.ops.grouped_matmul.host import GroupedHostTiling, host_tiling
from tiling.ops.grouped_matmul.tiling import OP, Tiling
from tiling.problem import Problem, Target
from tiling.registry.op_type import Violation

SPLIT_K = f"{OP}'s split of K for weight gradients (group_type 2, with A transposed) is not modelled"


def refusal(problem: Problem) -> str | None:
    if not problem.groups:
        return f"{OP} needs its experts: give --groups, or the rows of each as --group-sizes"
    if problem.trans_a:
        return SPLIT_K
    quantised = problem.dtype == "int8"
    outputs = ("fp16", "bf16", "int32") if quantised else (problem.dtype,)
    if problem.output_type not in outputs:
        return f"{OP} on {problem.dtype} is modelled with an output of {' or '.join(outputs)}"
    biases = ("int32",) if quantised else tuple(dict.fromkeys((problem.dtype, "fp32")))
    if problem.bias_type not in biases:
        return f"{OP} on {problem.dtype} is modelled with a bias of {' or '.join(biases)}"
    axis, inner = ("K", problem.k) if problem.trans_b else ("N", problem.n)
    unit = 32 // problem.element_bytes
    if problem.format_b == "NZ" and inner % unit:
        return (
            f"CANN takes these weights as NZ only if {axis} is a multiple of {unit}: pad {axis}, or keep ND"
        )
    return None


def check(tiling: Tiling, problem: Problem, target: Target) -> list[Violation]:
    found = []
    if not 0 <= tiling.tokens_hint <= problem.m:
        message = f"CANN takes a tokens_hint from 0 to M = {problem.m:,}, not {tiling.tokens_hint:,}"
        found.append(Violation("tokens_hint", message))
    if tiling.workspace_hint < -1:
        found.append(Violation("workspace_hint", "workspace_hint is a number of bytes, or -1 for no limit"))
    if not found and (reason := special_kernel(host_tiling(tiling, problem, target))):
        found.append(Violation("special_kernel", reason, hard=False))
    return found


def special_kernel(host: GroupedHostTiling) -> str | None:
    """Why the call cannot be simulated, if CANN gives it to one of its two special kernels."""
    if host.fixedAxis:
        return f"this call runs {OP}'s fixed-axis kernel, which is not modelled; workspace_hint=0 avoids it"
    if host.preTiling:
        return (
            f"with one W8A8 expert on 24 cores and no tokens_hint, {OP} runs its kernel for retiling on the "
            "device (preTiling), which is not modelled; any tokens_hint above 0 can be simulated"
        )
    return None
