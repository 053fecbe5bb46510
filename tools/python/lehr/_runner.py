"""Runs `lehr run` for tune(), and delivers its events.

studies/runner/caller_connection.h specifies the messages.
"""

import contextlib
import importlib
import json
import os
import selectors
import signal
import socket
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from lehr._program import make_runner_exception, to_json
from lehr._runner_process import RunnerProcess
from lehr._worker import Objective, ParamsDecoder
from lehr._worker_source import WorkerSource

#: The key "event" is "output" (with "text"), "started" or "run".
Event = dict[str, Any]

_MAX_TAIL_LINES = 100
_READ_SIZE = 1 << 16


class StudyRunner:
    """One execution of the study `config`, a parsed study file, with `function` as its worker.

    Args:
        runner: A process that has not received a study file.
        decode_params: Converts the JSON parameters of a trial to Python values.
        save_data: Store the pickled function whatever its size is.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        config: Mapping[str, Any],
        runner: RunnerProcess,
        *,
        decode_params: ParamsDecoder | None = None,
        save_data: bool = False,
    ) -> None:
        self._runner, self._options = runner, runner.options
        objective = Objective(function, decode_params)
        self._workers = WorkerSource(objective, config, self._options.in_process)
        self._directory = self._options.directory.absolute()
        self._save_data = save_data
        self._is_stop_requested = False
        self._socket: socket.socket | None = None
        self._selector = selectors.PollSelector()
        self._events: deque[Event] = deque()
        self._output_tail: deque[str] = deque(maxlen=_MAX_TAIL_LINES)

    def run(self, on_event: Callable[[Event], object]) -> None:
        """Blocks until the runner exits. An exception, such as KeyboardInterrupt, interrupts it.

        Raises:
            IncompatibleStudyError: The directory contains a different study.
            InputError: The configuration is invalid.
            StudyError: The study failed at run time.
        """
        self._on_event = on_event
        with contextlib.ExitStack() as stack:
            runner = stack.enter_context(contextlib.closing(self._runner))
            stack.enter_context(self._workers.capture_state(runner))
            if self._workers.environment is not None:
                runner.close()
                runner = RunnerProcess(self._options, self._workers.environment)
                stack.callback(runner.close)
            self._connect_runner(runner)
            process, error_file = runner.process, runner.error_file
            try:
                if not self._workers.is_forked():
                    # The first trial waits for store_objective(); import while the runner starts.
                    importlib.import_module("lehr._pickling")
                self._workers.run_trials(self._wait_until_readable)
                self._wait_until_readable(None, is_idle=True)
            except BaseException:
                process.send_signal(signal.SIGINT)
                raise
            finally:
                self._workers.close_in_process_worker()
                while self._selector.get_map():
                    self._read_input(None)
                process.wait()
            if process.returncode != 0:
                error_file.seek(0)
                output = "".join(self._output_tail)
                raise make_runner_exception(process.returncode, error_file.read(), output)

    def request_stop(self) -> None:
        """Lets the running trials finish, and starts no further one. Thread-safe."""
        self._is_stop_requested = True
        self._send_command(b"stop\n")

    def _connect_runner(self, runner: RunnerProcess) -> None:
        self._socket = runner.event_socket
        output = runner.output
        self._selector.register(output, selectors.EVENT_READ, (bytearray(), self._parse_output))
        self._selector.register(self._socket, selectors.EVENT_READ, (bytearray(), json.loads))
        if self._is_stop_requested:
            self.request_stop()
        runner.send_config(to_json(self._workers.config))

    def _send_command(self, line: bytes) -> None:
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.sendall(line, socket.MSG_NOSIGNAL)

    def _parse_output(self, line: bytearray) -> Event:
        self._output_tail.append(line.decode(errors="replace") + "\n")
        return {"event": "output", "text": self._output_tail[-1]}

    def _wait_until_readable(self, descriptor: int | None, is_idle: bool) -> None:
        """Queues events, and delivers them if `is_idle`, until `descriptor` is readable.

        Without a descriptor, returns when the runner has exited.
        """
        is_readable = False
        while True:
            while is_idle and self._events:
                self._deliver_event(self._events.popleft())
            if is_readable or not self._selector.get_map():
                return
            is_readable = self._read_input(descriptor)

    def _read_input(self, descriptor: int | None) -> bool:
        """Blocks until there is input. Returns whether `descriptor` is readable."""
        if descriptor is not None:
            self._selector.register(descriptor, selectors.EVENT_READ)
        try:
            keys = [key for key, _ in self._selector.select()]
        finally:
            if descriptor is not None:
                self._selector.unregister(descriptor)
        for key in keys:
            if key.fd != descriptor:
                self._read_events(key)
        return any(key.fd == descriptor for key in keys)

    def _read_events(self, key: selectors.SelectorKey) -> None:
        partial_line, parse_line = key.data
        try:
            chunk = os.read(key.fd, _READ_SIZE)
        except ConnectionResetError:
            chunk = b""
        if not chunk:
            self._selector.unregister(key.fd)
        *lines, partial_line[:] = (partial_line + chunk).split(b"\n")
        for line in lines:
            # A KeyboardInterrupt may have discarded the start of a line.
            with contextlib.suppress(ValueError):
                self._events.append(parse_line(line))

    def _deliver_event(self, event: Event) -> None:
        if event["event"] != "started":
            self._on_event(event)
            if self._options.is_synchronous and event["event"] == "run":
                self._send_command(b"acknowledge\n")
            return
        # Forked workers do not read the stored objective, so they need not wait for it.
        is_forked = self._workers.is_forked()
        if is_forked:
            self._send_command(b"acknowledge\n")
        self._workers.store_objective(self._directory, self._save_data, self._options.same_program)
        self._on_event(event)
        if reason := self._workers.spawn_reason:
            text = f"note: {reason}, so workers are new processes with a copy of the objective\n"
            self._on_event({"event": "output", "text": text})
        if not is_forked:
            self._send_command(b"acknowledge\n")
