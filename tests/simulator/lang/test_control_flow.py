import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simulator
from simulator import lang as tw
from tests.simulator.kernels import CHIP, counting, execute, launch, printed

FACTORS = st.lists(st.integers(1, 6), max_size=3)
RANGES = st.builds(range, st.integers(-5, 9), st.integers(-5, 40), st.integers(1, 4))


def bounds(indices):
    return {"begin": indices.start, "end": indices.stop, "step": indices.step}


def marked(indices, index):
    return f"{index}:{int(index == indices[0])}{int(index == indices[-1])}"


def check_unrolled_loop(indices, factors, cores):
    def body(s):
        for i in tw.loop(s.begin, s.end, s.step, unroll=factors, parallel=cores > 1):
            tw.printf("%d:%d%d ", i, tw.is_first(i), tw.is_last(i))

    dealt = [index for core in range(cores) for index in indices[core::cores]]
    assert printed(body, cores, **bounds(indices)) == [marked(indices, index) for index in dealt]


@settings(max_examples=60)
@given(RANGES, FACTORS, st.integers(1, 4))
def test_every_index_runs_once_and_knows_the_ends_of_the_whole_range(indices, factors, cores):
    check_unrolled_loop(indices, factors, cores)


@pytest.mark.parametrize(
    ("indices", "factors"),
    [
        pytest.param(range(1, 10), [4], id="a start that is no multiple of the factor"),
        pytest.param(range(10), [4, 3], id="factors that do not divide each other"),
        pytest.param(range(0, 5, 2), [2], id="a last partial step"),
    ],
)
def test_the_cases_that_pypto_gets_wrong(indices, factors):
    check_unrolled_loop(indices, factors, cores=1)


def test_each_factor_has_its_own_body():
    def body(s):
        for i, factor in tw.unrolled(s.n, factors=[4, 8]):
            tw.printf(f"%dx{factor}:%d ", i, tw.is_last(i))

    assert printed(body, n=23) == ["0x8:0", "8x8:0", "16x4:0", "20x1:0", "21x1:0", "22x1:1"]
    assert printed(body, n=12) == ["0x8:0", "8x4:1"]


@pytest.mark.parametrize(("n", "word"), [(1, "small"), (15, "middle"), (200, "large")])
def test_branches_follow_a_symbol(n, word):
    def body(s):
        with tw.when(s.n < 10):
            tw.printf("small")
        with tw.otherwise():
            with tw.when(s.n * 2 > 100):
                tw.printf("large")
            with tw.otherwise():
                tw.printf("middle")

    assert printed(body, n=n) == [word]


def test_a_variable_carries_a_value_round_a_loop():
    def body(s):
        total = tw.variable(0)
        for i in tw.loop(s.n):
            with tw.when(i % 2 == 1):
                total.set(total + i)
        tw.printf("%d", total)

    assert printed(body, n=8) == ["16"]


@settings(max_examples=30)
@given(st.integers(-50, 50), st.integers(-9, 9).filter(bool))
def test_symbolic_arithmetic_is_pythons(a, b):
    def expressions(a, b):
        return [
            a + b,
            3 - a,
            a * b,
            a // b,
            a % b,
            -a,
            a < b,
            a >= b,
            a != b,
            tw.ceil_div(a, b),
            tw.gcd(a, b),
        ]

    def body(s):
        for value in expressions(s.a, s.b):
            tw.printf("%d ", value)

    assert printed(body, a=a, b=b) == [str(int(value)) for value in expressions(a, b)]


def test_a_kernel_is_recorded_once_for_each_set_of_static_arguments():
    recordings = []

    @tw.kernel
    def work(s, cycles):
        for _ in tw.loop(s.n):
            recordings.append(cycles)
            tw.scalar_work(cycles)

    timings = [
        simulator.simulate(work(cycles).bind(1, n=n), CHIP) for cycles, n in ((5, 10), (5, 30), (7, 10))
    ]
    assert [round(t.core_times_us[0] * CHIP.clock_mhz) for t in timings] == [50, 150, 70]
    assert recordings == [5, 7]


def test_an_in_place_pair_starts_as_its_input():
    def body(s):
        x = tw.in_place("Y", tw.input_tensor("X", 4, 16, "fp16"))
        with tw.vector_cores():
            row, own = tw.buffer("UB", 1, 16, "fp16")[0], x.at(tw.core_id(), 0, 1, 16)
            tw.copy(row, own)
            tw.add(row, row, row)
            tw.copy(own, row)

    x = counting(4, 16)
    np.testing.assert_array_equal(execute(body, X=x)["Y"], x * [[2], [2], [1], [1]])


@pytest.mark.parametrize(("submit", "first_ends"), [(False, 10), (True, 1010)])
def test_submit_before_loop_holds_every_core_until_all_have_arrived(submit, first_ends):
    def body(s):
        tw.scalar_work(tw.core_id() * 1000)
        for _ in tw.loop(1, submit_before_loop=submit):
            tw.scalar_work(10)

    cycles = simulator.simulate(launch(body, cores=2), CHIP).core_times_us[0] * CHIP.clock_mhz
    assert cycles == pytest.approx(first_ends + submit * CHIP.constant("sync_cycles"))
