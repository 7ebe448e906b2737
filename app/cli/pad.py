"""`tilewright pad`: write a checkpoint again with wider MLPs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import FamilyFile
from tiling.wording import plural
from tiling.workloads import WorkloadOptions
from tiling.workloads.cells import printable
from tiling.workloads.models.families import read_family_file


def pad(
    checkpoint: Annotated[Path, typer.Argument(help="A folder with config.json and .safetensors files.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new folder.", show_default=False)],
    tp: Annotated[
        int, typer.Option(min=1, metavar="N", help="The tensor-parallel degree it will run at.")
    ] = 1,
    ep: Annotated[int, typer.Option(min=1, metavar="N", help="Above 1, routed experts are not cut.")] = 1,
    width: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=SIZE", help="A new width, such as intermediate_size=11264. Repeatable."),
    ] = None,
    multiple_of: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Round each rank's share of every other width up to this."),
    ] = None,
    family: FamilyFile = None,
) -> None:
    """Pad a checkpoint's MLPs with zeros, into a new folder. Its outputs stay the same.

    Gate, up and down change together. The vocabulary is left alone, since a new row could be sampled.
    """
    from tiling.checkpoint import pad_checkpoint

    if not (width or multiple_of):
        raise typer.BadParameter("say how far to pad, with --width KEY=SIZE or --multiple-of N")
    options = WorkloadOptions(tp=tp, ep=ep, family=read_family_file(family) if family else "")
    done = pad_checkpoint(checkpoint, out, options, dict(map(_width, width or ())), multiple_of, _progress)
    for key, (before, after) in done.widths.items():
        print(f"{key}: {before} to {after}")
    print(f"Wrote {out}: {plural(done.tensors, 'tensor')} padded, {done.added_bytes / 1e6:,.1f} MB more.")
    print("Only the order of summation changes. LoRA adapters of the MLPs need the same padding.")
    if done.left_out:
        print(f"Not copied, as they may hold the old weights: {printable(', '.join(done.left_out))}")


def _width(text: str) -> tuple[str, int]:
    key, _, size = (part.strip() for part in text.partition("="))
    if not size.isdecimal() or len(size) > 18:
        raise typer.BadParameter(
            "write it as KEY=SIZE, such as intermediate_size=11264", param_hint="--width"
        )
    return key.replace("vision_config.", "vision.").removeprefix("text_config."), int(size)


def _progress(name: str) -> None:
    print(f"Writing {printable(name)}", file=sys.stderr)
