"""The versioned JSON files, and their published schemas."""

from typing import Any, Literal

from pydantic import BaseModel

from app.store.entries import Fact
from tiling.search.report import TuneReport

Format = Literal["results", "tilings"]


class TilingList(BaseModel):
    """The plain JSON export: tilings of any op type."""

    format_version: Literal[1] = 1
    tilings: list[Fact]


def json_schema(name: Format) -> dict[str, Any]:
    """docs/schemas holds a copy of each."""
    model: type[BaseModel] = TuneReport if name == "results" else TilingList
    schema = model.model_json_schema(mode="serialization")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
