"""`space: dynamic` with a worker that speaks the protocol directly, and the commands on it."""

import sys

import pytest
from harness import wait_until, write_executable
from study_factories import read_outcomes, read_states, read_stop_code, strip_timing

# Between its requests, trial 5 hangs if the file `hang` exists, and kills itself if `crash` does.
WORKER_SCRIPT = """import json, os, sys, time
def send(**message):
    print("lehr:", json.dumps(message))
def suggest(**distributions):
    send(suggest=distributions)
    return json.loads(input())["params"]
for line in sys.stdin:
    request = json.loads(line)
    if os.path.exists("broken"):
        send(error="no data")
        continue
    depth = suggest(depth={"type": "int", "low": 1, "high": 3})["depth"]
    send(user_attrs={"note": "private text", "seed": request["seed"]})
    if request["trial"] == 5 and os.path.exists("hang"):
        os.rename("hang", "hanging")
        time.sleep(1000)
    if request["trial"] == 5 and os.path.exists("crash"):
        os.remove("crash")
        os._exit(3)
    widths = suggest(**{f"w.{i}": {"type": "float", "low": 0, "high": depth} for i in range(depth)})
    send(done=True, metrics={"test": {"loss": sum((w - 0.7) ** 2 for w in widths.values())}})
"""


@pytest.fixture
def study(cli):
    (cli.directory / "worker.py").write_text(WORKER_SCRIPT)
    return {
        "objective": {"metric": "test.loss", "goal": "minimize"},
        "budget": {"trials": 14},
        "space": "dynamic",
        "worker": [sys.executable, "-S", "worker.py"],
    }


def test_killed_retried_and_remote_studies_equal_the_reference(cli, study):
    study |= {"workers": 2, "reproducible": True, "per_trial": {"retries": 1}}
    cli.write_study(**study)
    cli.run_study(out="reference")
    expected = strip_timing(cli.read_trials("reference"))
    assert [len(trial["params"]) for trial in expected] == [
        trial["params"]["depth"] + 1 for trial in expected
    ]

    (cli.directory / "hang").touch()
    runner = cli.start_study()
    wait_until((cli.directory / "hanging").exists)
    cli.wait_for_row("SELECT 1 FROM results WHERE number = 5 AND depth IS NOT NULL")
    runner.kill()
    runner.wait()
    (cli.directory / "crash").touch()
    cli("resume", "out")
    assert not (cli.directory / "crash").exists()
    assert strip_timing(cli.read_trials()) == expected

    write_executable(cli.directory / "fake_ssh", '#!/bin/sh\nshift; cd /; exec sh -c "$*"\n')
    launcher = {"prefix": [str(cli.directory / "fake_ssh"), "{host}"], "hosts": ["a", "b"]}
    cli.write_study(**study, launcher=launcher)
    cli.run_study(out="remote")
    assert strip_timing(cli.read_trials("remote")) == expected


def test_commands_work_on_a_dynamic_study(cli, study):
    cli.write_study(**study, confirm={"top": 2, "seeds": 2})
    assert "dynamic space" in cli("check", "study.yaml").stdout
    cli.run_study()
    best = cli.read_best()
    assert [repeat["value"] for repeat in best["repeats"]] == [best["value"]] * 2
    assert best["user_attrs"] == {"note": "private text", "seed": best["seed"]}
    assert best["distributions"]["w.0"]["high"] == best["params"]["depth"]
    assert "private text" in cli("show", "out", best["number"]).stdout

    deep_numbers = [trial["number"] for trial in cli.read_trials() if "w.1" in trial["params"]]
    rows = cli.read_json("trials", "out", "--where", "w.1 >= 0", "--columns", "number")
    assert [row["number"] for row in rows] == deep_numbers

    stored, again = cli.read_json("rerun", "out", best["number"])
    assert again["value"] == stored["value"] == best["value"]

    cli("branch", "out", "--trials", 1)
    assert cli.read_trials("out-2")[0]["params"] == best["params"]

    (cli.directory / "fixed.yaml").write_text(cli("best", "out", "--format", "yaml").stdout)
    cli("run", "fixed.yaml", "--out", "fixed")
    assert cli.read_best("fixed")["value"] == best["value"]

    cli("report", "out")
    report = (cli.directory / "out/report.html").read_text()
    assert '"w.1"' in report
    assert "private text" not in report


def test_failures_before_the_first_request_cost_no_budget(cli, study):
    cli.write_study(**study)
    (cli.directory / "broken").touch()
    assert "no data" in cli.run_study(exit_code=1).stderr
    assert set(read_outcomes(cli)) == {("interrupted", "program_error")}
    (cli.directory / "broken").unlink()
    cli("resume", "out")
    assert read_states(cli) == ["complete"] * 14
    assert read_stop_code(cli) == "trial_budget"
