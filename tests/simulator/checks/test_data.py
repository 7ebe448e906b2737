"""Unwritten data and races."""

import numpy as np
import pytest

from simulator import lang as tw
from simulator.errors import CheckError
from tests.simulator.kernels import execute


def ones(space="L1"):
    row = tw.buffer(space, 1, 16, "fp32", layout="ND", name="row")[0]
    tw.fill(row, 1)
    return row


def test_a_read_of_unwritten_on_chip_data():
    def body(s):
        panel = tw.buffer("L1", 32, 32, "fp16", name="panel")[0]
        tw.fill(panel.cut(32, 29))
        tw.copy(tw.buffer("L0A", 32, 32, "fp16")[0], panel)

    with pytest.raises(CheckError, match="panel in L1: the number of unwritten elements read is 96"):
        execute(body)


def test_each_core_has_its_own_memories():
    def body(s):
        row = tw.buffer("L1", 1, 16, "fp32", layout="ND")[0]
        with tw.when(tw.core_id() == 0):
            tw.fill(row)
        tw.copy(tw.workspace("W", 2, 16, "fp32").at(tw.core_id(), 0, 1, 16), row)

    with pytest.raises(CheckError, match=r"copy on cube core 1: .* unwritten"):
        execute(body, cores=2)


def test_accumulating_into_unwritten_sums():
    def body(s):
        panel = tw.buffer("L1", 16, 16, "fp16")[0]
        a, b = (tw.buffer(space, 16, 16, "fp16")[0] for space in ("L0A", "L0B"))
        tw.fill(panel)
        tw.copy(a, panel)
        tw.copy(b, panel)
        tw.mmad(tw.buffer("L0C", 16, 16, "fp32", name="sums")[0], a, b, accumulate=1)

    with pytest.raises(CheckError, match=r"mmad on cube core 0: sums in L0C: .* is 256"):
        execute(body)


def test_a_read_of_unwritten_workspace():
    def body(s):
        scratch, row = tw.workspace("W", 2, 16, "fp32"), ones()
        tw.copy(scratch.at(1, 0, 1, 5), row.cut(1, 5))
        tw.copy(row, scratch.at(1, 0, 1, 16))

    with pytest.raises(CheckError, match=r"W\[1, 5\] is unwritten, but must be written before it is read"):
        execute(body)


def test_output_that_is_never_written():
    def body(s):
        tw.copy(tw.output_tensor("Y", 3, 16, "fp32").at(tw.core_id(), 0, 1, 16), ones())

    assert (execute(body, cores=3)["Y"] == 1).all()
    with pytest.raises(CheckError, match=r"output Y: .* never written, from Y\[2, 0\] on, is 16"):
        execute(body, cores=2)


def summing(*, clears=True, barrier=True, atomic=1):
    def body(s):
        y, row = tw.output_tensor("Y", 1, 16, "fp32"), ones()
        with tw.when((tw.core_id() == 0) & clears):
            tw.copy(y, row)
        if barrier:
            tw.barrier()
        tw.copy(y, row, atomic=atomic)

    return body


def test_atomic_adds_after_a_barrier_do_not_race():
    np.testing.assert_array_equal(execute(summing(), cores=4)["Y"], np.full((1, 16), 5))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"atomic": 0}, r"Y\[0, 0\] is written here and written by cube core \d at .*test_data.py:\d+"),
        ({"barrier": False}, "is added to here and written by cube core 0"),
        ({"clears": False}, "is unwritten, but must be written before it is added to"),
    ],
)
def test_writes_that_race(fault, message):
    with pytest.raises(CheckError, match=message):
        execute(summing(**fault), cores=4)


def handing_over(*, waits=True, barrier=True, releases=True):
    """Each vector core reads the other group's row, which its cube core then overwrites."""

    def body(s):
        rows, row = tw.workspace("W", 2, 16, "fp32"), ones()
        tw.copy(rows.at(tw.core_id(), 0, 1, 16), row)
        tw.signal(0)
        with tw.vector_cores():
            if waits:
                tw.wait(0)
            if barrier:
                tw.barrier()
            tw.scalar_work(100_000)
            tw.copy(ones("UB"), rows.at(1 - tw.core_id() // 2, 0, 1, 16))
            if releases:
                tw.barrier()
            tw.signal(1)
        tw.wait(1)
        tw.copy(rows.at(tw.core_id(), 0, 1, 16), row)

    return body


def test_signals_and_barriers_order_cores_through_one_another():
    assert execute(handing_over(), cores=2) == {}


@pytest.mark.parametrize("missing", ["waits", "barrier", "releases"])
def test_a_missing_link_is_a_race_even_if_the_times_happen_to_be_right(missing):
    with pytest.raises(CheckError, match="but must be used by one core at a time"):
        execute(handing_over(**{missing: False}), cores=2)
