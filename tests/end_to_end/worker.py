"""A worker for the tests, whose loss converges over its steps to (x - 0.3)^2.

The arguments have the form `key=value`:

    steps       the number of steps to report
    max_sleep   the upper bound, in seconds, of a random delay before each step
    block_at    a trial number, or `repeat`; that run blocks until the file `unblock` exists

The trial parameter `fault` injects a fault. Each request is appended to the file `requests`,
together with the worker's pid.
"""

import json
import os
import random
import signal
import sys
import time

DEFAULT_OPTIONS = {"steps": "0", "max_sleep": "0", "block_at": ""}
FAULT_REPLIES = {
    "nan_metric": {"done": True, "metrics": {"loss": float("nan")}},
    "missing_metric": {"done": True, "metrics": {"score": 1}},
    "error": {"error": "injected error"},
    "nan_in_error_text": {"error": "Input X contains NaN"},
    "non_finite_error": {"error": "training diverged", "code": "non_finite"},
}


def send_message(**message):
    print("lehr:", json.dumps(message))


def inject_fault(fault):
    """Returns True if it sent the trial's final message."""
    if fault == "sigkill":
        print("about to crash", file=sys.stderr)
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "exception":
        raise ValueError("no such layer")
    if fault == "invalid_json":
        print("lehr: {'done': True}")
        time.sleep(1000)
    if fault in FAULT_REPLIES:
        send_message(**FAULT_REPLIES[fault])
    return fault in FAULT_REPLIES


def run_trial(params, options):
    loss = final_loss = (params.get("x", 0) - 0.3) ** 2
    for step in range(1, int(options["steps"]) + 1):
        time.sleep(random.random() * float(options["max_sleep"]))
        loss = final_loss + 0.1**step
        send_message(step=step, metrics={"loss": loss})
        if json.loads(sys.stdin.readline())["action"] == "stop":
            break
    # An infinite metric that is not the objective must not fail the trial.
    send_message(done=True, metrics={"loss": loss, "auxiliary": float("inf")})


def main():
    options = DEFAULT_OPTIONS | dict(argument.split("=") for argument in sys.argv[1:])
    while line := sys.stdin.readline():
        request = json.loads(line)
        with open("requests", "a") as request_log:
            print(json.dumps(request | {"pid": os.getpid()}), file=request_log)
        run_name = "repeat" if "repeat" in request else str(request["trial"])
        while run_name == options["block_at"] and not os.path.exists("unblock"):
            time.sleep(0.01)
        print("trial", request["trial"], file=sys.stderr)
        fault = request["params"].get("fault")
        if not inject_fault(fault):
            run_trial(request["params"], options)
        if fault == "exit_after_trial":
            return


if __name__ == "__main__":
    main()
