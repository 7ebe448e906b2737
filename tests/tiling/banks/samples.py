"""Records, banks and tuning results to test with."""

from simulator.chips import get_chip
from tiling.banks import Record
from tiling.banks.keys import GemmCodec
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json
from tiling.search.results import Candidate, TuneResult

TARGET = Target(get_chip("910B3"))
NAME = "Ascend910B3_20_AiCore_MatMulV3_runtime_kb.json"
PLACE = f"Ascend910B3/unified_bank/{NAME}"
SQUARE = Problem(m=1024, n=1024, k=1024)
OTHER = Problem(m=512, n=2048, k=512)
#: Two keys with one hash.
COLLIDING = Problem(m=1936, k=3072, n=5120, trans_b=True), Problem(m=1936, k=5120, n=6144, trans_b=True)
CONV = '{"id": 7, "info_dict": {"groups": 1}, "knowledge": {"mL0": 1.50}, "op": "Conv3D", "version": 0}'


def fields(problem, **given):
    return to_json(resolve_tiling(get_op("MatMulV3"), given, problem, TARGET))


def line(problem=SQUARE, **given):
    return Record.build("MatMulV3", GemmCodec().key(problem), fields(problem, **given)).text


def bank_file(folder, *lines, name=NAME):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("".join(f"{text}\n" for text in lines))
    return folder / name


def result(problem=SQUARE, tiling=None, **changes):
    """A gain of 1.25x for a profiled call, unless the changes say otherwise."""
    members = {
        "verdict": "faster", "reason": "", "reach": "yes", "ran_as": "MatMulV3", "batched_under_key": False,
        "speedup": 1.25,
        "default": Candidate(tiling=fields(problem), time_us=50),
        "best": Candidate(tiling=tiling or fields(problem, baseM=128, baseN=128), time_us=40),
    }  # fmt: skip
    conditions = {"op": "MatMulV3", "chip": "910B3", "cann": "9.1", "cache": "cold"}
    return TuneResult(problem=problem, **conditions | members | changes)
