"""The worker of tune(): calls the objective function for each request of the worker protocol.

usage: python -m lehr._worker PICKLE_NAME [IGNORED...]

Stored studies contain this command line, so the module name and the arguments must not change.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lehr._input_recorder import InputRecorder
from lehr._objective import run_objective
from lehr._program import to_json
from lehr._random_state import TrialSeeder

#: For a spawned worker: the paths of the pickle, of its buffers and of the final random states.
TRANSFER_VARIABLE = "LEHR_OBJECTIVE_FILES"

ParamsDecoder = Callable[[dict[str, Any]], dict[str, Any]]


class Objective(NamedTuple):
    function: Callable[[Any], Any]
    decode_params: ParamsDecoder | None = None
    is_parallel: bool = False


class ChannelClosed(BaseException):
    """The runner has closed the worker's pipes."""


class PipeChannel:
    """The worker's end of the protocol. The runner sends one line at a time. Thread-safe."""

    def __init__(
        self, input_fd: int, output_fd: int, wait_for_reply: Callable[[], None] = lambda: None
    ) -> None:
        #: Called before the message that ends a trial is sent.
        self.on_result: Callable[[], None] = lambda: None
        self._input = open(input_fd, "rb", closefd=False)  # noqa: SIM115
        self._output_fd = output_fd
        self._wait_for_reply = wait_for_reply
        self._lock = threading.RLock()

    def receive_message(self) -> dict[str, Any]:
        line = self._input.readline()
        if not line.endswith(b"\n"):
            raise ChannelClosed
        message: dict[str, Any] = json.loads(line)
        return message

    def send_message(self, message: dict[str, Any]) -> None:
        data = f"lehr: {to_json(message)}\n".encode(errors="replace")
        if "done" in message or "error" in message:
            self.on_result()
        with self._lock:
            try:
                while data:
                    data = data[os.write(self._output_fd, data) :]
            except BrokenPipeError:
                raise ChannelClosed from None

    def exchange_message(self, message: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            self.send_message(message)
            self._wait_for_reply()
            return self.receive_message()


def open_standard_channel() -> PipeChannel:
    """Moves the protocol to private descriptors, so that the function cannot disturb it.

    Afterwards, stdin is empty, and stdout goes to the trial's log like stderr.
    """
    channel = PipeChannel(os.dup(0), os.dup(1))
    with open(os.devnull, "rb") as null_device:
        os.dup2(null_device.fileno(), 0)
    os.dup2(2, 1)
    return channel


def serve_requests(objective: Objective, channel: PipeChannel, state_path: str | None) -> None:
    """Runs trials until the runner closes the channel. See TrialSeeder for `state_path`."""
    seeder = TrialSeeder(objective.is_parallel)
    recorder = InputRecorder(os.environ["LEHR_STUDY_DIR"])
    try:
        while True:
            request = channel.receive_message()
            seeder.seed_trial(request["trial"], request.get("repeat", 0))
            run_objective(objective.function, request, channel, objective.decode_params, recorder)
    except ChannelClosed:
        if state_path:
            seeder.save_final_states(state_path)


def main(pickle_name: str) -> None:
    from lehr._unpickling import load_objective

    channel = open_standard_channel()
    path = Path(os.environ["LEHR_STUDY_DIR"], pickle_name)
    buffer_path = state_path = None
    if paths := os.environ.pop(TRANSFER_VARIABLE, None):
        pickle_path, buffer_path, state_path = paths.split(os.pathsep)
        path = Path(pickle_path)
    serve_requests(load_objective(path, buffer_path), channel, state_path)


if __name__ == "__main__":
    # The script's definitions replace this `__main__`, so the worker runs from an imported copy.
    from lehr import _worker

    _worker.main(sys.argv[1])
