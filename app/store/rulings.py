"""The cache of the gate's rulings, which spares an export from judging every key again."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from app.store.database import batches, insert_new
from app.store.tables import EVERY_KEY, entries, observations, rulings

_DECIDED = ("key_id", "policy", "evidence", "ruling")


@dataclass(frozen=True)
class RulingCache:
    """For one chip, op type and choice of options. `rules` changes with the code and the chip's numbers."""

    engine: sa.Engine
    chip: str
    op: str
    #: The options in force, and then only those of them that bear on records from other banks.
    policies: tuple[str, str]
    rules: str

    def read(self) -> tuple[dict[int, str], list[int]]:
        """The rulings that still hold, by key id, and the ids of the keys that have none."""
        known: Counter[int] = Counter()
        with self.engine.connect() as connection:
            for table in (entries, observations):
                query = sa.select(table.c.key_id, sa.func.count()).where(*self._own(table))
                for key, count in connection.execute(query.group_by(table.c.key_id)):
                    known[key] += count
            if probes := known.pop(EVERY_KEY, 0):
                known.update(dict.fromkeys(known, probes))
            kept = sa.select(rulings.c.key_id, rulings.c.evidence, rulings.c.ruling).where(
                *self._own(rulings), rulings.c.policy.in_(self.policies), rulings.c.rules == self.rules
            )
            holding = {key: text for key, count, text in connection.execute(kept) if count == known[key]}
        return holding, [key for key in known if key not in holding]

    def write(self, decided: Mapping[int, tuple[str, int, str]]) -> None:
        """By key id: the policy, how many entries and observations were judged, and the ruling."""
        own = {"chip": self.chip, "op": self.op, "rules": self.rules}
        # A database that is read-only or busy can still be exported.
        with suppress(sa.exc.OperationalError, sa.exc.ProgrammingError), self.engine.begin() as connection:
            for keys in batches(decided):
                older = rulings.c.policy.in_(self.policies), rulings.c.key_id.in_(keys)
                connection.execute(rulings.delete().where(*self._own(rulings), *older))
                rows = [own | dict(zip(_DECIDED, (key, *decided[key]), strict=True)) for key in keys]
                insert_new(connection, rulings, rows)

    def _own(self, table: sa.Table) -> list[sa.ColumnElement[bool]]:
        return [table.c.chip == self.chip, table.c.op == self.op]
