"""The peer optimizers of the regime benchmark. Each runs with its package's defaults.

Numeric optimizers search the unit cube, and see a failed trial as the worst loss so far.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tools.bench.search.baseline_tuners import create_optuna_study, suggest_params
from tools.bench.search.functions import Array
from tools.bench.search.regime_tasks import REGIMES, Regime
from tools.bench.search.task import Losses, Params, Task


class BudgetExhaustedError(Exception):
    pass


class Evaluator:
    """Evaluates a task and records the trials. Raises BudgetExhaustedError after the last one."""

    def __init__(self, task: Task, regime: Regime, seed: int) -> None:
        self.task, self.regime, self.seed = task, regime, seed
        self.random = np.random.default_rng(seed)
        self.trials: list[tuple[Params, Losses]] = []
        self.worst_loss = -math.inf

    def evaluate_params(self, params: Params) -> Losses:
        if len(self.trials) == self.regime.trial_count:
            raise BudgetExhaustedError
        self.trials.append((params, self.task.sample_losses(params, self.random)))
        return self.trials[-1][1]

    def evaluate_point(self, point: Array) -> float:
        params = {
            name: spec["values"][int(fraction * 0.999999 * len(spec["values"]))]
            if "values" in spec
            else spec["low"] + fraction * (spec["high"] - spec["low"])
            for fraction, (name, spec) in zip(
                np.clip(point, 0, 1).tolist(), self.task.space.items(), strict=True
            )
        }
        [loss] = self.evaluate_params(params)
        if math.isnan(loss):
            return self.worst_loss if math.isfinite(self.worst_loss) else 1e9
        self.worst_loss = max(self.worst_loss, loss)
        return loss


def run_optuna(sampler: str, evaluator: Evaluator) -> None:
    """Keeps `worker_count` trials pending, and finishes them in order."""
    directions = ["minimize"] * evaluator.task.objective_count
    study = create_optuna_study(sampler, evaluator.seed, directions=directions)
    pending: list[tuple[Any, Losses]] = []
    while True:
        trial = study.ask()
        losses = evaluator.evaluate_params(suggest_params(trial, evaluator.task.space))
        pending.append((trial, losses))
        if len(pending) == evaluator.regime.worker_count:
            study.tell(*pending.pop(0))


def run_cma(evaluator: Evaluator, *, use_surrogate: bool) -> None:
    """Restarts with twice the population. Parallel workers evaluate one generation at a time."""
    import cma

    random = np.random.default_rng([evaluator.seed, 2])
    options: dict[str, Any] = {"bounds": [0, 1], "seed": evaluator.seed + 1, "verbose": -9}
    if evaluator.regime.worker_count > 1:
        options["popsize"] = evaluator.regime.worker_count
    minimize = cma.fmin_lq_surr2 if use_surrogate else cma.fmin2
    sample_start = partial(random.uniform, 0.4, 0.6, len(evaluator.task.space))
    minimize(evaluator.evaluate_point, sample_start, 0.2, options, restarts=20)


def run_dual_annealing(evaluator: Evaluator) -> None:
    from scipy.optimize import dual_annealing

    bounds = [(0, 1)] * len(evaluator.task.space)
    dual_annealing(evaluator.evaluate_point, bounds, rng=evaluator.seed)


def run_plain_annealing(evaluator: Evaluator) -> None:
    """Moves one parameter at a time, cooling from 0.5 to 0.1 times the mean absolute change."""
    random = np.random.default_rng([evaluator.seed, 2])
    specs = list(evaluator.task.space.values())
    point = random.random(len(specs))
    loss, total_change = evaluator.evaluate_point(point), 0.0
    for step in range(1, evaluator.regime.trial_count):
        fraction = step / evaluator.regime.trial_count
        axis, moved = random.integers(len(specs)), point.copy()
        if value_count := len(specs[axis].get("values", [])):
            moved[axis] = (point[axis] + random.integers(1, value_count) / value_count) % 1
        else:
            moved[axis] = np.clip(point[axis] + random.normal(0, 0.3 * 0.03**fraction), 0, 1)
        change = evaluator.evaluate_point(moved) - loss
        total_change += abs(change)
        if change <= random.exponential(0.5 * 0.2**fraction * total_change / step):
            point, loss = moved, loss + change


@dataclass
class Peer:
    #: The package whose version is the cache key.
    package: str
    run_study: Callable[[Evaluator], None]
    #: The seed count of each regime in which the peer runs. Slow studies have fewer seeds.
    seed_counts: dict[str, int]

    def compute_regret(self, task: Task, regime: Regime, seed: int) -> float:
        evaluator = Evaluator(task, regime, seed)
        with suppress(BudgetExhaustedError):
            self.run_study(evaluator)
        return task.compute_final_regret(evaluator.trials)


#: The regimes with one objective and one worker.
SERIAL_REGIMES = [name for name in REGIMES if name not in ("two_objectives", "parallel")]
PEERS = {
    "plain annealing": Peer("numpy", run_plain_annealing, dict.fromkeys(SERIAL_REGIMES, 10)),
    "dual annealing": Peer("scipy", run_dual_annealing, dict.fromkeys(SERIAL_REGIMES, 10)),
    "CMA-ES": Peer(
        "cma",
        partial(run_cma, use_surrogate=False),
        dict.fromkeys([*SERIAL_REGIMES, "parallel"], 10),
    ),
    "lq-CMA-ES": Peer(
        "cma", partial(run_cma, use_surrogate=True), dict.fromkeys(SERIAL_REGIMES, 5)
    ),
    "Optuna TPE": Peer(
        "optuna",
        partial(run_optuna, "TPESampler"),
        dict.fromkeys(REGIMES, 2)
        | dict.fromkeys(["penalties", "failures", "noise", "two_objectives", "parallel"], 5),
    ),
    # In the other regimes, one study takes several minutes or longer.
    "Optuna GP": Peer(
        "optuna",
        partial(run_optuna, "GPSampler"),
        {"penalties": 3, "failures": 3, "noise": 2, "parallel": 2},
    ),
}
