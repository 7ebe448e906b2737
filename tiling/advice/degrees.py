"""A model at its other tensor-parallel degrees."""

from collections import defaultdict
from dataclasses import dataclass

from tiling.advice.changes import weight_bytes
from tiling.advice.models import Degree
from tiling.advice.timer import Timer
from tiling.errors import InputError
from tiling.workloads.models.model import Model

_USUAL_DEGREES = (1, 2, 4, 8, 16)


@dataclass
class _Step:
    layer_us: dict[str, float]
    weight_bytes: int = 0

    @property
    def time_us(self) -> float:
        return sum(self.layer_us.values())


def compare_degrees(model: Model, timer: Timer) -> list[Degree]:
    """The usual degrees and the neighbours of the current one, where the model allows them."""
    now = model.options.tp
    steps = {tp: _steps(model, tp, timer) for tp in {*_USUAL_DEGREES, now, 2 * now, max(1, now // 2)}}
    degrees = [
        Degree(
            model=model.config.model_type,
            tokens=tokens,
            tp=tp,
            current=tp == now,
            time_us=step.time_us,
            saved_us=current.time_us - step.time_us,
            device_time_ratio=step.time_us * tp / (current.time_us * now),
            weight_bytes=step.weight_bytes,
            cause=_cause(current, step, tp / now),
        )
        for tokens, current in steps[now].items()
        for tp in steps
        # A total that lacks a layer would look faster than it is.
        if (step := steps[tp].get(tokens)) and step.layer_us.keys() == current.layer_us.keys()
    ]
    return sorted(degrees, key=lambda degree: (degree.tokens, -degree.saved_us))


def _steps(model: Model, tp: int, timer: Timer) -> dict[int, _Step]:
    """The language model's step at each token count; none if the degree is impossible."""
    other = model.under(tp=tp)
    try:
        shapes = other.workload().calls
    except InputError:
        return {}
    steps: dict[int, _Step] = defaultdict(lambda: _Step({}))
    for shape in shapes:
        if shape.tokens and shape.group == other.group and (run := timer.attempt(shape)):
            steps[shape.tokens].layer_us[shape.name] = run.time_us * shape.count
            # Gradient products reuse the forward product's weight.
            if not shape.name.endswith("gradient)"):
                weights = shape.count * shape.problem.batch * (shape.problem.groups or 1)
                steps[shape.tokens].weight_bytes += weight_bytes(shape.problem) * weights
    return dict(steps)


def _cause(current: _Step, other: _Step, more_ranks: float) -> str:
    """Names the layer that is furthest, in time, from scaling with the number of ranks."""
    if more_ranks == 1:
        return "The current degree."
    few, many, factor = (current, other, more_ranks) if more_ranks > 1 else (other, current, 1 / more_ranks)
    worst = max(few.layer_us, key=lambda name: many.layer_us[name] - few.layer_us[name] / factor)
    scaling = few.layer_us[worst] / many.layer_us[worst]
    work = f"Each rank has {f'1/{factor:g} of' if more_ranks > 1 else f'{factor:g} times'} each split layer"
    if scaling >= 0.95 * factor:
        return f"{work}, and time follows."
    return f"{work}; {worst} scales worst, by {scaling:.1f}x."
