"""Reading what a kit measured. Unlike a file for fitting, it also says which runs went wrong."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from simulator.chips import Chip, get_chip
from simulator.errors import TilewrightError
from tiling.banks.records import form_names
from tiling.errors import InputError
from tiling.measure.purpose import Purpose
from tiling.problem import Problem
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json
from tiling.search.facts import Observation
from tiling.search.results import Outcome
from tiling.workloads import WorkloadOptions
from tiling.workloads.cells import parse_time, printable, release_note
from tiling.workloads.kinds import identify
from tiling.workloads.measurements import TIMING_COLUMNS, times_the_default
from tiling.workloads.reader import open_file, refuse_as_empty
from tiling.workloads.shape_list import Row, bad_row, is_shape_list, read_rows
from tiling.workloads.table import Table
from tiling.workloads.workload import Shape, Skipped

_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


@dataclass(frozen=True)
class DeviceRun:
    """One tiling on a device. Only a run that went well has a time."""

    shape: Shape
    tiling: dict[str, Any]
    is_default: bool
    outcome: Outcome
    time_us: float | None
    source: str
    #: The row states its outcome, as a kit does once it has compared the numbers.
    checked: bool = False
    #: `graph` or `loop`, where a kit says how it timed the call.
    timer: str = ""
    #: For a probe: the one form of the key that its slow record was under. It has no time.
    key_form: str = ""
    purpose: Purpose | None = None
    #: The chip that ran it, where a kit was made for another that a profile could not tell from it.
    device: Chip | None = None

    @property
    def op(self) -> str:
        return self.shape.op

    @property
    def chip(self) -> str:
        return self.shape.target.chip.name

    @property
    def problem(self) -> Problem:
        return self.shape.problem


def read_runs(
    paths: Sequence[Path], options: WorkloadOptions, notes: list[str] | None = None
) -> tuple[list[DeviceRun], list[Skipped]]:
    """From measurement files, or kits' folders. A bad row is skipped; no good row at all is an error.

    What was ignored or assumed is added to `notes`.
    """
    found = release_note(options.cann_as_given)
    entries: list[DeviceRun | Skipped] = []
    for given in paths:
        path = given / "measurements.csv" if given.is_dir() else given
        if given.is_dir() and not path.exists():
            raise InputError(
                f"{given} has no {path.name} yet: run the kit on your NPU, and copy that file back"
            )
        with open_file(path) as stream:
            _, table = identify(stream, printable(str(path)))
            if not (isinstance(table, Table) and is_shape_list(table.columns)):
                raise _not_measurements(str(path))
            entries += (_run(row, table) for row in read_rows(table, options, found, TIMING_COLUMNS))
    if notes is not None:
        notes += dict.fromkeys(found)
    runs = [entry for entry in entries if isinstance(entry, DeviceRun)]
    skipped = [entry for entry in entries if isinstance(entry, Skipped)]
    if not runs:
        raise refuse_as_empty("usable measurement", skipped)
    return runs, skipped


def _run(row: Row, table: Table) -> DeviceRun | Skipped:
    shape, cells = row.entry, row.cells
    if isinstance(shape, Skipped):
        return shape
    # An op type may have translated its own tool's column into this one.
    if "timeus" not in cells and "timeus" not in table.columns:
        raise _not_measurements(table.name)
    try:
        outcome = _outcome(cells.get("outcome") or "ok")
        time_us, key_form = None, _key_form(cells.get("keyform", ""), shape)
        if outcome == "ok" and not key_form:
            time_us = parse_time(cells.get("timeus", ""), "time_us", comma_groups=table.delimiter == ",")
        is_default = times_the_default(shape, cells)
        tiling = resolve_tiling(get_op(shape.op), shape.tiling, shape.problem, shape.target)
        purpose = Purpose.model_validate_json(cells["purpose"]) if cells.get("purpose") else None
        device = _twin(cells["ranon"], shape.target.chip) if cells.get("ranon") else None
    except TilewrightError as error:
        return bad_row(row.where, error)
    except ValidationError:
        return bad_row(row.where, "its purpose is not as the kit wrote it: restore that cell, or empty it")
    source, checked = printable(cells.get("source", "")), bool(cells.get("outcome"))
    timer = printable(cells.get("timer", ""))
    return DeviceRun(
        shape,
        to_json(tiling),
        is_default,
        outcome,
        time_us,
        source,
        checked,
        timer,
        key_form,
        purpose,
        device,
    )


def _twin(name: str, chip: Chip) -> Chip | None:
    return None if (device := get_chip(name)).name == chip.name else device


def under_device_names(runs: Sequence[DeviceRun]) -> list[DeviceRun]:
    """The runs of a kit that was made for one chip and ran on its twin, as runs of that twin."""
    return [
        replace(run, shape=replace(run.shape, target=replace(run.shape.target, chip=run.device)), device=None)
        for run in runs
        if run.device
    ]


def _key_form(text: str, shape: Shape) -> str:
    forms = {form.lower(): form for form in form_names(shape.op, shape.problem)} if text else {"": ""}
    if text.lower() not in forms:
        raise InputError(f"{shape.op} has no form of this key named {text[:40]!r}")
    return forms[text.lower()]


def probes_of(runs: Sequence[DeviceRun]) -> list[Observation]:
    """One answer for each class of keys in each source, if some call tried all its forms."""
    groups: dict[tuple[Any, ...], list[DeviceRun]] = defaultdict(list)
    for run in runs:
        if run.key_form and run.outcome in ("ok", "no_effect"):
            forms = form_names(run.op, run.problem)
            groups[run.source, run.op, run.chip, run.shape.target.cann, forms].append(run)
    return [
        Observation(
            op=op, chip=chip, cann=cann, problem=group[0].problem,
            forms_hit=sorted({run.key_form for run in group if run.outcome == "ok"}),
        )
        for (_, op, chip, cann, forms), group in groups.items()
        if {run.key_form for run in group} == set(forms)
    ]  # fmt: skip


def _not_measurements(name: str) -> InputError:
    return InputError(f"{name} is not a measurement file: a CSV with columns m, n, k and time_us")


def _outcome(text: str) -> Outcome:
    for outcome in _OUTCOMES:
        if outcome == text.strip().lower().replace(" ", "_"):
            return outcome
    raise InputError(f"outcome must be one of {', '.join(_OUTCOMES)}, not {text[:40]!r}")
