"""Hyperparameter tuning by simulated annealing: the Python API of the bundled `lehr` executable."""

import importlib
from typing import TYPE_CHECKING

from lehr._plot import Plot
from lehr._program import InputError, StudyError
from lehr._records import FrozenTrial, Record, TrialState
from lehr._space import Choice, Float, Int, List, Ordinal, Parameter
from lehr._study import Study
from lehr._trial import Metrics, Pruned, Trial, TrialPruned
from lehr._tune import tune
from lehr._tuner import Tuner

__all__ = [
    "Choice",
    "Float",
    "FrozenTrial",
    "InputError",
    "Int",
    "List",
    "Metrics",
    "Ordinal",
    "Parameter",
    "Plot",
    "Pruned",
    "Record",
    "Study",
    "StudyError",
    "Trial",
    "TrialPruned",
    "TrialState",
    "Tuner",
    "tune",
]

if TYPE_CHECKING:
    from lehr import lightgbm as lightgbm
    from lehr import lightning as lightning
    from lehr import optuna as optuna
    from lehr import sklearn as sklearn
else:

    def __getattr__(name):
        """Imports an integration, and with it a large library, on first access."""
        if name in ("lightgbm", "lightning", "optuna", "sklearn"):
            return importlib.import_module(f"lehr.{name}")
        raise AttributeError(f"module 'lehr' has no attribute {name!r}")
