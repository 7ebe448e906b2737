"""QuantBatchMatmulV3's kernels, in the kernel language. Names with capitals are the host's tiling."""

from simulator import Launch
from tiling.arithmetic import ceil_div
from tiling.ops.common.library import Stay
from tiling.ops.quant_batch_matmul_v3.host_tiling import HostTiling, KernelName
from tiling.ops.quant_batch_matmul_v3.kernels.basic import basic_cube, basic_vector
from tiling.ops.quant_batch_matmul_v3.kernels.classic import classic_cube, classic_vector, token_opt
from tiling.ops.quant_batch_matmul_v3.kernels.parts import Build
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.problem import CannRelease, Problem

#: The shared schedule has MatMulV3's names for these.
_SCHEDULE_NAMES = {
    "mTileCntL2": "l2MTileCnt",
    "nTileCntL2": "l2NTileCnt",
    "mTileBlock": "l2MTileBlock",
    "nTileBlock": "l2NTileBlock",
}


def launch(host: HostTiling, problem: Problem, cann: CannRelease) -> Launch:
    m, n, k = problem.m, problem.n, problem.k
    build = Build(Mode.of(problem), problem.trans_a, problem.trans_b, problem.format_b, k_shift=cann != "8.1")
    stay_a, stay_b = (
        Stay.PANEL if step * host.baseK >= k else Stay.TILE for step in (host.stepKa, host.stepKb)
    )
    match host.kernel:
        case KernelName.CUBE:
            program = classic_cube(build, stay_a, stay_b, host.iterateOrder)
        case KernelName.BF16 | KernelName.TOKEN:
            program = classic_vector(build, stay_a, stay_b, host.iterateOrder)
        case KernelName.TOKEN_OPT:
            program = token_opt(build, stay_a is Stay.PANEL)
        case KernelName.BASIC_CUBE:
            program = basic_cube(build)
        case KernelName.BASIC_BF16 | KernelName.BASIC_TOKEN | KernelName.BASIC_TOKEN_2V:
            program = basic_vector(build, 2 if host.kernel is KernelName.BASIC_TOKEN_2V else 1)
    values = {
        _SCHEDULE_NAMES.get(name, name): value for name, value in vars(host).items() if isinstance(value, int)
    }
    # These kernels have no staggered order, and take its code for the order by rows.
    values |= {"m": m, "n": n, "k": k, "dbL0A": 2, "dbL0B": 2, "l2IterateOrder": host.calOrder or 1}
    steps = ceil_div(m, host.baseM) * ceil_div(n, host.baseN) * ceil_div(k, host.baseK)
    activations = ("A", "token") if build.mode.per_token else ("A",)
    return Launch(
        program,
        host.usedCoreNum,
        values,
        least_mmads=steps,
        activations=activations,
        launch_constant="quant_launch_us",
    )
