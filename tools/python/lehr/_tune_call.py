"""Runs one call of tune(): selects the study directory, and relays the runner's events."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lehr import _input_recorder
from lehr._choices import make_decoder
from lehr._fingerprint import compute_fingerprint, get_module_name
from lehr._input_log import InputLog, describe_entry
from lehr._local_modules import list_local_files
from lehr._program import IncompatibleStudyError, InputError
from lehr._progress import make_progress_log
from lehr._runner import StudyRunner
from lehr._runner_process import RunnerProcess
from lehr._space import Parameter
from lehr._study import Callback, Study
from lehr._study_search import Candidate, is_running, read_candidate, select_candidate

_MAX_LISTED_CHANGES = 5
#: A fingerprint item whose checksum changes whenever a recorded input does, for the runner.
_INPUTS_ITEM = "an input that the trials read"
_INCOMPATIBLE_STUDY_HINT = (
    "Revert the change, or pass a different `name`, optionally with `warm_start={!r}`.\n"
    "If a change of the code or the data does not affect the results, pass `same_program=True`."
)

#: Maps an item's name and its checksum after a call of tune() to its checksum before that call.
#: What the objective or a callback writes, such as a counter, is thus no change for the next call.
_initial_checksums: dict[tuple[str, str], str] = {}


class TuneCall:
    """See tune() for the arguments. `config` is the study file without its program.

    `runner` has the options of the call, and is used if its directory is selected.
    """

    def __init__(
        self,
        function: Callable[[Any], object],
        space: Mapping[str, Parameter] | None,
        config: dict[str, Any],
        runner: RunnerProcess,
        *,
        callbacks: Sequence[Callback],
        save_data: bool,
        quiet: bool,
        show_progress_bar: bool | None,
    ) -> None:
        self._function, self._space, self._callbacks = function, space, callbacks
        self._runner, self._save_data = runner, save_data
        self._same_program = runner.options.same_program
        self._in_process = runner.options.in_process
        self._quiet, self._show_progress_bar = quiet, show_progress_bar
        self._is_started = False
        fingerprint = compute_fingerprint(function, space)
        self._items = {
            name: _initial_checksums.get((name, checksum), checksum)
            for name, checksum in fingerprint.items.items()
        }
        watch = config.get("watch") or []
        self._config = config | {
            "fingerprint": {"items": self._items, "files": fingerprint.files},
            "watch": [
                *([watch] if isinstance(watch, str | os.PathLike) else watch),
                *list_local_files(get_module_name(function), fingerprint.imported_names),
            ],
        }

    def _read_candidate(self, directory: Path) -> Candidate:
        return read_candidate(directory, self._function, self._items, self._same_program)

    def run_in_directory(self, directory: Path, name: str) -> Study:
        """Resumes or creates the study in `directory`. Raises InputError if it is incompatible."""
        candidate = self._read_candidate(directory)
        hint = _INCOMPATIBLE_STUDY_HINT.format(str(directory.absolute()))
        # The runner cannot compare a study that has no fingerprint.
        is_changed = candidate.changed_items and candidate.has_results and not self._same_program
        if is_changed and candidate.legacy_pickle_name:
            changes = _format_changes(candidate.changed_items)
            raise InputError(f"{changes} since the study in {directory} ran\n{hint}")
        try:
            return self._run_study(candidate, name, "")
        except IncompatibleStudyError as error:
            if self._is_started:
                raise
            changes = _format_changes(list(map(describe_entry, candidate.changed_inputs)))
            message = str(error).replace(f"{_INPUTS_ITEM} has changed", changes)
            raise InputError(f"{message}\n{hint}") from None

    def run_in_any_directory(self, base_directory: Path) -> Study:
        """Resumes a compatible study in `base_directory` or a numbered sibling, or creates one."""
        rejected: set[Path] = set()
        reason = ""
        while True:
            candidate, changed = select_candidate(
                base_directory, self._read_candidate, rejected, self._same_program
            )
            directory = candidate.directory
            if changed and not reason:
                changes = _format_changes(changed.changed_items)
                reason = f"{changes} since the study in {changed.directory} ran\n"
            notice = ""
            if not candidate.definition and directory != base_directory:
                notice = f"{reason}starting a new study in {directory}\n"
            elif directory != base_directory and not self._quiet:
                notice = f"resuming the study in {directory}\n"
            try:
                return self._run_study(candidate, directory.name, notice)
            except IncompatibleStudyError as error:
                if self._is_started or self._same_program:
                    raise
                reason = reason or f"{error}\n"
            except InputError:
                # A concurrent call with another objective may have the directory's lock.
                if self._is_started or not (
                    self._read_candidate(directory).changed_items and is_running(directory)
                ):
                    raise
            rejected.add(directory)

    def _make_config(self, candidate: Candidate, name: str) -> dict[str, Any]:
        config: dict[str, Any] = self._config | {"name": name}
        if candidate.is_imported:
            config = _inherit_settings(config, candidate.definition)
        checksum = candidate.definition.get("fingerprint", {}).get("items", {}).get(_INPUTS_ITEM)
        if candidate.changed_inputs or not checksum:
            checksum = _hash_value([checksum, candidate.changed_inputs])
        items = self._items | {_INPUTS_ITEM: checksum}
        config["fingerprint"] = config["fingerprint"] | {"items": items}
        pickle_name = f"function-{_hash_value(sorted(self._items.items()))[:12]}.pickle"
        if not candidate.changed_items and candidate.is_from_tune:
            pickle_name = candidate.definition["worker"][4]
        # -P prevents modules in the working directory from shadowing those that the worker imports.
        config["worker"] = [sys.executable, "-P", "-m", "lehr._worker", pickle_name, "value"]
        return config

    def _run_study(self, candidate: Candidate, name: str, notice: str) -> Study:
        """Prints `notice` and the runner's output only if the runner accepts the study."""
        config = self._make_config(candidate, name)
        study = Study(candidate.directory, self._space)
        options = self._runner.options._replace(directory=study.folder)
        if options != self._runner.options or not self._runner.is_waiting():
            self._runner.close()
            self._runner = RunnerProcess(options)
        runner = StudyRunner(
            self._function,
            config,
            self._runner,
            decode_params=make_decoder(self._space),
            save_data=self._save_data,
        )
        progress = make_progress_log(
            is_quiet=self._quiet,
            show_bar=self._show_progress_bar,
            is_in_process=self._in_process,
            is_maximized=_list_goals(config)[:1] == ["maximize"],
        )
        pending_events: list[Mapping[str, Any]] = []

        def accept_study() -> None:
            sys.stderr.write(notice)
            InputLog(study.folder).append_entries(candidate.changed_inputs)

        def flush_events() -> None:
            for event in pending_events:
                progress.handle_event(event)
            pending_events.clear()

        def handle_event(event: Mapping[str, Any]) -> None:
            pending_events.append(event)
            if event["event"] == "started":
                self._is_started = True
                accept_study()
            if self._is_started:
                flush_events()
            is_trial = event["event"] == "run" and event["repeat"] == 0
            if self._callbacks and is_trial and event["state"] != "interrupted":
                progress.hide_bar()
                trial = study._read_trial(event["number"])
                for callback in self._callbacks:
                    callback(study, trial)
                progress.draw_bar()

        study._request_stop = runner.request_stop
        _input_recorder.start_time_ns = time.time_ns()
        try:
            runner.run(handle_event)
            if not self._is_started:
                accept_study()
            flush_events()
        finally:
            study._request_stop = None
            progress.close()
            if self._is_started and (self._in_process or self._callbacks):
                self._record_mutations()
        return study

    def _record_mutations(self) -> None:
        for name, checksum in compute_fingerprint(self._function, self._space).items.items():
            if self._items.get(name, checksum) != checksum:
                _initial_checksums[name, checksum] = self._items[name]


def _hash_value(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _format_changes(names: list[str]) -> str:
    listed = ", ".join(names[:_MAX_LISTED_CHANGES])
    if len(names) > _MAX_LISTED_CHANGES:
        listed += f" and {len(names) - _MAX_LISTED_CHANGES} more"
    return f"{listed} {'has' if len(names) == 1 else 'have'} changed"


def _list_goals(config: Mapping[str, Any]) -> list[object]:
    objectives = config["objective"]
    objectives = objectives if isinstance(objectives, list) else [objectives]
    return [item.get("goal") if isinstance(item, Mapping) else None for item in objectives]


def _inherit_settings(config: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """Adds the settings of an imported study that the call does not contradict."""
    inherited = {key: stored[key] for key in ("limits", "queue") if key in stored} | config
    objective = config["objective"]
    has_metric = isinstance(objective, Mapping) and objective.get("metric")
    if not has_metric and _list_goals(config) in ([None], _list_goals(stored)):
        inherited["objective"] = stored["objective"]
    inherited["annotation"] = config.get("annotation", {}) | {"imported": True}
    return inherited
