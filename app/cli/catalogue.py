"""`ops`, `chips` and `--version`: what is installed. `--plugin` registers more."""

import json
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import AsJson
from tiling.registry.plugins import PLUGIN_VARIABLE, use_plugins


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tilewright {version('tilewright')}")
        raise typer.Exit


def common_options(
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--plugin",
            metavar="FILE",
            help=f"A Python file that registers your own op type. {PLUGIN_VARIABLE} can list such files too.",
        ),
    ] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if files:
        use_plugins(files)


def ops(
    names: Annotated[list[str] | None, typer.Argument(metavar="OP", help="Only these op types.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the op types and the fields of their tilings."""
    import textwrap
    from itertools import groupby

    from tiling.registry import describe_op, op_names

    infos = [describe_op(name) for name in names or op_names()]
    if as_json:
        print(json.dumps({"op_types": [info.model_dump() for info in infos]}, indent=2))
        return
    for info in infos:
        use = "tunable" if info.tunable else "read, check and rewrite only"
        print(f"{info.op}: class {info.class_name}, {len(info.fields)} fields, {use}")
        for c_type, fields in groupby(info.fields, key=lambda field: field.c_type):
            listed = ", ".join(field.name for field in fields)
            print(textwrap.fill(listed, 100, initial_indent=f"  {c_type:12}", subsequent_indent=" " * 14))


def chips(as_json: AsJson = False) -> None:
    """List the chips that the simulator models."""
    import dataclasses

    from rich.console import Console
    from rich.table import Column, Table

    from simulator.chips import list_chips

    if as_json:
        described = [{"soc": chip.soc, **dataclasses.asdict(chip)} for chip in list_chips()]
        print(json.dumps({"chips": described}, indent=2))
        return
    headings = "cube cores", "MHz", "L2 MiB", "memory GB/s", "fp16 TFLOP/s"
    table = Table("chip", *(Column(heading, justify="right") for heading in headings), box=None)
    for chip in list_chips():
        figures = chip.cube_cores, chip.clock_mhz, chip.l2_bytes >> 20, chip.memory_gb_per_s
        table.add_row(chip.name, *map(str, figures), f"{chip.peak_flops('fp16') / 1e12:.0f}")
    Console().print(table)
