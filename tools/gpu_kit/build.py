"""Builds the GPU kit archive.

usage: python -m tools.gpu_kit.build BUILD_DIRECTORY FILE.tar.xz

The unpacked kit remains in BUILD_DIRECTORY/gpu-kit.
"""

import csv
import json
import lzma
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
from scipy.io import loadmat

REPOSITORY_ROOT = Path(__file__).parents[2]
MAX_BYTES = 45 << 20

#: The packages to bundle. The GPU machine provides Python 3.12, PyTorch, NumPy and pytest.
PACKAGES = ["optuna==4.8.*", "colorlog", "tqdm", "pywavelets==1.9.*", "safetensors==0.7.*"]
TORCH_PACKAGE = "torch==2.11.0"
PIP_OPTIONS = [
    *("--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.12"),
    *(f"--platform=manylinux_2_{minor}_x86_64" for minor in (17, 27, 28)),
]
SOURCE_PATTERNS = [
    "tools/bench/gpu/*.py",
    "tools/bench/common.py",
    "tools/bench/paper_settings.py",
    "tools/bench/torch_*.py",
    "tools/gpu_kit/*.py",
    "tests/harness.py",
    "tests/reference/*.py",
]
SPEED_SPLIT = {"by": "rpm", "train": [800], "validation": [1000], "test": [1200, 1400]}
#: For each model: the recordings table, the trainer's `data` settings and the data source.
REAL_TASKS = {
    "wpt_cnn": (
        "cwru/twelve_classes.csv",
        {"window": 400, "split": {"by": "time"}},
        "Case Western Reserve University Bearing Data Center, twelve classes",
    ),
    "capsule": (
        "uestc/recordings.csv",
        {"window": 2048, "split": SPEED_SPLIT},
        "UESTC bearing data set (C. Liu et al., doi:10.1109/JSEN.2025.3635217)",
    ),
}


def run_command(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def add_executable(build: Path, name: str, destination: Path) -> None:
    """Copies a stripped executable and the shared libraries that it loads from `build`/env."""
    destination.parent.mkdir(exist_ok=True)
    library_directory = destination.parents[1] / "lib/lehr"
    run_command("x86_64-conda-linux-gnu-strip", build / "bin" / name, "-o", destination)
    dependencies = (
        [] if "libtorch" in name else re.findall(r"=> (\S+)", run_command("ldd", destination))
    )
    for library in map(Path, dependencies):
        if (
            library.is_relative_to(build / "env")
            and not (library_directory / library.name).exists()
        ):
            shutil.copy(library, library_directory)
    run_command("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/lehr", destination)


def build_libtorch_baseline(build: Path) -> bool:
    """Returns False if the PyTorch wheel cannot be downloaded."""
    wheel_directory = build / "torch-wheel"
    if not (wheel_directory / "complete").exists():
        download_command = [sys.executable, "-m", "pip", "download", *PIP_OPTIONS, TORCH_PACKAGE]
        if subprocess.run([*download_command, "--dest", wheel_directory]).returncode != 0:
            return False
        (wheel,) = wheel_directory.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            prefixes = "torch/include", "torch/lib/"
            names = [name for name in archive.namelist() if name.startswith(prefixes)]
            archive.extractall(wheel_directory, names)
        wheel.unlink()
        (wheel_directory / "complete").touch()
    run_command("cmake", "--build", build, "--target", "lehr-train-libtorch")
    return True


def add_executables(build: Path, kit: Path) -> None:
    """Gives each backend a full set of executables: `lehr` runs those in its own directory."""
    run_command("cmake", "--install", build, "--prefix", kit, "--strip")
    for unused in "include", "lib/cmake":
        shutil.rmtree(kit / unused)
    for library in (kit / "lib").glob("liblehr*"):
        library.unlink()
    for directory, suffix in ("bin", "gpu"), ("emulated", "emulated"):
        add_executable(build, f"lehr-time-{suffix}", kit / directory / "lehr-time-gpu")
        for name in "lehr-probe", "lehr-cuda-tests":
            add_executable(build, f"{name}-{suffix}", kit / directory / name)
    for library in (kit / "lib/lehr").glob("libstdc++*"):
        run_command("x86_64-conda-linux-gnu-strip", library)
    backends = ["emulated", "libtorch"] if build_libtorch_baseline(build) else ["emulated"]
    for backend in backends:
        add_executable(build, f"lehr-train-{backend}", kit / backend / "lehr-train-gpu")
        for name in "lehr", "lehr-train":
            os.link(kit / "bin" / name, kit / backend / name)


def convert_recordings(table: Path, directory: Path) -> None:
    """Converts the MAT files to 16-bit NPY files, which are 4 times smaller and need no SciPy.

    The subdirectory `short` receives the first second of each recording, for the dry run.
    """
    (directory / "short").mkdir(parents=True)
    with table.open() as file:
        rows = list(csv.DictReader(file))
    for index, row in enumerate(rows):
        variable = row.pop("channels", None) or "simulated"
        samples = loadmat(table.parent / row["file"])[variable].ravel()
        row["file"] = f"{index}.npy"
        scaled = np.round(samples * 32767 / np.abs(samples).max()).astype(np.int16)
        np.save(directory / row["file"], scaled)
        np.save(directory / "short" / row["file"], scaled[: int(row["sample_rate"])])
    with (directory / "recordings.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    shutil.copy(directory / "recordings.csv", directory / "short")


def add_data(build: Path, directory: Path) -> None:
    data_directory = os.environ.get("LEHR_TEST_DATA")
    if not data_directory:
        run_command(build / "bin/lehr-simulate", build / "gpu-kit-simulated")
    tasks = {}
    for model, (table, data, source) in REAL_TASKS.items():
        if data_directory:
            convert_recordings(Path(data_directory, table), directory / model)
            tasks[model] = {"data": data, "source": source}
        else:
            convert_recordings(build / "gpu-kit-simulated/recordings.csv", directory / model)
            tasks[model] = {"data": data | {"split": {"by": "time"}}, "source": "simulated"}
    (directory / "tasks.json").write_text(json.dumps(tasks, indent=1))


def add_python_files(kit: Path) -> None:
    shutil.copy(REPOSITORY_ROOT / "tools/gpu_kit/run", kit)
    for source in (path for pattern in SOURCE_PATTERNS for path in REPOSITORY_ROOT.glob(pattern)):
        destination = kit / "source" / source.relative_to(REPOSITORY_ROOT)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, destination)
    install_command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-compile",
        "--root-user-action=ignore",
    ]
    run_command(*install_command, *PIP_OPTIONS, "--target", kit / "packages", *PACKAGES)
    for unused in "bin", "pywt/tests", "pywt/data/__pycache__":
        shutil.rmtree(kit / "packages" / unused, ignore_errors=True)
    for library in (kit / "packages/pywt").rglob("*.so"):
        run_command("x86_64-conda-linux-gnu-strip", library)


def main() -> None:
    build, archive_path = map(Path, sys.argv[1:])
    kit = build / "gpu-kit"
    shutil.rmtree(kit, ignore_errors=True)
    add_executables(build, kit)
    add_data(build, kit / "data")
    add_python_files(kit)
    # The executables share most of their code, which a large LZMA dictionary deduplicates.
    filters = [
        {"id": lzma.FILTER_X86},
        {"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": 64 << 20},
    ]
    with (
        lzma.open(archive_path, "wb", filters=filters) as file,
        tarfile.open(fileobj=file, mode="w|") as archive,
    ):
        for path in sorted(kit.iterdir()):
            archive.add(path, path.name)
    size = archive_path.stat().st_size
    print(f"{archive_path}: {size / (1 << 20):.1f} MiB")
    if size > MAX_BYTES:
        sys.exit(f"{archive_path} has {size} bytes, expected at most {MAX_BYTES >> 20} MiB")


if __name__ == "__main__":
    main()
