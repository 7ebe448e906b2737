import types
from dataclasses import dataclass

import pytest

from simulator import get_chip
from tiling import Default, OpType, Problem, RegistryError, Target, Violation
from tiling.registry.mistakes import checked_instance

WHERE = Problem(m=16, n=16, k=16), Target(get_chip("910B3"))


@dataclass(frozen=True)
class Tile:
    side: int = 16


RIGHT = {
    "default": lambda self, problem, target: Default(Tile()),
    "check": lambda self, tiling, problem, target: (Violation("fit", "too large") for _ in range(2)),
    "complete": lambda self, given, problem, target: Tile(**given),
    "launch": lambda self, tiling, problem, target, *, as_default=False: None,
}


def op_with(**methods):
    members = {name: method for name, method in (RIGHT | methods).items() if method}
    return checked_instance(types.new_class("Mine", (OpType,), exec_body=lambda ns: ns.update(members)), Tile)


def test_right_answers_pass_through():
    assert op_with().default(*WHERE) == Default(Tile())
    assert len(op_with().check(Tile(), *WHERE)) == 2


@pytest.mark.parametrize(
    ("methods", "use", "message"),
    [
        ({"default": lambda *_: Tile()}, lambda op: op.default(*WHERE), r"must return Default\(Tile"),
        ({"check": lambda *_: ["too large"]}, lambda op: op.check(Tile(), *WHERE), "a list of Violation"),
        (
            {"check": lambda *_: None},
            lambda op: op.check(Tile(), *WHERE),
            "empty for a legal tiling, not None",
        ),
        (
            {"check": lambda *_: [Violation("too large")]},
            lambda op: op.check(Tile(), *WHERE),
            r"Mine.check failed \(.*test_mistakes.py, line \d+\): TypeError.*'message'",
        ),
        ({}, lambda op: op.launch(Tile(), *WHERE), "program.bind"),
        ({"launch": lambda self, tiling, problem, target: None}, None, "as_default=False"),
        ({"complete": None}, None, "Mine must define complete"),
    ],
)
def test_a_mistake_is_named(methods, use, message):
    with pytest.raises(RegistryError, match=message):
        use(op_with(**methods))
