"""Times whole `lehr run` trials against PyTorch, and wavelet packets against PyWavelets."""

import json
import subprocess
import sys
import time

import numpy as np
import pywt
from scipy.io import savemat

from tools.bench.common import (
    TEMP_DIRECTORY,
    Json,
    compare_timings,
    get_simulated_table,
    measure_median_ms,
    pin_to_one_core,
    print_table,
    run_study,
    sample_default_space,
    start_lehr_timer,
)
from tools.bench.paper_settings import PAPER_SETTINGS
from tools.bench.torch_trial import compute_wavelet_packets


def make_study(settings: Json, **overrides: object) -> Json:
    trainer = settings | {"device": "cpu", "data": {"recordings": get_simulated_table()}}
    return {"space": {}, "workers": 1, "trainer": trainer} | overrides


def compare_worker_counts(model: str) -> list[str]:
    """Compares two workers with one, on 8 trials of about 0.5 s each."""
    model_overrides = {"wdcnn": {"epochs": 5}, "capsule": {"hop": 512}}.get(model, {})
    settings = {"model": model, "epochs": 1} | model_overrides
    space = {"learning_rate": {"type": "float", "low": 1e-3, "high": 2e-3}}
    study = make_study(settings, space=space, optimizer="random", budget={"trials": 8})
    result = compare_timings(
        lambda: run_study(study | {"workers": 2}).seconds, lambda: run_study(study).seconds, 3
    )
    times = f"{result.lehr_time:.1f}", f"{result.baseline_time:.1f}"
    return [model, *times, result.format_speedup()]


def compare_trial(model: str) -> list[str]:
    """Trains the start point of the default space without augmentation, as the baseline does."""
    settings = (
        PAPER_SETTINGS[model]
        | sample_default_space(model, 1, "anneal")[0]
        | dict.fromkeys(("dilution", "colouring", "noise"), 0)
    )
    lehr_accuracies, baseline_accuracies, seconds_without_imports = [], [], []

    def run_lehr() -> float:
        study_result = run_study(make_study(settings))
        lehr_accuracies.append(study_result.best["test"]["accuracy"])
        return study_result.seconds

    def run_baseline() -> float:
        start = time.perf_counter()
        arguments = get_simulated_table(), json.dumps(settings)
        command = [sys.executable, "-m", "tools.bench.torch_trial", *arguments]
        accuracy, seconds = map(float, subprocess.check_output(command).split())
        baseline_accuracies.append(accuracy)
        seconds_without_imports.append(seconds)
        return time.perf_counter() - start

    result = compare_timings(run_lehr, run_baseline, 3)
    return [
        model,
        f"{result.lehr_time:.1f}",
        f"{result.baseline_time:.1f}",
        result.format_speedup(),
        f"{np.median(seconds_without_imports) / result.lehr_time:.1f}",
        f"{np.mean(lehr_accuracies):.3f}, {np.mean(baseline_accuracies):.3f}",
    ]


def compare_wavelet_packets(window: int, wavelet: str, level: int) -> list[str]:
    """Transforms 256 windows. The baseline is the faster of WaveletPacket and a batched DWT."""
    windows = np.random.default_rng(1).normal(size=(256, window)).astype(np.float32)

    def compute_with_packet_tree() -> object:
        tree = pywt.WaveletPacket(windows, wavelet, "periodization", level)
        return np.stack([node.data for node in tree.get_level(level, "freq")], axis=1)

    baselines = [compute_with_packet_tree, lambda: compute_wavelet_packets(windows, wavelet, level)]
    settings = {
        "model": "wpt_cnn",
        "window": window,
        "wavelet": wavelet,
        "level": level,
        "scaling": "none",
    }
    job = {"what": "features", "settings": settings, "channels": 1, "classes": 2}
    with start_lehr_timer(job, 0.1) as (lehr_timer, _):
        result = compare_timings(
            lehr_timer, lambda: min(measure_median_ms(baseline, 0.1) for baseline in baselines), 5
        )
    times = f"{result.lehr_time:.3f}", f"{result.baseline_time:.2f}"
    return [f"{window}, {wavelet}, level {level}", *times, result.format_speedup()]


def measure_capsule_training_seconds() -> float:
    """Trains on noise of the paper's size: 4 recordings of 2 x 65,536 samples, or 848 windows."""
    random, rows = np.random.default_rng(1), ["file,label,sample_rate,channels,part"]
    for partition in "train", "validation", "test":
        for label in range(4):
            file_name = f"{partition}{label}.mat"
            savemat(TEMP_DIRECTORY / file_name, {"x": random.normal(size=(65536, 2))})
            rows.append(f"{file_name},{label},20000,1+2,{partition}")
    table = TEMP_DIRECTORY / "noise.csv"
    table.write_text("\n".join(rows))
    split = {"by": "part", "train": "train", "validation": "validation", "test": "test"}
    study = make_study({"model": "capsule", "hop": 300, "fusion": "stack", "refit": False})
    study["trainer"]["data"] = {"recordings": str(table), "split": split}
    result = run_study(study)
    assert result.trials[0]["metrics"]["steps"] == 120 * 36
    return result.seconds


def main() -> None:
    header = ["network", "two workers, s", "one worker, s", "speedup (range)"]
    print_table("Study of 8 trials", header, map(compare_worker_counts, PAPER_SETTINGS))
    pin_to_one_core()
    header = [
        "network",
        "lehr, s",
        "PyTorch, s",
        "speedup (range)",
        "speedup excluding imports",
        "accuracy: lehr, PyTorch",
    ]
    rows = map(compare_trial, PAPER_SETTINGS)
    print_table("Whole trial on one core, from reading files to test accuracy", header, rows)
    cases = [(400, "db4", 3), (400, "db10", 5), (2048, "haar", 4), (8192, "coif3", 6)]
    print_table(
        "Wavelet packet transform of 256 windows",
        ["window, wavelet", "lehr, ms", "PyWavelets, ms", "speedup (range)"],
        (compare_wavelet_packets(*case) for case in cases),
    )
    seconds = measure_capsule_training_seconds()
    print(f"\nFull training run of the capsule paper on one core: {seconds:.0f} s")


if __name__ == "__main__":
    main()
