"""The trial object that is passed to an objective function or returned by Tuner.ask()."""

import json
import math
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, SupportsFloat, TypeVar

from lehr._choices import encode_value, make_json_key
from lehr._distributions import (
    CategoricalDistribution,
    Distribution,
    FloatDistribution,
    IntDistribution,
    make_choice_spec,
    make_float_spec,
    make_int_spec,
)
from lehr._metrics import Metrics as Metrics
from lehr._metrics import encode_metrics, remove_absent_metrics
from lehr._program import InputError, StudyError

if TYPE_CHECKING:
    from datetime import datetime

    from lehr._study import Study

ChoiceType = TypeVar("ChoiceType")

# These are within the limits of a protocol message.
_MAX_ATTRIBUTE_BYTES = 1_000_000
_MAX_ATTRIBUTE_KEYS = 1900


class Channel(Protocol):
    """Carries the messages of the worker protocol."""

    def send_message(self, message: dict[str, Any]) -> None: ...

    def exchange_message(self, message: dict[str, Any]) -> dict[str, Any]:
        """Sends `message` and returns the reply."""


class Pruned(BaseException):
    """Raised by Trial.report(). Like KeyboardInterrupt, it is not caught by `except Exception`."""


class TrialPruned(Exception):
    """An objective function raises this to end its trial as pruned."""


class Trial:
    """One evaluation of a parameter set. It also has the methods of Optuna's trials.

    `trial["name"]` is the value of a parameter. In a declared space, `params` has the active
    parameters; in a dynamic space, it has those that were suggested so far.
    """

    def __init__(
        self,
        request: dict[str, Any],
        channel: Channel,
        decode_params: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    ) -> None:
        self.number: int = request["trial"]
        self.seed: int = request["seed"]
        self._request = request
        self._is_dynamic: bool = request.get("dynamic", False)
        params = {} if self._is_dynamic else request["params"]
        self._params: dict[str, Any] = decode_params(params) if decode_params else params
        self._distributions: dict[str, Distribution] = {}
        self._specs: dict[str, dict[str, Any]] = {}
        self._user_attrs: dict[str, Any] = {}
        self._constraints: dict[str, float] = {}
        self._channel: Channel | None = channel
        self._lock = threading.RLock()
        self._study: Study | None = None
        self._start_time = time.time()
        self._step = 0
        self._reported_steps: set[int] = set()
        self._checks_pruning = self._is_dynamic
        self._should_prune = False

    def __getitem__(self, name: str) -> Any:
        return self._params[name]

    def __repr__(self) -> str:
        return f"Trial({self.number}, {self._params})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Libraries copy the callbacks that hold a trial, and a copy must still reach the study."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_channel": None, "_lock": None, "_study": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.RLock()}

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._params) if self._is_dynamic else self._params

    @property
    def distributions(self) -> dict[str, Distribution]:
        """The arguments of the `suggest_*` calls so far, by parameter name."""
        return dict(self._distributions)

    @property
    def user_attrs(self) -> dict[str, Any]:
        return dict(self._user_attrs)

    @property
    def constraints(self) -> dict[str, float]:
        return dict(self._constraints)

    @property
    def datetime_start(self) -> "datetime":
        from datetime import datetime

        return datetime.fromtimestamp(self._start_time)

    @property
    def study(self) -> "Study":
        """The running study. Its stop() ends the search after the running trials."""
        from lehr._study import Study

        if self._study is None:
            self._study = Study(Path(self._request["trial_dir"]).parent.parent)
            self._study._request_stop = lambda: self._send_message({"stop_study": True})
        return self._study

    @property
    def folder(self) -> Path:
        """The output directory of this trial, created on first access."""
        if not self._request["trial_dir"]:
            raise StudyError("a study in memory has no trial directories; pass `folder` to Tuner")
        directory = Path(self._request["trial_dir"])
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> float:
        """Returns a value in [low, high]. A later call with `name` returns the same value."""
        spec = make_float_spec(low, high, step, log)
        value: float = self._suggest_value(name, FloatDistribution(low, high, log, step), spec)
        return value

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> int:
        """Returns an integer in [low, high]. A later call with `name` returns the same value."""
        spec = make_int_spec(low, high, step, log)
        value: int = self._suggest_value(name, IntDistribution(low, high, log, step), spec)
        return value

    def suggest_categorical(self, name: str, choices: Iterable[ChoiceType]) -> ChoiceType:
        """Returns one of `choices`, which may have any type."""
        if isinstance(choices, set | frozenset):
            # The order of a set differs between processes.
            choices = sorted(choices, key=lambda choice: make_json_key(encode_value(choice)))
        distribution = CategoricalDistribution(tuple(choices))
        spec = make_choice_spec(distribution.choices)
        value: ChoiceType = self._suggest_value(name, distribution, spec)
        return value

    def suggest_uniform(self, name: str, low: float, high: float) -> float:
        return self.suggest_float(name, low, high)

    def suggest_loguniform(self, name: str, low: float, high: float) -> float:
        return self.suggest_float(name, low, high, log=True)

    def suggest_discrete_uniform(self, name: str, low: float, high: float, q: float) -> float:
        return self.suggest_float(name, low, high, step=q)

    def report(
        self,
        metrics: Metrics | None = None,
        step: int | None = None,
        *,
        steps: int = 0,
        value: SupportsFloat | None = None,
        checkpoint: object = None,
    ) -> None:
        """Reports an intermediate result, for example after an epoch.

        After a `suggest_*` or should_prune() call, a report with an explicit `step` follows Optuna:
        it does not raise, should_prune() gives the decision, and a repeated step is ignored.

        Args:
            metrics: The objective value, or a mapping from metric name to value. A metric that is
                absent or None keeps its previous value.
            step: The step number, from 0 or from 1. Defaults to the previous step plus 1.
            steps: The planned number of steps, or 0 if unknown. It improves pruning when trials
                differ in length.
            value: Optuna's name for `metrics`.
            checkpoint: A picklable training state. If set, the trial may be paused at this step.

        Raises:
            Pruned: The trial should stop.
        """
        reported = encode_metrics(remove_absent_metrics(metrics if value is None else value))
        is_advisory = self._checks_pruning and step is not None
        with self._lock:
            self._step = step = self._step + 1 if step is None else int(step)
            if is_advisory and step in self._reported_steps:
                warnings.warn(f"step {step} was already reported, and is ignored", stacklevel=2)
                return
            message = {"step": step, "steps": steps, "metrics": reported}
            if is_advisory:
                message["advisory"] = True
            if checkpoint is not None:
                message["checkpoint"] = True
            action = self._get_channel().exchange_message(message)["action"]
            if is_advisory:
                self._reported_steps.add(step)
            self._should_prune = action != "continue"
        if action == "pause":
            from lehr._checkpoint import save_checkpoint

            save_checkpoint(self.folder, checkpoint)
        if action == "pause" or (action == "stop" and not is_advisory):
            raise Pruned

    def load_checkpoint(self) -> Any:
        """Returns the `checkpoint` of the step at which this trial was paused, or None."""
        from lehr._checkpoint import load_checkpoint

        resume_step = self._request.get("resume_step", 0)
        state = load_checkpoint(self.folder) if resume_step else None
        if state is not None:
            self._step = resume_step
        return state

    def should_prune(self) -> bool:
        """Returns whether the reported steps suggest raising TrialPruned."""
        self._checks_pruning = True
        return self._should_prune

    def set_user_attr(self, key: str, value: Any) -> None:
        """Stores `value` with the trial as JSON. Other objects are stored as their name or repr.

        A value of over 1 MB or 1900 keys is written to `folder`, and the path is stored instead.
        """
        key = str(key)
        stored = encode_value(value)
        text = json.dumps({key: stored})
        self._user_attrs[key] = value
        if len(text) > _MAX_ATTRIBUTE_BYTES or text.count('": ') > _MAX_ATTRIBUTE_KEYS:
            path = self.folder / f"user_attr_{list(self._user_attrs).index(key)}.json"
            path.write_text(json.dumps(stored))
            stored = str(path)
        self._send_message({"user_attrs": {key: stored}})

    def set_constraint(self, key: str, value: SupportsFloat) -> None:
        """Sets the metric `constraint:KEY`. The trial is feasible only if `value` is at most 0."""
        number = float(value)
        if math.isnan(number):
            raise InputError(f"constraint '{key}' is NaN, expected a number")
        self._constraints[key] = number
        finite_number = max(-sys.float_info.max, min(number, sys.float_info.max))
        self._send_message({"constraints": {key: finite_number}})

    def _suggest_value(self, name: str, distribution: Distribution, spec: dict[str, Any]) -> Any:
        self._checks_pruning = True
        with self._lock:
            if self._is_dynamic and name in self._specs:
                _check_repeated_spec(name, self._specs[name], spec)
            elif self._is_dynamic or name not in self._params:
                reply = self._get_channel().exchange_message({"suggest": {str(name): spec}})
                if "error" in reply:
                    raise InputError(reply["error"])
                self._params[name] = _decode_value(reply["params"][str(name)], distribution, spec)
            self._specs.setdefault(name, spec)
            self._distributions.setdefault(name, distribution)
            return self._params[name]

    def _get_channel(self) -> Channel:
        if self._channel is None:
            raise StudyError(
                f"trial {self.number} has ended, or this is a pickled copy of it; suggest and "
                "report while the objective function runs, and in its process"
            )
        return self._channel

    def _send_message(self, message: dict[str, Any]) -> None:
        with self._lock:
            self._get_channel().send_message(message)

    def _detach_channel(self) -> None:
        """Keeps later calls from being attributed to the worker's next trial."""
        with self._lock:
            self._channel = None


def _check_repeated_spec(name: str, first: Mapping[str, Any], second: Mapping[str, Any]) -> None:
    """A range may differ, as in Optuna, but the first value must have the requested type."""
    for key in ("type", "values"):
        if first.get(key) != second.get(key):
            raise InputError(
                f"parameter '{name}' was suggested with the {key} {first[key]!r}, and now with "
                f"{second[key]!r}; use different names"
            )


def _decode_value(value: Any, distribution: Distribution, spec: Mapping[str, Any]) -> Any:
    if isinstance(distribution, FloatDistribution):
        return float(value)
    if isinstance(distribution, IntDistribution):
        return int(value)
    for encoded, choice in zip(spec["values"], distribution.choices, strict=True):
        # In Python, True equals 1.
        if encoded == value and make_json_key(encoded) == make_json_key(value):
            return choice
    raise StudyError(f"the runner chose {value!r}, which is not among {spec['values']}")
