"""A Hugging Face config.json: its keys, and which family it belongs to."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from simulator.errors import LimitError
from tiling.errors import InputError
from tiling.workloads.cells import quoted
from tiling.workloads.limits import MAX_CONFIG_BYTES
from tiling.workloads.models.families import Catalogue, ModelFamily, catalogue
from tiling.workloads.models.quantisation import DESCRIPTION_FILE
from tiling.workloads.table import column_key

#: It lists every tensor of every expert.
_MAX_DESCRIPTION_BYTES = 128 << 20
_NAME_KEYS = ("model_type", "architectures", "_class_name")


@dataclass(frozen=True)
class ModelConfig:
    model_type: str
    family: ModelFamily
    catalogue: Catalogue
    #: The language model's keys, and the vision tower's as `vision.<key>`.
    keys: Mapping[str, Any]
    has_vision: bool
    #: The content of the quantisation description beside the config.
    description: Mapping[str, Any] | None = None


def read_config(stream: BinaryIO, path: Path | None = None, family_file: str = "") -> ModelConfig:
    """`path` is where the config lies, unless it was uploaded."""
    document = read_json(stream, MAX_CONFIG_BYTES, "a model config")
    if not document.keys() & set(_NAME_KEYS):
        raise InputError("JSON is read as a Hugging Face config.json, and this has no model_type")
    known = catalogue(family_file)
    model_type, family = _identify(document, known)
    text, vision = _section(document, "text_config"), _section(document, "vision_config")
    keys = {**document, **{key: value for key, value in text.items() if value is not None}}
    keys |= {f"vision.{key}": value for key, value in vision.items()}
    for key in family.refused_keys:
        if keys.get(key) is not None:
            raise InputError(f"{key} marks a variant of {model_type} with other layers. {_ADD_A_FAMILY}")
    return ModelConfig(model_type, family, known, keys, bool(vision), _description(path) if path else None)


def read_json(stream: BinaryIO, limit: int, what: str) -> dict[str, Any]:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise LimitError(f"{what} is limited to {limit >> 20} MiB")
    try:
        document = json.loads(data)
    except RecursionError:
        raise InputError(f"the JSON nests too deeply to be {what}") from None
    except ValueError as error:
        raise InputError(f"not valid JSON ({error})") from None
    if not isinstance(document, dict):
        raise InputError(f"{what} must be a JSON object")
    return document


def _description(config: Path) -> dict[str, Any] | None:
    """MindIE's exports add the scheme to the file's name."""
    found = sorted(config.parent.glob(DESCRIPTION_FILE.replace(".json", "*.json")))
    if not found:
        return None
    if found[1:] and found[0].name != DESCRIPTION_FILE:
        raise InputError(f"both {found[0].name} and {found[1].name} describe its quantisation: keep one")
    try:
        with found[0].open("rb") as stream:
            return read_json(stream, _MAX_DESCRIPTION_BYTES, "a quantisation description")
    except InputError as error:
        raise InputError(f"{found[0].name} beside it: {error}") from None


def _section(document: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = document.get(key) or {}
    if not isinstance(section, dict):
        raise InputError(f"{key} must be a JSON object")
    return section


_ADD_A_FAMILY = "Give a profile or a shape list, or describe its layers in a TOML file for --family."


def _identify(document: Mapping[str, Any], known: Catalogue) -> tuple[str, ModelFamily]:
    """A near miss would give plausible but wrong shapes, so every name in the config must be known."""
    families = {column_key(name): (name, family) for family in known.families for name in family.model_types}
    given = (document.get(key) for key in _NAME_KEYS)
    names = [str(name[0] if isinstance(name, list) else name) for name in given if name] or ["none"]
    found = []
    for name in names:
        stem = re.sub(r"(For[A-Z].*|LMHeadModel|Model|Text.*|_text)$", "", name[:200])
        found.append(families.get(column_key(name)) or families.get(column_key(stem)))
    matches = [match for match in found if match]
    if unknown := [name for name, match in zip(names, found, strict=True) if not match]:
        types = json.dumps([name[:60] for name in names])
        raise InputError(
            f"the architecture {quoted(unknown[0])} is unknown, so its layers cannot be worked out. "
            f"{_ADD_A_FAMILY} If they are those of a known family, three lines do:\n"
            f'    [[families]]\n    model_types = {types}\n    like = "llama"\n'
            f"Known: {', '.join(name for name, _ in families.values())}"
        )
    return matches[0]
