"""The kind of a file, told from its first lines."""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import BinaryIO, Literal

from tiling.errors import InputError
from tiling.workloads.cells import is_typed_shape
from tiling.workloads.columns import COLUMN_MAJOR
from tiling.workloads.profiles.database import SQLITE_HEADER
from tiling.workloads.profiles.text import is_profile, records_shapes
from tiling.workloads.results import is_results
from tiling.workloads.shape_list import is_shape_list
from tiling.workloads.table import HEADER_SEARCH_LINES, Line, Table, find_table, read_lines

Kind = Literal[
    "config", "results", "database", "profile", "profile without shapes", "shape list", "typed shapes"
]

_PEEK_BYTES = 4096
#: The profiler's other files, by the columns that tell them.
_BESIDE_A_PROFILE = {
    "op_statistic.csv, which has totals by op type but no shapes": {"optype", "totaltimeus"},
    "operator_details.csv, which lists PyTorch's operators and not the kernels": {"hostselfdurationus"},
    "api_statistic.csv, which times calls on the host": {"apiname", "timeus"},
    "step_trace_time.csv, which has only totals by step": {"step", "computing", "free"},
    "a record of memory use": {"allocationtimeus"},
}
_GIVE_THE_KERNELS = "give kernel_details.csv (or op_summary_*.csv) beside it, or their folder"


def identify(stream: BinaryIO, name: str) -> tuple[Kind, Table | Iterator[Line] | None]:
    """The kind, and the table or lines to read on from. With None, read from the stream's start."""
    start = stream.read(_PEEK_BYTES)
    stream.seek(0)
    if start.startswith(b"PK\x03\x04"):
        raise InputError(f"{name} is a workbook or a zip archive: save the sheet as CSV, or unpack it")
    if start.startswith(SQLITE_HEADER):
        return "database", None
    if re.match(rb'\s*(\{\s*"traceEvents"|\[\s*\{.*"ph")', start, re.DOTALL):
        raise InputError(f"{name} is a timeline, such as trace_view.json: {_GIVE_THE_KERNELS}")
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
        return "results" if is_results(start) else "config", None
    lines = read_lines(stream, name)
    head = list(islice(lines, HEADER_SEARCH_LINES))
    if table := find_table(chain(head, lines), name, _is_header):
        if is_shape_list(table.columns):
            return "shape list", table
        return "profile" if records_shapes(table.columns) else "profile without shapes", table
    if any(is_typed_shape(text.partition("#")[0].strip().rstrip(",;")) for _, text in head):
        return "typed shapes", chain(head, lines)
    if not any(text.strip() for _, text in head):
        raise InputError(f"{name} is empty")
    raise InputError(f"{name} is not a workload: {_what_is_missing(head, name)}")


def _is_header(columns: Collection[str]) -> bool:
    return is_shape_list(columns) or is_profile(columns)


def _what_is_missing(head: list[Line], name: str) -> str:
    for kind, columns in _BESIDE_A_PROFILE.items():
        if find_table(iter(head), name, columns.issubset):
            return f"it is the profiler's {kind}; {_GIVE_THE_KERNELS}"
    if any(re.match(r"\W*\w*TunableOp_", text) for _, text in head):
        return f"it is a file of PyTorch's TunableOp, and {COLUMN_MAJOR}"
    if line := next((number for number, text in head if text.lstrip().startswith("{")), None):
        return f"its JSON starts only at line {line}: remove the comment or other text around it"
    if near := find_table(iter(head), name, lambda columns: len({"m", "n", "k"} & set(columns)) == 2):
        return f"its header has no column {next(size for size in 'mnk' if size not in near.columns)}"
    return (
        "a shape list needs a header with columns m, n and k, or one MxNxK a line. "
        "Other kinds are a profile (kernel_details, op_summary, .db), a model's config.json, results.json"
    )
