"""The key under which CANN looks a matmul up in a bank, and the hash that serves as a record's id."""

import reprlib
import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from tiling.arithmetic import round_up
from tiling.errors import InputError
from tiling.problem import MAX_DIMENSION, DType, Problem, ResultType, WeightFormat
from tiling.registry.delivery import KeyCodec

_CODES = "q" * 11 + "f" * 4 + "i" * 6 + "?" * 7 + "Q" * 6
_LAYOUT = struct.Struct("<" + _CODES)
_USUAL_TYPES = tuple({"f": float, "?": bool}.get(code, int) for code in _CODES)
_JSON_TYPES: dict[str, tuple[type, ...]] = {"f": (int, float), "?": (bool,)}
#: The keys that are known write bf16 as fp16, so one record serves both.
DTYPE_CODES: dict[ResultType, int] = {"fp32": 0, "fp16": 1, "bf16": 1, "int8": 2, "int32": 3}
_FORMAT_CODES: dict[WeightFormat, int] = {"ND": 2, "NZ": 29}
_MASK = 0xFFFF_FFFF


class GemmKey(NamedTuple):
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
    def from_json(cls, members: Mapping[str, Any]) -> "GemmKey":
        """As strict as CANN's loader: every field must be there, and a flag must be true or false."""
        values = tuple(map(members.get, cls._fields))
        if tuple(map(type, values)) == _USUAL_TYPES:
            with suppress(struct.error, OverflowError):
                _LAYOUT.pack(*values)
                return cls._make(values)
        if missing := [name for name in cls._fields if name not in members]:
            raise InputError(f"info_dict lacks {', '.join(missing)}")
        for name, code in zip(cls._fields, _CODES, strict=True):
            if not _fits(members[name], code):
                wanted = {"f": "a number", "?": "true or false"}.get(code, "an integer in its C type's range")
                raise InputError(f"info_dict.{name} must be {wanted}, not {reprlib.repr(members[name])}")
        return cls(*(members[name] for name in cls._fields))

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    def to_json(self) -> dict[str, Any]:
        return dict(sorted(self._asdict().items()))

    @property
    def id(self) -> int:
        return bank_hash(_LAYOUT.pack(*self))

    @property
    def weight_format(self) -> WeightFormat:
        return "NZ" if self.b_format == _FORMAT_CODES["NZ"] else "ND"


class GemmCodec(KeyCodec[GemmKey]):
    """The usual way to fill a `GemmKey`. An op type overrides what its own caller does otherwise."""

    def key(self, problem: Problem) -> GemmKey:
        extents = problem.m, problem.n, problem.k
        m, n, k = map(round_up, extents, _units(problem.dtype))
        dtype = DTYPE_CODES[problem.dtype]
        return GemmKey(
            m=m, k=k, n=n,
            a_dtype=dtype, b_dtype=dtype, out_dtype=DTYPE_CODES[problem.output_type],
            b_format=_FORMAT_CODES[problem.format_b],
            trans_a_flag=problem.trans_a, trans_b_flag=problem.trans_b, bias_flag=problem.bias,
            m_align_flag=m == problem.m, k_align_flag=k == problem.k, n_align_flag=n == problem.n,
        )  # fmt: skip

    def parse(self, info_dict: Mapping[str, Any]) -> GemmKey:
        return GemmKey.from_json(info_dict)

    def problem(self, key: GemmKey) -> Problem | None:
        return self._problem(key)

    @lru_cache(maxsize=4096)  # noqa: B019 - a codec lives as long as its op type
    def _problem(self, key: GemmKey) -> Problem | None:
        m, n, k = (
            key.m - (not key.m_align_flag),
            key.n - (not key.n_align_flag),
            key.k - (not key.k_align_flag),
        )
        if min(m, n, k) < 1 or max(m, n, k) > MAX_DIMENSION:
            return None
        plain = {"m": m, "n": n, "k": k, **_layout(key)}
        candidates = (Problem.model_validate(plain | types) for types in self.types())
        return next((problem for problem in candidates if key in self.forms(problem).values()), None)

    def filed_under(self, key: GemmKey) -> Problem | None:
        """The vendor's int8 banks hold formats that no problem describes. Their sizes file them."""
        problem = self.problem(key)
        if problem is None and key.a_dtype == DTYPE_CODES["int8"]:
            return Problem(m=key.m, n=key.n, k=key.k, dtype="int8", **_layout(key))
        return problem

    def sizes(self, problem: Problem) -> list[range]:
        return sizes_under_key(problem)

    def types(self) -> list[dict[str, Any]]:
        """Each choice of a problem's types and scales that its keys can tell apart."""
        return [{"dtype": "fp16"}, {"dtype": "bf16"}, {"dtype": "fp32"}]

    def describe(self, problem: Problem) -> str:
        """Such as `(1..15)x4096x4096 fp16/bf16 NT`."""
        extents = (
            f"({axis[0]}..{axis[-1]})" if len(axis) > 1 else str(axis[0]) for axis in self.sizes(problem)
        )
        _, dtype, rest = str(problem).split(" ", 2)
        return f"{'x'.join(extents)} {'fp16/bf16' if problem.element_bytes == 2 else dtype} {rest}"

    def faults(self, key: GemmKey) -> list[str]:
        dtypes: tuple[DType, ...] = ("fp32", "int8")
        units = _units(next((dtype for dtype in dtypes if DTYPE_CODES[dtype] == key.a_dtype), "fp16"))
        return [
            f"{name} = {size} is not a positive multiple of {unit}"
            for name, size, unit in zip("mnk", (key.m, key.n, key.k), units, strict=True)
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
    count, left_over = divmod(len(packed), 4)
    words = struct.unpack_from(f"<{count}I", packed)
    state, last = 271_828, words[-1] if words else 0
    for byte in reversed(packed[:left_over]):
        last = (last << 8 | byte) & _MASK
    for word in (*words, last):
        state = (state ^ (word + 0x9E3779B9 + (state << 6) + (state >> 2))) & _MASK
    state ^= len(packed)
    return state ^ (state >> 16)


def _layout(key: GemmKey) -> dict[str, Any]:
    transposes = {"trans_a": key.trans_a_flag, "trans_b": key.trans_b_flag}
    return {**transposes, "format_b": key.weight_format, "bias": key.bias_flag}


def _units(dtype: DType) -> tuple[int, int, int]:
    return 16, 16, {"fp32": 8, "int8": 32}.get(dtype, 16)


def _fits(value: object, code: str) -> bool:
    try:
        struct.pack("<" + code, value)
    except (struct.error, OverflowError):
        return False
    return type(value) in _JSON_TYPES.get(code, (int,))
