import json
from dataclasses import replace

import pytest

from app.api.routes.advice import AdviceRequest, _advise
from simulator import get_chip
from simulator.errors import LimitError
from tiling.advice import advise, point_to_advice, sweep
from tiling.advice.changes import changed_call, changes, resident_bytes
from tiling.advice.models import Sweep, SweepPoint
from tiling.advice.timer import Timer
from tiling.problem import MAX_DIMENSION, Problem
from tiling.roofline import roofline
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
    return read_upload(text.encode(), WorkloadOptions(chip=get_chip("910B3"), **{"op": "auto"} | given))


def test_padding_a_ragged_k_wins_and_says_why_and_what_it_costs():
    read = workload("m,n,k,count,trans_b\n16,2048,1376,10,1\n")
    (advice,) = advise(read).results
    best, shape = next(one for one in advice.alternatives if one.kind == "pad_k"), read.shapes[0]
    assert best.worthwhile
    assert best.problem.k % 128 == 0
    assert best.time_us == simulate_shape(Shape(best.problem, shape.target, best.op)).time_us
    assert best.saved_us == pytest.approx(10 * (simulate_shape(shape).time_us - best.time_us))
    assert best.extra_bytes == (best.problem.k - 1376) * (16 + 2048) * 2
    assert best.speedup_range[0] <= best.speedup <= best.speedup_range[1]
    assert best.speedup_range[0] < best.speedup_range[1]
    assert "aligns A (rows of 2,752 bytes) and B" in best.cause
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
    (advice,) = advise(workload("300x1x512", trans_b=True, op="MatMulV3")).results
    assert "format" not in {alternative.kind for alternative in advice.alternatives}
    report = advise(workload("300x1x512", format_b="NZ", op="MatMulV3"))
    assert (report.results, len(report.skipped)) == ([], 1)


def test_a_weight_gradient_has_no_weight_to_store_differently():
    kinds = {change.kind for change in changes(Problem(m=100, n=100, k=100, trans_a=True))}
    assert kinds == {"pad_m", "pad_n", "pad_k", "pad_several"}


def test_padding_stays_within_the_limit_of_a_dimension():
    assert not [change for change in changes(Problem(m=256, n=256, k=MAX_DIMENSION)) if "k" in change.update]


def test_a_model_is_compared_at_the_degrees_that_it_allows():
    read = workload(json.dumps(MODEL), tp=2, tokens=(256,), op="MatMulV3")
    degrees = {degree.tp: degree for degree in advise(read).degrees}
    assert sorted(degrees) == [1, 2, 4]
    step_us = sum(simulate_shape(shape).time_us * shape.count for shape in read.shapes)
    assert (degrees[2].current, degrees[2].time_us) == (True, pytest.approx(step_us))
    assert degrees[1].weight_bytes == 2 * degrees[2].weight_bytes
    assert degrees[1].saved_us < 0
    assert degrees[4].device_time_ratio > 1


def test_a_sweep_shows_the_cliff_after_an_aligned_size():
    swept = sweep(workload(RAGGED, trans_b=True, op="MatMulV3").shapes[0], "k", [1296, 1280, 1288])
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
    read = workload(RAGGED, trans_b=True)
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


def test_a_call_that_runs_another_op_is_no_saving_and_the_note_says_what_to_run(tilewright):
    arguments = "advise", RAGGED, "--chip", "910B3", "--trans-b"
    (advice,) = json.loads(tilewright(*arguments, "--json").stdout)["results"]
    assert (advice["op"], advice["runs_as"], advice["limit"]) == ("MatMulV3", "MatMulV2", None)
    assert any(other["speedup"] > 1.05 for other in advice["alternatives"])
    assert not any(other["worthwhile"] or other["saved_us"] for other in advice["alternatives"])
    printed = tilewright(*arguments).stdout
    assert "--op auto" in printed and "pad K" not in printed
    assert "pad K" in tilewright(*arguments, "--op", "auto").stdout


@pytest.mark.parametrize("op", ["auto", "MatMulV3"])
def test_a_change_that_moves_a_call_is_timed_on_the_op_that_then_runs_it(op):
    """A 910B2 ran this call as MatMulV3 with an ND weight, and as MatMulV2 with an NZ one."""
    read = workload("2048x1152x4352", trans_b=True, bias=True, cann="9.0", op=op)
    (advice,) = advise(read).results
    nz = next(other for other in advice.alternatives if other.kind == "format")
    assert (advice.op, nz.op) == ("MatMulV3", "MatMulV2")
    assert nz.time_us == simulate_shape(Shape(nz.problem, read.shapes[0].target, "MatMulV2")).time_us


def test_a_profiled_op_stays_where_the_router_sees_no_move():
    (routed,) = workload(RAGGED, trans_b=True).shapes
    profiled = replace(routed, op="auto", ran_as="MatMul")
    assert (routed.op, changed_call(profiled, routed.problem.changed(k=1408)).op) == ("MatMulV2", "MatMul")


def test_no_k_of_a_model_is_padded_but_that_of_its_mlp():
    ragged = MODEL | {"hidden_size": 720}
    results = advise(workload(json.dumps(ragged), tokens=(256,))).results
    assert {one.name for one in results for a in one.alternatives if a.problem.k != one.problem.k} == {
        "down_proj"
    }


def test_experts_get_no_more_rows_and_each_of_them_costs_memory():
    experts = Problem(m=100, n=120, k=256, groups=8)
    assert not any("m" in change.update for change in changes(experts))
    assert (
        resident_bytes(experts.changed(n=128), 3) - resident_bytes(experts, 3) == 8 * (100 + 3 * 8 * 256) * 2
    )


@pytest.mark.parametrize(
    ("sizes", "kind", "words"),
    [
        ("16x8192x32768", "pad_k", "row pitch: the rows of A and B lie 64 KiB apart"),
        ("2560x768x32768", "format", "row pitch: the rows of B lie 64 KiB apart"),
        ("1x13824x5120", "format", "the rows of B lie 10 KiB apart, which is no power of two"),
        ("2048x1280x3420", "pad_k", "rewrite of A (rows of 6,840 bytes) and B"),
        ("1024x50257x768", "pad_n", "C (rows of 100,514 bytes), so writing the output"),
        ("512x1152x4304", "format", "not in unaligned rows"),
    ],
)
def test_the_cause_is_the_mechanism_that_the_change_removes(sizes, kind, words):
    (advice,) = advise(workload(sizes, trans_b=True)).results
    assert words in next(other.cause for other in advice.alternatives if other.kind == kind)


@pytest.mark.parametrize("layout", ["ND", "NZ"])
def test_the_memory_limit_has_one_meaning_and_no_large_gain_beside_it(layout):
    sizes = "1x13824x5120 1x5120x6912 16x8192x32768 8x6144x4096 32x28672x4096 16x5120x1600 1x65536x8192"
    read = workload(sizes.replace(" ", "\n"), trans_b=True, format_b=layout)
    results = {one.problem: one for one in advise(read).results}
    at_limit = 0
    for shape in read.shapes:
        advice = results[shape.problem]
        limit = roofline(shape.problem, shape.target).limit_reached_by(advice.time_us)
        assert ("at the memory limit" in " ".join(simulate_shape(shape).explanation.sentences)) == bool(limit)
        assert advice.limit == (None if advice.best else limit)
        assert not limit or advice.alternatives[0].speedup < 1.12
        at_limit += bool(limit)
    assert at_limit < len(read.shapes)
    assert at_limit or layout == "ND"


def test_the_service_refuses_large_advice_before_it_simulates(monkeypatch):
    def ask(text, **members):
        request = AdviceRequest(chip="910B3", workload=text, **members)
        return _advise(request, request.options_on(get_chip("910B3")), None, "")

    monkeypatch.setattr(Timer, "run", None)
    many = "\n".join(f"{m}x8001x8001" for m in range(8001, 8101))
    for text, members in [(many, {}), ("65537x65537x65537", {}), ("20480x20480x16128", {"sweep": "n"})]:
        with pytest.raises(LimitError, match="send fewer or smaller shapes"):
            ask(text, **members)
