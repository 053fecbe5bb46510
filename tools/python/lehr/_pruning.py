"""Reports intermediate values to a trial of either lehr or Optuna, for the pruning callbacks."""

from typing import Any, Protocol

from lehr._trial import Trial, TrialPruned


class PrunableTrial(Protocol):
    """The interface that `lehr.Trial` and `optuna.Trial` share."""

    def report(self, value: float, step: int, /) -> Any: ...

    def should_prune(self) -> bool: ...


def report_and_prune(trial: PrunableTrial, value: float, step: int) -> None:
    """Reports `value`. If `trial` should stop, raises the TrialPruned of its own library."""
    trial.report(value, step)
    if not trial.should_prune():
        return
    message = f"the trial was pruned at step {step}"
    if isinstance(trial, Trial):
        raise TrialPruned(message)
    import optuna

    raise optuna.TrialPruned(message)
