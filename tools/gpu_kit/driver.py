"""Runs the parts of the GPU kit, each in its own process, and collects their results in gpu.json.

The part NAME is the function run_NAME, which yields result dictionaries. If a part fails, the
results that it has already yielded are kept.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

KIT_DIRECTORY = Path(os.environ["LEHR_KIT"])
TOTAL_TIMEOUT_SECONDS = 470

#: Each part's module and timeout in seconds, with the most informative parts first.
PARTS = {
    "machine": ("gpu_kit.checks", 20),
    "kernel_tests": ("gpu_kit.checks", 40),
    "studies": ("gpu_kit.studies", 60),
    "steps": ("bench.gpu.steps", 40),
    "profile": ("bench.gpu.steps", 15),
    "tuning": ("bench.gpu.steps", 40),
    "trials": ("bench.gpu.trials", 70),
    "pytorch_steps": ("bench.gpu.steps", 60),
    "pytorch_reference": ("gpu_kit.checks", 50),
    "sanitizer": ("gpu_kit.checks", 50),
    "cpu_trials": ("bench.gpu.trials", 150),
    "optuna_trials": ("bench.gpu.optuna_trials", 100),
    "accuracy": ("gpu_kit.studies", 50),
    "automatic_device": ("gpu_kit.studies", 30),
    "libtorch_trials": ("bench.gpu.trials", 80),
}

PART_SCRIPT = """
import importlib, json, sys
with open(sys.argv[3], "w", buffering=1) as file:
    for row in getattr(importlib.import_module("tools." + sys.argv[1]), "run_" + sys.argv[2])():
        print(json.dumps(row), file=file)
"""


def run_part(name: str, timeout: float, log_path: Path) -> dict[str, Any]:
    rows_path = log_path.with_name("rows.jsonl")
    rows_path.write_text("")
    command = [sys.executable, "-P", "-c", PART_SCRIPT, PARTS[name][0], name, str(rows_path)]
    start = time.monotonic()
    with log_path.open("a") as log:
        print(f"== {name}", file=log, flush=True)
        log_offset = log.tell()
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        status = "passed" if process.wait(timeout) == 0 else "failed"
    except subprocess.TimeoutExpired:
        status = "timed out"
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    rows = [json.loads(line) for line in rows_path.read_text().splitlines()]
    rows_path.unlink()
    if status == "passed" and all("skipped" in row for row in rows):
        status = "skipped"
    result = {"status": status, "seconds": round(time.monotonic() - start, 1), "results": rows}
    if status in ("failed", "timed out"):
        result["log_tail"] = log_path.read_bytes()[log_offset:][-2000:].decode(errors="replace")
    return result


def configure_environment(is_dry_run: bool) -> None:
    # The kit's packages are for Python 3.12, so system packages take precedence.
    paths = [
        os.environ["PYTHONPATH"],
        sysconfig.get_path("platlib"),
        str(KIT_DIRECTORY / "packages"),
    ]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.environ["LEHR_BIN"] = str(KIT_DIRECTORY / ("emulated" if is_dry_run else "bin"))
    os.environ["LEHR_DRY_RUN"] = "1" if is_dry_run else ""
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "32"  # The value that lehr-train-gpu sets.


def main() -> int:
    parser = argparse.ArgumentParser("run", description="Tests and benchmarks lehr on a GPU.")
    parser.add_argument(
        "--dry-run", action="store_true", help="use tiny inputs and the CPU emulator"
    )
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("parts", nargs="*", help="default: all of " + ", ".join(PARTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}; expected: {', '.join(PARTS)}")
    configure_environment(arguments.dry_run)
    directory = arguments.output_directory.absolute()
    directory.mkdir(parents=True, exist_ok=True)

    label = "CPU emulation with tiny inputs: not GPU results" if arguments.dry_run else "GPU"
    parts: dict[str, Any] = {}
    report = {"emulated": arguments.dry_run, "label": label, "parts": parts}
    print(label, flush=True)
    deadline = time.monotonic() + TOTAL_TIMEOUT_SECONDS
    for name in arguments.parts or PARTS:
        timeout = min(PARTS[name][1], deadline - time.monotonic())
        parts[name] = (
            run_part(name, timeout, directory / "gpu.log")
            if timeout > 1
            else {"status": "not run: total timeout exceeded", "seconds": 0}
        )
        (directory / "gpu.json.part").write_text(json.dumps(report, indent=1))
        (directory / "gpu.json.part").replace(directory / "gpu.json")
        print(f"{name}: {parts[name]['status']} in {parts[name]['seconds']} s", flush=True)
    return int(any(part["status"] not in ("passed", "skipped") for part in parts.values()))


if __name__ == "__main__":
    sys.exit(main())
