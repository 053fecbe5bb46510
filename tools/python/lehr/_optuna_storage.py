"""Reads a study from an Optuna storage without modifying it."""

import contextlib
import sqlite3
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend

from lehr._program import InputError

_SQLITE_MAGIC = b"SQLite format 3\0"
#: The header has 2 at this offset if the database uses a write-ahead log.
_SQLITE_JOURNAL_MODE_OFFSET = 18


@dataclass
class SourceStudy:
    """The contents of an Optuna study."""

    name: str
    goals: list[str]
    metric_names: list[str] | None
    user_attrs: dict[str, Any]
    trials: list[optuna.trial.FrozenTrial]


def read_study(location: str, study_name: str) -> SourceStudy:
    """Reads from a database URL, an SQLite file or a journal file. Raises InputError.

    `study_name` may be empty if the storage has only one study.
    """
    if int(optuna.__version__.partition(".")[0]) < 5:
        raise InputError(f"Optuna is version {optuna.__version__}, expected 5 or later")
    try:
        with _open_storage(location) as storage:
            name = _select_study(optuna.get_all_study_names(storage), study_name)
            study = optuna.load_study(study_name=name, storage=storage)
            goals = [direction.name.lower() for direction in study.directions]
            trials = study.get_trials(deepcopy=False)
            return SourceStudy(name, goals, study.metric_names, study.user_attrs, trials)
    except InputError:
        raise
    except Exception as error:
        # Optuna wraps the database driver's error, which is the informative one.
        while error.__cause__:
            error = error.__cause__  # type: ignore[assignment]
        raise InputError(f"cannot read {location} as an Optuna storage: {error}") from None


def _select_study(names: list[str], study_name: str) -> str:
    if study_name in names or (not study_name and len(names) == 1):
        return study_name or names[0]
    if not names:
        raise InputError("the storage contains no Optuna study")
    problem = f"has no study {study_name!r}" if study_name else f"has {len(names)} studies"
    raise InputError(f"the storage {problem}; pass --study with one of:\n  " + "\n  ".join(names))


@contextlib.contextmanager
def _open_storage(location: str) -> Iterator[BaseStorage]:
    if "://" in location:
        url = sqlalchemy.make_url(location)
        if url.get_backend_name() != "sqlite":
            yield RDBStorage(location, skip_table_creation=True)
            return
        location = (url.database or "").removeprefix("file:" if "uri" in url.query else "")
    path = Path(location)
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected a database URL, SQLite file or journal")
    with path.open("rb") as file:
        header = file.read(100)
    if not header.startswith(_SQLITE_MAGIC):
        yield JournalStorage(JournalFileBackend(str(path)))
        return
    # Optuna may write to a database that it opens, and must upgrade one of an older version.
    with tempfile.TemporaryDirectory(prefix="lehr-") as directory:
        copy_path = Path(directory, "copy.db")
        _copy_database(path.resolve(), copy_path, header[_SQLITE_JOURNAL_MODE_OFFSET] == 2)
        storage = RDBStorage(
            f"sqlite:///{copy_path}", skip_compatibility_check=True, skip_table_creation=True
        )
        if storage.get_current_version() != storage.get_head_version():
            storage.upgrade()
        yield storage


def _copy_database(path: Path, copy_path: Path, uses_wal: bool) -> None:
    """Takes a consistent snapshot, also while another process writes to the database."""
    # A read-only connection would create the write-ahead log and leave it behind.
    option = "immutable=1" if uses_wal and not Path(f"{path}-wal").exists() else "mode=ro"
    with (
        contextlib.closing(sqlite3.connect(f"{path.as_uri()}?{option}", uri=True)) as source,
        contextlib.closing(sqlite3.connect(copy_path)) as copy,
    ):
        source.backup(copy)
