"""lehr.sklearn.SearchCV."""

import os

import numpy as np
import pytest
from joblib import parallel_config
from optuna.distributions import FloatDistribution, IntDistribution
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import lehr
from lehr.sklearn import SearchCV

FEATURES, LABELS = load_iris(return_X_y=True)


class Quadratic(BaseEstimator):
    """Has its best score where `x` is the mean of the data. Fails to fit if `x` is negative."""

    def __init__(self, x=0, a=None, b=None, c=None, d=None):
        self.x, self.a, self.b, self.c, self.d = x, a, b, c, d

    def fit(self, features, labels=None):
        if self.x < 0:
            raise RuntimeError("x is negative")
        return self

    def score(self, features, labels=None):
        return -((self.x - features.mean()) ** 2)


@pytest.mark.filterwarnings("ignore")
def test_passes_estimator_checks():
    space = {"var_smoothing": lehr.Float(1e-9, 1e-8)}
    check_estimator(SearchCV(GaussianNB(), space, n_trials=1, cv=2))


def test_each_fit_searches_its_own_data_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    search = SearchCV(Quadratic(), {"x": stats.uniform(0, 10)}, n_iter=25, cv=2, random_state=0)
    for mean in 2, 7:
        assert search.fit(np.full((4, 1), mean)).best_estimator_.x == pytest.approx(mean, abs=0.05)
    assert len(search.cv_results_["params"]) == search.n_trials_ == 25
    assert not os.listdir()


def test_pipeline_with_groups_subspaces_and_several_metrics():
    pipeline = Pipeline([("model", SVC())])
    space = [
        {
            "model__kernel": ["rbf", "poly"],
            "model__degree": lehr.Int(2, 3, when={"model__kernel": ["poly"]}),
        },
        {"model": [DummyClassifier()]},
    ]
    options = {"cv": GroupKFold(2), "scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}
    groups = np.arange(150) % 5

    search = SearchCV(pipeline, space, **options).fit(FEATURES, LABELS, groups=groups)

    results = search.cv_results_
    assert search.n_trials_ == 4  # The space has no other point.
    assert sorted(results["param_model__degree"].compressed()) == [2, 3]
    scores = cross_val_score(
        search.best_estimator_,
        FEATURES,
        LABELS,
        groups=groups,
        cv=GroupKFold(2),
        scoring="f1_macro",
    )
    assert search.best_score_ == scores.mean() == results["mean_test_f1_macro"].max()


def test_shuffled_splits_are_the_same_for_all_candidates():
    space = {
        "a": stats.randint(1, 4),
        "b": IntDistribution(1, 100, log=True),
        "c": FloatDistribution(0, 1, step=0.5),
        "d": lehr.Choice([(1, 2), (3,)]),
    }
    search = SearchCV(Quadratic(), space, cv=KFold(3, shuffle=True)).fit(FEATURES)
    assert len(set(search.cv_results_["split0_test_score"])) == 1
    for params in search.cv_results_["params"]:
        assert [type(params[name]) for name in "abcd"] == [int, int, float, tuple]
        assert (params["a"] in (1, 2, 3), params["c"] in (0, 0.5, 1)) == (True, True)


@pytest.mark.parametrize("error_score", [np.nan, -100])
def test_failing_candidates_get_error_score(error_score):
    search = SearchCV(Quadratic(), {"x": [-2, -1, 1, 2]}, cv=2, error_score=error_score)
    with pytest.warns(FitFailedWarning, match="x is negative"):
        results = search.fit(np.ones((4, 1))).cv_results_
    order = np.argsort(results["param_x"])
    np.testing.assert_equal(results["mean_test_score"][order], [error_score, error_score, 0, -1])
    assert list(results["rank_test_score"][order]) == [3, 3, 1, 2]
    assert search.best_params_ == {"x": 1}


def test_errors_propagate():
    with pytest.raises(ValueError, match="x is negative"):
        SearchCV(Quadratic(), {"x": [-2, -1]}).fit(FEATURES)
    with pytest.raises(RuntimeError, match="x is negative"):
        SearchCV(Quadratic(), {"x": [-1, 1]}, error_score="raise").fit(FEATURES)


def test_parallel_batches_keep_the_budget():
    search = SearchCV(Quadratic(), {"x": lehr.Float(0, 9)}, n_trials=8, cv=2, n_jobs=6)
    with parallel_config("threading"):
        results = search.fit(np.ones((4, 1))).cv_results_
    assert len(set(results["param_x"])) == 8
    np.testing.assert_allclose(results["mean_test_score"], -((results["param_x"] - 1) ** 2))
