"""GroupedMatmul, the experts' matmul of a mixture-of-experts layer. Its tiling is one call argument."""
