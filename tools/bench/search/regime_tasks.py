"""The search regimes: groups of synthetic tasks that share a difficulty and a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tools.bench.search import functions as f
from tools.bench.search.continuous_tasks import ContinuousTask, FaultyTask, TwoObjectiveTask
from tools.bench.search.discrete_tasks import load_factor_task
from tools.bench.search.task import Task


@dataclass
class Regime:
    trial_count: int
    #: Creates each task from a seed. The last third must not be used to design or tune lehr.
    tasks: dict[str, Callable[[int], Task]]
    worker_count: int = 1
    #: A lower regret counts as this value.
    min_regret: float = 1e-8

    def list_held_out_tasks(self) -> list[str]:
        return list(self.tasks)[len(self.tasks) * 2 // 3 :]

    def compute_score(self, regret: float) -> float:
        return math.log10(max(regret, self.min_regret))


def make_tasks(
    dimensions: int, *names: str, relevant_count: int | None = None
) -> dict[str, Callable[[int], Task]]:
    return {
        name: partial(ContinuousTask, getattr(f, name), dimensions, relevant_count=relevant_count)
        for name in names
    }


REGIMES = {
    "penalties": Regime(
        100,
        {
            "half_space": partial(FaultyTask, f.ellipsoid, penalty=1e9, region="half_space"),
            "random": partial(FaultyTask, f.rosenbrock, penalty=1e9, fault_rate=0.15),
            "exterior": partial(FaultyTask, f.log_cosh, penalty=1e4, region="exterior"),
        },
    ),
    "failures": Regime(
        100,
        {
            "random": partial(FaultyTask, f.ellipsoid, penalty=math.nan, fault_rate=0.15),
            "exterior": partial(FaultyTask, f.sphere, penalty=math.nan, region="exterior"),
            "mixed": partial(
                FaultyTask,
                f.different_powers,
                penalty=math.nan,
                region="half_space",
                fault_rate=0.1,
            ),
        },
    ),
    "smooth": Regime(1000, make_tasks(10, "ellipsoid", "rosenbrock", "log_cosh")),
    "multimodal": Regime(1000, make_tasks(10, "rastrigin", "ackley", "schaffer")),
    "sparse": Regime(300, make_tasks(100, "ellipsoid", "levy", "log_cosh", relevant_count=6)),
    "dense": Regime(300, make_tasks(50, "ellipsoid", "ackley", "different_powers")),
    "rugged": Regime(
        1000,
        {
            "nk": partial(load_factor_task, "table", (40, 2, 40, 5)),
            "spin_glass": partial(load_factor_task, "parity", (48, 2, 144, 2)),
            "categorical": partial(load_factor_task, "table", (20, 4, 40, 2)),
            "ordinal": partial(load_factor_task, "ordinal", (16, 7, 32, 3)),
            "max_sat": partial(load_factor_task, "clause", (50, 2, 400, 3)),
            "categorical_nk": partial(load_factor_task, "table", (28, 3, 28, 3)),
        },
        min_regret=0.003,
    ),
    "noise": Regime(
        200,
        {
            "sphere": partial(ContinuousTask, f.sphere, 6, noise=0.3),
            "ackley": partial(ContinuousTask, f.ackley, 5, noise=0.15),
            "log_cosh": partial(ContinuousTask, f.log_cosh, 8, noise=0.2),
        },
    ),
    "two_objectives": Regime(
        200,
        {
            "convex": partial(TwoObjectiveTask, 6, 2),
            "concave": partial(TwoObjectiveTask, 4, 0.7),
            "linear": partial(TwoObjectiveTask, 8, 1),
        },
    ),
    "parallel": Regime(256, make_tasks(8, "ellipsoid", "ackley", "log_cosh"), worker_count=32),
}
