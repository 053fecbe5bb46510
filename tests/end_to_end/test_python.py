"""The Python package, called from scripts in subprocesses and from the pytest process."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from harness import BIN_DIRECTORY, is_process_alive, wait_until
from study_factories import EXAMPLES_DIRECTORY, read_outcomes, read_stop_code

import lehr

FLOAT_SPACE = {"x": lehr.Float(-1, 1)}
# The set literal checks that the function's fingerprint does not depend on hash randomization.
TUNE_SCRIPT = """import lehr
OFFSET = 0.3
def compute_distance(x):
    return abs(x - OFFSET)
def objective(trial):
    print("x =", trial["x"], file=open("calls", "a"))
    return compute_distance(trial["x"]) if "a" in {"a", "b", "c"} else 0
space = {"x": lehr.Float(-1, 1)}
study = lehr.tune(objective, space, goal="minimize", trials=6, workers=2, reproducible=True)
print(study.best()["value"])
"""
HANGING_SCRIPT = """import lehr, os, time
def objective(trial):
    print(os.getpid(), file=open("pids", "a"))
    time.sleep(1000)
lehr.tune(objective, {"x": lehr.Float(-1, 1)}, goal="minimize", trials=6, workers=2)
"""
#: Parts of the hint that `lehr run` prints for an incompatible study. They do not apply in Python.
COMMAND_LINE_HINT = re.compile("lehr branch|--same-program")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(BIN_DIRECTORY.parent / "python"))


def run_script(script):
    """Passes the script on stdin, so that, as in a notebook, its functions have no source file."""
    return subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)


def test_rerunning_script_resumes_study(cli):
    first_run = run_script(TUNE_SCRIPT)
    assert "trial 5 complete" in first_run.stderr
    assert run_script("# A comment.\n" + TUNE_SCRIPT).stdout == first_run.stdout
    longer_run = run_script(TUNE_SCRIPT.replace("trials=6", "trials=20"))
    assert float(longer_run.stdout) < float(first_run.stdout)
    cli.env["PYTHONPATH"] = os.environ["PYTHONPATH"]
    cli("resume", "runs/objective", "--trials", 22)
    assert len((cli.directory / "calls").read_text().splitlines()) == 22


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [("0.3", "0.4"), ("abs(", "-abs("), ("else 0", "else 1")],
    ids=["global", "called_function", "constant"],
)
def test_edited_function_is_rejected_without_same_program(old_text, new_text):
    run_script(TUNE_SCRIPT).check_returncode()
    edited_script = TUNE_SCRIPT.replace(old_text, new_text).replace("trials=6", "trials=7")
    edited_script = edited_script.replace("reproducible=True", 'name="objective"')
    stderr = run_script(edited_script).stderr
    runner_output, _, traceback = stderr.partition("Traceback")
    error_message = traceback.partition("InputError: ")[2]
    assert "same_program=True" in error_message
    assert not COMMAND_LINE_HINT.search(runner_output + error_message)
    assert run_script(edited_script.replace("workers=2", "same_program=True")).returncode == 0


@pytest.mark.parametrize("is_quiet", [False, True])
def test_incompatible_study_raises_input_error_without_command_line_hint(cli, capfd, is_quiet):
    options = {"goal": "minimize", "trials": 2, "folder": "out", "quiet": is_quiet}

    def objective(trial):
        return trial["x"]

    original_trials = lehr.tune(objective, FLOAT_SPACE, **options).trials()
    capfd.readouterr()
    with pytest.raises(lehr.InputError, match="seed: was 1, is now 2") as raised:
        lehr.tune(objective, FLOAT_SPACE, seed=2, **options)
    assert f"warm_start='{cli.directory}/out'" in str(raised.value)
    assert not COMMAND_LINE_HINT.search(str(raised.value) + capfd.readouterr().err)
    assert lehr.Study("out").trials() == original_trials

    # The command line prints the hint for the same change.
    (cli.directory / "study.yaml").write_text(
        cli.run_query("SELECT source FROM study")[0]["source"]
    )
    assert COMMAND_LINE_HINT.search(cli.run_study("--seed", 2, exit_code=2).stderr)


def test_tune_records_parameters_steps_failures_and_metrics():
    captured_array = np.arange(3)

    def objective(trial, scale):
        print("no newline", end="")
        assert sys.stdin.read() == ""
        (trial.folder / "seed").write_text(str(trial.seed))
        if trial.number == 5:
            raise KeyError("bad")
        if trial.number == 6:
            raise lehr.Pruned
        if trial.number == 7:
            os._exit(3)
        for step in range(8):
            trial.report(np.float32(trial["x"] ** 2 * scale + 0.1**step), steps=8)
        return {"total": captured_array.sum()}

    space = FLOAT_SPACE | {
        "word": lehr.Choice(["007", "no", "é😀", "1e-3"]),
        "sizes": lehr.List(lehr.Ordinal(np.array([1, 2])), (1, 2)),
        "n": lehr.Int(1, 9, step=2, when={"word": ["no"]}),
    }
    study = lehr.tune(
        partial(objective, scale=2),
        space,
        goal="minimize",
        metric="loss",
        trials=40,
        optimizer="random",
    )
    trials = study.trials()
    assert [(trial["state"], trial["outcome_code"]) for trial in trials[5:8]] == [
        ("failed", "program_error"),
        ("pruned", None),
        ("failed", "nonzero_exit"),
    ]
    assert trials[5]["message"] == "KeyError: 'bad'"
    assert len(study.trials(where="state = 'pruned'")) > 5
    assert {trial["params"]["word"] for trial in trials} == set(space["word"]["values"])
    assert all(("n" in trial["params"]) == (trial["params"]["word"] == "no") for trial in trials)
    best = study.best()
    assert best["metrics"] == {"loss": best["value"], "total": 3}
    assert (study.folder / f"trials/{best['number']}/seed").read_text() == str(best["seed"])
    assert study.trials(top=1)[0]["number"] == best["number"]
    assert list(study.dataframe()["params.x"]) == [trial["params"]["x"] for trial in trials]
    assert study.query("-- all\nSELECT count(*) AS n FROM results") == [{"n": 40}]


def test_tune_raises_input_error_for_invalid_arguments():
    with pytest.raises(lehr.InputError, match="did you mean 'trials'"):
        lehr.tune(lambda trial: 1, goal="minimize", n_trials=1)
    with pytest.raises(lehr.InputError, match=r"objective\.goal: is missing"):
        lehr.tune(lambda trial: 1, FLOAT_SPACE)
    with pytest.raises(lehr.InputError, match="did you mean 'seed'") as raised:
        lehr.tune(lambda trial: 1, FLOAT_SPACE, goal="minimize", sead=1)
    assert "warm_start=" not in str(raised.value)
    with pytest.raises(lehr.InputError, match="is not JSON serializable"):
        lehr.tune(lambda trial: 1, FLOAT_SPACE, goal="minimize", seed=min)
    assert not os.listdir()


def test_tune_raises_study_error_with_traceback_after_startup_failures():
    with pytest.raises(
        lehr.StudyError, match=r"(?s)failed with the same error.*Traceback.*KeyError: 'y'"
    ):
        lehr.tune(lambda trial: trial["y"], FLOAT_SPACE, goal="minimize", quiet=True)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_signal_to_python_interrupts_study_and_stops_workers(cli, signal_number):
    pid_log = cli.directory / "pids"
    command = [sys.executable, "-c", HANGING_SCRIPT]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: pid_log.exists() and len(pid_log.read_text().split()) == 2)
        process.send_signal(signal_number)
    wait_until(lambda: not any(map(is_process_alive, pid_log.read_text().split())))
    wait_until(lambda: cli.read_status("runs/objective")["interrupted"] == 2)


def test_ask_and_tell_gives_same_trials_as_tune():
    def objective(trial):
        for step in range(8):
            trial.report(trial["x"] ** 2 + 0.1**step, steps=8)
        return trial["x"] ** 2

    def summarize_trials(study):
        keys = ("state", "params", "value", "seed", "accepted")
        return [{key: trial[key] for key in keys} for trial in study.trials()]

    options = {"goal": "minimize", "trials": 30, "confirm": True}
    with lehr.Tuner(FLOAT_SPACE, "out", **options) as tuner:
        for trial in tuner:
            with suppress(lehr.Pruned):
                tuner.tell(trial, objective(trial))
    assert summarize_trials(tuner) == summarize_trials(lehr.tune(objective, FLOAT_SPACE, **options))
    assert "pruned" in {trial["state"] for trial in tuner.trials()}
    assert len(tuner.best()["repeats"]) == 3


def test_tuner_rejects_misuse_and_reissues_pending_trial_after_reopening(cli):
    with lehr.Tuner(FLOAT_SPACE, "out", goal="maximize") as tuner:
        first, second, third, fourth = (tuner.ask() for _ in range(4))
        assert cli.read_status()["running"] == 4
        tuner.tell(second, 1.5)
        tuner.tell(third, float("nan"))
        tuner.fail(fourth, "injected failure")
        with pytest.raises(lehr.InputError, match="trial 1 is not open"):
            tuner.tell(second, 2)
        with pytest.raises(lehr.InputError, match="expected a number or a map"):
            tuner.tell(first, "high")
        with pytest.raises(lehr.InputError, match="already running"):
            lehr.Tuner(FLOAT_SPACE, "out", goal="maximize")
    states = [trial["state"] for trial in tuner.trials()]
    assert states == ["interrupted", "complete", "failed", "failed"]
    assert read_outcomes(cli)[2:] == [("failed", "non_finite"), ("failed", "caller_failed")]
    assert read_stop_code(cli) is None  # A pending trial leaves the study interrupted.
    assert "ask-and-tell study" in cli("resume", "out", exit_code=2).stderr

    with lehr.Tuner(FLOAT_SPACE, "out", goal="maximize") as tuner, ThreadPoolExecutor(4) as pool:
        reissued = tuner.ask()
        assert (reissued.number, reissued.params, reissued.seed) == (0, first.params, first.seed)
        tuner.tell(reissued, 2)
        list(pool.map(lambda _: tuner.tell(tuner.ask(), 0), range(120)))
    assert (len(tuner.trials()), tuner.best()["number"]) == (124, 0)
    assert read_stop_code(cli) == "caller_closed"


@pytest.mark.parametrize("name", ["forest", "network"])
def test_example_script_reaches_high_accuracy(name):
    subprocess.run([sys.executable, EXAMPLES_DIRECTORY / f"programs/{name}.py"], check=True)
    study = lehr.Study(f"runs/{name}")
    assert study.best()["value"] > 0.88
    assert bool(study.trials(where="state = 'pruned'")) == (name == "network")
