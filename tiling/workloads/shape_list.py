"""Shape lists: a table with columns m, n and k, or lines of `MxNxK`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from simulator.chips import get_chip
from simulator.errors import LimitError, TilewrightError
from tiling import registry
from tiling.errors import InputError
from tiling.problem import Problem, Target
from tiling.workloads import cells as parse
from tiling.workloads.limits import MAX_ROWS, check_problem_count
from tiling.workloads.members import PARSERS, parse_problem
from tiling.workloads.options import MissingChipError, WorkloadOptions
from tiling.workloads.routing import op_or_auto
from tiling.workloads.table import Line, Table, column_key
from tiling.workloads.workload import Shape, Skipped

Cells = Mapping[str, str]

#: The columns that override an option, with their parsers. A chip goes by name: a cell never opens a file.
_OPTION_COLUMNS: dict[str, Callable[[str], Any]] = {
    "op": op_or_auto,
    "cache": parse.parse_cache,
    "cann": parse.parse_cann,
    "chip": get_chip,
}
_MEMBER_COLUMNS = {column_key(name): name for name in PARSERS}
_COLUMNS = {
    "m",
    "n",
    "k",
    "name",
    "count",
    "tiling",
    "timeus",
    "source",
    "isdefault",
    "note",
    *_OPTION_COLUMNS,
    *_MEMBER_COLUMNS,
}


@dataclass(frozen=True)
class Row:
    where: str
    cells: Cells
    entry: Shape | Skipped


def is_shape_list(columns: Collection[str]) -> bool:
    return {"m", "n", "k"} <= set(columns)


def bad_row(where: str, reason: object) -> Skipped:
    return Skipped(what=where, reason=str(reason), bad_input=True)


def read_rows(table: Table, options: WorkloadOptions) -> Iterator[Row]:
    """One result for each row, in order."""
    if twice := [column for column in sorted(_COLUMNS) if table.columns.count(column) > 1]:
        raise InputError(f"{table.name} has two columns named {twice[0]}: remove or rename one")
    if options.lacks_chip and "chip" not in table.columns:
        raise MissingChipError
    translate, builder = _translator(table), _ShapeBuilder(options)
    for index, (line, values) in enumerate(table.rows()):
        _check_size(table.name, index + 1, builder)
        where = table.where(line)
        cells = dict(zip(table.columns, map(str.strip, values or ()), strict=False))
        if _is_comment(values) or all(cells.get(size, "").lower() == size for size in "mnk"):
            continue
        try:
            _check_width(values, table)
            cells = dict(translate(cells))
            yield Row(where, cells, builder.shape(cells))
        except TilewrightError as error:
            yield Row(where, cells, bad_row(where, error))


def read_typed_lines(lines: Iterable[Line], name: str, options: WorkloadOptions) -> Iterator[Shape | Skipped]:
    """Text with one `MxNxK` a line."""
    builder, target = _ShapeBuilder(options), options.target()
    for number, line in lines:
        _check_size(name, number, builder)
        if not (text := line.partition("#")[0].strip().rstrip(",;")):
            continue
        try:
            if (members := parse_problem(text)) is None:
                raise InputError(f"{parse.quoted(text)} is not a shape such as 4096x1024x512 (MxNxK)")
            yield Shape(builder.shared(options.problem(**members)), target, options.op)
        except InputError as error:
            yield bad_row(f"{name} line {number}", error)


class _ShapeBuilder:
    """Rows that say the same share their objects, which keeps a long list small."""

    def __init__(self, options: WorkloadOptions) -> None:
        self.problems: dict[Problem, Problem] = {}
        self._options = options
        self._settings: dict[tuple[str, ...], tuple[WorkloadOptions, Target]] = {}

    def shared(self, problem: Problem) -> Problem:
        return self.problems.setdefault(problem, problem)

    def shape(self, cells: Cells) -> Shape:
        sizes = [parse.parse_size(cells.get(size, ""), size) for size in "mnk"]
        key = tuple(cells.get(column, "") for column in _OPTION_COLUMNS)
        if key not in self._settings:
            options = self._overridden(cells)
            self._settings[key] = options, options.target()
        options, target = self._settings[key]
        own = {name: PARSERS[name](cells[key]) for key, name in _MEMBER_COLUMNS.items() if cells.get(key)}
        return Shape(
            self.shared(options.problem(*sizes, **own)),
            target,
            options.op,
            name=parse.printable(cells.get("name", "")),
            count=parse.parse_size(cells.get("count") or "1", "count"),
            tiling=parse.parse_tiling(cells["tiling"]) if cells.get("tiling") else None,
        )

    def _overridden(self, cells: Cells) -> WorkloadOptions:
        given = {
            column: parser(cells[column]) for column, parser in _OPTION_COLUMNS.items() if cells.get(column)
        }
        # A calibrated chip file refines the chip that the rows name.
        if self._options.chip and "chip" in given and given["chip"].name == self._options.chip.name:
            del given["chip"]
        return replace(self._options, **given)


def _translator(table: Table) -> Callable[[Cells], Cells]:
    """An op type may know the table as the output of its own tools."""
    if not set(table.columns) <= _COLUMNS:
        for op in registry.tunable_ops():
            if translate := op.row_translator(table.columns):
                return translate
    return lambda cells: cells


def _is_comment(values: list[str] | None) -> bool:
    return bool(values and values[0].startswith("#") and not any(map(str.isdecimal, values[1:])))


def _check_width(values: list[str] | None, table: Table) -> None:
    if values is None:
        raise InputError("a quote opens here and never closes")
    if any(map(str.strip, values[len(table.columns) :])):
        raise InputError(
            f"the row has {len(values)} cells and the header {len(table.columns)}: "
            f"put quotes around a value that holds {table.delimiter!r}"
        )


def _check_size(name: str, rows: int, builder: _ShapeBuilder) -> None:
    check_problem_count(len(builder.problems))
    if rows > MAX_ROWS:
        raise LimitError(f"{name} is above the limit of {MAX_ROWS:,} rows: give repeated shapes a count")
