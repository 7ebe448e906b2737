"""The keyword arguments of the Python front end, and what its functions share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from pydantic import BaseModel, ValidationError

import simulator
from simulator.timing import CacheState
from tiling.errors import InputError
from tiling.problem import DType, ResultType, WeightFormat
from tiling.search import Settings, plan
from tiling.search.report import TuneReport
from tiling.search.settings import SamplerName
from tiling.workloads import read_workload
from tiling.workloads.models.families import read_family_file
from tiling.workloads.options import Quantize
from tiling.workloads.workload import Workload

Sources = str | PathLike[str] | Sequence[str | PathLike[str]]
Validated = TypeVar("Validated", bound=BaseModel)


class Options(TypedDict, total=False):
    """What a workload leaves unsaid, as in `tilewright shapes --help`."""

    #: A name such as 910B3, or a chip file.
    chip: str | Path
    op: str
    cann: str
    cache: CacheState
    dtype: DType
    trans_a: bool
    trans_b: bool
    format_b: WeightFormat
    bias: bool
    batch: int
    out_dtype: ResultType
    per_token: bool
    per_tensor: bool
    bias_dtype: ResultType
    groups: int
    group_sizes: Sequence[int]
    skew: float
    tp: int
    ep: int
    dp: int
    tokens: Sequence[int] | str
    training: bool
    sequence_parallel: bool
    quantize: Quantize
    max_num_seqs: int
    max_num_batched_tokens: int
    speculative_tokens: int
    text_tokens: int
    #: A file that describes a model family of your own.
    family: str | Path


class SearchArguments(Options, total=False):
    seed: int
    budget: int
    margin: float
    split_k: bool
    top: int
    fix: dict[str, int | bool | str]
    ranges: dict[str, tuple[int, int]]
    sampler: SamplerName
    experimental: bool


def settings_of(options: Mapping[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """The search's settings, and the options that are left."""
    own = {name: value for name, value in options.items() if name in Settings.model_fields}
    return _validated(Settings, own), {name: value for name, value in options.items() if name not in own}


def read(
    sources: Sources, options: Mapping[str, Any], *, allow_empty: bool = False, chip_needed: bool = True
) -> Workload:
    from app.api.requests import WorkloadRequest

    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    given = dict(options)
    chip = simulator.load_chip(str(name)) if (name := given.pop("chip", None)) else None
    if "family" in given:
        given["family"] = read_family_file(Path(given["family"]))
    resolved = replace(_validated(WorkloadRequest, given).options_on(chip), chip_needed=chip_needed)
    listed = [sources] if isinstance(sources, str | PathLike) else sources
    return read_workload([fspath(source) for source in listed], resolved, allow_empty=allow_empty)


def search(workload: Workload, settings: Settings, workers: int) -> TuneReport:
    """As the commands search and judge, with a registry that lives in memory for this one call."""
    from app.exchange.reviewing import review_report
    from app.jobs.local import run_tasks
    from app.store import open_store

    planned = plan(workload, settings)
    simulator.prepare()
    with open_store("sqlite://", workload.chips) as store:
        finished = {task.key: results for task, results in run_tasks(planned.tasks, store, workers=workers)}
        return review_report(store, planned.report(finished))


def _validated(model: type[Validated], given: Mapping[str, Any]) -> Validated:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]}: {fault['msg']}") from None
