"""The key of this op's bank. Closed code builds it, so it is inferred from the vendor's records."""

from typing import Any

from tiling.banks.keys import GemmCodec, GemmKey
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.problem import Problem

#: The open code passes this for a bf16 output, but every shipped record has fp16's code instead.
_BF16 = 27


class QuantCodec(GemmCodec):
    """The key has no field for per-token scales or a floating-point bias, so kernels share a record."""

    def key(self, problem: Problem) -> GemmKey:
        mode = Mode.of(problem)
        return super().key(problem)._replace(bias_flag=mode.int_bias, reserved_bool=not mode.per_tensor)

    def forms(self, problem: Problem) -> dict[str, GemmKey]:
        key = self.key(problem)
        if problem.output_type == "bf16":
            return {"usual": key, "bf16": key._replace(out_dtype=_BF16)}
        return {"usual": key}

    def types(self) -> list[dict[str, Any]]:
        return [
            {"dtype": "int8", "out_dtype": output, "per_token": False, "per_tensor": per_tensor}
            for output in ("bf16", "int32", "int8")
            for per_tensor in (False, True)
        ]

    def problem(self, key: GemmKey) -> Problem | None:
        """Of the calls under the key, vLLM's likeliest: only its static layers have an int32 bias."""
        problem = super().problem(key)
        if problem and problem.output_type == "bf16" and not (problem.bias or problem.per_tensor):
            return problem.changed(per_token=True)
        return problem

    def judged_as(self, key: GemmKey) -> Problem | None:
        """No problem has an A in NZ, as a fifth of the vendor's records do, but the rules are the same."""
        return self.problem(key._replace(a_format=GemmKey._field_defaults["a_format"]))

    def describe(self, problem: Problem) -> str:
        """Such as `(1..15)x4096x4096 int8 NN NZ out=fp16/bf16`."""
        mode = Mode.of(problem)
        words = {
            super().describe(problem).split()[0]: True,
            f"int8 {problem.layout}": True,
            "NZ": problem.format_b == "NZ",
            "bias": mode.int_bias,
            f"out={'fp16/bf16' if mode.out_bytes == 2 else mode.out_dtype}": True,
            "per_tensor": mode.per_tensor,
        }
        return " ".join(word for word, applies in words.items() if applies)
