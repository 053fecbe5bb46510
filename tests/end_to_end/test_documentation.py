"""Runs the study files, commands and Python examples in the documentation, and checks its links."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import soundfile
from harness import REPOSITORY_ROOT
from scipy.io import loadmat
from study_factories import STUDY_SCHEMA, load_yaml

README = REPOSITORY_ROOT / "README.md"
PAGES = [README, *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]


def extract_code_blocks(page, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", page.read_text(), re.M | re.S)


def extract_lehr_commands(page):
    """Returns the arguments of each `lehr` command in the page's shell blocks."""
    shell_text = "".join(extract_code_blocks(page, "sh", "console"))
    lines = re.findall(r"^(?:\$ )?lehr (.*)", shell_text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


def list_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.fixture
def docs_workspace(cli, simulated_recordings):
    """Creates the files that the documentation's examples name, with simulated signals."""
    directory = cli.directory
    shutil.copytree(simulated_recordings.parent, directory, dirs_exist_ok=True)
    header, *rows = simulated_recordings.read_text().splitlines()
    table_lines = [f"{header},state,load"]
    for index, row in enumerate(rows):
        cells = dict(zip(header.split(","), row.split(","), strict=True))
        state, load = cells["label"].replace("healthy", "as_new"), (0, 2, 3)[index % 3]
        table_lines.append(f"{row},{state},{load}")
        samples = loadmat(directory / cells["file"])["simulated"].ravel()
        rpm = {"1700": 1000, "1750": 1200, "1800": 1400}[cells["rpm"]]
        csv_text = "time,x\n" + "".join(f"{i / 12000},{x}\n" for i, x in enumerate(samples[:40000]))
        class_directory = directory / "pump" / cells["label"]
        class_directory.mkdir(parents=True, exist_ok=True)
        (class_directory / f"run_{rpm}rpm.csv").write_text(csv_text)
    (directory / "recordings.csv").write_text("\n".join(table_lines))
    (directory / "noise.csv").write_text(csv_text)
    (directory / "new").mkdir()
    soundfile.write(directory / "new/1400rpm.wav", samples, 12000, "FLOAT")

    cli.env["PATH"] = f"{Path(sys.executable).parent}:{directory}:{cli.env['PATH']}"


def complete_study(fragment, default_study):
    """Adds to a YAML fragment the keys that a whole study file requires."""
    study = {"space": fragment} if "momentum" in fragment else fragment
    if "trainer" in study:
        study["trainer"].setdefault("data", {"recordings": "recordings.csv"})
    else:
        study = default_study | study
    if "worker" in study:
        del study["command"]
    return study


@pytest.mark.usefixtures("docs_workspace")
def test_yaml_examples_pass_schema_and_check_command(cli):
    study_file_blocks = extract_code_blocks(REPOSITORY_ROOT / "docs/study-file.md", "yaml")
    (space_example,) = (load_yaml(block) for block in study_file_blocks if "dropout" in block)
    default_study = space_example | {"objective": {"goal": "maximize"}, "command": ["echo", "1"]}
    cli.write_study(**default_study, budget={"trials": 1})
    cli.run_study(out="runs/last-week")  # The `warm_start` example names this study.
    cli.env["CUDA_VISIBLE_DEVICES"] = "0"
    for launcher in "srun", "ssh", "docker":
        (cli.directory / launcher).symlink_to("/bin/false")
    for page in PAGES:
        for block in extract_code_blocks(page, "yaml"):
            study = complete_study(load_yaml(block), default_study)
            jsonschema.validate(study, STUDY_SCHEMA)
            cli.write_study(**study)
            result = cli.run_unchecked("check", "study.yaml")
            assert result.returncode == 0, f"{page.name}:\n{block}\n{result.stderr}"


@pytest.mark.usefixtures("docs_workspace")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_lehr_commands(page)], ids=lambda page: page.stem
)
def test_command_examples_succeed(cli, page):
    """Uses the page's first named study, or else the README's, with a budget of two trials."""
    yaml_blocks = extract_code_blocks(page, "yaml") + extract_code_blocks(README, "yaml")
    study_text = next(block for block in yaml_blocks if block.startswith("name:"))
    (cli.directory / "study.yaml").write_text(study_text)
    for script in extract_code_blocks(page, "python"):
        (cli.directory / "train.py").write_text(script)
    run_options = ["--trials=2", "--set=confirm=false"]
    trainer_options = [*run_options, "--set=trainer.hop=400"]
    commands = extract_lehr_commands(page)
    if commands[0][0] not in ("init", "run", "check"):
        cli("run", "study.yaml", *trainer_options)
    for arguments in commands:
        if arguments[0] == "run":
            is_trainer_study = "trainer:" in study_text and arguments[1] == "study.yaml"
            arguments += trainer_options if is_trainer_study else run_options
        assert cli(*arguments).stdout


def test_python_examples_find_optimum(tmp_path):
    script = "".join(extract_code_blocks(REPOSITORY_ROOT / "docs/python.md", "python"))
    stdout = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert abs(load_yaml(stdout.partition("}")[0] + "}")["x"] - 2) < 0.1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_relative_links_and_anchors_resolve(page):
    for relative_path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / relative_path if relative_path else page
        assert target.exists()
        if anchor:
            assert anchor in list_heading_anchors(target)
