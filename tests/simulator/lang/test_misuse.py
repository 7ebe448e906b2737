"""Each kernel misuses the language on the line marked `# here`, and its docstring is part of the message."""

import inspect
import re

import pytest

import simulator
from simulator import lang as tw
from simulator.errors import KernelError
from simulator.lang import ascendc
from tests.simulator.kernels import CHIP, launch

KERNELS = []


def wrong(body):
    KERNELS.append(body)
    return body


def tile(space, dtype="fp16"):
    return tw.buffer(space, 16, 16, dtype)[0]


@wrong
def python_if(s):
    """use when() for if"""
    if s.n > 1:  # here
        tw.barrier()


@wrong
def when_as_a_condition(s):
    """not `if when(...):`"""
    if tw.when(s.n > 1):  # here
        tw.barrier()


@wrong
def sliced_view(s):
    """take part of a view with .at("""
    tw.fill(tile("L1")[0:4])  # here


@wrong
def atomic_on_a_core(s):
    """adds to global memory only, not to L0A"""
    tw.copy(tile("L0A"), tile("L1"), atomic=1)  # here


@wrong
def fill_out_of_range(s):
    """that int8 holds, not 300"""
    tw.fill(tile("L1", "int8"), 300)  # here


@wrong
def list_as_a_static_argument(s):
    """must be hashable"""
    tw.kernel(python_if)([1])  # here


@wrong
def python_range(s):
    """use loop()"""
    range(s.n)  # here


@wrong
def true_division(s):
    """divide with //"""
    tw.scalar_work(s.n / 2)  # here


@wrong
def break_out(s):
    """left by break or return"""
    for _ in tw.loop(s.n):  # here
        break


@wrong
def break_out_of_a_stage(s):
    """left by break or return"""
    with tw.stage("work"):
        for _ in tw.loop(s.n):  # here
            break


@wrong
def index_after_its_loop(s):
    """carry it out in a variable()"""
    for i in tw.loop(s.n):
        tw.scalar_work(i)
    tw.scalar_work(i)  # here


@wrong
def nested_parallel(s):
    """a parallel loop cannot be inside another"""
    for _ in tw.loop(s.n, parallel=True):
        list(tw.loop(s.n, parallel=True))  # here


@wrong
def reused_name(s):
    """already named 'i'"""
    for _ in tw.loop(s.n, name="i"):
        list(tw.loop(s.n, name="i"))  # here


@wrong
def zero_factor(s):
    """unroll factors are positive integers"""
    list(tw.loop(s.n, unroll=[0]))  # here


@wrong
def predicate_of_an_expression(s):
    """take a loop's index itself"""
    for i in tw.loop(s.n):
        tw.is_last(i + 1)  # here


@wrong
def lone_otherwise(s):
    """straight after a when()"""
    with tw.otherwise():  # here
        tw.barrier()


@wrong
def nested_kernel(s):
    """cannot be recorded inside another"""
    tw.kernel(python_if)()  # here


@wrong
def written_input(s):
    """pair it with an output by in_place()"""
    tw.copy(tw.input_tensor("X", 16, 16, "fp16"), tile("L1"))  # here


@wrong
def buffer_for_a_view(s):
    """pick a slot"""
    tw.fill(tw.buffer("L1", 16, 16, "fp16"))  # here


@wrong
def vector_work_on_a_cube_core(s):
    """belongs inside vector_cores()"""
    tw.fill(tile("UB"))  # here


@wrong
def no_route(s):
    """the route is L0A to L1, but must be GM to L1 or"""
    tw.copy(tile("L1"), tile("L0A"))  # here


@wrong
def no_route_for_this_call(s):
    """the route is L1 to L0A, but must be L1 to GM or L1 to BT or L1 to FB"""
    ascendc.DataCopy(tile("L0A"), tile("L1"), 256)  # here


@wrong
def wide_sums_into_l1(s):
    """the type in L1 is fp32, but must be fp16 or bf16"""
    tw.fixpipe(tile("L1", "fp32"), tile("L0C", "fp32"))  # here


@wrong
def mixed_types(s):
    """not fp16 by bf16 into fp32"""
    tw.mmad(tile("L0C", "fp32"), tile("L0A"), tile("L0B", "bf16"))  # here


@wrong
def nameless_stage(s):
    """a stage needs a name"""
    tw.stage(tile)  # here


@wrong
def list_to_printf(s):
    """printf takes numbers, strings and views"""
    tw.printf("%d", [1])  # here


@wrong
def too_large_a_buffer(s):
    """L0A needs 98,304 bytes with buffer A2, has 65,536"""
    tw.buffer("L0A", s.n * 64, 128, "fp16", count=2, name="A2")  # here


@wrong
def zero_step(s):
    """must be positive, not 0"""
    for _ in tw.loop(0, 4, s.n - 3):  # here
        tw.barrier()


@pytest.mark.parametrize("body", KERNELS, ids=lambda body: body.__name__)
def test_the_error_names_the_users_line(body):
    lines, first = inspect.getsourcelines(body)
    line = first + next(number for number, text in enumerate(lines) if text.endswith("# here\n"))
    with pytest.raises(KernelError, match=f"test_misuse.py:{line}: .*{re.escape(body.__doc__)}"):
        simulator.simulate(launch(body, n=3), CHIP)


def test_the_language_needs_a_kernel():
    with pytest.raises(KernelError, match="only inside a function marked @kernel"):
        tw.barrier()


def test_a_symbol_needs_a_value():
    with pytest.raises(KernelError, match="needs an integer for n, not None"):
        launch(lambda s: tw.scalar_work(s.n))
