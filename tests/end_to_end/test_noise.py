"""The selection of a study's result when the objective is noisy, and when it only looks noisy."""

import random
from pathlib import Path

import lehr

SPACE = {"x": lehr.Float(-1, 1), "y": lehr.Float(-1, 1)}
TRIAL_COUNT = 60


def compute_expected_score(params):
    return 1 - params["x"] ** 2 - params["y"] ** 2


def evaluate_with_noise(trial):
    return compute_expected_score(trial) + random.Random(trial.seed).gauss(0, 0.3)


def evaluate_with_fixed_offsets(trial):
    """Has the same distribution as evaluate_with_noise(), but ignores the seed."""
    offset = random.Random(repr((trial["x"], trial["y"]))).gauss(0, 0.3)
    return compute_expected_score(trial) + offset


def run_study(objective, **options):
    return lehr.tune(objective, SPACE, goal="maximize", trials=TRIAL_COUNT, **options)


def count_repeats(trials):
    return len(trials) - len({tuple(trial["params"].values()) for trial in trials})


def test_noisy_study_selects_by_posterior_mean_within_budget(tmp_path: Path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = run_study(evaluate_with_noise)
    trials, best = study.trials(), study.best()
    assert len(trials) == TRIAL_COUNT
    assert count_repeats(trials) >= 1
    assert best["selected_by"] == "posterior_mean"
    expected_score = compute_expected_score(best["params"])
    highest_value = max(trial["value"] for trial in trials)
    assert abs(best["estimate"] - expected_score) < (highest_value - expected_score) / 2


def test_rugged_deterministic_study_keeps_best_value(tmp_path: Path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = run_study(evaluate_with_fixed_offsets)
    trials, best = study.trials(), study.best()
    assert count_repeats(trials) == 1
    assert best["selected_by"] == "value"
    assert best["value"] == max(trial["value"] for trial in trials)


def test_confirmation_keeps_best_value_of_deterministic_objective(tmp_path: Path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = run_study(evaluate_with_fixed_offsets, optimizer="random", confirm=True)
    assert count_repeats(study.trials()) == 0
    assert study.best()["selected_by"] == "repeats"
    assert study.best()["value"] == max(trial["value"] for trial in study.trials())


def test_confirmation_of_noisy_objective_selects_by_posterior_mean(tmp_path: Path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    best = run_study(evaluate_with_noise, optimizer="random", confirm=True).best()
    assert best["selected_by"] == "posterior_mean"
    assert len(best["repeats"]) == 3
    assert compute_expected_score(best["params"]) > 0.75
