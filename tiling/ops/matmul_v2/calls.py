"""Which calls reach the op types of this folder, and how a profile records them."""

from dataclasses import replace

from tiling.errors import InputError, UnsupportedError
from tiling.problem import Problem
from tiling.registry.calls import Claim, ProfiledCall, matmuls_of

_FLOATS = ("fp16", "bf16", "fp32")


def float_refusal(op: str, problem: Problem) -> str | None:
    if problem.dtype not in _FLOATS:
        return f"{op} takes fp16, bf16 and fp32, not {problem.dtype}"
    if problem.output_type not in (problem.dtype, "fp32"):
        return f"{op} writes the input's type or fp32, not {problem.output_type}"
    if problem.bias_type not in (problem.dtype, "fp32"):
        return f"{op} takes a bias of the input's type or of fp32, not of {problem.bias_type}"
    if problem.format_b == "NZ" and 1 in (problem.n, problem.k):
        return f"CANN refuses NZ weights with {'N' if problem.n == 1 else 'K'} = 1: keep this weight as ND"
    return None


def batched_claim(op: str, problem: Problem) -> Claim | None:
    """The claim of BatchMatMulV2 or of BatchMatMulV3. aclnn's test for most shapes is closed."""
    if problem.batch == 1 or problem.groups or problem.dtype not in _FLOATS:
        return None
    on_v2 = op == "BatchMatMulV2"
    if problem.format_b == "NZ":
        return Claim(not on_v2, "rule", "aclnn gives a batch of NZ weights to BatchMatMulV3")
    if problem.out_dtype == "fp32":
        return Claim(not on_v2, "rule", "aclnn gives a 16-bit batch with an fp32 output to BatchMatMulV3")
    if problem.bias:
        return Claim(on_v2, "rule", "aclnn gives a batch with a bias to BatchMatMulV2")
    return Claim(on_v2, "pattern", "on devices, batched calls ran as BatchMatMulV2")


def read_floats(call: ProfiledCall, *, batched: bool) -> list[Problem]:
    """The type of a bias is left out: CANN widens it by itself, and no key holds it."""
    if call.inputs and call.inputs[0].dtype == "int8":
        raise UnsupportedError("inputs of type int8 are not modelled for this op")
    widened = {"out_dtype": "fp32"} if call.output.dtype == "fp32" else {}
    return matmuls_of(call, batched=batched, **widened)


def read_permuted(call: ProfiledCall) -> list[Problem]:
    """The output is (M, batch, N), and A is that way round or has the batch first."""
    if len(call.inputs) < 2 or len(call.inputs[0].shape) != 3 or len(call.output.shape) != 3:
        raise InputError("TransposeBatchMatMul takes two inputs, and its A and output have three dimensions")
    a, b, *others = call.inputs
    batch, m = b.matrices, a.matrices * a.matrix[0] // b.matrices
    if batch not in a.shape[:2]:
        raise InputError(f"the shapes disagree: B holds {batch} matrices, and A is {a.shape}")
    # The op can also split the output's batch, so only its size is a sure guide to N.
    n = call.output.matrices * call.output.matrix[0] * call.output.matrix[1] // (batch * m)
    plain = ProfiledCall(
        (replace(a, shape=(batch, m, a.shape[2])), b, *others),
        replace(call.output, shape=(batch, m, max(n, 1))),
    )
    layouts = read_floats(plain, batched=True)
    return [problem for problem in layouts if not problem.trans_a] or layouts
