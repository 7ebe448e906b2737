"""What a plan's folder holds: banks, results, scripts, edits, the report and the kit."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tiling.advice.changes import changed_call
from tiling.banks import Bank
from tiling.deliver.export import export_reviewed
from tiling.deliver.gate import Gate
from tiling.deliver.outputs import RESULTS_FILE
from tiling.deliver.writing import write_export
from tiling.errors import InputError
from tiling.files import write_atomically
from tiling.measure.kit import ProblemChange, plan_kit, write_kit
from tiling.optimize import folder as names
from tiling.optimize.optimization import Optimization
from tiling.optimize.report import Action, OptimizeReport
from tiling.optimize.summary import answer, assumptions, limits, saving_text, title
from tiling.search.facts import Fact, Observation
from tiling.wording import plural
from tiling.workloads.workload import WARNING, Skipped

_WIDTH = 100
_BANKS = """\
# CANN loads the banks under TUNE_BANK_PATH, and then none of your other custom banks. So it is set only
# while this folder holds a bank: `measure import` adds the tilings that a device has confirmed.
tilewright_plan=$(CDPATH= cd -- "$(dirname -- "${BASH_SOURCE:-$0}")" && pwd)
if ls "$tilewright_plan"/*/unified_bank/*.json >/dev/null 2>&1; then
    export TUNE_BANK_PATH="$tilewright_plan"
fi"""
_PURPOSES = {
    names.REPORT_FILE: "the whole report, for a browser",
    names.SERVE_FILE: "starts vllm-ascend with the plan: sh serve.sh MODEL [your other arguments]",
    names.ENVIRONMENT_FILE: "the environment alone, for your own launcher: source it in bash",
    names.EDITS_FILE: "lines to edit and commands to run, which no switch applies",
    names.KIT_FOLDER: "times the actions on your own NPU: see its README",
    names.PLAN_FILE: "the report as JSON",
    RESULTS_FILE: "the shapes as the actions leave them, for `compare`, `bank import` and `measure kit`",
}


@dataclass(frozen=True)
class PlanFiles:
    optimization: Optimization
    report: OptimizeReport
    #: The report as HTML.
    page: str
    baseline: Bank | None = None
    #: What the registry knows under the results' keys.
    stored: Sequence[Fact | Observation] = ()

    def write(self, folder: Path) -> None:
        names.replace_plan(folder, self._fill)

    def _fill(self, folder: Path) -> None:
        report, tuned = self.report, self.report.tuned()
        chips = self.optimization.workload.chips
        export = export_reviewed(tuned.results, Gate(chips), self.baseline, report.same_chips)
        banks = write_export(export, folder)
        texts = {
            names.PLAN_FILE: report.model_dump_json(indent=1) + "\n",
            RESULTS_FILE: tuned.model_dump_json(indent=1) + "\n",
            names.REPORT_FILE: self.page,
            names.ENVIRONMENT_FILE: _environment(report),
            names.SERVE_FILE: _serve(report),
            names.EDITS_FILE: _edits(report),
        }
        for name, text in texts.items():
            if text:
                write_atomically(folder / name, text)
        remarks = list(_not_in_a_bank(export.refused))
        for chip in chips:
            results = [result for result in tuned.results if result.chip == chip.name]
            changes = [change for change in self._changes() if change.before.target.chip == chip]
            try:
                kit = plan_kit(
                    results,
                    chip,
                    top=1,
                    recommended=True,
                    changes=changes,
                    stored=self.stored,
                    same_chips=report.same_chips,
                )
            except InputError as error:
                remarks.append(f"There is no kit for {chip.name}: {error}".partition("\n")[0])
            else:
                write_kit(kit, folder / names.KIT_FOLDER / (chip.soc if chips[1:] else ""))
        listing = {name: purpose for name, purpose in _PURPOSES.items() if (folder / name).exists()}
        listing |= {path.relative_to(folder).as_posix(): "a bank" for path in banks}
        write_atomically(folder / names.README_FILE, "\n".join(_readme(report, listing, remarks)) + "\n")

    def _changes(self) -> Iterator[ProblemChange]:
        """Each on top of those before it, as the kit times them."""
        ledger = self.optimization.ledger
        shapes, times = list(ledger.shapes), dict(ledger.times)
        for change in self.optimization.survey.changes if self.report.retuned else ():
            for account, saved_us in ledger.saved(times, change.times).items():
                place = next(place for place in account.places if place in change.problems)
                before, after = shapes[place], changed_call(shapes[place], change.problems[place])
                is_layout = change.action.kind == "weight_layout"
                yield ProblemChange(
                    kind="weight_layout" if is_layout else "padding",
                    before=before,
                    after=after,
                    saved_us=saved_us,
                )
            times |= change.times
            for place, problem in change.problems.items():
                shapes[place] = changed_call(shapes[place], problem)


def _not_in_a_bank(refused: Sequence[Skipped]) -> Iterator[str]:
    """One remark for each reason."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for item in refused:
        by_reason[item.reason].append(item.what)
    for reason, (first, *others) in by_reason.items():
        more = f" and {plural(len(others), 'other shape')}" if others else ""
        yield f"Not in a bank: {first}{more}: {reason}."


def _environment(report: OptimizeReport) -> str:
    """No text of the user's goes into a script."""
    lines = ["# Source this in bash, for every worker on every node, before the model starts."]
    lines += [f"export {shlex.quote(variable)}" for variable in report.environment]
    if any(action.kind == "bank" for action in report.actions):
        lines.append(_BANKS)
    if not lines[1:]:
        lines.append("# This plan needs no variable.")
    return "\n".join(lines) + "\n"


def _serve(report: OptimizeReport) -> str:
    if not report.arguments:
        return ""
    return (
        "#!/bin/sh\n"
        "# Usage: sh serve.sh MODEL [further arguments of `vllm serve`, which win over these]\n"
        f"# What {names.EDITS_FILE} lists, if there is one, is not applied here.\n"
        'model=${1:?"give the model\'s folder"}\n'
        "shift\n"
        f'. "$(dirname "$0")/{names.ENVIRONMENT_FILE}"\n'
        f'exec vllm serve "$model" {shlex.join(report.arguments)} "$@"\n'
    )


def _edits(report: OptimizeReport) -> str:
    """The actions that neither the scripts nor a bank apply."""
    sections = []
    for action in report.actions:
        by_script = action.arguments or action.environment
        if by_script and action.kind == "weight_layout" and action.lines:
            how = "Outside vllm-ascend, run these lines for the weight of each Linear layer"
        elif by_script or action.kind in ("bank", "parallel_degree"):
            continue
        elif action.kind == "call_argument" and not action.lines:
            continue  # The gate holds its lines back.
        else:
            how = action.how.removesuffix(f" `{action.lines}`")
        sentences = [how, *([f"Not in the total: {action.left_out}"] if action.left_out else [])]
        section = "\n".join([action.title, *map(_wrapped, sentences)])
        sections.append(f"{section}\n\n{textwrap.indent(action.lines, '    ')}".rstrip() + "\n")
    return "\n".join(sections)


def _readme(report: OptimizeReport, listing: dict[str, str], remarks: list[str]) -> Iterator[str]:
    yield title(report)
    if report.partial:
        yield "PARTIAL: the run did not end, so a whole one may find more."
    yield _wrapped(answer(report), "")
    yield from (_wrapped(note, "") for note in report.notes if note.startswith(WARNING))
    yield from (_wrapped(sentence, "") for sentence in limits(report))
    yield from (_wrapped(f"Note: {note}.", "") for note in assumptions(report))
    yield "\nFiles"
    yield from (f"   {name}: {purpose}" for name, purpose in listing.items())
    counted = [action for action in report.actions if not action.left_out]
    if counted:
        yield "\nWhat to do, most saved first"
    for number, action in enumerate(counted, 1):
        yield from _described(f"{number}. ", action)
    if apart := [action for action in report.actions if action.left_out]:
        yield "\nAlso possible, and not in the total"
    for action in apart:
        yield from _described("-  ", action)
    yield from (f"\n{_wrapped(remark, '')}" for remark in remarks)


def _described(label: str, action: Action) -> Iterator[str]:
    yield f"\n{label}{action.title}"
    yield from map(_wrapped, (saving_text(action), f"How sure: {action.evidence}", f"How: {action.how}"))
    yield from map(_wrapped, action.details)
    if action.left_out and action.left_out not in action.evidence and not action.experimental:
        yield _wrapped(f"Not in the total: {action.left_out}")


def _wrapped(text: str, indent: str = "   ") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
