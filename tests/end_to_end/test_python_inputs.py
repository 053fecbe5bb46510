"""The files and environment variables that trials read, which the next lehr.tune call compares."""

import glob
import multiprocessing
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

import lehr

run_study = partial(lehr.tune, space={"x": lehr.Float(0, 1)}, goal="minimize", trials=2, quiet=True)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "project/data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("PYTHONPATH", str(Path(lehr.__file__).parents[1]))
    write_part(0, 1)


def write_part(index, value):
    Path("data", f"part{index}.dat").write_text(str(value))


def sum_files(paths):
    return sum(float(Path(path).read_text()) for path in paths)


def read_first_part(trial):
    return sum_files([os.path.abspath(os.path.join("data", f"part{0}.dat"))])


@pytest.mark.parametrize("options", [{}, {"in_process": True}, {"env": {"SPAWN": "1"}}])
def test_changed_file_with_computed_path_starts_new_study(options):
    for value, expected_name in [(1, "read_first_part"), (2, "read_first_part-2")] * 2:
        write_part(0, value)
        study = run_study(read_first_part, **options)
        assert (study.folder.name, study.best_value) == (expected_name, value)


@pytest.mark.parametrize(
    "list_paths",
    [
        lambda: glob.glob("data/*.dat"),
        lambda: Path().rglob("*.dat"),
        lambda: Path("data").iterdir(),
        lambda: [f"{root}/{name}" for root, _, names in os.walk("data") for name in names],
    ],
)
def test_added_file_is_refused(list_paths):
    def objective(trial):
        return sum_files(list_paths())

    run_study(objective, name="named")
    Path("data/plot.png").write_text("0")
    run_study(objective, name="named")
    write_part(1, 2)
    with pytest.raises(lehr.InputError, match=r"the listing of \S+ has changed"):
        run_study(objective, name="named")


def test_same_program_accepts_the_change_once():
    run_study(read_first_part, name="named")
    write_part(0, 2)
    run_study(read_first_part, name="named", same_program=True)
    run_study(read_first_part, name="named")
    write_part(0, 3)
    with pytest.raises(lehr.InputError, match=r"data/part0\.dat has changed"):
        run_study(read_first_part, name="named")


def test_failures_from_missing_file_cost_no_budget():
    os.remove("data/part0.dat")
    with pytest.raises(lehr.StudyError):
        run_study(read_first_part, name="named")
    write_part(0, 4)
    assert run_study(read_first_part, name="named").best_value == 4


def test_copied_project_compares_its_own_files(monkeypatch):
    def objective(trial):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.apply(sum_files, [[f"data/part{0}.dat"]])

    run_study(objective, name="named")
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    run_study(objective, name="named")
    write_part(0, 2)
    with pytest.raises(lehr.InputError, match=r"data/part0\.dat has changed"):
        run_study(objective, name="named")


@pytest.mark.parametrize("in_process", [False, True])
def test_only_variables_that_the_objective_reads_are_compared(monkeypatch, in_process):
    def objective(trial):
        copies = [{**os.environ}, dict(os.environ), os.environ.copy(), os.getenv("SERVICE_TOKEN")]
        return len(os.environ["DATASET"]) + len(os.getenv("SUFFIX", "")) + len(copies)

    run_named = partial(run_study, objective, name="named", in_process=in_process)
    monkeypatch.setenv("DATASET", "first-dataset")
    for value in "12":
        monkeypatch.setenv("UNRELATED", value)
        monkeypatch.setenv("SERVICE_TOKEN", value)
        assert run_named().best_value == 17
    assert "first-dataset" not in Path("runs/named/inputs.jsonl").read_text()
    monkeypatch.setenv("DATASET", "second-dataset")
    monkeypatch.setenv("SUFFIX", "")
    with pytest.raises(lehr.InputError, match=r"DATASET, the environment variable SUFFIX have"):
        run_named()


def test_outputs_and_caches_are_no_inputs():
    def objective(trial):
        Path("counter").write_text(Path("counter").read_text() + "1")
        os.makedirs("logs", exist_ok=True)
        os.mkdir(f"logs/version_{len(os.listdir('logs'))}")
        paths = ["native_counter", *glob.glob("checkpoints/*")]
        value = sum_files(paths)
        # The delay exceeds the resolution of file times.
        command = "sleep 0.02; printf 1 >> native_counter; echo 1 > checkpoints/$$.pt"
        subprocess.run(command, shell=True, check=True)
        return value

    Path("checkpoints").mkdir()
    for name in ("counter", "native_counter"):
        Path(name).write_text("1")
    for name, trial_count in [("first", 2), ("second", 2), ("first", 3)]:
        study = run_study(objective, name=name, trials=trial_count)
    assert [trial.state for trial in study.trials] == [lehr.TrialState.COMPLETE] * 3
