"""The options that name the registry's database, and say what may leave it."""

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

Experimental = Annotated[
    bool,
    typer.Option(
        "--experimental",
        help="Also deliver gains that no device has confirmed. Never one that a device or rule bars.",
    ),
]
