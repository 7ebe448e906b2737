"""Hashes of the code behind a stored result, so that an edit or an upgrade never revives an old one."""

import hashlib
import inspect
import sys
import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from tiling.registry import get_op, tiling_class, tunable_ops

_PACKAGE = Path(__file__).resolve().parents[1]
#: These only use a search's results. Any folder that is not named here counts.
_AFTER_THE_SEARCH = ("accuracy", "advice", "deliver", "measure", "ops")


@cache
def search_fingerprint(op: str) -> str:
    """The search, the shared kernel parts and the op type itself, but no other op type."""
    shared = [path for path in _PACKAGE.iterdir() if path.name not in _AFTER_THE_SEARCH]
    return _hash([*sorted(shared), _PACKAGE / "ops" / "common", *_sources(op)])


def rules_fingerprint() -> str:
    """The whole package and every op type, since each has a say in where a call goes."""
    return _rules_fingerprint(tuple(op.name for op in tunable_ops()))


@cache
def _rules_fingerprint(ops: tuple[str, ...]) -> str:
    return _hash([_PACKAGE, *(path for op in ops for path in _sources(op))])


def _sources(op: str) -> Iterator[Path]:
    """Where the op type, its tiling and every class that they inherit from are written."""
    for cls in (*type(get_op(op)).__mro__, *tiling_class(op).__mro__):
        if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
            continue
        file = Path(getattr(inspect.getmodule(cls), "__file__", None) or "<typed>").resolve()
        if file.with_name("__init__.py").exists():
            yield file.parent
        else:
            yield from sorted(_with_neighbours(cls, set()) or {file})


def _with_neighbours(member: object, seen: set[Path]) -> set[Path]:
    """A lone file, and the files beside it that it imports."""
    module = inspect.getmodule(member)
    if module and (name := getattr(module, "__file__", None)):
        file = Path(name).resolve()
        if file not in seen and all(file.parent == other.parent for other in seen):
            seen.add(file)
            for value in list(vars(module).values()):
                _with_neighbours(value, seen)
    return seen


def _hash(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in dict.fromkeys(paths):
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            # Code that has no file, as in a notebook, can change unseen, so its results are not reused.
            digest.update(file.read_bytes() if file.is_file() else uuid.uuid4().bytes)
    return digest.hexdigest()
