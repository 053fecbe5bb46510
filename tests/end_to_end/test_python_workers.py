"""The workers of lehr.tune: forked, spawned and in-process ones behave like a direct call."""

import json
import os
import random
import signal
import subprocess
import sys
import textwrap
import threading
import time

import pytest
from harness import BIN_DIRECTORY, TIMEOUT_SECONDS, is_process_alive, wait_until

import lehr

SPACE = {"x": lehr.Float(0, 1)}
PREAMBLE = """import json, os, sys, lehr
def run_trials(objective, trials=2, folder="out", **options):
    study = lehr.tune(objective, {"x": lehr.Float(0, 1)}, goal="minimize", trials=trials,
                      folder=folder, quiet=True, **options)
    return [trial["message"] or trial["value"] for trial in study.trials()]
"""
#: The mock fails the trial or the script if the process forks.
MOCK_CUDA = """
import types
sys.modules["torch"] = types.ModuleType("torch")
sys.modules["torch"].cuda = types.SimpleNamespace(is_initialized=lambda: True)
os.register_at_fork(before=lambda: os._exit(9))
"""
SETTINGS_MODULE = """
scale = 1
options = {"depth": 0}
MISSING = object()
class Defaults:
    rate = 0
def compute_total(extra=MISSING):
    return scale + options["depth"] + Defaults.rate + (0 if extra is MISSING else 0.5)
"""
SCRIPT_STATE = """
import functools, multiprocessing, pickle, settings
from settings import options
settings.scale = 10
settings.Defaults.rate = 200
class Model:
    pass
model = Model()
@functools.cache
def count_down(n):
    return n and 1 + count_down(n - 1)
def square(n):
    return n * n
def objective(trial):
    print('lehr: {"done": true, "metrics": -1}')
    options["depth"] = 3000
    assert type(pickle.loads(pickle.dumps(model))) is type(model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(square, [3]) == [count_down(9)]
    return settings.compute_total() + int(sys.argv[1])
print(json.dumps(run_trials(objective, workers=2)))
"""


@pytest.fixture(autouse=True)
def working_directory(cli, monkeypatch):
    monkeypatch.chdir(cli.directory)
    python_path = os.environ.get("PYTHONPATH", str(BIN_DIRECTORY.parent / "python"))
    monkeypatch.setenv("PYTHONPATH", python_path)
    cli.env["PYTHONPATH"] = python_path


def write_script(source):
    with open("script.py", "w") as file:
        file.write(PREAMBLE + textwrap.dedent(source))
    return [sys.executable, "script.py"]


def run_script(source, *arguments):
    """Returns the JSON value that the script prints."""
    command = [*write_script(source), *arguments]
    return json.loads(subprocess.check_output(command, timeout=TIMEOUT_SECONDS))


def tune_quietly(objective, **options):
    return lehr.tune(objective, SPACE, goal="minimize", folder="out", quiet=True, **options)


@pytest.mark.parametrize("prefix", ["", MOCK_CUDA], ids=["forked", "spawned"])
def test_workers_and_commands_see_script_state(cli, prefix):
    (cli.directory / "settings.py").write_text(SETTINGS_MODULE)
    assert run_script(prefix + SCRIPT_STATE, "40000") == [43210, 43210]
    assert '"done": true' in (cli.directory / "out/trials/0/log.txt").read_text()
    if prefix:
        return
    cli("resume", "out", "--trials", 3)
    assert cli.read_trials()[2]["value"] == 43210
    # An edited module supplies its new defaults, and keeps the script's assignments.
    (cli.directory / "settings.py").write_text(SETTINGS_MODULE.replace("+ Defaults.rate", "+ 100"))
    cli("branch", "out", "--out", "branch", "--trials", 1)
    assert cli.read_trials("branch")[0]["value"] == 43110


@pytest.mark.parametrize("prefix", ["", MOCK_CUDA], ids=["forked", "spawned"])
def test_shared_object_does_not_transfer_unused_variables_or_modules(cli, prefix):
    (cli.directory / "settings.py").write_text("options = {}\nunused_data = bytes(9_000_000)")
    (cli.directory / "unused_module.py").write_text(
        "from settings import options\nprint('imported', file=open('imports.txt', 'a'))"
    )
    source = textwrap.dedent("""
        import unused_module
        from settings import options
        options["depth"] = 3
        print(json.dumps(run_trials(lambda trial: options["depth"], 1)))
    """)
    assert run_script(prefix + source) == [3]
    cli("resume", "out", "--trials", 2)
    assert cli.read_trials()[1]["value"] == 3
    assert (cli.directory / "imports.txt").read_text() == "imported\n"


@pytest.mark.parametrize("prefix", ["", MOCK_CUDA], ids=["forked", "spawned"])
def test_random_numbers_are_seeded_and_never_repeat(prefix):
    sequential, following, first, second = run_script(
        prefix
        + textwrap.dedent("""
        import random
        generator = random.Random(1)
        def draw_global(trial):
            return random.random()
        def draw_local(trial):
            return generator.random()
        random.seed(5)
        sequential = run_trials(draw_global, folder="a")
        following = random.random()
        print(json.dumps([sequential, following,
                          *(run_trials(draw_local, 6, name, workers=2) for name in "bc")]))
        """)
    )
    reference = random.Random(5)
    assert [*sequential, following] == [reference.random() for _ in range(3)]
    assert first == second
    assert len(set(first)) == 6


def test_forked_workers_do_not_share_buffers_locks_pools_or_handlers(cli):
    (cli.directory / "input").write_text("abc")
    values = run_script("""
        import atexit, concurrent.futures, signal, sqlite3, threading
        log, source = open("log", "w"), open("input", "rb", buffering=0)
        log.write("header ")
        atexit.register(lambda: print("exit", file=log, flush=True))
        signal.signal(signal.SIGTERM, lambda *_: None)
        database = sqlite3.connect("data.db")
        executor = concurrent.futures.ThreadPoolExecutor(1)
        lock = threading.Lock()
        executor.submit(lock.acquire).result()
        def objective(trial):
            assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
            with lock:
                log.write("trial ")
            size = executor.submit(len, source.read()).result()
            return size + database.execute("SELECT 10").fetchone()[0]
        print(json.dumps(run_trials(objective, workers=2)))
    """)
    assert values == [13, 13]
    assert (cli.directory / "log").read_text() == "header trial trial exit\n"
    assert "pickling it failed" in cli("rerun", "out", 0, exit_code=2).stderr


def test_crash_timeout_and_memory_limit_cost_one_trial_each(cli):
    values = run_script("""
        import time
        inherited = b"x" * 80_000_000
        def objective(trial):
            if trial.number == 1:
                os._exit(3)
            if trial.number in (3, 5):
                allocated = b"x" * (trial.number - 3) * 40_000_000
                time.sleep(1000)
            time.sleep(0.06)
            return len(inherited)
        print(json.dumps(run_trials(objective, 7, per_trial={"time": 1.5, "memory": "60MB"})))
    """)
    assert values[::2] == [80_000_000] * 4
    codes = [trial["outcome_code"] for trial in cli.read_trials()[1::2]]
    assert codes == ["nonzero_exit", "timeout", "memory_limit"]
    assert sum(path.stat().st_size for path in (cli.directory / "out").rglob("*")) < 2_000_000
    error_message = cli("resume", "out", "--trials", 8, exit_code=2).stderr
    assert "save_data=True" in error_message
    assert "lehr.tune" in error_message


def test_openmp_runs_in_workers_after_it_ran_in_caller(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    values = run_script("""
        import ctypes, threading
        def count_threads(trial=None):
            thread_ids = set()
            body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
                lambda _: thread_ids.add(threading.get_native_id()))
            ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 0, 0)
            return len(thread_ids)
        results = [count_threads(), *run_trials(count_threads, 1), count_threads()]
        results += run_trials(count_threads, 1, "limited", per_trial={"threads": 3})
        print(json.dumps(results))
    """)
    assert values == [2, 2, 2, 3]


def test_env_is_visible_at_import_and_arrays_are_shared(cli):
    (cli.directory / "settings.py").write_text(
        "import os\nscale = int(os.environ.get('SCALE', 1))\noffset = 0"
    )
    values = run_script("""
        import numpy, settings
        settings.offset = 7
        data = numpy.ones((2000, 1000), order="F")
        def objective(trial):
            data[0, 0] = 2
            return data.sum() * settings.scale + settings.offset
        print(json.dumps([*run_trials(objective, 1, env={"SCALE": 2}), data[0, 0]]))
    """)
    assert values == [4_000_009, 1]
    assert not list(cli.directory.glob("out/*.pickle"))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_signal_to_caller_ends_detached_descendants(cli, signal_number):
    command = write_script("""
        import time
        def objective(trial):
            if os.fork() == 0:
                os.setsid()
            with open("pids", "a") as file:
                file.write(f"{os.getpid()} {os.getppid()} ")
            time.sleep(1000)
        run_trials(objective)
    """)
    pid_log = cli.directory / "pids"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: pid_log.exists() and len(pid_log.read_text().split()) == 4)
        process.send_signal(signal_number)
    wait_until(lambda: not any(map(is_process_alive, pid_log.read_text().split())))
    wait_until(lambda: cli.read_status()["interrupted"] == 1)


def test_in_process_trials_use_callers_thread_globals_and_output(cli, capsys):
    calls = []

    def objective(trial):
        calls.append((os.getpid(), threading.current_thread()))
        print("trial", trial.number)
        if trial.number == 1:
            raise KeyError("bad")
        while trial.number == 2:
            trial.report(1)
            time.sleep(0.05)
        return trial.number

    study = tune_quietly(objective, trials=4, in_process=True, workers=3, per_trial={"time": 0.5})
    assert calls == [(os.getpid(), threading.current_thread())] * 4
    assert capsys.readouterr().out == "trial 0\ntrial 1\ntrial 2\ntrial 3\n"
    codes = [trial["outcome_code"] for trial in study.trials()]
    assert codes == [None, "program_error", "timeout", None]
    assert "KeyError: 'bad'" in (cli.directory / "out/trials/1/log.txt").read_text()


def test_keyboard_interrupt_in_process_leaves_trial_interrupted(cli):
    def objective(trial):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune_quietly(objective, trials=4, in_process=True)
    assert [trial["state"] for trial in cli.read_trials()] == ["interrupted"]
    with pytest.raises(lehr.InputError, match=r"per_trial\.memory needs worker processes"):
        tune_quietly(objective, trials=4, in_process=True, per_trial={"memory": "1GB"})
