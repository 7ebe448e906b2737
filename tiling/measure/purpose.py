"""Why a kit times a call. It travels with the call's rows, so that the import can total them."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from tiling.problem import Problem

ChangeKind = Literal["weight_layout", "padding"]
_Calls = Annotated[int, Field(ge=0, le=1 << 62)]
_Saving = Annotated[float, Field(allow_inf_nan=False)]


class Replaced(BaseModel):
    """Calls of another problem that become this one after a change. Savings are simulated, for all calls."""

    kind: ChangeKind
    problem: Problem
    calls: _Calls
    saved_us: _Saving


class Purpose(BaseModel):
    #: Those that a tiling would serve.
    calls: _Calls = 0
    #: What the best tiling should save on them all.
    saved_us: _Saving = 0.0
    #: The cache state whose times are totalled.
    cache: Literal["cold", "warm"] = "cold"
    replaces: list[Replaced] = []
