"""Tuned tilings as actions: banks and call arguments, the established apart from the experimental."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tiling.deliver.export import has_hazard, hazard_warning
from tiling.optimize.ledger import Account, Ledger
from tiling.optimize.report import Action
from tiling.registry import get_op
from tiling.search.evidence import Subject
from tiling.search.results import TuneResult
from tiling.wording import plural

BANK_MEANS = "A tiling is how a matmul is split among the cores. A bank is a file of tilings that CANN loads."
_DEPLOYMENT = [
    BANK_MEANS,
    "Set TUNE_BANK_PATH for every worker on every node, and restart. Keep the bank writable: on a "
    "read-only mount CANN loses both this bank and its built-in one.",
    "Eager mode needs nothing more. Graphs (vllm-ascend's default) make the same calls when they are "
    "captured, so a restart should do. Static kernels are cached without regard to the bank: delete "
    "static_kernel_compile_outputs/ and compile with the variable set. Under torchair's GE graphs or "
    "VLLM_BATCH_INVARIANT=1, expect no effect.",
    "TUNE_BANK_PATH hides your other custom banks, such as those under ASCEND_CACHE_PATH or in your home "
    "folder. To keep them, join them with `tilewright bank merge`. The vendor's built-in bank still applies.",
]
_OURS_OR_THE_VENDORS = (
    'At ASCEND_GLOBAL_LOG_LEVEL=1, {op} logs "{logged}" for a hit in any bank, the vendor\'s too. Only '
    '"Found in custom repo", at level 0, shows that the record is ours.'
)
_BY_PROFILE = (
    "To see which records took effect, profile before and after and run `tilewright compare BEFORE AFTER "
    "--bank PLAN`. "
    "A hit of ours has the Block Dim of the best tiling in results.json: its `blocks`, or else `usedCoreNum`."
)
_PROVE_FIRST = (
    "In the plan's folder, run the kit on your NPU and then `tilewright measure import kit --out .`"
)
_THEN_A_BANK = "That writes a bank of the tilings that gained, which env.sh then loads"
_THEN_THE_LINES = "Then plan again into a new folder: its edits.txt has the lines for calls that gained"
_NOT_ASKED_FOR = "experimental, so prove it on your NPU first, or add --experimental"


@dataclass(frozen=True)
class TilingGain:
    """What one call gains from its tuned tiling."""

    result: TuneResult
    us: float

    @property
    def goes_out(self) -> bool:
        return not self.result.withheld


def tiling_actions(gains: Mapping[Account, TilingGain], ledger: Ledger) -> Iterator[Action]:
    kinds: dict[tuple[bool, bool, bool], dict[Account, TilingGain]] = defaultdict(dict)
    for account, gain in gains.items():
        result = gain.result
        kinds[result.delivery == "bank", result.clearance == "experimental", gain.goes_out][account] = gain
    for (is_bank, experimental, goes_out), own in kinds.items():
        results = [gain.result for gain in own.values()]
        action = _bank(results) if is_bank else _call_argument(results)
        action.saved = ledger.per_step({account: gain.us for account, gain in own.items()})
        action.evidence = _evidence(results, experimental, any(a.shape.measured_us for a in own))
        action.experimental = experimental
        if not goes_out:
            action.left_out = _NOT_ASKED_FOR
            action.how = f"{_PROVE_FIRST}. {_THEN_A_BANK if is_bank else _THEN_THE_LINES}"
            action.details += sorted({f"Held back: {result.withheld}." for result in results})
        yield action


def _bank(results: Sequence[TuneResult]) -> Action:
    ops, records = sorted({result.op for result in results}), len(set(map(Subject.of, results)))
    logs = [(op, logged) for op in ops if (logged := get_op(op).delivery.logs_hit)]
    hazardous = ", ".join(str(r.problem) for r in results if r.best and has_hazard(r.op, r.best.tiling))
    return Action(
        kind="bank",
        title=f"Load a bank of {plural(records, 'tuned tiling')} for {' and '.join(ops)}",
        evidence="",
        how="Set TUNE_BANK_PATH to the plan's folder and restart. That hides any other custom bank of yours",
        details=[
            *([hazard_warning(hazardous)] if hazardous else []),
            *_DEPLOYMENT,
            *(_OURS_OR_THE_VENDORS.format(op=op, logged=logged) for op, logged in logs),
            _BY_PROFILE,
        ],
    )


def _call_argument(results: Sequence[TuneResult]) -> Action:
    ops = " and ".join(sorted({result.op for result in results}))
    lines = dict.fromkeys(result.best.paste for result in results if result.best and result.best.paste)
    return Action(
        kind="call_argument",
        title=f"Pass tuning_config to {ops}, for {plural(len(results), 'shape')}",
        evidence="",
        how="Add the argument as the plan's edits.txt shows. Chain the conditions that belong to one call",
        details=["It tells the op how many rows to expect for each expert. It changes no result."],
        lines="\n\n".join(lines),
    )


def _evidence(results: Sequence[TuneResult], experimental: bool, scaled: bool) -> str:
    measured = sum(result.best is not None and result.best.origin == "measured" for result in results)
    basis = "simulated, scaled to your profile's times" if scaled else "simulated"
    if measured == len(results):
        basis = "measured on your device"
    elif measured:
        basis += f", but measured on your device for {measured} of {len(results)} shapes"
    if experimental:
        return f"{basis}; experimental, since no device has confirmed such a tiling"
    if measured == len(results):
        return basis
    return f"{basis}; devices have shown that such tilings take effect"
