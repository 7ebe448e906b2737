"""The classic template: what the host makes of a bank record, or of the Gemm tiler's answer on a miss."""

from dataclasses import replace
from functools import lru_cache

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.common.gemm_tiler import GemmTunnerTiling, core_share
from tiling.ops.quant_batch_matmul_v3.host_tiling import RESERVED_BYTES, HostTiling, KernelName, rows_a_pass
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.ops.quant_batch_matmul_v3.template import MIB
from tiling.problem import Problem, Target

_MOST_WORKSPACE = 50 * MIB


def classic_tiling(record: GemmTunnerTiling, problem: Problem, target: Target) -> HostTiling:
    m, n, chip, mode = problem.m, problem.n, target.chip, Mode.of(problem)
    record = overridden(tidied(record, problem), problem, chip)
    base_m, base_n, base_k = base_tile(record)
    step_ka, step_kb = steps_along_k(record)
    height, width = block_of(record, problem)
    cores = min(chip.cube_cores, ceil_div(m, height) * ceil_div(n, width))
    kernel = _kernel(record, problem, target, mode)
    one_tile = kernel is KernelName.TOKEN_OPT
    step_m, step_n = (1, 1) if one_tile else (record.m_al1, record.n_bl1)
    rows, columns = (base_m, base_n) if one_tile else (height, width)
    order = 0
    if step_ka * base_k >= problem.k:
        keeping_a = rows + columns * ceil_div(rows, step_m * base_m)
        keeping_b = columns + rows * ceil_div(columns, step_n * base_n)
        order = int(step_kb * base_k < problem.k or keeping_a < keeping_b)
    host = HostTiling(
        template="classic", kernel=kernel, usedCoreNum=cores,
        singleCoreM=rows, singleCoreN=columns, singleCoreK=problem.k,
        baseM=base_m, baseN=base_n, baseK=base_k,
        depthA1=step_m * step_ka * record.db_al1, depthB1=step_n * step_kb * record.db_bl1,
        stepM=step_m, stepN=step_n, iterateOrder=order, stepKa=step_ka, stepKb=step_kb, dbL0C=record.db_l0c,
    )  # fmt: skip
    if kernel is KernelName.CUBE:
        return host
    if one_tile:
        workspace = 4 * cores * base_m * round_up(width, base_n)
    else:
        rows, columns = _strip(host)
        workspace = _workspace(host, rows, columns)
    return replace(
        host, singleCoreM=rows, singleCoreN=columns, realSingleCoreM=height, realSingleCoreN=width,
        ubCalcM=rows_a_pass(kernel, base_m, base_n, m, mode, chip), ubCalcN=base_n,
        workspace=workspace,
    )  # fmt: skip


def base_tile(record: GemmTunnerTiling) -> tuple[int, int, int]:
    return 16 * record.m_l0, 16 * record.n_l0, 32 * record.k_l0


def steps_along_k(record: GemmTunnerTiling) -> tuple[int, int]:
    return ceil_div(record.k_al1, record.k_l0), ceil_div(record.k_bl1, record.k_l0)


def block_of(record: GemmTunnerTiling, problem: Problem) -> tuple[int, int]:
    """The rows and columns of the output that one core computes."""
    base_n = 16 * record.n_l0
    unit = 16 if problem.trans_b or problem.n < base_n else base_n
    return round_up(ceil_div(problem.m, record.m_dim), 16), round_up(ceil_div(problem.n, record.n_dim), unit)


def tidied(record: GemmTunnerTiling, problem: Problem) -> GemmTunnerTiling:
    """Drop the cores and buffers that a record leaves without work, as the vendor's tiler does."""

    def along(extent: int, cores: int, tile: int, tiles: int, depth: int, buffers: int) -> tuple[int, ...]:
        share = core_share(ceil_div(extent, 16), cores, tile * tiles)
        if 32 * depth < problem.k:
            return share.cores, 1, buffers
        return share.cores, tiles, 1 if share.panels == 1 else buffers

    r = record
    m_dim, m_al1, db_al1 = along(problem.m, r.m_dim, r.m_l0, r.m_al1, r.k_al1, r.db_al1)
    n_dim, n_bl1, db_bl1 = along(problem.n, r.n_dim, r.n_l0, r.n_bl1, r.k_bl1, r.db_bl1)
    return replace(r, m_dim=m_dim, m_al1=m_al1, db_al1=db_al1, n_dim=n_dim, n_bl1=n_bl1, db_bl1=db_bl1)


@lru_cache(maxsize=4096)
def forced_tile(problem: Problem, chip: Chip) -> tuple[int, int, int] | None:
    """The base tile that the host insists on for wide dynamic decode layers, whatever a record says."""
    m, n, cores, mode = problem.m, problem.n, chip.cube_cores, Mode.of(problem)
    dynamic = mode.per_token and mode.out_dtype == "bf16" and mode.bias_dtype is None
    weight = problem.format_b == "NZ" and not problem.trans_b and problem.k >= 4096 and n >= 7168
    if not (cores == 24 and dynamic and weight and m <= 256):
        return None
    x = round_up(m, 16)
    if m <= 96:
        y = round_down(min(32768 // x, 512), 32)
        return None if n > cores * y else (x, y, min(128, round_down(32768 // max(x, y), 64)))

    def merit(y: int) -> int:
        tiles = ceil_div(n, y)
        rounds = ceil_div(tiles, cores)
        return 7 * (x * y // (x + y)) + 10 * ceil_div(tiles, rounds) - 100 * rounds

    return x, max((y for y in (128, 192, 256) if x * y <= 32768), key=merit), 128


def overridden(record: GemmTunnerTiling, problem: Problem, chip: Chip) -> GemmTunnerTiling:
    """Return the record that really runs. The host replaces one whose tile is not the one it forces."""
    tile = forced_tile(problem, chip)
    if tile is None or tile == base_tile(record):
        return record
    x, y, z = tile
    tiles = ceil_div(problem.n, y)
    steps, turn = [8 if problem.m <= 96 else 4, 4], 0
    while 2 * z * (steps[0] * x + steps[1] * y) > chip.l1_bytes - 2 * RESERVED_BYTES and max(steps) > 1:
        steps[turn], turn = max(1, steps[turn] // 2), 1 - turn
    return replace(
        record, m_dim=1, n_dim=ceil_div(tiles, ceil_div(tiles, chip.cube_cores)),
        m_l0=x // 16, n_l0=y // 16, k_l0=z // 32, k_al1=steps[0] * z // 32, k_bl1=steps[1] * z // 32,
        m_al1=1, n_bl1=1, db_al1=2, db_bl1=2, db_l0c=1,
    )  # fmt: skip


def _kernel(record: GemmTunnerTiling, problem: Problem, target: Target, mode: Mode) -> KernelName:
    if not mode.per_token:
        return KernelName.BF16 if mode.on_vector_cores else KernelName.CUBE
    m, n, (base_m, base_n, _) = problem.m, problem.n, base_tile(record)
    row_of_tiles = 4 * target.chip.cube_cores * base_m * round_up(ceil_div(n, record.n_dim), base_n)
    one_row_each = (
        target.cann >= "9.0"
        and m <= 256
        and not mode.per_tensor
        and mode.bias_dtype is None
        and problem.k % 64 == n % 64 == 0
        and ceil_div(m, record.m_dim) <= base_m
        and (problem.format_b == "NZ") != problem.trans_b
    )
    fast = row_of_tiles <= _MOST_WORKSPACE and (m <= base_m or one_row_each)
    return KernelName.TOKEN_OPT if fast else KernelName.TOKEN


def _strip(host: HostTiling) -> tuple[int, int]:
    """The rows and columns that a kernel with a vector stage computes at once: one tile high or wide."""
    rows, columns = host.singleCoreM, host.singleCoreN
    down, across = ceil_div(rows, host.baseM), ceil_div(columns, host.baseN)
    if min(down, across) > 1:
        rows, columns = (host.baseM, columns) if down <= across else (rows, host.baseN)
    parts = ceil_div(_workspace(host, rows, columns), _MOST_WORKSPACE)
    if parts == 1:
        return rows, columns
    if columns > host.baseN:
        return max(rows, host.baseM), round_up(ceil_div(columns, parts), host.baseN)
    return round_up(ceil_div(rows, parts), host.baseM), columns


def _workspace(host: HostTiling, rows: int, columns: int) -> int:
    return 4 * host.usedCoreNum * max(rows, host.baseM) * max(columns, host.baseN)
