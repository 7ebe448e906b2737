"""A Hugging Face config.json: its keys, and which family it belongs to."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

from simulator.errors import LimitError
from tiling.errors import InputError
from tiling.workloads.cells import quoted
from tiling.workloads.limits import MAX_CONFIG_BYTES
from tiling.workloads.models.families import Family, catalogue
from tiling.workloads.table import column_key


@dataclass(frozen=True)
class ModelConfig:
    model_type: str
    family: Family
    #: The language model's keys, and the vision tower's as `vision.<key>`.
    keys: Mapping[str, Any]
    has_vision: bool


def read_config(stream: BinaryIO) -> ModelConfig:
    document = _read_json(stream)
    model_type, family = _identify(document)
    text, vision = _section(document, "text_config"), _section(document, "vision_config")
    keys = {**document, **{key: value for key, value in text.items() if value is not None}}
    keys |= {f"vision.{key}": value for key, value in vision.items()}
    return ModelConfig(model_type, family, keys, has_vision=bool(vision))


def _read_json(stream: BinaryIO) -> dict[str, Any]:
    data = stream.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise LimitError(f"a model config is limited to {MAX_CONFIG_BYTES >> 20} MiB")
    try:
        document = json.loads(data)
    except RecursionError:
        raise InputError("the JSON nests too deeply to be a model config") from None
    except ValueError as error:
        raise InputError(f"not valid JSON ({error})") from None
    if not isinstance(document, dict) or not document.keys() & {"model_type", "architectures"}:
        raise InputError("JSON is read as a Hugging Face config.json, and this has no model_type")
    return document


def _section(document: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = document.get(key) or {}
    if not isinstance(section, dict):
        raise InputError(f"{key} must be a JSON object")
    return section


def _identify(document: Mapping[str, Any]) -> tuple[str, Family]:
    """A near miss would give plausible but wrong shapes, so every name in the config must be known."""
    known = {
        column_key(name): (name, family) for family in catalogue().families for name in family.model_types
    }
    listed = document.get("architectures")
    given = [document.get("model_type"), listed[0] if isinstance(listed, list) and listed else listed]
    names = [str(name) for name in given if name]
    stems = [column_key(re.sub(r"(For[A-Z].*|LMHeadModel|Model|Text.*|_text)$", "", name)) for name in names]
    for name, stem in zip(names or ["none"], stems or [""], strict=True):
        if stem not in known:
            raise InputError(
                f"the architecture {quoted(name)} is unknown, so its layers cannot be worked out. "
                f"Give a profile or a shape list. Known: {', '.join(name for name, _ in known.values())}"
            )
    return known[stems[0]]
