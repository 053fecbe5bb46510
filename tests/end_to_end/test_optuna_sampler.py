"""LehrSampler and LehrPruner inside Optuna studies."""

import math
import pickle
from functools import partial

import optuna
import pytest
from optuna.testing import pytest_samplers
from optuna.trial import TrialState

import lehr
from lehr.optuna import LehrPruner, LehrSampler


@pytest.fixture(autouse=True)
def disable_optuna_logging():
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    yield
    optuna.logging.set_verbosity(verbosity)


class TestOptunaContract(
    pytest_samplers.BasicSamplerTestCase, pytest_samplers.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return partial(LehrSampler, seed=0)


def compute_distance(trial, center=0.3):
    return math.hypot(*(trial.suggest_float(name, -1, 1) - center for name in "xy"))


def run_study(objective, trial_count, sampler=None, n_jobs=1, **options):
    study = optuna.create_study(sampler=sampler or LehrSampler(seed=0), **options)
    study.optimize(objective, trial_count, n_jobs=n_jobs, catch=ArithmeticError)
    return study


def list_params(study):
    return [tuple(trial.params.values()) for trial in study.trials]


def test_one_sampler_gives_each_study_the_trials_of_its_seed():
    sampler = LehrSampler(seed=1)
    minimized = run_study(compute_distance, 25, sampler)
    maximized = run_study(lambda trial: -compute_distance(trial), 25, sampler, direction="maximize")
    assert list_params(minimized) == list_params(maximized)
    assert minimized.best_value < 0.05
    assert list_params(run_study(compute_distance, 5)) != list_params(minimized)[:5]


def test_a_pickled_study_continues_from_its_trials():
    study = pickle.loads(pickle.dumps(run_study(compute_distance, 15, pruner=LehrPruner())))
    study.optimize(compute_distance, 10)
    assert len(set(list_params(study))) == 25
    assert min(trial.value for trial in study.trials[15:]) < 0.05


def test_samplers_on_one_storage_do_not_repeat_each_other(tmp_path):
    def objective(trial):
        return trial.suggest_int("a", 0, 3) + trial.suggest_int("b", 0, 2)

    options = {"storage": f"sqlite:///{tmp_path}/db", "study_name": "a", "load_if_exists": True}
    studies = [run_study(objective, 1, **options) for _ in range(2)]
    for _ in range(5):
        trials = [study.ask() for study in studies]
        values = [objective(trial) for trial in trials]
        for study, trial, value in zip(studies, trials, values, strict=True):
            study.tell(trial, value)
    assert len(set(list_params(studies[0]))) == 12
    studies[0].optimize(objective, 2)
    assert len(studies[0].get_trials(states=[TrialState.COMPLETE])) == 14


def test_a_study_that_is_created_again_starts_without_trials():
    sampler, storage = LehrSampler(seed=0), optuna.storages.InMemoryStorage()
    expected = list_params(run_study(compute_distance, 6, sampler, storage=storage, study_name="a"))
    optuna.delete_study(study_name="a", storage=storage)
    study = run_study(compute_distance, 6, sampler, storage=storage, study_name="a")
    assert list_params(study) == expected


def test_threads_get_distinct_points():
    study = run_study(compute_distance, 40, n_jobs=4)
    assert len(set(list_params(study))) == 40
    assert study.best_value < 0.2


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_failed_and_infinite_trials():
    def objective(trial):
        distance = compute_distance(trial)
        if trial.params["x"] < -0.5:
            raise ArithmeticError
        return math.inf if trial.params["y"] < -0.5 else distance

    study = optuna.create_study(sampler=LehrSampler(seed=0))
    for params in ({"x": -0.9}, {"x": 5, "y": 0}, {"y": -0.9}):
        study.enqueue_trial(params)
    study.optimize(objective, 35, catch=ArithmeticError)
    assert list_params(study)[1] == (5, 0)
    assert study.best_value < 0.1


@pytest.mark.parametrize("uses_function", [False, True])
def test_search_approaches_the_boundary_of_a_constraint(uses_function):
    def objective(trial):
        x, y = (trial.suggest_float(name, 0, 1) for name in "xy")
        if not uses_function and trial.number >= 3:
            trial.set_constraint("x", 0.7 - x)
        return x + y + (9 if trial.number < 3 else 0)

    function = (lambda trial: [0.7 - trial.params["x"]]) if uses_function else None
    study = run_study(objective, 40, LehrSampler(seed=0, constraints_func=function))
    assert 0.7 <= study.best_value < 0.75


def test_several_objectives_cover_the_pareto_front():
    def objective(trial):
        x, y = (trial.suggest_float(name, 0, 1) for name in "xy")
        return x + y, x - y

    study = run_study(objective, 30, directions=["minimize", "maximize"])
    assert sum(trial.params["y"] < 0.05 for trial in study.best_trials) >= 10


@pytest.mark.parametrize("sampler_type", [LehrSampler, optuna.samplers.RandomSampler])
def test_pruner_stops_only_trials_that_cannot_win(sampler_type):
    def objective(trial):
        distance = compute_distance(trial)
        trial.set_user_attr("final", -distance - 0.5**19)
        for step in range(20):
            trial.report(-distance - 0.5**step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return trial.user_attrs["final"]

    study = run_study(
        objective, 40, sampler_type(seed=0), pruner=LehrPruner(), direction="maximize"
    )
    assert len(study.get_trials(states=[TrialState.PRUNED])) >= 8
    assert study.best_value == max(trial.user_attrs["final"] for trial in study.trials)


def test_values_keep_their_types():
    def objective(trial):
        assert trial.suggest_categorical("choice", [None, "a", 2.5]) in (None, "a", 2.5)
        assert type(trial.suggest_float("float", 0, 2, step=1)) is float
        assert 0 <= trial.suggest_int("seed", 0, 2**63 - 1) < 2**63
        return trial.suggest_int("log", 1, 1000, log=True)

    assert run_study(objective, 20).best_value == 1


def test_an_unknown_optimizer_is_rejected_at_construction():
    with pytest.raises(lehr.InputError, match="anneal"):
        LehrSampler(optimizer="aneal")
