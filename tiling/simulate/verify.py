"""Checking a tiling: its kernel runs on random data with every check on, and NumPy gives the right answer."""

from typing import TypeVar

import ml_dtypes
import numpy as np

from simulator.errors import KernelError, LimitError
from simulator.replay.execution import Matrix
from simulator.replay.execution.memories import NUMPY_TYPES
from simulator.replay.execution.replay import execute_log, log_for_execution, require_room
from simulator.replay.log import Log
from tiling.errors import WrongResultError
from tiling.problem import Problem, Target
from tiling.registry.op_type import OpType
from tiling.simulate.evaluate import Evaluator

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
    evaluator = Evaluator(op, problem, target)
    log, call = (
        log_for_execution(evaluator.launch(None if as_default else tiling), target.chip),
        evaluator.draws[0],
    )
    inputs = random_inputs(log)
    outputs = execute_log(log, inputs)
    _require_operands(log.launch.program.name, inputs | outputs, call)
    product = _products(call, inputs.pop("A"), inputs.pop("B"))
    others = {name: matrix.astype(np.float64) for name, matrix in inputs.items()}
    # Rows beyond the last group are never written.
    return _compare(outputs["C"][: len(product)], op.reference(call, product, others))


def require_executable(problem: Problem) -> None:
    """Refuse a problem that is too large before its kernel is simulated."""
    operands = problem.operands
    require_room(sum(operand.bytes for operand in operands.values()))
    if (elements := operands["C"].rows * operands["C"].cols) > MAX_OUTPUT_ELEMENTS:
        raise LimitError(f"execution takes a C of up to {MAX_OUTPUT_ELEMENTS:,} elements, not {elements:,}")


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


def _require_operands(kernel: str, tensors: dict[str, Matrix], problem: Problem) -> None:
    for name, (rows, cols, _) in problem.operands.items():
        if name not in tensors or tensors[name].shape != (rows, cols):
            raise KernelError(f"for {problem}, kernel {kernel} needs a tensor {name}, stored {rows} x {cols}")


def _products(problem: Problem, a: Matrix, b: Matrix) -> Matrix:
    """The product of each matrix of a batch, or of each group, one below the other."""
    lefts = [part.T if problem.trans_a else part for part in np.split(a, problem.batch)]
    if problem.group_sizes:
        lefts = np.split(lefts[0], np.cumsum(problem.group_sizes))[:-1]
    rights = [part.T if problem.trans_b else part for part in np.split(b, len(lefts))]
    products = list(map(_product, lefts, rights))
    return products[0] if len(products) == 1 else np.vstack(products)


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
