"""Implements Study.to_optuna()."""

import json
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from lehr._optuna_import import CONSTRAINT_PREFIX
from lehr._optuna_params import OptunaParams, convert_params
from lehr._study import Study

_STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "running": TrialState.RUNNING,
    "interrupted": TrialState.WAITING,
}


def export_study(
    study: Study, storage: str | optuna.storages.BaseStorage | None, study_name: str | None
) -> optuna.Study:
    """Raises optuna.exceptions.DuplicatedStudyError if `storage` has a study of that name."""
    records = study._read_json("trials")
    (row,) = study.query("SELECT name, definition, created FROM study")
    definition = json.loads(row["definition"])
    converter = _TrialConverter(study, definition, datetime.fromisoformat(row["created"]))
    space = _get_declared_space(definition)
    trials = list(map(converter.convert_trial, records, convert_params(records, space)))

    exported = optuna.create_study(
        storage=storage,
        study_name=study_name or row["name"],
        directions=[objective["goal"] for objective in converter.objectives],
    )
    if converter.metric_names != ["value"]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            exported.set_metric_names(converter.metric_names)
    for key, value in study.user_attrs.items():
        exported.set_user_attr(key, value)
    exported.add_trials(trials)
    return exported


def _get_declared_space(definition: dict[str, Any]) -> dict[str, Any]:
    """Returns the specifications with the annotations of their choices, or {} if dynamic."""
    space = definition["space"] if isinstance(definition["space"], dict) else {}
    for name, annotated in definition.get("annotation", {}).get("space", {}).items():
        if name in space:
            space[name].get("item", space[name]).update(annotated.get("item", annotated))
    return space


class _TrialConverter:
    """Converts the JSON records of one study's trials."""

    def __init__(self, study: Study, definition: dict[str, Any], creation_time: datetime) -> None:
        objectives = definition["objective"]
        self.objectives = objectives if isinstance(objectives, list) else [objectives]
        self.metric_names = [objective["metric"] for objective in self.objectives]
        self._limits: list[str] = definition.get("limits") or []
        self._creation_time = creation_time.timestamp()
        self._start_times = _read_start_times(study)
        self._curves: dict[int, dict[int, float]] = defaultdict(dict)
        sql = "SELECT trial, step, value FROM steps WHERE repeat = 0 ORDER BY trial, position"
        for row in study.query(sql):
            value = math.nan if row["value"] is None else row["value"]
            self._curves[row["trial"]][row["step"]] = value

    def convert_trial(self, record: Mapping[str, Any], params: OptunaParams) -> FrozenTrial:
        # Optuna has no excluded state, and would otherwise select such a trial.
        state = TrialState.FAIL if record["exclusion_code"] else _STATES[record["state"]]
        if state == TrialState.WAITING:
            return optuna.create_trial(state=state, system_attrs={"fixed_params": params[0]})
        metrics, values = record["metrics"], None
        if state == TrialState.COMPLETE:
            values = [record["value"], *(float(metrics[name]) for name in self.metric_names[1:])]
        elif state == TrialState.PRUNED and record["value"] is not None:
            values = None if self.metric_names[1:] else [record["value"]]
        other_metrics = {
            name: value
            for name, value in metrics.items()
            if name not in self.metric_names and not name.startswith(CONSTRAINT_PREFIX)
        }
        message = record["set_aside"] or record["message"]
        trial = optuna.create_trial(
            state=state,
            values=values,
            params=params[0],
            distributions=params[1],
            intermediate_values=self._curves[record["number"]],
            user_attrs=other_metrics | record["user_attrs"],
            system_attrs={"fail_reason": message} if state == TrialState.FAIL else {},
            constraints=self._compute_constraints(metrics),
        )
        start_time = self._start_times.get(record["number"])
        trial.datetime_start = datetime.fromtimestamp(
            start_time or self._creation_time + record["started"]
        )
        if state.is_finished():
            trial.datetime_complete = trial.datetime_start + timedelta(seconds=record["seconds"])
        return trial

    def _compute_constraints(self, metrics: Mapping[str, Any]) -> dict[str, float]:
        """Returns a value for each limit and constraint metric, which is positive if violated."""
        numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
        constraints = {
            name.removeprefix(CONSTRAINT_PREFIX): value
            for name, value in numbers.items()
            if name.startswith(CONSTRAINT_PREFIX)
        }
        for limit in self._limits:
            metric, operator, bound = map(str.strip, re.split("([<>]=?)", limit, maxsplit=1))
            is_implied = metric.startswith(CONSTRAINT_PREFIX) and limit.endswith(" <= 0")
            if is_implied or metric not in numbers:
                continue
            excess = (numbers[metric] - float(bound)) * (1 if operator[0] == "<" else -1)
            constraints[limit] = math.ulp(0) if excess == 0 and "=" not in operator else excess
        return constraints


def _read_start_times(study: Study) -> dict[int, float | None]:
    """Returns the Unix time at which each trial started, if the database's schema has it."""
    rows = study.query("SELECT * FROM runs WHERE repeat = 0")
    return {row["trial"]: row.get("start_time") for row in rows}
