"""What the service knows: op types, chips and file formats."""

from dataclasses import asdict, dataclass
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from app.api.service import Served
from app.exchange.formats import Format, json_schema
from simulator import Chip
from tiling.registry import OpInfo, describe_op, op_names

router = APIRouter(tags=["catalogue"])


class OpTypes(BaseModel):
    op_types: list[OpInfo]


@dataclass(frozen=True)
class ChipInfo(Chip):
    """A chip's numbers. Buffer sizes are per core."""

    soc: str = ""


class Chips(BaseModel):
    chips: list[ChipInfo]


@router.get("/op-types")
def op_types() -> OpTypes:
    """Each op type's fields and the JSON Schema of its tiling, as `ops --json` gives them."""
    return OpTypes(op_types=[describe_op(name) for name in op_names()])


@router.get("/chips")
def chips(service: Served) -> Chips:
    """The chips with all their numbers, as `chips --json` gives them."""
    described = [asdict(chip) | {"soc": chip.soc} for chip in service.store.chips()]
    return Chips.model_validate({"chips": described})


@router.get("/schemas/{name}")
def schema(name: Format) -> dict[str, Any]:
    """The JSON Schema of results.json, or of the plain JSON export."""
    return json_schema(name)
