"""Reads recordings in each file format, as common libraries and data loggers write them."""

import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import pytest
import soundfile
from harness import CliDriver
from scipy.io import loadmat, savemat

SAMPLE_RATE = 12000
SAMPLES = np.random.default_rng(1).normal(0, 3000, size=(40_000, 2)).round()
TIMES = np.arange(len(SAMPLES)) / SAMPLE_RATE


def write_text_table(path, header, format_row, footer="", **open_options):
    rows = (format_row(t, x, y) for t, (x, y) in zip(TIMES, SAMPLES / 8, strict=True))
    path.write_text(header + "\n".join(rows) + footer, **open_options)


def format_decimal_commas(*numbers):
    return [str(number).replace(".", ",") for number in numbers]


def write_mat_v73(path, matrix):
    """Writes a struct in MATLAB's HDF5 layout, which stores each array transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        group = file.create_group("rig")
        group.attrs["MATLAB_class"] = np.bytes_("struct")
        fields = np.empty(2, h5py.vlen_dtype(np.dtype("S1")))
        fields[0], fields[1] = (np.array(list(name), "S1") for name in ("gs", "fs"))
        group.attrs["MATLAB_fields"] = fields
        for name, array in ("gs", matrix), ("fs", np.array([[SAMPLE_RATE]], float)):
            dataset = group.create_dataset(name, data=array.T, compression="gzip")
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_big_endian_mat(path):
    """Writes a compressed version 5 file. SciPy can read this byte order, but not write it."""

    def encode_element(data_type, data):
        return struct.pack(">2I", data_type, len(data)) + data + bytes(-len(data) % 8)

    flags = encode_element(6, struct.pack(">2I", 6, 0))
    dimensions = encode_element(5, struct.pack(">2I", *SAMPLES.shape))
    name = encode_element(1, b"signal")
    values = encode_element(9, SAMPLES.astype(">f8").tobytes("F"))
    compressed = zlib.compress(encode_element(14, flags + dimensions + name + values))
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\1\0MI"
    path.write_bytes(header + struct.pack(">2I", 15, len(compressed)) + compressed)
    assert (loadmat(path)["signal"] == SAMPLES).all()


def write_npz(path):
    np.savez_compressed(path, a=SAMPLES[:, 0], b=SAMPLES.T, fs=SAMPLE_RATE, note={})


def write_mat_struct(path):
    rig = {"gs": SAMPLES.T, "sr": SAMPLE_RATE, "rate": 25}
    savemat(path, {"rig": rig}, do_compression=True)


def write_pcm_audio(path):
    soundfile.write(path, SAMPLES.astype(np.int16), SAMPLE_RATE)


def write_float_audio(path):
    soundfile.write(path, SAMPLES / 32768, SAMPLE_RATE, "FLOAT")


def write_data_frame(path, index=None):
    pd.DataFrame(SAMPLES, columns=["x", "y"], index=index).to_csv(path)


def write_timestamped_csv(path):
    write_data_frame(path, pd.Timestamp("2026-03-01 23:59:59") + pd.to_timedelta(TIMES, "s"))


def write_tsv_with_units(path):
    write_text_table(path, "Time\tx\ty\nms\tg\tg\n", lambda t, x, y: f"{1000 * t:g}\t{x}\t{y}")


def write_german_logger_csv(path):
    write_text_table(
        path,
        "Logger 3;;\nGain;10;\n\nZeit [s];x [m/s²];y;\n",
        lambda t, x, y: ";".join(format_decimal_commas(f"{t:.4f}", x, y, "")),
        footer="\n;;\nEnd of file\n",
        encoding="cp1252",
        newline="\r\n",
    )


def write_quoted_csv(path):
    write_text_table(
        path,
        "\ufeffSample rate: 12 kHz\n",
        lambda _, x, y: '"{}","{}"'.format(*format_decimal_commas(x, y)),
        newline="\r",
    )


class FileFormat(NamedTuple):
    write_file: Callable
    #: The value of `--channels` that selects the two columns of SAMPLES.
    channels: str = "1+2"
    has_sample_rate: bool = False
    channel_count: int = 2


FORMATS_BY_FILE_NAME = {
    "float64.npy": FileFormat(lambda path: np.save(path, SAMPLES)),
    "big_endian.npy": FileFormat(
        lambda path: np.save(path, np.ascontiguousarray(SAMPLES.T, ">i2"))
    ),
    "fortran.npy": FileFormat(lambda path: np.save(path, np.asfortranarray(SAMPLES, np.float32))),
    "arrays.npz": FileFormat(write_npz, "a+b:2", has_sample_rate=True, channel_count=3),
    "struct.mat": FileFormat(write_mat_struct, has_sample_rate=True),
    "v73_columns.mat": FileFormat(
        lambda path: write_mat_v73(path, SAMPLES), "rig.gs:1+rig.gs:2", has_sample_rate=True
    ),
    "v73_rows.mat": FileFormat(lambda path: write_mat_v73(path, SAMPLES.T), has_sample_rate=True),
    "big_endian.mat": FileFormat(write_big_endian_mat),
    "pcm.WAV": FileFormat(write_pcm_audio, has_sample_rate=True),
    "float.wav": FileFormat(write_float_audio, has_sample_rate=True),
    "pcm.flac": FileFormat(write_pcm_audio, has_sample_rate=True),
    "no_header.csv": FileFormat(lambda path: np.savetxt(path, SAMPLES / 8, delimiter=",")),
    "aligned.txt": FileFormat(lambda path: np.savetxt(path, SAMPLES / 8, "%12.3f", header="x y")),
    "indexed.csv": FileFormat(write_data_frame, "X+Y"),
    "numeric_header.csv": FileFormat(lambda path: pd.DataFrame(SAMPLES).to_csv(path, index=False)),
    "timestamps.csv": FileFormat(write_timestamped_csv, "x+y", has_sample_rate=True),
    "units.tsv": FileFormat(write_tsv_with_units, "x+y", has_sample_rate=True),
    "german_logger.csv": FileFormat(write_german_logger_csv, "x+y", has_sample_rate=True),
    "quoted.csv": FileFormat(write_quoted_csv, has_sample_rate=True),
}


def predict_confidences(cli, model_path, file_name, *options):
    rows = cli.read_json("predict", model_path, file_name, "--windows", *options)
    return [row["confidence"] for row in rows]


def inspect_invalid_file(cli, file_name):
    """Asserts that `lehr data inspect` rejects the file, and returns its stderr."""
    return cli("data", "inspect", file_name, exit_code=2).stderr


@pytest.fixture(scope="module")
def reference_prediction(tmp_path_factory):
    """A model's path and its confidence for each window of SAMPLES.

    The confidences depend on every sample, but are invariant to scaling by a power of two.
    """
    cli = CliDriver(tmp_path_factory.mktemp("model"))
    for label in 0, 1:
        noise = np.random.default_rng(label + 5).normal(size=(20_000, 2))
        np.save(cli.directory / f"{label}.npy", noise)
    (cli.directory / "recordings.csv").write_text(
        f"file,label,sample_rate,channels\n0.npy,a,{SAMPLE_RATE},1+2\n1.npy,b,{SAMPLE_RATE},1+2"
    )
    data = {"recordings": "recordings.csv"}
    cli.write_study(
        space={}, trainer={"model": "linear", "features": "raw", "window": 100, "data": data}
    )
    cli.run_study()
    np.save(cli.directory / "reference.npy", SAMPLES)
    confidences = predict_confidences(cli, "out", "reference.npy")
    assert len(set(confidences)) > 300
    return cli.directory / "out", confidences


@pytest.mark.parametrize("file_name", FORMATS_BY_FILE_NAME)
def test_same_samples_give_same_prediction_in_every_format(cli, reference_prediction, file_name):
    file_format = FORMATS_BY_FILE_NAME[file_name]
    model_path, expected_confidences = reference_prediction
    file_format.write_file(cli.directory / file_name)
    options = ["--channels", file_format.channels]
    assert predict_confidences(cli, model_path, file_name, *options) == expected_confidences

    rows = cli.read_json("data", "inspect", file_name)["recordings"]
    expected_rate = SAMPLE_RATE if file_format.has_sample_rate else None
    assert [row["sample_rate"] for row in rows] == [expected_rate] * file_format.channel_count
    if file_format.has_sample_rate:
        options += ["--sample-rate", 12500]
        stderr = cli("predict", model_path, file_name, *options, exit_code=2).stderr
        assert f"{file_name} has a sample rate of 12000 Hz, but 12500 Hz was specified" in stderr


def test_single_column_with_decimal_commas_is_one_channel(cli):
    (cli.directory / "a.csv").write_text("\n".join(format_decimal_commas(*SAMPLES[:, 0] / 1000)))
    (row,) = cli.read_json("data", "inspect", "a.csv")["recordings"]
    assert row["rms"] == pytest.approx(SAMPLES[:, 0].std() / 1000)


def make_csv_with_replaced_line(line_number, replacement):
    """`replacement` is formatted with the line's time value. None deletes the line."""
    lines = ["time,x", *(f"{t:.6f},{x}" for t, x in zip(TIMES, SAMPLES[:, 0], strict=True))]
    if replacement is None:
        del lines[line_number - 1]
    else:
        lines[line_number - 1] = replacement.format(TIMES[line_number - 2])
    return "\n".join(lines)


@pytest.mark.parametrize("line_number", [50, 30_000])
@pytest.mark.parametrize(
    ("replacement", "expected_message"),
    [
        (None, "a.csv has a gap on line {}"),
        ("0,1", "a.csv is out of order on line {}"),
        ("{:.6f},", "a.csv has an empty cell on line {}, column 2"),
        ("{:.6f},NaN", "a.csv has 'NaN' on line {}, column 2"),
        ("{:.6f},1.2.3", "a.csv has '1.2.3' on line {}, column 2"),
        ("paused,here", "a.csv has 'here' on line {}"),
    ],
)
def test_invalid_csv_line_is_reported_by_number(cli, line_number, replacement, expected_message):
    (cli.directory / "a.csv").write_text(make_csv_with_replaced_line(line_number, replacement))
    assert expected_message.format(line_number) in inspect_invalid_file(cli, "a.csv")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("x,y\n" + "1.5,2.5\n0.5,1.5\n" * 500, "contains the columns 1 'x', 2 'y'"),
        ("12,25\n-3,5\n" * 500, "or one column with decimal commas"),
        ("no numbers here\n", "contains no numeric rows"),
        ("", "contains no numeric rows"),
        ("1.5," * 100_000, "expected one row per sample"),
        ("1.5\n0.5\n".encode("utf-16").decode("latin-1"), "save it as UTF-8"),
    ],
    ids=["two_columns", "decimal_commas", "text", "empty", "single_row", "utf_16"],
)
def test_ambiguous_or_unreadable_csv_is_rejected(cli, content, expected_message):
    (cli.directory / "a.csv").write_text(content, encoding="latin-1")
    (cli.directory / "recordings.csv").write_text("file,label,sample_rate\na.csv,a,1\nb.csv,b,1")
    assert expected_message in inspect_invalid_file(cli, "recordings.csv")


@pytest.mark.parametrize(
    "file_name",
    ["float64.npy", "arrays.npz", "struct.mat", "v73_columns.mat", "big_endian.mat", "pcm.flac"],
)
def test_truncated_or_corrupt_file_is_rejected(cli, file_name):
    path = cli.directory / file_name
    FORMATS_BY_FILE_NAME[file_name].write_file(path)
    original = path.read_bytes()
    middle = len(original) // 2
    corrupt_contents = [b"", original[:20], original[:middle], original[:-100]]
    if path.suffix != ".npy":  # NPY has no checksum that could detect flipped bits.
        flipped_byte = bytes([original[middle] ^ 0x55])
        corrupt_contents.append(original[:middle] + flipped_byte + original[middle + 1 :])
    for content in corrupt_contents:
        path.write_bytes(content)
        assert file_name in inspect_invalid_file(cli, file_name)


@pytest.mark.parametrize("line_number", [2, 3, 500, 1001])
@pytest.mark.parametrize("cell", ["#DIV/0!", "n/a"])
def test_missing_value_marker_is_not_skipped_as_comment(cli, line_number, cell):
    lines = ["x", *map(str, SAMPLES[:1000, 0])]
    lines[line_number - 1] = cell
    (cli.directory / "a.csv").write_text("\n".join(lines))
    assert f"has '{cell}' on line {line_number}" in inspect_invalid_file(cli, "a.csv")


def test_inspect_warns_of_clipping_and_dropouts(cli):
    samples = SAMPLES.copy()
    samples[:, 0] = samples[:, 0].clip(-20000, 9000)
    samples[20_000:20_500, 1] = 0
    np.save(cli.directory / "a.npy", samples)
    clipped_numbers = np.flatnonzero(samples[:, 0] == 9000) + 1
    details = f"{len(clipped_numbers)} samples equal 9000, starting at sample {clipped_numbers[0]}"
    assert cli.read_json("data", "inspect", "a.npy")["warnings"] == [
        f"array:1 in a.npy appears clipped: {details}",
        "array:2 in a.npy is constant from sample 20001 to 20500, which suggests a dropout",
    ]


def test_inspect_reads_public_data_set_files(cli, real_data_directory):
    def inspect_channels(file_name, *options):
        path = real_data_directory / file_name
        rows = cli.read_json("data", "inspect", path, *options)["recordings"]
        return [(row["channel"], row["samples"], row["sample_rate"], row["rms"]) for row in rows]

    ((_, sample_count, sample_rate, rms),) = inspect_channels(
        "cwru/105.mat", "--channels", "X105_DE_time"
    )
    # Readers return blocks of different sizes, which changes the rounding of the sum of squares.
    expected = (sample_count, sample_rate, pytest.approx(rms, rel=1e-12))
    assert inspect_channels("formats/cwru_105.npz", "--channels", "DE")[0][1:] == expected
    assert inspect_channels("formats/cwru_105_one_column.csv")[0][1:] == expected
    channel_names = [row[0] for row in inspect_channels("formats/cwru_with_header.csv")]
    assert channel_names == ["DE_time", "FE_time", "BA_time"]
    for file_name in "formats/femto_commas.csv", "formats/femto_semicolons.csv":
        assert [row[:2] for row in inspect_channels(file_name)] == [("5", 2560), ("6", 2560)]
    mfpt_channel = inspect_channels("formats/mfpt_nested_struct.mat")[0]
    assert mfpt_channel[:3] == ("bearing.gs", 146484, 48828)
