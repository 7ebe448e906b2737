"""What the host hands to the kernel, under the vendor's names."""

from dataclasses import dataclass
from enum import StrEnum

from simulator.chips import Chip
from simulator.ir.dtypes import ELEMENT_BYTES
from tiling.ops.quant_batch_matmul_v3.mode import Mode

#: What the host holds back of L1 and of UB.
RESERVED_BYTES = 256
#: The longest tile that the bias table holds an int32 bias for.
MAX_BIAS_COLUMNS = 256


class KernelName(StrEnum):
    CUBE = "cube"
    BF16 = "bf16"
    TOKEN = "token"
    TOKEN_OPT = "token_opt"
    BASIC_CUBE = "basic_cube"
    BASIC_BF16 = "basic_bf16"
    BASIC_TOKEN = "basic_token"
    BASIC_TOKEN_2V = "basic_token_2v"


@dataclass(frozen=True, kw_only=True)
class HostTiling:
    """A member is None where the kernel has no use for it."""

    template: str
    kernel: KernelName
    usedCoreNum: int
    # One call of the matmul library.
    singleCoreM: int
    singleCoreN: int
    singleCoreK: int
    baseM: int
    baseN: int
    baseK: int
    depthA1: int
    depthB1: int
    stepM: int = 1
    stepN: int = 1
    iterateOrder: int = 0
    stepKa: int
    stepKb: int
    dbL0C: int
    # A core's block, in classic kernels with a vector stage.
    realSingleCoreM: int | None = None
    realSingleCoreN: int | None = None
    # One pass of a vector core.
    ubCalcM: int | None = None
    ubCalcN: int | None = None
    # L2 tiles, the blocks in each, and the order of those, in basic kernels.
    mTileCntL2: int | None = None
    nTileCntL2: int | None = None
    mTileBlock: int | None = None
    nTileBlock: int | None = None
    calOrder: int | None = None
    #: Bytes through which int32 sums reach the vector cores.
    workspace: int | None = None


def rows_a_pass(kernel: KernelName, base_m: int, base_n: int, m: int, mode: Mode, chip: Chip) -> int:
    """The rows of a tile that the host lets a vector core take at once."""
    token, biased = int(mode.per_token), int(mode.float_bias is not None)
    fixed = (2 * ELEMENT_BYTES[mode.float_bias] + 4) * base_n if mode.float_bias else 0
    if kernel is KernelName.TOKEN_OPT:
        fixed += 36 * base_m + 4 * base_m * base_n + (0 if mode.per_tensor else 8 * base_n)
        row = 16 * base_n
    else:
        scale = 0 if mode.per_tensor else ELEMENT_BYTES[mode.scale_dtype]
        fixed += token * (32 * base_m + 56)
        row = base_n * (20 + 2 * scale + 4 * (max(token, biased) + token + biased)) + 8 * token
    return min(base_m, m, (chip.ub_bytes - RESERVED_BYTES - fixed) // row)
