"""Defines tune(), which optimizes a Python function."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from lehr._config import Goal, make_study_config
from lehr._program import DirectoryPath, InputError
from lehr._runner_process import RunnerOptions, RunnerProcess
from lehr._space import Parameter
from lehr._study import Callback, Study
from lehr._trial import Metrics

#: The argument is a lehr.Trial. It is not declared as one, so that it may be an optuna.Trial.
Objective = Callable[[Any], Metrics | None]

_OPTUNA_ARGUMENTS = {
    "direction": "goal",
    "directions": "goal",
    "n_jobs": "workers",
    "n_trials": "trials",
    "study_name": "name",
    "timeout": "time",
}


def tune(
    function: Objective,
    space: Mapping[str, Parameter] | None = None,
    *,
    goal: Goal | None = None,
    metric: str | None = None,
    trials: int | None = None,
    time: str | float | None = None,
    workers: int = 1,
    name: str | None = None,
    folder: DirectoryPath | None = None,
    callbacks: Iterable[Callback] | None = None,
    in_process: bool = False,
    same_program: bool = False,
    save_data: bool = False,
    quiet: bool = False,
    show_progress_bar: bool | None = None,
    **settings: Any,
) -> Study:
    """Runs a study that optimizes `function`, or resumes it if it exists.

    If the code or the data of `function` has changed, a call without `name` and `folder` starts a
    new study, and any other call raises InputError.

    Args:
        function: Takes a Trial. Returns the objective value, a sequence of one value per objective,
            or a mapping of metrics.
        space: The search space, by parameter name. If it is None, `function` defines the parameters
            with `trial.suggest_float()` and the like.
        goal: Whether to minimize or maximize the objective, or a list of these for several.
        metric: The name of the metric to optimize.
        trials: The trial budget, summed over all calls for this study.
        time: The time budget, in seconds or as in "10m", summed over all calls for this study.
        workers: The number of trials that run in parallel.
        name: The name of the study. Defaults to the name of `function`.
        folder: The study directory. Defaults to runs/NAME.
        callbacks: Each is called as `callback(study, trial)` in this process when a trial finishes.
        in_process: Run the trials in this process and thread, instead of in worker processes.
        same_program: Resume even though the code or the data of `function` has changed.
        save_data: Store `function` for `lehr resume` even if it references large data.
        quiet: Do not print progress to stderr.
        show_progress_bar: Defaults to True in a terminal or a notebook, unless `quiet` is set.
        **settings: Additional keys of the study file.

    Raises:
        InputError: An argument is invalid, or incompatible with the stored study.
        StudyError: The study failed at run time.
    """
    for argument in _OPTUNA_ARGUMENTS.keys() & settings:
        raise InputError(
            f"{argument}: unknown argument; did you mean '{_OPTUNA_ARGUMENTS[argument]}'?"
        )
    callbacks = [callbacks] if callable(callbacks) else list(callbacks or [])
    for label, value in [("function", function), *(("callbacks", item) for item in callbacks)]:
        if not callable(value):
            raise InputError(f"{label}: {value!r} is not callable")
    config = make_study_config(space, goal, metric, trials, time, settings) | {"workers": workers}
    study_name = name or getattr(function, "__name__", "study").strip("<>")
    directory = Path(folder or Path("runs", study_name))
    options = RunnerOptions(directory.absolute(), same_program, bool(callbacks), in_process)
    with contextlib.closing(RunnerProcess(options)) as runner:
        # Deferred, because it would double the time of `import lehr`.
        from lehr._tune_call import TuneCall

        call = TuneCall(
            function,
            space,
            config,
            runner,
            callbacks=callbacks,
            save_data=save_data,
            quiet=quiet,
            show_progress_bar=show_progress_bar,
        )
        if name or folder:
            return call.run_in_directory(directory, study_name)
        return call.run_in_any_directory(directory)
