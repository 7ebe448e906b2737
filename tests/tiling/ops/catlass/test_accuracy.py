"""The simulator must keep ranking CATLASS tilings as devices did.

Huawei measured these times on a 20-core 910B, and published them in CATLASS's README, its tuning guide and
its tuner's listings (github.com/hicann/catlass). They disagree on absolute times, so only order counts.
"""

from simulator import get_chip
from tiling.accuracy.cases import prepare_cases, simulate_cases
from tiling.accuracy.figures import figures
from tiling.problem import Problem, Target
from tiling.workloads import Measurement, WorkloadOptions, read_measurements
from tiling.workloads.workload import Shape

STOCK = 128, 256, 256, 64
#: A source, a problem, the fields that its runs share, and microseconds by (l1M, l1N, l1K, l0K).
PUBLISHED = [
    (
        "autotune", Problem(m=1024, n=256, k=6144), {"policy": "pingpong"},
        {
            (128, 128, 512, 128): 45.43, (128, 128, 256, 128): 48.52, (128, 128, 256, 64): 52.43,
            (128, 128, 128, 128): 55.62, (64, 128, 512, 128): 61.11, (64, 128, 256, 128): 67.94,
            (64, 128, 128, 128): 71.23, STOCK: 75.19, (128, 256, 128, 64): 80.26,
            (64, 64, 512, 128): 84.31, (64, 64, 256, 128): 85.54, (64, 64, 128, 128): 97.47,
        },
    ),
    (
        "autotune", Problem(m=1024, n=576, k=6144, trans_b=True),
        {"policy": "preload", "swizzleDirection": 0},
        {
            (256, 128, 256, 64): 90.29, (128, 128, 256, 128): 102.72, (128, 128, 512, 128): 105.46,
            (128, 128, 256, 64): 107.89, (128, 128, 512, 64): 109.11, (128, 64, 512, 128): 126.27,
            (64, 128, 512, 128): 128.89, (64, 128, 256, 128): 138.08, STOCK: 155.21,
            (64, 128, 256, 64): 157.18, (64, 256, 256, 64): 166.02, (64, 64, 1024, 256): 166.26,
            (64, 256, 128, 64): 172.84, (64, 64, 512, 256): 175.4, (64, 64, 256, 256): 212.98,
        },
    ),
    (
        "guide", Problem(m=20, n=6144, k=16384), {"policy": "preload", "shuffleK": False},
        {STOCK: 238.8, (32, 320, 128, 32): 252.4},
    ),
    (
        "guide", Problem(m=20, n=6144, k=16384, format_b="NZ"), {"policy": "preload", "shuffleK": False},
        {(32, 320, 128, 32): 139.6, STOCK: 181.4},
    ),
    (
        "guide", Problem(m=1024, n=576, k=6144, trans_b=True), {"policy": "preload"},
        {(256, 128, 256, 64): 48.6, STOCK: 72.5},
    ),
    (
        "readme", Problem(m=256, n=512, k=1024), {"policy": "pingpong", "swizzleDirection": 1},
        {
            (64, 128, 128, 64): 16.99, (128, 128, 128, 64): 20.19, (128, 64, 128, 64): 21.54,
            (64, 64, 128, 64): 24.53, (64, 64, 64, 64): 27.69,
        },
    ),
]  # fmt: skip


def published_timings():
    target = Target(get_chip("910B3"), cache="warm")
    for source, problem, shared, times in PUBLISHED:
        for tile, time_us in times.items():
            tiling = shared | dict(zip(("l1M", "l1N", "l1K", "l0K"), tile, strict=True))
            shape = Shape(problem, target, "CatlassMatmul", tiling=tiling)
            yield Measurement(shape, time_us, source, is_default=tile == STOCK)


def score(timings):
    cases = prepare_cases(list(timings))
    assert [case.refusal for case in cases if case.refusal] == []
    return figures(cases, simulate_cases(cases))


def test_tilings_are_ranked_as_devices_ranked_them():
    found = score(published_timings())
    print(found)
    assert found.order >= 0.90
    assert found.pick >= 0.95
    assert found.found_gains >= 0.80


def test_these_are_the_timings_of_the_reference_data(reference_data):
    reference = read_measurements([reference_data / "measurements" / "catlass.csv"], WorkloadOptions())
    assert score(reference.rows) == score(published_timings())


def test_a_tile_whose_rows_straddle_lines_is_no_gain_as_on_the_device():
    rows = [row for row in published_timings() if row.shape.problem == Problem(m=20, n=6144, k=16384)]
    for cache in ("cold", "warm"):
        stock, straddling = simulate_cases(prepare_cases([row.with_cache(cache) for row in rows]))
        assert stock / straddling < 1.05
