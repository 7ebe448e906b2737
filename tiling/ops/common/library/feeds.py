"""The way of one operand from global memory into L1. A and B differ only by a transpose."""

from enum import Enum, auto

from simulator.lang import (
    Symbols,
    Value,
    View,
    buffer,
    copy,
    minimum,
    scalar_work,
    stage,
    variable,
    when,
)
from tiling.ops.common.spans import Span


class Stay(Enum):
    """How long an operand stays in L1."""

    #: Each base tile loads it anew, panel by panel along K.
    TILE = auto()
    #: A panel spans a call's K, and serves all the base tiles under it.
    PANEL = auto()
    #: The kernel loads it, and it outlasts calls.
    HELD = auto()


class Feed:
    """`source` has M or N as its rows, and K as its columns."""

    def __init__(
        self,
        s: Symbols,
        name: str,
        source: View,
        stay: Stay,
        *,
        room: tuple[Value, Value] | None = None,
        bypass_l2: Value = 0,
    ) -> None:
        base, step, step_k, depth = (
            (s.baseM, s.stepM, s.stepKa, s.depthA1)
            if name == "A"
            else (s.baseN, s.stepN, s.stepKb, s.depthB1)
        )
        self.name, self.source, self.stay, self.bypass_l2 = name, source, stay, bypass_l2
        self.base = base
        self.panel, self.panel_k = room or (step * base, step_k * s.baseK)
        self.count = 1 if room else 2 - depth // (step * step_k) % 2
        self.l1 = buffer(
            "L1",
            self.panel,
            self.panel_k,
            source.dtype,
            count=self.count,
            name=f"{name}1",
            transposed=source.transposed,
        )
        # Where the panel in the current slot starts.
        self._start, self._start_k = variable(0, f"{name}1.start"), variable(0, f"{name}1.k")

    def load(self, span: Span, k: Span, *, requested: Value = 0) -> None:
        """Make this part of the operand the current panel."""
        self._start.set(span.start)
        self._start_k.set(k.start)
        slot = self.l1.next()
        with when(requested == 0):
            self._fetch(slot, span, k)

    def request(self, span: Span, k: Span) -> None:
        """Start to load the next panel into the other of two buffers."""
        self._fetch(self.l1[1 - self.l1.current.slot], span, k)

    def tile(self, span: Span, k: Span) -> View:
        """Part of the current panel."""
        return self.l1.current.at(span.start - self._start, k.start - self._start_k, span.length, k.length)

    def _fetch(self, slot: View, span: Span, k: Span) -> None:
        with stage(f"load {self.name}"):
            scalar_work("library_load_cycles")
            part = self.source.at(span.start, k.start, span.length, minimum(k.length, self.panel_k))
            copy(slot, part, bypass_l2=self.bypass_l2)
