"""Remote workers: the guarantees that the `prefix` and `slurm` launchers share, and host faults."""

import json
import sys

import pytest
from harness import is_process_alive, wait_until, write_executable
from study_factories import (
    FLOAT_SPACE,
    METACHARACTER_TEXT,
    TRIAL_TIMEOUT,
    make_command_study,
    make_shell_study,
    make_trainer_study,
    make_worker_study,
    read_first_log_line,
    read_outcomes,
    read_states,
    read_stop_code,
    read_worker_requests,
    strip_timing,
)

# Like ssh, it joins its arguments into a shell command, changes the working directory, clears the
# environment and forwards no signals. It appends its pid to the file HOST.pids, and first runs the
# hook fake_ssh.HOST if that exists.
FAKE_SSH_SCRIPT = """#!/bin/sh
echo $$ >> "$(dirname "$0")/$1.pids"
[ -x "$0.$1" ] && { "$0.$1" || exit; }
shift; cd /; env -i PATH="$PATH" setsid -f sh -c "$*" | cat
"""
HANG_WITH_CHILD = "sleep 1000 & echo $$ $! > trial.pids; wait"


@pytest.fixture
def prefix_launcher(cli):
    write_executable(cli.directory / "fake_ssh", FAKE_SSH_SCRIPT)
    return {"prefix": [str(cli.directory / "fake_ssh"), "{host}"], "hosts": ["a", "b"]}


@pytest.fixture(params=["prefix", "slurm"])
def launcher(request, cli):
    if request.param == "prefix":
        return request.getfixturevalue("prefix_launcher")
    cli.env |= request.getfixturevalue("slurm_cluster").env
    return "slurm"


def write_connection_hook(cli, host, script):
    write_executable(cli.directory / f"fake_ssh.{host}", f"#!/bin/sh\n{script}\n")


def read_pids(cli, file_name):
    path = cli.directory / file_name
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def wait_for_exit(pids):
    wait_until(lambda: not any(map(is_process_alive, pids)))


def test_remote_command_receives_exact_values_and_reports_its_exit_status(cli, launcher):
    script = """import json, os, sys
print(json.dumps([os.getcwd(), os.environ["WORD"], sys.stdin.read(), *sys.argv[2:]]))
if sys.argv[1] == "1": sys.exit("broken")
if sys.argv[1] == "2": os.abort()
print(7, end="")"""
    text = METACHARACTER_TEXT
    space = FLOAT_SPACE | {"word": {"type": "choice", "values": [text]}}
    command = [sys.executable, "-c", script, "{trial}", "{word}", ""]
    cli.write_study(
        **make_command_study(command, space=space, env={"WORD": "{word}"}, launcher=launcher)
    )
    cli.run_study("--trials", 4)
    first, exited, aborted, last = cli.read_trials()
    assert read_first_log_line(cli) == [str(cli.directory), text, "", text, ""]
    assert first["value"] == last["value"] == 7
    assert (exited["outcome_code"], aborted["outcome_code"]) == ("nonzero_exit", "signaled")
    assert exited["message"] == "the command exited with code 1: broken"
    assert "killed by signal 6" in aborted["message"]


def test_remote_worker_study_matches_local_study(cli, launcher):
    cli.write_study(**make_worker_study("steps=8", workers=2, reproducible=True, confirm=True))
    cli.run_study(out="local")
    cli.run_study("--set", f"launcher={json.dumps(launcher)}")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("local"))
    assert "pruned" in read_states(cli)
    wait_for_exit([request["pid"] for request in read_worker_requests(cli)])


def test_remote_trainer_study_matches_local_study(cli, launcher, simulated_recordings):
    study = make_trainer_study(
        simulated_recordings, {"device": "cpu"}, reproducible=True, confirm=False
    )
    cli.write_study(**study)
    cli.run_study(out="local")
    cli.run_study("--set", f"launcher={json.dumps(launcher)}")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("local"))
    assert cli.read_best()["test"] == cli.read_best("local")["test"]
    assert cli.read_best()["test"]["accuracy"] > 0.25


def test_timeout_kills_remote_process_tree_and_keeps_connection(cli, launcher):
    script = f"[ $1 = 1 ] && {{ {HANG_WITH_CHILD}; }}; echo 1"
    cli.write_study(
        **make_shell_study(script, "{trial}", launcher=launcher, per_trial={"time": TRIAL_TIMEOUT})
    )
    cli.run_study()
    assert read_outcomes(cli) == [("complete", None), ("failed", "timeout"), ("complete", None)]
    trial_pids = read_pids(cli, "trial.pids")
    assert len(trial_pids) == 2
    wait_for_exit(trial_pids)
    assert len(read_pids(cli, "a.pids")) == (0 if launcher == "slurm" else 1)


@pytest.mark.parametrize("backend", ["command", "worker"])
def test_no_remote_process_outlives_killed_runner(cli, launcher, backend):
    study = make_command_study(None, launcher=launcher) | {backend: ["sh", "-c", HANG_WITH_CHILD]}
    cli.write_study(**study)
    runner = cli.start_study()
    wait_until(lambda: read_pids(cli, "trial.pids"))
    runner.kill()
    wait_for_exit(read_pids(cli, "trial.pids"))


@pytest.mark.parametrize("hook_script", ["sleep 1000", "false"], ids=["hanging", "failing"])
def test_unavailable_host_is_assigned_no_trial(cli, prefix_launcher, hook_script):
    write_connection_hook(cli, "a", hook_script)
    cli.write_study(**make_worker_study(launcher=prefix_launcher, workers=2))
    cli.run_study()
    assert {(trial["state"], trial["worker"]) for trial in cli.read_trials()} == {("complete", 1)}
    wait_for_exit(read_pids(cli, "a.pids"))


def test_queue_time_is_not_charged_to_time_budget(cli, prefix_launcher):
    write_connection_hook(cli, "a", "sleep 3")
    cli.write_study(**make_shell_study("echo 1", launcher=prefix_launcher))
    assert "the trial budget is exhausted" in cli.run_study("--time", "2.9s").stdout
    assert read_stop_code(cli) == "trial_budget"


def test_launcher_that_always_fails_consumes_no_trial(cli, prefix_launcher):
    write_connection_hook(cli, "a", "echo no route >&2; exit 255")
    cli.write_study(**make_shell_study("echo 1", launcher=prefix_launcher))
    assert "exited with code 255: no route" in cli.run_study(exit_code=1).stderr
    assert cli.read_trials() == []


@pytest.mark.parametrize(
    ("disconnect_count", "expected_outcome"),
    [(2, ("complete", None)), (3, ("failed", "launcher_lost"))],
)
def test_disconnected_trial_is_requeued_up_to_interruption_limit(
    cli, prefix_launcher, disconnect_count, expected_outcome
):
    disconnect = "kill -9 $(tail -n 1 a.pids); sleep 1000"
    script = f"[ $(wc -l < a.pids) -gt {disconnect_count} ] || {{ {disconnect}; }}; echo 1"
    cli.write_study(
        **make_shell_study(script, launcher=prefix_launcher, per_trial={"interruptions": 2})
    )
    cli.run_study("--trials", 2)
    assert read_outcomes(cli) == [expected_outcome, ("complete", None)]
