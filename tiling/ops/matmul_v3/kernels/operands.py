"""A kernel's tensors, after any pre-pass."""

from functools import partial
from typing import NamedTuple

from simulator.lang import Symbols, input_tensor, output_tensor
from tiling.ops.common.library import Operands
from tiling.ops.common.prepass import as_nz, finish_prepass, vendor_pieces


class V3Form(NamedTuple):
    """What a kernel is compiled for."""

    dtype: str
    trans_a: bool
    trans_b: bool
    nz_b: bool
    bias: bool
    prepass_a: bool
    prepass_b: bool


def operands(s: Symbols, form: V3Form) -> Operands:
    a = input_tensor("A", s.m, s.k, form.dtype, transposed=form.trans_a)
    b = input_tensor("B", s.k, s.n, form.dtype, transposed=form.trans_b, layout="NZ" if form.nz_b else "ND")
    bias = input_tensor("bias", 1, s.n, form.dtype) if form.bias else None
    c = output_tensor("C", s.m, s.n, form.dtype)
    a = as_nz(a, partial(vendor_pieces, s)) if form.prepass_a else a
    b = as_nz(b, partial(vendor_pieces, s)) if form.prepass_b else b
    if form.prepass_a or form.prepass_b:
        finish_prepass()
    return Operands(a, b, bias, c)
