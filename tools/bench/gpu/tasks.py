"""The GPU kit's environment variables, its two tasks, and a handle for a running study."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from tools.bench.common import BIN_DIRECTORY, TEMP_DIRECTORY, Json, read_cli_json

KIT_DIRECTORY = Path(os.environ["LEHR_KIT"])
IS_DRY_RUN = bool(os.environ.get("LEHR_DRY_RUN"))
MODELS = ("wpt_cnn", "capsule")
CORE_COUNT = len(os.sched_getaffinity(0))

#: The results that a part of the kit yields.
Rows = Iterator[Json]

TINY_SETTINGS: dict[str, Json] = {
    "wpt_cnn": {"level": 3, "dense": 8},
    "capsule": {"first_kernel": 32, "first_stride": 32, "first_filters": 4, "decoder": [8]},
}


def get_task(model: str) -> Json:
    """Returns the trainer's `data` section and the `source` of its recordings."""
    task: Json = json.loads((KIT_DIRECTORY / "data/tasks.json").read_text())[model]
    task["data"]["recordings"] = str(
        KIT_DIRECTORY / "data" / model / ("short" if IS_DRY_RUN else "") / "recordings.csv"
    )
    return task


def get_fixed_settings(model: str) -> Json:
    if not IS_DRY_RUN:
        return {}
    return TINY_SETTINGS[model] | {"kernels": [3], "filters": [4], "epochs": 2, "hop": 2000}


def parse_device(output: str) -> str:
    """Returns the device description that `lehr run` and `lehr check` print."""
    _, separator, remainder = output.partition("device: ")
    if not separator:
        raise RuntimeError(f"expected a 'device: ' line in the output of lehr:\n{output}")
    return remainder.partition("\n")[0]


@dataclass
class Study:
    """A `lehr run` process that tunes a model's default space in a temporary directory."""

    directory: Path
    process: subprocess.Popen[str]
    start_time: float
    seconds: float = 0
    output: str = ""

    def wait(self) -> "Study":
        self.output = self.process.communicate()[0]
        self.seconds = time.perf_counter() - self.start_time
        if self.process.returncode != 0:
            raise RuntimeError(self.output)
        return self

    def run_query(self, sql: str) -> list[Json]:
        return list(read_cli_json("query", self.directory, sql))

    def read_best(self) -> Json:
        return dict(read_cli_json("best", self.directory))


def start_study(
    model: str,
    device: str,
    overrides: Json,
    trainer_overrides: Json | None = None,
    bin_directory: Path = BIN_DIRECTORY,
) -> Study:
    directory = Path(mkdtemp(dir=TEMP_DIRECTORY))
    trainer = {"model": model, "device": device, "data": get_task(model)["data"]}
    trainer |= get_fixed_settings(model) | (trainer_overrides or {})
    (directory / "study.yaml").write_text(json.dumps({"trainer": trainer} | overrides))
    command = [f"{bin_directory}/lehr", "run", f"{directory}/study.yaml", f"--out={directory}/out"]
    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return Study(directory / "out", process, start_time)
