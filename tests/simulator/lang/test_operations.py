"""Vector arithmetic, the fixpipe's scale and array symbols, against NumPy."""

import numpy as np
import pytest

import simulator
from simulator import CheckError, KernelError
from simulator import lang as tw
from tests.simulator.kernels import CHIP, execute, launch, printed, time_us

ROWS, COLS = 16, 64
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, ROWS, COLS)).astype(np.float32)


def on_a_vector_core(compute):
    """`compute(out, x, y, column)` works on views in UB."""

    def body(s):
        given = [tw.input_tensor(name, ROWS, COLS, "fp32") for name in "XY"]
        result = tw.output_tensor("out", ROWS, COLS, "fp32")
        with tw.vector_cores():
            out, x, y = (tw.buffer("UB", ROWS, COLS, "fp32")[0] for _ in range(3))
            column = tw.buffer("UB", ROWS, 1, "fp32")[0]
            with tw.when(tw.core_id() == 0):
                tw.copy(x, given[0])
                tw.copy(y, given[1])
                compute(out, x, y, column)
                tw.copy(result, out)

    return body


def swiglu(out, gate, up, _):
    tw.multiply(out, gate, -1)
    tw.exp(out, out)
    tw.add(out, out, 1)
    tw.divide(out, gate, out)
    tw.multiply(out, out, up)


def softmax(out, x, _, column):
    tw.row_max(column, x)
    tw.subtract(out, x, column)
    tw.exp(out, out)
    tw.row_sum(column, out)
    tw.divide(out, out, column)


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (swiglu, X / (1 + np.exp(-X)) * Y),
        (softmax, np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)),
        (lambda out, x, y, _: tw.maximum(out, x, y), np.maximum(X, Y)),
        (lambda out, x, y, _: tw.maximum(out, x, 0), np.maximum(X, 0)),
        (lambda out, x, y, _: tw.broadcast(out, x.cut(ROWS, 1)), np.tile(X[:, :1], COLS)),
    ],
)
def test_an_epilogue_matches_numpy(compute, expected):
    assert execute(on_a_vector_core(compute), X=X, Y=Y)["out"] == pytest.approx(expected, rel=1e-5)


def test_maximum_still_takes_integers():
    assert tw.maximum(a=3, b=5) == 5
    assert printed(lambda s: tw.printf("%d", tw.maximum(s.n, 4)), n=9) == ["9"]


def test_a_reduction_takes_as_long_as_what_it_reads():
    reducing = time_us(on_a_vector_core(lambda out, x, y, column: tw.row_sum(out, x)))
    assert reducing == pytest.approx(time_us(on_a_vector_core(lambda out, x, y, column: tw.add(out, x, 1))))
    assert reducing < time_us(on_a_vector_core(lambda out, x, y, column: tw.exp(out, x)))


def test_only_a_row_or_a_column_is_broadcast():
    with pytest.raises(CheckError, match="the shape is 2 x 64"):
        execute(on_a_vector_core(lambda out, x, y, _: tw.broadcast(out, x.cut(2, COLS))), X=X, Y=Y)


def dequantising(scales=COLS, out="fp16", loaded=True):
    def body(s):
        a, b = tw.input_tensor("A", ROWS, 32, "int8"), tw.input_tensor("B", 32, COLS, "int8", transposed=True)
        scale, c = tw.input_tensor("scale", 1, COLS, "scale64"), tw.output_tensor("C", ROWS, COLS, out)
        left, right = tw.buffer("L0A", ROWS, 32, "int8")[0], tw.buffer("L0B", 32, COLS, "int8")[0]
        sums = tw.buffer("L0C", ROWS, COLS, "int32")[0]
        staged, table = (tw.buffer(space, 1, COLS, "scale64", layout="ND")[0] for space in ("L1", "FB"))
        tw.copy(left, a)
        tw.copy(right, b)
        tw.mmad(sums, left, right)
        tw.scalar_work(10_000)  # So that the product is ready, and cannot hide the wait for the scale.
        if loaded:
            tw.copy(staged, scale)
            tw.copy(table, staged)
        tw.fixpipe(c, sums, scale=table.cut(1, scales))

    return body


INPUTS = {
    "A": RANDOM.integers(-128, 128, (ROWS, 32), np.int8),
    "B": RANDOM.integers(-128, 128, (COLS, 32), np.int8),
    "scale": RANDOM.uniform(0.001, 0.01, (1, COLS)),
}


@pytest.mark.parametrize("scales", [COLS, 1])
def test_the_fixpipe_scales_each_column_by_the_top_bits_of_its_factor(scales):
    fraction, exponent = np.frexp(INPUTS["scale"][:, :scales].astype(np.float32))
    factors = np.ldexp(np.floor(fraction * 2048) / 2048, exponent)
    sums = (INPUTS["A"].astype(int) @ INPUTS["B"].T).astype(np.float32)
    assert np.array_equal(execute(dequantising(scales), **INPUTS)["C"], (sums * factors).astype(np.float16))
    saturated = np.rint(sums * factors).clip(-128, 127)
    assert np.array_equal(execute(dequantising(scales, "int8"), **INPUTS)["C"], saturated)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (dequantising(scales=32), "the shape is 1 x 32, but must be 1 x 64 or 1 x 1"),
        (dequantising(loaded=False), "unwritten"),
        (dequantising(out="int32"), "cannot scale int32 sums into int32"),
    ],
)
def test_a_wrong_scale_is_refused(body, cause):
    with pytest.raises(KernelError, match=cause):
        execute(body, **INPUTS)


def test_the_scale_takes_time_to_arrive():
    assert time_us(dequantising()) > time_us(dequantising(loaded=False))


def test_arrays_are_read_by_index_and_give_zero_outside():
    def body(s):
        first, second = tw.array_symbol("first"), tw.array_symbol("second")
        for i in tw.loop(-1, second.length + 1):
            tw.printf("%d ", second[i] * s.factor + first.length)

    assert printed(body, first=[7], factor=10, second=(1, 2, 3)) == ["1", "11", "21", "31", "1"]
    assert "second[loop0]" in str(tw.kernel(body)())


def test_a_long_array_is_summed():
    def body(s):
        sizes = tw.array_symbol("sizes")
        for group in tw.loop(sizes.length):
            tw.scalar_work(sizes[group])

    assert time_us(body, sizes=np.arange(5000)) == pytest.approx(sum(range(5000)) / CHIP.clock_mhz)


@pytest.mark.parametrize("value", [3, None, [1.5], "12"])
def test_an_array_needs_integers(value):
    with pytest.raises(KernelError, match="a sequence of integers for sizes"):
        launch(lambda s: tw.scalar_work(tw.array_symbol("sizes")[0]), sizes=value)


def test_the_shortcut_holds_with_more_kinds_of_task_than_it_tracks():
    def body(s):
        rows = tw.array_symbol("rows")
        left, right = tw.buffer("L0A", 128, 64, "fp16")[0], tw.buffer("L0B", 64, 128, "fp16")[0]
        sums = tw.buffer("L0C", 128, 128, "fp32")[0]
        for group in tw.loop(rows.length):
            for _ in tw.loop(8):
                with tw.task(rows[group], group):
                    tw.mmad(sums, left.cut(rows[group], 64), right)

    ragged = launch(body, rows=RANDOM.integers(1, 129, 1024))
    quick, full = (simulator.simulate(ragged, CHIP, quick=quick) for quick in (True, False))
    assert quick.instructions < full.instructions
    assert quick.time_us == pytest.approx(full.time_us, rel=0.005)
