"""What a tiling from outside must pass to enter the registry."""

from typing import Any

from pydantic import ValidationError

from app.store import Store
from app.store.entries import Fact
from tiling.banks.records import codec_of, tunable
from tiling.errors import InputError
from tiling.problem import DEFAULT_CANN, Problem, Target
from tiling.registry import canonical_name, create_tiling, resolve_tiling
from tiling.registry.fields import to_json
from tiling.search import Settings


def admitted(fact: Fact, store: Store) -> Fact:
    """The fact with canonical names and a whole, legal tiling. Raises the reason if it cannot have them."""
    name, target = canonical_name(fact.op), Target(store.chip(fact.chip), fact.cann or DEFAULT_CANN)
    changes = {"op": name, "chip": target.chip.name, **_provenance(fact)}
    served: Problem | None = fact.problem
    if fact.bank_key is not None and (codec := codec_of(name)):
        key = codec.parse(fact.bank_key)
        changes["bank_key"], served = key.to_json(), codec.problem(key)
    if fact.settings is not None:
        changes["settings"] = _settings(fact.settings)
    op = tunable(name)
    # A record acts on what its key says, whichever problem it is listed under.
    if op is None or served is None or (fact.bank_key and op.cannot_run(served, target)):
        return fact.model_copy(update=changes | {"tiling": to_json(create_tiling(name, fact.tiling))})
    tiling = resolve_tiling(op, fact.tiling, served, target)
    # That an illegal tiling went wrong on a device is still worth knowing.
    if changes["outcome"] in (None, "ok"):
        check = op.check_record if fact.bank_key else op.check
        if broken := [found.message for found in check(tiling, served, target) if found.hard]:
            raise InputError(f"illegal tiling: {'; '.join(broken)}")
    is_default = fact.is_default or not fact.tiling
    return fact.model_copy(update=changes | {"tiling": to_json(tiling), "is_default": is_default})


def _settings(given: dict[str, Any]) -> dict[str, Any]:
    """Entries are kept for good, so one that could not be written out again would spoil every list."""
    try:
        return Settings.model_validate(given).model_dump(mode="json")
    except ValidationError as error:
        raise InputError(f"settings: {describe_faults(error)}") from None


def describe_faults(error: ValidationError) -> str:
    faults = error.errors()[:3]
    return "; ".join(f"{'.'.join(map(str, fault['loc'])) or 'it'}: {fault['msg']}" for fault in faults)


def _provenance(fact: Fact) -> dict[str, Any]:
    if fact.origin == "measured":
        outcome = fact.outcome or "ok"
        if outcome == "ok" and fact.time_us is None:
            raise InputError("a measurement needs its time_us")
        conditions = {"cann": fact.cann or DEFAULT_CANN, "cache": fact.cache or "cold"}
        return conditions | {"outcome": outcome, "verdict": None}
    # A simulated time of unknown make could never go stale, so it counts as imported.
    traceable = fact.simulator_version and fact.chip_fingerprint and fact.verdict and fact.time_us
    return {"origin": fact.origin if traceable else "imported", "outcome": None, "checked": False}
