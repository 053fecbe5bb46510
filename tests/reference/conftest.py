"""The fixture through which the reference tests call the trainer's C++ code."""

import json
import subprocess

import numpy as np
import pytest
from harness import BIN_DIRECTORY
from safetensors.numpy import load_file, save_file


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """A function that sends arrays and metadata to lehr-probe, and returns the result arrays.

    probe.cpp documents the names of the arrays and of the metadata keys.
    """
    job_path = tmp_path_factory.mktemp("probe") / "job.safetensors"
    with subprocess.Popen(
        [BIN_DIRECTORY / "lehr-probe"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    ) as process:

        def run_job(arrays, **metadata):
            arrays = {
                name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()
            }
            save_file(arrays, job_path, {"lehr": json.dumps(metadata)})
            print(job_path, file=process.stdin)
            assert process.stdout.readline() == "done\n"
            return load_file(job_path)

        yield run_job
