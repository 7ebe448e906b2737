"""Entries and results for one narrow problem."""

import simulator
from app.store import Measured
from app.store.entries import Fact
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.registry.fields import to_json
from tiling.search.results import Candidate, TuneResult

CHIP = simulator.get_chip("910B3")
OP = get_op("MatMulV3")
PROBLEM = Problem(m=4096, n=32, k=16384)
DEFAULT = to_json(OP.default(PROBLEM, Target(CHIP)).tiling)
SUBJECT = {"op": OP.name, "chip": CHIP.name, "problem": PROBLEM, "cann": "9.1", "cache": "cold"}
MADE_BY = {"simulator_version": simulator.VERSION, "chip_fingerprint": CHIP.fingerprint_for(OP.constants)}


def tiling(base_m):
    return to_json(
        OP.complete(
            {"tilingEnable": 0, "baseM": base_m, "baseN": 32, "l2MTileCnt": 1, "l2NTileCnt": 1},
            PROBLEM,
            Target(CHIP),
        )
    )


def simulated(base_m, time_us, **changes):
    members = SUBJECT | MADE_BY | {"verdict": "faster", "default_time_us": 100} | changes
    return Fact(**members, tiling=tiling(base_m), time_us=time_us, origin="simulated")


def imported(base_m):
    return Fact(op=OP.name, chip=CHIP.name, problem=PROBLEM, tiling=tiling(base_m))


def run(base_m, time_us, **changes):
    """A measurement; of the default if `base_m` is None."""
    given = tiling(base_m) if base_m else None
    return Measured(**SUBJECT | changes, tiling=given, is_default=not base_m, time_us=time_us)


def result(base_m, time_us):
    best, default = Candidate(tiling=tiling(base_m), time_us=time_us), Candidate(tiling=DEFAULT, time_us=100)
    outcome = {"verdict": "faster", "reason": "", "reach": "unknown", "speedup": 100 / time_us}
    return TuneResult(**SUBJECT, **MADE_BY, **outcome, default=default, best=best, candidates=[best])
