"""What the engine must do whatever its constants are."""

from dataclasses import replace

import numba
import pytest

import simulator
from simulator import lang as tw
from simulator.engine import interpreter, machine, opcodes
from simulator.errors import DeadlockError, LimitError
from simulator.ir.program import Watch
from simulator.replay.log import record_log
from tests.simulator.kernels import CHIP, launch, time_us

SYNC = CHIP.constant("sync_cycles")


def entries(body, cores=1, **symbols):
    return list(record_log(launch(body, cores, **symbols), CHIP, "cold", Watch()))


def named(log, name):
    return [entry for entry in log if entry.instruction.label == name]


def pipeline(s):
    a, c = tw.input_tensor("A", 128, 64 * 8, "fp16"), tw.output_tensor("C", 128, 128, "fp16")
    a1 = tw.buffer("L1", 128, 64, "fp16", count=s.slots, name="A1")
    a2 = tw.buffer("L0A", 128, 64, "fp16", count=s.slots, name="A2")
    b2, sums = tw.buffer("L0B", 64, 128, "fp16")[0], tw.buffer("L0C", 128, 128, "fp32", name="sums")[0]
    for k in tw.loop(0, a.cols, 64):
        panel, left = a1.next(), a2.next()
        tw.copy(panel, a.at(0, k, 128, 64))
        tw.copy(left, panel)
        tw.mmad(sums, left, b2, accumulate=k)
    tw.fixpipe(c, sums)


@pytest.mark.parametrize("slots", [1, 2, 3])
def test_a_slot_is_read_after_it_is_written_and_reused_after_it_is_read(slots):
    log = entries(pipeline, slots=slots)
    loads, moves, mmads = named(log, "copy A -> A1"), named(log, "copy A1 -> A2"), named(log, "mmad")
    assert len(loads) == len(moves) == len(mmads) == 8
    for writers, readers in ((loads, moves), (moves, mmads)):
        assert all(read.started >= write.ended for write, read in zip(writers, readers, strict=True))
        assert all(write.started >= read.ended for read, write in zip(readers, writers[slots:], strict=False))
    assert named(log, "fixpipe sums -> C")[0].started >= mmads[-1].ended


def test_a_second_slot_lets_the_pipes_overlap():
    log = entries(pipeline, slots=2)
    assert named(log, "copy A -> A1")[1].started < named(log, "copy A1 -> A2")[0].ended
    assert time_us(pipeline, slots=2) < time_us(pipeline, slots=1)


def test_logging_does_not_change_the_time():
    last = max(entry.ended for entry in entries(pipeline, cores=3, slots=2))
    assert last / CHIP.clock_mhz == pytest.approx(time_us(pipeline, cores=3, slots=2))


def test_a_cube_core_waits_for_both_of_its_vector_cores():
    def body(s):
        with tw.vector_cores():
            tw.scalar_work(1000 * tw.core_id())
            tw.signal(3)
        tw.wait(3)

    ended = {entry.core: entry.ended for entry in named(entries(body, cores=2), "wait")}
    assert ended == pytest.approx({0: 1000 + SYNC, 1: 3000 + SYNC})


def test_signals_are_counted_and_a_sender_may_run_far_ahead():
    def body(s):
        for _ in tw.loop(40):
            tw.scalar_work(10)
            tw.signal(0)
        with tw.vector_cores():
            for _ in tw.loop(40):
                tw.wait(0)

    log = entries(body)
    waits = [entry for entry in named(log, "wait") if entry.core == 1]
    assert [entry.ended for entry in waits] == pytest.approx([10 * n + SYNC for n in range(1, 41)])
    assert all(
        log.index(sent) < log.index(got) for sent, got in zip(named(log, "signal"), waits, strict=True)
    )


def test_a_signal_that_never_comes_is_a_deadlock_that_names_the_cores():
    def body(s):
        with tw.when(tw.core_id() == 0):
            tw.signal(2)
        with tw.vector_cores():
            tw.wait(2)

    message = r"deadlock: vector core 2, vector core 3 stuck in wait\(2\) at .*test_engine.py:\d+$"
    with pytest.raises(DeadlockError, match=message):
        time_us(body, cores=2)


def test_a_barrier_that_one_core_skips_is_a_deadlock():
    def body(s):
        with tw.when(tw.core_id() > 0):
            tw.barrier()

    with pytest.raises(DeadlockError, match=r"cube core 1, .* and 13 more stuck in barrier\(\)"):
        time_us(body, cores=20)


def test_a_simulation_past_the_instruction_bound_is_refused():
    def body(s):
        for _ in tw.loop(2**62):
            tw.scalar_work(1)

    with pytest.raises(LimitError, match="the limit is 1,000"):
        simulator.simulate(launch(body), CHIP, max_instructions=1000)


def test_an_mmad_waits_for_its_bias_and_holds_the_table():
    def body(s):
        bias = tw.input_tensor("bias", 1, 128, "fp32")
        left, right = tw.buffer("L0A", 128, 64, "fp16")[0], tw.buffer("L0B", 64, 128, "fp16")[0]
        sums = tw.buffer("L0C", 128, 128, "fp32")[0]
        staged, table = (
            tw.buffer(space, 1, 128, "fp32", layout="ND", name=space)[0] for space in ("L1", "BT")
        )
        tw.copy(staged, bias)
        for _ in tw.loop(2):
            tw.copy(table, staged)
            tw.mmad(sums, left, right, bias=table)

    log = entries(body)
    loads, mmads = named(log, "copy L1 -> BT"), named(log, "mmad")
    assert mmads[0].started >= loads[0].ended > 0
    assert loads[1].started >= mmads[0].ended


def test_an_unknown_opcode_is_an_error():
    short = launch(lambda s: tw.scalar_work(100))
    code = machine.bytecode_of(short.program).code
    code["op"][code["op"] == opcodes.WORK] = len(opcodes.OPCODES)
    with pytest.raises(simulator.KernelError, match=f"no case for opcode {len(opcodes.OPCODES)}"):
        simulator.simulate(short, CHIP)


def test_a_long_pre_pass_is_refused_from_a_sample():
    def body(s):
        source = tw.input_tensor("A", 2**31, 16, "fp16")
        with tw.vector_cores():
            room = tw.buffer("UB", 16, 16, "fp16")[0]
            for row in tw.loop(0, source.rows, 16, parallel=True):
                tw.copy(room, source.at(row, 0, 16, 16))

    with pytest.raises(LimitError, match=r"needs about 1\d\d,"):
        simulator.simulate(replace(launch(body), least_mmads=2**21), CHIP, max_instructions=50_000_000)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_of_the_engine_is_rebuilt(tmp_path, monkeypatch, suffix):
    """A small function stands in for the engine, which takes 20 s to compile."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run_afresh():
        monkeypatch.setattr(interpreter, "_compiled", numba.njit(cache=True)(successor))
        return interpreter.run((1,)), sum(interpreter._compiled.stats.cache_hits.values())

    assert run_afresh() == (2, 0)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:100])
    assert [run_afresh(), run_afresh()] == [(2, 0), (2, 1)]


def successor(number):
    return number + 1
