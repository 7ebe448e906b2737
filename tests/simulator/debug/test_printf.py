import struct

import pytest

from simulator import lang as tw
from simulator.debug import decode_printf, printf_buffers
from tests.simulator.kernels import CHIP, counting, launch, printed, time_us

MIB = 1 << 20


def example(s):
    for _ in tw.loop(s.times):
        tw.printf("i=%d x=%f %s\n", tw.core_id() - 2, 1.5, "ok")


def test_the_bytes_are_the_devices():
    dump = printf_buffers(launch(example, times=1), CHIP, {})
    head = struct.pack("<6IQ", MIB, 50, 1, 1048464, 0x5AA5BCCD, 0, 0x13200070)
    meta = struct.pack("<2IH2BI", 5, 8, 1, 1, 0, 0)
    record = struct.pack("<2IQqf4xQ", 1, 56, 32, -2, 1.5, 22) + b"i=%d x=%f %s\n\0ok\0" + bytes(7)
    assert len(dump) == 75 * MIB
    assert bytes(dump[50 * MIB : 50 * MIB + 0x70]) == head + meta + record
    heading, text = decode_printf(dump).splitlines()
    assert heading.startswith(
        "AIC-0: cube core, block dim 1, total blocks 1, 1,048,464 of 1,048,576 bytes free"
    )
    assert text == "i=-2 x=1.500000 ok"


@pytest.mark.parametrize(("times", "status"), [(16383, 0), (16384, 7)])
def test_a_block_holds_16383_such_records(times, status):
    dump = printf_buffers(launch(example, times=times), CHIP, {})
    assert struct.unpack_from("<3I", dump, 50 * MIB + 12) == (16, 0x5AA5BCCD, status)
    text = decode_printf(dump)
    assert text.count("ok\n") == 16383
    assert ("warning: the printf buffer of AIC-0 overflowed" in text) == bool(status)


def test_a_smaller_record_still_fits_exactly_after_one_is_dropped():
    def body(s):
        tw.printf("far too long to fit")
        tw.printf("short")

    lines = decode_printf(printf_buffers(launch(body), CHIP, {}, block_bytes=72), block_bytes=72).splitlines()
    assert "0 of 72 bytes free, status 7" in lines[0]
    assert lines[1:] == ["warning: the printf buffer of AIC-0 overflowed, and records were dropped", "short"]


@pytest.mark.parametrize(
    ("form", "arguments", "text"),
    [
        ("%i,%u,%lld", (-1, -1, 5), f"-1,{2**64 - 1},5"),
        ("%x,%X,%p", (-1, 255, 4096), "ffffffffffffffff,FF,0x1000"),
        ("%s,%F,%s", ("é", 0.1, "b"), "é,0.100000,b"),
        ("%5d,%d", (1, 2), "%5d,1"),
        ("100%%d", (1,), "100%%d"),
        ("a%d,b%d,c", (1,), "a1,b"),
        ("%d", (1, 2), "1"),
        ("%d", (1.0,), str(0x3F800000)),
    ],
)
def test_formats_are_read_as_the_host_reads_them(form, arguments, text):
    assert printed(lambda s: tw.printf(form, *arguments)) == [text]


def test_output_goes_by_block_with_the_vector_cores_first():
    def body(s):
        tw.printf("c%d", tw.core_id())
        with tw.vector_cores():
            tw.printf("v%d", tw.core_id())

    assert printed(body, cores=2) == ["v0", "v1", "v2", "v3", "c0", "c1"]
    assert "AIV-3: vector core, block dim 2, total blocks 6" in decode_printf(
        printf_buffers(launch(body, 2), CHIP, {})
    )


def test_a_view_prints_its_first_element_as_it_is_at_that_point():
    def body(s):
        x, tile = tw.input_tensor("X", 16, 32, "fp16"), tw.buffer("L1", 16, 32, "fp16")[0]
        tw.printf("%f ", tile)
        tw.copy(tile, x)
        tw.printf("%f", tile.at(2, 19, 1, 1))

    assert decode_printf(printf_buffers(launch(body), CHIP, {"X": counting(16, 32)})).endswith(
        "nan 84.000000\n"
    )


def test_the_reader_stops_at_a_record_that_runs_past_the_end():
    dump = bytearray(printf_buffers(launch(example, times=2), CHIP, {}, block_bytes=256))
    struct.pack_into("<I", dump, 50 * 256 + 48 + 64 + 4, 57)
    assert decode_printf(dump, block_bytes=256).count("ok") == 1
    assert decode_printf(b"not a dump" * 100, block_bytes=256) == ""


def test_printing_takes_no_simulated_time():
    assert time_us(example, times=100) == 0
