"""Read-only access to a study directory."""

import fcntl
import functools
import json
import subprocess
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from lehr._choices import encode_value, make_decoder
from lehr._plot import Plot, PlotName
from lehr._program import EXECUTABLE, DirectoryPath, StudyError, make_exception
from lehr._records import FrozenTrial, Record, StudyDirection, TrialDetails
from lehr._space import Parameter

if TYPE_CHECKING:
    import optuna
    import pandas

#: Contains the user attributes of a study, including imported ones.
USER_ATTRS_FILE_NAME = "optuna-user-attrs.json"


class Study:
    """The study in the directory `folder`, running or not. Each call reads its current state.

    If `space` is given, results contain its choice objects instead of reconstructed ones.
    """

    def __init__(self, folder: DirectoryPath, space: Mapping[str, Parameter] | None = None) -> None:
        self.folder = Path(folder).absolute()
        self._space = space
        #: Set by tune() while it runs.
        self._request_stop: Callable[[], None] | None = None

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _run_command(self, subcommand: str, *arguments: str) -> str:
        command = [str(EXECUTABLE), subcommand, str(self.folder), *arguments]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if result.returncode:
            raise make_exception(result.returncode, result.stderr)
        return result.stdout

    def _read_json(self, subcommand: str, *arguments: str) -> Any:
        return json.loads(self._run_command(subcommand, "--format=json", *arguments))

    @functools.cached_property
    def _definition(self) -> Any:
        return json.loads(self.query("SELECT definition FROM study")[0]["definition"])

    @property
    def _objectives(self) -> list[dict[str, str]]:
        objective = self._definition["objective"]
        return objective if isinstance(objective, list) else [objective]

    def _decode_records(self, records: list[Any]) -> list[Record]:
        """Replaces the JSON values of choices by their Python values."""
        stored_space = self._definition.get("annotation", {}).get("space")
        decode_params = make_decoder(self._space or stored_space, is_stored=not self._space)
        for record in records:
            decode_dynamic_params = make_decoder(record["distributions"], is_stored=True)
            record["params"] = decode_dynamic_params(decode_params(record["params"]))
        return records

    def _read_records(self, *options: str) -> list[Record]:
        return self._decode_records(self._read_json("trials", *options))

    def _freeze_records(self, records: list[Record]) -> list[FrozenTrial]:
        names = [objective["metric"] for objective in self._objectives]
        details = TrialDetails(Study(self.folder).query, [record["number"] for record in records])
        return [FrozenTrial(record, names, details) for record in records]

    def _read_trial(self, number: int) -> FrozenTrial:
        return self._freeze_records(self._read_records(f"--where=trial.number = {number}"))[0]

    @property
    def study_name(self) -> str:
        return str(self._definition["name"])

    @property
    def directions(self) -> list[StudyDirection]:
        return [StudyDirection[objective["goal"].upper()] for objective in self._objectives]

    @property
    def direction(self) -> StudyDirection:
        """Raises StudyError if the study has several objectives."""
        if len(self._objectives) > 1:
            raise StudyError(f"the study has {len(self._objectives)} objectives; use directions")
        return self.directions[0]

    @property
    def user_attrs(self) -> dict[str, Any]:
        path = self.folder / USER_ATTRS_FILE_NAME
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def set_user_attr(self, key: str, value: Any) -> None:
        """Stores `value` with the study as JSON. Parallel trials may call it."""
        path = self.folder / USER_ATTRS_FILE_NAME
        with path.with_suffix(".lock").open("w") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            temporary_path = path.with_suffix(".tmp")
            temporary_path.write_text(json.dumps(self.user_attrs | {key: encode_value(value)}))
            temporary_path.replace(path)

    def best(self) -> Record:
        """Returns the selected trial of a finished study, otherwise the best trial so far.

        Raises StudyError if no trial has completed.
        """
        return self._decode_records([self._read_json("best")])[0]

    @property
    def best_trial(self) -> FrozenTrial:
        """The trial of best(). Raises StudyError if the study has several objectives."""
        if len(self._objectives) > 1:
            raise StudyError(
                f"a study with {len(self._objectives)} objectives has no single best trial; "
                "use best_trials"
            )
        return self._freeze_records([self.best()])[0]

    @property
    def best_params(self) -> dict[str, Any]:
        """The parameters of `best_trial`."""
        return self.best_trial.params

    @property
    def best_value(self) -> float:
        """The objective value of `best_trial`."""
        return float(self.best_trial["value"])

    @property
    def best_trials(self) -> list[FrozenTrial]:
        """The Pareto front. With one objective, these are the trials with the best value."""
        return self._freeze_records(self._read_records("--front"))

    @property
    def trials(self) -> "TrialList":
        """A sequence of all trials. Calling it returns records: see TrialList.__call__()."""
        return TrialList(self)

    def get_trials(
        self, deepcopy: bool = True, states: Collection[Any] | None = None
    ) -> list[FrozenTrial]:
        """Returns the trials in `states`, or all. They are copies whatever `deepcopy` is."""
        trials = self._freeze_records(self._read_records())
        # A set would not find Optuna's states, whose hashes differ.
        return [trial for trial in trials if states is None or trial.state in tuple(states)]

    def query(self, sql: str) -> list[dict[str, Any]]:
        """Executes one read-only SQL statement and returns its rows."""
        return list(self._read_json("query", "--", sql))

    def dataframe(self) -> "pandas.DataFrame":
        """Returns one row per trial, with columns such as `params.depth` and `metrics.loss`."""
        import pandas

        records: list[Any] = self.trials()
        for record in records:
            del record["distributions"]
        return pandas.json_normalize(records)

    def plot(self, *names: PlotName) -> Plot:
        """Returns the named plots of the HTML report, or the whole report, for a notebook."""
        import tempfile

        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "report.html")
            self._run_command("report", f"--out={path}")
            return Plot(path.read_text(encoding="utf-8"), names)

    def stop(self) -> None:
        """In a callback of tune(): starts no further trial, and lets the running ones finish."""
        if self._request_stop is None:
            raise StudyError("stop() must be called from a callback, while tune() is running")
        self._request_stop()

    def to_optuna(
        self,
        storage: "str | optuna.storages.BaseStorage | None" = None,
        *,
        study_name: str | None = None,
    ) -> "optuna.Study":
        """Copies the trials into a new Optuna study, which is in memory unless `storage` is set."""
        from lehr._optuna_export import export_study

        return export_study(self, storage, study_name)


Callback = Callable[[Study, FrozenTrial], object]


class TrialList(Sequence[FrozenTrial]):
    """The trials of a study at the time of the first access."""

    def __init__(self, study: Study) -> None:
        self._study = study

    def __call__(
        self, *, where: str | None = None, sort: str | None = None, top: int | None = None
    ) -> list[Record]:
        """Returns the trials as dictionaries.

        Args:
            where: An SQL condition that filters the trials, such as "depth > 3".
            sort: The column to sort by. The objective sorts best first.
            top: The maximum number of trials to return.
        """
        options = {"where": where, "sort": sort, "top": top}
        flags = (f"--{name}={value}" for name, value in options.items() if value is not None)
        return self._study._read_records(*flags)

    @functools.cached_property
    def _trials(self) -> list[FrozenTrial]:
        return self._study.get_trials()

    @overload
    def __getitem__(self, index: int) -> FrozenTrial: ...
    @overload
    def __getitem__(self, index: slice) -> list[FrozenTrial]: ...
    def __getitem__(self, index: int | slice) -> FrozenTrial | list[FrozenTrial]:
        return self._trials[index]

    def __iter__(self) -> Iterator[FrozenTrial]:
        return iter(self._trials)

    def __len__(self) -> int:
        return len(self._trials)

    def __repr__(self) -> str:
        return repr(self._trials)
