"""The key under which CANN looks a matmul up in a bank, and the hash that serves as a record's id."""

import reprlib
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from tiling.arithmetic import round_up
from tiling.errors import InputError
from tiling.problem import MAX_DIMENSION, DType, Problem, WeightFormat

_CODES = "q" * 11 + "f" * 4 + "i" * 6 + "?" * 7 + "Q" * 6
_JSON_TYPES: dict[str, tuple[type, ...]] = {"f": (int, float), "?": (bool,)}
# MatMulV3 writes bf16 as fp16, so one record serves both.
_DTYPE_CODES: dict[DType, int] = {"fp32": 0, "fp16": 1, "bf16": 1, "int8": 2}
_FORMAT_CODES: dict[WeightFormat, int] = {"ND": 2, "NZ": 29}
_MASK = 0xFFFF_FFFF


class MatmulKey(NamedTuple):
    """The 34 fields of `info_dict`, in the order of the packed 183-byte struct."""

    m: int
    k: int
    n: int
    batch_a1: int = 1
    batch_a2: int = 1
    batch_a3: int = 1
    batch_a4: int = 1
    batch_b1: int = 1
    batch_b2: int = 1
    batch_b3: int = 1
    batch_b4: int = 1
    l1_fused_num: float = 0.0
    aub_double_num: float = 1.0
    bub_double_num: float = 1.0
    fused_double_operand_num: float = 0.0
    a_dtype: int = 1
    b_dtype: int = 1
    out_dtype: int = 1
    a_format: int = 2
    b_format: int = 2
    out_format: int = 2
    trans_a_flag: bool = False
    trans_b_flag: bool = False
    bias_flag: bool = False
    reserved_bool: bool = False
    m_align_flag: bool = True
    k_align_flag: bool = True
    n_align_flag: bool = True
    reserved_params1: int = 0
    reserved_params2: int = 0
    reserved_params3: int = 0
    reserved_params4: int = 0
    reserved_params5: int = 0
    reserved_params6: int = 0

    @classmethod
    def of(cls, problem: Problem) -> "MatmulKey":
        extents = problem.m, problem.n, problem.k
        m, n, k = map(round_up, extents, _units(problem.dtype))
        dtype = _DTYPE_CODES[problem.dtype]
        return cls(
            m=m, k=k, n=n,
            a_dtype=dtype, b_dtype=dtype, out_dtype=dtype, b_format=_FORMAT_CODES[problem.format_b],
            trans_a_flag=problem.trans_a, trans_b_flag=problem.trans_b, bias_flag=problem.bias,
            m_align_flag=m == problem.m, k_align_flag=k == problem.k, n_align_flag=n == problem.n,
        )  # fmt: skip

    @classmethod
    def from_json(cls, members: Mapping[str, Any]) -> "MatmulKey":
        """As strict as CANN's loader: every field must be there, and a flag must be true or false."""
        if missing := [name for name in cls._fields if name not in members]:
            raise InputError(f"info_dict lacks {', '.join(missing)}")
        for name, code in zip(cls._fields, _CODES, strict=True):
            if not _fits(members[name], code):
                wanted = {"f": "a number", "?": "true or false"}.get(code, "an integer in its C type's range")
                raise InputError(f"info_dict.{name} must be {wanted}, not {reprlib.repr(members[name])}")
        return cls(*(members[name] for name in cls._fields))

    def to_json(self) -> dict[str, Any]:
        return dict(sorted(self._asdict().items()))

    @property
    def id(self) -> int:
        return bank_hash(struct.pack("<" + _CODES, *self))

    @property
    def weight_format(self) -> WeightFormat:
        return "NZ" if self.b_format == _FORMAT_CODES["NZ"] else "ND"

    def problem(self) -> Problem | None:
        """The largest problem with this key (fp16 stands for bf16 too), or None if we can describe none."""
        dtype: DType = "fp32" if self.a_dtype == _DTYPE_CODES["fp32"] else "fp16"
        m, n, k = (
            self.m - (not self.m_align_flag),
            self.n - (not self.n_align_flag),
            self.k - (not self.k_align_flag),
        )
        if min(m, n, k) < 1 or max(m, n, k) > MAX_DIMENSION:
            return None
        problem = Problem(
            m=m, n=n, k=k, dtype=dtype, format_b=self.weight_format,
            trans_a=self.trans_a_flag, trans_b=self.trans_b_flag, bias=self.bias_flag,
        )  # fmt: skip
        return problem if MatmulKey.of(problem) == self else None

    def unrounded(self) -> list[str]:
        """Sizes that the runtime's rounding never produces, so that the key cannot match."""
        units = _units("fp32" if self.a_dtype == _DTYPE_CODES["fp32"] else "fp16")
        return [
            f"{name} = {size} is not a positive multiple of {unit}"
            for name, size, unit in zip("mnk", (self.m, self.n, self.k), units, strict=True)
            if size < 1 or size % unit
        ]


def sizes_under_key(problem: Problem) -> list[range]:
    """The values of M, of N and of K that share this problem's key."""
    return [
        range(size - size % unit + 1, round_up(size, unit)) if size % unit else range(size, size + 1)
        for size, unit in zip((problem.m, problem.n, problem.k), _units(problem.dtype), strict=True)
    ]


def bank_hash(packed: bytes) -> int:
    """CANN's chain of `hash_combine`. It ends on the first bytes again where the last ones were meant."""

    def mix(state: int, word: int) -> int:
        return (state ^ (word + 0x9E3779B9 + (state << 6) + (state >> 2))) & _MASK

    words, left_over = divmod(len(packed), 4)
    state, word = 271_828, 0
    for word in struct.unpack_from(f"<{words}I", packed):
        state = mix(state, word)
    for byte in reversed(packed[:left_over]):
        word = (word << 8 | byte) & _MASK
    state = mix(state, word) ^ len(packed)
    return state ^ (state >> 16)


def _units(dtype: DType) -> tuple[int, int, int]:
    return 16, 16, 8 if dtype == "fp32" else 16


def _fits(value: object, code: str) -> bool:
    try:
        struct.pack("<" + code, value)
    except (struct.error, OverflowError):
        return False
    return type(value) in _JSON_TYPES.get(code, (int,))
