"""The rules that a record must keep. The host checks none of them.

They depend on sizes only as the key rounds them, so one check covers every size under a key.
"""

from collections.abc import Iterator

from simulator.chips import Chip
from tiling.ops.common.gemm_tiler import GemmTunnerTiling
from tiling.ops.quant_batch_matmul_v3.classic import base_tile, steps_along_k, tidied
from tiling.ops.quant_batch_matmul_v3.host_tiling import MAX_BIAS_COLUMNS
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.problem import Problem
from tiling.registry.op_type import Violation

WIDEST_TILE = 512


def violations(record: GemmTunnerTiling, problem: Problem, chip: Chip, *, whole_key: bool) -> list[Violation]:
    """Return every broken rule. With `whole_key`, check each kernel that shares the problem's key."""
    if out_of_range := list(_ranges(record)):
        return out_of_range  # The other rules divide by these fields.
    return [
        *_capacities(record, problem, chip, whole_key),
        *_tile(record, problem),
        *_panels(record, problem),
        *_grid(record, problem, chip),
    ]


def table_bytes(problem: Problem, *, whole_key: bool) -> int:
    """What each column of a tile takes of L1 for its int32 bias and its 64-bit scale."""
    mode = Mode.of(problem)
    scaled = mode.out_dtype != "int32" if whole_key else mode.scales_in_fixpipe
    return (4 if mode.int_bias else 0) + (8 if scaled and not mode.per_tensor else 0)


def _ranges(record: GemmTunnerTiling) -> Iterator[Violation]:
    for name, value in vars(record).items():
        if name.startswith("db_") and value not in (1, 2):
            yield Violation("range", f"{name} must be 1 or 2, is {value:,}")
        elif value < 1:
            yield Violation("range", f"{name} must be at least 1, is {value}")


def _capacities(
    record: GemmTunnerTiling, problem: Problem, chip: Chip, whole_key: bool
) -> Iterator[Violation]:
    def overflow(rule: str, what: str, needed: int, memory: str, room: int) -> Iterator[Violation]:
        if needed > room:
            yield Violation(rule, f"{what} would take {needed:,} bytes of {memory}, which has {room:,}")

    (x, y, z), mode = base_tile(record), Mode.of(problem)
    yield from overflow("l0a", f"two {x} x {z} tiles of A", 2 * x * z, "L0A", chip.l0a_bytes)
    yield from overflow("l0b", f"two {z} x {y} tiles of B", 2 * y * z, "L0B", chip.l0b_bytes)
    yield from overflow("l0c", f"a {x} x {y} tile of sums", 4 * x * y, "L0C", chip.l0c_bytes)
    obeys_db_l0c = mode.out_bytes == 2 if whole_key else mode.on_vector_cores
    if obeys_db_l0c and 4 * x * y <= chip.l0c_bytes:
        what = f"in the kernels for bf16 and per-token scales, db_l0c = 2 tiles of {x} x {y}"
        yield from overflow("l0c-buffers", what, 4 * x * y * record.db_l0c, "L0C", chip.l0c_bytes)
    (step_a, step_b), tidy = steps_along_k(record), tidied(record, problem)
    panels = z * (x * tidy.m_al1 * step_a * tidy.db_al1 + y * tidy.n_bl1 * step_b * tidy.db_bl1)
    needed = panels + y * table_bytes(problem, whole_key=whole_key)
    yield from overflow("l1", "the panels of A and B, with any bias and scales,", needed, "L1", chip.l1_bytes)


def _tile(record: GemmTunnerTiling, problem: Problem) -> Iterator[Violation]:
    width = 16 * record.n_l0
    if Mode.of(problem).int_bias and width * record.db_l0c > MAX_BIAS_COLUMNS:
        hard = width > MAX_BIAS_COLUMNS
        tiles = f"the tile has {width}" if hard else f"db_l0c = 2 tiles have {2 * width}"
        yield Violation("bias-table", f"the bias table holds {MAX_BIAS_COLUMNS} columns, and {tiles}", hard)
    if not problem.trans_b and record.n_l0 % 2:
        message = f"n_l0 must be even, as an int8 B is transposed 32 columns at a time, and is {record.n_l0}"
        yield Violation("alignment", message)
    if width > WIDEST_TILE:
        message = f"the tile is {width} columns wide, and the vendor ships none above {WIDEST_TILE}"
        yield Violation("wide-tile", message, hard=False)


def _panels(record: GemmTunnerTiling, problem: Problem) -> Iterator[Violation]:
    short, long = sorted(steps_along_k(record))
    if long % short and 32 * record.k_l0 * long < problem.k:
        yield Violation(
            "panel-steps",
            f"the panels are {short} and {long} tiles deep: one must divide the other, or the longer span K",
        )
    if record.k_al1 % record.k_l0 or record.k_bl1 % record.k_l0:
        message = f"k_l0 = {record.k_l0} should divide k_al1 = {record.k_al1} and k_bl1 = {record.k_bl1}"
        yield Violation("whole-tiles", message, hard=False)
    if record.m_al1 > 1 or record.n_bl1 > 1:
        message = f"m_al1 and n_bl1 should be 1, and are {record.m_al1} and {record.n_bl1}"
        yield Violation("panel-width", message, hard=False)


def _grid(record: GemmTunnerTiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    grid = f"{record.m_dim} x {record.n_dim}"
    if record.k_dim > 1:
        yield Violation(
            "grid",
            f"k_dim must be 1, is {record.k_dim}: K can be split only for an int32 output with NZ weights, "
            "by a kernel that is not modelled",
        )
    elif record.m_dim * record.n_dim > chip.cube_cores:
        yield Violation(
            "grid",
            f"m_dim x n_dim = {grid} blocks are more than the {chip.cube_cores} cores, "
            "and a core writes only one",
        )
    tidy = tidied(record, problem)
    if (tidy.m_dim, tidy.n_dim) != (record.m_dim, record.n_dim):
        message = f"a grid of {grid} leaves cores without a tile, so it runs as {tidy.m_dim} x {tidy.n_dim}"
        yield Violation("idle-cores", message, hard=False)
