"""The three tuning tasks of the study benchmark, shared by lehr and the Optuna baseline."""

import json
from dataclasses import dataclass
from pathlib import Path

from tools.bench.common import Json, read_cli_json, run_cli
from tools.bench.recordings import OUTPUT_DIRECTORY, get_data_directory

RESULTS_DIRECTORY = OUTPUT_DIRECTORY / "study"
TRIAL_COUNT = 50


@dataclass(frozen=True)
class Task:
    model: str
    #: The path of the recordings table, relative to LEHR_TEST_DATA.
    table: str
    sample_rate: int
    window: int
    #: The speeds in rpm for training, validation and test. If empty, the split is by time.
    speeds: tuple[list[int], ...] = ()

    def make_trainer_config(self) -> Json:
        partitions = dict(zip(("train", "validation", "test"), self.speeds, strict=False))
        data = {
            "recordings": str(get_data_directory() / self.table),
            "sample_rate": self.sample_rate,
            "window": self.window,
            "split": {"by": "rpm" if partitions else "time"} | partitions,
        }
        return {"model": self.model, "device": "cpu", "data": data}

    def load_definition(self) -> Json:
        """Returns the stored definition of a one-trial study: the default space and constraints."""
        directory = RESULTS_DIRECTORY / self.model / "space"
        study = {"trainer": self.make_trainer_config(), "budget": {"trials": 1}, "confirm": False}
        run_or_resume_study(directory, study)
        [row] = read_cli_json("query", directory, "SELECT definition FROM study")
        return dict(json.loads(row["definition"]))


TASKS = [
    Task("wpt_cnn", "cwru/twelve_classes.csv", 12000, 400),
    Task("capsule", "uestc/recordings.csv", 20000, 2048, ([800], [1000], [1200, 1400])),
    Task("wdcnn", "hit/recordings.csv", 25600, 8192, ([600], [900], [1200])),
]


def run_or_resume_study(directory: Path, study: Json) -> None:
    directory.parent.mkdir(parents=True, exist_ok=True)
    study_file = directory.with_suffix(".yaml")
    study_file.write_text(json.dumps(study))
    run_cli("run", study_file, "--out", directory)
