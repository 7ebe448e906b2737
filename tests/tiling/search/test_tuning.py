from dataclasses import replace

import pytest

from simulator import get_chip
from tiling.deliver import plan_export
from tiling.registry import create_tiling, get_op
from tiling.search.scoring import TuningCase
from tiling.simulate.report import simulate_shape

NARROW = 3072, 49, 16384
LONG_K = 192, 128, 24576


def test_a_gain_is_rescored_in_full_and_has_a_range(shape, tune):
    narrow = shape(*NARROW)
    [result] = tune(narrow)
    assert result.verdict == "faster"
    assert result.default.time_us == simulate_shape(narrow).time_us
    assert result.best.time_us == simulate_shape(replace(narrow, tiling=result.best.tiling)).time_us
    assert result.speedup == result.default.time_us / result.best.time_us
    assert 0.996 <= result.speedup_range[0] < result.speedup <= result.speedup_range[1]


def test_a_gain_on_a_kernel_shorter_than_any_timed_one_says_so(shape, tune):
    [short], [long] = tune(shape(256, 256, 256), margin=0), tune(shape(*NARROW))
    assert short.speedup_range
    assert any("shorter than about 9 us" in note for note in short.notes)
    assert not any("shorter than" in note for note in long.notes)


def test_a_gain_under_the_margin_keeps_the_default(shape, tune):
    [result] = tune(shape(*NARROW), margin=2)
    assert (result.verdict, result.speedup > 1) == ("keep_default", True)
    assert "within the margin" in result.reason


@pytest.mark.parametrize("where", ["cold", "perturbed"])
def test_a_gain_that_turns_into_a_loss_is_uncertain(shape, tune, monkeypatch, where):
    narrow, honest = shape(*NARROW), TuningCase.time_us
    moved = narrow.target.chip.perturbed()[-1]

    def time_us(case, tiling=None, *, under=None, **options):
        hit = under and tiling and (under.cache == "cold" if where == "cold" else under.chip == moved)
        return honest(case, tiling, under=under, **options) * (3 if hit else 1)

    monkeypatch.setattr(TuningCase, "time_us", time_us)
    [result] = tune(narrow)
    assert result.verdict == "uncertain"
    assert result.speedup_range[0] < 1 < result.speedup
    assert result.candidates
    assert not plan_export([result]).banks


def test_a_shape_at_its_limit_is_not_searched(shape, tune):
    [result] = tune(shape(5120, 4096, 4096, dtype="fp32"))
    assert result.reason.startswith("at the compute limit")
    assert (result.verdict, result.best, result.candidates) == ("keep_default", result.default, [])


def test_problems_under_one_key_get_one_tiling_that_slows_none(shape, tune):
    results = tune(shape(3072, 17, 16384, count=50), shape(3072, 31, 16384, dtype="bf16"))
    assert results[0].verdict == "faster"
    assert results[0].best.tiling == results[1].best.tiling
    assert min(result.speedup for result in results) >= 1
    assert len(plan_export(results).banks[0].records) == 1


def test_an_unaligned_k_gets_no_base_tiling_and_is_told_why(shape, tune):
    [result] = tune(shape(4096, 24, 16383), top=8)
    assert {candidate.tiling["tilingEnable"] for candidate in result.candidates} <= {2, 3}
    assert any("K is unaligned" in note for note in result.notes)


def test_no_split_k(shape, tune):
    [free], [held] = tune(shape(*LONG_K)), tune(shape(*LONG_K), split_k=False)
    assert free.best.tiling["tilingEnable"] == 3
    assert {candidate.tiling["tilingEnable"] for candidate in held.candidates} == {0}
    assert any("default itself splits K" in note for note in held.notes)


def test_top_gives_distinct_legal_candidates_fastest_first(shape, tune):
    square = shape(1024, 1024, 1024)
    [result] = tune(square, top=8)
    tilings = {create_tiling("MatMulV3", candidate.tiling) for candidate in result.candidates}
    times = [candidate.time_us for candidate in result.candidates]
    assert len(tilings) == 8
    assert times == sorted(times)
    assert not any(get_op("MatMulV3").check(tiling, square.problem, square.target) for tiling in tilings)


@pytest.mark.parametrize(
    "fix",
    [{"baseN": 48}, {"baseK": 16}, {"stepKa": 1}, {"dbL0A": 1}, {"tilingEnable": 3}, {"usedCoreNum": 5}],
)
def test_fixed_fields_hold_even_where_the_default_is_faster(shape, tune, fix):
    [result] = tune(shape(512, 512, 4096), fix=fix, ranges={"baseM": (96, 128)})
    for candidate in [result.best, *result.candidates]:
        assert fix.items() <= candidate.tiling.items()
        assert 96 <= candidate.tiling["baseM"] <= 128


@pytest.mark.parametrize("fix", [{"baseM": 512, "baseN": 512}, {"baseM": 0}, {"baseK": 0}, {"stepKb": 0}])
def test_limits_that_nothing_meets_are_reported(shape, tune, fix):
    [result] = tune(shape(128, 128, 8192), fix=fix)
    assert result.verdict == "unsupported"
    assert "no legal tiling" in result.reason


@pytest.mark.parametrize(
    ("sizes", "others"),
    [
        ((256, 256, 131072), {}),
        ((4, 64, 128), {"dtype": "bf16"}),
        ((32768, 65536, 384), {}),
        ((4096, 1, 4096), {}),
        ((1, 1, 1), {"bias": True}),
        ((300, 700, 9000), {"dtype": "fp32", "trans_a": True, "format_b": "NZ", "bias": True}),
    ],
)
def test_odd_shapes(shape, tune, sizes, others):
    [result] = tune(shape(*sizes, cache="cold", **others), budget=12)
    assert result.speedup >= 1
    assert not plan_export([result]).refused or result.reach == "no"


def test_a_simulation_past_the_bound_is_refused(shape, tune):
    [result] = tune(shape(2**31 - 1, 2**31 - 1, 2**31 - 1))
    assert result.verdict == "unsupported"
    assert "the limit is" in result.reason


def test_a_range_between_the_values_of_the_space_is_searched(shape, tune):
    [result] = tune(shape(1024, 256, 6144, op="CatlassMatmul"), ranges={"l1M": (230, 250)})
    assert result.best.tiling["l1M"] == 240


def test_fixed_values_that_break_a_rule_are_told_which(shape, tune):
    [result] = tune(shape(1024, 1024, 1024), fix={"baseM": 256, "baseN": 256})
    assert "L0C needs 262,144 bytes" in result.reason


def test_a_streamed_weight_is_at_the_memory_limit_and_a_tiny_problem_at_none(shape, tune):
    streamed, tiny = tune(shape(16, 28672, 4096, trans_b=True, cache="cold"), shape(4, 64, 128), margin=1)
    assert streamed.reason.startswith("at the memory limit")
    assert tiny.reason.startswith("within the margin")


def test_a_gain_from_launching_fewer_cores_is_uncertain(shape, tune):
    [result] = tune(shape(64, 64, 64, chip=get_chip("910B4").with_constants({"launch_per_core_us": 0.5})))
    assert (result.verdict, result.speedup > 1.2) == ("uncertain", True)
    assert "launching fewer cores" in result.reason


def test_a_gain_from_beyond_the_op_types_domain_is_uncertain(shape, tune, monkeypatch):
    monkeypatch.setattr(type(get_op("MatMulV3")), "beyond_domain", lambda *_: "no device has timed it")
    [result] = tune(shape(*NARROW))
    assert (result.verdict, result.speedup > 1.1) == ("uncertain", True)
    assert result.reason == "no device has timed it"
