"""Times measured on devices: measurement files, and profiles as timings of the default."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from simulator.timing import CacheState
from tiling.errors import InputError
from tiling.workloads.cells import parse_flag, parse_size, parse_time, printable, quoted, release_note
from tiling.workloads.columns import MEASUREMENT_COLUMNS
from tiling.workloads.kinds import identify
from tiling.workloads.options import WorkloadOptions
from tiling.workloads.profiles.shapes import workload_of
from tiling.workloads.reader import files_of, open_file, profile_in, refuse_as_empty
from tiling.workloads.shape_list import Row, bad_row, read_rows
from tiling.workloads.table import Table
from tiling.workloads.workload import Shape, Skipped

#: With those that a kit adds for `measure import`.
TIMING_COLUMNS = MEASUREMENT_COLUMNS | {"outcome", "timer", "keyform", "purpose", "ranon"}


@dataclass(frozen=True)
class Measurement:
    """One timing. Its shape's `tiling` is None where the row gives none, which means the default."""

    shape: Shape
    time_us: float
    source: str = ""
    is_default: bool = False
    note: str = ""
    #: The file and line, for messages.
    where: str = ""
    #: The whole row, by column name in lower case with only its letters and digits.
    cells: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def with_cache(self, cache: CacheState) -> "Measurement":
        return replace(self, shape=replace(self.shape, target=replace(self.shape.target, cache=cache)))


@dataclass(frozen=True)
class Measurements:
    rows: list[Measurement]
    skipped: list[Skipped]
    notes: list[str]


def read_measurements(
    paths: Sequence[str | Path], options: WorkloadOptions, *, infer_cache: bool = False
) -> Measurements:
    """A bad row becomes a `Skipped`. Files that give no measurement at all are an error.

    With `infer_cache`, a time from inside a running model takes the cache state `model` unless it states one.
    """
    entries: list[Measurement | Skipped] = []
    notes = release_note(options.cann_as_given)
    for path in (path for source in paths for path in files_of(source)):
        with open_file(path) as stream:
            kind, content = identify(stream, name := printable(str(path)))
            table = content if isinstance(content, Table) else None
            if not table and kind != "database":
                raise InputError(f"{path} has no times: give a CSV with m, n, k and time_us, or a profile")
            if table and kind == "shape list":
                entries += (_from_row(row, table) for row in read_rows(table, options, notes, TIMING_COLUMNS))
            else:
                profiled = workload_of(profile_in(stream, table, name, path), options)
                entries += [*_from_profile(profiled.shapes, name), *profiled.skipped]
                notes += profiled.notes
    rows = [entry for entry in entries if isinstance(entry, Measurement)]
    skipped = [entry for entry in entries if isinstance(entry, Skipped)]
    if infer_cache and any(map(_is_from_a_model, rows)):
        rows = [row.with_cache("model") if _is_from_a_model(row) else row for row in rows]
        notes.append(
            "Times from inside a model are simulated with --cache model, unless a row states its own."
        )
    if not rows:
        raise refuse_as_empty("usable measurement", skipped)
    return Measurements(rows, skipped, list(dict.fromkeys(notes)))


def times_the_default(shape: Shape, cells: Mapping[str, str]) -> bool:
    if not cells.get("isdefault"):
        return not shape.tiling
    is_default = parse_flag(cells["isdefault"], "is_default")
    if not (is_default or shape.tiling):
        raise InputError("is_default says that this is not the default, but the row gives no tiling")
    return is_default


def _is_from_a_model(row: Measurement) -> bool:
    """A profile's call, which has no cells, or a row that sums up a profile's calls."""
    cells = row.cells
    return not cells or (not cells.get("cache") and bool(cells.get("calls") or cells.get("statistic")))


def _from_row(row: Row, table: Table) -> Measurement | Skipped:
    shape, cells = row.entry, row.cells
    if isinstance(shape, Skipped):
        return shape
    if cells.get("keyform"):
        return Skipped(what=row.where, reason="it is a kit's probe of the bank key, which has no time")
    if (outcome := cells.get("outcome") or "ok").lower() != "ok":
        return Skipped(what=row.where, reason=f"its outcome is {quoted(outcome)}, so it has no usable time")
    if "timeus" not in cells and "timeus" not in table.columns:
        raise InputError(
            f"{table.name} has no column time_us, so it is a shape list and not a measurement file"
        )
    try:
        time_us = parse_time(cells.get("timeus", ""), "time_us", comma_groups=table.delimiter == ",")
        is_default = times_the_default(shape, cells)
        if cells.get("blocks"):
            shape = replace(shape, blocks=parse_size(cells["blocks"], "blocks"))
    except InputError as error:
        return bad_row(row.where, error)
    source, note = printable(cells.get("source", "")), printable(cells.get("note", ""))
    return Measurement(shape, time_us, source, is_default, note, row.where, cells)


def _from_profile(shapes: list[Shape], name: str) -> Iterator[Measurement | Skipped]:
    for shape in shapes:
        what = f"{shape.problem} in {name}"
        if shape.route.reach != "yes":
            yield Skipped(what=what, reason=f"it ran as {shape.ran_as}, not {shape.op}")
        elif shape.measured_only:
            yield Skipped(what=what, reason=shape.measured_only)
        elif shape.alternatives is not None:
            yield Skipped(what=what, reason="a square operand hides which layout was timed")
        elif shape.measured_us is None:
            yield Skipped(what=what, reason="the profile gives no duration for it")
        else:
            note = f"median of {shape.count}"
            yield Measurement(shape, shape.measured_us, source=name, is_default=True, note=note, where=name)
