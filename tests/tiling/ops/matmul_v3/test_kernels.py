"""Each variant's kernel, executed on random data and compared with NumPy."""

from dataclasses import replace
from itertools import islice
from random import Random

import pytest

from simulator import get_chip
from simulator.errors import KernelError
from tiling.arithmetic import ceil_div, round_up
from tiling.errors import WrongResultError
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import (
    BASE_KERNELS,
    DETERMINISTIC_SPLITS,
    RESHAPED_OUTPUTS,
    SINGLE_CORE_SPLITS,
    WHOLE_K,
    Variant,
)
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.simulate.verify import verify

OP = get_op("MatMulV3")
CHIP = get_chip("910B3")
LATEST = Target(CHIP, cann="9.2")
#: Legal tilings to execute for each variant, and the most draws to find them in.
CASES, DRAWS = 30, 5000

SPLITS = SINGLE_CORE_SPLITS | DETERMINISTIC_SPLITS
FLOAT32_ONLY = {Variant.ATOMIC_SPLIT_K, Variant.A_FULL_LOAD, Variant.B_FULL_LOAD_NZ_OUTPUT}
SIXTEEN_BIT_ONLY = {Variant.SPLIT_K_PIPELINED, Variant.A_STRIP_RESIDENT}
NO_PREPASS = FLOAT32_ONLY | {Variant.K_SHIFT, Variant.A_STRIP_RESIDENT, Variant.SPLIT_K_N_OUTERMOST}
NO_PREPASS_OF_B = NO_PREPASS | {Variant.B_FULL_LOAD, Variant.B_FULL_LOAD_PADDED_OUTPUT}


def hard_rules(tiling, problem, target=LATEST):
    """Variants 5 and 6 run only as defaults, which says nothing about their numbers."""
    return {v.rule for v in OP.check(tiling, problem, target) if v.hard} - {"default-only"}


def draw_problem(random, variant):
    dtypes = ["fp16", "bf16"] if variant in SIXTEEN_BIT_ONLY else ["fp16", "bf16", "fp32"]
    members = {
        "m": random.randint(1, 100),
        "n": random.randint(2, 100),
        "k": random.randint(2, 200),
        "dtype": "fp32" if variant in FLOAT32_ONLY else random.choice(dtypes),
        "trans_a": random.random() < 0.5,
        "trans_b": random.random() < 0.5,
        "format_b": random.choice(["ND", "ND", "NZ"]),
        "bias": random.random() < 0.5,
    }
    if variant in DETERMINISTIC_SPLITS:
        members |= {"m": random.randint(1, 300), "n": random.randint(2, 300), "k": random.randint(2, 700)}
    elif variant in SINGLE_CORE_SPLITS and random.random() < 0.5:
        # Then the vector cores convert strip by strip.
        members["n"] = 128
    elif variant is Variant.ATOMIC_SPLIT_K:
        members |= {"trans_a": False, "trans_b": True, "bias": False}
    elif variant is Variant.A_STRIP_RESIDENT:
        members |= {"n": 128 * random.randint(1, 2), "k": 128 * random.randint(1, 3)}
        members |= {"trans_a": False, "format_b": "ND"}
    # Only the inner axis of an operand brings on its pre-pass, so the others stay ragged.
    if members["dtype"] != "fp32":
        inner_a, inner_b = "m" if members["trans_a"] else "k", "k" if members["trans_b"] else "n"
        for axis, forbidden in ((inner_a, NO_PREPASS), (inner_b, NO_PREPASS_OF_B)):
            if variant in forbidden or random.random() < 0.5:
                members[axis] = round_up(members[axis], 16 if members[axis] <= 128 else 128)
    return Problem(**members)


def draw_tiling(random, variant, problem):
    """From the rules alone, and so not only what the search or the default would choose."""
    m, n, k = problem.m, problem.n, problem.k
    base_m, base_n, base_k = (16 * random.randint(1, 3) for _ in range(3))
    step_m = step_n = 1
    step_ka, step_kb = random.choice([(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (2, 4), (3, 3)])
    cores, slice_k = random.randint(1, 6), k
    if variant in DETERMINISTIC_SPLITS:
        base_m, base_n, base_k = 128, 128, 256 // problem.element_bytes
        step_ka = step_kb = random.randint(1, 2)
    elif variant in (Variant.A_FULL_LOAD, Variant.A_STRIP_RESIDENT):
        base_m = round_up(m, 16)
    elif variant in RESHAPED_OUTPUTS:
        base_n = round_up(n, 16)
    block_m, block_n = (16 * random.randint(1, side // 16) for side in (base_m, base_n))

    if variant in SPLITS:
        step_m, step_n = random.randint(1, 2), random.randint(1, 2)
        slice_k = min(step_ka, step_kb) * base_k - 16 * random.randint(0, base_k // 32)
        block_m, block_n = (
            random.choice([size, round_up(ceil_div(size, random.randint(1, 4)), 16)]) for size in (m, n)
        )
        if variant in DETERMINISTIC_SPLITS:
            cores = min(cores, ceil_div(k, slice_k))
    elif variant is Variant.ATOMIC_SPLIT_K:
        base_m = block_m = max(base_m, round_up(ceil_div(m, 2), 16))
        base_n = block_n = max(base_n, round_up(ceil_div(n, 2), 16))
        slice_k = round_up(ceil_div(k, random.randint(1, 5)), 8)
        cores = ceil_div(m, block_m) * ceil_div(n, block_n) * ceil_div(k, slice_k)
    elif variant is Variant.A_FULL_LOAD:
        block_m, step_ka = m, round_up(ceil_div(k, base_k), step_kb)
    elif variant is Variant.A_STRIP_RESIDENT:
        base_k, step_kb = 32 * random.randint(1, 2), random.randint(1, 2)
        block_m, step_ka = m, step_kb * random.randint(1, k // (step_kb * base_k))
        cores = min(cores, ceil_div(n, base_n))
    elif variant in RESHAPED_OUTPUTS:
        block_n, step_kb = base_n, round_up(ceil_div(k, base_k), step_ka)
    elif variant is Variant.B_FULL_LOAD:
        step_kb = round_up(ceil_div(k, base_k), step_ka)
        step_ka, step_m = random.choice([(step_ka, 1), (step_kb, 1), (step_kb, 2)])
        block_m, block_n = base_m * random.randint(1, 3), random.choice([n, base_n, 2 * base_n])
        step_n = ceil_div(block_n, base_n)

    down, across = ceil_div(m, block_m), ceil_div(n, block_n)
    tile_m, tile_n = random.randint(1, down), random.randint(1, across)
    if variant is Variant.A_FULL_LOAD:
        tile_m, tile_n = down, across
    strip = variant is Variant.A_STRIP_RESIDENT
    return Tiling(
        usedCoreNum=cores, singleCoreM=block_m, singleCoreN=block_n, singleCoreK=slice_k,
        baseM=base_m, baseN=base_n, baseK=base_k,
        depthA1=step_m * step_ka * (1 if strip else random.randint(1, 2)),
        depthB1=step_n * step_kb * (2 if strip else random.randint(1, 2)),
        stepM=step_m, stepN=step_n, iterateOrder=random.randint(0, 1), stepKa=step_ka, stepKb=step_kb,
        dbL0A=random.randint(1, 2), dbL0B=random.choice([1, 2, 2]), dbL0C=random.randint(1, 2),
        # Rounding down leaves the last L2 tile oversized, as the vendor's records do.
        l2MTileCnt=random.choice([down // tile_m, ceil_div(down, tile_m)]),
        l2NTileCnt=random.choice([across // tile_n, ceil_div(across, tile_n)]),
        l2MTileBlock=random.choice([0, tile_m, tile_m, tile_m]), l2NTileBlock=tile_n,
        l2IterateOrder=random.randint(0, 2), tilingEnable=variant.value,
    )  # fmt: skip


def legal_cases(variant):
    random = Random(variant.value)
    for _ in range(DRAWS):
        problem = draw_problem(random, variant)
        tiling = draw_tiling(random, variant, problem)
        target = Target(CHIP, cann=random.choice([variant.first_release, "9.2"]))
        if not hard_rules(tiling, problem, target):
            yield tiling, problem, target


def first(count, cases):
    chosen = list(islice(cases, count))
    assert len(chosen) == count
    return chosen


@pytest.mark.parametrize("variant", Variant, ids=lambda variant: variant.label)
def test_legal_tilings_give_numpys_result(variant):
    for case in first(CASES, legal_cases(variant)):
        assert verify(OP, *case) < 0.01, case


@pytest.mark.parametrize("variant", Variant, ids=lambda variant: variant.label)
def test_those_tilings_reach_every_form_of_the_kernel(variant):
    problems = [problem for _, problem, _ in first(CASES, legal_cases(variant))]
    atomic, strip = variant is Variant.ATOMIC_SPLIT_K, variant is Variant.A_STRIP_RESIDENT
    assert len({p.dtype for p in problems}) == 3 - 2 * (variant in FLOAT32_ONLY) - (
        variant in SIXTEEN_BIT_ONLY
    )
    assert len({p.layout for p in problems}) == (1 if atomic else 2 if strip else 4)
    assert any(p.bias for p in problems) != atomic
    assert any(p.format_b == "NZ" for p in problems) != strip
    assert any(prepass(p, CHIP)[0] for p in problems) == (variant not in NO_PREPASS)
    assert variant in NO_PREPASS_OF_B or any(prepass(p, CHIP)[1] for p in problems)


def one_l2_tile(tiling, **fields):
    return replace(tiling, l2MTileCnt=1, l2NTileCnt=1, **fields)


def short_sum(t, problem):
    return replace(t, singleCoreK=problem.k // 2)


def block_taller_than_its_tile(t, problem):
    return problem.m > t.baseM and one_l2_tile(t, singleCoreM=t.baseM + 16)


def block_wider_than_its_tile(t, problem):
    return problem.n > t.baseN and one_l2_tile(t, singleCoreN=t.baseN + 16)


def no_l2_tile(t, problem):
    return replace(t, l2NTileCnt=0, l2MTileBlock=1)


def slice_longer_than_its_panel(t, problem):
    length = min(t.stepKa, t.stepKb) * t.baseK + 16
    return problem.k >= length and replace(t, singleCoreK=length, usedCoreNum=1)


def core_without_a_slice(t, problem):
    return replace(t, usedCoreNum=ceil_div(problem.k, t.singleCoreK) + 1)


def piece_without_a_core(t, problem):
    return replace(t, usedCoreNum=t.usedCoreNum - 1)


def steps_that_do_not_nest(t, problem):
    return problem.k > 3 * t.baseK and replace(t, stepKa=3, stepKb=2, depthA1=6, depthB1=4)


BREAKAGES = [
    (short_sum, "whole-k", WHOLE_K),
    (block_taller_than_its_tile, "one-tile", BASE_KERNELS | RESHAPED_OUTPUTS),
    (block_wider_than_its_tile, "one-tile", BASE_KERNELS | {Variant.A_FULL_LOAD}),
    (no_l2_tile, "l2-tiles", WHOLE_K - {Variant.A_FULL_LOAD}),
    # The pipelined kernel sizes its own buffers.
    (slice_longer_than_its_panel, "slice", SPLITS - {Variant.SPLIT_K_PIPELINED}),
    (core_without_a_slice, "slice-per-core", DETERMINISTIC_SPLITS),
    (piece_without_a_core, "piece-per-core", {Variant.ATOMIC_SPLIT_K}),
    (steps_that_do_not_nest, "k-steps", BASE_KERNELS),
]


@pytest.mark.parametrize(
    ("breakage", "rule", "variant"),
    [
        pytest.param(breakage, rule, variant, id=f"{breakage.__name__}-{variant.value}")
        for breakage, rule, variants in BREAKAGES
        for variant in sorted(variants)
    ],
)
def test_tilings_that_break_a_coverage_rule_do_not(breakage, rule, variant):
    cases = (
        (broken, problem, target)
        for tiling, problem, target in legal_cases(variant)
        if (broken := breakage(tiling, problem)) and hard_rules(broken, problem, target) == {rule}
    )
    for case in first(4, cases):
        with pytest.raises((WrongResultError, KernelError)):
            verify(OP, *case)


@pytest.mark.parametrize(
    ("problem", "variant"),
    [
        (Problem(m=8253, n=5, k=4), Variant.BASE),
        (Problem(m=40, n=2100, k=50, dtype="bf16"), Variant.BASE),
        (Problem(m=40, n=16, k=1048, dtype="fp32", trans_a=True), Variant.DETERMINISTIC_SPLIT_K),
        (Problem(m=130, n=135, k=1001, trans_a=True, bias=True), Variant.DETERMINISTIC_SPLIT_K_NZ),
        (Problem(m=7, n=40, k=4096, dtype="fp32", trans_b=True), Variant.A_FULL_LOAD),
        (Problem(m=2000, n=32, k=88), Variant.B_FULL_LOAD),
        (Problem(m=10250, n=21, k=24), Variant.B_FULL_LOAD_PADDED_OUTPUT),
        (Problem(m=10250, n=21, k=24, dtype="fp32"), Variant.B_FULL_LOAD_NZ_OUTPUT),
    ],
    ids=str,
)
def test_defaults_give_numpys_result(problem, variant):
    """A default can cancel a pre-pass, and these shapes also take the pre-pass's other routines."""
    tiling = OP.default(problem, LATEST).tiling
    assert tiling.tilingEnable == variant
    assert verify(OP, tiling, problem, LATEST, as_default=True) < 0.01
