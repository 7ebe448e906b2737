"""The models of L2, bus requests and row pitch, each on a kernel that does nothing but copy."""

from dataclasses import replace

import pytest

import simulator
from simulator import lang as tw
from tests.simulator.kernels import CHIP, launch

MIB = 2**20
#: Its data starts to go at 12 MiB and is gone at 20, wherever a fit puts those on a real chip.
SMALL_L2 = replace(CHIP, l2_bytes=16 * MIB).with_constants(
    {"l2_usable_share": 1.0, "l2_eviction_spread": 0.5}
)
ROW = 256


def streaming(s, name="A"):
    """Each core reads its share of `s.mib` MiB, `s.passes` times over."""
    source, room = (
        tw.input_tensor(name, s.mib * MIB // 512, ROW, "fp16"),
        tw.buffer("L1", 128, ROW, "fp16")[0],
    )
    for _ in tw.loop(s.passes):
        for row in tw.loop(0, source.rows, 128, parallel=True):
            tw.copy(room, source.at(row, 0, 128, ROW), bypass_l2=s.bypass)


def stream(mib, cache, *, passes=1, cores=4, bypass=0, name="A"):
    bound = tw.kernel(streaming)(name).bind(cores, mib=mib, passes=passes, bypass=bypass)
    return simulator.simulate(bound, SMALL_L2, cache)


def test_data_that_fits_misses_once():
    timing = stream(4, "cold", passes=4)
    assert (timing.read_bytes, timing.memory_bytes, timing.l2_hit_rate) == (16 * MIB, 4 * MIB, 0.75)


def test_a_loop_larger_than_l2_never_hits():
    assert stream(32, "cold", passes=3).l2_hit_rate == stream(32, "warm").l2_hit_rate == 0


def test_hits_fade_as_a_warm_loop_nears_the_capacity():
    rates = [stream(mib, "warm").l2_hit_rate for mib in (8, 14, 16, 24)]
    assert 1 == rates[0] > rates[1] > rates[2] > rates[3] == 0


def test_a_bypassing_load_always_misses():
    assert stream(4, "warm", passes=2, bypass=1).memory_bytes == 8 * MIB


def test_an_operand_that_bypasses_l2_leaves_room_for_the_others():
    def misses(bypass):
        def body(s):
            room = tw.buffer("L1", 128, ROW, "fp16")[0]
            for name, mib in ("A", 32), ("B", 4):
                source = tw.input_tensor(name, mib * MIB // 512, ROW, "fp16")
                for row in tw.loop(0, source.rows, 128):
                    tw.copy(room, source.at(row, 0, 128, ROW), bypass_l2=bypass and name == "A")

        return simulator.simulate(launch(body, 1), SMALL_L2, "warm").memory_bytes / MIB

    assert (misses(bypass=True), misses(bypass=False)) == (32, 36)


def test_a_load_into_l0_is_slower_only_while_l1_is_being_filled():
    def move_cycles(filling, slowdown):
        def body(s):
            source, panels = (
                tw.input_tensor("A", 256, ROW, "fp16"),
                tw.buffer("L1", 128, ROW, "fp16", count=2),
            )
            for slot in range(1 + filling):
                tw.copy(panels[slot], source.at(128 * slot, 0, 128, ROW))
            tw.copy(tw.buffer("L0A", 128, 64, "fp16")[0], panels[0].at(0, 0, 128, 64))

        timing = simulator.simulate(launch(body, 1), CHIP.with_constants({"l0_load_slowdown": slowdown}))
        return timing.ratios["aic_mte1_ratio"] / timing.ratios["aic_mte2_ratio"]

    assert move_cycles(False, 1.5) == pytest.approx(move_cycles(False, 1.0))
    assert move_cycles(True, 1.5) > 1.3 * move_cycles(True, 1.0)


def test_a_write_costs_the_same_in_every_cache_state():
    def body(s):
        sink, room = (
            tw.output_tensor("C", 16 * MIB // 512, ROW, "fp16"),
            tw.buffer("L0C", 128, ROW, "fp32")[0],
        )
        for row in tw.loop(0, sink.rows, 128, parallel=True):
            tw.fixpipe(sink.at(row, 0, 128, ROW), room)

    warm, *others = (simulator.simulate(launch(body, 20), SMALL_L2, c) for c in ("warm", "cold", "model"))
    assert warm.memory_bytes > 0
    assert [(run.time_us, run.memory_bytes) for run in others] == [(warm.time_us, warm.memory_bytes)] * 2


def test_inside_a_model_only_activations_that_fit_are_in_l2():
    assert stream(2, "model").l2_hit_rate == 1
    assert stream(2, "model", name="B").l2_hit_rate == stream(32, "model").l2_hit_rate == 0


def test_all_cores_together_read_no_faster_than_memory_or_l2():
    for cache, rate in (("cold", CHIP.sustained_rates.memory), ("warm", CHIP.sustained_rates.l2)):
        timing = stream(8, cache, passes=1 if cache == "cold" else 8, cores=20)
        gb_per_s = timing.read_bytes / (timing.time_us - timing.launch_us) / 1e3
        assert 0.8 < round(gb_per_s / rate, 9) <= 1


def one_load(row_bytes, pitch, *, offset=0, cache="warm", chip=CHIP, cores=1):
    """Cycles for each core to load 128 rows of its own."""

    def body(s):
        source = tw.input_tensor("A", 128 * cores, pitch // 2, "fp16")
        part = source.at(128 * tw.core_id(), offset // 2, 128, row_bytes // 2)
        tw.copy(tw.buffer("L1", 128, row_bytes // 2, "fp16")[0], part)

    timing = simulator.simulate(launch(body, cores), chip, cache)
    return (timing.time_us - timing.launch_us) * chip.clock_mhz


@pytest.mark.parametrize(
    ("row_bytes", "pitch", "offset", "requests"),
    [
        (32, 2048, 0, 1),
        (512, 2048, 0, 1),
        (384, 2048, 0, 2),
        (1024, 2048, 0, 2),
        (928, 2048, 0, 4),
        (512, 2048, 256, 2),
        (512, 2048 + 256, 0, 1.5),
        (128, 128, 0, 0.25),
    ],
)
def test_a_row_costs_its_bus_requests(row_bytes, pitch, offset, requests):
    cycles = one_load(row_bytes, pitch, offset=offset) - CHIP.constant("load_cycles")
    assert cycles / 128 / CHIP.constant("request_cycles") == pytest.approx(requests)


def test_a_large_power_of_two_pitch_slows_a_load():
    plain, *conflicting = (one_load(512, kib * 1024, cores=20) for kib in (8, 16, 32, 64))
    assert plain == pytest.approx(one_load(512, 33 * 1024, cores=20))
    assert plain < conflicting[0] < conflicting[1] < conflicting[2]


def test_longer_rows_conflict_less():
    short, long = (
        one_load(row, 32 * 1024, cores=20) / one_load(row, 33 * 1024, cores=20) for row in (512, 2048)
    )
    assert short > long >= 1


def test_memory_streams_faster_at_a_power_of_two_pitch_or_in_long_rows():
    """A 910B streamed weights at 1.45 TB/s where K was 4,096, and at 1.25 where it was 7,168."""
    even, uneven = (one_load(1024, 2 * k, cache="cold", cores=20) for k in (4096, 7168))
    assert 1.1 < uneven / even < 1.25
    assert one_load(4096, 2 * 7168, cache="cold", cores=20) / 4 < 0.95 * uneven


def test_a_write_off_the_32_byte_grid_costs_more_than_its_requests():
    def write_us(pitch):
        def body(s):
            sums = tw.buffer("L0C", 128, ROW, "fp32")[0]
            tw.fixpipe(tw.output_tensor("C", 128, pitch // 2, "fp16").at(0, 0, 128, ROW), sums)

        timing = simulator.simulate(launch(body), CHIP)
        return timing.time_us - timing.launch_us

    assert write_us(2048 + 2) > 1.5 * write_us(2048 + 32) > 2 * write_us(2048)


def test_a_missed_row_that_straddles_lines_waits_for_both():
    def miss_cycles(offset):
        return one_load(512, 2048, offset=offset, cache="cold") - one_load(512, 2048, offset=offset)

    assert miss_cycles(256) == pytest.approx(2 * miss_cycles(0))


def test_rows_off_the_32_byte_grid_cost_more_than_their_requests():
    on_grid, off_grid = (one_load(512, 2048 + extra) for extra in (32, 2))
    assert off_grid > 2 * on_grid


def test_streaming_at_the_worst_pitch_is_about_as_much_slower_as_on_a_device():
    """A 910B3 took 1.15 to 1.28 times as long for 1 KiB rows at a pitch of 128 KiB as at 127."""
    plain, worst = (one_load(1024, kib * 1024, cache="cold", cores=20) for kib in (127, 128))
    assert 1.1 < worst / plain < 1.35


def test_a_stream_at_a_conflicting_pitch_pushes_other_data_out_sooner():
    def body(s):
        kept, passing = (
            tw.input_tensor("B", 4096, ROW, "fp16"),
            tw.input_tensor("A", 512, s.pitch // 2, "fp16"),
        )
        room = tw.buffer("L1", 512, ROW, "fp16")[0]
        for turn in tw.loop(2):
            for row in tw.loop(0, kept.rows, 512):
                tw.copy(room, kept.at(row, 0, 512, ROW))
            for col in tw.loop(0, (1 - turn) * 24 * ROW, ROW):
                tw.copy(room, passing.at(0, col, 512, ROW))

    plain, worst = (simulator.simulate(launch(body, pitch=kib * 1024), SMALL_L2) for kib in (63, 64))
    assert plain.memory_bytes == 8 * MIB < worst.memory_bytes
