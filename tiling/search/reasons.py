"""The words that go with each verdict."""

from typing import Any

from simulator.errors import TilewrightError
from tiling.problem import Problem
from tiling.registry.fields import partial_from_json
from tiling.roofline import roofline
from tiling.search.scoring import Scorer, TuningCase

INSTALLED = "the installed vendor bank has a record for it, which is left alone"
STOCK_WILL_DO = "a tiling beats yours, but not the default by the margin in every condition: use no record"
FROM_LAUNCH = "most of the gain comes from launching fewer cores, which no device timing confirms"
NOT_ROBUST = (
    "the gain turns into a loss under the other cache state, or with the fitted constants moved within "
    "their uncertainty"
)
NOT_ACROSS_DRAWS = "the gain does not hold across the draws of group sizes: give the real ones as group_sizes"

#: Below this, launch and set-up dominate, and the constants were fitted to no such timing.
SHORTEST_TIMED_US = 9
TOO_SHORT = f"less certain: no device has timed a tuned tiling shorter than about {SHORTEST_TIMED_US} us"


def faster(speedup: float) -> str:
    return f"{speedup:.2f}x in simulation, and no slower in either cache state or with the constants varied"


def not_trusted_for(other: Problem) -> str:
    return f"its tiling would also run for {other}, where the model is not trusted"


def shares_a_gain(exported: bool) -> str:
    also = "; the record of a problem with the same bank key also runs here, no slower" if exported else ""
    return "within the margin" + also


def nothing_within_limits(scorer: Scorer) -> str:
    refusal = _fault_of_fixed_values(scorer) or scorer.first_refusal
    example = f" ({refusal})" if refusal else ""
    return f"no legal tiling of the search space keeps to the fixed values and ranges{example}"


def _fault_of_fixed_values(scorer: Scorer) -> str:
    case = scorer.cases[0]
    try:
        fixed = partial_from_json(type(case.default), scorer.settings.fix)
        tiling = case.op.complete(fixed, case.problem, case.target)
    except TilewrightError as error:
        return str(error)
    return "; ".join(v.message for v in case.op.check(tiling, case.problem, case.target) if v.hard)


def no_gain(scorer: Scorer, case: TuningCase, default_us: float, speedup: float) -> str:
    if not scorer.default_allowed:
        return f"within the margin: the best tiling within your limits is {speedup:.2f}x the default's speed"
    if limit := roofline(case.problem, case.target).limit_text(default_us):
        return limit
    if speedup < 1.005:
        return "within the margin: no tiling found gains even 1%"
    return f"within the margin: the best tiling found gives {speedup:.2f}x"


def caveats(case: TuningCase, default: Any, best: Any) -> list[str]:
    """What the op type has to say of the best tiling, and why the times of both deserve less trust."""
    notes = list(case.op.remarks(best, case.problem, case.target))
    notes += [
        note for tiling in (default, best) for note in case.op.caveats(tiling, case.problem, case.target)
    ]
    if case.op.estimate:
        notes.append(f"The time is an estimate: {case.op.estimate}")
    if approximate := case.op.default(case.problem, case.target).approximate:
        notes.append(f"The default is approximate: {approximate}")
    return list(dict.fromkeys(notes))


def search_notes(scorer: Scorer, case: TuningCase, searched: bool) -> list[str]:
    notes = [family.closed for family in scorer.families if family.closed]
    if others := len(scorer.cases) - 1:
        notes.append(
            f"It shares its bank key, and so its tiling, with {others} more of the workload's problems."
        )
    if not scorer.settings.split_k and case.op.splits_k(case.default):
        notes.append("The default itself splits K, so its results can still depend on the batch size.")
    if scorer.first_refusal and not searched:
        notes.append(f"No tiling of the search space may be exported: {scorer.first_refusal}")
    return notes
