"""Common uses of Optuna's study and trial objects, applied to those of lehr."""

import enum

import pytest

import lehr


class Kernel:
    def __init__(self, width):
        self.width = width

    def __repr__(self):
        return f"Kernel({self.width})"


def test_objective_accepts_a_stored_trial(tmp_path):
    def objective(trial):
        kernel = trial.suggest_categorical("kernel", [Kernel(3), Kernel(1)])
        value = kernel.width + trial.suggest_float("x", 0, 1) + trial.suggest_int("n", 0, 3)
        trial.report(value, 0)
        trial.set_user_attr("is_pruned", trial.should_prune())
        return value

    study = lehr.tune(objective, goal="minimize", trials=5, folder=tmp_path / "study", quiet=True)
    assert objective(study.best_trial) == study.best_value
    assert study.best_trial.last_step == 0
    with pytest.raises(lehr.InputError, match="has no parameter 'y'"):
        study.best_trial.suggest_float("y", 0, 1)


def test_study_attributes_and_foreign_enums(tmp_path):
    def objective(trial):
        trial.study.set_user_attr(f"trial_{trial.number}", trial.number)
        return trial.suggest_int("n", 0, 1)

    goal = enum.IntEnum("StudyDirection", ["MINIMIZE", "MAXIMIZE"]).MAXIMIZE
    complete = enum.IntEnum("TrialState", ["COMPLETE"]).COMPLETE
    study = lehr.tune(objective, goal=goal, trials=4, workers=2, folder=tmp_path / "s", quiet=True)
    assert study.best_value == 1
    assert len(study.get_trials(states={complete})) == 4
    assert study.user_attrs == {f"trial_{number}": number for number in range(4)}


def test_infinite_results_do_not_abort_the_study(tmp_path):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return x if trial.number == 9 else float("inf")

    study = lehr.tune(objective, goal="minimize", trials=10, folder=tmp_path / "study", quiet=True)
    assert study.best_trial.number == 9
