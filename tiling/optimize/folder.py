"""The folder that applies a plan. It replaces only the unchanged files of an earlier plan."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from tiling.deliver.outputs import RESULTS_FILE, prepare_folder
from tiling.errors import InputError
from tiling.files import locked, write_atomically

PLAN_FILE, REPORT_FILE, KIT_FOLDER = "plan.json", "report.html", "kit"
README_FILE, ENVIRONMENT_FILE, SERVE_FILE, EDITS_FILE = "README.txt", "env.sh", "serve.sh", "edits.txt"

#: Each file that a plan wrote, with the digests that it may have.
_MANIFEST = ".tilewright-plan"
_NAMES = (
    PLAN_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    README_FILE,
    ENVIRONMENT_FILE,
    SERVE_FILE,
    EDITS_FILE,
    KIT_FOLDER,
)
#: CANN would load any bank here along with the plan's.
_BANKS = "*/unified_bank"


def check_folder(folder: Path) -> None:
    """Find out before a long search that the plan cannot be written, or would replace a user's file."""
    prepare_folder(folder)
    _earlier_files(folder)


def replace_plan(folder: Path, write: Callable[[Path], None]) -> None:
    """`write` fills an empty folder. Its files are moved into place only once all of them are whole."""
    prepare_folder(folder)
    with locked(folder), tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as name:
        earlier, staged = _earlier_files(folder), Path(name)
        write(staged)
        new = {path.relative_to(staged).as_posix(): _digest(path) for path in _files(staged)}
        either = {file: [d[file] for d in (earlier, new) if file in d] for file in earlier | new}
        write_atomically(folder / _MANIFEST, json.dumps(either))
        for path in _taken(folder):
            if path.is_dir():
                shutil.rmtree(path)
            elif not (staged / path.name).exists():
                path.unlink()
        for path in _taken(staged):
            destination = folder / path.relative_to(staged)
            destination.parent.mkdir(exist_ok=True)
            path.replace(destination)


def _taken(folder: Path) -> list[Path]:
    """What stands where a plan writes."""
    named = (folder / name for name in _NAMES)
    return [*(path for path in named if path.exists() or path.is_symlink()), *folder.glob(_BANKS)]


def _earlier_files(folder: Path) -> dict[str, str]:
    manifest, found = folder / _MANIFEST, {}
    try:
        known = dict(json.loads(manifest.read_bytes())) if manifest.exists() else {}
    except (ValueError, TypeError):
        known = {}
    for taken in _taken(folder):
        for path in _files(taken) if taken.is_dir() and not taken.is_symlink() else [taken]:
            file = path.relative_to(folder).as_posix()
            if path.is_symlink() or (digest := _digest(path)) not in known.get(file, ()):
                why = "has changed since `optimize` wrote it" if file in known else "is not from `optimize`"
                raise InputError(
                    f"{path} {why}, and a plan would replace it: move it, or choose another folder"
                )
            found[file] = digest
    return found


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() or path.is_symlink())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
