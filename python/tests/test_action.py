"""Runs the GitHub action's script as a runner would, with the program already in its cache."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def step(tmp_path):
    program = tmp_path / "temp/tensoropt/tensoropt/bundle/bin/tensoropt"
    program.parent.mkdir(parents=True)
    program.symlink_to(Path(os.environ["TENSOROPT_PROGRAM"]).absolute())
    (tmp_path / "my models/deep").mkdir(parents=True)
    shutil.copy(ROOT / "testdata/example.onnx", tmp_path / "my models/deep/a b.onnx")
    runner = {
        "RUNNER_TEMP": str(tmp_path / "temp"),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_PATH": str(tmp_path / "path"),
    }

    def run(name, models="**/*.onnx", target="", config="", options=""):
        environment = {**os.environ, **runner, "MODELS": models, "TARGET": target, "CONFIG": config, "OPTIONS": options}
        command = [ROOT / "scripts/action.sh", name]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_cached_program_goes_on_the_path(step, tmp_path):
    assert step("key").returncode == 0
    assert (tmp_path / "output").read_text().startswith("key=tensoropt-")
    assert step("install").returncode == 0
    assert shutil.which("tensoropt", path=(tmp_path / "path").read_text().strip())


def test_legal_models_pass(step):
    assert (
        step("check", models="my models/*/*.onnx \r\n\n", options="--assume 'seq >= 1'\n--dim batch=1").returncode == 0
    )


@pytest.mark.parametrize("inputs", [{"target": "no-scalars"}, {"options": "--fail-on-change"}])
def test_problems_are_annotated(step, inputs):
    done = step("check", **inputs)
    assert done.returncode == 1
    assert "::error file=my models/deep/a b.onnx" in done.stdout


def test_a_configuration_file_sets_the_target_unless_the_input_does(step, tmp_path):
    (tmp_path / "my models/a.toml").write_text('target = "no-scalars"')
    assert step("check", config="my models/a.toml").returncode == 1
    assert step("check", config="my models/a.toml", target="onnx").returncode == 0


def test_a_glob_that_matches_nothing_fails(step):
    done = step("check", models="absent/*.onnx")
    assert done.returncode == 2
    assert "absent/*.onnx" in done.stdout + done.stderr
