"""Writes the seed corpus for fuzz.cpp: one subdirectory of small valid inputs for each parser.

Usage: seeds.py CORPUS_DIRECTORY
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.io import savemat

REPOSITORY_ROOT = Path(__file__).parents[2]
TEXT_SEEDS = {
    "constraint": ["n * len(kernels) <= 128 ^ x", "solver != 'sgd' or not -x < kernels[0] % 2 < 3"],
    "config": ["a: &d {x: 1, s: '007'}\nb: *d\nx: 2\nkernels: [1, ~]\nnote: |\n  text\n"],
    "protocol": [
        'lehr: {"step": 1, "steps": 3, "metrics": {"a": NaN, "b": -1e3}}',
        'lehr: {"error": "\\u00e9", "fatal": true}',
        '{"a": {"b": 1}, "c": [2]}',
    ],
    "table": ['sep=;\r\nFile;Label;Sample Rate;channels;rpm\r\na.mat;"b;""c";12000,5;x + y;1'],
    "csv": [
        "Rate: 100 Hz\nTime (s);x;y\n0,00;1,5;2\n0,01;2,5;3\n0,02;1;1\n",
        "1\t2\n3\t4e1\n",
        "time,a\n2020-01-01 00:00:00.1,1\n2020-01-01 00:00:00.2,2\n",
    ],
}


def write_corpus(corpus_directory):
    def make_seed_path(parser, file_name):
        (corpus_directory / parser).mkdir(parents=True, exist_ok=True)
        return corpus_directory / parser / file_name

    for parser, texts in TEXT_SEEDS.items():
        for index, text in enumerate(texts):
            make_seed_path(parser, str(index)).write_text(text)
    for example_path in (REPOSITORY_ROOT / "studies/examples").rglob("*.yaml"):
        shutil.copy(example_path, make_seed_path("study", example_path.name))

    samples = np.arange(80.0).reshape(-1, 2)
    np.save(make_seed_path("npy", "a.npy"), samples)
    np.save(make_seed_path("npy", "b.npy"), np.asfortranarray(samples.astype(">i2")))
    np.savez(make_seed_path("npz", "a.npz"), x=samples, fs=100)
    variables = {"x": samples, "s": {"fs": 100, "y": samples}}
    savemat(make_seed_path("mat", "uncompressed.mat"), variables)
    savemat(make_seed_path("mat", "compressed.mat"), variables, do_compression=True)

    # Omits the checksum, which would reject every mutated model before it is parsed.
    model_path = REPOSITORY_ROOT / "tests/fixtures/model_format_2.safetensors"
    with safe_open(model_path, "numpy") as model:
        array_names = model.keys()
        arrays = {name: model.get_tensor(name) for name in array_names}
        save_file(arrays, make_seed_path("model", "a"), {"lehr": model.metadata()["lehr"]})


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]))
