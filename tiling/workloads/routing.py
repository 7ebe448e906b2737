"""Which op type runs a call, and how that is known. Reach is derived here and nowhere else."""

from dataclasses import dataclass
from typing import Any, get_args

from tiling.problem import Problem, Target
from tiling.registry import get_op, tunable_ops
from tiling.registry.calls import Basis, Claim, Reach
from tiling.registry.op_type import OpType

DEFAULT_OP = "MatMulV3"
#: In place of an op type: give each call to the op that runs it.
AUTO = "auto"

#: Each basis as it is shown beside a reach.
BASIS_WORDS: dict[Basis, str] = {
    "device": "seen on a device",
    "rule": "by a published rule",
    "pattern": "by a pattern in device data",
    "none": "with no evidence",
}

_RANK = {basis: rank for rank, basis in enumerate(get_args(Basis))}


@dataclass(frozen=True)
class Route:
    """Whether a tiling of `op` reaches a call."""

    op: str
    reach: Reach
    basis: Basis
    #: A clause, such as "the profile shows it running as MatMulV2".
    reason: str
    #: The op type that most likely runs the call, if that is known.
    runs_as: str | None = None
    #: Near a bound of the pattern: the other op type that may run it.
    rival: str | None = None


def op_or_auto(name: str) -> str:
    """The standard spelling of an `--op`, which may also be given as a profile names it."""
    if name.strip().lower() == AUTO:
        return AUTO
    return (op_profiled_as(name.strip()) or get_op(name)).name


def op_profiled_as(profiled: str) -> OpType[Any] | None:
    """The op type behind a name in a profile."""
    name = profiled.lower()
    found = [op for op in tunable_ops() if name in map(str.lower, op.profiled_as)]
    return min(found, key=_is_derived, default=None)


def route(problem: Problem, target: Target, op: str, ran_as: str | None = None) -> Route:
    """A device (`ran_as`) outranks a published rule, which outranks a pattern in device data."""
    if ran_as:
        return _seen_on_a_device(op, ran_as)
    ops = sorted(tunable_ops(), key=_is_derived)
    claims = {each.name: claim for each in ops if (claim := each.claim(problem, target))}
    runners = [name for name, claim in claims.items() if claim.runs]
    runner = min(runners, key=lambda name: _RANK[claims[name].basis], default=None)
    name = (runner or _stand_in(problem, target, claims)) if op == AUTO else op
    claim = claims.get(name)
    if claim is None and any(each.name == name and each.delivery.kind == "paste" for each in ops):
        return Route(name, "yes", "rule", "its users launch this kernel themselves", name)
    if claim is None:
        return Route(name, "unknown", "none", f"nothing tells whether the call runs {name}", runner)
    if runner and _RANK[claims[runner].basis] < _RANK[claim.basis]:
        return Route(name, "no", claims[runner].basis, claims[runner].reason, runner)
    if not claim.runs:
        reach: Reach = "unknown" if claim.near_bound or claim.basis == "none" else "no"
        return Route(name, reach, claim.basis, claim.reason, runner, runner if claim.near_bound else None)
    if not claim.as_given:
        return Route(name, "no", claim.basis, claim.reason, name)
    rivals = (other for other, its in claims.items() if claim.near_bound and its.near_bound and not its.runs)
    reach = "unknown" if claim.basis == "none" else "yes"
    return Route(name, reach, claim.basis, claim.reason, name, next(rivals, None))


def route_by_name(problem: Problem, target: Target, op: str, called_as: str) -> Route:
    """The framework names the op. A fused one is timed as its matmul alone, and no tiling reaches it."""
    known = op_profiled_as(called_as)
    runner = known.name if known else called_as
    if op == AUTO:
        op = runner if known else route(problem, target, AUTO).op
    return Route(op, "yes" if op == runner else "no", "rule", f"vllm-ascend runs it as {called_as}", runner)


def _seen_on_a_device(op: str, ran_as: str) -> Route:
    known = op_profiled_as(ran_as)
    runner = known.name if known else ran_as
    if op == AUTO:
        op = runner if known else DEFAULT_OP
    reach: Reach = "yes" if op in (runner, ran_as) else "no"
    return Route(op, reach, "device", f"the profile shows it running as {ran_as}", runner)


def _stand_in(problem: Problem, target: Target, claims: dict[str, Claim]) -> str:
    """Where no op type runs a call, one that can at least time it."""
    able = (name for name in (DEFAULT_OP, *claims) if not get_op(name).cannot_run(problem, target))
    return next(able, DEFAULT_OP)


def _is_derived(op: OpType[Any]) -> bool:
    """A plugin's subclass inherits its parent's rules and profiled names, and must not take its calls."""
    return op.name not in op.profiled_as
