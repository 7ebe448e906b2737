"""The figures of docs/accuracy.md, held against regression. CI cross-validates too: .ci/cross_validate.py."""

import csv
from collections import defaultdict
from statistics import median

import numpy as np
import pytest

import simulator
from tiling.accuracy.cases import prepare_cases, simulate_cases
from tiling.accuracy.validation import validate
from tiling.banks import read_bank
from tiling.problem import Target
from tiling.registry import get_op, tunable_ops
from tiling.search import plan, run_task
from tiling.search.settings import Settings
from tiling.simulate.evaluate import Evaluator, launch_of
from tiling.workloads import WorkloadOptions, read_measurements, read_workload
from tiling.workloads.workload import Shape, Workload


def measurements(reference_data, name):
    return read_measurements([reference_data / "measurements" / name], WorkloadOptions())


def test_the_shipped_constants_meet_the_targets(reference_data):
    overall = validate(measurements(reference_data, "matmul_v3.csv")).overall
    assert overall.rows == 888
    assert overall.median_error <= 0.04
    assert overall.p90_error <= 0.15
    assert overall.order >= 0.97
    assert overall.close_order >= 0.93
    assert overall.pick >= 0.98
    assert overall.false_gains <= 0.05
    assert overall.found_gains >= 0.90


@pytest.mark.slow
def test_linear_layers(reference_data):
    path = reference_data / "measurements" / "linear_layers.csv"
    report = validate(read_measurements([path], WorkloadOptions(op="auto", cache="model")))
    assert report.overall.median_error <= 0.13
    # Six weights of over 32 MiB in rotation cannot stay in L2.
    streamed = [row for row in report.rows if row.problem.m <= 128 and row.problem.n * row.problem.k > 2**24]
    assert median(abs(row.simulated_us / row.measured_us - 1) for row in streamed) <= 0.08


@pytest.mark.slow
def test_the_search_calls_a_gain_faster_where_a_device_found_one(reference_data):
    """A bank cannot carry variants 5 and 6."""
    files = ["measurements/matmul_v3.csv", "more-measurements/matmul_v3_variants.csv"]
    defaults, others = defaultdict(list), defaultdict(list)
    for row in read_measurements([reference_data / file for file in files], WorkloadOptions()).rows:
        if row.is_default or row.shape.tiling.get("tilingEnable") not in (5, 6):
            (defaults if row.is_default else others)[row.shape.problem, row.shape.target].append(row.time_us)
    gained = [
        call for call in others if call in defaults and median(defaults[call]) >= 1.1 * min(others[call])
    ]
    tasks = [plan(Workload([Shape(*call, "MatMulV3")]), Settings()).tasks[0] for call in gained]
    assert len(tasks) == 35
    assert np.mean([run_task(task)[0].verdict == "faster" for task in tasks]) >= 0.9


def test_calls_inside_models(reference_data):
    path = reference_data / "more-measurements" / "in_model.csv"
    report = validate(read_measurements([path], WorkloadOptions(), infer_cache=True))
    assert report.overall.median_error <= 0.10
    assert report.by_op["MatMulV2"].median_error <= 0.12


@pytest.mark.slow
@pytest.mark.parametrize("name", ["matmul_v3.csv", "catlass.csv"])
def test_the_quick_mode_stays_within_two_percent(reference_data, name):
    cases = prepare_cases(measurements(reference_data, name).rows)
    errors = np.abs(simulate_cases(cases, quick=True) / simulate_cases(cases) - 1)
    assert errors.max() <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize(("cann", "share"), [("8.1", 0.87), ("9.1", 0.84)])
def test_the_vendors_records_are_mostly_no_slower_than_the_default(reference_data, cann, share):
    op, distinct = get_op("MatMulV3"), {}
    for path in sorted((reference_data / "banks").glob("Ascend910*_MatMulV3_*.json")):
        bank = read_bank(path, strict=False)
        for record in bank.records:
            if record.problem():
                distinct.setdefault((record.tiling(), record.problem()), Target(bank.chip(), cann=cann))
    no_slower = [
        Evaluator(op, problem, target).time_us(tiling) <= 1.03 * Evaluator(op, problem, target).time_us()
        for (tiling, problem), target in distinct.items()
    ]
    assert np.mean(no_slower) >= share


def test_pipe_ratios_in_a_training_run(reference_data):
    path = reference_data / "profiles" / "kernel_details_llm_train_device_id.csv"
    with path.open() as file:
        calls = [call for call in csv.DictReader(file) if call["Type"] == "MatMulV3"]
    differences = []
    for shape in read_workload([str(path)], WorkloadOptions(chip=simulator.get_chip("910B4"))).shapes:
        p = shape.problem
        a, b = (p.k, p.m) if p.trans_a else (p.m, p.k), (p.n, p.k) if p.trans_b else (p.k, p.n)
        own = [call for call in calls if call["Input Shapes"] == '"{},{};{},{}"'.format(*a, *b)]
        if own and shape.ran_as == "MatMulV3":
            ratios = simulator.simulate(launch_of(shape)[1], shape.target.chip).ratios
            cube = [name for name in ratios if name.startswith("aic_")]
            differences += [abs(ratios[name] - median(float(call[name]) for call in own)) for name in cube]
    assert len(differences) == 60
    assert np.mean(differences) <= 0.09
    assert sum(difference <= 0.15 for difference in differences) >= 51


def test_at_most_forty_constants_are_fitted_and_all_have_sources():
    constants = {*simulator.get_chip("910B3").constants, *(c for op in tunable_ops() for c in op.constants)}
    assert 0 < sum(constant.fitted for constant in constants) <= 40
    assert all(constant.unit and constant.source for constant in constants)
