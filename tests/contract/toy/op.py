"""A made-up batched op with a bank key of its own. Nothing outside this folder knows of it."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from simulator import Constant
from simulator import lang as tw
from tiling import Default, OpType, Violation, register_op, register_tiling, uint32
from tiling.errors import InputError
from tiling.problem import Problem
from tiling.registry.calls import Claim, matmuls_of
from tiling.registry.delivery import Delivery, KeyCodec

OP = "ToyBatchMatmul"
LONGEST_SIDE = 128


class ToyKey(NamedTuple):
    items: int
    sides: str

    @property
    def id(self):
        return zlib.crc32(f"{self.items} {self.sides}".encode())

    def to_json(self):
        return self._asdict()


class ToyCodec(KeyCodec):
    def key(self, problem):
        return ToyKey(problem.batch, f"{problem.m}x{problem.n}x{problem.k}")

    def parse(self, info_dict):
        if set(info_dict) != set(ToyKey._fields):
            raise InputError("info_dict must hold items and sides")
        return ToyKey(**info_dict)

    def problem(self, key):
        m, n, k = map(int, key.sides.split("x"))
        return Problem(m=m, n=n, k=k, batch=key.items)


@tw.kernel
def whole_items(s):
    """Each product is one tile."""
    a = tw.input_tensor("A", s.batch * s.m, s.k, "fp16")
    b = tw.input_tensor("B", s.batch * s.k, s.n, "fp16")
    c = tw.output_tensor("C", s.batch * s.m, s.n, "fp16")
    a1 = tw.buffer("L1", s.m, s.k, "fp16", count=s.buffers, name="A1")
    b1 = tw.buffer("L1", s.k, s.n, "fp16", count=s.buffers, name="B1")
    a2 = tw.buffer("L0A", s.m, s.k, "fp16", count=s.buffers, name="A2")
    b2 = tw.buffer("L0B", s.k, s.n, "fp16", count=s.buffers, name="B2")
    sums = tw.buffer("L0C", s.m, s.n, "fp32", count=s.buffers, name="sums")
    for item in tw.loop(s.batch, name="item", parallel=True):
        left, right, x, y, total = a1.next(), b1.next(), a2.next(), b2.next(), sums.next()
        tw.scalar_work("toy_item_cycles")
        tw.copy(left, a.at(item * s.m, 0, s.m, s.k))
        tw.copy(right, b.at(item * s.k, 0, s.k, s.n))
        tw.copy(x, left)
        tw.copy(y, right)
        tw.mmad(total, x, y, accumulate=False)
        tw.fixpipe(c.at(item * s.m, 0, s.m, s.n), total)


@register_tiling(OP)
@dataclass(frozen=True)
class ToyTiling:
    cores: uint32
    buffers: uint32


@register_op
class ToyBatchMatmul(OpType[ToyTiling]):
    name = OP
    further_members = frozenset({"batch"})
    profiled_as = (OP,)
    delivery = Delivery("bank", established=False, codec=ToyCodec())
    constants = (Constant("toy_item_cycles", 400.0, "cycles", "made up"),)
    device_call = Path(__file__).with_name("device_call.py")

    def refusal(self, problem, target):
        sides = problem.m, problem.n, problem.k
        plain = Problem(m=problem.m, n=problem.n, k=problem.k, batch=problem.batch)
        if problem != plain or problem.batch == 1 or any(side % 16 or side > LONGEST_SIDE for side in sides):
            return f"{OP} takes a batch of plain fp16 products, with sides that are multiples of 16 up to 128"
        return None

    def claim(self, problem, target):
        return None if self.cannot_run(problem, target) else Claim(True, "rule", "small batches run the toy")

    def read_call(self, call):
        return [problem for problem in matmuls_of(call, batched=True) if problem.layout == "NN"]

    def default(self, problem, target):
        return Default(ToyTiling(cores=target.chip.cube_cores // 2, buffers=1))

    def complete(self, given, problem, target):
        return replace(self.default(problem, target).tiling, **given)

    def choices(self, problem, target):
        return {"cores": range(1, target.chip.cube_cores + 1), "buffers": [1, 2]}

    def check(self, tiling, problem, target):
        fits = 1 <= tiling.cores <= target.chip.cube_cores and tiling.buffers in (1, 2)
        return [] if fits else [Violation("fit", "cores must be on the chip, and buffers 1 or 2")]

    def launch(self, tiling, problem, target, *, as_default=False):
        sizes = problem.model_dump(include={"m", "n", "k", "batch"})
        return whole_items().bind(tiling.cores, buffers=tiling.buffers, **sizes)

    def slow_tilings(self, tiling, problem, target):
        return [ToyTiling(cores=1, buffers=1)]
