import json
from collections import defaultdict
from itertools import pairwise

import pytest

import simulator
from simulator import lang as tw
from simulator.debug import trace, write_trace
from simulator.debug.timeline import first_spans
from simulator.errors import KernelError, LimitError
from tests.simulator.kernels import CHIP, launch


def mixed(s):
    x, panel = tw.input_tensor("X", 64, 64, "fp16"), tw.buffer("L1", 64, 64, "fp16", count=2, name="panel")
    for _ in tw.loop(s.n):
        with tw.stage("load"):
            tw.scalar_work(7)
            tw.copy(panel.next(), x)
    tw.signal(0)
    with tw.vector_cores():
        tw.wait(0)
        tw.fill(tw.buffer("UB", 64, 64, "fp16")[0])


def tracks_in(path):
    """The slices by (process name, thread name)."""
    events = json.loads(path.read_text())["traceEvents"]
    assert all(isinstance(event["pid"], int) and isinstance(event["tid"], int) for event in events)
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    threads = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[processes[event["pid"]], threads[event["tid"]]].append(event)
    return tracks


def test_a_trace_has_a_track_for_each_pipe_of_each_core(tmp_path):
    started, path = launch(mixed, cores=2, n=20), tmp_path / "trace.json"
    count, tracks = write_trace(started, CHIP, path), tracks_in(path)
    units = {"cubecore0": ("SCALAR", "MTE2")} | dict.fromkeys(
        ("veccore0", "veccore1"), ("FLOWCTRL", "VECTOR")
    )
    assert set(tracks) == {
        (f"core{n}.{unit}", pipe) for n in (0, 1) for unit in units for pipe in units[unit]
    }
    assert count == sum(map(len, tracks.values())) == 2 * (40 + 4)
    load = tracks["core1.cubecore0", "MTE2"][0]
    assert (load["name"], load["args"]["detail"]) == ("copy X -> panel", "load")
    assert load["args"]["code"].startswith(__file__)
    for slices in tracks.values():
        assert all(round(1e3 * (a["ts"] + a["dur"])) <= round(1e3 * b["ts"]) for a, b in pairwise(slices))
    timing = simulator.simulate(started, CHIP)
    last = max(event["ts"] + event["dur"] for slices in tracks.values() for event in slices)
    assert last == pytest.approx(timing.time_us - timing.launch_us, abs=1e-3)


def test_mindstudio_insight_finds_its_keys_before_the_first_bracket(tmp_path):
    write_trace(launch(mixed, n=1), CHIP, tmp_path / "trace.json")
    assert '"profilingType": "op"' in (tmp_path / "trace.json").read_text().partition("[")[0]


def test_cores_and_a_window_keep_the_trace_of_a_huge_launch_small(tmp_path):
    write_trace(launch(mixed, cores=4, n=10**12), CHIP, tmp_path / "trace.json", cores=[2], window_us=(1, 3))
    tracks = tracks_in(tmp_path / "trace.json")
    assert {process for process, _ in tracks} == {"core2.cubecore0"}
    assert all(1 <= e["ts"] <= e["ts"] + e["dur"] <= 3.0001 for slices in tracks.values() for e in slices)


def test_a_trace_past_the_limit_or_of_no_such_core_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(trace, "MAX_TRACE_EVENTS", 10)
    with pytest.raises(LimitError, match="would hold 44 instructions; the limit is 10"):
        write_trace(launch(mixed, n=20), CHIP, tmp_path / "trace.json")
    with pytest.raises(KernelError, match="cores 0 to 1, and no core 2"):
        write_trace(launch(mixed, cores=2, n=1), CHIP, tmp_path / "trace.json", cores=[2])
    assert not list(tmp_path.glob("*.json"))


def test_the_first_spans_of_a_huge_launch():
    assert 0 < len(first_spans(launch(mixed, n=10**12), CHIP, "cold", [0], 100)) <= 100


def test_a_failed_write_leaves_the_old_trace(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "trace.json"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space left"):
        write_trace(launch(lambda s: tw.scalar_work(10)), CHIP, path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("trace.json", "old")]
