"""From a recorded program to the engine's register bytecode."""

from dataclasses import dataclass

import numpy as np

from simulator.chips import constant_names, declared_constants
from simulator.engine import layout, opcodes
from simulator.engine.layout import Array
from simulator.engine.liveness import needed
from simulator.errors import KernelError
from simulator.ir.program import (
    MAX_SLOTS,
    PIPES,
    SPACES,
    Activity,
    Branch,
    Compute,
    Instruction,
    Loop,
    Program,
    RecurringTask,
    Statement,
    Watch,
    walk,
)
from simulator.ir.values import Scalar, Value
from simulator.ir.views import Buffer, Tensor, View

Fields = dict[str, int]
#: Vector operations that take longer than an addition, by how many times. An estimate.
_VECTOR_PASSES = {"divide": 2, "exp": 2}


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
    #: The names of the constants that `scalar_work` uses.
    constants: tuple[str, ...]
    slots: int
    uses_vector_cores: bool


def assemble(program: Program, *, logging: bool) -> Bytecode:
    """Without `logging`, whatever has no bearing on time is left out."""
    return _Assembler(program, logging).bytecode()


def logged_values(instruction: Instruction, watch: Watch) -> list[Value]:
    """What a log entry holds: six numbers for each operand, then the parameters."""
    if not watch.operands and instruction.activity is not Activity.MARK:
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
        self.constants: dict[str, int] = {}
        self.watched = Scalar("watched", program.core_id.scope)

    def bytecode(self) -> Bytecode:
        self._block(self.program.setup)
        self._declare()
        entries = [0]
        for kind in ("cube", "vector"):
            self._emit(opcodes.END)
            entries.append(len(self.lines))
            self._find_whether_watched(kind)
            body = needed(self.program.body, kind, self._reads)
            self._block(body)
        self._emit(opcodes.END)
        code = np.zeros(len(self.lines), layout.INSTRUCTION)
        for number, fields in enumerate(self.lines):
            opcode = opcodes.OPCODES[fields["op"]]
            assert set(fields) == {"op", *opcode.registers, *opcode.numbers}, (opcode, fields)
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
            constants=tuple(self.constants),
            slots=(len(self.program.buffers) + 1) * MAX_SLOTS,
            uses_vector_cores=any(
                isinstance(s, Instruction) and s.activity is not Activity.MARK for s in walk(body)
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
            line = self._emit(opcodes.TENSOR, rows=tensor.rows, cols=tensor.cols)
            line.update(tensor=number, element_bytes=tensor.element_bytes)
        for buffer in self.program.buffers:
            line = self._emit(
                opcodes.BUFFER, buffer, address=buffer.address, slots=buffer.count, slot_bytes=buffer.bytes
            )
            line["space"] = list(SPACES).index(buffer.space)

    def _find_whether_watched(self, kind: str) -> None:
        if self.program.watch.cores is None:
            return
        group, same = Scalar("group", self.watched.scope), Scalar("same", self.watched.scope)
        self._emit(opcodes.DIV, to=group, a=self.program.core_id, b=2 if kind == "vector" else 1)
        for core in self.program.watch.cores:
            self._emit(opcodes.EQUAL, to=same, a=group, b=core)
            self._emit(opcodes.OR, to=self.watched, a=self.watched, b=same)

    def _block(self, statements: list[Statement]) -> None:
        for statement in statements:
            match statement:
                case Compute(target, operator, arguments):
                    op = opcodes.BY_NAME[operator]
                    self._emit(op, to=target, **dict(zip("abc", arguments, strict=False)))
                case Loop():
                    bounds = {"to": statement.index, "b": statement.end, "c": statement.step}
                    head = self._emit(opcodes.LOOP, statement, a=statement.begin, **bounds)
                    first = len(self.lines)
                    self._block(statement.body)
                    self._emit(opcodes.REPEAT, statement, **bounds)["jump"] = first
                    head["jump"] = len(self.lines)
                case Branch():
                    self._branch(statement)
                case RecurringTask(sizes, body):
                    head = self._emit(opcodes.TASK, **dict(zip("abcd", (*sizes, 0, 0, 0, 0), strict=False)))
                    self._block(body)
                    self._emit(opcodes.TASK_END)
                    head["jump"] = len(self.lines)
                case Instruction():
                    self._instruction(statement)

    def _branch(self, branch: Branch) -> None:
        skip = self._emit(opcodes.SKIP_UNLESS, a=branch.condition)
        self._block(branch.body)
        if branch.otherwise:
            leave = self._emit(opcodes.JUMP)
            skip["jump"] = len(self.lines)
            self._block(branch.otherwise)
            skip = leave
        skip["jump"] = len(self.lines)

    def _instruction(self, instruction: Instruction) -> None:
        op, reads, fixed = self._encode(instruction)
        self._emit(op, instruction, **reads).update(fixed)
        if self._logs(instruction):
            if self.program.watch.cores is not None:
                skip = self._emit(opcodes.SKIP_UNLESS, a=self.watched)
                skip["jump"] = len(self.lines) + 1
            values = logged_values(instruction, self.program.watch)
            self._emit(opcodes.LOG).update(
                origin=len(self.logged), first=len(self.logged_registers), count=len(values)
            )
            self.logged.append(instruction)
            self.logged_registers += map(self._register, values)

    def _reads(self, instruction: Instruction) -> list[Value] | None:
        if self._logs(instruction):
            return [*self._encode(instruction)[1].values(), *logged_values(instruction, self.program.watch)]
        return None if instruction.activity is Activity.MARK else [*self._encode(instruction)[1].values()]

    def _logs(self, instruction: Instruction) -> bool:
        watch = self.program.watch
        wanted = watch.marks if instruction.activity is Activity.MARK else instruction.pipe in watch.pipes
        return self.logging and wanted

    def _encode(self, instruction: Instruction) -> tuple[int, dict[str, Value], Fields]:
        """The opcode, the fields that name registers, and the fields that are plain numbers."""
        activity, params = instruction.activity, instruction.params
        if activity is Activity.SCALAR:
            if "constant" not in instruction.static:
                return opcodes.WORK, {"cycles": params["cycles"]}, {}
            return opcodes.WORK_CONSTANT, {}, {"constant": self._constant(instruction)}
        op = opcodes.BY_NAME[activity.name.lower()]
        if activity in (Activity.SIGNAL, Activity.WAIT):
            return op, {"flag": params["flag"]}, {}
        if activity in (Activity.BARRIER, Activity.MARK):
            return op, {}, {}
        reads, fixed = self._slots(instruction, opcodes.OPCODES[op])
        dst = instruction.operands["dst"]
        src = instruction.operands.get("src", dst)
        changes_layout = instruction.static.get("changes_layout", dst.storage.layout != src.storage.layout)
        fixed["pipe"] = PIPES.index(instruction.pipe)
        fixed["traits"] = layout.CHANGES_LAYOUT if changes_layout else 0
        if instruction.static.get("unit_flag"):
            fixed["traits"] |= layout.UNIT_FLAG
        if activity is Activity.MMAD:
            reads |= {"rows": src.rows, "cols": dst.cols, "depth": src.cols}
            return op, reads, fixed | {"element_bytes": src.storage.element_bytes}
        if activity is Activity.MOVE:
            worked = src if instruction.static.get("reduces") else dst
            reads |= {"rows": worked.stored_rows, "cols": worked.stored_cols}
            fixed["element_bytes"] = max(dst.storage.element_bytes, src.storage.element_bytes)
            return (
                op,
                reads,
                fixed | {"space": _space(dst), "passes": _VECTOR_PASSES.get(instruction.name, 1)},
            )
        far, near, option = (src, dst, "bypass_l2") if activity is Activity.LOAD else (dst, src, "atomic")
        assert isinstance(far.storage, Tensor)
        reads |= dict(zip(("row", "col", "rows", "cols", "stride"), far.values()[1:], strict=True))
        reads[option] = params.get(option, 0)
        fixed["tensor"] = self.program.tensors.index(far.storage)
        if far.storage.layout == "NZ":
            fixed["traits"] |= layout.GM_IS_NZ
        return op, reads, fixed | {"element_bytes": far.storage.element_bytes, "space": _space(near)}

    def _slots(self, instruction: Instruction, opcode: opcodes.Opcode) -> tuple[dict[str, Value], Fields]:
        reads: dict[str, Value] = {}
        fixed: Fields = {}
        views = dict(instruction.operands)
        if table := views.get("bias") or views.get("scale"):
            views["table"] = table
        for role in ("dst", "src", "src2", "table"):
            if role in opcode.numbers:
                view = views.get(role)
                reads[f"{role}_slot"], fixed[role] = 0, layout.NO_BUFFER
                if view and isinstance(view.storage, Buffer):
                    reads[f"{role}_slot"] = view.slot
                    fixed[role] = (self.program.buffers.index(view.storage) + 1) * MAX_SLOTS
        return reads, fixed

    def _constant(self, instruction: Instruction) -> int:
        name = instruction.static["constant"]
        if name not in constant_names() and name not in declared_constants():
            raise KernelError(
                f"{instruction.line}: scalar_work names {name!r}, which is not a chip constant, "
                "nor among an op type's constants"
            )
        return self.constants.setdefault(name, len(self.constants))


def _space(view: View) -> int:
    return list(SPACES).index(view.space)
