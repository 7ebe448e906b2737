import pytest

from tiling.optimize import summary
from tiling.optimize.report import Action, LayerTime, OptimizeReport, StepSaving, StepTime


def step(tokens, after_us, group="llama", layers=("gate_up_proj",), **layer):
    times = {"op": "MatMulV2", "calls": 1, "before_us": 100, "after_us": after_us, "origin": "simulated"}
    return StepTime(
        tokens=tokens,
        group=group,
        before_us=100,
        after_us=after_us,
        origin="simulated",
        by_op={"MatMulV2": 100},
        layers=[LayerTime(name=name, **times, **layer) for name in layers],
    )


def plan(*steps):
    saved = [
        StepSaving(tokens=s.tokens, group=s.group, us=100 - s.after_us, share=1 - s.after_us / 100)
        for s in steps
    ]
    action = Action(kind="weight_layout", title="", evidence="simulated", how="", saved=saved)
    return OptimizeReport(steps=steps, actions=[action])


@pytest.mark.parametrize(
    ("after_us", "text"),
    [
        ({1: 80, 16: 95}, "cuts matmul time by 20% at 1 token and 5.0% at 16 tokens"),
        ({1: 80, 2048: 101.5}, "cuts matmul time by 20% at 1 token, but adds 1.5% at 2,048 tokens"),
        ({1: 80, 2048: 100}, "cuts matmul time by 20% at 1 token"),
        (
            {1: 98, 2: 98, 4: 82, 8: 98, 16: 99.99},
            "cuts matmul time by 6.0% on average at 4 sizes from 1 to 8 tokens, and by 18% at 4 tokens",
        ),
        (
            {1: 100, 2: 100, 4: 90, 8: 103, 16: 100, 32: 100},
            "cuts matmul time by 10% at 4 tokens, but adds 3.0% at 8 tokens",
        ),
    ],
)
def test_the_answer_calls_a_loss_a_loss_wherever_it_is(after_us, text):
    assert summary.answer(plan(*map(step, after_us, after_us.values()))) == f"1 action {text} (simulated)."


def test_a_vision_tower_is_told_apart_from_its_language_model():
    report = plan(step(64, 90), step(64, 102, "llama, vision tower"))
    assert summary.answer(report).endswith(
        "In the vision tower, 1 action adds 2.0% at 64 tokens (simulated)."
    )
    assert summary.saving_text(report.actions[0], brief=True) == (
        "Saves 10% at 64 tokens. In the vision tower, it loses 2.0% at 64 tokens"
    )


def test_layers_at_a_limit_at_the_same_sizes_are_named_together():
    report = plan(*(step(tokens, 100, layers=("qkv", "o"), limit="memory") for tokens in (1, 2)))
    (sentence,) = summary.limits(report)
    assert sentence.endswith(": qkv and o at 1 and 2 tokens.")
