"""Ranges along M, N or K."""

from collections.abc import Iterator
from typing import NamedTuple

from simulator.lang import Value, View, loop, minimum, piece


class Span(NamedTuple):
    start: Value
    length: Value

    @property
    def end(self) -> Value:
        return self.start + self.length

    def piece(self, start: Value, size: Value) -> "Span":
        return Span(start, piece(start, size, self.end))

    def pieces(self, size: Value, name: str) -> Iterator["Span"]:
        """A loop over this range."""
        for start in loop(self.start, self.end, size, name=name):
            yield self.piece(start, size)

    def share(self, part: Value, parts: Value) -> "Span":
        """One of `parts` consecutive runs, the first few of which are one longer."""
        each, extra = self.length // parts, self.length % parts
        return Span(self.start + part * each + minimum(part, extra), each + (part < extra))


def region(matrix: View, rows: Span, cols: Span) -> View:
    return matrix.at(rows.start, cols.start, rows.length, cols.length)
