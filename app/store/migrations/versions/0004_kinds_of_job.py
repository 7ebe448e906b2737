"""A job's kind, and its chips and models for the list of jobs."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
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
