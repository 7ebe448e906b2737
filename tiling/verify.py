"""Checking a tiling: its kernel runs on random data with every check on, and NumPy gives the right answer."""

from typing import TypeVar

import ml_dtypes
import numpy as np

from simulator.errors import KernelError, LimitError
from simulator.execution import Matrix
from simulator.execution.memories import NUMPY_TYPES
from simulator.execution.replay import execute_log, log_for_execution, require_room
from simulator.log import Log
from tiling.errors import WrongResultError
from tiling.op_type import OpType
from tiling.problem import Problem, Target

T = TypeVar("T")

#: The reference is held in float64: 512 MiB.
MAX_OUTPUT_ELEMENTS = 1 << 26

#: What summing in another order may add in fp32, as a share of a typical element.
_SUMMATION_ERROR = 1e-4
_LARGEST_INTEGER = 8
_ELEMENTS_A_BATCH = 1 << 22


def verify(op: OpType[T], tiling: T, problem: Problem, target: Target, *, as_default: bool = False) -> float:
    """The largest error as a share of the largest element. Raises if any is more than rounding explains."""
    require_executable(problem)
    log = log_for_execution(op.launch(tiling, problem, target, as_default=as_default), target.chip)
    inputs = random_inputs(log)
    outputs = execute_log(log, inputs)
    _require_matmul(log.launch.program.name, inputs | outputs, problem)
    a, b = inputs.pop("A"), inputs.pop("B")
    product = _product(a.T if problem.trans_a else a, b.T if problem.trans_b else b)
    others = {name: matrix.astype(np.float64) for name, matrix in inputs.items()}
    return _compare(outputs["C"], op.finish_product(product, others))


def require_executable(problem: Problem) -> None:
    """Refuse a problem that is too large before its kernel is simulated."""
    m, n, k = problem.m, problem.n, problem.k
    require_room((m * k + k * n + m * n) * problem.element_bytes)
    if m * n > MAX_OUTPUT_ELEMENTS:
        raise LimitError(f"execution takes a C of up to {MAX_OUTPUT_ELEMENTS:,} elements, not {m * n:,}")


def random_inputs(log: Log) -> dict[str, Matrix]:
    """The same every time."""
    random = np.random.default_rng(0)
    return {
        tensor.name: _random_matrix(random, log.value(tensor.rows), log.value(tensor.cols), tensor.dtype)
        for tensor in log.launch.program.tensors
        if tensor.role == "input"
    }


def _random_matrix(random: np.random.Generator, rows: int, cols: int, dtype: str) -> Matrix:
    if dtype.startswith("int"):
        return random.integers(-_LARGEST_INTEGER, _LARGEST_INTEGER, (rows, cols), NUMPY_TYPES[dtype])
    return random.standard_normal((rows, cols), np.float32).astype(NUMPY_TYPES[dtype])


def _require_matmul(kernel: str, tensors: dict[str, Matrix], problem: Problem) -> None:
    m, n, k = problem.m, problem.n, problem.k
    shapes = {
        "A": (k, m) if problem.trans_a else (m, k),
        "B": (n, k) if problem.trans_b else (k, n),
        "C": (m, n),
    }
    for name, shape in (shapes | ({"bias": (1, n)} if problem.bias else {})).items():
        if name not in tensors or tensors[name].shape != shape:
            raise KernelError(
                f"for {problem}, kernel {kernel} needs a tensor {name}, stored {shape[0]} x {shape[1]}"
            )


def _product(a: Matrix, b: Matrix) -> Matrix:
    """In float64, a slice of K at a time, so that neither operand is widened whole."""
    product, depth = np.zeros((len(a), b.shape[1])), max(1024, _ELEMENTS_A_BATCH // (len(a) + b.shape[1]))
    for k in range(0, len(b), depth):
        product += a[:, k : k + depth].astype(np.float64) @ b[k : k + depth].astype(np.float64)
    return product


def _compare(result: Matrix, expected: Matrix) -> float:
    rounding = 0.0 if result.dtype.kind == "i" else float(ml_dtypes.finfo(result.dtype).eps)
    size = np.abs(expected)
    largest, slack = max(size.max(), 1.0), _SUMMATION_ERROR * max(size.mean(), 1.0)
    error = result.astype(np.float64)
    # In place, as these are the largest arrays.
    np.abs(np.subtract(error, expected, out=error), out=error)
    with np.errstate(over="ignore"):
        # A sum beyond the type's range is rightly infinite.
        error[np.isinf(result) & (result == expected.astype(result.dtype))] = 0
    wrong = ~(error <= np.add(np.multiply(size, rounding, out=size), slack, out=size))
    if wrong.any():
        row, col = np.unravel_index(wrong.argmax(), wrong.shape)
        raise WrongResultError(
            f"{wrong.sum():,} of {wrong.size:,} elements differ from NumPy's result; the first is "
            f"C[{row}, {col}] = {float(result[row, col]):.6g}, which should be {expected[row, col]:.6g}"
        )
    return float(error.max() / largest)
