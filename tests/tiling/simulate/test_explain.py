from dataclasses import replace

import pytest

import simulator
from tiling.problem import Problem, Target
from tiling.simulate.evaluate import launch_of
from tiling.simulate.report import compare, simulate_shape
from tiling.simulate.timeline import timeline
from tiling.workloads.workload import Shape

TARGET = Target(simulator.get_chip("910B3"))


def shape(m, n, k, **tiling):
    plain = {
        "policy": "pingpong",
        "splitK": 1,
        "blockCount": 20,
        "l1M": 128,
        "l1N": 256,
        "l1K": 256,
        "l0K": 64,
    }
    return Shape(Problem(m=m, n=n, k=k), TARGET, "CatlassMatmul", tiling=plain | tiling)


def said(result):
    return " ".join(result.explanation.sentences)


@pytest.mark.parametrize(
    "sizes", [(2048, 2048, 2048), (1, 4096, 4096), (256, 256, 32768), (1001, 1003, 2005)]
)
def test_the_breakdown_adds_up_to_the_simulated_time(sizes):
    default = replace(shape(*sizes), op="MatMulV3", tiling=None)
    result = simulate_shape(default)
    parts = dict(result.explanation.breakdown_us).values()
    assert result.time_us == simulator.simulate(launch_of(default)[1], TARGET.chip).time_us
    assert sum(parts) == pytest.approx(result.time_us)
    assert min(parts) >= 0


def test_waves_and_rereads_are_counted():
    result = simulate_shape(shape(2048, 2048, 4096))
    assert "128 tiles in 7 waves; the last wave fills 8 of the 20 cores" in said(result)
    assert "It reads 384 MiB, 12.0 times the size of A and B" in said(result)
    assert result.explanation.reread_bytes == 352 * 2**20
    assert "idle" not in said(result)
    assert "Padding" not in said(result)


def test_fp32_is_bound_by_the_cube_and_not_by_the_fixpipe_that_waits_for_it():
    fp32 = replace(shape(1, 1, 1, l1K=128, l0K=32), problem=Problem(m=2560, n=2048, k=2048, dtype="fp32"))
    figures = simulate_shape(fp32).explanation
    assert figures.sentences[0].startswith("Bound by the cube")
    assert 0 < figures.busy_us["aic_fixpipe"] < figures.busy_us["aic_mac"] / 10


def test_a_thin_problem_is_bound_by_loads_with_idle_cores_and_padding():
    result = simulate_shape(shape(4, 1024, 8192))
    assert result.explanation.sentences[0].startswith("Bound by loading from global memory")
    assert "16 of the 20 cube cores are idle" in said(result)
    assert "wastes 75% of the cube's work" in said(result)
    assert "A and B (16.1 MiB) are read once" in said(result)


def test_a_tiny_problem_is_bound_by_the_launch():
    assert said(simulate_shape(shape(16, 16, 16))).startswith("Bound by the launch")


def test_a_pre_pass_shows_as_time_with_idle_cubes():
    plain, padded = (
        simulate_shape(shape(1024, 1024, 4099, policy="preload", padA=pad)) for pad in (False, True)
    )
    assert "while the vector cores work" in said(padded)
    assert plain.explanation.breakdown_us.vector == pytest.approx(0, abs=1e-6)


def test_a_difference_is_traced_to_idle_cores():
    few, many = (simulate_shape(shape(1280, 2048, 4096, blockCount=cores)) for cores in (5, 20))
    difference = compare(few, many)
    assert difference.speedup == many.time_us / few.time_us < 1
    assert "x slower" in difference.sentences[0]
    assert (
        "on work shared unevenly among the cores: it works on 5 cores, against 20" in difference.sentences[1]
    )
    assert compare(many, few).sentences[1].startswith("It saves")


def test_a_difference_is_traced_to_rereads():
    small = shape(2560, 2048, 2048, l1M=32, l1N=64, l1K=512, l0K=256)
    cause = compare(simulate_shape(small), simulate_shape(shape(2560, 2048, 2048))).sentences[1]
    assert "loading from global memory (MTE2) takes" in cause
    assert "it reads 960 MiB, against 240 MiB" in cause


def test_equal_tilings_have_no_causes():
    result = simulate_shape(shape(256, 256, 256))
    (verdict,) = compare(result, result).sentences
    assert verdict.startswith("It takes the same time")


def test_a_timeline_is_whole_for_a_small_kernel_and_cut_for_a_large_one():
    small, large = timeline(shape(128, 256, 256)), timeline(shape(32768, 32768, 32768), max_spans=200)
    assert small.complete
    assert [span.stage for span in small.spans if span.pipe == "CUBE"] == ["multiply"] * 4
    assert not large.complete
    assert 0 < len(large.spans) <= 200


def test_l2_is_blamed_only_where_loads_bound_the_kernel():
    assert "the limit is L2" in said(simulate_shape(shape(4, 1024, 8192)))
    assert "the limit is L2" not in said(simulate_shape(shape(16, 16, 16)))
