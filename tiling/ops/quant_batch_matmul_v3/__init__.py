"""QuantBatchMatmulV3: the W8A8 matmul."""
