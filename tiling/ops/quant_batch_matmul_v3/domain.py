"""QuantBatchMatmulV3's domain: the kinds of record that the vendor ships.

No device has timed two tilings of one problem. So the space keeps inside these edges, the verdict withholds a
gain from beyond them, and the caveats name whatever a time rests on that no device has shown.
"""

from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler import GemmTunnerTiling, k_unit
from tiling.ops.quant_batch_matmul_v3.default import default_tiling
from tiling.ops.quant_batch_matmul_v3.template import is_classic
from tiling.problem import Problem, Target

READS_NO_BANK = "CANN gives this call to its basic template, which never reads a bank"
#: For a panel that is loaded again and again.
RELOAD_BUFFERS = 2


def beyond(tiling: GemmTunnerTiling, problem: Problem, target: Target) -> str | None:
    """The edge that a record other than the default crosses, if any."""
    whole_k = ceil_div(problem.k, k_unit(problem))
    for name, depth, buffers in (("A", tiling.k_al1, tiling.db_al1), ("B", tiling.k_bl1, tiling.db_bl1)):
        if depth < whole_k and buffers < RELOAD_BUFFERS and tiling != default_tiling(problem, target).tiling:
            return f"no device has timed a tuned tiling that streams {name} through one buffer"
    return None


def caveats(op: str, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[str]:
    found = []
    if tiling != default_tiling(problem, target).tiling:
        found.append(f"less certain: devices have timed only the default tilings of {op}")
        if problem.format_b == "ND":
            found.append("less certain: with ND weights, most of the vendor's records simulate as a loss")
        if not is_classic(problem, target.chip):
            found.append(f"a device would not run this tiling: {READS_NO_BANK}")
    if reason := beyond(tiling, problem, target):
        found.append(f"unvalidated: {reason}")
    if problem.layout != "NN":
        found.append(f"less certain: no device timings cover {op} with a transposed operand")
    return found
