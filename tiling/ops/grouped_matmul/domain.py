"""GroupedMatmul's domain: calls with no `tuning_config`, which are all that devices have timed.

A value of that argument only picks among the host's own tilings, so the search may try each of them.
"""

from tiling.ops.grouped_matmul.host import host_tiling
from tiling.ops.grouped_matmul.tiling import Tiling
from tiling.problem import Problem, Target

#: Rows an expert, far beyond any real layer. The host's choice has long stopped changing by then.
LARGEST_HINT = 1 << 16


def caveats(tiling: Tiling, problem: Problem, target: Target) -> list[str]:
    found = []
    if tiling.tokens_hint:
        found.append("unvalidated: no device timing compares values of tuning_config")
    if host_tiling(tiling, problem, target).baseM > host_tiling(Tiling(0), problem, target).baseM:
        found.append(
            "less certain: the gain comes from not reading a weight again for an expert with over 128 "
            "rows, a cost that one set of device timings shows and another does not"
        )
    if problem.dtype == "int8":
        found.append("less certain: no device timing of W8A8 experts states its group sizes")
    elif problem.format_b == "NZ":
        found.append("less certain: no device timing compares NZ with ND for experts")
    if problem.n % 16 or problem.k % 16:
        found.append("less certain: where K or N is no multiple of 16, devices ran slower than simulated")
    return found
