"""MatMulV3, the matmul operator of CANN on 910B and 910_93 chips."""
