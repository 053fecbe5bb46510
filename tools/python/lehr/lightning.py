"""A PyTorch Lightning callback that prunes a trial of lehr or of Optuna."""

import contextlib
import importlib
import warnings
from typing import TYPE_CHECKING, Any

from lehr._pruning import PrunableTrial, report_and_prune

__all__ = ["PruningCallback", "PyTorchLightningPruningCallback"]


def _make_callback_base() -> type:
    """Derives from each installed package's Callback, since a Trainer accepts only its own."""
    bases = []
    for package in "lightning.pytorch", "pytorch_lightning":
        with contextlib.suppress(ImportError):
            bases.append(importlib.import_module(package).Callback)
    if not bases:
        raise ImportError("lehr.lightning requires the package lightning or pytorch-lightning")
    return type("Callback", tuple(bases), {})


if TYPE_CHECKING:
    from lightning.pytorch import Callback
else:
    Callback = _make_callback_base()


class PruningCallback(Callback):
    """Reports a logged metric after each validation in `Trainer.fit`, or else after each epoch.

    Args:
        trial: The trial that is passed to the objective function.
        monitor: The name that the module passes to `self.log`. The metric must improve in the
            study's direction.
    """

    def __init__(self, trial: PrunableTrial, monitor: str) -> None:
        self._trial = trial
        self.monitor = monitor
        self._step = -1

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        if trainer.world_size > 1:
            raise ValueError(
                f"PruningCallback supports one training process, but world_size is "
                f"{trainer.world_size}; pass devices=1 and run trials in parallel instead"
            )

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._report_metric(trainer)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.enable_validation:
            self._report_metric(trainer)

    def _report_metric(self, trainer: Any) -> None:
        value = trainer.callback_metrics.get(self.monitor)
        if value is None:
            # Not an error: a metric that is logged at the end of an epoch appears only later.
            warnings.warn(
                f"monitor {self.monitor!r} is not among the logged metrics "
                f"{sorted(trainer.callback_metrics)}, so the trial cannot be pruned at this step",
                stacklevel=1,
            )
            return
        # With val_check_interval, an epoch has several validations, and each needs its own step.
        self._step = max(self._step + 1, trainer.current_epoch)
        report_and_prune(self._trial, float(value), self._step)


#: The name of the equivalent class in optuna-integration.
PyTorchLightningPruningCallback = PruningCallback
