"""Runs the `lehr` executable as a subprocess and parses its output."""

import json
import os
import subprocess
import time
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parent.parent
BIN_DIRECTORY = Path(os.environ.get("LEHR_BIN", REPOSITORY_ROOT / "build/bin"))
#: Bounds every wait, so that a hang fails its test. Sanitized builds are much slower.
TIMEOUT_SECONDS = 1200 if "ASAN_OPTIONS" in os.environ else 300
INHERITED_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


def wait_until(predicate, poll_seconds=0.01):
    """Polls `predicate` until it returns a true value. Fails after TIMEOUT_SECONDS."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, f"{predicate} is false after {TIMEOUT_SECONDS} s"
        time.sleep(poll_seconds)


def is_process_alive(pid):
    """Returns False if the process does not exist or is a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def write_executable(path, text):
    path.write_text(text)
    path.chmod(0o755)


class CliDriver:
    """Runs `lehr` commands in one working directory.

    The study file is `study.yaml`. The parameter `out` is the study directory, as in `--out`.
    """

    def __init__(self, directory):
        self.directory = directory
        self.bin_directory = BIN_DIRECTORY
        self.command_prefix = []
        self.preexec_fn = None
        # No conda environment is active, so the executables must find their libraries by RPATH.
        self.env = {"PATH": "/usr/bin:/bin"}
        self.env |= {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        self._processes = []

    def __call__(self, *arguments, exit_code=0):
        """Runs `lehr ARGUMENTS`, asserts its exit code, and returns the CompletedProcess."""
        result = self.run_unchecked(*arguments)
        assert result.returncode == exit_code, result.stdout + result.stderr
        return result

    def run_unchecked(self, *arguments):
        process = self.start_command(*arguments)
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def start_command(self, *arguments):
        """Starts `lehr ARGUMENTS` in the background and returns the Popen."""
        process = subprocess.Popen(
            [*self.command_prefix, self.bin_directory / "lehr", *map(str, arguments)],
            cwd=self.directory,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=self.preexec_fn,
        )
        self._processes.append(process)
        return process

    def kill_processes(self):
        """Kills and reaps every process that this driver started."""
        while self._processes:
            with self._processes.pop() as process:
                process.kill()

    def write_study(self, **study):
        """Writes study.yaml as JSON, which is a subset of YAML."""
        (self.directory / "study.yaml").write_text(json.dumps(study, indent=1))

    def run_study(self, *arguments, out="out", exit_code=0):
        return self("run", "study.yaml", "--out", out, *arguments, exit_code=exit_code)

    def start_study(self, *arguments, out="out"):
        return self.start_command("run", "study.yaml", "--out", out, *arguments)

    def read_json(self, *arguments, exit_code=0):
        return json.loads(self(*arguments, "--format", "json", exit_code=exit_code).stdout)

    def read_trials(self, out="out"):
        return self.read_json("trials", out)

    def read_best(self, out="out"):
        return self.read_json("best", out)

    def read_status(self, out="out"):
        return self.read_json("status", out)

    def run_query(self, sql, out="out"):
        return self.read_json("query", out, sql)

    def wait_for_row(self, sql, out="out"):
        """Waits until the query returns a row. The study need not exist yet."""
        wait_until(
            lambda: "{" in self.run_unchecked("query", out, sql, "--format", "json").stdout,
            poll_seconds=0.05,  # Each poll starts a process.
        )
