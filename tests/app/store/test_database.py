import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.store import StoreError, open_store
from app.store.database import MIGRATIONS, REVISIONS
from app.store.tables import metadata


def test_the_migrations_build_todays_tables(database):
    with open_store(database) as store, store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_listed_revisions_are_the_migrations():
    scripts = ScriptDirectory(str(MIGRATIONS)).walk_revisions()
    assert tuple(script.revision for script in scripts) == REVISIONS[::-1]


def test_a_newer_database_is_refused_untouched(database, tmp_path):
    with open_store(database) as store, store.engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for _ in range(2):
        with pytest.raises(StoreError, match="'9999', from a newer release"), open_store(database):
            pass
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_processes_that_start_together_all_get_the_new_database(database):
    code = f"import alembic.command; from app.store.database import connect; input(); connect({database!r})"
    processes = [subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) for _ in "abc"]
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.close()
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_the_default_is_in_the_users_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    with open_store(None):
        assert [path.parent.name for path in tmp_path.rglob("registry.db")] == ["tilewright"]


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes\n" * 100)
    with pytest.raises(StoreError, match=r"notes\.txt: file is not a database"), open_store(str(notes)):
        pass
    assert notes.read_text() == "my notes\n" * 100


def test_other_databases_are_refused():
    with (
        pytest.raises(StoreError, match="SQLite or PostgreSQL, not mysql"),
        open_store("mysql://localhost/tilings"),
    ):
        pass


def test_a_failed_connection_does_not_show_the_password(postgres):
    url = postgres.replace("tester@", "tester:hunter2@") + "/missing"
    with pytest.raises(StoreError, match="missing") as refusal, open_store(url):
        pass
    assert "hunter2" not in str(refusal.value)
