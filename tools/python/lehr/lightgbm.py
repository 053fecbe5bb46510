"""A LightGBM callback that prunes a trial of lehr or of Optuna."""

from typing import Any

from lehr._pruning import PrunableTrial, report_and_prune

__all__ = ["LightGBMPruningCallback", "PruningCallback"]


class PruningCallback:
    """Reports a validation metric during `lightgbm.train`, `lightgbm.cv` or an estimator's `fit`.

    Args:
        trial: The trial that is passed to the objective function.
        metric: The name of the metric, such as "auc". It must improve in the study's direction.
        valid_name: The name of the validation set. Defaults to the first one that is not the
            training set.
        report_interval: The number of boosting rounds between reports.
    """

    def __init__(
        self,
        trial: PrunableTrial,
        metric: str,
        valid_name: str | None = None,
        report_interval: int = 1,
    ) -> None:
        if report_interval < 1:
            raise ValueError(f"report_interval is {report_interval}, expected at least 1")
        self._trial = trial
        self._metric = metric
        self._valid_name = valid_name
        self._report_interval = report_interval
        self._is_direction_checked = False
        self.order = 25  # LightGBM calls this after record_evaluation and before early_stopping.

    def __call__(self, env: Any) -> None:
        if (env.iteration + 1) % self._report_interval:
            return
        _, _, value, is_higher_better, *_ = self._find_result(env)
        if not self._is_direction_checked:
            self._check_direction(is_higher_better)
            self._is_direction_checked = True
        report_and_prune(self._trial, float(value), env.iteration)

    def _find_result(self, env: Any) -> Any:
        """Returns the entry (dataset, metric, value, is_higher_better, ...) to report."""
        results = env.evaluation_result_list or []
        # lightgbm.cv has no single booster, and names its datasets "train" and "valid".
        if hasattr(env.model, "boosters"):
            candidates = [result for result in results if result[0] == "valid"]
        elif self._valid_name is None:
            names = env.model.name_valid_sets
            candidates = [result for result in results if result[0] in names]
        else:
            candidates = [result for result in results if result[0] == self._valid_name]
        for result in candidates:
            if result[1] == self._metric:
                return result
        raise ValueError(
            f"LightGBM evaluated no metric {self._metric!r} on "
            f"{repr(self._valid_name) if self._valid_name else 'a validation set'}; "
            f"its (dataset, metric) pairs are {[tuple(result[:2]) for result in results]}"
        )

    def _check_direction(self, is_higher_better: bool) -> None:
        # Optuna's FixedTrial and FrozenTrial have no study, and are never pruned.
        study = getattr(self._trial, "study", None)
        goal = "maximize" if is_higher_better else "minimize"
        if study is not None and study.directions[0].name.lower() != goal:
            raise ValueError(
                f"metric {self._metric!r} requires the goal {goal!r}, but the study has the "
                "opposite goal, so the best trials would be pruned; report another metric"
            )


#: The name of the equivalent class in optuna-integration.
LightGBMPruningCallback = PruningCallback
