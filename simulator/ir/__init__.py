"""What a recorded kernel is made of. The language builds it, and the engine and the replay read it."""
