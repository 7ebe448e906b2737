"""Profiles and banks for tests to compare."""

from dataclasses import dataclass
from pathlib import Path

from simulator import get_chip
from tiling.banks import Bank, Record
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json

HEADER = (
    "Step Id,Name,Type,Start Time(us),Duration(us),Block Num,"
    "Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types"
)
JITTER = (0, 1, -1, 0.5, -0.5, 0.8, -0.8, 0.2)


@dataclass(frozen=True)
class Ran:
    """A call in fp16, with B stored as [n, k] unless `layout` is NN or NZ."""

    sizes: tuple[int, int, int] | None
    us: float
    op: str = "MatMulV3"
    blocks: int = 20
    layout: str = "NT"
    count: int = 4
    jitter: float = 0.005

    def operands(self):
        if self.sizes is None:
            return "N/A,N/A,N/A,N/A,N/A"
        m, n, k = self.sizes
        b = {"NT": f"{n},{k}", "NN": f"{k},{n}", "NZ": f"{k // 16},{n // 16},16,16"}[self.layout]
        formats = "ND;FRACTAL_NZ" if self.layout == "NZ" else "ND;ND"
        return f'"""{m},{k};{b}""",FLOAT16;FLOAT16,{formats},"""{m},{n}""",FLOAT16'


def profile_text(*calls, steps=2, numbered=False):
    lines = [HEADER]
    for step in range(steps):
        for call in calls:
            for launch in range(call.count):
                us = call.us * (1 + call.jitter * JITTER[(step * call.count + launch) % len(JITTER)])
                start = f"{step if numbered else ''},call,{call.op},{1000 + len(lines)}"
                lines.append(f"{start},{us:.3f},{call.blocks},{call.operands()}")
    return "\n".join(lines) + "\n"


def write_profile(path: Path, *calls, **options):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(profile_text(*calls, **options))
    return path


def bank_of(*sizes, cores=16, l2_tiles=1):
    """MatMulV3 records on a 910B3, whose defaults for large shapes use all 20 cores."""
    op, target = get_op("MatMulV3"), Target(get_chip("910B3"))
    problems = [Problem(m=m, n=n, k=k, trans_b=True) for m, n, k in sizes]
    given = {"usedCoreNum": cores, "l2MTileCnt": l2_tiles, "l2NTileCnt": 1}
    records = [
        Record.build(op.name, op.bank_key(problem), to_json(resolve_tiling(op, given, problem, target)))
        for problem in problems
    ]
    return Bank(target.chip.soc, target.chip.cube_cores, op.name, records)


def write_bank(folder: Path, bank):
    path = folder / bank.relative_path
    path.parent.mkdir(parents=True)
    path.write_text(bank.text())
    return path
