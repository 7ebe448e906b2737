"""The option that names the registry's database."""

from typing import Annotated

import typer

Database = Annotated[
    str | None,
    typer.Option(
        "--db",
        envvar="TILEWRIGHT_DB",
        metavar="URL",
        help="The registry: a SQLite file, or a sqlite:/// or postgresql:// URL.",
        show_default="a file in your data folder",
    ),
]
