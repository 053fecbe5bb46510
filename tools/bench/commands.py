"""Times every command and the Python package on a small input and on a large one of another shape.

The arguments are the parts to run: recordings, studies.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import lehr
from tools.bench.common import TEMP_DIRECTORY, print_table, run_cli

#: Named operations, each of which may depend on the output of the earlier ones.
Operations = Iterator[tuple[str, Callable[[], object]]]

SAMPLE_RATE = 16000
WORKER_SCRIPT = """
import json, sys
while line := sys.stdin.readline():
    x = list(json.loads(line)["params"].values())
    for step in range(1, int(sys.argv[1]) + 1):
        metrics = {f"m{i}": sum(v * v for v in x[i::10]) + 1 / step for i in range(10)}
        print("lehr:", json.dumps({"step": step, "metrics": metrics}))
        sys.stdin.readline()
    print("lehr:", json.dumps({"done": True}))
"""


def write_recordings(directory: Path, class_count: int, files_per_class: int) -> None:
    """Writes simulated two-channel WAV files of 1 s: noise plus a class-specific sine."""
    random = np.random.default_rng(1)
    for label in range(class_count):
        frequency = 300 + 170 * label
        sine = np.sin(2 * np.pi * frequency * np.arange(SAMPLE_RATE) / SAMPLE_RATE)[:, None]
        (directory / f"fault {label}").mkdir(parents=True)
        for index in range(files_per_class):
            samples = 0.1 * (random.normal(size=(SAMPLE_RATE, 2)) + 0.3 * sine)
            name = f"fault {label}/pump_drive_end_1500rpm_take{index}.wav"
            soundfile.write(directory / name, samples, SAMPLE_RATE)


def iter_recording_operations(directory: Path, is_large: bool) -> Operations:
    data_directory, study_directory = directory / "pump", directory / "run"
    write_recordings(data_directory, *((20, 200) if is_large else (3, 5)))
    study_file = data_directory / "study.yaml"
    yield "init", partial(run_cli, "init", data_directory)
    yield "data inspect", partial(run_cli, "data", "inspect", data_directory)
    yield "check", partial(run_cli, "check", study_file)
    options = "--trials=3", "--set=budget.time=null", "--set=confirm=false", "--workers=1"
    run = partial(run_cli, "run", study_file, "--out", study_directory, *options)
    yield "run: 3 trials of auto and the test evaluation", run
    yield "rerun", partial(run_cli, "rerun", study_directory, 0)
    predict = partial(run_cli, "predict", study_directory, data_directory)
    yield "predict, all files", predict
    yield "predict --windows, as JSON", partial(predict, "--windows", "--format=json")
    yield "export", partial(run_cli, "export", study_directory, "--onnx", directory / "model.onnx")
    yield "best", partial(run_cli, "best", study_directory)
    yield "report", partial(run_cli, "report", study_directory)


def run_ask_and_tell(space: dict[str, lehr.Parameter], study_directory: Path) -> None:
    with lehr.Tuner(space, study_directory, goal="minimize", trials=100) as tuner:
        for trial in tuner:
            tuner.tell(trial, sum(x * x for x in trial.params.values()))


def iter_study_operations(directory: Path, is_large: bool) -> Operations:
    parameter_count, trial_count, step_count = (80, 5000, 40) if is_large else (3, 20, 3)
    space = {f"layer{i}.scale": lehr.Float(-1, 2) for i in range(parameter_count)}
    study_file, study_directory = directory / "study.yaml", directory / "run"
    directory.mkdir()
    study = {
        "budget": {"trials": trial_count},
        "prune": False,
        "objective": {"metric": "m0", "goal": "minimize"},
        "space": space,
        "worker": [sys.executable, "-c", WORKER_SCRIPT, str(step_count)],
    }
    study_file.write_text(json.dumps(study))
    yield "check", partial(run_cli, "check", study_file)
    yield "run", partial(run_cli, "run", study_file, "--out", study_directory)
    resume = partial(run_cli, "resume", study_directory)
    yield "resume, one more trial", partial(resume, "--trials", trial_count + 1)
    yield "resume, finished study", resume
    yield "branch, one trial", partial(run_cli, "branch", study_directory, "--trials=1")
    for command, *options in (
        ["rerun", "7"],
        ["status"],
        ["best"],
        ["show", "7"],
        ["trials"],
        ["trials", "--format=csv"],
        ["trials", "--format=json"],
        ["trials", "--sort=m3", "--columns=number,m3"],
        ["query", "SELECT * FROM results"],
        ["compare"],
        ["report"],
    ):
        yield " ".join([command, *options]), partial(run_cli, command, study_directory, *options)
    yield "Python: Study.dataframe", lehr.Study(study_directory).dataframe
    yield "Python: Tuner, 100 trials", partial(run_ask_and_tell, space, directory / "tuner")
    tune = partial(lehr.tune, goal="minimize", trials=100, folder=directory / "tune", quiet=True)
    yield "Python: tune, 100 trials", partial(tune, lambda trial: trial["layer0.scale"] ** 2, space)


def measure_seconds(operations: Operations) -> dict[str, float]:
    seconds = {}
    for name, operation in operations:
        start = time.perf_counter()
        operation()
        seconds[name] = time.perf_counter() - start
    return seconds


#: For each part: its operations, and descriptions of the small and the large input.
PARTS = {
    "recordings": (iter_recording_operations, "15 files, 3 classes", "4,000 files, 20 classes"),
    "studies": (
        iter_study_operations,
        "20 trials, 3 parameters",
        "5,000 trials, 80 parameters, 40 steps",
    ),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        iter_operations, *input_descriptions = PARTS[part]
        small, large = (
            measure_seconds(iter_operations(TEMP_DIRECTORY / f"{part}{i}", bool(i)))
            for i in range(2)
        )
        rows = ([name, f"{small[name]:.3f}", f"{large[name]:.3f}"] for name in small)
        print_table(f"Seconds per command: {part}", ["", *input_descriptions], rows)
