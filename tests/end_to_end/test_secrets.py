"""Values of `env` and program output in reports, the live page and errors."""

import json
import re
import sqlite3
from contextlib import closing
from urllib.request import ProxyHandler, build_opener

import pytest
from study_factories import make_shell_study

OLD_TOKEN, NEW_TOKEN = "old-Zk29xLw04", "new-Rt8VbQ71m"
SCRIPT = """
echo "using $SERVICE_TOKEN on $DEVICE" >&2
[ "$LEHR_TRIAL" != 1 ] || { echo "login failed: $SERVICE_TOKEN" >&2; exit 1; }
echo 1
"""


def run_with_token(cli, token, trial_count):
    env = {"SERVICE_TOKEN": token, "DEVICE": "cuda", "THREADS": 1}
    cli.write_study(**make_shell_study(SCRIPT, "{x}", env=env, budget={"trials": trial_count}))
    return cli.run_study("--same-program")


def read_report_json(cli, *options):
    html = (cli.directory / cli("report", "out", *options).stdout.strip()).read_text()
    return re.search(r'<script id="data"[^>]*>(.*?)</script>', html)[1]


def test_report_live_page_and_terminal_redact_current_and_earlier_values(cli):
    texts = [run_with_token(cli, OLD_TOKEN, 3).stderr, run_with_token(cli, NEW_TOKEN, 4).stderr]
    url = cli.start_command("serve", "out", "--port", 0).stdout.readline().strip()
    with build_opener(ProxyHandler({})).open(url + "data") as response:
        texts += [response.read().decode(), cli("show", "out", 1).stdout, read_report_json(cli)]
    assert [text for text in texts if OLD_TOKEN in text or NEW_TOKEN in text] == []

    data = json.loads(texts[-1])
    assert data["trials"]["own"]["value"] == [1, None, 1, 1]
    assert data["failures"][0]["message"] == (
        "the command exited with code 1: login failed: [redacted SERVICE_TOKEN]"
    )
    logs = {details["number"]: details["log"] for details in data["details"]}
    for number in (0, 3):
        assert "using [redacted SERVICE_TOKEN] on cuda" in logs[number]


def test_report_redacts_values_that_an_earlier_release_stored(cli):
    run_with_token(cli, NEW_TOKEN, 3)
    change = f'env.SERVICE_TOKEN: was "{OLD_TOKEN}", is now "{NEW_TOKEN}"'
    with closing(sqlite3.connect(cli.directory / "out/study.db")) as database, database:
        database.execute("INSERT INTO changes (trial, text) VALUES (2, ?)", [change])
        database.execute("UPDATE runs SET message = ? WHERE trial = 1", [f"bad {OLD_TOKEN}"])
    data = json.loads(read_report_json(cli))
    assert data["changes"] == [[2, "env.SERVICE_TOKEN has changed"]]
    assert data["trials"]["own"]["message"][1] == "bad [redacted SERVICE_TOKEN]"


@pytest.mark.parametrize(
    ("failure", "expected_message"),
    [
        ("echo confidential >&2; exit 3", "the command exited with code 3"),
        ("""echo 'lehr: {"error": "confidential"}'""", "program_error (message omitted)"),
        ("echo 'lehr: {confidential'", "invalid_output (message omitted)"),
    ],
)
def test_no_logs_omits_all_program_text(cli, failure, expected_message):
    result = 'lehr: {"done": true, "metrics": {"loss": 1, "note": "confidential"}}'
    script = f"""if [ "$LEHR_TRIAL" = 1 ]; then {failure}; else echo '{result}'; fi"""
    objective = {"metric": "loss", "goal": "minimize"}
    cli.write_study(**make_shell_study(script, "{x}", objective=objective))
    cli.run_study()
    report = read_report_json(cli, "--no-logs")
    assert "confidential" not in report
    assert json.loads(report)["failures"] == [{"count": 1, "first": 1, "message": expected_message}]


def test_failure_message_and_log_tail_omit_escape_sequences(cli):
    failure = r"printf '50%%\r\033[K\033[31mdisk full\033[0m\n' >&2; exit 1"
    cli.write_study(
        **make_shell_study(f'[ "$LEHR_TRIAL" != 1 ] || {{ {failure}; }}; echo 1', "{x}")
    )
    cli.run_study()
    assert cli.read_trials()[1]["message"] == "the command exited with code 1: disk full"
    assert cli("show", "out", 1).stdout.rstrip().endswith("log.txt:\n  disk full")


def test_abort_message_redacts_current_and_earlier_values(cli):
    script = 'echo "rejected $SERVICE_TOKEN" >&2; exit 1'
    for token in (OLD_TOKEN, NEW_TOKEN):
        study = make_shell_study(script, "{x}", env={"SERVICE_TOKEN": token}, budget={"trials": 30})
        cli.write_study(**study)
        stderr = cli.run_study(exit_code=1).stderr
        assert "rejected [redacted SERVICE_TOKEN]" in stderr
        assert OLD_TOKEN not in stderr
        assert NEW_TOKEN not in stderr


@pytest.mark.parametrize("section", ["T={}", "[T={}]", "{{T={}}}", "{{T: [{}]}}", "{{T: *{}}}"])
def test_error_in_env_section_omits_the_value(cli, section):
    (cli.directory / "study.yaml").write_text(
        "space: {x: {type: float, low: 0, high: 1}}\n"
        "objective: {goal: minimize}\n"
        "budget: {trials: 1}\n"
        'command: [echo, "{x}"]\n'
        f"env: {section.format(OLD_TOKEN)}\n"
    )
    stderr = cli("check", "study.yaml", exit_code=2).stderr
    assert "study.yaml:5" in stderr
    assert OLD_TOKEN not in stderr
