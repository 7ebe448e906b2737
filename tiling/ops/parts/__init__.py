"""Parts of kernels that several op types share."""
