"""The toolchain bootstrap of tools/dev, with a fake micromamba and a local release directory."""

import hashlib
import os
import shutil
import subprocess

import pytest
from harness import REPOSITORY_ROOT, write_executable

# Logs its arguments, and creates an environment whose `python` does nothing.
FAKE_INSTALLER = """#!/bin/sh
echo "$@" >> "$CALL_LOG"
mkdir -p "$5/bin"
echo '#!/bin/sh' > "$5/bin/python"
chmod +x "$5/bin/python"
"""
INSTALLER_SHA256 = hashlib.sha256(FAKE_INSTALLER.encode()).hexdigest()
REQUIRED_TOOLS = "bash cat chmod curl dirname head mkdir mv realpath rm sha256sum uname"


@pytest.fixture
def sandbox(tmp_path):
    """A directory with a fake micromamba release, and a bin/ that has only REQUIRED_TOOLS."""
    for name in ("bin", "release"):
        (tmp_path / name).mkdir()
    for tool in REQUIRED_TOOLS.split():
        tool_path = shutil.which(tool, path=os.defpath) or pytest.skip(f"needs {tool}")
        (tmp_path / "bin" / tool).symlink_to(tool_path)
    (tmp_path / "release/micromamba-linux-64").write_text(FAKE_INSTALLER)
    (tmp_path / "calls").touch()
    return tmp_path


def run_dev_build(sandbox, published_sha256=INSTALLER_SHA256):
    """Runs `tools/dev build`, which fails after the bootstrap because cmake is missing.

    Returns its stderr, and the arguments of every call of the installer so far.
    """
    (sandbox / "release/micromamba-linux-64.sha256").write_text(published_sha256 + "\n")
    env = {
        "PATH": sandbox / "bin",
        "HOME": sandbox,
        "CALL_LOG": sandbox / "calls",
        "LEHR_BUILD": sandbox / "build",
        "LEHR_MICROMAMBA_RELEASE": (sandbox / "release").as_uri(),
    }
    result = subprocess.run(
        [REPOSITORY_ROOT / "tools/dev", "build"], env=env, capture_output=True, text=True
    )
    return result.stderr, (sandbox / "calls").read_text().splitlines()


def test_micromamba_is_downloaded_and_environment_is_created_once(sandbox):
    stderr, _ = run_dev_build(sandbox)
    assert "Downloading" in stderr
    _, (installer_arguments,) = run_dev_build(sandbox)
    assert "--override-channels --channel conda-forge" in installer_arguments
    assert installer_arguments.endswith("cpu.txt")


def test_download_with_checksum_mismatch_is_not_executed(sandbox):
    stderr, installer_calls = run_dev_build(sandbox, published_sha256="0" * 64)
    assert "checksum mismatch" in stderr
    assert installer_calls == []


def test_installer_on_path_is_used_and_installs_nvcc(sandbox):
    write_executable(sandbox / "bin/conda", FAKE_INSTALLER)
    stderr, (installer_arguments,) = run_dev_build(sandbox)
    assert "Downloading" not in stderr
    assert "nvcc.txt" in installer_arguments
