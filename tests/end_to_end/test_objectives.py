"""Metric limits, multiple objectives, queued points, warm starts, stop criteria and intervals."""

import shutil
import sys

import pytest
from scipy import stats
from study_factories import (
    FLOAT_SPACE,
    make_trainer_study,
    make_worker_study,
    read_stop_code,
    strip_timing,
)

# `loss` has its minimum at x = 0.8 while `size` grows with x, so the two metrics conflict.
TWO_METRIC_WORKER = """
import json, random, sys
for line in sys.stdin:
    request = json.loads(line)
    x, y = request["params"]["x"], request["params"].get("y", 0)
    noise = random.Random(request["seed"]).gauss(0, float(sys.argv[1]))
    metrics = {"loss": (x - 0.8) ** 2 + y * y + noise, "size": 1000 * 10**x}
    print("lehr:", json.dumps({"done": True, "metrics": metrics}))
"""
XY_SPACE = FLOAT_SPACE | {"y": FLOAT_SPACE["x"]}


def make_two_metric_study(noise_deviation=0, **overrides):
    worker = [sys.executable, "-c", TWO_METRIC_WORKER, str(noise_deviation)]
    return make_worker_study(worker=worker, space=XY_SPACE) | overrides


def test_best_trial_satisfies_metric_limit(cli):
    cli.write_study(
        **make_two_metric_study(limits=["size <= 2000"], budget={"trials": 40}, confirm=True)
    )
    cli.run_study()
    trials, best = cli.read_trials(), cli.read_best()
    for trial in trials:
        is_violation = trial["metrics"]["size"] > 2000
        assert trial["breaks_limit"] == is_violation
        assert trial["outcome_code"] == ("limit_violated" if is_violation else None)
    assert min(trial["value"] for trial in trials) < best["value"]
    assert 1800 < best["metrics"]["size"] <= 2000
    assert cli.read_json("trials", "out", "--top", 1)[0]["number"] == best["number"]
    assert "limit violated" in cli("trials", "out").stdout


def test_limit_violated_by_every_trial_fails_study(cli):
    cli.write_study(**make_two_metric_study(limits="size < 5", budget={"trials": 8}))
    assert "no trial satisfied the limits" in cli.run_study(exit_code=1).stderr
    assert {trial["outcome_code"] for trial in cli.read_trials()} == {"limit_violated"}


def test_limit_on_unreported_metric_fails_trials(cli):
    cli.write_study(**make_two_metric_study(limits="memory < 5", budget={"trials": 8}))
    assert (
        "metric 'memory' is missing: the program reported loss, size"
        in cli.run_study(exit_code=1).stderr
    )
    assert {trial["outcome_code"] for trial in cli.read_trials()} == {"missing_metric"}


def test_trainer_selects_model_within_parameter_limit(cli, simulated_recordings):
    space = {"dense": {"type": "ordinal", "values": [8, 16, 512, 1024], "start": 1024}}
    cli.write_study(
        **make_trainer_study(simulated_recordings, space=space, limits=["parameters <= 50000"])
    )
    cli.run_study()
    best = cli.read_best()
    assert cli.read_trials()[0]["breaks_limit"]
    assert best["metrics"]["parameters"] <= 50000
    assert "test" in best
    stderr = cli.run_study("--set", "limits=[paramters < 5]", exit_code=2).stderr
    assert "did you mean 'parameters'" in stderr


def test_multiple_objectives_give_pareto_front(cli):
    objectives = [{"metric": "loss", "goal": "minimize"}, {"metric": "size", "goal": "minimize"}]
    cli.write_study(**make_two_metric_study(objective=objectives, budget={"trials": 40}))
    assert "Pareto front" in cli.run_study().stdout
    points = {
        trial["number"]: (trial["metrics"]["loss"], trial["metrics"]["size"])
        for trial in cli.read_trials()
    }

    def is_dominated(point):
        return any(
            other != point and other[0] <= point[0] and other[1] <= point[1]
            for other in points.values()
        )

    expected_front = [number for number, point in points.items() if not is_dominated(point)]
    assert len(expected_front) >= 15
    front_trials = cli.read_json("trials", "out", "--front")
    assert [trial["number"] for trial in front_trials] == expected_front
    best = cli.read_best()
    assert best["front"] == sorted(expected_front, key=points.get)
    assert best["number"] == min(points, key=points.get)
    smallest = cli.read_json("trials", "out", "--sort", "size", "--top", 1)[0]
    assert smallest["metrics"]["size"] == min(size for _, size in points.values())


@pytest.mark.parametrize("optimizer", ["anneal", "random"])
def test_queued_points_run_first_and_can_be_appended(cli, optimizer):
    queue = [{"x": 0.25, "y": -0.5}, {"y": 0.75}]
    cli.write_study(**make_two_metric_study(queue=queue, optimizer=optimizer))
    cli.run_study("--trials", 5)
    cli.write_study(**make_two_metric_study(queue=[*queue, {"x": 1, "y": 1}], optimizer=optimizer))
    cli.run_study("--trials", 7)
    params = [trial["params"] for trial in cli.read_trials()]
    assert params[:2] == [{"x": 0.25, "y": -0.5}, {"x": 0, "y": 0.75}]
    assert params[5] == {"x": 1, "y": 1}


def test_point_queued_after_grid_is_exhausted_runs(cli):
    cli.write_study(**make_two_metric_study(space=FLOAT_SPACE, optimizer="grid"))
    assert "the search space is exhausted" in cli.run_study().stdout
    assert read_stop_code(cli) == "space_exhausted"
    cli.run_study("--set", "queue=[{x: 0.8}]")
    assert [trial["params"]["x"] for trial in cli.read_trials()[5:]] == [0.8]


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"queue": [{"x": 3}]}, "queue[0].x: 3 is not among the values: -1 to 1"),
        ({"queue": [{"z": 0}]}, "queue[0].z: unknown key"),
        (
            {"queue": [{"x": 1}], "constraints": "x < 0.5"},
            "queue[0]: invalid point: constraint 'x < 0.5' is violated",
        ),
        ({"constraints": "size < 5"}, "use `limits` to bound a metric"),
        ({"warm_start": "missing"}, "warm_start: no study found in"),
        ({"stop": {"patience": 0}}, "stop.patience: is 0"),
        ({"objective": [{"goal": "minimize"}] * 2}, "duplicate metric"),
    ],
)
def test_invalid_setting_is_rejected_before_study_is_created(cli, overrides, expected_message):
    cli.write_study(**make_two_metric_study(**overrides))
    assert expected_message in cli("check", "study.yaml", exit_code=2).stderr
    assert expected_message in cli.run_study(exit_code=2).stderr
    assert not (cli.directory / "out").exists()


def test_warm_start_queues_best_trials_and_survives_source_deletion(cli):
    cli.write_study(**make_two_metric_study(space=FLOAT_SPACE))
    cli.run_study(out="source")
    in_range = [trial for trial in cli.read_trials("source") if trial["params"]["x"] <= 0.7]
    top_trials = sorted(in_range, key=lambda trial: trial["value"])[:3]
    expected_params = [trial["params"] | {"y": 0} for trial in top_trials]

    narrower_space = XY_SPACE | {"x": {"type": "float", "low": -1, "high": 0.7}}
    cli.write_study(**make_two_metric_study(space=narrower_space, warm_start="source"))
    cli.run_study("--trials", 1)
    shutil.rmtree(cli.directory / "source")
    cli("resume", "out", "--trials", 5)
    assert [trial["params"] for trial in cli.read_trials()[:3]] == expected_params


def test_study_stops_at_target_and_resumes_for_stricter_target(cli):
    cli.write_study(**make_two_metric_study(stop={"target": 0.05}, budget={"trials": 500}))
    for target in (0.05, 0.0001):
        assert "the target is reached" in cli.run_study("--set", f"stop.target={target}").stdout
        assert read_stop_code(cli) == "target_reached"
        *earlier_values, last_value = [trial["value"] for trial in cli.read_trials()]
        assert last_value <= target < min(earlier_values)


def test_study_stops_after_trials_without_improvement(cli):
    cli.write_study(
        **make_two_metric_study(noise_deviation=0.1, stop={"patience": 12}, budget={"trials": 500})
    )
    assert "no improvement in 12 consecutive trials" in cli.run_study().stdout
    assert read_stop_code(cli) == "no_improvement"
    trials = cli.read_trials()
    assert len(trials) == cli.read_best()["number"] + 13
    cli("resume", "out", "--trials", 600)
    assert strip_timing(cli.read_trials()) == strip_timing(trials)


def test_best_trial_interval_matches_student_t(cli):
    cli.write_study(**make_two_metric_study(noise_deviation=0.1, confirm={"top": 3, "seeds": 5}))
    assert "(95 %)" in cli.run_study().stdout
    best = cli.read_best()
    values = [repeat["value"] for repeat in best["repeats"]]
    assert best["mean"] == pytest.approx(sum(values) / 5)
    assert best["interval"] == pytest.approx(
        stats.t.interval(0.95, 4, best["mean"], stats.sem(values))
    )
