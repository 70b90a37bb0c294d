"""Types a line into each real shell, presses Tab and Enter, and sees which arguments arrive."""

import json
import os
import pty
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(os.environ.get("TENSOROPT_PROGRAM", Path(__file__).parents[2] / "build/tensoropt")).absolute()
SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(tensoropt completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload -U compinit; compinit -u -D; eval "$(tensoropt completion zsh)"'),
    "fish": (["--no-config", "-i"], "tensoropt completion fish | source"),
}
STAND_IN = f"""#!/bin/sh
case $1 in completion | __complete) exec {shlex.quote(str(PROGRAM))} "$@" ;; esac
printf '%s|' arrived "$@" end
"""


@pytest.fixture(scope="module", params=SHELLS)
def type_line(request, tmp_path_factory):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    home = tmp_path_factory.mktemp("home")
    for folder in ("bin", "work/small"):
        (home / folder).mkdir(parents=True)
    for name in ("my model.onnx", "resnet.onnx", "npu.toml", "smart.txt"):
        (home / "work" / name).touch()
    (home / "bin/tensoropt").write_text(STAND_IN)
    (home / "bin/tensoropt").chmod(0o755)
    options, set_up = SHELLS[request.param]
    terminal, device = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", request.param, *options],
        env={"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}", "TERM": "dumb"},
        cwd=home / "work",
        stdin=device,
        stdout=device,
        stderr=device,
    )

    def type_line(keys):
        os.write(terminal, f"{keys}\n".encode())
        shown = b""
        while b"|end|" not in shown:
            assert select.select([terminal], [], [], 60)[0], shown
            shown += os.read(terminal, 4096)
        return [word.rstrip("/") for word in shown.decode().split("arrived|")[1].split("|end|")[0].split("|")]

    try:
        type_line(f"{set_up}; tensoropt ready")
        yield type_line
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(device)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("che", "check"),
        ("-q sha", "-q shapes"),
        ("res", "resnet.onnx"),
        ("my", "'my model.onnx'"),
        ("check my\\ m", "check 'my model.onnx'"),
        ("check --fail", "check --fail-on-change"),
        ("shapes --fail", "shapes --fail"),
        ("check --format ju", "check --format junit"),
        ("report --format=ma", "report --format=markdown"),
        ("--input-shape x:1,3 --broadcast sa", "--input-shape x:1,3 --broadcast same-rank"),
        ("--target core", "--target coreml"),
        ("--target np", "--target npu.toml"),
        ("--config=np", "--config=npu.toml"),
        ("--skip casts,dead", "--skip casts,dead-code"),
        ("report --op Softpl", "report --op Softplus"),
        ("--out-dir sm", "--out-dir small"),
        ("--verify res", "--verify resnet.onnx"),
        ("--opset res", "--opset res"),
        ("passes --format j", "passes --format json"),
    ],
)
def test_tab_completes(type_line, typed, completed):
    assert type_line(f"tensoropt {typed}\t") == shlex.split(completed)


def output_of(*arguments):
    return subprocess.run([PROGRAM, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(("option", "listing"), [("--target", "targets"), ("--skip", "passes")])
def test_every_name_is_offered(option, listing):
    offered = [line.strip() for line in output_of("__complete", option, "").splitlines()[1:]]
    assert offered == [each["name"] for each in json.loads(output_of(listing, "--format=json"))[listing]]
