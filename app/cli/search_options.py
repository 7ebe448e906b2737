"""The options that steer a search."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from tiling.errors import InputError
from tiling.registry import tiling_class, tunable_ops
from tiling.registry.fields import field_list
from tiling.registry.parsing import read_assignments, read_ranges
from tiling.search.settings import DEFAULT_BUDGET, DEFAULT_MARGIN, MAX_BUDGET, MAX_TOP, SamplerName, Settings
from tiling.workloads.routing import AUTO

_PANEL = "Search"


@dataclass(frozen=True)
class SearchOptions:
    seed: Annotated[
        int,
        typer.Option(
            min=0, max=2**32 - 1, help="The same seed gives the same result.", rich_help_panel=_PANEL
        ),
    ] = 0
    budget: Annotated[
        int,
        typer.Option(
            min=1, max=MAX_BUDGET, help="Most tilings to simulate per shape.", rich_help_panel=_PANEL
        ),
    ] = DEFAULT_BUDGET
    margin: Annotated[
        float,
        typer.Option(min=0, max=10, help="Least gain that counts: 0.05 is 1.05x.", rich_help_panel=_PANEL),
    ] = DEFAULT_MARGIN
    no_split_k: Annotated[
        bool,
        typer.Option(
            "--no-split-k",
            help="Leave out split-K tilings, to keep a model's outputs independent of batch size.",
            rich_help_panel=_PANEL,
        ),
    ] = False
    top: Annotated[
        int,
        typer.Option(min=1, max=MAX_TOP, help="List this many distinct candidates.", rich_help_panel=_PANEL),
    ] = 1
    sampler: Annotated[
        SamplerName,
        typer.Option(
            help="What proposes the tiles to try: ours, which knows their lower bounds, or one of Optuna's.",
            rich_help_panel=_PANEL,
        ),
    ] = "bound"
    fix: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Hold a field to one value. Repeatable.", rich_help_panel=_PANEL
        ),
    ] = None
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="NAME=LO:HI",
            help="Hold a field to a range. Repeatable.",
            rich_help_panel=_PANEL,
        ),
    ] = None

    def settings(self, op: str) -> Settings:
        try:
            return Settings(
                seed=self.seed,
                budget=self.budget,
                margin=self.margin,
                split_k=not self.no_split_k,
                top=self.top,
                sampler=self.sampler,
                fix=_fixed(self.fix or [], op),
                ranges=read_ranges(self.ranges or []),
            )
        except ValidationError as error:
            fault = error.errors()[0]
            raise typer.BadParameter(f"{fault['loc'][0]}: {fault['msg']}") from None


def _fixed(texts: list[str], op: str) -> dict[str, Any]:
    """Each value takes its type from the first op type that has the field, since a workload may mix them."""
    items: dict[str, list[str]] = {}
    for item in filter(str.strip, re.split(r"[,;\n]", ",".join(texts))):
        items.setdefault(_op_with_field(item.partition("=")[0].strip(), op), []).append(item)
    return {name: value for each, own in items.items() for name, value in read_assignments(own, each).items()}


def _op_with_field(name: str, preferred: str) -> str:
    ops = [op for op in (preferred, *(each.name for each in tunable_ops())) if op != AUTO]
    for op in ops:
        if any(name == field for _, field in field_list(tiling_class(op))):
            return op
    if preferred == AUTO:
        raise InputError(f"no op type has a field {name[:80]!r}: `tilewright ops` lists their fields")
    return preferred
