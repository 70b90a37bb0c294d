"""Installs each package as a user would, from the last commit, and runs it once its checkout is gone."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
CHECKOUT = "my checkout"
API_JOB = """
import onnx, tensoropt
model = onnx.load("example.onnx")
result = tensoropt.optimize(model, target="no-scalars", lift_io=True, verify=True)
assert len(result.graph.node) < len(model.graph.node)
assert tensoropt.check(result, target="no-scalars") and not tensoropt.check(model, target="no-scalars")
assert tensoropt.verify(model, "out.onnx")["verdict"] == "equal"
assert tensoropt.report(target="webnn")["targets"][0]["name"] == "webnn"
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(autouse=True)
def outside_the_checkout_without_conda(tmp_path, monkeypatch):
    tools = tmp_path / "tools"
    tools.mkdir()
    for folder in os.get_exec_path():
        for tool in Path(folder).glob("*"):
            if tool.name not in ("conda", "mamba", "micromamba") and not (tools / tool.name).is_symlink():
                (tools / tool.name).symlink_to(tool.absolute())
    monkeypatch.setenv("PATH", str(tools))
    for name in ("TENSOROPT_PROGRAM", "TENSOROPT_CACHE", "PYTHONPATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    for model in ("example.onnx", "gate.onnxtxt"):
        shutil.copy(ROOT / "testdata" / model, tmp_path)
    run("git", "clone", "--quiet", ROOT, CHECKOUT)
    run(sys.executable, "-m", "venv", "venv")


def assert_main_job_works(program):
    run(program, "example.onnx", "-o", "out.onnx", "--verify")
    run(program, "check", "out.onnx", "--fail-on-change")
    # The command finds the packaged runners. It runs no model, so the probe then gives up.
    listing = 'ls "$TENSOROPT_RUNNERS" > runners.txt; : {model} {inputs} {outputs}'
    assert subprocess.run([program, "probe", "--run", listing, "-o", "unused.toml"]).returncode == 2
    assert {"opencv.py", "webnn.mjs", "package.json"} <= set(Path("runners.txt").read_text().split())


def assert_runs_on_the_oldest_glibc(program):
    """With the loader and libraries of the build's sysroot, and none of this system's."""
    (loader,) = ROOT.glob(".env/*/sysroot/lib64/ld-2.28.so")
    command = [loader, "--inhibit-cache", "--library-path", loader.parent]
    for library in re.findall(r"=> (.*) \(0x", run(*command, "--list", program)):
        assert "moved here" in library or "sysroot" in library
    run(*command, program, "example.onnx", "-o", "out.onnx", "--verify")


def assert_installation_works():
    assert_main_job_works("venv/bin/tensoropt")
    run("venv/bin/pip", "install", "--quiet", "onnx", "opencv-python-headless==5.0.*")
    run("venv/bin/python", "-c", API_JOB)
    Path("npu.toml").write_text("ops.HardSigmoid.absent = true")
    lowered = json.loads(
        run("venv/bin/tensoropt", "gate.onnxtxt", "-o", "out.onnx", "--target=npu.toml", "--verify", "--format=json")
    )
    assert "HardSigmoid" in lowered["before"]["operators"].keys() - lowered["after"]["operators"].keys()
    backend = ["--backend=opencv", "--python=venv/bin/python"]
    diagnosis = json.loads(run("venv/bin/tensoropt", "diagnose", "gate.onnxtxt", *backend, "--format=json"))
    assert diagnosis["right"] and [fault["op"] for fault in diagnosis["faults"]] == ["Mul"]


@pytest.mark.parametrize("source", ["folder", "git_url"])
def test_from_source(source, tmp_path):
    requirement = "." if source == "folder" else f"git+{(tmp_path / CHECKOUT).as_uri()}"
    run(tmp_path / "venv/bin/pip", "install", "--no-cache-dir", requirement, cwd=CHECKOUT)
    shutil.rmtree(CHECKOUT)
    assert_installation_works()


def test_wheel_and_tarball():
    run(f"{CHECKOUT}/dev", "package")
    shutil.move(f"{CHECKOUT}/dist", "dist")
    shutil.rmtree(CHECKOUT)
    (wheel,) = Path("dist").glob("tensoropt-*-py3-none-manylinux_2_28_*.whl")
    run("venv/bin/pip", "install", "--quiet", wheel, "auditwheel")
    audit = " ".join(run("venv/bin/auditwheel", "show", wheel).split())
    glibc = re.search(r'is consistent with the following platform tag: "manylinux_2_(\d+)_', audit)
    assert glibc and int(glibc[1]) <= 28, audit
    assert_installation_works()

    (tarball,) = Path("dist").glob("*.tar.gz")
    Path("moved here").mkdir()
    run("tar", "-xzf", tarball, "-C", "moved here", "--strip-components=1")
    assert_main_job_works("moved here/bin/tensoropt")
    assert_runs_on_the_oldest_glibc("moved here/bin/tensoropt")
    for package in ("onnxruntime-cpp", "libonnx", "libprotobuf", "libabseil", "libstdcxx", "spdlog", "cli11"):
        assert any(Path("moved here/licenses", package).iterdir())
