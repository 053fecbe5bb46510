"""Rugged discrete tasks: sums of random tables, each indexed by a few of the parameters."""

import functools

import numpy as np
from numpy.typing import NDArray

from tools.bench.search.functions import Array
from tools.bench.search.task import Params, Task

IndexArray = NDArray[np.int64]

#: Seeds share this many landscapes, because finding the optimum of one takes seconds.
LANDSCAPE_COUNT = 4


class FactorTask(Task):
    """The loss is a sum of `factor_count` terms, each of which depends on `arity` parameters.

    `kind` selects the terms:
        table    Independent random values, as in an NK landscape.
        parity   A random weight whose sign is the parity of the values, as in a spin glass.
        clause   A random weight for one combination of values, as in weighted MaxSAT.
        ordinal  A random plane wave over the value indices, so that adjacent values are similar.
    """

    def __init__(self, kind: str, shape: tuple[int, int, int, int], landscape: int) -> None:
        """`shape` is the parameter count, the value count, `factor_count` and `arity`."""
        self.parameter_count, self.value_count, factor_count, arity = shape
        spec = {
            "type": "ordinal" if kind == "ordinal" else "choice",
            "values": [i if kind == "ordinal" else f"v{i}" for i in range(self.value_count)],
        }
        self.space = {f"x{i}": spec for i in range(self.parameter_count)}
        random = np.random.default_rng([landscape, *shape])
        # Factor i includes parameter i, so that every parameter is relevant.
        offsets = [random.permutation(self.parameter_count - 1) + 1 for _ in range(factor_count)]
        scopes = [[i, *(i + row[: arity - 1])] for i, row in enumerate(offsets)]
        self.strides = np.zeros((self.parameter_count, factor_count), int)
        for factor, scope in enumerate(np.array(scopes) % self.parameter_count):
            self.strides[scope, factor] = self.value_count ** np.arange(arity)
        cells = np.indices([self.value_count] * arity).reshape(arity, -1)
        tables = np.array([self.sample_table(kind, cells, random) for _ in range(factor_count)])
        self.table_offsets, self.tables = np.arange(factor_count) * tables.shape[1], tables.ravel()

    @staticmethod
    def sample_table(kind: str, cells: IndexArray, random: np.random.Generator) -> Array:
        """`cells` has one column of value indices per table entry."""
        if kind == "parity":
            return np.asarray(random.normal() * (-1.0) ** cells.sum(0))
        if kind == "clause":
            return np.asarray(random.exponential() * (random.permutation(cells.shape[1]) == 0))
        if kind == "ordinal":
            return np.asarray(np.sin(random.normal(size=len(cells)) @ cells + 7 * random.random()))
        return np.asarray(random.random(cells.shape[1]))

    def compute_loss(self, points: IndexArray) -> Array:
        return np.asarray(self.tables[points @ self.strides + self.table_offsets].sum(-1))

    @functools.cached_property
    def reference_losses(self) -> tuple[float, float]:
        """The lowest loss of 64 annealing chains of 8,000 moves, and the median loss."""
        random = np.random.default_rng(0)
        points = random.integers(self.value_count, size=(2000, self.parameter_count))
        losses = self.compute_loss(points)
        median, scale = float(np.median(losses)), losses.std() / np.sqrt(self.parameter_count)
        points, losses, best = points[:64], losses[:64], median
        cells = points @ self.strides + self.table_offsets
        for step, temperature in enumerate(np.geomspace(1.2 * scale, 0.15 * scale, 8000)):
            axis = step % self.parameter_count
            values = (points[:, axis] + random.integers(1, self.value_count, 64)) % self.value_count
            moved = cells + np.outer(values - points[:, axis], self.strides[axis])
            moved_losses = self.tables[moved].sum(-1)
            accepted = moved_losses - losses < random.exponential(temperature, 64)
            points[accepted, axis], cells[accepted] = values[accepted], moved[accepted]
            losses = np.where(accepted, moved_losses, losses)
            best = min(best, float(losses.min()))
        return best, median

    def compute_params_loss(self, params: Params) -> float:
        indices = [spec["values"].index(params[name]) for name, spec in self.space.items()]
        return float(self.compute_loss(np.array(indices)))

    def sample_loss(self, params: Params, random: np.random.Generator) -> float:
        return self.compute_params_loss(params)

    def compute_regret(self, params: Params) -> float:
        best, median = self.reference_losses
        return max(0.0, (self.compute_params_loss(params) - best) / (median - best))


_load_landscape = functools.cache(FactorTask)


def load_factor_task(kind: str, shape: tuple[int, int, int, int], seed: int) -> FactorTask:
    return _load_landscape(kind, shape, seed % LANDSCAPE_COUNT)
