"""Which study a call of lehr.tune resumes, starts or is refused by."""

import importlib
import shutil
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from harness import BIN_DIRECTORY
from study_factories import FIXTURES_DIRECTORY

import lehr

FLOAT_SPACE = {"x": lehr.Float(0, 1)}
run_study = partial(lehr.tune, space=FLOAT_SPACE, goal="minimize", trials=2, quiet=True)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(BIN_DIRECTORY.parent / "python"))


def make_objective(data):
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        return data[0]

    return objective


def read_values(study):
    return [trial.value for trial in study.trials]


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_call_without_name_finds_the_study_of_its_data(capsys):
    assert read_values(run_study(make_objective([1]))) == [1, 1]
    assert read_values(run_study(make_objective([2]))) == [2, 2]
    assert capsys.readouterr().err.splitlines() == [
        "data has changed since the study in runs/objective ran",
        "starting a new study in runs/objective-2",
    ]
    first_study = run_study(make_objective([1]), trials=3)
    assert (first_study.folder.name, read_values(first_study)) == ("objective", [1, 1, 1])
    assert run_study(make_objective([1]), seed=5).folder.name == "objective-3"
    assert "seed: was 1, is now 5" in capsys.readouterr().err
    assert read_values(run_study(make_objective([2]), trials=3)) == [2, 2, 2]
    assert read_values(run_study(make_objective([3]), trials=4, same_program=True)) == [2, 2, 2, 3]


def test_named_call_with_changed_data_is_refused_and_writes_nothing():
    run_study(make_objective([1]), name="named")
    original_files = read_files()
    with pytest.raises(lehr.InputError, match=r"(?s)\n  data has changed\n.*same_program=True"):
        run_study(make_objective([2]), name="named", trials=3)
    assert read_files() == original_files


def test_state_that_trials_change_is_no_change():
    history = []

    def objective(trial):
        history.append(trial.number)
        return len(history)

    for trial_count in (2, 3, 4):
        study = run_study(objective, name="named", trials=trial_count, in_process=True)
    assert read_values(study) == [1, 2, 3, 4]
    history.append(None)
    with pytest.raises(lehr.InputError, match="history has changed"):
        run_study(objective, name="named")


def test_changed_data_file_starts_new_study():
    def objective(trial):
        return float(Path("offset.csv").read_text())

    for offset, directory_name in [(1, "objective"), (2, "objective-2"), (1, "objective")]:
        Path("offset.csv").write_text(str(offset))
        study = run_study(objective)
        assert (study.folder.name, read_values(study)) == (directory_name, [offset] * 2)


def test_changed_attribute_of_local_module_is_refused(monkeypatch):
    Path("local_settings.py").write_text("scale = 1\ndef get_scale(): return scale")
    monkeypatch.syspath_prepend(Path.cwd())
    settings = importlib.import_module("local_settings")
    monkeypatch.setitem(sys.modules, "local_settings", sys.modules.pop("local_settings"))
    run_study(lambda trial: settings.get_scale(), name="named")
    settings.scale = 2
    with pytest.raises(lehr.InputError, match=r"local_settings\.scale has changed"):
        run_study(lambda trial: settings.get_scale(), name="named")


def test_changed_function_among_choices_is_refused():
    def make_space(*results):
        functions = [partial(float, result) for result in results]
        return {"f": lehr.Choice([lambda f=function: f() for function in functions])}

    def objective(trial):
        return trial["f"]()

    run_study(objective, space=make_space(1, 2), name="named")
    study = run_study(objective, space=make_space(1, 2, 3), name="named", trials=3)
    assert sorted(read_values(study)) == [1, 2, 3]
    with pytest.raises(lehr.InputError, match="the choice <lambda> of f has changed"):
        run_study(objective, space=make_space(0, 2, 3), name="named")


@pytest.mark.parametrize(
    ("key", "old_space", "new_space"),
    [
        ("typo", FLOAT_SPACE, FLOAT_SPACE),
        ("x", {"typo": lehr.Float(0, 1)}, FLOAT_SPACE),
        ("typo", None, None),
        ("typo", None, FLOAT_SPACE),
    ],
    ids=["function", "space", "dynamic", "dynamic_to_declared"],
)
def test_failures_before_a_fix_cost_no_budget(key, old_space, new_space):
    def objective(trial):
        if old_space is None:
            trial.suggest_float("x", 0, 1)
        return trial[key]

    with pytest.raises(lehr.StudyError, match="KeyError"):
        run_study(objective, space=old_space, trials=3)
    key = "x"
    study = run_study(objective, space=new_space, trials=3)
    assert study.folder.name == "objective"
    assert len(study.get_trials(states=[lehr.TrialState.COMPLETE])) == 3


@pytest.mark.parametrize("space", [FLOAT_SPACE, None], ids=["declared", "dynamic"])
def test_same_program_runs_trials_that_raised_again(space):
    def make_dividing_objective(offset):
        return lambda trial: 0 * trial.suggest_float("x", 0, 1) + 6 / (trial.number + offset)

    options = {"space": space, "name": "named", "trials": 3, "same_program": True}
    for offset, expected_values in [(0, [None, 6, 3]), (0, [None, 6, 3]), (1, [6, 6, 3])]:
        assert read_values(run_study(make_dividing_objective(offset), **options)) == expected_values


def test_call_leaves_running_study_without_results_alone():
    def make_nested_objective(is_outer):
        def objective(trial):
            if is_outer and trial.number == 0:
                assert read_values(run_study(make_nested_objective(False))) == [0, 0]
            return int(is_outer)

        return objective

    assert read_values(run_study(make_nested_objective(True), in_process=True)) == [1, 1]
    assert sorted(path.name for path in Path("runs").iterdir()) == ["objective", "objective-2"]


def test_imported_study_adopts_only_its_first_objective():
    settings = {"goal": "maximize", "metric": "score", "fingerprint": {"items": {}}, "seed": 7}
    with lehr.Tuner(None, "runs/objective", **settings) as tuner:
        tuner.tell(tuner.ask(), 9)
    continue_study = partial(lehr.tune, name="objective", quiet=True)
    assert run_study(make_objective([1]), space=None).folder.name == "objective-2"
    with pytest.raises(lehr.InputError, match=r"objective\.goal"):
        continue_study(make_objective([1]), goal="minimize")
    continue_study(make_objective([1]), goal="maximize", trials=2)
    assert read_values(continue_study(make_objective([1]), trials=3)) == [9, 1, 1]
    with pytest.raises(lehr.InputError, match="data has changed"):
        continue_study(make_objective([2]), trials=4)


def test_study_changes_optimizer_and_keeps_trials():
    space = {"n": lehr.Int(1, 12)}
    previous_trials = []
    for index, optimizer in enumerate(["random", "anneal", "classic", "grid"], 1):
        study = run_study(
            lambda trial: trial["n"], space=space, optimizer=optimizer, trials=3 * index, name="a"
        )
        assert study.trials()[: len(previous_trials)] == previous_trials
        previous_trials = study.trials()
    assert sorted(read_values(study)) == list(range(1, 13))


def test_stored_study_with_removed_optimizer_component_resumes(cli):
    study = run_study(make_objective([1]), folder="out")
    with closing(sqlite3.connect("out/study.db")) as database, database:
        database.execute(
            "UPDATE study SET definition = "
            """json_set(definition, '$.optimizer.without', json('["removed", "model"]'))"""
        )
    cli.env["PYTHONPATH"] = str(BIN_DIRECTORY.parent / "python")
    cli("resume", "out", "--trials", 3)
    assert read_values(study) == [1, 1, 1]


@pytest.mark.skipif(sys.version_info[:2] != (3, 13), reason="the fixture has Python 3.13 bytecode")
def test_study_without_fingerprint_is_not_resumed_by_edited_function():
    shutil.copytree(FIXTURES_DIRECTORY / "python-study-2", "runs/objective")
    with pytest.raises(lehr.InputError, match="the objective function has changed"):
        run_study(make_objective([1]), name="objective")
    assert run_study(make_objective([1])).folder.name == "objective-2"
