"""Shared benchmark utilities: running lehr's executables, timing comparisons and result tables."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

BIN_DIRECTORY = Path(os.environ.get("LEHR_BIN", "build/bin")).absolute()

Json = dict[str, Any]
#: Performs one measurement and returns the elapsed time.
Timer = Callable[[], float]

_temporary_directory = TemporaryDirectory(prefix="lehr-bench-")
TEMP_DIRECTORY = Path(_temporary_directory.name)


def pin_to_one_core() -> None:
    """Restricts this process and its future children to one CPU core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


@dataclass
class TimingComparison:
    """The median times of lehr and a baseline, and the speedup of lehr in each round."""

    lehr_time: float
    baseline_time: float
    round_speedups: list[float]

    @property
    def speedup(self) -> float:
        return self.baseline_time / self.lehr_time

    def format_speedup(self) -> str:
        low, high = min(self.round_speedups), max(self.round_speedups)
        return f"{self.speedup:.2f} ({low:.1f} to {high:.1f})"


def compare_timings(lehr_timer: Timer, baseline_timer: Timer, round_count: int) -> TimingComparison:
    """Interleaves the two timers, so that transient system load affects both."""
    rounds = [(lehr_timer(), baseline_timer()) for _ in range(round_count)]
    lehr_time, baseline_time = (statistics.median(times) for times in zip(*rounds, strict=True))
    return TimingComparison(
        lehr_time, baseline_time, [baseline / lehr for lehr, baseline in rounds]
    )


def measure_median_ms(function: Callable[[], object], min_seconds: float) -> float:
    """Calls `function` at least 3 times and for at least `min_seconds` in total."""
    durations: list[float] = []
    while sum(durations) < min_seconds or len(durations) < 3:
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return 1000 * statistics.median(durations)


@contextmanager
def start_lehr_timer(job: Json, min_seconds: float) -> Iterator[tuple[Timer, Json]]:
    """Starts `lehr-time` on `job`. Yields a timer in milliseconds and the job's metadata."""
    command = [str(BIN_DIRECTORY / "lehr-time"), json.dumps(job)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:

        def measure_ms() -> float:
            assert process.stdout
            print(min_seconds, file=process.stdin)
            return float(process.stdout.readline())

        assert process.stdout
        yield measure_ms, json.loads(process.stdout.readline())


def run_cli(*arguments: object) -> str:
    """Runs `lehr` and returns its stdout. Raises RuntimeError with its stderr on failure."""
    command = [str(BIN_DIRECTORY / "lehr"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


def read_cli_json(*arguments: object) -> Any:
    """Runs `lehr` with --format=json and returns the parsed output."""
    return json.loads(run_cli(*arguments, "--format=json"))


@dataclass
class StudyResult:
    seconds: float
    trials: list[Json]
    best: Json


def run_study(study: Json) -> StudyResult:
    """Times `lehr run`. Confirmation and pruning are disabled unless `study` enables them."""
    with TemporaryDirectory(dir=TEMP_DIRECTORY) as directory:
        study_file, output_directory = Path(directory, "study.yaml"), Path(directory, "out")
        study_file.write_text(json.dumps({"confirm": False, "prune": False} | study))
        start = time.perf_counter()
        run_cli("run", study_file, "--out", output_directory)
        seconds = time.perf_counter() - start
        trials = read_cli_json("trials", output_directory)
        return StudyResult(seconds, trials, read_cli_json("best", output_directory))


@cache
def get_simulated_table() -> str:
    """Returns the path of a recordings table with 12 simulated recordings of 96,000 samples."""
    subprocess.run([BIN_DIRECTORY / "lehr-simulate", TEMP_DIRECTORY / "simulated"], check=True)
    return str(TEMP_DIRECTORY / "simulated/recordings.csv")


def sample_default_space(model: str, count: int, optimizer: str = "random") -> list[Json]:
    """Returns the first `count` proposals of `optimizer`; anneal begins with the start point."""
    data = {"recordings": get_simulated_table()}
    trainer = {"model": model, "device": "cpu", "hop": 10**6, "data": data}
    result = run_study({"optimizer": optimizer, "budget": {"trials": count}, "trainer": trainer})
    return [trial["params"] for trial in result.trials]


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Prints a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)
