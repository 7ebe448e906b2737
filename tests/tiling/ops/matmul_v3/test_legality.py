from dataclasses import replace

import pytest

from simulator.chips import get_chip
from tiling.errors import InputError
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json

OP = get_op("MatMulV3")
TARGET = Target(get_chip("910B3"), "9.2")
SQUARE = Problem(m=2048, n=2048, k=2048)
LONG_K = Problem(m=256, n=256, k=32768)
SMALL_FP32 = Problem(m=16, n=256, k=4096, dtype="fp32", trans_b=True)
TALL = Problem(m=16384, n=80, k=128, dtype="fp32")
#: A problem that suits each variant.
SUITED = {
    0: SQUARE,
    2: Problem(m=2560, n=4096, k=32768),
    3: LONG_K,
    4: SMALL_FP32,
    10: SMALL_FP32,
    12: Problem(m=64, n=8192, k=8192),
    20: Problem(m=16384, n=64, k=128),
    1020: TALL,
    2003: LONG_K,
    2020: TALL,
    10000: SQUARE,
}


def tiling(problem, **given):
    return resolve_tiling(OP, given, problem, TARGET)


def hard(violations):
    return [violation.message for violation in violations if violation.hard]


@pytest.mark.parametrize("variant", SUITED)
def test_each_variant_completes_to_a_legal_record(variant):
    whole = tiling(SUITED[variant], tilingEnable=variant)
    assert whole.tilingEnable == variant
    assert hard(OP.check_record(whole, SUITED[variant], TARGET)) == []


@pytest.mark.parametrize(
    ("variant", "changes", "message"),
    [
        (0, {"baseM": 256}, "L0C needs 262,144 bytes, has 131,072"),
        (0, {"baseM": 512}, "L0A needs 131,072 bytes, has 65,536"),
        (0, {"baseK": 128}, "L0B needs 131,072 bytes, has 65,536"),
        (0, {"depthB1": 16}, "L1 needs 786,432 bytes, has 524,288"),
        (0, {"usedCoreNum": 21}, "usedCoreNum is 21, 910B3 has 20 cores"),
        (0, {"stepKa": 0}, "stepKa must be at least 1, is 0"),
        (0, {"dbL0A": 3}, "dbL0A must be 1 or 2, is 3"),
        (0, {"iterateOrder": 2}, "iterateOrder must be 0 or 1, is 2"),
        (0, {"baseK": 24}, "baseK must be a multiple of 16, is 24"),
        (0, {"stepKb": 3}, "one of stepKa (8) and stepKb (3) must divide the other"),
        (0, {"stepM": 2}, "stepM above 1 needs stepKa x baseK (512) to cover singleCoreK (2,048)"),
        (0, {"singleCoreM": 256}, "singleCoreM must be at most baseM (128), is 256"),
        (0, {"singleCoreK": 1024}, "singleCoreK must be K (2,048), is 1,024"),
        (0, {"l2MTileCnt": 2}, "the last L2 tile along M is empty: 2 x 16 blocks, but the output has 16"),
        (0, {"l2IterateOrder": 3}, "l2IterateOrder must be 0, 1 or 2, is 3"),
        (0, {"tilingEnable": 7}, "tilingEnable 7 names no kernel"),
        (0, {"tilingEnable": 4}, "needs fp32, not fp16"),
        (2, {"tilingEnable": 6}, "a bank cannot carry it"),
        (2, {"singleCoreK": 1024}, "singleCoreK must be at most stepKa x baseK"),
        (3, {"baseN": 64}, "compiled for a base tile of 128x128x128, not 128x64x128"),
        (4, {"usedCoreNum": 3}, "usedCoreNum must be blocks x K slices"),
        (10, {"singleCoreM": 8}, "singleCoreM must be M (16), is 8"),
        (12, {"baseM": 32}, "M must be at most baseM (32), is 64"),
        (20, {"l2IterateOrder": 0}, "l2IterateOrder must be 1 or 2, since 64 blocks go to 20 cores"),
        (1020, {"singleCoreN": 64}, "N must be at most singleCoreN (64), is 80"),
    ],
)
def test_a_broken_rule_is_reported_with_its_numbers(variant, changes, message):
    broken = replace(tiling(SUITED[variant], tilingEnable=variant), **changes)
    assert message in "\n".join(hard(OP.check_record(broken, SUITED[variant], TARGET)))


def test_every_broken_rule_is_reported():
    problem = SQUARE.model_copy(update={"bias": True})
    broken = replace(tiling(problem), baseN=512, usedCoreNum=99, singleCoreK=1)
    rules = {violation.rule for violation in OP.check(broken, problem, TARGET)}
    assert {"cores", "l0b", "l0c", "l1", "the-bias-table", "whole-k"} <= rules


def test_a_prudent_rule_bars_only_the_export():
    imprudent = replace(tiling(SQUARE), dbL0C=2)
    assert [violation.hard for violation in OP.check(imprudent, SQUARE, TARGET)] == [False]
    assert "dbL0C asks for 262,144 bytes" in OP.export_refusal(imprudent, SQUARE, TARGET)
    assert OP.export_refusal(tiling(SQUARE), SQUARE, TARGET) is None


def test_a_record_must_suit_every_size_under_its_key():
    ragged = Problem(m=2048, n=2048, k=2047)
    assert hard(OP.check(tiling(ragged), ragged, TARGET)) == []
    assert "would serve K = 2,033 to 2,047" in OP.export_refusal(tiling(ragged), ragged, TARGET)
    # Four slices of 97 at K = 300, but three at K = 289.
    short = Problem(m=128, n=128, k=300)
    split = replace(tiling(short, tilingEnable=3), singleCoreK=97, usedCoreNum=4)
    assert hard(OP.check(split, short, TARGET)) == []
    assert hard(OP.check_record(split, short, TARGET))[0].startswith("at 128x128x289, under the same key")


@pytest.mark.parametrize(
    ("variant", "lacking", "having"), [(4, "8.1", "8.5"), (10000, "8.1", "8.5"), (12, "9.1", "9.2")]
)
def test_the_release_decides_which_variants_may_be_exported(variant, lacking, having):
    problem = SUITED[variant]
    whole = tiling(problem, tilingEnable=variant)
    assert f"needs CANN {having} or later" in OP.export_refusal(whole, problem, replace(TARGET, cann=lacking))
    assert OP.export_refusal(whole, problem, replace(TARGET, cann=having)) is None


def test_a_record_must_also_run_in_hf32_mode():
    problem = SMALL_FP32.model_copy(update={"k": 4104})
    assert "HF32" in OP.export_refusal(tiling(problem, tilingEnable=4), problem, TARGET)


def test_a_partial_tiling_keeps_its_fields_and_derives_the_rest():
    fields = to_json(tiling(SQUARE, baseM=256, baseN=128))
    derived = {"singleCoreM": 256, "singleCoreN": 128, "stepKa": 4, "stepKb": 8, "l2NTileBlock": 16}
    assert fields.items() >= derived.items()
    assert tiling(SQUARE, baseM=128) == tiling(SQUARE)
    assert tiling(SQUARE, baseM=256).baseN == 128
    assert tiling(SQUARE, baseM=256, baseN=256).baseN == 256
    assert tiling(LONG_K, usedCoreNum=8) == replace(tiling(LONG_K), usedCoreNum=8)
    with pytest.raises(InputError, match="baseM must be at least 1"):
        tiling(SQUARE, baseM=0)
