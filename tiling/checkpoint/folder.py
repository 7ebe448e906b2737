"""A checkpoint's folder, written again with wider MLPs."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from tiling.checkpoint.mlps import FLOAT_ONLY, new_sizes, plan_widenings
from tiling.checkpoint.tensors import Shard, read_shard, widened, write_shard
from tiling.errors import InputError
from tiling.workloads.cells import quoted
from tiling.workloads.models.config import read_config, read_json
from tiling.workloads.models.model import Model
from tiling.workloads.options import WorkloadOptions

_CONFIG, _INDEX = "config.json", "model.safetensors.index.json"
_MAX_INDEX_BYTES = 128 << 20
#: Copies of the weights that would no longer fit the config.
_OTHER_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".h5", ".msgpack", ".onnx", ".index.json")


class PaddedCheckpoint(NamedTuple):
    #: By key of the config: the size before and after.
    widths: dict[str, tuple[int, int]]
    tensors: int
    added_bytes: int
    #: Files with weights in other forms, which are not copied.
    left_out: list[str]


def pad_checkpoint(
    source: Path,
    out: Path,
    options: WorkloadOptions,
    sizes: Mapping[str, int],
    multiple: int | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> PaddedCheckpoint:
    """Write `out` whole or not at all. Each tensor-parallel shard gets its zeros at its own end."""
    _check_folders(source, out)
    model, index = _model(source, options), _json(source / _INDEX) if (source / _INDEX).exists() else None
    sizes, shards = new_sizes(model, sizes, multiple), _shards(source, index)
    tensors = {name: tensor for shard in shards for name, tensor in shard.tensors.items()}
    widenings = plan_widenings(model, sizes, tensors)
    after = [widened(tensor, widenings.get(name)) for name, tensor in tensors.items()]
    total = sum(tensor.size for tensor in after)
    with _draft_of(out, total) as draft:
        for shard in shards:
            progress(shard.path.name)
            write_shard(shard, widenings, draft / shard.path.name)
        _write_json(draft / _CONFIG, _with_sizes(_json(source / _CONFIG), sizes))
        if index:
            metadata = {**index.get("metadata", {}), "total_size": total}
            if "total_parameters" in metadata:
                metadata["total_parameters"] = sum(prod(tensor.shape) for tensor in after)
            _write_json(draft / _INDEX, index | {"metadata": metadata})
        left_out = _copy_the_rest(source, draft)
    widths = {width.key: (width.size, sizes[width.key]) for width in model.mlp_widths() if width.key in sizes}
    return PaddedCheckpoint(widths, len(widenings), total - sum(t.size for t in tensors.values()), left_out)


def _check_folders(source: Path, out: Path) -> None:
    if not (source / _CONFIG).is_file():
        raise InputError(f"{source} is not a checkpoint's folder: it has no {_CONFIG}")
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError("a checkpoint is never padded in place: give --out a new folder outside it")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already: give --out a new folder")


def _model(source: Path, options: WorkloadOptions) -> Model:
    with (source / _CONFIG).open("rb") as stream:
        config = read_config(stream, source / _CONFIG, options.family)
    if (
        config.description is not None
        or config.keys.get("quantization_config")
        or config.keys.get("quantize")
    ):
        raise InputError(f"{source} is quantised, and {FLOAT_ONLY}")
    return Model(config, options)


def _json(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            return read_json(stream, _MAX_INDEX_BYTES, "a checkpoint's index")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _write_json(path: Path, document: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


def _shards(source: Path, index: Mapping[str, Any] | None) -> list[Shard]:
    present = {path.name: path for path in sorted(source.glob("*.safetensors"))}
    if index is None:
        if not present:
            raise InputError(f"{source} has no .safetensors file: save the weights in that form first")
        return list(map(read_shard, present.values()))
    places = index.get("weight_map")
    if not isinstance(places, dict) or not isinstance(index.get("metadata", {}), dict):
        raise InputError(f"{source / _INDEX} needs the objects weight_map and metadata")
    names = sorted(set(map(str, places.values())))
    if missing := [name for name in names if name not in present]:
        raise InputError(f"{_INDEX} lists {quoted(missing[0])}, which {source} does not hold")
    return [read_shard(present[name]) for name in names]


def _with_sizes(config: dict[str, Any], sizes: Mapping[str, int]) -> dict[str, Any]:
    for key, size in sizes.items():
        if key.startswith("vision."):
            config["vision_config"][key.removeprefix("vision.")] = size
            continue
        text = config.get("text_config") or config
        text[key] = size
        if key in config:
            config[key] = size
    return config


@contextmanager
def _draft_of(out: Path, size: int) -> Iterator[Path]:
    """A folder that becomes `out` if the block ends well."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(out.parent).free) < size:
        raise InputError(f"the checkpoint needs {size / 1e9:,.1f} GB, and {out.parent} has {free / 1e9:,.1f}")
    draft = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.part")
    draft.mkdir()
    try:
        yield draft
        draft.replace(out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_the_rest(source: Path, draft: Path) -> list[str]:
    """Tokenizers, settings and code. Links are followed, as those of a download cache must be."""
    left_out = []
    for parent, folders, names in os.walk(source, followlinks=True):
        # A link to a folder above would never end.
        above = [draft, *(place.resolve() for place in (Path(parent), *Path(parent).parents))]
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and not any(p.is_relative_to(Path(parent, name).resolve()) for p in above)
        ]
        for name in names:
            relative = Path(parent, name).relative_to(source)
            if (draft / relative).exists():
                continue
            if name.endswith(_OTHER_WEIGHTS):
                left_out.append(str(relative))
            else:
                (draft / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / relative, draft / relative)
    return sorted(left_out)
