"""The classical models, `model: auto`, folds, refits, and test metrics against scikit-learn."""

import json

import numpy as np
import pytest
from reference.reference_features import compute_features
from safetensors import safe_open
from scipy import signal, special, stats
from scipy.io import savemat
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC
from study_factories import RPM_SPLIT, SIMULATED_CLASSES, load_simulated_samples

WINDOW_LENGTH = 1024
WINDOWS_PER_RECORDING = 93
# The band excludes the simulated resonance, so that the model makes errors to be counted.
WEAK_LINEAR_MODEL = {
    "model": "linear",
    "features": "spectrum+envelope",
    "bands": 3,
    "band_high": 2900,
}


def make_fixed_study(recordings_path, trainer, split=RPM_SPLIT, **overrides):
    """Returns a study with an empty space and non-overlapping windows."""
    data = {
        "recordings": str(recordings_path),
        "window": WINDOW_LENGTH,
        "hop": WINDOW_LENGTH,
        "split": split,
    }
    return {"space": {}, "workers": 2, "trainer": trainer | {"data": data}} | overrides


def read_model_settings(cli):
    with safe_open(cli.directory / "out/model.safetensors", "np") as file:
        return json.loads(file.metadata()["lehr"])["settings"]


def compute_reference_split(simulated_recordings, settings, train_rpms, held_out_rpms):
    """Returns (features, labels) of the training windows, and of the held-out windows."""
    windows, labels, rpms = [], [], []
    for class_index, class_name in enumerate(SIMULATED_CLASSES):
        for rpm in train_rpms + held_out_rpms:
            samples = load_simulated_samples(simulated_recordings, class_name, rpm)
            samples = samples[: WINDOWS_PER_RECORDING * WINDOW_LENGTH]
            windows.append(samples.reshape(WINDOWS_PER_RECORDING, 1, WINDOW_LENGTH))
            labels += [class_index] * WINDOWS_PER_RECORDING
            rpms += [rpm] * WINDOWS_PER_RECORDING
    is_training, y = np.isin(rpms, train_rpms), np.array(labels)
    features = compute_features(
        np.concatenate(windows), settings, sample_rate=12000, rpms=rpms, fit_index=is_training
    )
    x = features.flatten(1).numpy()
    return (x[is_training], y[is_training]), (x[~is_training], y[~is_training])


def make_lda(settings):
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=settings["shrinkage"])


def compute_reference_metrics(labels, probabilities):
    """Class 0 is the healthy one, and each class has one test recording."""
    predictions = probabilities.argmax(1)
    return {
        "accuracy": metrics.accuracy_score(labels, predictions),
        "macro_f1": metrics.f1_score(labels, predictions, average="macro"),
        "loss": metrics.log_loss(labels, probabilities),
        "auc": metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
        "false_alarms": np.mean(predictions[labels == 0] != 0),
        "missed_faults": np.mean(predictions[labels != 0] == 0),
        "recording_accuracy": np.mean(
            [np.bincount(predictions[labels == label]).argmax() == label for label in range(4)]
        ),
    }


def assert_roc_matches_reference(class_record, is_positive, scores):
    curve = np.column_stack(metrics.roc_curve(is_positive, scores, drop_intermediate=False)[:2])
    points = class_record["roc"]
    assert max(np.abs(curve - point).sum(1).min() for point in points) < 0.005
    assert metrics.auc(*np.transpose(points)) == pytest.approx(class_record["auc"], abs=0.003)


@pytest.mark.parametrize("is_refit", [True, False])
def test_linear_model_and_test_metrics_match_scikit_learn(cli, simulated_recordings, is_refit):
    trainer = WEAK_LINEAR_MODEL | ({} if is_refit else {"refit": False})
    cli.write_study(**make_fixed_study(simulated_recordings, trainer))
    stdout = cli.run_study().stdout
    best, settings = cli.read_best(), read_model_settings(cli)
    test_metrics, evaluation = best["test"], best["diagnosis"]
    training_set, (x, labels) = compute_reference_split(
        simulated_recordings, settings, [1700, 1750] if is_refit else [1700], [1800]
    )
    logits = make_lda(settings).fit(*training_set).decision_function(x)
    predictions, probabilities = logits.argmax(1), special.softmax(logits, 1)

    assert evaluation["refit"] is is_refit
    assert 0.4 < test_metrics["accuracy"] < 0.95
    assert evaluation["confusion"] == metrics.confusion_matrix(labels, predictions).tolist()
    assert test_metrics == pytest.approx(compute_reference_metrics(labels, probabilities), abs=2e-4)
    recalls = metrics.recall_score(labels, predictions, average=None)
    assert [record["recall"] for record in evaluation["classes"]] == pytest.approx(recalls)
    assert [record["accuracy"] for record in evaluation["recordings"]] == pytest.approx(recalls)
    for label, record in enumerate(evaluation["classes"]):
        assert_roc_matches_reference(record, labels == label, probabilities[:, label])
    assert evaluation["conditions"] == {"rpm": {"1800": test_metrics["accuracy"]}}
    # A Wilson interval whose sample size is the number of test recordings.
    for bound in evaluation["interval"]:
        assert abs(test_metrics["accuracy"] - bound) == pytest.approx(
            stats.norm.ppf(0.975) * np.sqrt(bound * (1 - bound) / 4)
        )
    assert "not on another bearing" in best["split"]
    stored_split = (
        b"by rpm: trained on 1700; validated on 1750; tested on 1800; "
        b"speaks for the same bearings at another rpm, not for another bearing or machine"
    )
    assert stored_split in (cli.directory / "out/model.safetensors").read_bytes()
    for expected_text in ("baseline", "false alarms", "95 % confidence interval", "recall"):
        assert expected_text in stdout


def test_svm_matches_scikit_learn(cli, simulated_recordings):
    trainer = {"model": "svm", "features": "envelope", "band_high": 2900, "cost": 3, "gamma": 0.5}
    cli.write_study(**make_fixed_study(simulated_recordings, trainer))
    cli.run_study()
    training_set, (x, labels) = compute_reference_split(
        simulated_recordings, read_model_settings(cli), [1700, 1750], [1800]
    )
    svm = SVC(C=3, gamma=0.5 / x.shape[1], decision_function_shape="ovo").fit(*training_set)
    margins = np.full((len(x), 4, 4), np.inf)
    rows, columns = np.triu_indices(4, 1)
    margins[:, rows, columns] = svm.decision_function(x)
    margins[:, columns, rows] = -margins[:, rows, columns]
    test_metrics = cli.read_best()["test"]
    expected_loss = metrics.log_loss(labels, special.softmax(margins.min(2), 1))
    assert test_metrics["loss"] == pytest.approx(expected_loss, rel=1e-3)
    assert test_metrics["accuracy"] == pytest.approx(svm.score(x, labels), abs=0.02)


def test_folds_average_validation_accuracy_and_require_refit(cli, simulated_recordings):
    split = {"by": "rpm", "folds": [1700, 1750], "test": [1800]}
    cli.write_study(**make_fixed_study(simulated_recordings, WEAK_LINEAR_MODEL, split))
    cli.run_study()
    settings, fold_accuracies = read_model_settings(cli), []
    for train_rpm, validation_rpm in (1700, 1750), (1750, 1700):
        training_set, validation_set = compute_reference_split(
            simulated_recordings, settings, [train_rpm], [validation_rpm]
        )
        fold_accuracies.append(make_lda(settings).fit(*training_set).score(*validation_set))
    assert cli.read_best()["value"] == pytest.approx(np.mean(fold_accuracies))
    stderr = cli.run_study("--set", "trainer.refit=false", out="no_refit", exit_code=2).stderr
    assert "must be true with `folds`" in stderr


def test_baseline_equals_linear_model_on_same_split(cli, simulated_recordings):
    network = {"model": "wdcnn", "kernels": [3], "epochs": 1}
    cli.write_study(**make_fixed_study(simulated_recordings, network))
    cli.run_study()
    baseline = cli.read_best()["diagnosis"]["baseline"]
    linear_model = {"model": "linear", "features": "spectrum+envelope"}
    cli.write_study(**make_fixed_study(simulated_recordings, linear_model))
    cli.run_study("--set", "trainer.data.hop=256", out="linear")
    expected = cli.read_best("linear")
    assert baseline["validation"]["accuracy"] == expected["value"]
    assert baseline["test"]["loss"] == pytest.approx(expected["test"]["loss"])


@pytest.mark.parametrize("model", ["wpt_cnn", "wdcnn", "capsule", "bp", "svm", "linear"])
def test_model_with_default_space_learns_from_envelope(cli, simulated_recordings, model):
    trainer = {"model": model, "features": "envelope"}
    cli.write_study(**make_fixed_study(simulated_recordings, trainer, space=None, confirm=False))
    cli.run_study("--trials", 1, "--set", "trainer.data.window=4096")
    assert cli.read_best()["test"]["accuracy"] > 0.9


def test_auto_starts_with_linear_and_breaks_ties_by_robustness_then_size(cli, simulated_recordings):
    trainer = {
        "model": "auto",
        "data": {"recordings": str(simulated_recordings), "split": RPM_SPLIT},
    }
    cli.write_study(budget={"trials": 16}, workers=2, confirm=False, trainer=trainer)
    cli.run_study()
    trials, best = cli.read_trials(), cli.read_best()
    models = [trial["params"]["model"] for trial in trials]
    assert models[:8] == ["linear"] * 8
    assert {"svm", "bp", "wdcnn", "wpt_cnn"} < set(models)
    tied_metrics = [
        trial["metrics"] for trial in trials if trial["state"] == "complete" and trial["value"] == 1
    ]
    assert len({(tied["robustness"], tied["parameters"]) for tied in tied_metrics}) > 2
    assert best["metrics"] == min(
        tied_metrics, key=lambda tied: (-tied["robustness"], tied["parameters"], tied["loss"])
    )
    assert best["test"]["accuracy"] > 0.95

    cli("resume", "out", "--trials", 17)
    cli.run_study("--trials", 18)
    assert len({json.dumps(trial["params"]) for trial in cli.read_trials()}) == 18


def write_recordings(cli, column_names, rows):
    """Writes recordings.csv and its MAT files. A row is the samples, then one cell per column."""
    lines = [f"file,sample_rate,{column_names}"]
    for index, (samples, *cells) in enumerate(rows):
        savemat(cli.directory / f"{index}.mat", {"x": samples})
        lines.append(",".join(map(str, [f"{index}.mat", 12000, *cells])))
    (cli.directory / "recordings.csv").write_text("\n".join(lines))


def test_fault_order_axis_generalizes_to_other_bearing_type(cli):
    """The outer race order of the large bearing equals the inner race order of the small one."""
    rng, rows = np.random.default_rng(1), []
    for bearing, ball_count, diameter_ratio, filter_coefficient in (
        ("small", 8, 0.25, 0.5),
        ("large", 12, 1 / 6, -0.7),
    ):
        fault_orders = {
            "healthy": 0,
            "outer": ball_count / 2 * (1 - diameter_ratio),
            "inner": ball_count / 2 * (1 + diameter_ratio),
        }
        for label, order in fault_orders.items():
            impulses = np.diff(np.floor(np.arange(60001) * order * 25 / 12000))
            excitation = 12 * impulses + rng.normal(size=60000)
            samples = signal.lfilter([1], [1, filter_coefficient, 0.85], excitation)
            rows.append([samples, label, bearing, 1500, ball_count, diameter_ratio, 1])
    write_recordings(cli, "label,type,rpm,balls,ball_diameter,pitch_diameter", rows)
    trainer = {"model": "linear", "features": "envelope"}
    split = {"by": "type", "train": "small", "test": "large"}
    cli.write_study(**make_fixed_study("recordings.csv", trainer, split))
    for axis in "shaft", "faults":
        overrides = ["--set", f"trainer.axis={axis}", "--set", "trainer.data.window=4096"]
        cli.run_study(*overrides, out=axis)
    assert cli.read_best("shaft")["test"]["accuracy"] < 0.7
    assert cli.read_best("faults")["test"]["accuracy"] > 0.95


@pytest.mark.parametrize("model", ["linear", "svm", "bp"])
def test_balanced_class_weights_raise_recall_of_rare_class(cli, model):
    noise = np.random.default_rng(1).normal(size=(2, 1_000_000))
    rare_samples = signal.lfilter([1, 0.04], [1], noise[1, :150_000])
    write_recordings(cli, "label", [[noise[0], "common"], [rare_samples, "rare"]])
    trainer = {"model": model, "bands": 4} | ({"cost": 0.3} if model == "svm" else {})
    cli.write_study(**make_fixed_study("recordings.csv", trainer, {"by": "time"}))
    recalls = {}
    for class_weights in "none", "balanced":
        cli.run_study("--set", f"trainer.class_weights={class_weights}", out=class_weights)
        recalls[class_weights] = cli.read_best(class_weights)["diagnosis"]["classes"][1]["recall"]
    assert recalls["balanced"] > recalls["none"] + 0.15
    assert "false_alarms" not in cli.read_best("none")["test"]


def test_invalid_or_missing_rpm_is_reported_for_envelope_features(cli):
    noise = np.random.default_rng(1).normal(size=(2, 50_000))
    write_recordings(cli, "label,rpm", [[noise[0], "a", 1500], [noise[1], "b", "fast"]])
    for trainer in {"model": "linear", "features": "envelope"}, {"model": "auto"}:
        cli.write_study(**make_fixed_study("recordings.csv", trainer, {"by": "time"}, space=None))
        assert "recordings.csv:3: rpm is 'fast'" in cli.run_study(exit_code=2).stderr
    write_recordings(cli, "label", [[noise[0], "a"], [noise[1], "b"]])
    assert "has no rpm column" in cli("check", "study.yaml").stdout


def test_trial_truncated_by_time_budget_is_not_refit(cli, simulated_recordings):
    trainer = {"model": "wdcnn", "kernels": [3], "epochs": 1_000_000}
    cli.write_study(**make_fixed_study(simulated_recordings, trainer, budget={"time": "1s"}))
    cli.run_study()
    best = cli.read_best()
    assert best["outcome_code"] == "truncated"
    assert best["diagnosis"]["refit"] is False
