"""The profiler's files: the matmuls that a device ran."""
