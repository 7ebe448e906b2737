"""The kernels that `tilingEnable` selects, and which CANN releases have them."""

from enum import IntEnum

from tiling.errors import InputError
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.problem import CannRelease


class Variant(IntEnum):
    """Decimal digits: units split K, tens hold an operand in L1, thousands reshape the output."""

    BASE = 0
    SINGLE_CORE_SPLIT_K = 2
    DETERMINISTIC_SPLIT_K = 3
    ATOMIC_SPLIT_K = 4
    SPLIT_K_N_OUTERMOST = 5
    SPLIT_K_PIPELINED = 6
    A_FULL_LOAD = 10
    A_STRIP_RESIDENT = 12
    B_FULL_LOAD = 20
    B_FULL_LOAD_PADDED_OUTPUT = 1020
    DETERMINISTIC_SPLIT_K_NZ = 2003
    B_FULL_LOAD_NZ_OUTPUT = 2020
    K_SHIFT = 10000

    @property
    def label(self) -> str:
        return _LABELS[self]

    @property
    def first_release(self) -> CannRelease:
        return _FIRST_RELEASE.get(self, "8.1")


_LABELS = {
    Variant.BASE: "base",
    Variant.SINGLE_CORE_SPLIT_K: "single-core split-K",
    Variant.DETERMINISTIC_SPLIT_K: "deterministic split-K",
    Variant.ATOMIC_SPLIT_K: "atomic split-K",
    Variant.SPLIT_K_N_OUTERMOST: "single-core split-K, N outermost",
    Variant.SPLIT_K_PIPELINED: "single-core split-K, pipelined",
    Variant.A_FULL_LOAD: "A full load",
    Variant.A_STRIP_RESIDENT: "A strip resident",
    Variant.B_FULL_LOAD: "B full load",
    Variant.B_FULL_LOAD_PADDED_OUTPUT: "B full load, padded output",
    Variant.DETERMINISTIC_SPLIT_K_NZ: "deterministic split-K, NZ sums",
    Variant.B_FULL_LOAD_NZ_OUTPUT: "B full load, NZ output",
    Variant.K_SHIFT: "base with K shift",
}

_FIRST_RELEASE: dict[Variant, CannRelease] = {
    Variant.ATOMIC_SPLIT_K: "8.5",
    Variant.SPLIT_K_N_OUTERMOST: "8.5",
    Variant.SPLIT_K_PIPELINED: "8.5",
    Variant.DETERMINISTIC_SPLIT_K_NZ: "8.5",
    Variant.K_SHIFT: "8.5",
    Variant.A_STRIP_RESIDENT: "9.2",
}

#: Every release takes these from a bank, for every type and layout.
PORTABLE = frozenset({Variant.BASE, Variant.SINGLE_CORE_SPLIT_K, Variant.DETERMINISTIC_SPLIT_K})
#: The bank reader drops a record that names one of these.
DEFAULT_ONLY = frozenset({Variant.SPLIT_K_N_OUTERMOST, Variant.SPLIT_K_PIPELINED})
#: Published device timings cover these, and no others.
TIMED_ON_A_DEVICE = PORTABLE | DEFAULT_ONLY | {Variant.B_FULL_LOAD}

BASE_KERNELS = frozenset({Variant.BASE, Variant.K_SHIFT})
SINGLE_CORE_SPLITS = DEFAULT_ONLY | {Variant.SINGLE_CORE_SPLIT_K}
DETERMINISTIC_SPLITS = frozenset({Variant.DETERMINISTIC_SPLIT_K, Variant.DETERMINISTIC_SPLIT_K_NZ})
RESHAPED_OUTPUTS = frozenset({Variant.B_FULL_LOAD_PADDED_OUTPUT, Variant.B_FULL_LOAD_NZ_OUTPUT})
#: These reduce over singleCoreK elements, whatever the true K is.
WHOLE_K = BASE_KERNELS | RESHAPED_OUTPUTS | {Variant.A_FULL_LOAD, Variant.B_FULL_LOAD}
#: These have one L0C buffer, whatever dbL0C says.
UNIT_FLAG = (WHOLE_K - {Variant.A_FULL_LOAD}) | {Variant.ATOMIC_SPLIT_K, Variant.A_STRIP_RESIDENT}

_BY_VALUE = {variant.value: variant for variant in Variant} | {1: Variant.BASE}


def decode(tiling_enable: int) -> Variant | None:
    """None if no kernel has this value. The host reads neither the hundreds nor any digit past the fifth."""
    if tiling_enable in _BY_VALUE:
        return _BY_VALUE[tiling_enable]
    read = tiling_enable % 100_000 - tiling_enable // 100 % 10 * 100
    return None if read == 1 else _BY_VALUE.get(read)


def variant_of(tiling: Tiling) -> Variant:
    variant = decode(tiling.tilingEnable)
    if variant is None:
        raise InputError(unknown_variant(tiling.tilingEnable))
    return variant


def unknown_variant(tiling_enable: int) -> str:
    values = ", ".join(map(str, sorted(_BY_VALUE)))
    return f"tilingEnable {tiling_enable} names no kernel; the values are {values}"
