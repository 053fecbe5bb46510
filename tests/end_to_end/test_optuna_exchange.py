"""`lehr import` and Study.to_optuna()."""

import math
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

import lehr
from lehr._optuna_import import execute_import

SQLITE_URL = "sqlite:///optuna.db"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_study(name="source", **options):
    storage = optuna.storages.JournalStorage(JournalFileBackend("journal.log"))
    sampler = optuna.samplers.RandomSampler(seed=1)
    return optuna.create_study(study_name=name, storage=storage, sampler=sampler, **options)


def read_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def compute_distance(trial):
    return sum((trial.suggest_float(name, -10, 10) - 7) ** 2 for name in "xy")


def evaluate_mixed_space(trial):
    x = trial.suggest_float("x", 1e-3, 1 + trial.number, log=True)
    if trial.suggest_categorical("kind", [None, True, 2, 2.5, "2", math.inf]) is not None:
        trial.suggest_int("count", 2, 10, step=2)
    trial.suggest_float("fraction", 0, 1, step=0.1)
    trial.suggest_int("constant", 3, 3)
    trial.set_user_attr("details", {"number": trial.number, "tags": ["é", None]})
    trial.set_constraint("size", 4 - trial.number)
    for step in 0, 5:
        trial.report(x + step, step)
    if trial.number == 1:
        raise optuna.TrialPruned
    return math.nan if trial.number == 2 else -trial.number


def describe_trial(trial):
    return (
        (trial.number, trial.state, trial.values, trial.distributions, trial.user_attrs),
        {name: repr(value) for name, value in trial.params.items()},
        (trial.intermediate_values, trial.constraints),
        pytest.approx(trial.datetime_start.timestamp(), abs=1e-3),
    )


def test_round_trip_preserves_trials_and_source(cli):
    source = create_study(direction="maximize")
    source.set_user_attr("dataset", "digits")
    source.optimize(evaluate_mixed_space, n_trials=10)
    optuna.copy_study(from_study_name="source", from_storage=source._storage, to_storage=SQLITE_URL)
    source_bytes = Path("optuna.db").read_bytes()
    cli.env["LEHR_PYTHON"] = sys.executable
    cli.env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

    result = cli("import", SQLITE_URL)

    assert result.stdout == "runs/source\n"
    assert "8 complete, 1 failed, 1 pruned" in result.stderr
    assert sorted(os.listdir()) == ["journal.log", "optuna.db", "runs"]
    assert Path("optuna.db").read_bytes() == source_bytes
    assert cli.read_best("runs/source")["number"] == 4  # Trials 0 and 3 are infeasible.
    exported = lehr.Study("runs/source").to_optuna(SQLITE_URL, study_name="copy")
    assert list(map(describe_trial, exported.trials)) == list(map(describe_trial, source.trials))
    assert (exported.direction, exported.user_attrs) == (source.direction, source.user_attrs)


def test_imported_trials_inform_continued_search():
    source = create_study()
    source.optimize(compute_distance, n_trials=40)
    assert execute_import("journal.log") == 0

    study = lehr.tune(compute_distance, goal="minimize", name="source", trials=46, quiet=True)

    values = [trial["value"] for trial in study.trials()]
    assert values[:40] == [trial.value for trial in source.trials]
    assert len(values) == 46
    assert min(values[40:]) < source.best_value / 4


def test_unfinished_trials_run_first_and_objectives_keep_names():
    def evaluate_objectives(trial):
        return compute_distance(trial), trial.params["x"]

    source = create_study(directions=["minimize", "maximize"])
    with pytest.warns(optuna.exceptions.ExperimentalWarning):
        source.set_metric_names(["distance", "x"])
    running_x = source.ask().suggest_float("x", -10, 10)
    source.optimize(evaluate_objectives, n_trials=2)
    source.enqueue_trial({"x": 1, "y": 2})
    assert execute_import("journal.log") == 0

    goals = ["minimize", "maximize"]
    study = lehr.tune(evaluate_objectives, goal=goals, name="source", trials=4, quiet=True)

    first, _, resumed, enqueued = study.trials()
    assert first["user_attrs"] == {"optuna_number": 1}
    assert resumed["params"]["x"] == running_x
    assert enqueued["metrics"] == {"distance": 61, "x": 1}
    assert study.to_optuna().metric_names == ["distance", "x"]


def test_trial_without_imported_constraint_is_not_feasible():
    source = create_study()
    distributions = {name: FloatDistribution(-10, 10) for name in "xy"}
    for x, violation in (7, 1), (0, -1):
        trial = {"params": {"x": x, "y": 7}, "distributions": distributions, "value": (x - 7) ** 2}
        source.add_trial(optuna.create_trial(**trial, system_attrs={"constraints": [violation]}))
    assert execute_import("journal.log") == 0

    with suppress(lehr.StudyError):
        lehr.tune(compute_distance, goal="minimize", name="source", trials=3, quiet=True)

    study = lehr.Study("runs/source")
    assert study.trials()[2]["outcome_code"] == "missing_metric"
    assert study.best()["value"] == 49


def test_rejected_import_changes_no_file(capsys):
    for name in "first", "second":
        create_study(name).optimize(compute_distance, n_trials=1)
    create_study("wide", directions=["minimize"] * 9)
    Path("occupied").mkdir()
    Path("occupied/notes.txt").write_text("not a journal\nat all\n")
    with closing(sqlite3.connect("other.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE other (x)")
    files = read_files()
    for arguments, message in [
        (["journal.log"], "has 3 studies; pass --study with one of:\n  first\n  second\n  wide"),
        (["journal.log", "third"], "has no study 'third'"),
        (["journal.log", "first", "occupied"], "occupied already exists"),
        (["journal.log", "wide", "new/directory"], "has 9 objectives"),
        (["sqlite:///missing.db"], "missing.db is not a file"),
        (["other.db"], "no such table"),
        (["occupied/notes.txt"], "cannot read occupied/notes.txt as an Optuna storage"),
    ]:
        assert execute_import(*arguments) == 2
        assert message in capsys.readouterr().err
        assert read_files() == files
    assert execute_import("journal.log", "second") == 0


@pytest.mark.parametrize(
    "url",
    [
        "nodriver://user:hunter2@host/db",
        "nodriver://user:hunter2@hunter3/x@host/db",
        "nodriver://user:hunter2%40@host:port/db",
        "nodriver://host/db?password=hunter2&timeout=1",
        "nodriver:///?odbc_connect=UID%3Duser%3BPWD%3Dhunter2%3B",
        "nodriver:/user:hunter2@host//db",
    ],
)
def test_password_is_not_printed(url, capsys, cli):
    assert execute_import(url) == 2
    assert "hunter" not in capsys.readouterr().err
    assert "hunter" not in cli("import", "name", url, exit_code=2).stderr


def test_entry_point_uses_its_own_interpreter():
    create_study("../a b")
    command = [sys.executable, "-m", "lehr", "import", "journal.log"]
    environment = os.environ | {"PATH": "/nonexistent"}
    assert subprocess.check_output(command, env=environment, text=True) == "runs/_a_b\n"


def test_export_converts_declared_space_limits_and_states():
    space = {
        "solver": lehr.Choice(["adam", "sgd"]),
        "momentum": lehr.Float(0.5, 1, step=0.2, when={"solver": ["sgd"]}),
        "widths": lehr.List(lehr.Int(8, 64, log=True), (1, 2)),
        "shape": lehr.Choice([(1, 2), True, 1]),
    }
    queue = [
        {"solver": "sgd", "momentum": 0.7, "widths": [8, 64]},
        {"solver": "adam", "widths": [9]},
    ]
    with lehr.Tuner(space, "out", goal="minimize", limits=["size < 5"], queue=queue) as tuner:
        tuner.tell(tuner.ask(), {"value": 1, "size": 5})
        tuner.tell(tuner.ask(), {"value": 2, "size": 3})
        tuner.fail(tuner.ask(), "out of memory")
        tuner.ask()

    exported = lehr.Study("out").to_optuna(SQLITE_URL)

    first, second, failed, interrupted = exported.trials
    assert first.params == {
        "solver": "sgd",
        "momentum": 0.7,
        "len(widths)": 2,
        "widths[0]": 8,
        "widths[1]": 64,
        "shape": "'(1, 2)'",
    }
    assert second.distributions.keys() == {"solver", "len(widths)", "widths[0]", "shape"}
    assert second.distributions["widths[0]"] == IntDistribution(8, 64, log=True)
    assert (second.user_attrs, second.constraints) == ({"size": 3}, {"size < 5": -2})
    assert exported.best_trial.number == 1
    assert (failed.state, interrupted.state) == (TrialState.FAIL, TrialState.WAITING)
    assert len(optuna.visualization.plot_optimization_history(exported).data) == 3
    with pytest.raises(optuna.exceptions.DuplicatedStudyError):
        lehr.Study("out").to_optuna(SQLITE_URL)


def test_export_unifies_changing_distributions():
    with lehr.Tuner(None, "out", goal="minimize") as tuner:
        for choices, is_log in (["a"], True), (["b"], False):
            trial = tuner.ask()
            trial.suggest_categorical("kind", choices)
            tuner.tell(trial, trial.suggest_float("x", 1, 2, log=is_log))

    for trial in tuner.to_optuna(SQLITE_URL).trials:
        expected = {"kind": CategoricalDistribution(["a", "b"]), "x": FloatDistribution(1, 2)}
        assert trial.distributions == expected


def test_export_marks_excluded_trials_as_failed():
    for low, x in (0, 0.25), (1, 1.5):
        with lehr.Tuner(
            {"x": lehr.Float(low, 2)}, "out", goal="minimize", queue=[{"x": x}]
        ) as tuner:
            tuner.tell(tuner.ask(), x)

    exported = tuner.to_optuna()

    assert (exported.trials[0].state, exported.trials[0].params) == (TrialState.FAIL, {"x": 0.25})
    assert exported.best_value == 1.5
