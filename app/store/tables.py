"""The registry's tables as they are today. A change here needs a migration."""

from datetime import UTC, datetime

import sqlalchemy as sa


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite has no time zones, so both databases hold UTC without one."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData()

#: Rows are only ever added. `digest` makes adding the same fact twice harmless.
entries = sa.Table(
    "entries",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("subject", sa.Text, nullable=False, index=True),
    sa.Column("op", sa.Text, nullable=False),
    sa.Column("chip", sa.Text, nullable=False),
    sa.Column("m", sa.Integer, nullable=False),
    sa.Column("n", sa.Integer, nullable=False),
    sa.Column("k", sa.Integer, nullable=False),
    sa.Column("dtype", sa.Text, nullable=False),
    sa.Column("trans_a", sa.Boolean, nullable=False),
    sa.Column("trans_b", sa.Boolean, nullable=False),
    sa.Column("format_b", sa.Text, nullable=False),
    sa.Column("bias", sa.Boolean, nullable=False),
    # The problem's other members, where any is not at its default.
    sa.Column("further", sa.JSON(none_as_null=True)),
    sa.Column("tiling", sa.JSON, nullable=False),
    sa.Column("time_us", sa.Double),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("cann", sa.Text),
    sa.Column("cache", sa.Text),
    sa.Column("is_default", sa.Boolean, nullable=False),
    sa.Column("verdict", sa.Text),
    sa.Column("default_time_us", sa.Double),
    sa.Column("ran_as", sa.Text),
    sa.Column("outcome", sa.Text),
    sa.Column("simulator_version", sa.Text),
    sa.Column("chip_fingerprint", sa.Text),
    sa.Column("settings", sa.JSON(none_as_null=True)),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("bank_key", sa.JSON(none_as_null=True)),
    sa.Column("search", sa.Text),
    sa.Column("checked", sa.Boolean, nullable=False, server_default=sa.false()),
    # Equal for entries under one bank key. Other keys can have the same, as it is a hash.
    sa.Column("key_id", sa.BigInteger),
    # For an imported record: the types and the smallest sizes that its key covers.
    sa.Column("dtypes", sa.Text),
    sa.Column("least_m", sa.Integer),
    sa.Column("least_n", sa.Integer),
    sa.Column("least_k", sa.Integer),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Index("ix_entries_size", "chip", "op", "m", "n", "k"),
    sa.Index("ix_entries_key", "chip", "op", "key_id"),
)

#: The `key_id` of a kit's probe, which bears on every key of its chip and op type.
EVERY_KEY = -1

#: What profiles and models showed of calls. Rows are only ever added.
observations = sa.Table(
    "observations",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("chip", sa.Text, nullable=False),
    sa.Column("op", sa.Text, nullable=False),
    sa.Column("key_id", sa.BigInteger, nullable=False),
    sa.Column("observation", sa.JSON, nullable=False),
    sa.Index("ix_observations_key", "chip", "op", "key_id"),
)

#: What workloads have called each problem, as in "llama down_proj".
layer_names = sa.Table(
    "layer_names",
    metadata,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
)

#: A cache of what the gate decided. A row holds until the rules change or its key has more evidence.
rulings = sa.Table(
    "rulings",
    metadata,
    sa.Column("chip", sa.Text, primary_key=True),
    sa.Column("op", sa.Text, primary_key=True),
    sa.Column("policy", sa.Text, primary_key=True),
    sa.Column("key_id", sa.BigInteger, primary_key=True),
    sa.Column("rules", sa.Text, nullable=False),
    sa.Column("evidence", sa.Integer, nullable=False),
    sa.Column("ruling", sa.Text, nullable=False),
)

#: Finished tasks of `tune` and of jobs. A task whose key is here is never run again.
searches = sa.Table(
    "searches",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("task", sa.JSON, nullable=False),
    sa.Column("results", sa.JSON, nullable=False),
    sa.Column("created_at", UtcTime, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("error", sa.Text),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("request_digest", sa.Text, nullable=False),
    sa.Column("work", sa.Text, nullable=False),
    sa.Column("report", sa.Text),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("finished_at", UtcTime),
    sa.Column("kind", sa.Text, nullable=False, server_default="tune"),
    sa.Column("chip", sa.Text),
    sa.Column("model", sa.Text),
)
