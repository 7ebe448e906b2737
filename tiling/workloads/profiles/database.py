"""The profiler's SQLite files, ascend_pytorch_profiler*.db and msprof_*.db. They are never written to."""

import math
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO

from tiling.errors import InputError
from tiling.workloads.profiles.call import OperandCells, ProfileRow, matmul_type
from tiling.workloads.profiles.profile import Profile

SQLITE_HEADER = b"SQLite format 3\0"

_TASKS, _KERNELS, _STRINGS, _COUNTERS = "TASK", "COMPUTE_TASK_INFO", "STRING_IDS", "TASK_PMU_INFO"
#: The columns of a kernel that hold the id of a string.
_TEXTS = (
    "opType",
    "name",
    "taskType",
    "inputShapes",
    "inputDataTypes",
    "inputFormats",
    "outputShapes",
    "outputDataTypes",
    "hf32Eligible",
)
_CYCLES, _TIME_NS = "aic_total_cycles", "aic_total_time"

#: By globalTaskId: the op type, the operands and the block count.
_Matmuls = dict[Any, tuple[str, OperandCells, float]]


def holds_profile(path: Path) -> bool:
    """The profiler writes many other databases into the same folders."""
    try:
        with _connect(path) as database:
            return {_TASKS, _KERNELS, _STRINGS} <= _tables(database)
    except sqlite3.Error:
        return False


def read_database(stream: BinaryIO, name: str, path: Path | None, *, all_kernels: bool = False) -> Profile:
    """SQLite reads only files, so a stream that has no `path` is copied into one."""
    if path is None:
        with tempfile.TemporaryDirectory() as folder:
            with (copy := Path(folder, "profile.db")).open("wb") as file:
                shutil.copyfileobj(stream, file)
            return read_database(stream, name, copy, all_kernels=all_kernels)
    try:
        with _connect(path) as database:
            return _read(database, name, all_kernels)
    except sqlite3.Error as error:
        raise InputError(f"{name} cannot be read as a profile ({error}): copy or export it again") from None


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    # As immutable, it gets no lock and no journal beside it, so a read-only folder works too.
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        yield database


def _tables(database: sqlite3.Connection) -> set[str]:
    """Without views, which could compute for ever."""
    return {str(name) for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _read(database: sqlite3.Connection, name: str, all_kernels: bool) -> Profile:
    tables = _tables(database)
    if missing := sorted({_TASKS, _KERNELS, _STRINGS} - tables):
        raise InputError(
            f"{name} is a database but not a profile, as it has no table {missing[0]}: "
            "give ascend_pytorch_profiler*.db or msprof_*.db"
        )
    matmuls, others = _kernels(database, all_kernels)
    profile = Profile(form="msprof.db" if Path(name).name.startswith("msprof") else "pytorch.db")
    for task, start, end in database.execute(f"SELECT globalTaskId, startNs, endNs FROM {_TASKS}"):
        if task in others:
            profile.add_other(others[task], (_number(end) - _number(start)) / 1000)
        elif task in matmuls:
            op_type, operands, blocks = matmuls[task]
            timed = isinstance(start, int | float) and isinstance(end, int | float)
            duration_us, start_us = ((end - start) / 1000, start / 1000) if timed else (math.nan, math.nan)
            profile.add(ProfileRow(op_type, operands, duration_us, start_us, blocks), f"{name} task {task!r}")
    profile.devices = profile.chips_at(_clock_mhz(database, tables, matmuls))
    return profile


def _kernels(database: sqlite3.Connection, all_kernels: bool) -> tuple[_Matmuls, dict[Any, str]]:
    """The matmuls and, if asked for, the op types of the other tasks."""
    columns = {row[1] for row in database.execute(f"PRAGMA table_info({_KERNELS})")}
    # Newer files keep a blockDim beside blockNum, which is the id of a string.
    blocks = next((column for column in ("blockNum", "blockDim") if column in columns), "NULL")
    texts = ", ".join(column if column in columns else "NULL" for column in _TEXTS)
    used = {key for row in database.execute(f"SELECT DISTINCT {texts} FROM {_KERNELS}") for key in row}
    strings = {
        key: str(value) for key, value in database.execute(f"SELECT id, value FROM {_STRINGS}") if key in used
    }
    matmuls: _Matmuls = {}
    others: dict[Any, str] = {}
    for task, count, *keys in database.execute(f"SELECT globalTaskId, {blocks}, {texts} FROM {_KERNELS}"):
        written, name, core, *operands = (strings.get(key, "") for key in keys)
        if (op_type := matmul_type(written, name)) and core != "AI_CPU":
            matmuls[task] = op_type, OperandCells(*operands), _number(count)
        elif all_kernels and not op_type:
            others[task] = written
    return matmuls, others


def _clock_mhz(database: sqlite3.Connection, tables: set[str], matmuls: _Matmuls) -> float:
    """NaN if the file does not tell. A hot chip slows down, so the highest frequency is the rated one."""
    if "AICORE_FREQ" in tables:
        (highest,) = database.execute("SELECT max(freq) FROM AICORE_FREQ").fetchone()
        if _number(highest) > 0:
            return _number(highest)
    if _COUNTERS not in tables:
        return math.nan
    wanted = f"SELECT id, value FROM {_STRINGS} WHERE value IN (?, ?)"
    names = dict(database.execute(wanted, (_CYCLES, _TIME_NS)))
    counters: dict[Any, dict[str, float]] = defaultdict(dict)
    for task, key, value in database.execute(f"SELECT globalTaskId, name, value FROM {_COUNTERS}"):
        if key in names and task in matmuls and _number(value) > 0 and matmuls[task][2] > 0:
            counters[task][names[key]] = value
    clocks = [
        1000 * own[_CYCLES] / matmuls[task][2] / own[_TIME_NS]
        for task, own in counters.items()
        if len(own) == 2
    ]
    return median(clocks) if clocks else math.nan


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else math.nan
