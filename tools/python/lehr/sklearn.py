"""SearchCV: a scikit-learn meta-estimator that tunes hyperparameters by cross-validation."""

import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state, get_tags
from sklearn.utils._param_validation import Interval

from lehr._sklearn_space import EstimatorSpace
from lehr._tuner import Tuner

__all__ = ["SearchCV"]

_DEFAULT_TRIAL_COUNT = 10


class SearchCV(BaseSearchCV):  # type: ignore[misc]
    """Replaces RandomizedSearchCV or OptunaSearchCV. Each `fit` runs a new study in memory.

    The attributes, the methods and the parameters that are not listed here are those of
    RandomizedSearchCV. With several metrics, the search maximizes the one that `refit` names, or
    else the first.

    Args:
        param_distributions: By parameter name, a lehr parameter, a list of values, a scipy.stats
            distribution or an Optuna distribution. A list of such dicts is a choice between them.
        n_trials: The number of candidates. Defaults to 10, or to no limit if `timeout` is set.
        n_iter: An alias of `n_trials`.
        timeout: The time in seconds after which no further candidate starts.
        n_jobs: The number of parallel fits. If it exceeds the number of splits, candidates are
            proposed in batches, which changes the search.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearchCV._parameter_constraints,
        "param_distributions": [Mapping, list, tuple],
        "n_trials": [Interval(Integral, 1, None, closed="left"), None],
        "n_iter": [Interval(Integral, 1, None, closed="left"), None],
        "timeout": [Interval(Real, 0, None, closed="neither"), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        n_trials: int | None = None,
        n_iter: int | None = None,
        timeout: float | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: int | np.random.RandomState | None = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_trials = n_trials
        self.n_iter = n_iter
        self.timeout = timeout
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        """Accepts the inputs and targets that the estimator does, since it validates them."""
        tags, estimator_tags = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        for name in "input_tags", "target_tags", "transformer_tags", "non_deterministic":
            setattr(tags, name, getattr(estimator_tags, name))
        return tags

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Runs the search. `params` go to the estimator's `fit`, and `groups` to the splitter."""
        if y is None and get_tags(self.estimator).target_tags.required:
            raise ValueError("SearchCV requires y to be passed, but the target y is None")
        super().fit(X, y, **params)
        return self

    def _get_trial_budget(self) -> int | None:
        if self.n_trials and self.n_iter and self.n_trials != self.n_iter:
            raise ValueError(
                f"n_trials is {self.n_trials} and its alias n_iter is {self.n_iter}; set only one"
            )
        return self.n_trials or self.n_iter or (None if self.timeout else _DEFAULT_TRIAL_COUNT)

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        space = EstimatorSpace(self.param_distributions)
        evaluator = _CandidateEvaluator(self, evaluate_candidates)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        budget: dict[str, Any] = {"trials": self._get_trial_budget(), "time": self.timeout}
        with Tuner(space.parameters, None, goal="maximize", seed=seed, **budget) as tuner:
            while trials := list(islice(tuner, evaluator.get_batch_size())):
                candidates = [space.decode_params(trial.params) for trial in trials]
                for trial, score in zip(trials, evaluator.compute_scores(candidates), strict=True):
                    tuner.tell(trial, score)
        evaluator.finalize_results()
        self.n_trials_ = len(evaluator.candidates)


class _FixedSplitter:
    """Repeats the first splits of `splitter`, which may shuffle differently on each call."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._splits: list[Any] = []
        self.get_n_splits = splitter.get_n_splits

    def split(self, *arguments: Any, **options: Any) -> list[Any]:
        self._splits = self._splits or list(self._splitter.split(*arguments, **options))
        return self._splits


class _CandidateEvaluator:
    """Evaluates batches of candidates through BaseSearchCV, and keeps its `cv_results_` complete.

    BaseSearchCV raises ValueError and discards a batch if all of its fits fail. In a sequential
    search that is one invalid candidate, which must get `error_score` like any other failure.
    """

    def __init__(self, search: SearchCV, evaluate_candidates: Callable[..., dict[str, Any]]):
        self.candidates: list[dict[str, Any]] = []
        self._search = search
        self._evaluate_candidates = evaluate_candidates
        self._splitter = _FixedSplitter(search.cv) if hasattr(search.cv, "split") else None
        self._results: dict[str, Any] = {}
        self._result_indices: list[int] = []  # The index in `candidates` of each row of _results.
        self._errors: list[ValueError] = []

    def get_batch_size(self) -> int:
        """Returns the smallest number of candidates that occupies all jobs."""
        splits = {match[0] for key in self._results if (match := re.match(r"split\d+", key))}
        return math.ceil(effective_n_jobs(self._search.n_jobs) / len(splits)) if splits else 1

    def compute_scores(self, batch: list[dict[str, Any]]) -> list[float]:
        """Returns the mean test score of each candidate, or NaN if it failed."""
        self.candidates += batch
        try:
            with warnings.catch_warnings():
                # Each batch would repeat this warning for the earlier ones.
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
                self._results = self._evaluate_candidates(batch, cv=self._splitter)
        except ValueError as error:
            if self._search.error_score == "raise":
                raise
            self._errors.append(error)
            return [math.nan] * len(batch)
        self._result_indices += range(len(self.candidates) - len(batch), len(self.candidates))
        keys = [key for key in self._results if key.startswith("mean_test_")]
        refit_key = f"mean_test_{self._search.refit}"
        return list(self._results[refit_key if refit_key in keys else keys[0]][-len(batch) :])

    def finalize_results(self) -> None:
        """Inserts the discarded candidates, in place. Raises if there is no other candidate."""
        if not self.candidates:
            raise ValueError(f"timeout is {self._search.timeout}, too short to start a candidate")
        if not self._errors:
            return
        if not self._results:
            raise self._errors[0]
        count, error_score = len(self.candidates), self._search.error_score
        warnings.warn(
            f"all fits of {count - len(self._result_indices)} of {count} candidates failed, so "
            f"their score is error_score={error_score}. The first error was: {self._errors[0]}",
            FitFailedWarning,
            stacklevel=1,
        )
        results = self._results
        for key in [key for key in results if not key.startswith(("param", "rank_"))]:
            is_score = not key.startswith("std_") and not key.endswith(("fit_time", "score_time"))
            column = np.full(count, error_score if is_score else np.nan, dtype=float)
            column[self._result_indices] = results[key]
            results[key] = column
        for key in [key for key in results if key.startswith("rank_")]:
            means = np.nan_to_num(results["mean_" + key.removeprefix("rank_")], nan=-np.inf)
            results[key] = rankdata(-means, method="min").astype(np.int32)
        results["params"] = self.candidates
        for name in {name for candidate in self.candidates for name in candidate}:
            results[f"param_{name}"] = np.ma.masked_all(count, dtype=object)
            for index, candidate in enumerate(self.candidates):
                if name in candidate:
                    results[f"param_{name}"][index] = candidate[name]
