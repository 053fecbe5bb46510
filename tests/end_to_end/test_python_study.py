"""The results of lehr.tune: choice types, trial attributes, callbacks, progress and plots."""

import enum
import html
import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from harness import BIN_DIRECTORY

import lehr
from lehr._choices import encode_choices
from lehr._plot import _CARD_IDS

FLOAT_SPACE = {"x": lehr.Float(0, 1)}
TYPED_SCRIPT = """
import lehr

def objective(trial: lehr.Trial) -> tuple[float, int]:
    layers: tuple[int, ...] = trial.suggest_categorical("layers", [(1,), (1, 2)])
    return trial.suggest_float("x", 0, 1), len(layers)

def stop_study(study: lehr.Study, trial: lehr.FrozenTrial) -> None:
    if trial.state == lehr.TrialState.COMPLETE:
        study.stop()

study = lehr.tune(objective, goal=["minimize", "maximize"], callbacks=[stop_study])
numbers: list[int] = [trial.number for trial in study.trials] + [study.trials()[0]["number"]]
text: str = study.best_value  # type: ignore[assignment]
study.plot("history").save("history.html")
lehr.tune(lambda trial: trial["f"](1, 2), {"f": lehr.Choice([min, max])}, goal="minimize")
"""


class Color(enum.Enum):
    RED = 1


CHOICES = [
    *(1, 1.0, True, "1", None, math.inf, 2**70, b"1", range(2), Path("a"), {1, 2}),
    *((1, 2), [1, 2], {0: (1,)}, {"0": [1]}, np.float32(0.1), np.int8(1), np.array([[0.5, 1.5]])),
    *(Color.RED, Fraction, min, np.tanh, np.float32),
]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(BIN_DIRECTORY.parent / "python"))


@pytest.mark.parametrize("is_declared", [True, False])
def test_choices_keep_their_types_in_trials_and_in_reopened_study(is_declared):
    def objective(trial):
        choice = trial["c"] if is_declared else trial.suggest_categorical("c", CHOICES)
        return list(map(repr, CHOICES)).index(repr(choice))

    space = {"c": lehr.Choice(CHOICES)} if is_declared else None
    study = lehr.tune(objective, space, goal="minimize", trials=len(CHOICES), in_process=True)
    trials = sorted(lehr.Study(study.folder).trials, key=lambda trial: trial.value)
    assert [repr(trial.params["c"]) for trial in trials] == list(map(repr, CHOICES))


def test_stored_choices_are_plain_json():
    choices = [(1, 2), {0: 1}, np.int8(3), Color.RED, Fraction, object(), object()]
    assert encode_choices(choices) == [
        *([1, 2], {"0": 1}, 3, "Color.RED", "Fraction", "<object object>", "<object object> #2")
    ]


def test_choice_objects_work_in_start_when_and_queue():
    half, third = Fraction(1, 2), Fraction(1, 3)
    space = {
        "shape": lehr.Choice([(1,), (1, 2)], start=(1, 2)),
        "ratios": lehr.List(lehr.Choice([half, third]), 1, when={"shape": (1, 2)}),
    }
    queue = [{"shape": (1, 2), "ratios": [third]}]
    study = lehr.tune(lambda trial: 0, space, goal="minimize", queue=queue, in_process=True)
    assert study.trials[0].params == queue[0]
    assert len(study.trials) == 3


def test_callbacks_receive_each_finished_trial_and_can_stop_study():
    def objective(trial):
        trial.set_user_attr("parity", trial.number % 2)
        trial.report(trial.suggest_int("n", 0, 99), 0)
        if trial.number == 1:
            raise ValueError("injected failure")
        if trial.number == 2:
            raise lehr.TrialPruned
        return -trial.number

    received_trials = []

    def record_trial(study, trial):
        received_trials.append(trial)
        if study.best_value == -3:
            study.stop()

    study = lehr.tune(objective, goal="minimize", trials=9, callbacks=[record_trial])
    assert received_trials == list(study.trials)
    states = [trial.state.name for trial in received_trials]
    assert states == ["COMPLETE", "FAIL", "PRUNED", "COMPLETE"]
    best = study.best_trial
    assert (best.number, best.values, best.user_attrs) == (3, [-3], {"parity": 1})
    assert best.intermediate_values == {0: study.best_params["n"]}
    assert received_trials[0].datetime_start < best.datetime_start <= best.datetime_complete
    assert study.best_trials == [best]
    with pytest.raises(lehr.StudyError, match="from a callback"):
        study.stop()
    assert len(lehr.tune(objective, goal="minimize", trials=6).trials) == 6


def test_goal_list_gives_pareto_front():
    values = [(1, 1), (2, 3), (3, 2)]
    study = lehr.tune(
        lambda trial: values[trial.number], FLOAT_SPACE, goal=["minimize", "maximize"], trials=3
    )
    assert [trial.values for trial in study.best_trials] == [[1, 1], [2, 3]]
    with pytest.raises(lehr.StudyError, match="use best_trials"):
        _ = study.best_params


def test_progress_bar_counts_trials_of_all_calls(capsys):
    options = {"goal": "maximize", "quiet": True, "show_progress_bar": True}
    for trial_count in (2, 4):
        lehr.tune(lambda trial: trial.number, FLOAT_SPACE, trials=trial_count, **options)
    lines = capsys.readouterr().err.split("\r")
    assert any(line.endswith("] 2/4 trials (50%), best 1") for line in lines)
    assert lines[-1] == f"[{'#' * 24}] 4/4 trials (100%), best 3\n"


def test_plot_embeds_report_as_inert_attribute():
    text = "\"></iframe></script><b id='injected'>"
    study = lehr.tune(lambda trial: 0, {"c": lehr.Choice([text, "b"])}, goal="minimize")
    plot = study.plot("history")
    markup = plot._repr_html_()
    assert markup.count("<") == 4
    assert html.unescape(markup.split('srcdoc="')[1].partition('"')[0]) == plot.html
    assert text not in plot.html
    for card_id in _CARD_IDS.values():
        assert all(f'"{title}"' in plot.html for title in card_id.split("/"))
    with pytest.raises(lehr.InputError, match="unknown plot 'histroy'"):
        study.plot("histroy")


def test_import_loads_no_third_party_package():
    script = "import sys; before = {*sys.modules}; import lehr; print(*{*sys.modules} - before)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"lehr"}


def test_user_script_passes_strict_type_check():
    Path("script.py").write_text(TYPED_SCRIPT)
    # Analyzing the libraries of the optional integrations would take a minute.
    Path("mypy.ini").write_text(
        "[mypy]\n[mypy-lehr.optuna,lehr.sklearn,lehr.lightning,lehr.lightgbm,lehr._optuna_export,"
        "optuna.*,pandas.*,numpy.*,torch.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True"
    )
    subprocess.run([sys.executable, "-m", "mypy", "--strict", "script.py"], check=True)
