"""A worker with noisy learning curves that can be paused. Each step depends on the previous one.

If the file `block` exists, a resumed trial waits in its first step until the file is deleted.
"""

import json
import random
import sys
import time
from pathlib import Path

STEP_COUNT = 12


def send_message(**message):
    print("lehr:", json.dumps(message), flush=True)


def compute_next_loss(loss, x, number, step):
    """Trial 10 is exempt from pruning. Its late divergence makes all forecasts uncertain."""
    if number == 10:
        return 5 if step < STEP_COUNT - 1 else 1000
    limit = 0.02 * x**2 + 0.005 * number
    return loss + 0.4 * (limit - loss) + random.Random(100 * number + step).gauss(0, 0.005)


def run_trial(request):
    path = Path(request["trial_dir"], "pause_checkpoint")
    resume_step = request.get("resume_step", 0) if path.exists() else 0
    loss = float(path.read_text()) if resume_step else 1.5
    for step in range(resume_step + 1, STEP_COUNT + 1):
        if resume_step and step == resume_step + 1 and Path("block").exists():
            Path("blocked").touch()
            while Path("block").exists():
                time.sleep(0.01)
        loss = compute_next_loss(loss, request["params"]["x"], request["trial"], step)
        time.sleep(random.random() * 5e-4)
        send_message(step=step, steps=STEP_COUNT, metrics={"loss": loss}, checkpoint=True)
        action = json.loads(sys.stdin.readline())["action"]
        if action == "pause":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(repr(loss))
        if action != "continue":
            break
    send_message(done=True)


if __name__ == "__main__":
    while line := sys.stdin.readline():
        run_trial(json.loads(line))
