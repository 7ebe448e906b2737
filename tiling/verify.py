"""Checking a tiling's numbers: its kernel runs on random data, and NumPy gives the right answer."""

from typing import TypeVar

import ml_dtypes
import numpy as np

from simulator.execution import NUMPY_TYPES, Matrix, log_for_execution, replay
from tiling.errors import WrongResultError
from tiling.op_type import OpType
from tiling.problem import Problem, Target

T = TypeVar("T")

#: What summing in another order may add in fp32, as a share of a typical element.
_SUMMATION_ERROR = 1e-4
_LARGEST_INTEGER = 8


def verify(op: OpType[T], tiling: T, problem: Problem, target: Target, *, as_default: bool = False) -> float:
    """The largest error as a share of the largest element. Raises if any is more than rounding explains."""
    log = log_for_execution(op.launch(tiling, problem, target, as_default=as_default), target.chip)
    random = np.random.default_rng(0)
    inputs = {
        tensor.name: _random_matrix(random, log.value(tensor.rows), log.value(tensor.cols), tensor.dtype)
        for tensor in log.launch.program.tensors
        if tensor.role == "input"
    }
    result = replay(log, inputs)["C"]
    exact = {name: matrix.astype(np.float64) for name, matrix in inputs.items()}
    a, b = exact.pop("A"), exact.pop("B")
    expected = op.finish_product((a.T if problem.trans_a else a) @ (b.T if problem.trans_b else b), exact)
    return _compare(result, expected)


def _random_matrix(random: np.random.Generator, rows: int, cols: int, dtype: str) -> Matrix:
    if dtype.startswith("int"):
        return random.integers(-_LARGEST_INTEGER, _LARGEST_INTEGER, (rows, cols), NUMPY_TYPES[dtype])
    return random.standard_normal((rows, cols), np.float32).astype(NUMPY_TYPES[dtype])


def _compare(result: Matrix, expected: Matrix) -> float:
    rounding = 0.0 if result.dtype.kind == "i" else float(ml_dtypes.finfo(result.dtype).eps)
    error, size = np.abs(result.astype(np.float64) - expected), np.abs(expected)
    wrong = ~(error <= rounding * size + _SUMMATION_ERROR * max(size.mean(), 1.0))
    if wrong.any():
        row, col = np.unravel_index(wrong.argmax(), wrong.shape)
        raise WrongResultError(
            f"{wrong.sum():,} of {wrong.size:,} elements differ from NumPy's result; the first is "
            f"C[{row}, {col}] = {float(result[row, col]):.6g}, which should be {expected[row, col]:.6g}"
        )
    return float(error.max() / max(size.max(), 1.0))
