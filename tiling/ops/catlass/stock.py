"""What CATLASS's examples use: the default tiling, and the fields that a partial tiling leaves out."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.catlass.tiling import Policy, Tiling
from tiling.problem import Problem

#: A copy instruction holds its pitch in 16 bits.
PITCH_LIMIT = 65536
_LINE_BYTES = 512
_STEPS_PER_TILE = 4
_SWIZZLE_OFFSET = 3


class Example(Enum):
    """One of CATLASS's examples. The value is its number in their folder."""

    BASIC = "00"
    OPTIMIZED = "06"
    SPLIT_K = "09"
    QUANT = "12"
    PRELOAD = "21"

    @property
    def policy(self) -> Policy:
        if self is Example.QUANT:
            return "async"
        return "pingpong" if self in (Example.BASIC, Example.SPLIT_K) else "preload"


def nearest_example(problem: Problem, policy: Policy | None = None) -> Example:
    """The example written for this type and layout, among those with the policy if one is given."""
    if problem.dtype == "int8":
        return Example.QUANT
    plain = problem.layout == "NN" and problem.format_b == "ND"
    if policy == "pingpong" or (plain and policy is None):
        return Example.BASIC
    return Example.PRELOAD if problem.format_b == "NZ" else Example.OPTIMIZED


def pitches(problem: Problem) -> tuple[int, int]:
    """What the copies of A and of B step by: an ND operand's row length, or an NZ operand's row count."""
    rows_b, columns_b = (problem.n, problem.k) if problem.trans_b else (problem.k, problem.n)
    return (
        problem.m if problem.trans_a else problem.k,
        round_up(rows_b, 16) if problem.format_b == "NZ" else columns_b,
    )


def wants_padding(problem: Problem) -> tuple[bool, bool]:
    """Whether example 06 rewrites A, and B: it does where rows are off 512-byte lines, or too far apart."""

    def awkward(pitch: int) -> bool:
        return pitch * problem.element_bytes % _LINE_BYTES != 0 or pitch >= PITCH_LIMIT

    a, b = pitches(problem)
    return awkward(a), problem.format_b == "ND" and awkward(b)


def stock_split(problem: Problem, cores: int, l1_m: int, l1_n: int, l1_k: int) -> int:
    """What example 09's GetSplitkFactor returns."""
    blocks = ceil_div(problem.m, l1_m) * ceil_div(problem.n, l1_n)
    cap = next((cap for cap in (2, 4, 8) if problem.k <= 512 * cap), 16)
    slices = max(1, min(cap, cores // blocks))
    while blocks < cores and slices < cap and ceil_div(blocks * slices, cores) >= slices:
        slices += 1
    least = 4 if problem.k > 32768 else 2 if problem.k > 8192 else 1
    return max(min(slices, ceil_div(problem.k, l1_k)), least)


def stock_fields(example: Example, problem: Problem) -> dict[str, Any]:
    """The fields that an example sets on any chip."""
    rows, columns, depth = 128, 256, 512 // problem.element_bytes
    if problem.dtype == "fp32":
        columns, depth = 128, 256
    elif example is Example.OPTIMIZED and problem.layout == "TT":
        rows, columns = columns, rows
    follows_shape = example in (Example.OPTIMIZED, Example.QUANT)
    pad_a, pad_b = wants_padding(problem) if example is Example.OPTIMIZED else (False, False)
    return {
        "l1M": rows, "l1N": columns, "l1K": depth,
        "l0M": rows, "l0N": columns, "l0K": depth // _STEPS_PER_TILE,
        "policy": example.policy, "shuffleK": example.policy != "pingpong",
        "swizzleOffset": _SWIZZLE_OFFSET, "swizzleDirection": int(follows_shape and problem.m <= problem.n),
        "unitFlag": problem.dtype != "int8", "splitK": 1, "padA": pad_a, "padB": pad_b,
    }  # fmt: skip


def tile_unit(problem: Problem) -> int:
    """Every side of a tile is a multiple of this."""
    return max(16, 32 // problem.element_bytes)


def deepest_l1(rows: int, columns: int, problem: Problem, chip: Chip) -> int:
    """The longest K for which L1 holds two panels of each operand."""
    return chip.l1_bytes // (2 * max(1, rows + columns) * problem.element_bytes)


def deepest_l0(rows: int, columns: int, problem: Problem, chip: Chip) -> int:
    """The longest K for which L0A and L0B each hold two tiles."""
    room = min(chip.l0a_bytes // max(1, rows), chip.l0b_bytes // max(1, columns))
    return room // (2 * problem.element_bytes)


def complete(given: Mapping[str, Any], problem: Problem, chip: Chip) -> Tiling:
    """The nearest example's values, cut down where the given ones leave no room for them."""
    stock = stock_fields(nearest_example(problem, _policy(given)), problem)
    fields: dict[str, Any] = {
        **stock,
        "blockCount": chip.cube_cores,
        **_tile(given, stock, problem, chip),
        **given,
    }
    if fields["policy"] == "pingpong" and "shuffleK" not in given:
        fields["shuffleK"] = False
    if fields["splitK"] == 0 and all(tile := [fields[side] for side in ("l1M", "l1N", "l1K")]):
        fields["splitK"] = stock_split(problem, fields["blockCount"], *tile)
    return Tiling(**fields)


def _policy(given: Mapping[str, Any]) -> Policy | None:
    """The policy that was given, or that another given field needs."""
    policy: Policy | None = given.get("policy")
    if policy:
        return policy
    if given.get("splitK", 1) != 1:
        return "pingpong"
    return "preload" if any(given.get(name) for name in ("shuffleK", "padA", "padB")) else None


def _tile(given: Mapping[str, Any], stock: Mapping[str, Any], problem: Problem, chip: Chip) -> dict[str, int]:
    unit = tile_unit(problem)

    def halved(size: int, room: int) -> int:
        while size > max(room, unit):
            size = round_down(max(size // 2, unit), unit)
        return size

    rows, columns = (given.get(f"l1{side}", given.get(f"l0{side}")) for side in "MN")
    sums = chip.l0c_bytes // 4
    if rows is None:
        rows = halved(stock["l1M"], sums // (columns or stock["l1N"]))
    if columns is None:
        columns = halved(stock["l1N"], sums // max(1, rows))
    l1_k = given.get("l1K", halved(stock["l1K"], deepest_l1(rows, columns, problem, chip)))
    if "l1K" not in given:
        l1_k = max(l1_k, given.get("l0K", 0))
    quarter = max(unit, round_down(l1_k // _STEPS_PER_TILE, unit))
    l0_k = halved(quarter, deepest_l0(rows, columns, problem, chip))
    return {"l1M": rows, "l1N": columns, "l1K": l1_k, "l0M": rows, "l0N": columns, "l0K": l0_k}
