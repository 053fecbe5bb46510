"""A snapshot of the caller of tune(), from which the runner requests forked workers.

studies/process/fork_server.h specifies the messages.
"""

import contextlib
import ctypes
import gc
import json
import os
import selectors
import signal
import socket
import struct
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from lehr._fork_safety import NativeLibraries
from lehr._inherited_state import InheritedState, run_exit_handlers
from lehr._random_state import list_generators
from lehr._runner_process import private_files
from lehr._worker import Objective, open_standard_channel, serve_requests

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_MAX_REQUEST_BYTES = 1 << 18
_DESCRIPTOR_COUNT = 4
_TERMINATION_SIGNALS = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
)


def receive_worker_request(server_socket: socket.socket) -> tuple[dict[str, str], list[int]]:
    """Returns the environment variables and the descriptors; none if the runner has exited."""
    payload, descriptors, _, _ = socket.recv_fds(
        server_socket, _MAX_REQUEST_BYTES, _DESCRIPTOR_COUNT
    )
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return dict(entry.split("=", 1) for entry in json.loads(payload or "[]")), descriptors


def write_status(status_fd: int, value: int) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(status_fd, struct.pack("i", value))


def _fork_process(run_child: Callable[[], object]) -> int:
    """Returns the ID of a child that leads a new process group, and exits after `run_child`."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process_id = os.fork()
    if process_id == 0:
        _exit_after_call(run_child)
    with contextlib.suppress(OSError):
        os.setpgid(process_id, process_id)
    return process_id


def _exit_after_call(function: Callable[[], object]) -> NoReturn:
    """Never returns to the frames of the caller, whose `finally` blocks belong to the parent."""
    exit_code = 1
    try:
        os.setpgid(0, 0)
        function()
        exit_code = 0
    except SystemExit as error:
        if isinstance(error.code, int | None):
            exit_code = (error.code or 0) % 256
        else:
            print(error.code, file=sys.stderr)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except BaseException:
        import traceback

        traceback.print_exc()
    finally:
        os._exit(exit_code)


class ForkServer:
    """The constructor forks the server, which exits when the other end of its socket is closed.

    Raises:
        UnsafeForkError: This process has started a runtime that does not survive a fork.
    """

    def __init__(
        self,
        objective: Objective,
        server_socket: socket.socket,
        state_path: str,
        has_thread_count: bool,
    ) -> None:
        self._objective = objective
        self._socket = server_socket
        self._state_path = state_path
        self._has_thread_count = has_thread_count
        self._status_fds: dict[int, int] = {}
        self._prctl = ctypes.CDLL(None).prctl
        self._libraries = NativeLibraries()
        self._libraries.prepare_fork()
        self._state = InheritedState()
        self._process_id = _fork_process(self._serve_requests)
        try:
            # Some libraries, such as OpenBLAS, end their threads only when the process forks.
            self._libraries.check_threads()
        except BaseException:
            os.kill(self._process_id, signal.SIGKILL)
            self.wait_for_exit()
            raise

    def wait_for_exit(self) -> None:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._process_id, 0)

    def _serve_requests(self) -> None:
        # Collecting the caller's garbage would copy its memory, and run its finalizers twice.
        gc.freeze()
        for file in list(private_files):
            if file is not self._socket:
                file.close()
        self._prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
        self._wakeup_fds = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._wakeup_fds[1], warn_on_full_buffer=False)
        self._child_handler = signal.signal(signal.SIGCHLD, lambda *_: None)
        self._ignored_signals = [
            number
            for number in _TERMINATION_SIGNALS
            if signal.signal(number, signal.SIG_IGN) == signal.SIG_IGN
        ]
        self._state.reset_in_server()
        list_generators.cache_clear()
        if self._objective.is_parallel:
            list_generators()
        try:
            with selectors.PollSelector() as selector:
                selector.register(self._socket, selectors.EVENT_READ)
                selector.register(self._wakeup_fds[0], selectors.EVENT_READ)
                while all(self._handle_input(key.fd) for key, _ in selector.select()):
                    pass
        finally:
            _kill_descendants()

    def _handle_input(self, descriptor: int) -> bool:
        """Returns False if the runner has exited."""
        if descriptor == self._wakeup_fds[0]:
            os.read(descriptor, 1024)
            self._report_exits()
            return True
        variables, descriptors = receive_worker_request(self._socket)
        if descriptors:
            self._start_worker(variables, descriptors)
        return bool(descriptors)

    def _report_exits(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (result := os.waitpid(-1, os.WNOHANG))[0]:
                if (status_fd := self._status_fds.pop(result[0], None)) is not None:
                    write_status(status_fd, result[1])
                    os.close(status_fd)

    def _start_worker(self, variables: dict[str, str], descriptors: list[int]) -> None:
        *streams, status_fd = descriptors
        server_id = os.getpid()
        try:
            process_id = _fork_process(lambda: self._run_worker(variables, descriptors, server_id))
            self._status_fds[process_id] = status_fd
            write_status(status_fd, process_id)
        except OSError as error:
            write_status(status_fd, -(error.errno or 1))
            os.close(status_fd)
        for descriptor in streams:
            os.close(descriptor)

    def _run_worker(
        self, variables: dict[str, str], descriptors: list[int], server_id: int
    ) -> None:
        self._prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != server_id:
            return
        self._reset_signal_handlers()
        for standard_fd in range(3):
            os.dup2(descriptors[standard_fd], standard_fd)
        self._socket.close()
        for descriptor in (*descriptors, *self._wakeup_fds, *self._status_fds.values()):
            os.close(descriptor)
        channel = open_standard_channel()
        channel.on_result = self._state.flush_files
        os.environ.update(variables)
        self._libraries.limit_threads(variables.get("OMP_NUM_THREADS"), self._has_thread_count)
        self._state.reset_in_worker()
        try:
            serve_requests(self._objective, channel, self._state_path)
        finally:
            run_exit_handlers()
            self._state.flush_files()

    def _reset_signal_handlers(self) -> None:
        """The caller's termination handlers would clean up its resources, not the worker's."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, self._child_handler or signal.SIG_DFL)
        for number in _TERMINATION_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if signal.SIGHUP in self._ignored_signals:
            signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _kill_descendants() -> None:
    """Each killed child passes its own children to this process, which is a subreaper."""
    children_path = Path(f"/proc/self/task/{os.getpid()}/children")
    with contextlib.suppress(OSError):
        while process_ids := list(map(int, children_path.read_bytes().split())):
            for process_id in process_ids:
                os.kill(process_id, signal.SIGKILL)
            for process_id in process_ids:
                os.waitpid(process_id, 0)
