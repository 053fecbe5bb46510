"""The study directory under concurrent readers, moves, a full disk, corruption and upgrades."""

import ctypes
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import TIMEOUT_SECONDS, wait_until
from study_factories import (
    FIXTURES_DIRECTORY,
    make_command_study,
    make_worker_study,
    read_states,
    read_worker_requests,
    release_blocked_trials,
    strip_timing,
)

PR_CAPBSET_DROP = 24
CAP_DAC_OVERRIDE = 1


@pytest.fixture(params=["wal", "rollback"])
def journal_mode(request, cli):
    """SQLite's journal mode. lehr selects `rollback` on a network file system."""
    cli.env["LEHR_JOURNAL"] = request.param
    return request.param


def start_blocked_runner(cli, trial_number, *worker_options, **overrides):
    cli.write_study(**make_worker_study(f"block_at={trial_number}", *worker_options, **overrides))
    runner = cli.start_study()
    cli.wait_for_row(f"SELECT 1 FROM trials WHERE number = {trial_number}")
    return runner


def read_user_cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().split()[13])


def drop_dac_override():
    """Makes file permissions apply to root, by removing the capability from the bounding set."""
    libc = ctypes.CDLL(None)
    if os.getuid() == 0 and libc.prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) != 0:
        raise OSError("prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) failed")


def test_open_read_transaction_does_not_block_trials(cli, journal_mode):
    runner = start_blocked_runner(cli, 3)
    database_path = cli.directory / "out/study.db"
    with closing(sqlite3.connect(database_path, timeout=TIMEOUT_SECONDS)) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM trials").fetchone() == (4,)
        expected_mode = "wal" if journal_mode == "wal" else "delete"
        assert reader.execute("PRAGMA journal_mode").fetchone() == (expected_mode,)
        release_blocked_trials(cli)
        wait_until(lambda: len(read_worker_requests(cli)) == 20)
    assert runner.wait() == 0
    assert cli.read_status()["complete"] == 20


@pytest.mark.usefixtures("journal_mode")
def test_non_terminating_query_does_not_block_study(cli):
    runner = start_blocked_runner(cli, 3)
    sql = "WITH n AS (SELECT 1 FROM trials UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
    query = cli.start_command("query", "out", sql)
    wait_until(lambda: read_user_cpu_ticks(query.pid) > 10)
    release_blocked_trials(cli)
    assert runner.wait() == 0
    assert query.poll() is None


@pytest.mark.usefixtures("journal_mode")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_copy_is_readable_when_read_only_and_resumable_when_writable(cli, signal_number):
    runner = start_blocked_runner(cli, 5)
    runner.send_signal(signal_number)
    runner.wait()
    # The name contains the characters that are special in an SQLite URI.
    copy_directory = shutil.copytree(cli.directory / "out", cli.directory / "a copy?#%")
    subprocess.run(["chmod", "-R", "a-w", copy_directory], check=True)
    cli.preexec_fn = drop_dac_override
    assert cli.read_trials(copy_directory) == cli.read_trials()
    (top_trial,) = cli.read_json("trials", copy_directory, "--top", 1)
    assert top_trial["number"] == cli.read_best()["number"]
    assert "cannot write to" in cli("resume", copy_directory, exit_code=2).stderr

    subprocess.run(["chmod", "-R", "u+w", copy_directory], check=True)
    release_blocked_trials(cli)
    cli("resume", copy_directory)
    assert (len(cli.read_trials(copy_directory)), len(cli.read_trials())) == (20, 6)


def test_study_resumes_after_project_directory_is_moved(cli):
    (cli.directory / "old").mkdir()
    (cli.directory / "old/train.sh").write_text("echo 1")
    cli.write_study(**make_command_study(["sh", "train.sh"]))
    (cli.directory / "study.yaml").rename(cli.directory / "old/study.yaml")
    cli("run", "old/study.yaml", "--out", "old/runs/s")
    (cli.directory / "old").rename(cli.directory / "new")
    cli("resume", "new/runs/s", "--trials", 4)
    assert cli.read_status("new/runs/s")["complete"] == 4


@pytest.mark.usefixtures("journal_mode")
def test_full_disk_aborts_study_without_losing_trials(cli):
    """RLIMIT_FSIZE simulates the full disk."""
    cli.command_prefix = ["sh", "-c", "trap '' XFSZ; exec \"$@\"", "sh"]
    runner = start_blocked_runner(
        cli, 2, "steps=30", "max_sleep=0.001", prune=False, budget={"trials": 60}
    )
    resource.prlimit(runner.pid, resource.RLIMIT_FSIZE, (100 << 10, 100 << 10))
    release_blocked_trials(cli)
    stderr = runner.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert runner.returncode == 1
    assert "study.db: " in stderr
    assert "lehr resume out" in stderr
    cli.command_prefix = []
    assert 0 < stderr.count(" complete") <= cli.read_status()["complete"] < 60
    cli("resume", "out")
    cli.run_study(out="uninterrupted")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("uninterrupted"))


def test_transaction_interrupted_by_crash_is_rolled_back(cli):
    cli.env["LEHR_JOURNAL"] = "rollback"
    cli.write_study(**make_worker_study())
    cli.run_study()
    crashing_writer = """import os, sqlite3
db = sqlite3.connect("out/study.db")
db.execute("PRAGMA cache_size = 1")
db.execute("UPDATE runs SET message = hex(zeroblob(9999))")
os._exit(0)"""
    original_trials = cli.read_trials()
    subprocess.run([sys.executable, "-c", crashing_writer], cwd=cli.directory, check=True)
    assert (cli.directory / "out/study.db-journal").stat().st_size > 0
    assert cli.read_trials() == original_trials


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"text" * 1000,
        lambda content: content[:-8192] + b"\xff" * 8192,
        lambda content: content.replace(b'{"x":', b'{"x"!'),
    ],
    ids=["truncated", "not_sqlite", "overwritten_pages", "invalid_json"],
)
def test_corrupt_database_is_rejected_and_not_modified(cli, corrupt_content):
    cli.write_study(**make_worker_study("steps=30"))
    cli.run_study()
    path = cli.directory / "out/study.db"
    corrupted_bytes = corrupt_content(path.read_bytes())
    path.write_bytes(corrupted_bytes)
    assert "database is corrupt" in cli.run_study("--trials", 30, exit_code=2).stderr
    assert path.read_bytes() == corrupted_bytes


@pytest.mark.parametrize("schema_version", [1, 2])
def test_database_with_older_schema_is_readable_and_resumable(cli, schema_version):
    """Each fixture holds its study file and eight trials. Its runner was killed in the ninth."""
    (cli.directory / "out").mkdir()
    path = cli.directory / "out/study.db"
    shutil.copy(FIXTURES_DIRECTORY / f"study-{schema_version}.db", path)
    original_bytes, original_trials = path.read_bytes(), cli.read_trials()
    assert read_states(cli) == ["complete"] * 8 + ["interrupted"]
    expected_rows = [{"x": trial["params"]["x"]} for trial in original_trials]
    assert cli.run_query("SELECT x FROM results") == expected_rows
    assert len(cli.read_json("show", "out", 0)["steps"]) == 2
    assert path.read_bytes() == original_bytes

    study_text = cli.run_query("SELECT source FROM study")[0]["source"]
    (cli.directory / "study.yaml").write_text(study_text)
    (cli.directory / "go").touch()  # The stored command's ninth trial waits for this file.
    cli.run_study()
    trials = cli.read_trials()
    assert trials[:8] == original_trials[:8]
    assert trials[8]["params"] == original_trials[8]["params"]
    assert cli.read_status()["trials"] == 12
