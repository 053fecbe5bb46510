"""The GPU kit's kernel tests: against the CPU, against PyTorch, and under compute-sanitizer."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.bench.common import BIN_DIRECTORY, run_cli
from tools.bench.gpu.tasks import CORE_COUNT, IS_DRY_RUN, KIT_DIRECTORY, Rows


def run_command(*command: object) -> str:
    """Logs and returns the command's output. Raises CalledProcessError if it fails."""
    result = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    print(result.stdout, flush=True)
    result.check_returncode()
    return result.stdout


def run_cuda_tests(pattern: str, *wrapper: str) -> int:
    """Returns the number of tests that passed."""
    output = run_command(*wrapper, BIN_DIRECTORY / "lehr-cuda-tests", f"--gtest_filter={pattern}")
    assert "SKIPPED" not in output, "CUDA tests were skipped because no GPU was found"
    return int(re.findall(r"PASSED +\] (\d+)", output)[0])


def run_machine() -> Rows:
    """Reports the lehr version and the hardware."""
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    yield {"lehr": run_cli("--version"), "cpu": cpu, "cores": CORE_COUNT}
    if not IS_DRY_RUN:
        query = "--query-gpu=name,driver_version,memory.total,compute_cap"
        yield {"gpus": run_command("nvidia-smi", query, "--format=csv,noheader").splitlines()}


def run_kernel_tests() -> Rows:
    yield {"passed": run_cuda_tests("*")}


def run_pytorch_reference() -> Rows:
    os.environ["OMP_NUM_THREADS"] = "2"
    tests = KIT_DIRECTORY / "source/tests"
    output = run_command(
        *(sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider"),
        *("-o", f"pythonpath={tests}", tests / "reference/test_networks.py"),
        *("-k", "cuda and odd" if IS_DRY_RUN else "cuda"),
    )
    yield {"summary": output.splitlines()[-1]}


def run_sanitizer() -> Rows:
    if IS_DRY_RUN or not shutil.which("compute-sanitizer"):
        yield {"skipped": "requires a GPU and compute-sanitizer"}
        return

    def run_tool(tool: str) -> int:
        pattern = "*Checkpoint*:*Features*" + (":*RandomLayouts*" if tool == "memcheck" else "")
        return run_cuda_tests(pattern, "compute-sanitizer", "--error-exitcode=9", f"--tool={tool}")

    tools = ["memcheck", "racecheck", "synccheck"]
    with ThreadPoolExecutor(len(tools)) as pool:
        for tool, count in zip(tools, pool.map(run_tool, tools), strict=True):
            yield {"tool": tool, "passed": count}
