"""Studies on the CUDA kernels: always under host emulation, and on a GPU if there is one.

tests/emulator/runtime.cpp documents the EMULATED_* environment variables.
"""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import BIN_DIRECTORY, is_process_alive, wait_until, write_executable
from scipy.io import loadmat
from study_factories import (
    RPM_SPLIT,
    assert_predict_reproduces_test,
    list_test_paths,
    make_trainer_study,
    read_outcomes,
    read_states,
    read_stop_code,
    strip_timing,
)

HAS_GPU = Path("/dev/nvidiactl").exists()
CORE_COUNT = len(os.sched_getaffinity(0))
SMALL_NETWORK = {"kernels": [3], "filters": [4], "first_filters": 4, "first_stride": 32, "dense": 8}
NO_CONVOLUTIONS = dict.fromkeys(SMALL_NETWORK)
LONG_BUDGET = {"time": "1h"}
FAULTY_BATCH_SIZE = 37


@pytest.fixture(scope="module")
def short_recordings(simulated_recordings, tmp_path_factory):
    """A recordings.csv with one second of each simulated recording, since the emulator is slow."""
    directory = tmp_path_factory.mktemp("short")
    for path in simulated_recordings.parent.glob("*.mat"):
        np.save(directory / path.stem, loadmat(path)["simulated"].ravel()[:12_000])
    table_path = directory / simulated_recordings.name
    table_path.write_text(simulated_recordings.read_text().replace(".mat", ".npy"))
    return table_path


@pytest.fixture
def emulated_cli(cli):
    """The driver of an installation whose GPU worker runs the kernels on the host."""
    cli.bin_directory = cli.directory / "bin"
    cli.bin_directory.mkdir()
    shutil.copy(BIN_DIRECTORY / "lehr", cli.bin_directory)
    (cli.bin_directory / "lehr-train").symlink_to(BIN_DIRECTORY / "lehr-train")
    (cli.bin_directory / "lehr-train-gpu").symlink_to(BIN_DIRECTORY / "lehr-train-emulated")
    return cli


@pytest.fixture
def forced_gpu_cli(emulated_cli):
    """Like emulated_cli, but `device: auto` selects the emulator although the CPU is faster."""
    worker_path = emulated_cli.bin_directory / "lehr-train-gpu"
    worker_path.unlink()
    write_executable(
        worker_path, f'#!/bin/sh\nexec {BIN_DIRECTORY}/lehr-train-emulated ${{1:+"$1" cuda "$3"}}\n'
    )
    return emulated_cli


@pytest.fixture(
    params=[
        pytest.param("emulated_cli", id="emulated"),
        pytest.param("cli", id="device", marks=pytest.mark.skipif(not HAS_GPU, reason="no GPU")),
    ]
)
def gpu_cli(request):
    return request.getfixturevalue(request.param)


def make_gpu_study(recordings_path, trainer_overrides=None, **overrides):
    """A trainer setting whose override is None is removed."""
    data = {"recordings": str(recordings_path), "window": 256, "hop": 512}
    trainer = SMALL_NETWORK | {"device": "cuda", "data": data} | (trainer_overrides or {})
    study = make_trainer_study(recordings_path, trainer, **{"confirm": False} | overrides)
    study["trainer"] = {key: value for key, value in study["trainer"].items() if value is not None}
    return study


def make_grid_study(recordings_path, parameter_name, values, **trainer_overrides):
    space = {parameter_name: {"type": "choice", "values": values}}
    trainer_overrides[parameter_name] = None
    return make_gpu_study(
        recordings_path, trainer_overrides, space=space, optimizer="grid", prune=False, budget={}
    )


def inject_gpu_fault(cli, fault):
    """Makes the emulator fail in trials whose batch_size is FAULTY_BATCH_SIZE."""
    cli.env |= {"EMULATED_FAULT": fault, "EMULATED_FAULT_BATCH": str(FAULTY_BATCH_SIZE)}


def list_child_pids(process):
    text = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    return [int(pid) for pid in text.split()]


def read_metrics(cli, out="out"):
    return [trial["metrics"] for trial in cli.read_trials(out)]


def read_usage_log(path):
    """Returns the columns of an EMULATED_LOG file: GPU indices, stream counts and byte counts."""
    rows = [map(int, line.split()) for line in path.read_text().splitlines()]
    return list(zip(*rows, strict=True))


@pytest.mark.parametrize(
    "trainer",
    [
        {"model": "wpt_cnn", "first_filters": None, "first_stride": None},
        {"model": "wdcnn"},
        {"model": "capsule", "dense": None, "decoder": [16]},
        {"model": "bp", "features": "spectrum", "hidden": [9]} | NO_CONVOLUTIONS,
    ],
    ids=lambda trainer: trainer["model"],
)
def test_concurrent_trials_match_serial_trials_and_cpu(gpu_cli, short_recordings, trainer):
    """Covers a partial last batch, augmentation, and a learning rate that changes every step."""
    trainer = trainer | {"schedule": "cosine", "batch_size": 50, "dilution": 1}
    gpu_cli.write_study(
        **make_grid_study(short_recordings, "learning_rate", [1e-3, 2e-3, 3e-3], **trainer)
    )
    assert "device: 1 GPU" in gpu_cli.run_study("--workers", 3).stderr
    gpu_cli.run_study("--workers", 1, out="serial")
    assert read_metrics(gpu_cli) == read_metrics(gpu_cli, "serial")

    gpu_cli.run_study("--set", "trainer.device=cpu", out="cpu")
    for gpu, cpu in zip(read_metrics(gpu_cli), read_metrics(gpu_cli, "cpu"), strict=True):
        assert gpu != cpu
        assert gpu["train_loss"] == pytest.approx(cpu["train_loss"], rel=0.01)
        assert gpu["loss"] == pytest.approx(cpu["loss"], rel=0.01)


@pytest.mark.parametrize(
    ("table_name", "trainer", "data"),
    [
        ("cwru/twelve_classes.csv", {"model": "wpt_cnn", "dense": 8, "level": 3}, {"window": 400}),
        (
            "uestc/recordings.csv",
            {"model": "capsule", "first_filters": 4, "first_stride": 32, "decoder": [8]},
            {"split": {"by": "rpm", "train": [800], "validation": [1000], "test": [1200]}},
        ),
    ],
    ids=["cwru", "uestc"],
)
@pytest.mark.soak
def test_killed_study_of_real_recordings_resumes_with_reproducible_result(
    gpu_cli, real_data_directory, table_name, trainer, data
):
    trainer = trainer | {"kernels": [3], "filters": [4], "epochs": 2, "device": "cuda"}
    trainer["data"] = data | {"recordings": str(real_data_directory / table_name), "hop": 8000}
    gpu_cli.write_study(
        trainer=trainer, budget={"trials": 4}, workers=2, confirm=False, reproducible=True
    )
    runner = gpu_cli.start_study()
    gpu_cli.wait_for_row("SELECT 1 FROM trials WHERE state = 'complete'")
    runner.kill()
    runner.wait()
    completed_trials = [trial for trial in gpu_cli.read_trials() if trial["state"] == "complete"]
    gpu_cli("resume", "out")
    trials, best = gpu_cli.read_trials(), gpu_cli.read_best()
    assert set(read_states(gpu_cli)) <= {"complete", "pruned"}
    assert gpu_cli.run_query("SELECT count(*) AS n FROM results") == [{"n": 4}]
    assert all(trials[trial["number"]]["value"] == trial["value"] for trial in completed_trials)
    assert best["times_tested"] == 1
    confusion = np.array(best["diagnosis"]["confusion"])
    assert 0 < best["test"]["accuracy"] == pytest.approx(confusion.trace() / confusion.sum())
    stored_row, rerun_row = gpu_cli.read_json("rerun", "out", best["number"])
    assert stored_row["metrics"] == rerun_row["metrics"]


def test_killed_worker_resumes_trials_from_checkpoints(gpu_cli, short_recordings):
    gpu_cli.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    trainer = {"epochs": 30, "checkpoint": "1ms"}
    gpu_cli.write_study(
        **make_gpu_study(short_recordings, trainer, reproducible=True, budget={"trials": 2})
    )
    runner = gpu_cli.start_study()
    wait_until(lambda: any(gpu_cli.directory.glob("out/**/checkpoint.safetensors")))
    (worker_pid,) = list_child_pids(runner)
    os.kill(worker_pid, signal.SIGKILL)
    assert "interrupted" in runner.communicate()[1]
    gpu_cli.run_study(out="uninterrupted")
    assert strip_timing(gpu_cli.read_trials()) == strip_timing(gpu_cli.read_trials("uninterrupted"))


@pytest.mark.parametrize(
    ("fault", "expected_code", "expected_message"),
    [("crash", "signaled", "signal 6"), ("lost", "nonzero_exit", "device is lost")],
)
def test_trial_that_terminates_shared_worker_fails_alone(
    emulated_cli, short_recordings, fault, expected_code, expected_message
):
    inject_gpu_fault(emulated_cli, fault)
    emulated_cli.write_study(
        **make_grid_study(short_recordings, "batch_size", [32, FAULTY_BATCH_SIZE, 64])
    )
    emulated_cli.run_study()
    assert read_outcomes(emulated_cli) == [
        ("complete", None),
        ("failed", expected_code),
        ("complete", None),
    ]
    assert expected_message in emulated_cli.read_trials()[1]["message"]


def test_kernel_mismatch_aborts_cuda_study_and_keeps_trials(emulated_cli, short_recordings):
    inject_gpu_fault(emulated_cli, "mismatch")
    emulated_cli.write_study(
        **make_grid_study(short_recordings, "batch_size", [32, FAULTY_BATCH_SIZE])
    )
    stderr = emulated_cli.run_study("--workers", 1, exit_code=1).stderr
    assert "disagrees with the CPU kernels" in stderr
    assert read_states(emulated_cli) == ["complete", "interrupted"]
    del emulated_cli.env["EMULATED_FAULT"]
    emulated_cli("resume", "out")
    assert read_states(emulated_cli) == ["complete", "complete"]


@pytest.mark.parametrize(
    ("fault", "expected_cause"), [("mismatch", "disagrees"), ("lost", "is lost")]
)
def test_auto_device_falls_back_to_cpu_after_gpu_fault(
    forced_gpu_cli, short_recordings, fault, expected_cause
):
    cli = forced_gpu_cli
    inject_gpu_fault(cli, fault)
    batch_sizes = [32, FAULTY_BATCH_SIZE, 64]
    cli.write_study(**make_grid_study(short_recordings, "batch_size", batch_sizes, device="auto"))
    stderr = cli.run_study("--workers", 1).stderr
    (fallback_notice,) = (line for line in stderr.splitlines() if "the CPU:" in line)
    assert expected_cause in fallback_notice
    cli.run_study("--set", "trainer.device=cpu", out="cpu")
    pairs = zip(read_metrics(cli), read_metrics(cli, "cpu"), strict=True)
    assert [actual == cpu for actual, cpu in pairs] == [False, True, True]


def write_low_memory_study(cli, recordings_path, device):
    """The GPU has 3 MB. A trial with dense=1000 needs over 1.5 MB; dense=8000 never fits."""
    cli.env["EMULATED_GPUS"] = "3e6"
    trainer = {"device": device, "batch_size": 128, "epochs": 2}
    cli.write_study(**make_grid_study(recordings_path, "dense", [1000, 1001, 8000, 10], **trainer))


def test_out_of_memory_delays_trial_or_fails_it_alone(emulated_cli, short_recordings):
    write_low_memory_study(emulated_cli, short_recordings, "cuda")
    emulated_cli.run_study("--workers", 3)
    assert read_states(emulated_cli) == ["complete", "complete", "failed", "complete"]
    failed_trial = emulated_cli.read_trials()[2]
    assert failed_trial["outcome_code"] == "program_error"
    assert "more memory than the GPU has" in failed_trial["message"]
    assert emulated_cli.run_query("SELECT count(*) AS n FROM steps") == [{"n": 6}]


def test_auto_device_trains_oversized_trial_on_cpu(forced_gpu_cli, short_recordings):
    write_low_memory_study(forced_gpu_cli, short_recordings, "auto")
    assert "trial 2 trains on the CPU" in forced_gpu_cli.run_study().stderr
    assert read_states(forced_gpu_cli) == ["complete"] * 4


@pytest.mark.soak
def test_worker_leaks_no_streams_or_memory_over_1000_trials(emulated_cli, short_recordings):
    log_path = emulated_cli.directory / "usage"
    emulated_cli.env["EMULATED_LOG"] = str(log_path)
    trainer = NO_CONVOLUTIONS | {"model": "bp", "features": "spectrum", "bands": 4, "hidden": []}
    trainer |= {"epochs": 1, "batch_size": 16}
    study = make_gpu_study(
        short_recordings, trainer, optimizer="random", workers=1, budget={"trials": 1000}
    )
    study["trainer"]["data"] |= {"window": 2048, "hop": 10**6}
    emulated_cli.write_study(**study)
    emulated_cli.run_study()
    _, stream_counts, byte_counts = read_usage_log(log_path)
    assert len(byte_counts) > 1000
    assert max(stream_counts) <= 2
    assert max(byte_counts[100:]) <= max(byte_counts[:100])


def test_each_gpu_has_one_process_that_exits_with_runner(emulated_cli, short_recordings):
    emulated_cli.env["EMULATED_GPUS"] = "8e9,8e9"
    emulated_cli.write_study(**make_gpu_study(short_recordings, {"epochs": 10**6}, workers=4))
    runner = emulated_cli.start_study()
    emulated_cli.wait_for_row("SELECT count(DISTINCT trial) AS n FROM steps HAVING n = 4")
    worker_pids = list_child_pids(runner)
    assert len(worker_pids) == 2
    runner.terminate()
    assert runner.wait() == 130
    wait_until(lambda: not any(map(is_process_alive, worker_pids)))


def make_two_host_launcher(cli):
    """Each host has two GPUs, and writes its usage log to a file named after the host."""
    variables = ["EMULATED_GPUS=8e9,8e9", f"EMULATED_LOG={cli.directory}/{{host}}"]
    return {"prefix": ["env", *variables, "sh", "-c", 'eval "$*"', "sh"], "hosts": ["a", "b"]}


def test_remote_workers_use_every_gpu_of_their_host(emulated_cli, short_recordings):
    launcher = make_two_host_launcher(emulated_cli)
    study = make_gpu_study(
        short_recordings, {"epochs": 10**6}, workers=6, launcher=launcher, budget={"trials": 6}
    )
    emulated_cli.write_study(**study)
    emulated_cli.start_study()
    emulated_cli.wait_for_row("SELECT count(DISTINCT trial) AS n FROM steps HAVING n = 6")
    for host in launcher["hosts"]:
        gpu_indices, _, _ = read_usage_log(emulated_cli.directory / host)
        assert set(gpu_indices) == {0, 1}


def test_remote_driver_error_is_reported_once(emulated_cli, short_recordings):
    launcher = make_two_host_launcher(emulated_cli)
    launcher["prefix"].insert(1, "EMULATED_DRIVER_ERROR=the driver is too old")
    emulated_cli.write_study(
        **make_gpu_study(short_recordings, {"device": "auto"}, launcher=launcher)
    )
    stderr = emulated_cli.run_study().stderr
    assert stderr.count("training on the CPU: the driver is too old") == 1
    stderr = emulated_cli.run_study("--set=trainer.device=cuda", out="cuda", exit_code=1).stderr
    assert "the driver is too old" in stderr


def test_time_budget_ends_with_tested_model(gpu_cli, short_recordings):
    study = make_gpu_study(short_recordings, {"epochs": 10**6}, budget={"time": "3s"})
    study["trainer"]["data"]["split"] = RPM_SPLIT
    gpu_cli.write_study(**study)
    gpu_cli.run_study()
    best = gpu_cli.read_best()
    assert read_stop_code(gpu_cli) == "time_budget"
    assert (best["outcome_code"], best["times_tested"]) == ("truncated", 1)
    test_paths = [path.with_suffix(".npy") for path in list_test_paths(short_recordings)]
    assert_predict_reproduces_test(gpu_cli, test_paths)


def test_default_worker_count_depends_on_free_gpu_memory(emulated_cli, short_recordings):
    emulated_cli.write_study(**make_gpu_study(short_recordings, workers=None))
    emulated_cli.env["EMULATED_GPUS"] = "3e7"
    assert "; 1 worker" in emulated_cli("check", "study.yaml").stdout
    emulated_cli.env["EMULATED_GPUS"] = "8e10"
    assert f"; {min(16, 4 * CORE_COUNT)} worker" in emulated_cli("check", "study.yaml").stdout


@pytest.mark.parametrize(
    ("overrides", "env", "expected_reason"),
    [
        ({}, {}, "too short"),
        ({"budget": LONG_BUDGET}, {}, "host emulator was measured at"),
        ({"budget": LONG_BUDGET}, {"EMULATED_FAULT": "mismatch"}, "disagrees with the CPU"),
        ({"budget": LONG_BUDGET, "reproducible": True}, {}, "reproducible"),
    ],
)
def test_auto_device_reports_reason_for_selecting_cpu(
    emulated_cli, short_recordings, overrides, env, expected_reason
):
    emulated_cli.env |= env
    emulated_cli.write_study(**make_gpu_study(short_recordings, {"device": "auto"}, **overrides))
    device_description = emulated_cli("check", "study.yaml").stdout.partition("device: ")[2]
    assert device_description.startswith("CPU (")
    assert expected_reason in device_description


def test_outdated_driver_is_reported_with_cuda_error(cli, short_recordings):
    cli.env["LD_LIBRARY_PATH"] = str(BIN_DIRECTORY / "old-driver")
    cli.write_study(**make_gpu_study(short_recordings, {"device": "auto"}))
    cuda_error = "CUDA driver version is insufficient for CUDA runtime version"
    assert f"device: CPU ({cuda_error}: the driver supports CUDA 11.4" in cli.run_study().stderr
    stderr = cli.run_study("--set", "trainer.device=cuda", out="cuda", exit_code=2).stderr
    assert cuda_error in stderr


def test_empty_cuda_visible_devices_disables_gpus(cli, short_recordings):
    cli.env["CUDA_VISIBLE_DEVICES"] = ""
    cli.write_study(**make_gpu_study(short_recordings, {"device": "auto"}, budget=LONG_BUDGET))
    assert "device: CPU" in cli("check", "study.yaml").stdout
    assert "is cuda, but" in cli.run_study("--set", "trainer.device=cuda", exit_code=2).stderr
