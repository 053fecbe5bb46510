"""The stored results of a trial, as dictionary keys and as Optuna's attribute names."""

import datetime
import enum
import functools
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

from lehr._choices import decode_choices
from lehr._distributions import make_choice_spec
from lehr._program import InputError


class StudyDirection(enum.IntEnum):
    """A member equals the member of Optuna's StudyDirection with the same name."""

    MINIMIZE = 1
    MAXIMIZE = 2


class TrialState(enum.StrEnum):
    """A member equals its stored name, and the member of Optuna's TrialState with the same name."""

    RUNNING = "running"
    COMPLETE = "complete"
    PRUNED = "pruned"
    FAIL = "failed"
    WAITING = "interrupted"

    def __eq__(self, other: object) -> bool:
        return self.name == other.name if isinstance(other, enum.Enum) else self.value == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def is_finished(self) -> bool:
        return self not in (TrialState.RUNNING, TrialState.WAITING)


class TrialDetails:
    """Reads on first use what the JSON records of some trials lack, for all of them at once."""

    def __init__(self, query: Callable[[str], list[dict[str, Any]]], numbers: list[int]) -> None:
        self._query = query
        first, last = min(numbers, default=0), max(numbers, default=0)
        self._condition = f"repeat = 0 AND trial BETWEEN {first} AND {last}"

    @functools.cached_property
    def intermediate_values(self) -> dict[int, dict[int, float]]:
        curves: dict[int, dict[int, float]] = {}
        for row in self._query(
            f"SELECT trial, step, value FROM steps WHERE {self._condition} AND value IS NOT NULL "
            "ORDER BY trial, position"
        ):
            curves.setdefault(row["trial"], {})[row["step"]] = row["value"]
        return curves

    @functools.cached_property
    def start_times(self) -> dict[int, float | None]:
        rows = self._query(f"SELECT trial, start_time FROM runs WHERE {self._condition}")
        return {row["trial"]: row["start_time"] for row in rows}


class Record(TypedDict):
    """A trial in the format of `lehr trials --format json`. Only the main keys are declared."""

    number: int
    state: str
    value: float | None
    params: dict[str, Any]
    metrics: dict[str, Any]
    user_attrs: dict[str, Any]
    seed: int
    seconds: float
    message: str | None


class FrozenTrial:
    """A stored trial with the attributes of Optuna's FrozenTrial. `trial[key]` reads its Record.

    An objective function that is called with it receives the stored values from `suggest_*`, and
    does not modify the study.
    """

    def __init__(self, record: Record, objective_names: list[str], details: TrialDetails) -> None:
        self._record = record
        self._details = details
        self.number: int = record["number"]
        self.state = TrialState(record["state"])
        self.params: dict[str, Any] = record["params"]
        #: The value of the first objective, or None if the trial has no result.
        self.value: float | None = record["value"]
        self.metrics: dict[str, Any] = record["metrics"]
        self.user_attrs: dict[str, Any] = record["user_attrs"]
        self.duration = datetime.timedelta(seconds=record["seconds"])
        #: The value of each objective, or None if the trial lacks one.
        self.values: list[float] | None = None
        values = [self.value, *map(self.metrics.get, objective_names[1:])]
        if None not in values:
            self.values = [value for value in values if value is not None]

    def __getitem__(self, key: str) -> Any:
        return self._record[key]  # type: ignore[literal-required]

    def __eq__(self, other: object) -> bool:
        keys = ("number", "state", "value", "seed", "started")
        return isinstance(other, FrozenTrial) and all(self[key] == other[key] for key in keys)

    def __hash__(self) -> int:
        return hash(self.number)

    def __repr__(self) -> str:
        return (
            f"FrozenTrial(number={self.number}, state={self.state.name}, values={self.values}, "
            f"params={self.params})"
        )

    @property
    def intermediate_values(self) -> dict[int, float]:
        """The reported values of the objective, by step."""
        return self._details.intermediate_values.get(self.number, {})

    @property
    def datetime_start(self) -> datetime.datetime | None:
        """The local start time, or None if the study has not stored it."""
        timestamp = self._details.start_times.get(self.number)
        return None if timestamp is None else datetime.datetime.fromtimestamp(timestamp)

    @property
    def datetime_complete(self) -> datetime.datetime | None:
        start = self.datetime_start
        return start + self.duration if start and self.state.is_finished() else None

    @property
    def last_step(self) -> int | None:
        return max(self.intermediate_values, default=None)

    def _get_param(self, name: str) -> Any:
        if name not in self.params:
            raise InputError(
                f"trial {self.number} has no parameter '{name}'; it has {list(self.params)}"
            )
        return self.params[name]

    def suggest_float(self, name: str, *_arguments: Any, **_options: Any) -> float:
        return float(self._get_param(name))

    suggest_uniform = suggest_loguniform = suggest_discrete_uniform = suggest_float

    def suggest_int(self, name: str, *_arguments: Any, **_options: Any) -> int:
        return int(self._get_param(name))

    def suggest_categorical(self, name: str, choices: Iterable[Any]) -> Any:
        """Returns the object in `choices`, even if `params` has only its repr."""
        value, choices = self._get_param(name), list(choices)
        pairs = zip(choices, decode_choices(make_choice_spec(choices)), strict=True)
        return next((choice for choice, stored in pairs if repr(stored) == repr(value)), value)

    def report(self, *_arguments: Any, **_options: Any) -> None:
        pass

    def should_prune(self) -> bool:
        return False

    def set_user_attr(self, key: str, value: Any) -> None:
        self.user_attrs[key] = value

    def set_constraint(self, key: str, value: float) -> None:
        self.metrics[f"constraint:{key}"] = value
