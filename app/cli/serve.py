"""`tilewright serve`: the API and the web pages."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import option_groups
from app.cli.tune import RunOptions

#: A search that runs this long in the service is stopped, and fails alone.
_SEARCH_SECONDS = 600


@dataclass(frozen=True, repr=False)
class AccessOptions:
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = (
        "127.0.0.1"
    )
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000
    token: Annotated[
        str | None,
        typer.Option(
            envvar="TILEWRIGHT_TOKEN", help="Gives full access. Prefer the variable: `ps` shows options."
        ),
    ] = None
    read_token: Annotated[
        str | None, typer.Option(envvar="TILEWRIGHT_READ_TOKEN", help="Gives access that changes nothing.")
    ] = None
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            envvar="TILEWRIGHT_ALLOW_HOST",
            help="A DNS name that users reach it by. Repeatable.",
        ),
    ] = None


@option_groups
def serve(
    given: AccessOptions,
    run: RunOptions,
    chip_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--chip", metavar="FILE", help="A calibrated chip file, in place of the shipped. Repeatable."
        ),
    ] = None,
    nice: Annotated[
        int,
        typer.Option(min=0, max=19, help="Lower the searches' CPU priority by this much, as `nice` does."),
    ] = 0,
) -> None:
    """Run the registry, the REST API, tuning jobs and the web pages."""
    from app.api import server
    from app.api.access import Access
    from app.api.service import Service
    from app.jobs.cluster import DaskWorkers
    from app.jobs.workers import ProcessWorkers, usable_cores
    from app.store import open_store
    from app.store.jobs import sole_service
    from simulator import load_chip

    access = Access(given.host, given.token, given.read_token, tuple(given.allow_host or ()))
    chips = [load_chip(file) for file in chip_files or ()]
    with (
        open_store(run.db, chips) as store,
        sole_service(store.engine),
        server.listen(given.host, given.port) as listener,
    ):
        local = ProcessWorkers(run.workers or usable_cores(), time_limit_s=_SEARCH_SECONDS, niceness=nice)
        with suppress(KeyboardInterrupt):
            server.run(
                Service(store, DaskWorkers(run.scheduler) if run.scheduler else local, access), listener
            )
