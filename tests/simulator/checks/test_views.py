import pytest

from simulator import lang as tw
from simulator.errors import CheckError, KernelError
from tests.simulator.kernels import counting, execute


def filled(space, rows, cols, dtype="fp16", **options):
    """A buffer that holds data, in L1 or UB."""
    view = tw.buffer(space, rows, cols, dtype, name=f"in_{space}", **options)[0]
    tw.fill(view)
    return view


def scratch(rows, cols, dtype="fp16", **options):
    return tw.workspace("W", rows, cols, dtype, **options)


def l0(space, rows, cols, **options):
    return tw.buffer(space, rows, cols, "fp32" if space == "L0C" else "fp16", name=space, **options)[0]


def in_ub(work):
    def body(s):
        with tw.vector_cores():
            work(filled("UB", 5000, 16))

    return body


BROKEN = {
    "src W in GM: the end of the stored columns is 48, but must be at most 40": lambda s: tw.copy(
        l0("L1", 16, 32), scratch(16, 40).at(0, 16, 16, 32)
    ),
    "dst L1 in L1: the end of the stored rows is 17, but must be at most 16": lambda s: tw.copy(
        l0("L1", 16, 16), scratch(17, 16)
    ),
    "the first stored row is -1, but must be 0 to 15": lambda s: tw.copy(
        l0("L1", 16, 16), scratch(16, 16).at(-1, 0, 4, 4)
    ),
    "the number of bytes needed is 64, but must be at most 32": lambda s: tw.copy(
        l0("L1", 1, 32), scratch(2, 16).flat(16, 32)
    ),
    "the byte address is 8, but must be a multiple of 32": lambda s: tw.copy(
        l0("L1", 16, 16).at(0, 4, 4, 4), scratch(4, 4)
    ),
    "srcDValue (the row pitch) is 65,536, but must be 1 to 65,535": lambda s: tw.copy(
        l0("L1", 16, 16), scratch(2, 65536).cut(2, 16)
    ),
    "the byte address is 256, but must be a multiple of 512": lambda s: tw.copy(
        l0("L0A", 16, 16, address=256), filled("L1", 16, 16)
    ),
    "mStartPt (the first stored row) is 8, but must be a multiple of 16": lambda s: tw.copy(
        l0("L0A", 16, 16), filled("L1", 32, 16).at(8, 0, 16, 16)
    ),
    "the slot is 2, but must be 0 to 1": lambda s: tw.fill(
        tw.buffer("L1", 16, 16, "fp16", count=2)[tw.core_id() + 2]
    ),
    "src2 L0B in L0B: the number of rows is 32, but must be 16": lambda s: tw.mmad(
        l0("L0C", 16, 16), l0("L0A", 16, 16), l0("L0B", 32, 16)
    ),
    "dst L0C in L0C: the end of the stored columns is 32, but must be at most 16": lambda s: tw.mmad(
        l0("L0C", 16, 16), l0("L0A", 16, 16), l0("L0B", 16, 32)
    ),
    "the byte address is 512, but must be a multiple of 1,024": lambda s: tw.mmad(
        l0("L0C", 16, 16, address=512), l0("L0A", 16, 16), l0("L0B", 16, 16)
    ),
    "the byte address is 16, but must be a multiple of 64": lambda s: tw.fixpipe(
        scratch(4, 4), l0("L0C", 16, 16).at(0, 4, 4, 4)
    ),
    "the first column is 8, but must be a multiple of 16": lambda s: tw.fixpipe(
        scratch(16, 32, layout="NZ").at(0, 8, 16, 16), l0("L0C", 16, 16)
    ),
    "blockCount (rows) is 5,000, but must be 0 to 4,095": in_ub(lambda x: tw.copy(scratch(5000, 16), x)),
    "the shape is 2 x 16, but must be 4 x 16 or 1 x 16 or 4 x 1 or 1 x 1": in_ub(
        lambda x: tw.add(x, x.cut(4, 16), x.cut(2, 16))
    ),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_rule_is_named_with_both_numbers(message):
    with pytest.raises(CheckError) as raised:
        execute(BROKEN[message])
    assert message in str(raised.value)


def test_an_error_carries_the_operation_operand_limit_value_core_and_line():
    def body(s):
        x = tw.input_tensor("X", 40, 16, "fp16")
        tw.copy(l0("L1", 16, 16), x.at(16 * tw.core_id(), 0, 16, 16))

    with pytest.raises(CheckError) as raised:
        execute(body, cores=3, X=counting(40, 16))
    error = raised.value
    assert (error.operation, error.operand, error.core) == ("copy", "src X in GM", "cube core 2")
    assert (error.actual, error.limit) == (48, "at most 40")
    assert error.line == f"{__file__}:{body.__code__.co_firstlineno + 2}"


def test_an_input_of_the_wrong_shape_is_refused():
    with pytest.raises(KernelError, match="input X must be given as a 4 x 16 matrix"):
        execute(lambda s: tw.input_tensor("X", 4, 16, "fp16"), X=counting(16, 4))
