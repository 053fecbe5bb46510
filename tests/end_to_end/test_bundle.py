"""The install scripts that bundle libraries and licences, on a mock conda environment."""

import json
import shutil
import subprocess

import pytest
from harness import REPOSITORY_ROOT, write_executable


@pytest.fixture
def environment(tmp_path):
    """An environment with one library, which `ldd` reports and which contains its prefix."""
    prefix = tmp_path / "build.1/env"
    for name in ("bin", "conda-meta", "lib", "ssl"):
        (prefix / name).mkdir(parents=True)
    (prefix / "ssl/cacert.pem").touch()
    (prefix / "lib/libssl.so").write_bytes(b"\x7fELF\0\xff%s/ssl/openssl.cnf\0\n" % bytes(prefix))
    write_executable(prefix / "bin/patchelf", "#!/bin/sh\n")
    write_executable(prefix / "bin/ldd", f"#!/bin/sh\necho 'ssl => {prefix}/lib/libssl.so (0x1)'\n")
    return prefix


def add_package(environment, name, file, licence="MIT", has_text=True):
    source = environment.parent / name
    (source / "info/licenses").mkdir(parents=True)
    if has_text:
        (source / "info/licenses/LICENSE").write_text(name)
    record = {"license": licence, "extracted_package_dir": str(source), "files": [file]}
    (environment / f"conda-meta/{name}-1.0-0.json").write_text(json.dumps(record))


def run_script(environment, script, /, **variables):
    variables["CMAKE_INSTALL_PREFIX"] = environment.parent / "install"
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    command = [
        shutil.which("cmake"),
        *definitions,
        "-P",
        REPOSITORY_ROOT / "tools/install" / script,
    ]
    env = {"PATH": f"{environment}/bin:/usr/bin:/bin"}
    return subprocess.run(command, env=env, capture_output=True, text=True)


def copy_licences(environment):
    variables = {"bundled_files": "lib/libssl.so", "compiled_packages": "eigen"}
    return run_script(environment, "licences.cmake", environments=environment, **variables)


def test_bundled_library_loses_the_build_path_and_keeps_its_offsets(environment):
    result = run_script(environment, "bundle.cmake", environment=environment)
    assert result.returncode == 0, result.stderr
    unreachable_prefix = b"/proc/0".ljust(len(bytes(environment)), b"/")
    assert (environment.parent / "install/lib/lehr/libssl.so").read_bytes() == (
        b"\x7fELF\0\xff%s/ssl/openssl.cnf\0\n" % unreachable_prefix
    )


def test_licences_come_from_the_package_or_the_standard_texts(environment):
    add_package(environment, "ssl", "lib/libssl.so", "GPL-3.0-only WITH exception", has_text=False)
    add_package(environment, "eigen", "include/Eigen")
    add_package(environment, "eigen-unused", "lib/libunused.so")
    assert copy_licences(environment).returncode == 0
    directory = environment.parent / "install/lib/lehr/licences"
    assert sorted(str(path.relative_to(directory)) for path in directory.glob("*/*")) == [
        "eigen-1.0-0/LICENSE",
        "ssl-1.0-0/GPL-3.0-only.txt",
    ]


def test_missing_package_or_licence_text_fails_the_installation(environment):
    add_package(environment, "eigen", "include/Eigen")
    result = copy_licences(environment)
    assert result.returncode == 1
    assert "No licence for lib/libssl.so" in result.stderr
    add_package(environment, "ssl", "lib/libssl.so", has_text=False)
    result = copy_licences(environment)
    assert result.returncode == 1
    assert "ssl-1.0-0 has no licence text" in result.stderr
