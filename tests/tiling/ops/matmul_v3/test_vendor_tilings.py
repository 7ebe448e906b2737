"""The vendor's defaults and tuned records simulate, and never beat the chip's limits."""

import csv

import pytest

import simulator
from tiling.banks import read_bank
from tiling.ops.matmul_v3.variants import Variant, variant_of
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.roofline import roofline

OP = get_op("MatMulV3")


def assert_simulates(tiling, problem, target, *, as_default=False):
    launch = OP.launch(tiling, problem, target, as_default=as_default)
    timing = simulator.simulate(launch, target.chip, quick=True)
    assert timing.time_us > roofline(problem, target).time_us, problem
    # The quick simulation scales up the counts of the tasks that it skips.
    assert timing.issued_macs >= 0.98 * problem.m * problem.n * problem.k, problem


@pytest.mark.slow
def test_every_default_simulates(reference_data):
    variants = set()
    with (reference_data / "default-tilings" / "default_tilings.csv").open() as table:
        for row in csv.DictReader(table):
            problem = Problem(**{name: row[name] for name in Problem.model_fields if name in row})
            targets = [Target(simulator.get_chip(row["chip"]), cann=cann) for cann in ("8.1", "9.1", "9.2")]
            for tiling, target in {OP.default(problem, target).tiling: target for target in targets}.items():
                assert_simulates(tiling, problem, target, as_default=True)
                variants.add(variant_of(tiling))
    assert variants == set(Variant) - {Variant.ATOMIC_SPLIT_K, Variant.K_SHIFT}


def test_every_hittable_record_simulates(reference_data):
    paths = sorted((reference_data / "banks").glob("Ascend910*_MatMulV3_*.json"))
    cases = [
        (record.tiling(), record.problem(), Target(bank.chip()))
        for bank in (read_bank(path, strict=False) for path in paths)
        for record in bank.records
        if not OP.delivery.codec.faults(record.key)
    ]
    assert len(cases) == 894
    for case in cases:
        assert_simulates(*case)
