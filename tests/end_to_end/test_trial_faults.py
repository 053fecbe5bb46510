"""Trials that hang, exhaust memory, flood their output or leak processes. Each fails alone."""

import signal
import sys

import pytest
from harness import is_process_alive, wait_until
from study_factories import (
    TRIAL_TIMEOUT,
    make_shell_study,
    make_worker_study,
    read_outcomes,
    read_stop_code,
)

# Starts three children and logs their pids and its own: one stays in the process group, one
# leaves it, and one clears its environment.
SPAWN_CHILDREN = """sleep 1000 & echo $! >> pids; setsid sleep 1000 & echo $! >> pids
env -i sleep 1000 & echo $! $$ >> pids"""


def list_live_pids(cli):
    return [pid for pid in (cli.directory / "pids").read_text().split() if is_process_alive(pid)]


def make_allocation_command(mebibytes):
    """Returns a shell command that allocates resident memory and then hangs."""
    script = f'import time; x = b"x" * ({mebibytes} << 20); time.sleep(1000)'
    return f"{sys.executable} -c '{script}'"


def make_second_trial_study(script, **overrides):
    """Returns a study of three trials, of which only the second runs `script`."""
    return make_shell_study(f"if [ $LEHR_TRIAL = 1 ]; then {script}; fi; echo 1", **overrides)


def assert_only_second_trial_failed(cli, expected_code):
    assert read_outcomes(cli) == [("complete", None), ("failed", expected_code), ("complete", None)]


@pytest.mark.parametrize(
    "script",
    [
        "trap '' TERM INT; wait",
        "yes",
        "yes >&2",
        "cat /dev/zero",
        """yes 'lehr: {"step": 1, "metrics": {"a": 1}}'""",
        """printf 'lehr: {"done": tr'; wait""",
        "exec >&- 2>&-; wait",
    ],
)
def test_non_terminating_trial_times_out_with_its_children(cli, script):
    cli.write_study(
        **make_second_trial_study(f"{SPAWN_CHILDREN}; {script}", per_trial={"time": TRIAL_TIMEOUT})
    )
    cli.run_study()
    assert_only_second_trial_failed(cli, "timeout")
    assert cli.read_trials()[1]["message"] == "time limit exceeded: per_trial.time is 2.0 s"
    assert list_live_pids(cli) == []
    assert all(log.stat().st_size < 9e6 for log in cli.directory.rglob("log.txt"))


def test_hung_worker_times_out_and_is_restarted(cli):
    cli.write_study(
        **make_worker_study("block_at=1", per_trial={"time": TRIAL_TIMEOUT}, budget={"trials": 3})
    )
    cli.run_study()
    assert_only_second_trial_failed(cli, "timeout")


def test_time_budget_interrupts_hung_trial(cli):
    script = 'echo $$ > pids; [ "$1" = 0 ] || sleep 1000; echo 1'
    cli.write_study(**make_shell_study(script, "{trial}"))
    assert "the time budget is exhausted" in cli.run_study("--time", TRIAL_TIMEOUT).stdout
    assert read_stop_code(cli) == "time_budget"
    assert read_outcomes(cli) == [("complete", None), ("interrupted", "time_budget")]
    wait_until(lambda: not list_live_pids(cli))


def test_truncated_protocol_line_fails_trial(cli):
    cli.write_study(**make_second_trial_study("""printf 'lehr: {"done": tr'; exit"""))
    cli.run_study()
    assert_only_second_trial_failed(cli, "invalid_output")
    assert "invalid protocol message" in cli.read_trials()[1]["message"]


def test_memory_limit_includes_child_processes(cli):
    allocate = make_allocation_command(60)
    script = f"{allocate} & setsid {allocate} & wait"
    cli.write_study(**make_second_trial_study(script, per_trial={"memory": "100M"}))
    cli.run_study()
    assert_only_second_trial_failed(cli, "memory_limit")
    assert "per_trial.memory is 100 MiB" in cli.read_trials()[1]["message"]


def test_memory_limit_counts_pages_shared_by_forks_once(cli):
    script = "import os, time; x = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(1)"
    cli.write_study(
        **make_shell_study(f'{sys.executable} -c "{script}"; echo 1', per_trial={"memory": "100M"})
    )
    cli.run_study("--trials", 1)
    assert cli.read_best()["value"] == 1


@pytest.mark.parametrize(
    ("script", "per_trial", "expected_code"),
    [
        ("wait", {"time": TRIAL_TIMEOUT}, "timeout"),
        (make_allocation_command(200), {"memory": "100M"}, "memory_limit"),
    ],
    ids=["time", "memory"],
)
def test_rerun_of_hung_trial_ends_at_per_trial_limit(cli, script, per_trial, expected_code):
    cli.write_study(**make_second_trial_study(f"{SPAWN_CHILDREN}; {script}", per_trial=per_trial))
    cli.run_study()
    assert_only_second_trial_failed(cli, expected_code)
    stored_trials = cli.read_trials()

    (cli.directory / "pids").unlink()
    rows = cli.read_json("rerun", "out", 1, exit_code=1)
    assert [(row["state"], row["outcome_code"]) for row in rows] == [("failed", expected_code)] * 2
    wait_until(lambda: not list_live_pids(cli))
    assert cli.read_trials() == stored_trials


def test_orphaned_children_are_killed_while_study_runs(cli):
    script = f"if [ $LEHR_TRIAL = 0 ]; then {SPAWN_CHILDREN}; else sleep 1000; fi; echo 1"
    cli.write_study(**make_shell_study(script))
    runner = cli.start_study()
    cli.wait_for_row("SELECT 1 FROM trials WHERE number = 1")
    wait_until(lambda: not list_live_pids(cli))
    assert runner.poll() is None


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_trial_process_outlives_signaled_runner(cli, signal_number):
    cli.write_study(**make_shell_study(f"trap '' TERM; {SPAWN_CHILDREN}; touch ready; wait"))
    runner = cli.start_study()
    wait_until((cli.directory / "ready").exists)
    runner.send_signal(signal_number)
    assert runner.wait() == (-signal_number if signal_number == signal.SIGKILL else 130)
    wait_until(lambda: not list_live_pids(cli))


@pytest.mark.parametrize(
    ("retry_count", "expected_outcome"), [(1, ("failed", "nonzero_exit")), (2, ("complete", None))]
)
def test_failed_trial_is_retried_with_same_seed(cli, retry_count, expected_outcome):
    script = "echo $LEHR_SEED >> seeds; echo attempt; [ $(wc -l < seeds) -gt 2 ] && echo 1"
    cli.write_study(**make_shell_study(script, per_trial={"retries": retry_count}))
    cli.run_study("--trials", 2)
    assert read_outcomes(cli)[0] == expected_outcome
    seed = str(cli.read_trials()[0]["seed"])
    assert (cli.directory / "seeds").read_text().split().count(seed) == retry_count + 1
    log = (cli.directory / "out/trials/0/log.txt").read_text()
    assert log.splitlines().count("attempt") == retry_count + 1


def test_trial_killed_by_sigkill_is_interrupted_and_requeued(cli):
    cli.write_study(**make_shell_study("[ -e killed ] || { touch killed; kill -9 $$; }; echo 1"))
    assert "trial 0 interrupted" in cli.run_study().stderr
    assert read_outcomes(cli) == [("complete", None)] * 3


def test_300_workers_run_under_default_open_file_limit(cli):
    """The trials inherit the soft limit that the runner was started with."""
    script = """ulimit -n; touch $LEHR_TRIAL.started
until [ -e 299.started ]; do sleep 1; done; ulimit -n"""
    cli.write_study(
        **make_shell_study(script, workers=300, budget={"trials": 300}, optimizer="random")
    )
    cli.command_prefix = ["sh", "-c", 'ulimit -S -n 1024; exec "$@"', "sh"]
    cli.run_study()
    assert {trial["value"] for trial in cli.read_trials()} == {1024}


def test_timed_out_process_is_reaped_before_next_trial_starts(cli):
    """Otherwise the next trial would compete with it for memory."""
    script = f"""[ -e pid ] || {{ echo $$ > pid; exec {make_allocation_command(200)}; }}
[ ! -e /proc/$(cat pid) ] && echo 1"""
    cli.write_study(**make_shell_study(script, per_trial={"time": TRIAL_TIMEOUT}))
    cli.run_study("--trials", 2)
    assert read_outcomes(cli) == [("failed", "timeout"), ("complete", None)]
