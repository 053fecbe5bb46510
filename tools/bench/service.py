"""Times `lehr predict` against ONNX Runtime, and file reading against pandas and SciPy.

Also measures how time and memory scale with the input size. Everything runs on one core.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import soundfile
from scipy.io import loadmat, savemat

from tools.bench.common import (
    BIN_DIRECTORY,
    TEMP_DIRECTORY,
    Json,
    compare_timings,
    get_simulated_table,
    measure_median_ms,
    pin_to_one_core,
    print_table,
    run_cli,
    start_lehr_timer,
)

MODEL_SETTINGS: list[Json] = [
    {"model": "wpt_cnn", "window": 400, "epochs": 1},
    {"model": "wdcnn", "window": 2048, "epochs": 1},
    {"model": "capsule", "window": 2048, "epochs": 1, "reconstruction": 0},
    {"model": "svm", "window": 2048, "features": "packet_energy"},
    {"model": "linear", "window": 4096, "features": "spectrum+envelope"},
]
NOISE = np.random.default_rng(1).normal(size=10_000_000)


def train_model(settings: Json) -> Path:
    """Returns the study directory, which is named after the model."""
    study_directory = TEMP_DIRECTORY / str(settings["model"])
    study_file = TEMP_DIRECTORY / "study.yaml"
    trainer = settings | {"hop": settings["window"], "data": {"recordings": get_simulated_table()}}
    study_file.write_text(json.dumps({"space": {}, "trainer": trainer}))
    run_cli("run", study_file, "--out", study_directory)
    return study_directory


def compare_prediction(settings: Json) -> list[str]:
    """Compares throughput and single-window latency.

    lehr's throughput covers the whole command on a file. ONNX Runtime uses its fastest batch size.
    """
    study_directory, window = train_model(settings), settings["window"]
    onnx_path, noise_path = study_directory / "model.onnx", TEMP_DIRECTORY / "noise.npy"
    run_cli("export", study_directory, "--onnx", onnx_path, "--rpm", 1800)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_path, options)
    windows = NOISE[: len(NOISE) // window * window].astype(np.float32).reshape(-1, 1, window)
    np.save(noise_path, windows.ravel())

    def measure_onnx_window_ms(batch_size: int) -> float:
        batch_ms = measure_median_ms(
            lambda: session.run(None, {"windows": windows[:batch_size]}), 0.05
        )
        return batch_ms / batch_size

    def measure_lehr_window_ms() -> float:
        command_ms = measure_median_ms(
            lambda: run_cli("predict", study_directory, noise_path, "--rpm", 1800), 0
        )
        return command_ms / len(windows)

    batch_size = min((1, 8, 32, 256), key=measure_onnx_window_ms)
    batched = compare_timings(measure_lehr_window_ms, lambda: measure_onnx_window_ms(batch_size), 3)
    job = {"what": "predict", "model": str(study_directory / "model.safetensors")}
    with start_lehr_timer(job, 0.05) as (lehr_timer, _):
        single = compare_timings(lehr_timer, lambda: measure_onnx_window_ms(1), 5)
    return [
        settings["model"],
        f"{1000 / batched.lehr_time:.0f}",
        f"{1000 / batched.baseline_time:.0f}",
        batched.format_speedup(),
        f"{1000 * single.lehr_time:.0f}",
        f"{1000 * single.baseline_time:.0f}",
        single.format_speedup(),
    ]


def compare_reading(name: str) -> list[str]:
    path = TEMP_DIRECTORY / name.replace(" ", "_")
    if path.suffix == ".csv":
        table = np.c_[np.arange(2_000_000) / 12000, NOISE[:4_000_000].reshape(-1, 2)]
        np.savetxt(path, table, "%.6f", ",", header="time,x,y", comments="")
    else:
        savemat(path, {"x": NOISE.round(3)}, do_compression="compressed" in name)
    read_file = pd.read_csv if path.suffix == ".csv" else loadmat
    with start_lehr_timer({"what": "read", "file": str(path)}, 0) as (lehr_timer, _):
        result = compare_timings(
            lehr_timer, lambda: measure_median_ms(lambda: read_file(path), 0), 3
        )
    times = f"{result.lehr_time:.0f}", f"{result.baseline_time:.0f}"
    return [name, f"{path.stat().st_size / 1e6:.0f}", *times, result.format_speedup()]


def measure_resource_usage(*arguments: object) -> tuple[float, float]:
    """Returns the seconds of a lehr command and the peak MiB of its largest process."""
    start = time.perf_counter()
    # A direct child's peak memory would include the pages that it inherits from this process.
    script = (
        "import os,sys;os.system(sys.argv[1]);import resource as r;print(r.getrusage(-1).ru_maxrss)"
    )
    command = (
        " ".join(f"'{argument}'" for argument in (BIN_DIRECTORY / "lehr", *arguments))
        + " >/dev/null 2>&1 || echo failed"
    )
    peak_kib = subprocess.check_output([sys.executable, "-S", "-c", script, command])
    return time.perf_counter() - start, int(peak_kib) / 1024


def measure_long_recording(minutes: int) -> list[str]:
    """Requires the wdcnn study from compare_prediction()."""
    path = TEMP_DIRECTORY / "long.wav"
    one_minute = (3000 * NOISE[: 60 * 16000]).astype(np.int16)
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        for _ in range(minutes):
            file.write(one_minute)
    seconds, peak_mib = measure_resource_usage(
        "predict", TEMP_DIRECTORY / "wdcnn", path, "--windows"
    )
    return [f"predict on {minutes} min at 16 kHz, resampled", f"{seconds:.1f}", f"{peak_mib:.0f}"]


def measure_large_study(scale: int) -> list[str]:
    """Trains on noise. At `scale` 1, the recordings match CWRU's 10 classes in count and length."""
    random, rows = np.random.default_rng(2), ["file,label,sample_rate"]
    recording_count = 40 * scale
    for i in range(recording_count):
        np.save(TEMP_DIRECTORY / f"{i}.npy", random.standard_normal(121_000, np.float32))
        rows.append(f"{i}.npy,{i % 10},12000")
    (TEMP_DIRECTORY / "large.csv").write_text("\n".join(rows))
    trainer = {"model": "wdcnn", "epochs": 1, "data": {"recordings": "large.csv"}}
    study_file, study_directory = TEMP_DIRECTORY / "large.yaml", TEMP_DIRECTORY / f"large{scale}"
    study_file.write_text(json.dumps({"space": {}, "trainer": trainer}))
    seconds, peak_mib = measure_resource_usage("run", study_file, "--out", study_directory)
    return [f"one-epoch study on {recording_count} recordings", f"{seconds:.1f}", f"{peak_mib:.0f}"]


def main() -> None:
    pin_to_one_core()
    header = [
        "model",
        "lehr, windows/s",
        "ONNX Runtime",
        "speedup (range)",
        "lehr, latency in µs",
        "ONNX Runtime",
        "speedup (range)",
    ]
    print_table(
        f"Prediction, compared with ONNX Runtime {onnxruntime.__version__}",
        header,
        map(compare_prediction, MODEL_SETTINGS),
    )
    header = ["file", "MB", "lehr, ms", "pandas or SciPy, ms", "speedup (range)"]
    file_names = ["three columns.csv", "plain.mat", "compressed.mat"]
    print_table("File reading", header, map(compare_reading, file_names))
    rows = [*map(measure_long_recording, (1, 600)), *map(measure_large_study, (1, 10))]
    print_table("Scaling with input size", ["", "seconds", "peak MiB"], rows)


if __name__ == "__main__":
    main()
