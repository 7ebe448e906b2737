"""The folder to copy to an NPU host: the banks, the scripts, each op type's call, and a README."""

import itertools
import json
from pathlib import Path
from typing import Any

from tiling.banks import Bank
from tiling.errors import InputError
from tiling.files import write_atomically
from tiling.measure.cases import DEFAULT, RANK, Kit, KitCase
from tiling.registry import get_op
from tiling.wording import plural

_SCRIPTS = Path(__file__).with_name("device")
_LISTED_CALLS = 30

_README = """\
# Time these recommendations on your own NPU

This folder checks and times {calls} on an {soc}.
It needs Python 3.8 or later, torch and torch_npu.
**No device has run these scripts.** They are tested against a stand-in for torch_npu. CANN does not check a
tiling, so use an idle NPU that you can afford to reset.

1. Copy the folder to the host. It must stay writable, or CANN will not load its banks.
2. Run `python3 run.py --device 0`. The host should have CANN {cann}: results are filed under that release.
3. Bring `measurements.csv` back, and run `tilewright measure import measurements.csv`.
   Add `--out` with the folder of your results to update its banks.

Expect about {estimate}, which is a rough guess from the sizes. The script stops after {minutes:g} minutes
(`--minutes` changes that). The most valuable calls run first, and a second start goes on where it stopped.

## What happens

- Every output is compared with a result computed on the host, before anything is timed.
- Each call is timed `warm` (the same operands) and `cold` (operands that rotate through memory).
- Short calls are timed through graph replay, so that Python's launch cost does not hide a gain. Where
  capture fails, a plain loop is used, and the `timer` column says which. If capture crashes the process,
  add `--no-graph --again`.
- `control` and `probe` records are slow on purpose. They show whether CANN uses a record, and under which
  form of its key. Never deploy a bank from this folder.

## What is timed

| Call | Op | Tried | Simulated saving over all its calls, us |
| --- | --- | --- | --- |
{rows}
"""


def write_kit(kit: Kit, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is not an empty folder; a kit gets its own, so that no measurement is lost"
        )
    files = {Path(name): _read(_SCRIPTS / name) for name in ("run.py", "journal.py", "bench.py")}
    for op in dict.fromkeys(case.op for case in kit.cases):
        if snippet := get_op(op).device_call:
            files[Path("calls", f"{op}.py")] = _read(snippet)
    for name, slots in kit.banks.items():
        for soc, op in itertools.product(kit.socs, {record.op for record in slots.values()}):
            bank = Bank(soc, kit.chip.cube_cores, op, [r for r in slots.values() if r.op == op])
            files["banks" / Path(name) / bank.relative_path] = bank.text()
    files |= {Path("README.md"): _readme(kit), Path("kit.json"): json.dumps(_manifest(kit), indent=1) + "\n"}
    (folder / "banks" / DEFAULT).mkdir(parents=True)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / path, text)


def _read(script: Path) -> str:
    return script.read_text(encoding="utf-8")


def _manifest(kit: Kit) -> dict[str, Any]:
    index = {case: number for number, case in enumerate(kit.cases)}
    return {
        "format_version": 2,
        "soc": kit.chip.soc,
        "socs": kit.socs,
        "l2_bytes": kit.chip.l2_bytes,
        "minutes": kit.minutes,
        "trials": kit.trials,
        "rounds": [[index[case] for case in cases] for cases in kit.rounds],
        "cases": list(map(_described, kit.cases)),
    }


def _described(case: KitCase) -> dict[str, Any]:
    """`call` is the problem with nothing left implied, so that the scripts need none of our defaults."""
    drawn = get_op(case.op).draws(case.problem)[0]
    implied = {"out_dtype": drawn.output_type, "bias_dtype": drawn.bias_type, "per_token": drawn.scales_rows}
    stated = {name: implied[name] for name in ("out_dtype", "per_token") if drawn.dtype == "int8"}
    return {
        "op": case.op,
        "cann": case.cann,
        "title": str(case.problem),
        "problem": case.problem.model_dump() | stated,
        "call": dict(drawn) | implied,
        "input_bytes": drawn.input_bytes,
        "tilings": case.tilings,
        "probes": case.probes,
        "key_class": case.key_class,
        "purpose": case.purpose.model_dump(exclude_defaults=True),
    }


def _readme(kit: Kit) -> str:
    cases = kit.cases
    rows = [f"| {c.problem} | {c.op} | {_tried(c)} | {c.saved_us:,.1f} |" for c in cases[:_LISTED_CALLS]]
    if len(cases) > _LISTED_CALLS:
        rows.append(f"| and {len(cases) - _LISTED_CALLS:,} more, in `kit.json` | | | |")
    return _README.format(
        calls=plural(len(cases), "call"),
        soc=" or ".join(kit.socs),
        cann=" and ".join(sorted({case.cann for case in cases})),
        estimate=plural(kit.estimate_minutes, "minute"),
        minutes=kit.minutes,
        rows="\n".join(rows),
    )


def _tried(case: KitCase) -> str:
    parts = [f"in place of {change.problem}" for change in case.purpose.replaces]
    if ranks := sum(name.startswith(RANK) for name in case.tilings):
        parts.append(plural(ranks, "record" if get_op(case.op).delivery.codec else "call argument"))
    if case.probes:
        parts.append(f"a probe of {plural(len(case.probes), 'form')} of the key")
    return "; ".join(dict.fromkeys(parts)) or "as it is today"
