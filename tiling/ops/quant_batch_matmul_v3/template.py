"""Which of the host's two tiling templates takes a call. Only the classic one reads a bank."""

from functools import lru_cache

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_up
from tiling.ops.quant_batch_matmul_v3.host_tiling import MAX_BIAS_COLUMNS
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.problem import Problem

MIB = 1 << 20
_SMALL_A_BYTES = 98304


def assumed_l2_bytes(chip: Chip) -> int:
    """The host counts the 910B4's 96 MiB as 168."""
    return 168 * MIB if chip.l2_bytes == 96 * MIB else chip.l2_bytes


def footprint(rows: int, columns: int, problem: Problem) -> int:
    """The bytes of A, B and the output behind this much of the output."""
    return (rows + columns) * problem.k + rows * columns * Mode.of(problem).out_bytes


@lru_cache(maxsize=4096)
def is_classic(problem: Problem, chip: Chip) -> bool:
    """Whether the host gives this call to the classic template. The tests are in the host's order."""
    m, n, k, cores, mode = problem.m, problem.n, problem.k, chip.cube_cores, Mode.of(problem)
    if cores not in (20, 24):
        return False
    if max(m, n) <= 1024 and min(m, n) <= 512:
        return True
    if m <= 16 and 13000 <= k <= 18944 and n >= 1500 and mode.out_bytes == 2:
        return False
    if mode.on_vector_cores and m <= 256:
        return True
    if is_nz_decode(problem) and _fills_the_cores(problem, cores, mode):
        return False
    if min(m, n) <= 256 or (k < 1024 and footprint(m, n, problem) <= 0.8 * assumed_l2_bytes(chip)):
        return True
    held = round_up(k, 32) * (128 if min(m, n) < 512 else round_up(min(m, n), 16))
    if held > 458752:
        return False
    width = 128 if m <= n and not problem.trans_b else 64
    inner = n if m > n and not problem.trans_b else k
    return (ceil_div(max(m, n), cores * width) - 1) * held > 163840 or inner % 128 != 0


def is_nz_decode(problem: Problem) -> bool:
    """The basic template has a tile of its own for these calls."""
    return problem.format_b == "NZ" and problem.layout == "NN" and problem.m <= 64 and problem.k % 128 == 0


def widest_tile(mode: Mode) -> int:
    return MAX_BIAS_COLUMNS if mode.int_bias else 512


def _fills_the_cores(problem: Problem, cores: int, mode: Mode) -> bool:
    m, n, k = problem.m, problem.n, problem.k
    if 64 <= round_up(ceil_div(n, cores), 32) <= widest_tile(mode):
        return True
    tiles = ceil_div(n, 256)
    if m > 16 or tiles <= cores or m * k >= _SMALL_A_BYTES:
        return False
    left_over = tiles % cores
    few_reloads = n >= 8 * k and ceil_div(tiles, cores) * m * k <= _SMALL_A_BYTES
    return left_over == 0 or 2 * left_over >= cores or few_reloads


def on_a_closed_list(problem: Problem, chip: Chip) -> bool:
    """Whether a 2025 copy of the host sends this weight to the classic template by name."""
    weight = problem.k, problem.n
    if weight == (8192, 5472):
        return problem.m > 16
    listed = weight in ((8192, 7168), (8192, 7392), (3584, 8192), (3696, 8192))
    return listed and chip.cube_cores == 20 and problem.format_b == "NZ" and problem.m <= 512
