"""Implements `lehr import`: converts an Optuna study into a study with a dynamic space."""

import json
import logging
import math
import os
import re
import signal
import sys
import tempfile
import urllib.parse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lehr._choices import encode_choices
from lehr._distributions import make_choice_spec, make_float_spec, make_int_spec
from lehr._program import InputError, StudyError
from lehr._study import USER_ATTRS_FILE_NAME
from lehr._tuner import Tuner

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial

    from lehr._optuna_storage import SourceStudy

CONSTRAINT_PREFIX = "constraint:"

_STATES: dict[str, Literal["complete", "pruned", "failed"]] = {
    "COMPLETE": "complete",
    "PRUNED": "pruned",
    "FAIL": "failed",
}


def main(location: str, study_name: str, output_directory: str) -> int:
    """The entry point that the `lehr` executable calls."""
    # Only an exception removes the temporary directories.
    for signal_number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(signal_number, signal.default_int_handler)
    logging.disable(logging.INFO)  # The upgrade of a temporary copy is not the user's concern.
    return execute_import(location, study_name, output_directory)


def execute_import(location: str, study_name: str = "", output_directory: str = "") -> int:
    """Prints the result or the error, and returns the exit code."""
    try:
        _run_import(location, study_name, output_directory)
    except KeyboardInterrupt:
        return 130
    except (InputError, StudyError, OSError) as error:
        message = _redact_passwords(str(error), [location, study_name])
        print(f"lehr import: {message}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _redact_passwords(message: str, urls: list[str]) -> str:
    """Also removes each part of a password, since a parser splits one that is not URL-encoded."""
    passwords = []
    for url in urls:
        passwords += re.findall(r"^(?:[\w+]+:/+)?[^:]*:(.*)@", url, re.S)
        for query in url, urllib.parse.unquote(url):
            passwords += re.findall(r"(?:pass|pwd|secret|token)\w*=([^&;]*)", query, re.I)
    passwords += map(urllib.parse.unquote, passwords.copy())
    parts = {part for password in passwords for part in (password, *re.split("[@/:?#]", password))}
    for part in sorted(filter(None, parts), key=len, reverse=True):
        message = re.sub(rf"(?:(?<=%3D)|(?<!\w)){re.escape(part)}(?!\w)", "***", message)
    return message


def _run_import(location: str, study_name: str, output_directory: str) -> None:
    try:
        from lehr._optuna_storage import read_study
    except ImportError as error:
        raise InputError(
            f"{sys.executable} cannot import Optuna: {error}; "
            "install it, or set LEHR_PYTHON to an interpreter that has it"
        ) from None
    source = read_study(location, study_name)
    name = re.sub(r"[^\w.+-]+", "_", source.name).strip(".")[:100] or "study"
    directory = Path(output_directory or Path("runs", name))
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already exists; pass --out with a new directory")

    # The study appears at its path only when it is complete, by a rename within one file system.
    target = directory.resolve()
    ancestor = next(parent for parent in target.parents if parent.exists())
    with tempfile.TemporaryDirectory(prefix=".lehr-import-", dir=ancestor) as temporary_directory:
        staging_directory = Path(temporary_directory, "study")
        counts = _write_study(source, name, staging_directory)
        target.parent.mkdir(parents=True, exist_ok=True)
        os.rename(staging_directory, target)
    _print_summary(source, directory, counts)


def _write_study(source: "SourceStudy", name: str, directory: Path) -> Counter[str]:
    """Returns the number of trials in each state."""
    goals = source.goals
    default_names = [f"value_{index}" for index in range(len(goals))] if goals[1:] else ["value"]
    metric_names = source.metric_names or default_names
    finished_trials = [trial for trial in source.trials if trial.state.is_finished()]
    queue = [_get_fixed_params(trial) for trial in source.trials if not trial.state.is_finished()]
    queue = [params for params in queue if params]
    with Tuner(
        None,
        directory,
        name=name,
        objective=[{"metric": m, "goal": g} for m, g in zip(metric_names, goals, strict=True)],
        limits=_make_limits(finished_trials),
        queue=queue,
        fingerprint={"items": {}},  # The first objective function adopts such a study.
    ) as tuner:
        for number, trial in enumerate(finished_trials):
            try:
                _add_trial(tuner, trial, number, metric_names)
            except InputError as error:
                raise InputError(f"trial {trial.number}: {error}") from None
    if source.user_attrs:
        (directory / USER_ATTRS_FILE_NAME).write_text(json.dumps(source.user_attrs))
    rows = tuner.query("SELECT state, count(*) AS count FROM trials GROUP BY state")
    return +Counter({row["state"]: row["count"] for row in rows} | {"queued": len(queue)})


def _get_fixed_params(trial: "FrozenTrial") -> dict[str, Any]:
    """Returns the known parameters of a running or enqueued trial."""
    fixed_params = trial.system_attrs.get("fixed_params", {})
    encoded = {name: encode_choices([value])[0] for name, value in fixed_params.items()}
    return encoded | _convert_params(trial)[0]


def _make_limits(trials: list["FrozenTrial"]) -> list[str]:
    """Requires the constraints that all complete trials have.

    An objective that relied on a sampler's `constraints_func` reports none, and its trials would
    otherwise count as feasible.
    """
    key_sets = [set(trial.constraints) for trial in trials if trial.state.name == "COMPLETE"]
    keys = set.intersection(*key_sets) if key_sets else set()
    # The syntax of a limit cannot express every key.
    valid_keys = (key for key in keys if re.fullmatch(r"[^<>]*[^<>\s]", key))
    return [f"{CONSTRAINT_PREFIX}{key} <= 0" for key in sorted(valid_keys)]


def _convert_params(trial: "FrozenTrial") -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the JSON values of the parameters, and their specifications."""
    from optuna.distributions import CategoricalDistribution, IntDistribution

    params, specs = dict(trial.params), {}
    distribution: Any
    for name, distribution in trial.distributions.items():
        if isinstance(distribution, CategoricalDistribution):
            specs[name] = make_choice_spec(distribution.choices)
            index = int(distribution.to_internal_repr(params[name]))
            params[name] = encode_choices(distribution.choices)[index]
        else:
            make_spec = make_int_spec if type(distribution) is IntDistribution else make_float_spec
            low, high = distribution.low, distribution.high
            specs[name] = make_spec(low, high, distribution.step, distribution.log)
    return params, specs


def _add_trial(tuner: Tuner, trial: "FrozenTrial", number: int, metric_names: list[str]) -> None:
    metrics = dict(zip(metric_names, trial.values or [], strict=False))
    for key, value in trial.constraints.items():
        # An infinite constraint value is a valid result in Optuna.
        is_infinite = math.isinf(value)
        metrics[CONSTRAINT_PREFIX + key] = (
            math.copysign(sys.float_info.max, value) if is_infinite else value
        )
    renumbering = {} if number == trial.number else {"optuna_number": trial.number}
    tuner.add_trial(
        *_convert_params(trial),
        metrics,
        state=_STATES[trial.state.name],
        steps=[
            {"step": step, "metrics": {metric_names[0]: value}}
            for step, value in sorted(trial.intermediate_values.items())
        ],
        user_attrs=trial.user_attrs | renumbering,
        seconds=max(0, trial.duration.total_seconds()) if trial.duration else 0,
        start_time=trial.datetime_start.timestamp() if trial.datetime_start else None,
        message="the trial failed in Optuna" if trial.state.name == "FAIL" else "",
    )


def _print_summary(source: "SourceStudy", directory: Path, counts: Counter[str]) -> None:
    finished_count = counts.total() - counts["queued"]
    details = ", ".join(f"{count} {state}" for state, count in counts.items()) or "no trials"
    goal = source.goals if source.goals[1:] else source.goals[0]
    lines = [f"Imported {source.name!r}: {details}."]
    complete_count = sum(trial.state.name == "COMPLETE" for trial in source.trials)
    if non_finite_count := complete_count - counts["complete"]:
        lines.append(f"Complete trials that count as failed (non-finite value): {non_finite_count}")
    lines.append(
        "To run 100 more trials:\n"
        f"  lehr.tune(objective, goal={goal!r}, folder={str(directory)!r}, "
        f"trials={finished_count + 100})"
    )
    if any("constraints" in trial.system_attrs for trial in source.trials):
        lines.append(
            "The study used constraints_func. The objective must now report the same values: "
            "trial.set_constraint('0', first), trial.set_constraint('1', second), and so on."
        )
    print(*lines, sep="\n", file=sys.stderr)
    print(directory)
