"""What a kit has run so far, what that leaves to run, and the rows of measurements.csv."""

from __future__ import annotations

import csv
import json
import socket
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
MEASUREMENTS = HERE / "measurements.csv"
PROGRESS = HERE / "progress.json"
COLUMNS = (
    "source", "chip", "cann", "op", "m", "n", "k", "dtype", "trans_a", "trans_b", "format_b", "bias",
    "batch", "out_dtype", "per_token", "per_tensor", "bias_dtype", "groups", "group_sizes", "skew",
    "cache", "is_default", "time_us", "outcome", "tiling", "note", "timer", "key_form", "purpose", "ran_on",
)  # fmt: skip
#: The control tiling simulates at least 2.5 times slower than the default.
CONTROL_SLOWDOWN = 1.3
#: Nine in ten repeated timings agree within this share.
NOISE = 0.03


class Journal:
    """A trial is the default, the probe of a form of the key, the slow control, or a rank of candidate."""

    def __init__(self, kit: dict[str, Any], graphs: bool) -> None:
        self.kit, self.cases, self.graphs = kit, kit["cases"], graphs
        # The importer compares a candidate with the default of the same source.
        self.source = f"kit {socket.gethostname()} {time.strftime('%Y-%m-%d %H:%M:%S')}"
        self.device = kit["soc"]
        self.done: dict[tuple[str, int], dict[str, Any]] = {}
        if PROGRESS.exists():
            saved = json.loads(PROGRESS.read_text(encoding="utf-8"))
            self.source = saved["source"]
            self.done = {(trial, index): result for trial, index, result in saved["done"]}

    def jobs(self, trial: str, indices: list[int]) -> list[dict[str, Any]]:
        """A tiling is timed in the way that its default was, or the two would not compare."""
        pending = [i for i in indices if (trial, i) not in self.done and self.is_wanted(trial, i)]
        first = "any" if self.graphs else "loop"
        return [
            {"case": i, "trial": trial, "timer": self.done.get(("default", i), {}).get("timer", first)}
            for i in pending
        ]

    def is_wanted(self, trial: str, index: int) -> bool:
        case = self.cases[index]
        if trial == "default":
            return True
        if trial not in case["tilings"] or not self.good("default", index):
            return False
        return trial in case["probes"] or self.forms_hit(case["key_class"]) != []

    def good(self, trial: str, index: int) -> bool:
        return bool(self.done.get((trial, index), {}).get("outcome") == "ok")

    def slowdown(self, trial: str, index: int) -> float:
        return float(self.done[trial, index]["warm"] / self.done["default", index]["warm"])

    def forms_hit(self, key_class: str | None) -> list[str] | None:
        """What the probes of one class of keys have found. None until a call has tried every form."""
        probed = [
            (index, case["probes"])
            for index, case in enumerate(self.cases)
            if case["key_class"] == key_class and case["probes"]
            if all(self.good(trial, index) for trial in case["probes"])
        ]
        hits = {f for i, forms in probed for t, f in forms.items() if self.slowdown(t, i) >= CONTROL_SLOWDOWN}
        return sorted(hits) if probed else None

    def add(self, trial: str, index: int, result: dict[str, Any]) -> None:
        case = self.cases[index]
        if "no_graph" in result:
            self.graphs = False
            result["note"] = f"{result['note']} graph capture failed: {result['no_graph']}".strip()
            if trial != "default":
                result["outcome"] = "not comparable"
        if trial.startswith("rank") and result["outcome"] == "ok" and (why := self.no_effect(index, result)):
            result = {"outcome": "no_effect", "note": why}
        self.done[trial, index] = result
        if trial in case["probes"]:
            self.append_probe(index)
        elif not trial.startswith("control") and result["outcome"] != "not comparable":
            self.append_times(trial, case, result)
        self.save()
        times = "{warm:.1f} us warm, {cold:.1f} us cold, by {timer}"
        form = times if result["outcome"] == "ok" else "{outcome}: {note}"
        print(f"{trial:9} {case['op']} {case['title']}: {form.format(**result)}", flush=True)

    def save(self) -> None:
        """Whole or not at all: a bad tiling can take the host down."""
        done = [(*run, result) for run, result in self.done.items()]
        draft = PROGRESS.with_suffix(".part")
        draft.write_text(json.dumps({"source": self.source, "done": done}), encoding="utf-8")
        draft.replace(PROGRESS)

    def no_effect(self, index: int, result: dict[str, Any]) -> str | None:
        """Why we think that CANN did not use the tiling, as when the call runs another operator."""
        default = self.done["default", index]
        for trial in self.cases[index]["tilings"]:
            if trial.startswith("control") and self.good(trial, index):
                slowdown = self.slowdown(trial, index)
                why = f"a deliberately slow record took {slowdown:.2f} times the default's time"
                return why if slowdown < CONTROL_SLOWDOWN else None
        # Another candidate's effect shows that tilings reach the call.
        if any(self.good(trial, index) for trial in self.cases[index]["tilings"] if trial.startswith("rank")):
            return None
        if all(abs(result[cache] / default[cache] - 1) <= NOISE for cache in ("warm", "cold")):
            return "its times are the default's, within the noise"
        return None

    def append_times(self, trial: str, case: dict[str, Any], result: dict[str, Any]) -> None:
        """Two decimals, since a spreadsheet's 12,125 could be either a fraction or a thousands comma."""
        own = {"tiling": json.dumps(case["tilings"][trial])} if trial != "default" else {}
        rows = [
            {
                "cache": cache, "is_default": int(trial == "default"), "outcome": result["outcome"],
                "time_us": f"{result[cache]:.2f}" if cache in result else "", "timer": result.get("timer"),
                "note": f"{trial} {result['note']}".strip(), "purpose": json.dumps(case["purpose"]), **own,
            }
            for cache in ("warm", "cold")
        ]  # fmt: skip
        self.append(case, rows)

    def append_probe(self, index: int) -> None:
        """Only a whole answer is written: a form that could not be tried may be the one that is hit."""
        case = self.cases[index]
        if all(self.good(trial, index) for trial in case["probes"]):
            slowdowns = {form: self.slowdown(trial, index) for trial, form in case["probes"].items()}
            rows = [
                {
                    "key_form": form, "outcome": "ok" if slowdown >= CONTROL_SLOWDOWN else "no_effect",
                    "note": f"probe took {slowdown:.2f} times the default's time",
                }
                for form, slowdown in slowdowns.items()
            ]  # fmt: skip
            self.append(case, rows)

    def append(self, case: dict[str, Any], rows: list[dict[str, Any]]) -> None:
        shared = {"source": self.source, "chip": self.kit["soc"], "cann": case["cann"], "op": case["op"]}
        shared["ran_on"] = self.device
        shared.update((name, cell(value)) for name, value in case["problem"].items())
        with MEASUREMENTS.open("a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            if file.tell() == 0:
                writer.writeheader()
            writer.writerows({**shared, **row} for row in rows)


def cell(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return int(value) if isinstance(value, bool) else value
