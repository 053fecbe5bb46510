"""lehr's optimizer and pruner for an ordinary Optuna study.

    study = optuna.create_study(sampler=lehr.optuna.LehrSampler(seed=0))

Both keep all durable state in the study's storage. See docs/optuna.md.
"""

import math
import operator
import secrets
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from lehr._native import NativeSearch
from lehr._optuna_search import CONSTRAINTS_KEY, StudySearch

__all__ = ["LehrPruner", "LehrSampler"]


class _SearchRegistry:
    """One search per study. A copy or a pickle is empty, and reads the trials again."""

    def __init__(self, optimizer: object, seed: int) -> None:
        self._optimizer = optimizer
        self._seed = seed
        self._lock = threading.Lock()
        self._searches: weakref.WeakKeyDictionary[BaseStorage, dict[object, StudySearch]]
        self._searches = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[type, tuple[object, int]]:
        return type(self), (self._optimizer, self._seed)

    def get_search(self, study: Study) -> StudySearch:
        # A storage may reuse the ID of a deleted study.
        key = (study._study_id, study.study_name, *study.directions)
        with self._lock:
            searches = self._searches.setdefault(study._storage, {})
            if key not in searches:
                searches[key] = StudySearch(study, self._optimizer, self._seed)
            return searches[key]


class LehrSampler(BaseSampler):
    """Samples all parameters jointly with lehr's optimizer, in the current process.

    Args:
        seed: Makes a sequential study reproducible. By default it is random. Random numbers also
            depend on the trial number, so threads and processes may share a seed.
        optimizer: The `optimizer` setting of a study file, such as "grid". The default is "anneal".
        constraints_func: Returns the constraint values of a complete trial, which is feasible if
            all are <= 0. Values from `Trial.set_constraint()` are used without this argument.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        optimizer: str | Mapping[str, Any] = "anneal",
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        seed = secrets.randbits(63) if seed is None else operator.index(seed)
        options = optimizer if isinstance(optimizer, str) else dict(optimizer)
        NativeSearch(options, seed)  # Validates the options before the first trial.
        self._registry = _SearchRegistry(options, seed)
        self._constraints_func = constraints_func

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """Returns no parameters: sample_independent() reads from one joint proposal per trial."""
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {
            name: self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        search = self._registry.get_search(study)
        return search.suggest_value(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func is None or state != TrialState.COMPLETE:
            return
        constraints = [float(value) for value in self._constraints_func(trial)]
        if any(map(math.isnan, constraints)):
            raise ValueError(f"constraints_func returned {constraints}, expected no NaN")
        study._storage.set_trial_system_attr(trial._trial_id, CONSTRAINTS_KEY, constraints)


class LehrPruner(BasePruner):
    """Prunes a trial when an optimistic forecast of its final value misses a threshold.

    With a LehrSampler, the threshold is the annealer's acceptance threshold for that trial. With
    any other sampler it is the best value so far. A trial whose values turn NaN is also pruned.
    """

    def __init__(self) -> None:
        self._registry = _SearchRegistry("random", 0)

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        owner = study.sampler if isinstance(study.sampler, LehrSampler) else self
        return owner._registry.get_search(study).should_prune(study, trial)
