"""Selects where the trials of tune() run: in forked, spawned or remote workers, or in process."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from lehr._fork_safety import UnsafeForkError
from lehr._fork_server import ForkServer
from lehr._in_process import InProcessWorker, InputWaiter
from lehr._program import InputError
from lehr._random_state import load_final_states
from lehr._runner_process import RunnerProcess, open_memory_file
from lehr._worker import TRANSFER_VARIABLE, Objective


def _get_shared_path(file: BinaryIO) -> str:
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"


def is_remote_launcher(launcher: object) -> bool:
    kind = launcher.get("kind", "remote") if isinstance(launcher, Mapping) else launcher
    return kind not in (None, "local")


class WorkerSource:
    def __init__(self, objective: Objective, config: Mapping[str, Any], in_process: bool) -> None:
        #: The study file for the runner. See _worker.py for the command line in `worker`.
        self.config = {**config, **({"workers": 1} if in_process else {})}
        limits = config.get("per_trial")
        self._limits = limits if isinstance(limits, Mapping) else {}
        variables = config.get("env")
        self._variables = variables if isinstance(variables, Mapping) else {}
        self._objective = objective._replace(is_parallel=self.config.get("workers", 1) != 1)
        self._is_remote = is_remote_launcher(config.get("launcher"))
        #: Why local workers are spawned instead of forked; empty if they are not.
        self.spawn_reason = ""
        self._is_in_process = in_process
        self._in_process_worker: InProcessWorker | None = None
        #: The variables for spawned workers; None if the runner requests workers from the caller.
        self.environment: dict[str, str] | None = None
        self._stack = contextlib.ExitStack()

    @contextlib.contextmanager
    def capture_state(self, runner: RunnerProcess) -> Iterator[None]:
        """Captures the caller's state for the workers of `runner`. The exit waits for them."""
        with self._stack:
            with RunnerProcess.start_lock:
                if self._is_in_process:
                    self._start_in_process_worker(runner)
                elif self._is_remote:
                    self._pickle_objective("the launcher starts workers on other hosts")
                    self.environment = {}
                else:
                    self._start_local_workers(runner)
            yield

    def is_forked(self) -> bool:
        return self.environment is None and not self._is_in_process

    def run_trials(self, wait_for_input: InputWaiter) -> None:
        """With `in_process`, runs trials until the runner exits. Otherwise does nothing."""
        if self._in_process_worker:
            self._in_process_worker.run_trials(wait_for_input)

    def close_in_process_worker(self) -> None:
        if self._in_process_worker:
            self._in_process_worker.close()

    def store_objective(self, directory: Path, save_data: bool, same_program: bool) -> None:
        """Stores the objective for the commands and for remote workers."""
        from lehr._pickling import store_objective

        path = directory / self.config["worker"][4]
        has_size_limit = not (save_data or self._is_remote)
        store_objective(self._objective, self._variables, path, has_size_limit, same_program)

    def _start_in_process_worker(self, runner: RunnerProcess) -> None:
        settings = [
            f"per_trial.{key}" for key in ("memory", "threads", "gpus") if key in self._limits
        ]
        for setting in settings + (["launcher"] if self._is_remote else []):
            raise InputError(f"{setting} needs worker processes; remove it or in_process=True")
        self._in_process_worker = InProcessWorker(self._objective, runner.server_socket)

    def _start_local_workers(self, runner: RunnerProcess) -> None:
        state_file = self._stack.enter_context(open_memory_file())
        self._stack.callback(load_final_states, state_file)
        state_path = _get_shared_path(state_file)
        # Libraries read their variables when they are loaded, which precedes a fork.
        if any(os.environ.get(name) != str(value) for name, value in self._variables.items()):
            with contextlib.suppress(InputError):
                self._prepare_spawned_workers("`env` is set", state_path)
                return
        try:
            self._start_fork_server(runner, state_path)
        except UnsafeForkError as error:
            self._prepare_spawned_workers(f"this process cannot be forked ({error})", state_path)

    def _start_fork_server(self, runner: RunnerProcess, state_path: str) -> None:
        has_thread_count = self._limits.get("threads") is not None
        server = ForkServer(self._objective, runner.server_socket, state_path, has_thread_count)
        self._stack.callback(server.wait_for_exit)
        # The server exits with the runner, so that must precede the wait.
        self._stack.callback(runner.close)
        runner.server_socket.close()

    def _prepare_spawned_workers(self, reason: str, state_path: str) -> None:
        paths = [*self._pickle_objective(reason), state_path]
        self.spawn_reason = reason
        self.environment = {TRANSFER_VARIABLE: os.pathsep.join(paths)}

    def _pickle_objective(self, reason: str) -> list[str]:
        """Returns the paths of two files in shared memory: the pickle, and its large buffers."""
        from lehr._pickling import dump_objective

        files = [self._stack.enter_context(open_memory_file()) for _ in range(2)]
        try:
            dump_objective(self._objective, self._variables, files[0], buffer_file=files[1])
        except Exception as error:
            raise InputError(
                f"{reason}, and the function cannot be pickled for new worker processes: {error}; "
                "create that object inside the function, or pass in_process=True"
            ) from error
        for file in files:
            file.flush()
        return list(map(_get_shared_path, files))
