"""Fixtures shared by all Python tests. ctest sets LEHR_BIN to the directory of the executables."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BIN_DIRECTORY, CliDriver
from slurm_cluster import SlurmCluster, is_slurm_installed

# Test files run in parallel, and OpenMP threads spin-wait when the cores are oversubscribed.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Its telemetry thread would prevent lehr.tune from forking the test process.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture
def cli(tmp_path):
    driver = CliDriver(tmp_path)
    yield driver
    driver.kill_processes()


@pytest.fixture(scope="session")
def simulated_recordings(tmp_path_factory):
    """The path of a recordings.csv of simulated signals: 4 classes at 1700, 1750 and 1800 rpm."""
    directory = tmp_path_factory.mktemp("simulated")
    subprocess.run([BIN_DIRECTORY / "lehr-simulate", directory], check=True)
    return directory / "recordings.csv"


@pytest.fixture(scope="session")
def real_data_directory():
    if not os.environ.get("LEHR_TEST_DATA"):
        pytest.skip(
            "needs real recordings: set LEHR_TEST_DATA to a directory with cwru/, uestc/, formats/"
        )
    return Path(os.environ["LEHR_TEST_DATA"])


@pytest.fixture(scope="session")
def session_cluster(tmp_path_factory):
    """One Slurm cluster per pytest process, with its own ports and state directory."""
    if not is_slurm_installed():
        pytest.skip("needs Slurm: on Debian, install slurmctld, slurmd, slurm-client and munge")
    cluster = SlurmCluster(tmp_path_factory.mktemp("slurm"))
    try:
        cluster.start_daemons()
        yield cluster
    finally:
        cluster.kill_daemons()


@pytest.fixture
def slurm_cluster(session_cluster):
    """The session's cluster. Teardown fails if lehr leaves a job in the queue."""
    yield session_cluster
    try:
        session_cluster.wait_for_empty_queue()
    finally:
        session_cluster.run_slurm_command("scancel", "--partition=main")
