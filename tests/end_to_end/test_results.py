"""Results and parameters of real programs: stream order, result files, arrays and argparse."""

import json
import subprocess
import sys

import pytest
from harness import TIMEOUT_SECONDS
from study_factories import (
    make_command_study,
    make_shell_study,
    read_first_log_line,
    read_states,
)


@pytest.mark.parametrize("launcher", [None, {"prefix": ["env"]}], ids=["local", "launcher"])
def test_steps_follow_write_order_of_stdout_and_stderr(cli, launcher):
    script = "for i in 1 3 5; do echo loss=$i; echo loss=$((i + 1)) >&2; done"
    cli.write_study(**make_shell_study(script, result={"steps": r"loss=(\S+)"}, launcher=launcher))
    cli.run_study("--trials", 1)
    steps = cli.run_query("SELECT value FROM steps ORDER BY position")
    assert [step["value"] for step in steps] == [1, 2, 3, 4, 5, 6]
    assert cli.read_best()["value"] == 6


def test_erased_tqdm_bars_do_not_replace_result(cli):
    script = """
from tqdm import tqdm
for epoch in tqdm(range(2), leave=False, mininterval=0, postfix={"loss": 8}):
    for batch in tqdm(range(2), leave=False, mininterval=0, postfix={"loss": 9}):
        pass
    print(f"loss={epoch}")
"""
    cli.write_study(
        **make_command_study([sys.executable, "-c", script], result={"pattern": r"loss=(\S+)"})
    )
    cli.run_study("--trials", 1)
    assert cli.read_best()["value"] == 1


def test_pruning_uses_only_steps_with_objective(cli):
    script = "for i in 1 2 3 4 5 6; do echo b=-$1; echo a=$1; done; [ $1 -lt 2 ] || sleep 1000"
    result = {"steps": {"value": "a=(.+)", "loss": "b=(.+)"}}
    cli.write_study(**make_shell_study(script, "{trial}", optimizer="random", result=result))
    cli.run_study("--trials", 6)
    assert read_states(cli) == ["complete"] * 2 + ["pruned"] * 4
    assert [trial["value"] for trial in cli.read_trials()] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("placeholder", ["{seed}", "{trial}"])
def test_repeats_with_equal_result_paths_read_own_result(cli, placeholder):
    script = "echo $1.$3 > $2.json; sleep 0.05"
    study = make_shell_study(script, "{trial}", placeholder, "{seed}", workers=3)
    cli.write_study(**study, confirm={"top": 3, "seeds": 2}, result={"file": f"{placeholder}.json"})
    cli.run_study()
    runs = cli.run_query("SELECT trial, seed, value FROM runs WHERE repeat > 0")
    assert len(runs) == 6
    assert [run["value"] for run in runs] == [
        float(f"{run['trial']}.{run['seed']}") for run in runs
    ]


def test_retry_does_not_read_result_of_failed_attempt(cli):
    script = "[ -e r ] || { echo 1 > r; exit 1; }"
    cli.write_study(**make_shell_study(script, result={"file": "r"}, per_trial={"retries": 1}))
    cli.run_study("--trials", 1, exit_code=1)
    assert "did not write" in cli.read_trials()[0]["message"]


def test_argparse_receives_exact_values(cli):
    (cli.directory / "train.py").write_text("""
import argparse, json
parser = argparse.ArgumentParser()
parser.add_argument("--shift", type=float)
parser.add_argument("--tag", dest="suffix")
parser.add_argument("--bias", type=bool, default=True)
parser.add_argument("--depth", type=int)
print(json.dumps(vars(parser.parse_args())))
print(1)
""")
    params = {"shift": -1.2345678901234567e-30, "suffix": "--v2", "bias": False, "depth": None}
    space = {name: {"type": "choice", "values": [value]} for name, value in params.items()}
    arguments = "--shift {shift} --tag {suffix} --bias {bias} --depth {depth}"
    cli.write_study(
        **make_command_study([sys.executable, "train.py", *arguments.split()], space=space)
    )
    assert "warning" not in cli.run_study().stderr
    assert read_first_log_line(cli) == params


def test_unused_parameter_is_reported_by_check_and_run(cli):
    cli.write_study(**make_shell_study("echo 1"))
    assert "parameter 'x' has no placeholder" in cli("check", "study.yaml").stdout
    assert "parameter 'x' has no placeholder" in cli.run_study("--trials", 1).stderr


PYTHON_RESULTS_SCRIPT = """
import json, lehr, numpy as np
from fractions import Fraction

def objective(trial):
    trial.report({"score": np.array([0.5]), "loss": 2})
    trial.report({"score": None, "loss": 1})
    scores = [np.array([[0.75]]), Fraction(1, 4), np.array([0.5, 0.25])]
    return {"score": scores[trial.number]} if trial.number < 3 else {}

space, settings = {"x": lehr.Float(0, 1)}, dict(goal="minimize", metric="score", trials=4)
study = lehr.tune(objective, space, quiet=True, **settings)
with lehr.Tuner(space, "tuner", **settings) as tuner:
    for trial in tuner:
        tuner.tell(trial, objective(trial))
print(json.dumps([study.trials(), tuner.trials()]))
"""


def test_python_arrays_and_sparse_steps_are_results(cli):
    process = subprocess.run(
        [sys.executable, "-c", PYTHON_RESULTS_SCRIPT],
        cwd=cli.directory,
        stdout=subprocess.PIPE,
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    for trials in json.loads(process.stdout):
        assert [trial["value"] for trial in trials] == [0.75, 0.25, None, 0.5]
        assert trials[2]["outcome_code"] == "invalid_output"
        assert "[0.5,0.25]" in trials[2]["message"]
