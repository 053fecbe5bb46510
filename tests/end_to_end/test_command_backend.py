"""Studies that run a `command` per trial: parameter passing, result parsing and startup aborts."""

import json
import os
import sys
from pathlib import Path

import pytest
import yaml
from harness import write_executable
from study_factories import (
    EXAMPLES_DIRECTORY,
    FLOAT_SPACE,
    METACHARACTER_TEXT,
    make_command_study,
    make_shell_study,
    read_first_log_line,
    read_outcomes,
    read_states,
    read_stop_code,
)

ABORT_MESSAGE = "the first 5 trials failed with the same error"


def make_constant_parameter(value):
    return {"type": "choice", "values": [value]}


def make_echo_study(expression, *arguments, **overrides):
    """Returns a study whose trials log the Python `expression` as JSON on their first line."""
    script = f"import json, os, sys; print(json.dumps({expression})); print(1)"
    return make_command_study([sys.executable, "-c", script, *arguments], **overrides)


def test_command_receives_exact_values_and_trial_directory(cli):
    text = "a 'b' $(c) {seed}"
    space = FLOAT_SPACE | {
        "word": {"type": "choice", "values": [text, "off"]},
        "extra": {"type": "int", "low": 1, "high": 1, "when": {"word": "off"}},
    }
    arguments = ["{x}", "{word}", "--extra", "{extra}", "{seed}", "{trial_dir}"]
    script = "import json, os, sys; print(json.dumps([os.getcwd(), *sys.argv[1:]])); print(1.5)"
    cli.write_study(**make_command_study([sys.executable, "-c", script, *arguments], space=space))
    cli.run_study("--trials", 1)
    (trial,) = cli.read_trials()
    working_directory, x, *other_arguments = read_first_log_line(cli)
    assert (Path(working_directory), float(x)) == (cli.directory, trial["params"]["x"])
    assert other_arguments == [text, str(trial["seed"]), str(cli.directory / "out/trials/0")]
    assert trial["value"] == 1.5


def test_placeholders_expand_lists_and_flags_and_omit_inactive_parameters(cli):
    space = {
        "on": make_constant_parameter(True),
        "off": make_constant_parameter(False),
        "sizes": {"type": "list", "length": 2, "item": make_constant_parameter("a b")},
        "unused": {"type": "int", "low": 1, "high": 1, "when": {"mode": "b"}},
        "mode": {"type": "choice", "values": ["a", "b"]},
    }
    line = "{on?--yes} -v {off?--no} {unused?--no} --on={on} -s {sizes...} {sizes} -n {unused...}"
    cli.write_study(**make_echo_study("sys.argv[1:]", *line.split(), space=space))
    cli.run_study("--trials", 1)
    assert read_first_log_line(cli) == ["--yes", "-v", "--on=true", "-s", "a b", "a b", "a b,a b"]


def test_environment_variables_hold_exact_values(cli):
    space = FLOAT_SPACE | {
        "word": make_constant_parameter(METACHARACTER_TEXT),
        "unused": make_constant_parameter(1) | {"when": {"mode": "b"}},
        "mode": {"type": "choice", "values": ["a", "b"]},
    }
    env = {"X": "{x}", "WORD": "{word}", "UNUSED": "{unused}", "FIXED": "007"}
    cli.write_study(
        **make_echo_study("dict(os.environ)", space=space, env=env, queue=[{"x": 0.1 + 0.2}])
    )
    cli.run_study("--trials", 1)
    (trial,), trial_env = cli.read_trials(), read_first_log_line(cli)
    expected_values = ["0.30000000000000004", METACHARACTER_TEXT, None, "007"]
    assert [trial_env.get(name) for name in env] == expected_values
    assert json.loads(trial_env["LEHR_PARAMS"]) == trial["params"]
    assert (trial_env["LEHR_SEED"], trial_env["LEHR_TRIAL"]) == (str(trial["seed"]), "0")
    assert trial_env["LEHR_TRIAL_DIR"] == str(cli.directory / "out/trials/0")


YAML_TEMPLATE = """\
defaults: &d {zip: "007", flag: no, octal: 010, nothing: ~, text: 'a: b'}
copy: *d
solver: {rate: 0.1, name: sgd}
2: [{a: 1.50}, [], "", -.inf]
note: |
  two
  lines
"""


@pytest.mark.parametrize("config", [None, "yaml", "base.yaml", "base.json"])
def test_config_file_holds_parameters_and_preserves_template(cli, config):
    templates = {
        "base.yaml": yaml.safe_load(YAML_TEMPLATE),
        "base.json": {"solver": {"rate": 1, "name": 2}},
    }
    (cli.directory / "base.yaml").write_text(YAML_TEMPLATE)
    (cli.directory / "base.json").write_text(json.dumps(templates["base.json"]))
    solver_names = ["no", METACHARACTER_TEXT]
    space = {
        "solver.rate": make_constant_parameter(1e-5),
        "solver.name": {"type": "choice", "values": solver_names},
    }
    study = make_echo_study("open(sys.argv[1]).read()", "{config}", space=space, optimizer="grid")
    cli.write_study(**study, config=config)
    cli.run_study()
    parse_config = yaml.safe_load if "yaml" in str(config) else json.loads
    for trial_number, name in enumerate(solver_names):
        expected = templates.get(config, {}) | {"solver": {"rate": 1e-5, "name": name}}
        assert parse_config(read_first_log_line(cli, trial_number)) == expected


@pytest.mark.parametrize(
    ("script", "expected_value"),
    [
        ("echo 7; printf ' 1e-3\\r\\n\\n'; echo 9 >&2", 1e-3),
        ("printf 2", 2),
        ('echo \'lehr: {"done": true, "metrics": {"loss": 4}}\'; echo bye', 4),
        ('echo \'lehr: {"step": 1, "metrics": {"loss": 5}}\'', 5),
        ("sleep 1000 & echo 6", 6),
        ("cat; head -c 20000000 /dev/zero; echo; echo 8", 8),
    ],
)
def test_result_is_parsed_from_stdout(cli, script, expected_value):
    cli.write_study(**make_shell_study(script))
    cli.run_study("--trials", 1)
    assert cli.read_best()["value"] == expected_value
    assert all(log.stat().st_size < 9e6 for log in cli.directory.rglob("log.txt"))


@pytest.mark.parametrize(
    ("script", "result", "expected_metrics"),
    [
        ("echo acc=0.5; echo 'so acc=0.75.'; echo 3", {"pattern": r"acc=(\S+)"}, {"score": 0.75}),
        (r"printf 'acc=1\racc=2' >&2", {"pattern": r"acc=(\d)"}, {"score": 2}),
        (
            "echo a 1; echo b 2",
            {"pattern": {"score": "a (.*)", "b": "b (.)"}},
            {"score": 1, "b": 2},
        ),
        ("echo epoch 5; echo epoch 4", {"steps": r"epoch (\d)"}, {"score": 4}),
        ("echo 1e-3 > $LEHR_TRIAL_DIR/r", {"file": "{trial_dir}/r"}, {"score": 1e-3}),
        (
            """echo '{"score": 1, "val": {"f1": 2, "x": NaN}, "log": [1]}' > r""",
            {"file": "r"},
            {"score": 1, "val.f1": 2, "val.x": None},
        ),
    ],
)
def test_result_is_parsed_by_pattern_or_from_file(cli, script, result, expected_metrics):
    objective = {"metric": "score", "goal": "minimize"}
    cli.write_study(**make_shell_study(script, result=result, objective=objective))
    cli.run_study("--trials", 1)
    assert cli.read_best()["metrics"] == expected_metrics


def test_non_numeric_objective_in_result_file_fails_trial(cli):
    """The file's other metric, `epochs`, must not be taken for the objective."""
    script = """echo "{\\"value\\": \\"$1\\", \\"epochs\\": 3}" > r"""
    space = {"text": {"type": "choice", "values": ["0.25", "n/a"]}}
    cli.write_study(**make_shell_study(script, "{text}", space=space, result={"file": "r"}))
    cli.run_study()
    assert read_outcomes(cli) == [("complete", None), ("failed", "invalid_output")]
    assert [trial["value"] for trial in cli.read_trials()] == [0.25, None]


def test_stale_result_file_fails_trial(cli):
    cli.write_study(**make_shell_study("[ $LEHR_TRIAL = 1 ] || echo 1 > r", result={"file": "r"}))
    cli.run_study()
    assert read_outcomes(cli) == [
        ("complete", None),
        ("failed", "invalid_output"),
        ("complete", None),
    ]
    assert "did not write" in cli.read_trials()[1]["message"]


@pytest.mark.parametrize(
    ("print_step", "result"),
    [
        ('echo "lehr: {\\"step\\": $i, \\"metrics\\": {\\"v\\": $1}}"', None),
        ("echo loss $1 >&2", {"steps": "loss (.+)"}),
    ],
    ids=["protocol_line", "pattern"],
)
def test_command_is_pruned_from_printed_steps(cli, print_step, result):
    script = f"for i in 1 2 3 4 5 6; do {print_step}; done; [ $1 -lt 2 ] || sleep 1000"
    cli.write_study(**make_shell_study(script, "{trial}", optimizer="random", result=result))
    cli.run_study("--trials", 7)
    assert read_states(cli) == ["complete"] * 2 + ["pruned"] * 5


@pytest.mark.parametrize(
    ("worker_count", "per_trial", "expected_devices"),
    [
        (3, {}, ["5", "7", "5"]),
        (1, {}, ["5,7"]),
        (1, {"gpus": 1}, ["5"]),
        (2, {"gpus": 0}, ["", ""]),
    ],
)
def test_gpus_are_assigned_by_worker_index(cli, worker_count, per_trial, expected_devices):
    # Each trial waits for the last one to start, so trial N runs on worker N.
    script = f"""echo "\\"${{CUDA_VISIBLE_DEVICES-unset}}\\""; touch $LEHR_TRIAL.started
until [ -e {worker_count - 1}.started ]; do sleep 0.01; done; echo 1"""
    (cli.directory / "trial.sh").write_text(script)
    cli.env["CUDA_VISIBLE_DEVICES"] = "5,7"
    cli.write_study(
        **make_command_study(["sh", "trial.sh"], workers=worker_count, per_trial=per_trial)
    )
    cli.run_study("--trials", worker_count)
    devices = [read_first_log_line(cli, number) for number in range(worker_count)]
    assert devices == expected_devices


@pytest.mark.parametrize(("inherited", "configured"), [(None, None), ("5", None), ("5", 3)])
def test_thread_count_is_configured_inherited_or_cores_per_worker(cli, inherited, configured):
    if inherited:
        cli.env["OMP_NUM_THREADS"] = inherited
    cli.write_study(
        **make_echo_study(
            "os.environ['OMP_NUM_THREADS']", workers=2, per_trial={"threads": configured}
        )
    )
    cli.run_study()
    cores_per_worker = max(1, len(os.sched_getaffinity(0)) // 2)
    assert read_first_log_line(cli) == str(configured or inherited or cores_per_worker)


@pytest.mark.parametrize(
    ("script", "expected_code", "expected_message"),
    [
        ("echo 1; echo broken >&2; exit 3", "nonzero_exit", "exited with code 3"),
        ("true", "missing_metric", "no result"),
        ("echo 1; echo done", "invalid_output", "not a number: 'done'"),
        ("echo nan", "non_finite", "NaN"),
        ("kill -SEGV $$", "signaled", "signal 11"),
    ],
)
def test_study_with_only_failed_trials_reports_error(cli, script, expected_code, expected_message):
    cli.write_study(**make_shell_study(script))
    assert expected_message in cli.run_study(exit_code=1).stderr.splitlines()[-1]
    assert read_outcomes(cli) == [("failed", expected_code)] * 3
    assert cli.run_query("SELECT DISTINCT outcome_code FROM runs") == [
        {"outcome_code": expected_code}
    ]
    cli("best", "out", exit_code=1)


def test_unstartable_program_consumes_no_trial(cli):
    cli.write_study(**make_command_study(["./train"]))
    assert "does not exist" in cli.run_study(exit_code=2).stderr
    assert not (cli.directory / "out").exists()
    write_executable(cli.directory / "train", "#!/no/such/interpreter\n")
    assert "cannot start ./train" in cli.run_study(exit_code=1).stderr
    assert cli.read_status()["trials"] == 0


def test_startup_failures_abort_study_and_resume_succeeds(cli):
    script_path = cli.directory / "train.py"
    script_path.write_text("print('loading'); import no_such_module")
    cli.write_study(**make_command_study([sys.executable, "train.py"], budget={"trials": 50}))
    stderr = cli.run_study(exit_code=1).stderr
    assert ABORT_MESSAGE in stderr
    assert "\n  loading\n" in stderr
    assert read_outcomes(cli) == [("interrupted", "nonzero_exit")] * 5
    assert read_stop_code(cli) is None

    script_path.write_text("print(1)")
    cli("resume", "out", "--trials", 8)
    assert read_outcomes(cli) == [("complete", None)] * 8
    assert [trial["exclusion_code"] for trial in cli.read_trials()] == [None] * 8


def test_crash_message_containing_nan_aborts_study(cli):
    script = "echo 'ValueError: Input X contains NaN' >&2; exit 1"
    cli.write_study(**make_shell_study(script, budget={"trials": 20}))
    stderr = cli.run_study(exit_code=1).stderr
    assert ABORT_MESSAGE in stderr
    assert read_outcomes(cli) == [("interrupted", "nonzero_exit")] * 5
    assert "Input X contains NaN" in cli.read_trials()[0]["message"]


def test_non_finite_results_do_not_abort_study(cli):
    cli.write_study(**make_shell_study("[ $1 -gt 8 ] && echo 1 || echo nan", "{trial}"))
    cli.run_study("--trials", 12)
    assert read_outcomes(cli) == [("failed", "non_finite")] * 9 + [("complete", None)] * 3


def test_parameter_dependent_failures_do_not_abort_study(cli):
    space = {"x": {"type": "int", "low": 0, "high": 11}}
    cli.write_study(
        **make_shell_study("[ $1 = 0 ] && echo 1", "{x}", space=space, optimizer="grid")
    )
    cli.run_study("--trials", 12)
    assert read_outcomes(cli) == [("complete", None)] + [("failed", "nonzero_exit")] * 11


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        (
            {"result": {"pattern": "acc"}},
            "result.pattern: has 0 capture groups, expected exactly one",
        ),
        ({"result": {"steps": "(a"}}, "result.steps: invalid regular expression"),
        ({"result": {"file": "r.json"}, "workers": 2}, "shared by concurrent trials"),
        ({"env": {"A B": "1"}}, "invalid environment variable name"),
        ({"env": {"A": "{y}"}}, "env.A: the placeholder is not a parameter"),
        ({"config": "yaml"}, "is never passed to the command"),
        ({"config": "study.yaml", "command": ["cat", "{config}"]}, "space.x: is neither a key of"),
        ({"command": ["echo", "--x={x...}"]}, "must be a separate command argument"),
        ({"per_trial": {"memory": 4096}}, "such as 512M"),
        ({"per_trial": {"gpus": 99}}, "per_trial.gpus: is 99, expected at most"),
        ({"watch": ["missing.py"]}, "missing.py is not a file"),
        ({"launcher": {"kind": "slurm", "time": "30"}}, "launcher.time"),
        ({"launcher": {"prefix": ["env", "{host}"]}}, "must be used together"),
    ],
)
def test_invalid_program_setting_is_rejected(cli, overrides, expected_message):
    cli.write_study(**make_shell_study("echo 1", **overrides))
    assert expected_message in cli.run_study(exit_code=2).stderr


def test_compress_example_improves_on_first_trial(cli):
    cli("run", EXAMPLES_DIRECTORY / "programs/compress.yaml", "--out", "out")
    byte_counts = [trial["metrics"]["bytes"] for trial in cli.read_trials()]
    assert cli.read_best()["value"] == min(byte_counts) < byte_counts[0]
