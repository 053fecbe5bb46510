"""`tools/dev bench regimes [REGIME...]`: compares lehr with its peers in each search regime."""

import sys
from functools import partial
from typing import Any

import numpy as np

from tools.bench.search import lehr_runs
from tools.bench.search.baseline_runs import load_or_compute
from tools.bench.search.curves import RegretCurves, get_process_pool, print_table
from tools.bench.search.regime_peers import PEERS
from tools.bench.search.regime_tasks import REGIMES
from tools.bench.search.tasks import load_task

SEED_COUNT = 6
LEHR = "lehr"


def compute_lehr_regret(overrides: dict[str, Any], task_name: str, seed: int) -> float:
    regime = REGIMES[task_name.split("/")[0]]
    # `reproducible` keeps all workers' trials pending, as trials of equal duration would.
    settings = {"budget": {"trials": regime.trial_count}, "workers": regime.worker_count}
    settings["reproducible"] = regime.worker_count > 1
    return lehr_runs.measure_final_regret(settings | overrides, task_name, seed)


def compute_peer_regret(peer_name: str, task_name: str, seed: int) -> float:
    peer, regime = PEERS[peer_name], REGIMES[task_name.split("/")[0]]
    compute = partial(peer.compute_regret, load_task(task_name, seed), regime, seed)
    return float(load_or_compute(peer_name, peer.package, task_name, seed, compute))


def measure_scores(
    compute_regret: partial[float], regime_name: str, seed_count: int
) -> RegretCurves:
    """Returns the final log regret of each task and seed, as curves of length 1."""
    regime = REGIMES[regime_name]
    task_names = [f"{regime_name}/{name}" for name in regime.tasks]
    jobs = [(name, seed) for name in task_names for seed in range(seed_count)]
    regrets = get_process_pool().map(compute_regret, *zip(*jobs, strict=True))
    scores = np.array([regime.compute_score(regret) for regret in regrets])
    return RegretCurves(zip(task_names, scores.reshape(-1, seed_count, 1), strict=True))


def measure_tuners(regime_name: str) -> dict[str, RegretCurves]:
    results = {LEHR: measure_scores(partial(compute_lehr_regret, {}), regime_name, SEED_COUNT)}
    for name, peer in PEERS.items():
        if seed_count := peer.seed_counts.get(regime_name):
            compute_regret = partial(compute_peer_regret, name)
            results[name] = measure_scores(compute_regret, regime_name, seed_count)
    return results


def format_row(label: str, results: dict[str, RegretCurves], task_names: list[str]) -> list[str]:
    means = {tuner: curves.compute_mean(task_names) for tuner, curves in results.items()}
    lehr = means.pop(LEHR)
    best_peer = min(means.values(), key=lambda mean: mean.values[0])
    lead = best_peer.values[0] - lehr.values[0]
    standard_error = np.hypot(best_peer.standard_errors[0], lehr.standard_errors[0])
    peer_cells = [f"{means[name].values[0]:.2f}" if name in means else "" for name in PEERS]
    return [label, f"{lehr.values[0]:.2f}", *peer_cells, f"{lead:.2f} ± {standard_error:.2f}"]


def main(regime_names: list[str]) -> None:
    tables: dict[str, list[list[str]]] = {"all tasks": [], "held-out tasks": [], "each task": []}
    for name in regime_names:
        results = measure_tuners(name)
        held_out = [f"{name}/{task}" for task in REGIMES[name].list_held_out_tasks()]
        tables["all tasks"].append(format_row(name, results, list(results[LEHR])))
        tables["held-out tasks"].append(format_row(name, results, held_out))
        tables["each task"] += [format_row(task, results, [task]) for task in results[LEHR]]
    header = ["tasks", LEHR, *PEERS, "lead over the best peer"]
    for title, rows in tables.items():
        print_table(f"Final log10 regret on {title}", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(REGIMES))
