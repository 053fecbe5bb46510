"""Loading of MAT recordings for a study: channel selection, corrupt files and data leakage."""

import numpy as np
import pytest
from scipy.io import savemat
from study_factories import make_trainer_study

#: Indexed by [class, sample, channel].
SIGNALS = np.random.default_rng(1).integers(-100, 100, size=(2, 6000, 2)).astype(np.float64)
DAY_SPLIT = "trainer.data.split={by: day, train: [1], test: [2]}"


def write_mat_study(cli, make_variables, channels, **savemat_options):
    """Writes one MAT file per class, with the variables `make_variables(SIGNALS[class])`."""
    lines = ["file,label,sample_rate,channels"]
    for label, samples in enumerate(SIGNALS):
        savemat(cli.directory / f"{label}.mat", make_variables(samples), **savemat_options)
        lines.append(f"{label}.mat,class{label},1000,{channels}")
    (cli.directory / "recordings.csv").write_text("\n".join(lines))
    cli.write_study(**make_trainer_study("recordings.csv", space={}, workers=1))


def make_cwru_variables(samples):
    return {
        "X1_DE": samples[:, :1],
        "X1_FE": samples[:, 1:],
        "X1_DE_old": -samples[:, :1],
        "rpm": 1797,
    }


def make_single_variable(samples):
    return {"x": samples[:, 0]}


def make_variable_with_nan(samples):
    return {"x": np.where(np.arange(6000) == 41, np.nan, samples[:, 0])}


@pytest.mark.parametrize(
    ("make_variables", "channels", "savemat_options"),
    [
        (make_cwru_variables, "X1_DE+X1_FE", {"do_compression": True}),
        (make_cwru_variables, "X1_DE+X1_FE", {"format": "4"}),
        (
            lambda x: {"rig": {"a": x[:, 0], "deep": {"b": x[:, 1]}, "author": "text"}},
            "rig.a+rig.deep.b",
            {},
        ),
        (lambda x: {"m": x[:, ::-1].astype(np.int16), "rate": 1000}, "2+1", {}),
        (lambda x: {"m": x.T.astype(np.float32)}, "1+2", {}),
    ],
    ids=["compressed", "version_4", "nested_struct", "int16_columns", "float32_rows"],
)
def test_mat_layout_does_not_change_test_metrics(cli, make_variables, channels, savemat_options):
    write_mat_study(cli, make_cwru_variables, "X1_DE+X1_FE")
    cli.run_study(out="reference")
    write_mat_study(cli, make_variables, channels, **savemat_options)
    cli.run_study()
    assert cli.read_best()["test"] == cli.read_best("reference")["test"]


@pytest.mark.parametrize(
    ("make_variables", "channels", "expected_message"),
    [
        (
            make_cwru_variables,
            "X1",
            "has no variable 'X1'; it contains X1_DE (6000 x 1), X1_DE_old",
        ),
        (make_cwru_variables, "", "set `channels` to"),
        (lambda x: {"m": x}, "3", "has no column 3"),
        (lambda x: {"a": x[:, 0], "b": x[1:, 1]}, "a+b", "6000 samples in a, but 5999 in b"),
        (make_variable_with_nan, "x", "0.mat has nan at sample 42 of channel x"),
        (lambda x: {"x": 0 * x[:, 0]}, "", "0.mat is constant"),
    ],
    ids=["unknown_variable", "no_channels", "unknown_column", "unequal_lengths", "nan", "constant"],
)
def test_invalid_recording_is_reported_with_table_line(
    cli, make_variables, channels, expected_message
):
    write_mat_study(cli, make_variables, channels)
    stderr = cli.run_study(exit_code=2).stderr
    assert "recordings.csv:2: " in stderr
    assert expected_message in stderr


@pytest.mark.parametrize("is_compressed", [False, True])
def test_corrupt_or_missing_recording_is_rejected_before_study_is_created(cli, is_compressed):
    write_mat_study(cli, make_single_variable, "x", do_compression=is_compressed)
    path = cli.directory / "1.mat"
    original = path.read_bytes()
    truncated_sizes = (0, 100, 140, 200, len(original) // 2, len(original) - 9)
    corrupt_contents = [original[:size] for size in truncated_sizes] + [b"time,value\n" * 100]
    if is_compressed:
        for offset in range(140, len(original), len(original) // 25):
            flipped_byte = bytes([original[offset] ^ 0x10])
            corrupt_contents.append(original[:offset] + flipped_byte + original[offset + 1 :])
    for content in corrupt_contents:
        path.write_bytes(content)
        assert "1.mat" in cli("check", "study.yaml", exit_code=2).stderr
    path.unlink()
    assert "1.mat: No such file" in cli.run_study(exit_code=2).stderr
    assert not (cli.directory / "out").exists()


@pytest.mark.parametrize(
    ("make_copy", "expected_message"),
    [
        (lambda x: x, "copy.mat has the same samples as 0.mat"),
        (lambda x: 9.81 * x + 2, "copy.mat shares samples near sample"),
        (lambda x: np.r_[x[-1000:], SIGNALS[0, :, 1]], "copy.mat shares samples near sample"),
    ],
    ids=["identical", "rescaled", "overlapping"],
)
def test_duplicate_samples_in_train_and_test_are_rejected(cli, make_copy, expected_message):
    write_mat_study(cli, make_single_variable, "x")
    savemat(cli.directory / "copy.mat", {"y": make_copy(SIGNALS[0, :, 0])})
    savemat(cli.directory / "new.mat", {"y": SIGNALS[1, :, 1]})
    (cli.directory / "recordings.csv").write_text(
        "file,label,sample_rate,day\n0.mat,a,1,1\n1.mat,b,1,1\nnew.mat,b,1,2\ncopy.mat,a,1,2\n"
    )
    assert expected_message in cli.run_study("--set", DAY_SPLIT, exit_code=2).stderr


def test_overlapping_recordings_are_rejected_under_time_split(cli):
    write_mat_study(cli, make_single_variable, "x")
    savemat(cli.directory / "1.mat", {"x": np.r_[SIGNALS[0, 5000:, 0], SIGNALS[1, :, 0]]})
    assert "1.mat shares samples" in cli.run_study(exit_code=2).stderr


def test_tones_of_equal_frequency_are_not_duplicates(cli):
    write_mat_study(cli, lambda x: {"x": np.sin(0.3 * np.arange(6000)) + 1e-4 * x[:, 0]}, "x")
    assert "ready to run" in cli("check", "study.yaml").stdout


def test_file_in_train_and_test_requires_recording_column(cli):
    write_mat_study(cli, lambda x: {"m": x}, "1")
    rows = [f"{label}.mat,{label},1,{day},{day}" for label in (0, 1) for day in (1, 2)]
    table_path = cli.directory / "recordings.csv"
    table_path.write_text("\n".join(["file,label,sample_rate,channels,day", *rows]))
    stderr = cli.run_study("--set", DAY_SPLIT, exit_code=2).stderr
    assert "name them in a column `recording`" in stderr
    table_path.write_text(table_path.read_text().replace("day", "recording"))
    cli("check", "study.yaml", "--set", DAY_SPLIT.replace("day", "recording"))
