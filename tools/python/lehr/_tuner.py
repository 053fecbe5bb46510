"""The ask-and-tell interface, for callers that run the trials themselves."""

import json
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Self

from lehr._choices import encode_value, make_decoder
from lehr._config import Goal, make_study_config
from lehr._metrics import Metrics, convert_metrics, encode_metrics
from lehr._program import EXECUTABLE, DirectoryPath, InputError, StudyError, to_json
from lehr._space import Parameter
from lehr._study import Study
from lehr._trial import Trial


class _TrialChannel:
    """Passes the messages of one trial to `lehr ask-tell`."""

    def __init__(self, tuner: "Tuner", trial_number: int) -> None:
        self._tuner = tuner
        self._trial_number = trial_number

    def send_message(self, message: dict[str, Any]) -> None:
        self.exchange_message(message)

    def exchange_message(self, message: dict[str, Any]) -> dict[str, Any]:
        return dict(self._tuner._send_request("message", trial=self._trial_number, message=message))


class Tuner(Study):
    """Opens the study in the directory `folder`, or creates it. A tuner is thread-safe.

    If `space` is None, the trials define it with their `suggest_*` calls. If `folder` is None, the
    study is in memory, and its results cannot be read back.

    The budget is unlimited unless `trials` or `time` is set. `settings` are additional keys of the
    study file. Trials that are pending when the tuner is closed or the process dies are the first
    that ask() returns after the study is reopened.
    """

    def __init__(
        self,
        space: Mapping[str, Parameter] | None,
        folder: DirectoryPath | None,
        *,
        goal: Goal | None = None,
        metric: str | None = None,
        trials: int | None = None,
        time: str | float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__("" if folder is None else folder, space)
        config_json = to_json(make_study_config(space, goal, metric, trials, time, settings))
        self._is_in_memory = folder is None
        self._decode_params = make_decoder(space)
        self._lock = threading.Lock()
        self._request_id = 0
        self._process = subprocess.Popen(
            [EXECUTABLE, "ask-tell"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        try:
            self._send_request("open", study=config_json, dir="" if folder is None else self.folder)
        except BaseException:
            self.close()
            raise

    def _run_command(self, subcommand: str, *arguments: str) -> str:
        if self._is_in_memory:
            raise StudyError("the results of a study in memory cannot be read; pass `folder`")
        return super()._run_command(subcommand, *arguments)

    def _send_request(self, method: str, **arguments: object) -> Any:
        """Sends one request to `lehr ask-tell` and returns its result."""
        requests, replies = self._process.stdin, self._process.stdout
        with self._lock:
            if requests is None or replies is None or requests.closed:
                raise StudyError("the tuner is closed")
            self._request_id += 1
            request = {"id": self._request_id, "call": method, **arguments}
            requests.write(to_json(request).encode() + b"\n")
            requests.flush()
            # A KeyboardInterrupt may have left the reply to an earlier request unread.
            for reply in map(json.loads, replies):
                if reply.get("id", self._request_id) == self._request_id:
                    break
            else:
                raise StudyError("the lehr process exited; create a new Tuner to reopen the study")
        if "error" in reply:
            raise (InputError if reply["is_input"] else StudyError)(reply["error"])
        return reply["answer"]

    def ask(self) -> Trial | None:
        """Returns the next trial, or None if the study is finished or awaits a pending trial.

        A trial whose report() raises Pruned is finished: do not pass it to tell().
        """
        request = self._send_request("ask")
        if request is None:
            return None
        return Trial(request, _TrialChannel(self, request["trial"]), self._decode_params)

    def tell(self, trial: Trial, metrics: Metrics) -> None:
        """Finishes `trial` and syncs it to disk before returning. A NaN value fails the trial."""
        self._send_request("tell", trial=trial.number, metrics=convert_metrics(metrics))

    def fail(self, trial: Trial, why: str) -> None:
        """Marks `trial` as failed, with `why` as its error message."""
        self._send_request("fail", trial=trial.number, why=why)

    def prune(self, trial: Trial) -> None:
        """Ends `trial` as pruned, for example after its should_prune() has returned True."""
        self._send_request("prune", trial=trial.number)

    def stop(self) -> None:
        """Ends the search: ask() proposes no further trial until the study is reopened."""
        self._send_request("stop")

    def add_trial(
        self,
        params: Mapping[str, Any],
        distributions: Mapping[str, Parameter] | None,
        metrics: Metrics | None,
        *,
        state: Literal["complete", "pruned", "failed"] = "complete",
        steps: Iterable[Mapping[str, Any]] = (),
        user_attrs: Mapping[str, Any] | None = None,
        seconds: float = 0,
        start_time: float | None = None,
        message: str = "",
    ) -> int:
        """Adds a finished trial that ran elsewhere, and returns its number.

        Args:
            params: The parameter values.
            distributions: In a dynamic space, the specification of each of `params`.
            metrics: The result, which is merged into the metrics of `steps`.
            state: How the trial ended.
            steps: The intermediate results, as mappings with the keys `step` and `metrics`.
            user_attrs: See Trial.set_user_attr().
            seconds: The duration, which counts against the `time` budget.
            start_time: The Unix time at which the trial started.
            message: The error message of a failed trial.
        """
        record = {
            "params": encode_value(params),
            "distributions": distributions,
            "metrics": None if metrics is None else encode_metrics(metrics),
            "state": state,
            "steps": convert_metrics(list(steps)),
            "user_attrs": encode_value(user_attrs),
            "seconds": seconds,
            "start_time": start_time,
            "message": message,
        }
        # As text, the record is exempt from the limits of a message. NaN is not valid JSON.
        valid_record = json.loads(to_json(record), parse_constant=lambda _: None)
        return int(self._send_request("add", record=to_json(valid_record)))

    def close(self) -> None:
        """Closes the study and waits for the lehr process to exit."""
        with self._lock, self._process:
            pass

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.ask, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()
