"""Runs one trial of each example study on the real recordings in LEHR_TEST_DATA."""

import pytest
from study_factories import EXAMPLES_DIRECTORY


def measure_example_accuracy(cli, example_name, table_path, *overrides):
    """Returns the test accuracy. Each of `overrides` is an argument of `--set`."""
    overrides = [
        f"trainer.data.recordings={table_path}",
        "budget.time=null",
        "confirm=false",
        *overrides,
    ]
    options = [f"--set={override}" for override in overrides]
    cli("run", EXAMPLES_DIRECTORY / f"{example_name}.yaml", "--out", "out", "--trials", 1, *options)
    return cli.read_best()["test"]["accuracy"]


def test_wpt_cnn_classifies_twelve_classes(cli, real_data_directory):
    table_path = real_data_directory / "cwru/twelve_classes.csv"
    override = "trainer.model=wpt_cnn"
    assert measure_example_accuracy(cli, "diagnosis/twelve_classes", table_path, override) > 0.95


def test_capsule_generalizes_to_unseen_speeds(cli, real_data_directory):
    table_path = real_data_directory / "uestc/recordings.csv"
    overrides = "trainer.model=capsule", "trainer.epochs=3", "trainer.refit=false"
    assert measure_example_accuracy(cli, "diagnosis/uestc_speeds", table_path, *overrides) > 0.5


@pytest.mark.parametrize("fusion", ["overlay", "stack"])
def test_capsule_learns_from_two_fused_sensors(cli, real_data_directory, fusion):
    table_path = real_data_directory / "cwru/two_sensors.csv"
    overrides = f"trainer.fusion={fusion}", "trainer.epochs=6", "trainer.scaling=window"
    assert measure_example_accuracy(cli, "papers/capsule_fusions", table_path, *overrides) > 0.7


@pytest.mark.parametrize(
    ("example_name", "table_name"),
    [("cwru_loads", "cwru/ten_classes.csv"), ("uestc_speeds", "uestc/recordings.csv")],
)
def test_first_auto_trial_generalizes_to_unseen_condition(
    cli, real_data_directory, example_name, table_name
):
    table_path = real_data_directory / table_name
    assert measure_example_accuracy(cli, f"diagnosis/{example_name}", table_path) > 0.97


@pytest.mark.parametrize("name", ["batch_size", "epochs", "kernels", "speeds"])
def test_capsule_paper_study_passes_check(cli, real_data_directory, name):
    override = f"trainer.data.recordings={real_data_directory}/uestc/recordings.csv"
    study_path = EXAMPLES_DIRECTORY / f"papers/capsule_{name}.yaml"
    assert "848 training" in cli("check", study_path, "--set", override).stdout
