"""Implements `in_process=True`: the calling thread acts as the study's only worker."""

import contextlib
import os
import socket
import sys
from collections.abc import Callable

from lehr._fork_server import receive_worker_request, write_status
from lehr._input_recorder import InputRecorder
from lehr._objective import run_objective
from lehr._worker import ChannelClosed, Objective, PipeChannel

#: Blocks until a descriptor is readable, or the runner has exited. The second argument says whether
#: no trial is running, so that callbacks may be called.
InputWaiter = Callable[[int, bool], None]


class InProcessWorker:
    """Serves the runner's fork requests itself. The runner closes the pipes to end a trial."""

    def __init__(self, objective: Objective, server_socket: socket.socket) -> None:
        self._objective = objective
        self._server_socket = server_socket
        self._descriptors: list[int] = []

    def run_trials(self, wait_for_input: InputWaiter) -> None:
        """Returns when the runner has exited. After an exception, the caller must call close()."""
        while True:
            wait_for_input(self._server_socket.fileno(), True)
            variables, self._descriptors = receive_worker_request(self._server_socket)
            if not self._descriptors:
                return
            # The runner kills the processes that have this variable.
            del variables["LEHR_PROCESS"]
            with contextlib.ExitStack() as stack, contextlib.suppress(ChannelClosed):
                for name in variables:
                    stack.callback(_set_variable, name, os.environ.get(name))
                os.environ.update(variables)
                self._serve_requests(wait_for_input)
            self.close()

    def close(self) -> None:
        """Reports to the runner that the worker has exited."""
        descriptors, self._descriptors = self._descriptors, []
        if descriptors:
            write_status(descriptors[-1], 0)
        for descriptor in descriptors:
            os.close(descriptor)

    def _serve_requests(self, wait_for_input: InputWaiter) -> None:
        input_fd, output_fd, log_fd, _ = self._descriptors
        channel = PipeChannel(input_fd, output_fd, lambda: wait_for_input(input_fd, False))
        channel.on_result = lambda: _log_exception(log_fd)
        recorder = InputRecorder(os.environ["LEHR_STUDY_DIR"])
        while True:
            wait_for_input(input_fd, True)
            request = channel.receive_message()
            function, decode_params, _ = self._objective
            error = run_objective(function, request, channel, decode_params, recorder)
            # The user has quit the debugger.
            if error and type(error) is getattr(sys.modules.get("bdb"), "BdbQuit", None):
                raise error


def _log_exception(log_fd: int) -> None:
    """Writes the traceback of the exception being handled, if any, to the trial's log."""
    if sys.exception():
        import traceback

        with contextlib.suppress(OSError):
            os.write(log_fd, traceback.format_exc().encode(errors="replace"))


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
