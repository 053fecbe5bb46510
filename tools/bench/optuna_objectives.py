"""Ten objective functions that are written for Optuna. None of them refers to lehr."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lightgbm
import lightning
import numpy as np
import optuna
import torch
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import ElasticNet, SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)

EPOCH_COUNT = 6
CANCER = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
_pixels, _digits = load_digits(return_X_y=True)
DIGITS = train_test_split((_pixels[:800] / 16).astype(np.float32), _digits[:800], random_state=0)


def select_classifier(trial: optuna.Trial) -> float:
    """Branches on a categorical parameter."""
    if trial.suggest_categorical("classifier", ["svc", "forest"]) == "svc":
        model = SVC(C=trial.suggest_float("svc_c", 1e-4, 1e4, log=True))
    else:
        max_depth = trial.suggest_int("max_depth", 1, 16, log=True)
        model = RandomForestClassifier(8, max_depth=max_depth, random_state=0, n_jobs=2)
    return float(cross_val_score(model, *load_iris(return_X_y=True), cv=3).mean())


def fit_incrementally(trial: optuna.Trial) -> float:
    """Reports steps from 0, and raises TrialPruned."""
    train_x, valid_x, train_y, valid_y = DIGITS
    model = SGDClassifier(alpha=trial.suggest_float("alpha", 1e-6, 10, log=True), random_state=0)
    for step in range(10):
        model.partial_fit(train_x, train_y, classes=range(10))
        accuracy: float = model.score(valid_x, valid_y)
        trial.report(accuracy, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return accuracy


class PipelineObjective:
    """A callable instance, with None among its choices, a step, and user attributes."""

    def __init__(self) -> None:
        self.features, self.targets = load_diabetes(return_X_y=True)

    def __call__(self, trial: optuna.Trial) -> float:
        scalers = {None: "passthrough", "standard": StandardScaler(), "range": MinMaxScaler()}
        model = make_pipeline(
            scalers[trial.suggest_categorical("scaler", [None, "standard", "range"])],  # type: ignore[index]
            PCA(trial.suggest_int("component_count", 2, 10, step=2)),
            ElasticNet(
                alpha=trial.suggest_float("alpha", 1e-3, 10, log=True),
                l1_ratio=trial.suggest_float("l1_ratio", 0.1, 1, step=0.1),
            ),
        )
        scores = cross_val_score(model, self.features, self.targets, cv=3)
        trial.set_user_attr("fold_scores", scores.tolist())
        trial.set_user_attr("label", f"trial {trial.number} with {sorted(trial.params)}")
        return float(scores.mean())


def fit_constrained_forest(trial: optuna.Trial) -> float:
    """Has a range that depends on an earlier value, and a constraint."""
    train_x, valid_x, train_y, valid_y = CANCER
    leaf_size = trial.suggest_int("min_samples_leaf", 1, 40)
    split_size = trial.suggest_int("min_samples_split", 2 * leaf_size, 120)
    model = RandomForestClassifier(
        8, min_samples_leaf=leaf_size, min_samples_split=split_size, random_state=0
    ).fit(train_x, train_y)
    trial.set_constraint("nodes", sum(tree.tree_.node_count for tree in model.estimators_) - 100)
    return float(roc_auc_score(valid_y, model.predict_proba(valid_x)[:, 1]))


def _suggest_booster_params(trial: optuna.Trial) -> dict[str, Any]:
    return {
        "objective": "binary",
        "metric": "binary_logloss",
        "verbosity": -1,
        "learning_rate": trial.suggest_float("learning_rate", 1e-2, 1, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 2, 32),
        "lambda_l2": trial.suggest_float("lambda_l2", 1e-8, 10, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.2, 1),
        "extra_trees": trial.suggest_categorical("extra_trees", [True, False]),
    }


def cross_validate_booster(trial: optuna.Trial) -> float:
    """Suggests in a helper function, and uses LightGBM's own early stopping."""
    results = lightgbm.cv(
        _suggest_booster_params(trial),
        lightgbm.Dataset(CANCER[0], CANCER[2]),
        num_boost_round=20,
        nfold=3,
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
    )
    losses: Any = results["valid binary_logloss-mean"]
    trial.set_user_attr("round_count", len(losses))
    return float(losses[-1])


def train_booster(trial: optuna.Trial) -> float:
    """Raises TrialPruned inside a LightGBM callback."""

    def prune_trial(env: Any) -> None:
        trial.report(env.evaluation_result_list[0][2], step=env.iteration)
        if trial.should_prune():
            raise optuna.TrialPruned(f"pruned in round {env.iteration}")

    train_x, valid_x, train_y, valid_y = CANCER
    booster = lightgbm.train(
        _suggest_booster_params(trial),
        lightgbm.Dataset(train_x, train_y),
        num_boost_round=30,
        valid_sets=[lightgbm.Dataset(valid_x, valid_y)],
        callbacks=[prune_trial],
    )
    return float(booster.best_score["valid_0"]["binary_logloss"])


def fit_boosted_regressor(trial: optuna.Trial) -> float:
    """Passes `trial.params` to an estimator, and rejects some points with TrialPruned."""
    trial.suggest_float("learning_rate", 1e-2, 1, log=True)
    trial.suggest_int("n_estimators", 10, 50, step=10)
    if trial.suggest_int("num_leaves", 2, 16) > 2 ** trial.suggest_int("max_depth", 2, 6):
        raise optuna.TrialPruned("num_leaves is unreachable at max_depth")
    model = lightgbm.LGBMRegressor(verbosity=-1, n_jobs=1, **trial.params)
    return float(cross_val_score(model, *load_diabetes(return_X_y=True), cv=3).mean())


def _suggest_network(trial: optuna.Trial) -> nn.Sequential:
    torch.manual_seed(0)
    network, input_size = nn.Sequential(), 64
    for index in range(trial.suggest_int("layer_count", 1, 3)):
        width = trial.suggest_int(f"width_{index}", 4, 64, log=True)
        dropout = trial.suggest_float(f"dropout_{index}", 0, 0.5)
        network.extend([nn.Linear(input_size, width), nn.ReLU(), nn.Dropout(dropout)])
        input_size = width
    return network.append(nn.Linear(input_size, 10))


def _make_loader(features: Any, labels: Any, batch_size: int) -> DataLoader[Any]:
    return DataLoader(TensorDataset(torch.tensor(features), torch.tensor(labels)), batch_size)


def _train_epoch(network: nn.Module, optimizer: torch.optim.Optimizer, batch_size: int) -> Any:
    """Returns the validation accuracy as a tensor."""
    train_x, valid_x, train_y, valid_y = DIGITS
    network.train()
    for features, labels in _make_loader(train_x, train_y, batch_size):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(features), labels).backward()
        optimizer.step()
    network.eval()
    return (network(torch.tensor(valid_x)).argmax(1) == torch.tensor(valid_y)).float().mean()


def train_network(trial: optuna.Trial) -> Any:
    """Suggests in a loop, and reports and returns tensors."""
    network = _suggest_network(trial)
    solver = getattr(torch.optim, trial.suggest_categorical("solver", ["Adam", "RMSprop", "SGD"]))
    optimizer = solver(network.parameters(), lr=trial.suggest_float("lr", 1e-4, 1e-1, log=True))
    batch_size = trial.suggest_categorical("batch_size", (64, 128))
    for epoch in range(EPOCH_COUNT):
        accuracy = _train_epoch(network, optimizer, batch_size)
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise optuna.exceptions.TrialPruned
    return accuracy


def train_small_network(trial: optuna.Trial) -> tuple[float, float]:
    """Returns two objectives."""
    network = _suggest_network(trial)
    learning_rate = trial.suggest_float("lr", 1e-3, 1e-1, log=True)
    optimizer = torch.optim.Adam(network.parameters(), learning_rate)
    accuracies = [_train_epoch(network, optimizer, 128).item() for _ in range(EPOCH_COUNT)]
    return sum(weights.numel() for weights in network.parameters()), accuracies[-1]


class DigitsModule(lightning.LightningModule):
    def __init__(self, network: nn.Module, learning_rate: float) -> None:
        super().__init__()
        self.network, self.learning_rate = network, learning_rate

    def training_step(self, batch: Any) -> torch.Tensor:
        return nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def validation_step(self, batch: Any) -> None:
        self.log("accuracy", (self.network(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.learning_rate)


def train_lightning_module(trial: optuna.Trial) -> float:
    """Raises TrialPruned inside a Lightning callback."""

    def prune_trial(trainer: lightning.Trainer, module: DigitsModule) -> None:
        trial.report(trainer.callback_metrics["accuracy"].item(), step=module.current_epoch)
        if trial.should_prune():
            raise optuna.TrialPruned

    module = DigitsModule(_suggest_network(trial), trial.suggest_float("lr", 1e-4, 0.1, log=True))
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=EPOCH_COUNT,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=[lightning.pytorch.callbacks.LambdaCallback(on_train_epoch_end=prune_trial)],
    )
    train_x, valid_x, train_y, valid_y = DIGITS
    trainer.fit(module, _make_loader(train_x, train_y, 128), _make_loader(valid_x, valid_y, 200))
    return trainer.callback_metrics["accuracy"].item()


@dataclass
class Problem:
    library: str
    function: Callable[[Any], Any]
    directions: list[Any]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


PROBLEMS = [
    Problem("scikit-learn", select_classifier, ["maximize"]),
    Problem("scikit-learn", fit_incrementally, ["maximize"]),
    Problem("scikit-learn", PipelineObjective(), ["maximize"]),
    Problem("scikit-learn", fit_constrained_forest, ["maximize"]),
    Problem("LightGBM", cross_validate_booster, ["minimize"]),
    Problem("LightGBM", train_booster, ["minimize"]),
    Problem("LightGBM", fit_boosted_regressor, ["maximize"]),
    Problem("PyTorch", train_network, ["maximize"]),
    Problem("PyTorch", train_small_network, ["minimize", "maximize"]),
    Problem("Lightning", train_lightning_module, ["maximize"]),
]
