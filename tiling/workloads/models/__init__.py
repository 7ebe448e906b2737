"""Model configs: the matmuls that a server or a trainer runs for them."""
