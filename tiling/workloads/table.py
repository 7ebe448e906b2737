"""A delimited text file as a stream of rows, from its header on."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import BinaryIO

from simulator.errors import LimitError
from tiling.errors import InputError
from tiling.workloads.limits import MAX_LINE_CHARACTERS

_DELIMITERS = ",;\t|\uff0c "
HEADER_SEARCH_LINES = 100
_MAX_LINES_PER_ROW = 64

#: What a spreadsheet or its user calls a row of sums. The last three are Chinese.
_TOTALS = ("total", "totals", "grandtotal", "subtotal", "sum", "\u5408\u8ba1", "\u603b\u8ba1", "\u6c47\u603b")
#: Surrounds text that was copied from a chat or a README.
FENCE = "```"

Line = tuple[int, str]


@dataclass(frozen=True)
class Table:
    name: str
    #: As `column_key` writes them.
    columns: list[str]
    #: As the file writes them.
    titles: list[str]
    delimiter: str
    _lines: Iterator[Line]

    def rows(self) -> Iterator[tuple[int, list[str] | None]]:
        """Each row that holds anything, with its line number. None is a row whose quote never closes."""
        ahead: deque[Line] = deque()
        while entry := (ahead.popleft() if ahead else next(self._lines, None)):
            number, line = entry
            if line.startswith(FENCE):
                continue
            cells = self._quoted_row(line, ahead) if line.count('"') % 2 else _split(line, self.delimiter)
            if cells is None or any(map(str.strip, cells)):
                yield number, cells

    def where(self, line: int) -> str:
        return f"{self.name} line {line}"

    def _quoted_row(self, line: str, ahead: deque[Line]) -> list[str] | None:
        """A cell may span lines, but a stray quote must not swallow the rows after it."""
        ahead.extend(islice(self._lines, _MAX_LINES_PER_ROW - len(ahead)))
        lines = chain([line], (text for _, text in ahead))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            return None
        for _ in range(reader.line_num - 1):
            ahead.popleft()
        return cells


def column_key(title: str) -> str:
    """`Trans A`, `trans_a` and `transA` are one column."""
    return re.sub(r"[\W_]", "", re.sub("[\u00b5\u03bc]", "u", title.lower()))


def labels_totals(cell: str) -> bool:
    return len(cell) < 20 and column_key(cell) in _TOTALS


def read_lines(stream: BinaryIO, name: str) -> Iterator[Line]:
    """The numbered lines of UTF-8 text. Only labels can hold other bytes, so those are replaced."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if number == 1 and "\0" in line:
                raise InputError(f"{name} is not UTF-8 text: from a spreadsheet, save it as CSV UTF-8")
            if len(line) > MAX_LINE_CHARACTERS:
                raise LimitError(
                    f"{name} line {number} is above the limit of {MAX_LINE_CHARACTERS:,} characters"
                )
            yield number, line
    finally:
        # The stream is the caller's: the wrapper must not close it.
        if not stream.closed:
            text.detach()


def find_table(
    lines: Iterator[Line], name: str, is_header: Callable[[Collection[str]], bool]
) -> Table | None:
    """The table under the first header, which also settles the separator. Titles above it are passed over."""
    for _, line in islice(lines, HEADER_SEARCH_LINES):
        for delimiter in _DELIMITERS:
            titles = _split(line, delimiter)
            columns = list(map(column_key, titles))
            # A title such as "Sizes as M N K" is no header.
            if is_header(columns) and (delimiter != " " or _is_spaced_header(line, columns)):
                return Table(name, columns, titles, delimiter, lines)
    return None


def _is_spaced_header(line: str, columns: list[str]) -> bool:
    return columns[0] in ("m", "n", "k", "name", "layer") and not re.search(r"[^\w\s]", line)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
