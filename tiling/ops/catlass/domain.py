"""CatlassMatmul's domain: the kinds of tiling whose order the published timings confirm.

The space keeps inside these edges, the verdict withholds a gain from beyond them, and the caveats name
whatever a time rests on that no device has shown.
"""

from tiling.ops.catlass import stock
from tiling.ops.catlass.tiling import Tiling
from tiling.problem import Problem

LONGEST_TILE_SIDE = 512
#: The most that example 09 ever uses.
MOST_SLICES = 16
_LINE_BYTES = 512


def straddles_lines(columns: int, problem: Problem) -> bool:
    """Whether tiles so wide cut the rows of B into pieces longer than a line that end inside one."""
    row_bytes = columns * problem.element_bytes
    cuts_rows = problem.format_b == "ND" and not problem.trans_b and columns < problem.n
    return cuts_rows and row_bytes > _LINE_BYTES and row_bytes % _LINE_BYTES != 0


def beyond(tiling: Tiling, problem: Problem) -> str | None:
    """The edge that a tiling crosses, if any."""
    if straddles_lines(tiling.l1N, problem):
        return (
            f"this tile's rows of B straddle {_LINE_BYTES}-byte lines, and the one such tile that a device "
            "timed (32x320, on 20x6144x16384) ran 6% slower than the stock tile"
        )
    if max(tiling.l1M, tiling.l1N) > LONGEST_TILE_SIDE:
        return f"no device has timed a tile with a side over {LONGEST_TILE_SIDE}"
    if tiling.splitK > MOST_SLICES:
        return f"CATLASS's examples never cut K into more than {MOST_SLICES} slices"
    return None


def caveats(tiling: Tiling, problem: Problem) -> list[str]:
    found = ["order only: devices confirm the order of most CATLASS tilings, not their absolute times"]
    if reason := beyond(tiling, problem):
        found.append(f"less certain: {reason}")
    if problem.dtype == "int8":
        found.append("unvalidated: int8 has no device timings")
    if tiling.splitK > 1:
        found.append("unvalidated: CATLASS's split-K has no device timings")
    if tiling.padA or tiling.padB:
        found.append("unvalidated: CATLASS's padding pre-pass has no device timings")
    if max(stock.pitches(problem)) >= stock.PITCH_LIMIT:
        found.append(
            f"unvalidated: at a pitch of {stock.PITCH_LIMIT:,} or more CATLASS copies row by row, "
            "which has no device timings"
        )
    return found
