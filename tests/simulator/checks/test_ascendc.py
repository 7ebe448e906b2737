"""The vendor's calls: what they move, that they take time, and their rules."""

from contextlib import nullcontext

import numpy as np
import pytest

from simulator import lang as tw
from simulator.errors import CheckError, KernelWarning
from simulator.lang import ascendc as c
from simulator.lang.ascendc import Slice
from tests.simulator.kernels import counting, execute, time_us

SIZE = 8192
X = counting(1, SIZE)[0]


def moving(call, source, target, *, room=SIZE, shift=0):
    """A kernel in which `call(dst, src)` moves from a copy of X to zeros, and Y shows the target."""

    def body(s):
        x, y = tw.input_tensor("X", 1, SIZE, "fp16"), tw.output_tensor("Y", 1, room, "fp16")
        local = target if source == "GM" else source
        with tw.vector_cores() if local == "UB" else nullcontext():
            src = x if source == "GM" else tw.buffer(source, 1, SIZE, "fp16", layout="ND")[0]
            zeros = tw.buffer(local, 1, room, "fp16", layout="ND", name="target")[0]
            with tw.when(tw.core_id() == 0):
                if src is not x:
                    tw.copy(src, x)
                tw.fill(zeros)
                tw.copy(y, zeros)
                call((y if target == "GM" else zeros).at(0, shift, 1, room - shift), src)
                if target != "GM":
                    tw.copy(y, zeros)

    return body


def placed(*runs):
    """Zeros, with (to, start, length) runs of X."""
    y = np.zeros(SIZE, X.dtype)
    for to, start, length in runs:
        y[to : to + length] = X[start : start + length]
    return y


def call(function, *arguments, **named):
    return lambda dst, src: function(dst, src, *arguments, **named)


MASKED = call(c.Copy, mask=20, repeatTimes=3, dstStride=2)
BURSTS = call(c.DataCopy, blockCount=4, blockLen=2, srcStride=3, dstStride=1)
PADDED = call(
    c.DataCopyPad, blockCount=3, blockLen=70, leftPadding=2, rightPadding=3, srcStride=10, dstStride=1
)
TO_NZ = call(c.Nd2Nz, nValue=128, dValue=64, srcDValue=64, dstNzC0Stride=128)
WHOLE, PARTS = [Slice(0, 31, 0, 1, 32), Slice(0, 1, 0, 1, 2)], [Slice(4, 39, 4, 1, 50), Slice(1, 3, 1, 1, 5)]
PART_STARTS = [54, 74, 154, 174]

MOVES = {
    "Copy by count": (call(c.Copy, 37), "UB", "UB", [(0, 0, 37)]),
    "Copy by mask": (
        MASKED,
        "UB",
        "UB",
        [r for n in (0, 128, 256) for r in ((n, n, 16), (n + 32, n + 16, 4))],
    ),
    "Copy with a mask that is cut": (call(c.Copy, mask=500), "UB", "UB", [(0, 0, 128)]),
    "Copy by bits": (call(c.Copy, mask=(0b1101, 1)), "UB", "UB", [(0, 0, 1), (2, 2, 2), (64, 64, 1)]),
    "Copy by counter": (
        call(c.Copy, mask=150, counter=True, srcRepeatSize=16),
        "UB",
        "UB",
        [(0, 0, 128), (128, 256, 22)],
    ),
    "DataCopy by count": (call(c.DataCopy, 48), "UB", "GM", [(0, 0, 48)]),
    "DataCopy with gaps": (BURSTS, "GM", "L1", [(48 * n, 80 * n, 32) for n in range(4)]),
    "DataCopyPad in": (PADDED, "GM", "UB", [(64 * n + 2, 40 * n, 35) for n in range(3)]),
    "DataCopyPad out": (
        call(c.DataCopyPad, blockCount=2, blockLen=6, dstStride=4),
        "UB",
        "GM",
        [(0, 0, 3), (5, 16, 3)],
    ),
    "slices in": (
        call(c.DataCopySlices, WHOLE, PARTS),
        "GM",
        "UB",
        [(16 * n, start, 16) for n, start in enumerate(PART_STARTS)],
    ),
    "slices out": (
        call(c.DataCopySlices, PARTS, WHOLE),
        "UB",
        "GM",
        [(start, 16 * n, 16) for n, start in enumerate(PART_STARTS)],
    ),
    "ND to NZ": (
        call(c.Nd2Nz, nValue=3, dValue=20, srcDValue=50, dstNzC0Stride=16),
        "GM",
        "L1",
        [run for row in range(3) for run in ((16 * row, 50 * row, 16), (256 + 16 * row, 50 * row + 16, 4))],
    ),
    "NZ to ND": (
        call(c.Nz2Nd, nValue=2, dValue=32, srcNStride=16, dstDStride=40),
        "UB",
        "GM",
        [(0, 0, 16), (16, 256, 16), (40, 16, 16), (56, 272, 16)],
    ),
    "LoadData2D": (
        call(c.LoadData2D, startIndex=1, repeatTimes=2, srcStride=3, dstGap=1),
        "GM",
        "L1",
        [(0, 256, 256), (512, 1024, 256)],
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_a_call_moves_the_right_elements_and_takes_time(name):
    work, source, target, runs = MOVES[name]
    np.testing.assert_array_equal(execute(moving(work, source, target), X=X[None])["Y"][0], placed(*runs))
    again = moving(lambda dst, src: [work(dst, src) for _ in range(8)], source, target)
    assert time_us(again) > time_us(moving(work, source, target))


def test_slices_without_shapes_take_them_from_the_tensors():
    def body(s):
        x, y = tw.input_tensor("X", 6, 40, "fp16"), tw.output_tensor("Y", 2, 16, "fp16")
        with tw.vector_cores():
            rows = tw.buffer("UB", 2, 16, "fp16")[0]
            with tw.when(tw.core_id() == 0):
                whole = [Slice(0, 15, 0, 1, 0), Slice(0, 1, 0, 1, 0)]
                c.DataCopySlices(rows, x, whole, [Slice(5, 20, 0, 1, 0), Slice(1, 4, 2, 1, 0)])
                tw.copy(y, rows)

    x = counting(6, 40)
    np.testing.assert_array_equal(execute(body, X=x)["Y"], x[1::3, 5:21])


def test_padding_takes_its_value():
    work = call(c.DataCopyPad, blockLen=4, leftPadding=1, rightPadding=2, paddingValue=-1)
    y = execute(moving(work, "GM", "UB"), X=X[None])["Y"][0]
    assert y[:17].tolist() == [-1, 1, 2, *[-1] * 13, 0]


@pytest.mark.parametrize(
    ("work", "source", "target", "needed"),
    [
        (MASKED, "UB", "UB", 584),
        (BURSTS, "GM", "L1", 352),
        (PADDED, "GM", "UB", 352),
        (TO_NZ, "GM", "L1", 16384),
    ],
)
def test_the_bytes_needed_follow_the_vendors_formulas(work, source, target, needed):
    room = -(-needed // 32) * 16
    execute(moving(work, source, target, room=room), X=X[None])
    with pytest.raises(CheckError) as raised:
        execute(moving(work, source, target, room=room, shift=16), X=X[None])
    assert (raised.value.actual, raised.value.limit) == (needed, f"at most {2 * room - 32:,}")
    assert raised.value.operand == f"dst target in {target}"


@pytest.mark.parametrize("name", [name for name, case in MOVES.items() if case[2] != "GM"])
def test_a_local_address_must_be_aligned(name):
    work, source, target, _ = MOVES[name]
    with pytest.raises(CheckError, match=r"the byte address is [\d,]+, but must be a multiple of 32"):
        execute(moving(work, source, target, shift=3), X=X[None])


def sliced(first=PARTS[0], second=PARTS[1], dst=WHOLE):
    return call(c.DataCopySlices, dst, [first, second])


BROKEN = {
    "blockCount is 4,096, but must be 0 to 4,095": call(c.DataCopy, blockCount=4096, blockLen=1),
    "srcStride is 65,536, but must be 0 to 65,535": call(c.DataCopy, blockLen=1, srcStride=65536),
    "count in bytes is 34, but must be a multiple of 32": call(c.DataCopy, 17),
    "src X in GM: the number of bytes needed is 32,064": call(
        c.DataCopy, blockCount=2, blockLen=1, srcStride=1000
    ),
    "blockLen is 7, but must be a multiple of 2": call(c.DataCopyPad, blockLen=7),
    "blockLen is 2,097,152, but must be 0 to 2,097,151": call(c.DataCopyPad, blockLen=2**21),
    "leftPadding is 17, but must be 0 to 16": call(c.DataCopyPad, blockLen=2, leftPadding=17),
    "the number of rows is 2, but must be 3": sliced(second=Slice(1, 3, 0, 1, 5)),
    "srcSlices[1].burstLen is 2, but must be 1": sliced(second=Slice(1, 3, 1, 2, 5)),
    "srcSlices[0].end is 39, but must be 5 to 38": sliced(Slice(4, 39, 4, 1, 39)),
    "of srcSlices[0] is 41, but must be a multiple of 20": sliced(Slice(4, 40, 4, 1, 50)),
    "dstSlices[0].stride in bytes is 8": sliced(dst=[Slice(0, 35, 4, 1, 48), WHOLE[1]]),
    "the number of bytes needed is 64,000": sliced(dst=[WHOLE[0], Slice(0, 1, 0, 1, 1000)]),
    "nValue is 16,385, but must be 0 to 16,384": call(
        c.Nd2Nz, nValue=16385, dValue=1, srcDValue=1, dstNzC0Stride=1
    ),
    "srcDValue is 0, but must be 1 to 65,535": call(
        c.Nd2Nz, nValue=1, dValue=1, srcDValue=0, dstNzC0Stride=1
    ),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_rule_is_named_with_both_numbers(message):
    with pytest.raises(CheckError) as raised:
        execute(moving(BROKEN[message], "GM", "UB"), X=X[None])
    assert message in str(raised.value)


def test_a_zero_count_warns_and_does_nothing():
    with pytest.warns(KernelWarning, match="DataCopy does nothing, as blockCount is 0") as caught:
        y = execute(moving(call(c.DataCopy, blockCount=0, blockLen=1), "GM", "UB"), X=X[None])["Y"]
    assert not y.any()
    assert caught[0].filename == __file__


M, N, K = 20, 40, 24


def ported(load, write, dtype="fp16"):
    """A ragged matmul as Ascend C's samples write it. Each buffer is padded to whole fractals."""

    def body(s):
        a, b = tw.input_tensor("A", M, K, dtype), tw.input_tensor("B", K, N, dtype)
        a1, b1 = tw.buffer("L1", 32, 32, dtype)[0], tw.buffer("L1", 32, 48, dtype)[0]
        a2, b2 = tw.buffer("L0A", 32, 32, dtype)[0], tw.buffer("L0B", 32, 48, dtype)[0]
        sums = tw.buffer("L0C", 32, 48, "int32" if dtype == "int8" else "fp32")[0]
        c.Nd2Nz(a1, a, nValue=M, dValue=K, srcDValue=K, dstNzC0Stride=32)
        c.Nd2Nz(b1, b, nValue=K, dValue=N, srcDValue=N, dstNzC0Stride=32)
        load(a2, a1, b2, b1)
        tw.mmad(sums, a2.cut(M, K), b2.cut(K, N))
        write(sums)

    return body


def load_2d(a2, a1, b2, b1):
    for i in tw.loop(2):
        c.LoadData2D(a2.at(16 * i, 0, 16, 32), a1, startIndex=i, repeatTimes=2, srcStride=2)
        c.LoadData2D(b2.at(16 * i, 0, 16, 48), b1, startIndex=i, repeatTimes=3, srcStride=2, ifTranspose=True)


def load_3d(a2, a1, b2, b1):
    c.LoadData3D(a2, a1, mExtension=32, kExtension=32)
    c.LoadData3D(b2, b1, mExtension=32, kExtension=48)


def load_views(a2, a1, b2, b1):
    tw.copy(a2, a1.cut(M, K))
    tw.copy(b2, b1.cut(K, N))


def to_nd(dtype="fp32", **changes):
    named = {"nSize": N, "mSize": M, "srcStride": 32, "dstStride": N} | changes
    return lambda sums: c.Fixpipe(tw.output_tensor("C", M, N, dtype), sums, **named)


def to_nz(dtype, **named):
    def write(sums):
        fractals, rows = (
            tw.workspace("W", M, 48, dtype, layout="NZ"),
            tw.buffer("L1", M, N, dtype, layout="ND")[0],
        )
        c.Fixpipe(fractals, sums, mSize=M, srcStride=32, dstStride=32, **named)
        tw.copy(rows, fractals.cut(M, N))
        tw.copy(tw.output_tensor("C", M, N, dtype), rows)

    return write


def operands(dtype=np.float16):
    random = np.random.default_rng(0)
    return {
        "A": random.integers(-3, 4, (M, K)).astype(dtype),
        "B": random.integers(-3, 4, (K, N)).astype(dtype),
    }


@pytest.mark.parametrize(
    ("load", "write"),
    [
        (load_2d, to_nd()),
        (load_3d, to_nd("fp16")),
        (load_2d, to_nz("fp16", nSize=48)),
        (load_3d, to_nz("fp32", nSize=40, isChannelSplit=True)),
    ],
)
def test_a_ported_matmul_gives_numpys_result(load, write):
    inputs = operands()
    np.testing.assert_array_equal(execute(ported(load, write), **inputs)["C"], inputs["A"] @ inputs["B"])


@pytest.mark.parametrize(("dtype", "scale"), [("fp16", 0.25), ("int8", 5.0)])
def test_fixpipe_scales_integer_sums(dtype, scale):
    inputs = operands(np.int8)
    exact = inputs["A"].astype(int) @ inputs["B"] * scale
    result = execute(ported(load_views, to_nd(dtype, deqScalar=scale), "int8"), **inputs)["C"]
    np.testing.assert_array_equal(result, exact.clip(-128, 127))


BROKEN_MATMULS = {
    "nSize is 40, but must be a multiple of 16": (load_2d, to_nz("fp16", nSize=40)),
    "mSize is 8,193, but must be 0 to 8,192": (load_2d, to_nd(mSize=8193)),
    "dstStride is 0, but must be 1 to": (load_2d, to_nd(dstStride=0)),
    "srcNdStride is 0, but must be 1 to 512": (load_2d, to_nd(ndNum=2)),
    "in L0C: the number of bytes needed is": (load_2d, to_nd(srcStride=48)),
    "in L0A: the number of bytes needed is 2,560, but must be at most 2,048": (
        lambda a2, a1, *_: c.LoadData2D(a2, a1, repeatTimes=3, dstGap=1),
        to_nd(),
    ),
    "in L1: the number of bytes needed is 2,560, but must be at most 2,048": (
        lambda a2, a1, *_: c.LoadData2D(a2, a1, startIndex=1, repeatTimes=2, srcStride=3),
        to_nd(),
    ),
    "mExtension is 20, but must be a multiple of 16": (
        lambda a2, a1, *_: c.LoadData3D(a2, a1, mExtension=M, kExtension=32),
        to_nd(),
    ),
}


@pytest.mark.parametrize("message", BROKEN_MATMULS)
def test_the_rules_of_loads_and_fixpipe(message):
    with pytest.raises(CheckError) as raised:
        execute(ported(*BROKEN_MATMULS[message]), **operands())
    assert message in str(raised.value)


@pytest.mark.parametrize(("address", "fault"), [(0, None), (32, "must be a multiple of 64")])
def test_the_bias_table_widens_fp16(address, fault):
    def body(s):
        row = tw.buffer("L1", 1, 32, "fp16", layout="ND")[0]
        table, panel = tw.buffer("BT", 1, 32, "fp32", address=address)[0], tw.buffer("L1", 16, 32, "fp16")[0]
        a, b, sums = (
            tw.buffer("L0A", 1, 16, "fp16"),
            tw.buffer("L0B", 16, 32, "fp16"),
            tw.buffer("L0C", 1, 32, "fp32"),
        )
        c.DataCopy(row, tw.input_tensor("bias", 1, 32, "fp16"), 32)
        c.DataCopy(table, row, blockLen=1)
        tw.fill(panel)
        tw.copy(a[0], panel.cut(1, 16))
        tw.copy(b[0], panel)
        tw.mmad(sums[0], a[0], b[0], bias=table)
        tw.fixpipe(tw.output_tensor("C", 1, 32, "bf16"), sums[0])

    if fault:
        with pytest.raises(CheckError, match=fault):
            execute(body, bias=counting(1, 32))
    else:
        np.testing.assert_array_equal(execute(body, bias=counting(1, 32))["C"], counting(1, 32, "bf16"))
