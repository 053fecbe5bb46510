"""The interface of a benchmark task."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

Params = dict[str, Any]
#: The `space` section of a study file.
Space = dict[str, dict[str, Any]]
#: One loss per objective. NaN means that the trial failed.
Losses = list[float]


def is_active(spec: dict[str, Any], params: Params) -> bool:
    return all(params.get(name) in values for name, values in spec.get("when", {}).items())


class Task(ABC):
    """A loss to minimize. Regret is 0 at the optimum and 1 at the median loss of the space."""

    space: Space
    objective_count = 1

    @abstractmethod
    def sample_loss(self, params: Params, random: np.random.Generator) -> float:
        """Returns the loss that a tuner observes, which may be noisy."""

    @abstractmethod
    def compute_regret(self, params: Params) -> float:
        """Returns the normalized regret of the noise-free loss."""

    def sample_losses(self, params: Params, random: np.random.Generator) -> Losses:
        return [self.sample_loss(params, random)]

    def compute_final_regret(self, trials: list[tuple[Params, Losses]]) -> float:
        """Returns the regret of the trial with the lowest observed loss, or 1 if all failed."""
        complete = [trial for trial in trials if not np.isnan(trial[1][0])]
        return self.compute_regret(min(complete, key=lambda trial: trial[1])[0]) if complete else 1
