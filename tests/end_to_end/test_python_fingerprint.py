"""The fingerprint by which lehr.tune detects that an objective's code or data has changed."""

import json
import os
import re
import subprocess
import sys
import textwrap

import pytest

from lehr._fingerprint import FUNCTION_ITEM, compute_fingerprint

IMPORTS = """
import argparse, collections, functools, random, re, threading, types
import numpy as np, pandas as pd, scipy.sparse, torch
"""
#: Expressions that are evaluated with N = 1 and N = 2.
DATA_EXPRESSIONS = [
    "np.arange(N, N + 3)",
    "np.zeros((N, 2 // N))",
    "np.zeros(4, ['int32', 'float32'][N - 1])",
    "np.r_[np.zeros(1_500_000), N, np.zeros(1_500_000)]",
    "np.array([[0, 0, 0], [0, 0, N]]).T[::2]",
    "np.array([{'a': N}, None])",
    "np.array([(0, N)], dtype='i1, f8')",
    "np.array([N], dtype='datetime64[D]')",
    "np.ma.array([1, 2], mask=[N == 1, False])",
    "np.float32(N)",
    "torch.tensor([[0.0, N]], dtype=torch.bfloat16).T",
    "torch.tensor([0.0, N]).to_sparse()",
    "torch.tensor([0.0, N], requires_grad=True)",
    "torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.tensor([N])))",
    "torch.nn.Sequential(torch.nn.Dropout(N / 4))",
    "pd.DataFrame({'a': [0.0, N], 'b': [0.0, 1.0]})",
    "pd.DataFrame({'a': ['x', 'y' * N], 'b': [0, 1]})",
    "pd.DataFrame({'a' * N: [1]})",
    "pd.Series(pd.Categorical(['a' * N]))",
    "pd.Series([1, None], index=[0, N], dtype='Int64')",
    "scipy.sparse.csc_matrix([[0, N]])",
    "scipy.sparse.coo_array(np.eye(3, k=N))",
    "[(index, {'label': N}) for index in range(300)]",
    "{str(index): N for index in range(300)}",
    "{frozenset({'a', 'b', N})}",
    "collections.OrderedDict([('a', 0), ('b', 0)][::[1, -1][N - 1]])",
    "collections.defaultdict(lambda value=N: value)",
    "collections.deque([N])",
    "bytearray([N])",
    "re.compile('a' * N)",
    "types.SimpleNamespace(lock=threading.Lock(), value=N)",
    "functools.reduce(lambda tail, _: [tail], range(3000), [N])",
    "[min, np.sum][N - 1]",
    "random.Random(N)",
    "np.random.RandomState(N)",
    "np.random.default_rng(N)",
]
#: The name of the changed item, and source code that is executed with N replaced by 1 and 2.
CODE_CHANGES = [
    (FUNCTION_ITEM, "def objective(trial): return N"),
    ("scale", "def objective(trial, scale=[N]): return scale"),
    ("scale", "objective = functools.partial(lambda trial, scale: scale, scale=np.ones(N))"),
    ("settings", "objective = (lambda settings: lambda trial: settings['a'])({'a': N})"),
    ("data", "data = [N]\ndef load(): return data\ndef objective(trial): return load()"),
    ("data", "data = [N]\nobjective = functools.cache(lambda trial: [x for x in data])"),
    ("data", "data = [N]\nobjective = torch.no_grad()(lambda trial: data)"),
    ("low", "low = N\ndef objective(trial): return low < trial < 3"),
    ("value", "value = N\ndef objective(trial, key): trial[key(0)] = value"),
    ("config", "config = {'a': N}\ndef objective(trial): config['b'] = 0; return trial(config)"),
    ("build_a", "def build_a(): return N\nobjective = lambda trial: globals()[f'build_{trial}']"),
    ("Config", "class Config:\n size = N\ndef objective(trial): return Config.size"),
    ("Model", "class Base:\n def fit(self): N + self\nclass Model(Base): pass\n"
     "objective = lambda trial: Model()"),
    ("self.data", "class Task:\n def __call__(self, trial): return self.data\n"
     "objective = Task()\nobjective.data = [N]"),
    ("data", "class Data(torch.utils.data.Dataset): pass\ndata = Data()\ndata.rows = [N]\n"
     "objective = lambda trial: data"),
]  # fmt: skip
#: Source code that has the same fingerprint with N replaced by 1 and 2.
IRRELEVANT_CHANGES = [
    "unused = N\ndef objective(trial):\n 'Docstring N.'\n local_N = 0\n return local_N",
    "args = argparse.Namespace(epochs=1, trials=N)\nobjective = lambda trial: args.epochs",
    "config = {'epochs': 1, 'trials': N}\nobjective = lambda trial: config['epochs']",
    "results = [N]\ndef objective(trial): results.append(trial)",
    "results = {0: N}\ndef objective(trial): results[trial.number] = trial.params['x']",
    "calls = N\ndef objective(trial):\n global calls\n calls += 1",
    "calls = [N]\ndef objective(trial): calls[0] += 1",
    "state = types.SimpleNamespace(calls=N)\ndef objective(trial): state.calls += 1",
    "data = np.array([[1, 2], [3, 4]], order='CF'[N - 1])\nobjective = lambda trial: data",
    "load = functools.cache(lambda key: key)\nload(N)\nobjective = lambda trial: load(0)",
    "class Data:\n size = functools.cached_property(lambda self: 0)\ndata = Data()\n"
    "N == 1 and data.size\nobjective = lambda trial: data",
]
UNSTABLE_OBJECTS_SCRIPT = """
import dataclasses, enum, json, logging, random, sqlite3, sys, tempfile, threading
import numpy as np
from lehr._fingerprint import compute_fingerprint

@dataclasses.dataclass(frozen=True)
class Point:
    name: str

Color = enum.Enum("Color", "red green")
words = {"alpha", "beta", "gamma", "delta"}
state = [
    words, {Point(word) for word in words}, dict.fromkeys(words), set(Color), object(),
    threading.Lock(), logging.getLogger("a"), sqlite3.connect(":memory:"), sys.stdout,
    tempfile.TemporaryDirectory(), (word for word in words), random.Random(), random.random,
    np.random.default_rng(), np.random.RandomState(), np.random.rand,
]
state.append(state)
print(json.dumps(compute_fingerprint(lambda trial: state in {"a", "b", "c"}).items))
"""


def execute_source(source):
    namespace = {"__name__": "__main__"}
    exec(IMPORTS + textwrap.dedent(source), namespace)
    return namespace


def compute_items(source, number=1):
    objective = execute_source(re.sub(r"N\b", str(number), source))["objective"]
    return compute_fingerprint(objective).items


def list_changed_items(source):
    first, repeated, second = (compute_items(source, number) for number in (1, 1, 2))
    assert first == repeated
    return [name for name in first if first[name] != second.get(name)]


@pytest.mark.parametrize("expression", DATA_EXPRESSIONS)
def test_changed_data_is_named(expression):
    assert list_changed_items(f"data = {expression}\nobjective = lambda trial: data") == ["data"]


@pytest.mark.parametrize(("expected_item", "source"), CODE_CHANGES)
def test_changed_dependency_is_named(expected_item, source):
    assert list_changed_items(source) == [expected_item]


@pytest.mark.parametrize("source", IRRELEVANT_CHANGES)
def test_value_that_objective_does_not_read_is_ignored(source):
    assert list_changed_items(source) == []


def test_line_breaks_are_ignored():
    template = "def objective(a):\n class Local: pass\n b = a\n return max(a,{0}b) if a else{0}b"
    assert compute_items(template.format(" ")) == compute_items("\n" + template.format(" \\\n"))


def test_cache_may_grow_but_its_initial_entries_may_not_change():
    namespace = execute_source(
        """
        cache = {"train": 1}
        def objective(key):
            if key not in cache:
                cache[key] = 0
            return cache[key]
        """
    )
    objective = namespace["objective"]
    initial_items = compute_fingerprint(objective).items
    objective("test")
    assert compute_fingerprint(objective).items == initial_items
    namespace["cache"]["train"] = 2
    assert compute_fingerprint(objective).items["cache"] != initial_items["cache"]


def test_fingerprint_is_equal_in_processes_with_different_hash_seeds():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", UNSTABLE_OBJECTS_SCRIPT],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        for seed in ("1", "2")
    )
    assert "state" in json.loads(first)
    assert first == second


def test_only_files_that_objective_reads_are_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name in ("a.csv", "b.npy", "c.csv", "unused.csv", "data/d.txt"):
        (tmp_path / name).touch()
    namespace = execute_source(
        """
        path, directory = "b.npy", "data"
        read_table = lambda: np.loadtxt(f"{directory}/d.txt")
        def objective(trial):
            pd.read_csv("a.csv").add(np.load(path), read_table()).to_csv("c.csv")
        """
    )
    assert compute_fingerprint(namespace["objective"]).files == ["a.csv", "b.npy", "data/d.txt"]
