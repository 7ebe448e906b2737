"""Model families: those of families.toml, and those of a user's file in the same form."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from simulator.errors import LimitError
from tiling.errors import InputError
from tiling.problem import DType
from tiling.workloads.cells import printable, quoted
from tiling.workloads.models.formulas import parse_formula

MAX_FAMILY_CHARACTERS = 1 << 16

Role = Literal["attention", "mlp", "router", "expert", "shared_expert", "head", "other"]


def _as_text(value: Any) -> Any:
    return str(int(value)) if isinstance(value, int) else value


def _parsed(formula: str) -> str:
    try:
        parse_formula(formula)
    except InputError as error:
        raise ValueError(str(error)) from None
    return formula


Formula = Annotated[str, BeforeValidator(_as_text), AfterValidator(_parsed)]
Text = Annotated[str, Field(max_length=300), AfterValidator(printable)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class LayerFormulas(_Table):
    """One kind of layer. The head of blocks.toml says what each member means."""

    name: Text
    n: Formula
    k: Formula
    count: Formula
    role: Role = "other"
    bias: Formula = "0"
    rows: Formula = "tokens"
    batch: Formula = "1"
    runs: Formula = "1"
    fp32: Formula = "0"
    nz: Formula = "1"
    stored_k_by_n: bool = False
    row_parallel: bool = False
    splits_tokens: bool = False
    width: Formula | None = None
    parts: Annotated[tuple[Text, ...], Field(max_length=16)] = ()
    calls: Annotated[dict[Text, Formula], Field(max_length=4)] = {}
    note: Text = ""


class ModelFamily(_Table):
    model_types: Annotated[list[Text], Field(min_length=1)]
    blocks: Annotated[list[Text], Field(max_length=32)] = []
    #: Blocks that count only where the config has a `vision_config`.
    vision_blocks: Annotated[list[Text], Field(max_length=32)] = []
    #: A family whose blocks and formulas this one starts from.
    like: Text | None = None
    fixed: dict[str, Formula] = {}
    defaults: dict[str, Formula] = {}
    #: Keys that mark a variant with other layers.
    refused_keys: list[Text] = []
    #: Of a config that names no type.
    dtype: DType | None = None
    #: Run whole by diffusers, and not sharded by a server.
    diffusion: bool = False


class Catalogue(_Table):
    defaults: dict[str, Formula] = {}
    blocks: dict[str, list[LayerFormulas]] = {}
    families: list[ModelFamily] = []

    def extended(self, more: "Catalogue") -> "Catalogue":
        """A later family or block replaces an earlier one of its name."""
        blocks, families = self.blocks | more.blocks, list(self.families)
        for family in more.families:
            whole = _inherited(family, families)
            if not whole.blocks:
                raise InputError(f"the family {family.model_types[0]} needs `blocks` or `like`")
            for block in (*whole.blocks, *whole.vision_blocks):
                if block not in blocks:
                    raise InputError(f"there is no block {quoted(block)}. Known: {', '.join(blocks)}")
            families.append(whole)
        return Catalogue.model_construct(
            defaults=self.defaults | more.defaults, blocks=blocks, families=families
        )


def _inherited(family: ModelFamily, earlier: list[ModelFamily]) -> ModelFamily:
    if family.like is None:
        return family
    known = {name.lower(): other for other in earlier for name in other.model_types}
    if not (parent := known.get(family.like.lower())):
        raise InputError(f"like = {quoted(family.like)} is no known family. Known: {', '.join(known)}")
    own = {name: getattr(family, name) for name in family.model_fields_set}
    formulas = {"fixed": parent.fixed | family.fixed, "defaults": parent.defaults | family.defaults}
    return parent.model_copy(update=own | formulas)


@cache
def _built_in() -> Catalogue:
    found = Catalogue()
    for name in ("blocks.toml", "diffusion.toml", "families.toml"):
        found = found.extended(_parse(Path(__file__).with_name(name).read_text(encoding="utf-8")))
    return found


def read_family_file(path: Path) -> str:
    """Its text, once it is known to be sound."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_FAMILY_CHARACTERS + 1) or "\n"
    catalogue(text)
    return text


def catalogue(family_file: str = "") -> Catalogue:
    """The built-in families, and those in the text of a user's file."""
    if not family_file:
        return _built_in()
    if len(family_file) > MAX_FAMILY_CHARACTERS:
        raise LimitError(f"a family file is limited to {MAX_FAMILY_CHARACTERS:,} characters")
    try:
        own = _parse(family_file)
        if not own.families:
            raise InputError("it has no [[families]] table")
        return _built_in().extended(own)
    except InputError as error:
        raise InputError(f"the family file cannot be used: {error}") from None


def _parse(text: str) -> Catalogue:
    try:
        return Catalogue.model_validate(tomllib.loads(text))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        causes = {"extra_forbidden": "no such member", "missing": "it is missing"}
        cause = causes.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise InputError(f"{printable(place)[:200]}: {cause}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML ({error})") from None
