"""Keeps a NativeSearch in step with the trials in the storage of an Optuna study."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from lehr._native import NativeSearch

#: The system attribute of a trial's constraint values, and the prefix of those of named ones.
CONSTRAINTS_KEY = "constraints"

#: Replaces an infinite value. It is within the range of single precision.
_LARGE_VALUE = 1e30
#: Each constraint has a surrogate model. Further ones share the last model, by their maximum.
_MAX_CONSTRAINT_COUNT = 16
#: Above this many trials, one query for all trials is faster than one query for each.
_MAX_SINGLE_READ_COUNT = 3


def _make_spec(distribution: BaseDistribution) -> dict[str, Any]:
    """Represents a choice by its index, since Optuna forbids changing the choices of a name."""
    if isinstance(distribution, CategoricalDistribution):
        return {"type": "choice", "values": list(range(len(distribution.choices)))}
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        raise TypeError(f"distribution is {distribution!r}, expected a float, int or categorical")
    number_type = int if isinstance(distribution, IntDistribution) else float
    return {
        "type": number_type.__name__,
        "low": number_type(distribution.low),
        "high": number_type(distribution.high),
        "log": bool(distribution.log),
        "step": distribution.step and number_type(distribution.step),
    }


def _encode_params(trial: FrozenTrial) -> list[dict[str, Any]]:
    items = []
    for name, distribution in trial.distributions.items():
        value = trial.params[name]
        if type(value) is not int or not isinstance(distribution, IntDistribution):
            value = _make_finite(distribution.to_internal_repr(value))
        items.append({"name": name, "distribution": _make_spec(distribution), "value": value})
    return items


def _make_finite(value: float) -> float:
    """Treats NaN as positive infinity."""
    if math.isfinite(value):
        return float(value)
    return -_LARGE_VALUE if value < 0 else _LARGE_VALUE


def _read_constraints(trial: FrozenTrial) -> Iterable[tuple[str, float]]:
    for key, value in trial.system_attrs.items():
        if key == CONSTRAINTS_KEY:
            yield from ((str(index), item) for index, item in enumerate(value or ()))
        elif key.startswith(f"{CONSTRAINTS_KEY}:"):
            yield key.partition(":")[2], value


class StudySearch:
    """The search state of one study. Thread-safe, and holds no reference to the study."""

    def __init__(self, study: Study, optimizer: object, seed: int) -> None:
        self._lock = threading.Lock()
        self._optimizer = optimizer
        self._seed = seed
        self._signs = [-1 if goal == StudyDirection.MAXIMIZE else 1 for goal in study.directions]
        self._reset_state()

    def _reset_state(self) -> None:
        self._native = NativeSearch(self._optimizer, self._seed)
        self._seen_trial_count = 0
        #: For each unfinished trial, the number of its parameters that the search knows about.
        self._unfinished_param_counts: dict[int, int] = {}
        #: For each unfinished trial that this search proposed, the number of steps passed to it.
        self._reported_step_counts: dict[int, int] = {}
        self._constraint_indices: dict[str, int] = {}
        #: By step: the number of complete trials, and the sum of their later changes of the loss.
        self._remaining_changes: dict[int, tuple[int, float]] = defaultdict(lambda: (0, 0.0))

    def suggest_value(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Any:
        with self._lock:
            self._start_trial(study, trial.number)
            value = self._native.call_method(
                "suggest", number=trial.number, name=name, distribution=_make_spec(distribution)
            )
        if isinstance(distribution, CategoricalDistribution):
            return distribution.choices[value]
        return value

    def should_prune(self, study: Study, trial: FrozenTrial) -> bool:
        values = list(trial.intermediate_values.values())
        if values and math.isnan(values[-1]) and any(map(math.isfinite, values[:-1])):
            return True
        with self._lock:
            self._start_trial(study, trial.number)
            losses = self._make_curve(values[self._reported_step_counts[trial.number] :])
            # The search does not know the values that another sampler chose.
            params = [] if self._reported_step_counts[trial.number] else _encode_params(trial)
            self._reported_step_counts[trial.number] = len(values)
            return bool(
                self._native.call_method(
                    "report", number=trial.number, losses=losses, params=params
                )
            )

    def _make_curve(self, values: Iterable[float]) -> list[float]:
        return [self._signs[0] * value for value in values if math.isfinite(value)]

    def _start_trial(self, study: Study, number: int) -> None:
        if number in self._reported_step_counts:
            return
        if number < self._seen_trial_count and number not in self._unfinished_param_counts:
            self._reset_state()  # The study was deleted and created again.
        for trial in self._read_changed_trials(study, number):
            if trial.number != number:
                self._update_trial(trial)
        self._native.call_method("start", number=number, spent_fraction=0)
        self._reported_step_counts[number] = 0

    def _read_changed_trials(self, study: Study, current_number: int) -> list[FrozenTrial]:
        """Reads the trials that are new or were unfinished, in order of their numbers."""
        storage, study_id = study._storage, study._study_id
        self._register_trials(current_number + 1)
        numbers = [number for number in self._unfinished_param_counts if number != current_number]
        if len(numbers) <= _MAX_SINGLE_READ_COUNT:
            return [
                storage.get_trial(storage.get_trial_id_from_study_id_trial_number(study_id, number))
                for number in numbers
            ]
        trials = storage.get_all_trials(study_id, deepcopy=False)
        self._register_trials(len(trials))
        return [trials[number] for number in self._unfinished_param_counts]

    def _register_trials(self, trial_count: int) -> None:
        for number in range(self._seen_trial_count, trial_count):
            self._unfinished_param_counts[number] = 0
        self._seen_trial_count = max(self._seen_trial_count, trial_count)

    def _update_trial(self, trial: FrozenTrial) -> None:
        number = trial.number
        if trial.state.is_finished():
            self._finish_trial(trial)
            del self._unfinished_param_counts[number]
            self._reported_step_counts.pop(number, None)
        elif (
            number not in self._reported_step_counts
            and len(trial.params) > self._unfinished_param_counts[number]
        ):
            # Another process is running the trial, and the search must avoid its point.
            self._native.call_method("reserve", number=number, params=_encode_params(trial))
            self._unfinished_param_counts[number] = len(trial.params)

    def _finish_trial(self, trial: FrozenTrial) -> None:
        losses: list[float] = []
        is_complete = trial.state == TrialState.COMPLETE
        if is_complete:
            losses = [_make_finite(s * v) for s, v in zip(self._signs, trial.values, strict=True)]
            self._record_remaining_changes(trial)
        elif trial.state == TrialState.PRUNED:
            losses = self._forecast_losses(trial)
        self._native.call_method(
            "finish",
            number=trial.number,
            params=_encode_params(trial),
            losses=losses,
            violations=self._encode_constraints(trial) if is_complete else [],
            is_pruned=trial.state == TrialState.PRUNED,
            curve=self._make_curve(v for _, v in sorted(trial.intermediate_values.items())),
        )

    def _record_remaining_changes(self, trial: FrozenTrial) -> None:
        for step, value in trial.intermediate_values.items():
            if math.isfinite(change := trial.values[0] - value):
                count, total = self._remaining_changes[step]
                self._remaining_changes[step] = (count + 1, total + change)

    def _forecast_losses(self, trial: FrozenTrial) -> list[float]:
        """Forecasts a trial that another pruner stopped, by the mean change after its last step."""
        if trial.last_step is None or len(self._signs) > 1:
            return []
        count, total = self._remaining_changes[trial.last_step]
        return self._make_curve([trial.intermediate_values[trial.last_step] + total / (count or 1)])

    def _encode_constraints(self, trial: FrozenTrial) -> list[float]:
        """As in Optuna, a constraint that a trial does not set is satisfied."""
        violations: dict[int, float] = {}
        for key, value in _read_constraints(trial):
            next_index = min(len(self._constraint_indices), _MAX_CONSTRAINT_COUNT - 1)
            index = self._constraint_indices.setdefault(key, next_index)
            violations[index] = max(violations.get(index, -math.inf), _make_finite(value))
        return [violations.get(index, 0.0) for index in range(max(violations, default=-1) + 1)]
