"""Runs the experiments in studies/examples/papers and prints the results next to the papers'.

The arguments are the parts to run: wavelet, speeds, fusions, sweeps. LEHR_BENCH_REPEATS is the
number of seeds per experiment, by default 3.
"""

import os
import statistics
import sys
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from tools.bench.common import Json, print_table
from tools.bench.recordings import make_split_override, run_example

SEEDS = range(1, 1 + int(os.environ.get("LEHR_BENCH_REPEATS", "3")))
THREAD_POOL = ThreadPoolExecutor(len(os.sched_getaffinity(0)))

#: For each seed, the best record and the trials of its study.
StudyFutures = list[Future[tuple[Json, list[Json]]]]

#: For each method: its name, lehr's `model` and `features`, and the published accuracy in %.
WAVELET_TABLE_2 = [
    ("SVM", "svm", "raw", 16.67),
    ("BP", "bp", "raw", 81.31),
    ("EMD + CNN", "wpt_cnn", "emd", 66.76),
    ("EMD + SVM", "svm", "emd_energy", 51.32),
    ("EMD + BP", "bp", "emd_energy", 87.53),
    ("WPT + CNN", "wpt_cnn", "packets", 92.13),
]
#: The UESTC speeds that stand in for the capsule paper's a, b and c (800, 1500 and 1800 rpm).
SPEEDS = [800, 1200, 1400]
CAPSULE_TABLE_3: dict[str, list[float]] = {
    "capsule": [100, 100, 100],
    "wdcnn": [99.48, 97.73, 98.43],
}
#: The columns are the training and test speeds a-b, a-c, b-a, b-c, c-a and c-b.
CAPSULE_TABLE_4 = {
    ("capsule", "single"): [94.09, 71.48, 75.53, 100, 56.73, 98.83],
    ("capsule", "overlay"): [99.30, 99.30, 87.34, 100, 78.67, 100],
    ("capsule", "stack"): [98.98, 98.98, 87.58, 100, 79.53, 100],
    ("wdcnn", "overlay"): [69.92, 66.64, 45.00, 95.47, 47.27, 96.25],
    ("wdcnn", "stack"): [74.61, 68.83, 46.41, 90.47, 50.47, 97.73],
}


def submit_studies(example: str, overrides: Json) -> StudyFutures:
    return [
        THREAD_POOL.submit(
            run_example, f"papers/{example}", {"workers": 1, "seed": seed} | overrides
        )
        for seed in SEEDS
    ]


def collect_best_records(futures: StudyFutures) -> list[Json]:
    return [future.result()[0] for future in futures]


def format_mean_std(fractions: Iterable[float]) -> str:
    """Formats the mean and standard deviation of `fractions` in percent."""
    percentages = [100 * fraction for fraction in fractions]
    deviation = f" ± {statistics.stdev(percentages):.1f}" if len(percentages) > 1 else ""
    return f"{statistics.mean(percentages):.1f}{deviation}"


def format_test_accuracy(futures: StudyFutures) -> str:
    return format_mean_std(best["test"]["accuracy"] for best in collect_best_records(futures))


def measure_wavelet_methods() -> None:
    experiments = []
    for name, model, features, published in WAVELET_TABLE_2:
        overrides = {"trainer.model": model, "trainer.features": features}
        experiments.append((name, submit_studies("wavelet_once", overrides), published))
    for optimizer in "classic", "anneal":
        futures = submit_studies("wavelet_annealing", {"optimizer": optimizer})
        experiments.append((f"WPT + CNN + SA, `{optimizer}`", futures, 97.12))
    print_table(
        "Wavelet packet paper, Table 2: test accuracy in %",
        ["method", "lehr", "paper"],
        (
            [name, format_test_accuracy(futures), f"{published}"]
            for name, futures, published in experiments
        ),
    )


def measure_speed_transfer() -> None:
    test_speeds = {train: [rpm for rpm in SPEEDS if rpm != train] for train in SPEEDS}
    speed_pairs = [(train, test) for train in SPEEDS for test in test_speeds[train]]
    futures = {
        (model, train): submit_studies(
            "capsule_speeds",
            {"trainer.model": model} | make_split_override("rpm", train, None, test_speeds[train]),
        )
        for model in CAPSULE_TABLE_3
        for train in SPEEDS
    }
    same_speed_rows, cross_speed_rows = [], []
    for model, published in CAPSULE_TABLE_3.items():
        records = {train: collect_best_records(futures[model, train]) for train in SPEEDS}
        same_speed = (format_mean_std(best["value"] for best in records[rpm]) for rpm in SPEEDS)
        same_speed_rows.append([model, *same_speed])
        same_speed_rows.append(["paper", *map(str, published)])
        cross_speed = (
            format_mean_std(
                best["diagnosis"]["conditions"]["rpm"][str(test)] for best in records[train]
            )
            for train, test in speed_pairs
        )
        cross_speed_rows.append([model, *cross_speed])
        fusion = "single" if model == "capsule" else "stack"
        cross_speed_rows.append([f"paper, `{fusion}`", *map(str, CAPSULE_TABLE_4[model, fusion])])
    print_table(
        "Capsule paper, Table 3, on UESTC: accuracy at the training speed",
        ["", *map(str, SPEEDS)],
        same_speed_rows,
    )
    print_table(
        "Capsule paper, Table 4, on UESTC with one sensor: accuracy at another speed",
        ["", *(f"{train} to {test}" for train, test in speed_pairs)],
        cross_speed_rows,
    )


def measure_sensor_fusion() -> None:
    splits = [
        make_split_override("load", 0, None, [2, 3]),
        make_split_override("load", 3, None, [0, 2]),
    ]
    futures = {
        (model, fusion): [
            submit_studies(
                "capsule_fusions", {"trainer.model": model, "trainer.fusion": fusion} | split
            )
            for split in splits
        ]
        for model, fusion in CAPSULE_TABLE_4
    }
    rows = (
        [*key, *map(format_test_accuracy, futures[key]), f"{statistics.mean(published):.1f}"]
        for key, published in CAPSULE_TABLE_4.items()
    )
    header = ["model", "fusion", "load 0 to 2 and 3", "load 3 to 0 and 2", "paper, across speeds"]
    print_table("Capsule paper, Table 4, on CWRU with two sensors", header, rows)


def measure_parameter_sweeps() -> None:
    published_choices = {"batch_size": "24", "epochs": "120", "kernels": "[3, 3, 3]"}
    futures = {name: submit_studies(f"capsule_{name}", {}) for name in published_choices}
    for name, published in published_choices.items():
        # For each grid point, its trial under each seed.
        points = list(zip(*(future.result()[1] for future in futures[name]), strict=True))
        header = [name, *(str(trials[0]["params"][name]) for trials in points)]
        accuracies = (format_mean_std(trial["value"] for trial in trials) for trials in points)
        seconds = (statistics.mean(trial["seconds"] for trial in trials) for trials in points)
        print_table(
            f"Capsule paper, {name} sweep on UESTC, 800 to 1400 rpm; the paper chose {published}",
            header,
            [["accuracy", *accuracies], ["seconds", *(f"{mean:.0f}" for mean in seconds)]],
        )


PARTS = {
    "wavelet": measure_wavelet_methods,
    "speeds": measure_speed_transfer,
    "fusions": measure_sensor_fusion,
    "sweeps": measure_parameter_sweeps,
}

if __name__ == "__main__":
    print(f"Each result is the mean and standard deviation over {len(SEEDS)} seeds.")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
