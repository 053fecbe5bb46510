"""Command-line parsing, and the commands that read a study: best, trials, show, status, query."""

import csv
import io
import json

import pytest
from study_factories import FLOAT_SPACE, make_command_study, make_shell_study, make_worker_study

QUOTED_NAME = "a'b\"c"
#: A spreadsheet formula, SQL and a terminal escape sequence.
UNSAFE_VALUES = ["=1+1", 'it\'s "x"; DROP TABLE runs', "\x1b[2Jred"]


@pytest.fixture
def finished_study(cli):
    space = FLOAT_SPACE | {QUOTED_NAME: {"type": "choice", "values": UNSAFE_VALUES}}
    cli.write_study(**make_worker_study("steps=2", space=space, optimizer="random"))
    cli.run_study()


@pytest.mark.parametrize(
    "command", ["run", "resume", "check", "status", "best", "trials", "show", "query"]
)
def test_command_has_help_and_requires_arguments(cli, command):
    assert command in cli("--help").stdout
    assert f"lehr {command}" in cli(command, "--help").stdout
    assert "required" in cli(command, exit_code=2).stderr


def test_invalid_input_reports_location_and_creates_no_study(cli):
    (cli.directory / "study.yaml").write_text(
        "objective: {goal: minimize}\ncommand: [echo, 1]\nspace:\n"
        "  rate: {type: float, low: 0, high: 1, log: true}\n"
    )
    expected = "study.yaml:4: space.rate: low is 0, but a log scale needs low > 0\n"
    assert cli("check", "study.yaml", exit_code=2).stderr == expected
    assert cli.run_study(exit_code=2).stderr == expected
    assert "ready to run" in cli("check", "study.yaml", "--set", "space.rate.low=1e-3").stdout
    stderr = cli.run_study("--set", "space={}", "--trials", "many", exit_code=2).stderr
    assert "--trials: " in stderr
    assert "did you mean 'status'?" in cli("stauts", exit_code=2).stderr
    assert "no study found in out" in cli("resume", "out", exit_code=2).stderr
    assert "No such file" in cli("run", "other.yaml", exit_code=2).stderr
    assert not (cli.directory / "out").exists()


@pytest.mark.parametrize(
    ("override", "exit_code", "expected_code", "expected_message"),
    [
        ("seed=2", 2, "incompatible_study", "seed: was 1, is now 2"),
        ("sead=2", 2, "invalid_input", "did you mean 'seed'"),
        ("budget.trials=3", 1, "error", "train.sh has changed"),
    ],
)
def test_error_fd_receives_json_error_and_suppresses_hint(
    cli, override, exit_code, expected_code, expected_message
):
    # The second trial edits its own script, which aborts the study before the third.
    script = "[ $LEHR_TRIAL = 1 ] && echo '# edited' >> train.sh; echo 1\n"
    (cli.directory / "train.sh").write_text(script)
    cli.write_study(**make_command_study(["sh", "train.sh"], budget={"trials": 1}))
    cli.command_prefix = ["sh", "-c", 'exec "$@" 3> error.json', "sh"]
    cli.run_study("--error-fd", 3)
    assert (cli.directory / "error.json").read_text() == ""

    stderr = cli.run_study("--error-fd", 3, "--set", override, exit_code=exit_code).stderr
    (line,) = (cli.directory / "error.json").read_text().splitlines()
    error = json.loads(line)
    assert error["code"] == expected_code
    assert expected_message in error["message"]
    assert stderr.endswith(error["message"] + "\n")
    for hint in "lehr branch", "lehr resume":
        assert hint not in stderr


def test_run_prints_results_to_stdout_and_progress_to_stderr(cli):
    cli.write_study(**make_shell_study("echo 1", name="plain"))
    result = cli("run", "study.yaml")
    assert "selected: trial 0" in result.stdout
    assert "trial 2 complete" in result.stderr
    assert "\x1b" not in result.stderr
    assert (cli.directory / "runs/plain/study.db").exists()


@pytest.mark.usefixtures("finished_study")
def test_read_commands_agree_on_best_trial(cli):
    trials = cli.read_trials()
    best = min(trials, key=lambda trial: trial["value"])
    assert [trial["number"] for trial in trials] == list(range(20))
    assert best.items() <= cli.read_best().items()
    assert best.items() <= cli.read_json("show", "out", best["number"]).items()
    assert cli.read_status()["best_value"] == best["value"]
    assert cli.run_query("SELECT min(value) AS v FROM trials") == [{"v": best["value"]}]
    assert "trial 3\n" in cli("show", "out", 3).stdout
    assert "no trial 99" in cli("show", "out", 99, exit_code=2).stderr


@pytest.mark.usefixtures("finished_study")
def test_trials_command_filters_and_sorts(cli):
    options = ["--where", "x < 0 and loss > 0", "--sort", "loss", "--top", 3]
    matching_trials = [trial for trial in cli.read_trials() if trial["params"]["x"] < 0]
    expected = sorted(matching_trials, key=lambda trial: trial["value"])[:3]
    assert cli.read_json("trials", "out", *options) == expected
    x_values = [trial["params"]["x"] for trial in cli.read_json("trials", "out", "--sort", "x")]
    assert x_values == sorted(x_values)
    assert "no such column" in cli("trials", "out", "--where", "y > 0", exit_code=2).stderr
    assert "did you mean 'loss'?" in cli("trials", "out", "--sort", "los", exit_code=2).stderr


@pytest.mark.usefixtures("finished_study")
def test_query_command_rejects_writes(cli):
    assert "read-only" in cli("query", "out", "DELETE FROM runs", exit_code=2).stderr
    assert len(cli.read_trials()) == 20


@pytest.mark.usefixtures("finished_study")
def test_user_text_is_escaped_in_every_output_format(cli):
    trials = cli.read_trials()
    assert {trial["params"][QUOTED_NAME] for trial in trials} == set(UNSAFE_VALUES)
    rows = list(csv.DictReader(io.StringIO(cli("trials", "out", "--format", "csv").stdout)))
    assert {row[QUOTED_NAME] for row in rows} == {"'=1+1", UNSAFE_VALUES[1], "?[2Jred"}
    assert [float(row["x"]) for row in rows] == [trial["params"]["x"] for trial in trials]
    assert "\x1b" not in cli("trials", "out").stdout
