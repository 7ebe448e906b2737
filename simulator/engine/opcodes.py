"""The engine's instruction set: each opcode, with the fields that it reads.

The assembler refuses to fill a field that is not listed here, and the record of an instruction is made from
this table.
"""

from typing import NamedTuple


class Opcode(NamedTuple):
    name: str
    #: Fields that hold the number of a register.
    registers: tuple[str, ...]
    #: Fields that hold a plain number.
    numbers: tuple[str, ...]


#: By number.
OPCODES: list[Opcode] = []


def _opcode(name: str, registers: str = "", numbers: str = "") -> int:
    OPCODES.append(Opcode(name, tuple(registers.split()), tuple(numbers.split())))
    return len(OPCODES) - 1


# `to` = operator(`a`, `b`, `c`). The names are the operators of `Compute`.
ADD = _opcode("+", "to a b")
SUB = _opcode("-", "to a b")
MUL = _opcode("*", "to a b")
DIV = _opcode("//", "to a b")
MOD = _opcode("%", "to a b")
LESS = _opcode("<", "to a b")
AT_MOST = _opcode("<=", "to a b")
EQUAL = _opcode("==", "to a b")
UNEQUAL = _opcode("!=", "to a b")
AND = _opcode("&", "to a b")
OR = _opcode("|", "to a b")
MIN = _opcode("min", "to a b")
MAX = _opcode("max", "to a b")
GCD = _opcode("gcd", "to a b")
CEIL_DIV = _opcode("ceil_div", "to a b")
SELECT = _opcode("select", "to a b c")
PIECE = _opcode("piece", "to a b c")
SET = _opcode("set", "to a")
ADVANCE = _opcode("advance", "to a b")
ELEMENT = _opcode("element", "to a b")
LENGTH = _opcode("length", "to a")

# Control flow. A loop runs `to` from `a` up to `b` in steps of `c`, and `a` to `d` are a task's sizes.
LOOP = _opcode("loop", "to a b c", "jump")
REPEAT = _opcode("repeat", "to b c", "jump")
SKIP_UNLESS = _opcode("skip_unless", "a", "jump")
JUMP = _opcode("jump", "", "jump")
TASK = _opcode("task", "a b c d", "jump")
TASK_END = _opcode("task_end")
END = _opcode("end")

# Work on a pipe. An operand in a buffer is the buffer's first slot (`dst`) and a register (`dst_slot`).
# `table` is a bias or a scale. A rectangle in global memory is `tensor`, with `row` to `stride`.
_RECTANGLE, _DATA = "row col rows cols stride", "pipe traits element_bytes"
LOAD = _opcode("load", f"{_RECTANGLE} bypass_l2 dst_slot", f"{_DATA} tensor space dst")
STORE = _opcode("store", f"{_RECTANGLE} atomic src_slot table_slot", f"{_DATA} tensor space src table")
_SLOTS, _BUFFERS = "dst_slot src_slot src2_slot table_slot", "dst src src2 table"
MOVE = _opcode("move", f"rows cols {_SLOTS}", f"{_DATA} space passes {_BUFFERS}")
MMAD = _opcode("mmad", f"rows cols depth {_SLOTS}", f"{_DATA} {_BUFFERS}")
WORK = _opcode("work", "cycles")
WORK_CONSTANT = _opcode("work_constant", "", "constant")
SIGNAL = _opcode("signal", "flag")
WAIT = _opcode("wait", "flag")
BARRIER = _opcode("barrier")
MARK = _opcode("mark")

# LOG copies `count` registers, listed from `first` in `State.logged_registers`, for instruction `origin`.
LOG = _opcode("log", "", "origin first count")
# Declarations, which run once before the cores start.
TENSOR = _opcode("tensor", "rows cols", "tensor element_bytes")
BUFFER = _opcode("buffer", "address slots slot_bytes", "space")

BY_NAME = {opcode.name: number for number, opcode in enumerate(OPCODES)}
FIELDS = tuple(dict.fromkeys(field for opcode in OPCODES for field in opcode.registers + opcode.numbers))
