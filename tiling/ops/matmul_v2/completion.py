"""A whole tiling from some of its fields.

Given fields are never changed: judging them is the check's job. Each of the others keeps the default's value
unless something that it follows from has changed.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from math import gcd
from typing import Any

from simulator.chips import Chip
from tiling.arithmetic import ceil_div
from tiling.errors import InputError
from tiling.ops.common.gemm_tiler import GemmTunnerTiling, core_share
from tiling.ops.matmul_v2.partition import unit_sizes
from tiling.ops.matmul_v2.rules import Room, check
from tiling.problem import Problem

_GRID = ("batch_dim", "m_dim", "n_dim")
#: 512 bytes of a row, which is the most that one bus request moves.
LINE_DEPTH = 16


def complete(
    given: Mapping[str, Any], default: GemmTunnerTiling, problem: Problem, chip: Chip, *, batched: bool
) -> GemmTunnerTiling:
    for name, value in given.items():
        if value < 1:
            raise InputError(f"{name} must be at least 1, is {value}")
    tiling = replace(default, **given)
    if tiling == default:
        return tiling
    room = Room.of(problem, chip)
    tiling = _with_tile(given, replace(tiling, batch_l0=given.get("batch_l0", 1)), room)
    cut_anew = any(getattr(tiling, name) != getattr(default, name) for name in (*_GRID, "m_l0", "n_l0"))
    drafts = []
    for staged in _stagings(given, tiling, problem):
        draft = _with_grid(given, staged, problem, chip) if cut_anew else staged
        if not any(violation.hard for violation in check(draft, problem, chip, batched=batched)):
            return draft
        drafts.append(draft)
    return drafts[-1]


def grids(down: int, across: int, cores: int) -> list[tuple[int, int]]:
    """Cores along M and N for so many panels, with the least work for the busiest core first."""
    found = {
        (rows.cores, columns.cores): (rows.units * columns.units, rows.cores * columns.cores)
        for rows in (core_share(down, along_m, 1) for along_m in range(1, min(down, cores) + 1))
        for columns in [core_share(across, cores // rows.cores, 1)]
    }
    return sorted(found, key=found.__getitem__)


def _with_tile(given: Mapping[str, Any], t: GemmTunnerTiling, room: Room) -> GemmTunnerTiling:
    """Shrink the sides of the tile that were not given until it fits L0."""
    buffers, step = given.get("db_l0c", 1), given.get("k_l0", 1)
    widest = room.bias_table // buffers if room.bias_bytes else room.l0
    columns = given.get("n_l0") or max(1, min(t.n_l0, widest, room.l0 // step))
    rows = given.get("m_l0") or max(1, min(t.m_l0, room.l0 // step, room.l0c // (buffers * columns)))
    columns = given.get("n_l0") or max(1, min(columns, room.l0c // (buffers * rows)))
    resized = (rows, columns) != (t.m_l0, t.n_l0) or "m_l0" in given or "n_l0" in given
    buffers = given.get("db_l0c") or (max(1, room.sum_buffers(rows, columns)) if resized else t.db_l0c)
    deepest = max(1, room.l0 // max(rows, columns))
    if "k_l0" not in given:
        depths = gcd(given.get("k_al1", 0), given.get("k_bl1", 0))
        if t.k_l0 <= deepest and depths % t.k_l0 == 0:
            step = t.k_l0
        elif depths:
            step = next(size for size in range(deepest, 0, -1) if depths % size == 0)
        else:
            step = 1 << deepest.bit_length() - 1
    return replace(t, m_l0=rows, n_l0=columns, k_l0=step, db_l0c=buffers)


def _stagings(given: Mapping[str, Any], t: GemmTunnerTiling, problem: Problem) -> list[GemmTunnerTiling]:
    """Ways to fill L1: the default's own, and then ever shallower panels of one tile."""
    k = unit_sizes(problem).k
    shallower = [t.k_l0 << shift for shift in range(6, 0, -1) if t.k_l0 << shift <= min(k, 2 * LINE_DEPTH)]
    depths_a, depths_b = (
        [given[name]] if name in given else [getattr(t, name), *shallower, t.k_l0]
        for name in ("k_al1", "k_bl1")
    )
    pairs = sorted(product(enumerate(depths_a), enumerate(depths_b)), key=lambda ab: ab[0][0] + ab[1][0])
    kept = {name: given[name] for name in ("m_al1", "n_bl1", "db_al1", "db_bl1") if name in given}
    stagings = [t]
    for most_buffers, ((_, a), (_, b)) in product((2, 1), pairs):
        plain = {"m_al1": 1, "n_bl1": 1, "db_al1": most_buffers, "db_bl1": most_buffers}
        stagings.append(replace(t, k_al1=a, k_bl1=b, **plain | kept))
    return stagings


def _with_grid(
    given: Mapping[str, Any], t: GemmTunnerTiling, problem: Problem, chip: Chip
) -> GemmTunnerTiling:
    m, n, _, _ = unit_sizes(problem)
    down, across = ceil_div(m, t.m_al1 * t.m_l0), ceil_div(n, t.n_bl1 * t.n_l0)
    taken = given.get("m_dim", 1) * given.get("n_dim", 1)
    items = given.get("batch_dim") or max(1, min(t.batch_dim, chip.cube_cores // taken))
    cores = max(1, chip.cube_cores // items)
    along_m, along_n = grids(down, across, cores)[0]
    if "m_dim" in given or "n_dim" in given:
        along_m = given.get("m_dim") or core_share(down, max(1, cores // given["n_dim"]), 1).cores
        along_n = given.get("n_dim") or core_share(across, max(1, cores // given["m_dim"]), 1).cores
    return replace(t, batch_dim=items, m_dim=along_m, n_dim=along_n)
