"""The options that steer a search."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from tiling.errors import InputError
from tiling.registry.parsing import read_fixed, read_ranges, read_tiling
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

    def settings(self, op: str, tiling: dict[str, Any] | None = None) -> Settings:
        try:
            return Settings(
                seed=self.seed,
                budget=self.budget,
                margin=self.margin,
                split_k=not self.no_split_k,
                top=self.top,
                tiling=tiling or {},
                sampler=self.sampler,
                fix=read_fixed(self.fix or [], None if op == AUTO else op),
                ranges=read_ranges(self.ranges or []),
            )
        except ValidationError as error:
            fault = error.errors()[0]
            raise typer.BadParameter(f"{fault['loc'][0]}: {fault['msg']}") from None


def own_tiling(text: str, ops: set[str]) -> dict[str, Any]:
    """The fields of `--tiling`, read as those of the first op type that has them all."""
    errors = []
    for op in sorted(ops):
        try:
            return read_tiling(text, op)
        except InputError as error:
            errors.append(error)
    raise errors[0] if errors else InputError("the workload has no shape that --tiling could be for")
