"""Input that exceeds a documented limit is rejected, within rlimits on memory and CPU time."""

import io
import json
import struct
import sys
import zipfile
import zlib

import numpy as np
import pytest
from scipy.io import savemat
from study_factories import FLOAT_SPACE, make_command_study, make_shell_study, read_outcomes

FLOAT_PARAMETER = FLOAT_SPACE["x"]


@pytest.fixture(autouse=True)
def resource_limits(cli):
    # AddressSanitizer reserves terabytes of address space.
    max_kibibytes = "unlimited" if "ASAN_OPTIONS" in cli.env else 512 << 10
    cli.command_prefix = ["sh", "-c", f'ulimit -v {max_kibibytes}; ulimit -t 30; exec "$@"', "sh"]


def make_study_text(**overrides):
    return json.dumps(make_shell_study("echo 1", **overrides))


EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}, *a{i - 1}]\n" for i in range(1, 25)
)
#: The study file's text and the expected message, by test id.
STUDY_FILE_CASES = {
    "file_size": ("# " + "x" * (1 << 20), "the limit is 1048576"),
    "alias_expansion": (EXPONENTIAL_ALIASES, "aliases included"),
    "nesting_depth": ("a: " + "[" * 40 + "]" * 40, "levels of nesting"),
    "unclosed_brackets": ("a: " + "[" * 500_000, "levels of nesting"),
    "key_count": ("".join(f"k{i}: 1\n" for i in range(90_000)), "keys; the limit is 2000"),
    "stray_comma": ("{seed: 1}\n, name: a", "study.yaml:2: not valid YAML"),
    "duplicate_key": ("seed: 1\nseed: 2", "duplicate key"),
    "parameter_count": (
        make_study_text(space={f"x{i}": FLOAT_PARAMETER for i in range(1001)}),
        "has 1001 parameters; the limit is 1000",
    ),
    "list_length": (
        make_study_text(space={"x": {"type": "list", "length": 101, "item": FLOAT_PARAMETER}}),
        "at most 100",
    ),
    "constraint_length": (
        make_study_text(constraints=["(" * 100_000]),
        "has 100000 characters; the limit is 1000",
    ),
    "grid_size": (
        make_study_text(
            space={f"x{i}": FLOAT_PARAMETER for i in range(20)}, optimizer="grid", budget={}
        ),
        "the grid has over 1000000",
    ),
    "worker_count": (make_study_text(workers=10**9), "at most 4096"),
}


@pytest.mark.parametrize("case", STUDY_FILE_CASES)
def test_study_file_over_limit_is_rejected(cli, case):
    text, expected_message = STUDY_FILE_CASES[case]
    (cli.directory / "study.yaml").write_text(text)
    assert expected_message in cli.run_study(exit_code=2).stderr


@pytest.mark.parametrize(
    ("line_expression", "expected_message"),
    [
        ("""'{"a":' * 9000""", "nested too deeply"),
        (
            """json.dumps({"done": True, "metrics": dict.fromkeys(range(50000))})""",
            "too many keys; the limit is 2000",
        ),
        ("""json.dumps({"done": [{}] * 200000})""", "too many objects"),
        (
            """json.dumps({"done": True, "note": "x" * 9000000})""",
            "too long; the limit is 1048576 bytes",
        ),
    ],
    ids=["nesting_depth", "key_count", "object_count", "line_length"],
)
def test_protocol_line_over_limit_fails_trial(cli, line_expression, expected_message):
    script = f"import json; print('lehr:', {line_expression}); print(1)"
    cli.write_study(**make_command_study([sys.executable, "-c", script]))
    assert expected_message in cli.run_study("--trials", 1, exit_code=1).stderr
    assert read_outcomes(cli) == [("failed", "invalid_output")]


# Each of these files holds 800 bytes of samples, whatever size its header declares.


def make_npy(declared_shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": declared_shape}
    )
    return header.getvalue() + bytes(800)


def make_npz(declared_shape):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", make_npy(declared_shape))
    return buffer.getvalue()


def make_mat(row_count, column_count, is_compressed):
    byte_count = row_count * column_count * 8 % (1 << 31)
    array_header = struct.pack(
        "<4I2I2i2H4s2I", 6, 8, 6, 0, 5, 8, row_count, column_count, 1, 1, b"x", 9, byte_count
    )
    element = struct.pack("<2I", 14, len(array_header) + byte_count) + array_header + bytes(800)
    if is_compressed:
        compressed = zlib.compress(element)
        element = struct.pack("<2I", 15, len(compressed)) + compressed
    return b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + element


OVERSIZED_RECORDINGS = {
    "long.npy": make_npy((1 << 50,)),
    "wide.npy": make_npy((1 << 31, 1 << 31)),
    "long.npz": make_npz((1 << 40,)),
    "wide.npz": make_npz((1 << 20, 1 << 20)),
    "long.mat": make_mat(250_000_000, 1, is_compressed=False),
    "compressed.mat": make_mat(250_000_000, 1, is_compressed=True),
    "wide.mat": make_mat(1 << 30, 1 << 30, is_compressed=True),
    "long_line.csv": b"1," * (20 << 20),
}


@pytest.mark.parametrize("file_name", OVERSIZED_RECORDINGS)
def test_recording_with_oversized_dimensions_is_rejected(cli, file_name):
    (cli.directory / file_name).write_bytes(OVERSIZED_RECORDINGS[file_name])
    (cli.directory / "valid.npy").write_bytes(make_npy((100,)))
    table = f"file,label,sample_rate,channels\n{file_name},a,1000,1\nvalid.npy,b,1000,1"
    (cli.directory / "recordings.csv").write_text(table)
    cli.write_study(trainer={"model": "linear", "data": {"recordings": "recordings.csv"}})
    assert file_name in cli.run_study(exit_code=2).stderr


def test_mat_file_with_corrupt_name_length_is_rejected(cli):
    path = cli.directory / "a.mat"
    savemat(path, {"signal": np.arange(100.0)})
    valid_tag, corrupt_tag = struct.pack("<2I", 1, 6), struct.pack("<2I", 1, 1 << 31)
    path.write_bytes(path.read_bytes().replace(valid_tag + b"signal", corrupt_tag + b"signal"))
    assert "is truncated" in cli("data", "inspect", "a.mat", exit_code=2).stderr
