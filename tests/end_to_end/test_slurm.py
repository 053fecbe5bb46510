"""Studies on a Slurm cluster of two nodes with two cores each."""

import signal
from typing import NamedTuple

import pytest
from harness import BIN_DIRECTORY, wait_until
from study_factories import (
    EXAMPLES_DIRECTORY,
    make_shell_study,
    read_states,
    release_blocked_trials,
)

# Appends a TrialStart to the file `starts`, and blocks until the file `unblock` exists.
BLOCKING_SCRIPT = """echo $LEHR_TRIAL $SLURM_JOB_ID $SLURMD_NODENAME $OMP_NUM_THREADS >> starts
until [ -e unblock ]; do sleep 0.05; done; echo 1"""


class TrialStart(NamedTuple):
    trial_number: str
    job_id: str
    node_name: str
    thread_count: str


@pytest.fixture(autouse=True)
def slurm_environment(cli, slurm_cluster):
    cli.env |= slurm_cluster.env


def read_trial_starts(cli):
    path = cli.directory / "starts"
    lines = path.read_text().splitlines() if path.exists() else []
    return [TrialStart(*line.split()) for line in lines]


def wait_for_trial_starts(cli, min_count):
    wait_until(lambda: len(read_trial_starts(cli)) >= min_count)
    return read_trial_starts(cli)


def test_trial_is_requeued_after_job_cancellation_and_node_failure(cli, slurm_cluster):
    run_slurm_command = slurm_cluster.run_slurm_command
    launcher = {"kind": "slurm", "partition": "main", "time": "5m", "cpus": 2, "memory": "100M"}
    cli.write_study(
        **make_shell_study(BLOCKING_SCRIPT, launcher=launcher, workers=2, budget={"trials": 6})
    )
    runner = cli.start_study()
    start = wait_for_trial_starts(cli, 2)[0]
    job_resources = run_slurm_command("squeue", "-h", "-j", start.job_id, "-o%l %C %m").split()
    assert job_resources == ["5:00", "2", "100M"]
    assert start.thread_count == "2"

    run_slurm_command("scancel", start.job_id)
    restart = wait_for_trial_starts(cli, 3)[2]
    assert restart.trial_number == start.trial_number
    update_node = ["scontrol", "update", f"nodename={restart.node_name}"]
    slurm_cluster.kill_daemon(restart.node_name)
    try:
        run_slurm_command(*update_node, "state=down", "reason=test")
        cli.wait_for_row(
            f"SELECT 1 FROM trials WHERE number = {start.trial_number} AND state = 'interrupted'"
        )
        release_blocked_trials(cli)
        stderr = runner.communicate()[1]
    finally:
        slurm_cluster.start_node(restart.node_name)
        run_slurm_command(*update_node, "state=resume")
    assert runner.returncode == 0, stderr
    assert stderr.count(f"trial {start.trial_number} interrupted") == 2
    assert read_states(cli) == ["complete"] * 6


def test_pending_jobs_get_no_trial_and_do_not_delay_exit(cli, slurm_cluster):
    cli.write_study(
        **make_shell_study(BLOCKING_SCRIPT, launcher="slurm", workers=7, budget={"trials": 9})
    )
    runner = cli.start_study()
    wait_for_trial_starts(cli, 4)
    wait_until(lambda: len(slurm_cluster.list_job_ids("pending")) == 3)
    cli.wait_for_row("SELECT 1 FROM trials WHERE number = 3")
    assert len(cli.read_trials()) == 4
    release_blocked_trials(cli)
    assert runner.wait() == 0


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_signaled_runner_leaves_no_job_in_queue(cli, slurm_cluster, signal_number):
    cli.write_study(
        **make_shell_study(BLOCKING_SCRIPT, launcher="slurm", workers=6, budget={"trials": 9})
    )
    runner = cli.start_study()
    wait_until(lambda: len(slurm_cluster.list_job_ids()) == 6)
    wait_for_trial_starts(cli, 4)
    runner.send_signal(signal_number)
    assert runner.wait() == (130 if signal_number == signal.SIGINT else -signal_number)
    slurm_cluster.wait_for_empty_queue()


def test_srun_error_is_reported(cli):
    launcher = {"kind": "slurm", "partition": "missing"}
    cli.write_study(**make_shell_study("echo 1", launcher=launcher))
    assert "Invalid partition" in cli.run_study(exit_code=1).stderr


def test_sbatch_example_resumes_after_requeue(cli, slurm_cluster):
    script = f"[ $LEHR_TRIAL -lt 4 ] && echo 1 && exit; {BLOCKING_SCRIPT}"
    cli.write_study(**make_shell_study(script, budget={"trials": 10}))
    job_id = slurm_cluster.run_slurm_command(
        "sbatch",
        "--parsable",
        f"--export=ALL,PATH={BIN_DIRECTORY}:{slurm_cluster.env['PATH']}",
        EXAMPLES_DIRECTORY / "programs/study.sbatch",
        "study.yaml",
        cwd=cli.directory,
    ).strip()
    placements = {(start.job_id, start.node_name) for start in wait_for_trial_starts(cli, 4)}
    assert placements == {(job_id, "n1"), (job_id, "n2")}

    # Sends the signal that precedes the job's time limit.
    slurm_cluster.run_slurm_command("scancel", "--batch", "--signal=USR1", job_id)
    wait_until(lambda: slurm_cluster.list_job_ids("pending"))
    release_blocked_trials(cli)
    slurm_cluster.wait_for_empty_queue()
    assert read_states(cli, "runs/study") == ["complete"] * 10
    assert len(read_trial_starts(cli)) == 10
