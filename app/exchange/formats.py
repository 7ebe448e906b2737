"""The versioned JSON files, and their published schemas."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from tiling.search.facts import Fact, Observation
from tiling.search.report import TuneReport
from tiling.workloads.workload import Skipped

Format = Literal["results", "tilings"]


class TilingList(BaseModel):
    """The plain JSON export: tilings of any op type."""

    format_version: Literal[1] = 1
    tilings: list[Fact]
    left_out: list[Skipped] = Field([], description="Gains that the gate withholds, with the reasons.")
    observations: list[Observation] = Field([], description="With `--all`: what profiles and models showed.")


def json_schema(name: Format) -> dict[str, Any]:
    """docs/schemas holds a copy of each."""
    model: type[BaseModel] = TuneReport if name == "results" else TilingList
    schema = model.model_json_schema(mode="serialization")
    # It is always written now, but the first files of this format lack it.
    schema["required"] = [name for name in schema["required"] if name != "headline"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
