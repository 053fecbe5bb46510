"""The `lehr run` process of tune(). It loads while the caller prepares the study file."""

import contextlib
import ctypes
import json
import os
import socket
import subprocess
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

from lehr._program import EXECUTABLE

#: The connections of this process to runners, which a fork server closes.
private_files: weakref.WeakSet[socket.socket | IO[bytes]] = weakref.WeakSet()

_MFD_CLOEXEC = 1


def open_memory_file() -> BinaryIO:
    # Some builds of Python, such as conda's, lack os.memfd_create().
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"lehr", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    return open(descriptor, "w+b")


class RunnerOptions(NamedTuple):
    directory: Path
    #: Resume even though the objective has changed.
    same_program: bool
    #: Start no trial until the caller has acknowledged all that have ended.
    is_synchronous: bool
    #: The thread of the caller serves the requests for workers, instead of a fork server.
    in_process: bool


class RunnerProcess:
    """The process has no effect until send_config().

    With `worker_environment`, it spawns workers instead of requesting them from `server_socket`.
    """

    #: Keeps the fork of another thread from inheriting descriptors that are meant for the runner.
    start_lock = threading.RLock()

    def __init__(
        self, options: RunnerOptions, worker_environment: Mapping[str, str] | None = None
    ) -> None:
        self.options = options
        with (
            RunnerProcess.start_lock,
            contextlib.ExitStack() as stack,
            contextlib.ExitStack() as runner_sockets,
        ):
            self.error_file = stack.enter_context(open_memory_file())
            descriptors = [self.error_file.fileno()]

            def open_socket(kind: socket.SocketKind) -> socket.socket:
                own_socket, runner_socket = socket.socketpair(type=kind)
                descriptors.append(runner_sockets.enter_context(runner_socket).fileno())
                return stack.enter_context(own_socket)

            self.event_socket = open_socket(socket.SOCK_STREAM)
            self.server_socket = open_socket(socket.SOCK_SEQPACKET)
            caller = {"socket": descriptors[1], "is_synchronous": options.is_synchronous}
            if worker_environment is None:
                caller |= {"server_socket": descriptors[2], "is_in_process": options.in_process}
            else:
                descriptors.pop()
            self._input_socket = open_socket(socket.SOCK_STREAM)
            input_fd = descriptors.pop()
            command = [str(EXECUTABLE), "run", "-", "--out", str(options.directory)]
            command += ["--with-parent", "--error-fd", str(descriptors[0])]
            self.process = subprocess.Popen(
                command + (["--same-program"] if options.same_program else []),
                stdin=input_fd,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**os.environ, **(worker_environment or {}), "LEHR_CALLER": json.dumps(caller)},
                pass_fds=descriptors,
                process_group=0,
            )
            stack.enter_context(self.process)
            stack.callback(self.process.kill)
            assert self.process.stdout
            self.output = self.process.stdout
            private_files.update(
                [self.event_socket, self.server_socket, self._input_socket, self.output]
            )
            self._stack = stack.pop_all()

    def is_waiting(self) -> bool:
        return self._input_socket.fileno() >= 0

    def send_config(self, config_json: str) -> None:
        with self._input_socket, contextlib.suppress(ConnectionError):
            self._input_socket.sendall(config_json.encode(errors="replace"), socket.MSG_NOSIGNAL)
            # Unlike close(), this ends the input even if a forked process has the descriptor.
            self._input_socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Kills the process if it is still running. Idempotent."""
        self._stack.close()


os.register_at_fork(after_in_child=lambda: setattr(RunnerProcess, "start_lock", threading.RLock()))
