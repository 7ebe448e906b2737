"""Loading the engine from a command."""

import sys


def prepare_engine() -> None:
    """Load the engine, saying so if it must be compiled first."""
    import simulator

    message = "Compiling the simulator. This happens once and can take a minute."
    simulator.prepare(on_compile=lambda: print(message, file=sys.stderr))
