import pytest

from simulator import lang as tw
from simulator.debug import Handler, Rectangle, run_hooks, stage_times
from simulator.engine.assemble import assemble
from tests.simulator.kernels import CHIP, launch

US = 1 / CHIP.clock_mhz


class Diary(Handler):
    def __init__(self, name="", calls=None):
        self.name, self.calls = name, [] if calls is None else calls

    def before(self, call):
        self.calls.append((f"{self.name}<{call.function}", call))

    def after(self, call):
        self.calls.append((f"{self.name}>{call.function}", call))


class Loader:
    @tw.stage("load")
    def load(self, slot, part, scale=2):
        tw.copy(slot, part)
        return part.rows * scale, slot


def nested(s):
    x, panel = tw.input_tensor("X", 64, 16, "fp16"), tw.buffer("L1", 16, 16, "fp16", count=2, name="panel")
    for row in tw.loop(0, s.rows, 16, parallel=True):
        with tw.stage("tile", row=row) as tile:
            tw.scalar_work(100)
            tile.result, _ = Loader().load(panel.next(), x.at(row, 0, tw.piece(row, 16, s.rows), 16))


def calls_of(body, cores=1, only=None, **symbols):
    diary = Diary()
    run_hooks(launch(body, cores, **symbols), CHIP, [diary], cores=only)
    return diary.calls


def test_handlers_go_in_list_order_both_before_and_after():
    calls = []
    run_hooks(launch(nested, rows=16), CHIP, [Diary("a", calls), Diary("b", calls)])
    assert " ".join(event for event, _ in calls) == "a<tile b<tile a<load b<load a>load b>load a>tile b>tile"


def test_a_call_has_its_module_function_id_arguments_result_core_and_time():
    outer, before, after, last = (call for _, call in calls_of(nested, cores=2, only=[1], rows=20))
    slot = Rectangle("panel", "L1", 0, 0, 0, 16, 16)
    assert (before.module, before.function, before.core) == ("Loader", "load", "cube core 1")
    assert (outer.module, outer.arguments, last.result) == ("test_hooks", {"row": 16}, 8)
    assert outer.id == last.id != before.id == after.id
    assert before.arguments["part"] == Rectangle("X", "GM", 0, 16, 0, 4, 16)
    assert (before.arguments["scale"], before.result, after.result) == (2, None, (8, slot))
    assert (outer.time_us, before.time_us) == pytest.approx((0, 100 * US))
    assert after.time_us == last.time_us == pytest.approx(before.time_us + after.busy_us["MTE2"])
    assert after.busy_us["MTE2"] > 0


def test_a_stage_around_a_section_is_called_on_the_cores_that_work_in_it():
    def body(s):
        with tw.stage("theirs"), tw.vector_cores():
            tw.scalar_work(1)
        with tw.stage("both"):
            tw.scalar_work(1)
            with tw.vector_cores():
                tw.scalar_work(1)

    seen = {(call.function, call.core) for _, call in calls_of(body)}
    vectors = {(name, f"vector core {n}") for name in ("theirs", "both") for n in (0, 1)}
    assert seen == vectors | {("both", "cube core 0")}


def test_unused_hooks_add_nothing_to_the_bytecode():
    def plain(s):
        for i in tw.loop(s.n):
            tw.scalar_work(i)

    def staged(s):
        for i in tw.loop(s.n):
            with tw.stage("work", square=i * i) as work:
                tw.scalar_work(i)
                work.result = i + 1

    first, second = (assemble(tw.kernel(body)(), logging=False).code for body in (plain, staged))
    assert first.tolist() == second.tolist()


def test_the_stage_table_gives_the_mean_cores_time_with_inner_stages():
    tile, load = stage_times(launch(nested, cores=2, rows=48), CHIP)
    assert (tile.function, tile.kind, tile.cores, tile.calls, load.function) == ("tile", "cube", 2, 3, "load")
    assert tile.busy_us == pytest.approx({"SCALAR": 150 * US, "MTE2": load.busy_us["MTE2"]})
