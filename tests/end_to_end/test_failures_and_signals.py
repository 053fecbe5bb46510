"""Failures that repeat, signals to the whole job, and suspension."""

import fcntl
import os
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from harness import TIMEOUT_SECONDS, wait_until
from study_factories import make_shell_study, read_outcomes, read_states, strip_timing

# Trial 12 starts an outage, which lasts until the file `repaired` exists.
OUTAGE_SCRIPT = """[ $LEHR_TRIAL != 12 ] || touch outage
[ ! -e outage ] || [ -e repaired ] || { echo license server is down >&2; exit 1; }; echo $1"""
# Trial 1 reports a score, and then blocks until it receives a signal.
TRAP_SCRIPT = """trap 'exit {exit_code}' TERM INT HUP; echo 1
if [ $LEHR_TRIAL = 1 ]; then sleep 1000 & sleep 0.3; echo $$ > pid.tmp; mv pid.tmp pid; wait; fi"""


@pytest.mark.parametrize("worker_count", [1, 3])
def test_reproducible_study_is_unchanged_by_outage(cli, worker_count):
    cli.write_study(
        **make_shell_study(
            OUTAGE_SCRIPT, "{x}", workers=worker_count, reproducible=True, budget={"trials": 40}
        )
    )
    stderr = cli.run_study(exit_code=1).stderr
    assert "which completed before, now fails too" in stderr
    assert "\n  license server is down" in stderr
    assert set(read_states(cli)) == {"complete", "interrupted"}
    assert not list(cli.directory.glob("out/trials/probe-*"))
    cli("resume", "out", exit_code=1)

    (cli.directory / "repaired").touch()
    cli("resume", "out")
    cli.run_study(out="expected")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("expected"))


@pytest.mark.parametrize("worker_count", [1, 4])
@pytest.mark.parametrize("failure", ["exit 1", "echo nan"])
def test_failing_region_does_not_stop_grid(cli, worker_count, failure):
    space = {name: {"type": "int", "low": 1, "high": 7} for name in ("a", "b")}
    script = f"if [ $1 = 4 ]; then echo $2; else {failure}; fi"
    cli.write_study(
        **make_shell_study(
            script,
            "{a}",
            "{b}",
            space=space,
            optimizer="grid",
            workers=worker_count,
            budget={"trials": 49},
        )
    )
    cli.run_study()
    assert sorted(read_states(cli)) == ["complete"] * 7 + ["failed"] * 42


def test_signal_during_probe_reopens_failed_trials(cli):
    script = "[ $LEHR_TRIAL -lt 10000 ] || { touch probing; sleep 1000; }; exit 1"
    cli.write_study(**make_shell_study(script, budget={"trials": 20}))
    runner = cli.start_study()
    wait_until((cli.directory / "probing").exists)
    runner.terminate()
    assert runner.wait() == 130
    assert read_outcomes(cli) == [("interrupted", "nonzero_exit")] * 5


@pytest.mark.parametrize(
    ("signal_number", "exit_code", "is_runner_first"),
    [(signal.SIGTERM, 0, True), (signal.SIGTERM, 0, False), (signal.SIGHUP, 1, False)],
)
def test_trial_that_handles_job_signal_is_interrupted(
    cli, signal_number, exit_code, is_runner_first
):
    cli.write_study(**make_shell_study(TRAP_SCRIPT.format(exit_code=exit_code)))
    cli.preexec_fn = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    runner = cli.start_study()
    wait_until((cli.directory / "pid").exists)
    trial_pid = int((cli.directory / "pid").read_text())
    if is_runner_first:
        # The runner then finds its signal and the trial's exit pending together.
        runner.send_signal(signal.SIGSTOP)
        runner.send_signal(signal_number)
        os.kill(trial_pid, signal_number)
        runner.send_signal(signal.SIGCONT)
    else:
        os.kill(trial_pid, signal_number)
        wait_until(lambda: not Path(f"/proc/{trial_pid}").exists())
        runner.send_signal(signal_number)
    assert runner.wait() == 130
    assert read_states(cli) == ["complete", "interrupted"]


@pytest.mark.parametrize(
    ("exit_code", "expected_outcome"),
    [
        (137, ("complete", None)),
        (143, ("complete", None)),
        (247, ("complete", None)),
        (139, ("failed", "nonzero_exit")),
        (255, ("failed", "nonzero_exit")),
    ],
)
def test_wrapper_exit_code_of_killed_child_restarts_trial(cli, exit_code, expected_outcome):
    script = f"[ -e killed ] || {{ touch killed; exit {exit_code}; }}; echo 1"
    cli.write_study(**make_shell_study(script))
    cli.run_study()
    assert read_outcomes(cli)[0] == expected_outcome


def test_suspension_counts_against_no_limit(cli):
    script = "touch started; until [ -e unblock ]; do sleep 0.05; done; echo 1"
    cli.write_study(
        **make_shell_study(script, per_trial={"time": "2s"}, budget={"trials": 1, "time": "2s"})
    )
    for arguments in (["run", "study.yaml", "--out", "out"], ["rerun", "out", 0]):
        runner = cli.start_command(*arguments)
        wait_until((cli.directory / "started").exists)
        runner.send_signal(signal.SIGSTOP)
        time.sleep(2.2)
        runner.send_signal(signal.SIGCONT)
        (cli.directory / "unblock").touch()
        assert runner.wait() == 0
        for name in ("started", "unblock"):
            (cli.directory / name).unlink()
    assert read_outcomes(cli) == [("complete", None)]


def test_sigterm_ends_runner_whose_stderr_is_blocked(cli):
    cli.write_study(**make_shell_study("echo 1", optimizer="random", budget={"trials": 10**6}))
    command = [cli.bin_directory / "lehr", "run", "study.yaml", "--out", "out"]
    with subprocess.Popen(command, cwd=cli.directory, stderr=subprocess.PIPE) as runner:
        capacity = fcntl.fcntl(runner.stderr, fcntl.F_SETPIPE_SZ, 4096)

        def count_free_bytes():
            unread = fcntl.ioctl(runner.stderr, termios.FIONREAD, bytes(4))
            return capacity - int.from_bytes(unread, sys.byteorder)

        try:
            wait_until(lambda: count_free_bytes() < 100)
            runner.terminate()
            assert runner.wait(TIMEOUT_SECONDS) == 130
        finally:
            runner.kill()
    assert "complete" in read_states(cli)


def test_one_broken_worker_stops_study(cli):
    """The other worker completes one trial, and then blocks until the probes have started."""
    script = """if [ $LEHR_WORKER = 1 ]; then
  until [ -e blocked ]; do sleep 0.01; done; [ $LEHR_TRIAL -lt 10000 ] || touch probing; exit 1
fi
[ $LEHR_TRIAL = 0 ] || { touch blocked; until [ -e probing ]; do sleep 0.01; done; }; echo 1"""
    cli.write_study(**make_shell_study(script, workers=2, budget={"trials": 40}))
    assert "now fails too" in cli.run_study(exit_code=1).stderr
    assert read_states(cli).count("complete") == 2
