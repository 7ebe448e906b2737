"""Importing the modules that register op types: ours, installed packages' and users' own files."""

import importlib
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path

from tiling.errors import RegistryError

ENTRY_POINT_GROUP = "tilewright.op_types"
#: Python files, separated as in PATH. Worker processes inherit it, and so load the same op types.
PLUGIN_VARIABLE = "TILEWRIGHT_PLUGINS"

_lock = threading.RLock()
_started = False


def load_op_types() -> None:
    """Runs once. A module that uses the registry while it is being imported sees what is loaded so far."""
    global _started
    with _lock:
        if _started:
            return
        _started = True
        try:
            _load_all()
        except BaseException:
            _started = False
            raise


def load_built_in() -> None:
    for file in sorted(Path(__file__).parents[1].glob("ops/*/op.py")):
        importlib.import_module(f"tiling.ops.{file.parent.name}.op")


def use_plugins(files: Iterable[Path]) -> None:
    """Load users' files here, and in every process started from now on."""
    load_op_types()
    for file in files:
        _load_file(file)
        os.environ[PLUGIN_VARIABLE] = os.pathsep.join([*_listed_files(), str(file.resolve())])


def _listed_files() -> list[str]:
    return [name for name in os.environ.get(PLUGIN_VARIABLE, "").split(os.pathsep) if name]


def _load_all() -> None:
    load_built_in()
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            raise RegistryError(f"the installed plugin {entry_point.value} failed: {error}") from error
    for name in _listed_files():
        _load_file(Path(name))


def _load_file(file: Path) -> None:
    path = file.resolve()
    name = "tilewright_plugin_" + path.stem.replace(".", "_")
    if name in sys.modules:
        if sys.modules[name].__file__ != str(path):
            raise RegistryError(f"two plugins are named {path.name}: {sys.modules[name].__file__} and {path}")
        return
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise RegistryError(
            f"plugin {file} is not a Python file" + " (it does not exist)" * (not path.exists())
        )
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise RegistryError(f"plugin {file}{where}: {type(error).__name__}: {error}") from error
