"""The op types that ship with Tilewright, one folder each."""

#: Importing each of these modules registers an op type.
BUILT_IN = (
    "tiling.ops.catlass.op",
    "tiling.ops.matmul_v3.op",
    "tiling.ops.quant_batch_matmul_v3",
)
