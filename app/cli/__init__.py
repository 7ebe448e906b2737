"""The `tilewright` command. Command modules import their heavy dependencies only when they run."""

import gc
import io
import sys

import typer

from app.cli.accuracy import calibrate, validate
from app.cli.advise import advise
from app.cli.bank import bank
from app.cli.bank_exchange import export, import_
from app.cli.catalogue import chips, common_options, ops
from app.cli.compare import compare
from app.cli.help_text import hide_python_types
from app.cli.measure import measure
from app.cli.optimize import optimize
from app.cli.pad import pad
from app.cli.serve import serve
from app.cli.shapes import shapes
from app.cli.simulate import simulate
from app.cli.tune import tune
from simulator.errors import TilewrightError

hide_python_types()
cli = typer.Typer(
    help="Tune matmul tilings for Ascend NPUs on a simulator, with no NPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.callback()(common_options)
cli.command()(optimize)
cli.command()(compare)
cli.command()(tune)
cli.command()(simulate)
cli.command()(shapes)
cli.command()(advise)
cli.command()(pad)
bank.command("import")(import_)
bank.command()(export)
cli.add_typer(bank, name="bank")
cli.add_typer(measure, name="measure")
cli.command()(validate)
cli.command()(calibrate)
cli.command()(ops)
cli.command()(chips)
cli.command()(serve)


def main() -> None:
    # Users' names must print in any locale, and JSON is UTF-8.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # Loading Numba makes many lasting objects, and collecting among them, now and at exit, is slow.
    gc.set_threshold(50_000)
    try:
        cli()
    except (TilewrightError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()
