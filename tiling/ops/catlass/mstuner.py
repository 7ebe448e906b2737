"""The CSV that msTuner, CATLASS's own tuner, writes: each row as a row of a measurement file."""

import json
import re
from collections.abc import Mapping
from typing import Any

from tiling.errors import InputError
from tiling.ops.catlass.stock import Example, nearest_example, stock_fields
from tiling.ops.catlass.tiling import OP
from tiling.problem import Problem
from tiling.workloads.cells import parse_dtype, parse_size, quoted

COLUMNS = frozenset({"taskdurationus", "description"})

_OPERAND = r"(?P<dtype_{0}>[a-z]+\d+)x(?P<layout_{0}>rowmajor|columnmajor|zn|nz)"
_TILE = r"(?P<{0}M>\d{{1,9}})x(?P<{0}N>\d{{1,9}})x(?P<{0}K>\d{{1,9}})"
_DESCRIPTION = re.compile(
    "_".join(
        [
            r"catlass_gemm_(?P<kernel>\w{1,100})",
            *map(_OPERAND.format, "abc"),
            *map(_TILE.format, ("l1", "l0")),
            r"swizzle(?P<swizzleOffset>\d{1,9})x(?P<swizzleDirection>\d{1,9})",
        ]
    )
)
_NUMBERS = ("l1M", "l1N", "l1K", "l0M", "l0N", "l0K", "swizzleOffset", "swizzleDirection")
#: Older releases of msTuner name a kernel without its example's number.
_UNNUMBERED = {
    "basic": Example.BASIC.value,
    "optimized": Example.OPTIMIZED.value,
    "splitk": Example.SPLIT_K.value,
    "quant": Example.QUANT.value,
}
_PADDINGS = {
    "_padding_ab": (True, True),
    "_padding_a_only": (True, False),
    "_padding_b_only": (False, True),
    "_without_padding": (False, False),
}


def translate(cells: Mapping[str, str]) -> dict[str, str]:
    """Turn msTuner's row into ours. It names no chip, and is cold because msTuner flushes L2."""
    description, time = cells.get("description", ""), cells.get("taskdurationus", "")
    if not description:
        raise InputError("it has no description, where msTuner names the kernel and its tiles")
    if not (parts := _DESCRIPTION.fullmatch(description.lower())):
        raise InputError(f"the description {quoted(description)} is not that of a CATLASS matmul")
    if re.fullmatch(r"0+([.,]0*)?", time):
        raise InputError("its time is 0, so msTuner did not run it")
    problem = _problem(parts, cells)
    tiling = _tiling(parts, problem)
    is_default = tiling == stock_fields(nearest_example(problem), problem)
    return {"source": "msTuner", "cache": "cold", **cells} | {
        "op": OP,
        "dtype": problem.dtype,
        "transa": str(problem.trans_a),
        "transb": str(problem.trans_b),
        "formatb": problem.format_b,
        "bias": "false",
        "timeus": time,
        "isdefault": str(is_default),
        "tiling": json.dumps(tiling),
    }


def _problem(parts: re.Match[str], cells: Mapping[str, str]) -> Problem:
    if "grouped" in parts["kernel"]:
        raise InputError(f"{parts['kernel']} runs a group of matmuls, and {OP} is one matmul")
    if parts["layout_a"] in ("zn", "nz") or parts["layout_c"] != "rowmajor":
        raise InputError(f"{OP} needs A in rows or columns, and C in rows")
    if parts["dtype_a"] != parts["dtype_b"]:
        raise InputError(f"A is {parts['dtype_a']} and B {parts['dtype_b']}: they must be of one type")
    m, n, k = (parse_size(cells.get(size, ""), size) for size in "mnk")
    return Problem(
        m=m,
        n=n,
        k=k,
        dtype=parse_dtype(parts["dtype_a"]),
        trans_a=parts["layout_a"] == "columnmajor",
        trans_b=parts["layout_b"] in ("columnmajor", "nz"),
        format_b="NZ" if parts["layout_b"] in ("zn", "nz") else "ND",
    )


def _tiling(parts: re.Match[str], problem: Problem) -> dict[str, Any]:
    """The kernel's name starts with its example's number, which settles the policy."""
    kernel = parts["kernel"]
    try:
        example = Example(_UNNUMBERED.get(kernel.partition("_matmul")[0], kernel.partition("_")[0]))
    except ValueError:
        known = ", ".join(example.value for example in Example)
        raise InputError(f"the kernel {quoted(kernel)} is none of CATLASS's examples {known}") from None
    tiling = stock_fields(example, problem) | {name: int(parts[name]) for name in _NUMBERS}
    if padding := next((pads for ending, pads in _PADDINGS.items() if kernel.endswith(ending)), None):
        tiling["padA"], tiling["padB"] = padding
    if example is Example.SPLIT_K:
        tiling["splitK"] = 0
    return tiling
