import csv
import json
import re
from types import SimpleNamespace

import pytest

from simulator import get_chip
from tiling.errors import UnsupportedError
from tiling.ops.grouped_matmul.tiling import Tiling
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.registry.calls import ProfiledCall, ProfiledTensor
from tiling.simulate.evaluate import Evaluator

OP = get_op("GroupedMatmul")
TARGET = Target(get_chip("910B3"))
W8A8 = ("--op", "auto", "--chip", "910B3", "--dtype", "int8", "--format-b", "NZ")


def tuned(tilewright, shape, *options):
    done = tilewright("tune", shape, *W8A8, *options, "--workers", 1, "--out", "out", "--json")
    (result,) = json.loads(done.stdout)["results"]
    return result


def test_draws_are_repeatable_hold_every_row_and_grow_uneven_with_skew():
    even, skewed = (OP.draws(Problem(m=4096, n=64, k=64, groups=64, skew=skew)) for skew in (0, 1))
    assert len({draw.group_sizes for draw in even}) == 5
    assert {sum(draw.group_sizes) for draw in even + skewed} == {4096}
    assert max(max(draw.group_sizes) for draw in even) < min(max(draw.group_sizes) for draw in skewed) / 2
    assert OP.draws(Problem(m=20, n=64, k=64, groups=4))[0].group_sizes == (5, 4, 4, 7)


def test_given_sizes_are_not_drawn():
    problem = Problem(m=64, n=64, k=64, group_sizes=(1, 0, 9))
    assert OP.draws(problem) == [problem]


def test_a_value_is_recommended_where_groups_spill_over_the_default_tile(tilewright):
    result = tuned(tilewright, "2560x4096x7168", "--groups", 16)
    assert (result["op"], result["verdict"], result["reach"]) == ("GroupedMatmul", "faster", "yes")
    assert result["default"]["tiling"] == {"tokens_hint": 0}
    assert result["best"]["derived"]["baseN"] == 128
    assert not any("bound by reading" in note for note in result["notes"])
    best, problem = Tiling(**result["best"]["tiling"]), Problem(**result["problem"])
    for draw in OP.draws(problem):
        evaluator = Evaluator(OP, draw, TARGET)
        assert evaluator.time_us(best) < evaluator.time_us()


@pytest.mark.parametrize(("rows", "passed"), [(640, [144]), (8, None)])
def test_the_call_to_edit_passes_the_value_only_at_its_own_size(rows, passed):
    lines, calls = OP.paste(Tiling(144), Problem(m=640, n=512, k=256, groups=4, dtype="int8"), TARGET), []
    torch_npu = SimpleNamespace(npu_grouped_matmul=lambda *_, tuning_config: calls.append(tuning_config))
    exec(lines, {"torch_npu": torch_npu, "x": SimpleNamespace(shape=(rows, 256)), "weight": None})
    assert calls == [passed]


def test_decode_is_said_to_be_bound_by_its_weights(tilewright):
    result = tuned(tilewright, "64x4096x2048", "--groups", 256)
    assert result["verdict"] == "keep_default"
    (note,) = [note for note in result["notes"] if "bound by reading their weights" in note]
    assert 50 <= int(re.search(r"(\d+) of 256", note)[1]) <= 64


def test_a_profiled_time_says_how_many_experts_had_rows():
    problem = Problem(m=8192, n=4096, k=2048, groups=36, dtype="int8", format_b="NZ")
    ten_active = problem.changed(group_sizes=(4,) * 10 + (0,) * 26)
    said = OP.hidden_by_profile(problem, TARGET, Evaluator(OP, ten_active, TARGET).time_us())
    assert 10 <= int(re.search(r"about (\d+) of its 36 experts", said)[1]) <= 13
    assert "all 8,192 rows would take at least" in said
    assert "--group-sizes" in said
    assert "all 36 experts" in OP.hidden_by_profile(problem, TARGET, 5000)


def test_a_profiled_gradient_is_refused_by_name():
    x, gradient, output = (ProfiledTensor(shape, "bf16") for shape in ((512, 64), (512, 96), (8, 64, 96)))
    with pytest.raises(UnsupportedError, match="split of K"):
        OP.read_call(ProfiledCall((x, gradient), output))


def test_real_profile_rows_are_listed_and_never_simulated(tilewright, reference_data, tmp_path):
    with (reference_data / "grouped-matmul" / "grouped_profile_cells.csv").open() as file:
        rows = [row | {"Duration(us)": row["median_us"] or 100} for row in csv.DictReader(file)]
    with (tmp_path / "kernel_details.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    arguments = "kernel_details.csv", "--op", "auto", "--chip", "910B3", "--json"
    listing = json.loads(tilewright("shapes", *arguments).stdout)
    problems = [shape["problem"] for shape in listing["shapes"]]
    assert [(p["m"], p["n"], p["k"], p["groups"], p["dtype"]) for p in problems] == [
        (8192, 4096, 2048, 36, "int8"),
        (8192, 4096, 4096, 36, "int8"),
        (6656, 6144, 2048, 8, "bf16"),
    ]
    assert "int4" in listing["skipped"][0]["reason"]
    results = json.loads(tilewright("tune", *arguments, "--workers", 1, "--out", "out").stdout)["results"]
    assert [result["default"] for result in results] == [None] * 3
    assert all("does not record group sizes" in result["reason"] for result in results)
