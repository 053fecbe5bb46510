"""Measures the epochs that pruning and pausing save: `python -m tools.bench.pruning`.

Every study runs through `lehr run` with one worker. The speedup is the number of epochs of the
studies without pruning, divided by the number after which the mean score of a variant is as good.
"""

import argparse
import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools.bench.common import Json, print_table, read_cli_json, run_cli
from tools.bench.recordings import get_data_directory
from tools.bench.search import tasks
from tools.bench.search.curves import compute_log_regret
from tools.bench.search.functions import Array

VARIANTS: dict[str, bool | Json] = {
    "no pruning": False,
    "pruning": {"max_paused": 0},
    "pruning and pausing": True,
    "pruning and pausing, risk 0.15": {"risk": 0.15},
}
TRIAL_COUNT = 50
BOOTSTRAP_COUNT = 200

#: One row per job, in order. A resumed trial has two: one before and one after its pause.
JOBS_QUERY = """
SELECT coalesce(proposal_count, number) AS proposal, coalesce(resume_index, 1e9) AS resumption,
    (SELECT count(*) FROM steps WHERE steps.trial = number)
        - iif(resume_index IS NULL, 0, step) AS epochs,
    iif(state = 'complete', value, NULL) AS value
FROM trials LEFT JOIN pauses ON pauses.trial = number
UNION ALL SELECT trial, 1e9, step, NULL FROM pauses WHERE resume_index IS NOT NULL
ORDER BY 1, 2"""


def make_lcbench_study(task_name: str, seed: int) -> Json:
    return {
        "objective": {"goal": "minimize"},
        "space": tasks.load_task(task_name, seed).space,
        "worker": [
            sys.executable,
            "-m",
            "tools.bench.search.worker",
            task_name,
            str(seed),
            "steps",
        ],
        "env": {"PYTHONPATH": str(Path(__file__).parents[2])},
    }


def make_network_study(_task_name: str, _seed: int) -> Json:
    """A small wdcnn that trains at one speed and is validated at another."""
    data = {
        "recordings": str(get_data_directory() / "hit/recordings.csv"),
        "sample_rate": 25600,
        "window": 1024,
        "hop": 4096,
        "split": {"by": "rpm", "train": [600], "validation": [900], "test": [1200]},
    }
    layers = {"first_stride": 16, "first_filters": 16, "kernels": [3, 3], "filters": [16, 16]}
    trainer = {"model": "wdcnn", "device": "cpu", "epochs": 16, "dense": 32, "refit": False}
    return {
        "trainer": trainer | layers | {"data": data},
        "space": {
            "learning_rate": {"type": "float", "low": 3e-4, "high": 3e-2, "log": True},
            "weight_decay": {"type": "float", "low": 1e-6, "high": 1e-2, "log": True},
            "batch_size": {"type": "ordinal", "values": [8, 16, 32, 64]},
            "schedule": {"type": "choice", "values": ["cosine", "step"]},
            "first_kernel": {"type": "ordinal", "values": [16, 32, 64]},
        },
    }


def compute_score(task_name: str, value: float | None) -> float:
    """Returns the log regret for lcbench, and the error in percent for the network."""
    if task_name == "wdcnn":
        return 100 * (1 - (value or 0))
    task = tasks.load_task(task_name, 0)
    assert isinstance(task, tasks.SurrogateTask)
    best, median = task.reference_losses
    return compute_log_regret(1 if value is None else max(0, (value - best) / (median - best)))


def run_study(
    make_study: Callable[[str, int], Json], job: tuple[bool | Json, str, int]
) -> list[Json]:
    """`job` is the value of `prune`, a task name and a seed. Returns the rows of JOBS_QUERY."""
    prune, task_name, seed = job
    settings = {"seed": seed, "budget": {"trials": TRIAL_COUNT}, "workers": 1, "confirm": False}
    with TemporaryDirectory() as directory:
        study_file, output_directory = Path(directory, "study.yaml"), Path(directory, "out")
        study_file.write_text(json.dumps(make_study(task_name, seed) | settings | {"prune": prune}))
        run_cli("run", study_file, "--out", output_directory)
        return list(read_cli_json("query", output_directory, JOBS_QUERY))


def compute_score_curve(task_name: str, rows: list[Json], epoch_count: int) -> Array:
    """Returns the score of the best complete trial after each epoch."""
    curve, total_epochs = np.full(epoch_count, compute_score(task_name, None)), 0
    for row in rows:
        total_epochs += row["epochs"]
        score = compute_score(task_name, row["value"])
        curve[total_epochs - 1 :] = np.minimum(curve[total_epochs - 1 :], score)
    return curve


def compute_speedup(baseline: Array, curves: Array, epoch_count: int) -> float:
    """Both arrays are indexed by task, seed and epoch. Returns 0 if the target is not reached."""
    baseline_mean = baseline.mean((0, 1))
    target = baseline_mean[epoch_count - 1]
    indices = np.flatnonzero(curves.mean((0, 1)) <= target)
    return float((np.argmax(baseline_mean <= target) + 1) / (indices[0] + 1)) if indices.size else 0


def format_speedup(baseline: Array, curves: Array, epoch_count: int) -> str:
    """Formats the speedup and its 80 % interval, from a bootstrap over the seeds."""
    seed_count = curves.shape[1]
    samples = np.random.default_rng(0).integers(seed_count, size=(BOOTSTRAP_COUNT, seed_count))
    speedups = [compute_speedup(baseline[:, i], curves[:, i], epoch_count) for i in samples]
    low, high = np.quantile(speedups, [0.1, 0.9])
    return f"{compute_speedup(baseline, curves, epoch_count):.2f} ({low:.1f} to {high:.1f})"


def format_final_score(curves: Array) -> str:
    task_count, seed_count, _ = curves.shape
    standard_error = np.sqrt(curves[..., -1].var(1, ddof=1).sum() / seed_count) / task_count
    return f"{curves[..., -1].mean():.2f} ± {standard_error:.2f}"


def compare_variants(
    title: str, make_study: Callable[[str, int], Json], task_names: list[str], seed_count: int
) -> None:
    jobs = list(product(VARIANTS.values(), task_names, range(seed_count)))
    with ProcessPoolExecutor() as pool:
        studies = list(pool.map(partial(run_study, make_study), jobs))
    shape = (len(VARIANTS), len(task_names), seed_count)
    epoch_counts = np.reshape([sum(row["epochs"] for row in rows) for rows in studies], shape)
    full_count = int(epoch_counts.max())
    all_curves = np.reshape(
        [
            compute_score_curve(job[1], rows, full_count)
            for job, rows in zip(jobs, studies, strict=True)
        ],
        (*shape, full_count),
    )
    budgets = [full_count // 8, full_count // 4, full_count // 2]
    header = ["variant", "epochs", f"score after {TRIAL_COUNT} trials"]
    header += [f"speedup to the result of {budget} epochs" for budget in budgets]
    table = [
        [name, f"{counts.mean():.0f}", format_final_score(curves)]
        + [format_speedup(all_curves[0], curves, budget) for budget in budgets]
        for name, counts, curves in zip(VARIANTS, epoch_counts, all_curves, strict=True)
    ]
    print_table(title, header, table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=tasks.list_family_tasks("lcbench"))
    parser.add_argument("--seeds", type=int, default=10, help="per lcbench task; 0 skips them")
    parser.add_argument("--network-seeds", type=int, default=5, help="0 skips the network")
    arguments = parser.parse_args()
    if arguments.seeds:
        compare_variants(
            "lcbench: log10 regret", make_lcbench_study, arguments.tasks, arguments.seeds
        )
    if arguments.network_seeds:
        compare_variants(
            "wdcnn: validation error in %", make_network_study, ["wdcnn"], arguments.network_seeds
        )


if __name__ == "__main__":
    main()
