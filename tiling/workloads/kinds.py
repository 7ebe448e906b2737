"""The kind of a file, told from its first lines."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import BinaryIO, Literal

from tiling.errors import InputError
from tiling.workloads.cells import is_typed_shape
from tiling.workloads.profiles.profile import is_profile, records_shapes
from tiling.workloads.shape_list import is_shape_list
from tiling.workloads.table import HEADER_SEARCH_LINES, Line, Table, find_table, read_lines

Kind = Literal["config", "profile", "profile without shapes", "shape list", "typed shapes"]

_PEEK_BYTES = 4096


def identify(stream: BinaryIO, name: str) -> tuple[Kind, Table | Iterator[Line] | None]:
    """The kind, and the table or lines to read on from. A config is read from the stream's start."""
    start = stream.read(_PEEK_BYTES)
    stream.seek(0)
    if start.startswith(b"PK\x03\x04"):
        raise InputError(f"{name} is a workbook or a zip archive: save the sheet as CSV, or unpack it")
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
        return "config", None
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
    if near := find_table(iter(head), name, lambda columns: len({"m", "n", "k"} & set(columns)) == 2):
        return f"its header has no column {next(size for size in 'mnk' if size not in near.columns)}"
    return (
        "a shape list needs a header with columns m, n and k, or one MxNxK a line. "
        "The other kinds are a profile (kernel_details, op_summary) and a model's config.json"
    )
