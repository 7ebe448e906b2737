"""One tiling on the simulator: its time, what bounds it, and whether its numbers are right."""
