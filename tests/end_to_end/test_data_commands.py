"""The commands `lehr init`, `lehr data inspect` and `lehr data fetch`."""

import csv
import http.server
import threading

import numpy as np
import pytest
import soundfile
from scipy.io import loadmat

TRUNCATED_BYTE_COUNT = 100_000


def read_recordings_table(cli):
    with (cli.directory / "data/recordings.csv").open() as file:
        return list(csv.DictReader(file))


def write_recording(path, samples, sample_rate):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".wav":
        soundfile.write(path, samples / 4, sample_rate)
    else:
        columns = np.c_[np.arange(len(samples)) / sample_rate, samples]
        np.savetxt(path, columns, "%.6f", ",", header="time,g", comments="")


def write_noise(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.random.default_rng(seed).normal(size=20_000))


@pytest.mark.parametrize("extension", ["csv", "wav"])
def test_init_run_and_predict_label_directory_of_recordings(cli, simulated_recordings, extension):
    for source_path in simulated_recordings.parent.glob("*.mat"):
        _, label, rpm = source_path.stem.split("_")
        path = cli.directory / "data" / label / f"pump_{rpm}rpm.{extension}"
        write_recording(path, loadmat(source_path)["simulated"][:48000], 12000)
    stdout = cli("init", "data").stdout
    assert "validated in turn on 1700, 1750; tested on 1800" in stdout
    assert stdout.endswith("next: lehr run data/study.yaml\n")
    assert read_recordings_table(cli)[0] == {
        "file": f"ball/pump_1700rpm.{extension}",
        "label": "ball",
        "sample_rate": "12000",
        "rpm": "1700",
    }
    assert "already exist" in cli("init", "data", exit_code=2).stderr

    assert cli.read_json("data", "inspect", "data")["classes"][0] == {
        "label": "ball",
        "recordings": 3,
        "seconds": 12,
        "train": 86,  # Both folds, at a hop of 1024 samples.
        "validation": 22,
        "test": 11,
    }
    cli("run", "data/study.yaml", "--trials", 3)
    predicted_labels = [row["label"] for row in cli.read_json("predict", "runs/data", "data")]
    assert predicted_labels == [row["label"] for row in read_recordings_table(cli)]


@pytest.mark.parametrize(
    ("file_names", "expected_labels", "expected_split"),
    [
        (
            "ok_01 ok_02 inner_race_01 inner_race_02",
            "inner_race ok",
            "by take: trained on 1; tested on 2",
        ),
        ("site/a-normal site/a-outer", "normal outer", "by time"),
        ("train/good/1 train/worn/1 test/good/1 test/worn/1", "good worn", "by take"),
        (
            "0hp/ball 0hp/inner 2hp/ball 2hp/inner 3hp/ball",
            "ball inner",
            "by load: trained on 0, 3; tested on 2",
        ),
        (
            "ok/brg1_900rpm ok/brg2_900rpm ok/brg2_600rpm bad/bearing3_600rpm bad/bearing4_900rpm",
            "bad ok",
            "by bearing: trained on 3, 1; tested on 4, 2",
        ),
        ("=cmd(1)/a x,y/a", "cmd_1 x_y", "by time"),
    ],
)
def test_init_infers_labels_and_split_from_paths(cli, file_names, expected_labels, expected_split):
    for index, file_name in enumerate(file_names.split()):
        write_noise(cli.directory / "data" / file_name, seed=index)
    assert f"split {expected_split}" in cli("init", "data", "--sample-rate", 8000).stdout
    rows = read_recordings_table(cli)
    assert sorted({row["label"] for row in rows}) == expected_labels.split()
    assert not any(row["file"].startswith("=") for row in rows)
    cli("check", "data/study.yaml")


def test_init_reports_missing_columns_and_preserves_existing_table(cli):
    for index in range(4):
        write_noise(cli.directory / f"data/{index}", seed=index)
    (cli.directory / "data/broken.wav").write_text("not audio")
    stdout = cli("init", "data").stdout
    assert "label: fill it in for 4 files" in stdout
    assert "sample_rate: fill it in" in stdout
    assert "skipped: data/broken.wav" in stdout

    existing_table = "File;Label;Sample rate;Rig\n" + "".join(
        f"{index}.npy;c{index % 2};8000;r{index // 2}\n" for index in range(4)
    )
    (cli.directory / "data/recordings.csv").write_text(existing_table)
    (cli.directory / "data/study.yaml").unlink()
    assert "split by rig: trained on r0; tested on r1" in cli("init", "data").stdout
    assert (cli.directory / "data/recordings.csv").read_text() == existing_table


@pytest.fixture
def mirror_server(real_data_directory):
    """A loopback HTTP mirror of the CWRU files. Yields its URL and its (file, offset) request log.

    It injects these faults:

        105.mat   the first response is truncated
        106.mat   the first response has status 503
        107.mat   the first response is truncated, and the Range header is ignored
        108.mat   the content is corrupt
    """
    request_log = []

    class RequestHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name, offset = self.path[1:], int(self.headers.get("Range", "bytes=0-")[6:-1])
            is_first_request = name not in dict(request_log)
            request_log.append((name, offset))
            path = real_data_directory / "cwru" / name
            if not path.exists() or (is_first_request and name == "106.mat"):
                self.send_error(503 if path.exists() else 404)
                return
            content = path.read_bytes()[::-1] if name == "108.mat" else path.read_bytes()
            if name == "107.mat":
                offset = 0
            self.send_response(206 if offset else 200)
            if offset:
                content_range = f"bytes {offset}-{len(content) - 1}/{len(content)}"
                self.send_header("Content-Range", content_range)
            self.send_header("Content-Length", str(len(content) - offset))
            self.end_headers()
            is_truncated = is_first_request and name in ("105.mat", "107.mat")
            self.wfile.write(content[:TRUNCATED_BYTE_COUNT] if is_truncated else content[offset:])

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", request_log
        server.shutdown()


def test_fetch_retries_resumes_and_verifies_checksums(cli, mirror_server, real_data_directory):
    url, request_log = mirror_server
    source_directory, output_directory = real_data_directory / "cwru", cli.directory / "data/cwru"
    result = cli("data", "fetch", "cwru", "--from", url, exit_code=1)
    assert "contains 38 of 42 recordings" in result.stdout
    assert "108.mat: checksum mismatch" in result.stderr
    assert ("105.mat", TRUNCATED_BYTE_COUNT) in request_log
    assert [*output_directory.glob("*.lehr-part"), *output_directory.glob("108*")] == []
    for name in "105.mat", "106.mat", "107.mat":
        assert (output_directory / name).read_bytes() == (source_directory / name).read_bytes()
    # The test data lacks 98.mat, and has copies of two other files under names with a suffix.
    for name in "ten_classes.csv", "twelve_classes.csv", "two_sensors.csv":
        expected = (source_directory / name).read_text()
        expected = expected.replace("_resaved", "").replace("_partial_reassembled", "")
        lines = (output_directory / name).read_text().split()
        assert [line for line in lines if not line.startswith("98.")] == expected.split()

    request_log.clear()
    (output_directory / "108.mat").write_text("user data")
    stderr = cli("data", "fetch", "cwru", "--from", url, exit_code=1).stderr
    assert "delete the file to download it" in stderr
    assert (output_directory / "108.mat").read_text() == "user data"
    assert [name for name, _ in request_log] == ["98.mat", "99.mat", "100.mat"]
