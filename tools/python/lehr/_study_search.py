"""Finds the stored studies that a call of tune() may resume."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lehr._input_log import Entry, InputLog, describe_entry
from lehr._program import InputError, StudyError
from lehr._study import Study
from lehr._worker_source import is_remote_launcher

_STUDY_QUERY = (
    "SELECT definition, EXISTS (SELECT 1 FROM runs WHERE state IN ('complete', 'pruned')) "
    "AS has_results FROM study"
)


class Candidate(NamedTuple):
    """A study directory. The runner decides whether a call is compatible, while it has the lock."""

    directory: Path
    #: Empty if the directory has no readable study.
    definition: dict[str, Any]
    has_results: bool
    #: The names of the fingerprint items and of the recorded inputs that differ in this call.
    changed_items: list[str]
    #: The current state of each changed input that the trials have read.
    changed_inputs: Sequence[Entry] = ()

    @property
    def is_from_tune(self) -> bool:
        return "lehr._worker" in self.definition.get("worker", ())

    @property
    def is_imported(self) -> bool:
        """Whether `lehr import` created the study. tune() keeps the mark in `annotation`."""
        has_mark = "imported" in self.definition.get("annotation", ())
        return has_mark or self.definition.get("fingerprint") == {"items": {}}

    @property
    def legacy_pickle_name(self) -> str | None:
        """The name of the pickled function, if tune() stored the study without a fingerprint."""
        if "fingerprint" in self.definition or not self.is_from_tune:
            return None
        return str(self.definition["worker"][4])


def read_candidate(
    directory: Path, function: object, items: dict[str, str], same_program: bool
) -> Candidate:
    """`items` are those of the fingerprint of `function`."""
    rows = []
    if (directory / "study.db").exists():
        with contextlib.suppress(InputError, StudyError):
            rows = Study(directory).query(_STUDY_QUERY)
    if not rows:
        return Candidate(directory, {}, False, [])
    (row,) = rows
    candidate = Candidate(directory, json.loads(row["definition"]), bool(row["has_results"]), [])
    if pickle_name := candidate.legacy_pickle_name:
        from lehr._legacy_study import find_legacy_changes

        changed_items = find_legacy_changes(function, items, directory / pickle_name)
    else:
        stored = candidate.definition.get("fingerprint", {}).get("items", {})
        changed_items = [name for name in items if stored.get(name, items[name]) != items[name]]
    # The workers of a launcher may see other files and variables than this process.
    is_local = not is_remote_launcher(candidate.definition.get("launcher"))
    inputs = []
    if is_local and (same_program or not changed_items or not candidate.has_results):
        inputs = InputLog(directory).find_changes(candidate.definition.get("env") or ())
    changed_items += map(describe_entry, inputs)
    return candidate._replace(changed_items=changed_items, changed_inputs=inputs)


def is_running(directory: Path) -> bool:
    return bool(Study(directory)._read_json("status")["state"] == "running")


def _list_numbered_directories(base_directory: Path) -> list[Path]:
    """Returns those of runs/NAME, runs/NAME-2, ... that exist, most recently written first."""
    pattern = re.compile(re.escape(base_directory.name) + r"(-[0-9]+)?")
    parent = base_directory.parent
    names = filter(pattern.fullmatch, os.listdir(parent) if parent.is_dir() else [])
    databases = filter(Path.exists, (parent / name / "study.db" for name in names))
    return [path.parent for path in sorted(databases, key=os.path.getmtime, reverse=True)]


def select_candidate(
    base_directory: Path,
    read: Callable[[Path], Candidate],
    rejected: Container[Path],
    same_program: bool,
) -> tuple[Candidate, Candidate | None]:
    """Returns the directory for a call without a name, and the latest study that has changed.

    In order of preference, it has a study with the same fingerprint, the latest study if
    `same_program`, a study without results, or no study.
    """
    changed = []
    occupied = set()
    for directory in _list_numbered_directories(base_directory):
        candidate = read(directory)
        if candidate.definition:
            occupied.add(directory)
        if directory in rejected or not candidate.is_from_tune or candidate.is_imported:
            continue
        if not candidate.changed_items:
            return candidate, None
        changed.append(candidate)
    for candidate in changed:
        if same_program or not candidate.has_results:
            return candidate, None
    directory, number = base_directory, 1
    while directory in occupied or directory in rejected:
        number += 1
        directory = base_directory.with_name(f"{base_directory.name}-{number}")
    return Candidate(directory, {}, False, []), next(iter(changed), None)
