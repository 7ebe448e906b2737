"""The first format: entries, searches and jobs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "entries",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        *_columns(sa.Text(), "op chip dtype format_b origin source", nullable=False),
        *_columns(sa.Integer(), "m n k", nullable=False),
        *_columns(sa.Boolean(), "trans_a trans_b bias is_default", nullable=False),
        *_columns(sa.Double(), "time_us default_time_us", nullable=True),
        *_columns(sa.Text(), "cann cache verdict ran_as outcome search", nullable=True),
        *_columns(sa.Text(), "simulator_version chip_fingerprint", nullable=True),
        *_columns(sa.JSON(), "settings bank_key", nullable=True),
        sa.Column("subject", sa.Text, nullable=False, index=True),
        sa.Column("tiling", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Index("ix_entries_size", "chip", "op", "m", "n", "k"),
    )
    op.create_table(
        "searches",
        sa.Column("key", sa.Text, primary_key=True),
        *_columns(sa.JSON(), "task results", nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("status", sa.Text, nullable=False, index=True),
        sa.Column("idempotency_key", sa.Text, unique=True),
        *_columns(sa.Integer(), "done total", nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("error", sa.Text),
        # The two large columns come last, so that SQLite lists jobs without reading them.
        *_columns(sa.Text(), "name request_digest work", nullable=False),
        sa.Column("report", sa.Text),
    )


def _columns(kind: sa.types.TypeEngine[Any], names: str, *, nullable: bool) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]
