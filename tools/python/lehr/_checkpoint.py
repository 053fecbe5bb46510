"""The training state of a paused trial, as a pickle in the trial's directory."""

import pickle
from pathlib import Path
from typing import Any

_FILE_NAME = "pause_checkpoint"


def save_checkpoint(trial_directory: Path, state: object) -> None:
    import cloudpickle

    with (trial_directory / _FILE_NAME).open("wb") as file:
        cloudpickle.dump(state, file)


def load_checkpoint(trial_directory: Path) -> Any:
    """Returns None if the file is missing or truncated."""
    try:
        with (trial_directory / _FILE_NAME).open("rb") as file:
            return pickle.load(file)
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return None
