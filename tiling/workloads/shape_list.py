"""Shape lists: a table with columns m, n and k, or lines of `MxNxK`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from simulator.chips import get_chip
from simulator.errors import LimitError, TilewrightError
from tiling import registry
from tiling.errors import InputError
from tiling.problem import Problem, Target
from tiling.workloads import cells as parse
from tiling.workloads.columns import (
    JOINT_COLUMNS,
    MEASUREMENT_COLUMNS,
    MEMBER_COLUMNS,
    OPTION_COLUMNS,
    SHAPE_COLUMNS,
    Cells,
    column_notes,
    members_of,
    our_columns,
)
from tiling.workloads.limits import MAX_ROWS, check_problem_count
from tiling.workloads.members import parse_problem
from tiling.workloads.options import MissingChipError, WorkloadOptions
from tiling.workloads.results import ReportedCall
from tiling.workloads.routing import op_or_auto
from tiling.workloads.table import FENCE, Line, Table, column_key, labels_totals
from tiling.workloads.workload import Shape, Skipped

#: A chip goes by name: a cell never opens a file.
_OPTION_PARSERS: dict[str, Callable[[str], Any]] = {
    "op": op_or_auto,
    "cache": parse.parse_cache,
    "cann": parse.parse_cann,
    "chip": get_chip,
}
#: These keep the user's own characters.
_LABELS = ("name", "source", "note")
_DESCRIBING = (*OPTION_COLUMNS, *MEMBER_COLUMNS, *JOINT_COLUMNS)
#: These mark the rows of `tune --csv`, whose other columns follow.
_REPORT = {"verdict", "defaultus", "bestus"}
_REPORTED = {column_key(name): name for name in ReportedCall.model_fields if name != "measured_us"} | {
    "profilemeasuredus": "measured_us"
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


def read_rows(
    table: Table, options: WorkloadOptions, notes: list[str] | None = None, also_read: Collection[str] = ()
) -> Iterator[Row]:
    """One result for each row, in order. What was ignored or assumed is added to `notes` at the end."""
    translate = _translator(table)
    columns = table.columns if translate else our_columns(table)
    if twice := [c for c in sorted(SHAPE_COLUMNS | MEASUREMENT_COLUMNS) if columns.count(c) > 1]:
        raise InputError(f"{table.name} has two columns named {twice[0]}: remove or rename one")
    if options.lacks_chip and "chip" not in columns:
        raise MissingChipError
    builder, is_report = _ShapeBuilder(table.name, options), set(columns) >= _REPORT
    if not (translate or is_report):
        builder.note(column_notes(table, columns, {*SHAPE_COLUMNS, *JOINT_COLUMNS, *also_read}))
    for index, (line, values) in enumerate(table.rows()):
        _check_size(table.name, index + 1, builder)
        where = table.where(line)
        cells = {
            column: value.strip() if column in _LABELS else parse.plain_text(value)
            for column, value in zip(columns, values or (), strict=False)
        }
        if _is_comment(values) or all(cells.get(size, "").lower() == size for size in "mnk"):
            continue
        if builder.is_totals_row(cells):
            builder.note([f"{where} is left out: it is a row of totals"])
            continue
        try:
            _check_width(values, table)
            cells = dict(translate(cells)) if translate else cells
            shape = builder.shape(cells)
            yield Row(where, cells, _as_reported(shape, cells) if is_report else shape)
        except TilewrightError as error:
            yield Row(where, cells, bad_row(where, error))
    if notes is not None:
        notes += builder.notes


def read_typed_lines(
    lines: Iterable[Line], name: str, options: WorkloadOptions, notes: list[str]
) -> Iterator[Shape | Skipped]:
    """Text with one `MxNxK` a line, and after it any type and layout."""
    builder, target = _ShapeBuilder(name, options), options.target()
    for number, line in lines:
        _check_size(name, number, builder)
        if not (text := line.partition("#")[0].strip().rstrip(",;")) or text.startswith(FENCE):
            continue
        try:
            if (members := parse_problem(text)) is None:
                raise InputError(f"{parse.quoted(text)} is not a shape such as 4096x1024x512 (MxNxK)")
            yield Shape(builder.shared(options.problem(**members)), target, options.op)
            builder.note(options.assumptions(members))
        except InputError as error:
            yield bad_row(f"{name} line {number}", error)
    notes += builder.notes


class _ShapeBuilder:
    """Rows that say the same share their objects, which keeps a long list small."""

    def __init__(self, name: str, options: WorkloadOptions) -> None:
        self.problems: dict[Problem, Problem] = {}
        self.notes: dict[str, None] = {}
        self._name, self._options = name, options
        self._settings: dict[tuple[str, ...], tuple[str, Target, dict[str, Any]]] = {}
        self._sums = [0, 0, 0]

    def is_totals_row(self, cells: Cells) -> bool:
        """A layer may be named `sum`, so each size must also be missing, or the sum of those above."""
        digits = ("".join(filter(str.isdecimal, cells.get(size, ""))) for size in "mnk")
        summed = all(size in ("", str(total)) for size, total in zip(digits, self._sums, strict=True))
        return summed and any(map(labels_totals, cells.values()))

    def note(self, notes: Iterable[str]) -> None:
        self.notes |= dict.fromkeys(notes)

    def shared(self, problem: Problem) -> Problem:
        return self.problems.setdefault(problem, problem)

    def shape(self, cells: Cells) -> Shape:
        sizes = [parse.parse_size(cells.get(size, ""), size) for size in "mnk"]
        self._sums = [total + size for total, size in zip(self._sums, sizes, strict=True)]
        key = tuple(cells.get(column, "") for column in _DESCRIBING)
        if key not in self._settings:
            options, members = self._overridden(cells), members_of(cells)
            self._settings[key] = options.op, options.target(), members
            self.note([*options.assumptions(members), *parse.release_note(cells.get("cann", ""))])
        op, target, members = self._settings[key]
        if "\ufffd" in (name := cells.get("name", "")):
            self.note([f"{self._name} is not UTF-8, so some names are garbled: save it as CSV UTF-8"])
        return Shape(
            self.shared(self._options.problem(*sizes, **members)),
            target,
            op,
            name=parse.printable(name),
            count=parse.parse_size(cells.get("count") or "1", "count"),
            tiling=parse.parse_tiling(cells["tiling"]) if cells.get("tiling") else None,
        )

    def _overridden(self, cells: Cells) -> WorkloadOptions:
        given = {name: parser(cells[name]) for name, parser in _OPTION_PARSERS.items() if cells.get(name)}
        # A calibrated chip file refines the chip that the rows name.
        if self._options.chip and "chip" in given and given["chip"].name == self._options.chip.name:
            del given["chip"]
        return replace(self._options, **given)


def _as_reported(shape: Shape, cells: Cells) -> Shape:
    known: dict[str, Any] = {name: cells[column] for column, name in _REPORTED.items() if cells.get(column)}
    if "measured_us" in known:
        known["measured_us"] = parse.profiled_number(known["measured_us"])
    if "tokens" in known:
        known["tokens"] = parse.parse_size(known["tokens"], "tokens")
    try:
        call = ReportedCall.model_validate(known | {"count": shape.count})
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None
    return replace(call.shape(shape.problem, shape.target, shape.op), tiling=shape.tiling, own_calls=True)


def _translator(table: Table) -> Callable[[Cells], Cells] | None:
    """An op type may know the table as the output of its own tools."""
    if set(table.columns) <= SHAPE_COLUMNS | MEASUREMENT_COLUMNS:
        return None
    return next(filter(None, (op.row_translator(table.columns) for op in registry.tunable_ops())), None)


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
