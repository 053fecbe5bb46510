"""Studies with small feasible regions, constant objectives and penalties."""

import sys

import pytest
from study_factories import make_shell_study, make_worker_study, read_stop_code

UNIT_FLOAT = {"type": "float", "low": 0, "high": 1}
# Returns the squared distance of the parameters from 0.25, or argv[1] if `a` exceeds 0.4.
DISTANCE_WORKER = """
import json, sys
for line in sys.stdin:
    params = json.loads(line)["params"]
    loss = sum((value - 0.25) ** 2 for value in params.values())
    loss = float(sys.argv[1]) if sys.argv[1:] and params["a"] > 0.4 else loss
    print("lehr:", json.dumps({"done": True, "metrics": {"loss": loss}}), flush=True)
"""


def make_distance_study(*worker_arguments, **overrides):
    return make_worker_study(
        worker=[sys.executable, "-c", DISTANCE_WORKER, *worker_arguments],
        space=dict.fromkeys("abcd", UNIT_FLOAT),
        budget={"trials": 40},
        workers=1,
        **overrides,
    )


def test_anneal_finds_optimum_of_weights_that_sum_to_one(cli):
    cli.write_study(**make_distance_study(constraints=["a + b + c + d == 1"]))
    cli.run_study()
    trials = cli.read_trials()
    assert [sum(trial["params"].values()) for trial in trials] == pytest.approx([1] * 40, abs=1e-13)
    assert min(trial["value"] for trial in trials) < 2e-3


def test_penalty_size_does_not_change_the_search(cli):
    points = {}
    for penalty in ("1e6", "1e300"):
        cli.write_study(**make_distance_study(penalty))
        cli.run_study(out=penalty)
        points[penalty] = [trial["params"] for trial in cli.read_trials(penalty)]
    assert points["1e6"] == points["1e300"]


def test_grid_without_feasible_point_is_an_error(cli):
    space = dict.fromkeys("ab", UNIT_FLOAT)
    study = make_shell_study("echo $1", "{a}", "{b}", space=space, constraints=["a + b == 0.3"])
    cli.write_study(**study, optimizer="grid")
    assert "no grid point satisfies the constraints" in cli.run_study(exit_code=1).stderr
    assert read_stop_code(cli) == "space_exhausted"


@pytest.mark.parametrize(("script", "is_constant"), [("echo 30", True), ("echo $1", False)])
def test_constant_objective_is_reported(cli, script, is_constant):
    cli.write_study(**make_shell_study(script, "{x}", budget={"trials": 5}))
    assert ("is constant: it is 30 in all 5" in cli.run_study().stdout) == is_constant
