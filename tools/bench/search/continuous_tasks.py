"""Shifted and rotated test functions, with penalties, failures, noise or a second objective."""

from collections.abc import Callable

import numpy as np

from tools.bench.search.functions import Array
from tools.bench.search.task import Losses, Params, Task


class ContinuousTask(Task):
    """A function on [-5, 5] in each dimension. `seed` determines its shift and rotation.

    Only `relevant_count` of the dimensions affect the loss. `noise` is the standard deviation of
    additive noise, as a fraction of the median loss.
    """

    def __init__(
        self,
        function: Callable[[Array], Array],
        dimensions: int,
        seed: int,
        *,
        relevant_count: int | None = None,
        noise: float = 0,
    ) -> None:
        self.space = {f"x{i}": {"type": "float", "low": -5, "high": 5} for i in range(dimensions)}
        self.function, self.noise = function, noise
        random = np.random.default_rng([seed, dimensions])
        self.optimum = random.uniform(-3.5, 3.5, dimensions)
        count = relevant_count or dimensions
        self.rotation = np.zeros((dimensions, count))
        rows = random.permutation(dimensions)[:count]
        self.rotation[rows] = np.linalg.qr(random.normal(size=(count, count)))[0]
        self.random_points = random.uniform(-5, 5, (2000, dimensions))
        self.median_loss = float(np.median(self.compute_loss(self.random_points)))

    def encode_params(self, params: Params) -> Array:
        return np.array([params[name] for name in self.space])

    def compute_loss(self, points: Array) -> Array:
        return self.function((points - self.optimum) @ self.rotation)

    def compute_regret(self, params: Params) -> float:
        return float(self.compute_loss(self.encode_params(params))) / self.median_loss

    def sample_loss(self, params: Params, random: np.random.Generator) -> float:
        return self.median_loss * (self.compute_regret(params) + random.normal(0, self.noise))


class FaultyTask(ContinuousTask):
    """Returns `penalty` in a region that excludes the optimum, and at random with `fault_rate`.

    A NaN penalty is a failed trial. The region is "none", a "half_space" or the "exterior" of a
    ball that holds 30 % of the space.
    """

    def __init__(
        self,
        function: Callable[[Array], Array],
        seed: int,
        *,
        penalty: float,
        region: str = "none",
        fault_rate: float = 0,
    ) -> None:
        super().__init__(function, 6, seed)
        self.penalty, self.region, self.fault_rate = penalty, region, fault_rate
        direction = np.random.default_rng([seed, 1]).normal(size=6)
        self.normal = -direction * np.sign(direction @ self.optimum)
        self.center = self.optimum + 2 * direction / np.linalg.norm(direction)
        self.radius = np.quantile(np.linalg.norm(self.random_points - self.center, axis=1), 0.3)

    def is_in_region(self, params: Params) -> bool:
        point = self.encode_params(params)
        if self.region == "exterior":
            return bool(np.linalg.norm(point - self.center) > self.radius)
        return self.region == "half_space" and bool(point @ self.normal > 0)

    def sample_loss(self, params: Params, random: np.random.Generator) -> float:
        if random.random() < self.fault_rate or self.is_in_region(params):
            return self.penalty
        return super().sample_loss(params, random)


class TwoObjectiveTask(ContinuousTask):
    """The distances to two points, raised to `exponent`. Regret is the relative hypervolume gap.

    The Pareto set is the segment between the points. Its image is concave if `exponent` < 1.
    """

    objective_count = 2
    #: The reference point of the hypervolume. The Pareto front spans 0 to 1 in each objective.
    REFERENCE = 1.5

    def __init__(self, dimensions: int, exponent: float, seed: int) -> None:
        super().__init__(lambda x: np.linalg.norm(x, axis=-1), dimensions, seed)
        second_optimum = np.random.default_rng([seed, 1]).uniform(-3.5, 3.5, dimensions)
        self.optima, self.exponent = np.array([self.optimum, second_optimum]), exponent

    def sample_losses(self, params: Params, random: np.random.Generator) -> Losses:
        distances = np.linalg.norm(self.optima - self.encode_params(params), axis=1)
        relative_distances = distances / np.linalg.norm(self.optima[0] - self.optima[1])
        return list((relative_distances**self.exponent).tolist())

    def compute_hypervolume(self, losses: Array) -> float:
        losses = np.minimum(losses[np.argsort(losses[:, 0])], self.REFERENCE)
        widths = np.diff(losses[:, 0], append=self.REFERENCE)
        return float(widths @ (self.REFERENCE - np.minimum.accumulate(losses[:, 1])))

    def compute_final_regret(self, trials: list[tuple[Params, Losses]]) -> float:
        fractions = np.linspace(0, 1, 100_000)
        front = np.column_stack([fractions, 1 - fractions]) ** self.exponent
        observed = np.array([losses for _, losses in trials])
        return 1 - self.compute_hypervolume(observed) / self.compute_hypervolume(front)
