"""The eleven rules that make a record legal. The runtime checks none of them.

A record's sizes count whole units, so one that is legal for a problem is legal for every size under its key.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from simulator.chips import Chip
from simulator.ir.dtypes import ELEMENT_BYTES
from tiling.arithmetic import round_up
from tiling.ops.common.gemm_tiler import UNIT, GemmTunnerTiling, cube_bias_type
from tiling.ops.matmul_v2.partition import FRACTAL_BYTES, Partition, Residence
from tiling.problem import Problem
from tiling.registry.op_type import Violation

#: Sums and the bias table are fp32.
_SUM_BYTES = 4


class Room(NamedTuple):
    """What a chip's buffers hold of a problem's data."""

    #: Fractals in one of the two halves of L0A or L0B, and in all of L0C.
    l0: int
    l0c: int
    l1_bytes: int
    #: Units of columns in the bias table.
    bias_table: int
    #: What a unit of columns of the bias takes in L1. It is 0 without a bias.
    bias_bytes: int
    #: A panel whose stored rows run along K is padded to 16 of them, which is two units of fp32.
    depth_unit_a: int
    depth_unit_b: int

    @classmethod
    def of(cls, problem: Problem, chip: Chip) -> "Room":
        bias = ELEMENT_BYTES[cube_bias_type(problem)]
        padded = 2 if problem.dtype == "fp32" else 1
        return cls(
            l0=min(chip.l0a_bytes, chip.l0b_bytes) // 2 // FRACTAL_BYTES,
            l0c=chip.l0c_bytes // (UNIT * UNIT * _SUM_BYTES),
            l1_bytes=chip.l1_bytes,
            bias_table=chip.bias_bytes // (UNIT * _SUM_BYTES),
            bias_bytes=UNIT * bias if problem.bias else 0,
            depth_unit_a=padded if problem.trans_a else 1,
            depth_unit_b=1 if problem.trans_b else padded,
        )

    def a_bytes(self, rows: int, depth: int) -> int:
        return rows * round_up(depth, self.depth_unit_a) * FRACTAL_BYTES

    def b_bytes(self, columns: int, depth: int) -> int:
        return columns * (round_up(depth, self.depth_unit_b) * FRACTAL_BYTES + self.bias_bytes)

    def l1_taken(self, t: GemmTunnerTiling) -> int:
        a, b = self.a_bytes(t.m_al1 * t.m_l0, t.k_al1), self.b_bytes(t.n_bl1 * t.n_l0, t.k_bl1)
        return t.db_al1 * a + t.db_bl1 * b

    def sum_buffers(self, rows: int, columns: int) -> int:
        """How many tiles L0C and the bias table hold at once, up to the two that a kernel can use."""
        most = min(2, self.l0c // (rows * columns))
        return min(most, self.bias_table // columns) if self.bias_bytes else most


def check(
    tiling: GemmTunnerTiling, problem: Problem, chip: Chip, *, batched: bool = False
) -> list[Violation]:
    if malformed := [Violation("R1", message) for message in _field_ranges(tiling)]:
        return malformed  # The other rules divide by these fields.
    partition, room = Partition.of(tiling, problem, chip, batched=batched), Room.of(problem, chip)
    return [
        Violation(name, message, hard=name not in _PRECAUTIONS)
        for name, rule in _RULES.items()
        for message in rule(partition, room)
    ]


def _field_ranges(t: GemmTunnerTiling) -> Iterator[str]:
    for name, value in vars(t).items():
        if value > 2 or value < 1:
            if name.startswith("db_"):
                yield f"{name} must be 1 or 2, is {value}"
            elif value < 1:
                yield f"{name} must be at least 1, is {value}"
    if t.n_cub and t.n_l0 % t.n_cub:
        yield f"n_cub = {t.n_cub} must divide n_l0 = {t.n_l0}"


def _l0(p: Partition, room: Room) -> Iterator[str]:
    t = p.tiling
    if (taken := t.k_l0 * max(t.m_l0, t.n_l0)) > room.l0:
        yield f"k_l0 x max(m_l0, n_l0) is {taken}, and L0A and L0B hold {room.l0} fractals a step"
    if (taken := t.db_l0c * t.m_l0 * t.n_l0) > room.l0c:
        yield f"db_l0c x m_l0 x n_l0 is {taken}, and L0C holds {room.l0c} fractals"


def _l1(p: Partition, room: Room) -> Iterator[str]:
    if (taken := room.l1_taken(p.tiling)) > room.l1_bytes:
        what = "A, B and the bias" if room.bias_bytes else "A and B"
        yield f"the panels of {what} take {taken:,} bytes, and L1 holds {room.l1_bytes:,}"


def _bias_table(p: Partition, room: Room) -> Iterator[str]:
    if room.bias_bytes and (taken := p.tiling.db_l0c * p.tiling.n_l0) > room.bias_table:
        yield f"db_l0c x n_l0 is {taken}, and the bias table holds {room.bias_table} units"


def _depths_divide(p: Partition, room: Room) -> Iterator[str]:
    t = p.tiling
    if t.k_al1 % t.k_l0 or t.k_bl1 % t.k_l0:
        yield f"k_l0 = {t.k_l0} must divide k_al1 = {t.k_al1} and k_bl1 = {t.k_bl1}, or part of K is lost"
    elif max(t.k_al1, t.k_bl1) % min(t.k_al1, t.k_bl1):
        yield f"of k_al1 = {t.k_al1} and k_bl1 = {t.k_bl1}, one must divide the other, or part of K is lost"


def _streamed_panels(p: Partition, room: Room) -> Iterator[str]:
    for cut, tiles, depth in ((p.a, "m_al1", "k_al1"), (p.b, "n_bl1", "k_bl1")):
        if cut.residence is Residence.STREAMED and getattr(p.tiling, tiles) > 1:
            yield f"{tiles} must be 1 while {depth} is below K's {p.sizes.k} units, or tiles are skipped"


def _second_panel(p: Partition, room: Room) -> Iterator[str]:
    for cut, extent, operand in ((p.a, p.sizes.m, "A"), (p.b, p.sizes.n, "B")):
        if cut.residence is Residence.WHOLE_K and cut.read_as_one_panel:
            yield (
                f"one core would take {operand}'s {extent} units in whole-K panels of {cut.panel}: "
                "the runtime counts that as one panel, and computes only the first"
            )


def _whole_k(p: Partition, room: Room) -> Iterator[str]:
    if p.tiling.k_dim > 1:
        yield f"k_dim must be 1, is {p.tiling.k_dim}: these kernels would sum only a part of K"


def _one_item(p: Partition, room: Room) -> Iterator[str]:
    t = p.tiling
    if t.batch_l0 == t.batch_cub == 1:
        return
    if not p.batched:
        yield "batch_l0 and batch_cub must be 1: there is no kernel for more, so the launch would fail"
    elif not (
        t.m_l0 >= p.a.share
        and t.n_l0 >= p.b.share
        and t.k_l0 == t.k_al1 == t.k_bl1 >= p.sizes.k
        and t.batch_l0 * t.k_l0 * max(t.m_l0, t.n_l0) <= room.l0
        and t.batch_l0 * t.db_l0c * t.m_l0 * t.n_l0 <= room.l0c
    ):
        yield f"batch_l0 = {t.batch_l0} needs L0 to hold a core's whole share of that many products"


def _within_problem(p: Partition, room: Room) -> Iterator[str]:
    m, n, k, _ = p.sizes
    for what, size, whole, extent in (
        ("m_al1 x m_l0", p.a.panel, "M in units", m),
        ("n_bl1 x n_l0", p.b.panel, "N in units", n),
        ("k_al1", p.a.depth, "K in units", k),
        ("k_bl1", p.b.depth, "K in units", k),
        ("batch_dim", p.tiling.batch_dim, "the batch", p.problem.batch),
    ):
        if size > extent:
            yield f"{what} is {size}, and {whole} only {extent}"


def _one_wave(p: Partition, room: Room) -> Iterator[str]:
    if (blocks := p.tiling.batch_dim * p.a.cores * p.b.cores) > p.chip.cube_cores:
        yield f"the launch has {blocks} blocks, and the {p.chip.name} has {p.chip.cube_cores} cube cores"


_RULES: dict[str, Callable[[Partition, Room], Iterator[str]]] = {
    "R2": _l0,
    "R3": _l1,
    "R4": _bias_table,
    "R5": _depths_divide,
    "R6": _streamed_panels,
    "R7": _second_panel,
    "R8": _whole_k,
    "R9": _one_item,
    "R10": _within_problem,
    "R11": _one_wave,
}
#: No harm is known to come of breaking these, but nothing shows that none does.
_PRECAUTIONS = ("R10", "R11")
