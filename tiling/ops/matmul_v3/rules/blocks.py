"""Rules about blocks and L2 tiles that several variants share, and the wording of a comparison."""

from collections.abc import Iterator

from tiling.arithmetic import ceil_div
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.problem import Problem
from tiling.registry.op_type import Violation

Found = tuple[Violation, ...]


def at_most(rule: str, name: str, value: int, bound_name: str, bound: int, hard: bool = True) -> Found:
    return () if value <= bound else _broken(rule, name, value, "be at most", bound_name, bound, hard)


def equal(rule: str, name: str, value: int, bound_name: str, bound: int, hard: bool = True) -> Found:
    return () if value == bound else _broken(rule, name, value, "be", bound_name, bound, hard)


def multiple(rule: str, name: str, value: int, unit: int, hard: bool = True) -> Found:
    return _broken(rule, name, value, "be a multiple of", "", unit, hard) if value % unit else ()


def _broken(
    rule: str, name: str, value: int, relation: str, bound_name: str, bound: int, hard: bool
) -> Found:
    wanted = f"{bound_name} ({bound:,})" if bound_name else f"{bound:,}"
    return (
        Violation(rule, f"{name} {'must' if hard else 'should'} {relation} {wanted}, is {value:,}", hard),
    )


def block_counts(t: Tiling, problem: Problem) -> tuple[int, int]:
    return ceil_div(problem.m, t.singleCoreM), ceil_div(problem.n, t.singleCoreN)


def one_tile_per_block(t: Tiling) -> Found:
    """The kernel computes one base tile of each block, and would leave the rest unwritten."""
    return at_most("one-tile", "singleCoreM", t.singleCoreM, "baseM", t.baseM) + at_most(
        "one-tile", "singleCoreN", t.singleCoreN, "baseN", t.baseN
    )


def whole_k(t: Tiling, problem: Problem) -> Found:
    return equal("whole-k", "singleCoreK", t.singleCoreK, "K", problem.k)


def whole_fractals(
    t: Tiling, problem: Problem, as_nz: tuple[bool, bool], *, always: bool = False, prudent: bool = True
) -> Iterator[Violation]:
    """An NZ operand can be cut only between fractals. `always` advises it even for a single block."""
    for name, block, extent, nz in (
        ("singleCoreM", t.singleCoreM, problem.m, as_nz[0]),
        ("singleCoreN", t.singleCoreN, problem.n, as_nz[1] or problem.format_b == "NZ"),
    ):
        cut = block < extent
        if block % 16 and (always or (cut and (nz or prudent))):
            yield from multiple("block-fractals", name, block, 16, hard=nz and cut)


def blocks_per_l2_tile(t: Tiling, problem: Problem) -> tuple[int, int]:
    if t.l2MTileBlock and t.l2NTileBlock:
        return t.l2MTileBlock, t.l2NTileBlock
    down, across = block_counts(t, problem)
    return ceil_div(down, max(1, t.l2MTileCnt)), ceil_div(across, max(1, t.l2NTileCnt))


def l2_tiles(t: Tiling, problem: Problem) -> Iterator[Violation]:
    if t.l2IterateOrder > 2:
        yield Violation("l2-order", f"l2IterateOrder must be 0, 1 or 2, is {t.l2IterateOrder}")
    counts = t.l2MTileCnt, t.l2NTileCnt
    for axis, count, each, blocks in zip(
        "MN", counts, blocks_per_l2_tile(t, problem), block_counts(t, problem), strict=True
    ):
        if count < 1:
            yield Violation("l2-tiles", f"l2{axis}TileCnt must be at least 1, is {count}")
        elif not (count - 1) * each < blocks <= count * each:
            # The last tile takes all the blocks that remain, so too few tiles do no harm.
            empty = blocks <= count * each
            message = (
                f"the last L2 tile along {axis} is {'empty' if empty else 'oversized'}: "
                f"{count:,} x {each:,} blocks, but the output has {blocks:,}"
            )
            yield Violation("l2-tiles", message, hard=empty)
