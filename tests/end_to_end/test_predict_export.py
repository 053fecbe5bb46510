"""Inference with a trained model: `lehr predict`, and `lehr export` against ONNX Runtime."""

import csv
import io
import json
import subprocess

import numpy as np
import onnxruntime
import pytest
import soundfile
from harness import BIN_DIRECTORY, CliDriver
from scipy import signal
from study_factories import (
    FIXTURES_DIRECTORY,
    RPM_SPLIT,
    SIMULATED_CLASSES,
    assert_predict_reproduces_test,
    get_simulated_path,
    list_test_paths,
    load_simulated_samples,
)


def train_model(cli, recordings_path, trainer, **data_overrides):
    data = {"recordings": str(recordings_path), "window": 1024, "hop": 1024, "split": RPM_SPLIT}
    cli.write_study(space={}, trainer=trainer | {"data": data | data_overrides})
    cli.run_study()


@pytest.fixture(scope="module")
def trained_study(tmp_path_factory, simulated_recordings):
    """The directory of a study whose model takes windows of 4096 samples and needs the rpm."""
    cli = CliDriver(tmp_path_factory.mktemp("model"))
    trainer = {"model": "linear", "features": "spectrum+envelope"}
    train_model(cli, simulated_recordings, trainer, window=4096)
    return cli.directory / "out"


@pytest.mark.parametrize(
    "trainer",
    [{"model": "wdcnn", "epochs": 2, "kernels": [3]}, {"model": "svm", "features": "envelope"}],
    ids=lambda trainer: trainer["model"],
)
def test_predict_reproduces_test_confusion_with_resampling(cli, simulated_recordings, trainer):
    train_model(cli, simulated_recordings, trainer, sample_rate=9000)
    assert_predict_reproduces_test(cli, list_test_paths(simulated_recordings), "--rpm", 1800)
    assert cli.read_best()["test"]["accuracy"] < 1


def test_predict_confidence_is_calibrated(cli, simulated_recordings):
    """Without calibration, this network gives high confidence to its many errors."""
    trainer = {"model": "bp", "bands": 128, "epochs": 60, "learning_rate": 0.01}
    train_model(cli, simulated_recordings, trainer)
    rows = cli.read_json("predict", "out", *list_test_paths(simulated_recordings), "--windows")
    test_metrics = cli.read_best()["test"]
    mean_confidence = np.mean([row["confidence"] for row in rows])
    assert mean_confidence == pytest.approx(test_metrics["accuracy"], abs=0.07)
    true_class_probabilities = [row["probabilities"][row["file"].split("_")[-2]] for row in rows]
    assert -np.log(true_class_probabilities).mean() < 0.7 * test_metrics["loss"]


def test_predict_agrees_for_table_directory_and_stdin(cli, simulated_recordings, trained_study):
    table_rows = cli.read_json("predict", trained_study, "--table", simulated_recordings)
    expected_labels = [label for label in SIMULATED_CLASSES for _ in range(3)]
    assert [row["label"] for row in table_rows] == expected_labels
    assert not any(row["unfamiliar"] for row in table_rows)

    path = get_simulated_path(simulated_recordings, "ball")
    (expected_row,) = (row for row in table_rows if row["file"] == path.name)
    model_path = trained_study / "model.safetensors"
    directory_rows = cli.read_json("predict", model_path, path.parent, "--rpm", 1800)
    assert expected_row | {"file": str(path)} in directory_rows

    samples, wav_buffer = load_simulated_samples(simulated_recordings, "ball"), io.BytesIO()
    soundfile.write(wav_buffer, samples, 12000, "FLOAT", format="WAV")
    command = [BIN_DIRECTORY / "lehr", "predict", trained_study, "-", "--rpm=1800", "--format=json"]
    for options, content in (
        (["--wav"], wav_buffer.getvalue()),
        ([], "\n".join(map(str, samples)).encode()),
    ):
        stdin_rows = json.loads(subprocess.check_output([*command, *options], input=content))
        assert stdin_rows == [expected_row | {"file": "-"}]


def test_predict_prints_each_window_before_stdin_is_closed(simulated_recordings, trained_study):
    options = ["--rpm=1800", "--windows", "--format=csv"]
    with subprocess.Popen(
        [BIN_DIRECTORY / "lehr", "predict", trained_study, "-", *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        rows = csv.DictReader(process.stdout)
        for window_index, label in enumerate(["outer", "healthy"]):
            window = load_simulated_samples(simulated_recordings, label)[:4096]
            print(*window, sep="\n", file=process.stdin, flush=True)
            row = next(rows)
            assert (row["label"], float(row["start"])) == (label, window_index * 4096 / 12000)


def test_predict_flags_out_of_distribution_input(cli, simulated_recordings, trained_study):
    samples = load_simulated_samples(simulated_recordings, "inner")
    samples_by_file = {
        "rescaled.npy": 50 * samples + 3,
        "silence.npy": 0 * samples,
        "random_walk.npy": np.random.default_rng(1).normal(size=len(samples)).cumsum(),
        "low_passed.npy": signal.lfilter([1], [1, -0.9], samples),
    }
    for file_name, file_samples in samples_by_file.items():
        np.save(cli.directory / file_name, file_samples)
    rows = cli.read_json("predict", trained_study, *samples_by_file, "--rpm", 1800)
    assert [row["unfamiliar"] for row in rows] == [False, True, True, True]
    assert all(row["label"] in SIMULATED_CLASSES for row in rows)


def test_predict_continues_after_invalid_recording(cli, simulated_recordings, trained_study):
    samples = load_simulated_samples(simulated_recordings, "ball")
    np.save(cli.directory / "short_1800rpm.npy", samples[:4000])
    np.save(cli.directory / "no_speed.npy", samples)
    np.save(cli.directory / "=valid_1800rpm.npy", samples)
    file_names = ["short_1800rpm.npy", "missing.csv", "no_speed.npy", "=valid_1800rpm.npy"]
    result = cli("predict", trained_study, *file_names, "--format", "csv", exit_code=2)
    rows = csv.DictReader(io.StringIO(result.stdout))
    assert [(row["file"], row["label"]) for row in rows] == [("'=valid_1800rpm.npy", "ball")]
    assert "one window requires 0.341 s" in result.stderr
    assert "missing.csv: No such file" in result.stderr
    assert "no_speed.npy: the shaft speed is unknown" in result.stderr


def test_predict_rejects_truncated_model(cli, simulated_recordings, trained_study):
    model_bytes = (trained_study / "model.safetensors").read_bytes()
    (cli.directory / "model").write_bytes(model_bytes[:-5])
    path = get_simulated_path(simulated_recordings, "outer")
    assert "model is damaged" in cli("predict", "model", path, exit_code=2).stderr


@pytest.mark.parametrize(
    ("version", "options", "expected_novelty"),
    [(1, ["--sample-rate", 12000], None), (2, [], False)],
)
def test_predict_loads_each_model_format(
    cli, simulated_recordings, version, options, expected_novelty
):
    model_path = FIXTURES_DIRECTORY / f"model_format_{version}.safetensors"
    path = get_simulated_path(simulated_recordings, "outer")
    (row,) = cli.read_json("predict", model_path, path, *options)
    assert (row["label"], row["unfamiliar"]) == ("outer", expected_novelty)


SMALL_NETWORK = {"epochs": 2, "filters": [8, 8]}
EXPORTED_MODELS = [
    {"model": "wpt_cnn", "wavelet": "sym5", "level": 4, "window": 500} | SMALL_NETWORK,
    {"model": "wdcnn", "fusion": "stack", "scaling": "global"} | SMALL_NETWORK,
    {"model": "capsule", "decoder": [8], "fusion": "single", "features": "spectrum", "epochs": 8},
    {"model": "bp", "features": "raw+packet_energy", "scaling": "none", "epochs": 2},
    {"model": "svm", "features": "spectrum+envelope", "window": 1000, "tolerance": 0.03},
    {"model": "linear", "features": "envelope", "axis": "faults", "whiten": False, "window": 1001},
]


def write_two_channel_recordings(cli, simulated_recordings):
    lines = ["file,label,sample_rate,rpm,channels,bpfo,bpfi"]
    for label in SIMULATED_CLASSES:
        for rpm in 1700, 1750, 1800:
            samples = load_simulated_samples(simulated_recordings, label, rpm)
            channels = np.stack([samples[:48000], 3 * samples[48000:] + 1], 1)
            np.save(cli.directory / f"{label}{rpm}.npy", channels)
            lines.append(f"{label}{rpm}.npy,{label},12000,{rpm},1+2,3.585,5.415")
    (cli.directory / "recordings.csv").write_text("\n".join(lines))


@pytest.mark.parametrize("settings", EXPORTED_MODELS, ids=lambda settings: settings["model"])
def test_exported_onnx_model_matches_predict(cli, simulated_recordings, settings):
    write_two_channel_recordings(cli, simulated_recordings)
    trainer = dict(settings)
    window_length = trainer.pop("window", 1024)
    train_model(cli, "recordings.csv", trainer, window=window_length)

    np.save(cli.directory / "silence.npy", np.zeros((2 * window_length, 2)))
    windows, rpms, expected = [], [], []
    for file_name, rpm in ("inner1800.npy", 1800), ("ball1700.npy", 1700), ("silence.npy", 900):
        rows = cli.read_json("predict", "out", file_name, "--windows", "--rpm", rpm)
        samples = np.load(cli.directory / file_name)[: len(rows) * window_length]
        windows += list(samples.reshape(-1, window_length, 2))
        rpms += [rpm] * len(rows)
        expected += [list(row["probabilities"].values()) for row in rows]
    inputs = {"windows": np.float32(windows).transpose(0, 2, 1), "rpm": np.float32(rpms)}
    assert np.ptp(expected, axis=0).max() > 0.05

    # `--rpm` fixes the speed in the graph, which then applies to the first file's windows only.
    for options, window_count in ([], len(rpms)), (["--rpm", 1800], rpms.count(1800)):
        cli("export", "out", "--onnx", "model.onnx", *options)
        session = onnxruntime.InferenceSession(cli.directory / "model.onnx")
        feed = {node.name: inputs[node.name][:window_count] for node in session.get_inputs()}
        (actual,) = session.run(None, feed)
        assert np.abs(actual - expected[:window_count]).max() < 1e-4
    assert len(session.get_inputs()) == 1
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == SIMULATED_CLASSES


def test_export_rejects_emd_features(cli, simulated_recordings):
    trainer = {"model": "linear", "features": "emd_energy", "modes": 2}
    train_model(cli, simulated_recordings, trainer)
    stderr = cli("export", "out", "--onnx", "model.onnx", exit_code=2).stderr
    assert "EMD cannot be exported" in stderr
    assert not (cli.directory / "model.onnx").exists()
