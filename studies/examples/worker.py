"""A complete worker: gradient descent on an ill-conditioned quadratic, reporting each step."""

import json
import sys

CURVATURES = (0.1, 5.0)


def send_message(**message: object) -> None:
    print("lehr:", json.dumps(message), flush=True)


while line := sys.stdin.readline():
    params = json.loads(line)["params"]
    position, velocity = [1.0, 1.0], [0.0, 0.0]
    for step in range(1, 31):
        for i, curvature in enumerate(CURVATURES):
            velocity[i] = params.get("momentum", 0) * velocity[i] + curvature * position[i]
            position[i] -= params["learning_rate"] * velocity[i]
        loss = sum(curvature * x * x for curvature, x in zip(CURVATURES, position, strict=True))
        send_message(step=step, metrics={"loss": loss})
        if json.loads(sys.stdin.readline())["action"] == "stop":
            break
    send_message(done=True, metrics={"loss": loss})
