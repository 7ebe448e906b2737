"""A comparison in words. The terminal, the HTML report and the page all show these."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tiling.compare.changes import count_text
from tiling.compare.noise import RUN_TO_RUN, SINGLE_LAUNCH
from tiling.compare.report import CallChange, CompareReport, RecordEffect
from tiling.wording import plural

_MOST_CAUSES = 5
#: Causes are listed until they make up this share of all that moved the same way.
_EXPLAINED = 0.9


class RecordWords(NamedTuple):
    label: str
    predicted: str
    measured: str
    reason: str


def answer(report: CompareReport) -> list[str]:
    return [_headline(report), *_records(report), *_causes(report), *_context(report)]


def span(report: CompareReport) -> str:
    """What the totals are of."""
    return "per profile" if report.steps_basis == "counts" else "per step"


def what_changed(row: CallChange) -> str:
    if row.verdict in ("new", "gone"):
        return "only in AFTER" if row.verdict == "new" else "only in BEFORE"
    return "; ".join(row.changes.values())


def noise_text(row: CallChange) -> str:
    if row.verdict in ("new", "gone"):
        return ""
    return "one launch" if row.noise_us is None else f"{row.noise_us:,.1f}"


def record_words(effect: RecordEffect) -> RecordWords:
    def times(before_us: float | None, after_us: float | None) -> str:
        if before_us and after_us:
            return f"{before_us:,.1f} to {after_us:,.1f} us ({before_us / after_us:.2f}x)"
        return f"{after_us:,.1f} us" if after_us else "-"

    label = {"loss": "slower", "no_gain": "no gain", "gain": "gain, withheld", "unproven": "unproven"}[
        effect.outcome
    ]
    if effect.confirmed or effect.took_effect == "no":
        label = "confirmed gain" if effect.confirmed else "no effect"
    reason = effect.reason
    if effect.outcome == "gain" and effect.withheld:
        reason += f". It is not exported: {effect.withheld}"
    predicted = times(effect.predicted_before_us, effect.predicted_after_us)
    return RecordWords(label, predicted, times(effect.before_us, effect.after_us), reason)


def _headline(report: CompareReport) -> str:
    change = report.after_us / report.before_us - 1
    times = (
        f"{report.before_us:,.1f} us before and {report.after_us:,.1f} us after ({span(report)}, measured)"
    )
    if report.noise_us is None:
        noise = f"One launch gives no noise, so {SINGLE_LAUNCH:.0%} was assumed"
    else:
        noise = f"The noise is {report.noise_us:,.1f} us"
    if report.verdict == "same":
        return f"Matmul time is the same within the noise ({change:+.1%}): {times}. {noise}."
    way = "more time" if report.verdict == "slower" else "less time"
    return f"The matmuls are {report.verdict}, and take {abs(change):.1%} {way}: {times}. {noise}."


def _causes(report: CompareReport) -> Iterator[str]:
    moved = [row for row in report.rows if row.moved and row.change_us]
    sign = 1 if report.after_us >= report.before_us else -1
    along = [row for row in moved if row.change_us * sign > 0]
    against = [row for row in moved if row.change_us * sign < 0]
    whole, told = sum(abs(row.change_us) for row in along), 0.0
    listed = 0
    while listed < min(len(along), _MOST_CAUSES) and told < _EXPLAINED * whole:
        yield _cause(along[listed])
        told += abs(along[listed].change_us)
        listed += 1
    if against:
        yield _cause(against[0])
    rest = [*along[listed:], *against[1:]]
    if len(rest) == 1:
        yield _cause(rest[0])
    elif rest:
        net = sum(row.change_us for row in rest)
        yield f"{plural(len(rest), 'more call')} changed, by {net:+,.1f} us together (measured)."
    if not moved:
        yield "No single call changed by more than its own noise."


def _cause(row: CallChange) -> str:
    effect = f"{'adds' if row.change_us > 0 else 'saves'} {abs(row.change_us):,.1f} us"
    if row.before_us is None or row.after_us is None:
        return f"{row.title} is {row.verdict}, which {effect} (measured)."
    changed = what_changed(row)
    if not changed and row.problem:
        changed = "same op, layout and block count" if row.blocks_after else "same op and layout"
    launch = f"{row.before_us:,.1f} to {row.after_us:,.1f} us a launch, measured"
    return f"{row.title} {effect} ({launch}){f': {changed}' if changed else ''}."


def _context(report: CompareReport) -> Iterator[str]:
    old, new = report.before, report.after
    if old.cann and new.cann and old.cann != new.cann:
        yield (
            f"The CANN release changed from {old.cann} to {new.cann}. "
            "A release chooses each call's op and tiling, and brings its own kernels."
        )
    if report.steps_basis == "counts" and new.steps != 1:
        yield (
            f"Most calls have {count_text(new.steps)} times as many launches in AFTER. That was taken for "
            "another number of steps, and AFTER was scaled to BEFORE's length: if not so, give the steps."
        )
    if kernels := report.other_kernels:
        before_us, after_us = sum(k.before_us for k in kernels), sum(k.after_us for k in kernels)
        change_us = after_us - before_us
        bound_us = report.noise_us or SINGLE_LAUNCH * report.before_us
        if abs(change_us) > max(bound_us, RUN_TO_RUN * before_us):
            top = max(kernels, key=lambda k: (k.after_us - k.before_us) * change_us)
            yield (
                f"Outside the matmuls, kernels went from {before_us:,.1f} to {after_us:,.1f} us (measured): "
                f"{top.after_us - top.before_us:+,.1f} us in {top.op}."
            )


def _records(report: CompareReport) -> Iterator[str]:
    if report.chip is None:
        return
    records = report.records
    if not records:
        yield f"No call in AFTER could be set against the bank's {plural(report.unused_records, 'record')}."
        return
    took = sum(effect.took_effect == "yes" for effect in records)
    labels = Counter(record_words(effect).label for effect in records)
    tally = "; ".join(f"{label}: {count:,}" for label, count in labels.items())
    covered = plural(len(records), "call")
    unknown = sum(effect.took_effect == "unknown" for effect in records)
    doubt = f" For {unknown:,}, the profiles cannot tell." if unknown else ""
    yield f"The bank took effect on {took:,} of the {covered} that it has a record for ({tally}).{doubt}"
    if not took and any(e.took_effect == "no" and e.blocks_after != e.blocks_expected for e in records):
        yield "Check that TUNE_BANK_PATH named the bank's folder when AFTER was recorded."
    if any(effect.experimental and effect.outcome == "gain" and not effect.confirmed for effect in records):
        yield "A profile shows no numbers, so an experimental gain also needs the check of `measure kit`."
    if not any(effect.facts for effect in records):
        yield "The profiles settle no record's time, so no measurement was stored."
    elif report.stored is None:
        yield "Nothing was stored, so the next export is unchanged."
    else:
        stored = f"Stored {plural(report.stored, 'new measurement')}."
        yield (stored if report.stored else "These measurements were already stored.") + _dropped(records)


def _dropped(records: list[RecordEffect]) -> str:
    text = ""
    if count := sum(effect.outcome in ("loss", "unproven") for effect in records if effect.facts):
        losers = plural(count, "record")
        text += f" The next `tilewright bank export` drops {losers} as slower or without effect."
    if any(effect.outcome == "no_gain" for effect in records):
        text += " A record with no gain is left out of the next export, unless it was imported from a bank."
    return text
