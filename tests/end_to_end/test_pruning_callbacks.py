"""The LightGBM and Lightning callbacks, with the trials of lehr and of Optuna."""

import importlib

import lightgbm
import numpy as np
import optuna
import pytest
import torch

import lehr

FEATURES = np.random.default_rng(0).normal(size=(200, 2))
LABELS = FEATURES[:, 0] > 0
BOOSTER_PARAMS = {"objective": "binary", "metric": ["auc", "binary_logloss"], "verbosity": -1}


class StepPruner(optuna.pruners.BasePruner):
    def prune(self, study, trial):
        return trial.last_step >= 3


def run_optuna_trial(objective):
    study = optuna.create_study(pruner=StepPruner())
    study.optimize(objective, n_trials=1)
    return study.trials[0]


def train_booster(callbacks, learning_rate=0.1):
    dataset = lightgbm.Dataset(FEATURES[:100], LABELS[:100])
    valid_sets = [dataset, lightgbm.Dataset(FEATURES[100:], LABELS[100:])]
    params = BOOSTER_PARAMS | {"learning_rate": learning_rate}
    return lightgbm.train(params, dataset, 20, valid_sets, callbacks=callbacks)


def test_lightgbm_callback_reports_validation_metric():
    history = {}

    def train(trial):
        callback = lehr.lightgbm.PruningCallback(trial, "binary_logloss", report_interval=2)
        train_booster([lightgbm.record_evaluation(history), callback])

    def cross_validate(trial):
        callbacks = [lehr.lightgbm.PruningCallback(trial, "binary_logloss")]
        dataset = lightgbm.Dataset(FEATURES, LABELS)
        lightgbm.cv(BOOSTER_PARAMS, dataset, nfold=2, eval_train_metric=True, callbacks=callbacks)

    trial = run_optuna_trial(train)
    losses = history["valid_1"]["binary_logloss"]
    assert (trial.state.name, trial.intermediate_values) == ("PRUNED", {1: losses[1], 3: losses[3]})
    assert list(run_optuna_trial(cross_validate).intermediate_values) == [0, 1, 2, 3]


@pytest.mark.parametrize(("metric", "message"), [("auc", "opposite goal"), ("l2", "no metric")])
def test_lightgbm_callback_rejects_metric(metric, message):
    with pytest.raises(ValueError, match=message):
        run_optuna_trial(
            lambda trial: train_booster([lehr.lightgbm.PruningCallback(trial, metric)])
        )


def test_lightgbm_callback_prunes_lehr_trials(tmp_path):
    def train(trial):
        callbacks = [lehr.lightgbm.PruningCallback(trial, "binary_logloss")]
        booster = train_booster(callbacks, trial.suggest_float("rate", 1e-3, 0.3, log=True))
        return booster.best_score["valid_1"]["binary_logloss"]

    options = {"goal": "minimize", "trials": 20, "in_process": True, "quiet": True}
    study = lehr.tune(train, folder=tmp_path, **options)

    assert {trial["state"] for trial in study.trials()} == {"complete", "pruned"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("package", "has_validation"), [("lightning.pytorch", True), ("pytorch_lightning", False)]
)
def test_lightning_callback_reports_each_validation_or_epoch(package, has_validation):
    lightning = importlib.import_module(package)

    class StepCounter(lightning.LightningModule):
        def training_step(self, batch):
            self.log("count", float(self.global_step + 1))

        def validation_step(self, batch):
            self.log("count", float(self.global_step), batch_size=1)

        def configure_optimizers(self):
            return torch.optim.SGD([torch.zeros(1)])

    def train(trial):
        trainer = lightning.Trainer(
            accelerator="cpu",
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            val_check_interval=1,
            max_epochs=9,
            callbacks=[lehr.lightning.PruningCallback(trial, "count")],
        )
        trainer.fit(StepCounter(), torch.zeros(2), torch.zeros(1) if has_validation else None)

    trial = run_optuna_trial(train)

    interval = 1 if has_validation else 2
    assert trial.state.name == "PRUNED"
    assert trial.intermediate_values == {step: (step + 1) * interval for step in range(4)}
