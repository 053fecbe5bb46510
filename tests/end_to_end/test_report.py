"""The HTML page of `lehr report` and `lehr serve` in headless Chromium, and the HTTP server."""

import http.client
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT_SECONDS
from playwright.sync_api import expect, sync_playwright
from study_factories import (
    FLOAT_SPACE,
    make_command_study,
    make_shell_study,
    make_worker_study,
    release_blocked_trials,
)

UNSAFE_HTML = '</script><img src="x" onerror="window.injected=1"><a href="x">&amp;</a>'
#: JavaScript that is true once the page has no plot left to draw.
IS_RENDERED = "() => document.querySelector('h1') && !pendingPlots.size"
LIST_PLOT_TITLES = """() => [...document.querySelectorAll('.card')]
    .filter(card => card.querySelector('.main-svg'))
    .map(card => card.firstChild.textContent)"""
NUMBER_COLUMN, SECOND_PARAMETER_COLUMN = 1, 6
NOBODY_UID = 65534


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium: on Debian, install the package chromium")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page_loader(browser):
    """A function that loads a URL. Teardown fails on console output or on external requests."""
    page = browser.new_page()
    page.set_default_timeout(1000 * TIMEOUT_SECONDS)
    console_messages, requested_urls, allowed_prefixes = [], [], ["data:", "blob:"]
    page.on("console", lambda message: console_messages.append(message.text))
    page.on("pageerror", lambda error: console_messages.append(error.stack))
    page.on("request", lambda request: requested_urls.append(request.url))

    def load_page(url, width=1280):
        allowed_prefixes.append(url)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(url)
        page.wait_for_function(IS_RENDERED)
        return page

    yield load_page
    page.close()
    assert console_messages == []
    assert [url for url in requested_urls if not url.startswith(tuple(allowed_prefixes))] == []


def write_report(cli, *options):
    """Returns the report's file URL."""
    return (cli.directory / cli("report", "out", *options).stdout.strip()).as_uri()


def start_server(cli):
    """Starts `lehr serve` on a free port, and returns its URL."""
    return cli.start_command("serve", "out", "--port", 0).stdout.readline().strip()


def get_plot_titles(page):
    return set(page.evaluate(LIST_PLOT_TITLES))


def get_column_cells(page, column_number):
    return page.locator(f"#trials td:nth-child({column_number})").all_text_contents()


def test_report_shows_summary_plots_and_interactive_trial_table(cli, page_loader):
    space = FLOAT_SPACE | {"n": {"type": "int", "low": 1, "high": 50}}
    cli.write_study(**make_worker_study("steps=4", space=space, budget={"trials": 24}))
    cli.run_study()
    trials, page = cli.read_trials(), page_loader(write_report(cli))
    expect(page.get_by_text("Best result:")).to_have_text(
        f"Best result: trial {cli.read_best()['number']}"
    )
    assert get_plot_titles(page) == {
        "Best value over trials",
        "Best value over time",
        "Annealing chain",
        "Learning curves",
        "Worker timeline",
        "Importance",
        "Contour",
        "Slices",
        "Parallel coordinates",
    }

    page.get_by_role("button", name="n", exact=True).click()
    sorted_values = sorted(trial["params"]["n"] for trial in trials)
    assert get_column_cells(page, SECOND_PARAMETER_COLUMN) == list(map(str, sorted_values))

    page.get_by_label("Filter").fill("complete, n > 20")
    expected_numbers = {
        str(trial["number"])
        for trial in trials
        if trial["state"] == "complete" and trial["params"]["n"] > 20
    }
    numbers = get_column_cells(page, NUMBER_COLUMN)
    assert set(numbers) == expected_numbers != set()

    page.locator("#trials td").first.click()
    expect(page.locator("dialog pre")).to_have_text(f"trial {numbers[0]}")
    expect(page.locator("dialog .point")).to_have_count(4)


def test_trainer_report_shows_evaluation_in_narrow_viewport(cli, page_loader, simulated_recordings):
    trainer = {"model": "linear", "data": {"recordings": str(simulated_recordings)}}
    cli.write_study(trainer=trainer, budget={"trials": 3}, confirm=False)
    cli.run_study()
    page = page_loader(write_report(cli), width=390)
    assert get_plot_titles(page) > {"Confusion matrix", "ROC", "Data split", "Model inputs"}
    accuracy = cli.read_best()["test"]["accuracy"]
    expect(page.locator(".figure b").first).to_have_text(f"{100 * accuracy:.1f} %")
    expect(page.get_by_text("Accuracy by condition")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_report_plots_pareto_front_for_two_objectives(cli, page_loader):
    objectives = [{"metric": "a", "goal": "minimize"}, {"metric": "b", "goal": "maximize"}]
    command = ["echo", 'lehr: {"done": true, "metrics": {"a": {x}, "b": {x}}}']
    cli.write_study(**make_command_study(command, objective=objectives, budget={"trials": 6}))
    cli.run_study()
    page = page_loader(write_report(cli))
    assert "Pareto front: a vs. b" in get_plot_titles(page)
    first_section = page.locator("section").first
    expect(first_section.locator("h2")).to_have_text("Pareto front")
    trials = sorted(cli.read_trials(), key=lambda trial: trial["value"])
    expected_links = [f"trial {trial['number']}" for trial in trials]
    assert first_section.locator("td button").all_text_contents() == expected_links
    expect(page.get_by_text("Best a:")).to_have_text(f"Best a: {expected_links[0]}")


def test_report_shows_null_as_a_value_and_inactive_as_empty(cli, page_loader):
    space = {
        "model": {"type": "choice", "values": ["tree", "linear"]},
        "depth": {"type": "choice", "values": [None, 4], "when": {"model": ["tree"]}},
    }
    script = 'case "$1 $2" in "tree 4") echo 2;; tree*) echo 1;; *) echo 3;; esac'
    command = ["sh", "-c", script, "sh", "{model}", "{depth}"]
    cli.write_study(**make_command_study(command, space=space, optimizer="grid"))
    cli.run_study()
    page = page_loader(write_report(cli))
    assert get_column_cells(page, SECOND_PARAMETER_COLUMN) == ["null", "4", ""]
    assert page.locator("main dd").all_text_contents() == ["tree", "null"]
    depth_slice = page.locator(".plot-grid .plot").last
    assert depth_slice.locator(".xtick").all_text_contents() == ["null", "4"]
    expect(depth_slice.locator(".point")).to_have_count(3)  # Two trials and the best marker.
    page.get_by_label("Filter").fill("depth = null")
    assert get_column_cells(page, SECOND_PARAMETER_COLUMN) == ["null"]


def test_report_keeps_64_bit_integers_exact(cli, page_loader):
    values = [-(2**63), 2**53, 2**53 + 1, 2**63 - 1]
    space = {
        "x": {"type": "choice", "values": [1]},
        "seconds": {"type": "choice", "values": values},
    }
    command = ["sh", "-c", "echo $LEHR_TRIAL", "{x}", "{seconds}"]
    cli.write_study(
        **make_command_study(command, space=space, optimizer="grid", budget={"trials": 4})
    )
    cli.run_study()
    page = page_loader(write_report(cli))
    page.get_by_role("button", name="params.seconds").click()
    assert get_column_cells(page, SECOND_PARAMETER_COLUMN) == list(map(str, values))
    page.get_by_label("Filter").fill(f"params.seconds = {2**53 + 1}")
    assert get_column_cells(page, SECOND_PARAMETER_COLUMN) == [str(2**53 + 1)]
    page.locator("#trials td").first.click()
    assert str(2**53 + 1) in page.locator("dialog dd").all_text_contents()
    page.keyboard.press("Escape")
    page.get_by_label("Filter").fill("seconds > 0")
    expect(page.locator("#pager")).to_contain_text("Ambiguous column: seconds")


@pytest.mark.parametrize(
    ("script", "trial_count", "exit_code", "expected_text"),
    [("echo 1", 1, 0, "Best result:"), ("exit 3", 3, 1, "No trial has completed")],
)
def test_report_renders_single_trial_or_only_failures(
    cli, page_loader, script, trial_count, exit_code, expected_text
):
    cli.write_study(**make_shell_study(script, budget={"trials": trial_count}))
    cli.run_study(exit_code=exit_code)
    page = page_loader(write_report(cli))
    expect(page.get_by_text(expected_text)).to_be_visible()
    assert len(get_column_cells(page, NUMBER_COLUMN)) == trial_count


def test_report_escapes_user_text_and_can_omit_logs(cli, page_loader):
    space = FLOAT_SPACE | {UNSAFE_HTML: {"type": "choice", "values": [UNSAFE_HTML, "<b>b</b>"]}}
    cli.write_study(**make_worker_study(space=space, budget={"trials": 10}, optimizer="random"))
    cli.run_study()
    (cli.directory / "out/trials/0/log.txt").write_text("secret " + UNSAFE_HTML)
    page = page_loader(write_report(cli))
    page.evaluate("openTrial(0)")
    expect(page.locator("dialog pre")).to_have_text("secret " + UNSAFE_HTML)
    assert UNSAFE_HTML in get_column_cells(page, SECOND_PARAMETER_COLUMN)
    assert "<b>b</b>" in page.locator("svg text").all_text_contents()
    assert page.locator("img, a").count() == 0
    assert not page.evaluate("window.injected")

    write_report(cli, "--no-logs")
    html = (cli.directory / "out/report.html").read_text()
    assert "secret <" not in html.replace("\\u003c", "<")


def test_report_of_large_study_states_subsampling_and_paginates(cli, page_loader):
    cli.write_study(**make_worker_study(budget={"trials": 4100}, optimizer="random"))
    cli.run_study()
    page = page_loader(write_report(cli))
    expect(page.get_by_text("Click a point to open its trial").first).to_contain_text(
        "of 4,100 trials"
    )
    expect(page.locator("#pager")).to_contain_text("1 to 25 of 4,100 trials")


def test_served_page_updates_until_study_finishes_and_keeps_filter(cli, page_loader):
    cli.write_study(**make_worker_study("block_at=0", budget={"trials": 12}))
    cli.start_study()
    cli.wait_for_row("SELECT 1 FROM trials")
    page = page_loader(start_server(cli))
    expect(page.get_by_text("No trial has completed")).to_be_visible()
    page.get_by_label("Filter").fill("number < 5")
    release_blocked_trials(cli)
    expect(page.locator("#status")).to_contain_text("finished")
    assert sorted(get_column_cells(page, NUMBER_COLUMN)) == list("01234")


@pytest.fixture
def server_port(cli):
    """The port on which `lehr serve` serves a finished study."""
    cli.write_study(**make_shell_study("echo 1"))
    cli.run_study()
    return urlsplit(start_server(cli)).port


def test_server_accepts_only_get_requests_for_localhost(cli, server_port):
    def request_status(path, method="GET", host=f"localhost:{server_port}"):
        connection = http.client.HTTPConnection("127.0.0.1", server_port)
        connection.request(method, path, headers={"Host": host})
        with connection.getresponse() as response:
            return response.status

    assert request_status("/") == 200
    assert request_status("/data") == 200
    assert request_status("/", host="[::1]:9") == 200
    assert request_status("/data", host="example.test") == 403
    assert request_status("/", host="localhost.example.test") == 403
    assert request_status("/study.db") == 404
    assert request_status("/../study.yaml") == 404
    assert request_status("/data", "POST") == 405
    loopback_listener = f"0100007F:{server_port:04X} 00000000:0000 0A"
    assert loopback_listener in Path("/proc/net/tcp").read_text()
    assert "cannot listen" in cli("serve", "out", "--port", server_port, exit_code=2).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_server_rejects_other_users(server_port, address):
    if ":" in address and not os.path.exists("/proc/net/tcp6"):
        pytest.skip("needs IPv6")
    request = r"GET /data HTTP/1.1\r\nHost: localhost\r\n\r\n"
    script = f"exec <>/dev/tcp/{address}/{server_port}; printf '{request}' >&0; cat"

    def fetch_response(uid):
        return subprocess.check_output(["/bin/bash", "-c", script], user=uid, cwd="/")

    assert b" 200 OK" in fetch_response(0)
    assert fetch_response(NOBODY_UID).endswith(b"this server belongs to another user\n")
