"""Connecting to the database, and bringing it to this release's format."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from simulator.errors import TilewrightError

#: Every migration, oldest first. Knowing them here spares an up-to-date database the import of Alembic.
REVISIONS = ("0001", "0002")
MIGRATIONS = Path(__file__).with_name("migrations")

T = TypeVar("T")

BATCH = 1000
_MIGRATION_LOCK = 0x74696C65
_BUSY_SECONDS = 60
_ALWAYS_THERE = {"alembic_version", "entries", "searches"}


class StoreError(TilewrightError):
    """The registry's database cannot be used."""


class NoRegistryError(StoreError):
    """The database does not exist, and the command has no reason to make one."""


def connect(location: str | None, *, create: bool = True) -> sa.Engine:
    """An engine on a database of this release's format, which is created or upgraded as needed."""
    url = database_url(location)
    if not create and url.drivername == "sqlite" and not Path(url.database or "").is_file():
        raise NoRegistryError(
            f"the registry has no entries, since {url.database} does not exist: "
            "run `tune` or `bank import`, or check --db"
        )
    engine = engine_for(url)
    try:
        with engine.connect() as connection:
            if _revision(connection) != REVISIONS[-1]:
                _migrate(connection)
    except (sa.exc.SQLAlchemyError, StoreError) as error:
        engine.dispose()
        raise store_error(engine, error) from None
    return engine


def store_error(engine: sa.Engine, error: Exception) -> StoreError:
    cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
    return StoreError(f"database {describe(engine)}: {cause}")


def describe(engine: sa.Engine) -> str:
    """Where the database is, with no password."""
    if engine.name == "sqlite":
        return str(engine.url.database)
    return engine.url.set(drivername=engine.name, query={}).render_as_string(hide_password=True)


def insert_new(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> int:
    """Insert the rows that break no unique constraint, and count them."""
    if not rows:
        return 0
    if connection.dialect.name == "sqlite":
        statement: Any = sqlite.insert(table)
    else:
        from sqlalchemy.dialects import postgresql

        statement = postgresql.insert(table)
    statement = statement.on_conflict_do_nothing()
    return connection.execute(statement, rows, execution_options={"preserve_rowcount": True}).rowcount


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, BATCH)):
        yield batch


def database_url(location: str | None, option: str = "--db") -> sa.URL:
    location = location or str(platformdirs.user_data_path("tilewright") / "registry.db")
    if "://" not in location:
        return sa.URL.create("sqlite", database=str(Path(location).expanduser()))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise StoreError(f"{option} is not a URL; write it as postgresql://USER@HOST:PORT/DATABASE") from None
    backend = url.drivername.partition("+")[0]
    if backend in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise StoreError(f"{option} takes SQLite or PostgreSQL, not {backend}")
    return url.set(drivername="sqlite")


def engine_for(url: sa.URL) -> sa.Engine:
    if url.drivername != "sqlite":
        try:
            return sa.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10})
        except ImportError:
            raise StoreError('PostgreSQL needs an extra: pip install ".[postgres]" in the clone') from None
    if url.database in (None, "", ":memory:"):
        return sa.create_engine(url, poolclass=sa.StaticPool, connect_args={"check_same_thread": False})
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1)
    # With a write-ahead log, this loses nothing when a process is killed.
    sa.event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA synchronous=NORMAL"))
    return engine


def _revision(connection: sa.Connection) -> str | None:
    tables = set(sa.inspect(connection).get_table_names())
    if connection.dialect.name == "sqlite" and tables and not tables >= _ALWAYS_THERE:
        raise StoreError(
            f"it belongs to another program (its tables are {', '.join(sorted(tables)[:5]):.200}). "
            "It is untouched: name a new file or a Tilewright registry with --db"
        )
    if "alembic_version" not in tables:
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise StoreError(
            f"its format is {revision!r}, from a newer release (this one reads up to {REVISIONS[-1]!r}). "
            "It is untouched: upgrade Tilewright, or name another database with --db"
        )
    return revision


def _migrate(connection: sa.Connection) -> None:
    """All or nothing, and one process at a time."""
    from alembic import command
    from alembic.config import Config

    on_sqlite = connection.dialect.name == "sqlite"
    lock = "BEGIN IMMEDIATE" if on_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
    connection.exec_driver_sql(lock)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    connection.commit()
    if on_sqlite:
        # Readers then never wait for a writer. The mode stays with the file.
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
