"""Your own kernel, tiling class and op type: C = A x B in tiles, with a choice of buffering.

tilewright --plugin examples/my_matmul.py tune 512x256x4096 --op MyMatmul --chip 910B3 --out mine
"""

from dataclasses import asdict, dataclass, replace

from simulator import lang as tw
from tiling import Default, OpType, Violation, register_op, register_tiling, uint32

STEP_K = 64


@tw.kernel
def my_matmul(s, dtype, trans_b):
    """The attributes of `s` are symbols. The other arguments are fixed when the kernel is recorded."""
    a = tw.input_tensor("A", s.m, s.k, dtype)
    b = tw.input_tensor("B", s.k, s.n, dtype, transposed=trans_b)
    c = tw.output_tensor("C", s.m, s.n, dtype)
    a1 = tw.buffer("L1", s.tileM, s.tileK, dtype, count=s.buffers, name="A1")
    b1 = tw.buffer("L1", s.tileK, s.tileN, dtype, count=s.buffers, name="B1", transposed=trans_b)
    a2 = tw.buffer("L0A", s.tileM, STEP_K, dtype, count=s.buffers, name="A2")
    b2 = tw.buffer("L0B", STEP_K, s.tileN, dtype, count=s.buffers, name="B2")
    sums = tw.buffer("L0C", s.tileM, s.tileN, "fp32", name="sums")[0]

    across = tw.ceil_div(s.n, s.tileN)
    for tile in tw.loop(tw.ceil_div(s.m, s.tileM) * across, name="tile", parallel=True):
        top, left = tile // across * s.tileM, tile % across * s.tileN
        rows, cols = tw.piece(top, s.tileM, s.m), tw.piece(left, s.tileN, s.n)
        with tw.task(rows, cols):
            for k in tw.loop(0, s.k, s.tileK, name="panel"):
                depth, panel_a, panel_b = tw.piece(k, s.tileK, s.k), a1.next(), b1.next()
                with tw.stage("load", k=k):
                    tw.copy(panel_a, a.at(top, k, rows, depth))
                    tw.copy(panel_b, b.at(k, left, depth, cols))
                for step in tw.loop(0, depth, STEP_K, name="step"):
                    with tw.stage("multiply"):
                        size = tw.piece(step, STEP_K, depth)
                        x, y = a2.next().cut(rows, size), b2.next().cut(size, cols)
                        tw.scalar_work("handwritten_mmad_cycles")
                        tw.copy(x, panel_a.at(0, step, rows, size))
                        tw.copy(y, panel_b.at(step, 0, size, cols))
                        tw.mmad(sums, x, y, accumulate=k + step > 0)
            with tw.stage("write out"):
                tw.fixpipe(c.at(top, left, rows, cols), sums)


@register_tiling("MyMatmul")
@dataclass(frozen=True)
class MyTiling:
    tileM: uint32
    tileN: uint32
    tileK: uint32
    buffers: uint32


@register_op
class MyMatmul(OpType[MyTiling]):
    name = "MyMatmul"

    def refusal(self, problem, target):
        if problem.element_bytes != 2 or problem.trans_a or problem.bias or problem.format_b != "ND":
            return "MyMatmul takes fp16 or bf16 in ND, with A not transposed and no bias"
        return "MyMatmul takes N and K up to 65,535" if max(problem.n, problem.k) > 65535 else None

    def default(self, problem, target):
        return Default(MyTiling(tileM=128, tileN=256, tileK=256, buffers=2))

    def complete(self, given, problem, target):
        return replace(self.default(problem, target).tiling, **given)

    def choices(self, problem, target):
        sides = range(16, 513, 16)
        return {"tileM": sides, "tileN": sides, "tileK": [64, 128, 256, 512], "buffers": [1, 2]}

    def check(self, t, problem, target):
        chip, slots = target.chip, t.buffers * problem.element_bytes
        needs = {
            "L1": (slots * (t.tileM + t.tileN) * t.tileK, chip.l1_bytes),
            "L0A": (slots * t.tileM * STEP_K, chip.l0a_bytes),
            "L0B": (slots * t.tileN * STEP_K, chip.l0b_bytes),
            "L0C": (4 * t.tileM * t.tileN, chip.l0c_bytes),
        }
        faults = [f"{at} needs {n:,} bytes, has {has:,}" for at, (n, has) in needs.items() if n > has]
        if any(side == 0 or side % 16 for side in (t.tileM, t.tileN, t.tileK)) or t.buffers not in (1, 2):
            faults.append("the tile's sides must be positive multiples of 16, and buffers 1 or 2")
        return [Violation("fit", fault) for fault in faults]

    def launch(self, tiling, problem, target, *, as_default=False):
        program = my_matmul(problem.dtype, problem.trans_b)
        return program.bind(target.chip.cube_cores, m=problem.m, n=problem.n, k=problem.k, **asdict(tiling))
