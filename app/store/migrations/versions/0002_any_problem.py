"""The second format: any op type's problem, what the export gate reads and decides, and kinds of job."""

import json

import sqlalchemy as sa
from alembic import op

from app.store.entries import key_columns
from tiling.problem import PLAIN_MEMBERS, Problem

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _widen_entries()
    _add_tables()
    _label_jobs()


def _widen_entries() -> None:
    op.add_column("entries", sa.Column("further", sa.JSON))
    op.add_column("entries", sa.Column("checked", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("entries", sa.Column("key_id", sa.BigInteger))
    op.add_column("entries", sa.Column("dtypes", sa.Text))
    for name in ("least_m", "least_n", "least_k"):
        op.add_column("entries", sa.Column(name, sa.Integer))
    _fill_keys()
    op.create_index("ix_entries_key", "entries", ["chip", "op", "key_id"])


def _add_tables() -> None:
    op.create_table(
        "observations",
        sa.Column("id", sa.Integer, primary_key=True),
        *_key(),
        sa.Column("observation", sa.JSON, nullable=False),
        sa.Index("ix_observations_key", "chip", "op", "key_id"),
    )
    op.create_table(
        "rulings",
        *_key(),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("rules", sa.Text, nullable=False),
        sa.Column("evidence", sa.Integer, nullable=False),
        sa.Column("ruling", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("chip", "op", "policy", "key_id"),
    )
    op.create_table(
        "layer_names",
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
    )


def _key() -> list[sa.schema.SchemaItem]:
    names = [sa.Column(name, sa.Text, nullable=False) for name in ("chip", "op")]
    return [*names, sa.Column("key_id", sa.BigInteger, nullable=False)]


def _fill_keys() -> None:
    """The new columns only index an entry. What it says, and its digest, stay as they are."""
    connection = op.get_bind()
    entries = sa.Table("entries", sa.MetaData(), autoload_with=connection)
    wanted = entries.c["id", "op", "bank_key", *PLAIN_MEMBERS]
    keys = [
        {
            "entry": entry,
            **key_columns(name, Problem(**dict(zip(PLAIN_MEMBERS, plain, strict=True))), bank_key),
        }
        for entry, name, bank_key, *plain in connection.execute(sa.select(*wanted))
    ]
    if keys:
        connection.execute(entries.update().where(entries.c.id == sa.bindparam("entry")), keys)


def _label_jobs() -> None:
    op.add_column("jobs", sa.Column("kind", sa.Text, nullable=False, server_default="tune"))
    op.add_column("jobs", sa.Column("chip", sa.Text))
    op.add_column("jobs", sa.Column("model", sa.Text))
    connection = op.get_bind()
    jobs = sa.table("jobs", *map(sa.column, ("id", "work", "chip", "model")))
    for job in connection.scalars(sa.select(jobs.c.id)).all():
        work = connection.scalar(sa.select(jobs.c.work).where(jobs.c.id == job))
        connection.execute(jobs.update().where(jobs.c.id == job).values(_labels(str(work))))


def _labels(work: str) -> dict[str, str | None]:
    """A job whose work cannot be read is still listed."""
    try:
        shapes = json.loads(work)["shapes"]
        chips = dict.fromkeys(shape["target"]["chip"] for shape in shapes)
        models = dict.fromkeys(shape.get("group", "") for shape in shapes if shape.get("tokens"))
    except (ValueError, KeyError, TypeError):
        return {"chip": None, "model": None}
    return {"chip": ", ".join(chips) or None, "model": "; ".join(models) or None}
