"""Writing a file so that readers see all of it or none."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simulator.files import replacing


def write_atomically(path: Path, content: str | bytes) -> None:
    """Text is written as UTF-8. A file that is replaced keeps its permissions, and its owner can write it."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take turns with other processes that read, change and replace a file in this folder."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems cannot lock. The write is atomic all the same.
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
