"""The profiler's kernel_details and op_summary files, read as a stream."""

from collections import Counter
from collections.abc import Collection
from operator import itemgetter
from pathlib import PurePath
from statistics import mode

from tiling.errors import InputError
from tiling.workloads.cells import profiled_number
from tiling.workloads.profiles.call import PROFILE_AGAIN, OperandCells, ProfileRow, matmul_type
from tiling.workloads.profiles.device import ProfiledChip, chip_from_counters
from tiling.workloads.profiles.profile import Profile
from tiling.workloads.table import Table, labels_totals

_TYPE = ("type", "optype")
_NAME = ("name", "opname")
_DURATION = ("durationus", "taskdurationus", "averagedurationus", "profilingaveragedurationus")
#: Each cell that is read, under its names in kernel_details and in op_summary.
_CELLS = (
    _TYPE,
    _NAME,
    ("acceleratorcore", "tasktype"),
    ("stepid",),
    _DURATION,
    ("starttimeus", "taskstarttimeus"),
    ("blocknum", "blockdim"),
    ("inputshapes",),
    ("inputdatatypes",),
    ("inputformats",),
    ("outputshapes",),
    ("outputdatatypes",),
    ("hf32eligible",),
)
_TYPE_THE_SHAPE = "type the shape as MxNxK, or give kernel_details.csv or op_summary_*.csv of a whole run"
#: The counters of a row can be corrupt, so this many rows vote on the chip.
_VOTING_ROWS = 32
_COMMUNICATION = ("COMMUNICATION", "HCCL")
#: At level 0, only this start of its name tells a communication task.
_COLLECTIVE = "hcom"


def is_profile(columns: Collection[str]) -> bool:
    """Also true of the profiler's files that hold no shapes, so that they get their own message."""
    typed = any(name in columns for name in _TYPE)
    timed = any(name in columns for name in _DURATION)
    shaped = "inputshapes" in columns
    return (typed and (timed or shaped)) or (timed and records_shapes(columns)) or "subblockid" in columns


def records_shapes(columns: Collection[str]) -> bool:
    return {"inputshapes", "outputshapes", "inputdatatypes"} <= set(columns)


def read_profile(table: Table, *, all_kernels: bool = False) -> Profile:
    if "subblockid" in table.columns or "ratedfreq" in table.columns:
        raise InputError(f"{table.name} is a single-operator profile, which has no shapes: {_TYPE_THE_SHAPE}")
    width, type_of_file = len(table.columns), _type_of_file(table)
    # A column that this profiler does not write reads as an empty cell past the end.
    places = [next((table.columns.index(n) for n in names if n in table.columns), width) for names in _CELLS]
    pick, last_needed = itemgetter(*places), max(place for place in places if place < width)
    profile = Profile(form="op_summary" if "optype" in table.columns else "kernel_details")
    votes: list[ProfiledChip | None] = []
    steps: set[str] = set()
    for line, cells in table.rows():
        if cells is None or len(cells) <= last_needed:
            profile.add_bad_row(table.where(line), "the row is cut short, or a quote in it never closes")
            continue
        cells[width:] = [""] * max(1, width + 1 - len(cells))
        written, name, core, step, duration, start, blocks, *operands = pick(cells)
        op_type = type_of_file or matmul_type(written) or (len(written) < 4 and matmul_type(written, name))
        # A matmul with a collective has a second row, for the CPU that drives the communication.
        if not op_type or core == "AI_CPU":
            is_other = all_kernels and not (op_type or core in _COMMUNICATION or name.startswith(_COLLECTIVE))
            if is_other and (written or not any(map(labels_totals, cells))):
                profile.add_other(written.strip(), profiled_number(duration))
            continue
        steps.add(step)
        if type_of_file and "," not in operands[0]:
            profile.add_bad_row(table.where(line), "Input Shapes holds no matrix")
            continue
        numbers = map(profiled_number, (duration, start, blocks))
        shaped = profile.add(ProfileRow(op_type, OperandCells(*operands), *numbers), table.where(line))
        if shaped and len(votes) < _VOTING_ROWS:
            votes.append(chip_from_counters(dict(zip(table.columns, cells, strict=False))))
    if profile.is_empty and not records_shapes(table.columns):
        raise InputError(f"{table.name} is a profile with no shapes: {PROFILE_AGAIN}")
    profile.steps = sum(profiled_number(step) >= 0 for step in steps) or None
    profile.devices = _elected(list(filter(None, votes)), profile)
    return profile


def _elected(votes: list[ProfiledChip], profile: Profile) -> list[ProfiledChip]:
    """The chip that most rows agree on. Failing that, the commonest clock, with a bound on the cores."""
    if not votes:
        return []
    chip, count = Counter(votes).most_common(1)[0]
    if chip.cores_known and 2 * count > len(votes):
        return [chip]
    return profile.chips_at(mode(vote.clock_mhz for vote in votes))


def _type_of_file(table: Table) -> str | None:
    """Some tools keep one file for each op type, named after it, with no column for the type."""
    if any(name in table.columns for name in _TYPE):
        return None
    if named := matmul_type("", PurePath(table.name).stem):
        return named
    if any(name in table.columns for name in _NAME):
        return None
    raise InputError(
        f"{table.name} is a profile with no Type column: add one, or name the file after its op, "
        "as in MatMulV2.csv"
    )
