"""The tensors of a matmul, and inputs that hold a matrix for each batch or group."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from simulator.lang import Value, View, input_tensor


class Operands(NamedTuple):
    """`a` is M by K, `b` K by N and `bias` 1 by N, however they are stored."""

    a: View
    b: View
    bias: View | None
    c: View


@dataclass(frozen=True)
class Stack:
    """Matrices of one size that are stored one below the other. Indexing gives one of them."""

    first: View

    def __getitem__(self, number: Value) -> View:
        first = self.first
        if first.transposed:
            return first.at(0, number * first.cols, first.rows, first.cols)
        return first.at(number * first.rows, 0, first.rows, first.cols)


def stack(
    name: str,
    count: Value,
    rows: Value,
    cols: Value,
    dtype: str,
    *,
    layout: Literal["ND", "NZ"] = "ND",
    transposed: bool = False,
) -> Stack:
    """An input of `count` matrices, each `rows` by `cols`."""
    size = (rows, count * cols) if transposed else (count * rows, cols)
    return Stack(input_tensor(name, *size, dtype, layout=layout, transposed=transposed).cut(rows, cols))
