"""Routing, and a problem's further members, through the API."""

from tests.app.serving import answer, refusal


def test_auto_gives_each_problem_to_its_op_and_its_own_members_win(api):
    problems = [{"m": 16, "n": 512, "k": 4096}, {"m": 4096, "n": 4096, "k": 4096, "batch": 1}]
    body = {"chip": "910B3", "op": "AUTO", "cann": "8.3.RC1", "batch": 4, "problems": problems}
    listing = answer(api.post("/shapes", json=body))
    assert [(shape["op"], shape["problem"].get("batch")) for shape in listing["shapes"]] == [
        ("BatchMatMulV2", 4),
        ("MatMulV3", None),
    ]
    assert "nearest release, 8.5" in listing["notes"][0]
    (timed,) = answer(api.post("/simulate", json={"chip": "910B3", "op": "auto", "problem": problems[0]}))[
        "results"
    ]
    assert (timed["op"], timed["reach_basis"]) == ("MatMulV2", "pattern")


def test_members_that_make_no_problem_are_refused_with_the_cause(api):
    body = {"chip": "910B3", "workload": "8x8x8", "group_sizes": [5, 5]}
    assert "add up to 10 rows" in refusal(api.post("/shapes", json=body), 422)


def test_a_form_takes_the_further_members(api):
    data = {"op": "auto", "group_sizes": "[3, 5]", "out_dtype": "bf16", "dtype": "int8"}
    (shape,) = answer(api.post("/shapes", data=data, files={"file": b"8x64x64"}))["shapes"]
    assert (shape["op"], shape["problem"]["group_sizes"]) == ("GroupedMatmul", [3, 5])
