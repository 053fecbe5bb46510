"""The worker that evaluates a benchmark task for lehr.

usage: python -m tools.bench.search.worker TASK SEED MODE

MODE is one of:
    plain  Reports the final loss.
    steps  Reports the loss after each epoch of an lcbench task, and can be paused.
    timed  Like plain, but first sleeps for the predicted training time divided by TIME_DIVISOR.
"""

import json
import sys
import time

import numpy as np

from tools.bench.search import tasks

TIME_DIVISOR = 500
METRIC_NAMES = ["value", "second_value"]


def send_message(**message: object) -> None:
    print("lehr:", json.dumps(message), flush=True)


def main(task_name: str, seed: int, mode: str) -> None:
    task = tasks.load_task(task_name, seed)
    while line := sys.stdin.readline():
        request = json.loads(line)
        params = request["params"]
        random = np.random.default_rng([seed, request["trial"], request.get("repeat", 0)])
        if mode == "timed":
            assert isinstance(task, tasks.SurrogateTask)
            time.sleep(task.predict_training_seconds(params) / TIME_DIVISOR)
        if mode != "steps":
            losses = task.sample_losses(params, random)
            send_message(done=True, metrics=dict(zip(METRIC_NAMES, losses, strict=False)))
            continue
        assert isinstance(task, tasks.SurrogateTask)
        losses = task.predict_learning_curve(params).tolist()
        # The surrogate has no training state, so a paused trial needs no file.
        for epoch in range(request.get("resume_step", 0) + 1, len(losses) + 1):
            metrics = {"value": losses[epoch - 1]}
            send_message(step=epoch, steps=len(losses), metrics=metrics, checkpoint=True)
            if json.loads(sys.stdin.readline())["action"] != "continue":
                break
        send_message(done=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
