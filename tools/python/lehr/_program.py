"""The bundled `lehr` executable: its path, JSON encoding of its input, and exceptions."""

import json
import os
from pathlib import Path
from typing import Any

EXECUTABLE = Path(__file__).parent / "bin" / "lehr"

DirectoryPath = str | os.PathLike[str]

_EXIT_INVALID_INPUT = 2


class InputError(ValueError):
    """The search space, a setting or an argument is invalid. The study was not modified."""


class IncompatibleStudyError(InputError):
    """The study directory contains a different study. `report` is the runner's whole error."""

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}


class StudyError(RuntimeError):
    """The study failed at run time. Its finished trials remain stored."""


def make_exception(exit_code: int, message: str) -> Exception:
    """Returns the exception that corresponds to a nonzero exit code of `lehr`."""
    return (InputError if exit_code == _EXIT_INVALID_INPUT else StudyError)(message.strip())


def make_runner_exception(exit_code: int, report_json: bytes, output_tail: str) -> Exception:
    """Returns the exception for the error that `lehr run` has written to its --error-fd."""
    try:
        report = json.loads(report_json)
    except ValueError:
        # The runner reported no error, for example because a signal terminated it.
        message = f"lehr run exited with status {exit_code}; last output:\n{output_tail}"
        return make_exception(exit_code, message)
    message = report["message"].strip()
    if report["code"] == "incompatible_study":
        return IncompatibleStudyError(message, report)
    return (InputError if report["code"] == "invalid_input" else StudyError)(message)


def _to_json_value(value: Any) -> Any:
    """Converts NumPy and PyTorch values, paths and ranges. Raises InputError for other types."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    raise InputError(
        f"{value!r} is not JSON serializable, expected a number, string or boolean; "
        "pass a string key instead and look up the object by that key"
    )


def to_json(value: object) -> str:
    return json.dumps(value, default=_to_json_value, ensure_ascii=False)
