"""Looking inside a kernel's run."""
