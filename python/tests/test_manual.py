"""Runs the sh, python and toml blocks of the manual: each page from top to bottom, in a folder of its own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("TENSOROPT_PROGRAM", Path(__file__).parents[2] / "build/tensoropt")).absolute()
OPENCV = os.environ.get("TENSOROPT_OPENCV4_PYTHON")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# These build, download or fuzz, and so run with ./dev test-install. Each gets words that cut it short.
SLOW = {
    r"^\./dev bench": "--small --only gradient",
    r"^\./dev backends (probe|learn)": "--profiles=. --ops=Relu",
    r"^\./dev backends count": "tract",
    r"^\./dev fuzz-operators": "--count 3",
    r"^\./dev fuzz-faults": "--count 1",
    r"^\./dev fuzz-parser": "-max_total_time=1",
    r"^\./dev fuzz": "--seconds 1",
    r"^\./dev run|cmake |^build-example/|^import torch": "",
}
# No test can run these where they stand. Each is a line of the file beside it.
RUN_ELSEWHERE = {
    "pip install .": ("python/tests/test_install.py", '"." if source == "folder"'),
    "./dev test": (".ci/run", "./dev test\n"),
}
NEEDS_OPENCV = r"import cv2|opencv\.py|--backend opencv|mine\.toml"


def blocks_of(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text(), re.MULTILINE | re.DOTALL)


def commands_in(block):
    lines = (re.sub(r"\s+# .*", "", line).strip() for line in block.replace("\\\n", "").splitlines())
    return [line for line in lines if line]


def shortening_of(code):
    return next((words for pattern, words in SLOW.items() if re.search(pattern, code)), None)


def is_quick(code):
    return code not in RUN_ELSEWHERE and shortening_of(code) is None and (OPENCV or not re.search(NEEDS_OPENCV, code))


def steps_of(page):
    for language, block in blocks_of(page):
        if language == "sh":
            yield from (("sh", command) for command in commands_in(block))
        elif language in ("python", "toml"):
            yield language, block


def write_model(path, dims):
    graph = f"g (float[{dims}] x) => (float[{dims}] y) {{ y = Relu(x) }}"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), path)


@pytest.fixture
def folder(tmp_path):
    """The files that the manual takes for granted."""
    for name in ("bin", "models", "testdata"):
        (tmp_path / name).mkdir()
    (tmp_path / "bin/tensoropt").symlink_to(PROGRAM)
    for model in ROOT.glob("testdata/*.onnx*"):
        shutil.copy(model, tmp_path / "testdata")
    shutil.copy(ROOT / "testdata/pooling.onnx", tmp_path)
    write_model(tmp_path / "model.onnx", "batch,seq")
    write_model(tmp_path / "models/a.onnx", "batch,2")
    write_model(tmp_path / "models/b.onnx", "batch,3")
    (tmp_path / "bin/my-runner").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/runners/run.py" onnxruntime "$@"\n'
    )
    (tmp_path / "bin/my-runner").chmod(0o755)
    (tmp_path / "my-npu.toml").write_text("max_rank = 4")
    return tmp_path


def run_step(language, code, folder):
    python = OPENCV if re.search(NEEDS_OPENCV, code) else sys.executable
    if code.startswith("import torch"):
        python = os.environ["TENSOROPT_TORCH_PYTHON"]
    command = [python, "-c", code] if language == "python" else ["bash", "-eo", "pipefail", "-c", code]
    if language == "toml":
        name = re.match(r"# (\S+\.toml)\n", code)
        assert name, f"a toml block starts with its file's name:\n{code}"
        (folder / name[1]).write_text(code)
        command = [PROGRAM, "report", "--config" if name[1] == "tensoropt.toml" else "--target", name[1]]
    path = os.pathsep.join([str(folder / "bin"), os.path.dirname(python), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT / "python"), "TENSOROPT_PROGRAM": str(PROGRAM)}
    done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"


def run_page(page, folder):
    for language, code in steps_of(page):
        if is_quick(code):
            run_step(language, code, folder)


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps_of(page))], ids=lambda page: page.name)
def test_a_page_runs(page, folder):
    run_page(page, folder)


def assert_options_exist(command):
    # Unknown options and commands are refused even beside --help.
    done = subprocess.run([PROGRAM, *shlex.split(command, comments=True)[1:], "--help"], capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.install
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(shortening_of(code) is not None for _, code in steps_of(page))],
    ids=lambda page: page.name,
)
def test_the_slow_commands_of_a_page_run(page, folder):
    for name in ("dev", ".env", "build", "examples", "testdata/models"):
        (folder / name).symlink_to(ROOT / name)
    for name, width in (("a", 2), ("b", 3)):
        np.savez(folder / f"models/{name}.inputs0.npz", x=np.ones((1, width), np.float32))
    for name in ("FOLDER", ".cache/published"):
        shutil.copytree(folder / "models", folder / name)
    for language, code in steps_of(page):
        if (words := shortening_of(code)) is not None:
            run_step(language, f"{code} {words}".strip(), folder)


def test_the_other_commands_are_run_elsewhere():
    for file, line in RUN_ELSEWHERE.values():
        assert line in (ROOT / file).read_text()


def test_commands_in_prose_and_in_pipelines_have_real_options():
    text = "\n".join(path.read_text() for path in [*PAGES, ROOT / "examples/gitlab-ci.yml"])
    commands = re.findall(r"`(tensoropt [^`]*--[^`]*)`", text) + re.findall(r"- (?:run: )?(tensoropt [^>\n]*)", text)
    assert len(commands) > 3
    for command in commands:
        assert_options_exist(re.sub(r"\b(MODEL|A|B)\b", "model.onnx", command))


def test_every_block_is_of_a_known_kind():
    kinds = {language for page in PAGES for language, _ in blocks_of(page)}
    assert kinds <= {"sh", "python", "toml", "", "text", "yaml", "json", "js", "cpp", "cmake"}


@pytest.mark.parametrize(
    "block",
    ["sh\ntensoropt model.onnx -o o.onnx --verfy", "sh\ntensorpt | cat", "python\n1/0", "toml\n# a.toml\nx = 1"],
)
def test_a_mistake_in_a_page_fails(block, folder):
    (folder / "page.md").write_text(f"```sh\ntrue\n```\n\n```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_page(folder / "page.md", folder)


@pytest.mark.skipif(not OPENCV, reason="set TENSOROPT_OPENCV4_PYTHON to a Python that has OpenCV 4.13")
@pytest.mark.parametrize(
    ("page", "before", "after", "size", "complaint"),
    [
        ("README.md", "testdata/efficientnet.onnx", "out.onnx", 224, "Node [Shape@ai.onnx]"),
        ("docs/walkthrough.md", "pooling.onnx", "pooling-cv.onnx", 8, ""),
    ],
)
def test_the_examples_are_right_on_opencv_only_after(page, before, after, size, complaint, folder):
    run_page(ROOT / page, folder)
    original = ReferenceEvaluator(str(folder / before))
    feeds = {original.input_names[0]: np.random.default_rng(0).standard_normal((1, 3, size, size), np.float32)}
    np.savez(folder / "in.npz", **feeds)
    (wanted,) = original.run(None, feeds)
    for model in (before, after):
        command = [OPENCV, ROOT / "runners/opencv.py", model, "in.npz", "out.npz"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        got = np.load(folder / "out.npz")["logits"] if done.returncode == 0 else np.empty(0)
        assert (got.shape == wanted.shape and np.allclose(got, wanted, 1e-3, 1e-5)) == (model == after)
        assert model == after or complaint in done.stderr
