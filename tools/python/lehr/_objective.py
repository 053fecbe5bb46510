"""Runs an objective function for one request of the worker protocol."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from lehr._metrics import Metrics, encode_metrics
from lehr._trial import Channel, Pruned, Trial, TrialPruned

_MAX_ERROR_LENGTH = 1000


def _is_pruning_exception(error: BaseException) -> bool:
    """Recognizes Optuna's exception by its name, so that Optuna need not be installed."""
    return isinstance(error, Pruned | TrialPruned) or any(
        (base.__module__, base.__name__) == ("optuna.exceptions", "TrialPruned")
        for base in type(error).__mro__
    )


def run_objective(
    function: Callable[[Trial], Metrics | None],
    request: dict[str, Any],
    channel: Channel,
    decode_params: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    recorder: AbstractContextManager[None] | None = None,
) -> Exception | None:
    """Calls `function` and sends the final message. Returns the exception that failed the trial.

    KeyboardInterrupt and SystemExit propagate, and no message is sent.
    """
    trial = Trial(request, channel, decode_params)
    try:
        try:
            with recorder or nullcontext():
                result = function(trial)
        finally:
            trial._detach_channel()
        channel.send_message({"done": True, "metrics": encode_metrics(result)})
    except (Pruned, Exception) as error:
        if isinstance(error, Exception) and not _is_pruning_exception(error):
            import traceback

            traceback.print_exc()
            channel.send_message({"error": f"{type(error).__name__}: {error}"[:_MAX_ERROR_LENGTH]})
            return error
        channel.send_message({"done": True, "pruned": True})
    return None
