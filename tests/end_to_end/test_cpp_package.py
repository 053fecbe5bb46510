"""Installs the CMake package, and builds a separate project against the installation."""

import json
import re
import subprocess

from harness import BIN_DIRECTORY, REPOSITORY_ROOT

INHERITED_SETTINGS = ["CXX_COMPILER", "CXX_FLAGS", "BUILD_RPATH", "MAKE_PROGRAM"]


def read_cmake_cache(build_directory):
    text = (build_directory / "CMakeCache.txt").read_text()
    return dict(re.findall(r"^(\w+):\w+=(.*)", text, re.M))


def test_consumer_project_builds_and_runs_against_installed_package(cli):
    cache = read_cmake_cache(BIN_DIRECTORY.parent)
    cmake = cache["CMAKE_COMMAND"]
    source_directory = REPOSITORY_ROOT / "tests/package_consumer"
    install_prefix, build_directory = cli.directory / "prefix", cli.directory / "build"
    options = [f"-DCMAKE_{name}={cache.get(f'CMAKE_{name}', '')}" for name in INHERITED_SETTINGS]
    options += [f"-DCMAKE_PREFIX_PATH={install_prefix}", "-G", cache["CMAKE_GENERATOR"]]
    for arguments in (
        ["--install", BIN_DIRECTORY.parent, "--prefix", install_prefix],
        ["-S", source_directory, "-B", build_directory, *options],
        ["--build", build_directory],
    ):
        subprocess.run([cmake, *arguments], check=True)

    executable = build_directory / "package_consumer"
    best = json.loads(subprocess.check_output([executable, cli.directory / "out"], env={}))
    assert abs(best["params"]["x"] - 2) < 0.1
    cli.bin_directory = install_prefix / "bin"
    assert cli.read_best() == best
    assert b"torch" not in subprocess.check_output(["ldd", executable])
