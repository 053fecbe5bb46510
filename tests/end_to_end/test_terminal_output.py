"""The progress display, the advice after a study, analysis commands and shell completion."""

import os
import pty
import re
import sqlite3
import subprocess
import termios
import time
from contextlib import closing, suppress

import pandas
import pytest
from harness import BIN_DIRECTORY
from study_factories import (
    FLOAT_SPACE,
    make_command_study,
    make_worker_study,
    release_blocked_trials,
)

XYZ_SPACE = {name: {"type": "float", "low": 2, "high": 3} for name in "xyz"}


def make_formula_study(awk_expression, trial_count=40, **overrides):
    """Returns a study that minimizes an expression of x and y. The parameter z has no effect."""
    command = ["awk", "-v", "x={x}", "-v", "y={y}", f"BEGIN {{ print {awk_expression} }}"]
    return make_command_study(
        command, space=XYZ_SPACE, env={"Z": "{z}"}, budget={"trials": trial_count}, **overrides
    )


def run_on_terminal(cli, column_count, **env):
    """Runs the study with a pseudoterminal as stderr, and returns what was written to it."""
    controller_fd, terminal_fd = pty.openpty()
    termios.tcsetwinsize(terminal_fd, (24, column_count))
    output = b""
    with subprocess.Popen(
        [BIN_DIRECTORY / "lehr", "run", "study.yaml"],
        cwd=cli.directory,
        env=cli.env | env,
        stdout=subprocess.DEVNULL,
        stderr=terminal_fd,
    ):
        os.close(terminal_fd)
        with suppress(OSError):  # Reading fails with EIO once the terminal is closed.
            while chunk := os.read(controller_fd, 65536):
                output += chunk
    os.close(controller_fd)
    return output.decode()


@pytest.mark.parametrize(("column_count", "no_color"), [(100, ""), (40, "1")])
def test_progress_display_fits_terminal_width_and_honors_no_color(cli, column_count, no_color):
    cli.write_study(
        **make_worker_study(
            "steps=6", "max_sleep=0.1", workers=2, prune=False, budget={"trials": 6}
        )
    )
    output = run_on_terminal(cli, column_count, NO_COLOR=no_color)
    assert re.search(r"\[#+\.+\] \d/6 trials, .* left", output)
    assert re.search(r"worker 1: trial \d, step \d", output)
    assert ("\x1b[32m" in output) != bool(no_color)
    lines = re.split(r"[\r\n]+", re.sub(r"\x1b\[\d*\w", "", output))
    progress_lines = [line for line in lines if re.match(r"trial|\[|  worker", line)]
    assert max(map(len, progress_lines)) < column_count


def find_boundary_advice(stdout):
    """Returns (parameter, bound) for each parameter whose best values lie at a bound."""
    return re.findall(r"advice +.*have (\w) at its (\w+) bound", stdout)


def find_unimportant_parameters(stdout):
    return re.findall(r"advice +(.*) had a negligible effect", stdout)


def test_advice_names_parameter_at_bound_and_unimportant_parameter(cli):
    cli.write_study(**make_formula_study("(x - 2.5) ^ 2 - y / 4"))
    stdout = cli.run_study().stdout
    assert find_boundary_advice(stdout) == [("y", "upper")]
    assert find_unimportant_parameters(stdout) == ["z"]


def test_advice_names_no_parameter_if_objective_is_noise(cli):
    cli.write_study(**make_formula_study("(x * 1000003 + y * 999983) % 1"))
    stdout = cli.run_study().stdout
    assert find_boundary_advice(stdout) == []
    assert find_unimportant_parameters(stdout) == []


def test_advice_suggests_resume_only_if_search_is_still_improving(cli):
    improving_queue = [{"x": 3 - i / 20, "y": 2, "z": 2} for i in range(16)]
    cli.write_study(**make_formula_study("x", trial_count=16, queue=improving_queue))
    stdout = cli.run_study().stdout
    assert "improving" in stdout
    assert "lehr resume out --trials 32" in stdout
    cli.write_study(**make_formula_study("x", trial_count=16, queue=improving_queue[::-1]))
    assert "improving" not in cli.run_study(out="worsening").stdout


@pytest.fixture
def finished_study(cli):
    cli.write_study(**make_worker_study("steps=3", budget={"trials": 20}, prune=False))
    cli.run_study()


@pytest.mark.usefixtures("finished_study")
def test_columns_option_matches_results_view(cli):
    options = ["--columns", "X, loss,number", "--where", "x > 0", "--top", 3]
    rows = cli.read_json("trials", "out", *options)
    with closing(sqlite3.connect(cli.directory / "out/study.db")) as database:
        frame = pandas.read_sql("SELECT x, loss, number FROM results", database)
    assert rows == frame[frame.x > 0].nsmallest(3, "loss").to_dict("records")
    assert "did you mean 'loss'?" in cli("trials", "out", "--columns", "los", exit_code=2).stderr


@pytest.mark.usefixtures("finished_study")
def test_show_prints_learning_curve_ancestry_and_log(cli):
    trial = cli.read_trials()[19]
    parent = cli.read_json("show", "out", 19)["ancestry"][0]
    assert parent["number"] == trial["parent"]
    assert parent["changes"] == trial["params"]
    stdout = cli("show", "out", 19).stdout
    assert re.search("curve +█..  between(.|\n)*log.txt:\n  trial 19", stdout)


@pytest.mark.usefixtures("finished_study")
def test_compare_reports_best_value_by_trial_count(cli):
    cli.run_study("--seed", 5, "--trials", 8, out="short")
    records = cli.read_json("compare", "out", "short")
    assert len(records) == 2
    for record in records:
        values = [trial["value"] for trial in cli.read_trials(record["dir"])]
        expected = {
            count: min(values[:count]) if count <= len(values) else None for count in (1, 2, 5, 10)
        }
        assert {row["trials"]: row["best"] for row in record["by_trials"]} == expected


@pytest.mark.usefixtures("finished_study")
def test_compare_reports_best_value_by_elapsed_time(cli):
    # The reported times are at most a factor of 2.5 apart. The second study lasts three times as
    # long as its first trial, so one of those times lies between its first result and its end.
    cli.write_study(**make_worker_study("block_at=1", budget={"trials": 2}))
    start_time = time.monotonic()
    runner = cli.start_study(out="slow")
    cli.wait_for_row("SELECT 1 FROM trials WHERE state = 'complete'", out="slow")
    max_seconds = max(time.monotonic() - start_time, cli.read_status()["seconds"])
    time.sleep(3 * max_seconds)
    release_blocked_trials(cli)
    assert runner.wait() == 0
    assert re.search(r"best after [\d.]+ m?s ", cli("compare", "out", "slow").stdout)


def run_best_as_study_file(cli, out):
    (cli.directory / "study.yaml").write_text(cli("best", "out", "--format", "yaml").stdout)
    cli.run_study(out=out)


def test_best_as_yaml_runs_one_trial_with_same_parameters(cli):
    space = FLOAT_SPACE | {
        "kind": {"type": "choice", "values": ["no", "007"]},
        "sizes": {"type": "list", "length": 3, "item": {"type": "int", "low": 1, "high": 9}},
        "unused": {"type": "int", "low": 1, "high": 9, "when": {"kind": ["007"]}},
    }
    command = ["sh", "-c", 'test "$0" = no; echo $?', "{kind}", "{x}", "{sizes}", "{unused}"]
    cli.write_study(**make_command_study(command, space=space, budget={"trials": 8}))
    cli.run_study()
    run_best_as_study_file(cli, out="fixed")
    assert [trial["params"] for trial in cli.read_trials("fixed")] == [cli.read_best()["params"]]


def test_best_as_yaml_reproduces_trainer_test_metrics(cli, simulated_recordings):
    trainer = {"model": "linear", "data": {"recordings": str(simulated_recordings)}}
    cli.write_study(trainer=trainer, budget={"trials": 3}, confirm=False)
    cli.run_study()
    run_best_as_study_file(cli, out="fixed")
    assert cli.read_best("fixed")["test"] == cli.read_best()["test"]


@pytest.mark.parametrize(
    ("typed_words", "expected_completions"),
    [
        ("re", "report rerun resume"),
        ("data f", "fetch"),
        ("trials out --w", "--where"),
        ("best out --format j", "json"),
        ("run stu", ""),
    ],
)
def test_bash_completion_offers_commands_and_options(cli, typed_words, expected_completions):
    script = cli("completion", "bash").stdout
    script += f"COMP_WORDS=(lehr {typed_words}); COMP_CWORD={len(typed_words.split())}; _lehr\n"
    stdout = subprocess.check_output(["bash", "-c", script + 'echo "${COMPREPLY[@]}"'], text=True)
    assert sorted(stdout.split()) == expected_completions.split()
