"""What a launcher inherits from the runner, and which signals a remote trial receives."""

import json
import signal
import sys

import pytest
from harness import is_process_alive, wait_until, write_executable
from study_factories import make_command_study, make_shell_study, read_states

# Records its arguments and environment, and runs the worker's shell locally.
MOCK_SRUN_SCRIPT = f"""#!{sys.executable}
import json, os, sys
with open("srun.json", "w") as file:
    json.dump([sys.argv[1:], dict(os.environ)], file)
os.execvp("sh", ["sh"])
"""
# On SIGTERM, saves a checkpoint, reports a partial score and exits with 0.
CHECKPOINTING_SCRIPT = """import os, pathlib, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
sys.stdin.readline()
if not os.path.exists("checkpoint"):
    pathlib.Path("trial.pid").write_text(str(os.getpid()))
    signal.sigwait([signal.SIGTERM])
    time.sleep(0.2)
    pathlib.Path("checkpoint").touch()
    score = 99
else:
    score = 1
print('lehr: {"done": true, "metrics": {"value": %d}}' % score)
"""


def run_with_mock_srun(cli, launcher, allocation):
    """Returns the arguments of srun and the SLURM_* and SRUN_* variables that it receives."""
    write_executable(cli.directory / "srun", MOCK_SRUN_SCRIPT)
    cli.env |= allocation | {"PATH": f"{cli.directory}:{cli.env['PATH']}", "SLURM_JOB_ID": "7"}
    cli.write_study(**make_shell_study("echo 1", launcher=launcher))
    cli.run_study("--set", "launcher=slurm")
    arguments, environment = json.loads((cli.directory / "srun.json").read_text())
    return set(arguments), {name for name in environment if name.startswith(("SLURM_", "SRUN_"))}


def start_checkpointing_study(cli, backend, launcher):
    """Returns the runner and the pid of its blocked trial."""
    study = make_command_study(None, launcher=launcher, budget={"trials": 1})
    cli.write_study(**study | {backend: [sys.executable, "-c", CHECKPOINTING_SCRIPT]})
    runner = cli.start_study()
    pid_path = cli.directory / "trial.pid"
    wait_until(lambda: pid_path.exists() and pid_path.read_text())
    return runner, int(pid_path.read_text())


@pytest.fixture(params=["sh", "bash"])
def shell_launcher(request, cli):
    """A prefix launcher whose `sh` is the given shell."""
    (cli.directory / "bin").mkdir()
    (cli.directory / "bin/sh").symlink_to(f"/bin/{request.param}")
    return {"prefix": ["env", f"PATH={cli.directory}/bin:{cli.env['PATH']}"]}


def test_srun_gets_launcher_settings_and_no_request_of_allocation(cli):
    names = "NTASKS NTASKS_PER_NODE NTASKS_PER_GPU GPUS GPUS_PER_NODE GPUS_PER_TASK TRES_PER_TASK"
    names += " CPUS_PER_GPU CPU_BIND MEM_PER_NODE MEM_PER_CPU EXPORT_ENV LABELIO ACCOUNT"
    allocation = {f"SLURM_{name}": "2" for name in names.split()} | {"SRUN_EXPORT_ENV": "NONE"}
    launcher = {"cpus": 4, "gpus": 1, "memory": "1G", "options": ["--qos=low"]}
    arguments, variables = run_with_mock_srun(cli, launcher, allocation)
    assert variables == {"SLURM_JOB_ID", "SLURM_ACCOUNT"}
    assert {"--cpus-per-task=4", "--gres=gpu:1", "--mem=1024M", "--qos=low"} <= arguments
    assert not {"--gpus-per-task=2", "--mem=0"} & arguments


def test_step_gets_its_share_of_allocation_by_default(cli):
    allocation = {"SLURM_GPUS_PER_TASK": "2", "SLURM_MEM_PER_NODE": "8000"}
    arguments, variables = run_with_mock_srun(cli, "slurm", allocation)
    assert variables == {"SLURM_JOB_ID"}
    assert {"--exact", "--gpus-per-task=2", "--mem=0"} <= arguments


@pytest.mark.parametrize("backend", ["command", "worker"])
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_remote_trial_can_checkpoint_when_runner_is_signalled(
    cli, shell_launcher, backend, signal_number
):
    runner, trial_pid = start_checkpointing_study(cli, backend, shell_launcher)
    runner.send_signal(signal_number)
    runner.wait()
    wait_until(lambda: not is_process_alive(trial_pid))
    assert (cli.directory / "checkpoint").exists()
    assert "complete" not in read_states(cli)


@pytest.mark.parametrize("backend", ["command", "worker"])
def test_slurm_trial_can_checkpoint_when_runner_is_interrupted(cli, slurm_cluster, backend):
    cli.env |= slurm_cluster.env
    runner, _ = start_checkpointing_study(cli, backend, "slurm")
    runner.send_signal(signal.SIGINT)
    assert runner.wait() == 130
    assert (cli.directory / "checkpoint").exists()


@pytest.mark.parametrize("backend", ["command", "worker"])
def test_cancelled_job_checkpoints_and_its_partial_score_is_discarded(cli, slurm_cluster, backend):
    cli.env |= slurm_cluster.env
    runner, _ = start_checkpointing_study(cli, backend, "slurm")
    slurm_cluster.run_slurm_command("scancel", *slurm_cluster.list_job_ids())
    assert runner.wait() == 0
    assert [(trial["state"], trial["value"]) for trial in cli.read_trials()] == [("complete", 1)]
