"""The bank's key. The code that fills two of its values is closed, so a record goes out under each form."""

from tiling.banks.keys import GemmCodec, GemmKey
from tiling.problem import Problem

_BF16_CODE = 27


class MatMulV2Codec(GemmCodec):
    def forms(self, problem: Problem) -> dict[str, GemmKey]:
        """The key writes bf16 as fp16 or as itself, and with an NZ weight has 1 or 0 in `*_double_num`."""
        usual = self.key(problem)
        forms = {"usual": usual}
        if problem.dtype == "bf16":
            forms["bf16 as 27"] = usual._replace(
                a_dtype=_BF16_CODE,
                b_dtype=_BF16_CODE,
                out_dtype=usual.out_dtype if problem.out_dtype else _BF16_CODE,
            )
        if problem.format_b == "NZ":
            for name, key in list(forms.items()):
                both = "double_num 0" if name == "usual" else f"{name}, double_num 0"
                forms[both] = key._replace(aub_double_num=0.0, bub_double_num=0.0)
        return forms
