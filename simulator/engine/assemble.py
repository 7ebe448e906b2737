"""From a recorded program to the engine's register bytecode."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.chips import constant_names
from simulator.engine import layout
from simulator.engine.layout import Array
from simulator.engine.liveness import needed
from simulator.errors import KernelError
from simulator.ir.program import (
    MAX_SLOTS,
    PIPES,
    SPACES,
    Action,
    Branch,
    Compute,
    Instruction,
    Loop,
    Program,
    Statement,
    Task,
    Watch,
    walk,
)
from simulator.lang.memory import Buffer, Tensor, View
from simulator.lang.scalars import Scalar, Value

Fields = dict[str, int]


@dataclass(frozen=True)
class Bytecode:
    code: Array
    entries: Array
    #: The registers' first values: the program's literals are in place.
    registers: Array
    register_of: dict[Scalar, int]
    logged_registers: Array
    #: What each line of `code` came from.
    origins: list[Statement | Buffer | None]
    #: The instructions that log entries refer to.
    logged: list[Instruction]
    slots: int
    uses_vector_cores: bool


def assemble(program: Program, *, logging: bool) -> Bytecode:
    """Without `logging`, whatever has no bearing on time is left out."""
    return _Assembler(program, logging).bytecode()


def logged_values(instruction: Instruction, watch: Watch) -> list[Value]:
    """What a log entry holds: six numbers for each operand, then the parameters."""
    if not watch.operands and instruction.action is not Action.MARK:
        return []
    placed = [value for view in instruction.operands.values() for value in view.values()]
    return placed + list(instruction.params.values())


class _Assembler:
    def __init__(self, program: Program, logging: bool) -> None:
        self.program, self.logging = program, logging
        fixed = [program.core_id, program.core_count, *program.symbols.values()]
        self.register_of = {scalar: number for number, scalar in enumerate(fixed)}
        self.literals: dict[int, int] = {}
        self.lines: list[Fields] = []
        self.origins: list[Statement | Buffer | None] = []
        self.logged: list[Instruction] = []
        self.logged_registers: list[int] = []
        self.watched = Scalar("watched", program.core_id.scope)

    def bytecode(self) -> Bytecode:
        self._block(self.program.setup)
        self._declare()
        entries = [0]
        for kind in ("cube", "vector"):
            self._emit(layout.END)
            entries.append(len(self.lines))
            self._find_whether_watched(kind)
            body = needed(self.program.body, kind, self._reads)
            self._block(body)
        self._emit(layout.END)
        code = np.zeros(len(self.lines), layout.INSTRUCTION)
        for number, fields in enumerate(self.lines):
            for name, value in fields.items():
                code[name][number] = value
        registers = np.zeros(len(self.register_of) + len(self.literals), np.int64)
        registers[list(self.literals.values())] = list(self.literals)
        return Bytecode(
            code=code,
            entries=np.array(entries, np.int64),
            registers=registers,
            register_of=self.register_of,
            logged_registers=np.array(self.logged_registers, np.int64),
            origins=self.origins,
            logged=self.logged,
            slots=(len(self.program.buffers) + 1) * MAX_SLOTS,
            uses_vector_cores=any(
                isinstance(s, Instruction) and s.action is not Action.MARK for s in walk(body)
            ),
        )

    def _register(self, value: Value) -> int:
        fresh = len(self.register_of) + len(self.literals)
        if isinstance(value, Scalar):
            return self.register_of.setdefault(value, fresh)
        return self.literals.setdefault(int(value), fresh)

    def _emit(self, op: int, origin: Statement | Buffer | None = None, /, **reads: Value) -> Fields:
        self.lines.append({"op": op} | {name: self._register(value) for name, value in reads.items()})
        self.origins.append(origin)
        return self.lines[-1]

    def _declare(self) -> None:
        for number, tensor in enumerate(self.program.tensors):
            line = self._emit(layout.TENSOR, rows=tensor.rows, cols=tensor.cols)
            line.update(tensor=number, element_bytes=tensor.element_bytes)
        for buffer in self.program.buffers:
            line = self._emit(layout.BUFFER, buffer, a=buffer.address, b=buffer.count, c=buffer.bytes)
            line["space"] = list(SPACES).index(buffer.space)

    def _find_whether_watched(self, kind: str) -> None:
        if self.program.watch.cores is None:
            return
        group, same = Scalar("group", self.watched.scope), Scalar("same", self.watched.scope)
        self._emit(layout.DIV, to=group, a=self.program.core_id, b=2 if kind == "vector" else 1)
        for core in self.program.watch.cores:
            self._emit(layout.EQUAL, to=same, a=group, b=core)
            self._emit(layout.OR, to=self.watched, a=self.watched, b=same)

    def _block(self, statements: list[Statement]) -> None:
        for statement in statements:
            match statement:
                case Compute(target, operator, arguments):
                    op = layout.OPERATORS.index(operator)
                    self._emit(op, to=target, **dict(zip("abc", arguments, strict=False)))
                case Loop():
                    bounds = {"to": statement.index, "b": statement.end, "c": statement.step}
                    head = self._emit(layout.LOOP, statement, a=statement.begin, **bounds)
                    first = len(self.lines)
                    self._block(statement.body)
                    self._emit(layout.REPEAT, statement, **bounds)["jump"] = first
                    head["jump"] = len(self.lines)
                case Branch():
                    self._branch(statement)
                case Task(sizes, body):
                    head = self._emit(layout.TASK, **dict(zip("abcd", (*sizes, 0, 0, 0, 0), strict=False)))
                    self._block(body)
                    self._emit(layout.TASK_END)
                    head["jump"] = len(self.lines)
                case Instruction():
                    self._instruction(statement)

    def _branch(self, branch: Branch) -> None:
        skip = self._emit(layout.SKIP_UNLESS, a=branch.condition)
        self._block(branch.body)
        if branch.otherwise:
            leave = self._emit(layout.JUMP)
            skip["jump"] = len(self.lines)
            self._block(branch.otherwise)
            skip = leave
        skip["jump"] = len(self.lines)

    def _instruction(self, instruction: Instruction) -> None:
        op, reads, fixed = self._encode(instruction)
        self._emit(op, instruction, **reads).update(fixed, pipe=PIPES.index(instruction.pipe))
        if self._logs(instruction):
            if self.program.watch.cores is not None:
                skip = self._emit(layout.SKIP_UNLESS, a=self.watched)
                skip["jump"] = len(self.lines) + 1
            values = logged_values(instruction, self.program.watch)
            self._emit(layout.LOG).update(to=len(self.logged), a=len(self.logged_registers), b=len(values))
            self.logged.append(instruction)
            self.logged_registers += map(self._register, values)

    def _reads(self, instruction: Instruction) -> list[Value] | None:
        if self._logs(instruction):
            return [*self._encode(instruction)[1].values(), *logged_values(instruction, self.program.watch)]
        return None if instruction.action is Action.MARK else [*self._encode(instruction)[1].values()]

    def _logs(self, instruction: Instruction) -> bool:
        watch = self.program.watch
        wanted = watch.marks if instruction.action is Action.MARK else instruction.pipe in watch.pipes
        return self.logging and wanted

    def _encode(self, instruction: Instruction) -> tuple[int, dict[str, Value], Fields]:
        """The opcode, the fields that name registers, and the fields that are plain numbers."""
        action, params = instruction.action, instruction.params
        if action is Action.SCALAR:
            if "constant" not in instruction.static:
                return layout.WORK, {"a": params["cycles"]}, {}
            return layout.WORK_CONSTANT, {}, {"a": _constant_index(instruction)}
        op = getattr(layout, action.name)
        if action in (Action.SIGNAL, Action.WAIT):
            return op, {"a": params["flag"]}, {}
        if action in (Action.BARRIER, Action.MARK):
            return op, {}, {}
        reads, fixed = self._slots(instruction)
        dst = instruction.operands["dst"]
        src = instruction.operands.get("src", dst)
        traits = layout.UNIT_FLAG * bool(instruction.static.get("unit_flag"))
        changes_layout = instruction.static.get("changes_layout", dst.storage.layout != src.storage.layout)
        traits |= layout.CHANGES_LAYOUT * changes_layout
        if action is Action.MMAD:
            reads |= {"rows": src.rows, "cols": dst.cols, "a": src.cols}
            return op, reads, fixed | {"traits": traits, "element_bytes": src.storage.element_bytes}
        if action is Action.MOVE:
            reads |= {"rows": dst.stored_rows, "cols": dst.stored_cols}
            widest = max(dst.storage.element_bytes, src.storage.element_bytes)
            return op, reads, fixed | {"traits": traits, "element_bytes": widest, "space": _space(dst)}
        far, near = (src, dst) if action is Action.LOAD else (dst, src)
        assert isinstance(far.storage, Tensor)
        reads |= dict(zip(("row", "col", "rows", "cols", "stride"), far.values()[1:], strict=True))
        reads["a"] = params.get("bypass_l2" if action is Action.LOAD else "atomic", 0)
        fixed["tensor"] = self.program.tensors.index(far.storage)
        fixed["traits"] = traits | layout.GM_IS_NZ * (far.storage.layout == "NZ")
        return op, reads, fixed | {"element_bytes": far.storage.element_bytes, "space": _space(near)}

    def _slots(self, instruction: Instruction) -> tuple[dict[str, Value], Fields]:
        reads: dict[str, Any] = {}
        fixed: Fields = {}
        for role in ("dst", "src", "src2"):
            view = instruction.operands.get(role)
            reads[f"{role}_slot"], fixed[role] = 0, layout.NO_BUFFER
            if view and isinstance(view.storage, Buffer):
                reads[f"{role}_slot"] = view.slot
                fixed[role] = (self.program.buffers.index(view.storage) + 1) * MAX_SLOTS
        return reads, fixed


def _space(view: View) -> int:
    return list(SPACES).index(view.space)


def _constant_index(instruction: Instruction) -> int:
    name = instruction.static["constant"]
    if name not in constant_names():
        raise KernelError(f"{instruction.line}: scalar_work names {name!r}, which is not a chip constant")
    return constant_names().index(name)
