"""Which files of a folder make up its workload."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from simulator.errors import LimitError, TilewrightError
from tiling.errors import InputError
from tiling.workloads.kinds import Kind, identify
from tiling.workloads.limits import MAX_FOLDER_ENTRIES
from tiling.workloads.profiles.database import holds_profile
from tiling.workloads.profiles.device import DIGEST_FOLDER

_CONFIG = "config.json"
#: Of the parts of a diffusers pipeline, the one that holds nearly all its matmuls.
_DIFFUSER = "transformer"


def workload_files(folder: Path) -> list[Path]:
    """Its profiles; failing those, its model config; failing that, its shape lists or results."""
    files = list(islice(_walk(folder), MAX_FOLDER_ENTRIES + 1))
    if len(files) > MAX_FOLDER_ENTRIES:
        raise LimitError(
            f"{folder} holds more than the limit of {MAX_FOLDER_ENTRIES:,} files: name a part of it"
        )
    kinds = {path: _kind(path) for path in files}

    def of_kind(kind: Kind) -> list[Path]:
        return [path for path in files if kinds[path] == kind]

    texts = {_run_folder(path) for path in (*of_kind("profile"), *of_kind("profile without shapes"))}
    databases = [path for path in of_kind("database") if _run_folder(path) not in texts - {None}]
    found = [*of_kind("profile"), *databases] or _config(folder, of_kind("config")) or of_kind("shape list")
    found = found or _timed_only(of_kind("profile without shapes")) or of_kind("results")
    if not found:
        raise InputError(
            f"{folder} holds no profile (kernel_details, op_summary, .db), {_CONFIG} or shape list"
        )
    return found


def _run_folder(path: Path) -> Path | None:
    """The profiler's folder for the run. A database there holds the same calls as the text files."""
    folders = path.resolve().parents[:2]
    return next(
        (each for each in folders if each.name == DIGEST_FOLDER or each.name.startswith("PROF_")), None
    )


def _timed_only(files: list[Path]) -> list[Path]:
    """Whole runs at level 0. Failing those, one file of a single operator, which is read for its message."""
    return [path for path in files if path.name.startswith(("kernel_details", "op_summary"))] or files[:1]


def _walk(folder: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(folder):
        children[:] = sorted(name for name in children if not name.startswith("."))
        # torch_npu keeps the raw export (PROF_*) beside its own digest of the same calls.
        digest = Path(parent, DIGEST_FOLDER)
        if any(digest.glob("kernel_details.csv")) or any(digest.glob("ascend_pytorch_profiler*.db")):
            children[:] = [name for name in children if not name.startswith("PROF_")]
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _kind(path: Path) -> Kind | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        try:
            kind, _ = identify(stream, path.name)
        except TilewrightError:
            return None
        if kind == "database":
            return kind if holds_profile(path) else None
        stream.seek(0)
        # Tokenizers, traces and generation settings are JSON too.
        is_other_json = (
            kind == "config" and path.name != _CONFIG and b'"architectures"' not in stream.read(4096)
        )
        return None if is_other_json else kind


def _config(folder: Path, configs: list[Path]) -> list[Path]:
    """Sub-folders of a model have configs of their own, so the topmost one is the model's."""
    ranks = {path: (len(path.parts), path.name != _CONFIG, path.parent.name != _DIFFUSER) for path in configs}
    best = min(ranks.values(), default=None)
    top = [path for path in configs if ranks[path] == best]
    if len(top) > 1:
        raise InputError(f"{folder} holds {len(top)} model configs, such as {top[0]} and {top[1]}: name one")
    return top
