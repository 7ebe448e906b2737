import json
from dataclasses import replace

import pytest

from simulator import get_chip
from simulator.errors import LimitError
from tiling.advice import advise, point_to_advice, sweep
from tiling.advice.changes import changes
from tiling.advice.models import Sweep, SweepPoint
from tiling.advice.timer import Timer
from tiling.problem import MAX_DIMENSION, Problem
from tiling.search.report import TuneReport
from tiling.search.results import Candidate, TuneResult
from tiling.simulate.report import simulate_shape
from tiling.workloads import WorkloadOptions, read_upload
from tiling.workloads.workload import Shape, Workload

RAGGED = "16x2048x1376"
MODEL = {
    "model_type": "llama",
    "hidden_size": 768,
    "intermediate_size": 2064,
    "num_attention_heads": 12,
    "num_hidden_layers": 3,
    "vocab_size": 1024,
}


def workload(text, **given):
    return read_upload(text.encode(), WorkloadOptions(chip=get_chip("910B3"), **given))


def test_padding_a_ragged_k_wins_and_says_why_and_what_it_costs():
    read = workload("m,n,k,count,trans_b\n16,2048,1376,10,1\n")
    (advice,) = advise(read).results
    best, shape = advice.best, read.shapes[0]
    assert best.kind == "pad_k"
    assert best.problem.k % 128 == 0
    assert best.time_us == simulate_shape(Shape(best.problem, shape.target)).time_us
    assert best.saved_us == pytest.approx(10 * (simulate_shape(shape).time_us - best.time_us))
    assert best.extra_bytes == (best.problem.k - 1376) * (16 + 2048) * 2
    assert best.speedup_range[0] <= best.speedup <= best.speedup_range[1]
    assert best.speedup_range[0] < best.speedup_range[1]
    assert "rewrite of A (rows of 2,752 bytes) and B" in best.cause
    savings = [alternative.saved_us for alternative in advice.alternatives]
    assert savings == sorted(savings, reverse=True)
    assert {"transpose", "format"} < {alternative.kind for alternative in advice.alternatives}


def test_shapes_are_ranked_by_time_saved_and_one_at_its_limit_is_told_so():
    ragged, large = advise(workload(f"4096x4096x4096\n{RAGGED}", trans_b=True)).results
    assert (ragged.problem.k, ragged.limit) == (1376, None)
    assert (large.best, large.limit, large.standing) == (None, "compute", "at the compute limit")


def test_a_decode_shape_that_streams_its_weight_is_told_to_be_at_the_memory_limit():
    (advice,) = advise(workload("1x65536x8192", trans_b=True, format_b="NZ")).results
    assert (advice.limit, advice.standing) == ("memory", "at the memory limit")


def test_what_the_op_type_refuses_is_never_advised():
    (advice,) = advise(workload("300x1x512", trans_b=True)).results
    assert "format" not in {alternative.kind for alternative in advice.alternatives}
    report = advise(workload("300x1x512", format_b="NZ"))
    assert (report.results, len(report.skipped)) == ([], 1)


def test_a_weight_gradient_has_no_weight_to_store_differently():
    kinds = {change.kind for change in changes(Problem(m=100, n=100, k=100, trans_a=True))}
    assert kinds == {"pad_m", "pad_n", "pad_k", "pad_several"}


def test_padding_stays_within_the_limit_of_a_dimension():
    assert not [change for change in changes(Problem(m=256, n=256, k=MAX_DIMENSION)) if "k" in change.update]


def test_a_model_is_compared_at_the_degrees_that_it_allows():
    read = workload(json.dumps(MODEL), tp=2, tokens=(256,))
    degrees = {degree.tp: degree for degree in advise(read).degrees}
    assert sorted(degrees) == [1, 2, 4]
    step_us = sum(simulate_shape(shape).time_us * shape.count for shape in read.shapes)
    assert (degrees[2].current, degrees[2].time_us) == (True, pytest.approx(step_us))
    assert degrees[1].weight_bytes == 2 * degrees[2].weight_bytes
    assert degrees[1].saved_us < 0
    assert degrees[4].device_time_ratio > 1


def test_a_sweep_shows_the_cliff_after_an_aligned_size():
    swept = sweep(workload(RAGGED, trans_b=True).shapes[0], "k", [1296, 1280, 1288])
    assert [point.size for point in swept.points] == [1280, 1288, 1296]
    assert [point.size for point in swept.cliffs()[0]] == [1280, 1288]
    with pytest.raises(LimitError, match="2,000 sizes"):
        sweep(workload(RAGGED).shapes[0], "k", range(1, 3000))


def test_time_that_only_follows_the_work_is_no_cliff():
    points = [SweepPoint(size=size, time_us=size, roofline_us=1, variant="") for size in (8, 16, 64)]
    assert Sweep(problem=Problem(m=1, n=1, k=1), chip="910B3", dimension="m", points=points).cliffs() == []


def test_a_padded_weight_costs_memory_in_every_layer_of_a_model():
    results = advise(workload(json.dumps(MODEL), tokens=(256,))).results
    down = next(one for one in results if one.name == "down_proj")
    padded = next(other for other in down.alternatives if other.kind == "pad_k")
    assert padded.extra_bytes == (padded.problem.k - 2064) * (256 + 3 * 768) * 2


def test_a_gain_that_can_turn_into_a_loss_is_called_uncertain(monkeypatch):
    monkeypatch.setattr(Timer, "speedup_range", lambda *_: (0.9, 1.5))
    best = advise(workload(RAGGED, trans_b=True)).results[0].best
    assert not best.is_safe
    assert best.notes[0].startswith("uncertain")


@pytest.mark.parametrize(("share", "doubted"), [(1.1, False), (2, True)])
def test_advice_is_only_a_hint_where_the_profile_disagrees(share, doubted):
    (shape,) = workload(RAGGED).shapes
    profiled = replace(shape, ran_as=shape.op, measured_us=share * simulate_shape(shape).time_us)
    (advice,) = advise(Workload([profiled])).results
    assert any("The profile measured" in note for note in advice.notes) == doubted


@pytest.mark.parametrize(("tuned_share", "pointed"), [(1.0, True), (0.1, False)])
def test_tuning_points_to_advice_only_where_it_wins_more(tuned_share, pointed):
    read = workload(RAGGED, trans_b=True, op="auto")
    default_us = simulate_shape(read.shapes[0]).time_us
    result = TuneResult(
        op=read.shapes[0].op,
        chip="910B3",
        cann="9.1",
        cache="cold",
        problem=read.shapes[0].problem,
        verdict="faster",
        reason="",
        reach="unknown",
        default=Candidate(tiling={}, time_us=default_us),
        best=Candidate(tiling={}, time_us=default_us * tuned_share),
    )
    report = TuneReport(results=[result])
    point_to_advice(report, read)
    assert any("tilewright advise" in note for note in report.results[0].notes) == pointed
