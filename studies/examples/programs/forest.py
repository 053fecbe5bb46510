"""Tunes a scikit-learn random forest on the digits dataset. Running it again resumes the study."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

import lehr

images, digits = load_digits(return_X_y=True)


def forest(trial: lehr.Trial) -> float:
    model = RandomForestClassifier(n_estimators=20, random_state=trial.seed, **trial.params)
    return float(cross_val_score(model, images, digits, cv=3).mean())


space = {
    "max_depth": lehr.Int(2, 32, log=True),
    "max_features": lehr.Float(0.02, 0.5, log=True),
    "criterion": lehr.Choice(["gini", "entropy"]),
}
study = lehr.tune(forest, space, goal="maximize", trials=20, workers=2)
print(study.best()["params"])
