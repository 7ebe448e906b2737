"""A tiling as lines of C++, for one of CATLASS's examples."""

from collections.abc import Iterator

from simulator.chips import Chip
from tiling.ops.catlass.stock import Example, nearest_example, stock_split, wants_padding
from tiling.ops.catlass.tiling import Tiling
from tiling.problem import Problem

_KERNELS = {
    Example.BASIC: "BasicMatmul",
    Example.OPTIMIZED: "OptimizedMatmul",
    Example.SPLIT_K: "SplitkMatmul",
    Example.QUANT: "the quantised matmul",
    Example.PRELOAD: "BasicMatmulPreload",
}
#: Look-ahead, then the buffers of L1, L0A, L0B and L0C.
_ASYNC_STAGES = "1, 2, 2, 2, 1"


def lines(tiling: Tiling, problem: Problem, chip: Chip) -> str:
    return "\n".join(_lines(tiling, problem, chip))


def _example(t: Tiling, problem: Problem) -> Example:
    if t.splitK > 1:
        return Example.SPLIT_K
    if t.padA or t.padB:
        return Example.OPTIMIZED
    nearest = nearest_example(problem, t.policy)
    # Example 06 would pad by itself.
    return Example.PRELOAD if nearest is Example.OPTIMIZED and any(wants_padding(problem)) else nearest


def _lines(t: Tiling, problem: Problem, chip: Chip) -> Iterator[str]:
    example = _example(t, problem)
    swizzle = "SplitkGemmIdentityBlockSwizzle" if t.splitK > 1 else "GemmIdentityBlockSwizzle"
    scheduler = "BlockScheduler"
    if example is Example.OPTIMIZED:
        scheduler += "30" if problem.m > problem.n else "31"
    yield f"// CATLASS: {_KERNELS[example]}, as in example {example.value}"
    yield f"using L1TileShape = GemmShape<{t.l1M}, {t.l1N}, {t.l1K}>;"
    yield f"using L0TileShape = GemmShape<{t.l0M}, {t.l0N}, {t.l0K}>;"
    yield f"using DispatchPolicy = Gemm::{_policy(t)};"
    yield f"using {scheduler} = Gemm::Block::{swizzle}<{t.swizzleOffset}, {t.swizzleDirection}>;"
    yield f"// From another example, also take `using MatmulKernel` and its arguments from {example.value}."
    if example is Example.QUANT:
        branch = "m > n" if problem.m > problem.n else "m <= n"
        yield f"// BlockScheduler is declared twice: change the one in the branch for {branch}."
    if example is Example.SPLIT_K:
        own = stock_split(problem, t.blockCount, t.l1M, t.l1N, t.l1K)
        yield "// Change both declarations of L1TileShape."
        if own == t.splitK:
            yield f"// GetSplitkFactor already returns {own}."
        else:
            yield f"// Make GetSplitkFactor return {t.splitK}, not {own}."
    if example is Example.OPTIMIZED:
        for name, padded, wanted in zip("AB", (t.padA, t.padB), wants_padding(problem), strict=True):
            if padded != wanted:
                yield f"// Turn the padding of {name} {'on' if padded else 'off'}."
    if t.blockCount != chip.cube_cores:
        yield f"// Launch {t.blockCount} blocks, not {chip.cube_cores}."


def _policy(t: Tiling) -> str:
    unit_flag, shuffle = str(t.unitFlag).lower(), str(t.shuffleK).lower()
    return {
        "pingpong": f"MmadAtlasA2Pingpong<{unit_flag}>",
        "preload": f"MmadAtlasA2Preload<{unit_flag}, {shuffle}>",
        "async": f"MmadAtlasA2PreloadAsyncWithCallback<{_ASYNC_STAGES}, {unit_flag}, {shuffle}>",
    }[t.policy]
