"""The methods of lehr.Trial, with objective functions in the style of Optuna."""

import copy
import json
import math
import pickle
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
from harness import BIN_DIRECTORY

import lehr
from lehr._objective import run_objective


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(BIN_DIRECTORY.parent / "python"))


@pytest.fixture
def tuner():
    with lehr.Tuner(None, "out", goal="minimize", optimizer="random") as opened:
        yield opened


class StoppingChannel:
    """Records the messages of a trial, and replies `stop` to every step."""

    def __init__(self):
        self.messages = []

    def send_message(self, message):
        self.messages.append(message)

    def exchange_message(self, message):
        self.messages.append(message)
        return {"action": "stop"}


def collect_messages(function, is_dynamic=False):
    channel = StoppingChannel()
    request = {"trial": 0, "seed": 1, "params": {"x": 0.5}, "trial_dir": "d", "dynamic": is_dynamic}
    run_objective(function, request, channel)
    return channel.messages


def test_suggestions_have_the_requested_types_and_ranges(tuner):
    trial = tuner.ask()
    assert trial.params == {}
    values = {
        "learning rate": trial.suggest_loguniform("learning rate", 1e-5, 1e-4),
        "a.b": trial.suggest_discrete_uniform("a.b", 2, 4, 1),
        "state": trial.suggest_uniform("state", np.float32(3), 3),
        "value": trial.suggest_int("value", np.int64(10), 1e2, step=45),
        '"': trial.suggest_int('"', 1, 2**60, log=True),
    }
    assert [type(value) for value in values.values()] == [float, float, float, int, int]
    assert 1e-5 <= values["learning rate"] <= 1e-4
    assert values["a.b"] in (2, 3, 4)
    assert values["state"] == 3
    assert values["value"] in (10, 55, 100)
    assert trial.suggest_int("value", 0, 1) == values["value"]
    assert trial.distributions["value"].step == 45
    trial.params.clear()
    assert trial.params == values
    tuner.tell(trial, 1)
    assert tuner.best()["params"] == values
    [row] = tuner.query('SELECT "a.b", "params.value", """" FROM results')
    assert list(row.values()) == [values["a.b"], values["value"], values['"']]


def test_invalid_suggestions_raise_value_error(tuner):
    trial = tuner.ask()
    with pytest.raises(ValueError, match="rate: low is 0, but a log scale needs low > 0"):
        trial.suggest_float("rate", 0, 1, log=True)
    with pytest.raises(ValueError, match="at least one value"):
        trial.suggest_categorical("solver", [])
    trial.suggest_categorical("solver", ["a", "b"])
    with pytest.raises(ValueError, match="use different names"):
        trial.suggest_categorical("solver", ["c"])
    assert list(trial.params) == ["solver"]


def test_each_choice_is_returned_as_the_same_object(tuner):
    choices = [None, True, 1, 1.0, "1", (1, 2), [1, 2], math.nan, Counter, OrderedDict, object()]
    returned = []
    for trial in tuner:
        returned.append(trial.suggest_categorical("choice", choices))
        tuner.tell(trial, 0 if returned[-1] is choices[5] else 1)
    assert sorted(map(id, returned)) == sorted(map(id, choices))
    assert tuner.best_params == {"choice": (1, 2)}


def test_suggest_in_a_declared_space_returns_the_declared_value():
    space = {"x": lehr.Float(5, 6), "shape": lehr.Choice([(1, 2)])}
    with lehr.Tuner(space, None, goal="minimize") as tuner:
        trial = tuner.ask()
        assert trial.suggest_float("x", 0, 1) == trial["x"] == 5.5
        assert trial.suggest_categorical("shape", [(1, 2)]) == (1, 2)
        with pytest.raises(ValueError, match="'shap' is inactive or not in the declared space"):
            trial.suggest_int("shap", 0, 1)


def test_user_attributes_of_any_type_and_size_are_stored(tuner):
    trial = tuner.ask()
    attributes = {"scores": np.array([0.5, 1]), "model": Counter, "large": list(range(200_000))}
    for key, value in attributes.items():
        trial.set_user_attr(key, value)
    assert trial.user_attrs["model"] is Counter
    tuner.tell(trial, 1)
    stored = tuner.best()["user_attrs"]
    assert (stored["scores"], stored["model"]) == ([0.5, 1], "Counter")
    assert json.loads(Path(stored["large"]).read_text()) == attributes["large"]


def test_copies_of_a_trial_keep_its_values(tuner):
    trial = tuner.ask()
    x = copy.deepcopy(trial).suggest_float("x", 0, 1)
    unpickled = pickle.loads(pickle.dumps(trial))
    assert trial["x"] == unpickled.suggest_float("x", 0, 1) == x
    with pytest.raises(lehr.StudyError, match="pickled copy"):
        unpickled.suggest_float("y", 0, 1)


def test_report_raises_only_in_a_function_that_does_not_check_for_pruning():
    def report_and_return(trial):
        trial.report(1.0, 1)
        return 2.0

    def suggest_and_report(trial):
        trial.suggest_float("x", 0, 1)
        trial.report(value=1.0, step=0)
        with pytest.warns(UserWarning, match="step 0 was already reported"):
            trial.report(3.0, 0)
        return trial.should_prune()

    assert collect_messages(report_and_return)[-1] == {"done": True, "pruned": True}
    assert collect_messages(report_and_return, is_dynamic=True)[-1]["metrics"] == [2.0]
    assert collect_messages(suggest_and_report) == [
        {"step": 0, "steps": 0, "metrics": [1.0], "advisory": True},
        {"done": True, "metrics": [1]},
    ]


def test_subclass_of_optunas_exception_prunes_the_trial():
    import optuna

    class Diverged(optuna.TrialPruned):
        pass

    def raise_diverged(trial):
        raise Diverged

    assert collect_messages(raise_diverged) == [{"done": True, "pruned": True}]


@pytest.mark.parametrize("follows_advice", [True, False])
def test_only_the_function_prunes_a_trial(follows_advice):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        for step in range(12):
            trial.report(x + 0.01 / (step + 1), step)
            if trial.should_prune():
                trial.set_user_attr("advised", True)
                if follows_advice:
                    raise lehr.TrialPruned
        return x

    study = lehr.tune(objective, goal="minimize", trials=25, optimizer="random", quiet=True)
    advised = [trial for trial in study.trials() if trial["user_attrs"]]
    assert {trial["state"] for trial in advised} == {"pruned" if follows_advice else "complete"}
    steps = study.query(f"SELECT step FROM steps WHERE trial = {advised[0]['number']}")
    assert [row["step"] for row in steps] == list(range(len(steps)))
    assert (len(steps) < 12) == follows_advice


def test_tuple_results_constraints_and_stop():
    results = [(1, np.float32(2)), (math.nan, 2), (1, 2, 3), [0, 9], np.array([3, 4])]

    def objective(trial):
        trial.suggest_float("x", 0, 1)
        trial.set_constraint("size", math.inf if trial.number == 3 else -1)
        if trial.number == 4:
            trial.set_user_attr("directions", [item.name for item in trial.study.directions])
            trial.study.stop()
        return results[trial.number]

    study = lehr.tune(objective, goal=["minimize", "maximize"], trials=9, quiet=True)
    trials = study.trials()
    assert [trial["outcome_code"] for trial in trials] == [
        None,
        "non_finite",
        "invalid_output",
        "limit_violated",
        None,
    ]
    assert "each of the 2 objectives" in trials[2]["message"]
    assert trials[4]["user_attrs"] == {"directions": ["MINIMIZE", "MAXIMIZE"]}
    assert [list(trial.values) for trial in study.best_trials] == [[1, 2], [3, 4]]
