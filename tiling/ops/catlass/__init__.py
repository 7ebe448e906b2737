"""CatlassMatmul: the matmul templates of CATLASS, which are tuned by editing their source."""
