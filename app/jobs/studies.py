"""Keeping each search's Optuna study in a database that Optuna Dashboard can open."""

from collections.abc import Iterator, Sequence
from functools import partial

import optuna
import sqlalchemy as sa

from app.jobs.dispatch import succeeded
from app.store import Store
from app.store.database import StoreError, database_url, engine_for, store_error
from tiling.search import Task, run_task
from tiling.search.results import TuneResult
from tiling.search.strategy import Search

#: Enough of a task's key to tell apart searches of one problem under other settings.
_KEY_DIGITS = 8


def run_keeping_studies(
    tasks: Sequence[Task], store: Store, location: str
) -> Iterator[tuple[Task, list[TuneResult]]]:
    """Each task with its results. All are searched here and afresh, since the registry holds no trials."""
    engine = engine_for(database_url(location, "--study"))
    try:
        tables = sa.inspect(engine).get_table_names()
        if tables and "studies" not in tables:
            raise StoreError("it holds other data than Optuna's, and is untouched: give --study a new one")
        storage = optuna.storages.RDBStorage(engine.url.render_as_string(hide_password=False))
    except (sa.exc.SQLAlchemyError, StoreError, RuntimeError) as error:
        raise store_error(engine, error) from None
    finally:
        engine.dispose()
    try:
        for task in tasks:
            yield task, succeeded(task, run_task(task, partial(_keep, storage)), store).results
    except (sa.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise store_error(engine, error) from None
    finally:
        storage.engine.dispose()


def _keep(storage: optuna.storages.BaseStorage, task: Task, search: Search) -> None:
    """A study of this name is the same search's, so only the trials that it lacks are added."""
    case = search.scorer.cases[0]
    name = f"{task.op} {case.problem} on {case.target.chip.name} ({task.key[:_KEY_DIGITS]})"
    study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
    study.set_user_attr("objective", "simulated time in microseconds")
    study.set_user_attr("default_us", search.scorer.default_cost)
    study.set_user_attr("settings", task.settings.model_dump(mode="json"))
    study.add_trials(search.study.described_trials()[len(study.get_trials(deepcopy=False)) :])
