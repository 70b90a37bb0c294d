"""diagnose on real models, against ONNX Runtime with planted faults."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensoropt
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).parents[2]
PROGRAM = os.environ.get("TENSOROPT_PROGRAM", ROOT / "build/tensoropt")
MODELS = ROOT / "testdata/models"
PPO, TAGGER = MODELS / "ppo_loss_ts17_dyn.onnx", MODELS / "lstm_tagger_ts14_dyn.onnx"
ADAMW, GREEDY = MODELS / "adamw_step_dy18_static_noopt.onnx", MODELS / "greedy_script_ts14_dyn.onnx"
GATE = ROOT / "testdata/gate.onnxtxt"

ABSENT = {"op": "Tanh", "effect": "error"}
AT_ONE_RANK = {"op": "Sub", "effect": "crash", "rank": 1}
ONE_VALUE = {"op": "ReduceMean", "effect": "wrong", "attribute": ["keepdims", 0]}
CASES = {
    "an absent operator": (PPO, [ABSENT]),
    "a crash at one rank": (PPO, [AT_ONE_RANK]),
    "one attribute value": (PPO, [ONE_VALUE]),
    "a constant operand": (ADAMW, [{"op": "Add", "effect": "wrong", "constant": 1}]),
    "two nodes": (TAGGER, [{"op": "Add", "effect": "wrong", "producer": "MatMul"}]),
    "a hang": (TAGGER, [{"op": "LogSoftmax", "effect": "hang"}]),
    "three at once": (PPO, [ABSENT, AT_ONE_RANK, ONE_VALUE]),
}


def planted(faults):
    return {
        "run": shlex.join([sys.executable, str(ROOT / "tests/faults/planted.py"), json.dumps(faults)]),
        "serve": True,
    }


def diagnose(model, faults, output=None, **options):
    inputs = model.with_suffix(".inputs0.npz")
    return tensoropt.diagnose(model, output, inputs=inputs if inputs.exists() else None, **planted(faults), **options)


@pytest.mark.parametrize("name", CASES)
def test_each_fault_is_named_and_cured_and_the_profile_cures_it_again(name, tmp_path):
    model, faults = CASES[name]
    profile, again = tmp_path / "mine.toml", tmp_path / "again.onnx"
    found = diagnose(model, faults, tmp_path / "fixed.onnx", profile=profile, timeout=5 if name == "a hang" else 60)
    assert found["right"] and found["runs"] <= 120 * len(faults)
    assert {(each["op"], each["effect"]) for each in found["faults"]} == {
        (each["op"], each["effect"]) for each in faults
    }
    assert all(each["cure"] and each["node"] for each in found["faults"])
    tensoropt.optimize(model, again, target=profile)
    assert again.read_bytes() == (tmp_path / "fixed.onnx").read_bytes()
    tensoropt.verify(
        model, again, inputs=model.with_suffix(".inputs1.npz" if model != ADAMW else ".inputs0.npz"), **planted(faults)
    )


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("an absent operator", "absent = true"),
        ("a crash at one rank", "operands.A.rank = 1"),
        ("one attribute value", "attributes.keepdims = 0"),
        ("a constant operand", "operands.B.constant = true"),
        ("two nodes", 'producer = "MatMul"'),
    ],
)
def test_the_clause_is_the_planted_condition(name, condition):
    assert condition in diagnose(*CASES[name])["faults"][0]["learned"]


@pytest.mark.parametrize("model", [PPO, GREEDY, GATE], ids=lambda model: model.stem)
def test_a_sound_backend_has_no_fault(model):
    found = diagnose(model, [])
    assert found["right"] and found["faults"] == [] and found["runs"] <= 3


def test_verifying_on_the_backend_sees_the_fault(tmp_path):
    with pytest.raises(tensoropt.VerificationError, match="differs"):
        tensoropt.optimize(GATE, tmp_path / "out.onnx", **planted([{"op": "Relu", "effect": "wrong"}]))


def test_a_repro_shows_the_fault_alone(tmp_path):
    (fault,) = diagnose(PPO, [ONE_VALUE], repro_dir=tmp_path / "bugs")["faults"]
    folder = Path(fault["repro"])
    model = onnx.load(folder / "model.onnx")
    assert [node.op_type for node in model.graph.node] == ["ReduceMean"]
    (wanted,) = ReferenceEvaluator(model).run(None, dict(np.load(folder / "inputs.npz")))
    (expected,), (actual,) = (np.load(folder / f"{name}.npz").values() for name in ("expected", "actual"))
    assert np.allclose(expected, wanted, atol=1e-6) and np.allclose(actual, -0.5 * wanted, atol=1e-6)
    assert "wrong values" in (folder / "README.md").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "# Mine.\nmax_rank = 6\n\n[ops.Tanh]\nmax_rank = 5  # why not\n",
        "\ufeffMAX_RANK = 6\r\nops.Tanh = { max_rank = 5 }\r\nops.Sub = { refuse = [{ inputs = 3 }] }",
    ],
)
def test_a_second_diagnosis_adds_to_the_profile(text, tmp_path):
    profile = tmp_path / "mine.toml"
    profile.write_bytes(text.encode())
    for fault in (ABSENT, AT_ONE_RANK):
        before = profile.read_bytes()
        assert len(diagnose(PPO, [fault], profile=profile)["faults"]) == 1
        assert profile.read_bytes().startswith(before)
    assert diagnose(PPO, [ABSENT, AT_ONE_RANK], target=profile)["faults"] == []
    with pytest.raises(tensoropt.InputError, match="extends 'onnx', not 'tosa'"):
        diagnose(PPO, [], profile=profile, target="tosa")


def test_a_fault_with_no_cure_hides_no_other(tmp_path):
    faults = [{"op": "Exp", "effect": "error"}, {"op": "Pow", "effect": "error"}, ONE_VALUE]
    found = diagnose(PPO, faults, tmp_path / "out.onnx", skip=["lower-operators"])
    assert not found["right"] and not (tmp_path / "out.onnx").exists()
    assert {each["op"] for each in found["faults"] if each["remedy"]} >= {"Exp", "ReduceMean"}


def test_a_search_that_is_cut_short_reports_what_it_has():
    model, faults = CASES["three at once"]
    found = diagnose(model, faults, max_runs=25)
    assert found["cut_short"] and not found["right"] and found["runs"] == 25 and 0 < len(found["faults"]) < 3


@pytest.mark.parametrize("command", ["false {model} {inputs} {outputs}", "echo junk > {outputs} # {model} {inputs}"])
def test_a_broken_runner_is_no_fault_of_the_model(command):
    with pytest.raises(tensoropt.InputError, match="plain Add"):
        tensoropt.diagnose(GATE, run=command)


def test_a_backend_that_is_not_installed_gets_its_install_line():
    with pytest.raises(tensoropt.InputError, match="pip install tract"):
        tensoropt.diagnose(GATE, backend="tract")


@pytest.mark.parametrize("command", [["diagnose", GATE], ["verify", GATE, GATE]])
def test_ctrl_c_leaves_no_process_and_no_file(command, tmp_path):
    (tmp_path / "scratch").mkdir()
    runner = f"mkdir $(dirname {{outputs}})/own; sleep 600 & echo $! > {tmp_path}/pid; wait # {{model}} {{inputs}}"
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen([PROGRAM, *command, "-q", "--run", runner], env=environment) as process:
        while not (tmp_path / "pid").exists() or not (tmp_path / "pid").read_text():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    status = Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/stat")
    for _ in range(200):
        if (not status.exists() or ") Z " in status.read_text()) and not any((tmp_path / "scratch").iterdir()):
            return
        time.sleep(0.05)
    pytest.fail("the runner, or a file, is left")


def test_a_runner_in_the_configuration_file_is_for_probe_and_diagnose(tmp_path):
    (tmp_path / "tensoropt.toml").write_text('run = "false {model} {inputs} {outputs}"')
    assert tensoropt.optimize(GATE, tmp_path / "out.onnx", verify=True, config=tmp_path / "tensoropt.toml").exists()


@pytest.mark.skipif(not os.environ.get("TENSOROPT_OPENCV5_PYTHON"), reason="set TENSOROPT_OPENCV5_PYTHON")
def test_the_gate_of_mobilenet_is_cured_on_opencv_5():
    found = tensoropt.diagnose(GATE, backend="opencv", python=os.environ["TENSOROPT_OPENCV5_PYTHON"])
    assert found["right"] and [(each["op"], each["node"]) for each in found["faults"]] == [("Mul", "excite")]
