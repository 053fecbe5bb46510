"""Logs each trial to MLflow and TensorBoard, through the `callbacks` of lehr.tune.

Requires mlflow, tensorboard and torch. To view the results:

    mlflow ui --backend-store-uri sqlite:///mlflow.db
    tensorboard --logdir tensorboard
"""

import mlflow
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from torch.utils.tensorboard import SummaryWriter

import lehr

pixels, digits = load_digits(return_X_y=True)


def train_classifier(trial: lehr.Trial) -> float:
    model = SGDClassifier(
        alpha=trial.suggest_float("alpha", 1e-6, 10, log=True),
        penalty=trial.suggest_categorical("penalty", ["l1", "l2"]),
        random_state=trial.seed,
    )
    for epoch in range(10):
        model.partial_fit(pixels[:1400] / 16, digits[:1400], classes=range(10))
        accuracy: float = model.score(pixels[1400:] / 16, digits[1400:])
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise lehr.TrialPruned
    return accuracy


def log_to_mlflow(study: lehr.Study, trial: lehr.FrozenTrial) -> None:
    mlflow.set_experiment(study.folder.name)
    with mlflow.start_run(run_name=f"trial {trial.number}", tags={"state": trial.state.name}):
        mlflow.log_params(trial.params)
        for epoch, accuracy in trial.intermediate_values.items():
            mlflow.log_metric("accuracy", accuracy, step=epoch)


def log_to_tensorboard(study: lehr.Study, trial: lehr.FrozenTrial) -> None:
    with SummaryWriter(f"tensorboard/{study.folder.name}/{trial.number}") as writer:
        for epoch, accuracy in trial.intermediate_values.items():
            writer.add_scalar("accuracy", accuracy, epoch)
        if trial.state == "complete":
            writer.add_hparams(trial.params, {"final_accuracy": trial.value}, run_name=".")


mlflow.set_tracking_uri("sqlite:///mlflow.db")
callbacks = [log_to_mlflow, log_to_tensorboard]
study = lehr.tune(train_classifier, goal="maximize", trials=20, workers=2, callbacks=callbacks)
print(study.best_params)
