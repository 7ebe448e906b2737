"""What replays the instruction log: the checks, and numerical execution."""
